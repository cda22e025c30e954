#include "advise/scratch.h"

#include "base/text.h"
#include "sql/dialect/spelling.h"
#include "storage/path.h"

namespace limno::advise {

namespace fs = std::filesystem;

Scratch::Scratch(sql::Session& session)
    : session_(session),
      folder_(absolute_location(backend().runtime().temp_directory.native() + "-advise")) {
  std::error_code failure;
  fs::create_directories(folder_, failure);
  // It will hold the user's rows, in a directory that others share.
  if (!failure) fs::permissions(folder_, fs::perms::owner_all, failure);
  if (failure) {
    fail(ErrorKind::io, "cannot make the scratch folder {}: {}; TMPDIR moves it", folder_.native(),
         failure.message());
  }
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

TableAddress Scratch::new_table(std::string_view format) {
  return {.path = folder_ / formatted("trial{}", ++tables_), .format = std::string(format)};
}

void Scratch::run(const std::string& statement) {
  // A new statement would forget the interrupt.
  backend().runtime().check_cancelled();
  session_.execute(statement);
}

Value Scratch::value(const std::string& query, const Type& type) {
  backend().runtime().check_cancelled();
  return backend().evaluate(session_.translate_expression("(" + query + ")"), type);
}

int64_t Scratch::number(const std::string& query) {
  return value(query, Type::of(TypeId::int64)).integer();
}

std::string Scratch::text(const std::string& query) {
  return value(query, Type::of(TypeId::string)).bytes();
}

std::vector<std::string> Scratch::texts(const std::string& query) {
  const Value list =
      value(query, Type::list({.name = "element", .type = Type::of(TypeId::string)}));
  std::vector<std::string> texts;
  if (list.is_null()) return texts;
  for (const Value& element : list.children()) texts.push_back(element.bytes());
  return texts;
}

std::string sql_name(const TableAddress& table) {
  if (table.is_path()) return table.format + "." + quote(table.path, '`');
  std::vector<std::string> parts{table.catalog};
  parts.insert(parts.end(), table.name.space.begin(), table.name.space.end());
  parts.push_back(table.name.name);
  return sql::spell_name(parts);
}

std::string create_statement(const TableAddress& table, std::string_view format,
                             const TableDefinition& definition) {
  if (table.is_path() || !definition.location.empty()) {
    return sql::spell_create_table(table, format, definition);
  }
  // Only a table at a path is spelled with no LOCATION.
  const std::string text = sql::spell_create_table({.path = "/"}, format, definition);
  return "CREATE TABLE " + sql_name(table) + text.substr(text.find(" (\n"));
}

bool is_refusal(const Error& error) {
  return error.kind() == ErrorKind::unsupported || error.kind() == ErrorKind::invalid;
}

std::string refusal_text(const Error& error, const TableAddress& trial) {
  std::string text = error.what();
  if (const size_t at = text.find(trial.path + ": "); at != std::string::npos) {
    text.erase(0, at + trial.path.size() + 2);
  }
  for (size_t at = 0; (at = text.find(trial.path, at)) != std::string::npos;) {
    text.replace(at, trial.path.size(), "the table");
  }
  return text;
}

}  // namespace limno::advise
