#pragma once

#include <vector>

#include "delta/table_version.h"

namespace limno::delta {

// One version in the making.
struct Commit {
  CommitInfo info;  // its times and identity are filled in
  Header header;    // as it is to be, changed or not
  std::vector<AddFile> adds;
  std::vector<RemoveFile> removes;
  std::vector<ChangeDataFile> change_data;
  std::vector<SetTransaction> transactions;
  bool keeps_log = false;  // even if a checkpoint is due, and the log would be cleaned after it
};

// Refuses an append-only table.
void check_rows_may_change(const Header& header);

// Tries once to put `commit` on top of `previous`, which is null for a new table, and to write a
// checkpoint if one is due. Returns the new version, or null if another commit took its number.
// Only an `unknown_outcome` error leaves open whether it landed.
VersionPtr try_commit(const TableContext& table, const TableVersion* previous, Commit commit);

}  // namespace limno::delta
