#include "codec/projection.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "codec/column_conversion.h"
#include "model/arrow_types.h"

namespace limno {

// How to make one field.
struct Projection::Step {
  const Field* field = nullptr;
  std::string name;  // from the top, for messages
  std::shared_ptr<arrow::DataType> type;
  std::optional<size_t> slot;  // among the decoded siblings; absent if the file lacks the field
  std::vector<Step> children;
};

namespace {

using Shape = FileColumn::Shape;
using Step = Projection::Step;
using Data = std::shared_ptr<arrow::ArrayData>;
using Wanted = std::unordered_map<FieldId, TypeId>;

Shape shape_of(const Type& type) {
  if (type.id == TypeId::structure) return Shape::structure;
  if (type.id == TypeId::list) return Shape::list;
  return type.id == TypeId::map ? Shape::map : Shape::primitive;
}

std::string_view shape_name(Shape shape) {
  if (shape == Shape::structure) return "a struct";
  if (shape == Shape::list) return "a list";
  return shape == Shape::map ? "a map" : "a plain value";
}

TypeId wanted_as(const FileColumn& column, const Wanted& wanted) {
  const auto found = column.id ? wanted.find(*column.id) : wanted.end();
  return found == wanted.end() ? TypeId::unknown : found->second;
}

ChosenColumn choose(std::span<const FileColumn> siblings, size_t index, const Wanted& wanted);

std::vector<ChosenColumn> choose_fields(std::span<const FileColumn> columns, const Wanted& wanted) {
  std::vector<ChosenColumn> chosen;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (wanted_as(columns[i], wanted) != TypeId::unknown) {
      chosen.push_back(choose(columns, i, wanted));
    }
  }
  return chosen;
}

ChosenColumn choose(std::span<const FileColumn> siblings, size_t index, const Wanted& wanted) {
  const FileColumn& column = siblings[index];
  const TypeId type = wanted_as(column, wanted);
  ChosenColumn chosen{
      .index = index,
      .nanoseconds = type == TypeId::timestamp_ns || type == TypeId::timestamptz_ns};
  if (column.shape != Shape::structure) {
    for (size_t i = 0; i < column.children.size(); ++i) {
      chosen.children.push_back(choose(column.children, i, wanted));
    }
    return chosen;
  }
  if (column.children.empty()) fail(ErrorKind::corrupt, "struct {} has no fields", column.name);
  chosen.children = choose_fields(column.children, wanted);
  // Only a field can tell where the struct itself is null.
  if (chosen.children.empty()) chosen.children.push_back(choose(column.children, 0, wanted));
  return chosen;
}

std::optional<size_t> slot_of(const Field& field, std::span<const FileColumn> stored,
                              std::span<const ChosenColumn> chosen) {
  const auto found = std::ranges::find_if(
      chosen, [&](const ChosenColumn& column) { return stored[column.index].id == field.id; });
  if (found == chosen.end()) return std::nullopt;
  return found - chosen.begin();
}

std::vector<Step> plan(std::span<const Field> fields, const std::string& prefix, Shape parent,
                       std::span<const FileColumn> stored, std::span<const ChosenColumn> chosen) {
  std::vector<Step> steps;
  for (const Field& field : fields) {
    Step step{.field = &field, .name = prefix + field.name, .type = to_arrow(field.type)};
    if (field.type.id != TypeId::unknown) {
      step.slot = parent == Shape::structure ? slot_of(field, stored, chosen) : steps.size();
    }
    if (step.slot) {
      const ChosenColumn& choice = chosen[*step.slot];
      const FileColumn& column = stored[choice.index];
      if (column.shape != shape_of(field.type)) {
        fail(ErrorKind::corrupt, "column {}: the file holds {} where the table has {}", step.name,
             shape_name(column.shape), to_sql(field.type));
      }
      step.children = plan(field.type.children, step.name + ".", column.shape, column.children,
                           choice.children);
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

std::vector<Data> run(std::span<const Step> steps, std::span<const Data> decoded, int64_t rows);

// `parent` keeps its nulls and offsets, and gets new children.
Data rebuild(const arrow::ArrayData& parent, std::shared_ptr<arrow::DataType> type,
             std::span<const Step> steps) {
  Data result = parent.Copy();
  const int64_t rows = parent.type->id() == arrow::Type::STRUCT ? parent.offset + parent.length
                                                                : parent.child_data[0]->length;
  result->type = std::move(type);
  result->child_data = run(steps, parent.child_data, rows);
  return result;
}

Data convert(const Step& step, const Data& stored) {
  const Type& type = step.field->type;
  if (!type.is_nested()) {
    const auto widened = convert_column(arrow::MakeArray(stored), type);
    if (!widened.ok()) {
      fail(ErrorKind::corrupt, "column {}: {}", step.name, widened.status().message());
    }
    return (*widened)->data();
  }
  if (type.id != TypeId::map) return rebuild(*stored, step.type, step.children);

  const Data pairs = rebuild(*stored->child_data[0], step.type->field(0)->type(), step.children);
  if (pairs->GetNullCount() > 0 || pairs->child_data[0]->GetNullCount() > 0) {
    fail(ErrorKind::corrupt, "column {}: a map has a null key", step.name);
  }
  Data result = stored->Copy();
  result->type = step.type;
  result->child_data = {pairs};
  return result;
}

std::vector<Data> run(std::span<const Step> steps, std::span<const Data> decoded, int64_t rows) {
  std::vector<Data> columns;
  columns.reserve(steps.size());
  for (const Step& step : steps) {
    if (!step.slot) {
      columns.push_back(repeat_value(step.field->initial_default, step.field->type, rows)->data());
      continue;
    }
    if (*step.slot >= decoded.size() || decoded[*step.slot]->length < rows) {
      fail(ErrorKind::corrupt, "column {}: it has too few values", step.name);
    }
    columns.push_back(convert(step, decoded[*step.slot]));
  }
  return columns;
}

}  // namespace

Projection::Projection(std::vector<Field> columns, std::span<const FileColumn> stored)
    : columns_(std::move(columns)), schema_(to_arrow(columns_)) {
  Wanted wanted;
  for_each_field(columns_, [&](const Field& field) { wanted[field.id] = field.type.id; });
  chosen_ = choose_fields(stored, wanted);
  steps_ = plan(columns_, "", Shape::structure, stored, chosen_);
}

Projection::~Projection() = default;

Batch Projection::apply(std::span<const Data> decoded, int64_t rows) const {
  return arrow::RecordBatch::Make(schema_, rows, run(steps_, decoded, rows));
}

}  // namespace limno
