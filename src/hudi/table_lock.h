#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hudi/timeline.h"
#include "model/locks.h"

namespace limno::hudi {

// Refuses, with the reason, a table that limno must not change.
void check_writable(const TableState& table);

// Every change to the timeline is made under it. Unless the table names a provider, it is the lock
// of Hudi's file-system provider on a local disk, and that of its storage-based one in a bucket.
class TableLock {
 public:
  // Waits for as long as the table's properties say, and then fails with `conflict`.
  explicit TableLock(const TableState& table);

  // Fails with `conflict` if another writer has broken the lock, or it has run out.
  void check_held() const;
  // The same, but asks a bucket or a service as well: for just before a commit.
  void confirm_held() const;
  // The table as it is now, if it may still be written. Call it before anything is changed: if the
  // table has come to name another lock, this one is exchanged for that.
  TablePtr reload(const TableState& table) const;

  // Fails unless the lock that `next` names can be reached, without which no change can be undone.
  void check_successor(const TableConfig& next) const;

  // Whether the clock that dates the table's files is known to have passed a time that this
  // machine's has.
  bool store_has_passed(int64_t millis) const;
  // Unless it is a file, lets it run out instead of releasing it.
  void leave() const;

 private:
  void take(std::vector<LockTerms> terms) const;

  TableDirectory directory_;
  mutable std::vector<LockTerms> terms_;
  mutable std::vector<std::unique_ptr<HeldLock>> held_;
};

}  // namespace limno::hudi
