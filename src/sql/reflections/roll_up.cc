#include "sql/reflections/roll_up.h"

#include <duckdb/common/types/hugeint.hpp>
#include <duckdb/common/vector_operations/ternary_executor.hpp>
#include <duckdb/planner/expression/bound_case_expression.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

namespace limno::sql {
namespace {

using duckdb::BoundAggregateExpression;
using duckdb::BoundColumnRefExpression;
using duckdb::Hugeint;
using duckdb::hugeint_t;
using duckdb::PhysicalType;
using ColumnKind = ReflectedColumn::Kind;

// (sum, count, whether the values were of 16 bits). It divides in the precision that DuckDB's avg
// does for those values, so that the last digit is the same.
void divide(DataChunk& arguments, duckdb::ExpressionState& /*state*/, Vector& out) {
  auto& in = arguments.data;
  const LogicalType& type = in[0].GetType();
  if (type.id() == LogicalTypeId::DOUBLE) {
    return duckdb::TernaryExecutor::Execute<double, int64_t, bool, double>(
        in[0], in[1], in[2], out, arguments.size(),
        [](double sum, int64_t count, bool) { return sum / static_cast<double>(count); });
  }
  if (type.id() != LogicalTypeId::DECIMAL || type.InternalType() != PhysicalType::INT128) {
    throw duckdb::InvalidInputException("limno_average is internal; use avg");
  }
  const auto unit =
      Hugeint::Cast<double>(Hugeint::POWERS_OF_TEN[duckdb::DecimalType::GetScale(type)]);
  duckdb::TernaryExecutor::Execute<hugeint_t, int64_t, bool, double>(
      in[0], in[1], in[2], out, arguments.size(), [&](hugeint_t sum, int64_t count, bool is_short) {
        if (is_short) return Hugeint::Cast<double>(sum) / (static_cast<double>(count) * unit);
        return static_cast<double>(Hugeint::Cast<long double>(sum) /
                                   (static_cast<long double>(count) * unit));
      });
}

ExpressionPtr constant(duckdb::Value value) {
  return make_uniq<duckdb::BoundConstantExpression>(std::move(value));
}

// Each step gives null, or false, where the reflection lacks something.
class Roller {
 public:
  Roller(ClientContext& context, const BoundReflection& reflection, RollUpTables tables)
      : context_(context), columns_(reflection.columns), tables_(tables) {}

  std::optional<RollUp> run(const Aggregation& asked) && {
    if (!restate(asked.filters, result_.aggregation.filters) ||
        !restate(asked.groups, result_.aggregation.groups)) {
      return std::nullopt;
    }
    for (const ExpressionPtr& aggregate : asked.aggregates) {
      ExpressionPtr value = answer(aggregate->Cast<BoundAggregateExpression>());
      if (!value) return std::nullopt;
      result_.results.push_back(cast(std::move(value), aggregate->return_type));
    }
    return std::move(result_);
  }

 private:
  ExpressionPtr cast(ExpressionPtr value, const LogicalType& type) const {
    return duckdb::BoundCastExpression::AddCastToType(context_, std::move(value), type);
  }

  template <typename Test>
  ExpressionPtr find_column(ColumnKind kind, const Test& test) const {
    for (idx_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].kind != kind || !test(columns_[i].input)) continue;
      return make_uniq<BoundColumnRefExpression>(columns_[i].type,
                                                 duckdb::ColumnBinding(tables_.columns, i));
    }
    return nullptr;
  }

  ExpressionPtr find_column(ColumnKind kind, const Expression& input) const {
    return find_column(kind, [&](const ExpressionPtr& own) { return own->Equals(input); });
  }

  bool use_dimensions(ExpressionPtr& expression) const {
    if (ExpressionPtr dimension = find_column(ColumnKind::value, *expression)) {
      expression = std::move(dimension);
      return true;
    }
    bool is_covered = expression->GetExpressionClass() != duckdb::ExpressionClass::BOUND_REF;
    duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](ExpressionPtr& child) {
      is_covered = is_covered && use_dimensions(child);
    });
    return is_covered;
  }

  ExpressionPtr from_dimensions(const Expression& expression) const {
    ExpressionPtr copy = expression.Copy();
    return use_dimensions(copy) ? std::move(copy) : nullptr;
  }

  bool restate(const duckdb::vector<ExpressionPtr>& from, duckdb::vector<ExpressionPtr>& to) const {
    for (const ExpressionPtr& expression : from) {
      to.push_back(from_dimensions(*expression));
      if (!to.back()) return false;
    }
    return true;
  }

  ExpressionPtr compute(ExpressionPtr aggregate) {
    auto& all = result_.aggregation.aggregates;
    all.push_back(std::move(aggregate));
    return make_uniq<BoundColumnRefExpression>(
        all.back()->return_type, duckdb::ColumnBinding(tables_.aggregates, all.size() - 1));
  }

  ExpressionPtr combine(ColumnKind kind, ExpressionPtr parts) {
    if (!parts) return nullptr;
    AggregatePtr aggregate = bind_aggregate(context_, function_of(kind), std::move(parts));
    if (!aggregate) return nullptr;
    if (filter_) aggregate->filter = filter_->Copy();
    return compute(std::move(aggregate));
  }

  ExpressionPtr total_count(ExpressionPtr counts) {
    ExpressionPtr sum = combine(ColumnKind::sum, std::move(counts));
    if (!sum) return nullptr;
    auto count = make_uniq<duckdb::BoundOperatorExpression>(ExpressionType::OPERATOR_COALESCE,
                                                            LogicalType::BIGINT);
    count->children.push_back(cast(std::move(sum), LogicalType::BIGINT));
    count->children.push_back(constant(duckdb::Value::BIGINT(0)));
    return count;
  }

  ExpressionPtr row_counts() const {
    return find_column(ColumnKind::rows, [](const ExpressionPtr&) { return true; });
  }

  ExpressionPtr counts_of(const Expression& argument) const {
    if (ExpressionPtr counts = find_column(ColumnKind::count, argument)) return counts;
    ExpressionPtr value = from_dimensions(argument);
    if (!value) return nullptr;
    auto is_there = make_uniq<duckdb::BoundOperatorExpression>(ExpressionType::OPERATOR_IS_NOT_NULL,
                                                               LogicalType::BOOLEAN);
    is_there->children.push_back(std::move(value));
    return make_uniq<duckdb::BoundCaseExpression>(std::move(is_there), row_counts(),
                                                  constant(duckdb::Value::BIGINT(0)));
  }

  // The input of the stored sum for which `asked` is the sum or the average. Binding either may
  // have cast it.
  const Expression* summed_input(const BoundAggregateExpression& asked) const {
    for (const BoundReflection::Column& column : columns_) {
      if (column.kind != ColumnKind::sum) continue;
      const AggregatePtr own = bind_aggregate(context_, asked.function.name, column.input->Copy());
      if (own && own->children[0]->Equals(*asked.children[0])) return column.input.get();
    }
    return nullptr;
  }

  ExpressionPtr sum_or_average(const BoundAggregateExpression& asked) {
    const Expression* input = summed_input(asked);
    if (input == nullptr) return nullptr;
    ExpressionPtr sum = combine(ColumnKind::sum, find_column(ColumnKind::sum, *input));
    if (!sum || asked.function.name == "sum") return sum;

    const LogicalType& type = asked.children[0]->return_type;
    ExpressionPtr count = total_count(counts_of(*input));
    if (!count || type.IsFloating() != sum->return_type.IsFloating()) return nullptr;
    duckdb::vector<ExpressionPtr> arguments;
    arguments.push_back(std::move(sum));
    arguments.push_back(std::move(count));
    arguments.push_back(
        constant(duckdb::Value::BOOLEAN(type.InternalType() == PhysicalType::INT16)));
    return make_uniq<duckdb::BoundFunctionExpression>(LogicalType::DOUBLE, average_function(),
                                                      std::move(arguments), nullptr);
  }

  ExpressionPtr answer(const BoundAggregateExpression& asked) {
    filter_ = asked.filter ? from_dimensions(*asked.filter) : nullptr;
    if (asked.order_bys || (asked.filter && !filter_)) return nullptr;
    const std::string& name = asked.function.name;
    if (asked.children.empty()) {
      return name == "count_star" || name == "count" ? total_count(row_counts()) : nullptr;
    }
    const bool is_extreme = name == "min" || name == "max";
    if (asked.children.size() > 1 ||
        (!is_extreme && name != "count" && name != "sum" && name != "avg")) {
      return nullptr;
    }
    const Expression& argument = *asked.children[0];
    if (is_extreme || asked.IsDistinct()) {
      // How many rows have a value makes no difference to these.
      if (ExpressionPtr same = from_dimensions(asked)) return compute(std::move(same));
      const ColumnKind kind = name == "min" ? ColumnKind::min : ColumnKind::max;
      return is_extreme ? combine(kind, find_column(kind, argument)) : nullptr;
    }
    return name == "count" ? total_count(counts_of(argument)) : sum_or_average(asked);
  }

  ClientContext& context_;
  const std::vector<BoundReflection::Column>& columns_;
  RollUpTables tables_;
  ExpressionPtr filter_;  // of the aggregate that is being answered
  RollUp result_;
};

}  // namespace

std::optional<RollUp> roll_up(ClientContext& context, const Aggregation& asked,
                              const BoundReflection& reflection, RollUpTables tables) {
  return Roller(context, reflection, tables).run(asked);
}

duckdb::ScalarFunction average_function() {
  return {"limno_average",
          {LogicalType::ANY, LogicalType::BIGINT, LogicalType::BOOLEAN},
          LogicalType::DOUBLE,
          divide};
}

}  // namespace limno::sql
