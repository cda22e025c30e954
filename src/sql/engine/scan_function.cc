#include "sql/engine/scan_function.h"

#include <duckdb/common/serializer/deserializer.hpp>
#include <duckdb/common/serializer/serializer.hpp>
#include <duckdb/execution/partition_info.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/storage/statistics/base_statistics.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "sql/engine/pruning.h"
#include "sql/engine/snapshot_scan.h"
#include "sql/engine/table_entry.h"
#include "sql/engine/table_statistics.h"
#include "sql/errors.h"

namespace limno::sql {
namespace {

using duckdb::FunctionData;
using duckdb::TableFunctionInitInput;
using DataPtr = duckdb::unique_ptr<FunctionData>;

constexpr duckdb::field_id_t kBindingNumber = 100;

const ScanBinding& binding_of(const FunctionData& data) {
  return data.Cast<ScanData>().binding;
}

DataPtr refuse_call(ClientContext&, duckdb::TableFunctionBindInput& input,
                    duckdb::vector<LogicalType>&, duckdb::vector<std::string>&) {
  throw duckdb::BinderException(input.table_function.name + " is internal; name the table instead");
}

void serialize(duckdb::Serializer& out, const optional_ptr<FunctionData> data,
               const duckdb::TableFunction&) {
  const ScanBinding& binding = binding_of(*data);
  out.WriteProperty<idx_t>(kBindingNumber, "binding", binding.entry->scope().number_of(binding));
}

DataPtr deserialize(duckdb::Deserializer& in, duckdb::TableFunction&) {
  const auto number = in.ReadProperty<idx_t>(kBindingNumber, "binding");
  return make_uniq<ScanData>(StatementScope::of(in.Get<ClientContext&>()).binding(number));
}

duckdb::InsertionOrderPreservingMap<std::string> describe_scan(
    duckdb::TableFunctionToStringInput& input) {
  duckdb::InsertionOrderPreservingMap<std::string> result;
  result["Table"] = binding_of(*input.bind_data).source->resolved.table->name();
  return result;
}

// DuckDB pushes only conditions on one column into a scan. These may span several.
void note_filters(ClientContext& context, duckdb::LogicalGet& get, FunctionData* data,
                  duckdb::vector<ExpressionPtr>& filters) {
  ScanBinding& binding = data->Cast<ScanData>().binding;
  const auto lookup = [&](const Expression& reference) -> const Field* {
    if (reference.GetExpressionType() != ExpressionType::BOUND_COLUMN_REF) return nullptr;
    const auto& column = reference.Cast<duckdb::BoundColumnRefExpression>();
    if (column.depth > 0 || column.binding.table_index != get.table_index) return nullptr;
    const duckdb::ColumnIndex& index = get.GetColumnIds()[column.binding.column_index];
    return index.IsVirtualColumn() ? nullptr : &field_of(*binding.source, index.GetPrimaryIndex());
  };
  Pruning pruning{std::move(binding.filter)};
  for (const ExpressionPtr& filter : filters) pruning.narrow(to_pruning(context, *filter, lookup));
  binding.filter = std::move(pruning.predicate);
}

// Null for a lookup, which is mostly planning and must not do that twice.
TableStatistics* statistics_of(ClientContext& context, const FunctionData& function_data) {
  const auto& data = function_data.Cast<ScanData>();
  const Predicate& filter = data.binding.filter;
  const auto names_values = [](const Predicate& term) {
    return term.op == Predicate::Op::eq || term.op == Predicate::Op::in;
  };
  const StatementScope& scope = StatementScope::of(context);
  if (scope.table_count() == 1 &&
      (names_values(filter) || std::ranges::any_of(filter.children, names_values))) {
    return nullptr;
  }
  if (!data.statistics || data.statistics->filter() != filter) {
    data.statistics = std::make_shared<TableStatistics>(scope.services().runtime,
                                                        *data.binding.source->snapshot, filter);
  }
  return data.statistics.get();
}

duckdb::unique_ptr<duckdb::NodeStatistics> estimate_rows(ClientContext& context,
                                                         const FunctionData* data) {
  std::optional<int64_t> rows = binding_of(*data).source->snapshot->info().row_estimate;
  inside_duckdb([&] {
    const TableStatistics* statistics = rows ? nullptr : statistics_of(context, *data);
    if (statistics != nullptr) rows = statistics->row_estimate();
  });
  return rows ? make_uniq<duckdb::NodeStatistics>(std::max<int64_t>(*rows, 0)) : nullptr;
}

// Not for a table that is being written: a scan that DuckDB drops as empty would go unnoted, and
// no later commit would conflict with it.
duckdb::unique_ptr<duckdb::BaseStatistics> bound_column(ClientContext& context,
                                                        const FunctionData* data,
                                                        duckdb::column_t column) {
  return inside_duckdb([&]() -> duckdb::unique_ptr<duckdb::BaseStatistics> {
    const TableSource& source = *binding_of(*data).source;
    if (source.writer || duckdb::IsVirtualColumn(column)) return nullptr;
    TableStatistics* statistics = statistics_of(context, *data);
    if (statistics == nullptr) return nullptr;
    const Field& field = field_of(source, column);
    const TableStatistics::Bounds& bounds = statistics->bounds(field);
    if (!bounds) return nullptr;
    auto result = duckdb::BaseStatistics::CreateUnknown(to_duckdb(field.type));
    duckdb::NumericStats::SetMin(result, to_duckdb(bounds->first, field.type));
    duckdb::NumericStats::SetMax(result, to_duckdb(bounds->second, field.type));
    return result.ToUnique();
  });
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start_scan(ClientContext& context,
                                                                TableFunctionInitInput& input) {
  return inside_duckdb([&] { return make_uniq<SnapshotScan>(context, input); });
}

duckdb::unique_ptr<duckdb::LocalTableFunctionState> start_thread(
    duckdb::ExecutionContext&, TableFunctionInitInput& input,
    duckdb::GlobalTableFunctionState* scan) {
  return make_uniq<ScanThread>(scan->Cast<SnapshotScan>(), input);
}

void read_scan(ClientContext&, duckdb::TableFunctionInput& input, DataChunk& out) {
  inside_duckdb([&] { input.local_state->Cast<ScanThread>().read(out); });
}

}  // namespace

duckdb::TableFunction scan_function_base(const std::string& name) {
  duckdb::TableFunction function(name, {}, nullptr, refuse_call);
  function.projection_pushdown = true;
  function.serialize = serialize;
  function.deserialize = deserialize;
  function.to_string = describe_scan;
  function.get_bind_info = [](const optional_ptr<FunctionData> data) {
    return duckdb::BindInfo(*binding_of(*data).entry);
  };
  function.get_virtual_columns = [](ClientContext&, optional_ptr<FunctionData> data) {
    return virtual_columns_of(*binding_of(*data).source);
  };
  return function;
}

// It offers bounds, but no partition statistics and no late materialisation: DuckDB answers some
// queries from those alone, which would know nothing of masks.
duckdb::TableFunction scan_function() {
  duckdb::TableFunction function = scan_function_base("limno_scan");
  function.filter_pushdown = true;
  function.filter_prune = true;
  function.pushdown_complex_filter = note_filters;
  function.pushdown_expression = [](ClientContext&, const duckdb::LogicalGet&, Expression& filter) {
    // A pushed filter may be tried on a dictionary's every value, dead rows' included.
    return !filter.CanThrow() && !filter.IsVolatile();
  };
  function.cardinality = estimate_rows;
  function.statistics = bound_column;
  function.init_global = start_scan;
  function.init_local = start_thread;
  function.function = read_scan;
  function.get_partition_data = [](ClientContext&, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<ScanThread>().batch());
  };
  function.table_scan_progress = [](ClientContext&, const FunctionData*,
                                    const duckdb::GlobalTableFunctionState* scan) {
    return scan->Cast<SnapshotScan>().percent_done();
  };
  function.dynamic_to_string = [](duckdb::TableFunctionDynamicToStringInput& input) {
    return input.global_state->Cast<SnapshotScan>().counters();
  };
  return function;
}

}  // namespace limno::sql
