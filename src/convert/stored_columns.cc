#include "convert/stored_columns.h"

#include <parquet/arrow/schema.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>
#include <parquet/schema.h>

#include "base/error.h"
#include "base/text.h"
#include "codec/parquet_footer.h"
#include "model/arrow_types.h"

namespace limno::convert {
namespace {

using parquet::LogicalType;
using parquet::arrow::SchemaField;
using Spelling = StoredColumn::Spelling;

void set_integer(const parquet::IntLogicalType& logical, StoredColumn& column) {
  const int bits = logical.bit_width() * (logical.is_signed() ? 1 : 2);
  if (!logical.is_signed()) column.spelling = Spelling::unusual;
  column.type = bits == 8    ? Type::of(TypeId::int8)
                : bits == 16 ? Type::of(TypeId::int16)
                : bits == 32 ? Type::of(TypeId::int32)
                : bits == 64 ? Type::of(TypeId::int64)
                             : Type::decimal(20, 0);
}

void set_timestamp(const parquet::TimestampLogicalType& logical, StoredColumn& column) {
  const bool is_instant = logical.is_adjusted_to_utc();
  column.type = Type::of(is_instant ? TypeId::timestamptz : TypeId::timestamp);
  if (logical.time_unit() == LogicalType::TimeUnit::MILLIS) {
    column.spelling = Spelling::old_timestamp;
  } else if (logical.time_unit() == LogicalType::TimeUnit::NANOS) {
    column.type = Type::of(is_instant ? TypeId::timestamptz_ns : TypeId::timestamp_ns);
  }
}

Type plain_type(const parquet::ColumnDescriptor& leaf) {
  switch (leaf.physical_type()) {
    case parquet::Type::BOOLEAN:
      return Type::of(TypeId::boolean);
    case parquet::Type::INT32:
      return Type::of(TypeId::int32);
    case parquet::Type::INT64:
      return Type::of(TypeId::int64);
    case parquet::Type::INT96:
      return Type::of(TypeId::timestamptz);
    case parquet::Type::FLOAT:
      return Type::of(TypeId::float32);
    case parquet::Type::DOUBLE:
      return Type::of(TypeId::float64);
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:
      return Type::fixed(leaf.type_length());
    default:
      return Type::of(TypeId::binary);
  }
}

void set_leaf_type(const parquet::ColumnDescriptor& leaf, const std::string& path,
                   StoredColumn& column) {
  const LogicalType& logical = *leaf.logical_type();
  if (logical.is_int()) {
    set_integer(static_cast<const parquet::IntLogicalType&>(logical), column);
  } else if (logical.is_timestamp()) {
    set_timestamp(static_cast<const parquet::TimestampLogicalType&>(logical), column);
  } else if (logical.is_decimal() && leaf.type_precision() <= kMaxPrecision) {
    column.type = Type::decimal(leaf.type_precision(), leaf.type_scale());
  } else if (logical.is_string() || logical.is_enum() || logical.is_JSON()) {
    column.type = Type::of(TypeId::string);
  } else if (logical.is_UUID()) {
    column.type = Type::of(TypeId::uuid);
  } else if (logical.is_date()) {
    column.type = Type::of(TypeId::date);
  } else if (logical.is_time() &&
             static_cast<const parquet::TimeLogicalType&>(logical).time_unit() !=
                 LogicalType::TimeUnit::NANOS) {
    column.type = Type::of(TypeId::time);
    if (leaf.physical_type() == parquet::Type::INT32) column.spelling = Spelling::unusual;
  } else if (logical.is_none()) {
    column.type = plain_type(leaf);
    if (leaf.physical_type() == parquet::Type::INT96) column.spelling = Spelling::old_timestamp;
  } else if (!logical.is_null()) {
    fail(ErrorKind::unsupported, "{}: column {} has the Parquet type {}, which no table format has",
         path, column.name, logical.ToString());
  }
}

std::vector<StoredColumn> describe_stored(std::span<const SchemaField> fields,
                                          const parquet::SchemaDescriptor& schema,
                                          const std::string& path) {
  std::vector<StoredColumn> columns;
  for (const SchemaField& field : fields) {
    StoredColumn& column = columns.emplace_back(field.field->name());
    const auto& notes = field.field->metadata();
    if (const int index = notes ? notes->FindKey("PARQUET:field_id") : -1; index >= 0) {
      column.id = parse_integer(notes->value(index));
    }
    if (field.is_leaf()) {
      set_leaf_type(*schema.Column(field.column_index), path, column);
      continue;
    }
    const arrow::Type::type kind = field.field->type()->id();
    column.type.id = kind == arrow::Type::STRUCT ? TypeId::structure
                     : kind == arrow::Type::MAP  ? TypeId::map
                                                 : TypeId::list;
    // Arrow puts a struct of pairs between a map and its key and value.
    column.children = describe_stored(
        kind == arrow::Type::MAP ? field.children[0].children : field.children, schema, path);
  }
  return columns;
}

std::vector<FileColumn> file_columns(std::span<const StoredColumn> stored) {
  using Shape = FileColumn::Shape;
  std::vector<FileColumn> columns;
  for (const StoredColumn& column : stored) {
    const TypeId type = column.type.id;
    columns.push_back({.name = column.name,
                       .id = column.id,
                       .shape = type == TypeId::structure ? Shape::structure
                                : type == TypeId::list    ? Shape::list
                                : type == TypeId::map     ? Shape::map
                                                          : Shape::primitive,
                       .children = file_columns(column.children)});
  }
  return columns;
}

}  // namespace

Footer read_footer(ObjectStore& store, const std::string& path) {
  try {
    const std::string bytes = read_parquet_footer(*store.open(path));
    auto length = static_cast<uint32_t>(bytes.size());
    const auto metadata = parquet::FileMetaData::Make(bytes.data(), &length);
    parquet::ArrowReaderProperties properties;
    properties.set_arrow_extensions_enabled(false);
    parquet::arrow::SchemaManifest manifest;
    check(parquet::arrow::SchemaManifest::Make(metadata->schema(), nullptr, properties, &manifest),
          path, ErrorKind::corrupt);
    return {describe_stored(manifest.schema_fields, *metadata->schema(), path),
            metadata->num_rows()};
  } catch (const parquet::ParquetException& error) {
    fail(ErrorKind::corrupt, "{} is damaged: {}", path, error.what());
  }
}

std::vector<FileColumn> matched(const Footer& footer, const ColumnMatching& matching,
                                std::string_view path) {
  std::vector<FileColumn> columns = file_columns(footer.columns);
  match_columns(columns, matching, path);
  return columns;
}

}  // namespace limno::convert
