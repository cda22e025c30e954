#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "hudi/actions.h"
#include "hudi/table_config.h"

namespace limno::hudi {

enum class State : uint8_t { requested, inflight, completed };

// One action, in the furthest state that it has reached.
struct Instant {
  std::string time;
  std::string action;  // in that state: a compaction completes as a commit
  State state = State::requested;
  std::string completion_time;
  // Names in the timeline's directory; empty for a state that has no file, and in the archive.
  std::string requested_file;
  std::string inflight_file;
  std::string completed_file;
  // Set for a completed write, and only then.
  std::shared_ptr<const Commit> commit;

  bool is_pending() const { return state != State::completed; }
  // Whether it makes data files.
  bool is_write() const;
};

std::string instant_file_name(const std::string& time, const std::string& action, State state,
                              const std::string& completion_time = {});

// A table's properties and active timeline at one moment. Immutable.
class TableState : public std::enable_shared_from_this<TableState> {
 public:
  // Null if there is no table. What an `earlier` state of it has read is not read again.
  static std::shared_ptr<const TableState> load(const TableDirectory& directory,
                                                const TableState* earlier = nullptr);
  // The timeline that is there, if any, under properties that are not stored yet.
  static std::shared_ptr<const TableState> load_as(const TableDirectory& directory,
                                                   TableConfig config,
                                                   const TableState* earlier = nullptr);

  const TableDirectory& directory() const { return directory_; }
  const Runtime& runtime() const { return *directory_.runtime; }
  ObjectStore& store() const { return *directory_.store; }
  const TableConfig& config() const { return config_; }
  std::string timeline_path(std::string_view name = {}) const;
  std::string archive_path(std::string_view name = {}) const;

  // The newest history of columns that Hudi's schema-on-read has written; empty if there is none.
  const std::string& schema_history_path() const { return schema_history_path_; }

  // By time.
  const std::vector<Instant>& instants() const { return instants_; }
  // The completed writes among them.
  const std::vector<Instant>& commits() const { return commits_; }
  // Null if it is not in the active timeline. A savepoint, which shares a commit's time, is not
  // found.
  const Instant* find(const std::string& time) const;
  // Every write before this time has been archived or savepointed, and so was committed.
  const std::string& start() const { return start_; }
  bool is_committed(const std::string& time) const;
  // A time after every one in the timeline: now, unless clocks disagree.
  std::string next_time() const;

  // The plan that a pending instant was requested with.
  std::string read_plan(const Instant& instant) const;
  // The groups that a pending compaction or clustering will rewrite; none for other instants.
  std::set<GroupId> planned_groups(const Instant& instant) const;

  // The state of its metadata table that was loaded last, for this state or one that it was
  // reloaded from; null if none was.
  std::shared_ptr<const TableState> metadata_seen() const;
  void note_metadata(std::shared_ptr<const TableState> state) const;

 private:
  struct Seen {
    std::mutex mutex;
    std::shared_ptr<const TableState> state;
  };

  // `alongside` runs after the listing that is kept.
  void read_timeline(const TableState* earlier, const std::function<void()>& alongside);
  void read_commits(std::vector<Instant> listed, const TableState* earlier);

  TableDirectory directory_;
  TableConfig config_;
  std::vector<Instant> instants_;
  std::vector<Instant> commits_;
  std::string start_;
  std::string schema_history_path_;
  std::shared_ptr<Seen> metadata_ = std::make_shared<Seen>();
};

using TablePtr = std::shared_ptr<const TableState>;

// The table as it is now. It is an error if it has gone.
TablePtr reload(const TableState& table);

// Java takes a table without these for a damaged one.
void make_usual_directories(const TableState& table);

}  // namespace limno::hudi
