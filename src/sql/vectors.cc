#include "sql/vectors.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "model/arrow_types.h"
#include "sql/engine/duck.h"

namespace limno::sql {
namespace {

using arrow::ArrayData;
using duckdb::PhysicalType;
using duckdb::string_t;
using BufferPtr = std::shared_ptr<arrow::Buffer>;

constexpr size_t kUuidBytes = 16;

// Calls `action` with a value of the integer type that DuckDB stores a narrow decimal in. Returns
// false for a wide one, which is laid out as in Arrow.
bool with_narrow_decimal(const Vector& vector, auto action) {
  switch (vector.GetType().InternalType()) {
    case PhysicalType::INT16:
      action(int16_t{});
      return true;
    case PhysicalType::INT32:
      action(int32_t{});
      return true;
    case PhysicalType::INT64:
      action(int64_t{});
      return true;
    default:
      return false;
  }
}

size_t width_of(const Vector& vector) {
  return duckdb::GetTypeIdSize(vector.GetType().InternalType());
}

// DuckDB keeps a UUID as a little-endian integer with its top bit flipped, so that it sorts.
void reverse_uuids(uint8_t* bytes, size_t count, size_t top_byte_after) {
  for (size_t i = 0; i < count; ++i, bytes += kUuidBytes) {
    std::reverse(bytes, bytes + kUuidBytes);
    bytes[top_byte_after] ^= 0x80;
  }
}

BufferPtr allocate(size_t bytes) {
  return unwrap(arrow::AllocateBuffer(static_cast<int64_t>(bytes)));
}

BufferPtr copy_of(const void* source, size_t bytes) {
  BufferPtr buffer = allocate(bytes);
  if (bytes > 0) std::memcpy(buffer->mutable_data(), source, bytes);
  return buffer;
}

// Copies one flat vector into Arrow's layout.
class Exporter {
 public:
  Exporter(Vector& vector, size_t count, const Type& type, const std::string& column)
      : vector_(vector), count_(count), type_(type), column_(column) {
    vector_.Flatten(count_);
  }

  std::shared_ptr<ArrayData> run(const std::shared_ptr<arrow::DataType>& arrow_type) {
    const auto& validity = FlatVector::Validity(vector_);
    const auto nulls = static_cast<int64_t>(count_ - validity.CountValid(count_));
    data_ = ArrayData::Make(arrow_type, static_cast<int64_t>(count_), {nullptr}, nulls);
    if (type_.id == TypeId::unknown) {
      if (nulls != data_->length) fail(ErrorKind::invalid, "column {} holds only NULL", column_);
      return data_;
    }
    if (nulls > 0) data_->buffers[0] = copy_of(validity.GetData(), (count_ + 7) / 8);
    switch (type_.id) {
      case TypeId::boolean:
        booleans();
        break;
      case TypeId::decimal:
        decimals();
        break;
      case TypeId::string:
      case TypeId::binary:
        strings();
        break;
      case TypeId::fixed:
        fixed_strings();
        break;
      case TypeId::structure:
        struct_fields();
        break;
      case TypeId::list:
      case TypeId::map:
        list_entries();
        break;
      default:
        plain();
    }
    if (type_.id == TypeId::uuid) reverse_uuids(data_->buffers[1]->mutable_data(), count_, 0);
    return data_;
  }

 private:
  bool is_valid(size_t row) const { return FlatVector::Validity(vector_).RowIsValid(row); }

  template <typename T>
  T* add_buffer(size_t count) {
    return data_->buffers.emplace_back(allocate(count * sizeof(T)))->template mutable_data_as<T>();
  }

  // Adds the buffer of offsets and returns the total length.
  size_t add_offsets(auto length_of) {
    auto* offsets = add_buffer<int32_t>(count_ + 1);
    size_t total = 0;
    for (size_t row = 0; row < count_; ++row) {
      offsets[row] = static_cast<int32_t>(total);
      if (is_valid(row)) total += length_of(row);
    }
    if (total > INT32_MAX) {
      fail(ErrorKind::unsupported, "{} rows of column {} hold more than 2 GiB", count_, column_);
    }
    offsets[count_] = static_cast<int32_t>(total);
    return total;
  }

  void plain() { data_->buffers.push_back(copy_of(vector_.GetData(), count_ * width_of(vector_))); }

  void booleans() {
    auto* bits = add_buffer<uint8_t>((count_ + 7) / 8);
    std::fill_n(bits, (count_ + 7) / 8, 0);
    for (size_t row = 0; row < count_; ++row) {
      if (vector_.GetData()[row] != 0) arrow::bit_util::SetBit(bits, static_cast<int64_t>(row));
    }
  }

  void decimals() {
    const bool narrow = with_narrow_decimal(vector_, [&]<typename T>(T) {
      std::copy_n(FlatVector::GetData<T>(vector_), count_, add_buffer<Int128>(count_));
    });
    if (!narrow) plain();
  }

  void strings() {
    const auto* values = FlatVector::GetData<string_t>(vector_);
    char* out = add_buffer<char>(add_offsets([&](size_t row) { return values[row].GetSize(); }));
    for (size_t row = 0; row < count_; ++row) {
      if (is_valid(row)) out = std::copy_n(values[row].GetData(), values[row].GetSize(), out);
    }
  }

  void fixed_strings() {
    const auto* values = FlatVector::GetData<string_t>(vector_);
    const auto length = static_cast<size_t>(type_.length);
    char* out = add_buffer<char>(count_ * length);
    for (size_t row = 0; row < count_; ++row) {
      if (is_valid(row) && values[row].GetSize() != length) {
        fail(ErrorKind::invalid, "a value of {} bytes is not a {} (column {})",
             values[row].GetSize(), to_sql(type_), column_);
      }
      out = is_valid(row) ? std::copy_n(values[row].GetData(), length, out)
                          : std::fill_n(out, length, 0);
    }
  }

  void add_child(Vector& child, size_t count, const Type& type) {
    const auto& field = data_->type->field(static_cast<int>(data_->child_data.size()));
    data_->child_data.push_back(Exporter(child, count, type, column_).run(field->type()));
  }

  void struct_fields() {
    const auto& entries = duckdb::StructVector::GetEntries(vector_);
    for (size_t i = 0; i < entries.size(); ++i)
      add_child(*entries[i], count_, type_.children[i].type);
  }

  // DuckDB's lists may share entries and leave gaps; Arrow's lie end to end.
  void list_entries() {
    const auto* lists = FlatVector::GetData<duckdb::list_entry_t>(vector_);
    const size_t total = add_offsets([&](size_t row) { return lists[row].length; });
    SelectionVector picked(total);
    for (size_t row = 0, next = 0; row < count_; ++row) {
      for (idx_t i = 0; is_valid(row) && i < lists[row].length; ++i) {
        picked.set_index(next++, lists[row].offset + i);
      }
    }
    const Vector& all = duckdb::ListVector::GetEntry(vector_);
    Vector entries(all.GetType(), std::max<size_t>(total, 1));
    duckdb::VectorOperations::Copy(all, entries, picked, total, 0, 0);
    add_child(entries, total,
              type_.id == TypeId::map ? Type::structure(type_.children) : type_.children[0].type);
  }

  Vector& vector_;
  size_t count_;
  const Type& type_;
  const std::string& column_;
  std::shared_ptr<ArrayData> data_;
};

// Copies rows of an Arrow array into one flat vector.
class Importer {
 public:
  Importer(const ArrayData& data, int64_t first, size_t count, const Type& type, Vector& out)
      : data_(data), start_(data.offset + first), count_(count), type_(type), out_(out) {}

  void run() {
    if (count_ == 0) return;
    switch (type_.id) {
      case TypeId::unknown:
        FlatVector::Validity(out_).SetAllInvalid(count_);
        return;
      case TypeId::boolean:
        booleans();
        break;
      case TypeId::decimal:
        decimals();
        break;
      case TypeId::string:
      case TypeId::binary:
      case TypeId::fixed:
        strings();
        break;
      case TypeId::structure:
        struct_fields();
        break;
      case TypeId::list:
      case TypeId::map:
        list_entries();
        break;
      default:
        plain();
    }
    if (type_.id == TypeId::uuid) reverse_uuids(out_.GetData(), count_, kUuidBytes - 1);
    for (size_t row = 0; data_.MayHaveNulls() && row < count_; ++row) {
      if (!is_valid(row)) FlatVector::SetNull(out_, row, true);
    }
  }

 private:
  bool bit(size_t buffer, size_t row) const {
    return arrow::bit_util::GetBit(data_.buffers[buffer]->data(), start_ + row);
  }
  bool is_valid(size_t row) const { return !data_.MayHaveNulls() || bit(0, row); }
  const char* bytes_at(size_t row, size_t width) const {
    return data_.GetValues<char>(1, static_cast<int64_t>((start_ + row) * width));
  }

  void plain() {
    std::memcpy(out_.GetData(), bytes_at(0, width_of(out_)), count_ * width_of(out_));
  }

  void booleans() {
    for (size_t row = 0; row < count_; ++row) FlatVector::GetData<bool>(out_)[row] = bit(1, row);
  }

  void decimals() {
    const bool narrow = with_narrow_decimal(out_, [&]<typename T>(T) {
      for (size_t row = 0; row < count_; ++row) {
        std::memcpy(FlatVector::GetData<T>(out_) + row, bytes_at(row, sizeof(Int128)), sizeof(T));
      }
    });
    if (!narrow) plain();
  }

  std::string_view string_at(size_t row) const {
    const auto length = static_cast<size_t>(type_.length);
    if (type_.id == TypeId::fixed) return {bytes_at(row, length), length};
    const int32_t* offsets = data_.GetValues<int32_t>(1, start_) + row;
    return {data_.GetValues<char>(2, offsets[0]), static_cast<size_t>(offsets[1] - offsets[0])};
  }

  void strings() {
    auto* values = FlatVector::GetData<string_t>(out_);
    for (size_t row = 0; row < count_; ++row) {
      const std::string_view text = is_valid(row) ? string_at(row) : "";
      if (type_.id == TypeId::string && !is_valid_utf8(text)) {
        fail(ErrorKind::corrupt, "a string is not valid UTF-8: its bytes begin {}",
             to_hex(text.substr(0, 32)));
      }
      values[row] = duckdb::StringVector::AddStringOrBlob(out_, text.data(), text.size());
    }
  }

  void struct_fields() {
    const auto& entries = duckdb::StructVector::GetEntries(out_);
    for (size_t i = 0; i < entries.size(); ++i) {
      Importer(*data_.child_data[i], start_, count_, type_.children[i].type, *entries[i]).run();
    }
  }

  void list_entries() {
    const int32_t* offsets = data_.GetValues<int32_t>(1, start_);
    auto* lists = FlatVector::GetData<duckdb::list_entry_t>(out_);
    for (size_t row = 0; row < count_; ++row) {
      lists[row].offset = offsets[row] - offsets[0];
      lists[row].length = offsets[row + 1] - offsets[row];
    }
    const size_t total = offsets[count_] - offsets[0];
    duckdb::ListVector::Reserve(out_, total);
    duckdb::ListVector::SetListSize(out_, total);
    const Type entry =
        type_.id == TypeId::map ? Type::structure(type_.children) : type_.children[0].type;
    Importer(*data_.child_data[0], offsets[0], total, entry, duckdb::ListVector::GetEntry(out_))
        .run();
  }

  const ArrayData& data_;
  int64_t start_;
  size_t count_;
  const Type& type_;
  Vector& out_;
};

}  // namespace

std::shared_ptr<arrow::Array> to_array(Vector& vector, size_t count, const Field& field) {
  return arrow::MakeArray(
      Exporter(vector, count, field.type, field.name).run(to_arrow(field.type)));
}

Batch to_batch(DataChunk& chunk, std::span<const Field> fields) {
  arrow::ArrayVector columns;
  for (size_t i = 0; i < fields.size(); ++i) {
    columns.push_back(to_array(chunk.data[i], chunk.size(), fields[i]));
  }
  return arrow::RecordBatch::Make(to_arrow(fields), static_cast<int64_t>(chunk.size()),
                                  std::move(columns));
}

size_t to_chunk(const arrow::RecordBatch& batch, int64_t first, std::span<const Field> fields,
                DataChunk& out) {
  out.Reset();
  const size_t count = std::min<size_t>(batch.num_rows() - first, out.GetCapacity());
  for (size_t i = 0; i < fields.size(); ++i) {
    const ArrayData& column = *batch.column_data()[i];
    Importer(column, first, count, fields[i].type, out.data[i]).run();
  }
  out.SetCardinality(count);
  return count;
}

}  // namespace limno::sql
