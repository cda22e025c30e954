#include "advise/history.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "base/time.h"
#include "catalog/stream_tables.h"

namespace limno::advise {
namespace {

constexpr size_t kCommitsListed = 200;
constexpr size_t kCommitsRead = 10;

struct Counts {
  int64_t inserts = 0;
  int64_t updates = 0;
  int64_t deletes = 0;
};

// Nothing if the table can no longer tell.
std::optional<Counts> count_changes(Scratch& scratch, const Source& source, int64_t version) {
  try {
    const std::vector<std::string> counts = scratch.texts(
        formatted("SELECT [count(*) FILTER (_change_type = 'insert'),"
                  " count(*) FILTER (_change_type = 'update_postimage'),"
                  " count(*) FILTER (_change_type = 'delete')] FROM table_changes({0}, {1}, {1})",
                  quote(sql_name(source.table), '\''), version));
    const auto at = [&](size_t index) { return parse_integer(counts.at(index)).value(); };
    return Counts{at(0), at(1), at(2)};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::unsupported) throw;
    return std::nullopt;
  }
}

}  // namespace

std::vector<CommitSummary> row_commits(const TableFormat& table) {
  const auto history = table.history();
  if (!history) return {};
  std::vector<CommitSummary> commits = history->recent_commits(kCommitsListed);
  std::erase_if(commits, [](const CommitSummary& commit) { return !commit.changes_rows; });
  return commits;
}

std::optional<double> usual_gap_seconds(std::span<const CommitSummary> commits) {
  // A script that fills a new table says nothing of its pace.
  constexpr int64_t kLeastSpan = 60 * kMicrosPerSecond;
  if (commits.size() < 3 || commits.back().time - commits.front().time < kLeastSpan) {
    return std::nullopt;
  }
  std::vector<int64_t> gaps;
  for (size_t i = 1; i < commits.size(); ++i) {
    gaps.push_back(std::max<int64_t>(commits[i].time - commits[i - 1].time, 0));
  }
  std::ranges::sort(gaps);
  return static_cast<double>(gaps[gaps.size() / 2]) / kMicrosPerSecond;
}

std::optional<double> read_update_share(Scratch& scratch, std::span<const int64_t> versions,
                                        Source& source) {
  const auto table = scratch.backend().catalogs().open_table(source.table);
  const bool has_key = !key_of(table->definition()).columns.empty();
  int64_t old_rows = 0;
  int64_t changes = 0;
  for (const int64_t version :
       versions.last(std::min(versions.size(), kCommitsRead)) | std::views::reverse) {
    const std::optional<Counts> counts = count_changes(scratch, source, version);
    if (!counts) break;
    source.commits.insert(source.commits.begin(), version);
    old_rows += counts->updates + counts->deletes;
    // With nothing to pair rows by, an update shows as a delete and an insert.
    changes += has_key || counts->updates > 0 ? counts->inserts + counts->updates + counts->deletes
                                              : std::max(counts->inserts, counts->deletes);
  }
  source.only_appends = old_rows == 0;
  if (changes == 0) return std::nullopt;
  return static_cast<double>(old_rows) / static_cast<double>(changes);
}

std::string changes_since(const Source& source, int64_t first) {
  return formatted("table_changes({}, {})", quote(sql_name(source.table), '\''), first);
}

}  // namespace limno::advise
