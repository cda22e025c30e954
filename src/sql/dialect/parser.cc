#include "sql/dialect/parser.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "sql/dialect/grammar.h"
#include "sql/dialect/translate.h"
#include "storage/path.h"

namespace limno::sql {
namespace {

// Nothing where the statement turns out to be DuckDB's.
using Parsed = std::optional<Statement>;

std::vector<Token> tokenize_one(std::string_view text) {
  std::vector<Token> tokens = tokenize(text);
  if (!tokens.empty() && tokens.back().kind == Token::Kind::unterminated) {
    fail_at(tokens.back(), ErrorKind::invalid,
            "syntax error: a string, quoted name or comment is never closed");
  }
  while (!tokens.empty() && tokens.back().is(";")) tokens.pop_back();
  const auto semicolon = std::ranges::find_if(tokens, [](const Token& t) { return t.is(";"); });
  if (semicolon != tokens.end()) {
    fail_at(*semicolon, ErrorKind::invalid, "only one statement can be run at a time");
  }
  return tokens;
}

bool accept_namespace_word(Cursor& in) {
  return in.accept_any({"NAMESPACE", "SCHEMA", "DATABASE"});
}

// Nothing if it lies in one of DuckDB's catalogs.
std::optional<NamespaceAddress> parse_namespace(Cursor& in, const Scope& scope) {
  const Name name = in.name("a namespace");
  Name table_inside = name;
  table_inside.emplace_back();
  if (scope.is_in_engine(table_inside)) return std::nullopt;
  return scope.namespace_address(name);
}

Parsed parse_create_namespace(Cursor& in, const Scope& scope) {
  const bool if_not_exists = in.accept("IF NOT EXISTS");
  const std::optional<NamespaceAddress> name = parse_namespace(in, scope);
  if (!name) return std::nullopt;
  CreateNamespace create{*name, if_not_exists};
  while (true) {
    if (in.accept("COMMENT")) {
      create.properties["comment"] = in.string("the comment, in quotes");
    } else if (in.accept("LOCATION")) {
      create.properties["location"] = in.path();
    } else if (in.accept_any({"WITH PROPERTIES", "WITH DBPROPERTIES"})) {
      parse_properties(in, create.properties);
    } else {
      return create;
    }
  }
}

Parsed parse_create(Cursor& in, const Scope& scope) {
  if (accept_namespace_word(in)) return parse_create_namespace(in, scope);
  CreateTable create;
  if (in.accept("OR REPLACE")) create.if_exists = CreateTable::IfExists::replace;
  if (!in.accept("TABLE")) return std::nullopt;
  return parse_create_table(in, scope, std::move(create));
}

Parsed parse_drop(Cursor& in, const Scope& scope) {
  const bool is_table = in.accept("TABLE");
  if (!is_table && !accept_namespace_word(in)) return std::nullopt;
  const bool if_exists = in.accept("IF EXISTS");
  if (is_table) {
    const Name name = in.name("a table name");
    if (scope.is_engine_table(name)) return std::nullopt;
    return DropTable{scope.address(name), if_exists, in.accept("PURGE")};
  }
  const std::optional<NamespaceAddress> name = parse_namespace(in, scope);
  if (!name) return std::nullopt;
  return DropNamespace{*name, if_exists, !in.accept("RESTRICT") && in.accept("CASCADE")};
}

Parsed parse_truncate(Cursor& in, const Scope& scope) {
  in.accept("TABLE");
  const Name name = in.name("a table name");
  if (scope.is_engine_table(name)) return std::nullopt;
  return EngineStatement{"DELETE FROM " + to_duckdb_name(scope.reference(name))};
}

bool at_column_list(const Cursor& in) {
  return in.at("(") && in.peek(1).is_name() && in.peek(2).is_any({",", ")"});
}

// `with` is the WITH clause that stands before INSERT, if one does.
Parsed parse_insert(Cursor& in, const Scope& scope, Tokens with) {
  Insert insert{.overwrite = in.accept("OVERWRITE")};
  if (!insert.overwrite && !in.accept("INTO")) return std::nullopt;
  in.accept("TABLE");
  const Name name = in.name("a table name");
  if (!insert.overwrite && !in.at("PARTITION (")) return std::nullopt;
  if (scope.is_engine_table(name)) {
    fail(ErrorKind::unsupported, "{} is not in a table format, which OVERWRITE and PARTITION need",
         join(name, "."));
  }
  insert.table = scope.reference(name);

  if (in.accept("PARTITION")) {
    in.bracketed_list([&] {
      auto& column = insert.partition.emplace_back();
      column.name = in.identifier("a partition column");
      if (in.accept("=")) column.value = translate(in.value("a value"), scope);
    });
  }
  if (at_column_list(in)) {
    in.bracketed_list([&] { insert.columns.push_back(in.identifier("a column name")); });
  } else {
    insert.by_name = in.accept("BY NAME");
  }
  if (in.at_end()) in.unexpected("a query");
  insert.query = translate(in.take_rest(), scope);
  if (!with.empty()) {
    insert.query = formatted("{} SELECT * FROM ({})", translate(with, scope), insert.query);
  }
  return insert;
}

Parsed parse_with(Cursor& in, const Scope& scope) {
  while (!in.at_end() && !in.at("INSERT OVERWRITE") && !in.at("INSERT INTO")) in.next();
  const Tokens with = in.since(0);
  if (!in.accept("INSERT") || !with.back().is(")")) return std::nullopt;
  return parse_insert(in, scope, with);
}

Parsed parse_use(Cursor& in, const Scope& scope) {
  const bool is_catalog = in.peek(1).is_name() && in.accept("CATALOG");
  if (!is_catalog && in.peek(1).is_name()) accept_namespace_word(in);
  const Name name = in.name("a catalog or a namespace");
  if (scope.is_engine_catalog(name[0])) {
    return Use{{name[0], Namespace(name.begin() + 1, name.end())}};
  }
  if (is_catalog && !scope.find_catalog(name[0])) return Use{{join(name, ".")}};
  return Use{scope.namespace_address(name)};
}

Parsed parse_show_names(Cursor& in, const Scope& scope, ShowNames::Of of) {
  ShowNames show{of, scope.current};
  if (of == ShowNames::Of::namespaces) show.parent.space.clear();
  if (of != ShowNames::Of::catalogs) {
    if (in.accept_any({"IN", "FROM"})) {
      const std::optional<NamespaceAddress> parent = parse_namespace(in, scope);
      if (!parent) return std::nullopt;
      show.parent = *parent;
    }
    if (!scope.find_catalog(show.parent.catalog)) return std::nullopt;
  }
  if (of == ShowNames::Of::tables && show.parent.space.empty()) {
    show.parent.space = scope.default_namespace(show.parent.catalog);
  }
  if (in.accept("LIKE") || in.peek().kind == Token::Kind::string) {
    show.pattern = in.string("a pattern in quotes");
  }
  return show;
}

Parsed parse_show_columns(Cursor& in, const Scope& scope) {
  if (!in.accept_any({"IN", "FROM"})) in.unexpected();
  const size_t start = in.position();
  const Name name = in.name("a table name");
  if (!scope.is_engine_table(name)) return Describe{scope.reference(name), Describe::Detail::names};
  return EngineStatement{formatted("SELECT column_name AS col_name FROM (DESCRIBE {})",
                                   translate(in.since(start), scope))};
}

TableAddress parse_stored_table(Cursor& in, const Scope& scope) {
  const Name name = in.name("a table name");
  if (scope.is_engine_table(name)) {
    fail(ErrorKind::invalid, "{} is not in a table format; DESCRIBE shows its columns",
         join(name, "."));
  }
  return scope.address(name);
}

Parsed parse_show(Cursor& in, const Scope& scope) {
  if (in.accept("CATALOGS")) return parse_show_names(in, scope, ShowNames::Of::catalogs);
  if (in.accept("TABLES")) return parse_show_names(in, scope, ShowNames::Of::tables);
  if (in.accept_any({"NAMESPACES", "SCHEMAS", "DATABASES"})) {
    return parse_show_names(in, scope, ShowNames::Of::namespaces);
  }
  if (in.accept("COLUMNS")) return parse_show_columns(in, scope);
  if (in.accept("CREATE TABLE")) return ShowCreateTable{parse_stored_table(in, scope)};
  if (!in.accept("TBLPROPERTIES")) return std::nullopt;
  ShowProperties show{parse_stored_table(in, scope)};
  if (in.accept("(")) {
    show.key = parse_property_key(in);
    in.expect(")");
  }
  return show;
}

// DESCRIBE HISTORY and DESCRIBE DETAIL are queries on the metadata tables of those names.
Parsed parse_describe_metadata(Cursor& in, const Scope& scope) {
  const bool is_history = in.behind().is("HISTORY");
  const TableReference table{parse_stored_table(in, scope), is_history ? "history" : "detail"};
  std::string query = "SELECT * FROM " + to_duckdb_name(table);
  if (is_history) query += " ORDER BY 1 DESC";
  if (is_history && in.accept("LIMIT")) {
    query += formatted(" LIMIT {}", in.integer("a number of versions", 0, INT32_MAX));
  }
  return EngineStatement{query};
}

Parsed parse_restore(Cursor& in, const Scope& scope) {
  in.accept("TABLE");
  const TableAddress table = parse_stored_table(in, scope);
  in.accept("TO");
  const AsOf target = parse_time_travel(in, scope);
  if (target.kind == AsOf::Kind::latest) in.unexpected("VERSION AS OF or TIMESTAMP AS OF");
  return AlterTable{.table = table, .actions = {Alteration(Restore{target})}};
}

Parsed parse_vacuum(Cursor& in, const Scope& scope) {
  if (in.at_end() || in.at("ANALYZE") || in.at("(")) return std::nullopt;
  Vacuum vacuum;
  if (in.peek().kind == Token::Kind::string) {
    vacuum.table.path = absolute_location(in.string("a path"));
  } else {
    const Name name = in.name("a table name");
    if (scope.is_engine_table(name)) return std::nullopt;
    vacuum.table = scope.address(name);
  }
  in.accept("FULL");
  if (in.accept("RETAIN")) {
    constexpr double kMostHours = 1e9;
    if (in.peek().kind != Token::Kind::number) in.unexpected("a number of hours");
    const double hours =
        scope.evaluate(std::string(in.next().text), Type::of(TypeId::float64)).real();
    in.expect("HOURS");
    vacuum.retain_millis = static_cast<int64_t>(std::min(hours, kMostHours) * 3'600'000);
  }
  vacuum.dry_run = in.accept("DRY RUN");
  return vacuum;
}

Parsed parse_describe(Cursor& in, const Scope& scope) {
  const auto accept_modifier = [&](std::initializer_list<std::string_view> words) {
    return in.peek(1).is_name() && in.accept_any(words);
  };
  if (!in.at("AS OF", 2) && accept_modifier({"HISTORY", "DETAIL"})) {
    return parse_describe_metadata(in, scope);
  }
  accept_modifier({"TABLE", "QUERY"});
  const bool extended = accept_modifier({"EXTENDED", "FORMATTED"});

  Cursor ahead = in;
  if (ahead.peek().is_name()) {
    const Name name = ahead.name("a table name");
    const AsOf as_of = parse_time_travel(ahead, scope);
    if (ahead.at_end() && !scope.is_engine_table(name)) {
      Describe describe{scope.reference(name),
                        extended ? Describe::Detail::extended : Describe::Detail::columns};
      describe.table.as_of = as_of;
      in = ahead;
      return describe;
    }
  }
  if (in.at_end()) in.unexpected("a table name or a query");
  return EngineStatement{"DESCRIBE " + translate(in.take_rest(), scope)};
}

// Spark's map('key', 'value', ...), as opposed to DuckDB's of two lists.
bool at_pair_list(const Cursor& in) {
  return in.at("MAP (") && !in.at("[", 2) && !in.at(")", 2);
}

std::string parse_pair_list(Cursor& in, const Scope& scope) {
  std::vector<std::string> pairs;
  in.next();
  in.bracketed_list([&] {
    const std::string key = translate(in.value("a key"), scope);
    in.expect(",");
    pairs.push_back(
        formatted("{}: CAST({} AS VARCHAR)", key, translate(in.value("a value"), scope)));
  });
  return "MAP {" + join(pairs, ", ") + "}";
}

Call::Argument parse_argument(Cursor& in, const Scope& scope) {
  Call::Argument argument;
  if (in.peek(1).is_any({"=>", ":="})) {
    argument.name = in.identifier("an argument's name");
    in.next();
  }
  if (at_pair_list(in)) return {argument.name, parse_pair_list(in, scope)};
  // Spark's ARRAY(1, 2) is not DuckDB's, which takes a query.
  if (in.at("ARRAY (") && !in.peek(2).is_any({"SELECT", "FROM", "WITH"})) {
    in.next();
    argument.expression = "list_value";
  }
  argument.expression += translate(in.value("an argument"), scope);
  return argument;
}

Parsed parse_call(Cursor& in, const Scope& scope) {
  const Name name = in.name("a procedure's name");
  if (name.size() < 2 || name.size() > 3 || !equal_ignoring_case(name[name.size() - 2], "system")) {
    return std::nullopt;
  }
  Call call{name.size() == 3 ? name[0] : scope.current.catalog, to_lower(name.back())};
  if (!in.accept("( )")) {
    in.bracketed_list([&] { call.arguments.push_back(parse_argument(in, scope)); });
  }
  return call;
}

Parsed parse_setting(Cursor& in, bool resets) {
  if (!in.peek().is_name()) return std::nullopt;
  SetSetting setting{join(in.name("a setting"), ".")};
  const std::string key = to_lower(setting.key);
  if (!key.starts_with("spark.") && key != kAppIdSetting && key != kAppVersionSetting) {
    return std::nullopt;
  }
  if (resets) return setting;
  if (!in.accept_any({"=", "TO"})) in.unexpected();
  if (in.at_end()) in.unexpected("a value");
  const Tokens value = in.take_rest();
  setting.value = value.size() == 1 ? value[0].value() : std::string(source_of(value));
  return setting;
}

Parsed parse_own(Cursor& in, const Scope& scope) {
  if (in.accept_any({"BEGIN", "START TRANSACTION", "COMMIT", "END", "ROLLBACK", "ABORT"})) {
    fail(
        ErrorKind::unsupported,
        "{} is not supported: there are no transactions, and each statement is a commit of its own",
        to_upper(source_of(in.since(0))));
  }
  if (Parsed statement = parse_reference_statement(in, scope)) return statement;
  if (Parsed statement = parse_index_statement(in, scope)) return statement;
  if (in.accept("CREATE")) return parse_create(in, scope);
  if (in.accept("REPLACE TABLE")) {
    return parse_create_table(in, scope,
                              {.if_exists = CreateTable::IfExists::replace, .must_exist = true});
  }
  if (in.accept("ALTER TABLE")) return parse_alter_table(in, scope);
  if (in.accept("DROP")) return parse_drop(in, scope);
  if (in.accept("TRUNCATE")) return parse_truncate(in, scope);
  if (in.accept("INSERT")) return parse_insert(in, scope, {});
  if (in.accept("WITH")) return parse_with(in, scope);
  if (in.accept("USE")) return parse_use(in, scope);
  if (in.accept("SHOW")) return parse_show(in, scope);
  if (in.accept_any({"DESCRIBE", "DESC"})) return parse_describe(in, scope);
  if (in.accept("RESTORE")) return parse_restore(in, scope);
  if (in.accept("VACUUM")) return parse_vacuum(in, scope);
  if (in.accept("OPTIMIZE")) return parse_optimize(in, parse_stored_table(in, scope));
  if (in.accept("CALL")) return parse_call(in, scope);
  if (in.accept("SET")) return parse_setting(in, false);
  if (in.accept("RESET")) return parse_setting(in, true);
  return std::nullopt;
}

}  // namespace

std::optional<Statement> parse_statement(std::string_view text, const Scope& scope) {
  const std::vector<Token> tokens = tokenize_one(text);
  if (tokens.empty()) return std::nullopt;
  Cursor in(tokens);
  Parsed own = parse_own(in, scope);
  if (!own) return EngineStatement{translate(tokens, scope)};
  in.expect_end();
  return own;
}

std::optional<Name> parse_name(std::string_view text) {
  const std::vector<Token> tokens = tokenize(text);
  // What looks like a comment at either end is part of a path: t--old.
  if (source_of(tokens) != trim(text)) return std::nullopt;
  Cursor in(tokens);
  do {
    if (!in.next().is_name()) return std::nullopt;
    in.take_reference_suffix();
  } while (in.accept("."));
  if (!in.at_end()) return std::nullopt;
  return Cursor(tokens).name("a name");
}

std::string translate_expression(std::string_view text, const Scope& scope) {
  return translate(tokenize_one(text), scope);
}

std::string translate_row_expression(std::string_view text) {
  const auto never = [](const std::string& /*name*/) { return false; };
  const auto refuse = [&](const std::string& /*expression*/, const Type& /*type*/) -> Value {
    fail(ErrorKind::invalid, "\"{}\" is not one expression without subqueries", text);
  };
  return translate_expression(
      text, {.is_engine_catalog = never, .is_temporary = never, .evaluate = refuse});
}

}  // namespace limno::sql
