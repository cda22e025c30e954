#include <array>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/error_context.h"
#include "base/text.h"
#include "iceberg/metadata_json.h"
#include "iceberg/schema_json.h"
#include "model/value_text.h"

namespace limno::iceberg {
namespace {

constexpr auto kTypeNames = std::to_array<std::pair<TypeId, std::string_view>>({
    {TypeId::boolean, "boolean"},
    {TypeId::int32, "int"},
    {TypeId::int64, "long"},
    {TypeId::float32, "float"},
    {TypeId::float64, "double"},
    {TypeId::date, "date"},
    {TypeId::time, "time"},
    {TypeId::timestamp, "timestamp"},
    {TypeId::timestamptz, "timestamptz"},
    {TypeId::timestamp_ns, "timestamp_ns"},
    {TypeId::timestamptz_ns, "timestamptz_ns"},
    {TypeId::string, "string"},
    {TypeId::uuid, "uuid"},
    {TypeId::binary, "binary"},
    {TypeId::unknown, "unknown"},
});

// The numbers of "decimal(9, 2)" or "fixed[16]". Empty if `text` is not of that form.
std::vector<int32_t> parameters(std::string_view text, std::string_view name, char open,
                                char close) {
  if (!text.starts_with(name)) return {};
  text = trim(text.substr(name.size()));
  if (!text.starts_with(open) || !text.ends_with(close)) return {};
  std::vector<int32_t> numbers;
  for (const std::string& part : split(text.substr(1, text.size() - 2), ',')) {
    const std::optional<int64_t> number = parse_integer(trim(part));
    if (!number || *number < 0 || !std::in_range<int32_t>(*number)) return {};
    numbers.push_back(static_cast<int32_t>(*number));
  }
  return numbers;
}

Type read_primitive(const std::string& spelling) {
  const std::string text = to_lower(trim(spelling));
  for (const auto& [id, name] : kTypeNames) {
    if (text == name) return Type::of(id);
  }
  const std::vector<int32_t> digits = parameters(text, "decimal", '(', ')');
  if (digits.size() == 2 && digits[0] >= 1 && digits[0] <= kMaxPrecision &&
      digits[1] <= digits[0]) {
    return Type::decimal(digits[0], digits[1]);
  }
  const std::vector<int32_t> length = parameters(text, "fixed", '[', ']');
  if (length.size() == 1) return Type::fixed(length[0]);
  fail(ErrorKind::unsupported, "the type {} is not supported", spelling);
}

std::string write_primitive(const Type& type) {
  if (type.id == TypeId::decimal) return formatted("decimal({}, {})", type.precision, type.scale);
  if (type.id == TypeId::fixed) return formatted("fixed[{}]", type.length);
  for (const auto& [id, name] : kTypeNames) {
    if (type.id == id) return std::string(name);
  }
  fail(ErrorKind::internal, "Iceberg has no type {}", to_sql(type));
}

// One of a field's two defaults. A member that a struct's default leaves out takes its own default
// of the same kind.
struct DefaultKind {
  const char* key;
  Value Field::* value;
};
constexpr std::array<DefaultKind, 2> kDefaultKinds = {
    {{"initial-default", &Field::initial_default}, {"write-default", &Field::write_default}}};

Value read_value(Json json, const Type& type, const DefaultKind& kind);

Value read_struct_value(Json json, const Type& type, const DefaultKind& kind) {
  auto members = json_as<Json::object_t>(std::move(json), kind.key);
  Value::Children values;
  for (const Field& child : type.children) {
    const auto found = members.find(std::to_string(child.id));
    values.push_back(found == members.end() ? child.*kind.value
                                            : read_value(found->second, child.type, kind));
  }
  return Value(std::move(values));
}

Value::Children read_values(Json json, const Type& type, const DefaultKind& kind) {
  Value::Children values;
  for (Json& element : json_as<Json::array_t>(std::move(json), kind.key)) {
    values.push_back(read_value(std::move(element), type, kind));
  }
  return values;
}

Value read_map_value(Json json, const Type& type, const DefaultKind& kind) {
  JsonMembers members(std::move(json), kind.key);
  const Value::Children keys = read_values(members.take("keys"), type.children[0].type, kind);
  const Value::Children values = read_values(members.take("values"), type.children[1].type, kind);
  if (keys.size() != values.size()) {
    fail(ErrorKind::corrupt, "\"{}\" has {} keys but {} values", kind.key, keys.size(),
         values.size());
  }
  Value::Children pairs;
  for (size_t i = 0; i < keys.size(); ++i) pairs.emplace_back(Value::Children{keys[i], values[i]});
  return Value(std::move(pairs));
}

Value read_value(Json json, const Type& type, const DefaultKind& kind) {
  if (json.is_null()) return {};
  switch (type.id) {
    case TypeId::boolean:
      return Value(json_as<bool>(std::move(json), kind.key));
    case TypeId::int32:
      return Value(json_as<int32_t>(std::move(json), kind.key));
    case TypeId::int64:
      return Value(json_as<int64_t>(std::move(json), kind.key));
    case TypeId::float32:
      return Value(double{static_cast<float>(json_as<double>(std::move(json), kind.key))});
    case TypeId::float64:
      return Value(json_as<double>(std::move(json), kind.key));
    case TypeId::string:
      return Value(json_as<std::string>(std::move(json), kind.key));
    case TypeId::structure:
      return read_struct_value(std::move(json), type, kind);
    case TypeId::list:
      return Value(read_values(std::move(json), type.children[0].type, kind));
    case TypeId::map:
      return read_map_value(std::move(json), type, kind);
    default:
      const auto text = json_as<std::string>(std::move(json), kind.key);
      if (std::optional<Value> value = parse_value(text, type)) return *std::move(value);
      fail(ErrorKind::corrupt, "the {} \"{}\" is not a {}", kind.key, text, to_sql(type));
  }
}

Json write_value(const Value& value, const Type& type, const DefaultKind& kind);

Json write_struct_value(const Value& value, const Type& type, const DefaultKind& kind) {
  Json members = Json::object();
  for (size_t i = 0; i < type.children.size(); ++i) {
    const Field& child = type.children[i];
    const Value& member = value.children().at(i);
    if (member != child.*kind.value) {
      members[std::to_string(child.id)] = write_value(member, child.type, kind);
    }
  }
  return members;
}

Json write_value(const Value& value, const Type& type, const DefaultKind& kind) {
  if (value.is_null()) return nullptr;
  const auto sides = [&](size_t side) {
    return array_of(value.children(), [&](const Value& pair) {
      return write_value(pair.children()[side], type.children[side].type, kind);
    });
  };
  switch (type.id) {
    case TypeId::boolean:
      return value.boolean();
    case TypeId::int32:
    case TypeId::int64:
      return value.integer();
    case TypeId::float32:
    case TypeId::float64:
      return value.real();
    case TypeId::string:
      return value.bytes();
    case TypeId::structure:
      return write_struct_value(value, type, kind);
    case TypeId::list:
      return array_of(value.children(), [&](const Value& element) {
        return write_value(element, type.children[0].type, kind);
      });
    case TypeId::map:
      return {{"keys", sides(0)}, {"values", sides(1)}};
    default:
      return format_value(value, type);
  }
}

Type read_type(Json json);

Field read_field(Json json) {
  JsonMembers members(std::move(json), "fields");
  Field field{.id = members.required<int32_t>("id"), .name = members.required<std::string>("name")};
  concerning("column " + field.name, [&] {
    field.type = read_type(members.take("type"));
    field.required = members.required<bool>("required");
    field.doc = members.optional<std::string>("doc").value_or("");
    for (const DefaultKind& kind : kDefaultKinds) {
      field.*kind.value = read_value(members.take(kind.key), field.type, kind);
    }
  });
  field.extra = members.rest();
  return field;
}

// A list's element or a map's value, which is read last and keeps what else its holder says.
Field read_content(JsonMembers& members, const std::string& name) {
  return {.id = members.required<int32_t>((name + "-id").c_str()),
          .name = name,
          .type = read_type(members.take(name.c_str())),
          .required = members.required<bool>((name + "-required").c_str()),
          .extra = members.rest()};
}

Type read_type(Json json) {
  if (json.is_string()) return read_primitive(json.get<std::string>());
  JsonMembers members(std::move(json), "type");
  const auto shape = members.required<std::string>("type");
  if (shape == "struct") return Type::structure(members.list("fields", read_field));
  if (shape == "list") return Type::list(read_content(members, "element"));
  if (shape != "map") fail(ErrorKind::unsupported, "the type {} is not supported", shape);

  Field key{.id = members.required<int32_t>("key-id"),
            .name = "key",
            .type = read_type(members.take("key")),
            .required = true};
  return Type::map(std::move(key), read_content(members, "value"));
}

Json write_type(const Type& type);

Json write_field(const Field& field) {
  Json json = object_from(field.extra);
  json["id"] = field.id;
  json["name"] = field.name;
  json["required"] = field.required;
  json["type"] = write_type(field.type);
  if (!field.doc.empty()) json["doc"] = field.doc;
  for (const DefaultKind& kind : kDefaultKinds) {
    const Value& value = field.*kind.value;
    if (!value.is_null()) json[kind.key] = write_value(value, field.type, kind);
  }
  return json;
}

Json write_holder(const char* shape, const std::string& name, const Field& content) {
  Json json = object_from(content.extra);
  json["type"] = shape;
  json[name + "-id"] = content.id;
  json[name] = write_type(content.type);
  json[name + "-required"] = content.required;
  return json;
}

Json write_type(const Type& type) {
  if (!type.is_nested()) return write_primitive(type);
  if (type.id == TypeId::structure) {
    return {{"type", "struct"}, {"fields", array_of(type.children, write_field)}};
  }
  if (type.id == TypeId::list) return write_holder("list", "element", type.children[0]);
  Json json = write_holder("map", "value", type.children[1]);
  json["key-id"] = type.children[0].id;
  json["key"] = write_type(type.children[0].type);
  return json;
}

}  // namespace

SchemaVersion read_schema(Json json) {
  JsonMembers members(std::move(json), "schema");
  members.take("type");
  SchemaVersion version{.id = members.optional<int32_t>("schema-id").value_or(0)};
  for (Json& field : members.required<Json::array_t>("fields")) {
    version.schema.fields.push_back(read_field(std::move(field)));
  }
  version.schema.identifier_fields = members.list_of<int32_t>("identifier-field-ids");
  version.extra = members.rest();

  std::set<FieldId> ids;
  for_each_field(version.schema.fields, [&](const Field& field) {
    if (!ids.insert(field.id).second) {
      fail(ErrorKind::corrupt, "schema {} has two fields with id {}", version.id, field.id);
    }
  });
  return version;
}

Json write_schema(const SchemaVersion& version) {
  Json json = object_from(version.extra);
  json["type"] = "struct";
  json["schema-id"] = version.id;
  json["fields"] = array_of(version.schema.fields, write_field);
  if (!version.schema.identifier_fields.empty()) {
    json["identifier-field-ids"] = version.schema.identifier_fields;
  }
  return json;
}

SchemaVersion parse_schema(std::string_view json, std::string_view source) {
  return concerning(source, [&] { return read_schema(parse_json(json)); });
}

std::string schema_to_json(const Schema& schema, int32_t schema_id) {
  return dump_json(write_schema({.id = schema_id, .schema = schema}));
}

}  // namespace limno::iceberg
