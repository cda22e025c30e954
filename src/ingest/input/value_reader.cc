#include "ingest/input/value_reader.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "ingest/input/connect_schema.h"
#include "ingest/input/date_text.h"
#include "model/value_text.h"

namespace limno::ingest {
namespace {

using Kind = Datum::Kind;

constexpr int64_t kNanosPerSecond = 1'000'000'000;
constexpr int64_t kNanosPerDay = kMicrosPerDay * 1000;
constexpr std::array<int64_t, 4> kNanosPerUnit = {kNanosPerSecond, 1'000'000, 1000, 1};

template <typename Number>
std::optional<Number> parse_all(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

template <typename Narrow>
bool within(Int128 value) {
  return value == static_cast<Narrow>(value);
}

TypeId narrowest_integer(int64_t value) {
  if (within<int16_t>(value)) return within<int8_t>(value) ? TypeId::int8 : TypeId::int16;
  return within<int32_t>(value) ? TypeId::int32 : TypeId::int64;
}

int32_t digits_in(Int128 value) {
  const Int128 size = value < 0 ? -value : value;
  int32_t digits = 1;
  for (Int128 limit = 10; size >= limit || size < 0; limit *= 10) {
    if (++digits > kMaxPrecision) break;
  }
  return digits;
}

// The text of what may spell a number, a date or the like.
std::string_view spelling(const Datum& datum, const Slot& slot) {
  if (datum.is_nested() || datum.kind == Kind::bytes) refuse_value(datum, slot);
  return strip(datum.text);
}

// The one unit, if there is one, in which `count` is an everyday value. In the next finer unit such
// a count is within 48 days of 1970, or 87 seconds of midnight.
Readings plausible_units(int64_t count, bool is_time_of_day) {
  constexpr Int128 kNanosPerYear = Int128{kNanosPerDay} * 365;
  const Int128 least = is_time_of_day ? kNanosPerDay / 24 : 20 * kNanosPerYear;
  const Int128 most = is_time_of_day ? kNanosPerDay : 130 * kNanosPerYear;
  for (size_t unit = 1; unit < kNanosPerUnit.size(); ++unit) {
    const Int128 nanos = Int128{count} * kNanosPerUnit[unit];
    if (nanos >= least && nanos < most) return 1U << unit;
  }
  return 0b1111;
}

// Bytes as limno's CSV and JSON have them: \x00 for one that is not printable.
bool unescape(std::string_view text, std::string& out) {
  out.clear();
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\') {
      out += text[at];
      continue;
    }
    const std::string_view escape = text.substr(at, 4);
    const auto byte =
        escape.size() == 4 && escape[1] == 'x' ? from_hex(escape.substr(2)) : std::nullopt;
    if (!byte) return false;
    out += *byte;
    at += 3;
  }
  return true;
}

}  // namespace

bool is_blank(const Datum& datum) {
  if (datum.kind != Kind::cell && datum.kind != Kind::string) return false;
  if (!datum.text.empty() && datum.text[0] >= '-' && datum.text[0] <= '9') return false;
  const std::string_view text = strip(datum.text);
  return text.empty() ||
         (datum.kind == Kind::cell && (text == "\\N" || text == "NULL" || text == "null"));
}

void refuse_value(const Datum& datum, const Slot& slot, std::string_view advice) {
  const std::string type = to_sql(*slot.type);
  throw BadRecord(
      formatted("{} is not {} {}{}", shown(datum),
                type.starts_with('I') || type.starts_with('A') ? "an" : "a", type, advice),
      slot.name);
}

void ValueReader::widen(const Datum& datum, Slot& slot, Type wider) {
  if (!may_widen_) {
    throw BadRecord(formatted("{} does not fit {}, and --no-evolve forbids widening it to {}",
                              shown(datum), to_sql(*slot.type), to_sql(wider)),
                    slot.name);
  }
  widenings.push_back({.type = slot.type, .wider = std::move(wider)});
}

bool ValueReader::boolean(const Datum& datum, Slot& slot) const {
  const std::string word = to_lower(spelling(datum, slot));
  const auto is = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
  };
  if (is({"true", "t", "yes", "y", "1"})) return true;
  if (is({"false", "f", "no", "n", "0"})) return false;
  refuse_value(datum, slot);
}

NumberText ValueReader::number(const Datum& datum, Slot& slot) {
  const std::string_view text = spelling(datum, slot);
  Readings& chosen = (*slot.habit)[Doubt::decimal_separator];
  std::array<std::optional<NumberText>, 2> readings;
  readings[0] = read_number(text, '.', scratch_[0]);
  if (readings[0] && (datum.kind == Kind::number || chosen == kPoint)) return *readings[0];
  readings[1] = read_number(text, ',', scratch_[1]);
  const Readings possible = (readings[0] ? kPoint : 0) | (readings[1] ? kComma : 0);
  if (possible == 0) refuse_value(datum, slot);

  Readings usual = 0;
  if (readings[0] && readings[1]) {
    if (readings[0]->plain == readings[1]->plain) return *readings[0];
    // 1.234 is what it seems, except where a semicolon shows that commas may be taken.
    if (readings[0]->has_point && origin != Origin::semicolon_csv) usual = kPoint;
    if (chosen == 0 && origin != Origin::other_csv) chosen = usual;
  }
  const auto& reading = readings[habits_.choose(*slot.habit, Doubt::decimal_separator, possible,
                                                text, slot.name, usual)];
  if (!reading) refuse_value(datum, slot);
  return *reading;
}

int64_t ValueReader::integer(const Datum& datum, Slot& slot) {
  auto value = datum.kind != Kind::bytes ? parse_all<int64_t>(datum.text) : std::nullopt;
  if (!value) {
    const auto whole = unscaled(number(datum, slot), 0);
    if (!whole || !within<int64_t>(*whole)) refuse_value(datum, slot);
    value = static_cast<int64_t>(*whole);
  } else if (datum.text.size() > 1 && datum.text[0] == '0' && slot.lost_zeros.empty()) {
    slot.lost_zeros = datum.text;
  }
  if (const TypeId needed = narrowest_integer(*value); needed > slot.type->id) {
    widen(datum, slot, Type::of(needed));
  }
  return *value;
}

double ValueReader::real(const Datum& datum, Slot& slot) {
  const std::string_view text = spelling(datum, slot);
  if (slot.type->id == TypeId::float64 &&
      (datum.kind == Kind::number || (*slot.habit)[Doubt::decimal_separator] == kPoint)) {
    if (const auto value = parse_all<double>(text)) return *value;
  }
  if (is_non_finite(text)) return *parse_all<double>(text);
  const NumberText written = number(datum, slot);
  const auto value = parse_all<double>(written.plain);
  if (!value) refuse_value(datum, slot);
  if (slot.type->id == TypeId::float64) return *value;
  if (fits_float(written)) return *parse_all<float>(written.plain);
  // A float that was printed as a double has many digits, and is a float still.
  const bool in_range = std::abs(*value) <= std::numeric_limits<float>::max();
  if (in_range && static_cast<float>(*value) == *value) return *value;
  widen(datum, slot, Type::of(TypeId::float64));
  return 0;
}

// With no schema, a string is either digits, or base64 at what must be the column's own scale.
std::optional<Int128> ValueReader::coded_decimal(const Datum& datum, Slot& slot) {
  const auto coded = decode_base64(datum.text);
  const auto digits = read_number(datum.text, '.', scratch_[0]);
  const bool is_digits = digits && digits->plain == datum.text;
  const bool is_coded = coded && !coded->empty() && coded->size() <= sizeof(Int128);
  if (!is_digits && !is_coded) return std::nullopt;
  const Readings possible = (is_digits ? 1 : 0) | (is_coded ? 2 : 0);
  return habits_.choose(*slot.habit, Doubt::decimal_coding, possible, datum.text, slot.name) == 0
             ? unscaled(*digits, slot.type->scale)
             : decimal_from_bytes(*coded);
}

Int128 ValueReader::decimal(const Datum& datum, Slot& slot) {
  const Type& type = *slot.type;
  const auto value = origin == Origin::bare_debezium && datum.kind == Kind::string
                         ? coded_decimal(datum, slot)
                         : unscaled(number(datum, slot), type.scale);
  if (!value) refuse_value(datum, slot);
  if (const int32_t digits = digits_in(*value); digits > type.precision) {
    if (digits > kMaxPrecision) refuse_value(datum, slot);
    widen(datum, slot, Type::decimal(digits, type.scale));
  }
  return *value;
}

std::optional<Int128> ValueReader::counted_nanos(const Datum& datum, Slot& slot, int64_t count) {
  const TypeId id = slot.type->id;
  const bool is_bare = origin == Origin::bare_debezium;
  if (id == TypeId::date && is_bare) return Int128{count} * kNanosPerDay;
  if (!is_bare && habits_.forced(Doubt::epoch_unit) == 0) {
    if (id != TypeId::time && count >= 1000'01'01 && count <= 2999'12'31) {
      return written_nanos(formatted("{}-{}-{}", count / 10000, count / 100 % 100, count % 100),
                           slot);
    }
    refuse_value(datum, slot, "; if it counts time, --epoch-unit says in what");
  }
  if (count == 0) return 0;
  const size_t unit =
      habits_.choose(*slot.habit, Doubt::epoch_unit, plausible_units(count, id == TypeId::time),
                     datum.text, slot.name);
  return Int128{count} * kNanosPerUnit[unit];
}

std::optional<Int128> ValueReader::written_nanos(std::string_view text, Slot& slot) {
  if (slot.type->id == TypeId::time) {
    const auto time = read_time(text);
    if (!time || time->offset_seconds.value_or(0) != 0) return std::nullopt;
    return time->nanos;
  }
  const auto date = read_date(text);
  if (!date) return std::nullopt;
  Readings possible = 0;
  std::optional<int64_t> day;
  bool differs = false;
  for (size_t order = 0; order < kDateOrders; ++order) {
    if (!date->days[order]) continue;
    possible |= 1U << order;
    differs = differs || (day && day != date->days[order]);
    day = date->days[order];
  }
  if (differs || std::has_single_bit(possible)) {
    day = date->days[habits_.choose(*slot.habit, Doubt::date_order, possible, text, slot.name)];
    if (!day) return std::nullopt;
  }
  const TimeOfDay time = date->time.value_or(TimeOfDay());
  const int64_t offset = slot.type->id == TypeId::date ? 0 : time.offset_seconds.value_or(0);
  return (Int128{*day} * kNanosPerDay) + time.nanos - (offset * kNanosPerSecond);
}

int64_t ValueReader::temporal(const Datum& datum, Slot& slot) {
  const std::string_view text = spelling(datum, slot);
  const auto count = parse_all<int64_t>(text);
  const auto nanos = count ? counted_nanos(datum, slot, *count) : written_nanos(text, slot);
  if (!nanos) refuse_value(datum, slot);

  const TypeId id = slot.type->id;
  const bool in_nanos = id == TypeId::timestamp_ns || id == TypeId::timestamptz_ns;
  const int64_t tick = id == TypeId::date ? kNanosPerDay : in_nanos ? 1 : 1000;
  const Int128 ticks =
      within<int64_t>(*nanos) ? static_cast<int64_t>(*nanos) / tick : *nanos / tick;
  if (ticks * tick != *nanos) {
    refuse_value(datum, slot,
                 id == TypeId::date ? ": it has a time of day" : ": it is finer than microseconds");
  }
  const bool in_range = id == TypeId::date   ? within<int32_t>(ticks)
                        : id == TypeId::time ? ticks >= 0 && ticks < kMicrosPerDay
                                             : within<int64_t>(ticks);
  if (!in_range) refuse_value(datum, slot);
  return static_cast<int64_t>(ticks);
}

std::string_view ValueReader::text(const Datum& datum, Slot& slot) {
  if (datum.kind == Kind::bytes && !is_valid_utf8(datum.text)) refuse_value(datum, slot);
  if (!datum.is_nested()) return datum.text;
  scratch_[0].clear();
  append_json(datum, scratch_[0]);
  return scratch_[0];
}

std::string_view ValueReader::bytes(const Datum& datum, Slot& slot) {
  const Type& type = *slot.type;
  const bool is_text = datum.kind == Kind::string || datum.kind == Kind::cell;
  std::optional<std::string> bytes;
  if (datum.kind == Kind::bytes) {
    bytes = datum.text;
  } else if (is_text && type.id == TypeId::uuid) {
    bytes = parse_uuid(strip(datum.text));
  } else if (is_text && origin == Origin::bare_debezium) {
    bytes = decode_base64(datum.text);
  } else if (is_text && origin != Origin::connect && !unescape(datum.text, bytes.emplace())) {
    refuse_value(datum, slot, R"(: a backslash must begin a byte such as \x5C)");
  }
  const int64_t length = type.id == TypeId::uuid ? 16 : type.length;
  if (!bytes || (type.id != TypeId::binary && std::ssize(*bytes) != length)) {
    refuse_value(datum, slot);
  }
  scratch_[0] = std::move(*bytes);
  return scratch_[0];
}

}  // namespace limno::ingest
