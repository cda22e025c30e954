#include "iceberg/metadata_json.h"

#include <algorithm>

#include "base/error.h"
#include "base/error_context.h"
#include "iceberg/metadata_parts.h"
#include "iceberg/schema_json.h"
#include "iceberg/settings.h"

namespace limno::iceberg {
namespace {

// What writers before format version 3 put for "no current snapshot".
constexpr int64_t kNoSnapshot = -1;

SnapshotLogEntry read_snapshot_log_entry(Json json) {
  JsonMembers members(std::move(json), "snapshot-log");
  return {.timestamp_millis = members.required<int64_t>("timestamp-ms"),
          .snapshot_id = snapshot_id_from(members.take("snapshot-id"), "snapshot-id")};
}

MetadataLogEntry read_metadata_log_entry(Json json) {
  JsonMembers members(std::move(json), "metadata-log");
  return {.timestamp_millis = members.required<int64_t>("timestamp-ms"),
          .file = members.required<std::string>("metadata-file")};
}

void read_schemas(JsonMembers& members, TableMetadata& table, SchemaVersion (*read)(Json)) {
  Json deprecated = members.take("schema");
  table.schemas = members.list("schemas", read);
  if (table.schemas.empty()) {
    table.schemas.push_back(read(std::move(deprecated)));
    members.take("current-schema-id");
    table.current_schema_id = table.schemas.front().id;
  } else {
    table.current_schema_id = members.required<int32_t>("current-schema-id");
  }
  // A counter that lags would hand out an id twice, and old values would show in a new column.
  table.last_column_id = members.required<int32_t>("last-column-id");
  for (const SchemaVersion& version : table.schemas) {
    table.last_column_id = std::max(table.last_column_id, version.schema.highest_field_id());
  }
}

std::vector<PartitionField> read_partition_fields(Json json) {
  return read_spec({{"fields", json_as<Json::array_t>(std::move(json), "partition-spec")}})
      .spec.fields;
}

void read_specs(JsonMembers& members, TableMetadata& table) {
  Json deprecated = members.take("partition-spec");
  table.specs = members.list("partition-specs", [&](const Json& json) {
    auto [spec, verbatim] = read_spec(json);
    if (!verbatim.empty()) table.verbatim_specs.emplace(spec.id, std::move(verbatim));
    return spec;
  });
  if (table.specs.empty()) {
    table.default_spec_id = members.optional<int32_t>("default-spec-id").value_or(0);
    table.specs.push_back(
        {.id = table.default_spec_id, .fields = read_partition_fields(std::move(deprecated))});
  } else {
    table.default_spec_id = members.required<int32_t>("default-spec-id");
  }
  table.last_partition_id =
      std::max(table.last_partition_id, members.optional<int32_t>("last-partition-id").value_or(0));
  for (const PartitionSpec& spec : table.specs) {
    for (const PartitionField& field : spec.fields) {
      table.last_partition_id = std::max(table.last_partition_id, field.field_id);
    }
  }
}

void read_sort_orders(JsonMembers& members, TableMetadata& table) {
  table.sort_orders = members.list("sort-orders", [&](const Json& json) {
    auto [order, verbatim] = read_sort_order(json);
    if (!verbatim.empty()) table.verbatim_sort_orders.emplace(order.id, std::move(verbatim));
    return order;
  });
  table.default_sort_order_id = members.optional<int32_t>("default-sort-order-id").value_or(0);
  if (table.sort_orders.empty()) table.sort_orders.emplace_back();
}

void read_refs(JsonMembers& members, TableMetadata& table) {
  for (auto& [name, ref] : members.optional<Json::object_t>("refs").value_or(Json::object_t())) {
    table.refs.emplace(name, read_ref(std::move(ref)));
  }
  const int64_t current =
      optional_snapshot_id(members, "current-snapshot-id").value_or(kNoSnapshot);
  if (current != kNoSnapshot) {
    const auto main = table.refs.emplace(kMainBranch, SnapshotRef{.snapshot_id = current}).first;
    if (main->second.snapshot_id != current) {
      fail(ErrorKind::corrupt, "the current snapshot is {}, but the main branch is at {}", current,
           main->second.snapshot_id);
    }
  }
  for (const auto& [name, ref] : table.refs) {
    if (!table.find_snapshot(ref.snapshot_id)) {
      fail(ErrorKind::corrupt, "'{}' is at snapshot {}, which is missing", name, ref.snapshot_id);
    }
  }
}

void refuse_encryption(const TableMetadata& table) {
  const auto has_member = [](const std::string& extra, const char* key) {
    return !extra.empty() && !object_from(extra)[key].empty();
  };
  if (table.properties.contains(kEncryptionKeyProperty) ||
      has_member(table.extra, "encryption-keys") ||
      std::ranges::any_of(table.snapshots, [&](const SnapshotRecord& snapshot) {
        return has_member(snapshot.extra, "key-id");
      })) {
    fail(ErrorKind::unsupported, "table encryption is not supported");
  }
}

TableMetadata read_table(Json json, SchemaVersion (*schema_reader)(Json)) {
  JsonMembers members(std::move(json), "the table's metadata");
  TableMetadata table{.format_version = members.required<int32_t>("format-version")};
  if (table.format_version < 1 || table.format_version > kHighestFormatVersion) {
    fail(ErrorKind::unsupported, "Iceberg's format version {} is not supported; 1 to {} are",
         table.format_version, kHighestFormatVersion);
  }
  table.properties = read_properties(members, "properties");
  table.uuid = members.optional<std::string>("table-uuid").value_or("");
  table.location = members.required<std::string>("location");
  table.last_updated_millis = members.required<int64_t>("last-updated-ms");
  table.last_sequence_number = members.optional<int64_t>("last-sequence-number").value_or(0);
  table.next_row_id = table.format_version >= 3
                          ? members.required<int64_t>("next-row-id")
                          : members.optional<int64_t>("next-row-id").value_or(0);
  read_schemas(members, table, schema_reader);
  read_specs(members, table);
  read_sort_orders(members, table);
  table.snapshots = members.list("snapshots", read_snapshot);
  for (const SnapshotRecord& snapshot : table.snapshots) {
    table.last_sequence_number = std::max(table.last_sequence_number, snapshot.sequence_number);
  }
  read_refs(members, table);
  table.snapshot_log = members.list("snapshot-log", read_snapshot_log_entry);
  table.metadata_log = members.list("metadata-log", read_metadata_log_entry);
  table.statistics = members.list("statistics", read_statistics);
  table.partition_statistics = members.list("partition-statistics", read_statistics);
  table.extra = members.rest();

  // Each throws if its id leads nowhere, and here the error can name the file.
  table.current_schema();
  table.default_spec();
  table.default_sort_order();
  return table;
}

Json write_snapshot_log_entry(const SnapshotLogEntry& entry) {
  return {{"timestamp-ms", entry.timestamp_millis}, {"snapshot-id", entry.snapshot_id}};
}

Json write_metadata_log_entry(const MetadataLogEntry& entry) {
  return {{"timestamp-ms", entry.timestamp_millis}, {"metadata-file", entry.file}};
}

void write_layout(const TableMetadata& table, Json& json) {
  const auto verbatim = [](const std::map<int32_t, std::string>& texts, int32_t id) {
    return texts.contains(id) ? texts.at(id) : std::string();
  };
  json["schemas"] = array_of(table.schemas, write_carried_schema);
  json["current-schema-id"] = table.current_schema_id;
  json["partition-specs"] = array_of(table.specs, [&](const PartitionSpec& spec) {
    return write_spec(spec, verbatim(table.verbatim_specs, spec.id));
  });
  json["default-spec-id"] = table.default_spec_id;
  json["sort-orders"] = array_of(table.sort_orders, [&](const SortOrder& order) {
    return write_sort_order(order, verbatim(table.verbatim_sort_orders, order.id));
  });
  json["default-sort-order-id"] = table.default_sort_order_id;
  if (table.format_version == 1) {
    json["schema"] =
        write_schema({.id = table.current_schema_id, .schema = table.current_schema()});
    json["partition-spec"] = write_spec(table.default_spec())["fields"];
  }
}

Json write_current_snapshot_id(const TableMetadata& table) {
  if (const SnapshotRef* main = table.find_ref(kMainBranch)) return main->snapshot_id;
  return table.format_version >= 3 ? Json(nullptr) : Json(kNoSnapshot);
}

}  // namespace

TableMetadata parse_metadata(std::string_view json, std::string_view source) {
  return concerning(source, [&] {
    TableMetadata table = read_table(parse_json(json), read_schema);
    refuse_encryption(table);
    return table;
  });
}

TableMetadata parse_carried_metadata(std::string_view json, std::string_view source) {
  return concerning(source, [&] { return read_table(parse_json(json), read_carried_schema); });
}

std::string metadata_to_json(const TableMetadata& metadata) {
  Json json = object_from(metadata.extra);
  json["format-version"] = metadata.format_version;
  if (!metadata.uuid.empty()) json["table-uuid"] = metadata.uuid;
  json["location"] = metadata.location;
  if (metadata.format_version > 1) json["last-sequence-number"] = metadata.last_sequence_number;
  json["last-updated-ms"] = metadata.last_updated_millis;
  json["last-column-id"] = metadata.last_column_id;
  json["last-partition-id"] = metadata.last_partition_id;
  if (metadata.format_version >= 3) json["next-row-id"] = metadata.next_row_id;

  write_layout(metadata, json);
  json["properties"] = metadata.properties;

  json["snapshots"] = array_of(metadata.snapshots, [&](const SnapshotRecord& snapshot) {
    return write_snapshot(snapshot, metadata.format_version);
  });
  json["current-snapshot-id"] = write_current_snapshot_id(metadata);
  json["refs"] = Json::object();
  for (const auto& [name, ref] : metadata.refs) json["refs"][name] = write_ref(ref);
  json["snapshot-log"] = array_of(metadata.snapshot_log, write_snapshot_log_entry);
  json["metadata-log"] = array_of(metadata.metadata_log, write_metadata_log_entry);
  json["statistics"] = array_of(metadata.statistics, write_statistics);
  json["partition-statistics"] = array_of(metadata.partition_statistics, write_statistics);
  return dump_json(json);
}

std::string partition_fields_to_json(const PartitionSpec& spec) {
  return dump_json(write_spec(spec)["fields"]);
}

}  // namespace limno::iceberg
