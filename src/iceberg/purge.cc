#include "iceberg/purge.h"

#include "iceberg/deferred_files.h"
#include "iceberg/iceberg_table.h"
#include "iceberg/locations.h"
#include "iceberg/metadata_file.h"
#include "iceberg/path_operations.h"
#include "iceberg/reachable_files.h"
#include "iceberg/settings.h"
#include "iceberg/table_holders.h"
#include "model/mirror_files.h"
#include "storage/path.h"
#include "storage/requests.h"

namespace limno::iceberg {
namespace {

// Other tables of a catalog may have their metadata in the same directory.
std::vector<std::string> earlier_versions(ObjectStore& store, const TableState& table) {
  std::vector<std::string> paths;
  const std::string& current = table.metadata_file();
  store.list(std::string(parent_of(current)), Listing::shallow,
             [&](const ObjectInfo& file) { paths.push_back(file.path); });
  std::erase_if(paths, [&](const std::string& path) {
    if (!parse_metadata_name(path) || file_name_of(path) == file_name_of(current)) return true;
    try {
      return read_metadata_file(store, path).metadata->uuid != table.metadata()->uuid;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::corrupt) throw;
      return true;
    }
  });
  return paths;
}

}  // namespace

void check_purgeable(const TableState& table) {
  const std::optional<MirrorRole> role = mirror_role(table.metadata()->properties);
  // A former owner whose name was dropped can be reached only by its path.
  if (!role || !table.context().relocation.recorded.empty()) table.context().check_writable();
  check_not_mirrored(*table.context().store, table.metadata()->location, kFormatName, role);
  if (!role && !boolean_property(table.metadata()->properties, kGarbageCollectionProperty, true)) {
    fail(ErrorKind::invalid,
         "cannot purge {}: its property {} is false, so other tables may use its files",
         table.context().name, kGarbageCollectionProperty);
  }
}

void purge(const TableState& table) {
  const TableMetadata& metadata = *table.metadata();
  const std::optional<MirrorRole> role = mirror_role(metadata.properties);
  const auto own = only_own_files(table.context().store, metadata.location, kFormatName, role);
  ObjectStore& store = *own;
  const std::string real = real_location(metadata.location);
  // By name, so that no other spelling of a path hides that it is needed.
  NameSet held(*table.context().runtime);
  SnapshotWalk walk(*table.context().runtime);
  for_each_held_file(table, Holders::all_before_purge, walk,
                     [&](const std::string& path, StoredKind) { held.insert(file_name_of(path)); });
  Removals removals(store);
  const auto remove = [&](const std::string& path) {
    if (held.contains(file_name_of(path))) return;
    if (is_inside(path, metadata.location) || is_inside(path, real)) removals.add(path);
  };

  for_each_snapshot_file(table, remove);
  for (const DeferredList& list : deferred_lists(table)) {
    read_deferred(table, list, [&](const std::string& path, StoredKind) { remove(path); });
    removals.flush();
    remove(list.path);
  }
  for (const StatisticsFile& file : metadata.statistics) remove(file.path);
  for (const StatisticsFile& file : metadata.partition_statistics) remove(file.path);
  for (const MetadataLogEntry& entry : metadata.metadata_log) remove(entry.file);
  removals.flush();
  // A version too old for the log would otherwise become the current one.
  const std::optional<MetadataName> name = parse_metadata_name(table.metadata_file());
  if (name && name->style == MetadataName::Style::path) {
    for (const std::string& path : path_table_files(store, metadata.location)) remove(path);
  } else if (role) {
    for (const std::string& path : earlier_versions(store, table)) remove(path);
  }
  removals.flush();
  remove(table.metadata_file());
  removals.flush();
  if (role) forget_mirror(*table.context().store, metadata.location, kFormatName);
}

}  // namespace limno::iceberg
