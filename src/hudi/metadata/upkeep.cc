#include "hudi/metadata/upkeep.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "hudi/archive.h"
#include "hudi/metadata/update.h"
#include "hudi/metadata/writers.h"
#include "hudi/services.h"
#include "storage/requests.h"

namespace limno::hudi::metadata {
namespace {

constexpr int64_t kUsualInterval = 10;
// A compaction rewrites every index whole, so large ones wait for longer, or for the archiver.
constexpr int64_t kLargeBytes = 8 << 20;
constexpr int64_t kLargeInterval = 100;
constexpr int64_t kLargestEmptyLog = 128;

std::vector<const Instant*> uncompacted(const TableState& meta) {
  const Instant* compaction = last_compaction(meta);
  std::vector<const Instant*> commits;
  for (const Instant& instant : meta.commits()) {
    if (instant.action == kDeltaCommit &&
        (compaction == nullptr || follows(meta, instant.time, compaction->time))) {
      commits.push_back(&instant);
    }
  }
  return commits;
}

// One that no instant of the table has or will have; empty if there can be no compaction now. It
// must not take in what may yet be rolled back.
std::string compaction_time(const TableState& table, const TableState& meta) {
  const std::vector<const Instant*> commits = uncompacted(meta);
  if (commits.empty()) return {};
  const bool has_times = meta.config().has_completion_times();
  std::string time = has_times ? "" : commits.back()->time + "001";
  for (const Instant& instant : table.instants()) {
    if (!instant.is_pending()) {
      if (has_times) time = std::max(time, instant.completion_time);
      continue;
    }
    const Instant* applied = meta.find(instant.time);
    if (has_times ? applied != nullptr && !applied->is_pending() : instant.time < time) return {};
  }
  const Instant* last = last_compaction(meta);
  const bool is_free = meta.find(time) == nullptr && table.find(time) == nullptr;
  return is_free && (last == nullptr || last->time < time) ? time : "";
}

struct Merge {
  FileSlice slice;
  std::unique_ptr<SliceReader> reader;
};

void plan_merges(const Index& index, const std::string& time, std::vector<Merge>& merges) {
  const TableState& meta = index.meta();
  for (FileSlice slice : index.slices()) {
    std::erase_if(slice.logs,
                  [&](const GroupFile& log) { return follows(meta, log.parts.instant, time); });
    if (slice.logs.empty()) continue;
    auto reader = std::make_unique<SliceReader>(index.table(), meta, slice);
    if (reader->has_changes()) merges.push_back({std::move(slice), std::move(reader)});
  }
}

WriteStat merge(const MetadataCommit& commit, const Merge& merge) {
  BaseWriter file(commit, merge.slice.group, merge.slice.instant());
  const auto add = [&](std::string_view key, std::string_view entry) {
    commit.meta().runtime().check_cancelled();
    file.add(key, entry);
  };
  merge.reader->scan(
      "", [&](std::string_view key, const Entry& entry) { add(key, encode_entry(entry)); }, add);
  return file.finish();
}

// Hudi looks at the metadata table as a read or a write begins, and counts on those files to the
// end. This is when the oldest began that the table's own files are kept for.
std::string oldest_look(const TableState& table) {
  if (table.commits().empty()) return {};
  std::string time = retained_since(table, read_settings(table.config()));
  for (const Instant& instant : table.instants()) {
    const bool is_only_planned = instant.inflight_file.empty() &&
                                 (instant.action == kCompaction || instant.action == kClustering);
    if (instant.is_pending() && !is_only_planned) time = std::min(time, instant.time);
  }
  return time;
}

// The instant of the newest base file that was complete before `time`; empty if none was.
std::string base_before(const TableState& meta, const FileGroup& group, const std::string& time) {
  for (const GroupFile& base : std::views::reverse(group.bases)) {
    const Instant* made = meta.find(base.parts.instant);
    const bool was_complete =
        made == nullptr || (!made->is_pending() && made->completion_time < time);
    if (was_complete && base.parts.instant < time) return base.parts.instant;
  }
  return {};
}

// `index` is from before the compaction, so the slices that it has stay in any case.
void remove_older_slices(const Index& index, const std::string& look, Removals& removals) {
  const TableState& meta = index.meta();
  for (const auto& [file_id, group] : index.files().groups) {
    const std::string start = base_before(meta, group, look);
    for (const auto* files : {&group.bases, &group.logs}) {
      for (const GroupFile& file : *files) {
        const bool stays = file.parts.is_log() ? follows(meta, file.parts.instant, start)
                                               : file.parts.instant >= start;
        if (stays) continue;
        remove_with_checksum(removals,
                             data_path(meta.directory().location, index.kind().name, file.name));
      }
    }
  }
}

// From version 8, the time at which a log's commit completed says which slice it belongs to.
std::string before_oldest_metadata_log(const TableState& table, const TableState& meta,
                                       std::string limit) {
  if (!meta.config().has_completion_times()) return limit;
  for (const std::string& name : index_names(table.config())) {
    for (const auto& [file_id, group] : list_partition(meta.directory(), name).groups) {
      for (const GroupFile& log : group.logs) {
        if (log.size > kLargestEmptyLog) limit = std::min(limit, log.parts.instant);
      }
    }
  }
  return limit;
}

}  // namespace

bool is_compaction_due(const TableState& table) {
  const TablePtr meta = table.metadata_seen();
  if (!meta || !has_index(table.config(), kFiles)) return false;
  int64_t bytes = 0;
  if (const Instant* last = last_compaction(*meta)) {
    for (const WriteStat& stat : last->commit->stats) bytes += stat.file_bytes;
  }
  const int64_t interval =
      integer_property(table.config().properties, kCompactionIntervalKey,
                       bytes > kLargeBytes ? kLargeInterval : kUsualInterval, 1);
  // What was seen is from before the last commit.
  return std::ssize(uncompacted(*meta)) + 1 >= interval;
}

void compact(const TableLock& lock, const TableState& table) {
  if (!has_index(table.config(), kFiles)) return;
  const TablePtr meta = load_recovered(table);
  const std::string time = compaction_time(table, *meta);
  if (time.empty()) return;
  std::deque<Index> indexes;
  std::vector<Merge> merges;
  for (const IndexKind& kind : kIndexKinds) {
    if (!has_index(table.config(), kind)) continue;
    plan_merges(indexes.emplace_back(table.shared_from_this(), meta, kind), time, merges);
  }
  if (merges.empty()) return;

  std::vector<CompactionOperation> plan;
  for (const Merge& one : merges) plan.push_back(compaction_of(one.slice));
  const MetadataCommit commit(meta, time, kCompaction, write_compaction_plan(plan));
  std::vector<WriteStat> stats(merges.size());
  overlap_requests(
      meta->directory().location, merges.size(),
      [&](size_t i) {
        stats[i] = merge(commit, merges[i]);
        merges[i].reader.reset();
      },
      table.runtime().threads.get());
  lock.confirm_held();
  commit.complete("COMPACT", std::move(stats));

  Removals removals(table.store());
  const std::string look = oldest_look(table);
  for (const Index& index : indexes) remove_older_slices(index, look, removals);
  removals.flush();
  load_metadata(table);
}

std::string first_uncompacted(const TableState& table) {
  if (!has_index(table.config(), kFiles)) return {};
  const TablePtr meta = load_metadata(table);
  for (const Instant* commit : uncompacted(*meta)) {
    if (table.find(commit->time) != nullptr) return commit->time;
  }
  return {};
}

void archive(const TableState& table, const std::string& last_archived) {
  if (!has_index(table.config(), kFiles)) return;
  const TablePtr meta = load_metadata(table);
  const Instant* compaction = last_compaction(*meta);
  if (compaction == nullptr) return;
  const std::string limit = std::min(last_archived, compaction->time);
  std::vector<Instant> instants;
  for (const Instant& instant : meta->instants()) {
    if (instant.time >= limit || instant.is_pending()) break;
    if (is_archivable(*meta, instant)) instants.push_back(instant);
  }
  if (instants.empty()) return;
  move_to_archive(*meta, instants);
  FileRemover remover(table.runtime(), meta->directory().store, meta->directory().location, false);
  prune_archive(*meta, before_oldest_metadata_log(table, *meta, limit), remover);
}

}  // namespace limno::hudi::metadata
