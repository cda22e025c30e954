#include "sql/reflections/candidates.h"

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "base/error.h"
#include "base/text.h"
#include "sql/engine/pruning.h"
#include "sql/engine/scan_function.h"
#include "sql/engine/table_entry.h"

namespace limno::sql {
namespace {

// The source can always answer.
void unless_it_fails(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cancelled) throw;
  }
}

std::string hidden_schema_of(const TableReference& reference) {
  // "catalog"."schema"."alias"
  return split(to_duckdb_name(reference), '"').at(3);
}

duckdb::InsertionOrderPreservingMap<std::string> describe_reflection(
    duckdb::TableFunctionToStringInput& input) {
  duckdb::InsertionOrderPreservingMap<std::string> result;
  result["Reflection"] = input.bind_data->Cast<ScanData>().binding.source->resolved.table->name();
  return result;
}

idx_t position_of(const Expression& reference) {
  return reference.Cast<duckdb::BoundReferenceExpression>().index;
}

Predicate predicate_of(ClientContext& context, const duckdb::vector<ExpressionPtr>& filters,
                       const ColumnLookup& lookup) {
  Pruning pruning;
  for (const ExpressionPtr& filter : filters) pruning.narrow(to_pruning(context, *filter, lookup));
  return std::move(pruning.predicate);
}

int64_t rows_to_read(ClientContext& context, const Candidates::Candidate& raw,
                     const duckdb::vector<ExpressionPtr>& filters) {
  const TableSource& table = *raw.entry->source();
  const auto lookup = [&](const Expression& reference) -> const Field* {
    const std::optional<idx_t> column = find_raw_column(raw.bound, position_of(reference));
    const Field* field = column ? &table.schema().fields.at(*column) : nullptr;
    return field != nullptr && to_duckdb(field->type) == reference.return_type ? field : nullptr;
  };
  const Plan plan = table.snapshot->plan({.filter = predicate_of(context, filters, lookup)});
  int64_t rows = 0;
  for (const ScanTask& task : plan.tasks) rows += task.file.record_count.value_or(0);
  return rows;
}

double share(int64_t part, int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace

Candidates::Candidates(ClientContext& context, TableEntry& source)
    : context_(context),
      scope_(source.scope()),
      source_(source.source()),
      version_(*source_->resolved.table, source_->resolved.as_of, source_->snapshot) {
  Properties properties;
  unless_it_fails([&] { properties = source_->resolved.table->definition().properties; });
  for (const std::string& name : reflection_names(properties)) {
    const TableReference reference =
        from_duckdb_name(source.ParentCatalog().GetName(), source.ParentSchema().name, source.name);
    unless_it_fails([&] {
      Reflection reflection = read_reflection(properties, name, reference.address);
      BoundReflection bound = bind_reflection(context, reflection, version_.info());
      all_.push_back({std::move(reflection), std::move(bound)});
    });
  }
}

bool Candidates::open(Candidate& candidate) {
  if (std::exchange(candidate.is_tried, true)) return candidate.entry != nullptr;
  unless_it_fails([&] {
    TableReference reference{.address = candidate.reflection.table};
    const std::shared_ptr<TableSource> latest = scope_.source(reference);
    if (!latest || !latest->snapshot) return;
    const TableFormat& table = *latest->resolved.table;
    const std::optional<Stamp> stamp = read_stamp(table);
    if (!stamp || stamp->basis != candidate.bound.shape.basis || !version_.has_rows_of(*stamp)) {
      return;
    }
    reference.as_of = stamped_version(table, *stamp);
    TableEntry* entry =
        scope_.entry(duckdb::Catalog::GetSchema(context_, std::string(kDefaultCatalog),
                                                hidden_schema_of(reference)),
                     "reflection");
    if (entry->source()->schema().fields.size() != candidate.bound.columns.size()) return;
    candidate.rows = entry->source()->snapshot->info().row_estimate.value_or(0);
    candidate.source_bytes = stamp->source_bytes;
    candidate.entry = entry;
  });
  return candidate.entry != nullptr;
}

const Candidates::Candidate* Candidates::best_pruned(
    std::span<const Candidate* const> able, const duckdb::vector<ExpressionPtr>& filters) const {
  if (able.empty()) return nullptr;
  const Predicate on_source = predicate_of(context_, filters, [&](const Expression& reference) {
    return &source_->schema().fields.at(position_of(reference));
  });
  if (on_source.is_always()) return able[0];

  const Plan plan = source_->snapshot->plan({.filter = on_source});
  int64_t bytes = 0;
  for (const ScanTask& task : plan.tasks) bytes += task.file.size_bytes;
  double least = share(bytes, able[0]->source_bytes);
  const Candidate* best = nullptr;
  for (const Candidate* candidate : able) {
    unless_it_fails([&] {
      const double own = share(rows_to_read(context_, *candidate, filters), candidate->rows);
      if (own > least) return;
      least = own;
      best = candidate;
    });
  }
  return best;
}

PlanPtr Candidates::scan(const Candidate& candidate, idx_t scan_index, idx_t output) const {
  duckdb::unique_ptr<duckdb::FunctionData> data;
  duckdb::TableFunction function = candidate.entry->GetScanFunction(context_, data);
  function.to_string = describe_reflection;
  const std::vector<Field>& fields = candidate.entry->source()->schema().fields;
  auto get = make_uniq<duckdb::LogicalGet>(scan_index, std::move(function), std::move(data),
                                           types_of(fields), names_of(fields),
                                           candidate.entry->GetVirtualColumns());
  duckdb::vector<ExpressionPtr> columns;
  for (idx_t i = 0; i < fields.size(); ++i) {
    get->AddColumnId(i);
    auto stored = make_uniq<duckdb::BoundColumnRefExpression>(
        fields[i].name, get->returned_types[i], duckdb::ColumnBinding(scan_index, i));
    columns.push_back(duckdb::BoundCastExpression::AddCastToType(context_, std::move(stored),
                                                                 candidate.bound.columns[i].type));
  }
  auto projection = make_uniq<duckdb::LogicalProjection>(output, std::move(columns));
  projection->AddChild(std::move(get));
  return projection;
}

std::optional<idx_t> find_raw_column(const BoundReflection& reflection, idx_t source_position) {
  for (idx_t i = 0; i < reflection.columns.size(); ++i) {
    const Expression& input = *reflection.columns[i].input;
    if (input.GetExpressionClass() == duckdb::ExpressionClass::BOUND_REF &&
        position_of(input) == source_position) {
      return i;
    }
  }
  return std::nullopt;
}

}  // namespace limno::sql
