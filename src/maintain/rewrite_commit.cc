#include "maintain/rewrite_commit.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/format.h"
#include "model/arrow_types.h"
#include "model/locks.h"

namespace limno {
namespace {

// Each try does the work again.
constexpr int64_t kMostReplans = 8;

}  // namespace

std::shared_ptr<FileRewrites> rewrites_of(TableFormat& table, QueryEngine& engine) {
  if (auto rewrites = table.rewrites(engine)) return rewrites;
  fail(ErrorKind::unsupported, "the files of {} cannot be rewritten", table.name());
}

void commit_rewrite(const Runtime& runtime, PendingWrite& write, const Change& change) {
  Backoff backoff(write.layout().retry);
  try {
    runtime.check_cancelled();
    while (!write.try_commit(change)) {
      if (backoff.wait()) continue;
      fail(ErrorKind::conflict,
           "{}: other writers got in first on each of {} attempts; nothing was committed",
           write.base()->info().table_name, backoff.attempts());
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unknown_outcome) write.abandon();
    throw;
  }
}

void retry_conflicts(const std::function<void()>& attempt) {
  Backoff backoff({.retries = kMostReplans});
  while (true) {
    try {
      return attempt();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::conflict || is_end_of_wait(error) || !backoff.wait()) throw;
    }
  }
}

bool may_pass(const RowExpression& condition, const ScanTask& task) {
  Row values;
  for (const Field& column : condition.inputs()) {
    const Value* constant = task.constant(column.id);
    if (constant == nullptr) return true;
    values.push_back(*constant);
  }
  if (values.empty()) return true;
  const auto passes = condition.evaluate(make_batch({&values, 1}, condition.inputs()));
  return static_cast<const arrow::BooleanArray&>(*passes).true_count() > 0;
}

std::string identity_of(const DeleteFile& file) {
  return formatted("{} {} {}", file.offset, file.path,
                   file.path.empty() ? file.referenced_file : "");
}

void DeletesInUse::add_position_deletes(const ScanTask& task) {
  for (const DeleteFile& file : task.position_deletes) files_.insert(identity_of(file));
}

void DeletesInUse::add_equality_deletes(const ScanTask& task) {
  for (const auto& deletes : task.equality_deletes) {
    int64_t& oldest = oldest_data_.try_emplace(deletes.get(), INT64_MAX).first->second;
    oldest = std::min(oldest, task.file.sequence_number);
  }
}

std::set<std::string> DeletesInUse::finish() && {
  for (const auto& [deletes, oldest] : oldest_data_) {
    DataFile data;
    data.sequence_number = oldest;
    for (const DeleteFile& file : deletes->files) {
      if (applies_to(file, data)) files_.insert(identity_of(file));
    }
  }
  return std::move(files_);
}

}  // namespace limno
