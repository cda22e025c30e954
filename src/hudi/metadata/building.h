#pragma once

#include "hudi/timeline.h"

// Making and removing indexes. Whoever does holds the table's lock, and has loaded it since.
namespace limno::hudi::metadata {

struct IndexKind;

// Builds the index, and those that it needs, unless they exist. It stores the properties of `table`
// with each, and returns the table as it then is.
TablePtr build_index(TablePtr table, const IndexKind& kind);

// `name` is the partition's. That of `files` removes the whole metadata table.
TablePtr remove_index(const TableState& table, const std::string& name);

// Builds and removes the indexes whose options differ from those `before`. That is null for a new
// table, which gets the usual ones.
TablePtr follow_options(TablePtr table, const Properties* before);

}  // namespace limno::hudi::metadata
