#include "iceberg/metadata.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/time.h"
#include "model/value_text.h"

namespace limno::iceberg {
namespace {

template <typename Item>
const Item& by_id(const std::vector<Item>& items, int32_t id, std::string_view what) {
  const auto found = std::ranges::find(items, id, &Item::id);
  if (found == items.end()) {
    fail(ErrorKind::corrupt, "the table's metadata has no {} with id {}", what, id);
  }
  return *found;
}

void index_names(const std::vector<Field>& fields, const std::string& prefix,
                 std::map<std::string, FieldId, std::less<>>& ids) {
  for (const Field& field : fields) {
    ids.emplace(prefix + field.name, field.id);
    index_names(field.type.children, prefix + field.name + ".", ids);
  }
}

const SnapshotRecord* resolve_version(const TableMetadata& metadata, int64_t version,
                                      std::string_view table_name) {
  if (const SnapshotRecord* snapshot = metadata.find_snapshot(version)) return snapshot;
  // Every snapshot of format version 1 has the sequence number 0, so that names none of them.
  const auto found =
      std::ranges::find(metadata.snapshots, version, &SnapshotRecord::sequence_number);
  if (version == 0 || found == metadata.snapshots.end()) {
    fail(ErrorKind::not_found, "{} has no snapshot with the id or sequence number {}", table_name,
         version);
  }
  return &*found;
}

const SnapshotRecord* resolve_time(const TableMetadata& metadata, int64_t micros,
                                   std::string_view table_name) {
  const auto millis = floor_div<int64_t>(micros, 1000);
  const SnapshotLogEntry* current = nullptr;
  for (const SnapshotLogEntry& entry : metadata.snapshot_log) {
    if (entry.timestamp_millis <= millis) current = &entry;
  }
  const SnapshotRecord* snapshot = current ? metadata.find_snapshot(current->snapshot_id) : nullptr;
  if (!snapshot) {
    fail(ErrorKind::not_found, "{} has no snapshot as old as {}", table_name,
         format_value(Value(micros), Type::of(TypeId::timestamptz)));
  }
  return snapshot;
}

const SnapshotRecord* resolve_ref(const TableMetadata& metadata, std::string_view name,
                                  std::string_view table_name) {
  const SnapshotRecord* snapshot = metadata.head(name);
  if (!snapshot && name != kMainBranch) {
    fail(ErrorKind::not_found, "{} has no branch or tag '{}'", table_name, name);
  }
  return snapshot;
}

}  // namespace

const Schema& TableMetadata::schema(int32_t id) const {
  return by_id(schemas, id, "schema").schema;
}

const PartitionSpec& TableMetadata::spec(int32_t id) const {
  return by_id(specs, id, "partition spec");
}

const SortOrder& TableMetadata::sort_order(int32_t id) const {
  return by_id(sort_orders, id, "sort order");
}

const SnapshotRecord* TableMetadata::find_snapshot(int64_t id) const {
  // The newest are asked for most.
  const auto found = std::find_if(snapshots.rbegin(), snapshots.rend(),
                                  [id](const SnapshotRecord& record) { return record.id == id; });
  return found == snapshots.rend() ? nullptr : &*found;
}

const SnapshotRef* TableMetadata::find_ref(std::string_view name) const {
  const auto found = refs.find(name);
  return found == refs.end() ? nullptr : &found->second;
}

const SnapshotRecord* TableMetadata::head(std::string_view ref) const {
  const SnapshotRef* found = find_ref(ref);
  return found ? find_snapshot(found->snapshot_id) : nullptr;
}

const Schema* TableMetadata::newest_schema_with(FieldId id) const {
  if (current_schema().find(id)) return &current_schema();
  const SchemaVersion* newest = nullptr;
  for (const SchemaVersion& version : schemas) {
    if ((!newest || version.id > newest->id) && version.schema.find(id)) newest = &version;
  }
  return newest ? &newest->schema : nullptr;
}

std::map<std::string, FieldId, std::less<>> ids_by_full_name(const Schema& schema) {
  std::map<std::string, FieldId, std::less<>> ids;
  index_names(schema.fields, "", ids);
  return ids;
}

std::vector<const SnapshotRecord*> ancestry(const TableMetadata& metadata,
                                            const SnapshotRecord* snapshot) {
  if (!snapshot) return {};
  std::unordered_map<int64_t, const SnapshotRecord*> unvisited;
  for (const SnapshotRecord& record : metadata.snapshots) unvisited.emplace(record.id, &record);

  std::vector<const SnapshotRecord*> line = {snapshot};
  while (const std::optional<int64_t> parent_id = line.back()->parent_id) {
    // Forgetting each one visited ends the walk even if damage has made a cycle.
    unvisited.erase(line.back()->id);
    const auto parent = unvisited.find(*parent_id);
    if (parent == unvisited.end()) break;
    line.push_back(parent->second);
  }
  return line;
}

bool is_ancestor(const TableMetadata& metadata, int64_t ancestor_id, int64_t descendant_id) {
  return std::ranges::any_of(
      ancestry(metadata, metadata.find_snapshot(descendant_id)),
      [&](const SnapshotRecord* snapshot) { return snapshot->id == ancestor_id; });
}

const SnapshotRecord* resolve(const TableMetadata& metadata, const AsOf& as_of,
                              std::string_view table_name) {
  if (!as_of.name.empty() && metadata.find_ref(as_of.name)) {
    return resolve_ref(metadata, as_of.name, table_name);
  }
  switch (as_of.kind) {
    case AsOf::Kind::version:
      return resolve_version(metadata, as_of.number, table_name);
    case AsOf::Kind::timestamp:
      return resolve_time(metadata, as_of.number, table_name);
    case AsOf::Kind::ref:
      return resolve_ref(metadata, as_of.name, table_name);
    case AsOf::Kind::latest:
      break;
  }
  return metadata.current_snapshot();
}

const Schema& schema_as_of(const TableMetadata& metadata, const AsOf& as_of,
                           std::string_view table_name) {
  const SnapshotRecord* snapshot = resolve(metadata, as_of, table_name);
  const SnapshotRef* ref = as_of.name.empty() ? nullptr : metadata.find_ref(as_of.name);
  const bool moves_on = as_of.kind == AsOf::Kind::latest || (ref && ref->kind == RefKind::branch);
  if (moves_on || !snapshot || !snapshot->schema_id) return metadata.current_schema();
  return metadata.schema(*snapshot->schema_id);
}

}  // namespace limno::iceberg
