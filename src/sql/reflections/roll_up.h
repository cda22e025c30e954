#pragma once

#include <optional>

#include "sql/reflections/binding.h"

// Restating an aggregation of a source as one of its aggregate reflection.
namespace limno::sql {

struct Aggregation {
  duckdb::vector<ExpressionPtr> filters;
  duckdb::vector<ExpressionPtr> groups;
  duckdb::vector<ExpressionPtr> aggregates;
};

struct RollUp {
  Aggregation aggregation;
  // One for each aggregate that was asked for, of its type, from those above.
  duckdb::vector<ExpressionPtr> results;
};

// The table indexes under which a RollUp finds the reflection's columns, and its own aggregates.
struct RollUpTables {
  idx_t columns = 0;
  idx_t aggregates = 0;
};

// `asked` refers to the source's columns by position. Nothing if the reflection cannot answer it.
std::optional<RollUp> roll_up(ClientContext& context, const Aggregation& asked,
                              const BoundReflection& reflection, RollUpTables tables);

// Must be registered with the database, which looks it up when it copies a plan.
duckdb::ScalarFunction average_function();

}  // namespace limno::sql
