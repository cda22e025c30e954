#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <orc/OrcFile.hh>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "codec/file_decoder.h"
#include "model/arrow_types.h"

namespace limno {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;

// liborc reads even UTC from a time-zone database, which it seeks only through the environment and
// in /usr/share. Where that would fail, point it at the one installed beside it.
void find_time_zones() {
  namespace fs = std::filesystem;
  if (std::getenv("TZDIR") != nullptr) return;
  const char* prefix = std::getenv("CONDA_PREFIX");
  std::error_code ignored;
  if (fs::exists(fs::path(prefix != nullptr ? prefix : "/usr") / "share/zoneinfo/GMT", ignored)) {
    return;
  }
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&orc::getDefaultPool), &library) == 0) return;
  const fs::path zones = fs::path(library.dli_fname).parent_path() / "../share/zoneinfo";
  if (fs::exists(zones, ignored)) setenv("TZDIR", zones.c_str(), /*overwrite=*/0);
}

class OrcInput final : public orc::InputStream {
 public:
  explicit OrcInput(std::shared_ptr<InputFile> file) : file_(std::move(file)) {}

  uint64_t getLength() const override { return file_->size(); }
  uint64_t getNaturalReadSize() const override { return 256 << 10; }
  void read(void* out, uint64_t length, uint64_t offset) override {
    file_->read(static_cast<int64_t>(offset), {static_cast<char*>(out), length});
  }
  const std::string& getName() const override { return file_->path(); }

 private:
  std::shared_ptr<InputFile> file_;
};

std::string attribute(const orc::Type& type, const std::string& key) {
  return type.hasAttributeKey(key) ? type.getAttributeValue(key) : "";
}

FileColumn::Shape orc_shape(const orc::Type& type) {
  if (type.getKind() == orc::STRUCT) return FileColumn::Shape::structure;
  if (type.getKind() == orc::LIST) return FileColumn::Shape::list;
  return type.getKind() == orc::MAP ? FileColumn::Shape::map : FileColumn::Shape::primitive;
}

std::vector<FileColumn> orc_columns(const orc::Type& parent) {
  std::vector<FileColumn> columns;
  if (orc_shape(parent) == FileColumn::Shape::primitive) return columns;
  for (uint64_t i = 0; i < parent.getSubtypeCount(); ++i) {
    const orc::Type& type = *parent.getSubtype(i);
    columns.push_back({.name = parent.getKind() == orc::STRUCT ? parent.getFieldName(i) : "",
                       .id = parse_integer(attribute(type, "iceberg.id")),
                       .shape = orc_shape(type),
                       .children = orc_columns(type)});
  }
  return columns;
}

void collect_leaves(const orc::Type& parent, std::span<const ChosenColumn> chosen,
                    std::list<uint64_t>& ids) {
  for (const ChosenColumn& column : chosen) {
    const orc::Type& type = *parent.getSubtype(column.index);
    if (column.children.empty()) ids.push_back(type.getColumnId());
    collect_leaves(type, column.children, ids);
  }
}

// The first `rows` values of a vector. liborc leaves stale values under nulls and beyond those.
struct Values {
  const orc::ColumnVectorBatch& vector;
  int64_t rows;

  template <typename Vector>
  const Vector& as() const {
    return dynamic_cast<const Vector&>(vector);
  }
  bool is_null(int64_t row) const { return vector.hasNulls && vector.notNull.data()[row] == 0; }

  template <typename Builder, typename Get>
  ArrayPtr build(const std::shared_ptr<arrow::DataType>& type, const Get& get) const {
    Builder builder(type, arrow::default_memory_pool());
    check(builder.Reserve(rows));
    for (int64_t row = 0; row < rows; ++row) {
      check(is_null(row) ? builder.AppendNull() : builder.Append(get(row)));
    }
    return unwrap(builder.Finish());
  }

  template <typename Builder, typename Vector = orc::LongVectorBatch>
  ArrayPtr numbers(const std::shared_ptr<arrow::DataType>& type) const {
    const auto* data = as<Vector>().data.data();
    return build<Builder>(
        type, [&](int64_t row) { return static_cast<typename Builder::value_type>(data[row]); });
  }

  std::shared_ptr<arrow::Buffer> validity() const {
    if (!vector.hasNulls) return nullptr;
    const auto valid =
        build<arrow::BooleanBuilder>(arrow::boolean(), [](int64_t /*row*/) { return true; });
    return valid->null_bitmap();
  }
};

ArrayPtr convert_bytes(const Values& values, const std::shared_ptr<arrow::DataType>& type) {
  const auto& strings = values.as<orc::StringVectorBatch>();
  const auto get = [&](int64_t row) {
    return std::string_view(strings.data.data()[row], strings.length.data()[row]);
  };
  return type->id() == arrow::Type::STRING ? values.build<arrow::StringBuilder>(type, get)
                                           : values.build<arrow::BinaryBuilder>(type, get);
}

ArrayPtr convert_timestamps(const Values& values, bool nanoseconds) {
  const auto& times = values.as<orc::TimestampVectorBatch>();
  const auto type = arrow::timestamp(nanoseconds ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO);
  return values.build<arrow::TimestampBuilder>(type, [&](int64_t row) {
    const Int128 nanos =
        (Int128{times.data.data()[row]} * 1'000'000'000) + times.nanoseconds.data()[row];
    const Int128 ticks = nanoseconds ? nanos : floor_div<Int128>(nanos, 1000);
    if (ticks != static_cast<int64_t>(ticks)) {
      fail(ErrorKind::corrupt, "a timestamp is out of range");
    }
    return static_cast<int64_t>(ticks);
  });
}

ArrayPtr convert_decimals(const Values& values) {
  const auto type_of = [](const auto& vector) {
    // Hive's oldest decimals declare no precision.
    const int32_t precision = vector.precision == 0 ? kMaxPrecision : vector.precision;
    return unwrap(arrow::Decimal128Type::Make(precision, vector.scale), "damaged",
                  ErrorKind::corrupt);
  };
  if (const auto* small = dynamic_cast<const orc::Decimal64VectorBatch*>(&values.vector)) {
    return values.build<arrow::Decimal128Builder>(
        type_of(*small), [&](int64_t row) { return arrow::Decimal128(small->values.data()[row]); });
  }
  const auto& large = values.as<orc::Decimal128VectorBatch>();
  return values.build<arrow::Decimal128Builder>(type_of(large), [&](int64_t row) {
    const orc::Int128& value = large.values.data()[row];
    return arrow::Decimal128(value.getHighBits(), value.getLowBits());
  });
}

ArrayPtr convert_orc(const orc::Type& parent, const ChosenColumn& column, const Values& values);

std::shared_ptr<arrow::StructArray> convert_fields(const orc::Type& type,
                                                   std::span<const ChosenColumn> chosen,
                                                   std::span<orc::ColumnVectorBatch* const> vectors,
                                                   int64_t rows,
                                                   std::shared_ptr<arrow::Buffer> validity) {
  arrow::ArrayVector fields;
  for (size_t i = 0; i < chosen.size(); ++i) {
    fields.push_back(convert_orc(type, chosen[i], {*vectors[i], rows}));
  }
  return unwrap(arrow::StructArray::Make(fields, std::vector<std::string>(fields.size()),
                                         std::move(validity)));
}

// `elements` converts that many of the child values.
template <typename Elements>
ArrayPtr convert_lists(const Values& values, const int64_t* offsets, const Elements& elements) {
  const int64_t count = values.rows == 0 ? 0 : offsets[values.rows];
  if (count != static_cast<int32_t>(count)) fail(ErrorKind::unsupported, "a list is too long");
  std::vector<int32_t> narrow(values.rows + 1);
  for (int64_t row = 1; row <= values.rows; ++row) narrow[row] = static_cast<int32_t>(offsets[row]);
  const ArrayPtr children = elements(count);
  return std::make_shared<arrow::ListArray>(arrow::list(children->type()), values.rows,
                                            arrow::Buffer::FromVector(std::move(narrow)), children,
                                            values.validity());
}

ArrayPtr convert_orc(const orc::Type& parent, const ChosenColumn& column, const Values& values) {
  const orc::Type& type = *parent.getSubtype(column.index);
  switch (type.getKind()) {
    case orc::BOOLEAN:
      return values.numbers<arrow::BooleanBuilder>(arrow::boolean());
    case orc::BYTE:
    case orc::SHORT:
    case orc::INT:
      return values.numbers<arrow::Int32Builder>(arrow::int32());
    case orc::LONG:
      return attribute(type, "iceberg.long-type") == "TIME"
                 ? values.numbers<arrow::Time64Builder>(arrow::time64(arrow::TimeUnit::MICRO))
                 : values.numbers<arrow::Int64Builder>(arrow::int64());
    case orc::DATE:
      return values.numbers<arrow::Date32Builder>(arrow::date32());
    case orc::FLOAT:
      return values.numbers<arrow::FloatBuilder, orc::DoubleVectorBatch>(arrow::float32());
    case orc::DOUBLE:
      return values.numbers<arrow::DoubleBuilder, orc::DoubleVectorBatch>(arrow::float64());
    case orc::STRING:
    case orc::VARCHAR:
    case orc::CHAR:
      return convert_bytes(values, arrow::utf8());
    case orc::BINARY:
      return convert_bytes(values, arrow::binary());
    case orc::TIMESTAMP:
    case orc::TIMESTAMP_INSTANT:
      return convert_timestamps(values, column.nanoseconds);
    case orc::DECIMAL:
      return convert_decimals(values);
    case orc::STRUCT:
      return convert_fields(type, column.children, values.as<orc::StructVectorBatch>().fields,
                            values.rows, values.validity());
    case orc::LIST: {
      const auto& lists = values.as<orc::ListVectorBatch>();
      return convert_lists(values, lists.offsets.data(), [&](int64_t count) {
        return convert_orc(type, column.children[0], {*lists.elements, count});
      });
    }
    case orc::MAP: {
      const auto& maps = values.as<orc::MapVectorBatch>();
      const std::array pair{maps.keys.get(), maps.elements.get()};
      return convert_lists(values, maps.offsets.data(), [&](int64_t count) {
        return convert_fields(type, column.children, pair, count, nullptr);
      });
    }
    default:
      fail(ErrorKind::unsupported, "ORC columns of type {} are not supported", type.toString());
  }
}

class StripeBatches final : public BatchSource {
 public:
  StripeBatches(std::unique_ptr<orc::RowReader> reader, const orc::Type& type,
                std::span<const ChosenColumn> columns)
      : reader_(std::move(reader)),
        vector_(reader_->createRowBatch(kReadBatchRows)),
        type_(type),
        columns_(columns) {}

  Batch next() override {
    if (!reader_->next(*vector_)) return nullptr;
    const auto& row = dynamic_cast<const orc::StructVectorBatch&>(*vector_);
    const auto fields =
        convert_fields(type_, columns_, row.fields, static_cast<int64_t>(row.numElements), nullptr);
    check(fields->ValidateFull(), "damaged", ErrorKind::corrupt);
    return unwrap(arrow::RecordBatch::FromStructArray(fields));
  }

 private:
  std::unique_ptr<orc::RowReader> reader_;
  std::unique_ptr<orc::ColumnVectorBatch> vector_;
  const orc::Type& type_;
  std::span<const ChosenColumn> columns_;
};

class OrcDecoder final : public FileDecoder {
 public:
  explicit OrcDecoder(std::shared_ptr<InputFile> file)
      : reader_(orc::createReader(std::make_unique<OrcInput>(std::move(file)), {})) {
    if (reader_->getType().getKind() != orc::STRUCT) {
      fail(ErrorKind::corrupt, "its rows are not structs");
    }
    // liborc numbers the columns on first use, which must not happen on two threads at once.
    reader_->getType().getMaximumColumnId();
  }

  std::vector<FileColumn> columns() const override { return orc_columns(reader_->getType()); }

  std::vector<int64_t> part_rows() const override {
    std::vector<int64_t> rows(reader_->getNumberOfStripes());
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i] = static_cast<int64_t>(reader_->getStripe(i)->getNumberOfRows());
    }
    return rows;
  }

  std::unique_ptr<BatchSource> decode(size_t part,
                                      std::span<const ChosenColumn> columns) const override {
    std::list<uint64_t> leaves;
    collect_leaves(reader_->getType(), columns, leaves);
    orc::RowReaderOptions options;
    options.includeTypes(leaves).range(reader_->getStripe(part)->getOffset(), 1);
    return std::make_unique<StripeBatches>(reader_->createRowReader(options), reader_->getType(),
                                           columns);
  }

 private:
  std::unique_ptr<orc::Reader> reader_;
};

}  // namespace

std::unique_ptr<FileDecoder> orc_decoder(std::shared_ptr<InputFile> file) {
  static std::once_flag once;
  std::call_once(once, find_time_zones);
  return std::make_unique<OrcDecoder>(std::move(file));
}

}  // namespace limno
