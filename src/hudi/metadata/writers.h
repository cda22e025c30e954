#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codec/hfile.h"
#include "hudi/bloom_filter.h"
#include "hudi/metadata/index.h"

// Writing the metadata table's files and instants. Whoever does holds the table's lock.
namespace limno::hudi::metadata {

// One instant of the metadata table. If it does not complete, erase_instant() takes it away.
class MetadataCommit {
 public:
  MetadataCommit(TablePtr meta, std::string time, std::string action, std::string_view plan = {});

  const TableState& meta() const { return *meta_; }
  const std::string& time() const { return time_; }

  // Returns its completion time, which is empty in version 6.
  std::string complete(std::string operation, std::vector<WriteStat> stats) const;

 private:
  TablePtr meta_;
  std::string time_;
  std::string action_;
};

// Removes an instant, pending or completed, and what it wrote.
void erase_instant(const TableState& meta, const Instant& instant);

// Takes encoded entries in the order of their keys.
class BaseWriter {
 public:
  BaseWriter(const MetadataCommit& commit, const GroupId& group, const std::string& previous);

  void add(std::string_view key, std::string_view entry);
  WriteStat finish();

 private:
  WriteStat stat_;
  std::unique_ptr<OutputFile> file_;
  HFileWriter writer_;
  KeySummary keys_;
};

// The same, where an empty entry deletes its key.
class LogWriter {
 public:
  LogWriter(const MetadataCommit& commit, const Index& index, size_t group);

  void add(std::string_view key, std::string_view entry);
  WriteStat finish();

 private:
  void flush_entries();
  void flush_deletes();
  void write_block(BlockType type, std::string_view content);

  const MetadataCommit& commit_;
  std::string schema_;
  WriteStat stat_;
  std::unique_ptr<OutputFile> file_;
  std::string block_;
  std::optional<HFileWriter> writer_;
  std::vector<std::string> deletes_;
};

// Makes a file group known before it has entries.
void write_empty_log(const MetadataCommit& commit, const GroupId& group);

}  // namespace limno::hudi::metadata
