#include "convert/checksum.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

#include <bit>
#include <cmath>

#include "keys/digest.h"
#include "keys/keys.h"

namespace limno::convert {
namespace {

using Hashes = std::vector<uint64_t>;

constexpr uint64_t kNull = 0x6C8E9CF570932BD5;
constexpr uint64_t kNotANumber = 0x7FF8000000000000;

// Order matters, and no run of zeros vanishes.
uint64_t chain(uint64_t hash, uint64_t next) {
  return mix_bits(mix_bits(hash + 1) ^ next);
}

Hashes hash_column(const arrow::Array& column);

Hashes hash_rows(const arrow::ArrayVector& columns, int64_t count) {
  Hashes hashes(count);
  for (const auto& column : columns) {
    const Hashes next = hash_column(*column);
    for (int64_t row = 0; row < count; ++row) hashes[row] = chain(hashes[row], next[row]);
  }
  return hashes;
}

template <typename Array, typename Hash>
Hashes each(const arrow::Array& column, const Hash& hash) {
  const auto& typed = static_cast<const Array&>(column);
  Hashes hashes(column.length());
  for (int64_t row = 0; row < column.length(); ++row) {
    if (column.IsValid(row)) hashes[row] = static_cast<uint64_t>(hash(typed.GetView(row)));
  }
  return hashes;
}

// A map is a list of pairs.
Hashes hash_lists(const arrow::ListArray& lists) {
  Hashes hashes(lists.length());
  if (hashes.empty()) return hashes;
  const int64_t first = lists.value_offset(0);
  const Hashes elements =
      hash_column(*lists.values()->Slice(first, lists.value_offset(lists.length()) - first));
  for (int64_t row = 0; row < lists.length(); ++row) {
    for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
      hashes[row] = chain(hashes[row], elements[i - first]);
    }
  }
  return hashes;
}

Hashes hash_values(const arrow::Array& column) {
  const auto integer = [](int64_t value) { return value; };
  const auto real = [](double value) {
    return std::isnan(value) ? kNotANumber : std::bit_cast<uint64_t>(value);
  };
  switch (column.type_id()) {
    case arrow::Type::NA:
      return Hashes(column.length());
    case arrow::Type::BOOL:
      return each<arrow::BooleanArray>(column, integer);
    case arrow::Type::INT8:
      return each<arrow::Int8Array>(column, integer);
    case arrow::Type::INT16:
      return each<arrow::Int16Array>(column, integer);
    case arrow::Type::INT32:
      return each<arrow::Int32Array>(column, integer);
    case arrow::Type::DATE32:
      return each<arrow::Date32Array>(column, integer);
    case arrow::Type::INT64:
      return each<arrow::Int64Array>(column, integer);
    case arrow::Type::TIME64:
      return each<arrow::Time64Array>(column, integer);
    case arrow::Type::TIMESTAMP:
      return each<arrow::TimestampArray>(column, integer);
    case arrow::Type::FLOAT:
      return each<arrow::FloatArray>(column, real);
    case arrow::Type::DOUBLE:
      return each<arrow::DoubleArray>(column, real);
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return each<arrow::BinaryArray>(column, digest_of);
    case arrow::Type::STRUCT:
      return hash_rows(static_cast<const arrow::StructArray&>(column).fields(), column.length());
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      return hash_lists(static_cast<const arrow::ListArray&>(column));
    case arrow::Type::EXTENSION:
      return hash_values(*static_cast<const arrow::ExtensionArray&>(column).storage());
    default:  // decimals too
      return each<arrow::FixedSizeBinaryArray>(column, digest_of);
  }
}

Hashes hash_column(const arrow::Array& column) {
  Hashes hashes = hash_values(column);
  if (column.null_count() == 0) return hashes;
  for (int64_t row = 0; row < column.length(); ++row) {
    if (column.IsNull(row)) hashes[row] = kNull;
  }
  return hashes;
}

}  // namespace

void Checksum::add(const arrow::RecordBatch& batch, const Mask& mask, int64_t first) {
  const Hashes hashes = hash_rows(batch.columns(), batch.num_rows());
  std::vector<uint32_t> live(hashes.size());
  live.resize(mask.select_live(first, live));
  for (const uint32_t row : live) sum += hashes[row];
  rows += std::ssize(live);
}

}  // namespace limno::convert
