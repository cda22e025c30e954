#include "delta/pending_write.h"

#include <algorithm>
#include <unordered_map>

#include "base/error_context.h"
#include "base/format.h"
#include "base/ids.h"
#include "base/time.h"
#include "delta/conflicts.h"
#include "delta/cubes.h"
#include "delta/deletion_vectors.h"
#include "delta/indexed_columns.h"
#include "delta/paths.h"
#include "delta/planning.h"
#include "delta/properties.h"
#include "delta/protocol.h"
#include "delta/replay.h"
#include "delta/row_rules.h"
#include "delta/row_tracking.h"
#include "delta/statistics.h"

namespace limno::delta {
namespace {

bool only_new_rows(Operation operation) {
  return operation == Operation::append || operation == Operation::overwrite;
}

WriteLayout layout_of(const VersionPtr& version, const Settings& settings, Operation operation) {
  const Header& header = version->header;
  const Columns& columns = version->columns;
  WriteLayout layout{
      .schema = written_schema(header, columns),
      .partitioning = columns.partitioning(),
      .clustering = clustering_ids(header, columns),
      .merge_on_read = header.is_enabled(feature::kDeletionVectors, property::kDeletionVectors),
      .target_file_bytes = settings.target_file_bytes,
      .parquet = settings.parquet,
      .default_stats = {.kind = StatsMode::Kind::none},
      .stored_columns = columns.stored(),
      .stores_id = [version](FieldId id) { return version->columns.is_stored_id(id); },
      .constraints = written_constraints(header, columns.schema),
      .has_change_feed = header.is_enabled(feature::kChangeDataFeed, property::kChangeDataFeed)};
  std::vector<FieldId> indexed = indexed_columns(header.metadata.configuration, columns);
  indexed.insert(indexed.end(), layout.clustering.begin(), layout.clustering.end());
  keep_statistics(indexed, columns, layout);
  if (only_new_rows(operation)) return layout;
  for (const Field& column : row_tracking_columns(header)) {
    if (column.name.empty())
      fail(ErrorKind::corrupt, "it tracks rows, but names no columns for that");
    layout.carried_columns.push_back(hidden_column(column.id));
    layout.stored_columns.push_back(column);
  }
  return layout;
}

CommitInfo describe_change(Operation operation, const Change& change, const Settings& settings) {
  CommitInfo info{.operation = "WRITE",
                  .isolation_level = settings.serializable ? "Serializable" : "WriteSerializable",
                  .is_blind_append = change.read_filter.is_never() && change.removed.empty() &&
                                     change.masked.empty() && !change.removes_everything};
  if (operation == Operation::delete_) info.operation = "DELETE";
  if (operation == Operation::update) info.operation = "UPDATE";
  if (operation == Operation::merge) info.operation = "MERGE";
  if (operation == Operation::rewrite) {
    info.operation = "OPTIMIZE";
    info.isolation_level = "SnapshotIsolation";
  }
  if (only_new_rows(operation)) {
    info.parameters.emplace_back("mode", operation == Operation::append ? "Append" : "Overwrite");
  }
  int64_t rows = 0;
  int64_t bytes = 0;
  for (const DataFile& file : change.added) {
    rows += file.record_count.value_or(0);
    bytes += file.size_bytes;
  }
  if (operation == Operation::rewrite) {
    info.metrics = {{"numAddedFiles", std::to_string(change.added.size())},
                    {"numAddedBytes", std::to_string(bytes)}};
    return info;
  }
  info.metrics = {{"numFiles", std::to_string(change.added.size())},
                  {"numOutputRows", std::to_string(rows)},
                  {"numOutputBytes", std::to_string(bytes)}};
  return info;
}

class DeltaWrite final : public PendingRewrite {
 public:
  DeltaWrite(TableState& table, Operation operation)
      : table_(table),
        base_(table.visible()),
        snapshot_(make_snapshot(base_)),
        operation_(operation),
        settings_(read_settings(base_->header.metadata.configuration)),
        layout_(layout_of(base_, settings_, operation)),
        clustering_(clustering_of(*base_)) {}

  std::shared_ptr<const Snapshot> base() const override { return snapshot_; }
  const WriteLayout& layout() const override { return layout_; }

  std::string new_data_path(const Partition& partition) override {
    return new_path("", partition, "part");
  }
  std::string new_change_feed_path(const Partition& partition) override {
    return new_path("_change_data/", partition, "cdc");
  }
  RewriteOutput new_file(const Partition& partition, const std::string& /*cube*/) override {
    return {new_data_path(partition)};
  }

  bool try_commit(const Change& change) override {
    if (change.empty() && change.transactions.empty() && !table_.is_staged()) return true;
    return concerning(base_->table.table_name, [&] { return attempt(change); });
  }

  void abandon() noexcept override {
    for (const std::string& path : vector_paths_) base_->table.store->remove_quietly(path);
    prepared_.reset();
  }

 private:
  std::string new_path(std::string_view directory, const Partition& partition,
                       std::string_view kind) const {
    return concerning(base_->table.table_name, [&] {
      check_storable(base_->columns);
      return formatted("{}/{}{}{}-{}.parquet", base_->table.location, directory,
                       partition_directory(base_->columns.format_partition(partition)), kind,
                       random_uuid());
    });
  }

  bool attempt(const Change& change) {
    if (!prepared_) prepared_ = prepare(change);
    // Looking first also keeps a long write from taking a version that was cleaned up meanwhile.
    const bool is_alone =
        base_ == table_.current() && table_.table().committer->is_latest(base_->number);
    const LogListing listing = is_alone ? LogListing() : table_.catch_up(*base_);
    if (!table_.is_staged()) {
      check_conflicts(base_, *table_.current(), listing, change, settings_.serializable);
    }
    Commit commit = *prepared_;
    commit.header = table_.visible()->header;

    // Unless they are known not to be in the table, the vectors must stay.
    std::vector<std::string> at_stake = std::exchange(vector_paths_, {});
    try {
      if (table_.commit(std::move(commit))) return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unknown_outcome) vector_paths_ = std::move(at_stake);
      throw;
    }
    vector_paths_ = std::move(at_stake);
    return false;
  }

  // What serves every attempt.
  Commit prepare(const Change& change) {
    if (!change.added_equality_deletes.empty()) {
      fail(ErrorKind::unsupported, "Delta has no equality deletes");
    }
    Commit commit{.info = describe_change(operation_, change, settings_)};
    if (base_->number >= 0) commit.info.read_version = base_->number;
    remove_and_mask(change, commit);
    const bool changes_data = operation_ != Operation::rewrite;
    for (RemoveFile& file : commit.removes) file.data_change = changes_data;
    const std::string cube = layout_.clustering.empty() ? "" : new_cube(clustering_.order);
    for (const DataFile& file : change.added) {
      const FileStats stats{file.record_count, tight_bounds(), file.stats};
      commit.adds.push_back({.path = relative_uri(base_->table.location, file.path),
                             .partition_values = base_->columns.format_partition(file.partition),
                             .size = file.size_bytes,
                             .modification_time = now_millis(),
                             .data_change = changes_data,
                             .stats = format_stats(stats, layout_.stored_columns)});
      const bool is_own = changes_data && file.clustering.empty();
      set_cube(commit.adds.back(), is_own ? cube : file.clustering, clustering_);
    }
    for (const DataFile& file : change.change_feed) {
      commit.change_data.push_back({relative_uri(base_->table.location, file.path),
                                    base_->columns.format_partition(file.partition),
                                    file.size_bytes});
    }
    for (const AppTransaction& transaction : change.transactions) {
      commit.transactions.push_back({transaction.app_id, transaction.version, now_millis()});
    }
    return commit;
  }

  std::optional<bool> tight_bounds() const {
    return supports(base_->header.protocol, feature::kDeletionVectors) ? std::optional(true)
                                                                       : std::nullopt;
  }

  // Tasks hold little of what the log says of their files, so the log is read again.
  void remove_and_mask(const Change& change, Commit& commit) {
    if (change.removed.empty() && change.masked.empty() && !change.removes_everything) return;
    const TableContext& table = base_->table;
    const std::vector<DeletionVector> vectors =
        write_vectors(*table.store, table.location, change.masked, vector_paths_);
    std::unordered_map<std::string_view, const DeletionVector*> wanted;
    for (const ScanTask& task : change.removed) wanted[task.file.origin] = nullptr;
    for (size_t i = 0; i < vectors.size(); ++i)
      wanted[change.masked[i].task.file.origin] = &vectors[i];

    const PlanRequest everything;
    const FileFilter filter(*base_, everything);
    ReplayRequest request{.filter = &filter};
    if (vectors.empty()) request.stats_for.emplace();
    request.live = [&](AddFile&& file) {
      const auto entry = wanted.extract(file.path);
      if (entry || change.removes_everything) commit.removes.push_back(removal_of(file));
      if (!entry || entry.mapped() == nullptr || change.removes_everything) return;
      file.stats = restate_stats(file.stats, count_records(table, file), true);
      file.vector = *entry.mapped();
      file.data_change = true;
      if (!file.modification_time) file.modification_time = now_millis();
      commit.adds.push_back(std::move(file));
    };
    replay(*base_, request);
    if (!wanted.empty()) {
      fail(ErrorKind::internal, "{} is not in version {}", wanted.begin()->first, base_->number);
    }
    commit.info.metrics.emplace_back("numRemovedFiles",
                                     std::to_string(commit.removes.size() - vectors.size()));
    commit.info.metrics.emplace_back("numDeletionVectorsAdded", std::to_string(vectors.size()));
  }

  TableState& table_;
  VersionPtr base_;
  std::shared_ptr<const Snapshot> snapshot_;
  Operation operation_;
  Settings settings_;
  WriteLayout layout_;
  Clustering clustering_;

  std::optional<Commit> prepared_;
  std::vector<std::string> vector_paths_;
};

}  // namespace

std::unique_ptr<PendingWrite> begin_write(TableState& table, Operation operation) {
  const Header& header = table.visible()->header;
  check_writable(header.protocol);
  if (operation == Operation::delete_ || operation == Operation::update) {
    check_rows_may_change(header);
  }
  return std::make_unique<DeltaWrite>(table, operation);
}

std::unique_ptr<PendingRewrite> begin_rewrite(TableState& table) {
  check_writable(table.visible()->header.protocol);
  return std::make_unique<DeltaWrite>(table, Operation::rewrite);
}

}  // namespace limno::delta
