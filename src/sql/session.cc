#include "sql/session.h"

#include "base/error.h"
#include "base/text.h"
#include "sql/dialect/parser.h"
#include "sql/dialect/tokens.h"
#include "sql/dialect/translate.h"
#include "sql/reflections/statements.h"
#include "sql/statements/lookup.h"
#include "sql/statements/run.h"

namespace limno::sql {

Script split_script(std::string_view text) {
  const std::vector<Token> tokens = tokenize(text);
  Script script;
  size_t first = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (!tokens[i].is(";")) continue;
    if (i > first) {
      script.statements.push_back(
          {std::string(source_of(Tokens(tokens).subspan(first, i - first))), tokens[first].line});
    }
    first = i + 1;
  }
  if (first < tokens.size()) {
    // To the very end, so that more lines can be added to it.
    script.rest = {std::string(tokens[first].text.begin(), text.end()), tokens[first].line};
  }
  return script;
}

Session::Session(const SessionOptions& options) : backend_(options) {}

Result Session::execute(std::string_view statement) {
  backend_.clear_interrupt();
  if (!is_valid_utf8(statement)) fail(ErrorKind::invalid, "the statement is not valid UTF-8");
  // DuckDB would stop reading there, and run half a statement.
  if (statement.find('\0') != std::string_view::npos) {
    fail(ErrorKind::invalid, "the statement holds a zero byte");
  }
  const Scope scope = scope_of(backend_);
  if (auto result = run_reflection_statement(backend_, statement, scope)) return *result;
  const std::optional<Statement> parsed = parse_statement(statement, scope);
  if (!parsed) return {};
  const Context context{backend_, settings_};
  return std::visit([&](const auto& kind) { return run(context, kind); }, *parsed);
}

TableAddress Session::address_of(std::string_view table) {
  return find_address(backend_.catalogs(), scope_of(backend_), table);
}

AsOf Session::parse_as_of(std::string_view text) {
  AsOf as_of = sql::parse_as_of(text, scope_of(backend_));
  as_of.name = text;
  return as_of;
}

std::string Session::translate_expression(std::string_view expression) {
  return sql::translate_expression(expression, scope_of(backend_));
}

}  // namespace limno::sql
