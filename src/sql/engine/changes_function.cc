#include "sql/engine/changes_function.h"

#include <arrow/record_batch.h>

#include "base/text.h"
#include "scan/changes.h"
#include "sql/engine/statement_scope.h"
#include "sql/errors.h"
#include "sql/vectors.h"

namespace limno::sql {
namespace {

struct ChangesData final : duckdb::TableFunctionData {
  explicit ChangesData(std::shared_ptr<const TableChanges> bound) : changes(std::move(bound)) {}

  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override {
    return make_uniq<ChangesData>(changes);
  }
  bool Equals(const duckdb::FunctionData& other) const override {
    return changes == other.Cast<ChangesData>().changes;
  }
  // The next statement may see more commits.
  bool SupportStatementCache() const override { return false; }

  std::shared_ptr<const TableChanges> changes;
};

struct ChangesScan final : duckdb::GlobalTableFunctionState {
  std::vector<Field> columns;
  std::unique_ptr<BatchSource> batches;
  Batch batch;
  int64_t done = 0;
};

TableReference reference_in(const duckdb::Value& argument) {
  // "catalog"."schema"."alias"
  constexpr size_t kSchema = 3;
  const std::vector<std::string> parts = split(argument.ToString(), '"');
  if (parts.size() <= kSchema || !is_hidden_schema(parts[kSchema])) {
    fail(ErrorKind::invalid, "table_changes can be used only in a FROM clause of the statement");
  }
  return from_duckdb_name("", parts[kSchema], "");
}

duckdb::unique_ptr<duckdb::FunctionData> bind_changes(ClientContext& context,
                                                      duckdb::TableFunctionBindInput& input,
                                                      duckdb::vector<LogicalType>& types,
                                                      duckdb::vector<std::string>& names) {
  return inside_duckdb([&] {
    StatementScope& scope = StatementScope::of(context);
    const TableReference last = reference_in(input.inputs[1]);
    const auto source = scope.source(last);
    if (!source) {
      scope.services().catalogs.open_table(last.address);
      fail(ErrorKind::not_found, "there is no table {}", last.to_string());
    }
    if (source->resolved.metadata) {
      fail(ErrorKind::invalid, "{} is a metadata table, which has no changes", last.to_string());
    }
    auto changes = std::make_shared<const TableChanges>(
        *source->resolved.table, reference_in(input.inputs[0]).as_of, source->resolved.as_of);
    types = types_of(changes->columns());
    names = names_of(changes->columns());
    return make_uniq<ChangesData>(std::move(changes));
  });
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start_changes(
    ClientContext& context, duckdb::TableFunctionInitInput& input) {
  return inside_duckdb([&] {
    const TableChanges& changes = *input.bind_data->Cast<ChangesData>().changes;
    const Services& services = StatementScope::of(context).services();
    auto scan = make_uniq<ChangesScan>();
    // For a bare count, DuckDB asks for the first column.
    for (const auto column : input.column_ids) {
      scan->columns.push_back(changes.columns().at(column));
    }
    scan->batches = changes.read(services.runtime, services.engine, scan->columns, nullptr);
    return scan;
  });
}

void read_changes_chunk(ClientContext& /*context*/, duckdb::TableFunctionInput& input,
                        DataChunk& out) {
  auto& scan = input.global_state->Cast<ChangesScan>();
  inside_duckdb([&] {
    if (!scan.batch || scan.done == scan.batch->num_rows()) {
      scan.batch = scan.batches->next();
      scan.done = 0;
    }
    if (!scan.batch) return;
    scan.done += static_cast<int64_t>(to_chunk(*scan.batch, scan.done, scan.columns, out));
  });
}

}  // namespace

duckdb::TableFunction changes_function() {
  duckdb::TableFunction function("table_changes", {LogicalType::VARCHAR, LogicalType::VARCHAR},
                                 read_changes_chunk, bind_changes, start_changes);
  function.projection_pushdown = true;
  return function;
}

}  // namespace limno::sql
