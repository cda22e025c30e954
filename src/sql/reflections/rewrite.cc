#include "sql/reflections/rewrite.h"

#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/optimizer/column_binding_replacer.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_filter.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include <ranges>

#include "sql/engine/scan_function.h"
#include "sql/engine/table_entry.h"
#include "sql/errors.h"
#include "sql/reflections/candidates.h"
#include "sql/reflections/roll_up.h"

namespace limno::sql {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::ColumnBinding;
using duckdb::LogicalGet;
using duckdb::LogicalOperator;
using duckdb::LogicalProjection;
using Candidate = Candidates::Candidate;
using Expressions = duckdb::vector<ExpressionPtr>;
using enum duckdb::LogicalOperatorType;

constexpr const char* kSetting = "use_reflections";

struct Fallback final : duckdb::ClientContextState {
  static Fallback& of(ClientContext& context) {
    return *context.registered_state->GetOrCreate<Fallback>("limno_reflections");
  }

  bool is_possible = false;  // the running statement reads a reflection, and may be run again
  bool is_running = false;
};

// Null unless it is a scan of a table of limno's.
TableEntry* table_of(const LogicalOperator& plan) {
  if (plan.type != LOGICAL_GET) return nullptr;
  const auto* data = dynamic_cast<const ScanData*>(plan.Cast<LogicalGet>().bind_data.get());
  return data != nullptr && data->binding.source->snapshot ? data->binding.entry : nullptr;
}

bool any_operator(const LogicalOperator& plan,
                  const std::function<bool(const LogicalOperator&)>& test) {
  return test(plan) || std::ranges::any_of(plan.children, [&](const PlanPtr& child) {
           return any_operator(*child, test);
         });
}

bool contains(const LogicalOperator& plan,
              std::initializer_list<duckdb::LogicalOperatorType> types) {
  return any_operator(
      plan, [&](const LogicalOperator& one) { return std::ranges::count(types, one.type) > 0; });
}

// Filters and projections, one above another, and the operator below them all.
class Chain {
 public:
  explicit Chain(PlanPtr& top) : bottom_(&top) {
    for (; is_link(**bottom_); bottom_ = (*bottom_)->children.data()) {
      const LogicalOperator& link = **bottom_;
      if (link.type == LOGICAL_FILTER) {
        filters_.push_back(&link.expressions);
      } else {
        projections_[link.Cast<LogicalProjection>().table_index] = &link.expressions;
      }
    }
  }

  PlanPtr& bottom() const { return *bottom_; }

  // These need a scan at the bottom. They add to `to` the expressions in terms of its table's
  // columns by position, and return false if they had to leave one out.
  bool restate(const Expressions& from, Expressions& to) const {
    bool is_complete = true;
    for (const ExpressionPtr& expression : from) {
      ExpressionPtr copy = expression->Copy();
      // Each projection may double the size.
      int room = 10'000;
      if (expand(copy, room) && is_repeatable(*copy)) {
        to.push_back(std::move(copy));
      } else {
        is_complete = false;
      }
    }
    return is_complete;
  }

  bool restate_filters(Expressions& to) const {
    bool is_complete = true;
    // The lowest first, since it may guard a cast in the next.
    for (const Expressions* filter : std::views::reverse(filters_)) {
      is_complete = restate(*filter, to) && is_complete;
    }
    return is_complete;
  }

 private:
  static bool is_link(const LogicalOperator& plan) {
    return plan.type == LOGICAL_FILTER || plan.type == LOGICAL_PROJECTION;
  }

  bool expand(ExpressionPtr& expression, int& room) const {
    if (expression->GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) {
      bool is_expanded = true;
      duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](ExpressionPtr& child) {
        is_expanded = is_expanded && expand(child, room);
      });
      return is_expanded;
    }
    const auto& reference = expression->Cast<BoundColumnRefExpression>();
    const ColumnBinding binding = reference.binding;
    if (reference.depth > 0 || --room < 0) return false;
    if (const auto found = projections_.find(binding.table_index); found != projections_.end()) {
      expression = (*found->second)[binding.column_index]->Copy();
      return expand(expression, room);
    }
    const auto& get = bottom()->Cast<LogicalGet>();
    if (binding.table_index != get.table_index) return false;
    const duckdb::ColumnIndex& column = get.GetColumnIds()[binding.column_index];
    if (column.IsVirtualColumn()) return false;
    expression = make_uniq<duckdb::BoundReferenceExpression>(reference.return_type,
                                                             column.GetPrimaryIndex());
    return true;
  }

  PlanPtr* bottom_;
  std::vector<const Expressions*> filters_;  // from the top
  std::map<idx_t, const Expressions*> projections_;
};

PlanPtr project(idx_t table_index, Expressions columns, PlanPtr rows) {
  auto projection = make_uniq<LogicalProjection>(table_index, std::move(columns));
  projection->AddChild(std::move(rows));
  return projection;
}

class Rewriter {
 public:
  Rewriter(ClientContext& context, duckdb::Binder& binder, PlanPtr& root)
      : context_(context), binder_(binder), root_(root) {}

  bool has_candidates() {
    return any_operator(*root_, [&](const LogicalOperator& plan) {
      return table_of(plan) != nullptr && !candidates_of(plan).all().empty();
    });
  }

  // Returns whether it changed the plan.
  bool run() {
    // The plan of a prepared statement was numbered by another binder.
    any_operator(*root_, [&](const LogicalOperator& plan) {
      for (const idx_t index : plan.GetTableIndex()) {
        if (index != duckdb::DConstants::INVALID_INDEX)
          first_free_ = std::max(first_free_, index + 1);
      }
      return false;
    });
    visit(root_, false);
    return is_changed_;
  }

 private:
  struct Answer {
    RollUp roll_up;
    idx_t aggregate_index = 0;
    PlanPtr rows;  // the reflection's that pass the filters
  };

  idx_t new_index() {
    idx_t index = binder_.GenerateTableIndex();
    while (index < first_free_) index = binder_.GenerateTableIndex();
    return index;
  }

  Candidates& candidates_of(const LogicalOperator& scan) {
    TableEntry& table = *table_of(scan);
    return tables_.try_emplace(table.source().get(), context_, table).first->second;
  }

  // `needs_order` is whether something above picks rows by their place in the table.
  void visit(PlanPtr& plan, bool needs_order) {
    if (plan->type == LOGICAL_AGGREGATE_AND_GROUP_BY && rewrite_aggregate(plan)) return;
    if (plan->type == LOGICAL_DISTINCT && rewrite_distinct(*plan)) return;
    const Chain chain(plan);
    if (table_of(*chain.bottom()) != nullptr) {
      if (!needs_order) rewrite_scan(chain);
    } else if (&chain.bottom() != &plan) {
      visit(chain.bottom(), needs_order);
    } else {
      needs_order |= plan->type == LOGICAL_SAMPLE || plan->type == LOGICAL_POSITIONAL_JOIN;
      for (PlanPtr& child : plan->children) visit(child, needs_order);
    }
  }

  // From the aggregate reflection with the fewest rows that can give it.
  std::optional<Answer> answer(PlanPtr& input, const Expressions& groups,
                               const Expressions& aggregates) {
    const Chain chain(input);
    if (table_of(*chain.bottom()) == nullptr) return std::nullopt;
    Candidates& candidates = candidates_of(*chain.bottom());
    Aggregation asked;
    if (candidates.all().empty() || !chain.restate_filters(asked.filters) ||
        !chain.restate(groups, asked.groups) || !chain.restate(aggregates, asked.aggregates)) {
      return std::nullopt;
    }
    const RollUpTables tables{.columns = new_index(), .aggregates = new_index()};
    const Candidate* best = nullptr;
    Answer result{.aggregate_index = tables.aggregates};
    for (Candidate& candidate : candidates.all()) {
      if (!candidate.reflection.is_aggregate) continue;
      std::optional<RollUp> own = roll_up(context_, asked, candidate.bound, tables);
      if (!own || !candidates.open(candidate) || (best && best->rows <= candidate.rows)) continue;
      best = &candidate;
      result.roll_up = std::move(*own);
    }
    if (best == nullptr) return std::nullopt;

    is_changed_ = true;
    result.rows = candidates.scan(*best, new_index(), tables.columns);
    for (ExpressionPtr& condition : result.roll_up.aggregation.filters) {
      auto filter = make_uniq<duckdb::LogicalFilter>(std::move(condition));
      filter->AddChild(std::move(result.rows));
      result.rows = std::move(filter);
    }
    return result;
  }

  bool rewrite_aggregate(PlanPtr& plan) {
    auto& aggregate = plan->Cast<duckdb::LogicalAggregate>();
    std::optional<Answer> found =
        answer(aggregate.children[0], aggregate.groups, aggregate.expressions);
    if (!found) return false;

    const duckdb::vector<ColumnBinding> before = aggregate.GetColumnBindings();
    aggregate.children[0] = std::move(found->rows);
    aggregate.groups = std::move(found->roll_up.aggregation.groups);
    aggregate.expressions = std::move(found->roll_up.aggregation.aggregates);
    aggregate.group_index = new_index();
    aggregate.aggregate_index = found->aggregate_index;
    aggregate.groupings_index = new_index();

    Expressions columns;
    for (idx_t i = 0; i < aggregate.groups.size(); ++i) {
      columns.push_back(make_uniq<BoundColumnRefExpression>(
          aggregate.groups[i]->return_type, ColumnBinding(aggregate.group_index, i)));
    }
    std::ranges::move(found->roll_up.results, std::back_inserter(columns));
    for (idx_t i = 0; i < aggregate.grouping_functions.size(); ++i) {
      columns.push_back(make_uniq<BoundColumnRefExpression>(
          LogicalType::BIGINT, ColumnBinding(aggregate.groupings_index, i)));
    }
    const idx_t output = new_index();
    plan = project(output, std::move(columns), std::move(plan));
    duckdb::ColumnBindingReplacer replacer;
    for (idx_t i = 0; i < before.size(); ++i) {
      replacer.replacement_bindings.emplace_back(before[i], ColumnBinding(output, i));
    }
    replacer.VisitOperator(*root_);
    return true;
  }

  bool rewrite_distinct(LogicalOperator& plan) {
    LogicalOperator& values = *plan.children[0];
    if (plan.Cast<duckdb::LogicalDistinct>().distinct_type != duckdb::DistinctType::DISTINCT ||
        values.type != LOGICAL_PROJECTION) {
      return false;
    }
    std::optional<Answer> found = answer(values.children[0], values.expressions, {});
    if (!found) return false;
    values.children[0] = std::move(found->rows);
    values.expressions = std::move(found->roll_up.aggregation.groups);
    return true;
  }

  // Nothing unless the reflection has every column that the scan reads.
  static std::optional<Expressions> raw_columns(const LogicalGet& get, const Candidate& candidate,
                                                idx_t table_index) {
    if (candidate.reflection.is_aggregate) return std::nullopt;
    Expressions columns;
    for (const duckdb::ColumnIndex& index : get.GetColumnIds()) {
      const std::optional<idx_t> own = find_raw_column(candidate.bound, index.GetPrimaryIndex());
      if (!own) return std::nullopt;
      columns.push_back(make_uniq<BoundColumnRefExpression>(candidate.bound.columns[*own].type,
                                                            ColumnBinding(table_index, *own)));
    }
    return columns;
  }

  void rewrite_scan(const Chain& chain) {
    const auto& get = chain.bottom()->Cast<LogicalGet>();
    Candidates& candidates = candidates_of(get);
    // A bare count opens no file as it is.
    if (candidates.all().empty() || get.GetColumnIds().empty()) return;
    Expressions filters;
    chain.restate_filters(filters);

    const idx_t table_index = new_index();
    std::vector<const Candidate*> able;
    for (Candidate& candidate : candidates.all()) {
      if (raw_columns(get, candidate, table_index) && candidates.open(candidate)) {
        able.push_back(&candidate);
      }
    }
    const Candidate* best = candidates.best_pruned(able, filters);
    if (best == nullptr) return;
    is_changed_ = true;
    chain.bottom() = project(get.table_index, raw_columns(get, *best, table_index).value(),
                             candidates.scan(*best, new_index(), table_index));
  }

  ClientContext& context_;
  duckdb::Binder& binder_;
  PlanPtr& root_;
  std::map<const TableSource*, Candidates> tables_;
  idx_t first_free_ = 0;
  bool is_changed_ = false;
};

bool is_enabled(ClientContext& context) {
  duckdb::Value value;
  return context.TryGetCurrentSetting(kSetting, value) && !value.IsNull() && value.GetValue<bool>();
}

void rewrite(duckdb::OptimizerExtensionInput& input, PlanPtr& plan) {
  Rewriter rewriter(input.context, input.optimizer.binder, plan);
  // What is written comes from the source itself, and a writer must note what it has read. A
  // prepared statement is planned anew each time that it runs.
  if (contains(*plan, {LOGICAL_INSERT, LOGICAL_UPDATE, LOGICAL_DELETE, LOGICAL_MERGE_INTO,
                       LOGICAL_PREPARE, LOGICAL_DEPENDENT_JOIN}) ||
      !rewriter.has_candidates() || !is_enabled(input.context)) {
    return;
  }
  Fallback& fallback = Fallback::of(input.context);
  if (!fallback.is_running && rewriter.run()) {
    fallback.is_possible = !contains(*plan, {LOGICAL_COPY_TO_FILE});
  }
}

bool is_about_files(ErrorKind kind) {
  return kind == ErrorKind::not_found || kind == ErrorKind::corrupt || kind == ErrorKind::io ||
         kind == ErrorKind::denied || kind == ErrorKind::unsupported;
}

}  // namespace

void register_reflections(duckdb::DatabaseInstance& database) {
  duckdb::DBConfig& config = duckdb::DBConfig::GetConfig(database);
  config.AddExtensionOption(kSetting, "Whether queries may read reflections in place of tables",
                            LogicalType::BOOLEAN, duckdb::Value::BOOLEAN(true));
  duckdb::ExtensionLoader(database, "limno").RegisterFunction(average_function());
  duckdb::OptimizerExtension extension;
  // Before filters move into scans, and before statistics change expressions.
  extension.pre_optimize_function = [](duckdb::OptimizerExtensionInput& input, PlanPtr& plan) {
    inside_duckdb([&] { rewrite(input, plan); });
  };
  duckdb::OptimizerExtension::Register(config, std::move(extension));
}

Result falling_back_on_sources(ClientContext& context, const std::function<Result()>& statement) {
  Fallback& fallback = Fallback::of(context);
  fallback.is_possible = false;
  fallback.is_running = false;
  try {
    return statement();
  } catch (const Error& error) {
    if (!fallback.is_possible || !is_about_files(error.kind())) throw;
  }
  fallback.is_running = true;
  return statement();
}

}  // namespace limno::sql
