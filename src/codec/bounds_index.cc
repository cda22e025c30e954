#include "codec/bounds_index.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace limno {
namespace {

using Op = Predicate::Op;

constexpr uint64_t kLastKey = UINT64_MAX;
constexpr uint64_t kSignBit = uint64_t{1} << 63;

bool has_byte_bounds(TypeId type) {
  return type == TypeId::string || type == TypeId::uuid || type == TypeId::fixed ||
         type == TypeId::binary;
}

bool is_real(TypeId type) {
  return type == TypeId::float32 || type == TypeId::float64;
}

uint64_t key_of_bytes(std::string_view bytes, std::string_view prefix) {
  if (!bytes.starts_with(prefix)) return bytes < prefix ? 0 : kLastKey;
  uint64_t key = 0;
  for (size_t i = prefix.size(); i < prefix.size() + sizeof key; ++i) {
    key = (key << 8) | (i < bytes.size() ? static_cast<uint8_t>(bytes[i]) : 0);
  }
  return key;
}

uint64_t key_of(const Value& value, TypeId type, std::string_view prefix) {
  if (has_byte_bounds(type)) return key_of_bytes(value.bytes(), prefix);
  if (type == TypeId::boolean) return value.boolean() ? 1 : 0;
  if (is_real(type)) {
    if (value.is_nan()) return kLastKey;
    const auto bits = std::bit_cast<uint64_t>(value.real() == 0 ? 0.0 : value.real());
    return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
  }
  if (type != TypeId::decimal) return static_cast<uint64_t>(value.integer()) ^ kSignBit;
  return static_cast<uint64_t>(std::clamp<Int128>(value.unscaled(), INT64_MIN, INT64_MAX)) ^
         kSignBit;
}

std::string common_prefix(std::span<const std::pair<Value, Value>> bounds) {
  std::optional<std::string_view> prefix;
  for (const auto& [lower, upper] : bounds) {
    for (const Value* bound : {&lower, &upper}) {
      if (bound->is_null()) continue;
      const std::string_view so_far = prefix.value_or(bound->bytes());
      prefix = so_far.substr(0, std::ranges::mismatch(so_far, bound->bytes()).in1 - so_far.begin());
    }
  }
  return std::string(prefix.value_or(""));
}

}  // namespace

BoundsIndex::BoundsIndex(std::span<const Column> columns) {
  for (const Column& column : columns) {
    if (column.type < TypeId::unknown) columns_.push_back({column});
  }
}

void BoundsIndex::add(std::span<const ColumnStats> stats) {
  for (Indexed& indexed : columns_) {
    auto& [lower, upper] = indexed.pending.emplace_back();
    const auto found = std::ranges::find(stats, indexed.column.id, &ColumnStats::field_id);
    if (found != stats.end() && !found->lower.is_nan() && !found->upper.is_nan()) {
      lower = found->lower;
      // NaN is greater than every number, and outside the bounds.
      if (!is_real(indexed.column.type) || found->nan_count == 0) upper = found->upper;
    }
    if (indexed.pending.size() == kChunkFiles) indexed.end_chunk();
  }
  ++size_;
}

void BoundsIndex::Indexed::end_chunk() {
  Chunk& chunk = chunks.emplace_back(Chunk{.whole = {.lower = kLastKey}});
  if (has_byte_bounds(column.type)) chunk.prefix = common_prefix(pending);
  chunk.files.reserve(pending.size());
  for (const auto& [lower, upper] : pending) {
    const Range range{lower.is_null() ? 0 : key_of(lower, column.type, chunk.prefix),
                      upper.is_null() ? kLastKey : key_of(upper, column.type, chunk.prefix)};
    chunk.files.push_back(range);
    chunk.whole = {std::min(chunk.whole.lower, range.lower),
                   std::max(chunk.whole.upper, range.upper)};
  }
  pending.clear();
}

void BoundsIndex::finish() {
  for (Indexed& indexed : columns_) {
    if (!indexed.pending.empty()) indexed.end_chunk();
    indexed.pending.shrink_to_fit();
  }
}

int64_t BoundsIndex::bytes() const {
  size_t total = sizeof(BoundsIndex);
  for (const Indexed& indexed : columns_) {
    total += sizeof indexed + (indexed.chunks.capacity() * sizeof(Chunk)) + (size_ * sizeof(Range));
    for (const Chunk& chunk : indexed.chunks) total += chunk.prefix.size();
  }
  return static_cast<int64_t>(total);
}

std::vector<uint32_t> BoundsIndex::candidates(const Predicate& filter) const {
  std::vector<uint32_t> files;
  for (size_t first = 0; first < size_; first += kChunkFiles) {
    const Bits bits = may_match(filter, first / kChunkFiles);
    if (bits.none()) continue;
    for (size_t i = 0; i < std::min(kChunkFiles, size_ - first); ++i) {
      if (bits[i]) files.push_back(static_cast<uint32_t>(first + i));
    }
  }
  return files;
}

BoundsIndex::Bits BoundsIndex::may_match(const Predicate& filter, size_t chunk) const {
  Bits bits;
  if (filter.op == Op::any_of) {
    for (const Predicate& child : filter.children) bits |= may_match(child, chunk);
    return bits;
  }
  bits.set();
  if (filter.op == Op::all_of) {
    for (const Predicate& child : filter.children) {
      if (bits.any()) bits &= may_match(child, chunk);
    }
    return bits;
  }
  const auto indexed = std::ranges::find(columns_, filter.field_id,
                                         [](const Indexed& one) { return one.column.id; });
  if (indexed == columns_.end() || filter.values.empty() || filter.op == Op::ne) return bits;

  const Chunk& bounds = indexed->chunks[chunk];
  const auto key = [&](const Value& value) {
    return key_of(value, indexed->column.type, bounds.prefix);
  };
  // Unlike values may share a key, so no comparison is strict.
  Range sought{key(filter.values.front()), key(filter.values.back())};
  if (filter.op == Op::lt || filter.op == Op::le) sought.lower = 0;
  if (filter.op == Op::gt || filter.op == Op::ge) sought.upper = kLastKey;
  const auto overlaps = [&](const Range& range) {
    return static_cast<int>(range.lower <= sought.upper) &
           static_cast<int>(range.upper >= sought.lower);
  };
  bits.reset();
  if (overlaps(bounds.whole) == 0) return bits;
  // Without branches, which files in no order would make unpredictable.
  int any = 0;
  for (const Range& range : bounds.files) any |= overlaps(range);
  if (any == 0) return bits;
  for (size_t i = 0; i < bounds.files.size(); ++i) {
    const Range& range = bounds.files[i];
    if (overlaps(range) == 0) continue;
    // They overlap, so some value is not below the file.
    bits[i] = filter.op != Op::in ||
              key(*std::ranges::lower_bound(filter.values, range.lower, {}, key)) <= range.upper;
  }
  return bits;
}

}  // namespace limno
