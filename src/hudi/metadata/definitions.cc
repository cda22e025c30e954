#include "hudi/metadata/definitions.h"

#include <algorithm>

#include "base/error.h"
#include "base/error_context.h"
#include "base/text.h"
#include "codec/json.h"
#include "hudi/file_groups.h"
#include "hudi/records.h"
#include "storage/path.h"

namespace limno::hudi::metadata {
namespace {

constexpr const char* kUsualPath = ".hoodie/.index_defs/index.json";
constexpr const char* kListMember = "indexDefinitions";

std::string definitions_path(const TableState& table, const TableConfig& config) {
  const std::string path = text_property(config.properties, kDefinitionsKey, kUsualPath);
  if (std::ranges::count(split(path, '/'), "..") > 0) {
    fail(ErrorKind::corrupt, "{} leads out of the table", kDefinitionsKey);
  }
  // Early releases record it whole, and the table may have moved since.
  const bool is_whole = path.starts_with('/') || !scheme_of(path).empty();
  return join_path(table.directory().location, is_whole ? kUsualPath : path);
}

Json read_definitions(const TableState& table, const TableConfig& config) {
  if (text_property(config.properties, kDefinitionsKey, "").empty()) return Json::object();
  const std::string path = definitions_path(table, config);
  try {
    const Json list = member(decode_record(table.store().read(path), path), kListMember);
    return list.is_object() ? list : Json::object();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
    return Json::object();
  }
}

}  // namespace

const IndexKind* find_kind(std::string_view name) {
  const auto* found = std::ranges::find(kIndexKinds, name, &IndexKind::name);
  return found == kIndexKinds.end() ? nullptr : found;
}

std::set<std::string> index_names(const TableConfig& config, const char* key) {
  const std::vector<std::string> names = field_list(text_property(config.properties, key, ""));
  return {names.begin(), names.end()};
}

bool has_index(const TableConfig& config, const IndexKind& kind) {
  const std::set<std::string> names = index_names(config);
  return names.contains(kFiles.name) && names.contains(kind.name);
}

std::string short_name(const std::string& name) {
  for (const std::string_view prefix : {"secondary_index_", "expr_index_", "func_index_"}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

bool upserts_by_record_index(const TableConfig& config) {
  const std::string type = to_lower(text_property(config.properties, "hoodie.index.type", ""));
  return type == "record_index" || type == "global_record_level_index";
}

bool equal_but_for_indexes(Properties a, Properties b) {
  for (const char* key : {kIndexesKey, kUnfinishedIndexesKey, kDefinitionsKey}) {
    a.erase(key);
    b.erase(key);
  }
  return a == b;
}

void check_options(const Properties& properties) {
  for (const IndexKind& kind : kIndexKinds) boolean_property(properties, kind.option, false);
  integer_property(properties, kMostColumnsKey, 0);
  for (const char* key : {kKeyGroupsKey, kCompactionIntervalKey}) {
    integer_property(properties, key, 1, 1);
  }
}

void check_indexes(const TableState& table) {
  for (const std::string& name : index_names(table.config(), kUnfinishedIndexesKey)) {
    fail(ErrorKind::unsupported,
         "it cannot be written while its index {} is being built; if nothing is building it, DROP "
         "INDEX removes it",
         short_name(name));
  }
  for (const std::string& name : index_names(table.config())) {
    if (find_kind(name) != nullptr) continue;
    fail(ErrorKind::unsupported,
         "it cannot be written: limno does not maintain its index {} ({}); DROP INDEX removes it",
         short_name(name), name);
  }
}

std::optional<Definition> read_definition(const TableState& table, const std::string& name) {
  const Json json = member(read_definitions(table, table.config()), name.c_str());
  if (json.is_null()) return std::nullopt;
  return concerning(definitions_path(table, table.config()), [&] {
    const std::string version = text_member(json, "version");
    Definition definition{
        .type = text_member(json, "indexType"),
        .is_second_version = version == "V2",
        .is_partitioned = member(member(json, "indexOptions"), "isPartitioned") == "true"};
    if (find_kind(name) != nullptr && !version.empty() && version != "V1" && version != "V2") {
      fail(ErrorKind::unsupported, "version {} of the index {} is not supported", version, name);
    }
    for (const Json& column : member(json, "sourceFields")) {
      definition.columns.push_back(json_as<std::string>(column, "sourceFields"));
    }
    return definition;
  });
}

void write_definition(const TableState& table, TableConfig& config, const std::string& name,
                      const std::optional<Definition>& definition) {
  Json list = read_definitions(table, config);
  if (list.erase(name) == 0 && !definition) return;
  if (definition) {
    list[name] = {{"indexName", name},
                  {"indexType", definition->type},
                  {"indexFunction", name == kColumnStats.name ? name : ""},
                  {"sourceFields", definition->columns},
                  {"indexOptions", Json::object()}};
    if (config.version >= 9) list[name]["version"] = definition->is_second_version ? "V2" : "V1";
    if (name == kRecordIndex.name) list[name]["indexOptions"]["isPartitioned"] = "false";
  }
  if (text_property(config.properties, kDefinitionsKey, "").empty()) {
    config.properties[kDefinitionsKey] = kUsualPath;
  }
  const std::string path = definitions_path(table, config);
  // Hadoop would check the new bytes against the old ones' checksum.
  table.store().remove(join_path(parent_of(path), "." + std::string(file_name_of(path)) + ".crc"));
  table.store().replace(path, dump_json({{kListMember, list}}));
}

}  // namespace limno::hudi::metadata
