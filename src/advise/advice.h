#pragma once

#include <optional>
#include <string>
#include <vector>

#include "advise/design.h"

// All that `limno advise` says.
namespace limno::advise {

// One format in one write mode.
struct Option {
  Variant variant;
  std::vector<Reason> obstacles;  // empty if it fits the workload
  Design design;
};

struct Recommendation {
  size_t option = 0;
  Decision format;
  Decision mode;
  std::vector<Decision> upkeep;  // each choice is a shell command
  std::string create_table;
  std::string copy_rows;  // from the table that exists; empty if none does
  std::vector<std::string> notes;
};

struct Figures {
  double load_seconds = 0;
  int64_t load_bytes = 0;
  // Of all the commits after the load.
  double write_seconds = 0;
  int64_t write_bytes = 0;
  double scan_seconds = 0;
  std::optional<double> lookup_seconds;
  std::string refusal;  // if it is not empty, the format declined the sample and the rest is void
};

struct SampleSummary {
  int64_t source_rows = 0;
  int64_t loaded_rows = 0;
  int64_t final_rows = 0;
  int64_t commits = 0;
  int64_t changes = 0;
  // Where the changes come from. Assumed ones are made up from the rows.
  Origin origin = Origin::assumed;
};

struct Measurement {
  SampleSummary sample;
  std::vector<std::string> lookup_columns;
  std::vector<Figures> figures;  // one for each option
};

struct Advice {
  Workload workload;
  std::vector<Option> options;  // each format in each mode
  Recommendation recommendation;
  std::optional<Measurement> measurement;

  const Option& chosen() const { return options[recommendation.option]; }
};

// Changes no table. It is an error, which gives each option's obstacle, if none fits.
Advice make_advice(sql::Session& session, const Request& request);

// Replays a sample on each option. One that then gives a wrong answer is an `internal` error.
Measurement measure(Scratch& scratch, const Workload& workload, const std::vector<Option>& options,
                    int64_t sample_rows);

// Control characters in names are escaped.
std::string advice_as_text(const Advice& advice);
std::string advice_as_json(const Advice& advice);

std::string_view name_of(Mode mode);
std::string_view name_of(Queries queries);
std::string_view name_of(Origin origin);
std::string_view name_of(Basis basis);
// "iceberg merge-on-read"
std::string name_of(const Variant& variant);
// "40 ms", "1.5 h"
std::string format_seconds(double seconds);
// "12.5%"
std::string format_share(double share);

}  // namespace limno::advise
