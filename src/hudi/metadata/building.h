#pragma once

#include "hudi/table_lock.h"
#include "hudi/table_view.h"

// Making and removing indexes. `table` was loaded under `lock`.
namespace limno::hudi::metadata {

struct IndexKind;

// Builds the index, and those that it needs, unless they exist. It stores the properties of `table`
// with each, and returns the table as it then is.
TablePtr build_index(const TableLock& lock, TablePtr table, const IndexKind& kind);

// `name` is the partition's. That of `files` removes the whole metadata table.
TablePtr remove_index(const TableLock& lock, const TableState& table, const std::string& name);

// After a failure, takes away the indexes and the properties that have come since `before`.
void undo_builds(const TableLock& lock, const TableState& before) noexcept;

// Refuses the first commit of a table that asks for a record index, if a key is in two partitions.
void check_first_keys(const ViewPtr& view, const std::string& time, const Commit& commit);

// Builds and removes the indexes whose options differ from those `before`. That is null for a new
// table, which gets the usual ones.
TablePtr follow_options(const TableLock& lock, TablePtr table, const Properties* before);

}  // namespace limno::hudi::metadata
