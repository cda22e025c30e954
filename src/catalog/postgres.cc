#include <libpq-fe.h>
#include <poll.h>

#include <chrono>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "catalog/sql_connection.h"

namespace limno {
namespace {

using Access = SqlTransaction::Access;
using Reply = std::unique_ptr<PGresult, void (*)(PGresult*)>;

// Longer than a writer waits for its lock.
constexpr std::chrono::seconds kLongestSilence{90};
constexpr int kCancelCheckMillis = 100;

constexpr const char* kBeginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
// Each statement must see what the lock's last holder committed. The lock is "limno" in ASCII, and
// the second timeout frees it if its holder's machine has died.
constexpr const char* kBeginWriting =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '60s'; "
    "SET LOCAL idle_in_transaction_session_timeout = '50s'; "
    "SELECT pg_advisory_xact_lock(465625902703)";

std::string with_numbered_parameters(std::string_view sql) {
  std::string numbered;
  int count = 0;
  bool is_quoted = false;
  for (const char c : sql) {
    is_quoted = is_quoted != (c == '\'');
    if (c == '?' && !is_quoted) {
      numbered += formatted("${}", ++count);
    } else {
      numbered += c;
    }
  }
  return numbered;
}

std::string first_line(const char* message) {
  const std::string_view text = message != nullptr ? message : "";
  return std::string(trim(text.substr(0, text.find('\n'))));
}

ErrorKind kind_of_state(std::string_view state) {
  if (state.starts_with("22")) return ErrorKind::invalid;  // too long, or not UTF-8
  if (state == "42501" || state == "25006") return ErrorKind::denied;
  if (state.starts_with("40")) return ErrorKind::conflict;
  return ErrorKind::io;
}

class PostgresConnection final : public SqlConnection {
 public:
  PostgresConnection(std::string label, PostgresOptions options)
      : label_(std::move(label)), options_(std::move(options)) {}

  void begin(const Runtime& runtime, Access access) override {
    runtime_ = &runtime;
    const char* statements = access == Access::write ? kBeginWriting : kBeginReading;
    if (connection_) {
      try {
        send_text(statements);
        return;
      } catch (const Error& error) {
        // The server may have restarted while the connection was idle.
        if (error.kind() != ErrorKind::io || is_connected()) throw;
      }
    }
    connect();
    send_text(statements);
  }

  Result run(const std::string& sql, SqlTransaction::Parameters parameters) override {
    const std::vector<std::string> texts(parameters.begin(), parameters.end());
    std::vector<const char*> values;
    for (const std::string& text : texts) {
      if (text.find('\0') != std::string::npos) {
        fail(ErrorKind::invalid, "{} cannot hold text with a zero byte", label_);
      }
      values.push_back(text.c_str());
    }
    const Reply reply = receive(PQsendQueryParams(
        connection_.get(), with_numbered_parameters(sql).c_str(), static_cast<int>(values.size()),
        nullptr, values.data(), nullptr, nullptr, 0));
    Result result{.changed = parse_integer(PQcmdTuples(reply.get())).value_or(0)};
    for (int row = 0; row < PQntuples(reply.get()); ++row) {
      std::vector<std::string>& fields = result.rows.emplace_back();
      for (int column = 0; column < PQnfields(reply.get()); ++column) {
        fields.emplace_back(PQgetvalue(reply.get(), row, column));
      }
    }
    return result;
  }

  std::vector<std::string> columns_of(std::string_view table) override {
    std::vector<std::string> names;
    for (auto& row : run("SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?) AND "
                         "attnum > 0 AND NOT attisdropped ORDER BY attnum",
                         {table})
                         .rows) {
      names.push_back(std::move(row[0]));
    }
    return names;
  }

  void commit() override {
    // PostgreSQL would answer such a COMMIT with a rollback, and call that success.
    if (PQtransactionStatus(connection_.get()) != PQTRANS_INTRANS) {
      fail(ErrorKind::io, "cannot use {}: the transaction has failed", label_);
    }
    runtime_ = nullptr;
    try {
      send_text("COMMIT");
    } catch (const Error& error) {
      fail(ErrorKind::unknown_outcome, "a commit may or may not have landed: {}", error.what());
    }
  }

  void roll_back() noexcept override {
    if (!is_connected() || PQtransactionStatus(connection_.get()) == PQTRANS_IDLE) return;
    try {
      send_text("ROLLBACK");
    } catch (const Error&) {
      connection_.reset();
    }
  }

 private:
  bool is_connected() const { return PQstatus(connection_.get()) == CONNECTION_OK; }

  void connect() {
    std::vector<const char*> keywords;
    std::vector<const char*> values;
    for (const auto& [keyword, value] : options_) {
      keywords.push_back(keyword.c_str());
      values.push_back(value.c_str());
    }
    keywords.push_back(nullptr);
    values.push_back(nullptr);
    facts.clear();
    connection_.reset(PQconnectdbParams(keywords.data(), values.data(), /*expand_dbname=*/0));
    if (is_connected()) {
      PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
      return;
    }
    // Until there is a session, libpq gives no error codes.
    const std::string reason = first_line(PQerrorMessage(connection_.get()));
    const bool is_denied = PQconnectionNeedsPassword(connection_.get()) != 0 ||
                           reason.find("authentication failed") != std::string::npos ||
                           reason.find("pg_hba.conf") != std::string::npos;
    connection_.reset();
    fail(is_denied ? ErrorKind::denied : ErrorKind::io, "cannot connect to {}: {}", label_, reason);
  }

  void send_text(const char* statements) { receive(PQsendQuery(connection_.get(), statements)); }

  // The reply to the last of the statements that were sent.
  Reply receive(int was_sent) {
    if (was_sent == 0) give_up(first_line(PQerrorMessage(connection_.get())));
    Reply last(nullptr, PQclear);
    while (true) {
      wait_for_reply();
      Reply reply(PQgetResult(connection_.get()), PQclear);
      if (!reply) break;
      if (!last || PQresultStatus(last.get()) != PGRES_FATAL_ERROR) last = std::move(reply);
    }
    if (PQresultStatus(last.get()) != PGRES_FATAL_ERROR) return last;
    const char* state = PQresultErrorField(last.get(), PG_DIAG_SQLSTATE);
    if (state == nullptr) give_up(first_line(PQerrorMessage(connection_.get())));
    fail(kind_of_state(state), "cannot use {}: {}", label_,
         first_line(PQresultErrorField(last.get(), PG_DIAG_MESSAGE_PRIMARY)));
  }

  void wait_for_reply() {
    const auto deadline = std::chrono::steady_clock::now() + kLongestSilence;
    while (PQisBusy(connection_.get()) != 0) {
      pollfd socket{.fd = PQsocket(connection_.get()), .events = POLLIN};
      if (::poll(&socket, 1, kCancelCheckMillis) <= 0) {
        if (runtime_ != nullptr && *runtime_->cancelled) {
          connection_.reset();
          fail(ErrorKind::cancelled, "cancelled");
        }
        if (std::chrono::steady_clock::now() > deadline) give_up("the server does not answer");
      } else if (PQconsumeInput(connection_.get()) == 0) {
        give_up(first_line(PQerrorMessage(connection_.get())));
      }
    }
  }

  [[noreturn]] void give_up(const std::string& reason) {
    connection_.reset();
    fail(ErrorKind::io, "lost the connection to {}: {}", label_, reason);
  }

  std::string label_;
  PostgresOptions options_;
  const Runtime* runtime_ = nullptr;  // null while waiting cannot be cancelled
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
};

}  // namespace

std::shared_ptr<SqlPool> postgres_pool(const std::string& label, const PostgresOptions& options) {
  PostgresOptions all{{"connect_timeout", "5"},
                      {"keepalives_idle", "30"},
                      {"tcp_user_timeout", "30000"},
                      {"fallback_application_name", "limno"}};
  all.insert(all.end(), options.begin(), options.end());
  all.emplace_back("client_encoding", "UTF8");
  return std::make_shared<SqlPool>(
      [label, all] { return std::make_unique<PostgresConnection>(label, all); });
}

}  // namespace limno
