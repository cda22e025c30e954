#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hudi/metadata/entries.h"
#include "hudi/table_view.h"
#include "model/predicate.h"

// The ranges of columns, between a table's files and `column_stats` or `partition_stats`.
namespace limno::hudi::metadata {

struct IndexedColumn {
  std::string name;  // "address.city"
  Field field;
  // Whether the index's definition names it. Hudi keeps no other up to date.
  bool is_declared = true;
};

// The columns that have statistics, and how the index spells them. The view must outlive it.
class IndexedColumns {
 public:
  // For an index that exists, or else one that is to be built.
  IndexedColumns(const TableView& view, bool exists);

  const std::vector<IndexedColumn>& all() const { return columns_; }
  bool is_second_version() const { return is_second_version_; }

  // These give a range for each column, in their order.
  std::vector<ColumnRange> of_base_file(const PartitionFile& file) const;
  std::vector<ColumnRange> of_log(const PartitionFile& file,
                                  std::span<const LogBlock> blocks) const;

  // With no values, and in the column's present type.
  ColumnRange empty_range(size_t column, const std::string& owner) const;
  // The same bounds in the column's present type; nothing if they cannot be trusted.
  std::optional<ColumnRange> converted(size_t column, const ColumnRange& range) const;

 private:
  void add(const std::string& name, bool is_declared);
  ColumnRange range_of(size_t column, const std::string& owner, const ColumnStats& stats) const;
  // Reads the rows that `read` gives it for the columns that it is given.
  template <typename Read>
  std::vector<ColumnStats> measure(const std::vector<size_t>& columns, const Read& read) const;

  const TableView& view_;
  Schema stored_;
  bool is_second_version_ = false;
  std::vector<IndexedColumn> columns_;
};

// The bounds that a range proves of a column. Hudi counts a file that has no statistics as all
// null, so no count is passed on.
ColumnStats bounds_of(const ColumnRange& range, const Field& field);

}  // namespace limno::hudi::metadata
