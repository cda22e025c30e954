#include "hudi/conflicts.h"

#include <algorithm>
#include <ranges>

#include "hudi/archive.h"
#include "hudi/metadata/definitions.h"
#include "hudi/partition_paths.h"

namespace limno::hudi {
namespace {

constexpr std::string_view kTransactionPrefix = "limno.v1.transaction.";

// What was archived before the statement began, its caller has seen.
void check_transactions(const std::vector<AppTransaction>& transactions, const TableState& now,
                        const std::vector<Instant>& newer) {
  if (transactions.empty()) return;
  AppVersions versions;
  add_app_versions(now.commits(), versions);
  add_app_versions(newer, versions);
  for (const AppTransaction& transaction : transactions) {
    const auto reached = versions.find(transaction.app_id);
    if (reached == versions.end() || !transaction.overlaps(reached->second)) continue;
    fail(ErrorKind::conflict, "version {} of {} has been committed already", reached->second,
         transaction.app_id);
  }
}

std::vector<Instant> commits_since(const TableState& before, const TableState& now) {
  // Whatever has been archived meanwhile may be new too.
  std::string first_unknown = before.commits().empty() ? "" : before.commits().back().time;
  for (const Instant& instant : before.instants()) {
    if (instant.is_write() && instant.is_pending()) {
      first_unknown = std::min(first_unknown, instant.time);
    }
  }
  std::vector<Instant> commits;
  if (now.start() > first_unknown) {
    commits = read_archive(now);
    if (const std::string last = read_forgotten(now).through;
        !last.empty() && last >= first_unknown) {
      fail(ErrorKind::conflict,
           "the commits since this statement began have expired, and cannot be checked against; "
           "nothing was committed");
    }
  }
  commits.insert(commits.end(), now.commits().begin(), now.commits().end());
  std::erase_if(commits, [&](const Instant& instant) {
    const Instant* known = before.find(instant.time);
    // A clock that runs behind can put a new commit before the start.
    const bool was_archived = now.find(instant.time) == nullptr && instant.time < before.start();
    return !instant.commit || (known != nullptr ? !known->is_pending() : was_archived);
  });
  return commits;
}

std::set<GroupId> groups_of(const Commit& commit) {
  std::set<GroupId> groups = commit.replaced;
  for (const WriteStat& stat : commit.stats) groups.insert(stat.group);
  return groups;
}

[[noreturn]] void conflict(const Instant& other, std::string_view what) {
  fail(ErrorKind::conflict, "the {} {} has {} since this statement began; nothing was committed",
       other.action, other.time, what);
}

}  // namespace

void check_premises(const TableView& base, const TablePtr& now, const Premises& premises) {
  if (!metadata::equal_but_for_indexes(now->config().properties, base.config().properties)) {
    fail(ErrorKind::conflict,
         "its properties have changed since this statement began; nothing was committed");
  }
  const std::vector<Instant> commits = commits_since(base.table(), *now);
  check_transactions(premises.transactions, *now, commits);
  if (commits.empty()) return;
  if (TableView(now).schema().schema != base.schema().schema) {
    conflict(commits.back(), "changed the table's columns");
  }
  for (const Instant& other : commits) {
    const bool is_service = other.commit->is_service();
    for (const GroupId& group : groups_of(*other.commit)) {
      // Changes go by key, so they outlast a compaction.
      if (premises.changed_groups.contains(group) &&
          (!is_service || other.commit->replaced.contains(group))) {
        conflict(other, "changed the file group " + group.file_id);
      }
      if (!is_service && premises.read_filter.may_match(partition_facts(base, group.partition))) {
        conflict(other, "changed rows that were read");
      }
    }
  }
}

bool is_outdated(const TableState& start, const TableState& now, const Commit& commit,
                 bool by_partition) {
  const std::set<GroupId> own = groups_of(commit);
  const auto overlaps = [&](const GroupId& group, bool anywhere_in_partition) {
    const auto first = own.lower_bound({group.partition, ""});
    return own.contains(group) ||
           (anywhere_in_partition && first != own.end() && first->partition == group.partition);
  };
  for (const Instant& other : commits_since(start, now)) {
    // Logs written while a compaction was pending belong to its slice.
    const Instant* known = start.find(other.time);
    if (known != nullptr && known->action == kCompaction) continue;
    for (const GroupId& group : groups_of(*other.commit)) {
      if (overlaps(group, by_partition)) return true;
    }
  }
  return std::ranges::any_of(now.instants(), [&](const Instant& other) {
    const Instant* known = start.find(other.time);
    return known == nullptr &&
           std::ranges::any_of(now.planned_groups(other),
                               [&](const auto& group) { return overlaps(group, false); });
  });
}

std::string transaction_key(const std::string& app_id) {
  return std::string(kTransactionPrefix) + app_id;
}

void add_app_versions(std::span<const Instant> instants, AppVersions& versions) {
  for (const Instant& instant : instants) {
    if (!instant.commit) continue;
    for (const auto& [key, value] : instant.commit->extra) {
      if (!key.starts_with(kTransactionPrefix)) continue;
      const int64_t version = integer_property(instant.commit->extra, key, 0);
      merge_app_versions({{key.substr(kTransactionPrefix.size()), version}}, versions);
    }
  }
}

void merge_app_versions(const AppVersions& more, AppVersions& versions) {
  for (const auto& [app_id, version] : more) {
    int64_t& last = versions.emplace(app_id, version).first->second;
    last = std::max(last, version);
  }
}

AppVersions app_versions(const TableState& table) {
  AppVersions versions;
  add_app_versions(read_archive(table), versions);
  add_app_versions(table.commits(), versions);
  merge_app_versions(read_forgotten(table).transactions, versions);
  return versions;
}

}  // namespace limno::hudi
