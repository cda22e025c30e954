#include "hudi/merge_plan.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "hudi/batch_spool.h"
#include "hudi/merge_cache.h"
#include "hudi/merge_columns.h"
#include "hudi/slice_files.h"
#include "keys/key_table.h"
#include "model/arrow_types.h"

namespace limno::hudi {
namespace {

enum class Kind : uint8_t {
  whole,
  partial,
  ordered_delete,  // loses to a greater ordering value
  plain_delete,    // beats what came before, and loses to what comes after
};

enum Source : uint8_t { kLogs, kBase };

constexpr int64_t kNone = -1;
constexpr int64_t kBytesPerRecord = 40;

// A delete's ordering value as one of the field's type; nothing if it is of another kind.
std::optional<Value> as_ordering_value(const Value& value, const Type& type) {
  if (value.is_null()) return value;
  try {
    switch (type.id) {
      case TypeId::boolean:
        return Value(value.boolean());
      case TypeId::float32:
      case TypeId::float64:
        return Value(value.real());
      case TypeId::string:
      case TypeId::binary:
        return Value(value.bytes());
      case TypeId::decimal: {
        Int128 unscaled = value.unscaled();
        for (int32_t scale = kDeleteDecimalScale; scale > type.scale; --scale) unscaled /= 10;
        for (int32_t scale = kDeleteDecimalScale; scale < type.scale; ++scale) {
          if (__builtin_mul_overflow(unscaled, 10, &unscaled)) return std::nullopt;
        }
        return Value(unscaled);
      }
      case TypeId::fixed:
      case TypeId::unknown:
        return std::nullopt;
      default:
        return Value(value.integer());
    }
  } catch (const std::bad_variant_access&) {
    return std::nullopt;
  }
}

// As in Hudi, the logs merge with each other first, and the winner then meets the base row.
class Planner {
 public:
  Planner(const TableView& view, const FileSlice& slice)
      : view_(view),
        slice_(slice),
        columns_(view),
        reservation_(*view.runtime().memory),
        log_keys_(view.runtime()),
        log_ordering_(view.runtime(), columns_),
        base_ordering_(view.runtime(), columns_),
        table_(view.runtime(),
               [this](size_t source, std::span<const KeyMatch> found) { note(source, found); }) {}

  MergePlan run(std::vector<LogBlock> blocks) {
    for (LogBlock& block : blocks) add_block(std::move(block));
    if (kinds_.empty()) return std::move(plan_);
    match_keys();
    merge_logs();
    merge_with_base();
    return std::move(plan_);
  }

 private:
  void add_block(LogBlock block) {
    const int64_t first = std::ssize(kinds_);
    if (block.type == BlockType::deletes) {
      add_deletes(block);
    } else {
      add_rows(block);
    }
    plan_.blocks.push_back({std::move(block), first, std::ssize(kinds_) - first});
  }

  void add_rows(const LogBlock& block) {
    if (std::ranges::count(stored_column_names(block), "_hoodie_operation") > 0) {
      fail(ErrorKind::unsupported, "{}: changelog records (_hoodie_operation) are not supported",
           block.path);
    }
    const Kind kind = is_partial(block) ? Kind::partial : Kind::whole;
    const auto rows = read_data_block(view_, block, columns_.fields());
    while (const Batch batch = rows->next()) {
      add_keys(batch->column(0), block.path);
      log_ordering_.append(columns_.ordering(*batch), batch->num_rows());
      const Column deleted = columns_.deleted(*batch);
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        kinds_.push_back(is_true_at(deleted, row) ? Kind::ordered_delete : kind);
      }
    }
  }

  void add_deletes(const LogBlock& block) {
    const std::vector<Field>& fields = columns_.ordering_fields();
    std::vector<Value> keys;
    std::vector<Row> ordering;
    std::vector<Kind> kinds;
    for (DeletedKey& entry : read_deletes(*view_.files()->open(block.path), block)) {
      keys.emplace_back(std::move(entry.key));
      Row& values = ordering.emplace_back(fields.size());
      bool ordered = !fields.empty() && entry.ordering.size() == fields.size();
      for (size_t i = 0; ordered && i < fields.size(); ++i) {
        const auto value = as_ordering_value(entry.ordering[i], fields[i].type);
        ordered = value.has_value();
        values[i] = value.value_or(Value());
      }
      kinds.push_back(ordered ? Kind::ordered_delete : Kind::plain_delete);
    }
    add_keys(make_array(keys, Type::of(TypeId::string)), block.path);
    log_ordering_.append(make_batch(ordering, fields)->columns(), std::ssize(keys));
    kinds_.insert(kinds_.end(), kinds.begin(), kinds.end());
  }

  void check_keys(const arrow::Array& keys, const std::string& path) const {
    if (!view_.config().has_meta_fields) {
      fail(
          ErrorKind::unsupported,
          "{}: logs of a table without meta fields (hoodie.populate.meta.fields) are not supported",
          path);
    }
    if (keys.null_count() > 0) fail(ErrorKind::corrupt, "{}: a record has no key", path);
  }

  void add_keys(const Column& keys, const std::string& path) {
    check_keys(*keys, path);
    reservation_.resize((std::ssize(kinds_) + keys->length()) * kBytesPerRecord,
                        "merging a file group's logs");
    table_.add(numbered_keys(keys, std::ssize(kinds_)));
    log_keys_.add(arrow::RecordBatch::Make(to_arrow({&meta_fields()[kRecordKey], 1}),
                                           keys->length(), {keys}));
  }

  // A key is known by the number of its last record.
  void note(size_t source, std::span<const KeyMatch> found) {
    if (source == kBase) {
      const std::scoped_lock lock(mutex_);
      base_matches_.insert(base_matches_.end(), found.begin(), found.end());
      return;
    }
    for (const KeyMatch& match : found) key_of_[match.tag] = match.value;
  }

  void match_keys() {
    key_of_.resize(kinds_.size());
    int64_t first = 0;
    for (size_t i = 0; i < log_keys_.size(); ++i) {
      const Column keys = log_keys_.at(i)->column(0);
      table_.probe(numbered_keys(keys, std::exchange(first, first + keys->length())), kLogs);
    }
    // Ordering values are kept by position, so they must come in order.
    const bool is_ordered = !columns_.ordering_fields().empty();
    const auto read = is_ordered ? read_base_file : read_base_file_in_parallel;
    read(view_, slice_, columns_.fields(), [&](const Batch& batch, int64_t position) {
      check_keys(*batch->column(0), view_.path_of(slice_.group, slice_.base->name));
      table_.probe(numbered_keys(batch->column(0), position), kBase);
      base_ordering_.append(columns_.ordering(*batch), batch->num_rows());
    });
    table_.finish();
  }

  bool is_row(int64_t record) const { return kinds_[record] <= Kind::partial; }

  bool beats(int64_t newer, int64_t older) const {
    return kinds_[newer] == Kind::plain_delete || kinds_[older] == Kind::plain_delete ||
           log_ordering_.at(newer) >= log_ordering_.at(older);
  }

  void merge_logs() {
    winner_.assign(kinds_.size(), kNone);
    for (int64_t record = 0; record < std::ssize(kinds_); ++record) {
      const int64_t key = key_of_[record];
      int64_t& winner = winner_[key];
      if (winner != kNone && !beats(record, winner)) {
        if (kinds_[winner] == Kind::partial && is_row(record)) {
          patches_[key].records.push_back(record);
        }
        continue;
      }
      if (kinds_[record] == Kind::partial) {
        std::vector<int64_t>& records = patches_[key].records;
        if (winner != kNone && kinds_[winner] == Kind::whole) records = {winner};
        records.insert(records.begin(), record);
      } else {
        patches_.erase(key);
      }
      winner = record;
    }
  }

  void merge_with_base() {
    std::ranges::sort(base_matches_, {}, &KeyMatch::tag);
    std::vector<bool> met(kinds_.size());
    std::vector<bool> won(kinds_.size());
    MaskBuilder superseded;
    for (const auto& [position, key] : base_matches_) {
      const int64_t winner = winner_[key];
      met[key] = true;
      if (kinds_[winner] != Kind::plain_delete &&
          log_ordering_.at(winner) < base_ordering_.at(position)) {
        continue;
      }
      won[key] = true;
      superseded.add(position);
      if (kinds_[winner] == Kind::partial) patches_[key].base_position = position;
    }
    plan_.superseded = superseded.finish();

    MaskBuilder unused;
    for (int64_t record = 0; record < std::ssize(kinds_); ++record) {
      const int64_t key = key_of_[record];
      const bool stands = winner_[key] == record && (won[key] || !met[key]);
      if (!stands || kinds_[record] != Kind::whole) unused.add(record);
      if (stands && kinds_[record] == Kind::partial) {
        plan_.patches.push_back(std::move(patches_[key]));
      }
    }
    plan_.unused = unused.finish();
  }

  const TableView& view_;
  const FileSlice& slice_;
  MergeColumns columns_;
  Reservation reservation_;
  BatchSpool log_keys_;
  OrderingValues log_ordering_;
  OrderingValues base_ordering_;
  KeyTable table_;

  std::vector<Kind> kinds_;      // by record
  std::vector<int64_t> key_of_;  // by record
  std::vector<int64_t> winner_;  // by key
  std::unordered_map<int64_t, MergePlan::Patch> patches_;
  std::mutex mutex_;
  std::vector<KeyMatch> base_matches_;
  MergePlan plan_;
};

}  // namespace

MergePlan plan_merge(const TableView& view, const FileSlice& slice) {
  std::vector<LogBlock> blocks = view.blocks(slice);
  // A version from before the logs has nothing to merge, and must not take the slice's entry.
  if (blocks.empty()) return {};
  MergeCache cache(view, slice, blocks);
  if (std::optional<MergePlan> cached = cache.load(blocks)) return *std::move(cached);
  MergePlan plan = Planner(view, slice).run(std::move(blocks));
  cache.store(plan);
  return plan;
}

}  // namespace limno::hudi
