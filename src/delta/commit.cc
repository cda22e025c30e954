#include "delta/commit.h"

#include <algorithm>

#include "base/ids.h"
#include "base/time.h"
#include "delta/action_json.h"
#include "delta/checkpoint_writer.h"
#include "delta/history.h"
#include "delta/log_cleanup.h"
#include "delta/properties.h"
#include "delta/protocol.h"
#include "delta/row_tracking.h"
#include "storage/kept_files.h"

namespace limno::delta {
namespace {

void stamp(const TableVersion* previous, Commit& commit) {
  CommitInfo& info = commit.info;
  info.timestamp = now_millis();
  info.engine_info = kEngineName;
  info.transaction_id = random_uuid();
  if (!row_tracking_columns(commit.header).empty()) {
    info.tags = TextMap{{"delta.rowTracking.preserved", "true"}};
  }

  Properties& configuration = commit.header.metadata.configuration;
  const auto keys = {property::kTimestampsSinceVersion, property::kTimestampsSinceTime};
  const bool had_timestamps = previous != nullptr && has_in_commit_timestamps(previous->header);
  const bool has_timestamps = has_in_commit_timestamps(commit.header);
  if (had_timestamps || has_timestamps) {
    for (const std::string_view key : keys) configuration.erase(std::string(key));
  }
  if (!has_timestamps) return;
  if (previous != nullptr) info.timestamp = std::max(*info.timestamp, commit_time(*previous) + 1);
  info.in_commit_timestamp = info.timestamp;
  if (had_timestamps) {
    for (const auto& entry : previous->header.metadata.configuration) {
      if (std::ranges::count(keys, entry.first) > 0) configuration.insert(entry);
    }
  } else if (previous != nullptr) {
    configuration.emplace(property::kTimestampsSinceVersion, std::to_string(previous->number + 1));
    configuration.emplace(property::kTimestampsSinceTime, std::to_string(*info.timestamp));
  }
}

std::string serialize(const TableVersion* previous, Commit commit) {
  std::string text;
  int64_t count = 1;
  const auto write = [&](const Action& action) {
    text += to_json_line(action);
    ++count;
  };
  const Header& header = commit.header;
  const Header* before = previous != nullptr ? &previous->header : nullptr;
  if (before == nullptr || header.protocol != before->protocol) write(header.protocol);
  if (before == nullptr || header.metadata != before->metadata) write(header.metadata);
  const Properties old_domains = before != nullptr ? before->domains : Properties();
  for (const auto& [name, configuration] : header.domains) {
    const auto old = old_domains.find(name);
    if (old == old_domains.end() || old->second != configuration) {
      write(DomainMetadata{name, configuration});
    }
  }
  for (const auto& [name, configuration] : old_domains) {
    if (!header.domains.contains(name)) write(DomainMetadata{name, configuration, true});
  }
  for (const SetTransaction& transaction : commit.transactions) write(transaction);
  for (RemoveFile& file : commit.removes) write(std::move(file));
  for (AddFile& file : commit.adds) write(std::move(file));
  for (ChangeDataFile& file : commit.change_data) write(std::move(file));
  commit.info.metrics.emplace_back(kActionCountMetric, std::to_string(count));
  return to_json_line(commit.info) + text;
}

// The commit has landed, so nothing may fail it now. A checkpoint that is missed costs readers
// some time, until the next is due.
VersionPtr with_upkeep(VersionPtr version, bool keeps_log) noexcept {
  try {
    const Settings settings = read_settings(version->header.metadata.configuration);
    if (version->number == 0 || version->number % settings.checkpoint_interval != 0) return version;
    write_checkpoint(*version, settings);
    const TableContext table = version->table;
    const LogListing listing = table.committer->list();
    version = load_version(table, listing, version->number);
    if (settings.cleans_log && !keeps_log)
      clean_log(*version, listing, settings.log_retention_millis);
  } catch (...) {  // see above
  }
  return version;
}

}  // namespace

void check_rows_may_change(const Header& header) {
  if (!header.is_enabled(feature::kAppendOnly, property::kAppendOnly)) return;
  fail(ErrorKind::invalid, "its rows cannot be changed or removed while {} is true",
       property::kAppendOnly);
}

VersionPtr try_commit(const TableContext& table, const TableVersion* previous, Commit commit) {
  if (std::ranges::any_of(commit.removes, &RemoveFile::data_change)) {
    check_rows_may_change(previous->header);
  }
  auto next = std::make_shared<TableVersion>(previous != nullptr ? *previous : TableVersion{table});
  next->table.store = keeping_files_open(next->table.store, table.location);
  ++next->number;
  assign_row_ids(table, next->number, commit.adds, commit.header);
  stamp(previous, commit);
  next->header = commit.header;
  next->columns = read_columns(next->header.protocol, next->header.metadata);
  for (const SetTransaction& one : commit.transactions) next->transactions[one.app_id] = one;
  const bool keeps_log = commit.keeps_log;
  const std::string actions = serialize(previous, std::move(commit));

  table.runtime->check_cancelled();
  std::optional<LogFile> file = table.committer->commit(next->number, actions);
  if (!file) return nullptr;
  next->segment.commits.push_back(std::move(*file));
  return with_upkeep(std::move(next), keeps_log);
}

}  // namespace limno::delta
