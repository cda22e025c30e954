#include "hudi/metadata/update.h"

#include <algorithm>

#include "base/error.h"
#include "hudi/metadata/file_entries.h"
#include "hudi/metadata/record_index.h"
#include "hudi/metadata/writers.h"
#include "storage/requests.h"

namespace limno::hudi::metadata {
namespace {

// An index with what the instant does to it.
struct Target {
  Target(const TablePtr& table, const TablePtr& meta, const IndexKind& kind)
      : index(table, meta, kind), changes(table->runtime(), index.slices().size()) {}

  Index index;
  Changes changes;
  std::optional<KeyChecker> checker;
  std::vector<WriteStat> stats;
};

PartitionFile file_of(const WriteStat& stat) {
  return {stat.group.partition, stat.file_name, stat.file_bytes};
}

class Updater {
 public:
  Updater(const TableState& table, TablePtr meta, std::string time, const Update& update)
      : table_(table.shared_from_this()),
        meta_(std::move(meta)),
        time_(std::move(time)),
        update_(update) {
    std::vector<const IndexKind*> kinds;
    for (const IndexKind& kind : kIndexKinds) {
      if (has_index(table.config(), kind) && touches(kind)) kinds.push_back(&kind);
    }
    targets_.resize(kinds.size());
    overlap_requests(location(), kinds.size(), [&](size_t i) {
      targets_[i] = std::make_unique<Target>(table_, meta_, *kinds[i]);
    });
    if (targets_.size() > 1) view_ = std::make_shared<TableView>(table_);
  }

  std::string run() {
    add_names(find(kFiles)->changes);
    if (Target* stats = find(kColumnStats)) add_ranges(*stats, find(kPartitionStats));
    if (Target* filters = find(kBloomFilters)) add_filters(filters->changes);
    if (Target* keys = find(kRecordIndex)) {
      add_key_changes(view_, time_, *update_.commit, keys->changes);
      keys->checker.emplace(view_, &keys->index, time_);
    }

    const MetadataCommit commit(meta_, time_, kDeltaCommit);
    overlap_requests(location(), targets_.size(), [&](size_t i) { write(commit, *targets_[i]); });
    std::vector<WriteStat> stats;
    for (const auto& target : targets_) std::ranges::move(target->stats, std::back_inserter(stats));
    return commit.complete("UPSERT_PREPPED", std::move(stats));
  }

 private:
  const std::string& location() const { return table_->directory().location; }

  std::span<const WriteStat> written() const {
    return update_.commit == nullptr ? std::span<const WriteStat>() : update_.commit->stats;
  }

  bool touches(const IndexKind& kind) const {
    const std::string_view name = kind.name;
    if (name == kRecordIndex.name) return update_.commit != nullptr && moves_keys(*update_.commit);
    if (name == kPartitionStats.name) return update_.commit != nullptr;
    return name == kFiles.name || update_.added.empty();
  }

  Target* find(const IndexKind& kind) const {
    for (const auto& target : targets_) {
      if (std::string_view(target->index.kind().name) == kind.name) return target.get();
    }
    return nullptr;
  }

  void add_names(Changes& changes) const {
    FileNames names;
    for (const WriteStat& stat : written()) {
      names[stat.group.partition][stat.file_name] = stat.file_bytes;
    }
    for (const PartitionFile& file : update_.added) names[file.partition][file.name] = file.size;
    for (const PartitionFile& file : update_.deleted) names[file.partition][file.name].reset();
    put_names(names, changes);
  }

  void add_filters(Changes& changes) const {
    for (const PartitionFile& file : update_.deleted) {
      if (!file.name.starts_with('.')) changes.remove(filter_key(file));
    }
    for (const WriteStat& stat : written()) {
      if (stat.log_version == 0) put_filter(*view_, file_of(stat), changes);
    }
  }

  void add_ranges(Target& files, Target* partitions) const {
    const IndexedColumns columns(*view_, true);
    for (const PartitionFile& file : update_.deleted) {
      for (const IndexedColumn& column : columns.all()) {
        files.changes.remove(range_key(column.name, file));
      }
    }
    std::vector<std::vector<ColumnRange>> ranges(written().size());
    const auto measure = [&](size_t i) {
      const WriteStat& stat = written()[i];
      ranges[i] = stat.log_version == 0
                      ? columns.of_base_file(file_of(stat))
                      : columns.of_log(file_of(stat), written_blocks(*view_, stat));
    };
    overlap_requests(location(), ranges.size(), measure, view_->runtime().threads.get());
    for (size_t i = 0; i < ranges.size(); ++i) {
      put_file_ranges(file_of(written()[i]), ranges[i], files.changes);
    }
    if (partitions != nullptr) add_partition_ranges(columns, files.index, ranges, *partitions);
  }

  void add_partition_ranges(const IndexedColumns& columns, const Index& file_ranges,
                            const std::vector<std::vector<ColumnRange>>& new_ranges,
                            Target& target) const {
    std::map<std::string, std::vector<std::vector<ColumnRange>>> partitions;
    std::set<GroupId> rewritten;
    for (size_t i = 0; i < new_ranges.size(); ++i) {
      partitions[written()[i].group.partition].push_back(new_ranges[i]);
      if (written()[i].log_version == 0) rewritten.insert(written()[i].group);
    }
    for (const GroupId& group : update_.commit->replaced) partitions[group.partition];
    // Records apply in the order that their instants began, so this one would overrule that of an
    // earlier instant which completes later.
    const bool is_tight = std::ranges::none_of(table_->instants(), [&](const Instant& other) {
      return other.time < time_ && other.is_pending() && other.is_write();
    });
    for (auto& [partition, ranges] : partitions) {
      std::vector<FileSlice> kept = view_->slices(partition);
      for (FileSlice& slice : kept) {
        const bool is_replaced = update_.commit->replaced.contains(slice.group);
        if (!is_replaced && !rewritten.contains(slice.group)) continue;
        slice.base.reset();
        std::erase_if(slice.logs, [&](const GroupFile& log) {
          return is_replaced || !update_.commit->is_service() || !view_->follows(log, time_);
        });
      }
      std::ranges::move(stored_ranges(*view_, columns, file_ranges, partition, kept),
                        std::back_inserter(ranges));
      put_partition_ranges(columns, partition, ranges, is_tight, target.changes);
    }
  }

  static void write(const MetadataCommit& commit, Target& target) {
    std::optional<LogWriter> log;
    size_t group = 0;
    target.changes.for_each([&](const Changes::Change& change) {
      if (target.checker && !target.checker->is_news(change)) return;
      if (!log || change.group != group) {
        if (log) target.stats.push_back(log->finish());
        group = change.group;
        log.emplace(commit, target.index, group);
      }
      log->add(change.key, change.entry);
    });
    if (log) target.stats.push_back(log->finish());
  }

  TablePtr table_;
  TablePtr meta_;
  std::string time_;
  const Update& update_;
  ViewPtr view_;  // from before the instant; null if only `files` changes
  std::vector<std::unique_ptr<Target>> targets_;
};

}  // namespace

bool Update::empty() const {
  return added.empty() && deleted.empty() &&
         (commit == nullptr || (commit->stats.empty() && commit->replaced.empty()));
}

TablePtr load_recovered(const TableState& table) {
  const TablePtr meta = load_metadata(table);
  bool has_erased = false;
  for (const Instant& instant : meta->instants()) {
    // Hudi may write to both tables at once, without the lock.
    const Instant* described = table.find(instant.time);
    if (!instant.is_pending() || described != nullptr) continue;
    if (!instant.is_write() && instant.action != kClean) continue;
    erase_instant(*meta, instant);
    has_erased = true;
  }
  return has_erased ? load_metadata(table) : meta;
}

std::string apply_update(const TableState& table, const std::string& time, const Update& update) {
  try {
    TablePtr meta = load_recovered(table);
    if (const Instant* earlier = meta->find(time)) {
      erase_instant(*meta, *earlier);
      meta = load_metadata(table);
    }
    return Updater(table, meta, time, update).run();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unknown_outcome) throw;
    fail(ErrorKind::io, "its metadata table could not be updated, so nothing was committed: {}",
         error.what());
  }
}

void erase_update(const TableState& table, const std::string& time) {
  if (!has_index(table.config(), kFiles)) return;
  const TablePtr meta = load_metadata(table);
  if (const Instant* instant = meta->find(time)) erase_instant(*meta, *instant);
}

}  // namespace limno::hudi::metadata
