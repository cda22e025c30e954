#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "maintain/health.h"

// Which upkeep a table is due, and doing it.
namespace limno {

struct MaintenanceStep {
  enum class Kind : uint8_t {
    compact,
    convert_equality_deletes,
    rewrite_position_deletes,
    rewrite_manifests,
    expire_versions,
    remove_orphans,
    vacuum,  // the last two as one
  };

  Kind kind = Kind::compact;
  std::string reason;  // "12 small files can be joined"
  std::string sql;     // one statement, with no semicolon
  // For compaction: a file that so many delete files or logs apply to is rewritten too.
  std::optional<int64_t> delete_files;
};

// `more` is the arguments after the table, each after a comma.
std::string call_statement(std::string_view procedure, const std::string& table,
                           std::string_view more = {});

// The steps that the figures call for, in the order to take them. `table` is a name or a path, as
// the user would give it to a procedure. Freeing storage is advised only if `health.reclaimable`
// was measured.
std::vector<MaintenanceStep> needed_steps(const TableHealth& health, const std::string& table);

struct StepOutcome {
  MaintenanceStep step;
  std::string result;  // "rewrote 12 files as 1"
};

// Looks after one table over time. Its steps commit through the TableFormat that it is given, on
// which no write may be pending. A step that fails is an error, and the earlier ones stay done.
class Maintainer {
 public:
  struct Options {
    std::string table;  // as for needed_steps(); the table's own name if empty
    bool dry_run = false;
    std::function<void(const StepOutcome&)> on_step;  // called after each; may be unset
  };

  // The runtime and the engine must outlive it.
  Maintainer(const Runtime& runtime, QueryEngine& engine, Options options);

  // Measures the table and takes the steps that are due, within the table's own retention. Returns
  // those that did something. From the second call on, it joins small files only with others of
  // about their size.
  std::vector<StepOutcome> run(TableFormat& table);

  // The same for a stream, to be called after each of its commits. It looks at the table only every
  // few calls, so that it is cheap. It bounds the history of a table that
  // sets no retention of its own.
  std::vector<StepOutcome> after_commit(TableFormat& table);

 private:
  bool is_time_to_seek_orphans();

  const Runtime& runtime_;
  QueryEngine& engine_;
  Options options_;
  int64_t commits_ = 0;
  bool has_run_ = false;
  int64_t orphans_sought_millis_ = 0;
};

}  // namespace limno
