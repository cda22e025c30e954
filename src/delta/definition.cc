#include "delta/definition.h"

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "delta/domains.h"
#include "delta/indexed_columns.h"
#include "delta/properties.h"
#include "delta/protocol.h"
#include "delta/row_rules.h"
#include "delta/row_tracking.h"
#include "delta/schema_json.h"

namespace limno::delta {
namespace {

// The features that a header's properties, domains and schema use.
Features features_used(const Header& header, const Schema& schema) {
  const Properties& configuration = header.metadata.configuration;
  Features features;
  const auto use_if = [&](bool condition, std::string_view name) {
    if (condition) features.emplace(name);
  };
  const auto is = [&](std::string_view key, std::string_view value) {
    return equal_ignoring_case(trim(text_property(configuration, key, "")), value);
  };
  use_if(is(property::kAppendOnly, "true"), feature::kAppendOnly);
  use_if(is(property::kChangeDataFeed, "true"), feature::kChangeDataFeed);
  use_if(is(property::kDeletionVectors, "true"), feature::kDeletionVectors);
  use_if(is(property::kTypeWidening, "true"), feature::kTypeWidening);
  use_if(is(property::kRowTracking, "true"), feature::kRowTracking);
  use_if(is(property::kInCommitTimestamps, "true"), feature::kInCommitTimestamp);
  use_if(is(property::kCheckpointPolicy, "v2"), feature::kV2Checkpoint);
  use_if(is(property::kColumnMapping, "name") || is(property::kColumnMapping, "id"),
         feature::kColumnMapping);
  use_if(header.domains.contains(kClusteringDomain), feature::kClustering);
  for (const auto& [key, value] : configuration) {
    use_if(key.starts_with(property::kConstraintPrefix), feature::kCheckConstraints);
  }
  const auto visit_struct = [&](std::span<const Field> fields) {
    for (const Field& field : fields) use_if(field.required, feature::kInvariants);
  };
  visit_struct(schema.fields);
  for_each_field(schema.fields, [&](const Field& field) {
    if (field.type.id == TypeId::structure) visit_struct(field.type.children);
    use_if(field.type.id == TypeId::timestamp, feature::kTimestampNtz);
    use_if(annotation(field, kGenerationKey).has_value(), feature::kGeneratedColumns);
  });
  return features;
}

void check_reserved_names(const Header& header, const Columns& columns) {
  std::vector<std::string> names;
  if (header.is_enabled(feature::kChangeDataFeed, property::kChangeDataFeed)) {
    names = {"_change_type", "_commit_version", "_commit_timestamp"};
  }
  for (const std::string& name : names) {
    if (!index_of(columns.schema.fields, name)) continue;
    fail(ErrorKind::invalid, "the change data feed needs the column name {} for itself", name);
  }
  for (const Field& hidden : row_tracking_columns(header)) {
    if (!index_of(columns.physical.fields, hidden.name)) continue;
    fail(ErrorKind::invalid, "row tracking needs the column name {} for itself", hidden.name);
  }
}

void check_sound(const Header& header) {
  const Columns columns = read_columns(header.protocol, header.metadata);
  validate(columns.schema);
  if (columns.partition_columns.size() == columns.schema.fields.size()) {
    fail(ErrorKind::invalid, "a Delta table needs a column that it is not partitioned by");
  }
  read_settings(header.metadata.configuration);
  indexed_columns(header.metadata.configuration, columns);
  check_clustering(header, columns);
  check_reserved_names(header, columns);
  if (header.is_enabled(feature::kRowTracking, property::kRowTracking) &&
      header.is_enabled(feature::kRowTracking, property::kRowTrackingSuspended)) {
    fail(ErrorKind::invalid, "{} and {} cannot both be true", property::kRowTracking,
         property::kRowTrackingSuspended);
  }
}

Names partition_names(const TableDefinition& definition) {
  Names names;
  for (const PartitionTerm& term : definition.partitioning) {
    const Field& field = definition.schema.field(term.source);
    if (term.transform != Transform() || !(term.name.empty() || term.name == field.name)) {
      fail(ErrorKind::unsupported,
           "Delta partitions by plain columns, not by {} of {}; partition by a generated column",
           term.transform.name(), field.name);
    }
    if (term.source.size() > 1 || field.type.is_nested() || field.type.id == TypeId::unknown) {
      fail(ErrorKind::invalid,
           "cannot partition by {}: it is not a top-level column of a plain type",
           join(term.source, "."));
    }
    if (std::ranges::count(names, field.name) > 0) {
      fail(ErrorKind::invalid, "the table is partitioned by {} twice", field.name);
    }
    names.push_back(field.name);
  }
  return names;
}

// What outlives a table's definition.
Header inherited_from(const TableVersion& old) {
  const Metadata& metadata = old.header.metadata;
  Header header{old.header.protocol,
                {.id = metadata.id, .name = metadata.name, .created_time = metadata.created_time},
                old.header.domains};
  if (old.columns.mapping != ColumnMapping::none) {
    header.metadata.configuration.insert(*metadata.configuration.find(property::kColumnMapping));
  }
  for (const auto& entry : metadata.configuration) {
    if (is_internal(entry.first) || std::ranges::count(property::kRetention, entry.first) > 0) {
      header.metadata.configuration.insert(entry);
    }
  }
  return header;
}

// A constraint given as a property is in Spark's SQL already. An empty table needs no check of it.
Properties take_constraint_properties(Properties properties, Header& header) {
  std::erase_if(properties, [&](const auto& entry) {
    const std::string key = stored_key(entry.first);
    if (key.starts_with(property::kConstraintPrefix))
      header.metadata.configuration[key] = entry.second;
    return key.starts_with(property::kConstraintPrefix);
  });
  return properties;
}

void store_schema(Header& header, Schema schema, bool is_mapped, bool keep_names) {
  if (is_mapped) map_new_columns(schema, header.metadata.configuration, keep_names);
  header.metadata.schema_string = format_schema(schema);
}

}  // namespace

TableDefinition describe(const TableVersion& version) {
  const Header& header = version.header;
  const Columns& columns = version.columns;
  TableDefinition definition{.schema = shown_schema(columns),
                             .location = version.table.location,
                             .constraints = shown_constraints(header, columns.schema)};
  for (const size_t position : columns.partition_columns) {
    definition.partitioning.push_back({.source = {columns.schema.fields[position].name}});
  }
  for (const FieldId id : clustering_ids(header, columns)) {
    definition.clustering.push_back(path_of(columns.schema, id));
  }
  Properties& properties = definition.properties;
  for (const auto& [key, value] : header.metadata.configuration) {
    if (!is_internal(key) && !key.starts_with(property::kConstraintPrefix)) properties[key] = value;
  }
  if (header.metadata.description)
    properties.emplace(property::kComment, *header.metadata.description);
  properties[std::string(property::kReaderVersion)] =
      std::to_string(header.protocol.reader_version);
  properties[std::string(property::kWriterVersion)] =
      std::to_string(header.protocol.writer_version);
  for (const std::string& name : header.protocol.writer_features.value_or(Names())) {
    properties[std::string(property::kFeaturePrefix) + name] = "supported";
  }
  return definition;
}

Header new_header(const TableDefinition& definition, const TableVersion* old) {
  Schema schema = definition.schema;
  validate(schema);
  if (!schema.identifier_fields.empty()) {
    fail(ErrorKind::unsupported, "a Delta table cannot have a PRIMARY KEY");
  }
  for (Field& field : schema.fields) admit_column(field);
  store_generation_expressions(schema);

  // With the highest versions and no features, the protocol collects those that are asked for.
  const Protocol open{3, 7, Names(), Names()};
  Header header = old != nullptr
                      ? inherited_from(*old)
                      : Header{open, {.id = random_uuid(), .created_time = now_millis()}};
  set_properties(header, take_constraint_properties(definition.properties, header));
  for (const Constraint& constraint : definition.constraints)
    add_constraint(header, schema, constraint);
  header.metadata.partition_columns = partition_names(definition);
  const bool is_mapped = column_mapping_of(header.metadata.configuration) != ColumnMapping::none;
  store_schema(header, schema, is_mapped, false);
  header.protocol = with_features(header.protocol, features_used(header, schema));
  set_clustering(
      header, read_columns(header.protocol, header.metadata),
      definition.clustering.empty() ? as_clustering(definition.sort_order) : definition.clustering);
  header.protocol = with_features(header.protocol, features_used(header, schema));
  if (old == nullptr) {
    Properties asked;
    for (const auto& [key, value] : definition.properties) asked[stored_key(key)] = value;
    header.protocol = new_protocol(integer_property(asked, property::kReaderVersion, 1, 1),
                                   integer_property(asked, property::kWriterVersion, 1, 1),
                                   features_of(header.protocol));
  }
  name_row_tracking_columns(header);
  check_sound(header);
  return header;
}

void set_properties(Header& header, const Properties& properties) {
  Properties versions;
  Features features;
  for (const auto& [given, value] : properties) {
    const std::string key = stored_key(given);
    check_settable(key, value);
    if (key == property::kComment) {
      header.metadata.description = value;
    } else if (key == property::kReaderVersion || key == property::kWriterVersion) {
      versions[key] = value;
    } else if (key.starts_with(property::kFeaturePrefix)) {
      features.insert(key.substr(property::kFeaturePrefix.size()));
    } else {
      header.metadata.configuration[key] = value;
    }
  }
  header.protocol = with_features(
      with_versions(header.protocol, integer_property(versions, property::kReaderVersion, 1, 1),
                    integer_property(versions, property::kWriterVersion, 1, 1)),
      features);
}

void unset_properties(Header& header, std::span<const std::string> keys) {
  for (const std::string& given : keys) {
    const std::string key = stored_key(given);
    if (is_internal(key) || key.starts_with(property::kFeaturePrefix) ||
        key == property::kReaderVersion || key == property::kWriterVersion) {
      fail(ErrorKind::invalid, "the table property {} cannot be unset", key);
    }
    if (key == property::kComment) header.metadata.description.reset();
    header.metadata.configuration.erase(key);
  }
}

void admit_column(Field& field) {
  if (!field.initial_default.is_null() || !field.write_default.is_null()) {
    fail(ErrorKind::unsupported,
         "column {}: a DEFAULT needs the feature {}, which is not supported", field.name,
         feature::kColumnDefaults);
  }
  field.extra.clear();
  for (Field& child : field.type.children) admit_column(child);
}

void settle(Header& header, Schema schema, const Header& before) {
  const Columns old = read_columns(before.protocol, before.metadata);
  // A property that the protocol has left without effect stays so.
  Features needed = features_used(header, schema);
  for (const std::string& name : features_used(before, old.schema)) needed.erase(name);
  header.protocol = with_features(header.protocol, needed);

  const ColumnMapping mapping = supports(header.protocol, feature::kColumnMapping)
                                    ? column_mapping_of(header.metadata.configuration)
                                    : ColumnMapping::none;
  const bool starts_mapping = old.mapping == ColumnMapping::none && mapping == ColumnMapping::name;
  if (mapping != old.mapping && !starts_mapping) {
    fail(ErrorKind::unsupported, "{} can only change from none to name", property::kColumnMapping);
  }
  if (starts_mapping || schema != old.schema) {
    store_schema(header, std::move(schema), mapping != ColumnMapping::none, starts_mapping);
  }
  name_row_tracking_columns(header);
  check_sound(header);
}

}  // namespace limno::delta
