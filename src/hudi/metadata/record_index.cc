#include "hudi/metadata/record_index.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/error.h"
#include "codec/batches.h"
#include "hudi/merged_slice.h"
#include "hudi/metadata/file_entries.h"
#include "hudi/slice_files.h"

namespace limno::hudi::metadata {
namespace {

using KeyVisitor = std::function<void(std::string_view)>;

bool adds_or_deletes(const WriteStat& stat) {
  return stat.inserts > 0 || stat.deletes > 0;
}

std::vector<Field> key_column() {
  return {meta_fields()[kRecordKey]};
}

void visit_keys(const Batch& batch, const KeyVisitor& visit) {
  const Column keys = batch->column(0);
  for (int64_t row = 0; row < keys->length(); ++row) visit(text_at(*keys, row));
}

void visit_live_keys(const ViewPtr& view, const FileSlice& slice, const KeyVisitor& visit) {
  std::make_shared<MergedSlice>(view, slice)->read_live(key_column(), [&](const Batch& batch) {
    visit_keys(batch, visit);
  });
}

std::string location_entry(const TableView& view, const GroupId& group, const std::string& time) {
  const int64_t millis = parse_instant(time, view.config().utc_timeline).value_or(0);
  return encode_entry({.kind = EntryKind::location, .group = group, .located_millis = millis});
}

class KeyDifferences {
 public:
  KeyDifferences(const ViewPtr& view, const std::string& time, Changes& changes)
      : view_(view), time_(time), changes_(changes) {}

  void add_replaced(const GroupId& group) {
    visit_old_keys(group, [&](std::string_view key) { changes_.remove(key); });
  }

  void add_log(const WriteStat& stat) {
    const std::string entry = location_entry(*view_, stat.group, time_);
    for (const LogBlock& block : written_blocks(*view_, stat)) {
      if (block.type == BlockType::deletes) {
        for (const DeletedKey& one : read_deletes(*view_->files()->open(block.path), block)) {
          changes_.remove(one.key);
        }
      } else if (stat.inserts > 0) {
        for_each_batch(*read_data_block(*view_, block, key_column()),
                       [&](const Batch& batch, int64_t) {
                         visit_keys(batch, [&](std::string_view key) { changes_.put(key, entry); });
                       });
      }
    }
  }

  void add_base_file(const WriteStat& stat) {
    constexpr int64_t kBytesPerKey = 48;
    const std::string entry = location_entry(*view_, stat.group, time_);
    const FileSlice written{.group = stat.group, .base = GroupFile{.name = stat.file_name}};
    Reservation reservation(*view_->runtime().memory);
    std::vector<Batch> held;
    std::unordered_set<std::string_view> kept;
    const RowVisitor visit = [&](const Batch& batch, int64_t) {
      const Column keys = batch->column(0);
      const Column times = batch->column(1);
      for (int64_t row = 0; row < keys->length(); ++row) {
        // Rows that were carried over keep their commit times.
        if (stat.previous_commit.empty() || (stat.inserts > 0 && text_at(*times, row) == time_)) {
          changes_.put(text_at(*keys, row), entry);
        }
      }
      if (stat.deletes == 0) return;
      reservation.resize(
          reservation.bytes() + value_bytes(*batch) + (kBytesPerKey * batch->num_rows()),
          "the keys of a file group");
      visit_keys(held.emplace_back(batch), [&](std::string_view key) { kept.insert(key); });
    };
    read_base_file(*view_, written, {meta_fields()[kRecordKey], meta_fields()[kCommitTime]}, visit);
    if (stat.deletes == 0) return;
    visit_old_keys(stat.group, [&](std::string_view key) {
      if (!kept.contains(key)) changes_.remove(key);
    });
  }

 private:
  void visit_old_keys(const GroupId& group, const KeyVisitor& visit) {
    if (partition_ != group.partition) slices_ = view_->slices(group.partition);
    partition_ = group.partition;
    const auto slice = std::ranges::find(slices_, group, &FileSlice::group);
    if (slice != slices_.end()) visit_live_keys(view_, *slice, visit);
  }

  const ViewPtr& view_;
  const std::string& time_;
  Changes& changes_;
  std::optional<std::string> partition_;
  std::vector<FileSlice> slices_;
};

[[noreturn]] void refuse_twice(std::string_view key, const GroupId& one, const GroupId& other) {
  fail(ErrorKind::invalid,
       "a record index needs keys that are unique in the whole table, but '{}' would be in the "
       "partitions '{}' and '{}'; nothing was committed",
       key, one.partition, other.partition);
}

}  // namespace

bool moves_keys(const Commit& commit) {
  return !commit.replaced.empty() || std::ranges::any_of(commit.stats, adds_or_deletes);
}

void add_key_changes(const ViewPtr& view, const std::string& time, const Commit& commit,
                     Changes& changes) {
  KeyDifferences differences(view, time, changes);
  for (const GroupId& group : commit.replaced) differences.add_replaced(group);
  for (const WriteStat& stat : commit.stats) {
    if (!adds_or_deletes(stat)) continue;
    stat.log_version > 0 ? differences.add_log(stat) : differences.add_base_file(stat);
  }
}

void add_keys(const ViewPtr& view, const FileSlice& slice, Changes& changes) {
  const std::string entry = location_entry(*view, slice.group, slice.instant());
  visit_live_keys(view, slice, [&](std::string_view key) { changes.put(key, entry); });
}

KeyChecker::KeyChecker(ViewPtr view, const Index* index, std::string time)
    : view_(std::move(view)),
      index_(index),
      time_(std::move(time)),
      is_overtaken_(index != nullptr && view_->config().has_completion_times() &&
                    index->meta().commits().back().time > time_),
      schema_(avro::parse_schema(entry_schema(), "limno")) {}

Entry KeyChecker::decode(std::string_view entry) const {
  return decode_entry(entry, *schema_, "limno");
}

bool KeyChecker::holds(const GroupId& group, std::string_view key) {
  if (read_group_ != group) {
    read_keys_.clear();
    read_group_ = group;
    if (!is_partition_path(group.partition)) return false;
    for (const FileSlice& slice : view_->slices(group.partition)) {
      if (slice.group != group) continue;
      visit_live_keys(view_, slice, [&](std::string_view one) { read_keys_.emplace(one); });
    }
  }
  return read_keys_.contains(std::string(key));
}

bool KeyChecker::is_news(const Changes::Change& change) {
  if (!change.rival.empty()) {
    refuse_twice(change.key, decode(change.entry).group, decode(change.rival).group);
  }
  if (index_ == nullptr) return true;
  const SliceReader& stored = index_->group(change.group);
  // Records apply in the order that their instants began.
  if (is_overtaken_ && stored.has_changed_after(change.key, time_)) {
    fail(ErrorKind::conflict, "another writer has changed the key '{}'; nothing was committed",
         change.key);
  }
  if (change.was_removed) return true;
  const std::optional<Entry> old = stored.find(change.key);
  if (!old) return true;
  const GroupId group = decode(change.entry).group;
  if (old->group == group) return false;
  if (holds(old->group, change.key)) refuse_twice(change.key, old->group, group);
  return true;
}

}  // namespace limno::hudi::metadata
