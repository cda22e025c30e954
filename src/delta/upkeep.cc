#include "delta/upkeep.h"

#include <algorithm>
#include <ranges>

#include "base/progress.h"
#include "base/text.h"
#include "base/time.h"
#include "delta/checkpoint_writer.h"
#include "delta/deletion_vectors.h"
#include "delta/history.h"
#include "delta/log_cleanup.h"
#include "delta/paths.h"
#include "delta/protocol.h"
#include "delta/replay.h"
#include "storage/directories.h"
#include "storage/kept_files.h"
#include "storage/requests.h"

namespace limno::delta {
namespace {

using FileVisitor = std::function<void(const std::string&, StoredKind)>;

constexpr const char* kVacuumStart = "VACUUM START";
constexpr const char* kVacuumEnd = "VACUUM END";
// A parameter of both.
constexpr const char* kFirstKept = "firstKeptVersion";

template <typename T>
void visit_files(const TableContext& table, const T& action, const FileVisitor& visit) {
  if constexpr (is_wanted<T>(Wanted::files)) {
    visit(resolve_uri(table.location, action.path), StoredKind::data);
  }
  if constexpr (requires { action.vector; }) {
    if (!action.vector) return;
    const std::string path = locate_vector(table.location, *action.vector).path;
    if (!path.empty()) visit(path, StoredKind::position_deletes);
  }
}

void visit_commit(const TableContext& table, const LogFile& commit, const FileVisitor& visit,
                  const std::function<bool(const Action&)>& is_wanted_action = {}) {
  read_commit(table, commit, Wanted::files, [&](const Action& action) {
    if (is_wanted_action && !is_wanted_action(action)) return;
    std::visit([&](const auto& one) { visit_files(table, one, visit); }, action);
  });
}

// The live files, and those removed after `since_millis`.
void visit_version(const TableVersion& version, int64_t since_millis, const FileVisitor& visit) {
  replay(version, {.stats_for = std::vector<FieldId>(),
                   .live = [&](const AddFile& file) { visit_files(version.table, file, visit); },
                   .tombstone =
                       [&](const RemoveFile& file) {
                         if (file.deletion_timestamp.value_or(0) <= since_millis) return;
                         visit_files(version.table, file, visit);
                       }});
}

// For a loop over the listed commits from `first` to `last`.
OpenAhead open_ahead(const TableContext& table, const LogListing& listing, int64_t first,
                     int64_t last) {
  const auto is_wanted = [&](const LogFile& file) {
    return file.version >= first && file.version <= last;
  };
  return {*table.store, listing.commits | std::views::values | std::views::filter(is_wanted),
          &LogFile::path};
}

// Passes over what another process has cleaned from the log meanwhile.
void unless_cleaned(const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
  }
}

bool is_change_data(const Action& action) {
  return std::holds_alternative<ChangeDataFile>(action);
}

// Returns whether the version had none.
bool add_checkpoint(TableState& table, const Settings& settings) {
  if (table.current()->segment.commits.empty()) return false;
  write_checkpoint(*table.current(), settings);
  table.refresh();
  return true;
}

// A version's files are those that are live now, and those that a later commit removed. So no old
// version has to be loaded.
class Expiry {
 public:
  Expiry(TableState& table, const Retention& retention, FileRemover& remover)
      : table_(table),
        retention_(retention),
        remover_(remover),
        listing_(table.refresh()),
        base_(table.current()),
        settings_(read_settings(base_->header.metadata.configuration)),
        times_(*base_, listing_),
        cutoff_(retention.cutoff_millis.value_or(
            default_cutoff(property::kTombstoneRetention, settings_.tombstone_retention_millis))),
        first_counted_(first_counted()),
        first_kept_(first_kept(cutoff_, retention.expires_version_at_cutoff)) {}

  int64_t run() {
    if (has_removable_files()) {
      keep_used_files();
      if (has_removable_files()) remove_files();
    }
    if (retention_.most_versions && !remover_.is_dry_run()) drop_tombstones();
    return retention_.keeps_history || !settings_.cleans_log ? 0 : remove_log();
  }

 private:
  bool is_bounded(std::string_view own_retention) const {
    const Properties& configuration = base_->header.metadata.configuration;
    // Versions that are kept for longer need their files.
    const bool keeps_log = configuration.contains(property::kLogRetention) &&
                           settings_.log_retention_millis > kGraceMillis;
    return retention_.most_versions && !configuration.contains(own_retention) && !keeps_log;
  }

  int64_t default_cutoff(std::string_view key, int64_t millis) const {
    return started_ - (is_bounded(key) ? kGraceMillis : millis);
  }

  // The oldest version that stays for being among the newest. A VACUUM's own commits do not count,
  // or each run would expire two more.
  int64_t first_counted() const {
    if (!retention_.retain_last) {
      const bool counts = is_bounded(property::kTombstoneRetention);
      return base_->number + 1 - (counts ? retention_.most_versions.value_or(1) : 1);
    }
    int64_t left = *retention_.retain_last;
    for (const LogFile& commit : std::views::reverse(times_.commits())) {
      const auto operation = read_commit_info(base_->table, commit).operation;
      if (operation != kVacuumStart && operation != kVacuumEnd && --left == 0)
        return commit.version;
    }
    return -1;
  }

  int64_t first_kept(int64_t cutoff, bool expires_version_at_cutoff) const {
    if (times_.commits().empty()) return base_->number;
    const int64_t before_log = times_.commits().front().version - 1;
    const std::optional<int64_t> at_cutoff =
        times_.version_at(expires_version_at_cutoff ? cutoff - 1 : cutoff);
    const int64_t by_age = at_cutoff.value_or(before_log) + (expires_version_at_cutoff ? 1 : 0);
    return std::max(before_log, std::min(by_age, first_counted_));
  }

  // The changes that made the oldest version count as its own, unless they are past the cutoff.
  bool keeps_changes_of(int64_t version) const {
    return version > first_kept_ ||
           (version == first_kept_ &&
            (retention_.expires_version_at_cutoff || retention_.retain_last));
  }

  // Stops early once `is_done`.
  void for_each_candidate(const FileVisitor& visit, const bool& is_done = false) const {
    const TableContext& table = base_->table;
    Progress progress(*table.runtime, std::distance(listing_.commits.begin(),
                                                    listing_.commits.upper_bound(first_kept_)));
    OpenAhead ahead = open_ahead(table, listing_, 0, first_kept_);
    for (const auto& [version, commit] : listing_.commits) {
      if (version > first_kept_ || is_done) break;
      ahead.advance();
      unless_cleaned([&] {
        visit_commit(table, commit, visit, [&](const Action& action) {
          return is_change_data(action) ? !keeps_changes_of(commit.version)
                                        : std::holds_alternative<RemoveFile>(action);
        });
      });
      progress.advance();
    }
    // Tombstones tell more only of commits that have left the log.
    if (is_done || listing_.commits.contains(0)) return;
    const auto tombstone = [&](const RemoveFile& file) {
      if (file.deletion_timestamp.value_or(0) <= cutoff_) visit_files(table, file, visit);
    };
    unless_cleaned([&] {
      replay(
          *base_,
          {.stats_for = std::vector<FieldId>(), .live = [](AddFile&&) {}, .tombstone = tombstone});
    });
  }

  bool has_removable_files() const {
    bool found = false;
    for_each_candidate(
        [&](const std::string& path, StoredKind) { found = found || remover_.find(path); }, found);
    return found;
  }

  void keep_commits(const LogListing& listing, int64_t first, int64_t last) {
    OpenAhead ahead = open_ahead(base_->table, listing, first, last);
    for (int64_t version = first; version <= last; ++version) {
      ahead.advance();
      const auto commit = listing.commits.find(version);
      if (commit == listing.commits.end()) {
        fail(ErrorKind::corrupt, "version {} is missing from the log; nothing was deleted",
             version);
      }
      visit_commit(base_->table, commit->second, keep_);
    }
  }

  void keep_used_files() {
    visit_version(*base_, cutoff_, keep_);
    keep_commits(listing_, first_kept_ + 1, base_->number);
    const auto oldest = listing_.commits.find(first_kept_);
    if (oldest != listing_.commits.end() && keeps_changes_of(first_kept_)) {
      visit_commit(base_->table, oldest->second, keep_, is_change_data);
    }
  }

  // Commits no change, right after commits whose files are all kept: one may be a RESTORE.
  void announce(const char* operation, TextMap parameters, const TextMap& metrics) {
    parameters.emplace_back(kFirstKept, std::to_string(first_kept_));
    Backoff backoff{RetryPolicy()};
    while (true) {
      const int64_t seen = table_.current()->number;
      const LogListing listing = table_.refresh();
      const VersionPtr latest = table_.current();
      keep_commits(listing, seen + 1, latest->number);
      const CommitInfo info{.operation = operation,
                            .parameters = parameters,
                            .read_version = latest->number,
                            .is_blind_append = true,
                            .metrics = metrics};
      // The log is still to be read for the files to delete.
      if (table_.commit({.info = info, .header = latest->header, .keeps_log = true})) return;
      if (!backoff.wait()) {
        fail(ErrorKind::conflict, "other writers committed before {} {} times", operation,
             backoff.attempts());
      }
    }
  }

  void remove_files() {
    const bool commits = !remover_.is_dry_run();
    if (commits) announce(kVacuumStart, {}, {});
    // They must have gone, and not merely be about to, before the VACUUM says that it has ended.
    Removals removals(*base_->table.store);
    for_each_candidate([&](const std::string& path, StoredKind kind) {
      if (!commits || is_local(path)) return remover_.remove(path, kind);
      const std::optional<ObjectInfo> file = remover_.claim(path);
      if (!file) return;
      removals.add(join_path(remover_.area().root(), file->path));
      remover_.count(*file, kind);
    });
    removals.flush();
    if (!commits) return;
    announce(kVacuumEnd, {{"status", "COMPLETED"}},
             {{"numDeletedFiles", std::to_string(remover_.removed().files)}});
  }

  // Each checkpoint of a busy table would otherwise repeat a week's tombstones. The commits still
  // say which files were removed, and when.
  void drop_tombstones() {
    const int64_t most = retention_.most_versions.value_or(0);
    const auto& commits = times_.commits();
    if (!is_bounded(property::kTombstoneRetention) || std::ssize(commits) <= most ||
        settings_.log_retention_millis < kGraceMillis) {
      return;
    }
    Settings shorter = settings_;
    shorter.tombstone_retention_millis = started_ - times_.time_of(*(commits.end() - most));
    add_checkpoint(table_, shorter);
  }

  // A writer takes the version after the one that it read if that file is absent. So commits stay
  // for as long as a writer may take, unless the table says otherwise.
  int64_t remove_log() {
    const int64_t own = default_cutoff(property::kLogRetention, settings_.log_retention_millis);
    const int64_t latest_safe = started_ - std::min(kGraceMillis, settings_.log_retention_millis);
    const int64_t cutoff = std::min(retention_.cutoff_millis.value_or(own), latest_safe);
    return clean_log_before(
        base_->table, listing_, std::min(first_kept_, first_kept(cutoff, false)),
        [&](const std::string& path) { remover_.remove(path, StoredKind::other); });
  }

  TableState& table_;
  const Retention& retention_;
  FileRemover& remover_;
  FileVisitor keep_ = [this](const std::string& path, StoredKind) { remover_.keep(path); };
  int64_t started_ = now_millis();
  LogListing listing_;
  VersionPtr base_;
  Settings settings_;
  CommitTimes times_;
  int64_t cutoff_;
  int64_t first_counted_;
  int64_t first_kept_;
};

class DeltaUpkeep final : public StorageUpkeep {
 public:
  explicit DeltaUpkeep(TableState& table) : table_(table) {}

  UpkeepRules rules() const override {
    const Header& header = table_.visible()->header;
    check_writable(header.protocol);
    return {.store = table_.table().store,
            .location = table_.table().location,
            .metadata_directory = "_delta_log",
            .unused_file_millis =
                read_settings(header.metadata.configuration).tombstone_retention_millis};
  }

  int64_t expire(const Retention& retention, FileRemover& remover) override {
    if (!retention.versions.empty()) {
      fail(ErrorKind::unsupported, "a Delta log can have no gaps, so versions expire only by age");
    }
    return Expiry(table_, retention, remover).run();
  }

  void for_each_used_file(const PathVisitor& visit) override {
    const LogListing listing = table_.refresh();
    const FileVisitor any = [&](const std::string& path, StoredKind) { visit(path); };
    visit_version(*table_.current(), INT64_MIN, any);
    Progress progress(*table_.table().runtime, std::ssize(listing.commits));
    const TableContext& table = table_.current()->table;
    OpenAhead ahead = open_ahead(table, listing, 0, INT64_MAX);
    for (const auto& entry : listing.commits) {
      ahead.advance();
      unless_cleaned([&] { visit_commit(table, entry.second, any); });
      progress.advance();
    }
  }

  bool is_hidden(std::string_view path) const override {
    constexpr std::string_view kChangeData = "_change_data/";
    if (path.starts_with(kChangeData)) path.remove_prefix(kChangeData.size());
    return has_hidden_part(path);
  }

  ManifestRewrite rewrite_manifests(std::optional<int32_t> spec_id, bool dry_run) override {
    if (spec_id.value_or(0) != 0)
      fail(ErrorKind::not_found, "it has no partition spec {}", *spec_id);
    table_.refresh();
    const VersionPtr latest = table_.current();
    const Segment& segment = latest->segment;
    const int64_t files = std::ssize(segment.commits) + (segment.checkpoint ? 1 : 0);
    if (files < 2) return {};
    if (!dry_run) add_checkpoint(table_, read_settings(latest->header.metadata.configuration));
    return {.rewritten = files, .added = 1};
  }

 private:
  TableState& table_;
};

}  // namespace

std::shared_ptr<StorageUpkeep> make_upkeep(TableState& table) {
  return std::make_shared<DeltaUpkeep>(table);
}

void check_not_being_vacuumed(const TableVersion& latest, int64_t version) {
  std::multiset<int64_t> unfinished;
  const LogListing listing = latest.table.committer->list();
  for (const auto& [number, commit] : listing.commits) {
    // One that began a day ago was killed.
    if (number <= version || number > latest.number ||
        commit.modified_millis < now_millis() - kDayMillis) {
      continue;
    }
    const CommitInfo info = read_commit_info(latest.table, commit);
    const auto entry = std::ranges::find(info.parameters, kFirstKept, &TextMap::value_type::first);
    if (entry == info.parameters.end()) continue;
    const int64_t first_kept = parse_integer(entry->second.value_or("")).value_or(0);
    if (info.operation == kVacuumStart) unfinished.insert(first_kept);
    if (info.operation == kVacuumEnd) unfinished.extract(first_kept);
  }
  if (unfinished.upper_bound(version) == unfinished.end()) return;
  fail(ErrorKind::not_found, "cannot restore version {}: a VACUUM has begun to delete its files",
       version);
}

}  // namespace limno::delta
