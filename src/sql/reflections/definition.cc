#include "sql/reflections/definition.h"

#include <algorithm>

#include "base/error_context.h"
#include "base/text.h"
#include "sql/dialect/grammar.h"
#include "sql/dialect/parser.h"
#include "sql/dialect/spelling.h"

namespace limno::sql {
namespace {

using ColumnKind = ReflectedColumn::Kind;

constexpr std::string_view kPropertyPrefix = "limno.v1.reflection.";

// Up to a comma, a closing bracket or AS.
Tokens take_expression(Cursor& in) {
  const size_t start = in.position();
  while (!in.at_end() && !in.peek().closes() && !in.peek().is_any({",", "AS"})) {
    if (in.peek().opens()) {
      in.skip_group();
    } else {
      in.next();
    }
  }
  if (in.position() == start) in.unexpected("a column or an expression");
  return in.since(start);
}

class ClauseParser {
 public:
  explicit ClauseParser(Cursor& in) : in_(in) {}

  Reflection parse() && {
    const size_t start = in_.position();
    if (in_.accept("COLUMNS")) {
      in_.bracketed_list([&] { raw_column(); });
    } else {
      aggregate();
    }
    if (in_.accept("PARTITIONED BY")) {
      in_.bracketed_list([&] { result_.partitioning.push_back(parse_partition_term(in_)); });
    }
    if (in_.accept("ORDERED BY")) result_.sort_order = parse_sort_terms(in_);
    result_.clauses = source_of(in_.since(start));
    return std::move(result_);
  }

 private:
  void aggregate() {
    result_.is_aggregate = true;
    const bool has_dimensions = in_.accept("DIMENSIONS");
    if (has_dimensions) in_.bracketed_list([&] { dimension(); });
    add_measure(ColumnKind::rows, "", "row_count");
    if (in_.accept("MEASURES")) {
      in_.bracketed_list([&] { measure(); });
    } else if (!has_dimensions) {
      in_.unexpected();
    }
  }

  bool has_column(const std::string& name) const {
    return std::ranges::any_of(result_.columns, [&](const ReflectedColumn& column) {
      return equal_ignoring_case(column.name, name);
    });
  }

  void add_value(std::string expression, std::string name) {
    if (has_column(name)) {
      fail_at(in_.behind(), ErrorKind::invalid, formatted("the column {} is given twice", name));
    }
    result_.columns.push_back({ColumnKind::value, std::move(expression), std::move(name)});
  }

  void raw_column() {
    const std::string name = in_.identifier("a column name");
    add_value(quote(name, '"'), name);
  }

  void dimension() {
    const Tokens tokens = take_expression(in_);
    const bool has_alias = in_.accept("AS");
    if (!has_alias && (tokens.size() > 1 || !tokens[0].is_name())) {
      fail_at(tokens[0], ErrorKind::invalid,
              formatted("the dimension {} needs a name: add AS and one", source_of(tokens)));
    }
    add_value(expression_of(tokens), has_alias ? in_.identifier("a name") : tokens[0].value());
  }

  void measure() {
    if (in_.accept("COUNT ( * )")) return;
    const Token& function = in_.peek();
    if (!in_.accept_any({"SUM", "COUNT", "MIN", "MAX", "AVG"})) in_.unexpected();
    in_.expect("(");
    if (in_.at("DISTINCT")) {
      fail_at(in_.peek(), ErrorKind::unsupported,
              "a measure cannot be DISTINCT; make its column a dimension");
    }
    const Tokens tokens = take_expression(in_);
    in_.expect(")");
    ++measures_;
    const std::string label =
        tokens.size() == 1 && tokens[0].is_name() ? tokens[0].value() : std::to_string(measures_);
    const auto add = [&](ColumnKind kind) {
      add_measure(kind, expression_of(tokens), function_of(kind) + "_" + label);
    };
    if (function.is("MIN")) return add(ColumnKind::min);
    if (function.is("MAX")) return add(ColumnKind::max);
    // A sum has its count beside it, and so gives the average too.
    if (!function.is("COUNT")) add(ColumnKind::sum);
    add(ColumnKind::count);
  }

  void add_measure(ColumnKind kind, std::string expression, std::string name) {
    for (const ReflectedColumn& column : result_.columns) {
      if (column.kind == kind && column.expression == expression) return;
    }
    while (has_column(name)) name += '_';
    result_.columns.push_back({kind, std::move(expression), std::move(name)});
  }

  // A lone name is a column, even if it is a keyword too.
  static std::string expression_of(Tokens tokens) {
    if (tokens.size() == 1 && tokens[0].is_name()) return quote(tokens[0].value(), '"');
    return translate_row_expression(source_of(tokens));
  }

  Cursor& in_;
  Reflection result_;
  int measures_ = 0;
};

// The way back from spell_address().
TableAddress parse_address(Cursor& in) {
  const Name name = in.name("a table name");
  if (name.size() == 2 && is_path(name)) return {.path = name[1], .format = name[0]};
  if (name.size() < 3) fail(ErrorKind::invalid, "{} is not a full name", join(name, "."));
  return {.catalog = name[0], .name = {{name.begin() + 1, name.end() - 1}, name.back()}};
}

}  // namespace

std::string function_of(ColumnKind kind) {
  switch (kind) {
    case ColumnKind::sum:
      return "sum";
    case ColumnKind::min:
      return "min";
    case ColumnKind::max:
      return "max";
    default:
      return "count";
  }
}

Reflection parse_reflection(Cursor& in) {
  return ClauseParser(in).parse();
}

std::string short_name(const TableAddress& reflection) {
  return to_lower(reflection.is_path() ? file_name_of(reflection.path) : reflection.name.name);
}

std::string spell_address(const TableAddress& table, std::string_view format) {
  if (table.is_path()) return formatted("{}.{}", format, quote(table.path, '`'));
  Name parts{table.catalog};
  parts.insert(parts.end(), table.name.space.begin(), table.name.space.end());
  parts.push_back(table.name.name);
  return spell_name(parts);
}

std::string reflection_property(std::string_view name) {
  return formatted("{}{}", kPropertyPrefix, name);
}

std::string spell_reflection(const Reflection& reflection, const TableAddress& source,
                             std::string_view source_format) {
  return formatted("{} ON {} {}", spell_address(reflection.table),
                   spell_address(source, source_format), reflection.clauses);
}

std::vector<std::string> reflection_names(const Properties& properties) {
  std::vector<std::string> names;
  for (const auto& [key, value] : properties) {
    if (key.starts_with(kPropertyPrefix)) names.push_back(key.substr(kPropertyPrefix.size()));
  }
  return names;
}

Reflection read_reflection(const Properties& properties, const std::string& name,
                           const TableAddress& source) {
  const auto found = properties.find(reflection_property(name));
  if (found == properties.end()) {
    fail(ErrorKind::not_found, "{} has no reflection {}", source.to_string(), name);
  }
  return concerning(formatted("the property {} of {}", found->first, source.to_string()), [&] {
    const std::vector<Token> tokens = tokenize(found->second);
    Cursor in(tokens);
    TableAddress table = parse_address(in);
    in.expect("ON");
    // Each reader has its own name for a catalog.
    const bool is_beside = parse_address(in).catalog == table.catalog;
    if (is_beside && !table.is_path() && !source.is_path()) table.catalog = source.catalog;
    Reflection reflection = parse_reflection(in);
    in.expect_end();
    reflection.table = std::move(table);
    return reflection;
  });
}

}  // namespace limno::sql
