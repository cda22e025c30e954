#include "sql/dialect/translate.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/dialect/parser.h"
#include "storage/path.h"

namespace limno::sql {
namespace {

using Kind = Token::Kind;

AsOf parse_version(Cursor& in) {
  if (in.peek().kind != Kind::string) {
    return AsOf::version(in.integer("a version number, or a branch or tag in single quotes"));
  }
  const std::string text = in.next().value();
  const std::optional<int64_t> number = parse_integer(text);
  return number ? AsOf{AsOf::Kind::version, *number, text} : AsOf::ref(text);
}

AsOf parse_timestamp(Cursor& in, const Scope& scope) {
  const Tokens tokens = in.value("a time");
  std::string expression = translate(tokens, scope);
  if (tokens.size() == 1 && tokens[0].kind == Kind::number) {
    expression = formatted("to_timestamp({})", expression);
  }
  const Value time = scope.evaluate(expression, Type::of(TypeId::timestamptz));
  if (time.is_null()) fail_at(tokens[0], ErrorKind::invalid, "the time after AS OF is NULL");
  return AsOf::timestamp(time.integer());
}

// A constant argument of table_changes, as text.
std::string parse_constant(Cursor& in, const Scope& scope, std::string_view what) {
  const Tokens tokens = in.value(what);
  if (tokens.size() == 1 && tokens[0].kind == Kind::string) return tokens[0].value();
  const Value value = scope.evaluate(translate(tokens, scope), Type::of(TypeId::string));
  if (value.is_null()) {
    fail_at(tokens[0], ErrorKind::invalid, formatted("expected {}, found NULL", what));
  }
  return value.bytes();
}

// (table, first [, last]) as the arguments of changes_function().
std::string translate_changes(Cursor& in, const Scope& scope) {
  in.expect("(");
  const Token& start = in.peek();
  const std::string table = parse_constant(in, scope, "a table's name or path in single quotes");
  const std::optional<Name> name = parse_name(table);
  if (trim(table).empty()) fail_at(start, ErrorKind::invalid, "the table's name is empty");
  if (name && scope.is_engine_table(*name)) {
    fail_at(start, ErrorKind::invalid, formatted("{} keeps no versions to compare", table));
  }
  TableReference first =
      name ? scope.reference(*name) : TableReference{.address = {.path = absolute_location(table)}};
  TableReference last = first;
  in.expect(",");
  first.as_of = parse_as_of(parse_constant(in, scope, "the first version"), scope);
  if (in.accept(","))
    last.as_of = parse_as_of(parse_constant(in, scope, "the last version"), scope);
  in.expect(")");
  return formatted("table_changes({}, {})", quote(to_duckdb_name(first), '\''),
                   quote(to_duckdb_name(last), '\''));
}

// What a comma separates.
enum class Items : uint8_t { other, tables, assignments, targets, types };
// What the next token begins, if it is a name.
enum class Slot : uint8_t { other, table, table_or_function, target };

// The statement itself, or what lies inside a pair of brackets or CASE ... END.
struct Nesting {
  Token before;  // the token before the bracket, which for a call is the function's name
  Items items = Items::other;
  bool awaits_set = false;
};

// One pass that knows just enough of the clauses to tell a table's name from a column's.
class Translator {
 public:
  Translator(Tokens tokens, const Scope& scope)
      : in_(tokens), scope_(scope), source_(source_of(tokens)) {}

  std::string run() && {
    while (!in_.at_end()) step();
    return std::move(out_.append(source_));
  }

 private:
  void step() {
    const Slot slot = std::exchange(slot_, Slot::other);
    if (in_.peek().is_name()) {
      if (slot == Slot::target && rewrite_target()) return;
      if ((slot == Slot::table || slot == Slot::table_or_function) && rewrite_table(slot)) return;
    }
    if (in_.peek().kind == Kind::symbol) {
      follow_symbol(slot);
    } else if (in_.peek().kind == Kind::word && !in_.behind().is(".")) {
      if (rewrite_word()) return;
      follow_keyword(slot);
    } else if (in_.peek().text.starts_with('`')) {
      replace(1, quote(in_.peek().value(), '"'));
      return;
    }
    in_.next();
  }

  // Writes `text` in place of the tokens from `start` up to the cursor.
  void replace_since(size_t start, std::string_view text) {
    const std::string_view old = source_of(in_.since(start));
    const auto offset = static_cast<size_t>(old.data() - source_.data());
    out_.append(source_.substr(0, offset)).append(text);
    source_.remove_prefix(offset + old.size());
  }

  void replace(size_t count, std::string_view text) {
    const size_t start = in_.position();
    for (size_t i = 0; i < count; ++i) in_.next();
    replace_since(start, text);
  }

  // The dotted name at `in`, however it ends: syntax errors here are DuckDB's to report.
  static Name take_name(Cursor& in) {
    Name name{in.next().value()};
    name.back() += in.take_reference_suffix();
    while (in.at(".") && in.peek(1).is_name()) {
      in.next();
      name.push_back(in.next().value());
      name.back() += in.take_reference_suffix();
    }
    return name;
  }

  bool rewrite_target() {
    if (!in_.at(".", 1)) return false;
    const size_t start = in_.position();
    const Name name = take_name(in_);
    replace_since(start, quote(join(name, std::string(1, kPartSeparator)), '"'));
    return true;
  }

  bool duckdb_understands(const Name& name) const {
    if (name.size() == 1 || scope_.is_in_engine(name)) return true;
    if (name[1].find('/') != std::string::npos) return false;
    return name.size() == (scope_.find_catalog(name[0]) ? 3 : 2);
  }

  bool rewrite_table(Slot slot) {
    if (in_.at("TABLE") && in_.behind().is("INTO")) {
      replace(1, "");
      slot_ = slot;
      return true;
    }
    Cursor ahead = in_;
    const Name name = take_name(ahead);
    if (slot == Slot::table_or_function && ahead.at("(")) {
      if (name.size() > 1 || !equal_ignoring_case(name[0], "table_changes")) return false;
      const std::string call = translate_changes(ahead, scope_);
      replace_since(std::exchange(in_, ahead).position(), call);
      return true;
    }
    const bool has_reference =
        std::ranges::any_of(ahead.since(in_.position()), [](const Token& t) { return t.is("@"); });
    const AsOf as_of = parse_time_travel(ahead, scope_);
    if (as_of.kind == AsOf::Kind::latest && !has_reference && duckdb_understands(name)) {
      // The usual namespace is a reserved word to DuckDB.
      if (!in_.at("DEFAULT") || name.size() == 1) return false;
      replace(1, quote(name[0], '"'));
      return true;
    }
    if (scope_.is_engine_table(name)) {
      fail_at(in_.peek(), ErrorKind::invalid,
              formatted("{} keeps no versions to travel to", join(name, ".")));
    }

    TableReference reference = scope_.reference(name);
    reference.as_of = as_of;
    const size_t start = std::exchange(in_, ahead).position();
    replace_since(start, to_duckdb_name(reference));
    return true;
  }

  // Whether a type begins at the token `back` places before the cursor.
  bool is_type_position(size_t back) const {
    const Nesting& frame = frames_.back();
    const Token& previous = in_.behind(back + 1);
    if (previous.is("::")) return true;
    if (previous.is("AS")) return frame.before.is_any({"CAST", "TRY_CAST"});
    return frame.items == Items::types && (previous.is_name() || frame.before.is("MAP"));
  }

  bool rewrite_word() {
    const Token& word = in_.peek();
    const Token& following = in_.peek(1);
    const bool is_prefix = following.kind == Kind::string;
    if (word.is_any({"TIMESTAMP_NTZ", "TIMESTAMP_LTZ"}) && (is_prefix || is_type_position(0))) {
      replace(1, word.is("TIMESTAMP_NTZ") ? "TIMESTAMP" : "TIMESTAMPTZ");
      return true;
    }
    // DuckDB would take X'FF' for the text xFF.
    if (word.is("X") && is_prefix && word.text.end() == following.text.begin()) {
      replace(2, formatted("from_hex({})", following.text));
      return true;
    }
    return false;
  }

  void follow_symbol(Slot slot) {
    const Token& symbol = in_.peek();
    if (symbol.opens()) {
      frames_.push_back({in_.behind(), symbol.is("(") ? items_in_brackets(slot) : Items::other});
      begin_item();
    } else if (symbol.closes() && frames_.size() > 1) {
      frames_.pop_back();
    } else if (symbol.is(",") || (symbol.is(":") && frames_.back().items == Items::tables)) {
      begin_item();  // a colon follows an alias that comes first
    }
  }

  Items items_in_brackets(Slot slot) {
    if (slot == Slot::table || slot == Slot::table_or_function) return Items::tables;
    if (slot == Slot::target || (in_.behind().is("INSERT") && in_.behind(2).is("THEN"))) {
      return Items::targets;
    }
    if (std::exchange(awaits_columns_, false) || is_type_position(1)) return Items::types;
    return Items::other;
  }

  void begin_item() {
    const Items items = frames_.back().items;
    if (items == Items::tables) slot_ = Slot::table_or_function;
    if (items == Items::assignments || items == Items::targets) slot_ = Slot::target;
  }

  void begin_clause(Items items) {
    frames_.back().items = items;
    begin_item();
  }

  bool is_from_clause() const {
    if (in_.behind().is("DISTINCT") && in_.behind(2).is_any({"IS", "NOT"})) return false;
    return !frames_.back().before.is_any({"EXTRACT", "SUBSTRING", "TRIM", "OVERLAY"});
  }

  void follow_keyword(Slot slot) {
    const Token& word = in_.peek();
    Nesting& frame = frames_.back();
    if (word.is("AS")) {
      awaits_columns_ = false;
    } else if (word.is("CASE")) {
      frames_.push_back({word});
    } else if (word.is("END")) {
      if (frame.before.is("CASE")) frames_.pop_back();
    } else if (word.is("FROM")) {
      if (is_from_clause()) begin_clause(Items::tables);
    } else if (word.is("SET") && frame.awaits_set) {
      frame.awaits_set = false;
      begin_clause(Items::assignments);
    } else if (word.is_any({"JOIN", "USING"})) {
      slot_ = Slot::table_or_function;
    } else if (word.is_any({"LATERAL", "ONLY"})) {
      slot_ = slot;
    } else if (word.is_any({"INTO", "UPDATE", "TABLE", "COPY", "DESCRIBE", "SUMMARIZE", "PIVOT",
                            "UNPIVOT"})) {
      slot_ = Slot::table;
      frame.awaits_set |= word.is("UPDATE");
      awaits_columns_ = word.is("TABLE") && in_.behind().is_any({"CREATE", "TEMP", "TEMPORARY"});
      // A statement in brackets, unlike FROM t PIVOT (...), lists no more tables.
      if (in_.behind().is("(")) frame.items = Items::other;
    } else if (word.is_any({"SELECT", "WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER",
                            "LIMIT", "UNION", "INTERSECT", "EXCEPT", "RETURNING", "WHEN"}) ||
               (word.is_any({"VALUES", "WITH"}) && in_.behind().is("("))) {
      begin_clause(Items::other);
    }
  }

  Cursor in_;
  const Scope& scope_;
  std::string_view source_;  // what is not yet in out_
  std::string out_;
  std::vector<Nesting> frames_{1};
  Slot slot_ = Slot::other;
  bool awaits_columns_ = false;
};

}  // namespace

std::string translate(Tokens tokens, const Scope& scope) {
  return Translator(tokens, scope).run();
}

AsOf parse_as_of(std::string_view text, const Scope& scope) {
  if (text.empty()) fail(ErrorKind::invalid, "expected a version, a time, a branch or a tag");
  if (const std::optional<int64_t> number = parse_integer(text)) return AsOf::version(*number);
  // DuckDB also reads words such as "epoch" as times.
  if (text.front() >= '0' && text.front() <= '9') {
    const Value time = scope.evaluate(formatted("TRY_CAST({} AS TIMESTAMPTZ)", quote(text, '\'')),
                                      Type::of(TypeId::timestamptz));
    if (!time.is_null()) return AsOf::timestamp(time.integer());
  }
  return AsOf::ref(std::string(text));
}

AsOf parse_time_travel(Cursor& in, const Scope& scope) {
  const size_t lead = in.at("FOR") ? 1 : 0;
  const bool is_version = in.peek(lead).is_any({"VERSION", "SYSTEM_VERSION"});
  const bool is_time = in.peek(lead).is_any({"TIMESTAMP", "SYSTEM_TIME"});
  if (!(is_version || is_time) || !in.at("AS OF", lead + 1)) return {};
  in.accept("FOR");
  in.next();
  in.expect("AS OF");
  return is_version ? parse_version(in) : parse_timestamp(in, scope);
}

}  // namespace limno::sql
