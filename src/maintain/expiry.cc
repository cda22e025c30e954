#include "maintain/expiry.h"

#include <algorithm>

#include "base/error_context.h"
#include "base/format.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/time.h"
#include "catalog/formats.h"
#include "maintain/figures.h"
#include "maintain/sweeping_store.h"
#include "model/mirror_files.h"
#include "storage/drafts.h"

namespace limno {
namespace {

constexpr int64_t kOrphanAgeMillis = 3 * kDayMillis;
// A write's files are orphans until it commits, and is taken to commit within this time.
constexpr int64_t kShortestSafeMillis = kDayMillis;

std::shared_ptr<StorageUpkeep> upkeep_of(TableFormat& table) {
  if (auto upkeep = table.upkeep()) return upkeep;
  fail(ErrorKind::unsupported, "its format has no upkeep");
}

double hours_of(int64_t millis) {
  return static_cast<double>(millis) / kHourMillis;
}

// The directory of table metadata that a file lies in, if it does; both are relative.
std::optional<std::string> metadata_directory_of(const std::string& path) {
  std::string directory;
  for (const std::string& part : split(parent_of(path), '/')) {
    directory = join_path(directory, part);
    if (part == "_delta_log" || part == ".hoodie") return directory;
  }
  const bool is_iceberg = file_name_of(directory) == "metadata" &&
                          (path.ends_with(".metadata.json") || path.ends_with(".metadata.json.gz"));
  return is_iceberg ? std::optional(directory) : std::nullopt;
}

// One operation on one table's storage.
class Sweep {
 public:
  Sweep(const Runtime& runtime, TableFormat& table, const RemovalOptions& options)
      : runtime_(runtime),
        options_(options),
        upkeep_(upkeep_of(table)),
        rules_(upkeep_->rules()),
        store_(std::make_shared<SweepingStore>(runtime, rules_.store,
                                               absolute_location(rules_.location))),
        role_(mirror_role(table.definition().properties)),
        remover_(runtime, only_own_files(store_, rules_.location, table.format_name(), role_),
                 rules_.location, options.dry_run, options.on_removed) {
    // A mirror cannot delete the files of the tables beside it, and an owner keeps what they pin.
    if (role_ && role_->borrows_files()) {
      neighbours_ = formats::formats_at(*rules_.store, rules_.location);
      std::erase(neighbours_, table.format_name());
      return;
    }
    neighbours_ = for_each_pinned_file(
        *rules_.store, rules_.location, table.format_name(),
        [&](const std::string& path) { remover_.keep(join_path(remover_.area().root(), path)); });
    for (const std::string& format : formats::formats_at(*rules_.store, rules_.location)) {
      if (format == table.format_name() || std::ranges::count(neighbours_, format) > 0) continue;
      fail(ErrorKind::invalid, "a table of format {} shares its directory, and may use its files",
           format);
    }
  }

  const UpkeepRules& rules() const { return rules_; }
  int64_t started() const { return started_; }

  void check_retention(int64_t millis, int64_t shortest) const {
    if (millis >= shortest || options_.allows_short_retention) return;
    fail(ErrorKind::invalid,
         "keeping unused files for less than {:g} hours may delete those of a running writer or "
         "reader; if there is none, SET spark.databricks.delta.retentionDurationCheck.enabled = "
         "false",
         hours_of(shortest));
  }

  Freed expire(const Retention& retention) {
    const int64_t versions = upkeep_->expire(retention, remover_);
    store_->flush();
    return {versions, remover_.removed()};
  }

  Freed remove_orphans(const OrphanSearch& search, int64_t older_than) {
    const std::string directory = directory_to_search(search);
    // Files that come into being from now on are not in the metadata that is read.
    older_than = std::min(older_than, started_ - kClockSlackMillis);
    upkeep_->for_each_used_file([&](const std::string& path) { remover_.keep(path); });
    if (search.on_doubt == OrphanSearch::OnDoubt::remove) remover_.forget_doubts();

    // The first listing only looks for reasons to stop.
    int64_t orphans = 0;
    list(remover_.area().root(), [&](const ObjectInfo& file, const std::string& relative) {
      check_not_of_another_table(relative);
      if (is_hidden(relative)) return;
      if (search.on_doubt == OrphanSearch::OnDoubt::fail && remover_.is_in_doubt(file.path)) {
        fail(
            ErrorKind::invalid,
            "cannot tell whether {} is an orphan: the table uses a file of that name under another "
            "path; nothing was deleted",
            file.path);
      }
      if (!remover_.find(file.path)) return;
      upkeep_->check_unused(file);
      if (file.modified_millis < older_than) ++orphans;
    });
    if (orphans == 0) return {.removed = remover_.removed()};

    Progress progress(runtime_, orphans);
    list(directory, [&](const ObjectInfo& file, const std::string& relative) {
      if (file.modified_millis >= older_than || is_hidden(relative)) return;
      const int64_t before = remover_.removed().files;
      remover_.remove(file.path, StoredKind::other);
      progress.advance(remover_.removed().files - before);
    });
    store_->flush();
    return {.removed = remover_.removed()};
  }

 private:
  bool is_hidden(const std::string& relative) const {
    return upkeep_->is_hidden(relative) && !is_draft(relative);
  }

  void list(const std::string& directory,
            const std::function<void(const ObjectInfo&, const std::string&)>& visit) {
    const size_t prefix = join_path(remover_.area().root(), "").size();
    rules_.store->list(directory, Listing::recursive, [&](const ObjectInfo& file) {
      runtime_.check_cancelled();
      const std::string relative = file.path.substr(prefix);
      const auto has = [&](const std::string& format) { return is_metadata_of(format, relative); };
      if (std::ranges::none_of(neighbours_, has)) visit(file, relative);
    });
  }

  std::string directory_to_search(const OrphanSearch& search) {
    TableArea& area = remover_.area();
    if (search.directory.empty()) return area.root();
    const auto inside = area.relative(join_path(absolute_location(search.directory), "x"));
    if (!inside) {
      fail(ErrorKind::invalid, "{} is not inside its directory, {}", search.directory, area.root());
    }
    return join_path(area.root(), parent_of(*inside));
  }

  void check_not_of_another_table(const std::string& relative) {
    const std::optional<std::string> directory = metadata_directory_of(relative);
    // An Iceberg table's first metadata files stay where they were when it chooses another place.
    const bool is_own =
        !directory || directory == rules_.metadata_directory || directory == "metadata";
    if (is_own && file_name_of(relative) != "catalog.db") return;
    fail(ErrorKind::invalid, "its directory also holds another {}, at {}; nothing was deleted",
         is_own ? "catalog" : "table",
         join_path(remover_.area().root(), directory.value_or(relative)));
  }

  const Runtime& runtime_;
  const RemovalOptions& options_;
  int64_t started_ = now_millis();
  std::shared_ptr<StorageUpkeep> upkeep_;
  UpkeepRules rules_;
  std::shared_ptr<SweepingStore> store_;
  std::optional<MirrorRole> role_;
  FileRemover remover_;
  std::vector<std::string> neighbours_;  // the formats of its owner and its mirrors
};

template <typename Action>
auto cleaning(const TableFormat& table, const Action& action) {
  return concerning("cannot clean " + table.name(), action);
}

}  // namespace

std::string describe(const Freed& freed, bool dry_run) {
  const RemovedFiles& removed = freed.removed;
  std::vector<std::string> parts;
  if (freed.versions > 0) {
    parts.push_back((dry_run ? "expire " : "expired ") + count_of(freed.versions, "version"));
  }
  if (removed.files > 0) {
    parts.push_back(formatted("{} {} ({})", dry_run ? "delete" : "deleted",
                              count_of(removed.files, "file"), format_bytes(removed.bytes)));
  }
  std::string text =
      parts.empty() ? "nothing to delete" : (dry_run ? "would " : "") + join(parts, " and ");
  if (removed.left_outside > 0) {
    text += formatted("; left {} outside the table's directory",
                      count_of(removed.left_outside, "file"));
  }
  return text;
}

Freed expire_versions(const Runtime& runtime, TableFormat& table, const Retention& retention,
                      const RemovalOptions& options) {
  return cleaning(table, [&] {
    if (retention.retain_last.value_or(1) < 1) {
      fail(ErrorKind::invalid, "at least one version must be retained");
    }
    return Sweep(runtime, table, options).expire(retention);
  });
}

Freed remove_orphans(const Runtime& runtime, TableFormat& table, const OrphanSearch& search,
                     const RemovalOptions& options) {
  return cleaning(table, [&] {
    Sweep sweep(runtime, table, options);
    const int64_t usual = std::max(kOrphanAgeMillis, sweep.rules().unused_file_millis.value_or(0));
    const int64_t older_than = search.older_than_millis.value_or(sweep.started() - usual);
    sweep.check_retention(sweep.started() - older_than, kShortestSafeMillis);
    return sweep.remove_orphans(search, older_than);
  });
}

Freed vacuum(const Runtime& runtime, TableFormat& table, std::optional<int64_t> retain_millis,
             const RemovalOptions& options) {
  return cleaning(table, [&] {
    // Orphans come first, as their search may find a reason to stop.
    Sweep orphans(runtime, table, options);
    const std::optional<int64_t> own = orphans.rules().unused_file_millis;
    Retention retention{.keeps_history = true};
    if (retain_millis) {
      orphans.check_retention(*retain_millis, own.value_or(kShortestSafeMillis));
      retention.cutoff_millis = orphans.started() - *retain_millis;
    }
    int64_t age = retain_millis.value_or(own.value_or(kOrphanAgeMillis));
    // A table's own retention may be far shorter than a write takes.
    if (!options.allows_short_retention) age = std::max(age, kShortestSafeMillis);
    const RemovedFiles unused = orphans.remove_orphans({}, orphans.started() - age).removed;

    Freed freed = Sweep(runtime, table, options).expire(retention);
    freed.removed.files += unused.files;
    freed.removed.bytes += unused.bytes;
    freed.removed.by_kind.back() += unused.files;
    return freed;
  });
}

std::optional<RemovedFiles> reclaimable_files(const Runtime& runtime, TableFormat& table) {
  try {
    return vacuum(runtime, table, std::nullopt, {.dry_run = true}).removed;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid && error.kind() != ErrorKind::unsupported) throw;
    return std::nullopt;
  }
}

ManifestRewrite rewrite_manifests(TableFormat& table, std::optional<int32_t> spec_id,
                                  bool dry_run) {
  return concerning(table.name(),
                    [&] { return upkeep_of(table)->rewrite_manifests(spec_id, dry_run); });
}

}  // namespace limno
