#include "ingest/input/evolution.h"

#include <algorithm>

#include "base/error.h"
#include "ingest/input/datum.h"

namespace limno::ingest {
namespace {

bool is_integer(const Type& type) {
  return type.id >= TypeId::int8 && type.id <= TypeId::int64;
}

std::optional<Type> wider_type(const Field& field, const Type& declared, bool values_widen) {
  const Type& type = field.type;
  if ((is_integer(type) && is_integer(declared)) ||
      (type.is_floating() && declared.is_floating())) {
    return declared.id > type.id ? std::optional(declared) : std::nullopt;
  }
  if (type.id != TypeId::decimal || declared.id != TypeId::decimal) return std::nullopt;
  if (declared.scale == type.scale) {
    // The greatest precision is also what a source declares when it knows of none.
    if (values_widen && declared.precision == kMaxPrecision && field.id != kNewField)
      return std::nullopt;
    return declared.precision > type.precision ? std::optional(declared) : std::nullopt;
  }
  // No table may change a scale, but a column that is in none yet may.
  if (field.id != kNewField) return std::nullopt;
  const int32_t scale = std::max(type.scale, declared.scale);
  const int32_t whole = std::max(type.precision - type.scale, declared.precision - declared.scale);
  const Type both = Type::decimal(std::min(whole + scale, kMaxPrecision), scale);
  return both != type ? std::optional(both) : std::nullopt;
}

bool evolve_fields(std::vector<Field>& fields, std::span<const Field> declared, Evolution rules,
                   const std::string& prefix) {
  bool changed = false;
  for (const Field& given : declared) {
    const auto index = find_column(fields, given.name);
    if (!index) {
      if (!rules.allowed) refuse_new_column(prefix + given.name);
      fields.push_back(new_field(given.name, given.type));
      changed = true;
      continue;
    }
    Field& field = fields[*index];
    if (field.type.is_nested() && field.type.id == given.type.id) {
      changed |=
          evolve_fields(field.type.children, given.type.children, rules, prefix + field.name + ".");
    } else if (const auto wider = wider_type(field, given.type, rules.values_widen)) {
      if (!rules.allowed) {
        fail(ErrorKind::invalid,
             "column {}{} is {} in the table and {} here, and --no-evolve forbids widening it",
             prefix, field.name, to_sql(field.type), to_sql(*wider));
      }
      field.type = *wider;
      changed = true;
    }
  }
  return changed;
}

void number_fields(std::vector<Field>& fields, FieldId& last_id) {
  for (Field& field : fields) {
    if (field.id == kNewField) field.id = ++last_id;
    number_fields(field.type.children, last_id);
  }
}

}  // namespace

std::optional<size_t> find_column(std::span<const Field> fields, std::string_view name) {
  if (const auto index = index_of(fields, name)) return index;
  const auto found =
      std::ranges::find_if(fields, [&](const Field& field) { return same_name(field.name, name); });
  if (found == fields.end()) return std::nullopt;
  return static_cast<size_t>(found - fields.begin());
}

Field new_field(std::string_view name, Type type) {
  switch (type.id) {
    case TypeId::int8:
    case TypeId::int16:
      type.id = TypeId::int32;
      break;
    case TypeId::timestamp_ns:
      type.id = TypeId::timestamp;
      break;
    case TypeId::timestamptz_ns:
      type.id = TypeId::timestamptz;
      break;
    case TypeId::unknown:
      type.id = TypeId::string;
      break;
    default:
      for (Field& child : type.children) child = new_field(child.name, child.type);
      if (type.id == TypeId::map) type.children[0].required = true;
  }
  return {.id = kNewField, .name = std::string(strip(name)), .type = std::move(type)};
}

bool evolve(std::vector<Field>& fields, std::span<const Field> declared, Evolution rules) {
  return evolve_fields(fields, declared, rules, "");
}

void refuse_new_column(std::string_view name) {
  fail(ErrorKind::invalid, "the table has no column {}, and --no-evolve forbids adding it", name);
}

void number_new_fields(Schema& schema) {
  FieldId last_id = schema.highest_field_id();
  number_fields(schema.fields, last_id);
}

}  // namespace limno::ingest
