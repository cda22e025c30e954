#include <sqlite3.h>
#include <sys/stat.h>

#include <chrono>
#include <system_error>
#include <thread>
#include <unordered_map>
#include <utility>

#include "base/ids.h"
#include "catalog/sql_connection.h"
#include "storage/posix.h"

namespace limno {
namespace {

using Access = SqlTransaction::Access;

// Locks are held for milliseconds. These come to a wait of a minute or so.
constexpr int kLockAttempts = 20'000;
constexpr int64_t kLongestPauseMicros = 6'000;
constexpr int64_t kPauseStepMicros = 300;
constexpr size_t kMostStatements = 200;

using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;
// A device and an inode; zeros for no file.
using FileId = std::pair<dev_t, ino_t>;

std::vector<std::string> current_row(sqlite3_stmt* statement) {
  std::vector<std::string> row(sqlite3_column_count(statement));
  for (int column = 0; column < std::ssize(row); ++column) {
    if (const unsigned char* text = sqlite3_column_text(statement, column)) {
      row[column].assign(text, text + sqlite3_column_bytes(statement, column));
    }
  }
  return row;
}

class SqliteConnection final : public SqlConnection {
 public:
  explicit SqliteConnection(std::string path) : path_(std::move(path)) {}

  void begin(const Runtime& runtime, Access access) override {
    runtime_ = &runtime;
    const bool writes = access == Access::write;
    const FileId file = file_id();
    if (!database_ || file != file_ || (writes && file == FileId())) open(file, writes);
    run(writes ? "BEGIN IMMEDIATE" : "BEGIN", {});
    std::string schema = std::move(run("PRAGMA schema_version", {}).rows.at(0).at(0));
    if (schema != schema_) facts.clear();
    schema_ = std::move(schema);
  }

  Result run(const std::string& sql, SqlTransaction::Parameters parameters) override {
    const Statement statement(prepared(sql), sqlite3_reset);
    int index = 0;
    for (const std::string_view text : parameters) {
      // A null pointer would bind NULL.
      check(sqlite3_bind_text64(statement.get(), ++index, text.empty() ? "" : text.data(),
                                text.size(), SQLITE_STATIC, SQLITE_UTF8));
    }
    Result result;
    int code = SQLITE_OK;
    while ((code = sqlite3_step(statement.get())) == SQLITE_ROW) {
      result.rows.push_back(current_row(statement.get()));
    }
    if (code != SQLITE_DONE) check(code);
    result.changed = sqlite3_changes64(database_.get());
    return result;
  }

  std::vector<std::string> columns_of(std::string_view table) override {
    std::vector<std::string> names;
    for (auto& row : run("SELECT name FROM pragma_table_info(?)", {table}).rows) {
      names.push_back(std::move(row[0]));
    }
    return names;
  }

  void commit() override {
    const int code = sqlite3_exec(database_.get(), "COMMIT", nullptr, nullptr, nullptr);
    if (code == SQLITE_OK || code == SQLITE_BUSY) return check(code);
    fail(ErrorKind::unknown_outcome, "the catalog {} failed while committing: {}", path_,
         sqlite3_errmsg(database_.get()));
  }

  void roll_back() noexcept override {
    if (!database_ || sqlite3_get_autocommit(database_.get()) != 0) return;
    if (sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr) != SQLITE_OK) close();
  }

 private:
  FileId file_id() const {
    struct stat status{};
    if (::stat(path_.c_str(), &status) == 0) return {status.st_dev, status.st_ino};
    if (errno != ENOENT && errno != ENOTDIR) fail_to_open(std::generic_category().message(errno));
    return {};
  }

  void open(const FileId& file, bool writes) {
    close();
    try {
      if (writes) posix::make_directories(posix::directory_of(path_));
    } catch (const Error& error) {
      fail_to_open(error.what());
    }

    // A reader asks for write access too, to roll back what a killed writer left. SQLite settles
    // for less where the file is write-protected.
    sqlite3* database = nullptr;
    const int code = sqlite3_open_v2(
        writes || file != FileId() ? path_.c_str() : ":memory:", &database,
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_CREATE : 0), nullptr);
    database_.reset(database);
    try {
      check(code);
      sqlite3_busy_handler(database, wait_for_lock, this);
      // Removing the journal is the commit, and only EXTRA syncs that.
      check(sqlite3_exec(database, "PRAGMA synchronous = EXTRA", nullptr, nullptr, nullptr));
      file_ = writes ? file_id() : file;
    } catch (...) {
      close();
      throw;
    }
  }

  void close() noexcept {
    statements_.clear();
    database_.reset();
    facts.clear();
  }

  sqlite3_stmt* prepared(const std::string& sql) {
    if (const auto found = statements_.find(sql); found != statements_.end()) {
      return found->second.get();
    }
    if (statements_.size() >= kMostStatements) statements_.clear();
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &statement, nullptr));
    statements_.emplace(sql, Statement(statement, sqlite3_finalize));
    return statement;
  }

  static int wait_for_lock(void* connection, int attempts) {
    const Runtime& runtime = *static_cast<SqliteConnection*>(connection)->runtime_;
    if (attempts >= kLockAttempts || *runtime.cancelled) return 0;
    // Short, random pauses: with SQLite's own long ones, whoever has waited longest starves.
    const int64_t longest = std::min(kLongestPauseMicros, (attempts + 1) * kPauseStepMicros);
    std::this_thread::sleep_for(std::chrono::microseconds(random_id() % longest));
    return 1;
  }

  [[noreturn]] void fail_to_open(std::string_view cause) const {
    fail(ErrorKind::io, "cannot open the catalog {}: {}", path_, cause);
  }

  void check(int code) const {
    if (code == SQLITE_OK) return;
    if (code == SQLITE_BUSY) runtime_->check_cancelled();
    const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    fail(damaged ? ErrorKind::corrupt : ErrorKind::io, "cannot use the catalog {}: {}", path_,
         sqlite3_errmsg(database_.get()));
  }

  std::string path_;
  const Runtime* runtime_ = nullptr;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
  std::unordered_map<std::string, Statement> statements_;
  FileId file_;
  std::string schema_;
};

}  // namespace

std::shared_ptr<SqlPool> sqlite_pool(const std::string& path) {
  return std::make_shared<SqlPool>([path] { return std::make_unique<SqliteConnection>(path); });
}

}  // namespace limno
