#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <thread>

#include "catalog/hive/hive_client.h"

namespace limno::hive {

// The metastore's exclusive lock on one table, as Iceberg's and Hudi's Java writers take it. It is
// kept alive by heartbeats, and given up when this is destroyed.
class TableLock {
 public:
  // Throws, and is told who holds the lock, if anyone still does.
  using TimedOut = std::function<void(const std::string& holder)>;

  // Waits for its turn; after `timeout` the error names the holder. The client must outlive this.
  TableLock(Client& client, std::string database, std::string table,
            std::chrono::milliseconds timeout, const TimedOut& timed_out = {});
  ~TableLock();
  TableLock(const TableLock&) = delete;
  TableLock& operator=(const TableLock&) = delete;

  // Asks the metastore, which ends a lock whose holder has been silent for too long. If it has not,
  // that time starts anew.
  bool is_held() const;
  // The destructor then only stops the heartbeats.
  void leave_to_expire() { releases_ = false; }

 private:
  // Each returns the lock's state.
  int64_t request();
  int64_t poll() const;

  void wait(int64_t state, std::chrono::milliseconds timeout, const TimedOut& timed_out) const;
  Thrift locks_on_table() const;
  // Absent if no one holds it.
  Thrift granted_lock() const;
  Thrift id_argument() const;
  void release() const noexcept;

  Client& client_;
  std::string database_;
  std::string table_;
  int64_t id_ = 0;
  bool releases_ = true;
  std::jthread heartbeats_;
};

}  // namespace limno::hive
