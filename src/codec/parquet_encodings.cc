#include "codec/parquet_encodings.h"

#include <arrow/buffer.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "model/arrow_types.h"

namespace limno {
namespace {

using parquet::ByteArray;

static_assert(std::endian::native == std::endian::little, "as Parquet's numbers are");

constexpr size_t kGroup = 8;
// The most that fit a header of one byte, which is all that some writers ever use.
constexpr size_t kMostGroups = 63;

// The high bits choose the slot.
template <typename T>
uint64_t hash_of(const T& value) {
  if constexpr (std::is_same_v<T, ByteArray>) {
    return XXH3_64bits(value.ptr, value.len);
  } else {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    // Each step can be undone.
    bits *= 0x9E3779B97F4A7C15;
    return (bits ^ (bits >> 32)) * 0xD6E8FEB86659FD93;
  }
}

bool is_stored_at(const uint8_t* entry, const ByteArray& value) {
  uint32_t size = 0;
  std::memcpy(&size, entry, sizeof size);
  return size == value.len && std::memcmp(entry + sizeof size, value.ptr, size) == 0;
}

void append_run_header(uint64_t number, PageBytes& out) {
  for (; number >= 0x80; number >>= 7) *out.extend(1) = static_cast<uint8_t>(number | 0x80U);
  *out.extend(1) = static_cast<uint8_t>(number);
}

// The last group is filled up with zeros.
void append_packed(std::span<const uint32_t> numbers, int bit_width, PageBytes& out) {
  while (!numbers.empty()) {
    const size_t count = std::min(numbers.size(), kMostGroups * kGroup);
    const size_t groups = (count + kGroup - 1) / kGroup;
    append_run_header((groups << 1) | 1, out);
    const size_t end = out.size() + (groups * bit_width);
    // Whole words are stored, of which the next overwrites a part.
    uint8_t* at = out.extend((groups * bit_width) + sizeof(uint64_t));
    uint64_t word = 0;
    unsigned bits = 0;
    for (const uint32_t number : numbers.first(count)) {
      word |= uint64_t{number} << bits;
      bits += bit_width;
      std::memcpy(at, &word, sizeof word);
      at += bits / 8;
      word >>= bits & ~7U;
      bits %= 8;
    }
    std::fill(at + (bits > 0 ? 1 : 0), out.data() + end, 0);
    out.truncate(end);
    numbers = numbers.subspan(count);
  }
}

}  // namespace

uint8_t* PageBytes::extend(size_t count) {
  const auto needed = static_cast<int64_t>(size_ + count);
  if (needed > 0 && (!buffer_ || needed > buffer_->size())) {
    if (!buffer_) buffer_ = unwrap(arrow::AllocateResizableBuffer(0, &pool_));
    check(buffer_->Resize(std::max(needed, 2 * buffer_->size()), /*shrink_to_fit=*/false));
  }
  return data() + std::exchange(size_, size_ + count);
}

void PageBytes::append(const void* bytes, size_t count) {
  if (count > 0) std::memcpy(extend(count), bytes, count);
}

uint8_t* PageBytes::data() {
  // Compressors refuse a null pointer, even to no bytes.
  static uint8_t nothing = 0;
  return buffer_ ? buffer_->mutable_data() : &nothing;
}

template <typename T>
void append_plain(std::span<const T> values, PageBytes& out) {
  if constexpr (std::is_same_v<T, ByteArray>) {
    size_t total = 0;
    for (const ByteArray& value : values) total += sizeof value.len + value.len;
    uint8_t* at = out.extend(total);
    for (const ByteArray& value : values) {
      std::memcpy(at, &value.len, sizeof value.len);
      std::memcpy(at + sizeof value.len, value.ptr, value.len);
      at += sizeof value.len + value.len;
    }
  } else {
    out.append(values.data(), values.size_bytes());
  }
}

void append_run(uint32_t number, size_t count, int bit_width, PageBytes& out) {
  append_run_header(count << 1, out);
  out.append(&number, (bit_width + 7) / 8);
}

void append_rle(std::span<const uint32_t> numbers, int bit_width, PageBytes& out) {
  size_t unwritten = 0;
  // Only the last group may be short, so a run starts where a group would.
  for (size_t start = 0; start + kGroup <= numbers.size();) {
    const uint32_t number = numbers[start];
    size_t end = start;
    if (numbers[start + kGroup - 1] == number) {
      while (end < numbers.size() && numbers[end] == number) ++end;
    }
    if (end - start < kGroup) {
      start += kGroup;
      continue;
    }
    append_packed(numbers.subspan(unwritten, start - unwritten), bit_width, out);
    append_run(number, end - start, bit_width, out);
    start = unwritten = end;
  }
  append_packed(numbers.subspan(unwritten), bit_width, out);
}

template <typename T>
ParquetDictionary<T>::ParquetDictionary(arrow::MemoryPool& pool)
    : slots_(arrow::stl::allocator<Slot>(&pool)), plain_(pool) {}

template <typename T>
int ParquetDictionary<T>::bit_width() const {
  return static_cast<int>(std::bit_width(std::max(count_, 2U) - 1));
}

template <typename T>
void ParquetDictionary<T>::make_room(size_t count) {
  if (count + (count / 2) < slots_.size()) return;
  PooledVector<Slot> larger(std::bit_ceil(2 * (count + 1)), slots_.get_allocator());
  const int shift = std::countl_zero(larger.size() - 1);
  for (const Slot& slot : slots_) {
    if (slot.number == 0) continue;
    size_t at = slot.hash >> shift;
    while (larger[at].number != 0) at = (at + 1) & (larger.size() - 1);
    larger[at] = slot;
  }
  slots_ = std::move(larger);
}

// A large dictionary outgrows the processor's cache, so a stride's memory is asked for together.
template <typename T>
void ParquetDictionary<T>::encode(std::span<const T> values, uint32_t* indexes) {
  constexpr size_t kStride = 64;
  constexpr bool kIsBytes = std::is_same_v<T, ByteArray>;
  std::array<uint64_t, kStride> hashes{};
  for (size_t first = 0; first < values.size(); first += kStride) {
    const std::span<const T> stride =
        values.subspan(first, std::min(kStride, values.size() - first));
    make_room(count_ + stride.size());
    const size_t last = slots_.size() - 1;
    const int shift = std::countl_zero(last);
    Slot* const slots = slots_.data();
    for (size_t i = 0; i < stride.size(); ++i) {
      hashes[i] = hash_of(stride[i]);
      __builtin_prefetch(slots + (hashes[i] >> shift));
    }
    if constexpr (kIsBytes) {
      const uint8_t* entries = plain_.data();
      for (size_t i = 0; i < stride.size(); ++i) {
        const Slot& slot = slots[hashes[i] >> shift];
        if (slot.number != 0) __builtin_prefetch(entries + slot.offset);
      }
    }
    for (size_t i = 0; i < stride.size(); ++i) {
      const auto holds_it = [&](const Slot& slot) {
        if constexpr (kIsBytes) {
          return slot.hash == hashes[i] && is_stored_at(plain_.data() + slot.offset, stride[i]);
        }
        return slot.hash == hashes[i];
      };
      size_t at = hashes[i] >> shift;
      while (slots[at].number != 0 && !holds_it(slots[at])) at = (at + 1) & last;
      if (slots[at].number == 0) {
        slots[at] = {hashes[i], ++count_, static_cast<uint32_t>(plain_.size())};
        append_plain(stride.subspan(i, 1), plain_);
      }
      indexes[first + i] = slots[at].number - 1;
    }
  }
}

template void append_plain(std::span<const int32_t>, PageBytes&);
template void append_plain(std::span<const int64_t>, PageBytes&);
template void append_plain(std::span<const float>, PageBytes&);
template void append_plain(std::span<const double>, PageBytes&);
template void append_plain(std::span<const ByteArray>, PageBytes&);
template class ParquetDictionary<int32_t>;
template class ParquetDictionary<int64_t>;
template class ParquetDictionary<float>;
template class ParquetDictionary<double>;
template class ParquetDictionary<ByteArray>;

}  // namespace limno
