#include "maintain/compaction.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "base/error_context.h"
#include "maintain/rewrite_commit.h"
#include "maintain/rewrite_planning.h"
#include "maintain/workers.h"
#include "model/locks.h"
#include "storage/clean_up.h"

namespace limno {
namespace {

using Tasks = std::vector<RewriteTask>;

// Names all that a rewrite of the input must not miss, which equality deletes are not.
std::string state_of(const RewriteInput& input) {
  std::string state;
  for (const ScanTask& task : input.tasks) {
    state += task.file.path;
    for (const DeleteFile& file : task.position_deletes) state += identity_of(file);
  }
  return state;
}

std::set<std::string> deletes_of(std::span<const RewriteInput* const> inputs) {
  DeletesInUse deletes;
  for (const RewriteInput* input : inputs) {
    deletes.add_position_deletes(input->tasks.front());
    deletes.add_equality_deletes(input->tasks.front());
  }
  return std::move(deletes).finish();
}

std::vector<const RewriteInput*> inputs_of(std::span<const RewriteTask> tasks) {
  std::vector<const RewriteInput*> inputs;
  for (const RewriteTask& task : tasks) {
    for (const RewriteInput& input : task.inputs) inputs.push_back(&input);
  }
  return inputs;
}

std::unordered_set<std::string> paths_of(std::span<const RewriteTask> tasks) {
  std::unordered_set<std::string> paths;
  for (const RewriteInput* input : inputs_of(tasks)) paths.insert(input->file().path);
  return paths;
}

class Compaction {
 public:
  Compaction(const Runtime& runtime, QueryEngine& engine, TableFormat& table,
             const CompactionOptions& options)
      : runtime_(runtime),
        engine_(engine),
        name_(table.name()),
        options_(options),
        workers_(dynamic_cast<RewriteWorkers*>(&table)),
        rewrites_(rewrites_of(table, engine)),
        write_(begin()),
        store_(write_->base()->info().store) {}

  RewriteResult run() {
    Tasks tasks = plan(candidates(), options_);
    const std::vector<RewriteInput> logged = take_log_merges(tasks);
    if (options_.dry_run) return estimate(tasks, logged);

    int64_t bytes = 0;
    for (const RewriteTask& task : tasks) bytes += task.bytes();
    Progress progress(runtime_, bytes);
    const size_t per_commit = 1 + ((tasks.size() - 1) / options_.max_commits);
    for (std::span<RewriteTask> rest = tasks; !rest.empty();) {
      const auto some = rest.first(std::min(per_commit, rest.size()));
      rewrite({std::make_move_iterator(some.begin()), std::make_move_iterator(some.end())},
              progress);
      rest = rest.subspan(some.size());
    }
    if (!logged.empty()) retry_conflicts([&] { merge_logs(logged); });
    return result_;
  }

 private:
  std::unique_ptr<PendingRewrite> begin() {
    if (rewrites_->finish_merges && !options_.dry_run) {
      const std::vector<DataFile> files = rewrites_->finish_merges();
      if (!files.empty()) count_added(files);
    }
    return rewrites_->begin();
  }

  std::vector<RewriteInput> candidates() const {
    std::vector<RewriteInput> inputs = write_->inputs(options_.filter);
    std::erase_if(inputs, [&](const RewriteInput& input) {
      return options_.condition && !may_pass(*options_.condition, input.tasks.front());
    });
    return inputs;
  }

  Tasks plan(std::vector<RewriteInput> inputs, const CompactionOptions& options) const {
    return concerning(name_, [&] {
      CompactionOptions possible = options;
      if (const std::string reason = write_->fixed_files_reason(); !reason.empty()) {
        if (options.strategy >= CompactionOptions::Strategy::sort) {
          fail(ErrorKind::unsupported, "its rows cannot be reordered: {}", reason);
        }
        std::erase_if(inputs, [](const RewriteInput& input) { return input.log_files == 0; });
        possible.strategy = CompactionOptions::Strategy::binpack;
        possible.max_group_bytes = 1;
        possible.max_file_bytes = INT64_MAX;
      }
      return plan_rewrites(std::move(inputs), write_->layout(), possible);
    });
  }

  // The files that were picked for their logs alone, and so can stay what they are.
  std::vector<RewriteInput> take_log_merges(Tasks& tasks) const {
    std::vector<RewriteInput> logged;
    const bool is_fixed = !write_->fixed_files_reason().empty();
    // Logs are merged in this process, so workers move such rows to new files if they may.
    if (workers_ != nullptr && !is_fixed) return logged;
    std::erase_if(tasks, [&](const RewriteTask& task) {
      const RewriteInput& input = task.inputs.front();
      const bool stays =
          task.inputs.size() == 1 && input.log_files > 0 &&
          task.order.kind == RowOrder::Kind::none &&
          (is_fixed || input.bytes - input.log_bytes <= task.target_file_bytes * 1.25);
      if (stays) logged.push_back(input);
      return stays;
    });
    return logged;
  }

  RewriteResult estimate(const Tasks& tasks, std::span<const RewriteInput> logged) {
    for (const RewriteTask& task : tasks) {
      result_.added_data_files += 1 + ((task.bytes() - 1) / task.target_file_bytes);
    }
    result_.added_data_files += std::ssize(logged);
    for (const RewriteInput& input : logged) count_rewritten(input);
    const std::vector<const RewriteInput*> picked = inputs_of(tasks);
    for (const RewriteInput* input : picked) count_rewritten(*input);
    result_.added_bytes = result_.rewritten_bytes;

    std::set<std::string> needless = deletes_of(picked);
    if (needless.empty()) return result_;
    const std::unordered_set<std::string> paths = paths_of(tasks);
    const std::vector<RewriteInput> all = write_->inputs(Predicate::always());
    std::vector<const RewriteInput*> left;
    for (const RewriteInput& input : all) {
      if (!paths.contains(input.file().path)) left.push_back(&input);
    }
    for (const std::string& file : deletes_of(left)) needless.erase(file);
    result_.removed_delete_files += std::ssize(needless);
    return result_;
  }

  void count_rewritten(const RewriteInput& input) {
    result_.rewritten_data_files += input.tasks.front().is_log ? 0 : 1;
    result_.rewritten_bytes += input.bytes;
    result_.removed_delete_files += input.log_files;
  }

  void count_added(std::span<const DataFile> files) {
    result_.added_data_files += std::ssize(files);
    for (const DataFile& file : files) result_.added_bytes += file.size_bytes;
    ++result_.commits;
  }

  void merge_logs(std::span<const RewriteInput> inputs) {
    write_.reset();
    const std::vector<DataFile> files = rewrites_->merge_logs(inputs);
    if (files.empty()) return;
    for (const RewriteInput& input : inputs) count_rewritten(input);
    count_added(files);
  }

  // Makes one commit of the tasks, or more if other writers get in the way of some.
  void rewrite(Tasks tasks, Progress& progress) {
    retry_conflicts([&] {
      if (!write_) tasks = replan(tasks);
      const std::unique_ptr<PendingRewrite> write = std::move(write_);
      if (!tasks.empty()) attempt(*write, tasks, progress);
    });
  }

  // The same files as the table now has them, less those that have gone.
  Tasks replan(const Tasks& tasks) {
    write_ = begin();
    const std::unordered_set<std::string> paths = paths_of(tasks);
    std::vector<RewriteInput> inputs = candidates();
    std::erase_if(inputs,
                  [&](const RewriteInput& input) { return !paths.contains(input.file().path); });
    CompactionOptions all = options_;
    all.rewrite_all = true;
    return plan(std::move(inputs), all);
  }

  // After a conflict, `tasks` are those that are left to do.
  void attempt(PendingRewrite& write, Tasks& tasks, Progress& progress) {
    std::vector<std::vector<RewriteInput>> groups;
    for (const RewriteTask& task : tasks) groups.push_back(task.inputs);
    write.claim(std::exchange(groups, {}));
    std::vector<std::vector<DataFile>> files =
        workers_ != nullptr ? workers_->rewrite(write, tasks)
                            : run_rewrites(runtime_, engine_, write, tasks, progress);
    try {
      try {
        commit(write, tasks, files, std::vector(tasks.size(), true));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::conflict || tasks.size() == 1 || is_end_of_wait(error))
          throw;
        commit(write, tasks, files, untouched(tasks));
        if (!tasks.empty()) throw;
      }
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::unknown_outcome) throw;
      remove_all_quietly(*store_, std::views::join(files), &DataFile::path);
      throw;
    }
  }

  // Only a guess at which tasks can still be committed: the format checks again.
  std::vector<bool> untouched(const Tasks& tasks) const {
    std::unordered_set<std::string> states;
    for (const RewriteInput& input : rewrites_->begin()->inputs(options_.filter)) {
      states.insert(state_of(input));
    }
    std::vector<bool> result;
    for (const RewriteTask& task : tasks) {
      result.push_back(std::ranges::all_of(task.inputs, [&](const RewriteInput& input) {
        return states.contains(state_of(input));
      }));
    }
    return result;
  }

  // Commits the chosen tasks, and takes them and their files out of the lists.
  void commit(PendingRewrite& write, Tasks& tasks, std::vector<std::vector<DataFile>>& files,
              const std::vector<bool>& is_chosen) {
    Change change;
    std::vector<const RewriteInput*> inputs;
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (!is_chosen[i]) continue;
      change.added.insert(change.added.end(), files[i].begin(), files[i].end());
      for (const RewriteInput& input : tasks[i].inputs) {
        inputs.push_back(&input);
        change.removed.insert(change.removed.end(), input.tasks.begin(), input.tasks.end());
      }
    }
    if (inputs.empty()) return;
    commit_rewrite(runtime_, write, change);
    const std::vector<std::vector<DataFile>> all_files = std::exchange(files, {});

    for (const RewriteInput* input : inputs) count_rewritten(*input);
    count_added(change.added);
    result_.removed_delete_files +=
        write.removed_delete_files().value_or(std::ssize(deletes_of(inputs)));
    Tasks all_tasks = std::exchange(tasks, {});
    for (size_t i = 0; i < all_tasks.size(); ++i) {
      if (is_chosen[i]) continue;
      tasks.push_back(std::move(all_tasks[i]));
      files.push_back(all_files[i]);
    }
  }

  const Runtime& runtime_;
  QueryEngine& engine_;
  std::string name_;
  const CompactionOptions& options_;
  RewriteWorkers* workers_;  // null if the work is done here
  std::shared_ptr<FileRewrites> rewrites_;
  RewriteResult result_;
  // The one that the next tasks were planned on; null if they must be planned again.
  std::unique_ptr<PendingRewrite> write_;
  std::shared_ptr<ObjectStore> store_;
};

}  // namespace

RewriteResult compact(const Runtime& runtime, QueryEngine& engine, TableFormat& table,
                      const CompactionOptions& options) {
  return Compaction(runtime, engine, table, options).run();
}

}  // namespace limno
