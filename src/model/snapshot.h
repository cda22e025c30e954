#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/column_matching.h"
#include "model/files.h"
#include "storage/object_store.h"
#include "storage/path.h"

namespace limno {

// The equality delete files of one set of key columns in one scope: a partition, or the whole
// table. The tasks in that scope share one of these, and the query's filter never thins it.
struct EqualityDeletes {
  // The key columns with their latest types, inside the structs that hold them. They may since
  // have been dropped from the table.
  Schema key_schema;
  std::vector<FieldId> key_ids;   // sorted
  std::vector<DeleteFile> files;  // by ascending sequence number
};

// Strictly newer: an upsert commits its delete and its new row together.
inline bool applies_to(const DeleteFile& equality_delete, const DataFile& file) {
  return file.sequence_number < equality_delete.sequence_number;
}

class BatchSource;
class Mask;

// A base file and the logs that amend it, which only their format can merge. They make two tasks
// that share one of these: the base file, and the logs' winning rows. Thread-safe.
class LogMerge {
 public:
  virtual ~LogMerge() = default;

  // The rows of the base file that the logs replace or delete.
  virtual Mask superseded() const = 0;
  // The live rows of the logs, in the same order each time, with the types of arrow_types.h.
  // `columns` are table fields, perhaps with struct fields left out, or the format's hidden ones.
  virtual std::unique_ptr<BatchSource> read_logs(std::vector<Field> columns) const = 0;
};

// One data file and all that is needed to read its live rows.
struct ScanTask {
  struct Constant {
    FieldId field_id = 0;
    Value value;
  };

  DataFile file;
  // Top-level columns with one value throughout, whether or not the file stores them.
  std::vector<Constant> constants;
  std::vector<DeleteFile> position_deletes;  // of kind `positions` or `vector`
  // Only sets in which at least one file applies_to() this one.
  std::vector<std::shared_ptr<const EqualityDeletes>> equality_deletes;
  // Metadata proves that every row passes the plan's filter.
  bool matches_entirely = false;
  // Null unless the file belongs to a slice that has logs.
  std::shared_ptr<const LogMerge> merge;
  // The task's rows are merge->read_logs(), and `file` only names the newest log.
  bool is_log = false;

  // Null if the column is not a constant.
  const Value* constant(FieldId field_id) const;
};

struct PlanRequest {
  Predicate filter;
  // The columns whose statistics tasks keep. Those that equality deletes are keyed on are kept too.
  std::vector<FieldId> stats_for;
};

struct Plan {
  std::vector<ScanTask> tasks;  // the same order each time, older files first
  int64_t files_skipped = 0;    // those in skipped manifests included
  int64_t manifests_read = 0;
  int64_t manifests_skipped = 0;
};

// What reading any task of a snapshot needs.
struct SnapshotInfo {
  std::string table_name;  // for messages
  std::string table_id;    // unique to the table, for cache keys; empty if it has none
  Schema schema;
  std::vector<Field> hidden_columns;
  ColumnMatching matching;
  std::shared_ptr<ObjectStore> store;
  // For paths found inside delete files. Those in tasks are located already.
  Relocation relocation;
  // Before deletes are applied, where that is known without planning.
  std::optional<int64_t> row_estimate;
};

// One table at one version. Immutable and thread-safe.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  virtual const SnapshotInfo& info() const = 0;
  // The files that may hold rows that pass the filter. Memory follows the files that match.
  virtual Plan plan(const PlanRequest& request) const = 0;
};

// Which version of a table is meant.
struct AsOf {
  enum class Kind : uint8_t {
    latest,
    version,    // Iceberg: a snapshot id or, failing that, a sequence number
    timestamp,  // the version that was current then, in microseconds since 1970
    ref,        // a branch or a tag
  };

  Kind kind = Kind::latest;
  int64_t number = 0;
  std::string name;  // also a number's or a time's text, if a ref of that name is to go before it

  static AsOf version(int64_t version) { return {Kind::version, version, {}}; }
  static AsOf timestamp(int64_t micros) { return {Kind::timestamp, micros, {}}; }
  static AsOf ref(std::string name) { return {Kind::ref, 0, std::move(name)}; }
  auto operator<=>(const AsOf&) const = default;
};

}  // namespace limno
