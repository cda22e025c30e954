#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>

#include "base/runtime.h"
#include "model/file_rewrites.h"
#include "model/table_format.h"

// What the operations that rewrite files share.
namespace limno {

// Refuses a table that has no such thing.
std::shared_ptr<FileRewrites> rewrites_of(TableFormat& table, QueryEngine& engine);

// Commits, retrying lost races by the layout's policy. After any error but `unknown_outcome`, the
// write has been abandoned; the data files are the caller's to remove.
void commit_rewrite(const Runtime& runtime, PendingWrite& write, const Change& change);

// Calls `attempt` again after each `conflict`, a few times.
void retry_conflicts(const std::function<void()>& attempt);

// True where only the file's rows could tell.
bool may_pass(const RowExpression& condition, const ScanTask& task);

// Tells delete files apart; deletion vectors share their paths.
std::string identity_of(const DeleteFile& file);

// The delete files that apply to any of some data files.
class DeletesInUse {
 public:
  void add_position_deletes(const ScanTask& task);
  void add_equality_deletes(const ScanTask& task);
  // Their identities.
  std::set<std::string> finish() &&;

 private:
  std::set<std::string> files_;
  std::map<const EqualityDeletes*, int64_t> oldest_data_;
};

}  // namespace limno
