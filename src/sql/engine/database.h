#pragma once

#include "model/locks.h"
#include "sql/engine/duck_engine.h"
#include "sql/engine/file_systems.h"
#include "sql/engine/statement_scope.h"
#include "sql/options.h"

namespace limno::sql {

class BucketFiles;

// A DuckDB instance set up for limno: its limits, its file systems, limno's catalogs attached, and
// the one connection that runs statements.
class Database {
 public:
  explicit Database(const SessionOptions& options);
  ~Database();
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  const Runtime& runtime() const { return runtime_; }
  const Catalogs& catalogs() const { return catalogs_; }
  QueryEngine& engine() { return engine_; }
  duckdb::Connection& connection() { return connection_; }
  ClientContext& context() const { return *connection_.context; }
  StatementScope& scope() const { return *scope_; }
  SpooledPipes& pipes() const { return *pipes_; }

  // Runs a statement to its end or, if it streams, to its first rows. A failure is in the result.
  duckdb::unique_ptr<duckdb::QueryResult> query(duckdb::unique_ptr<duckdb::SQLStatement> statement,
                                                bool streams) const;

 private:
  Database(const SessionOptions& options, const Config& config);
  duckdb::unique_ptr<duckdb::QueryResult> execute(
      duckdb::unique_ptr<duckdb::SQLStatement> statement, bool streams) const;

  std::filesystem::path scratch_;
  duckdb::DuckDB duckdb_;
  Runtime runtime_;
  LockServices lock_services_;
  Catalogs catalogs_;
  DuckEngine engine_;
  duckdb::Connection connection_;
  // DuckDB owns these.
  SpooledPipes* pipes_ = nullptr;
  BucketFiles* buckets_ = nullptr;
  duckdb::shared_ptr<StatementScope> scope_;
};

}  // namespace limno::sql
