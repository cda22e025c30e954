#include "jobs/spark_types.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/ids.h"
#include "model/arrow_types.h"

namespace limno::jobs {
namespace {

using Data = std::shared_ptr<arrow::ArrayData>;

bool is_counted(const Type& type) {
  return type.id == TypeId::time || type.id == TypeId::timestamp_ns ||
         type.id == TypeId::timestamptz_ns;
}

Type spark_type(Type type) {
  if (is_counted(type)) return Type::of(TypeId::int64);
  if (type.id == TypeId::uuid) return Type::of(TypeId::string);
  if (type.id == TypeId::fixed) return Type::of(TypeId::binary);
  type.children = spark_columns(std::move(type.children));
  return type;
}

Data as_varying_bytes(const Data& data, const Type& type) {
  const auto array = arrow::MakeArray(data);
  std::vector<Value> values;
  for (int64_t row = 0; row < array->length(); ++row) {
    Value& value = values.emplace_back(value_at(*array, row, type));
    if (type.id == TypeId::uuid && !value.is_null()) value = Value(format_uuid(value.bytes()));
  }
  return make_array(values, spark_type(type))->data();
}

Data column_to_spark(const Data& data, const Type& type) {
  if (type.id == TypeId::uuid || type.id == TypeId::fixed) return as_varying_bytes(data, type);
  const Type wanted = spark_type(type);
  if (wanted == type) return data;
  Data result = data->Copy();
  result->type = to_arrow(wanted);
  arrow::ArrayData* parent = result.get();
  if (type.id == TypeId::map) {
    parent = (result->child_data[0] = data->child_data[0]->Copy()).get();
    parent->type = result->type->field(0)->type();
  }
  for (size_t i = 0; i < type.children.size(); ++i) {
    parent->child_data[i] = column_to_spark(parent->child_data[i], type.children[i].type);
  }
  return result;
}

// Whatever does not fit `type` is left for conform() to refuse.
Data column_from_spark(const Data& data, const Type& type) {
  const arrow::Type::type given = data->type->id();
  Data result = data->Copy();
  if (given == arrow::Type::INT64 && is_counted(type)) {
    result->type = to_arrow(type);
  } else if (given == arrow::Type::LIST && type.id == TypeId::list) {
    result->child_data[0] = column_from_spark(data->child_data[0], type.children[0].type);
    result->type = arrow::list(result->child_data[0]->type);
  } else if (given == arrow::Type::MAP && type.id == TypeId::map) {
    const Data entries = result->child_data[0] = data->child_data[0]->Copy();
    for (const size_t i : {0, 1}) {
      entries->child_data[i] = column_from_spark(entries->child_data[i], type.children[i].type);
    }
    result->type = arrow::map(entries->child_data[0]->type, entries->child_data[1]->type);
    entries->type = result->type->field(0)->type();
  } else if (given == arrow::Type::STRUCT && type.id == TypeId::structure) {
    arrow::FieldVector fields;
    for (Data& child : result->child_data) {
      const std::string& name = data->type->fields()[fields.size()]->name();
      if (const auto index = index_of(type.children, name)) {
        child = column_from_spark(child, type.children[*index].type);
      }
      fields.push_back(arrow::field(name, child->type));
    }
    result->type = arrow::struct_(fields);
  }
  return result;
}

Batch convert(const Batch& rows, std::span<const Field> columns,
              Data (*conversion)(const Data&, const Type&)) {
  const Data converted = conversion(unwrap(rows->ToStructArray())->data(),
                                    Type::structure({columns.begin(), columns.end()}));
  return arrow::RecordBatch::Make(arrow::schema(converted->type->fields()), rows->num_rows(),
                                  converted->child_data);
}

}  // namespace

std::vector<Field> spark_columns(std::vector<Field> columns) {
  for (Field& column : columns) column.type = spark_type(std::move(column.type));
  return columns;
}

Batch to_spark(const Batch& rows, std::span<const Field> columns) {
  return convert(rows, columns, column_to_spark);
}

Batch from_spark(const Batch& rows, std::span<const Field> columns) {
  return convert(rows, columns, column_from_spark);
}

}  // namespace limno::jobs
