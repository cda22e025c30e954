#pragma once

#include <string>
#include <vector>

#include "hudi/timeline.h"

// An instant completes in the metadata table first, where it counts only once it has completed in
// the table too. Its files there must go before it leaves the table's timeline unfinished.
namespace limno::hudi::metadata {

// What an instant does to a table's files.
struct Update {
  const Commit* commit = nullptr;
  std::vector<PartitionFile> added;  // by a rollback; they hold no rows that count
  std::vector<PartitionFile> deleted;

  bool empty() const;
};

// Commits the instant `time` to the metadata table, in place of any earlier attempt, and returns
// the completion time there. `table` has one, and was loaded under the lock.
std::string apply_update(const TableState& table, const std::string& time, const Update& update);

// Takes the instant out of the metadata table, if the table has one and it is there.
void erase_update(const TableState& table, const std::string& time);

// The metadata table without what dead writers have left unfinished. The caller holds the lock.
TablePtr load_recovered(const TableState& table);

}  // namespace limno::hudi::metadata
