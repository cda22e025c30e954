#include "hudi/definition.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "base/text.h"
#include "codec/avro_schema.h"
#include "hudi/key_generator.h"
#include "hudi/merge_columns.h"
#include "hudi/metadata/definitions.h"
#include "hudi/settings.h"
#include "model/row_order.h"

namespace limno::hudi {
namespace {

constexpr const char* kDatabaseKey = "hoodie.database.name";
constexpr const char* kClusteringKey = "limno.v1.clustering.columns";

// What follows from the definition, and is neither shown nor taken as given.
constexpr std::array<std::string_view, 24> kDerivedKeys{
    kVersionKey,
    kTypeKey,
    kCreateSchemaKey,
    kKeyFieldsKey,
    kPartitionFieldsKey,
    kPrecombineKey,
    kOrderingFieldsKey,
    kMergeModeKey,
    kPayloadKey,
    kStrategyKey,
    kOldStrategyKey,
    kGeneratorClassKey,
    kGeneratorTypeKey,
    kReplacedAtKey,
    kClusteringKey,
    "hoodie.table.checksum",
    "hoodie.table.initial.version",
    "hoodie.table.format",
    "hoodie.table.index.defs.path",
    "hoodie.timeline.layout.version",
    "hoodie.timeline.path",
    "hoodie.timeline.history.path",
    "hoodie.archivelog.folder",
    "hoodie.datasource.write.drop.partition.columns"};

bool is_derived(std::string_view key) {
  return std::ranges::count(kDerivedKeys, key) > 0 || key.starts_with("hoodie.table.metadata.");
}

// Each property under the name that hoodie.properties has for it.
std::string stored_name(const std::string& key) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 13> kAliases{{
      {"type", kTypeKey},
      {"hoodie.datasource.write.table.type", kTypeKey},
      {"primaryKey", kKeyFieldsKey},
      {"hoodie.datasource.write.recordkey.field", kKeyFieldsKey},
      {"preCombineField", kOrderingFieldsKey},
      {"orderingFields", kOrderingFieldsKey},
      {"hoodie.datasource.write.precombine.field", kOrderingFieldsKey},
      {kPrecombineKey, kOrderingFieldsKey},
      {"payloadClass", kPayloadKey},
      {"hoodie.datasource.write.payload.class", kPayloadKey},
      {"recordMergeMode", kMergeModeKey},
      {"hoodie.write.record.merge.mode", kMergeModeKey},
      {"hoodie.datasource.write.keygenerator.class", kGeneratorClassKey},
  }};
  for (const auto& [alias, name] : kAliases) {
    if (equal_ignoring_case(key, alias)) return std::string(name);
  }
  return key;
}

// As the schema spells them, which Hudi insists on.
std::string spelled_fields(const Schema& schema, const std::vector<std::string>& names,
                           std::string_view role) {
  std::vector<std::string> spelled;
  for (const std::string& name : names) {
    std::string full = schema.full_name(named_field(schema, name, role).id);
    if (std::ranges::count(spelled, full) > 0) {
      fail(ErrorKind::invalid, "the {} {} is named twice", role, name);
    }
    spelled.push_back(std::move(full));
  }
  return join(spelled, ",");
}

std::vector<std::string> partition_fields(const TableDefinition& definition) {
  std::vector<std::string> names;
  for (const PartitionTerm& term : definition.partitioning) {
    if (term.transform.kind != Transform::Kind::identity) {
      fail(ErrorKind::unsupported,
           "Hudi partitions by columns, not by {}; see its timestamp key generator and its bucket "
           "index",
           term.transform.name());
    }
    names.push_back(join(term.source, "."));
  }
  return names;
}

// What the definition says, as far as parse_config() must know it.
Properties stated_properties(const TableDefinition& definition, const Schema& schema,
                             const TableConfig* replaced) {
  Properties properties;
  for (const auto& [key, value] : definition.properties) properties[stored_name(key)] = value;
  const std::string type = to_lower(text_property(properties, kTypeKey, "cow"));
  if (type != "cow" && type != "mor" && type != "copy_on_write" && type != "merge_on_read") {
    fail(ErrorKind::invalid, "the table property type is '{}', but must be cow or mor", type);
  }
  properties[kTypeKey] = type.starts_with('m') ? "MERGE_ON_READ" : "COPY_ON_WRITE";
  const int64_t version = integer_property(
      properties, kWriteVersionKey,
      integer_property(properties, kVersionKey, replaced != nullptr ? replaced->version : 6));
  if (replaced != nullptr && version != replaced->version) {
    fail(ErrorKind::unsupported, "it has table version {}, which cannot change", replaced->version);
  }
  properties[kVersionKey] = properties[kWriteVersionKey] = std::to_string(version);

  std::vector<std::string> keys = field_list(text_property(properties, kKeyFieldsKey, ""));
  if (keys.empty()) {
    for (const FieldId id : definition.schema.identifier_fields) {
      keys.push_back(definition.schema.full_name(id));
    }
  }
  properties[kKeyFieldsKey] = spelled_fields(schema, keys, "primary key field");
  properties[kOrderingFieldsKey] = spelled_fields(
      schema, field_list(text_property(properties, kOrderingFieldsKey, "")), "ordering field");
  properties[kPartitionFieldsKey] =
      spelled_fields(schema, partition_fields(definition), "partition field");
  return properties;
}

void check_combination(const TableConfig& config) {
  const Properties& stated = config.properties;
  if (config.ordering_fields.size() > 1 && config.version < 9) {
    fail(ErrorKind::unsupported, "several ordering fields need table version 9");
  }
  if (config.ordering_fields.empty() &&
      equal_ignoring_case(text_property(stated, kMergeModeKey, ""), "EVENT_TIME_ORDERING")) {
    fail(ErrorKind::invalid, "EVENT_TIME_ORDERING needs a preCombineField");
  }
  const size_t partitions = field_list(stated.at(kPartitionFieldsKey)).size();
  const bool takes_one =
      config.generator == GeneratorKind::simple || config.generator == GeneratorKind::timestamp;
  if ((takes_one && (partitions != 1 || config.key_fields.size() > 1)) ||
      (config.generator == GeneratorKind::non_partitioned && partitions > 0)) {
    fail(ErrorKind::invalid, "{} does not fit the table's primary key and partition columns",
         generator_class(config.generator));
  }
  for (const metadata::IndexKind& kind : metadata::kIndexKinds) {
    const bool is_wanted = boolean_property(stated, kind.option, false);
    if ((is_wanted || metadata::upserts_by_record_index(config)) &&
        !boolean_property(stated, metadata::kFiles.option, true)) {
      fail(ErrorKind::invalid, "its indexes need a metadata table, but {} is false",
           metadata::kFiles.option);
    }
  }
}

// The keys that each version of Hudi expects.
Properties stored_properties(const TableConfig& config) {
  Properties properties = config.properties;
  std::erase_if(properties, [](const auto& entry) { return is_derived(entry.first); });
  for (const char* key : {kVersionKey, kTypeKey, kKeyFieldsKey, kPartitionFieldsKey}) {
    if (!config.properties.at(key).empty()) properties[key] = config.properties.at(key);
  }
  if (!config.ordering_fields.empty()) {
    properties[config.version < 9 ? kPrecombineKey : kOrderingFieldsKey] =
        join(config.ordering_fields, ",");
  }
  if (config.version < 9) {
    properties[kPayloadKey] = config.event_time ? kEventTimePayload : kCommitTimePayload;
  }
  if (config.version == 6) {
    properties.insert({{kOldStrategyKey, kEventTimeStrategy},
                       {kGeneratorClassKey, generator_class(config.generator)},
                       {"hoodie.timeline.layout.version", "1"}});
  } else {
    properties.insert(
        {{kMergeModeKey, config.event_time ? "EVENT_TIME_ORDERING" : "COMMIT_TIME_ORDERING"},
         {kGeneratorTypeKey, generator_type(config.generator)},
         {"hoodie.timeline.layout.version", "2"},
         {"hoodie.timeline.path", "timeline"},
         {"hoodie.timeline.history.path", "history"},
         {"hoodie.table.initial.version", std::to_string(config.version)}});
  }
  if (config.version == 8) {
    properties[kStrategyKey] = config.event_time ? kEventTimeStrategy : kCommitTimeStrategy;
  }
  if (config.version == 9) properties["hoodie.table.format"] = "native";
  properties.insert({{"hoodie.archivelog.folder", "archived"},
                     {"hoodie.datasource.write.drop.partition.columns", "false"}});
  return properties;
}

// Spark takes a table's properties as its default options. With these, it neither upgrades the
// table nor drops the record index that the table upserts by.
void add_defaults(Properties& properties, const TableConfig& config) {
  const bool formats_paths = config.generator == GeneratorKind::timestamp;
  properties.insert({{kHiveStyleKey, formats_paths ? "false" : "true"},
                     {kUrlEncodeKey, formats_paths ? "false" : "true"},
                     {"hoodie.write.auto.upgrade", "false"}});
  if (metadata::upserts_by_record_index(config)) properties[metadata::kRecordIndex.option] = "true";
  if (config.generator == GeneratorKind::complex && config.key_fields.size() == 1) {
    properties.emplace("hoodie.write.complex.keygen.validation.enable", "false");
  }
}

// Other writers go on taking the table's lock, and its history is kept as long as it was.
void inherit_options(Properties& properties, const Properties& replaced) {
  constexpr std::string_view kCleanFamily = "hoodie.clean.";
  constexpr std::string_view kOldCleanFamily = "hoodie.cleaner.";
  for (const std::string_view family : std::initializer_list<std::string_view>{
           kCleanFamily, kOldCleanFamily, "hoodie.keep.", "hoodie.archive.", "hoodie.write.lock.",
           "hoodie.write.concurrency."}) {
    for (const auto& [key, value] : replaced) {
      if (!key.starts_with(family)) continue;
      // The newer name would overrule the older one that the definition gives.
      const std::string old_name = formatted("{}{}", kOldCleanFamily, key.substr(family.size()));
      if (family != kCleanFamily || !properties.contains(old_name)) properties.emplace(key, value);
    }
  }
}

std::string table_name_of(const TableDirectory& directory) {
  const std::string& name = directory.table_name;
  const std::string last = avro::sanitize_name(name.substr(name.find_last_of("/.") + 1));
  return last.empty() ? "table" : last;
}

}  // namespace

NewTable plan_table(const TableDirectory& directory, const TableDefinition& definition,
                    const TableConfig* replaced) {
  if (!definition.sort_order.empty()) {
    fail(ErrorKind::unsupported, "Hudi tables have no sort order; use CLUSTER BY");
  }
  if (!definition.constraints.empty()) {
    fail(ErrorKind::unsupported, "Hudi tables have no constraints");
  }
  const std::string name =
      text_property(replaced != nullptr ? replaced->properties : definition.properties, kNameKey,
                    table_name_of(directory));
  TableSchema schema =
      make_schema(definition.schema, formatted("hoodie.{0}.{0}_record", avro::sanitize_name(name)));
  const TableConfig stated = parse_config(stated_properties(definition, schema.schema, replaced));
  check_combination(stated);
  static_cast<void>(KeyGenerator(stated, schema.schema));

  Properties properties = stored_properties(stated);
  add_defaults(properties, stated);
  set_clustering(properties, schema.schema, definition.clustering);
  properties[kNameKey] = name;
  properties[kCreateSchemaKey] = schema.avro;
  if (replaced != nullptr) inherit_options(properties, replaced->properties);
  // The timeline stays where and as it is.
  for (const char* key : {kDatabaseKey, "hoodie.table.timeline.timezone", "hoodie.timeline.path",
                          "hoodie.timeline.history.path", "hoodie.archivelog.folder",
                          "hoodie.write.lock.filesystem.path"}) {
    if (replaced == nullptr) break;
    properties.erase(key);
    if (replaced->properties.contains(key)) properties[key] = replaced->properties.at(key);
  }
  NewTable table{parse_config(std::move(properties)), std::move(schema)};
  read_settings(table.config);
  return table;
}

TableDefinition definition_of(const TableView& view) {
  const TableConfig& config = view.config();
  TableDefinition definition{.schema = view.schema().schema,
                             .properties = config.properties,
                             .location = view.table().directory().location};
  for (const std::string& field : config.partition_fields) {
    definition.partitioning.push_back({.source = split(field, '.')});
  }
  definition.clustering = column_paths(definition.schema, clustering_ids(view));
  Properties& shown = definition.properties;
  std::erase_if(shown, [](const auto& entry) {
    return is_derived(entry.first) || entry.first == kNameKey || entry.first == kDatabaseKey;
  });
  shown["type"] = config.merge_on_read ? "mor" : "cow";
  shown[kWriteVersionKey] = std::to_string(config.version);
  if (!config.key_fields.empty()) shown["primaryKey"] = join(config.key_fields, ",");
  if (!config.ordering_fields.empty()) {
    shown["preCombineField"] = join(config.ordering_fields, ",");
    if (!config.event_time) shown[kMergeModeKey] = "COMMIT_TIME_ORDERING";
  }
  if (config.generator == GeneratorKind::other) {
    for (const char* key : {kGeneratorClassKey, kGeneratorTypeKey}) {
      if (config.properties.contains(key)) shown[key] = config.properties.at(key);
    }
  } else if (config.generator != usual_generator(config)) {
    shown[kGeneratorClassKey] = generator_class(config.generator);
  }
  return definition;
}

std::vector<FieldId> clustering_ids(const TableView& view) {
  const Schema& schema = view.schema().schema;
  std::vector<ColumnPath> columns;
  for (const std::string& name :
       field_list(text_property(view.config().properties, kClusteringKey, ""))) {
    if (ColumnPath path = split(name, '.'); schema.find(path)) columns.push_back(std::move(path));
  }
  return bind_clustering(schema, columns);
}

void set_clustering(Properties& properties, const Schema& schema,
                    std::span<const ColumnPath> columns) {
  std::vector<std::string> names;
  for (const FieldId id : bind_clustering(schema, columns)) names.push_back(schema.full_name(id));
  properties.erase(kClusteringKey);
  if (names.empty()) return;
  if (read_settings(parse_config(properties)).buckets > 0) {
    fail(ErrorKind::unsupported,
         "it cannot be clustered: its bucket index fixes the file group of each row");
  }
  properties[kClusteringKey] = join(names, ",");
}

bool is_fixed_property(std::string_view key) {
  const std::string name = stored_name(std::string(key));
  return is_derived(name) || name == kWriteVersionKey || name == kHiveStyleKey ||
         name == kUrlEncodeKey || name == kDatabaseKey || name == "hoodie.populate.meta.fields" ||
         name.starts_with("hoodie.table.") || name.find(".keygen.timebased.") != std::string::npos;
}

}  // namespace limno::hudi
