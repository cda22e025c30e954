#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "model/partition.h"
#include "model/value_text.h"

namespace limno {
namespace {

using Kind = Transform::Kind;

constexpr std::array<std::string_view, 8> kNames{"identity", "bucket", "truncate", "year",
                                                 "month",    "day",    "hour",     "void"};

bool takes_parameter(Kind kind) {
  return kind == Kind::bucket || kind == Kind::truncate;
}

bool is_timestamp(const Type& type) {
  return type.id >= TypeId::timestamp && type.id <= TypeId::timestamptz_ns;
}

// MurmurHash3, 32 bits, seed 0.
uint32_t murmur3(std::string_view bytes) {
  static_assert(std::endian::native == std::endian::little);
  const auto scramble = [](uint32_t word) { return std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593; };
  const auto size = static_cast<uint32_t>(bytes.size());
  uint32_t hash = 0;
  uint32_t word = 0;
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    std::memcpy(&word, bytes.data(), 4);
    hash = (std::rotl(hash ^ scramble(word), 13) * 5) + 0xe6546b64;
  }
  word = 0;
  if (!bytes.empty()) std::memcpy(&word, bytes.data(), bytes.size());
  hash ^= scramble(word) ^ size;
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return hash ^ (hash >> 16);
}

// Nanoseconds hash and divide as the microsecond that holds them.
int64_t in_micros(const Value& value, const Type& type) {
  const bool nanos = type.id == TypeId::timestamp_ns || type.id == TypeId::timestamptz_ns;
  return nanos ? floor_div<int64_t>(value.integer(), 1000) : value.integer();
}

uint32_t hash_of(const Value& value, const Type& type) {
  if (type.id == TypeId::decimal) return murmur3(decimal_to_bytes(value.unscaled()));
  if (type.id >= TypeId::string) return murmur3(value.bytes());
  const auto bytes = std::bit_cast<std::array<char, 8>>(in_micros(value, type));
  return murmur3({bytes.data(), bytes.size()});
}

Value truncate(const Value& value, const Type& type, int32_t width) {
  if (type.id == TypeId::string) return Value(std::string(utf8_prefix(value.bytes(), width)));
  if (type.id == TypeId::binary) return Value(value.bytes().substr(0, width));
  if (type.id == TypeId::decimal) {
    return Value(value.unscaled() - floor_mod<Int128>(value.unscaled(), width));
  }
  // Next to the type's minimum this wraps around, as it does in Java.
  const Int128 result = Int128{value.integer()} - floor_mod<int64_t>(value.integer(), width);
  return type.id == TypeId::int64 ? Value(static_cast<int64_t>(result))
                                  : Value(static_cast<int32_t>(result));
}

Value time_ordinal(Kind kind, const Value& value, const Type& type) {
  if (kind == Kind::hour) {
    // Times as far off as SQL's infinities share the first and the last hour, and so stay in order.
    return Value(std::clamp<int64_t>(floor_div(in_micros(value, type), kMicrosPerHour), INT32_MIN,
                                     INT32_MAX));
  }
  const int64_t days =
      type.id == TypeId::date ? value.integer() : floor_div(in_micros(value, type), kMicrosPerDay);
  if (kind == Kind::day) return Value(days);
  const CivilDate date = civil_from_days(days);
  const int64_t years = date.year - 1970;
  return Value(kind == Kind::year ? years : (years * 12) + date.month - 1);
}

}  // namespace

Transform Transform::parse(std::string_view name) {
  const size_t bracket = name.ends_with(']') ? name.find('[') : std::string_view::npos;
  const bool has_parameter = bracket != std::string_view::npos;
  const int64_t parameter =
      has_parameter ? parse_integer(name.substr(bracket + 1, name.size() - bracket - 2)).value_or(0)
                    : 0;
  for (size_t i = 0; i < kNames.size(); ++i) {
    const auto kind = static_cast<Kind>(i);
    const bool fits =
        takes_parameter(kind) ? parameter > 0 && parameter <= INT32_MAX : !has_parameter;
    if (fits && equal_ignoring_case(name.substr(0, bracket), kNames[i])) {
      return {.kind = kind, .parameter = static_cast<int32_t>(parameter)};
    }
  }
  return {.kind = Kind::unknown, .unknown_name = std::string(name)};
}

std::string Transform::name() const {
  if (kind == Kind::unknown) return unknown_name;
  const std::string word(kNames.at(static_cast<size_t>(kind)));
  return takes_parameter(kind) ? word + "[" + std::to_string(parameter) + "]" : word;
}

bool Transform::accepts(const Type& source) const {
  if (takes_parameter(kind) && parameter <= 0) return false;
  switch (kind) {
    case Kind::identity:
      return !source.is_nested();
    case Kind::bucket:
      return source.id != TypeId::boolean && !source.is_floating() && source.id < TypeId::unknown;
    case Kind::truncate:
      return source.is_integer() || source.id == TypeId::decimal || source.id == TypeId::string ||
             source.id == TypeId::binary;
    case Kind::year:
    case Kind::month:
    case Kind::day:
      return source.id == TypeId::date || is_timestamp(source);
    case Kind::hour:
      return is_timestamp(source);
    case Kind::void_:
      return true;
    default:
      return false;
  }
}

Type Transform::result_type(const Type& source) const {
  switch (kind) {
    case Kind::bucket:
    case Kind::year:
    case Kind::month:
    case Kind::hour:
      return Type::of(TypeId::int32);
    case Kind::day:
      return Type::of(TypeId::date);
    case Kind::unknown:
      return Type::of(TypeId::unknown);
    default:
      return source;
  }
}

Value Transform::apply(const Value& value, const Type& source) const {
  if (kind == Kind::unknown) {
    fail(ErrorKind::unsupported, "the partition transform {} is not supported", unknown_name);
  }
  if (value.is_null() || kind == Kind::void_) return {};
  switch (kind) {
    case Kind::identity:
      return value;
    case Kind::bucket:
      return Value(static_cast<int32_t>(hash_of(value, source) & INT32_MAX) % parameter);
    case Kind::truncate:
      return truncate(value, source, parameter);
    default:
      return time_ordinal(kind, value, source);
  }
}

std::string Transform::format(const Value& result, const Type& source) const {
  if (result.is_null()) return "null";
  switch (kind) {
    case Kind::year:
      return formatted("{:04}", 1970 + result.integer());
    case Kind::month:
      return formatted("{:04}-{:02}", 1970 + floor_div<int64_t>(result.integer(), 12),
                       1 + floor_mod<int64_t>(result.integer(), 12));
    case Kind::hour: {
      const Value day(floor_div<int64_t>(result.integer(), 24));
      return formatted("{}-{:02}", format_value(day, Type::of(TypeId::date)),
                       floor_mod<int64_t>(result.integer(), 24));
    }
    default:
      return format_value(result, result_type(source));
  }
}

}  // namespace limno
