#include "sql/dialect/cursor.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace limno::sql {
namespace {

using Kind = Token::Kind;
constexpr Token kEnd;

std::string alternatives(const std::vector<std::string_view>& choices) {
  std::string text;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (i > 0) text += i + 1 == choices.size() ? " or " : ", ";
    text += choices[i].size() == 1 ? quote(choices[i], '"') : std::string(choices[i]);
  }
  return text;
}

bool is_word_or_number(const Token& token) {
  return token.kind == Kind::word || token.kind == Kind::number;
}

bool is_time_unit(const Token& token) {
  if (token.kind != Kind::word) return false;
  std::string unit = to_lower(token.text);
  if (unit.ends_with('s')) unit.pop_back();
  return Token{Kind::word, unit}.is_any({"year", "quarter", "month", "week", "day", "hour",
                                         "minute", "second", "millisecond", "microsecond"});
}

}  // namespace

const Token& Cursor::peek(size_t ahead) const {
  return position_ + ahead < tokens_.size() ? tokens_[position_ + ahead] : kEnd;
}

const Token& Cursor::behind(size_t count) const {
  return count <= position_ ? tokens_[position_ - count] : kEnd;
}

void Cursor::advance(size_t count) {
  position_ = std::min(position_ + count, tokens_.size());
  tried_.clear();
}

const Token& Cursor::next() {
  const Token& token = peek();
  advance(1);
  return token;
}

Tokens Cursor::take_rest() {
  const size_t start = position_;
  advance(tokens_.size());
  return since(start);
}

// How many tokens the phrase has, or 0 if they are not here.
size_t Cursor::match(std::string_view phrase, size_t ahead) const {
  for (size_t count = 1;; ++count) {
    const size_t space = phrase.find(' ');
    if (!peek(ahead + count - 1).is(phrase.substr(0, space))) return 0;
    if (space == std::string_view::npos) return count;
    phrase.remove_prefix(space + 1);
  }
}

bool Cursor::at(std::string_view phrase, size_t ahead) const {
  return match(phrase, ahead) > 0;
}

bool Cursor::accept(std::string_view phrase) {
  if (const size_t count = match(phrase, 0)) {
    advance(count);
    return true;
  }
  if (std::ranges::find(tried_, phrase) == tried_.end()) tried_.push_back(phrase);
  return false;
}

bool Cursor::accept_any(std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [this](std::string_view phrase) { return accept(phrase); });
}

void Cursor::expect(std::string_view phrase) {
  if (!accept(phrase)) unexpected();
}

void Cursor::expect_end() {
  if (!at_end()) unexpected("the end of the statement");
}

std::string Cursor::identifier(std::string_view what) {
  std::string name = peek().value();
  if (!peek().is_name() || name.empty()) unexpected(what);
  advance(1);
  return name;
}

Name Cursor::name(std::string_view what) {
  Name parts{identifier(what)};
  parts.back() += take_reference_suffix();
  while (at(".")) {
    advance(1);
    parts.push_back(identifier("a name after the dot"));
    parts.back() += take_reference_suffix();
  }
  return parts;
}

std::string Cursor::reference(std::string_view what) {
  if (peek().kind == Kind::quoted_name) return identifier(what);
  if (!is_word_or_number(peek())) unexpected(what);
  std::string text(next().text);
  while (is_joined(0) && (is_word_or_number(peek()) || at("-"))) text += next().text;
  return text;
}

std::string Cursor::take_reference_suffix() {
  const bool has_name = peek(1).kind == Kind::quoted_name || is_word_or_number(peek(1));
  if (!at("@") || !has_name || !is_joined(0) || !is_joined(1)) return {};
  advance(1);
  return "@" + reference("a branch or a tag");
}

bool Cursor::is_joined(size_t ahead) const {
  const Token& before = ahead == 0 ? behind() : peek(ahead - 1);
  return peek(ahead).kind != Kind::end && before.text.end() == peek(ahead).text.begin();
}

std::string Cursor::string(std::string_view what) {
  if (peek().kind != Kind::string && !peek().text.starts_with('"')) unexpected(what);
  return next().value();
}

std::string Cursor::path() {
  const Token token = peek();
  std::string text = string("a path in quotes");
  if (text.empty()) fail_at(token, ErrorKind::invalid, "the path is empty");
  return text;
}

int64_t Cursor::integer(std::string_view what) {
  const size_t sign = at("-") ? 1 : 0;
  const std::optional<int64_t> number =
      parse_integer(std::string(sign, '-') + std::string(peek(sign).text));
  if (!number) unexpected(what);
  advance(sign + 1);
  return *number;
}

int64_t Cursor::integer(std::string_view what, int64_t minimum, int64_t maximum) {
  const Cursor before = *this;
  const int64_t number = integer(what);
  if (number < minimum || number > maximum) {
    before.unexpected(formatted("{} from {} to {}", what, minimum, maximum));
  }
  return number;
}

void Cursor::skip_group() {
  size_t depth = 0;
  do {
    if (at_end()) unexpected("a closing bracket");
    const Token& token = next();
    if (token.opens()) ++depth;
    if (token.closes()) --depth;
  } while (depth > 0);
}

void Cursor::skip_operand(std::string_view what) {
  while (peek().is_any({"+", "-"})) advance(1);
  const bool is_interval = at("INTERVAL");
  if (is_interval) advance(1);

  if (peek().opens()) {
    skip_group();
  } else if (peek().kind == Kind::string || peek().kind == Kind::number) {
    advance(1);
  } else {
    name(what);
    advance(std::max(match("WITH TIME ZONE", 0), match("WITHOUT TIME ZONE", 0)));
    while (peek().opens()) skip_group();
    if (peek().kind == Kind::string) advance(1);
  }
  if (is_interval && is_time_unit(peek())) advance(1);
}

Tokens Cursor::value(std::string_view what) {
  const size_t start = position_;
  while (true) {
    skip_operand(what);
    const size_t operator_length = peek().is_any({"+", "-", "*", "/", "%", "::"})
                                       ? 1
                                       : std::max(match("| |", 0), match("AT TIME ZONE", 0));
    if (operator_length == 0) return since(start);
    advance(operator_length);
  }
}

void Cursor::unexpected(std::string_view expected) const {
  std::vector<std::string_view> choices = tried_;
  if (!expected.empty()) choices.push_back(expected);
  if (at_end()) {
    fail(ErrorKind::invalid, "syntax error at the end of the statement: expected {}",
         alternatives(choices));
  }
  fail(ErrorKind::invalid, "syntax error at line {}, column {}: expected {}, found {}", peek().line,
       peek().column, alternatives(choices), peek().text);
}

void fail_at(const Token& token, ErrorKind kind, std::string_view message) {
  fail(kind, "{} (line {}, column {})", message, token.line, token.column);
}

}  // namespace limno::sql
