#include "ingest/input/connect_schema.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <array>

#include "base/format.h"
#include "base/text.h"
#include "base/time.h"
#include "model/value_text.h"

namespace limno::ingest {
namespace {

using Kind = Datum::Kind;

// For a NUMERIC that declares no scale, as Spark has it.
constexpr int32_t kVariableScale = 18;

constexpr std::array<std::pair<std::string_view, TypeId>, 14> kPrimitives = {{
    {"boolean", TypeId::boolean},
    {"int8", TypeId::int8},
    {"int16", TypeId::int16},
    {"int32", TypeId::int32},
    {"int64", TypeId::int64},
    {"float", TypeId::float32},
    {"float32", TypeId::float32},
    {"double", TypeId::float64},
    {"float64", TypeId::float64},
    {"string", TypeId::string},
    {"bytes", TypeId::binary},
    {"struct", TypeId::structure},
    {"array", TypeId::list},
    {"map", TypeId::map},
}};

const Datum& part_of(const Datum& json, std::string_view name) {
  const Datum* part = json.member(name);
  if (part == nullptr) throw BadRecord(formatted("the schema {} has no {}", shown(json), name));
  return *part;
}

std::optional<std::string> decimal_text(std::string_view base64, std::optional<int64_t> scale) {
  constexpr int64_t kFarthestScale = 1000;
  const auto bytes = decode_base64(base64);
  if (!bytes || bytes->empty() || bytes->size() > sizeof(Int128) || !scale ||
      *scale < -kFarthestScale || *scale > kFarthestScale) {
    return std::nullopt;
  }
  const Int128 unscaled = decimal_from_bytes(*bytes);
  const Type type{.id = TypeId::decimal,
                  .scale = static_cast<int32_t>(std::max<int64_t>(*scale, 0))};
  std::string text = format_value(Value(unscaled), type);
  if (*scale < 0 && unscaled != 0) text.append(-*scale, '0');
  return text;
}

std::optional<std::string> variable_decimal_text(const Datum& value) {
  return decimal_text(value.text_of("value"), parse_integer(value.text_of("scale")));
}

// MySQL's TIME may be negative, or longer than a day.
std::optional<std::string> time_text(int64_t count, int64_t nanos_per_tick) {
  const Int128 nanos = Int128{count} * nanos_per_tick;
  const Int128 size = nanos < 0 ? -nanos : nanos;
  if (size > INT64_MAX) return std::nullopt;
  std::string text = format_value(Value(static_cast<int64_t>(size / 1000)), Type::of(TypeId::time));
  if (const auto rest = static_cast<int>(size % 1000); rest != 0) {
    text += formatted("{}{:03}", text.find('.') == std::string::npos ? ".000000" : "", rest);
  }
  return (nanos < 0 ? "-" : "") + text;
}

std::optional<std::string> timestamp_text(int64_t count, int64_t nanos_per_tick) {
  if (nanos_per_tick == 1) return format_value(Value(count), Type::of(TypeId::timestamp_ns));
  int64_t micros = 0;
  if (__builtin_mul_overflow(count, nanos_per_tick / 1000, &micros)) return std::nullopt;
  return format_value(Value(micros), Type::of(TypeId::timestamp));
}

}  // namespace

ConnectSchema::ConnectSchema(const Datum& json) : name_(json.text_of("field")) {
  const std::string_view kind = json.text_of("type");
  const auto* primitive =
      std::ranges::find(kPrimitives, kind, &decltype(kPrimitives)::value_type::first);
  if (primitive == kPrimitives.end()) {
    throw BadRecord(formatted("the schema has the unknown type {}", shown(kind)));
  }
  type_.id = primitive->second;
  const auto add_child = [&](const Datum& child_json, std::string_view name) {
    const ConnectSchema& child = children_.emplace_back(child_json);
    type_.children.push_back(
        {.name = name.empty() ? child.name_ : std::string(name), .type = child.type_});
  };
  if (type_.id == TypeId::structure) {
    for (const Datum& field : part_of(json, "fields").children()) add_child(field, {});
    if (children_.empty()) type_ = Type::of(TypeId::string);
  } else if (type_.id == TypeId::list) {
    add_child(part_of(json, "items"), "element");
  } else if (type_.id == TypeId::map) {
    add_child(part_of(json, "keys"), "key");
    add_child(part_of(json, "values"), "value");
  } else if (type_.id == TypeId::binary) {
    coding_ = Coding::bytes;
  }
  const std::string_view name = json.text_of("name");
  for (const std::string_view package :
       {"org.apache.kafka.connect.data.", "io.debezium.time.", "io.debezium.data."}) {
    if (name.starts_with(package)) take_logical_type(name.substr(package.size()), json);
  }
}

void ConnectSchema::take_logical_type(std::string_view name, const Datum& json) {
  const auto become = [&](Coding coding, Type type) {
    coding_ = coding;
    type_ = std::move(type);
  };
  scale_ = name.starts_with("Nano") ? 1 : name.starts_with("Micro") ? 1000 : 1'000'000;
  if (name == "Decimal") {
    const Datum& parameters = part_of(json, "parameters");
    const auto scale = parse_integer(parameters.text_of("scale"));
    if (!scale) throw BadRecord("the schema gives a decimal no scale", name_);
    scale_ = *scale;
    // With no precision that limno can hold, it is left to the values to widen an older column.
    const int64_t precision =
        parse_integer(parameters.text_of("connect.decimal.precision")).value_or(kMaxPrecision);
    const auto places = static_cast<int32_t>(std::clamp<int64_t>(scale_, 0, kMaxPrecision));
    const auto digits = static_cast<int32_t>(std::clamp<Int128>(
        Int128{precision} - std::min<int64_t>(scale_, 0), std::max(places, 1), kMaxPrecision));
    become(Coding::decimal, Type::decimal(digits, places));
  } else if (name == "VariableScaleDecimal") {
    become(Coding::variable_decimal, Type::decimal(kMaxPrecision, kVariableScale));
  } else if (name == "Date") {
    become(Coding::days, Type::of(TypeId::date));
  } else if (name == "Time" || name == "MicroTime" || name == "NanoTime") {
    // Delta has no TIME, and Spark reads none.
    become(Coding::time, Type::of(TypeId::string));
  } else if (name == "Timestamp" || name == "MicroTimestamp" || name == "NanoTimestamp") {
    become(Coding::timestamp, Type::of(TypeId::timestamp));
  } else if (name == "ZonedTimestamp") {
    become(Coding::none, Type::of(TypeId::timestamptz));
  } else if (name == "IsoTimestamp") {
    become(Coding::none, Type::of(TypeId::timestamp));
  } else if (name == "IsoDate") {
    become(Coding::none, Type::of(TypeId::date));
  }
}

const ConnectSchema* ConnectSchema::field(std::string_view name) const {
  if (type_.id != TypeId::structure) return nullptr;
  const auto found = std::ranges::find(children_, name, &ConnectSchema::name_);
  return found != children_.end() ? &*found : nullptr;
}

std::optional<std::string> ConnectSchema::plain_text(const Datum& value) const {
  if (coding_ == Coding::variable_decimal) return variable_decimal_text(value);
  if (value.is_nested()) return std::nullopt;
  if (coding_ == Coding::bytes) return decode_base64(value.text);
  if (coding_ == Coding::decimal) {
    return value.kind == Kind::number ? std::string(value.text) : decimal_text(value.text, scale_);
  }
  const auto count = parse_integer(value.text);
  if (!count) return std::nullopt;
  if (coding_ == Coding::time) return time_text(*count, scale_);
  if (coding_ == Coding::timestamp) return timestamp_text(*count, scale_);
  if (*count != static_cast<int32_t>(*count)) return std::nullopt;
  return format_value(Value(*count), type_);
}

void ConnectSchema::decode(Datum& value, DecodedTexts& texts) const {
  if (value.kind == Kind::null || value.kind == Kind::unchanged || value.kind == Kind::omitted) {
    return;
  }
  if (coding_ == Coding::none) {
    if (value.is_nested() && !children_.empty()) decode_children(value, texts);
    return;
  }
  auto text = plain_text(value);
  if (!text) {
    throw BadRecord(formatted("{} is not a {} as the schema encodes it", shown(value),
                              coding_ == Coding::time ? "TIME" : to_sql(type_)),
                    value.name.empty() ? "element" : value.name);
  }
  value.text = texts.emplace_back(std::move(*text));
  value.kind = coding_ == Coding::bytes      ? Kind::bytes
               : type_.id == TypeId::decimal ? Kind::number
                                             : Kind::string;
}

void ConnectSchema::decode_children(Datum& value, DecodedTexts& texts) const {
  size_t position = 0;
  for (Datum& child : value.children()) {
    if (type_.id == TypeId::structure) {
      const bool in_order = position < children_.size() && children_[position].name_ == child.name;
      const ConnectSchema* schema = in_order ? &children_[position] : field(child.name);
      if (schema == nullptr)
        throw BadRecord("the record's schema lacks a value's field", child.name);
      schema->decode(child, texts);
      ++position;
    } else if (type_.id == TypeId::list || value.kind == Kind::object) {
      children_.back().decode(child, texts);
    } else if (child.kind == Kind::array && child.child_count() == 2) {
      position = 0;
      for (Datum& half : child.children()) children_[position++].decode(half, texts);
    }
  }
}

void decode_variable_decimals(Datum& value, DecodedTexts& texts) {
  for (Datum& child : value.children()) {
    if (!child.is_nested()) continue;
    auto text = child.extent == 3 ? variable_decimal_text(child) : std::nullopt;
    if (text) {
      child.kind = Kind::number;
      child.text = texts.emplace_back(std::move(*text));
    } else {
      decode_variable_decimals(child, texts);
    }
  }
}

std::optional<std::string> decode_base64(std::string_view text) {
  auto bytes = arrow::util::base64_decode(text);
  if (text.size() % 4 != 0 || !bytes.ok()) return std::nullopt;
  return std::move(*bytes);
}

}  // namespace limno::ingest
