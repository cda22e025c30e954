#include "hudi/timeline.h"

#include <algorithm>
#include <map>

#include "base/format.h"
#include "base/text.h"
#include "base/time.h"
#include "hudi/file_names.h"
#include "storage/directories.h"
#include "storage/requests.h"

namespace limno::hudi {
namespace {

constexpr int kMostListings = 20;

// Each name with its modification time.
using FileTimes = std::map<std::string, int64_t>;

FileTimes list_instant_files(ObjectStore& store, const std::string& directory) {
  FileTimes files;
  store.list(directory, Listing::shallow, [&](const ObjectInfo& object) {
    const std::string_view name = file_name_of(object.path);
    if (is_instant(name.substr(0, 1))) files.emplace(name, object.modified_millis);
  });
  return files;
}

std::string newest_schema_history(const TableDirectory& directory) {
  std::string newest;
  directory.store->list(meta_path(directory.location, ".schema"), Listing::shallow,
                        [&](const ObjectInfo& object) {
                          if (object.path.ends_with(".schemacommit"))
                            newest = std::max(newest, object.path);
                        });
  return newest;
}

// TIME.inflight, TIME.ACTION.STATE, TIME.ACTION or TIME_COMPLETION.ACTION
std::optional<Instant> parse_instant_file(const std::string& name) {
  const std::vector<std::string> parts = split(name, '.');
  const std::vector<std::string> times = split(parts[0], '_');
  if (parts.size() < 2 || parts.size() > 3 || !std::ranges::all_of(times, is_instant)) {
    return std::nullopt;
  }
  Instant instant{.time = times[0], .action = parts[1] == "inflight" ? kCommit : parts[1]};
  if (parts.back() == "inflight") {
    instant.state = State::inflight;
  } else if (parts.size() == 2) {
    instant.state = State::completed;
    if (times.size() > 1) instant.completion_time = times[1];
  } else if (parts.back() != "requested") {
    return std::nullopt;
  }
  return instant;
}

std::vector<Instant> group_instants(const FileTimes& files, bool utc, bool in_bucket) {
  std::map<std::pair<std::string, bool>, Instant> instants;
  for (const auto& [name, modified_millis] : files) {
    const std::optional<Instant> file = parse_instant_file(name);
    if (!file) continue;
    Instant& instant = instants[{file->time, file->action == kSavepoint}];
    if (instant.time.empty() || instant.state < file->state) {
      instant.time = file->time;
      instant.action = file->action;
      instant.state = file->state;
    }
    if (file->state == State::requested) instant.requested_file = name;
    if (file->state == State::inflight) instant.inflight_file = name;
    if (file->state != State::completed) continue;
    instant.completed_file = name;
    instant.completion_time = file->completion_time.empty() ? format_instant(modified_millis, utc)
                                                            : file->completion_time;
    // A bucket has a clock of its own, and may drop the milliseconds.
    if (in_bucket) instant.completion_time = std::max(instant.completion_time, instant.time);
  }
  std::vector<Instant> sorted;
  sorted.reserve(instants.size());
  for (auto& entry : instants) sorted.push_back(std::move(entry.second));
  return sorted;
}

// One name inside the directory above it.
std::string folder_property(const TableConfig& config, std::string_view key, const char* fallback) {
  std::string folder = text_property(config.properties, key, fallback);
  if (!is_partition_path(folder)) fail(ErrorKind::corrupt, "{} leads out of the table", key);
  return folder;
}

}  // namespace

bool Instant::is_write() const {
  return action == kCommit || action == kDeltaCommit || action == kReplaceCommit ||
         action == kCompaction || action == kLogCompaction || action == kClustering;
}

std::string instant_file_name(const std::string& time, const std::string& action, State state,
                              const std::string& completion_time) {
  if (state == State::requested) return formatted("{}.{}.requested", time, action);
  if (state == State::inflight) {
    return action == kCommit ? time + ".inflight" : formatted("{}.{}.inflight", time, action);
  }
  return formatted("{}{}{}.{}", time, completion_time.empty() ? "" : "_", completion_time, action);
}

TablePtr TableState::load(const TableDirectory& directory, const TableState* earlier) {
  std::optional<TableConfig> config = earlier ? earlier->config_ : read_config(directory);
  if (!config) return nullptr;
  for (int attempt = 0;; ++attempt) {
    auto table = std::make_shared<TableState>();
    table->directory_ = directory;
    table->config_ = *config;
    if (earlier != nullptr) table->metadata_ = earlier->metadata_;
    // The properties are stored before the commit that relies on them.
    std::optional<TableConfig> after;
    table->read_timeline(earlier, [&] { after = read_config(directory); });
    if (!after) return nullptr;
    if (after->properties != config->properties && attempt < kMostListings) {
      config = std::move(after);
      continue;
    }
    const std::string replaced_at = text_property(config->properties, kReplacedAtKey, "");
    if (!replaced_at.empty() && !table->is_committed(replaced_at)) {
      table->config_ = config_before(directory, replaced_at);
    }
    return table;
  }
}

TablePtr TableState::load_as(const TableDirectory& directory, TableConfig config,
                             const TableState* earlier) {
  auto table = std::make_shared<TableState>();
  table->directory_ = directory;
  table->config_ = std::move(config);
  table->read_timeline(earlier, [] {});
  return table;
}

// A listing is not atomic: it may show a later commit and miss an earlier one, or show an archived
// instant as pending. Two listings bound what was there between them.
void TableState::read_timeline(const TableState* earlier, const std::function<void()>& alongside) {
  const std::string folder = timeline_path();
  FileTimes files = list_instant_files(store(), folder);
  for (int attempt = 0;; ++attempt) {
    FileTimes again;
    bool is_whole = true;
    const auto read = [&] {
      try {
        read_commits(group_instants(files, config_.utc_timeline, !is_local(folder)), earlier);
      } catch (const Error& error) {
        // A commit was archived after it was listed.
        if (error.kind() != ErrorKind::not_found || attempt == kMostListings) throw;
        is_whole = false;
      }
    };
    if (config_.is_metadata_table) {
      // The commits that its reader needs were there before the listing began.
      read();
      if (is_whole && std::ranges::none_of(instants_, &Instant::is_pending)) return;
      again = list_instant_files(store(), folder);
    } else {
      overlap_requests(folder,
                       {[&] { again = list_instant_files(store(), folder); }, read, alongside,
                        [&] { schema_history_path_ = newest_schema_history(directory_); }});
    }
    if (is_whole && (again == files || attempt == kMostListings)) return;
    files = std::move(again);
    if (is_whole) earlier = this;
  }
}

void TableState::read_commits(std::vector<Instant> listed, const TableState* earlier) {
  // A metadata table needs none from before its last compaction.
  static const auto unneeded = std::make_shared<const Commit>();
  std::string first_needed;
  for (const Instant& instant : listed) {
    const bool is_compaction = instant.action == kCommit && !instant.is_pending();
    if (config_.is_metadata_table && is_compaction) first_needed = instant.time;
  }
  std::vector<Instant*> unread;
  for (Instant& instant : listed) {
    if (!instant.is_write() || instant.is_pending()) continue;
    const Instant* known = earlier ? earlier->find(instant.time) : nullptr;
    if (known && known->completed_file == instant.completed_file &&
        known->completion_time == instant.completion_time) {
      instant.commit = known->commit;
    }
    if (instant.time < first_needed) instant.commit = unneeded;
    if (!instant.commit) unread.push_back(&instant);
  }
  overlap_requests(directory_.location, unread.size(), [&](size_t i) {
    const std::string path = timeline_path(unread[i]->completed_file);
    unread[i]->commit = std::make_shared<Commit>(read_commit(store().read(path), path));
  });
  instants_ = std::move(listed);
  commits_.clear();
  start_.clear();
  for (size_t i = 0; i < instants_.size(); ++i) {
    const Instant& instant = instants_[i];
    if (!instant.commit) continue;
    commits_.push_back(instant);
    // Archiving may go on past a savepointed commit.
    const bool savepointed = i + 1 < instants_.size() && instants_[i + 1].time == instant.time;
    if (start_.empty() && !savepointed) start_ = instant.time;
  }
  if (start_.empty() && !commits_.empty()) start_ = commits_.front().time;
}

std::string TableState::timeline_path(std::string_view name) const {
  const std::string folder = config_.has_completion_times()
                                 ? folder_property(config_, "hoodie.timeline.path", "timeline")
                                 : "";
  return data_path(join_path(directory_.location, ".hoodie"), folder, name);
}

std::string TableState::archive_path(std::string_view name) const {
  const std::string folder =
      config_.has_completion_times()
          ? folder_property(config_, "hoodie.timeline.history.path", "history")
          : folder_property(config_, "hoodie.archivelog.folder", "archived");
  return data_path(timeline_path(), folder, name);
}

const Instant* TableState::find(const std::string& time) const {
  const auto found = std::ranges::lower_bound(instants_, time, {}, &Instant::time);
  const bool matches = found != instants_.end() && found->time == time;
  return matches && found->action != kSavepoint ? &*found : nullptr;
}

bool TableState::is_committed(const std::string& time) const {
  const Instant* instant = find(time);
  return instant != nullptr ? instant->commit != nullptr : time < start_;
}

std::string TableState::next_time() const {
  std::string latest;
  for (const Instant& instant : instants_) {
    latest = std::max(latest, instant.time);
    if (config_.has_completion_times()) latest = std::max(latest, instant.completion_time);
  }
  std::string now = format_instant(now_millis(), config_.utc_timeline);
  if (now > latest) return now;
  // Counted in UTC, which has no repeated hour.
  return format_instant(parse_instant(latest, true).value_or(0) + 1, true);
}

std::string TableState::read_plan(const Instant& instant) const {
  if (instant.requested_file.empty()) return {};
  try {
    return store().read(timeline_path(instant.requested_file));
  } catch (const Error& error) {
    // It has been abandoned since.
    if (error.kind() != ErrorKind::not_found) throw;
    return {};
  }
}

std::set<GroupId> TableState::planned_groups(const Instant& instant) const {
  const bool has_plan = instant.action == kCompaction || instant.action == kClustering ||
                        instant.action == kReplaceCommit;
  if (!instant.is_pending() || !has_plan) return {};
  return read_planned_groups(read_plan(instant), timeline_path(instant.requested_file));
}

TablePtr TableState::metadata_seen() const {
  const std::scoped_lock lock(metadata_->mutex);
  return metadata_->state;
}

void TableState::note_metadata(TablePtr state) const {
  const std::scoped_lock lock(metadata_->mutex);
  metadata_->state = std::move(state);
}

TablePtr reload(const TableState& table) {
  TablePtr now = TableState::load(table.directory(), &table);
  if (!now) fail(ErrorKind::not_found, "the table is no longer at {}", table.directory().location);
  return now;
}

void make_usual_directories(const TableState& table) {
  for (const std::string& path :
       {table.archive_path(), meta_path(table.directory().location, ".temp")}) {
    make_directory(path);
    if (!is_local(path)) table.store().replace(join_path(path, ".keep"), "");
  }
}

}  // namespace limno::hudi
