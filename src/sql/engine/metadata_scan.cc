#include "sql/engine/scan_function.h"
#include "sql/engine/table_entry.h"
#include "sql/errors.h"

namespace limno::sql {
namespace {

struct MetadataScan final : duckdb::GlobalTableFunctionState {
  MetadataTable::Cursor cursor;
  duckdb::vector<duckdb::column_t> columns;
  std::vector<Row> rows;
  size_t next_row = 0;
};

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start_metadata(
    ClientContext& /*context*/, duckdb::TableFunctionInitInput& input) {
  const TableSource& source = *input.bind_data->Cast<ScanData>().binding.source;
  auto scan = make_uniq<MetadataScan>();
  scan->cursor = inside_duckdb(source.resolved.metadata.value().open);
  scan->columns = input.column_ids;
  return scan;
}

void read_metadata(ClientContext& /*context*/, duckdb::TableFunctionInput& input, DataChunk& out) {
  const TableSource& source = *input.bind_data->Cast<ScanData>().binding.source;
  auto& scan = input.global_state->Cast<MetadataScan>();
  if (scan.next_row == scan.rows.size()) {
    scan.rows = inside_duckdb(scan.cursor);
    scan.next_row = 0;
  }
  const idx_t count = std::min<idx_t>(scan.rows.size() - scan.next_row, out.GetCapacity());
  for (idx_t i = 0; i < scan.columns.size(); ++i) {
    const duckdb::column_t column = scan.columns[i];
    for (idx_t row = 0; row < count; ++row) {
      const Value& value =
          duckdb::IsVirtualColumn(column) ? Value() : scan.rows[scan.next_row + row].at(column);
      out.SetValue(i, row, to_duckdb(value, field_of(source, column).type));
    }
  }
  out.SetCardinality(count);
  scan.next_row += count;
}

}  // namespace

duckdb::TableFunction metadata_scan_function() {
  duckdb::TableFunction function = scan_function_base("limno_metadata_scan");
  function.init_global = start_metadata;
  function.function = read_metadata;
  return function;
}

}  // namespace limno::sql
