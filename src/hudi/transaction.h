#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hudi/heartbeat.h"
#include "hudi/metadata/update.h"
#include "hudi/table_lock.h"

namespace limno::hudi {

// Whether whoever began a pending instant has stopped working on it. In a bucket, one who holds the
// `lock` also goes by the store's clock, which is the one that dates heartbeats.
bool has_failed(const TableState& table, const Instant& instant, const TableLock* lock = nullptr);
bool has_markers(const TableState& table, const std::string& time);
// Removes an instant's markers and heartbeat.
void remove_traces(const TableState& table, const std::string& time);
// Removes those that writers left who died just before their instants began, or just after they
// ended. It takes the lock if there are any.
void remove_stray_traces(const TableState& table);

// One instant on its way from requested to completed, with a heartbeat. Dropped before that, a
// write or a clustering takes its files and its instant away, and any other service leaves its plan
// for the next to try.
//
// Other processes may join it as guests, to write new file groups. Readers take every file that
// bears a completed instant's time, so the owner must know of them all, even of one that a guest
// finishes after the commit. Hence a guest starts a file only if the instant is still open once the
// marker is there, and the owner closes it before it lists the markers.
class Transaction {
 public:
  // Requests a new instant.
  Transaction(const TableLock& lock, TablePtr table, std::string action,
              std::string_view plan = {});
  // Takes over a service that has failed.
  Transaction(const TableLock& lock, TablePtr table, const Instant& instant);
  // Joins an instant as a guest. Dropped before leave(), it takes its own files away.
  Transaction(TablePtr table, std::string time);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  const std::string& time() const { return time_; }

  bool is_guest() const { return !heartbeat_; }

  void admit_guests();
  // Admits no more files, and removes the guests' that are not among `kept`. Returns their groups,
  // which the commit must replace: some may yet appear.
  std::set<GroupId> dismiss_guests(std::span<const WriteStat> kept);
  // For a guest whose files are finished. Fails with `conflict` if they came too late.
  void leave();

  // These write the file's marker and return its name. A cube becomes part of the write token.
  // Thread-safe.
  std::string new_base_file(const GroupId& group, bool is_new_group, const std::string& cube = {});
  std::string new_log_file(const GroupId& group, const std::string& instant, int64_t version);

  // Fails with `conflict` if another writer has given this instant up for dead.
  void check_alive(const TableLock& lock, const TableState& now) const;
  // `now` was loaded under `lock`. After `unknown_outcome`, nothing is taken away. If `seal`
  // is set, it runs next, and the commit stands or falls with it.
  void complete(const TableLock& lock, const TableState& now, std::string_view content,
                const metadata::Update& update, const std::function<void()>& seal = {});
  void complete(const TableLock& lock, const TableState& now, const Commit& commit,
                const std::function<void()>& seal = {});

 private:
  void start_heartbeat();
  void mark_inflight(std::string_view content);
  std::string path_in(State state) const;
  void mark_partition(const std::string& partition) const;
  std::string mark(const GroupId& group, std::string name, std::string_view kind);
  std::string door_path() const;
  void check_open() const;
  void abandon() noexcept;

  TablePtr table_;
  std::string action_;
  std::string time_;
  std::optional<Heartbeat> heartbeat_;
  bool may_have_completed_ = false;
  TablePtr updated_;  // the state whose metadata table may have this instant
  bool has_guests_ = false;

  std::mutex mutex_;
  std::set<std::string> partitions_;
  std::vector<std::string> files_;
};

}  // namespace limno::hudi
