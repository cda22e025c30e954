#include "hudi/bloom_filter.h"

#include <arrow/array.h>
#include <arrow/util/base64.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "codec/byte_order.h"
#include "hudi/batches.h"
#include "hudi/java_text.h"

namespace limno::hudi {
namespace {

constexpr size_t kHeadBytes = 13;
constexpr char kMurmur = 1;
constexpr int32_t kMostHashes = 256;

// One false match in a hundred thousand, up to a filter of 1 MiB.
constexpr int32_t kBitsPerKey = 24;
constexpr int32_t kHashes = 16;
constexpr int32_t kMostBits = 8 << 20;
constexpr int32_t kHashesWhenFull = 5;

// MurmurHash2, except that the last bytes go in reversed and with their signs.
uint32_t murmur(std::string_view key, uint32_t seed) {
  constexpr uint32_t kMix = 0x5BD1E995;
  uint32_t hash = seed ^ static_cast<uint32_t>(key.size());
  for (; key.size() >= 4; key.remove_prefix(4)) {
    uint32_t word = 0;
    std::memcpy(&word, key.data(), sizeof word);
    word *= kMix;
    hash = (hash * kMix) ^ ((word ^ (word >> 24)) * kMix);
  }
  for (size_t i = 0; i < key.size(); ++i) {
    const uint32_t byte = static_cast<uint8_t>(key[key.size() - 1 - i]);
    hash ^= (byte < 0x80 ? byte : byte | 0xFFFFFF00) << (8 * i);
  }
  if (!key.empty()) hash *= kMix;
  hash = (hash ^ (hash >> 13)) * kMix;
  return hash ^ (hash >> 15);
}

uint32_t bit_of(uint32_t hash, int32_t bits) {
  return std::abs(static_cast<int32_t>(hash) % bits);
}

size_t bytes_for(int32_t bits) {
  return (static_cast<size_t>(bits) + 7) / 8;
}

// Arrow's decoder has returned both a string and a result.
template <typename Decoded>
std::string bytes_of(Decoded decoded) {
  if constexpr (std::is_same_v<Decoded, std::string>) {
    return decoded;
  } else {
    return decoded.ok() ? *std::move(decoded) : std::string();
  }
}

}  // namespace

BloomFilter::BloomFilter(int32_t bits, int32_t hashes)
    : bits_(bits), hashes_(hashes), rows_{std::string(bytes_for(bits), '\0')} {}

std::optional<BloomFilter> BloomFilter::parse(std::string_view base64, std::string_view type) {
  const std::string bytes = bytes_of(arrow::util::base64_decode(base64));
  const bool is_dynamic = type == "DYNAMIC_V0";
  if (bytes.size() < kHeadBytes + 12 || !(is_dynamic || type.empty() || type == "SIMPLE")) {
    return std::nullopt;
  }
  const std::string_view head = std::string_view(bytes).substr(0, kHeadBytes);
  const auto hashes = static_cast<int32_t>(read_big_endian32(head.substr(4)));
  const auto bits = static_cast<int32_t>(read_big_endian32(head.substr(9)));
  if (read_big_endian32(head) != ~0U || head[8] != kMurmur || bits <= 0 || hashes <= 0 ||
      hashes > kMostHashes) {
    return std::nullopt;
  }
  std::string_view rest = std::string_view(bytes).substr(is_dynamic ? kHeadBytes + 12 : 0);
  const size_t count = is_dynamic ? read_big_endian32(bytes.substr(kHeadBytes + 8, 4)) : 1;
  const size_t row_bytes = kHeadBytes + bytes_for(bits);
  if (count == 0 || rest.size() != count * row_bytes) return std::nullopt;

  BloomFilter filter(bits, hashes);
  filter.rows_.clear();
  for (; !rest.empty(); rest.remove_prefix(row_bytes)) {
    if (!rest.starts_with(head)) return std::nullopt;
    filter.rows_.emplace_back(rest.substr(kHeadBytes, bytes_for(bits)));
  }
  return filter;
}

// Each of a key's hashes seeds its next, so many keys are hashed abreast to keep the processor
// busy.
void BloomFilter::add(std::span<const std::string_view> keys) {
  constexpr size_t kAbreast = 64;
  keys_ += static_cast<int32_t>(keys.size());
  auto* const bytes = reinterpret_cast<uint8_t*>(rows_.back().data());
  const int32_t bit_count = bits_;
  for (size_t first = 0; first < keys.size(); first += kAbreast) {
    const size_t count = std::min(kAbreast, keys.size() - first);
    std::array<uint32_t, kAbreast> hashes{};
    std::array<uint32_t, kAbreast> bits{};
    for (int32_t round = 0; round < hashes_; ++round) {
      for (size_t i = 0; i < count; ++i) {
        hashes[i] = murmur(keys[first + i], hashes[i]);
        bits[i] = bit_of(hashes[i], bit_count);
        __builtin_prefetch(bytes + (bits[i] / 8));
      }
      for (size_t i = 0; i < count; ++i) bytes[bits[i] / 8] |= 1U << (bits[i] % 8);
    }
  }
}

bool BloomFilter::may_contain(std::string_view key) const {
  return std::ranges::any_of(rows_, [&](const std::string& row) {
    uint32_t hash = 0;
    for (int32_t round = 0; round < hashes_; ++round) {
      hash = murmur(key, hash);
      const uint32_t bit = bit_of(hash, bits_);
      if ((static_cast<uint8_t>(row[bit / 8]) & (1U << (bit % 8))) == 0) return false;
    }
    return true;
  });
}

std::string BloomFilter::serialize() const {
  std::string head;
  append_big_endian32(head, ~0U);
  append_big_endian32(head, hashes_);
  head += kMurmur;
  append_big_endian32(head, bits_);

  std::string bytes = head;
  append_big_endian32(bytes, std::max(keys_, 1));
  append_big_endian32(bytes, keys_);
  append_big_endian32(bytes, rows_.size());
  for (const std::string& row : rows_) bytes.append(head).append(row);
  return arrow::util::base64_encode(bytes);
}

void KeySummary::add(const arrow::Array& keys) {
  std::vector<std::string_view> texts(keys.length());
  for (int64_t row = 0; row < keys.length(); ++row) texts[row] = text_at(keys, row);
  add(texts);
}

void KeySummary::add(std::span<const std::string_view> keys) {
  if (keys.empty()) return;
  const auto [least, greatest] = std::ranges::minmax(keys, java_less);
  if (!least_ || java_less(least, *least_)) least_ = least;
  if (java_less(greatest_, greatest)) greatest_ = greatest;
  if (filter_) return filter_->add(keys);
  waiting_.insert(waiting_.end(), keys.begin(), keys.end());
  if (waiting_.size() >= kMostBits / kBitsPerKey) make_filter(kMostBits, kHashesWhenFull);
}

void KeySummary::make_filter(int32_t bits, int32_t hashes) {
  filter_.emplace(bits, hashes);
  const std::vector<std::string> keys = std::exchange(waiting_, {});
  filter_->add(std::vector<std::string_view>(keys.begin(), keys.end()));
}

Properties KeySummary::finish() {
  if (!filter_) {
    make_filter(std::max(static_cast<int32_t>(waiting_.size()), 64) * kBitsPerKey, kHashes);
  }
  Properties footer{{kBloomFooter, filter_->serialize()}, {kBloomTypeFooter, "DYNAMIC_V0"}};
  if (least_) footer.insert({{kMinKeyFooter, *least_}, {kMaxKeyFooter, greatest_}});
  return footer;
}

}  // namespace limno::hudi
