#include "ingest/input/typed_rows.h"

#include <arrow/api.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>

#include <algorithm>

#include "base/error_context.h"
#include "base/format.h"
#include "base/text.h"
#include "codec/conform.h"
#include "codec/nested_values.h"
#include "ingest/input/evolution.h"
#include "ingest/input/row_builder.h"
#include "ingest/input/row_marks.h"
#include "model/arrow_types.h"
#include "model/value_text.h"

namespace limno::ingest {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using Role = RowMarks::Role;
using Stored = arrow::Type;

std::vector<Field> fields_of(const arrow::FieldVector& given, const std::string& prefix);

Type timestamp_type(const arrow::TimestampType& given) {
  const bool nanos = given.unit() == arrow::TimeUnit::NANO;
  if (given.timezone().empty()) return Type::of(nanos ? TypeId::timestamp_ns : TypeId::timestamp);
  return Type::of(nanos ? TypeId::timestamptz_ns : TypeId::timestamptz);
}

std::optional<TypeId> simple_type(Stored::type id) {
  if (arrow::is_string(id) || id == Stored::STRING_VIEW) return TypeId::string;
  if (arrow::is_binary(id) || id == Stored::BINARY_VIEW) return TypeId::binary;
  constexpr auto kTypes = std::to_array<std::pair<Stored::type, TypeId>>({
      {Stored::NA, TypeId::unknown},
      {Stored::BOOL, TypeId::boolean},
      {Stored::INT8, TypeId::int8},
      {Stored::UINT8, TypeId::int16},
      {Stored::INT16, TypeId::int16},
      {Stored::UINT16, TypeId::int32},
      {Stored::INT32, TypeId::int32},
      {Stored::UINT32, TypeId::int64},
      {Stored::INT64, TypeId::int64},
      {Stored::HALF_FLOAT, TypeId::float32},
      {Stored::FLOAT, TypeId::float32},
      {Stored::DOUBLE, TypeId::float64},
      {Stored::DATE32, TypeId::date},
      {Stored::DATE64, TypeId::date},
      {Stored::TIME32, TypeId::time},
      {Stored::TIME64, TypeId::time},
  });
  for (const auto& [stored, type] : kTypes) {
    if (stored == id) return type;
  }
  return std::nullopt;
}

Type type_of(const arrow::DataType& given, const std::string& name) {
  const Stored::type id = given.id();
  if (const auto simple = simple_type(id)) return Type::of(*simple);
  if (id == Stored::UINT64) return Type::decimal(20, 0);
  if (id == Stored::FIXED_SIZE_BINARY) return Type::fixed(given.byte_width());
  if (id == Stored::TIMESTAMP)
    return timestamp_type(static_cast<const arrow::TimestampType&>(given));
  if (const auto* decimal = dynamic_cast<const arrow::DecimalType*>(&given)) {
    return concerning("column " + name, [&] {
      return Type::decimal(std::min(decimal->precision(), kMaxPrecision), decimal->scale());
    });
  }
  if (const auto* coded = dynamic_cast<const arrow::DictionaryType*>(&given)) {
    return type_of(*coded->value_type(), name);
  }
  if (const auto* extension = dynamic_cast<const arrow::ExtensionType*>(&given)) {
    return extension->extension_name() == "arrow.uuid" ? Type::of(TypeId::uuid)
                                                       : type_of(*extension->storage_type(), name);
  }
  if (id == Stored::STRUCT) return Type::structure(fields_of(given.fields(), name + "."));
  if (const auto* map = dynamic_cast<const arrow::MapType*>(&given)) {
    return Type::map({.type = type_of(*map->key_type(), name + ".key")},
                     {.type = type_of(*map->item_type(), name + ".value")});
  }
  if (const auto* list = dynamic_cast<const arrow::BaseListType*>(&given)) {
    return Type::list({.type = type_of(*list->value_type(), name + ".element")});
  }
  fail(ErrorKind::unsupported, "column {} is of the type {}, which no table has", name,
       given.ToString());
}

std::vector<Field> fields_of(const arrow::FieldVector& given, const std::string& prefix) {
  std::vector<Field> fields;
  for (const auto& field : given) {
    const std::string name = prefix + field->name();
    if (find_column(fields, field->name()))
      fail(ErrorKind::invalid, "column {} is given twice", name);
    fields.push_back({.name = field->name(), .type = type_of(*field->type(), name)});
  }
  return fields;
}

ArrayPtr conform_column(const ArrayPtr& values, const Field& field) {
  const auto alone = arrow::RecordBatch::Make(
      arrow::schema({arrow::field(field.name, values->type())}), values->length(), {values});
  validate(*alone);
  return conform(*alone, {&field, 1})->column(0);
}

std::shared_ptr<arrow::StringArray> as_texts(const ArrayPtr& values) {
  return std::static_pointer_cast<arrow::StringArray>(
      unwrap(arrow::compute::Cast(*values, arrow::utf8()), "a row's mark", ErrorKind::invalid));
}

bool is_timestamp(const Type& type) {
  return type.id >= TypeId::timestamp && type.id <= TypeId::timestamptz_ns;
}

std::string text_at(const arrow::Array& values, int64_t row) {
  const auto scalar = values.GetScalar(row);
  return scalar.ok() ? (*scalar)->ToString() : "";
}

}  // namespace

class TypedRows::Job {
 public:
  Job(TypedRows& owner, const Target& target, Batch rows, int64_t first)
      : owner_(owner),
        context_(owner.context_),
        target_(target),
        rows_(std::move(rows)),
        first_(first) {
    records_.schema = target.schema;
    concerning(owner.name_, [&] { match_columns(); });
  }

  Records run() {
    const std::vector<Field>& fields = records_.schema.fields;
    add_range(0, rows_->num_rows());
    if (good_.empty()) good_.push_back(make_batch({}, fields));
    records_.rows = good_.size() == 1 ? good_[0] : unwrap(arrow::ConcatenateRecordBatches(good_));
    context_.save_rejects();
    context_.order.end_batch();

    std::vector<std::string> absent;
    for (size_t i = 0; i < fields.size(); ++i) {
      if (!sources_[i]) absent.push_back(fields[i].name);
    }
    if (std::ranges::count(records_.actions, Action::remove) < records_.rows->num_rows()) {
      context_.note_absent(owner_.name_, std::move(absent));
    }
    number_new_fields(records_.schema);
    return std::move(records_);
  }

 private:
  void match_columns() {
    const std::vector<Field>& declared = owner_.declared_;
    const RowMarks marks(context_.options, target_.schema);
    const bool is_feed = std::ranges::any_of(declared, [&](const Field& field) {
      return marks.role_of(field.name) == Role::change_type;
    });
    std::vector<Field> stored;
    for (int i = 0; i < std::ssize(declared); ++i) {
      const Role role = marks.role_of(declared[i].name);
      if (role == Role::operation || role == Role::change_type) {
        mark_name_ = declared[i].name;
        marks_ = as_texts(rows_->column(i));
      } else if (role == Role::stored || !is_feed) {
        stored.push_back(declared[i]);
      } else if (role == Role::commit_version) {
        commits_ = as_texts(rows_->column(i));
      } else {
        commit_times_ = rows_->column(i);
      }
    }
    if (!marks_ && !marks.op_column().empty()) {
      fail(ErrorKind::invalid, "there is no column {} for --op-column", marks.op_column());
    }
    std::vector<Field>& fields = records_.schema.fields;
    evolve(fields, stored, {.allowed = target_.may_evolve});
    if (fields.empty()) fail(ErrorKind::invalid, "it has no column to store");
    sources_.resize(fields.size());
    for (const Field& field : stored) {
      sources_[*find_column(fields, field.name)] = find_column(declared, field.name);
    }
  }

  // Bad rows are found by halving, so that good ones stay in whole columns.
  void add_range(int64_t start, int64_t count) {
    std::string problem;
    try {
      return add_rows(start, count);
    } catch (const BadRecord& bad) {
      problem = bad.what();
    }
    if (count > 1) {
      add_range(start, count / 2);
      return add_range(start + (count / 2), count - (count / 2));
    }
    std::string record;
    for (int i = 0; i < rows_->num_columns(); ++i) {
      record += i == 0 ? '{' : ',';
      append_json_string(rows_->column_name(i), record);
      record += ':';
      rows_->column(i)->IsNull(start)
          ? void(record += "null")
          : append_json_string(text_at(*rows_->column(i), start), record);
    }
    context_.reject(place_of(start), problem, record + '}');
    ++records_.rejected;
  }

  std::string place_of(int64_t row) const {
    return formatted("{} row {}", owner_.name_, first_ + row + 1);
  }

  void add_rows(int64_t start, int64_t count) {
    if (count == 0) return;
    std::vector<Action> actions;
    for (int64_t row = start; marks_ && row < start + count; ++row) {
      const bool repeats = row > start && marks_->GetView(row) == marks_->GetView(row - 1);
      actions.push_back(repeats ? actions.back() : action_of(marks_->GetView(row), mark_name_));
    }
    const std::vector<Field>& fields = records_.schema.fields;
    arrow::ArrayVector columns;
    for (size_t i = 0; i < fields.size(); ++i) {
      columns.push_back(sources_[i] ? column(*sources_[i], fields[i], start, count)
                                    : repeat_value(fields[i].write_default, fields[i].type, count));
      check_nulls(columns.back(), fields[i], actions);
    }
    good_.push_back(arrow::RecordBatch::Make(to_arrow(fields), count, std::move(columns)));
    records_.actions.insert(records_.actions.end(), actions.begin(), actions.end());
    for (int64_t row = start; commits_ && row < start + count; ++row) {
      const std::string_view commit = commits_->GetView(row);
      const bool is_new = commit_times_ && (row == start || commit != commits_->GetView(row - 1));
      try {
        records_.log_positions.push_back(
            context_.order.of_feed(commit, is_new ? text_at(*commit_times_, row) : "",
                                   actions[row - start] == Action::remove));
      } catch (const Error& error) {
        fail(error.kind(), "{}: {}", place_of(row), error.what());
      }
    }
  }

  ArrayPtr column(size_t source, const Field& field, int64_t start, int64_t count) {
    ArrayPtr values = rows_->column(static_cast<int>(source))->Slice(start, count);
    const Field& given = owner_.declared_[source];
    const bool is_cast =
        field.type.is_nested() || given.type.is_nested() || given.type.id == TypeId::unknown ||
        can_take(field.type, *to_arrow(given.type)) ||
        (values->type_id() == Stored::UINT64 && can_take(field.type, *values->type()));
    const bool are_timestamps = is_timestamp(given.type) && is_timestamp(field.type);
    try {
      if (are_timestamps) {
        // With UTC for the only time zone, an instant and a wall-clock time are one number.
        return unwrap(arrow::compute::Cast(*values, to_arrow(field.type)), {}, ErrorKind::invalid);
      }
      if (is_cast) return conform_column(values, field);
      values = conform_column(values, given);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::invalid) throw;
      // If no rows at all fail too, it is the types that do not go together.
      if (is_cast && !are_timestamps)
        concerning(owner_.name_, [&] { conform_column(values->Slice(0, 0), field); });
      const char* hint = are_timestamps ? ": it is finer than microseconds, or out of range" : "";
      throw BadRecord(
          formatted("{} does not fit {}{}", shown(text_at(*values, 0)), to_sql(field.type), hint),
          field.name);
    }
    return concerning(owner_.name_, [&] { return by_text(*values, given.type, field); });
  }

  // For types that no cast joins, such as dates in a column of text: as if they were in JSON.
  ArrayPtr by_text(const arrow::Array& values, const Type& from, const Field& field) {
    Schema alone{.fields = {{.name = field.name, .type = field.type}}};
    RowBuilder builder(alone, owner_.habits_, {});
    const bool is_bytes = from.id == TypeId::binary || from.id == TypeId::fixed;
    const bool is_number = from.id >= TypeId::int8 && from.id <= TypeId::decimal;
    std::array<Datum, 2> tape = {
        {{.kind = Datum::Kind::object, .extent = 2}, {.name = field.name}}};
    for (int64_t row = 0; row < values.length(); ++row) {
      const Value value = value_at(values, row, from);
      const std::string text = value.is_null() ? ""
                               : is_bytes      ? value.bytes()
                                               : format_value(value, from);
      tape[1].text = text;
      tape[1].kind = value.is_null() ? Datum::Kind::null
                     : is_bytes      ? Datum::Kind::bytes
                     : is_number     ? Datum::Kind::number
                                     : Datum::Kind::string;
      builder.add({.columns = tape.data()}, /*removes=*/false);
      builder.keep();
      if (builder.widen()) {
        throw BadRecord(formatted("{} does not fit {}", shown(text), to_sql(field.type)),
                        field.name);
      }
    }
    return builder.finish()->column(0);
  }

  void check_nulls(const ArrayPtr& values, const Field& field,
                   std::span<const Action> actions) const {
    const auto is_this = [&](const std::string& name) { return same_name(name, field.name); };
    if (values->null_count() > 0 && std::ranges::any_of(target_.key, is_this)) {
      throw BadRecord("null is given for a key", field.name);
    }
    const bool is_required = field.required && field.generated_as.empty();
    for (int64_t row = 0; is_required && values->null_count() > 0 && row < values->length();
         ++row) {
      if (values->IsNull(row) && (actions.empty() || actions[row] != Action::remove)) {
        throw BadRecord("null is given where the table has NOT NULL", field.name);
      }
    }
    if (!field.type.is_nested()) return;
    Field inside = field;
    inside.required = false;
    try {
      check_required(*arrow::RecordBatch::Make(to_arrow({&inside, 1}), values->length(), {values}),
                     {&inside, 1}, "the table");
    } catch (const Error& error) {
      throw BadRecord(error.what());
    }
  }

  TypedRows& owner_;
  InputContext& context_;
  const Target& target_;
  Batch rows_;
  int64_t first_;

  // For each of the schema's columns, the batch's.
  std::vector<std::optional<size_t>> sources_;
  std::string mark_name_;
  std::shared_ptr<arrow::StringArray> marks_;
  std::shared_ptr<arrow::StringArray> commits_;
  ArrayPtr commit_times_;

  Records records_;
  std::vector<Batch> good_;
};

TypedRows::TypedRows(InputContext& context, std::string name, const arrow::Schema& schema)
    : context_(context),
      name_(std::move(name)),
      declared_(fields_of(schema.fields(), "")),
      habits_(context.options) {
  habits_.stage = Habits::Stage::explored;
}

Records TypedRows::convert(const Target& target, const Batch& rows, int64_t first) {
  return Job(*this, target, rows, first).run();
}

bool TypedRows::is_feed(const Target& target) const {
  const RowMarks marks(context_.options, target.schema);
  const auto role_of = [&](const Field& field) { return marks.role_of(field.name); };
  return std::ranges::count(declared_, Role::change_type, role_of) > 0 &&
         std::ranges::count(declared_, Role::commit_version, role_of) > 0;
}

int64_t TypedRows::rest_of_commit(const arrow::RecordBatch& last,
                                  const arrow::RecordBatch& next) const {
  const auto column = static_cast<int>(*find_column(declared_, "_commit_version"));
  const std::string commit =
      as_texts(last.column(column)->Slice(last.num_rows() - 1))->GetString(0);
  // In growing steps, since most commits are small.
  int64_t count = 0;
  while (count < next.num_rows()) {
    const auto commits = as_texts(next.column(column)->Slice(count, count + 1));
    for (int64_t row = 0; row < commits->length(); ++row, ++count) {
      if (commits->GetView(row) != commit) return count;
    }
  }
  return count;
}

}  // namespace limno::ingest
