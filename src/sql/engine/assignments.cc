#include "sql/engine/assignments.h"

#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/merge_into_statement.hpp>
#include <duckdb/parser/statement/update_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/joinref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <duckdb/planner/binder.hpp>

#include "base/error.h"
#include "base/text.h"
#include "sql/engine/merge_conditions.h"
#include "sql/table_reference.h"

namespace limno::sql {
namespace {

using duckdb::ColumnRefExpression;
using duckdb::MergeActionType;
using ParsedPtr = duckdb::unique_ptr<duckdb::ParsedExpression>;

// For a source that has no name of its own.
constexpr const char* kSourceAlias = "limno_source";

class AssignmentTarget {
 public:
  AssignmentTarget(const duckdb::TableRef& table, const Schema& schema)
      : alias_(table.alias.empty() ? table.Cast<duckdb::BaseTableRef>().table_name : table.alias),
        schema_(schema) {}

  // The fields from a column down to the one that `name` means.
  std::vector<const Field*> resolve(const std::string& name) const {
    const std::vector<std::string> parts = split(name, kPartSeparator);
    // The alias may itself be written with its namespace and catalog.
    for (size_t i = 0; i + 1 < parts.size() && (i == 0 || schema_.find(parts) == nullptr); ++i) {
      if (!equal_ignoring_case(parts[i], alias_)) continue;
      const auto rest = std::span(parts).subspan(i + 1);
      if (schema_.find(rest) != nullptr || schema_.find(parts) == nullptr) return path_to(rest);
    }
    return path_to(parts);
  }

  ParsedPtr old_value(const Field& field) const {
    duckdb::vector<std::string> names{alias_};
    for (const Field* step : schema_.path_to(field.id)) names.push_back(step->name);
    return make_uniq<ColumnRefExpression>(std::move(names));
  }

  void rewrite(duckdb::UpdateSetInfo& set) const {
    Assignments assignments;
    for (size_t i = 0; i < set.columns.size(); ++i) {
      assignments.push_back({resolve(set.columns[i]), std::move(set.expressions[i])});
    }
    set.columns.clear();
    set.expressions.clear();
    for (const Field& column : schema_.fields) {
      if (ParsedPtr value = value_of(column, 0, assignments)) {
        set.columns.push_back(column.name);
        set.expressions.push_back(std::move(value));
      }
    }
  }

 private:
  struct Assignment {
    std::vector<const Field*> path;
    ParsedPtr value;
  };
  using Assignments = std::vector<Assignment>;

  std::vector<const Field*> path_to(std::span<const std::string> parts) const {
    std::vector<const Field*> path = schema_.path_to(schema_.field(parts).id);
    for (const Field* outer : std::span(path).first(path.size() - 1)) {
      if (outer->type.id != TypeId::structure) {
        fail(ErrorKind::invalid, "cannot assign to {}: it is inside a list or a map",
             join(parts, "."));
      }
    }
    return path;
  }

  // Null if nothing in or under the field is assigned.
  ParsedPtr value_of(const Field& field, size_t depth, Assignments& assignments) const {
    std::vector<Assignment*> within;
    for (Assignment& assignment : assignments) {
      if (depth < assignment.path.size() && assignment.path[depth] == &field)
        within.push_back(&assignment);
    }
    for (Assignment* assignment : within) {
      if (assignment->path.back() != &field) continue;
      if (within.size() > 1)
        fail(ErrorKind::invalid, "{} is assigned twice", schema_.full_name(field.id));
      return std::move(assignment->value);
    }
    if (within.empty()) return nullptr;

    duckdb::vector<ParsedPtr> members;
    for (const Field& child : field.type.children) {
      ParsedPtr value = value_of(child, depth + 1, assignments);
      members.push_back(value ? std::move(value) : old_value(child));
      members.back()->SetAlias(child.name);
    }
    return make_uniq<duckdb::FunctionExpression>("struct_pack", std::move(members));
  }

  std::string alias_;
  const Schema& schema_;
};

// Gives each table of a MERGE's source a name, and finds which of them has a column.
class AssignmentSource {
 public:
  AssignmentSource(ClientContext& context, duckdb::MergeIntoStatement& merge) {
    add(context, merge, *merge.source);
  }

  bool has(const Field& field) const {
    return std::ranges::any_of(columns_, [&](const auto& column) {
      return equal_ignoring_case(column.second, field.name);
    });
  }

  ParsedPtr column(const Field& field) const {
    const std::string& name = field.name;
    ParsedPtr found;
    for (const auto& [table, column] : columns_) {
      if (!equal_ignoring_case(column, name)) continue;
      if (found) fail(ErrorKind::invalid, "MERGE is ambiguous: the source has {} twice", name);
      found = make_uniq<ColumnRefExpression>(column, table);
    }
    if (!found && !field.generated_as.empty()) {
      return make_uniq<duckdb::ConstantExpression>(duckdb::Value());
    }
    if (!found)
      fail(ErrorKind::not_found, "MERGE's * goes by name, and the source has no column {}", name);
    return found;
  }

 private:
  void add(ClientContext& context, const duckdb::MergeIntoStatement& merge,
           duckdb::TableRef& table) {
    if (table.type == duckdb::TableReferenceType::JOIN && table.alias.empty()) {
      auto& join = table.Cast<duckdb::JoinRef>();
      add(context, merge, *join.left);
      add(context, merge, *join.right);
      return;
    }
    const std::string alias = name(table);
    auto query = make_uniq<duckdb::SelectNode>();
    query->select_list.push_back(make_uniq<duckdb::StarExpression>());
    query->from_table = table.Copy();
    query->cte_map = merge.cte_map.Copy();
    duckdb::SelectStatement select;
    select.node = std::move(query);
    const auto bound =
        duckdb::Binder::CreateBinder(context)->Bind(static_cast<duckdb::SQLStatement&>(select));
    for (const std::string& column : bound.names) columns_.emplace_back(alias, column);
  }

  std::string name(duckdb::TableRef& table) const {
    if (table.alias.empty() && table.type == duckdb::TableReferenceType::BASE_TABLE) {
      // DuckDB calls a file by its stem.
      const std::string& own = table.Cast<duckdb::BaseTableRef>().table_name;
      if (own.find_first_of("./") == std::string::npos) return own;
      table.alias = split(file_name_of(own), '.')[0];
    }
    if (table.alias.empty()) table.alias = kSourceAlias + std::to_string(columns_.size());
    return table.alias;
  }

  std::vector<std::pair<std::string, std::string>> columns_;
};

bool has_star(const duckdb::MergeIntoAction& action) {
  if (action.column_order == duckdb::InsertColumnOrder::INSERT_BY_NAME) return false;
  if (action.action_type == MergeActionType::MERGE_UPDATE) return !action.update_info;
  return action.action_type == MergeActionType::MERGE_INSERT && !action.default_values &&
         action.expressions.empty();
}

void expand_star(duckdb::MergeIntoAction& action, const AssignmentSource& source,
                 const Schema& schema) {
  duckdb::vector<ParsedPtr> values;
  for (const Field& field : schema.fields) values.push_back(source.column(field));
  if (action.action_type == MergeActionType::MERGE_INSERT) {
    action.insert_columns = names_of(schema.fields);
    action.expressions = std::move(values);
  } else {
    action.update_info = make_uniq<duckdb::UpdateSetInfo>();
    action.update_info->columns = names_of(schema.fields);
    action.update_info->expressions = std::move(values);
  }
}

using Qualifier = std::function<ParsedPtr(const Field&)>;

// Subqueries and lambdas have names of their own, and are left alone.
void qualify(ParsedPtr& value, const Schema& schema, const Qualifier& qualifier) {
  if (!value || value->GetExpressionClass() == duckdb::ExpressionClass::LAMBDA) return;
  if (value->GetExpressionClass() != duckdb::ExpressionClass::COLUMN_REF) {
    return duckdb::ParsedExpressionIterator::EnumerateChildren(
        *value, [&](ParsedPtr& child) { qualify(child, schema, qualifier); });
  }
  const auto& names = value->Cast<ColumnRefExpression>().column_names;
  const Field* field = names.size() == 1 ? schema.find(ColumnPath{names[0]}) : nullptr;
  if (ParsedPtr qualified = field != nullptr ? qualifier(*field) : nullptr) {
    qualified->SetAlias(value->GetAlias());
    value = std::move(qualified);
  }
}

// Replaces each bare name of one of the target's columns, unless `qualifier` gives null for it.
void qualify(duckdb::MergeIntoAction& action, const Schema& schema, const Qualifier& qualifier) {
  qualify(action.condition, schema, qualifier);
  for (ParsedPtr& value : action.expressions) qualify(value, schema, qualifier);
  if (!action.update_info) return;
  for (ParsedPtr& value : action.update_info->expressions) qualify(value, schema, qualifier);
}

void rewrite_merge(ClientContext& context, duckdb::MergeIntoStatement& merge,
                   const Schema& schema) {
  spell_out_struct_fields(merge);
  const AssignmentTarget target(*merge.target, schema);
  std::optional<AssignmentSource> source;
  const auto in_source = [&](const Field& field) {
    if (!source) source.emplace(context, merge);
    return source->has(field) ? source->column(field) : nullptr;
  };
  for (auto& [match, actions] : merge.actions) {
    for (const auto& action : actions) {
      // As in Spark, a clause for rows that only one side has means that side's columns.
      if (match == duckdb::MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET) {
        qualify(*action, schema, in_source);
      } else if (match == duckdb::MergeActionCondition::WHEN_NOT_MATCHED_BY_SOURCE) {
        qualify(*action, schema, [&](const Field& field) { return target.old_value(field); });
      }
      if (has_star(*action)) {
        if (!source) source.emplace(context, merge);
        expand_star(*action, *source, schema);
        continue;
      }
      if (action->update_info) target.rewrite(*action->update_info);
      for (std::string& column : action->insert_columns) {
        const std::vector<const Field*> path = target.resolve(column);
        if (path.size() > 1) {
          fail(ErrorKind::invalid, "INSERT takes whole columns, not {}",
               schema.full_name(path.back()->id));
        }
        column = path[0]->name;
      }
    }
  }
}

}  // namespace

void rewrite_assignments(ClientContext& context, duckdb::SQLStatement& statement,
                         const Schema& target) {
  if (statement.type == duckdb::StatementType::MERGE_INTO_STATEMENT) {
    rewrite_merge(context, statement.Cast<duckdb::MergeIntoStatement>(), target);
  } else if (statement.type == duckdb::StatementType::UPDATE_STATEMENT) {
    auto& update = statement.Cast<duckdb::UpdateStatement>();
    AssignmentTarget(*update.table, target).rewrite(*update.set_info);
  }
}

}  // namespace limno::sql
