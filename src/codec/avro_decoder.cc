#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include "base/error.h"
#include "codec/avro_file.h"
#include "codec/file_decoder.h"
#include "model/arrow_types.h"
#include "model/value_text.h"

namespace limno {
namespace {

using avro::Kind;
using avro::Node;
using Shape = FileColumn::Shape;
using TypePtr = std::shared_ptr<arrow::DataType>;

// Iceberg stores a map whose keys are not strings as an array of pairs.
bool is_array_of_pairs(const Node& type) {
  if (type.kind != Kind::array || type.logical_type != "map") return false;
  const Node& pair = *type.members[0].type;
  return pair.kind == Kind::record && pair.members.size() == 2;
}

Shape avro_shape(const Node& type) {
  if (type.kind == Kind::record) return Shape::structure;
  if (type.kind == Kind::map || is_array_of_pairs(type)) return Shape::map;
  return type.kind == Kind::array ? Shape::list : Shape::primitive;
}

const std::vector<avro::Member>& members_of(const Node& type) {
  return is_array_of_pairs(type) ? type.members[0].type->members : type.members;
}

std::vector<FileColumn> avro_columns(const Node& parent) {
  std::vector<FileColumn> columns;
  if (avro_shape(parent) == Shape::primitive) return columns;
  for (const avro::Member& member : members_of(parent)) {
    const Node& type = member.type->without_null();
    columns.push_back({.name = member.name,
                       .id = member.id,
                       .shape = avro_shape(type),
                       .children = avro_columns(type)});
  }
  return columns;
}

TypePtr long_type(std::string_view logical_type) {
  if (logical_type == "time-micros") return arrow::time64(arrow::TimeUnit::MICRO);
  if (logical_type.ends_with("timestamp-millis")) return arrow::timestamp(arrow::TimeUnit::MILLI);
  if (logical_type.ends_with("timestamp-micros")) return arrow::timestamp(arrow::TimeUnit::MICRO);
  if (logical_type.ends_with("timestamp-nanos")) return arrow::timestamp(arrow::TimeUnit::NANO);
  return arrow::int64();
}

TypePtr primitive_type(const Node& type) {
  switch (type.kind) {
    case Kind::null:
      return arrow::null();
    case Kind::boolean:
      return arrow::boolean();
    case Kind::int32:
      if (type.logical_type == "time-millis") return arrow::time32(arrow::TimeUnit::MILLI);
      return type.logical_type == "date" ? arrow::date32() : arrow::int32();
    case Kind::int64:
      return long_type(type.logical_type);
    case Kind::float32:
      return arrow::float32();
    case Kind::float64:
      return arrow::float64();
    case Kind::string:
    case Kind::enumeration:
      return arrow::utf8();
    case Kind::bytes:
    case Kind::fixed:
      if (type.logical_type != "decimal") return arrow::binary();
      return unwrap(arrow::Decimal128Type::Make(type.precision, type.scale), "Avro decimal",
                    ErrorKind::unsupported);
    default:
      fail(ErrorKind::unsupported, "Avro unions of several types are not supported");
  }
}

TypePtr arrow_type(const Node& type, std::span<const ChosenColumn> chosen) {
  const Shape shape = avro_shape(type);
  if (shape == Shape::primitive) return primitive_type(type);
  arrow::FieldVector fields;
  for (const ChosenColumn& column : chosen) {
    const avro::Member& member = members_of(type)[column.index];
    fields.push_back(
        arrow::field(member.name, arrow_type(member.type->without_null(), column.children)));
  }
  if (shape == Shape::structure) return arrow::struct_(fields);
  return shape == Shape::list ? arrow::list(fields[0]) : arrow::list(arrow::struct_(fields));
}

// Decodes values into builders of the types that arrow_type() gives.
class Appender {
 public:
  explicit Appender(avro::Decoder& in) : in_(in) {}

  void fields(std::span<const avro::Member> members, std::span<const ChosenColumn> chosen,
              arrow::ArrayBuilder& out) {
    check(static_cast<arrow::StructBuilder&>(out).Append());
    size_t slot = 0;
    for (size_t i = 0; i < members.size(); ++i) {
      if (slot < chosen.size() && chosen[slot].index == i) {
        value(*members[i].type, chosen[slot].children, *out.child(static_cast<int>(slot)));
        ++slot;
      } else {
        in_.skip(*members[i].type);
      }
    }
  }

 private:
  void value(const Node& declared, std::span<const ChosenColumn> chosen, arrow::ArrayBuilder& out) {
    const Node& type = in_.resolve(declared);
    const Shape shape = avro_shape(type);
    if (shape == Shape::primitive) return check(primitive(type, out));
    if (shape == Shape::structure) return fields(type.members, chosen, out);

    auto& list = static_cast<arrow::ListBuilder&>(out);
    check(list.Append());
    in_.for_each_item([&] {
      if (shape == Shape::map) return fields(members_of(type), chosen, *list.value_builder());
      value(*type.members[0].type, chosen[0].children, *list.value_builder());
    });
  }

  arrow::Status primitive(const Node& type, arrow::ArrayBuilder& out) {
    switch (type.kind) {
      case Kind::boolean:
        return static_cast<arrow::BooleanBuilder&>(out).Append(in_.read_boolean());
      case Kind::int32:
        return number<arrow::Int32Builder, arrow::Date32Builder, arrow::Time32Builder>(
            out, in_.read_int());
      case Kind::int64:
        return number<arrow::Int64Builder, arrow::TimestampBuilder, arrow::Time64Builder>(
            out, in_.read_long());
      case Kind::float32:
        return static_cast<arrow::FloatBuilder&>(out).Append(in_.read_float());
      case Kind::float64:
        return static_cast<arrow::DoubleBuilder&>(out).Append(in_.read_double());
      case Kind::string:
        return static_cast<arrow::StringBuilder&>(out).Append(in_.read_bytes());
      case Kind::enumeration:
        return static_cast<arrow::StringBuilder&>(out).Append(in_.read_symbol(type));
      case Kind::bytes:
      case Kind::fixed:
        return bytes(type, out);
      default:
        return out.AppendNull();
    }
  }

  // Appends to whichever of the builders `out` is.
  template <typename Builder, typename... Others>
  static arrow::Status number(arrow::ArrayBuilder& out, typename Builder::value_type value) {
    if constexpr (sizeof...(Others) > 0) {
      if (out.type()->id() != Builder::TypeClass::type_id) return number<Others...>(out, value);
    }
    return static_cast<Builder&>(out).Append(value);
  }

  arrow::Status bytes(const Node& type, arrow::ArrayBuilder& out) {
    const std::string_view bytes =
        type.kind == Kind::fixed ? in_.read_fixed(type.size) : in_.read_bytes();
    if (type.logical_type != "decimal")
      return static_cast<arrow::BinaryBuilder&>(out).Append(bytes);
    if (bytes.empty() || bytes.size() > 16) in_.damaged("a decimal has the wrong length");
    const Int128 unscaled = decimal_from_bytes(bytes);
    return static_cast<arrow::Decimal128Builder&>(out).Append(
        arrow::Decimal128(static_cast<int64_t>(unscaled >> 64), static_cast<uint64_t>(unscaled)));
  }

  avro::Decoder& in_;
};

class RecordBatches final : public BatchSource {
 public:
  RecordBatches(std::shared_ptr<InputFile> file, std::span<const ChosenColumn> columns)
      : reader_(std::move(file)),
        columns_(columns),
        builder_(unwrap(arrow::MakeBuilder(arrow_type(reader_.schema(), columns)))) {}

  Batch next() override {
    while (builder_->length() < kReadBatchRows) {
      avro::Decoder* record = reader_.next();
      if (record == nullptr) break;
      Appender(*record).fields(reader_.schema().members, columns_, *builder_);
    }
    if (builder_->length() == 0) return nullptr;
    const auto records = unwrap(builder_->Finish());
    check(records->ValidateFull(), "damaged", ErrorKind::corrupt);
    return unwrap(arrow::RecordBatch::FromStructArray(records));
  }

 private:
  avro::FileReader reader_;
  std::span<const ChosenColumn> columns_;
  std::unique_ptr<arrow::ArrayBuilder> builder_;
};

// The whole file is one part.
class AvroDecoder final : public FileDecoder {
 public:
  explicit AvroDecoder(std::shared_ptr<InputFile> file) : file_(std::move(file)) {
    avro::FileReader reader(file_);
    if (reader.schema().kind != Kind::record) fail(ErrorKind::corrupt, "its rows are not records");
    columns_ = avro_columns(reader.schema());
    row_count_ = reader.skip_to_end();
  }

  std::vector<FileColumn> columns() const override { return columns_; }
  std::vector<int64_t> part_rows() const override { return {row_count_}; }
  std::unique_ptr<BatchSource> decode(size_t /*part*/,
                                      std::span<const ChosenColumn> columns) const override {
    return std::make_unique<RecordBatches>(file_, columns);
  }

 private:
  std::shared_ptr<InputFile> file_;
  std::vector<FileColumn> columns_;
  int64_t row_count_ = 0;
};

}  // namespace

std::unique_ptr<FileDecoder> avro_decoder(std::shared_ptr<InputFile> file) {
  return std::make_unique<AvroDecoder>(std::move(file));
}

}  // namespace limno
