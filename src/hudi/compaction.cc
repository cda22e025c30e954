#include <algorithm>

#include "hudi/file_writers.h"
#include "hudi/merged_slice.h"
#include "hudi/services.h"

namespace limno::hudi {
namespace {

std::vector<FileSlice> slices_with_logs(const TableView& view, const std::set<GroupId>* wanted) {
  std::set<GroupId> planned;
  for (const Instant& instant : view.table().instants()) {
    planned.merge(view.table().planned_groups(instant));
  }
  std::vector<FileSlice> slices;
  for (const std::string& partition : view.partitions()) {
    for (FileSlice& slice : view.slices(partition)) {
      if (wanted != nullptr && !wanted->contains(slice.group)) continue;
      if (!slice.logs.empty() && !planned.contains(slice.group)) slices.push_back(std::move(slice));
    }
  }
  return slices;
}

// The slices of an earlier plan, without the logs that came after it. What a failed attempt left
// is deleted.
std::vector<FileSlice> planned_slices(const TableView& view, const Instant& instant) {
  const std::set<GroupId> groups = view.table().planned_groups(instant);
  std::set<std::string> partitions;
  for (const GroupId& group : groups) {
    if (is_partition_path(group.partition)) partitions.insert(group.partition);
  }
  std::vector<FileSlice> slices;
  for (const std::string& partition : partitions) {
    const PartitionFiles files = list_partition(view.table().directory(), partition);
    for (const auto& [file_id, group] : files.groups) {
      for (const GroupFile& base : group.bases) {
        if (base.parts.instant != instant.time) continue;
        remove_with_checksum(view.table().store(), view.path_of({partition, file_id}, base.name));
      }
    }
    for (FileSlice& slice : view.slices(partition, files)) {
      std::erase_if(slice.logs,
                    [&](const GroupFile& log) { return view.follows(log, instant.time); });
      if (groups.contains(slice.group) && (slice.base || !slice.logs.empty())) {
        slices.push_back(std::move(slice));
      }
    }
  }
  return slices;
}

ServiceResult carry_out_compaction(const ViewPtr& view, Transaction& transaction,
                                   const std::vector<FileSlice>& slices) {
  WriteContext context(view, transaction);
  Commit commit{.operation = "COMPACT", .stats = std::vector<WriteStat>(slices.size())};
  view->runtime().threads->parallel_for(slices.size(), [&](size_t i) {
    BaseFileWriter file(context, slices[i].group, slices[i].instant());
    std::make_shared<MergedSlice>(view, slices[i])
        ->read_live(file.copied_fields(), [&](const Batch& rows) { file.copy(rows); });
    commit.stats[i] = file.finish();
  });
  const TableLock lock(view->table());
  const TablePtr now = lock.reload(view->table());
  commit.extra = TableView(now).commit_extra();
  transaction.complete(lock, *now, commit);
  return {transaction.time(), std::ssize(slices)};
}

// In version 6 a log's name fixes its slice, so one that is being written would be left behind.
void refuse_compaction_during_writes(const TableState& table) {
  if (table.config().has_completion_times()) return;
  for (const Instant& instant : table.instants()) {
    if (!instant.is_pending() || instant.action != kDeltaCommit) continue;
    fail(ErrorKind::conflict, "it cannot be compacted while the write {} is under way",
         instant.time);
  }
}

}  // namespace

bool is_failed_compaction(const TableState& table, const Instant& instant, const TableLock* lock) {
  return instant.action == kCompaction && has_failed(table, instant, lock);
}

std::vector<ServiceResult> compact(const TableState& table, const std::set<GroupId>* groups) {
  if (!table.config().merge_on_read) return {};
  std::vector<ServiceResult> results;
  while (true) {
    std::optional<TableLock> lock(std::in_place, table);
    const TablePtr now = roll_back_failed_writes(*lock, lock->reload(table));
    const auto view = std::make_shared<const TableView>(now);
    if (const std::string& reason = view->schema().unwritable; !reason.empty()) {
      fail(ErrorKind::unsupported, "it cannot be compacted: {}", reason);
    }
    const auto pending = std::ranges::find_if(now->instants(), [&](const Instant& instant) {
      return is_failed_compaction(*now, instant, &*lock);
    });
    if (pending != now->instants().end()) {
      Transaction transaction(*lock, now, *pending);
      lock.reset();
      results.push_back(carry_out_compaction(view, transaction, planned_slices(*view, *pending)));
      continue;
    }
    const std::vector<FileSlice> slices = slices_with_logs(*view, groups);
    if (slices.empty()) return results;
    refuse_compaction_during_writes(*now);
    std::vector<CompactionOperation> operations;
    std::ranges::transform(slices, std::back_inserter(operations), compaction_of);
    Transaction transaction(*lock, now, kCompaction, write_compaction_plan(operations));
    lock.reset();
    results.push_back(carry_out_compaction(view, transaction, slices));
    return results;
  }
}

}  // namespace limno::hudi
