#include <set>

#include "base/format.h"
#include "base/text.h"
#include "base/time.h"
#include "catalog/mirrors.h"
#include "maintain/compaction.h"
#include "maintain/expiry.h"
#include "maintain/figures.h"
#include "maintain/policy.h"
#include "model/mirror_role.h"

namespace limno {
namespace {

using Kind = MaintenanceStep::Kind;

// For a stream.
constexpr int64_t kCommitsPerLook = 5;
constexpr int64_t kCommitsPerExpiry = 50;
constexpr int64_t kMostVersions = 100;
// Each conversion reads the table's keys, so it waits for so many files.
constexpr int64_t kEqualityFiles = 10;
// Merging logs rewrites their base file, so few small ones wait for more.
constexpr int64_t kLogsForAFile = 50;

std::string describe_outcome(const RewriteResult& result, bool dry_run) {
  std::vector<std::string> parts;
  if (result.rewritten_data_files > 0) {
    parts.push_back(formatted("{} {} ({}) as {}", dry_run ? "rewrite" : "rewrote",
                              count_of(result.rewritten_data_files, "data file"),
                              format_bytes(result.rewritten_bytes), result.added_data_files));
  }
  if (result.removed_delete_files > 0) {
    const std::string removed = count_of(result.removed_delete_files, "delete file");
    parts.push_back(result.added_delete_files > 0
                        ? formatted("{} {} with {}", dry_run ? "replace" : "replaced", removed,
                                    result.added_delete_files)
                        : formatted("{} {}", dry_run ? "drop" : "dropped", removed));
  }
  return parts.empty() ? "" : (dry_run ? "would " : "") + join(parts, " and ");
}

// One look at one table.
class Round {
 public:
  Round(const Runtime& runtime, QueryEngine& engine, const Maintainer::Options& options,
        TableFormat& table)
      : runtime_(runtime),
        engine_(engine),
        options_(options),
        table_(table),
        name_(options.table.empty() ? table.name() : options.table) {}

  // Each step changes the figures, and is taken at most once.
  void rewrite(bool is_repeated) {
    if (mirror_role(table_.definition().properties)) return;
    std::set<Kind> taken;
    for (bool has_changed = true; has_changed;) {
      has_changed = false;
      const TableHealth health = measure_health(runtime_, table_, {.versions = false});
      for (const MaintenanceStep& step : needed_steps(health, name_)) {
        const bool can_wait = step.kind == Kind::convert_equality_deletes && is_repeated &&
                              health.equality_deletes.files < kEqualityFiles;
        if (can_wait || !taken.insert(step.kind).second) continue;
        has_changed = report(step, take(step, is_repeated)) && !options_.dry_run;
        if (has_changed) break;
      }
    }
  }

  void expire(const Retention& retention) {
    const Freed freed = expire_versions(runtime_, table_, retention, {.dry_run = options_.dry_run});
    report({Kind::expire_versions, "old versions are past its retention",
            call_statement("expire_snapshots", name_)},
           freed);
  }

  void seek_orphans() {
    report({Kind::remove_orphans, "no version uses some old files",
            call_statement("remove_orphan_files", name_)},
           remove_orphans(runtime_, table_, {}, {.dry_run = options_.dry_run}));
  }

  // A table that says that others use its files is never due a deletion.
  // Nor is a former owner that cannot be a mirror in place, which stays as it was.
  bool may_delete() const {
    const std::optional<MirrorRole> role = mirror_role(table_.definition().properties);
    if (role && role->borrows_files() && !formats::mirrors_in_place(table_.format_name())) {
      return false;
    }
    const auto upkeep = table_.upkeep();
    return upkeep && !upkeep->shares_files();
  }

  std::vector<StepOutcome> outcomes() && { return std::move(outcomes_); }

 private:
  // What it did; empty if it found nothing to do after all.
  std::string take(const MaintenanceStep& step, bool is_repeated) {
    const Kind kind = step.kind;
    const bool dry_run = options_.dry_run;
    if (kind == Kind::convert_equality_deletes) {
      return describe_outcome(convert_equality_deletes(runtime_, table_, {.dry_run = dry_run}),
                              dry_run);
    }
    if (kind == Kind::rewrite_position_deletes) {
      return describe_outcome(rewrite_position_deletes(runtime_, table_, {.dry_run = dry_run}),
                              dry_run);
    }
    if (kind == Kind::compact) {
      CompactionOptions options{
          .delete_files = step.delete_files, .size_tiered = is_repeated, .dry_run = dry_run};
      if (is_repeated && step.delete_files) options.delete_files = kLogsForAFile;
      return describe_outcome(compact(runtime_, engine_, table_, options), dry_run);
    }
    const ManifestRewrite result = rewrite_manifests(table_, std::nullopt, dry_run);
    if (result.rewritten == 0) return {};
    return formatted("{} {} as {}", dry_run ? "would rewrite" : "rewrote",
                     count_of(result.rewritten, "manifest"), result.added);
  }

  bool report(const MaintenanceStep& step, std::string result) {
    if (result.empty()) return false;
    outcomes_.push_back({step, std::move(result)});
    if (options_.on_step) options_.on_step(outcomes_.back());
    return true;
  }

  void report(const MaintenanceStep& step, const Freed& freed) {
    if (!freed.empty()) report(step, limno::describe(freed, options_.dry_run));
  }

  const Runtime& runtime_;
  QueryEngine& engine_;
  const Maintainer::Options& options_;
  TableFormat& table_;
  std::string name_;
  std::vector<StepOutcome> outcomes_;
};

}  // namespace

Maintainer::Maintainer(const Runtime& runtime, QueryEngine& engine, Options options)
    : runtime_(runtime), engine_(engine), options_(std::move(options)) {}

std::vector<StepOutcome> Maintainer::run(TableFormat& table) {
  Round round(runtime_, engine_, options_, table);
  round.rewrite(std::exchange(has_run_, true));
  if (round.may_delete()) {
    round.expire({});
    if (is_time_to_seek_orphans()) round.seek_orphans();
  }
  return std::move(round).outcomes();
}

std::vector<StepOutcome> Maintainer::after_commit(TableFormat& table) {
  const int64_t before = commits_++;
  if (before % kCommitsPerLook != 0) return {};
  if (before == 0) orphans_sought_millis_ = now_millis();
  Round round(runtime_, engine_, options_, table);
  round.rewrite(true);
  if (before % kCommitsPerExpiry == 0 && round.may_delete()) {
    round.expire({.most_versions = kMostVersions});
    if (is_time_to_seek_orphans()) round.seek_orphans();
  }
  return std::move(round).outcomes();
}

// The search lists every file, and orphans are rare.
bool Maintainer::is_time_to_seek_orphans() {
  if (now_millis() - orphans_sought_millis_ < kDayMillis) return false;
  orphans_sought_millis_ = now_millis();
  return true;
}

}  // namespace limno
