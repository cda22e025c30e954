#include "hudi/bloom_index.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "codec/file_reader.h"
#include "hudi/bloom_filter.h"
#include "hudi/metadata/lookups.h"
#include "hudi/slice_files.h"
#include "keys/key_table.h"
#include "model/arrow_types.h"

namespace limno::hudi {
namespace {

class Lookup {
 public:
  Lookup(const TableView& view, const KeyGenerator& generator, std::span<const SlicePtr> slices)
      : view_(view),
        generator_(generator),
        key_field_{meta_fields()[kRecordKey]},
        keys_(view.runtime()),
        reservation_(*view.runtime().memory),
        table_(view.runtime(),
               [this](size_t source, std::span<const KeyMatch> found) { note(source, found); }) {
    for (size_t i = 0; i < slices.size(); ++i) numbers_[slices[i]->slice().group] = i;
  }

  bool empty() const { return keys_.size() == 0; }

  void add(const SettledRows& rows, int64_t first) {
    std::vector<int64_t> sought;
    for (int64_t row = 0; row < rows.size(); ++row) {
      if (rows.file_id(row).empty() && rows.keys()->IsValid(row)) sought.push_back(row);
    }
    ask_record_index(*rows.keys(), first, sought);
    if (sought.empty()) return;
    const Column keys = take_rows(rows.keys(), sought);
    keys_.add(arrow::RecordBatch::Make(to_arrow(key_field_), keys->length(), {keys}));
    for (int64_t& row : sought) row += first;
    table_.add(encode_keys({&keys, 1}, std::move(sought)));
  }

  // The record index knows every live key, but not one that a log has deleted. Thread-safe.
  bool must_search(const FileSlice& slice) const { return is_in_doubt_ || !slice.logs.empty(); }

  // Whether the metadata table leaves a base file in question, by its `bounds` there. Thread-safe.
  bool is_candidate(const FileSlice& slice, const std::vector<ColumnStats>& bounds) const {
    const auto filter = view_.indexes().filter({slice.group.partition, slice.base->name});
    const bool has_range = !bounds.empty() && !bounds[0].lower.is_null();
    if (!has_range) return !filter || any_key_passes(std::nullopt, std::nullopt, filter, 0);
    generator_.check_spelling(bounds[0].lower.bytes(),
                              view_.path_of(slice.group, slice.base->name));
    return any_key_passes(bounds[0].lower.bytes(), bounds[0].upper.bytes(), filter, 0);
  }

  // Thread-safe. A match's source is twice its slice, plus one for a dead row.
  void search(const MergedSlice& slice, size_t index, bool with_base_file) {
    const auto probe = [&](const Batch& batch, size_t source) {
      if (batch->num_rows() > 0) table_.probe(numbered_keys(batch->column(0), 0), source);
    };
    if (with_base_file && may_hold_a_key(slice.slice())) {
      const Mask dead = slice.superseded();
      const auto visit = [&](const Batch& batch, int64_t first) {
        const Batch live = without_rows(batch, dead, first);
        probe(live, 2 * index);
        if (live != batch) probe(batch, (2 * index) + 1);
      };
      read_base_file_in_parallel(view_, slice.slice(), key_field_, visit);
    }
    for_each_batch(*slice.read_logs(key_field_),
                   [&](const Batch& batch, int64_t) { probe(batch, 2 * index); });
  }

  std::vector<KeyLocation> finish() {
    table_.finish();
    std::ranges::sort(found_);
    const auto is_needless = [](const KeyLocation& kept, const KeyLocation& next) {
      return kept.row == next.row && (next.is_dead || kept.slice == next.slice);
    };
    size_t count = 0;
    for (const KeyLocation& location : found_) {
      if (count == 0 || !is_needless(found_[count - 1], location)) found_[count++] = location;
    }
    found_.resize(count);
    return std::move(found_);
  }

 private:
  // Takes the keys that it finds in this partition out of `sought`.
  void ask_record_index(const arrow::Array& keys, int64_t first, std::vector<int64_t>& sought) {
    if (sought.empty()) return;
    std::vector<std::string_view> texts;
    texts.reserve(sought.size());
    for (const int64_t row : sought) texts.push_back(text_at(keys, row));
    const auto groups = view_.indexes().locate(texts);
    is_in_doubt_ = is_in_doubt_ || !groups;
    if (!groups) return;
    std::vector<int64_t> left;
    for (size_t i = 0; i < sought.size(); ++i) {
      const std::optional<GroupId>& group = (*groups)[i];
      const auto slice = group ? numbers_.find(*group) : numbers_.end();
      if (slice == numbers_.end()) {
        left.push_back(sought[i]);
        is_in_doubt_ = is_in_doubt_ || group;
      } else {
        const KeyMatch match{.value = first + sought[i]};
        note(2 * slice->second, {&match, 1});
      }
    }
    sought = std::move(left);
  }

  void note(size_t source, std::span<const KeyMatch> matches) {
    const std::scoped_lock lock(mutex_);
    reservation_.resize(
        static_cast<int64_t>((found_.size() + matches.size()) * sizeof(KeyLocation)),
        "the file groups of updated keys");
    for (const KeyMatch& match : matches) {
      found_.push_back({match.value, source % 2 == 1, static_cast<uint32_t>(source / 2)});
    }
  }

  bool may_hold_a_key(const FileSlice& slice) const {
    const DataFile file = view_.data_file(slice.group, *slice.base);
    const FileReader reader(*view_.files(), file, {}, view_.matching());
    const auto least = reader.footer_value(kMinKeyFooter);
    const auto greatest = reader.footer_value(kMaxKeyFooter);
    if (least) generator_.check_spelling(*least, file.path);
    const auto filter = BloomFilter::parse(reader.footer_value(kBloomFooter).value_or(""),
                                           reader.footer_value(kBloomTypeFooter).value_or(""));
    return reader.row_count() > 0 && any_key_passes(least, greatest, filter, reader.row_count());
  }

  bool any_key_passes(const std::optional<std::string>& least,
                      const std::optional<std::string>& greatest,
                      const std::optional<BloomFilter>& filter, int64_t rows) const {
    // Writers differ on the order of other characters, and so on the ends of the range.
    const auto is_ascii = [](std::string_view key) {
      return std::ranges::all_of(key, [](char byte) { return static_cast<uint8_t>(byte) < 0x80; });
    };
    // Past that many tests, reading the file's keys is quicker.
    int64_t tests_left = rows;
    for (size_t i = 0; i < keys_.size(); ++i) {
      const Column keys = keys_.at(i)->column(0);
      for (int64_t row = 0; row < keys->length(); ++row) {
        const std::string_view key = text_at(*keys, row);
        if (least && greatest && (key < *least || key > *greatest) && is_ascii(key)) continue;
        if (!filter || filter->may_contain(key) || --tests_left < -kFreeTests) return true;
      }
    }
    return false;
  }

  static constexpr int64_t kFreeTests = 10'000;

  const TableView& view_;
  const KeyGenerator& generator_;
  std::map<GroupId, size_t> numbers_;  // of the slices
  bool is_in_doubt_ = false;           // whether a key that is sought may be live
  std::vector<Field> key_field_;
  BatchSpool keys_;
  std::mutex mutex_;
  Reservation reservation_;
  std::vector<KeyLocation> found_;
  KeyTable table_;
};

}  // namespace

std::vector<KeyLocation> locate_keys(const TableView& view, const KeyGenerator& generator,
                                     std::span<const SlicePtr> slices, const BatchSpool& spool,
                                     const PartitionRows& rows) {
  if (slices.empty() || !generator.has_key_fields()) return {};
  Lookup lookup(view, generator, slices);
  int64_t first = 0;
  for (size_t i = rows.first; i < rows.end; ++i) {
    const SettledRows batch(spool.at(i));
    lookup.add(batch, std::exchange(first, first + batch.size()));
  }
  std::vector<size_t> searched;
  for (size_t i = 0; i < slices.size() && !lookup.empty(); ++i) {
    if (lookup.must_search(slices[i]->slice())) searched.push_back(i);
  }
  if (searched.empty()) return lookup.finish();

  // Opening one file costs less than asking about it.
  const FieldId key = meta_fields()[kRecordKey].id;
  const auto bounds =
      view.indexes().file_bounds(rows.partition, std::span(&key, searched.size() > 1 ? 1 : 0));
  std::vector<std::string> bases(searched.size());
  view.runtime().threads->parallel_for(searched.size(), [&](size_t i) {
    const FileSlice& slice = slices[searched[i]]->slice();
    if (!slice.base) return;
    const auto own = bounds.find(slice.base->name);
    if (searched.size() == 1 ||
        lookup.is_candidate(slice,
                            own == bounds.end() ? std::vector<ColumnStats>() : own->second)) {
      bases[i] = view.path_of(slice.group, slice.base->name);
    }
  });
  std::vector<std::string> paths = bases;
  std::erase(paths, "");
  view.files()->will_open(paths);
  view.runtime().threads->parallel_for(searched.size(), [&](size_t i) {
    lookup.search(*slices[searched[i]], searched[i], !bases[i].empty());
  });
  return lookup.finish();
}

}  // namespace limno::hudi
