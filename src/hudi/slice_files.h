#pragma once

#include <memory>
#include <vector>

#include "hudi/batches.h"
#include "hudi/table_view.h"

// The rows of a slice's files as they are stored, before any merging.
namespace limno::hudi {

// Visits nothing if the slice has no base file.
void read_base_file(const TableView& view, const FileSlice& slice, std::vector<Field> columns,
                    const RowVisitor& visit);
// The same, with its row groups on several threads and in any order.
void read_base_file_in_parallel(const TableView& view, const FileSlice& slice,
                                std::vector<Field> columns, const RowVisitor& visit);

// The records of an Avro or Parquet block. The view and the block must outlive the result.
std::unique_ptr<BatchSource> read_data_block(const TableView& view, const LogBlock& block,
                                             std::vector<Field> columns);

// Some of the slice's whole records, live or not; null if it has none.
Batch first_stored_rows(const TableView& view, const FileSlice& slice,
                        const std::vector<Field>& columns);

// Whether the block holds only some columns, and leaves the others as they were.
bool is_partial(const LogBlock& block);
// The top-level columns that a data block stores.
std::vector<std::string> stored_column_names(const LogBlock& block);

}  // namespace limno::hudi
