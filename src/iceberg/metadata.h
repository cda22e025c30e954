#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/alteration.h"

// The contents of a metadata file, in the specification's words. Each `extra` is a JSON object of
// the attributes that limno only carries forward, or empty. Paths are as recorded, not relocated.
namespace limno::iceberg {

constexpr int32_t kDefaultFormatVersion = 2;
constexpr int32_t kHighestFormatVersion = 3;
constexpr FieldId kFirstPartitionFieldId = 1000;
constexpr std::string_view kMainBranch = "main";

struct SchemaVersion {
  int32_t id = 0;
  Schema schema;
  std::string extra;
  bool operator==(const SchemaVersion&) const = default;
};

struct SnapshotRecord {
  int64_t id = 0;
  std::optional<int64_t> parent_id;
  int64_t sequence_number = 0;
  int64_t timestamp_millis = 0;
  std::string manifest_list;           // empty if `manifests` stands in for it
  std::vector<std::string> manifests;  // version 1 only
  Properties summary;                  // "operation" included
  std::optional<int32_t> schema_id;
  std::optional<int64_t> first_row_id;  // version 3
  std::optional<int64_t> added_rows;    // version 3
  std::string extra;
  bool operator==(const SnapshotRecord&) const = default;
};

struct SnapshotRef {
  int64_t snapshot_id = 0;
  RefKind kind = RefKind::branch;
  std::optional<int64_t> max_ref_age_millis;
  std::optional<int64_t> min_snapshots_to_keep;
  std::optional<int64_t> max_snapshot_age_millis;
  std::string extra;
  bool operator==(const SnapshotRef&) const = default;
};

struct SnapshotLogEntry {
  int64_t timestamp_millis = 0;
  int64_t snapshot_id = 0;
  bool operator==(const SnapshotLogEntry&) const = default;
};

struct MetadataLogEntry {
  int64_t timestamp_millis = 0;
  std::string file;
  bool operator==(const MetadataLogEntry&) const = default;
};

struct StatisticsFile {
  int64_t snapshot_id = 0;
  std::string path;
  std::string extra;
  bool operator==(const StatisticsFile&) const = default;
};

struct TableMetadata {
  int32_t format_version = kDefaultFormatVersion;
  std::string uuid;  // version 1 may have none
  std::string location;
  int64_t last_sequence_number = 0;
  int64_t last_updated_millis = 0;
  FieldId last_column_id = 0;
  FieldId last_partition_id = kFirstPartitionFieldId - 1;
  int64_t next_row_id = 0;  // version 3

  std::vector<SchemaVersion> schemas;
  int32_t current_schema_id = 0;
  std::vector<PartitionSpec> specs;
  int32_t default_spec_id = 0;
  std::vector<SortOrder> sort_orders;
  int32_t default_sort_order_id = 0;
  // By id, the JSON of each spec and sort order that says more than limno's values can hold.
  std::map<int32_t, std::string> verbatim_specs;
  std::map<int32_t, std::string> verbatim_sort_orders;
  Properties properties;

  std::vector<SnapshotRecord> snapshots;
  // The current snapshot is that of "main", which is absent if there is none.
  std::map<std::string, SnapshotRef, std::less<>> refs;
  std::vector<SnapshotLogEntry> snapshot_log;
  std::vector<MetadataLogEntry> metadata_log;
  std::vector<StatisticsFile> statistics;
  std::vector<StatisticsFile> partition_statistics;
  std::string extra;

  // An id that the table lacks is a `corrupt` error.
  const Schema& schema(int32_t id) const;
  const PartitionSpec& spec(int32_t id) const;
  const SortOrder& sort_order(int32_t id) const;
  const Schema& current_schema() const { return schema(current_schema_id); }
  const PartitionSpec& default_spec() const { return spec(default_spec_id); }
  const SortOrder& default_sort_order() const { return sort_order(default_sort_order_id); }

  // Each is null if there is none.
  const SnapshotRecord* find_snapshot(int64_t id) const;
  const SnapshotRef* find_ref(std::string_view name) const;
  const SnapshotRecord* head(std::string_view ref) const;
  const SnapshotRecord* current_snapshot() const { return head(kMainBranch); }

  // The current schema if it has the field, or else the newest that does. Null if none does.
  const Schema* newest_schema_with(FieldId id) const;

  bool operator==(const TableMetadata&) const = default;
};

// Every field at any depth by its dotted name, which is how properties and specs refer to it.
std::map<std::string, FieldId, std::less<>> ids_by_full_name(const Schema& schema);

// `snapshot` itself, its parent and so on, as far as they have not expired. Empty for null.
std::vector<const SnapshotRecord*> ancestry(const TableMetadata& metadata,
                                            const SnapshotRecord* snapshot);
// A snapshot counts as its own ancestor.
bool is_ancestor(const TableMetadata& metadata, int64_t ancestor_id, int64_t descendant_id);

// Null only for the latest version, or "main", of a table with no current snapshot. An unknown
// version is a `not_found` error that names `table_name`.
const SnapshotRecord* resolve(const TableMetadata& metadata, const AsOf& as_of,
                              std::string_view table_name);
// The current schema for the latest version and for a branch; otherwise the snapshot's own.
const Schema& schema_as_of(const TableMetadata& metadata, const AsOf& as_of,
                           std::string_view table_name);

}  // namespace limno::iceberg
