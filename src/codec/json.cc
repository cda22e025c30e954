#include "codec/json.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace limno {
namespace {

// Reading a type and copying a value both recurse.
constexpr int kMaxJsonDepth = 400;

bool is_deeper_than(const Json& json, int depth) {
  if (!json.is_structured()) return false;
  return depth == 0 || std::any_of(json.begin(), json.end(), [depth](const Json& child) {
           return is_deeper_than(child, depth - 1);
         });
}

template <typename Integer>
bool fits(const Json& json) {
  using Limits = std::numeric_limits<Integer>;
  if (json.is_number_unsigned()) return json.get<uint64_t>() <= uint64_t{Limits::max()};
  return json.is_number_integer() && json.get<int64_t>() >= Limits::min() &&
         json.get<int64_t>() <= Limits::max();
}

void expect(bool as_expected, const Json& json, std::string_view what, std::string_view shape) {
  if (as_expected) return;
  if (json.is_null()) fail(ErrorKind::corrupt, "\"{}\" is missing", what);
  fail(ErrorKind::corrupt, "\"{}\" is not {}", what, shape);
}

}  // namespace

Json parse_json(std::string_view text) {
  Json json;
  try {
    json = Json::parse(text);
  } catch (const Json::parse_error& error) {
    fail(ErrorKind::corrupt, "the JSON is damaged or cut short at byte {}", error.byte);
  } catch (const Json::out_of_range&) {
    fail(ErrorKind::corrupt, "the JSON holds a number that is out of range");
  }
  if (is_deeper_than(json, kMaxJsonDepth))
    fail(ErrorKind::corrupt, "the JSON is nested too deeply");
  return json;
}

std::string dump_json(const Json& json) {
  // What could not be read back must not be written.
  if (is_deeper_than(json, kMaxJsonDepth)) fail(ErrorKind::invalid, "a type is nested too deeply");
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    fail(ErrorKind::invalid, "a name, comment, default or property is not valid UTF-8");
  }
}

template <typename T>
// NOLINTNEXTLINE(performance-unnecessary-value-param): strings and containers are moved out
T json_as(Json json, std::string_view what) {
  if constexpr (std::is_same_v<T, bool>) {
    expect(json.is_boolean(), json, what, "true or false");
  } else if constexpr (std::is_integral_v<T>) {
    expect(fits<T>(json), json, what, "an integer in its range");
  } else if constexpr (std::is_same_v<T, double>) {
    expect(json.is_number(), json, what, "a number");
  } else if constexpr (std::is_same_v<T, std::string>) {
    expect(json.is_string(), json, what, "a string");
  } else if constexpr (std::is_same_v<T, Json::array_t>) {
    expect(json.is_array(), json, what, "an array");
  } else {
    expect(json.is_object(), json, what, "an object");
  }
  if constexpr (std::is_arithmetic_v<T>) {
    return json.get<T>();
  } else {
    return std::move(json.get_ref<T&>());
  }
}

template bool json_as(Json, std::string_view);
template int32_t json_as(Json, std::string_view);
template int64_t json_as(Json, std::string_view);
template double json_as(Json, std::string_view);
template std::string json_as(Json, std::string_view);
template Json::array_t json_as(Json, std::string_view);
template Json::object_t json_as(Json, std::string_view);

JsonMembers::JsonMembers(Json json, std::string_view what)
    : members_(json_as<Json::object_t>(std::move(json), what)) {}

Json JsonMembers::take(const char* key) {
  const auto found = members_.find(key);
  if (found == members_.end()) return nullptr;
  return std::move(members_.extract(found).mapped());
}

std::string JsonMembers::rest() const {
  return members_.empty() ? std::string() : Json(members_).dump();
}

Json object_from(const std::string& extra) {
  return extra.empty() ? Json::object() : parse_json(extra);
}

}  // namespace limno
