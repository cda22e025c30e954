#pragma once

#include <string>
#include <vector>

#include "catalog/catalogs.h"
#include "sql/dialect/cursor.h"

namespace limno::sql {

// A column of a reflection's table.
struct ReflectedColumn {
  // A value is a dimension, or any column of a raw reflection.
  enum class Kind : uint8_t { value, rows, count, sum, min, max };

  Kind kind = Kind::value;
  std::string expression;  // of the source's columns, in DuckDB's dialect; empty for `rows`
  std::string name;
};

// The aggregate function that gives a measure.
std::string function_of(ReflectedColumn::Kind kind);

// What CREATE REFLECTION says. A table keeps its reflections among its properties, so that a query
// on one that has none looks nothing up.
struct Reflection {
  TableAddress table;  // where its rows are
  bool is_aggregate = false;
  std::vector<ReflectedColumn> columns;  // values first
  std::vector<PartitionTerm> partitioning;
  std::vector<SortTerm> sort_order;
  std::string clauses;  // as they were written
};

// The clauses that follow the source's name.
Reflection parse_reflection(Cursor& in);

// What tells a reflection from the others of its source: the last part of its name.
std::string short_name(const TableAddress& reflection);
// As SQL spells it. `format` is for a path.
std::string spell_address(const TableAddress& table, std::string_view format = kDefaultFormat);

// The source's property for the reflection of that short name, and its value.
std::string reflection_property(std::string_view name);
std::string spell_reflection(const Reflection& reflection, const TableAddress& source,
                             std::string_view source_format);

// The short names, sorted.
std::vector<std::string> reflection_names(const Properties& properties);
// `source` is how the table was reached. An unknown name is a `not_found` error.
Reflection read_reflection(const Properties& properties, const std::string& name,
                           const TableAddress& source);

}  // namespace limno::sql
