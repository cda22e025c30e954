#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "advise/workload.h"
#include "model/table_history.h"

// What a table's latest commits say of how it is written.
namespace limno::advise {

// Those that changed rows, oldest first.
std::vector<CommitSummary> row_commits(const TableFormat& table);

// The median. Nothing for fewer than three commits.
std::optional<double> usual_gap_seconds(std::span<const CommitSummary> commits);

// Reads the changes of the last few `versions`, as far back as they have not expired, and notes
// those commits in `source`. Nothing if there is no change among them.
std::optional<double> read_update_share(Scratch& scratch, std::span<const int64_t> versions,
                                        Source& source);

// A FROM item that gives the changes from `first` on, with the table's present columns.
std::string changes_since(const Source& source, int64_t first);
// A condition on its rows.
constexpr std::string_view kIsOldRow = "_change_type IN ('delete', 'update_preimage')";

}  // namespace limno::advise
