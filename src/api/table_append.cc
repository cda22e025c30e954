#include "api/table_append.h"

#include <arrow/record_batch.h>

#include "codec/conform.h"
#include "model/arrow_types.h"
#include "write/table_writer.h"

namespace limno::api {
namespace {

// Returns the number of rows.
int64_t insert_all(const std::shared_ptr<arrow::Schema>& schema, BatchSource& batches,
                   TableWriter& writer) {
  // However large the caller's batches are, the converted copies stay small.
  constexpr int64_t kSliceRows = int64_t{64} * 1024;
  const std::vector<Field>& columns = writer.layout().schema.fields;
  // Wrong columns are an error even when no rows come.
  conform(*unwrap(arrow::RecordBatch::MakeEmpty(schema)), columns);

  const auto lane = writer.new_lane();
  int64_t count = 0;
  while (const Batch batch = batches.next()) {
    validate(*batch);
    for (int64_t first = 0; first < batch->num_rows(); first += kSliceRows) {
      lane->insert(conform(*batch->Slice(first, kSliceRows), columns));
    }
    count += batch->num_rows();
  }
  return count;
}

bool is_repeated(const TableFormat& table, const AppendOptions& options) {
  return !options.app_id.empty() &&
         table.transaction_version(options.app_id) >= options.app_version;
}

int64_t append_once(sql::Backend& backend, const TableAddress& address,
                    const std::shared_ptr<arrow::Schema>& schema, BatchSource& batches,
                    const AppendOptions& options) {
  const auto open = [&] { return backend.catalogs().open_table(address); };
  const auto table = open();
  if (options.app_version < 0 || (options.app_id.empty() && options.app_version != 0)) {
    fail(ErrorKind::invalid, "app_version needs an app_id, and cannot be negative");
  }
  if (is_repeated(*table, options)) return 0;
  TableWriter writer(backend.runtime(), backend.engine(),
                     table->begin_write(Operation::append, /*branch=*/""));
  int64_t count = 0;
  try {
    count = insert_all(schema, batches, writer);
  } catch (const Error& error) {
    fail(error.kind(), "cannot append to {}: {}", table->name(), error.what());
  }
  if (!options.app_id.empty()) writer.add_transaction({options.app_id, options.app_version});
  try {
    writer.commit();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::conflict && is_repeated(*open(), options)) return 0;
    throw;
  }
  return count;
}

}  // namespace

int64_t append_rows(sql::Backend& backend, const TableAddress& address,
                    const std::shared_ptr<arrow::Schema>& schema, BatchSource& batches,
                    const AppendOptions& options) {
  sql::NextTransaction& next = backend.next_transaction();
  if (!next.version) return append_once(backend, address, schema, batches, options);
  if (next.app_id.empty()) fail(ErrorKind::invalid, "txn_version needs a txn_app_id");
  if (!options.app_id.empty() || options.app_version != 0) {
    fail(ErrorKind::invalid, "an append takes an app_id or the session's txn_version, not both");
  }
  const int64_t count = append_once(backend, address, schema, batches,
                                    {.app_id = next.app_id, .app_version = *next.version});
  next.version.reset();
  return count;
}

}  // namespace limno::api
