#include "model/schema.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace limno {
namespace {

bool find_path(std::span<const Field> fields, FieldId id, std::vector<const Field*>& path) {
  for (const Field& field : fields) {
    path.push_back(&field);
    if (field.id == id || find_path(field.type.children, id, path)) return true;
    path.pop_back();
  }
  return false;
}

std::vector<Field> select_fields(std::span<const Field> fields, std::span<const FieldId> ids) {
  std::vector<Field> kept;
  for (const Field& field : fields) {
    if (std::ranges::find(ids, field.id) != ids.end()) {
      kept.push_back(field);
    } else if (field.type.id == TypeId::structure) {
      std::vector<Field> children = select_fields(field.type.children, ids);
      if (children.empty()) continue;
      Field& thinned = kept.emplace_back(field);
      thinned.type.children = std::move(children);
      if (field.initial_default.is_null()) continue;
      Value::Children defaults;
      for (const Field& child : thinned.type.children) {
        const auto position = std::ranges::find(field.type.children, child.id, &Field::id);
        defaults.push_back(
            field.initial_default.children().at(position - field.type.children.begin()));
      }
      thinned.initial_default = Value(std::move(defaults));
      thinned.write_default = Value();
    }
  }
  return kept;
}

void validate_fields(std::span<const Field> fields, const std::string& owner) {
  if (fields.empty()) fail(ErrorKind::invalid, "{} needs at least one column", owner);
  std::set<std::string> names;
  for (const Field& field : fields) {
    if (field.name.empty()) fail(ErrorKind::invalid, "a column of {} has no name", owner);
    if (!names.insert(to_lower(field.name)).second) {
      fail(ErrorKind::invalid, "{} already has a column named {}", owner, field.name);
    }
    if (field.required && field.type.id == TypeId::unknown) {
      fail(ErrorKind::invalid, "column {} is always null, so it cannot be NOT NULL", field.name);
    }
    if (field.type.is_nested()) validate_fields(field.type.children, "column " + field.name);
  }
}

void validate_identifier(const Schema& schema, FieldId id) {
  const std::vector<const Field*> path = schema.path_to(id);
  if (path.empty()) fail(ErrorKind::invalid, "identifier field {} is not in the schema", id);
  const auto refuse = [&](std::string_view reason) {
    fail(ErrorKind::invalid, "{} cannot be an identifier field: {}", schema.full_name(id), reason);
  };
  if (path.back()->type.is_nested()) refuse("it is not of a primitive type");
  if (path.back()->type.is_floating()) refuse("it is of a floating-point type");
  for (const Field* field : path) {
    if (field->type.id == TypeId::list || field->type.id == TypeId::map) {
      refuse("it is inside a list or a map");
    }
    if (!field->required) refuse(field->name + " is not declared NOT NULL");
  }
}

std::string struct_to_sql(const Type& type) {
  std::vector<std::string> parts;
  for (const Field& field : type.children) {
    const bool plain = std::ranges::all_of(
        field.name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    const bool bare = plain && std::isdigit(static_cast<unsigned char>(field.name[0])) == 0;
    std::string part = (bare ? field.name : quote(field.name, '`')) + ": " + to_sql(field.type);
    if (field.required) part += " NOT NULL";
    if (!field.doc.empty()) part += " COMMENT " + quote(field.doc, '\'');
    parts.push_back(std::move(part));
  }
  return "STRUCT<" + join(parts, ", ") + ">";
}

}  // namespace

Type Type::of(TypeId id) {
  return {.id = id};
}

Type Type::decimal(int32_t precision, int32_t scale) {
  if (precision < 1 || precision > kMaxPrecision || scale < 0 || scale > precision) {
    fail(ErrorKind::invalid,
         "DECIMAL({},{}) is not a type: precision runs from 1 to 38, and scale from 0 to that",
         precision, scale);
  }
  return {.id = TypeId::decimal, .precision = precision, .scale = scale};
}

Type Type::fixed(int32_t length) {
  if (length < 1) fail(ErrorKind::invalid, "FIXED({}) is not a type: it holds no bytes", length);
  return {.id = TypeId::fixed, .length = length};
}

Type Type::structure(std::vector<Field> fields) {
  return {.id = TypeId::structure, .children = std::move(fields)};
}

Type Type::list(Field element) {
  element.name = "element";
  return {.id = TypeId::list, .children = {std::move(element)}};
}

Type Type::map(Field key, Field value) {
  key.name = "key";
  key.required = true;
  value.name = "value";
  return {.id = TypeId::map, .children = {std::move(key), std::move(value)}};
}

bool Type::operator==(const Type&) const = default;

const Field* Schema::find(FieldId id) const {
  const std::vector<const Field*> path = path_to(id);
  return path.empty() ? nullptr : path.back();
}

const Field* Schema::find(std::span<const std::string> path) const {
  const Field* found = nullptr;
  for (const std::string& name : path) {
    const std::vector<Field>& siblings = found != nullptr ? found->type.children : fields;
    const auto index = index_of(siblings, name);
    if (!index) return nullptr;
    found = &siblings[*index];
  }
  return found;
}

const Field& Schema::field(std::span<const std::string> path) const {
  if (const Field* found = find(path)) return *found;
  const Field* parent = path.empty() ? nullptr : find(path.first(path.size() - 1));
  std::vector<std::string> names;
  for (const Field& sibling : parent != nullptr ? parent->type.children : fields) {
    names.push_back(full_name(sibling.id));
  }
  fail(ErrorKind::not_found, "there is no column {}{}{}", join(path, "."),
       names.empty() ? "" : "; the columns are ", join(names, ", "));
}

std::vector<const Field*> Schema::path_to(FieldId id) const {
  std::vector<const Field*> path;
  find_path(fields, id, path);
  return path;
}

std::string Schema::full_name(FieldId id) const {
  std::vector<std::string> names;
  for (const Field* field : path_to(id)) names.push_back(field->name);
  return join(names, ".");
}

FieldId Schema::highest_field_id() const {
  FieldId highest = 0;
  for_each_field(fields, [&](const Field& field) { highest = std::max(highest, field.id); });
  return highest;
}

Schema Schema::select(std::span<const FieldId> ids) const {
  return {.fields = select_fields(fields, ids)};
}

std::optional<size_t> index_of(std::span<const Field> fields, std::string_view name) {
  auto found = std::ranges::find(fields, name, &Field::name);
  if (found == fields.end()) {
    found = std::ranges::find_if(
        fields, [&](const Field& field) { return equal_ignoring_case(field.name, name); });
  }
  if (found == fields.end()) return std::nullopt;
  return static_cast<size_t>(found - fields.begin());
}

void for_each_field(std::span<const Field> fields, const std::function<void(const Field&)>& visit) {
  for (const Field& field : fields) {
    visit(field);
    for_each_field(field.type.children, visit);
  }
}

void assign_field_ids(std::span<Field> fields, FieldId& last_id) {
  for (Field& field : fields) field.id = ++last_id;
  for (Field& field : fields) assign_field_ids(field.type.children, last_id);
}

void validate(const Schema& schema) {
  validate_fields(schema.fields, "the table");
  for (const FieldId id : schema.identifier_fields) validate_identifier(schema, id);
}

std::string to_sql(const Type& type) {
  switch (type.id) {
    case TypeId::boolean:
      return "BOOLEAN";
    case TypeId::int8:
      return "TINYINT";
    case TypeId::int16:
      return "SMALLINT";
    case TypeId::int32:
      return "INT";
    case TypeId::int64:
      return "BIGINT";
    case TypeId::float32:
      return "FLOAT";
    case TypeId::float64:
      return "DOUBLE";
    case TypeId::decimal:
      return formatted("DECIMAL({},{})", type.precision, type.scale);
    case TypeId::date:
      return "DATE";
    case TypeId::time:
      return "TIME";
    case TypeId::timestamp:
      return "TIMESTAMP_NTZ";
    case TypeId::timestamptz:
      return "TIMESTAMP";
    case TypeId::timestamp_ns:
      return "TIMESTAMP_NS";
    case TypeId::timestamptz_ns:
      return "TIMESTAMPTZ_NS";
    case TypeId::string:
      return "STRING";
    case TypeId::uuid:
      return "UUID";
    case TypeId::fixed:
      return formatted("FIXED({})", type.length);
    case TypeId::binary:
      return "BINARY";
    case TypeId::unknown:
      return "VOID";
    case TypeId::structure:
      return struct_to_sql(type);
    case TypeId::list:
      return "ARRAY<" + to_sql(type.children[0].type) + ">";
    case TypeId::map:
      return "MAP<" + to_sql(type.children[0].type) + ", " + to_sql(type.children[1].type) + ">";
  }
  fail(ErrorKind::internal, "a type has no name");
}

Field hidden_column(FieldId id) {
  const auto column = [&](std::string name, TypeId type, bool required) {
    return Field{.id = id, .name = std::move(name), .type = Type::of(type), .required = required};
  };
  switch (id) {
    case kFileColumn:
      return column("_file", TypeId::string, true);
    case kPositionColumn:
      return column("_pos", TypeId::int64, true);
    case kRowIdColumn:
      return column("_row_id", TypeId::int64, false);
    case kLastUpdatedColumn:
      return column("_last_updated_sequence_number", TypeId::int64, false);
    default:
      fail(ErrorKind::internal, "field {} is not a hidden column", id);
  }
}

}  // namespace limno
