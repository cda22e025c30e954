#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "hudi/avro_types.h"
#include "hudi/file_groups.h"
#include "hudi/log_format.h"

namespace limno::hudi {

namespace metadata {
class Lookups;
}

// The files that make up one file group's rows.
struct FileSlice {
  GroupId group;
  std::optional<GroupFile> base;
  std::vector<GroupFile> logs;  // in the order that they apply

  // The instant that it dates from.
  const std::string& instant() const { return (base ? *base : logs.front()).parts.instant; }
};

CompactionOperation compaction_of(const FileSlice& slice);

// A table at one version: which files and log blocks count. A file that a commit wrote and that is
// missing or cut short is an error. Thread-safe.
class TableView {
 public:
  // The latest version. `schema` takes the place of the one that the commits record.
  explicit TableView(TablePtr table, std::optional<TableSchema> schema = {});
  // The version that ends with the last of `commits`, which include the archived ones.
  TableView(TablePtr table, std::vector<Instant> commits, std::optional<TableSchema> schema = {});

  const TableState& table() const { return *table_; }
  const TablePtr& table_ptr() const { return table_; }
  const Runtime& runtime() const { return table_->runtime(); }
  // For reading base files and logs, each of which it opens once.
  const std::shared_ptr<ObjectStore>& files() const { return files_; }
  const TableConfig& config() const { return config_; }
  const TableSchema& schema() const { return schema_; }
  const ColumnMatching& matching() const { return matching_; }
  const std::vector<Instant>& commits() const { return commits_; }
  const metadata::Lookups& indexes() const { return *indexes_; }
  // What a commit that leaves the columns alone must record.
  Properties commit_extra() const;

  // Sorted. Some may hold no files.
  std::vector<std::string> partitions() const;
  // The newest slice of each group that has not been replaced.
  std::vector<FileSlice> slices(const std::string& partition) const;
  std::vector<FileSlice> slices(const std::string& partition, const PartitionFiles& files) const;
  // The data and delete blocks that count, in the order that they apply.
  std::vector<LogBlock> blocks(const FileSlice& slice) const;

  bool is_visible(const std::string& instant) const;
  // The instant that replaced the group; empty if none has.
  std::string replaced_at(const GroupId& group) const;
  // Whether the log belongs to the slice that starts at `instant`, or to a later one.
  bool follows(const GroupFile& log, const std::string& instant) const;

  std::string path_of(const GroupId& group, std::string_view name) const;
  DataFile data_file(const GroupId& group, const GroupFile& file) const;

 private:
  struct Written {
    const Instant* commit = nullptr;
    const WriteStat* stat = nullptr;
  };
  struct GroupHistory {
    std::string replaced_at;
    std::vector<Written> files;  // oldest first
  };

  void index_commits();
  TableSchema find_schema() const;
  const GroupHistory* history(const GroupId& group) const;
  FileSlice slice_of(const GroupId& id, const FileGroup& group) const;
  void check_complete(const FileSlice& slice, const GroupHistory& history) const;
  std::vector<LogBlock> scan_checked(const FileSlice& slice, const GroupFile& log) const;
  std::string completion_time(const std::string& instant) const;

  TablePtr table_;
  std::shared_ptr<ObjectStore> files_;
  TableConfig config_;
  std::vector<Instant> commits_;
  bool is_past_ = false;
  TableSchema schema_;
  ColumnMatching matching_;
  std::map<GroupId, GroupHistory> groups_;
  std::shared_ptr<const metadata::Lookups> indexes_;

  mutable std::mutex mutex_;
  // Those of the archived instants from `archived_from_` on.
  mutable std::map<std::string, std::string> archived_completions_;
  mutable std::optional<std::string> archived_from_;
};

using ViewPtr = std::shared_ptr<const TableView>;

// The commits up to the version that is meant, which is a number or a time; `not_found` if there
// is none.
std::vector<Instant> commits_until(const TableState& table, const AsOf& as_of);

}  // namespace limno::hudi
