#pragma once

#include <optional>
#include <string>

#include "hudi/settings.h"
#include "hudi/transaction.h"
#include "model/file_remover.h"
#include "model/storage_upkeep.h"

// A table's upkeep. Each service takes the table's lock and reloads it, unless it is given the
// lock.
namespace limno::hudi {

// Rolls back the writes whose heartbeats have stopped, and returns the table as it then is.
TablePtr roll_back_failed_writes(const TableLock& lock, TablePtr table);

struct ServiceResult {
  std::string instant;
  int64_t files = 0;  // base files written, or files deleted
};

bool is_failed_compaction(const TableState& table, const Instant& instant,
                          const TableLock* lock = nullptr);

// Carries out the compactions that are pending and unattended, and then merges every slice that has
// logs, or only those of `groups`, into a new base file.
std::vector<ServiceResult> compact(const TableState& table,
                                   const std::set<GroupId>* groups = nullptr);

// In milliseconds since 1970, and never before then.
int64_t hours_ago(int64_t hours);

// The first commit whose files the cleaner keeps; null if it keeps all, or counts file versions.
const Instant* earliest_retained(const TableState& table, const Settings& settings);
// The oldest commit that `retention` keeps by its cutoff; null if that is before the active ones.
const Instant* earliest_retained(const TableState& table, const Retention& retention);

// The time of the oldest commit that the cleaner or the archiver keeps by the table's properties,
// whether or not they run. The table has a commit.
std::string retained_since(const TableState& table, const Settings& settings);

struct CleanRequest {
  // Otherwise it looks only at the partitions in which active commits have superseded files since
  // the last clean.
  bool everywhere = false;
  Retention retention;             // goes before the table's policy
  FileRemover* counter = nullptr;  // counts what is deleted, and may make it a dry run
};

// Deletes the slices that are no longer kept.
std::vector<ServiceResult> clean(const TablePtr& table, const Settings& settings,
                                 const CleanRequest& request);

// Moves the oldest instants to the archive, if there are too many. Returns how many.
int64_t archive_timeline(const TablePtr& table, bool dry_run = false);

// Runs those that the table's properties say are due, and returns whether any did something.
bool run_inline_services(TablePtr table);

}  // namespace limno::hudi
