#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "hudi/file_names.h"
#include "hudi/timeline.h"
#include "storage/requests.h"

// A table's data files as a listing shows them, committed or not.
namespace limno::hudi {

struct GroupFile {
  std::string name;
  DataFileName parts;
  int64_t size = 0;
};

struct FileGroup {
  std::vector<GroupFile> bases;  // oldest first
  std::vector<GroupFile> logs;   // in the order that they apply
};

struct PartitionFiles {
  // Whether the directory is marked as a partition.
  bool has_metadata = false;
  std::map<std::string, FileGroup> groups;  // by file id

  // Passes over a name that is no data file's. Call sort() after the last.
  void add(const std::string& name, int64_t size);
  void sort();
};

// The directories that may be partitions, the table's own included, sorted.
std::vector<std::string> list_directories(const TableDirectory& table);
PartitionFiles list_partition(const TableDirectory& table, const std::string& partition);

// Removes a file, and the checksum that Hadoop keeps beside a local one.
void remove_with_checksum(Removals& removals, const std::string& path);
void remove_with_checksum(ObjectStore& store, const std::string& path);

}  // namespace limno::hudi
