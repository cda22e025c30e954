#include "hudi/batches.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "model/arrow_types.h"

namespace limno::hudi {

std::string_view text_at(const arrow::Array& column, int64_t row) {
  return column.IsNull(row) ? "" : static_cast<const arrow::StringArray&>(column).GetView(row);
}

Column repeat_text(const std::string& text, int64_t count) {
  return repeat_value(Value(text), Type::of(TypeId::string), count);
}

bool is_true_at(const Column& column, int64_t row) {
  return column && column->IsValid(row) &&
         static_cast<const arrow::BooleanArray&>(*column).Value(row);
}

Batch without_rows(const Batch& batch, const Mask& mask, int64_t first) {
  if (mask.hidden_in(first, batch->num_rows()) == 0) return batch;
  std::vector<uint32_t> offsets(batch->num_rows());
  offsets.resize(mask.select_live(first, offsets));
  return take_rows(batch, std::vector<int64_t>(offsets.begin(), offsets.end()));
}

Batch only_rows(const Batch& batch, const Mask& mask, int64_t first) {
  std::vector<uint32_t> live(batch->num_rows());
  live.resize(mask.select_live(first, live));
  std::vector<int64_t> hidden;
  std::ranges::set_difference(std::views::iota(0U, static_cast<uint32_t>(batch->num_rows())), live,
                              std::back_inserter(hidden));
  return take_rows(batch, hidden);
}

Keys numbered_keys(const Column& keys, int64_t first) {
  std::vector<int64_t> tags(keys->length());
  std::iota(tags.begin(), tags.end(), first);
  return encode_keys({&keys, 1}, std::move(tags));
}

void for_each_batch(BatchSource& source, const RowVisitor& visit) {
  for (int64_t first = 0; const Batch batch = source.next(); first += batch->num_rows()) {
    visit(batch, first);
  }
}

}  // namespace limno::hudi
