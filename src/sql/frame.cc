#include "sql/frame.h"

#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <map>
#include <mutex>

#include "base/ids.h"
#include "codec/batches.h"
#include "codec/conform.h"
#include "model/arrow_types.h"

namespace limno::sql {
namespace {

using Arrow = arrow::Type;

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const Frame>> frames;
};

Registry& registry() {
  static auto* const shared = new Registry;  // never destroyed, as a frame may outlive main()
  return *shared;
}

std::optional<TypeId> plain_type_of(Arrow::type id) {
  switch (id) {
    case Arrow::NA:
      return TypeId::unknown;
    case Arrow::BOOL:
      return TypeId::boolean;
    case Arrow::INT8:
      return TypeId::int8;
    case Arrow::UINT8:
    case Arrow::INT16:
      return TypeId::int16;
    case Arrow::UINT16:
    case Arrow::INT32:
      return TypeId::int32;
    case Arrow::UINT32:
    case Arrow::INT64:
      return TypeId::int64;
    case Arrow::HALF_FLOAT:
    case Arrow::FLOAT:
      return TypeId::float32;
    case Arrow::DOUBLE:
      return TypeId::float64;
    case Arrow::DATE32:
    case Arrow::DATE64:
      return TypeId::date;
    case Arrow::TIME32:
    case Arrow::TIME64:
      return TypeId::time;
    case Arrow::STRING:
    case Arrow::LARGE_STRING:
    case Arrow::STRING_VIEW:
      return TypeId::string;
    case Arrow::BINARY:
    case Arrow::LARGE_BINARY:
    case Arrow::BINARY_VIEW:
    case Arrow::FIXED_SIZE_BINARY:
      return TypeId::binary;
    default:
      return std::nullopt;
  }
}

Type type_of(const arrow::DataType& given, const std::string& column) {
  constexpr int32_t kUnsignedDigits = 20;
  const auto child = [&](const arrow::FieldVector& fields, size_t i) {
    return Field{.name = fields[i]->name(), .type = type_of(*fields[i]->type(), column)};
  };
  if (const auto plain = plain_type_of(given.id())) return Type::of(*plain);
  if (given.id() == Arrow::UINT64) return Type::decimal(kUnsignedDigits, 0);
  if (const auto* decimal = dynamic_cast<const arrow::DecimalType*>(&given)) {
    const int32_t digits = decimal->precision();
    if (digits <= kMaxPrecision && decimal->scale() >= 0 && decimal->scale() <= digits) {
      return Type::decimal(digits, decimal->scale());
    }
  }
  if (const auto* time = dynamic_cast<const arrow::TimestampType*>(&given)) {
    // In SQL, an instant in nanoseconds would lose its zone.
    if (!time->timezone().empty()) return Type::of(TypeId::timestamptz);
    return Type::of(time->unit() == arrow::TimeUnit::NANO ? TypeId::timestamp_ns
                                                          : TypeId::timestamp);
  }
  if (const auto* coded = dynamic_cast<const arrow::DictionaryType*>(&given)) {
    return type_of(*coded->value_type(), column);
  }
  if (const auto* extension = dynamic_cast<const arrow::ExtensionType*>(&given)) {
    if (extension->extension_name() == "arrow.uuid") return Type::of(TypeId::uuid);
    return type_of(*extension->storage_type(), column);
  }
  if (given.id() == Arrow::MAP) {
    const arrow::FieldVector& entry = given.field(0)->type()->fields();
    return Type::map(child(entry, 0), child(entry, 1));
  }
  if (arrow::is_list(given.id()) || arrow::is_list_view(given.id())) {
    return Type::list(child(given.fields(), 0));
  }
  if (given.id() == Arrow::STRUCT && given.num_fields() > 0) {
    std::vector<Field> fields;
    for (size_t i = 0; i < given.fields().size(); ++i) fields.push_back(child(given.fields(), i));
    return Type::structure(std::move(fields));
  }
  fail(ErrorKind::unsupported, "column \"{}\" holds Arrow's {}, which SQL cannot read; cast it",
       column, given.ToString());
}

Batch checked(const arrow::RecordBatch& rows, std::span<const Field> columns) {
  validate(rows);
  return conform(rows, columns);
}

}  // namespace

std::vector<Field> frame_columns(const arrow::Schema& schema) {
  std::vector<Field> columns;
  for (const auto& field : schema.fields()) {
    columns.push_back({.name = field->name(), .type = type_of(*field->type(), field->name())});
  }
  return columns;
}

std::shared_ptr<const Frame> Frame::read(const Runtime& runtime, BatchSource& batches,
                                         std::vector<Field> columns, Source source) {
  constexpr int64_t kPieceRows = int64_t{64} * 1024;
  if (columns.empty()) fail(ErrorKind::invalid, "the rows have no columns");
  const auto frame = std::make_shared<Frame>(runtime, std::move(columns), source);
  while (const Batch batch = batches.next()) {
    for (int64_t first = 0; first < batch->num_rows(); first += kPieceRows) {
      runtime.check_cancelled();
      frame->add(batch->Slice(first, kPieceRows));
    }
  }
  const std::scoped_lock lock(registry().mutex);
  registry().frames[frame->id_] = frame;
  return frame;
}

std::shared_ptr<const Frame> Frame::find(const std::string& id) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().frames.find(id);
  return found == registry().frames.end() ? nullptr : found->second.lock();
}

Frame::Frame(const Runtime& runtime, std::vector<Field> columns, Source source)
    : id_(random_uuid()),
      columns_(std::move(columns)),
      source_(source),
      budget_(runtime.memory),
      held_(*budget_),
      spill_(runtime.temp_directory) {}

Frame::~Frame() {
  const std::scoped_lock lock(registry().mutex);
  registry().frames.erase(id_);
}

std::string Frame::sql() const {
  return formatted("limno_frame('{}')", id_);
}

void Frame::add(const Batch& rows) {
  constexpr int64_t kShareOfLimit = 8;
  row_count_ += rows->num_rows();
  if (source_ == Source::memory) {
    pieces_.emplace_back(rows);
    return;
  }
  const Batch converted = checked(*rows, columns_);
  const int64_t bytes = held_.bytes() + value_bytes(*converted);
  if (bytes <= budget_->limit() / kShareOfLimit && held_.try_resize(bytes)) {
    pieces_.emplace_back(converted);
  } else {
    pieces_.emplace_back(spill_.write(*converted));
  }
}

Batch Frame::piece(size_t index, const std::vector<int>& positions) const {
  const auto* extent = std::get_if<SpillFile::Extent>(&pieces_[index]);
  const Batch whole = extent != nullptr ? spill_.read(*extent) : std::get<Batch>(pieces_[index]);
  Batch rows = unwrap(whole->SelectColumns(positions));
  if (source_ == Source::stream) return rows;
  std::vector<Field> wanted;
  for (const int position : positions) wanted.push_back(columns_[position]);
  return checked(*rows, wanted);
}

}  // namespace limno::sql
