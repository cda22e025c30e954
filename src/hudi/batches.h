#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "codec/take.h"
#include "keys/keys.h"
#include "model/mask.h"
#include "model/query_engine.h"

// Small tools for batches, which may have no columns.
namespace limno::hudi {

using Column = std::shared_ptr<arrow::Array>;

// The text at a row of a string column; empty for null.
std::string_view text_at(const arrow::Array& column, int64_t row);
Column repeat_text(const std::string& text, int64_t count);
// Whether a boolean column, which may be null itself, is true at a row.
bool is_true_at(const Column& column, int64_t row);

// The rows that the mask does not hide, if the batch starts at position `first`.
Batch without_rows(const Batch& batch, const Mask& mask, int64_t first);
// The rows that it hides.
Batch only_rows(const Batch& batch, const Mask& mask, int64_t first);

// Record keys, tagged first, first + 1 and so on.
Keys numbered_keys(const Column& keys, int64_t first);

// Calls visit(batch, position of its first row).
using RowVisitor = std::function<void(const Batch&, int64_t)>;
void for_each_batch(BatchSource& source, const RowVisitor& visit);

}  // namespace limno::hudi
