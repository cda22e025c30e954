#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "hudi/timeline.h"
#include "model/change.h"
#include "model/file_remover.h"

// The archived timeline: log files in version 6, and Parquet files under a manifest from version 8.
namespace limno::hudi {

// The completed instants that have left the active timeline, by time.
std::vector<Instant> read_archive(const TableState& table);

// From version 8: the completion times of archived instants, at least those from `earliest` on.
std::map<std::string, std::string> archived_completion_times(const TableState& table,
                                                             const std::string& earliest);

// From version 8 no older instant of any kind may stay. Java takes whatever is missing after the
// first active one for pending, and would put its logs into the newest slice.
bool is_archivable(const TableState& table, const Instant& instant);

// Moves completed instants, sorted by time, out of the active timeline. The caller holds the
// table's lock.
void move_to_archive(const TableState& table, std::span<const Instant> instants);

// What is still known of the instants that have left the archive too.
struct Forgotten {
  std::string through;  // the last of them; empty if there are none
  AppVersions transactions;
};

// To miss nothing, read it after the archive.
Forgotten read_forgotten(const TableState& table);

// Deletes the archive's files that hold only instants before `limit`, but never its newest. Returns
// how many commits they held. Unless it is a dry run, the caller holds the table's lock.
int64_t prune_archive(const TableState& table, const std::string& limit, FileRemover& remover);

// With some commits forgotten, a file that was cleaned can no longer be missed. So this refuses any
// version that a clean may have touched.
void check_not_cleaned(const TableState& table, const std::string& version);

}  // namespace limno::hudi
