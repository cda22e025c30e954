#include "delta/restore.h"

#include <algorithm>
#include <unordered_map>

#include "delta/deletion_vectors.h"
#include "delta/domains.h"
#include "delta/history.h"
#include "delta/mirror.h"
#include "delta/paths.h"
#include "delta/properties.h"
#include "delta/protocol.h"
#include "delta/replay.h"
#include "delta/upkeep.h"

namespace limno::delta {
namespace {

Header restored_header(const Header& current, const TableVersion& target) {
  Header header{with_features(current.protocol, features_of(target.header.protocol)),
                target.header.metadata, current.domains};
  // That version may date from when the table was a mirror.
  set_role_in(header, mirror_role(current.metadata.configuration));
  // An id that was given out stays taken.
  const Properties& now = current.metadata.configuration;
  Properties& configuration = header.metadata.configuration;
  if (const int64_t highest = integer_property(now, property::kMaxColumnId, 0);
      highest > integer_property(configuration, property::kMaxColumnId, 0)) {
    configuration[std::string(property::kMaxColumnId)] = std::to_string(highest);
  }
  for (const auto& [key, value] : now) {
    if (std::ranges::count(property::kRetention, key) > 0) configuration[key] = value;
  }
  // The protocol may since have given effect to a property that had none.
  if (target.columns.mapping == ColumnMapping::none) {
    configuration.erase(std::string(property::kColumnMapping));
  }
  if (clustering_columns(target.header.domains) != clustering_columns(current.domains)) {
    set_clustering_columns(header.domains, clustering_columns(target.header.domains));
  }
  if (supports(header.protocol, feature::kClustering) &&
      !header.metadata.partition_columns.empty()) {
    fail(ErrorKind::invalid,
         "cannot restore version {}: it is partitioned, and the table is now clustered",
         target.number);
  }
  return header;
}

void check_present(const TableVersion& target, const AddFile& file) {
  const TableContext& table = target.table;
  const auto check = [&](const std::string& path) {
    if (path.empty() || table.store->stat(path)) return;
    fail(ErrorKind::not_found, "cannot restore version {}: its file {} is gone", target.number,
         path);
  };
  check(resolve_uri(table.location, file.path));
  if (file.vector) check(locate_vector(table.location, *file.vector).path);
}

}  // namespace

Commit restore_commit(const VersionPtr& current, const AsOf& as_of) {
  const VersionPtr target = resolve(current, as_of);
  check_writable(target->header.protocol);
  check_not_being_vacuumed(*current, target->number);
  const std::string& location = current->table.location;
  std::unordered_map<std::string, RemoveFile> present;
  replay(*current, {.stats_for = std::vector<FieldId>(), .live = [&](const AddFile& file) {
                      present.emplace(file_key(location, file.path), removal_of(file));
                    }});

  Commit commit{.info = {.operation = "RESTORE",
                         .parameters = {{"version", std::to_string(target->number)}},
                         .read_version = current->number,
                         .is_blind_append = false},
                .header = restored_header(current->header, *target)};
  const auto bring_back = [&](AddFile&& file) {
    const auto now = present.find(file_key(location, file.path));
    if (now != present.end()) {
      if (unique_id(now->second.vector) == unique_id(file.vector)) {
        present.erase(now);
        return;
      }
      if (!file.base_row_id) {
        file.base_row_id = now->second.base_row_id;
        file.default_row_commit_version = now->second.default_row_commit_version;
      }
    }
    check_present(*target, file);
    file.data_change = true;
    commit.adds.push_back(std::move(file));
  };
  replay(*target, {.live = bring_back});
  std::ranges::reverse(commit.adds);
  for (auto& [key, file] : present) commit.removes.push_back(std::move(file));
  commit.info.metrics = {{"numRestoredFiles", std::to_string(commit.adds.size())},
                         {"numRemovedFiles", std::to_string(commit.removes.size())}};
  return commit;
}

}  // namespace limno::delta
