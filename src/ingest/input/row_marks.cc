#include "ingest/input/row_marks.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "ingest/input/datum.h"

namespace limno::ingest {
namespace {

constexpr std::string_view kChangeType = "_change_type";

constexpr auto kUpserts =
    std::to_array<std::string_view>({"u", "c", "i", "r", "insert", "update", "create", "read",
                                     "upsert", "update_postimage", "+i", "+u"});
constexpr auto kRemovals =
    std::to_array<std::string_view>({"d", "delete", "update_preimage", "-d", "-u"});

}  // namespace

RowMarks::RowMarks(const InputOptions& options, const Schema& table)
    : op_column_(strip(options.op_column)),
      // A table that has the column is a log of changes, and keeps them as rows.
      reads_feeds_(op_column_.empty() ? !index_of(table.fields, kChangeType)
                                      : same_name(op_column_, kChangeType)) {
  if (op_column_.empty() && !options.op_column.empty()) {
    fail(ErrorKind::invalid, "the name after --op-column is blank");
  }
}

RowMarks::Role RowMarks::role_of(std::string_view column) const {
  column = strip(column);
  if (!reads_feeds_) {
    const bool marks = column.size() == op_column_.size() && !column.empty() &&
                       equal_ignoring_case(column, op_column_);
    return marks ? Role::operation : Role::stored;
  }
  if (!column.starts_with('_')) return Role::stored;
  if (equal_ignoring_case(column, kChangeType)) return Role::change_type;
  if (equal_ignoring_case(column, "_commit_version")) return Role::commit_version;
  return equal_ignoring_case(column, "_commit_timestamp") ? Role::commit_timestamp : Role::stored;
}

Action action_of(std::string_view mark, std::string_view column) {
  const std::string word = to_lower(strip(mark));
  if (std::ranges::find(kUpserts, word) != kUpserts.end()) return Action::upsert;
  if (std::ranges::find(kRemovals, word) != kRemovals.end()) return Action::remove;
  throw BadRecord(shown(mark) + " is not an operation such as c, r, u, d, insert, update or delete",
                  column);
}

}  // namespace limno::ingest
