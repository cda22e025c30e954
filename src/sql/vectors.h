#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>

#include "model/query_engine.h"

namespace duckdb {
class DataChunk;
class Vector;
}  // namespace duckdb

namespace limno::sql {

// Between DuckDB's vectors, of the types that to_duckdb() gives, and the arrays of arrow_types.h.
// Both ways copy.

// A value that the field cannot hold, such as a FIXED of another length, is an error that names it.
std::shared_ptr<arrow::Array> to_array(duckdb::Vector& vector, size_t count, const Field& field);
Batch to_batch(duckdb::DataChunk& chunk, std::span<const Field> fields);

// Resets `out` and fills it from row `first` on, as far as it holds. Returns how many it took.
size_t to_chunk(const arrow::RecordBatch& batch, int64_t first, std::span<const Field> fields,
                duckdb::DataChunk& out);

}  // namespace limno::sql
