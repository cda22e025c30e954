#include "sql/engine/database.h"

#include <cstdlib>
#include <duckdb/main/client_config.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <thread>

#include "base/format.h"
#include "base/ids.h"
#include "base/text.h"
#include "catalog/locks/services.h"
#include "sql/engine/attached_catalog.h"
#include "sql/engine/bucket_files.h"
#include "sql/engine/cast_guard.h"
#include "sql/engine/changes_function.h"
#include "sql/engine/frame_function.h"
#include "sql/engine/merge_clauses.h"
#include "sql/engine/scan_function.h"
#include "sql/errors.h"
#include "sql/reflections/rewrite.h"

namespace limno::sql {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> path_from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<fs::path>(value) : std::nullopt;
}

std::optional<fs::path> cache_directory() {
  if (auto chosen = path_from_environment("LIMNO_CACHE_DIR")) return chosen;
  if (const auto caches = path_from_environment("XDG_CACHE_HOME")) return *caches / "limno";
  if (const auto home = path_from_environment("HOME")) return *home / ".cache" / "limno";
  return std::nullopt;
}

duckdb::DuckDB start_duckdb(const SessionOptions& options, const fs::path& scratch) {
  duckdb::DBConfig config;
  if (options.memory_limit) config.options.maximum_memory = *options.memory_limit;
  if (options.threads) config.options.maximum_threads = *options.threads;
  // DuckDB makes and removes this one itself.
  config.SetOptionByName("temp_directory", scratch.native() + "-sql");
  config.SetOptionByName("autoinstall_known_extensions", false);
  config.SetOptionByName("autoload_known_extensions", false);
  // To suggest a name after a typo, it would list the namespaces of every catalog.
  config.SetOptionByName("catalog_error_max_schemas", 0);
  // Lent files have a new name each time.
  config.SetOptionByName("enable_external_file_cache", false);
  // In DuckDB 1.5.1 each of these gives some queries wrong rows or an internal error.
  config.SetOptionByName("disabled_optimizers",
                         "window_self_join,top_n_window_elimination,common_subplan");
  register_catalog_type(config);
  guard_struct_casts(config);
  defer_merge_clauses(config);
  return duckdb::DuckDB(nullptr, &config);
}

template <typename FileSystem, typename... Args>
FileSystem& add_file_system(duckdb::DatabaseInstance& database, Args&... args) {
  auto system = make_uniq<FileSystem>(args...);
  FileSystem& added = *system;
  database.GetFileSystem().RegisterSubSystem(std::move(system));
  return added;
}

}  // namespace

Database::Database(const SessionOptions& options)
    : Database(options, load_config(options.config)) {}

Database::Database(const SessionOptions& options, const Config& config)
    : scratch_(path_from_environment("TMPDIR").value_or("/tmp") / ("limno-" + random_uuid())),
      duckdb_(start_duckdb(options, scratch_)),
      runtime_{.memory = std::make_shared<DuckBudget>(duckdb_.instance),
               .threads = std::make_shared<ThreadPool>(duckdb_.NumberOfThreads()),
               .temp_directory = scratch_,
               .cache_directory = options.use_cache ? cache_directory() : std::nullopt},
      lock_services_(runtime_, locks::services(runtime_, config)),
      catalogs_(runtime_, options.warehouse, config),
      engine_(*duckdb_.instance),
      connection_(duckdb_) {
  duckdb::DatabaseInstance& instance = *duckdb_.instance;
  pipes_ = &add_file_system<SpooledPipes>(instance, runtime_);
  buckets_ = &add_file_system<BucketFiles>(instance, catalogs_.store());
  scope_ = duckdb::make_shared_ptr<StatementScope>(
      Services{runtime_, catalogs_, engine_, add_file_system<LentFiles>(instance)});
  context().registered_state->Insert(StatementScope::kKey, scope_);

  duckdb::ExtensionLoader loader(instance, "limno");
  loader.RegisterFunction(scan_function());
  loader.RegisterFunction(metadata_scan_function());
  loader.RegisterFunction(changes_function());
  loader.RegisterFunction(frame_function());
  register_reflections(instance);

  std::string setup = "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';";
  for (const std::string& name : catalogs_.names()) {
    setup += formatted("ATTACH ':memory:' AS {} (TYPE limno);", quote(name, '"'));
  }
  const auto result = connection_.Query(setup);
  if (result->HasError()) raise(result->GetErrorObject());

  duckdb::ClientConfig& settings = duckdb::ClientConfig::GetConfig(context());
  settings.enable_progress_bar = true;
  settings.print_progress_bar = false;
  settings.streaming_buffer_size =
      std::min<int64_t>(runtime_.memory->limit() / 16, int64_t{16} << 20);
}

duckdb::unique_ptr<duckdb::QueryResult> Database::query(
    duckdb::unique_ptr<duckdb::SQLStatement> statement, bool streams) const {
  auto result = execute(std::move(statement), streams);
  buckets_->finish(!result->HasError());
  return result;
}

// DuckDB's own loop spins while it has no task for this thread, which takes a core from limno's.
duckdb::unique_ptr<duckdb::QueryResult> Database::execute(
    duckdb::unique_ptr<duckdb::SQLStatement> statement, bool streams) const {
  using State = duckdb::PendingExecutionResult;
  const auto pending = context().PendingQuery(std::move(statement), streams);
  while (!pending->HasError()) {
    const State state = pending->ExecuteTask();
    if (state == State::EXECUTION_ERROR) break;
    if (duckdb::PendingQueryResult::IsResultReady(state)) return pending->Execute();
    if (state != State::RESULT_NOT_READY)
      std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return make_uniq<duckdb::MaterializedQueryResult>(pending->GetErrorObject());
}

Database::~Database() {
  // A result may keep the connection's context alive, but not a query that uses the runtime.
  context().Destroy();
  scope_->reset();
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
}

}  // namespace limno::sql
