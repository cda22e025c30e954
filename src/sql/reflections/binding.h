#pragma once

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>

#include "sql/engine/duck.h"
#include "sql/reflections/shape.h"

namespace limno::sql {

using AggregatePtr = duckdb::unique_ptr<duckdb::BoundAggregateExpression>;

// A reflection in DuckDB's terms. Its expressions refer to the source's columns by position, as
// those of a query are made to before they are compared.
struct BoundReflection {
  struct Column {
    ReflectedColumn::Kind kind = ReflectedColumn::Kind::value;
    ExpressionPtr input;  // null for `rows`
    LogicalType type;     // to read it as; the table may store a wider one
  };

  std::vector<Column> columns;
  ReflectionShape shape;
};

// Inside a transaction. An error if the definition does not fit the source.
BoundReflection bind_reflection(ClientContext& context, const Reflection& reflection,
                                const SnapshotInfo& source);

// One of DuckDB's own. Null if it takes no such argument.
AggregatePtr bind_aggregate(ClientContext& context, const std::string& name,
                            ExpressionPtr argument);

// Whether equal rows give it equal values throughout one query.
bool is_repeatable(const Expression& expression);

}  // namespace limno::sql
