#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hudi/metadata/definitions.h"
#include "hudi/metadata/entries.h"
#include "hudi/table_view.h"

// Reading the metadata table, a merge-on-read table of HFiles. In this folder `table` is the table
// that it describes, and `meta` its own timeline.
namespace limno::hudi::metadata {

// As it is now. Of its commits, only those from its last compaction on are read.
TablePtr load_metadata(const TableState& table);
// Null if it has not been compacted yet.
const Instant* last_compaction(const TableState& meta);
// Whether the log of the instant `time` belongs to the slice that starts at `start`, or a later
// one.
bool follows(const TableState& meta, const std::string& time, const std::string& start);

// The newest slice of each of an index's file groups, in their order.
std::vector<FileSlice> index_slices(const TableState& meta, const IndexKind& kind,
                                    const PartitionFiles& files);

// The entries of one slice. A block counts once its commit has completed on both timelines.
// Thread-safe.
class SliceReader {
 public:
  using Visit = std::function<void(std::string_view key, Entry entry)>;
  using VisitBytes = std::function<void(std::string_view key, std::string_view encoded)>;

  SliceReader(const TableState& table, const TableState& meta, const FileSlice& slice);
  ~SliceReader();

  // Whether some log holds an entry or a delete.
  bool has_changes() const;
  void will_find(std::span<const std::string_view> sorted_keys) const;
  std::optional<Entry> find(std::string_view key) const;
  // Whether a commit that began after `time` has set or deleted the key.
  bool has_changed_after(std::string_view key, const std::string& time) const;
  // In the order of their keys. One that needs no merging goes to `unchanged`, if that is set.
  void scan(std::string_view prefix, const Visit& visit, const VisitBytes& unchanged = {}) const;

 private:
  struct Source;
  class Position;

  void add_log(const TableState& table, const TableState& meta, const FileSlice& slice,
               const GroupFile& log);

  std::vector<Source> sources_;  // in the order that they apply
};

// One partition of the metadata table. It reads each file group when first asked. Thread-safe.
class Index {
 public:
  Index(TablePtr table, TablePtr meta, const IndexKind& kind);

  const TableState& table() const { return *table_; }
  const TableState& meta() const { return *meta_; }
  const IndexKind& kind() const { return kind_; }
  const PartitionFiles& files() const { return files_; }
  const std::vector<FileSlice>& slices() const { return slices_; }

  const SliceReader& group(size_t number) const;
  const SliceReader& group_of(std::string_view key) const;
  std::optional<Entry> find(std::string_view key) const { return group_of(key).find(key); }
  void scan(std::string_view prefix, const SliceReader::Visit& visit) const;

 private:
  TablePtr table_;
  TablePtr meta_;
  IndexKind kind_;
  PartitionFiles files_;
  std::vector<FileSlice> slices_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<SliceReader>> readers_;
};

}  // namespace limno::hudi::metadata
