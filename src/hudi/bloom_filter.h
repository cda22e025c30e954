#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/properties.h"

namespace limno::hudi {

// Keys of a base file's footer.
constexpr const char* kMinKeyFooter = "hoodie_min_record_key";
constexpr const char* kMaxKeyFooter = "hoodie_max_record_key";
constexpr const char* kBloomFooter = "org.apache.hudi.bloomfilter";
constexpr const char* kBloomTypeFooter = "hoodie_bloom_filter_type_code";

// The filter of a base file's record keys, bit for bit as Hudi's.
class BloomFilter {
 public:
  BloomFilter(int32_t bits, int32_t hashes);
  // Nothing if the footer's values are not a filter that limno knows.
  static std::optional<BloomFilter> parse(std::string_view base64, std::string_view type);

  void add(std::span<const std::string_view> keys);
  bool may_contain(std::string_view key) const;
  // As the type DYNAMIC_V0.
  std::string serialize() const;

 private:
  int32_t bits_;
  int32_t hashes_;
  int32_t keys_ = 0;
  std::vector<std::string> rows_;  // a key is in any one of them
};

// Gathers what a base file's footer says of its keys.
class KeySummary {
 public:
  void add(std::span<const std::string_view> keys);
  // Of a string column.
  void add(const arrow::Array& keys);
  Properties finish();

 private:
  void make_filter(int32_t bits, int32_t hashes);

  std::optional<std::string> least_;
  std::string greatest_;
  // The filter is sized to its keys, so they wait here until there are too many.
  std::vector<std::string> waiting_;
  std::optional<BloomFilter> filter_;
};

}  // namespace limno::hudi
