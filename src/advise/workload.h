#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "advise/engines.h"
#include "advise/scratch.h"

namespace limno::advise {

enum class Queries : uint8_t { scan, range, lookup };
enum class Mode : uint8_t { copy_on_write, merge_on_read };

// What the user said. Whatever is empty is found out or assumed.
struct Request {
  std::string table;    // one that exists, or the name for a new one
  std::string columns;  // as in CREATE TABLE
  std::vector<std::string> data;
  std::vector<std::string> changes;  // each is a commit
  std::string op_column;

  std::vector<const Engine*> readers;
  std::vector<const Engine*> writers;
  std::optional<double> update_share;
  std::optional<double> latency_seconds;
  std::optional<Queries> queries;
  std::vector<std::string> key;
  std::vector<std::string> filters;
  std::string catalog;  // a `type` of limno.toml, or "path"
  std::optional<int64_t> bytes;

  std::string format;
  std::optional<Mode> mode;
  bool measures = false;
  int64_t sample_rows = 1'000'000;

  std::optional<std::filesystem::path> config;
  // Tells the user of something that is no error, in one line.
  std::function<void(const std::string&)> notify = [](const std::string&) {};
};

enum class Origin : uint8_t { assumed, given, table, history, files, name };

template <typename T>
struct Known {
  T value{};
  Origin origin = Origin::assumed;
};

// The user's own rows: their table, or a scratch one that holds their files.
struct Source {
  TableAddress table;
  bool is_scratch = false;
  // The latest commits that changed rows and can still be read, oldest first, without the load.
  std::vector<int64_t> commits;
  bool only_appends = true;  // of those
};

struct Workload {
  std::vector<const Engine*> readers;
  std::vector<const Engine*> writers;
  // Of the changes, the share that update or delete a row.
  Known<double> update_share;
  Known<double> latency_seconds{86400};  // between commits
  Known<Queries> queries;
  Known<std::vector<std::string>> key;  // these and the filters are top-level columns
  Known<std::vector<std::string>> filters;
  Known<std::string> catalog;
  Known<int64_t> bytes{int64_t{10} << 30};

  Schema schema;  // with no identifier fields
  std::vector<Constraint> constraints;
  std::vector<std::string> order_by;  // decides between the versions of a key

  std::optional<Source> source;
  std::string current_format;  // empty unless the table exists
  Mode current_mode = Mode::copy_on_write;
  std::string current_partitioning;  // as SQL
  TableAddress target;               // the table to create, whose name is free
  std::string location;              // for it, where its catalog would choose none
  std::vector<std::string> notes;

  bool has_updates() const { return update_share.value > 0; }
  bool is_written_by(std::string_view engine) const;
  bool is_used_by(std::string_view engine) const;
};

// Changes nothing outside the scratch folder.
Workload find_workload(Scratch& scratch, const Request& request);

}  // namespace limno::advise
