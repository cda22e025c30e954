#include "iceberg/name_mapping.h"

#include <algorithm>

#include "base/error_context.h"
#include "base/format.h"
#include "codec/json.h"

namespace limno::iceberg {
namespace {

MappedName read_entry(Json json) {
  JsonMembers members(std::move(json), "fields");
  return {.id = members.optional<int32_t>("field-id"),
          .names = members.list_of<std::string>("names"),
          .children = members.list("fields", read_entry)};
}

Json mapped_name_json(const MappedName& entry) {
  Json json = Json::object();
  set_if_present(json, "field-id", entry.id);
  json["names"] = entry.names;
  if (!entry.children.empty()) json["fields"] = array_of(entry.children, mapped_name_json);
  return json;
}

bool is_taken(const std::vector<MappedName>& siblings, const std::string& name) {
  return std::ranges::any_of(
      siblings, [&](const MappedName& entry) { return std::ranges::count(entry.names, name) > 0; });
}

void extend(std::vector<MappedName>& siblings, const Schema& previous,
            const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    const Field* before = previous.find(field.id);
    auto entry = std::ranges::find(siblings, field.id, &MappedName::id);
    if ((!before || before->name != field.name) && !is_taken(siblings, field.name)) {
      if (entry == siblings.end()) entry = siblings.insert(siblings.end(), {.id = field.id});
      entry->names.push_back(field.name);
    }
    if (entry != siblings.end()) extend(entry->children, previous, field.type.children);
  }
}

// A field never changes its parent, so a mapping that says so belongs to other ids.
bool misplaces_a_field(const std::vector<MappedName>& siblings, std::optional<FieldId> parent,
                       const Schema& schema) {
  return std::ranges::any_of(siblings, [&](const MappedName& entry) {
    if (!entry.id) return false;
    const std::vector<const Field*> path = schema.path_to(*entry.id);
    if (path.empty()) return false;
    const auto actual = path.size() > 1 ? std::optional(path[path.size() - 2]->id) : std::nullopt;
    return actual != parent || misplaces_a_field(entry.children, entry.id, schema);
  });
}

}  // namespace

std::vector<MappedName> name_mapping(const TableMetadata& metadata) {
  const auto property = metadata.properties.find(kNameMappingProperty);
  if (property == metadata.properties.end()) return {};
  return concerning(formatted("the table property {}", kNameMappingProperty), [&] {
    std::vector<MappedName> mapping;
    for (Json& entry : json_as<Json::array_t>(parse_json(property->second), "the mapping")) {
      mapping.push_back(read_entry(std::move(entry)));
    }
    return mapping;
  });
}

std::vector<MappedName> effective_name_mapping(const TableMetadata& metadata) {
  std::vector<MappedName> mapping = name_mapping(metadata);
  const auto misfits = [&](const SchemaVersion& version) {
    return misplaces_a_field(mapping, std::nullopt, version.schema);
  };
  if (!std::ranges::all_of(metadata.schemas, misfits)) return mapping;
  return name_mapping_of(std::ranges::min(metadata.schemas, {}, &SchemaVersion::id).schema.fields);
}

std::string name_mapping_to_json(const std::vector<MappedName>& mapping) {
  return dump_json(array_of(mapping, mapped_name_json));
}

void extend_name_mapping(std::vector<MappedName>& mapping, const Schema& previous,
                         const Schema& schema) {
  extend(mapping, previous, schema.fields);
}

}  // namespace limno::iceberg
