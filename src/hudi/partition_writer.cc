#include "hudi/partition_writer.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <deque>

#include "codec/batches.h"
#include "hudi/bloom_index.h"
#include "hudi/definition.h"
#include "hudi/group_change.h"
#include "hudi/metadata/definitions.h"
#include "hudi/slice_files.h"
#include "keys/curve_sorter.h"

namespace limno::hudi {
namespace {

constexpr int64_t kStepsPerFile = 16;
constexpr size_t kPiecesWorthAFile = 16;  // of a few MiB each

[[noreturn]] void refuse_buckets(const GroupId& group, const Settings& settings) {
  fail(ErrorKind::unsupported,
       "it cannot be written: the file group {} does not fit a bucket index of {} buckets; "
       "hoodie.bucket.index.num.buckets and hoodie.bucket.index.hash.field must be as its other "
       "writers have them",
       group.file_id, settings.buckets);
}

// The rows that belong to no file group yet: as they came, or along the table's clustering curve.
class NewRows {
 public:
  NewRows(const TableView& view, int64_t file_bytes)
      : columns_(view, view.schema().schema), file_bytes_(file_bytes) {
    const RowOrder order = RowOrder::curve(RowOrder::Kind::hilbert, clustering_ids(view));
    if (order.fields.empty()) return;
    // Each thread may be at work on a partition.
    const Runtime& runtime = view.runtime();
    const auto threads = static_cast<int64_t>(runtime.threads->size());
    sorter_ = new_curve_sorter(runtime, {runtime.memory->limit() / 4 / threads},
                               view.schema().schema, order);
    cube_ = new_cube(order);
  }

  void add(const Piece& piece) {
    if (!sorter_) return pieces_.push_back(piece);
    const Batch rows = piece.read().batch();
    sorted_bytes_ += value_bytes(*rows);
    sorter_->add(rows);
  }

  // Of the files that hold only these rows; empty if the table is not clustered.
  const std::string& cube() const { return cube_; }
  // Whether they are clustered, and too many to be mixed with the rows of small files.
  bool want_own_files() const { return sorted_bytes_ >= file_bytes_; }

  // Cuts the rows into up to `most` runs, each worth a file of its own, and keeps only the first.
  std::vector<NewRows> split_off(const TableView& view, size_t most) {
    const size_t count = std::clamp<size_t>(pieces_.size() / kPiecesWorthAFile, 1, most);
    std::vector<NewRows> others;
    while (others.size() + 1 < count) others.emplace_back(view, file_bytes_);
    const std::deque<Piece> all = std::exchange(pieces_, {});
    for (size_t i = 0; i < all.size(); ++i) {
      const size_t run = i * count / all.size();
      (run == 0 ? *this : others[run - 1]).add(all[i]);
    }
    return others;
  }

  bool empty() {
    while (steps_.empty()) {
      const Batch rows = next_rows();
      if (!rows) break;
      for (Batch& step : split_batch(without_tombstones(rows), file_bytes_ / kStepsPerFile)) {
        steps_.push_back(std::move(step));
      }
    }
    return steps_.empty();
  }

  // Adds at least one row, unless there are none, and returns how many.
  int64_t fill(BaseFileWriter& file) {
    int64_t count = 0;
    while (!empty() && (count == 0 || file.file_bytes() < file_bytes_)) {
      const SettledRows rows(std::move(steps_.front()));
      steps_.pop_front();
      file.add(*rows.batch(), rows.keys());
      count += rows.size();
    }
    return count;
  }

 private:
  Batch next_rows() {
    if (pieces_.empty()) return sorter_ ? sorter_->next() : nullptr;
    Batch rows = pieces_.front().read().batch();
    pieces_.pop_front();
    return rows;
  }

  Batch without_tombstones(const Batch& rows) const {
    const Column deleted = columns_.deleted(*rows);
    if (!deleted) return rows;
    std::vector<int64_t> kept;
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      if (!is_true_at(deleted, row)) kept.push_back(row);
    }
    return take_rows(rows, kept);
  }

  MergeColumns columns_;
  int64_t file_bytes_;
  std::unique_ptr<Sorter> sorter_;
  std::string cube_;
  int64_t sorted_bytes_ = 0;
  std::deque<Piece> pieces_;
  std::deque<Batch> steps_;
};

class PartitionWriter {
 public:
  PartitionWriter(const PartitionWrite& write, const PartitionRows& rows)
      : write_(write),
        view_(*write.context.view),
        settings_(write.context.settings),
        rows_(rows),
        dealt_(view_.runtime()),
        new_rows_(view_, settings_.max_file_bytes) {
    // Another attempt at a guest's task would change the same groups, so it only makes new ones.
    if (write.context.transaction.is_guest()) return;
    files_ = list_partition(view_.table().directory(), rows.partition);
    for (FileSlice& slice : view_.slices(rows.partition, files_)) {
      if (write.replaced.contains(slice.group)) continue;
      by_file_id_[slice.group.file_id] = targets_.size();
      slices_.push_back(std::make_shared<MergedSlice>(write.context.view, slice));
      targets_.push_back({.group = slice.group,
                          .slice = slices_.back(),
                          .is_certain = write.keyed.is_certain(slice, write.names)});
    }
  }

  PartitionStats run() {
    route();
    for (Target* target : small_groups()) {
      if (!new_rows_.want_own_files() && !new_rows_.empty()) write_group(*target, &new_rows_);
    }
    view_.runtime().threads->parallel_for(targets_.size(), [&](size_t i) {
      if (!targets_[i].pieces.empty()) write_group(targets_[i], nullptr);
    });
    write_new_groups();
    PartitionStats stats;
    for (Target& target : targets_) {
      if (!target.stat) continue;
      if (target.is_certain) stats.certain.push_back(*target.stat);
      stats.all.push_back(*std::move(target.stat));
    }
    return stats;
  }

 private:
  struct Target {
    GroupId group;
    SlicePtr slice;  // null for a new group
    bool is_certain = false;
    std::vector<Piece> pieces;
    std::optional<WriteStat> stat;
  };

  static constexpr size_t kNoGroup = -1;

  void route() {
    if (settings_.buckets > 0) index_buckets();
    const std::vector<KeyLocation> locations =
        settings_.buckets > 0 || write_.keyed.is_used()
            ? std::vector<KeyLocation>()
            : locate_keys(view_, write_.generator, slices_, write_.spool, rows_);
    const bool all_are_new = !rows_.has_keys || (slices_.empty() && settings_.buckets == 0);
    auto location = locations.begin();
    int64_t number = 0;
    for (size_t i = rows_.first; i < rows_.end; ++i) {
      const Piece whole{&write_.spool, i};
      if (all_are_new) {
        new_rows_.add(whole);
        continue;
      }
      const SettledRows batch = whole.read();
      std::map<size_t, std::vector<int64_t>> shares;
      for (int64_t row = 0; row < batch.size(); ++row, ++number) {
        const auto first = location;
        for (; location != locations.end() && location->row == number; ++location) {
          shares[location->slice].push_back(row);
        }
        if (location == first) shares[target_of(batch, row)].push_back(row);
      }
      deal(whole, batch, shares);
    }
  }

  void deal(const Piece& whole, const SettledRows& batch,
            const std::map<size_t, std::vector<int64_t>>& shares) {
    for (const auto& [target, rows] : shares) {
      const Piece piece = std::ssize(rows) == batch.size()
                              ? whole
                              : Piece{&dealt_, dealt_.add(take_rows(batch.batch(), rows))};
      if (target == kNoGroup) {
        new_rows_.add(piece);
      } else {
        targets_[target].pieces.push_back(piece);
      }
    }
  }

  size_t target_of(const SettledRows& batch, int64_t row) {
    if (const std::string_view file_id = batch.file_id(row); !file_id.empty()) {
      const auto found = by_file_id_.find(file_id);
      if (found != by_file_id_.end()) return found->second;
      fail(ErrorKind::conflict, "the file group {} has gone; nothing was committed", file_id);
    }
    if (settings_.buckets == 0) return kNoGroup;
    const int64_t bucket = bucket_of_key(text_at(*batch.keys(), row));
    const auto [entry, is_new] = by_bucket_.emplace(bucket, targets_.size());
    if (is_new) targets_.push_back({.group = {rows_.partition, new_file_id(bucket)}});
    targets_[entry->second].is_certain = false;
    return entry->second;
  }

  int64_t bucket_of_key(std::string_view key) const {
    return bucket_of(key, settings_.bucket_fields, settings_.buckets);
  }

  // No table records its number of buckets for certain, so stored keys must bear it out.
  void index_buckets() {
    constexpr size_t kGroupsChecked = 3;
    constexpr int64_t kKeysChecked = 64;
    for (size_t i = 0; i < targets_.size(); ++i) {
      const GroupId& group = targets_[i].group;
      const auto bucket = bucket_of_group(group.file_id);
      if (!bucket || *bucket >= settings_.buckets || !by_bucket_.emplace(*bucket, i).second) {
        refuse_buckets(group, settings_);
      }
      const Batch keys = i < kGroupsChecked ? first_stored_rows(view_, slices_[i]->slice(),
                                                                {meta_fields()[kRecordKey]})
                                            : nullptr;
      for (int64_t row = 0; keys && row < std::min(keys->num_rows(), kKeysChecked); ++row) {
        if (bucket_of_key(text_at(*keys->column(0), row)) != *bucket)
          refuse_buckets(group, settings_);
      }
    }
  }

  // Hudi's indexes look only at base files, so a new key never goes to a log.
  std::vector<Target*> small_groups() {
    std::vector<Target*> small;
    for (Target& target : targets_) {
      if (!target.slice) continue;
      const FileSlice& slice = target.slice->slice();
      const bool is_for_logs =
          !slice.logs.empty() || (view_.config().merge_on_read && !target.pieces.empty());
      if (!is_for_logs && slice.base->size < settings_.small_file_bytes &&
          !write_.pending.compactions.contains(slice.group) &&
          !write_.pending.clusterings.contains(slice.group)) {
        small.push_back(&target);
      }
    }
    // Those that are being rewritten anyway come first.
    std::ranges::sort(small, {}, [](const Target* target) {
      return std::pair(target->pieces.empty(), target->slice->slice().base->size);
    });
    return small;
  }

  void refuse_if_pending(const std::map<GroupId, std::string>& services, const GroupId& group,
                         std::string_view kind) const {
    const auto found = services.find(group);
    if (found == services.end()) return;
    fail(ErrorKind::conflict,
         "the file group {} awaits the {} {}, which must finish first; nothing was committed",
         group.file_id, kind, found->second);
  }

  void write_new_groups() {
    ThreadPool& threads = *view_.runtime().threads;
    std::vector<NewRows> others = new_rows_.split_off(view_, threads.size());
    std::vector<std::deque<Target>> written(1 + others.size());
    threads.parallel_for(written.size(), [&](size_t i) {
      NewRows& run = i == 0 ? new_rows_ : others[i - 1];
      while (!run.empty()) {
        write_group(written[i].emplace_back(Target{.group = {rows_.partition, new_file_id()}}),
                    &run);
      }
    });
    for (std::deque<Target>& some : written) std::ranges::move(some, std::back_inserter(targets_));
  }

  void write_group(Target& target, NewRows* new_rows) {
    const bool takes_new_rows = new_rows != nullptr;
    const FileSlice* slice = target.slice ? &target.slice->slice() : nullptr;
    const bool may_log = slice != nullptr && view_.config().merge_on_read && !takes_new_rows &&
                         write_.replaced.empty() && view_.is_visible(slice->instant());
    target.is_certain = target.is_certain && may_log;
    const GroupChange change(view_, target.slice, std::exchange(target.pieces, {}),
                             target.is_certain);
    if (change.empty() && !takes_new_rows) return;
    refuse_if_pending(write_.pending.clusterings, target.group, "clustering");
    if (may_log && !change.needs_base_file()) {
      target.stat = write_log(*slice, change);
    } else {
      refuse_if_pending(write_.pending.compactions, target.group, "compaction");
      BaseFileWriter file(write_.context, target.group, slice != nullptr ? slice->instant() : "",
                          slice == nullptr && takes_new_rows ? new_rows->cube() : "");
      change.write_to(file);
      const int64_t added = takes_new_rows ? new_rows->fill(file) : 0;
      target.stat = file.finish();
      target.stat->inserts = added;
    }
    change.count_in(*target.stat);
  }

  WriteStat write_log(const FileSlice& slice, const GroupChange& change) const {
    std::string instant = write_.context.transaction.time();
    int64_t version = 1;
    if (!view_.config().has_completion_times()) {
      // The log is named after its slice, and a pending compaction has opened a new one.
      const auto compaction = write_.pending.compactions.find(slice.group);
      instant =
          compaction == write_.pending.compactions.end() ? slice.instant() : compaction->second;
      for (const GroupFile& log : files_.groups.at(slice.group.file_id).logs) {
        if (log.parts.instant == instant) version = std::max(version, log.parts.log_version + 1);
      }
    }
    LogFileWriter file(write_.context, slice, instant, version);
    change.write_to(file);
    return file.finish();
  }

  const PartitionWrite& write_;
  const TableView& view_;
  const Settings& settings_;
  const PartitionRows& rows_;
  PartitionFiles files_;
  BatchSpool dealt_;
  NewRows new_rows_;
  std::vector<SlicePtr> slices_;
  std::deque<Target> targets_;  // those of `slices_` first
  std::map<std::string, size_t, std::less<>> by_file_id_;
  std::map<int64_t, size_t> by_bucket_;
};

}  // namespace

PendingServices::PendingServices(const TableState& table) {
  for (const Instant& instant : table.instants()) {
    for (const GroupId& group : table.planned_groups(instant)) {
      (instant.action == kCompaction ? compactions : clusterings)[group] = instant.time;
    }
  }
}

PartitionStats write_partition(const PartitionWrite& write, const PartitionRows& rows) {
  return PartitionWriter(write, rows).run();
}

void check_index(const TableView& view, const Settings& settings) {
  if (metadata::upserts_by_record_index(view.config()) &&
      !metadata::has_index(view.config(), metadata::kRecordIndex)) {
    fail(ErrorKind::unsupported,
         "it cannot be written: hoodie.index.type names a record index that it lacks; CREATE INDEX "
         "record_index builds that");
  }
  // One random id in 400,000 looks like that of a bucket below this.
  constexpr int64_t kPlausibleBuckets = 10'000;
  bool any = false;
  bool all_bucketed = true;
  for (const Instant& instant : view.commits()) {
    for (const WriteStat& stat : instant.commit->stats) {
      if (!view.replaced_at(stat.group).empty()) continue;
      const auto bucket = bucket_of_group(stat.group.file_id);
      if (settings.buckets > 0 && (!bucket || *bucket >= settings.buckets)) {
        refuse_buckets(stat.group, settings);
      }
      any = true;
      all_bucketed = all_bucketed && bucket && *bucket < kPlausibleBuckets;
    }
  }
  if (settings.buckets == 0 && any && all_bucketed) {
    fail(ErrorKind::unsupported,
         "it cannot be written: it has a bucket index that its properties do not describe; set "
         "hoodie.index.type = 'BUCKET' and hoodie.bucket.index.num.buckets with ALTER TABLE");
  }
}

}  // namespace limno::hudi
