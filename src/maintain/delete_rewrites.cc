#include <algorithm>
#include <unordered_set>

#include "base/progress.h"
#include "maintain/compaction.h"
#include "maintain/rewrite_commit.h"
#include "maintain/workers.h"
#include "scan/masks.h"

namespace limno {
namespace {

using DeleteKind = DeleteFile::Kind;

// A table's rewrites need an engine only to sort rows.
class NoEngine final : public QueryEngine {
 public:
  std::unique_ptr<Sorter> new_sorter(std::vector<Field> /*columns*/,
                                     std::vector<SortKey> /*keys*/) override {
    fail(ErrorKind::internal, "a rewrite of deletes has nothing to sort");
  }
  std::unique_ptr<RowExpression> compile(const std::string& sql, std::span<const Field> /*columns*/,
                                         const Type& /*result*/) override {
    fail(ErrorKind::internal, "a rewrite of deletes cannot evaluate {}", sql);
  }
};

// Stores the deletes of one kind anew, as one mask for each data file.
class DeleteRewrite {
 public:
  DeleteRewrite(const Runtime& runtime, PendingRewrite& write, const DeleteRewriteOptions& options,
                bool of_equality, RewriteWorkers* workers)
      : runtime_(runtime),
        workers_(workers),
        write_(write),
        base_(write.base()),
        options_(options),
        of_equality_(of_equality) {}

  RewriteResult run() {
    std::vector<DeleteFile> listed = write_.delete_files();
    std::erase_if(listed, [&](const DeleteFile& file) {
      return (file.kind == DeleteKind::equality) != of_equality_ && !options_.dangling_only;
    });
    if (listed.empty()) return {};
    Change change;
    // Every data file has a say in which delete files are needed, whatever the condition.
    std::vector<ScanTask> picked;
    const std::set<std::string> needed = sort_out(base_->plan({}).tasks, picked);
    std::ranges::copy_if(
        listed, std::back_inserter(change.removed_deletes),
        [&](const DeleteFile& file) { return !needed.contains(identity_of(file)); });
    if (change.removed_deletes.empty() && picked.empty()) return {};

    RewriteResult result{.removed_delete_files = std::ssize(change.removed_deletes),
                         .added_delete_files = std::ssize(picked)};
    for (const DeleteFile& file : change.removed_deletes) {
      result.rewritten_bytes += file.kind == DeleteKind::vector ? file.length : file.size_bytes;
    }
    if (options_.dry_run) return result;
    change.masked = masks_of(picked);
    if (change.empty()) return {};
    commit_rewrite(runtime_, write_, change);
    result.added_delete_files = std::ranges::count_if(
        change.masked, [](const MaskedFile& file) { return !file.mask.empty(); });
    result.added_bytes = write_.added_delete_bytes();
    result.commits = 1;
    return result;
  }

 private:
  bool is_due(const ScanTask& task) const {
    if (options_.dangling_only) return false;
    if (of_equality_) return !task.equality_deletes.empty();
    const std::vector<DeleteFile>& files = task.position_deletes;
    if (files.empty() || files.front().kind == DeleteKind::vector) return false;
    const auto is_shared = [](const DeleteFile& file) { return file.referenced_file.empty(); };
    return options_.rewrite_all || write_.stores_vectors() ||
           std::ssize(files) >= std::max<int64_t>(options_.min_input_files, 2) ||
           std::ranges::any_of(files, is_shared);
  }

  // Moves the tasks that are due to `picked`, and returns the delete files that the others need.
  std::set<std::string> sort_out(std::vector<ScanTask> tasks, std::vector<ScanTask>& picked) {
    std::unordered_set<std::string> wanted;
    const bool wants_all = !options_.condition;
    if (!wants_all) {
      for (ScanTask& task :
           base_->plan({.filter = options_.condition->pruning_predicate()}).tasks) {
        if (may_pass(*options_.condition, task)) wanted.insert(std::move(task.file.path));
      }
    }
    DeletesInUse needed;
    for (ScanTask& task : tasks) {
      if (is_due(task) && (wants_all || wanted.contains(task.file.path))) {
        picked.push_back(std::move(task));
      } else {
        needed.add_position_deletes(task);
        needed.add_equality_deletes(task);
      }
    }
    return std::move(needed).finish();
  }

  std::vector<MaskedFile> masks_of(const std::vector<ScanTask>& tasks) const {
    const std::vector<std::optional<Mask>> stored =
        workers_ != nullptr ? workers_->find_masks(*base_, tasks, of_equality_)
                            : masks_to_store(runtime_, base_->info(), tasks, of_equality_);
    std::vector<MaskedFile> masked;
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (const std::optional<Mask>& mask = stored[i]) masked.push_back({tasks[i], *mask, {}});
    }
    return masked;
  }

  const Runtime& runtime_;
  RewriteWorkers* workers_;  // null if the work is done here
  PendingRewrite& write_;
  std::shared_ptr<const Snapshot> base_;
  const DeleteRewriteOptions& options_;
  bool of_equality_;
};

RewriteResult rewrite_deletes(const Runtime& runtime, TableFormat& table,
                              const DeleteRewriteOptions& options, bool of_equality) {
  NoEngine engine;
  const std::shared_ptr<FileRewrites> rewrites = rewrites_of(table, engine);
  RewriteResult result;
  auto* workers = dynamic_cast<RewriteWorkers*>(&table);
  retry_conflicts([&] {
    result = DeleteRewrite(runtime, *rewrites->begin(), options, of_equality, workers).run();
  });
  return result;
}

}  // namespace

std::vector<std::optional<Mask>> masks_to_store(const Runtime& runtime, const SnapshotInfo& base,
                                                std::span<const ScanTask> tasks, bool of_equality) {
  Progress progress(runtime, std::ssize(tasks));
  TaskMasks masks(runtime, base, tasks);
  if (of_equality) masks.resolve_equality_deletes();
  std::vector<std::optional<Mask>> stored(tasks.size());
  runtime.threads->parallel_for(tasks.size(), [&](size_t i) {
    runtime.check_cancelled();
    const Mask by_position = masks.position_mask(i);
    const Mask dead = of_equality ? masks.mask(i) : by_position;
    if (!of_equality || dead != by_position) stored[i] = dead;
    progress.advance();
  });
  return stored;
}

RewriteResult convert_equality_deletes(const Runtime& runtime, TableFormat& table,
                                       const DeleteRewriteOptions& options) {
  return rewrite_deletes(runtime, table, options, true);
}

RewriteResult rewrite_position_deletes(const Runtime& runtime, TableFormat& table,
                                       const DeleteRewriteOptions& options) {
  return rewrite_deletes(runtime, table, options, false);
}

}  // namespace limno
