#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hudi/bloom_filter.h"
#include "hudi/table_view.h"
#include "model/predicate.h"

namespace limno::hudi::metadata {

class Index;
struct IndexKind;

// What the metadata table knows of a table's latest version. Each answer is nothing, or proves
// nothing, where the index is absent, damaged or no longer of that version: the table's own files
// then tell. Thread-safe.
class Lookups {
 public:
  // The view must outlive it.
  Lookups(const TableView& view, bool is_latest);
  ~Lookups();

  std::optional<std::vector<std::string>> partitions() const;
  // Without those of writes that have not completed.
  std::optional<PartitionFiles> files(const std::string& partition) const;

  // The bounds of some columns: in the whole partition, and in each of its base files by name.
  std::vector<ColumnStats> partition_bounds(const std::string& partition,
                                            std::span<const FieldId> columns) const;
  std::map<std::string, std::vector<ColumnStats>> file_bounds(
      const std::string& partition, std::span<const FieldId> columns) const;

  std::optional<BloomFilter> filter(const PartitionFile& base_file) const;

  // For each key, its file group, or nothing if no live row has it.
  std::optional<std::vector<std::optional<GroupId>>> locate(
      std::span<const std::string_view> keys) const;

  struct Located {
    std::set<GroupId> groups;
    bool lacks_a_key = false;
  };
  // For a filter that only some record keys can pass.
  std::optional<Located> locate(const Predicate& filter) const;

 private:
  template <typename Ask>
  auto ask(const IndexKind& kind, const Ask& ask) const;
  const Index* open(const IndexKind& kind) const;
  bool is_of_this_version() const;
  // Null unless the column has statistics, and Hudi keeps them up to date.
  const Field* declared_column(FieldId id) const;

  const TableView& view_;
  std::set<std::string> names_;
  mutable std::mutex mutex_;
  mutable TablePtr meta_;
  mutable std::optional<bool> is_of_this_version_;
  mutable std::optional<std::map<FieldId, Field>> declared_;
  mutable std::map<std::string, std::unique_ptr<Index>> indexes_;  // null for one of no use
};

}  // namespace limno::hudi::metadata
