#include "hudi/metadata/changes.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "codec/byte_order.h"
#include "hudi/metadata/entries.h"
#include "model/arrow_types.h"

namespace limno::hudi::metadata {
namespace {

constexpr size_t kGroupBytes = 4;
constexpr int64_t kStepBytes = 1 << 20;
constexpr int64_t kMostBytes = 256 << 20;
constexpr int64_t kSpilledBatchBytes = 64 << 10;

}  // namespace

// Reads a spilled run back.
class Changes::Run {
 public:
  Run(const SpillFile& file, std::span<const SpillFile::Extent> extents)
      : file_(&file), extents_(extents) {
    next();
  }

  bool at_end() const { return !values_; }
  std::string_view key() const { return values_->GetView(row_); }
  std::string_view entry() const { return values_->GetView(row_ + 1); }

  void next() {
    row_ += 2;
    if (values_ && row_ < values_->length()) return;
    values_ = nullptr;
    if (extents_.empty()) return;
    values_ = std::static_pointer_cast<arrow::BinaryArray>(file_->read(extents_[0])->column(0));
    extents_ = extents_.subspan(1);
    row_ = 0;
  }

 private:
  const SpillFile* file_;
  std::span<const SpillFile::Extent> extents_;
  std::shared_ptr<arrow::BinaryArray> values_;  // keys and entries by turns
  int64_t row_ = 0;
};

Changes::Changes(const Runtime& runtime, size_t groups)
    : runtime_(runtime),
      groups_(groups),
      reservation_(*runtime.memory),
      file_(runtime.temp_directory) {}

std::string_view Changes::key_of(const Item& item) const {
  return {bytes_.data() + item.start, item.key_size};
}

std::string_view Changes::entry_of(const Item& item) const {
  return {bytes_.data() + item.start + item.key_size, item.entry_size};
}

void Changes::put(std::string_view key, std::string_view encoded_entry) {
  items_.push_back({static_cast<uint32_t>(bytes_.size()),
                    static_cast<uint32_t>(kGroupBytes + key.size()),
                    static_cast<uint32_t>(encoded_entry.size())});
  append_big_endian32(bytes_, group_of_key(key, groups_));
  bytes_.append(key).append(encoded_entry);
  // Both grow by doubling.
  const auto held = static_cast<int64_t>(2 * (bytes_.size() + (items_.size() * sizeof(Item))));
  if (held < reservation_.bytes() + kStepBytes) return;
  runtime_.check_cancelled();
  if (held > std::min(kMostBytes, runtime_.memory->limit() / 4) || !reservation_.try_resize(held)) {
    spill();
  }
}

void Changes::sort() {
  std::ranges::sort(items_, {}, [&](const Item& item) { return key_of(item); });
}

void Changes::spill() {
  sort();
  std::vector<SpillFile::Extent>& run = runs_.emplace_back();
  const auto schema = arrow::schema({arrow::field("values", arrow::binary())});
  arrow::BinaryBuilder values;
  for (const Item& item : items_) {
    check(values.Append(key_of(item)));
    check(values.Append(entry_of(item)));
    if (values.value_data_length() < kSpilledBatchBytes && &item != &items_.back()) continue;
    const std::shared_ptr<arrow::Array> column = unwrap(values.Finish());
    run.push_back(file_.write(*arrow::RecordBatch::Make(schema, column->length(), {column})));
  }
  items_.clear();
  bytes_.clear();
}

void Changes::for_each(const std::function<void(const Change&)>& visit) {
  std::string key;
  std::string entry;
  std::string rival;
  bool was_removed = false;
  const auto take = [&](std::string_view next_key, std::string_view next_entry) {
    if (next_key != key) {
      runtime_.check_cancelled();
      if (!key.empty()) {
        visit({read_big_endian32(key), std::string_view(key).substr(kGroupBytes), entry, rival,
               was_removed});
      }
      key = next_key;
      entry.clear();
      rival.clear();
      was_removed = false;
    }
    was_removed = was_removed || next_entry.empty();
    if (!next_entry.empty() && next_entry != entry) (entry.empty() ? entry : rival) = next_entry;
  };

  if (!runs_.empty()) spill();
  sort();
  for (const Item& item : items_) take(key_of(item), entry_of(item));

  std::vector<Run> heap;
  for (const auto& extents : runs_) {
    if (!extents.empty()) heap.emplace_back(file_, extents);
  }
  std::ranges::make_heap(heap, std::greater(), &Run::key);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, std::greater(), &Run::key);
    take(heap.back().key(), heap.back().entry());
    heap.back().next();
    if (heap.back().at_end()) {
      heap.pop_back();
    } else {
      std::ranges::push_heap(heap, std::greater(), &Run::key);
    }
  }
  take({}, {});
}

}  // namespace limno::hudi::metadata
