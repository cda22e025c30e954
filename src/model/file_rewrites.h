#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/change.h"

namespace limno {

// What a rewrite takes or leaves as a whole: a data file, with its logs if it has any.
struct RewriteInput {
  std::vector<ScanTask> tasks;  // the first has the partition and the clustering
  int64_t bytes = 0;            // logs included
  int64_t log_files = 0;
  int64_t log_bytes = 0;

  const DataFile& file() const { return tasks.front().file; }
};

// A data file that a rewrite is about to write.
struct RewriteOutput {
  std::string path;
  // May be unset. Makes rows, as files store them, fit for this file. Thread-safe.
  std::function<Batch(const Batch&)> adapt;
  // May be unset. What the footer must hold once every row has been adapted.
  std::function<Properties()> footer;
};

// A commit in the making that moves rows between files and changes none. Its Change has no read
// filter. After a `conflict` it may be abandoned, and tried again with a part of the change.
class PendingRewrite : public PendingWrite {
 public:
  // The files of base() that may hold such rows and that no other service has taken, oldest first.
  virtual std::vector<RewriteInput> inputs(const Predicate& filter) const {
    std::vector<RewriteInput> found;
    for (ScanTask& task : base()->plan({.filter = filter}).tasks) {
      found.push_back({.bytes = task.file.size_bytes});
      found.back().tasks.push_back(std::move(task));
    }
    return found;
  }
  // Every delete file that base() lists on its own, whether or not it applies to anything.
  virtual std::vector<DeleteFile> delete_files() const { return {}; }
  // Why rows must stay in their files, so that only logs can be merged; empty if they need not.
  virtual std::string fixed_files_reason() const { return {}; }
  // Whether masks are stored as deletion vectors.
  virtual bool stores_vectors() const { return false; }
  // Whether the table's readers take decimals that are stored as integers.
  virtual bool takes_integer_decimals() const { return true; }

  // Says which files are rewritten together. Called once, before the first new_file().
  virtual void claim(std::span<const std::vector<RewriteInput>> /*groups*/) {}
  // `cube` is empty, or from new_cube(). Thread-safe.
  virtual RewriteOutput new_file(const Partition& partition, const std::string& cube) = 0;
  // How many delete files the commit dropped, if the format decides that and it has landed.
  virtual std::optional<int64_t> removed_delete_files() const { return std::nullopt; }
  // The size of the masks that it stored.
  virtual int64_t added_delete_bytes() const { return 0; }
};

// A table's ways to rewrite its files.
class FileRewrites {
 public:
  // As TableFormat::begin_write(). After a conflict, the next begins at a newer version.
  std::function<std::unique_ptr<PendingRewrite>()> begin;
  // Unset if the format has no logs. Merges the logs of each input into a new version of its data
  // file, which holds up no writer, and returns those files.
  std::function<std::vector<DataFile>(std::span<const RewriteInput>)> merge_logs;
  // Set with merge_logs. A merge that was cut short holds its files; this finishes every such
  // merge, and returns the new files.
  std::function<std::vector<DataFile>()> finish_merges;
};

}  // namespace limno
