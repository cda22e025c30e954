#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/dialect/grammar.h"
#include "sql/dialect/translate.h"

namespace limno::sql {
namespace {

constexpr int64_t kMaxLength = std::numeric_limits<int32_t>::max();
constexpr int kMaxNesting = 100;

struct Spelling {
  std::string_view phrase;
  TypeId id;
};

// A phrase stands before any other that begins it.
constexpr auto kSpellings = std::to_array<Spelling>({
    {"BOOLEAN", TypeId::boolean},
    {"BOOL", TypeId::boolean},
    {"TINYINT", TypeId::int8},
    {"BYTE", TypeId::int8},
    {"INT1", TypeId::int8},
    {"SMALLINT", TypeId::int16},
    {"SHORT", TypeId::int16},
    {"INT2", TypeId::int16},
    {"INT", TypeId::int32},
    {"INTEGER", TypeId::int32},
    {"INT4", TypeId::int32},
    {"BIGINT", TypeId::int64},
    {"LONG", TypeId::int64},
    {"INT8", TypeId::int64},
    {"FLOAT", TypeId::float32},
    {"REAL", TypeId::float32},
    {"FLOAT4", TypeId::float32},
    {"DOUBLE PRECISION", TypeId::float64},
    {"DOUBLE", TypeId::float64},
    {"FLOAT8", TypeId::float64},
    {"DECIMAL", TypeId::decimal},
    {"DEC", TypeId::decimal},
    {"NUMERIC", TypeId::decimal},
    {"DATE", TypeId::date},
    {"TIME WITHOUT TIME ZONE", TypeId::time},
    {"TIME", TypeId::time},
    {"TIMESTAMP WITHOUT TIME ZONE", TypeId::timestamp},
    {"TIMESTAMP_NTZ", TypeId::timestamp},
    {"DATETIME", TypeId::timestamp},
    {"TIMESTAMP WITH TIME ZONE", TypeId::timestamptz},
    {"TIMESTAMP", TypeId::timestamptz},
    {"TIMESTAMP_LTZ", TypeId::timestamptz},
    {"TIMESTAMPTZ", TypeId::timestamptz},
    {"TIMESTAMP_NS", TypeId::timestamp_ns},
    {"TIMESTAMPTZ_NS", TypeId::timestamptz_ns},
    {"STRING", TypeId::string},
    {"TEXT", TypeId::string},
    {"VARCHAR", TypeId::string},
    {"CHARACTER VARYING", TypeId::string},
    {"CHARACTER", TypeId::string},
    {"CHAR", TypeId::string},
    {"UUID", TypeId::uuid},
    {"FIXED", TypeId::fixed},
    {"BINARY", TypeId::binary},
    {"VARBINARY", TypeId::binary},
    {"BLOB", TypeId::binary},
    {"BYTEA", TypeId::binary},
    {"UNKNOWN", TypeId::unknown},
    {"VOID", TypeId::unknown},
    {"STRUCT", TypeId::structure},
    {"ROW", TypeId::structure},
    {"ARRAY", TypeId::list},
    {"MAP", TypeId::map},
});

TypeId parse_type_name(Cursor& in) {
  if (in.peek().is_any({"VARIANT", "GEOMETRY", "GEOGRAPHY"})) {
    fail_at(in.peek(), ErrorKind::unsupported,
            formatted("the type {} is not supported", to_upper(in.peek().text)));
  }
  const auto found = std::ranges::find_if(
      kSpellings, [&](const Spelling& spelling) { return in.at(spelling.phrase); });
  if (found == kSpellings.end()) in.unexpected("a type that a table can store");
  in.expect(found->phrase);
  return found->id;
}

Type parse_decimal(Cursor& in) {
  if (!in.accept("(")) return Type::decimal(10, 0);  // Spark's default
  const int64_t precision = in.integer("a precision", 1, kMaxPrecision);
  const int64_t scale = in.accept(",") ? in.integer("a scale", 0, precision) : 0;
  in.expect(")");
  return Type::decimal(static_cast<int32_t>(precision), static_cast<int32_t>(scale));
}

int32_t parse_length(Cursor& in) {
  in.expect("(");
  const int64_t length = in.integer("a length", 1, kMaxLength);
  in.expect(")");
  return static_cast<int32_t>(length);
}

Value evaluate_default(Cursor& in, const Scope& scope, const Field& field) {
  const std::string expression = parse_default(in, scope);
  try {
    return scope.evaluate(expression, field.type);
  } catch (const Error& error) {
    fail(error.kind(), "the default of column {}: {}", field.name, error.what());
  }
}

// An expression in brackets, as a table keeps it: on one line, and with names in backquotes, which
// every engine reads as names.
std::string parse_stored_expression(Cursor& in) {
  if (!in.at("(")) in.expect("(");
  if (in.at(")", 1)) fail_at(in.peek(1), ErrorKind::invalid, "expected an expression");
  const size_t start = in.position();
  in.skip_group();
  const Tokens tokens = in.since(start);
  std::string text;
  for (size_t i = 1; i + 1 < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (token.is_any({"RANDOM", "UUID", "GEN_RANDOM_UUID", "NOW", "TODAY"})
            ? tokens[i + 1].is("(")
            : token.is_any(
                  {"CURRENT_DATE", "CURRENT_TIMESTAMP", "CURRENT_TIME", "LOCALTIMESTAMP"})) {
      fail_at(token, ErrorKind::invalid,
              formatted("{} varies, but this expression must follow from the row", token.text));
    }
    if (i > 1 && tokens[i - 1].text.end() != token.text.begin()) text += ' ';
    text += token.kind == Token::Kind::quoted_name ? quote(token.value(), '`')
                                                   : std::string(token.text);
  }
  return text;
}

std::string parse_generation(Cursor& in, const Field& field) {
  if (in.at("BY DEFAULT") || in.at("ALWAYS AS IDENTITY")) {
    fail_at(in.behind(), ErrorKind::unsupported,
            formatted("column {}: identity columns are not supported", field.name));
  }
  in.expect("ALWAYS AS");
  return parse_stored_expression(in);
}

class ColumnParser {
 public:
  ColumnParser(Cursor& in, const Scope& scope) : in_(in), scope_(scope) {}

  ColumnDefinition column(std::string name, int depth) {
    ColumnDefinition column{.field = {.name = std::move(name), .type = type(depth)}};
    while (attribute(column, depth)) {
    }
    if (!column.field.generated_as.empty() && !column.field.write_default.is_null()) {
      fail_at(in_.behind(), ErrorKind::invalid,
              formatted("column {} is generated, so it takes no DEFAULT", column.field.name));
    }
    return column;
  }

  Type type(int depth) {
    check_nesting(depth);
    Type type = plain_type(depth);
    while (in_.at("[ ]")) {
      check_nesting(++depth);
      in_.expect("[ ]");
      type = Type::list({.name = "element", .type = std::move(type)});
    }
    return type;
  }

 private:
  void check_nesting(int depth) const {
    if (depth > kMaxNesting) {
      fail_at(in_.behind(), ErrorKind::invalid,
              formatted("a type may be nested {} deep at most", kMaxNesting));
    }
  }

  bool attribute(ColumnDefinition& column, int depth) {
    Field& field = column.field;
    if (in_.accept("NOT NULL")) {
      field.required = true;
    } else if (in_.accept("DEFAULT")) {
      field.write_default = evaluate_default(in_, scope_, field);
    } else if (in_.accept("COMMENT")) {
      field.doc = in_.string("the comment, in quotes");
    } else if (depth == 0 && in_.accept("PRIMARY KEY")) {
      in_.accept("NOT ENFORCED");
      column.is_key = true;
    } else if (depth == 0 && in_.at("GENERATED")) {
      in_.next();
      field.generated_as = parse_generation(in_, field);
    } else if (depth == 0 && in_.peek().is_any({"CONSTRAINT", "CHECK"})) {
      column.constraints.push_back(parse_check(in_));
    } else if (in_.at("NULL")) {
      in_.next();
    } else if (in_.peek().is_any({"UNIQUE", "CHECK", "REFERENCES", "GENERATED", "COLLATE"})) {
      fail_at(in_.peek(), ErrorKind::unsupported,
              formatted("column {}: {} is not supported", field.name, to_upper(in_.peek().text)));
    } else {
      return false;
    }
    return true;
  }

  Type plain_type(int depth) {
    const TypeId id = parse_type_name(in_);
    if (id == TypeId::decimal) return parse_decimal(in_);
    if (id == TypeId::fixed) return Type::fixed(parse_length(in_));
    if (id == TypeId::string && in_.at("(")) parse_length(in_);
    if (id < TypeId::structure) return Type::of(id);

    if (!in_.accept_any({"<", "("})) in_.unexpected();
    const std::string_view closing = in_.behind().is("<") ? ">" : ")";
    Type nested = nested_type(id, depth + 1);
    in_.expect(closing);
    return nested;
  }

  Type nested_type(TypeId id, int depth) {
    if (id == TypeId::list) return Type::list(element("element", depth));
    if (id == TypeId::map) {
      Field key = element("key", depth);
      key.required = true;
      in_.expect(",");
      return Type::map(std::move(key), element("value", depth));
    }
    std::vector<Field> fields;
    in_.list([&] {
      std::string name = in_.identifier("a field name");
      if (in_.at(":")) in_.next();
      fields.push_back(column(std::move(name), depth).field);
    });
    return Type::structure(std::move(fields));
  }

  Field element(const char* name, int depth) {
    return {.name = name, .type = type(depth), .required = in_.accept("NOT NULL")};
  }

  Cursor& in_;
  const Scope& scope_;
};

bool may_vary(const Token& word, const Token& following) {
  if (word.kind != Token::Kind::word) return false;
  if (following.is("(")) {
    return !word.is_any(
        {"CAST", "DECIMAL", "NUMERIC", "VARCHAR", "STRUCT", "ROW", "MAP", "FROM_HEX", "UNHEX"});
  }
  return to_lower(word.text).starts_with("current_") ||
         word.is_any({"LOCALTIME", "LOCALTIMESTAMP", "USER", "SESSION_USER", "SELECT", "FROM"});
}

}  // namespace

ColumnDefinition parse_column(Cursor& in, const Scope& scope, std::string name) {
  return ColumnParser(in, scope).column(std::move(name), 0);
}

Constraint parse_check(Cursor& in) {
  Constraint constraint;
  if (in.accept("CONSTRAINT")) constraint.name = in.identifier("a name for the constraint");
  if (in.peek().is_any({"PRIMARY", "FOREIGN", "UNIQUE"})) {
    fail_at(in.peek(), ErrorKind::unsupported,
            formatted("{} constraints are not supported here", to_upper(in.peek().text)));
  }
  in.expect("CHECK");
  constraint.condition = parse_stored_expression(in);
  return constraint;
}

Type parse_type(Cursor& in, const Scope& scope) {
  return ColumnParser(in, scope).type(0);
}

std::string parse_default(Cursor& in, const Scope& scope) {
  const Tokens tokens = in.value("a default value");
  for (Cursor inside(tokens); !inside.at_end(); inside.next()) {
    if (may_vary(inside.peek(), inside.peek(1))) {
      fail_at(inside.peek(), ErrorKind::unsupported,
              formatted("a default must be a literal value, which {} is not", source_of(tokens)));
    }
  }
  return translate(tokens, scope);
}

}  // namespace limno::sql
