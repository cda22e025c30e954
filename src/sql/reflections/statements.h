#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "sql/backend.h"
#include "sql/dialect/scope.h"

namespace limno::sql {

// Runs CREATE, REFRESH, DROP or SHOW of reflections. Nothing if `text` is any other statement.
std::optional<Result> run_reflection_statement(Backend& backend, std::string_view text,
                                               const Scope& scope);

// The tables that hold a table's reflections, as far as it and they can be read.
std::vector<TableAddress> reflection_tables(const Catalogs& catalogs, const TableAddress& source);

}  // namespace limno::sql
