#include "iceberg/retention.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"

namespace limno::iceberg {
namespace {

constexpr std::string_view kMaxSnapshotAge = "history.expire.max-snapshot-age-ms";
constexpr std::string_view kMinSnapshots = "history.expire.min-snapshots-to-keep";
constexpr std::string_view kMaxRefAge = "history.expire.max-ref-age-ms";

class RetentionPolicy {
 public:
  RetentionPolicy(const TableMetadata& metadata, const Retention& retention, int64_t now)
      : metadata_(metadata),
        retention_(retention),
        now_(now),
        cutoff_(retention.cutoff_millis.value_or(
            now - integer_property(metadata.properties, kMaxSnapshotAge, 5 * kDayMillis))),
        min_snapshots_(retention.retain_last.value_or(
            integer_property(metadata.properties, kMinSnapshots, 1, 1))) {}

  Expiring run() {
    for (const auto& [name, ref] : metadata_.refs) {
      const SnapshotRecord* head = metadata_.find_snapshot(ref.snapshot_id);
      if (head == nullptr) {
        fail(ErrorKind::corrupt, "{} is at snapshot {}, which is missing", name, ref.snapshot_id);
      }
      const int64_t max_age = ref.max_ref_age_millis.value_or(
          integer_property(metadata_.properties, kMaxRefAge, INT64_MAX));
      if (name != kMainBranch && now_ - head->timestamp_millis > max_age) {
        expiring_.refs.push_back(name);
        continue;
      }
      if (std::ranges::count(retention_.versions, head->id) > 0) {
        fail(ErrorKind::invalid, "snapshot {} cannot expire: {} is at it", head->id, name);
      }
      kept_.insert(head->id);
      if (ref.kind == RefKind::branch) keep_ancestors(name, ref, *head);
    }
    keep_those_off_branches();

    for (const int64_t id : retention_.versions) {
      if (!metadata_.find_snapshot(id)) fail(ErrorKind::not_found, "there is no snapshot {}", id);
      kept_.erase(id);
    }
    for (const SnapshotRecord& snapshot : metadata_.snapshots) {
      if (!kept_.contains(snapshot.id)) expiring_.snapshots.insert(snapshot.id);
    }
    return expiring_;
  }

 private:
  int64_t most_snapshots(std::string_view name, const SnapshotRef& ref) const {
    const bool has_own =
        ref.max_snapshot_age_millis || metadata_.properties.contains(kMaxSnapshotAge);
    return name != kMainBranch || has_own ? INT64_MAX
                                          : retention_.most_versions.value_or(INT64_MAX);
  }

  void keep_ancestors(std::string_view name, const SnapshotRef& ref, const SnapshotRecord& head) {
    const int64_t cutoff =
        ref.max_snapshot_age_millis ? now_ - *ref.max_snapshot_age_millis : cutoff_;
    const int64_t least = ref.min_snapshots_to_keep.value_or(min_snapshots_);
    const int64_t most = most_snapshots(name, ref);
    const std::vector<const SnapshotRecord*> line = ancestry(metadata_, &head);
    // Until a fast-forward, a snapshot stays current though its child has been written.
    int64_t lately_current = 0;
    if (name == kMainBranch) {
      const std::unordered_set<int64_t> current = current_since(cutoff);
      for (int64_t i = 0; i < std::ssize(line); ++i) {
        if (current.contains(line[i]->id)) lately_current = i + 1;
      }
    }
    int64_t count = 0;
    int64_t superseded = INT64_MAX;
    bool keeps = true;
    for (const SnapshotRecord* snapshot : line) {
      on_branches_.insert(snapshot->id);
      const bool is_recent = retention_.expires_version_at_cutoff
                                 ? snapshot->timestamp_millis >= cutoff
                                 : superseded > cutoff || count < lately_current;
      keeps = keeps && (count < least || (is_recent && count < most));
      if (keeps) kept_.insert(snapshot->id);
      expiring_.is_early |= !keeps && is_recent && count >= most;
      superseded = snapshot->timestamp_millis;
      ++count;
    }
  }

  // Those that were staged, or rolled back.
  void keep_those_off_branches() {
    for (const SnapshotRecord& snapshot : metadata_.snapshots) {
      if (snapshot.timestamp_millis >= cutoff_ && !on_branches_.contains(snapshot.id)) {
        kept_.insert(snapshot.id);
      }
    }
    if (retention_.expires_version_at_cutoff) return;
    for (const int64_t id : current_since(cutoff_)) {
      if (!on_branches_.contains(id)) kept_.insert(id);
    }
  }

  std::unordered_set<int64_t> current_since(int64_t cutoff) const {
    const std::vector<SnapshotLogEntry>& log = metadata_.snapshot_log;
    std::unordered_set<int64_t> ids;
    for (size_t i = 0; i < log.size(); ++i) {
      const int64_t superseded = i + 1 < log.size() ? log[i + 1].timestamp_millis : INT64_MAX;
      if (superseded > cutoff) ids.insert(log[i].snapshot_id);
    }
    return ids;
  }

  const TableMetadata& metadata_;
  const Retention& retention_;
  int64_t now_;
  int64_t cutoff_;
  int64_t min_snapshots_;
  std::unordered_set<int64_t> kept_;
  std::unordered_set<int64_t> on_branches_;
  Expiring expiring_;
};

}  // namespace

Expiring find_expiring(const TableMetadata& metadata, const Retention& retention, int64_t now) {
  return RetentionPolicy(metadata, retention, now).run();
}

}  // namespace limno::iceberg
