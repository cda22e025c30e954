#pragma once

#include <optional>
#include <vector>

#include "base/runtime.h"
#include "model/table_format.h"

// Upkeep that rewrites files and changes no row. Each operation picks its files from the table's
// metadata alone, commits nothing if it picks none, and is safe beside other writers: files that
// one of them changes meanwhile are picked anew, and after the last try that is a `conflict`.
namespace limno {

struct CompactionOptions {
  enum class Strategy : uint8_t {
    // What the table asks for. With clustering keys, the files that are new or badly clustered
    // are laid out along a Hilbert curve. Otherwise as `binpack`.
    automatic,
    // Joins small files, splits large ones and drops dead rows. Keeps the table's sort order.
    binpack,
    // These also pick the files that are not in that order yet.
    sort,    // by `sort_order`, or else by the table's
    zorder,  // along a Z-curve of the columns of `sort_order`
  };

  Strategy strategy = Strategy::automatic;
  std::vector<SortTerm> sort_order;
  // Only files that may hold such rows are considered. They are rewritten whole.
  Predicate filter;
  // May be null. Leaves out more files: those whose partition values make it false.
  std::shared_ptr<const RowExpression> condition;

  std::optional<int64_t> target_file_bytes;  // the table's, if absent
  // A file is picked if its size is outside these: 75% and 180% of the target, if absent,
  std::optional<int64_t> min_file_bytes;
  std::optional<int64_t> max_file_bytes;
  // or if deletes, or Hudi's logs, may hide this share of its rows,
  double delete_ratio = 0.3;
  // or if this many delete files or logs apply to it.
  std::optional<int64_t> delete_files;
  bool rewrite_all = false;

  // Small files are left until a partition has this many, or enough to fill a file.
  int64_t min_input_files = 5;
  // Small files are joined only with others of about their size, so that compacting after every
  // few commits rewrites each row a few times in all, rather than each time.
  bool size_tiered = false;
  // A group is the files of one partition that are rewritten, and sorted, together.
  int64_t max_group_bytes = int64_t{100} << 30;
  // Above 1, groups are committed as they are done, so that a failure loses only the latest.
  int64_t max_commits = 1;

  // Reports what would be done, and writes nothing. Of what is added it gives an estimate.
  bool dry_run = false;
};

struct RewriteResult {
  int64_t rewritten_data_files = 0;
  int64_t added_data_files = 0;
  int64_t removed_delete_files = 0;  // deletion vectors and Hudi's logs too
  int64_t added_delete_files = 0;
  int64_t rewritten_bytes = 0;
  int64_t added_bytes = 0;
  int64_t commits = 0;

  bool empty() const { return rewritten_data_files == 0 && removed_delete_files == 0; }
};

RewriteResult compact(const Runtime& runtime, QueryEngine& engine, TableFormat& table,
                      const CompactionOptions& options);

struct DeleteRewriteOptions {
  // Only the data files that may have a row that passes it; null for all.
  std::shared_ptr<const RowExpression> condition;
  // For position deletes: a data file's are left until it has this many delete files.
  int64_t min_input_files = 2;
  bool rewrite_all = false;
  // Rewrites nothing, and only drops the delete files of every kind that apply to no data file.
  bool dangling_only = false;
  bool dry_run = false;
};

// Replaces equality deletes with deletion vectors, or position deletes where the table has none.
// No data file is rewritten. Does nothing on a format that has no equality deletes.
RewriteResult convert_equality_deletes(const Runtime& runtime, TableFormat& table,
                                       const DeleteRewriteOptions& options);

// Leaves each data file one position delete file or deletion vector of its own, and drops those
// that apply to no data file. Does nothing on a format that has no position delete files.
RewriteResult rewrite_position_deletes(const Runtime& runtime, TableFormat& table,
                                       const DeleteRewriteOptions& options);

}  // namespace limno
