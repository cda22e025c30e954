#include <algorithm>
#include <array>
#include <ranges>

#include "base/progress.h"
#include "base/time.h"
#include "hudi/services.h"
#include "hudi/table_view.h"
#include "model/mirror_files.h"

namespace limno::hudi {
namespace {

constexpr std::array<const char*, 3> kPolicyNames{"KEEP_LATEST_COMMITS", "KEEP_LATEST_BY_HOURS",
                                                  "KEEP_LATEST_FILE_VERSIONS"};

bool is_pending_write(const Instant& instant) {
  return instant.is_write() && instant.is_pending();
}

// A write that is under way still reads the slices that it began with.
const Instant* before_pending_writes(const TableState& table, const Instant* earliest) {
  for (const Instant& instant : table.instants()) {
    if (!is_pending_write(instant)) continue;
    while (earliest != table.commits().data() && earliest->time > instant.time) --earliest;
  }
  return earliest;
}

class CleanPlanner {
 public:
  CleanPlanner(const TablePtr& table, const Settings& settings, const CleanRequest& request)
      : view_(table, TableSchema()),
        settings_(settings),
        request_(request),
        policy_(request.retention.cutoff_millis ? CleanPolicy::hours : settings.clean_policy),
        area_(table->directory().location) {
    plan_.policy = kPolicyNames.at(static_cast<size_t>(policy_));
    if (!table->commits().empty()) plan_.last_commit = table->commits().back().time;
    if (const Instant* earliest = find_earliest(*table)) {
      plan_.earliest_retained = no_later_than_cutoff(*table, *earliest);
      plan_.earliest_action = earliest->action;
    }
    // Hudi's own policies keep one version more, for the reads that began just before.
    keeps_one_more_ = !request.retention.cutoff_millis ||
                      std::ranges::any_of(table->instants(), is_pending_write);
    for (const Instant& instant : table->instants()) {
      if (instant.action == kSavepoint) savepoints_.insert(instant.time);
      planned_.merge(table->planned_groups(instant));
    }
  }

  CleanPlan run() {
    if (plan_.earliest_retained.empty() && !counts_versions()) return plan_;
    const TableDirectory& directory = view_.table().directory();
    const auto partitions = request_.everywhere ? list_directories(directory) : changed();
    Progress progress(*directory.runtime, std::ssize(partitions));
    for (const std::string& partition : partitions) {
      progress.advance();
      // A link may lead to another table's files.
      const std::string probe = join_path(partition, kPartitionMetadata);
      if (area_.relative(join_path(directory.location, probe)) != probe) continue;
      for (const auto& [file_id, group] : list_partition(directory, partition).groups) {
        plan_group({partition, file_id}, group);
      }
    }
    keep_pinned_files(directory);
    return plan_;
  }

 private:
  void keep_pinned_files(const TableDirectory& directory) {
    if (plan_.deleted.empty()) return;
    NameSet pinned(*directory.runtime);
    for_each_pinned_file(*directory.store, directory.location, "hudi",
                         [&](const std::string& path) { pinned.insert(file_name_of(path)); });
    std::erase_if(plan_.deleted, [&](const auto& file) { return pinned.contains(file.name); });
  }

  const Instant* find_earliest(const TableState& table) const {
    const Retention& retention = request_.retention;
    if (retention.cutoff_millis) return earliest_retained(table, retention);
    const Instant* by_policy = earliest_retained(table, settings_);
    if (!retention.retain_last) return by_policy;
    const Instant* by_count = earliest_retained(
        table, {.cutoff_millis = INT64_MAX, .retain_last = retention.retain_last});
    if (settings_.clean_policy == CleanPolicy::file_versions) return by_count;
    return by_policy != nullptr && by_count != nullptr ? std::min(by_policy, by_count) : nullptr;
  }

  // The archive may hold commits that are young enough to be kept too.
  std::string no_later_than_cutoff(const TableState& table, const Instant& earliest) const {
    if (policy_ != CleanPolicy::hours || &earliest != table.commits().data()) return earliest.time;
    const bool utc = table.config().utc_timeline;
    const int64_t cutoff = request_.retention.cutoff_millis.value_or(hours_ago(settings_.retained));
    return cutoff < parse_instant(earliest.time, utc)
               ? format_instant(std::max<int64_t>(cutoff, 0), utc)
               : earliest.time;
  }

  bool counts_versions() const { return policy_ == CleanPolicy::file_versions; }
  // Whether what the instant superseded is no longer kept.
  bool has_expired(const std::string& instant) const {
    return (counts_versions() && !request_.retention.retain_last) ||
           instant < plan_.earliest_retained ||
           (!keeps_one_more_ && instant == plan_.earliest_retained);
  }

  std::vector<std::string> changed() const {
    const TableState& table = view_.table();
    std::string since;
    for (const Instant& instant : std::views::reverse(table.instants())) {
      if (instant.action != kClean || instant.is_pending()) continue;
      const CleanPlan last = read_clean_plan(table.read_plan(instant), instant.requested_file);
      since = counts_versions() ? last.last_commit : last.earliest_retained;
      break;
    }
    std::set<std::string> partitions;
    for (const Instant& instant : table.commits()) {
      if (!has_expired(instant.time)) break;
      // A savepoint may have held these back until now.
      for (const GroupId& group : instant.commit->replaced) partitions.insert(group.partition);
      for (const WriteStat& stat : instant.commit->stats) {
        if (instant.time >= since && !stat.previous_commit.empty() && stat.log_version == 0) {
          partitions.insert(stat.group.partition);
        }
      }
    }
    std::erase_if(partitions, [](const std::string& path) { return !is_partition_path(path); });
    return {partitions.begin(), partitions.end()};
  }

  void plan_group(const GroupId& id, const FileGroup& group) {
    // The instants at which a slice starts, and then that at which the last one ends, if it has.
    std::vector<std::string> bounds{""};
    for (const GroupFile& base : group.bases) {
      const std::string& instant = base.parts.instant;
      if (view_.is_visible(instant) && instant != bounds.back()) bounds.push_back(instant);
    }
    const std::string replaced_at = view_.replaced_at(id);
    const bool is_gone = !replaced_at.empty() && has_expired(replaced_at) && !planned_.contains(id);
    const int64_t slices = std::ssize(bounds);
    if (is_gone) bounds.push_back(replaced_at);

    for (int64_t i = 0; i + 1 < std::ssize(bounds); ++i) {
      const bool is_kept =
          (counts_versions() && i >= slices - settings_.retained) || !has_expired(bounds[i + 1]);
      const auto savepoint = savepoints_.lower_bound(bounds[i]);
      const bool is_saved = savepoint != savepoints_.end() && *savepoint < bounds[i + 1];
      if (is_saved || (is_kept && !is_gone)) continue;
      plan_slice(id, group, bounds[i], i + 1 == slices ? "" : bounds[i + 1]);
    }
  }

  // An empty `end` takes all that follows.
  void plan_slice(const GroupId& id, const FileGroup& group, const std::string& start,
                  const std::string& end) {
    for (const GroupFile& base : group.bases) {
      if (base.parts.instant == start) plan_.deleted.push_back({id.partition, base.name});
    }
    for (const GroupFile& log : group.logs) {
      if (view_.is_visible(log.parts.instant) && view_.follows(log, start) &&
          (end.empty() || !view_.follows(log, end))) {
        plan_.deleted.push_back({id.partition, log.name});
      }
    }
  }

  TableView view_;
  const Settings& settings_;
  const CleanRequest& request_;
  CleanPolicy policy_;
  TableArea area_;
  bool keeps_one_more_ = true;
  std::set<std::string> savepoints_;
  std::set<GroupId> planned_;
  CleanPlan plan_;
};

void count_files(const TableState& table, const CleanPlan& plan, FileRemover* counter) {
  if (counter == nullptr) return;
  for (const PartitionFile& file : plan.deleted) {
    const std::string path = data_path(table.directory().location, file.partition, file.name);
    if (const auto claimed = counter->claim(path)) counter->count(*claimed, StoredKind::data);
  }
}

ServiceResult carry_out_clean(const TableLock& lock, const TableState& table,
                              Transaction& transaction, const CleanPlan& plan,
                              FileRemover* counter) {
  count_files(table, plan, counter);
  TableArea area(table.directory().location);
  Progress progress(table.runtime(), std::ssize(plan.deleted));
  Removals removals(table.store());
  for (const PartitionFile& file : plan.deleted) {
    const std::string path = data_path(table.directory().location, file.partition, file.name);
    if (area.relative(path)) remove_with_checksum(removals, path);
    progress.advance();
  }
  removals.flush();
  transaction.complete(lock, table, write_clean(plan, transaction.time()),
                       {.deleted = plan.deleted});
  return {transaction.time(), std::ssize(plan.deleted)};
}

bool is_pending_clean(const Instant& instant) {
  return instant.action == kClean && instant.is_pending();
}

}  // namespace

int64_t hours_ago(int64_t hours) {
  return std::max<int64_t>(now_millis() - (hours * kHourMillis), 0);
}

const Instant* earliest_retained(const TableState& table, const Settings& settings) {
  const std::vector<Instant>& commits = table.commits();
  auto earliest = commits.end();
  if (settings.clean_policy == CleanPolicy::commits && std::ssize(commits) > settings.retained) {
    earliest -= settings.retained;
  } else if (settings.clean_policy == CleanPolicy::hours) {
    const std::string cutoff =
        format_instant(hours_ago(settings.retained), table.config().utc_timeline);
    earliest = std::ranges::lower_bound(commits, cutoff, {}, &Instant::time);
    if (earliest == commits.end() && !commits.empty()) --earliest;
  }
  return earliest == commits.end() ? nullptr : before_pending_writes(table, &*earliest);
}

const Instant* earliest_retained(const TableState& table, const Retention& retention) {
  const std::vector<Instant>& commits = table.commits();
  const bool utc = table.config().utc_timeline;
  const int64_t cutoff = retention.cutoff_millis.value_or(0);
  const auto is_recent = [&](const Instant& commit) {
    return retention.expires_version_at_cutoff
               ? parse_instant(commit.time, utc) >= cutoff
               : parse_instant(commit.completion_time, utc) > cutoff;
  };
  const int64_t old = std::ranges::find_if(commits, is_recent) - commits.begin();
  const int64_t index = std::min(retention.expires_version_at_cutoff ? old : old - 1,
                                 std::ssize(commits) - retention.retain_last.value_or(1));
  return index < 0 ? nullptr : before_pending_writes(table, &commits[index]);
}

std::vector<ServiceResult> clean(const TablePtr& table, const Settings& settings,
                                 const CleanRequest& request) {
  if (request.counter != nullptr && request.counter->is_dry_run()) {
    const CleanPlan plan = CleanPlanner(table, settings, request).run();
    count_files(*table, plan, request.counter);
    if (plan.deleted.empty()) return {};
    return {{.files = std::ssize(plan.deleted)}};
  }
  if (!request.everywhere && std::ranges::none_of(table->instants(), is_pending_clean) &&
      CleanPlanner(table, settings, request).run().deleted.empty()) {
    return {};
  }
  const TableLock lock(*table);
  TablePtr now = roll_back_failed_writes(lock, lock.reload(*table));
  std::vector<ServiceResult> results;
  for (const Instant& instant : std::vector(now->instants())) {
    if (!is_pending_clean(instant)) continue;
    if (!has_failed(*now, instant, &lock)) return results;
    const CleanPlan plan = read_clean_plan(now->read_plan(instant), instant.requested_file);
    Transaction transaction(lock, now, instant);
    results.push_back(carry_out_clean(lock, *now, transaction, plan, request.counter));
    now = lock.reload(*now);
  }
  const CleanPlan plan = CleanPlanner(now, settings, request).run();
  if (plan.deleted.empty()) return results;
  Transaction transaction(lock, now, kClean, write_clean_plan(plan, now->directory().location));
  results.push_back(carry_out_clean(lock, *now, transaction, plan, request.counter));
  return results;
}

}  // namespace limno::hudi
