#pragma once

#include <optional>
#include <string_view>

#include "hudi/timeline.h"
#include "model/table_format.h"

namespace limno::hudi::metadata {

// What SHOW INDEXES shows.
MetadataTable indexes_table(const TableState& table);

// Runs "CREATE INDEX" or "DROP INDEX" and gives one row, of a message; nothing for any other name.
// The arguments are name, using, columns and optional, which stands for IF [NOT] EXISTS.
std::optional<MetadataTable> run_index_statement(const TableState& table,
                                                 std::string_view statement,
                                                 const Properties& arguments);

}  // namespace limno::hudi::metadata
