#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sql/session.h"

namespace limno::advise {

// A folder for trial tables, which goes when this does, and the SQL that is run on them.
class Scratch {
 public:
  // The session must outlive it.
  explicit Scratch(sql::Session& session);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  sql::Session& session() { return session_; }
  sql::Backend& backend() { return session_.backend(); }

  // A place that holds no table yet.
  TableAddress new_table(std::string_view format);

  void run(const std::string& statement);
  // Each takes a query that gives one value.
  int64_t number(const std::string& query);
  std::string text(const std::string& query);
  // The same for a list with no nulls in it. Null is an empty one.
  std::vector<std::string> texts(const std::string& query);

 private:
  Value value(const std::string& query, const Type& type);

  sql::Session& session_;
  std::filesystem::path folder_;
  int64_t tables_ = 0;
};

// As SQL spells it. A path needs its format.
std::string sql_name(const TableAddress& table);
// Ends with no semicolon. It has no LOCATION unless the definition has one.
std::string create_statement(const TableAddress& table, std::string_view format,
                             const TableDefinition& definition);

// Whether a format declined a definition or some rows, as opposed to something having failed.
bool is_refusal(const Error& error);
// The message, without the trial table's path.
std::string refusal_text(const Error& error, const TableAddress& trial);

}  // namespace limno::advise
