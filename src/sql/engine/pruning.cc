#include "sql/engine/pruning.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/function/scalar/struct_utils.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/table_filter.hpp>
#include <optional>

namespace limno::sql {
namespace {

using duckdb::ExpressionClass;
using Op = Predicate::Op;

Pruning anything() {
  return {.exact = false};
}

Pruning combine(bool all, std::vector<Pruning> parts) {
  std::vector<Predicate> predicates;
  bool exact = true;
  for (Pruning& part : parts) {
    predicates.push_back(std::move(part.predicate));
    exact = exact && part.exact;
  }
  return {all ? Predicate::all_of(std::move(predicates)) : Predicate::any_of(std::move(predicates)),
          exact};
}

std::optional<Op> op_of(ExpressionType type) {
  switch (type) {
    case ExpressionType::COMPARE_EQUAL:
      return Op::eq;
    case ExpressionType::COMPARE_NOTEQUAL:
      return Op::ne;
    case ExpressionType::COMPARE_LESSTHAN:
      return Op::lt;
    case ExpressionType::COMPARE_LESSTHANOREQUALTO:
      return Op::le;
    case ExpressionType::COMPARE_GREATERTHAN:
      return Op::gt;
    case ExpressionType::COMPARE_GREATERTHANOREQUALTO:
      return Op::ge;
    default:
      return std::nullopt;
  }
}

// Each step finds the rows for which an expression is `wanted`: true, or under a NOT, false.
class FilterTranslator {
 public:
  FilterTranslator(ClientContext& context, const ColumnLookup& lookup)
      : context_(context), lookup_(lookup) {}

  Pruning translate(const Expression& condition, bool wanted) const {
    switch (condition.GetExpressionClass()) {
      case ExpressionClass::BOUND_CONJUNCTION:
        return conjunction(condition.Cast<duckdb::BoundConjunctionExpression>(), wanted);
      case ExpressionClass::BOUND_COMPARISON: {
        const auto& test = condition.Cast<duckdb::BoundComparisonExpression>();
        return comparison(test.GetExpressionType(), *test.left, *test.right, wanted);
      }
      case ExpressionClass::BOUND_BETWEEN:
        return between(condition.Cast<duckdb::BoundBetweenExpression>(), wanted);
      case ExpressionClass::BOUND_OPERATOR:
        return operation(condition.Cast<duckdb::BoundOperatorExpression>(), wanted);
      default:
        break;
    }
    const Field* flag = primitive(condition);
    if (flag == nullptr || flag->type.id != TypeId::boolean) return anything();
    return {Predicate::compare(Op::eq, flag->id, Value(wanted))};
  }

 private:
  const Field* column(const Expression& expression) const {
    const ExpressionClass kind = expression.GetExpressionClass();
    if (kind == ExpressionClass::BOUND_REF || kind == ExpressionClass::BOUND_COLUMN_REF) {
      return lookup_(expression);
    }
    if (kind != ExpressionClass::BOUND_FUNCTION) return nullptr;
    const auto& call = expression.Cast<duckdb::BoundFunctionExpression>();
    if (call.function.name != "struct_extract" && call.function.name != "struct_extract_at") {
      return nullptr;
    }
    const Field* parent = column(*call.children[0]);
    if (parent == nullptr || parent->type.id != TypeId::structure || !call.bind_info)
      return nullptr;
    return &parent->type.children.at(call.bind_info->Cast<duckdb::StructExtractBindData>().index);
  }

  const Field* primitive(const Expression& expression) const {
    const Field* field = column(expression);
    return field != nullptr && field->type.id < TypeId::unknown ? field : nullptr;
  }

  std::optional<Value> constant(const Expression& expression, const Field& field) const {
    duckdb::Value value;
    if (!expression.IsFoldable() || expression.return_type != to_duckdb(field.type) ||
        !duckdb::ExpressionExecutor::TryEvaluateScalar(context_, expression, value)) {
      return std::nullopt;
    }
    return from_duckdb(value, field.type);
  }

  Pruning conjunction(const duckdb::BoundConjunctionExpression& node, bool wanted) const {
    std::vector<Pruning> parts;
    for (const ExpressionPtr& child : node.children) parts.push_back(translate(*child, wanted));
    return combine((node.GetExpressionType() == ExpressionType::CONJUNCTION_AND) == wanted,
                   std::move(parts));
  }

  Pruning comparison(ExpressionType type, const Expression& left, const Expression& right,
                     bool wanted) const {
    if (!op_of(type)) return anything();
    if (!wanted) type = duckdb::NegateComparisonExpression(type);
    const bool flipped = left.IsFoldable();
    const auto op = op_of(flipped ? duckdb::FlipComparisonExpression(type) : type);
    const Field* field = primitive(flipped ? right : left);
    if (field == nullptr || !op) return anything();
    std::optional<Value> value = constant(flipped ? left : right, *field);
    return value ? Pruning{Predicate::compare(*op, field->id, std::move(*value))} : anything();
  }

  Pruning between(const duckdb::BoundBetweenExpression& node, bool wanted) const {
    return combine(wanted,
                   {comparison(node.LowerComparisonType(), *node.input, *node.lower, wanted),
                    comparison(node.UpperComparisonType(), *node.input, *node.upper, wanted)});
  }

  Pruning operation(const duckdb::BoundOperatorExpression& node, bool wanted) const {
    const ExpressionType type = node.GetExpressionType();
    if (type == ExpressionType::OPERATOR_NOT) return translate(*node.children[0], !wanted);
    const Field* field = node.children.empty() ? nullptr : primitive(*node.children[0]);
    if (field == nullptr) return anything();
    if (type == ExpressionType::OPERATOR_IS_NULL || type == ExpressionType::OPERATOR_IS_NOT_NULL) {
      const bool null = (type == ExpressionType::OPERATOR_IS_NULL) == wanted;
      return {null ? Predicate::is_null(field->id) : Predicate::not_null(field->id)};
    }
    if (type != ExpressionType::COMPARE_IN && type != ExpressionType::COMPARE_NOT_IN)
      return anything();
    return membership(*field, std::span(node.children).subspan(1),
                      (type == ExpressionType::COMPARE_IN) == wanted);
  }

  Pruning membership(const Field& field, std::span<const ExpressionPtr> list, bool member) const {
    std::vector<Value> values;
    for (const ExpressionPtr& item : list) {
      std::optional<Value> value = constant(*item, field);
      if (!value) return anything();
      values.push_back(std::move(*value));
    }
    if (member) return {Predicate::in(field.id, std::move(values))};
    std::vector<Predicate> tests;
    tests.reserve(values.size());
    for (Value& value : values)
      tests.push_back(Predicate::compare(Op::ne, field.id, std::move(value)));
    return {Predicate::all_of(std::move(tests))};
  }

  ClientContext& context_;
  const ColumnLookup& lookup_;
};

}  // namespace

void Pruning::narrow(Pruning other) {
  *this = combine(true, {std::move(*this), std::move(other)});
}

Pruning to_pruning(ClientContext& context, const Expression& condition,
                   const ColumnLookup& lookup) {
  return FilterTranslator(context, lookup).translate(condition, true);
}

Pruning to_pruning(ClientContext& context, const duckdb::TableFilter& filter, const Field& column) {
  const duckdb::BoundReferenceExpression reference(to_duckdb(column.type), 0);
  return to_pruning(context, *filter.ToExpression(reference),
                    [&](const Expression&) { return &column; });
}

}  // namespace limno::sql
