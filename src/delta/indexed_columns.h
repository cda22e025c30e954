#pragma once

#include <vector>

#include "delta/table_version.h"
#include "model/change.h"

namespace limno::delta {

// The fields that the table's properties ask statistics for.
std::vector<FieldId> indexed_columns(const Properties& configuration, const Columns& columns);

// Keeps the property that lists them true when a column is renamed or, with no name, dropped.
void follow_column(Properties& configuration, const ColumnPath& path,
                   const std::optional<std::string>& new_name);

std::vector<FieldId> clustering_ids(const Header& header, const Columns& columns);
void set_clustering(Header& header, const Columns& columns, std::span<const ColumnPath> keys);
// Delta has no sort order, but one of plain columns can stand for clustering.
std::vector<ColumnPath> as_clustering(std::span<const SortTerm> terms);
// Refuses clustering columns that would have no statistics, and clustering beside partitions.
void check_clustering(const Header& header, const Columns& columns);

// Has files that are written with `layout` keep the statistics of those columns.
void keep_statistics(std::span<const FieldId> indexed, const Columns& columns, WriteLayout& layout);

}  // namespace limno::delta
