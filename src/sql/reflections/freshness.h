#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/table_format.h"

// What a reflection's table records of its source, and whether that still holds.
namespace limno::sql {

// Says that one snapshot of a reflection's table holds one version of its source. That stays true
// whatever either table commits later, so refreshes may race or be killed.
struct Stamp {
  std::string basis;  // as ReflectionShape's
  std::optional<int64_t> source_version;
  std::string source_files;
  int64_t source_bytes = 0;
  std::optional<int64_t> snapshot;
  std::string columns;  // the reflection's own, as digest_of_columns() gives them
};

Properties to_properties(const Stamp& stamp);
// Nothing before the first refresh has ended.
std::optional<Stamp> read_stamp(const TableFormat& reflection);

// The properties that mark a table as a reflection of `source`. No other table is ever overwritten
// or dropped as one. The mark also serves a new table of the same name.
Properties mark_of(const TableFormat& source);
bool is_marked(const TableFormat& reflection, const TableFormat& source);
// A replacement would keep the mark, and so be overwritten by the next refresh.
void refuse_to_replace_reflection(const TableFormat& table);

// The snapshot that the stamp speaks of. An error if it has expired, or has other columns now.
AsOf stamped_version(const TableFormat& reflection, const Stamp& stamp);

// Changes with whatever decides the values that these columns are read as.
std::string digest_of_columns(const SnapshotInfo& table, std::span<const Field> columns);
std::string hex_digest(std::string_view text);

// One version of a source. The table must outlive it.
class SourceVersion {
 public:
  SourceVersion(const TableFormat& table, AsOf as_of, std::shared_ptr<const Snapshot> snapshot);
  SourceVersion(const TableFormat& table, const AsOf& as_of);

  const SnapshotInfo& info() const { return snapshot_->info(); }
  bool has_rows_of(const Stamp& stamp);
  // With the source's part filled in.
  Stamp new_stamp();

 private:
  void list_files();

  const TableFormat& table_;
  AsOf as_of_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::string files_;  // a digest; empty until they are listed
  int64_t bytes_ = 0;
};

}  // namespace limno::sql
