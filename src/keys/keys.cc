#include "keys/keys.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"

namespace limno {
namespace {

template <typename Number>
void widen_numbers(const arrow::Array& column, std::span<uint64_t> words) {
  const Number* values = column.data()->GetValues<Number>(1);
  for (size_t row = 0; row < words.size(); ++row) {
    if constexpr (std::is_floating_point_v<Number>) {
      words[row] = std::bit_cast<uint64_t>(
          std::isnan(values[row]) ? std::numeric_limits<double>::quiet_NaN() : values[row]);
    } else {
      words[row] = static_cast<uint64_t>(int64_t{values[row]});
    }
  }
}

bool holds_words(const arrow::Array& column) {
  return arrow::is_primitive(column.type_id());
}

// Null rows get any word.
std::vector<uint64_t> to_words(const arrow::Array& column) {
  std::vector<uint64_t> words(column.length());
  const int bits = column.type()->bit_width();
  if (column.type_id() == arrow::Type::BOOL) {
    const auto& flags = static_cast<const arrow::BooleanArray&>(column);
    for (int64_t row = 0; row < column.length(); ++row) words[row] = flags.Value(row) ? 1 : 0;
  } else if (arrow::is_floating(column.type_id())) {
    (bits == 32 ? widen_numbers<float> : widen_numbers<double>)(column, words);
  } else if (bits >= 32) {
    (bits == 32 ? widen_numbers<int32_t> : widen_numbers<int64_t>)(column, words);
  } else {
    (bits == 8 ? widen_numbers<int8_t> : widen_numbers<int16_t>)(column, words);
  }
  return words;
}

Keys encode_words(const arrow::Array& column, std::vector<int64_t> tags) {
  Keys keys{.hashes = to_words(column), .tags = std::move(tags)};
  for (uint64_t& word : keys.hashes) word = mix_bits(word);
  if (column.null_count() == 0) return keys;

  size_t kept = 0;
  for (int64_t row = 0; row < column.length(); ++row) {
    if (column.IsNull(row)) {
      keys.null_tags.push_back(keys.tags[row]);
    } else {
      keys.hashes[kept] = keys.hashes[row];
      keys.tags[kept++] = keys.tags[row];
    }
  }
  keys.hashes.resize(kept);
  keys.tags.resize(kept);
  return keys;
}

// Calls visit(row, bytes) for each value that is not null.
template <typename Visit>
void for_each_value(const arrow::Array& column, const Visit& visit) {
  const auto each = [&](const auto& get) {
    const bool has_nulls = column.null_count() > 0;
    for (int64_t row = 0; row < column.length(); ++row) {
      if (!has_nulls || column.IsValid(row)) visit(row, get(row));
    }
  };
  const arrow::Type::type type = column.type_id();
  if (type == arrow::Type::NA) return;
  if (type == arrow::Type::EXTENSION) {
    for_each_value(*static_cast<const arrow::ExtensionArray&>(column).storage(), visit);
  } else if (holds_words(column)) {
    const std::vector<uint64_t> words = to_words(column);
    each([&](int64_t row) {
      return std::string_view(reinterpret_cast<const char*>(&words[row]), sizeof(uint64_t));
    });
  } else if (arrow::is_binary_like(type)) {
    each([&](int64_t row) { return static_cast<const arrow::BinaryArray&>(column).GetView(row); });
  } else if (arrow::is_fixed_size_binary(type)) {
    const auto& fixed = static_cast<const arrow::FixedSizeBinaryArray&>(column);
    each([&](int64_t row) { return fixed.GetView(row); });
  } else {
    fail(ErrorKind::unsupported, "a column of type {} cannot be a key", column.type()->ToString());
  }
}

constexpr size_t kHeader = sizeof(uint32_t);

// As encode_bytes() gives them, for columns of numbers with no null.
Keys encode_numbers(std::span<const std::shared_ptr<arrow::Array>> columns,
                    std::vector<int64_t> tags) {
  constexpr size_t kWidth = kHeader + sizeof(uint64_t);
  constexpr uint32_t kSizePlusOne = sizeof(uint64_t) + 1;
  const size_t rows = tags.size();
  const size_t size = kWidth * columns.size();
  Keys keys{.hashes = std::vector<uint64_t>(rows),
            .tags = std::move(tags),
            .ends = std::vector<size_t>(rows),
            .bytes = std::string(rows * size, '\0')};
  char* const bytes = keys.bytes.data();
  for (size_t column = 0; column < columns.size(); ++column) {
    size_t at = column * kWidth;
    for (const uint64_t word : to_words(*columns[column])) {
      std::memcpy(bytes + at, &kSizePlusOne, kHeader);
      std::memcpy(bytes + at + kHeader, &word, sizeof word);
      at += size;
    }
  }
  for (size_t row = 0; row < rows; ++row) {
    keys.ends[row] = (row + 1) * size;
    keys.hashes[row] = XXH3_64bits(bytes + (row * size), size);
  }
  return keys;
}

void hash_bytes(Keys& keys) {
  keys.hashes.resize(keys.ends.size());
  for (size_t row = 0; row < keys.ends.size(); ++row) {
    const std::string_view key = keys.bytes_of(row);
    keys.hashes[row] = XXH3_64bits(key.data(), key.size());
  }
}

// A key of one string is that string, so that a batch of them is copied in one piece. Null, the
// empty string and one that starts with kEscape, as no text does, have that byte before them.
Keys encode_strings(const arrow::BinaryArray& column, std::vector<int64_t> tags) {
  constexpr char kEscape = '\xFF';
  Keys keys{.tags = std::move(tags), .ends = std::vector<size_t>(column.length())};
  const auto needs_escape = [](std::string_view value) {
    return value.empty() || value.front() == kEscape;
  };
  bool is_plain = column.length() > 0 && column.null_count() == 0;
  for (int64_t row = 0; is_plain && row < column.length(); ++row) {
    is_plain = !needs_escape(column.GetView(row));
    keys.ends[row] = column.value_offset(row + 1) - column.value_offset(0);
  }
  if (is_plain) keys.bytes.assign(column.GetView(0).data(), keys.ends.back());
  for (int64_t row = 0; !is_plain && row < column.length(); ++row) {
    const std::string_view value = column.IsNull(row) ? "null" : column.GetView(row);
    if (column.IsNull(row) || needs_escape(value)) keys.bytes += kEscape;
    keys.ends[row] = keys.bytes.append(value).size();
  }
  hash_bytes(keys);
  return keys;
}

// Each value is its length plus one, in 32 bits, and then its bytes. Null is a zero alone.
Keys encode_bytes(std::span<const std::shared_ptr<arrow::Array>> columns,
                  std::vector<int64_t> tags) {
  const size_t rows = tags.size();
  std::vector<size_t> sizes(rows, kHeader * columns.size());
  for (const auto& column : columns) {
    for_each_value(*column,
                   [&](int64_t row, std::string_view value) { sizes[row] += value.size(); });
  }

  // Each row's end starts where the row does, and moves on as columns are written.
  Keys keys{.tags = std::move(tags)};
  size_t total = 0;
  keys.ends.reserve(rows);
  for (const size_t size : sizes) keys.ends.push_back(std::exchange(total, total + size));
  keys.bytes.resize(total);
  for (const auto& column : columns) {
    for_each_value(*column, [&](int64_t row, std::string_view value) {
      char* out = &keys.bytes[keys.ends[row]];
      const auto header = static_cast<uint32_t>(value.size() + 1);
      std::memcpy(out, &header, kHeader);
      value.copy(out + kHeader, value.size());
      keys.ends[row] += value.size();
    });
    for (size_t& end : keys.ends) end += kHeader;
  }

  hash_bytes(keys);
  return keys;
}

}  // namespace

void Keys::append(uint64_t hash, int64_t tag, std::string_view key) {
  hashes.push_back(hash);
  tags.push_back(tag);
  if (key.empty()) return;
  bytes.append(key);
  ends.push_back(bytes.size());
}

Keys encode_keys(std::span<const std::shared_ptr<arrow::Array>> columns,
                 std::vector<int64_t> tags) {
  if (columns.empty()) fail(ErrorKind::invalid, "a key needs at least one column");
  if (columns.size() == 1 && holds_words(*columns[0])) {
    return encode_words(*columns[0], std::move(tags));
  }
  if (columns.size() == 1 && arrow::is_binary_like(columns[0]->type_id())) {
    return encode_strings(static_cast<const arrow::BinaryArray&>(*columns[0]), std::move(tags));
  }
  const auto has_only_words = [](const std::shared_ptr<arrow::Array>& column) {
    return holds_words(*column) && column->null_count() == 0;
  };
  return std::ranges::all_of(columns, has_only_words) ? encode_numbers(columns, std::move(tags))
                                                      : encode_bytes(columns, std::move(tags));
}

}  // namespace limno
