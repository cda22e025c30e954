#include "sql/reflections/binding.h"

#include <duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_binder/where_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "base/error_context.h"
#include "sql/errors.h"
#include "sql/reflections/freshness.h"

namespace limno::sql {
namespace {

using duckdb::ExpressionClass;
using ColumnKind = ReflectedColumn::Kind;

bool any_part(const Expression& expression, const std::function<bool(const Expression&)>& test) {
  bool found = test(expression);
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](const Expression& child) { found = found || any_part(child, test); });
  return found;
}

const duckdb::BoundFunctionExpression* as_call(const Expression& expression) {
  return expression.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION
             ? &expression.Cast<duckdb::BoundFunctionExpression>()
             : nullptr;
}

// Not every function that reads the clock or the session admits to it.
bool looks_outside(const Expression& part) {
  const duckdb::BoundFunctionExpression* call = as_call(part);
  if (call == nullptr) return false;
  const std::string& name = call->function.name;
  return call->children.empty() || (name == "age" && call->children.size() == 1) ||
         name == "getenv" || name == "in_search_path" || name.starts_with("current_");
}

bool is_timeless(const Expression& expression) {
  return is_repeatable(expression) && expression.IsConsistent() &&
         !any_part(expression, looks_outside);
}

std::string setting(ClientContext& context, const std::string& name) {
  duckdb::Value value;
  return context.TryGetCurrentSetting(name, value) && !value.IsNull() ? value.ToString() : "";
}

// Whether values that compare equal are the same, and that comparison is the only one.
bool compares_plainly(const LogicalType& type) {
  return !type.IsNested() &&
         (type.id() != LogicalTypeId::VARCHAR || duckdb::StringType::GetCollation(type).empty());
}

class ReflectionBinder {
 public:
  ReflectionBinder(ClientContext& context, const SnapshotInfo& source)
      : context_(context), source_(source), binder_(duckdb::Binder::CreateBinder(context)) {
    const std::vector<Field>& fields = source.schema.fields;
    binder_->bind_context.AddGenericBinding(binder_->GenerateTableIndex(), "source",
                                            names_of(fields), types_of(fields));
  }

  BoundReflection bind(const Reflection& reflection) && {
    if (!setting(context_, "default_collation").empty()) {
      fail(ErrorKind::unsupported, "reflections do not work while default_collation is set");
    }
    basis_ = formatted("{} {}", source_.table_id, reflection.is_aggregate);
    for (const ReflectedColumn& column : reflection.columns) {
      concerning(column.expression,
                 [&] { calling_duckdb([&] { add(column, reflection.is_aggregate); }); });
    }
    FieldId last_id = 0;
    assign_field_ids(result_.shape.schema.fields, last_id);
    result_.shape.basis = hex_digest(basis_ + digest_of_columns(source_, inputs_));
    return std::move(result_);
  }

 private:
  void add(const ReflectedColumn& column, bool is_aggregate) {
    ExpressionPtr input = column.kind == ColumnKind::rows ? nullptr : bind_input(column.expression);
    LogicalType type = input ? type_of(column.kind, *input, is_aggregate) : LogicalType::BIGINT;
    const Type stored = from_duckdb(type, column.name);
    if (column.kind == ColumnKind::sum) type = to_duckdb(stored);
    basis_ += formatted("\n{} {} {} ", static_cast<int>(column.kind), column.name, type.ToString());
    if (input) basis_ += input->ToString() + settings_for(*input);
    result_.shape.schema.fields.push_back({.name = column.name, .type = stored});
    result_.columns.push_back({column.kind, std::move(input), std::move(type)});
  }

  ExpressionPtr bind_input(const std::string& sql) {
    auto parsed = duckdb::Parser::ParseExpressionList("(" + sql + "\n)");
    if (parsed.size() != 1 || parsed[0]->HasSubquery() || parsed[0]->HasParameter()) {
      fail(ErrorKind::invalid, "it is not one expression without subqueries");
    }
    duckdb::WhereBinder expression_binder(*binder_, context_);
    expression_binder.target_type = LogicalType::INVALID;
    ExpressionPtr bound = expression_binder.Bind(parsed[0]);
    if (!is_timeless(*bound)) {
      fail(ErrorKind::invalid, "its value must follow from the row alone, with no lambda");
    }
    duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
        bound, [&](duckdb::BoundColumnRefExpression& reference, ExpressionPtr& slot) {
          const idx_t position = reference.binding.column_index;
          inputs_.push_back(source_.schema.fields.at(position));
          slot = make_uniq<duckdb::BoundReferenceExpression>(inputs_.back().name,
                                                             reference.return_type, position);
        });
    return bound;
  }

  LogicalType type_of(ColumnKind kind, const Expression& input, bool is_aggregate) const {
    const LogicalType& type = input.return_type;
    if (kind == ColumnKind::count) return LogicalType::BIGINT;
    if (kind == ColumnKind::sum) {
      const AggregatePtr sum = bind_aggregate(context_, "sum", input.Copy());
      if (!sum) fail(ErrorKind::invalid, "a {} has no sum", type.ToString());
      return sum->return_type;
    }
    // 0.0 and -0.0 would fall into one group.
    if (is_aggregate &&
        (!compares_plainly(type) || (kind == ColumnKind::value && type.IsFloating()))) {
      fail(ErrorKind::unsupported, "a {} cannot be of the type {}",
           kind == ColumnKind::value ? "dimension" : "minimum or maximum", type.ToString());
    }
    return type;
  }

  std::string settings_for(const Expression& input) const {
    if (input.GetExpressionClass() == ExpressionClass::BOUND_REF) return {};
    std::string settings = setting(context_, "ieee_floating_point_ops");
    const auto has_zone = [](const Expression& part) {
      return part.return_type.id() == LogicalTypeId::TIMESTAMP_TZ ||
             part.return_type.id() == LogicalTypeId::TIME_TZ || part.return_type.IsNested();
    };
    if (any_part(input, has_zone)) {
      settings += setting(context_, "TimeZone") + setting(context_, "Calendar");
    }
    return settings;
  }

  ClientContext& context_;
  const SnapshotInfo& source_;
  duckdb::shared_ptr<duckdb::Binder> binder_;
  std::vector<Field> inputs_;
  std::string basis_;
  BoundReflection result_;
};

}  // namespace

BoundReflection bind_reflection(ClientContext& context, const Reflection& reflection,
                                const SnapshotInfo& source) {
  return ReflectionBinder(context, source).bind(reflection);
}

ReflectionShape shape_of(Backend& backend, const Reflection& reflection,
                         const SnapshotInfo& source) {
  // A result is the way to the session's context, which has its settings and macros.
  const Schema any{.fields = {{.name = "any", .type = Type::of(TypeId::boolean)}}};
  const std::shared_ptr<ClientContext> context = backend.to_result(any, {}).context;
  ReflectionShape shape;
  calling_duckdb([&] {
    context->RunFunctionInTransaction([&] {
      shape = inside_duckdb([&] { return bind_reflection(*context, reflection, source); }).shape;
    });
  });
  return shape;
}

AggregatePtr bind_aggregate(ClientContext& context, const std::string& name,
                            ExpressionPtr argument) {
  auto& entry = duckdb::Catalog::GetEntry<duckdb::AggregateFunctionCatalogEntry>(
      context, SYSTEM_CATALOG, DEFAULT_SCHEMA, name);
  duckdb::vector<ExpressionPtr> arguments;
  arguments.push_back(std::move(argument));
  duckdb::FunctionBinder binder(context);
  duckdb::ErrorData error;
  const duckdb::optional_idx overload =
      binder.BindFunction(name, entry.functions, arguments, error);
  if (!overload.IsValid()) return nullptr;
  return binder.BindAggregateFunction(entry.functions.GetFunctionByOffset(overload.GetIndex()),
                                      std::move(arguments));
}

bool is_repeatable(const Expression& expression) {
  // A lambda's body is not among a call's children.
  const auto hides_code = [](const Expression& part) {
    return as_call(part) != nullptr && as_call(part)->function.HasBindLambdaCallback();
  };
  return !expression.IsVolatile() && !expression.HasParameter() && !expression.HasSubquery() &&
         !any_part(expression, hides_code);
}

}  // namespace limno::sql
