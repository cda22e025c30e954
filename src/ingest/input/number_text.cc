#include "ingest/input/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "base/text.h"
#include "model/value_text.h"

namespace limno::ingest {
namespace {

bool accept(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

bool accept(std::string_view& text, char start) {
  if (text.empty() || text.front() != start) return false;
  text.remove_prefix(1);
  return true;
}

inline std::string_view take_digits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

// Reads digits, a fraction and an exponent, which must be all of `text`.
std::optional<NumberText> read_plain(std::string_view text) {
  NumberText number{.plain = text};
  accept(text, '-');
  number.whole = take_digits(text);
  number.has_point = accept(text, '.');
  if (number.has_point) number.fraction = take_digits(text);
  if (number.whole.empty() && number.fraction.empty()) return std::nullopt;
  number.has_exponent = accept(text, 'e') || accept(text, 'E');
  if (number.has_exponent) {
    const bool has_sign = accept(text, '-') || accept(text, '+');
    number.doubtful = !has_sign && !number.has_point;
    if (take_digits(text).empty()) return std::nullopt;
  }
  return text.empty() ? std::optional(number) : std::nullopt;
}

std::string_view grouping_mark(std::string_view text, char decimal_separator) {
  const std::array<std::string_view, 6> marks = {
      decimal_separator == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
  const auto found = std::ranges::find_if(marks, [&](auto mark) { return text.starts_with(mark); });
  return found != marks.end() ? *found : std::string_view();
}

std::string significant_digits(std::string digits) {
  digits.erase(0, digits.find_first_not_of('0'));
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

template <typename Real>
bool fits(const NumberText& number) {
  using Limits = std::numeric_limits<Real>;
  if (!number.has_exponent && number.whole.size() + number.fraction.size() <= Limits::digits10) {
    return true;
  }
  Real value = 0;
  if (std::from_chars(number.plain.begin(), number.plain.end(), value).ec != std::errc()) {
    return false;
  }
  const std::string digits = significant_digits(std::string(number.whole).append(number.fraction));
  if (digits.empty()) return true;
  if (digits.size() > Limits::max_digits10) return false;

  const auto prints_them = [&](auto... precision) {
    std::array<char, 40> buffer{};
    const char* end = std::to_chars(buffer.begin(), buffer.end(), std::abs(value),
                                    std::chars_format::scientific, precision...)
                          .ptr;
    std::string printed(buffer.cbegin(), std::find(buffer.cbegin(), end, 'e'));
    std::erase(printed, '.');
    return significant_digits(printed) == digits;
  };
  return prints_them() || prints_them(static_cast<int>(digits.size()) - 1);
}

}  // namespace

std::optional<NumberText> read_number(std::string_view text, char decimal_separator,
                                      std::string& scratch) {
  if (const auto plain = read_plain(text)) {
    if (decimal_separator == '.' || !plain->has_point) return plain;
  }
  // A sign after the first place is an exponent's or the last thing: this is a date, or a code.
  if (text.empty() || (text.size() > 5 && text[4] == '-' && text[3] != 'e' && text[3] != 'E'))
    return std::nullopt;

  bool doubtful = false;
  scratch.clear();
  if (accept(text, '-') || accept(text, "\u2212")) {
    scratch = "-";
  } else if (accept(text, '+')) {
    doubtful = true;
  } else if (text.ends_with('-') || (text.ends_with(')') && accept(text, '('))) {
    text.remove_suffix(1);
    scratch = "-";
    doubtful = true;
  }
  const std::string_view first = take_digits(text);
  scratch += first;
  if (const std::string_view mark = grouping_mark(text, decimal_separator); !mark.empty()) {
    if (first.empty() || first.size() > 3 || first.starts_with('0')) return std::nullopt;
    while (accept(text, mark)) {
      const std::string_view group = take_digits(text);
      if (group.size() != 3) return std::nullopt;
      scratch += group;
    }
    if (!text.empty() && !text.starts_with(decimal_separator)) return std::nullopt;
    doubtful = doubtful || mark != ",";
  }
  if (accept(text, decimal_separator)) {
    scratch += '.';
    doubtful = false;
  } else if (text.starts_with('.') || text.starts_with('-')) {
    return std::nullopt;
  }
  scratch += text;
  auto number = read_plain(scratch);
  if (number) number->doubtful = number->doubtful || doubtful;
  return number;
}

bool is_non_finite(std::string_view text) {
  accept(text, '-');
  return equal_ignoring_case(text, "nan") || equal_ignoring_case(text, "inf") ||
         equal_ignoring_case(text, "infinity");
}

bool fits_float(const NumberText& number) {
  return fits<float>(number);
}

bool fits_double(const NumberText& number) {
  return fits<double>(number);
}

std::optional<Int128> unscaled(const NumberText& number, int32_t scale) {
  if (number.has_exponent || std::ssize(number.fraction) > scale ||
      std::ssize(number.whole) + scale > kMaxPrecision) {
    const auto value = parse_value(number.plain, Type::decimal(kMaxPrecision, scale));
    return value ? std::optional(value->unscaled()) : std::nullopt;
  }
  Int128 value = 0;
  for (const char digit : number.whole) value = (value * 10) + (digit - '0');
  for (const char digit : number.fraction) value = (value * 10) + (digit - '0');
  for (auto places = std::ssize(number.fraction); places < scale; ++places) value *= 10;
  return number.plain.starts_with('-') ? -value : value;
}

}  // namespace limno::ingest
