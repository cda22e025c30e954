#pragma once

#include <functional>

#include "sql/result.h"

namespace duckdb {
class DatabaseInstance;
}  // namespace duckdb

namespace limno::sql {

// Has queries read reflections in place of their sources, unless the setting use_reflections is
// false. A statement that changes a table never does.
void register_reflections(duckdb::DatabaseInstance& database);

// Runs a statement. If it used a reflection and could not read a file, runs it again with none.
Result falling_back_on_sources(duckdb::ClientContext& context,
                               const std::function<Result()>& statement);

}  // namespace limno::sql
