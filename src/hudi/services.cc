#include "hudi/services.h"

#include <algorithm>
#include <ranges>

#include "hudi/archive.h"
#include "hudi/file_groups.h"
#include "hudi/metadata/upkeep.h"

namespace limno::hudi {
namespace {

// Only the active instant hides the groups that it replaced.
bool has_replaced_files(const TableState& table, const Commit& commit) {
  std::optional<std::pair<std::string, PartitionFiles>> listed;
  return std::ranges::any_of(commit.replaced, [&](const GroupId& group) {
    if (!listed || listed->first != group.partition) {
      listed.emplace(group.partition, list_partition(table.directory(), group.partition));
    }
    return listed->second.groups.contains(group.file_id);
  });
}

// The writes since the last compaction, the newest first, as far as they count towards the next.
std::vector<const Instant*> uncompacted_writes(const TableState& table, const Settings& settings) {
  std::vector<const Instant*> writes;
  if (!table.config().merge_on_read || !settings.compacts_inline) return writes;
  for (const Instant& instant : std::views::reverse(table.commits())) {
    if (instant.commit->operation == "COMPACT") break;
    if (instant.action == kDeltaCommit) writes.push_back(&instant);
    if (std::ssize(writes) == settings.commits_per_compaction) break;
  }
  return writes;
}

// The first commit that must stay active; empty if none need go.
std::string first_kept_commit(const TableState& table) {
  const Settings settings = read_settings(table.config());
  const std::vector<Instant>& commits = table.commits();
  if (std::ssize(commits) <= settings.max_active_commits) return {};
  std::string limit = retained_since(table, settings);
  if (const auto writes = uncompacted_writes(table, settings); !writes.empty()) {
    limit = std::min(limit, writes.back()->time);
  }
  // Once the timeline started after a pending write, that write's files would count as committed.
  for (const Instant& instant : table.instants()) {
    if (instant.action == kSavepoint || instant.is_pending()) limit = std::min(limit, instant.time);
  }
  // Some active commit must say what the columns are.
  for (const Instant& instant : std::views::reverse(commits)) {
    if (!text_property(instant.commit->extra, "schema", "").starts_with('{')) continue;
    limit = std::min(limit, instant.time);
    break;
  }
  auto kept = commits.begin();
  while (kept + 1 != commits.end() && (kept + 1)->time <= limit &&
         !has_replaced_files(table, *kept->commit)) {
    ++kept;
  }
  return kept == commits.begin() ? "" : kept->time;
}

std::vector<Instant> instants_to_archive(const TableState& table) {
  const std::string limit = first_kept_commit(table);
  std::vector<Instant> instants;
  std::ranges::copy_if(table.instants(), std::back_inserter(instants), [&](const Instant& instant) {
    return instant.time < limit && is_archivable(table, instant);
  });
  return instants;
}

bool wants_compaction(const TableState& table, const Settings& settings) {
  const std::vector<const Instant*> writes = uncompacted_writes(table, settings);
  const auto is_log = [](const WriteStat& stat) { return stat.file_name.starts_with('.'); };
  return std::ssize(writes) == settings.commits_per_compaction &&
         std::ranges::any_of(writes, [&](const Instant* write) {
           return std::ranges::any_of(write->commit->stats, is_log);
         });
}

}  // namespace

std::string retained_since(const TableState& table, const Settings& settings) {
  const std::vector<Instant>& commits = table.commits();
  const Instant& active =
      *(commits.end() - std::min(settings.min_active_commits, std::ssize(commits)));
  const Instant* uncleaned = earliest_retained(table, settings);
  return uncleaned == nullptr ? active.time : std::min(active.time, uncleaned->time);
}

int64_t archive_timeline(const TablePtr& table, bool dry_run) {
  if (first_kept_commit(*table).empty()) return 0;
  if (dry_run) return std::ssize(instants_to_archive(*table));
  const TableLock lock(*table);
  const TablePtr now = lock.reload(*table);
  std::vector<Instant> instants = instants_to_archive(*now);
  if (instants.empty()) return 0;
  std::string needed = metadata::first_uncompacted(*now);
  if (!needed.empty() && needed <= instants.back().time) {
    metadata::compact(lock, *now);
    needed = metadata::first_uncompacted(*now);
  }
  std::erase_if(instants,
                [&](const Instant& one) { return !needed.empty() && one.time >= needed; });
  if (instants.empty()) return 0;
  move_to_archive(*now, instants);
  metadata::archive(*now, instants.back().time);
  return std::ssize(instants);
}

bool run_inline_services(TablePtr table) {
  const TablePtr before = table;
  const Settings settings = read_settings(table->config());
  if (wants_compaction(*table, settings)) {
    try {
      compact(*table);
    } catch (const Error& error) {
      // Another writer is in the way, and will compact in its turn.
      if (error.kind() != ErrorKind::conflict) throw;
    }
    table = reload(*table);
  }
  if (settings.cleans_inline && !clean(table, settings, {}).empty()) table = reload(*table);
  if (metadata::is_compaction_due(*table)) {
    const TableLock lock(*table);
    metadata::compact(lock, *lock.reload(*table));
  }
  return (settings.archives_inline && archive_timeline(table) > 0) || table != before;
}

}  // namespace limno::hudi
