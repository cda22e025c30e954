#pragma once

#include <string>
#include <vector>

#include "advise/advice.h"

namespace limno::advise {

// Temporary tables of the session. The first has the columns `step`, which is 0 for the load, and
// `gone`, for a row that its step deletes, and then the sample's own. The second has the rows that
// the steps leave.
constexpr std::string_view kStepsTable = "limno_advise_steps";
constexpr std::string_view kExpectedTable = "limno_advise_expected";

// Some of a workload's rows, and the commits that change them.
struct Sample {
  // As the user's, but with names and types that every format can hold, and too small to partition.
  Workload workload;
  std::string columns;             // their names, with commas
  std::vector<std::string> steps;  // the numbers of those after the load that hold a change
  bool only_appends = false;
  SampleSummary summary;
};

// Of about `most_rows` rows, picked by a hash of the key so that each keeps all its changes.
Sample take_sample(Scratch& scratch, const Workload& workload, int64_t most_rows);

// "a.k = b.k AND ..."
std::string same_key(const Workload& workload, std::string_view left, std::string_view right);

}  // namespace limno::advise
