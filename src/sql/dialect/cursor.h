#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "limno/error.h"
#include "sql/dialect/tokens.h"

namespace limno::sql {

// The parts of a dotted name, without their quotes.
using Name = std::vector<std::string>;

// A position in a statement's tokens. A phrase is a literal of words and symbols with one space
// between them: "IF NOT EXISTS". The cursor remembers what was tried where it stands, so that a
// syntax error lists all that could have come there. Copy it to look ahead.
class Cursor {
 public:
  explicit Cursor(Tokens tokens) : tokens_(tokens) {}

  size_t position() const { return position_; }
  bool at_end() const { return position_ == tokens_.size(); }
  // Past either end these give a token of kind `end`.
  const Token& peek(size_t ahead = 0) const;
  const Token& behind(size_t count = 1) const;
  const Token& next();
  // The tokens from `start` up to here.
  Tokens since(size_t start) const { return tokens_.subspan(start, position_ - start); }
  Tokens take_rest();

  bool at(std::string_view phrase, size_t ahead = 0) const;
  bool accept(std::string_view phrase);
  bool accept_any(std::initializer_list<std::string_view> phrases);
  void expect(std::string_view phrase);
  void expect_end();

  // Each takes what it is named for. `what` describes that in a syntax error: "a column name".
  std::string identifier(std::string_view what);
  // A part may end with @reference, which stays in it.
  Name name(std::string_view what);
  // The name of a catalog's branch or tag, which needs no quotes for its digits and hyphens.
  std::string reference(std::string_view what);
  // "@reference", if that follows with no blank; or else nothing.
  std::string take_reference_suffix();
  // As in Spark, double quotes make a string too.
  std::string string(std::string_view what);
  std::string path();  // a string that is not empty
  int64_t integer(std::string_view what);
  int64_t integer(std::string_view what, int64_t minimum, int64_t maximum);
  // A bracket, what it holds, and the one that closes it.
  void skip_group();
  // Literals, calls and bracketed expressions joined by arithmetic, so that it ends before an alias
  // or a keyword.
  Tokens value(std::string_view what);

  // One or more of what `item` parses, with commas between.
  template <typename Parse>
  void list(Parse&& item) {
    do {
      item();
    } while (accept(","));
  }
  template <typename Parse>
  void bracketed_list(Parse&& item) {
    expect("(");
    list(item);
    expect(")");
  }
  // Either of the above.
  template <typename Parse>
  void any_list(Parse&& item) {
    at("(") ? bracketed_list(item) : list(item);
  }

  // A syntax error here, that lists what was tried and then `expected`.
  [[noreturn]] void unexpected(std::string_view expected = {}) const;

 private:
  size_t match(std::string_view phrase, size_t ahead) const;
  // Whether no blank comes before that token.
  bool is_joined(size_t ahead) const;
  void advance(size_t count);
  void skip_operand(std::string_view what);

  Tokens tokens_;
  size_t position_ = 0;
  std::vector<std::string_view> tried_;
};

// Throws `message`, saying where in the statement `token` is.
[[noreturn]] void fail_at(const Token& token, ErrorKind kind, std::string_view message);

}  // namespace limno::sql
