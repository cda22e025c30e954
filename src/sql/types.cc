#include "sql/types.h"

#include <duckdb/common/types/uuid.hpp>

#include "base/error.h"
#include "base/ids.h"
#include "sql/engine/duck.h"

namespace limno::sql {
namespace {

using DuckValue = duckdb::Value;

Field child_from_duckdb(const std::string& name, const LogicalType& type,
                        const std::string& column) {
  return {.name = name, .type = from_duckdb(type, column)};
}

Type struct_from_duckdb(const LogicalType& type, const std::string& column) {
  std::vector<Field> fields;
  for (const auto& [name, child] : duckdb::StructType::GetChildTypes(type)) {
    // Spark's names for the fields of an unnamed row.
    const std::string label = name.empty() ? formatted("col{}", fields.size() + 1) : name;
    fields.push_back(child_from_duckdb(label, child, column));
  }
  return Type::structure(std::move(fields));
}

DuckValue nested_to_duckdb(const Value::Children& children, const Type& type) {
  duckdb::vector<DuckValue> values;
  duckdb::vector<DuckValue> keys;
  for (size_t i = 0; i < children.size(); ++i) {
    if (type.id == TypeId::map) {
      keys.push_back(to_duckdb(children[i].children().at(0), type.children[0].type));
      values.push_back(to_duckdb(children[i].children().at(1), type.children[1].type));
    } else {
      const size_t child = type.id == TypeId::list ? 0 : i;
      values.push_back(to_duckdb(children[i], type.children.at(child).type));
    }
  }
  if (type.id == TypeId::structure) return DuckValue::STRUCT(to_duckdb(type), std::move(values));
  const LogicalType first = to_duckdb(type.children[0].type);
  if (type.id == TypeId::list) return DuckValue::LIST(first, std::move(values));
  return DuckValue::MAP(first, to_duckdb(type.children[1].type), std::move(keys),
                        std::move(values));
}

Value nested_from_duckdb(const DuckValue& value, const Type& type) {
  Value::Children children;
  if (type.id == TypeId::structure) {
    for (const DuckValue& child : duckdb::StructValue::GetChildren(value)) {
      children.push_back(from_duckdb(child, type.children.at(children.size()).type));
    }
  } else {
    const Type entry =
        type.id == TypeId::map ? Type::structure(type.children) : type.children[0].type;
    for (const DuckValue& child : duckdb::ListValue::GetChildren(value)) {
      children.push_back(from_duckdb(child, entry));
    }
  }
  return Value(std::move(children));
}

DuckValue decimal_to_duckdb(Int128 unscaled, const Type& type) {
  const auto precision = static_cast<uint8_t>(type.precision);
  const auto scale = static_cast<uint8_t>(type.scale);
  if (precision <= 18) return DuckValue::DECIMAL(static_cast<int64_t>(unscaled), precision, scale);
  const duckdb::hugeint_t wide(static_cast<int64_t>(unscaled >> 64),
                               static_cast<uint64_t>(unscaled));
  return DuckValue::DECIMAL(wide, precision, scale);
}

}  // namespace

LogicalType to_duckdb(const Type& type) {
  switch (type.id) {
    case TypeId::boolean:
      return LogicalType::BOOLEAN;
    case TypeId::int8:
      return LogicalType::TINYINT;
    case TypeId::int16:
      return LogicalType::SMALLINT;
    case TypeId::int32:
    case TypeId::unknown:
      return LogicalType::INTEGER;
    case TypeId::int64:
      return LogicalType::BIGINT;
    case TypeId::float32:
      return LogicalType::FLOAT;
    case TypeId::float64:
      return LogicalType::DOUBLE;
    case TypeId::decimal:
      return LogicalType::DECIMAL(static_cast<uint8_t>(type.precision),
                                  static_cast<uint8_t>(type.scale));
    case TypeId::date:
      return LogicalType::DATE;
    case TypeId::time:
      return LogicalType::TIME;
    case TypeId::timestamp:
      return LogicalType::TIMESTAMP;
    case TypeId::timestamptz:
      return LogicalType::TIMESTAMP_TZ;
    case TypeId::timestamp_ns:
    case TypeId::timestamptz_ns:
      return LogicalType::TIMESTAMP_NS;
    case TypeId::string:
      return LogicalType::VARCHAR;
    case TypeId::uuid:
      return LogicalType::UUID;
    case TypeId::fixed:
    case TypeId::binary:
      return LogicalType::BLOB;
    case TypeId::list:
      return LogicalType::LIST(to_duckdb(type.children[0].type));
    case TypeId::map:
      return LogicalType::MAP(to_duckdb(type.children[0].type), to_duckdb(type.children[1].type));
    case TypeId::structure:
      break;
  }
  duckdb::child_list_t<LogicalType> children;
  for (const Field& field : type.children) children.emplace_back(field.name, to_duckdb(field.type));
  return LogicalType::STRUCT(std::move(children));
}

Type from_duckdb(const LogicalType& type, const std::string& column) {
  switch (type.id()) {
    case LogicalTypeId::BOOLEAN:
      return Type::of(TypeId::boolean);
    case LogicalTypeId::TINYINT:
      return Type::of(TypeId::int8);
    case LogicalTypeId::SMALLINT:
    case LogicalTypeId::UTINYINT:
      return Type::of(TypeId::int16);
    case LogicalTypeId::INTEGER:
    case LogicalTypeId::USMALLINT:
    case LogicalTypeId::SQLNULL:
      return Type::of(TypeId::int32);
    case LogicalTypeId::BIGINT:
    case LogicalTypeId::UINTEGER:
      return Type::of(TypeId::int64);
    case LogicalTypeId::UBIGINT:
      return Type::decimal(20, 0);
    case LogicalTypeId::HUGEINT:
    case LogicalTypeId::UHUGEINT:
      return Type::decimal(kMaxPrecision, 0);
    case LogicalTypeId::FLOAT:
      return Type::of(TypeId::float32);
    case LogicalTypeId::DOUBLE:
      return Type::of(TypeId::float64);
    case LogicalTypeId::DECIMAL:
      return Type::decimal(duckdb::DecimalType::GetWidth(type),
                           duckdb::DecimalType::GetScale(type));
    case LogicalTypeId::DATE:
      return Type::of(TypeId::date);
    case LogicalTypeId::TIME:
      return Type::of(TypeId::time);
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_SEC:
    case LogicalTypeId::TIMESTAMP_MS:
      return Type::of(TypeId::timestamp);
    case LogicalTypeId::TIMESTAMP_NS:
      return Type::of(TypeId::timestamp_ns);
    case LogicalTypeId::TIMESTAMP_TZ:
      return Type::of(TypeId::timestamptz);
    case LogicalTypeId::VARCHAR:
    case LogicalTypeId::ENUM:
      return Type::of(TypeId::string);
    case LogicalTypeId::UUID:
      return Type::of(TypeId::uuid);
    case LogicalTypeId::BLOB:
      return Type::of(TypeId::binary);
    case LogicalTypeId::STRUCT:
      return struct_from_duckdb(type, column);
    case LogicalTypeId::LIST:
      return Type::list(child_from_duckdb({}, duckdb::ListType::GetChildType(type), column));
    case LogicalTypeId::ARRAY:
      return Type::list(child_from_duckdb({}, duckdb::ArrayType::GetChildType(type), column));
    case LogicalTypeId::MAP:
      return Type::map(child_from_duckdb({}, duckdb::MapType::KeyType(type), column),
                       child_from_duckdb({}, duckdb::MapType::ValueType(type), column));
    default:
      fail(ErrorKind::unsupported, "column {} is of type {}, which a table cannot store; cast it",
           column, type.ToString());
  }
}

DuckValue to_duckdb(const Value& value, const Type& type) {
  if (value.is_null()) return DuckValue(to_duckdb(type));
  switch (type.id) {
    case TypeId::boolean:
      return DuckValue::BOOLEAN(value.boolean());
    case TypeId::float32:
      return DuckValue::FLOAT(static_cast<float>(value.real()));
    case TypeId::float64:
      return DuckValue::DOUBLE(value.real());
    case TypeId::decimal:
      return decimal_to_duckdb(value.unscaled(), type);
    case TypeId::timestamptz:
      return DuckValue::TIMESTAMPTZ(duckdb::timestamp_tz_t(value.integer()));
    case TypeId::string:
      return {value.bytes()};
    case TypeId::uuid:
      return DuckValue::UUID(format_uuid(value.bytes()));
    case TypeId::fixed:
    case TypeId::binary:
      return DuckValue::BLOB_RAW(value.bytes());
    case TypeId::structure:
    case TypeId::list:
    case TypeId::map:
      return nested_to_duckdb(value.children(), type);
    default:
      return DuckValue::Numeric(to_duckdb(type), value.integer());
  }
}

Value from_duckdb(const DuckValue& value, const Type& type) {
  if (value.IsNull()) return {};
  switch (type.id) {
    case TypeId::unknown:
      fail(ErrorKind::invalid, "a column of type VOID holds only NULL");
    case TypeId::boolean:
      return Value(duckdb::BooleanValue::Get(value));
    case TypeId::float32:
      return Value(double{duckdb::FloatValue::Get(value)});
    case TypeId::float64:
      return Value(duckdb::DoubleValue::Get(value));
    case TypeId::uuid:
      return Value(parse_uuid(value.ToString()).value_or(""));
    case TypeId::string:
    case TypeId::fixed:
    case TypeId::binary:
      return Value(duckdb::StringValue::Get(value));
    case TypeId::structure:
    case TypeId::list:
    case TypeId::map:
      return nested_from_duckdb(value, type);
    default:
      break;
  }
  const duckdb::hugeint_t bits = duckdb::IntegralValue::Get(value);
  const Int128 number = (Int128{bits.upper} << 64) | bits.lower;
  return type.id == TypeId::decimal ? Value(number) : Value(static_cast<int64_t>(number));
}

}  // namespace limno::sql
