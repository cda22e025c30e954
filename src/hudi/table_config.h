#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/directory_format.h"

namespace limno::hudi {

constexpr std::string_view kConfigFile = "hoodie.properties";

// Its keys.
constexpr const char* kVersionKey = "hoodie.table.version";
constexpr const char* kNameKey = "hoodie.table.name";
constexpr const char* kTypeKey = "hoodie.table.type";
constexpr const char* kCreateSchemaKey = "hoodie.table.create.schema";
constexpr const char* kKeyFieldsKey = "hoodie.table.recordkey.fields";
constexpr const char* kPartitionFieldsKey = "hoodie.table.partition.fields";
constexpr const char* kPrecombineKey = "hoodie.table.precombine.field";
constexpr const char* kOrderingFieldsKey = "hoodie.table.ordering.fields";
constexpr const char* kMergeModeKey = "hoodie.record.merge.mode";
constexpr const char* kPayloadKey = "hoodie.compaction.payload.class";
constexpr const char* kStrategyKey = "hoodie.record.merge.strategy.id";
constexpr const char* kOldStrategyKey = "hoodie.compaction.record.merger.strategy";
constexpr const char* kGeneratorClassKey = "hoodie.table.keygenerator.class";
constexpr const char* kGeneratorTypeKey = "hoodie.table.keygenerator.type";
constexpr const char* kHiveStyleKey = "hoodie.datasource.write.hive_style_partitioning";
constexpr const char* kUrlEncodeKey = "hoodie.datasource.write.partitionpath.urlencode";
// The instant of the REPLACE TABLE that these properties date from.
constexpr const char* kReplacedAtKey = "limno.v1.replaced.at";

constexpr const char* kEventTimeStrategy = "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5";
constexpr const char* kCommitTimeStrategy = "ce9acb64-bde0-424c-9b91-f6ebba25356d";
constexpr const char* kEventTimePayload = "org.apache.hudi.common.model.DefaultHoodieRecordPayload";
constexpr const char* kCommitTimePayload =
    "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload";

enum class GeneratorKind : uint8_t { simple, complex, non_partitioned, timestamp, other };

// As kGeneratorClassKey and kGeneratorTypeKey spell it.
std::string generator_class(GeneratorKind kind);
std::string generator_type(GeneratorKind kind);

// What hoodie.properties says.
struct TableConfig {
  Properties properties;
  int64_t version = 6;
  bool merge_on_read = false;
  // Whether the greater ordering value wins, rather than the later write.
  bool event_time = false;
  std::vector<std::string> key_fields;  // none if keys are generated
  std::vector<std::string> ordering_fields;
  std::vector<std::string> partition_fields;
  GeneratorKind generator = GeneratorKind::non_partitioned;
  bool hive_style = false;
  bool url_encode = false;
  bool has_meta_fields = true;
  bool utc_timeline = false;
  bool is_metadata_table = false;

  // From version 8, completed instants are named with their completion times, commits are Avro, and
  // a log file belongs to one commit.
  bool has_completion_times() const { return version >= 8; }
};

// Refuses, by name, a table that limno cannot read.
TableConfig parse_config(Properties properties);
// The generator that Hudi picks when none is named.
GeneratorKind usual_generator(const TableConfig& config);
// "a, b" as a list.
std::vector<std::string> field_list(std::string_view text);

// `name` inside .hoodie.
std::string meta_path(const std::string& location, std::string_view name);
bool has_config(ObjectStore& store, const std::string& location);
std::optional<TableConfig> read_config(const TableDirectory& directory);
// Returns false if the table exists.
bool create_config(const TableDirectory& directory, const TableConfig& config);
// The caller holds the table's lock.
void replace_config(const TableDirectory& directory, const TableConfig& config);

// REPLACE TABLE changes both the properties and the timeline. It keeps the old properties, which
// hold for earlier versions and for as long as its instant has not completed.
void keep_config_before(const TableDirectory& directory, const std::string& instant,
                        const TableConfig& config);
TableConfig config_before(const TableDirectory& directory, const std::string& instant);

}  // namespace limno::hudi
