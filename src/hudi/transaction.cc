#include "hudi/transaction.h"

#include <algorithm>

#include "base/format.h"
#include "base/ids.h"
#include "base/time.h"
#include "hudi/file_groups.h"
#include "hudi/java_text.h"
#include "hudi/metadata/definitions.h"
#include "hudi/settings.h"
#include "storage/directories.h"
#include "storage/requests.h"

namespace limno::hudi {
namespace {

constexpr std::string_view kCreateMarker = ".marker.CREATE";
constexpr const char* kDoorFileId = "00000000-0000-0000-0000-000000000000-0";

std::string marker_directory(const TableState& table, const std::string& time) {
  return meta_path(table.directory().location, ".temp/" + time);
}

std::vector<std::string> marker_paths(const TableState& table, const std::string& time) {
  std::vector<std::string> paths;
  table.store().list(marker_directory(table, time), Listing::recursive,
                     [&](const ObjectInfo& marker) { paths.push_back(marker.path); });
  return paths;
}

void remove_markers(const TableState& table, const std::string& time) {
  const std::vector<std::string> paths = marker_paths(table, time);
  if (!paths.empty()) table.store().remove_all(paths);
  remove_empty_directories(marker_directory(table, time));
}

bool is_service(const std::string& action) {
  return action != kCommit && action != kDeltaCommit && action != kReplaceCommit;
}

// A plan that is left pending holds up every writer of its file groups.
bool is_resumable(const std::string& action) {
  return is_service(action) && action != kClustering;
}

std::string completed_action(const std::string& action) {
  if (action == kCompaction) return kCommit;
  return action == kClustering ? kReplaceCommit : action;
}

[[noreturn]] void fail_too_late(const std::string& time) {
  fail(ErrorKind::conflict, "the instant {} has ended without this task", time);
}

std::string random_write_token(const std::string& cube = {}) {
  return formatted("{}-{}", cube.empty() ? "0-0" : cube, random_id() % 1'000'000);
}

}  // namespace

bool has_failed(const TableState& table, const Instant& instant, const TableLock* lock) {
  const std::string path = Heartbeat::path_in(table.directory().location, instant.time);
  if (FileLock::is_abandoned(path)) return true;
  std::optional<ObjectInfo> sign_of_life = table.store().stat(path);
  // Java's services have no heartbeat.
  if (!sign_of_life && is_service(instant.action) && !instant.inflight_file.empty()) {
    sign_of_life = table.store().stat(table.timeline_path(instant.inflight_file));
  }
  if (!sign_of_life) return true;
  const int64_t deadline =
      sign_of_life->modified_millis + read_settings(table.config()).heartbeat_expiry_millis;
  return now_millis() > deadline && (lock == nullptr || lock->store_has_passed(deadline));
}

bool has_markers(const TableState& table, const std::string& time) {
  return !marker_paths(table, time).empty();
}

void remove_traces(const TableState& table, const std::string& time) {
  remove_markers(table, time);
  remove_with_checksum(table.store(), Heartbeat::path_in(table.directory().location, time));
}

void remove_stray_traces(const TableState& table) {
  const std::string& location = table.directory().location;
  std::vector<std::string> times = table.store().list_directories(meta_path(location, ".temp"));
  table.store().list(meta_path(location, ".heartbeat"), Listing::shallow,
                     [&](const ObjectInfo& file) { times.emplace_back(file_name_of(file.path)); });
  const auto is_at_work = [](const TableState& state, const std::string& time) {
    const Instant* instant = state.find(time);
    return !is_instant(time) || (instant != nullptr && instant->is_pending());
  };
  std::erase_if(times, [&](const std::string& time) { return is_at_work(table, time); });
  if (times.empty()) return;
  const TableLock lock(table);
  const TablePtr now = lock.reload(table);
  for (const std::string& time : times) {
    if (is_at_work(*now, time)) continue;
    if (now->find(time) != nullptr || has_failed(*now, {.time = time}, &lock)) {
      remove_traces(*now, time);
    }
  }
}

Transaction::Transaction(const TableLock& lock, TablePtr table, std::string action,
                         std::string_view plan)
    : table_(std::move(table)), action_(std::move(action)), time_(table_->next_time()) {
  lock.check_held();
  start_heartbeat();
  if (!table_->store().create_if_absent(path_in(State::requested), plan)) {
    fail(ErrorKind::conflict, "a writer that takes no lock began the instant {} too", time_);
  }
  mark_inflight(action_ == kClean ? plan : "");
}

Transaction::Transaction(const TableLock& lock, TablePtr table, const Instant& instant)
    : table_(std::move(table)), action_(instant.action), time_(instant.time) {
  lock.check_held();
  remove_traces(*table_, time_);
  start_heartbeat();
  mark_inflight(action_ == kClean ? table_->read_plan(instant) : "");
}

Transaction::Transaction(TablePtr table, std::string time)
    : table_(std::move(table)), time_(std::move(time)) {
  check_open();
}

Transaction::~Transaction() {
  if (!may_have_completed_) abandon();
}

// A service that is inflight with no heartbeat passes for Java's, and is left alone for minutes.
void Transaction::start_heartbeat() {
  heartbeat_.emplace(table_->directory(), time_, is_service(action_));
}

void Transaction::mark_inflight(std::string_view content) {
  try {
    table_->store().create_if_absent(path_in(State::inflight), content);
  } catch (const Error&) {
    abandon();
    throw;
  }
}

std::string Transaction::path_in(State state) const {
  return table_->timeline_path(instant_file_name(time_, action_, state));
}

// The marker of a file that is never written, so that any writer's rollback removes it.
std::string Transaction::door_path() const {
  return join_path(marker_directory(*table_, time_),
                   format_file_name({kDoorFileId, time_, 0, "0-0-0"}).append(kCreateMarker));
}

void Transaction::check_open() const {
  if (!table_->store().stat(door_path())) fail_too_late(time_);
}

void Transaction::admit_guests() {
  has_guests_ = true;
  table_->store().write(door_path(), "");
}

std::set<GroupId> Transaction::dismiss_guests(std::span<const WriteStat> kept) {
  ObjectStore& store = table_->store();
  store.remove(door_path());
  std::set<std::string_view> names;
  for (const WriteStat& stat : kept) names.insert(stat.file_name);
  const std::string directory = marker_directory(*table_, time_);
  std::set<GroupId> strays;
  std::vector<std::string> paths;
  store.list(directory, Listing::recursive, [&](const ObjectInfo& marker) {
    std::string_view path = std::string_view(marker.path).substr(directory.size() + 1);
    if (!path.ends_with(kCreateMarker)) return;
    path.remove_suffix(kCreateMarker.size());
    const size_t slash = path.rfind('/');
    const std::string partition(slash == std::string_view::npos ? "" : path.substr(0, slash));
    const std::string_view name = path.substr(slash + 1);
    const std::optional<DataFileName> parts = parse_file_name(name);
    if (!parts || names.contains(name)) return;
    strays.insert({partition, parts->file_id});
    paths.push_back(data_path(table_->directory().location, partition, name));
  });
  if (!paths.empty()) store.remove_all(paths);
  return strays;
}

void Transaction::leave() {
  check_open();
  may_have_completed_ = true;
}

void Transaction::mark_partition(const std::string& partition) const {
  ObjectStore& store = table_->store();
  const std::string path = data_path(table_->directory().location, partition, kPartitionMetadata);
  if (has_any(store, {path, path + ".parquet"})) return;
  const auto depth = partition.empty() ? 0 : 1 + std::ranges::count(partition, '/');
  store.create_if_absent(
      path, format_properties({{"commitTime", time_}, {"partitionDepth", std::to_string(depth)}}));
}

std::string Transaction::mark(const GroupId& group, std::string name, std::string_view kind) {
  const std::string& location = table_->directory().location;
  bool is_first = false;
  {
    const std::scoped_lock lock(mutex_);
    files_.push_back(data_path(location, group.partition, name));
    is_first = partitions_.insert(group.partition).second;
  }
  const std::string marker = data_path(marker_directory(*table_, time_), group.partition,
                                       formatted("{}.marker.{}", name, kind));
  overlap_requests(location, {[&] { table_->store().write(marker, ""); },
                              [&] {
                                if (is_first) mark_partition(group.partition);
                              }});
  if (is_guest() && !table_->store().stat(door_path())) {
    table_->store().remove_quietly(marker);
    fail_too_late(time_);
  }
  return name;
}

std::string Transaction::new_base_file(const GroupId& group, bool is_new_group,
                                       const std::string& cube) {
  return mark(group, format_file_name({group.file_id, time_, 0, random_write_token(cube)}),
              is_new_group ? "CREATE" : "MERGE");
}

std::string Transaction::new_log_file(const GroupId& group, const std::string& instant,
                                      int64_t version) {
  // Hudi deletes a created file when it rolls back, and cancels the blocks of an appended one.
  return mark(group, format_file_name({group.file_id, instant, version, random_write_token()}),
              table_->config().has_completion_times() ? "CREATE" : "APPEND");
}

void Transaction::check_alive(const TableLock& lock, const TableState& now) const {
  const auto rolls_back = [&](const Instant& other) {
    return other.action == kRollback && other.time > time_ &&
           read_rollback_plan(now.read_plan(other), other.requested_file).instant == time_;
  };
  bool is_inflight = false;
  bool has_heartbeat = false;
  overlap_requests(now.directory().location,
                   {[&] { lock.confirm_held(); }, [&] { has_heartbeat = heartbeat_->is_held(); },
                    [&] { is_inflight = now.store().stat(path_in(State::inflight)).has_value(); }});
  const Instant* own = now.find(time_);
  if (!has_heartbeat || !is_inflight || (own != nullptr && !own->is_pending()) ||
      (!is_resumable(action_) && std::ranges::any_of(now.instants(), rolls_back))) {
    fail(ErrorKind::conflict, "another writer rolled back the instant {}; nothing was committed",
         time_);
  }
}

void Transaction::complete(const TableLock& lock, const TableState& now, std::string_view content,
                           const metadata::Update& update, const std::function<void()>& seal) {
  check_alive(lock, now);
  std::string earliest = time_;
  if (!update.empty() && metadata::has_index(now.config(), metadata::kFiles)) {
    updated_ = now.shared_from_this();
    // The metadata table's next compaction takes this completion time for its own instant.
    if (const auto applied = parse_instant(metadata::apply_update(now, time_, update), true)) {
      earliest = format_instant(*applied + 1, true);
    }
    lock.confirm_held();
  }
  std::string completion;
  if (now.config().has_completion_times()) completion = std::max(now.next_time(), earliest);
  const std::string path = now.timeline_path(
      instant_file_name(time_, completed_action(action_), State::completed, completion));
  try {
    may_have_completed_ = publish(now.store(), path, content);
    if (may_have_completed_ && seal) seal();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unknown_outcome) {
      may_have_completed_ = true;
      // The commit may still be on its way, so no one may roll it back or commit past it just yet.
      heartbeat_->leave();
      lock.leave();
    } else if (may_have_completed_) {
      now.store().remove(path);
      may_have_completed_ = false;
    }
    throw;
  }
  if (!may_have_completed_) fail(ErrorKind::conflict, "another writer completed {}", path);
  try {
    remove_markers(now, time_);
  } catch (const Error&) {
    // The markers of a completed instant mean nothing, and go when it is archived.
  }
}

void Transaction::complete(const TableLock& lock, const TableState& now, const Commit& commit,
                           const std::function<void()>& seal) {
  complete(lock, now,
           write_commit(commit, completed_action(action_) == kReplaceCommit,
                        now.config().has_completion_times()),
           {.commit = &commit}, seal);
}

void Transaction::abandon() noexcept {
  try {
    if (updated_ && (!is_resumable(action_) || heartbeat_->is_held())) {
      metadata::erase_update(*updated_, time_);
    }
    table_->store().remove_all(files_);
    if (is_guest()) return;
    // A guest may yet finish a file and die, so the next writer's rollback looks once more.
    if (has_guests_ && !dismiss_guests({}).empty()) return;
    // Whoever has taken a service over needs its markers and its instant.
    if (is_resumable(action_) && !heartbeat_->is_held()) return;
    remove_markers(*table_, time_);
    table_->store().remove(path_in(State::inflight));
    if (!is_resumable(action_)) table_->store().remove(path_in(State::requested));
  } catch (...) {
    // The instant stays pending, and a later writer rolls it back.
  }
}

}  // namespace limno::hudi
