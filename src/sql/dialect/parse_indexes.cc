#include "base/error.h"
#include "base/text.h"
#include "sql/dialect/grammar.h"

namespace limno::sql {
namespace {

void parse_index_definition(Cursor& in, Properties& arguments) {
  if (in.accept("USING")) arguments["using"] = in.identifier("a kind of index");
  if (in.at("(")) {
    std::vector<std::string> columns;
    in.bracketed_list([&] { columns.push_back(join(in.name("a column name"), ".")); });
    arguments["columns"] = join(columns, ",");
  }
  if (in.at("OPTIONS")) {
    fail_at(in.peek(), ErrorKind::unsupported,
            "expression indexes, and others that take OPTIONS, are not supported");
  }
}

}  // namespace

std::optional<Statement> parse_index_statement(Cursor& in, const Scope& scope) {
  const bool creates = in.at("CREATE INDEX");
  const bool shows = in.at("SHOW INDEXES");
  if (!creates && !shows && !in.at("DROP INDEX")) return std::nullopt;
  Cursor ahead = in;
  ahead.next();
  ahead.next();
  IndexStatement statement{creates ? "CREATE INDEX" : shows ? "SHOW INDEXES" : "DROP INDEX"};
  if (shows) {
    if (!ahead.accept_any({"FROM", "IN"})) return std::nullopt;
  } else {
    if (ahead.accept(creates ? "IF NOT EXISTS" : "IF EXISTS")) statement.arguments["optional"] = "";
    if (!ahead.at("ON", 1)) return std::nullopt;
    statement.arguments["name"] = ahead.identifier("an index's name");
    ahead.expect("ON");
    if (ahead.peek(1).is_name()) ahead.accept("TABLE");
  }
  const Name table = ahead.name("a table name");
  if (scope.is_engine_table(table)) return std::nullopt;
  statement.table = scope.address(table);
  in = ahead;
  if (creates) parse_index_definition(in, statement.arguments);
  return statement;
}

}  // namespace limno::sql
