#include <map>

#include "base/format.h"
#include "base/text.h"
#include "convert/convert.h"
#include "maintain/figures.h"

namespace limno::convert {
namespace {

std::string rewrites_of(const Outcome& outcome, bool dry_run) {
  std::string text;
  std::map<std::string, int64_t> counts;
  for (const auto& [path, reason] : outcome.rewritten) {
    if (dry_run) text += formatted("would rewrite {}: {}\n", path, reason);
    ++counts[reason];
  }
  if (dry_run) return text;
  for (const auto& [reason, count] : counts) {
    text += formatted("rewrote {}: {}\n", count_of(count, "file"), reason);
  }
  return text;
}

std::string summary_of(const Outcome& outcome, bool dry_run) {
  if (!outcome.commits) return "up to date";
  std::vector<std::string> parts;
  const auto add = [&](int64_t count, const char* will, const char* did) {
    if (count > 0)
      parts.push_back(formatted("{} {}", dry_run ? will : did, count_of(count, "file")));
  };
  add(outcome.shared, "share", "shared");
  add(outcome.copied, "copy", "copied");
  add(outcome.masked, "mask", "masked");
  add(std::ssize(outcome.rewritten), "rewrite", "rewrote");
  add(outcome.removed, "drop", "dropped");
  if (parts.empty()) parts.emplace_back(dry_run ? "write its metadata" : "wrote its metadata");
  std::string text = (dry_run ? "would " : "") + join(parts, ", ");
  if (outcome.unchanged > 0)
    text += formatted("; {} unchanged", count_of(outcome.unchanged, "file"));
  return text;
}

}  // namespace

std::string describe(const Request& request, const Outcome& outcome) {
  const std::string name = request.format + "." + quote(outcome.location, '`');
  if (outcome.was_owner) return name + " is the owner already\n";
  std::string text = rewrites_of(outcome, request.dry_run);
  for (const std::string& part : outcome.left_out) text += "not carried over: " + part + "\n";
  text += formatted("{}: {}\n", name, summary_of(outcome, request.dry_run));
  if (!request.dry_run) {
    text += formatted("both have {}; checksums agree on the {} not checked before\n",
                      count_of(outcome.rows, "row"), outcome.checked_rows);
  }
  if (request.takes_ownership) {
    text += name + (request.dry_run ? " would become the owner\n" : " is now the owner\n");
  }
  if (outcome.names_former_owner && !request.dry_run) {
    const std::string former = request.table.to_string();
    text += formatted(
        "{} is now read-only, and will not show new rows. To give its name to the owner:\n"
        "  DROP TABLE {} PURGE; CALL system.register_table({}, {})\n",
        former, former, quote(former, '\''), quote(outcome.location, '\''));
  }
  return text;
}

}  // namespace limno::convert
