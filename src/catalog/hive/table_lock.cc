#include "catalog/hive/table_lock.h"

#include <utility>

#include "base/format.h"
#include "base/ids.h"
#include "base/repeat.h"
#include "base/retry.h"
#include "catalog/host_name.h"

namespace limno::hive {
namespace {

constexpr int32_t kExclusive = 3;
constexpr int32_t kTableLevel = 2;
constexpr int32_t kNoTransaction = 6;
constexpr int64_t kAcquired = 1;
constexpr int64_t kWaiting = 2;

// The metastore's default patience is five minutes.
constexpr std::chrono::seconds kHeartbeatInterval{30};

// The fields of an element of show_locks()'s answer.
enum ShownLock : int16_t { kId = 1, kState = 5, kUser = 10, kHost = 11, kAgent = 13 };

}  // namespace

TableLock::TableLock(Client& client, std::string database, std::string table,
                     std::chrono::milliseconds timeout, const TimedOut& timed_out)
    : client_(client), database_(std::move(database)), table_(std::move(table)) {
  const int64_t state = request();
  try {
    wait(state, timeout, timed_out);
  } catch (...) {
    release();
    throw;
  }
  heartbeats_ = repeat_every(kHeartbeatInterval, [this] { return is_held(); });
}

TableLock::~TableLock() {
  heartbeats_ = {};
  if (releases_) release();
}

bool TableLock::is_held() const {
  return client_.call("heartbeat", {{1, id_argument()}}).exception == 0;
}

int64_t TableLock::request() {
  const std::string agent = "limno-" + random_uuid();
  const Thrift component = Thrift::structure({{1, Thrift::i32(kExclusive)},
                                              {2, Thrift::i32(kTableLevel)},
                                              {3, Thrift::string(database_)},
                                              {4, Thrift::string(table_)},
                                              {6, Thrift::i32(kNoTransaction)}});
  const Thrift request = Thrift::structure({{1, Thrift::structures({component})},
                                            {3, Thrift::string(client_.user())},
                                            {4, Thrift::string(host_name())},
                                            {5, Thrift::string(agent)}});
  try {
    const Reply reply = client_.call_once("lock", {{1, request}});
    if (reply.exception != 0) client_.fail_with(ErrorKind::io, "lock " + table_, reply);
    id_ = reply.value[1].number();
    return reply.value[2].number();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unknown_outcome) throw;
    // A second request would wait behind the first.
    const Thrift locks = locks_on_table();
    for (const Thrift& lock : locks.items()) {
      if (lock[kAgent].text() != agent) continue;
      id_ = lock[kId].number();
      return lock[kState].number();
    }
    fail(ErrorKind::io, "{}", error.what());
  }
}

int64_t TableLock::poll() const {
  const Reply reply = client_.call("check_lock", {{1, id_argument()}});
  if (reply.exception != 0) client_.fail_with(ErrorKind::io, "lock " + table_, reply);
  return reply.value[2].number();
}

void TableLock::wait(int64_t state, std::chrono::milliseconds timeout,
                     const TimedOut& timed_out) const {
  const CatalogSettings& settings = client_.settings();
  // Locks are granted in order, so whoever sleeps long holds up all behind.
  Backoff backoff({.retries = INT64_MAX,
                   .min_wait = std::chrono::milliseconds(20),
                   .max_wait = std::chrono::milliseconds(500),
                   .total_timeout = timeout});
  for (; state == kWaiting; state = poll()) {
    settings.runtime->check_cancelled();
    if (backoff.wait()) continue;
    const Thrift other = granted_lock();
    const std::string holder =
        other.is_present() ? formatted("{} on {}", other[kUser].text(), other[kHost].text()) : "";
    if (timed_out) timed_out(holder);
    fail(ErrorKind::io, "timed out after {} ms waiting for the Hive Metastore's lock on {}.{}.{}{}",
         timeout.count(), settings.name, database_, table_,
         holder.empty() ? ""
                        : formatted(", which {} holds as lock {}", holder, other[kId].number()));
  }
  if (state != kAcquired) {
    fail(ErrorKind::io, "the Hive Metastore refused the lock on {}.{}", database_, table_);
  }
}

Thrift TableLock::locks_on_table() const {
  const Thrift request =
      Thrift::structure({{1, Thrift::string(database_)}, {2, Thrift::string(table_)}});
  return client_.call("show_locks", {{1, request}}).value[1];
}

Thrift TableLock::granted_lock() const {
  const Thrift locks = locks_on_table();
  for (const Thrift& lock : locks.items()) {
    if (lock[kState].number() == kAcquired) return lock;
  }
  return {};
}

Thrift TableLock::id_argument() const {
  return Thrift::structure({{1, Thrift::i64(id_)}});
}

void TableLock::release() const noexcept {
  try {
    client_.call("unlock", {{1, id_argument()}});
  } catch (const std::exception&) {
    // The metastore ends it when its heartbeats stop.
  }
}

}  // namespace limno::hive
