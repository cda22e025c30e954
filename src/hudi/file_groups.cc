#include "hudi/file_groups.h"

#include <algorithm>
#include <tuple>

#include "base/format.h"
#include "storage/directories.h"

namespace limno::hudi {
namespace {

// Links can make a cycle.
constexpr int kDeepest = 32;

bool is_older(const GroupFile& a, const GroupFile& b) {
  return std::tie(a.parts.instant, a.parts.log_version, a.parts.write_token, a.name) <
         std::tie(b.parts.instant, b.parts.log_version, b.parts.write_token, b.name);
}

}  // namespace

void PartitionFiles::add(const std::string& name, int64_t size) {
  const auto parts = parse_file_name(name);
  if (!parts) return;
  FileGroup& group = groups[parts->file_id];
  (parts->is_log() ? group.logs : group.bases).push_back({name, *parts, size});
}

void PartitionFiles::sort() {
  for (auto& [file_id, group] : groups) {
    std::ranges::sort(group.bases, is_older);
    std::ranges::sort(group.logs, is_older);
  }
}

std::vector<std::string> list_directories(const TableDirectory& table) {
  std::vector<std::string> found;
  std::vector<std::string> level{""};
  for (int depth = 0; depth <= kDeepest && !level.empty(); ++depth) {
    std::vector<std::vector<std::string>> names(level.size());
    overlap_requests(table.location, level.size(), [&](size_t i) {
      names[i] = table.store->list_directories(data_path(table.location, level[i]));
    });
    std::vector<std::string> below;
    for (size_t i = 0; i < level.size(); ++i) {
      const bool is_another_table = depth > 0 && std::ranges::count(names[i], ".hoodie") > 0;
      if (is_another_table) continue;
      found.push_back(level[i]);
      for (const std::string& name : names[i]) {
        if (!name.starts_with(".hoodie")) below.push_back(join_path(level[i], name));
      }
    }
    level = std::move(below);
  }
  std::ranges::sort(found);
  return found;
}

PartitionFiles list_partition(const TableDirectory& table, const std::string& partition) {
  PartitionFiles files;
  table.store->list(data_path(table.location, partition), Listing::shallow,
                    [&](const ObjectInfo& object) {
                      const std::string name(file_name_of(object.path));
                      if (name.starts_with(kPartitionMetadata)) files.has_metadata = true;
                      files.add(name, object.size);
                    });
  files.sort();
  return files;
}

void remove_with_checksum(Removals& removals, const std::string& path) {
  removals.add(path);
  if (!is_local(path)) return;
  removals.add(join_path(parent_of(path), formatted(".{}.crc", file_name_of(path))));
}

void remove_with_checksum(ObjectStore& store, const std::string& path) {
  Removals removals(store);
  remove_with_checksum(removals, path);
  removals.flush();
}

}  // namespace limno::hudi
