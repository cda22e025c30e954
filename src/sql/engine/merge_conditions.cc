#include "sql/engine/merge_conditions.h"

#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/joinref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "base/text.h"
#include "sql/engine/duck.h"
#include "storage/path.h"

namespace limno::sql {
namespace {

using ParsedPtr = duckdb::unique_ptr<duckdb::ParsedExpression>;
using duckdb::TableReferenceType;

// Every name by which a column may be qualified.
void add_names(const duckdb::TableRef& table, duckdb::case_insensitive_set_t& names) {
  if (!table.alias.empty()) {
    names.insert(table.alias);
  } else if (table.type == TableReferenceType::JOIN) {
    add_names(*table.Cast<duckdb::JoinRef>().left, names);
    add_names(*table.Cast<duckdb::JoinRef>().right, names);
  } else if (table.type == TableReferenceType::BASE_TABLE) {
    const std::string& name = table.Cast<duckdb::BaseTableRef>().table_name;
    names.insert(name);
    // DuckDB calls a file by its stem.
    names.insert(split(file_name_of(name), '.').front());
  } else if (table.type == TableReferenceType::TABLE_FUNCTION) {
    const auto& call = *table.Cast<duckdb::TableFunctionRef>().function;
    names.insert(call.Cast<duckdb::FunctionExpression>().function_name);
  } else {
    names.insert("unnamed_subquery");
  }
}

void spell_out(ParsedPtr& expression, const duckdb::case_insensitive_set_t& tables) {
  if (expression->GetExpressionType() != ExpressionType::COLUMN_REF) {
    duckdb::ParsedExpressionIterator::EnumerateChildren(
        *expression, [&](ParsedPtr& child) { spell_out(child, tables); });
    return;
  }
  auto& parts = expression->Cast<duckdb::ColumnRefExpression>().column_names;
  const auto is_table = [&](const std::string& part) { return tables.contains(part); };
  const auto table = std::find_if(parts.begin(), parts.end() - 1, is_table);
  const auto first_field = table == parts.end() - 1 ? parts.begin() + 1 : table + 2;
  const std::vector<std::string> fields(first_field, parts.end());
  parts.erase(first_field, parts.end());
  for (const std::string& field : fields) {
    expression = make_uniq<duckdb::OperatorExpression>(
        ExpressionType::STRUCT_EXTRACT, std::move(expression),
        make_uniq<duckdb::ConstantExpression>(duckdb::Value(field)));
  }
}

}  // namespace

void spell_out_struct_fields(duckdb::MergeIntoStatement& merge) {
  duckdb::case_insensitive_set_t tables;
  add_names(*merge.target, tables);
  add_names(*merge.source, tables);
  for (auto& [match, actions] : merge.actions) {
    for (const auto& action : actions) {
      if (action->condition) spell_out(action->condition, tables);
    }
  }
}

}  // namespace limno::sql
