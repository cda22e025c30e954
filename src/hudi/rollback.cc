#include <algorithm>

#include "hudi/clustering.h"
#include "hudi/file_groups.h"
#include "hudi/log_format.h"
#include "hudi/services.h"

namespace limno::hudi {
namespace {

struct Rollback {
  RollbackPlan plan;
  std::vector<PartitionFile> command_logs;  // to be written
};

// A log of version 6 is named after its slice, which need not be the newest by now.
void plan_shared_logs(const TableState& table, const std::string& partition, const FileGroup& group,
                      Rollback& rollback) {
  RollbackPlan& plan = rollback.plan;
  std::map<std::string, DataFileName> commands;
  for (const GroupFile& log : group.logs) {
    const auto file =
        table.store().open(data_path(table.directory().location, partition, log.name));
    bool has_own = false;
    bool has_others = false;
    for (const LogBlock& block : scan_log(*file)) {
      if (block.type == BlockType::corrupt || block.type == BlockType::command) continue;
      (block.header_value(HeaderKey::instant) == plan.instant ? has_own : has_others) = true;
    }
    if (log.parts.instant == plan.instant && !has_others) {
      plan.deleted.push_back({partition, log.name});
    } else if (has_own) {
      plan.cancelled_logs.push_back({partition, log.name, log.size});
      commands[log.parts.instant] = {
          .file_id = log.parts.file_id, .instant = log.parts.instant, .write_token = "1-0-1"};
    }
    const auto command = commands.find(log.parts.instant);
    if (command != commands.end()) command->second.log_version = log.parts.log_version + 1;
  }
  for (const auto& [instant, name] : commands) {
    rollback.command_logs.push_back({partition, format_file_name(name)});
  }
}

// By listing, which finds the files whatever kind of markers their writer used.
Rollback plan_rollback(const TableState& table, const Instant& victim) {
  Rollback rollback{.plan = {.instant = victim.time, .action = victim.action}};
  const bool shares_logs = !table.config().has_completion_times();
  for (const std::string& partition : list_directories(table.directory())) {
    for (const auto& [file_id, group] : list_partition(table.directory(), partition).groups) {
      const auto delete_own = [&](const std::vector<GroupFile>& files) {
        for (const GroupFile& file : files) {
          if (file.parts.instant == victim.time)
            rollback.plan.deleted.push_back({partition, file.name});
        }
      };
      delete_own(group.bases);
      if (!shares_logs) delete_own(group.logs);
      if (shares_logs && victim.action == kDeltaCommit) {
        plan_shared_logs(table, partition, group, rollback);
      }
    }
  }
  return rollback;
}

void carry_out_rollback(const TableState& table, const Instant& victim, Rollback& rollback,
                        const std::string& time) {
  ObjectStore& store = table.store();
  const std::string& location = table.directory().location;
  metadata::erase_update(table, victim.time);
  Removals removals(store);
  for (const PartitionFile& file : rollback.plan.deleted) {
    remove_with_checksum(removals, data_path(location, file.partition, file.name));
  }
  removals.flush();
  const std::string block = encode_block(BlockType::command,
                                         {{HeaderKey::instant, time},
                                          {HeaderKey::target_instant, victim.time},
                                          {HeaderKey::command, "0"}},
                                         "");
  for (PartitionFile& log : rollback.command_logs) {
    store.create_if_absent(data_path(location, log.partition, log.name), block);
    log.size = std::ssize(block);
  }
  const auto stored = read_config(table.directory());
  if (stored && text_property(stored->properties, kReplacedAtKey, "") == victim.time) {
    replace_config(table.directory(), table.config());
  }
  remove_traces(table, victim.time);
  for (const std::string& name : {victim.inflight_file, victim.requested_file}) {
    if (!name.empty()) remove_with_checksum(store, table.timeline_path(name));
  }
}

// The logs that stay are the metadata table's to list, though none of their rows counts.
void complete(const TableLock& lock, const TableState& table, Transaction& transaction,
              const Rollback& rollback) {
  metadata::Update update{.added = rollback.plan.cancelled_logs};
  std::ranges::copy(rollback.command_logs, std::back_inserter(update.added));
  transaction.complete(lock, table,
                       write_rollback(rollback.plan, transaction.time(), rollback.command_logs),
                       update);
}

TablePtr reload_timeline(const TableState& table) {
  return TableState::load_as(table.directory(), table.config());
}

bool needs_rollback(const TableState& table, const Instant& instant) {
  return instant.is_pending() &&
         (instant.action == kCommit || instant.action == kDeltaCommit ||
          is_own_clustering(table, instant) ||
          (instant.action == kReplaceCommit && table.planned_groups(instant).empty()));
}

// Returns false if the instant is not limno's to finish.
bool resume(const TableLock& lock, const TablePtr& table, const Instant& instant,
            const RollbackPlan& plan) {
  const Instant* victim = table->find(plan.instant);
  if (!has_failed(*table, instant, &lock) || plan.instant.empty()) return false;
  if (victim != nullptr && !needs_rollback(*table, *victim)) return false;
  Transaction transaction(lock, table, instant);
  Rollback rollback{.plan = plan};
  if (victim != nullptr) {
    rollback = plan_rollback(*table, *victim);
    carry_out_rollback(*table, *victim, rollback, instant.time);
  }
  complete(lock, *table, transaction, rollback);
  return true;
}

}  // namespace

TablePtr roll_back_failed_writes(const TableLock& lock, TablePtr table) {
  const TablePtr first = table;
  std::set<std::string> in_hand;
  for (const Instant& instant : first->instants()) {
    if (instant.action != kRollback || !instant.is_pending()) continue;
    const RollbackPlan plan = read_rollback_plan(first->read_plan(instant), instant.requested_file);
    in_hand.insert(plan.instant);
    if (resume(lock, table, instant, plan)) table = reload_timeline(*table);
  }
  for (const Instant& victim : first->instants()) {
    if (!needs_rollback(*first, victim) || in_hand.contains(victim.time) ||
        !has_failed(*first, victim, &lock)) {
      continue;
    }
    Rollback rollback = plan_rollback(*table, victim);
    Transaction transaction(lock, table, kRollback,
                            write_rollback_plan(rollback.plan, table->directory().location));
    carry_out_rollback(*table, victim, rollback, transaction.time());
    complete(lock, *table, transaction, rollback);
    table = reload_timeline(*table);
  }
  return table;
}

}  // namespace limno::hudi
