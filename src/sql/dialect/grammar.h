#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/dialect/statement.h"

// The rules that the parser's files share. Each starts at the cursor and leaves it after what it
// has parsed.

namespace limno::sql {

// name type [NOT NULL] [DEFAULT value | GENERATED ALWAYS AS (...)] [COMMENT 'text'] [PRIMARY KEY]
// [[CONSTRAINT name] CHECK (...)], from the type on.
struct ColumnDefinition {
  Field field;  // with no ids
  bool is_key = false;
  std::vector<Constraint> constraints;
};
ColumnDefinition parse_column(Cursor& in, const Scope& scope, std::string name);
Type parse_type(Cursor& in, const Scope& scope);
// The value after DEFAULT, in DuckDB's dialect. Tables store a default's value, so one that would
// differ from row to row is refused.
std::string parse_default(Cursor& in, const Scope& scope);
// [CONSTRAINT name] CHECK (condition). The name is left empty if there is none.
Constraint parse_check(Cursor& in);

// A column, or a transform of one, and then [AS name].
PartitionTerm parse_partition_term(Cursor& in);
// What follows ORDERED BY.
std::vector<SortTerm> parse_sort_terms(Cursor& in);
// What follows CLUSTER BY: columns in brackets, or NONE.
std::vector<ColumnPath> parse_clustering(Cursor& in);
std::string parse_property_key(Cursor& in);
// ('key' = 'value', ...), added to `properties`.
void parse_properties(Cursor& in, Properties& properties);

// What follows the table in OPTIMIZE.
Optimize parse_optimize(Cursor& in, TableAddress table);

// A whole statement on a catalog's branches and tags. Nothing, with the cursor where it was, for
// any other.
std::optional<Statement> parse_reference_statement(Cursor& in, const Scope& scope);

// The same for a statement on the indexes of a table that is not one of DuckDB's own.
std::optional<Statement> parse_index_statement(Cursor& in, const Scope& scope);

// These start after the word TABLE, and give nothing if the table is one of DuckDB's own.
std::optional<Statement> parse_create_table(Cursor& in, const Scope& scope, CreateTable create);
std::optional<Statement> parse_alter_table(Cursor& in, const Scope& scope);

}  // namespace limno::sql
