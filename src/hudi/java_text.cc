#include "hudi/java_text.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/error.h"

namespace limno::hudi {
namespace {

constexpr std::string_view kBlanks = " \t\f";
constexpr std::string_view kEscaped = "\t\n\r\f";
constexpr std::string_view kEscapeLetters = "tnrf";

template <typename Visit>
void for_each_unit(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const auto lead = static_cast<uint8_t>(text.front());
    const size_t length = std::clamp<size_t>(std::countl_one(lead), 1, text.size());
    uint32_t point = length == 1 ? lead : lead & (0x7FU >> length);
    for (const char byte : text.substr(1, length - 1)) point = (point << 6) | (byte & 0x3F);
    text.remove_prefix(length);
    if (point > 0xFFFF) visit(0xD800 + ((point - 0x10000) >> 10));
    visit(point > 0xFFFF ? 0xDC00 + (point & 0x3FF) : point);
  }
}

std::string to_utf8(const std::u16string& units) {
  std::string text;
  for (size_t i = 0; i < units.size(); ++i) {
    uint32_t point = units[i];
    if (point >> 10 == 0x36 && i + 1 < units.size() && units[i + 1] >> 10 == 0x37) {
      point = 0x10000 + ((point & 0x3FF) << 10) + (units[++i] & 0x3FF);
    }
    const int tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    text += static_cast<char>(tail == 0 ? point : (0xFF80 >> tail) | (point >> (6 * tail)));
    for (int k = tail - 1; k >= 0; --k) text += static_cast<char>(0x80 | ((point >> (6 * k)) & 63));
  }
  return text;
}

void skip_any(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

// Reads up to the end of the line or an unescaped character of `stops`. Bytes are Latin-1.
std::string take_escaped(std::string_view& text, std::string_view stops) {
  const auto take = [&] {
    const char first = text.front();
    text.remove_prefix(1);
    return first;
  };
  std::u16string units;
  while (!text.empty() && text[0] != '\n' && text[0] != '\r' && stops.find(text[0]) == stops.npos) {
    const char first = take();
    if (first != '\\') {
      units += static_cast<uint8_t>(first);
      continue;
    }
    if (text.empty()) break;
    const char second = take();
    if (second == '\r' || second == '\n') {
      if (second == '\r' && text.starts_with('\n')) take();
      skip_any(text, kBlanks);
    } else if (second == 'u') {
      uint16_t unit = 0;
      const char* digits = text.data();
      if (text.size() < 4 || std::from_chars(digits, digits + 4, unit, 16).ptr != digits + 4) {
        fail(ErrorKind::corrupt, "a \\u escape is malformed");
      }
      text.remove_prefix(4);
      units += static_cast<char16_t>(unit);
    } else {
      const size_t letter = kEscapeLetters.find(second);
      units += static_cast<uint8_t>(letter == std::string_view::npos ? second : kEscaped[letter]);
    }
  }
  return to_utf8(units);
}

void append_escaped(std::string& out, std::string_view text, bool is_key) {
  bool first = true;
  for_each_unit(text, [&](uint32_t unit) {
    const auto character = static_cast<char>(unit);
    if (unit < 0x20 || unit > 0x7E) {
      out += formatted("\\u{:04X}", unit);
    } else {
      const bool special = std::string_view("\\=:#!").find(character) != std::string_view::npos;
      if (special || (character == ' ' && (is_key || first))) out += '\\';
      out += character;
    }
    first = false;
  });
}

}  // namespace

int32_t java_hash(std::string_view text) {
  uint32_t hash = 0;
  for_each_unit(text, [&](uint32_t unit) { hash = (31 * hash) + unit; });
  return static_cast<int32_t>(hash);
}

bool java_less(std::string_view a, std::string_view b) {
  // The first bytes of U+E000 to U+FFFF go after those of the characters that need surrogates.
  const auto rank = [](char character) {
    const auto byte = static_cast<uint8_t>(character);
    return byte == 0xEE || byte == 0xEF ? byte + 0x100 : byte;
  };
  // Generated keys share a long prefix.
  constexpr size_t kWord = 8;
  while (a.size() >= kWord && b.size() >= kWord && std::memcmp(a.data(), b.data(), kWord) == 0) {
    a.remove_prefix(kWord);
    b.remove_prefix(kWord);
  }
  const auto [left, right] = std::ranges::mismatch(a, b);
  return right != b.end() && (left == a.end() || rank(*left) < rank(*right));
}

Properties parse_properties(std::string_view text) {
  Properties properties;
  for (skip_any(text, " \t\f\r\n"); !text.empty(); skip_any(text, " \t\f\r\n")) {
    if (text[0] == '#' || text[0] == '!') {
      text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
      continue;
    }
    const std::string key = take_escaped(text, "=: \t\f");
    skip_any(text, kBlanks);
    if (text.starts_with('=') || text.starts_with(':')) text.remove_prefix(1);
    skip_any(text, kBlanks);
    properties[key] = take_escaped(text, "");
  }
  return properties;
}

std::string format_properties(const Properties& properties) {
  std::string text;
  for (const auto& [key, value] : properties) {
    append_escaped(text, key, true);
    text += '=';
    append_escaped(text, value, false);
    text += '\n';
  }
  return text;
}

}  // namespace limno::hudi
