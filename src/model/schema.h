#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/value.h"

namespace limno {

// Names a column for life, whatever it is called and wherever it stands.
using FieldId = int32_t;

enum class TypeId : uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  float32,
  float64,
  decimal,
  date,
  time,
  timestamp,    // a wall-clock time, in microseconds
  timestamptz,  // an instant, in microseconds
  timestamp_ns,
  timestamptz_ns,
  string,
  uuid,
  fixed,
  binary,
  unknown,  // always null, and never stored
  structure,
  list,
  map,
};

constexpr int32_t kMaxPrecision = 38;  // of a decimal

struct Field;

struct Type {
  TypeId id = TypeId::unknown;
  int32_t precision = 0;  // decimal
  int32_t scale = 0;      // decimal
  int32_t length = 0;     // fixed
  // A struct's fields, a list's "element", or a map's "key" and "value".
  std::vector<Field> children;

  static Type of(TypeId id);
  static Type decimal(int32_t precision, int32_t scale);
  static Type fixed(int32_t length);
  static Type structure(std::vector<Field> fields);
  static Type list(Field element);
  static Type map(Field key, Field value);

  bool is_integer() const { return id >= TypeId::int8 && id <= TypeId::int64; }
  bool is_nested() const { return id >= TypeId::structure; }
  bool is_floating() const { return id == TypeId::float32 || id == TypeId::float64; }
  bool operator==(const Type&) const;
};

struct Field {
  FieldId id = 0;
  std::string name;
  Type type;
  bool required = false;
  std::string doc;
  Value initial_default;  // what rows written before the field existed hold
  Value write_default;    // what a write that omits the field stores
  // The format's own attributes that limno only carries forward: a JSON object, or empty.
  std::string extra;
  // For a top-level column whose value follows from the others: the SQL expression that gives it.
  std::string generated_as;

  bool operator==(const Field&) const = default;
};

struct Schema {
  std::vector<Field> fields;
  std::vector<FieldId> identifier_fields;

  // At any depth. Null if there is none.
  const Field* find(FieldId id) const;
  // By names from the top, each matched exactly or else ignoring case.
  const Field* find(std::span<const std::string> path) const;
  // As find(), but a missing column is a `not_found` error that lists those there are.
  const Field& field(std::span<const std::string> path) const;
  // The fields from the top down to `id` itself. Empty if there is none.
  std::vector<const Field*> path_to(FieldId id) const;
  // "address.city"
  std::string full_name(FieldId id) const;
  FieldId highest_field_id() const;

  // The given fields alone, inside the structs that hold them, in the schema's order.
  Schema select(std::span<const FieldId> ids) const;

  bool operator==(const Schema&) const = default;
};

// The position of the field called `name`, matched exactly or else ignoring case.
std::optional<size_t> index_of(std::span<const Field> fields, std::string_view name);

// Visits every field at any depth, parents first.
void for_each_field(std::span<const Field> fields, const std::function<void(const Field&)>& visit);

// Numbers `fields` from last_id + 1, each level before the next, and advances `last_id`.
void assign_field_ids(std::span<Field> fields, FieldId& last_id);

// Refuses empty structs, empty names, names that differ only in case, and identifier fields that
// are optional, floating-point, not primitive or inside a list or map.
void validate(const Schema& schema);

// As a column list spells it: DECIMAL(10,2), TIMESTAMP_NTZ, ARRAY<STRING>, STRUCT<a: INT>.
std::string to_sql(const Type& type);

// Columns that a scan gives only when they are named. The ids are those that Iceberg reserves.
constexpr FieldId kFileColumn = 2147483646;         // _file
constexpr FieldId kPositionColumn = 2147483645;     // _pos
constexpr FieldId kRowIdColumn = 2147483540;        // _row_id
constexpr FieldId kLastUpdatedColumn = 2147483539;  // _last_updated_sequence_number
Field hidden_column(FieldId id);

}  // namespace limno
