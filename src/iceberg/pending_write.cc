#include "iceberg/pending_write.h"

#include <algorithm>

#include "base/ids.h"
#include "base/time.h"
#include "iceberg/added_entries.h"
#include "iceberg/app_transactions.h"
#include "iceberg/clustering.h"
#include "iceberg/conflicts.h"
#include "iceberg/delete_index.h"
#include "iceberg/manifest_list.h"
#include "iceberg/manifest_writer.h"
#include "iceberg/mirror.h"
#include "iceberg/planning.h"
#include "iceberg/settings.h"
#include "model/locks.h"
#include "model/row_order.h"

namespace limno::iceberg {
namespace {

RowChangeSettings settings_for(const WriteSettings& settings, Operation operation) {
  switch (operation) {
    case Operation::delete_:
      return settings.deletes;
    case Operation::update:
      return settings.updates;
    case Operation::merge:
      return settings.merges;
    default:
      return {};
  }
}

WriteLayout layout_of(const TableView& table, Operation operation) {
  const TableMetadata& metadata = table.metadata();
  WriteSettings settings = write_settings(metadata);
  WriteLayout layout{.schema = table.schema(),
                     .partitioning = metadata.default_spec(),
                     .sort_order = metadata.default_sort_order(),
                     .clustering = clustering_ids(metadata.properties, table.schema()),
                     .merge_on_read = settings_for(settings, operation).merge_on_read,
                     .target_file_bytes = settings.target_file_bytes,
                     .parquet = std::move(settings.parquet),
                     .default_stats = settings.default_stats,
                     .column_stats = std::move(settings.column_stats),
                     .retry = commit_settings(metadata).retry,
                     .has_equality_deletes = metadata.format_version >= 2};
  const bool only_new_rows = operation == Operation::append || operation == Operation::overwrite;
  if (metadata.format_version >= 3 && !only_new_rows) {
    layout.carried_columns = {hidden_column(kRowIdColumn), hidden_column(kLastUpdatedColumn)};
  }
  for (const PartitionField& field : layout.partitioning.fields) {
    if (field.transform.kind == Transform::Kind::unknown) {
      fail(ErrorKind::unsupported, "{} cannot be written: the partition transform {} is unknown",
           table.context().name, field.transform.name());
    }
  }
  // An order is a wish, and files that do not follow it are as valid.
  const auto can_sort_by = [&](const SortField& field) {
    return field.transform.kind != Transform::Kind::unknown &&
           layout.schema.find(field.source_id) != nullptr;
  };
  if (!std::ranges::all_of(layout.sort_order.fields, can_sort_by) || !layout.clustering.empty()) {
    layout.sort_order = {};
  }
  return layout;
}

// The id of a spec with no fields, which `updates` gains if the table has none.
int32_t unpartitioned_spec_id(const TableMetadata& metadata, std::vector<Update>& updates) {
  int32_t unused = 0;
  for (const PartitionSpec& spec : metadata.specs) {
    if (spec.fields.empty()) return spec.id;
    unused = std::max(unused, spec.id + 1);
  }
  updates.emplace_back(update::AddSpec{{.id = unused}});
  return unused;
}

class IcebergWrite final : public PendingRewrite {
 public:
  IcebergWrite(TableState& table, Operation operation, std::string branch)
      : table_(table),
        branch_(std::move(branch)),
        base_(table, AsOf::ref(branch_)),
        base_snapshot_(make_snapshot(table, AsOf::ref(branch_))),
        layout_(layout_of(base_, operation)),
        settings_(write_settings(base_.metadata())),
        serializable_(settings_for(settings_, operation).serializable),
        is_rewrite_(operation == Operation::rewrite),
        cube_(layout_.clustering.empty() ? "" : new_cube(order_of(layout_))),
        names_(base_),
        staged_files_(table.context().store) {}

  std::shared_ptr<const Snapshot> base() const override { return base_snapshot_; }
  const WriteLayout& layout() const override { return layout_; }

  std::string new_data_path(const Partition& partition) override {
    return new_file(partition, cube_).path;
  }
  RewriteOutput new_file(const Partition& partition, const std::string& cube) override {
    return {names_.data_file({layout_.partitioning.id, partition}, data_file_suffix(cube))};
  }

  std::vector<DeleteFile> delete_files() const override { return list_delete_files(base_); }
  bool stores_vectors() const override { return base_.metadata().format_version >= 3; }
  std::optional<int64_t> removed_delete_files() const override { return removed_delete_files_; }
  int64_t added_delete_bytes() const override { return staged_ ? staged_->mask_bytes : 0; }

  bool try_commit(const Change& change) override {
    // A writer that has queued for a lock is likely to be behind.
    const bool has_queued =
        !table_.is_staged() && table_.metadata()->properties.contains(kLockProviderKey);
    if (std::exchange(attempted_, true) || has_queued) {
      table_.refresh();
      table_.check_writable();
      check_not_a_mirror(table_);
    }
    std::vector<Update> transaction;
    for (const AppTransaction& one : change.transactions) {
      transaction.push_back(record_transaction(*table_.metadata(), one, table_.context().name));
    }
    if (change.empty()) {
      return (!table_.is_staged() && transaction.empty()) || table_.commit(transaction);
    }

    check_branch();
    check_conflicts(base_, TableView(table_, AsOf::ref(branch_)), change,
                    is_rewrite_     ? Isolation::rewrite
                    : serializable_ ? Isolation::serializable
                                    : Isolation::snapshot);
    if (!staged_) staged_ = stage(change);
    NewFiles attempt_files(table_.context().store);
    Attempt attempt = prepare(change, *staged_, attempt_files);
    std::ranges::move(transaction, std::back_inserter(attempt.updates));
    table_.context().runtime->check_cancelled();

    if (!send(std::move(attempt.updates), attempt_files)) return false;
    for (const std::string& path : attempt.paths) {
      staged_files_.keep(path);
      attempt_files.keep(path);
    }
    return true;
  }

  void abandon() noexcept override {
    staged_files_.remove_rest();
    staged_.reset();
  }

 private:
  // What is written once and serves every attempt.
  struct Staged {
    std::vector<ManifestFile> manifests;
    std::vector<std::string> mask_paths;
    int64_t mask_bytes = 0;
    SnapshotSummary summary;
  };

  struct Attempt {
    std::vector<Update> updates;
    // What the snapshot refers to. Other files written on the way were merged into these.
    std::vector<std::string> paths;
  };

  SnapshotDraft draft(const TableView& table, NewFiles& files) {
    return {table, snapshot_id_, names_, files, settings_.target_manifest_bytes};
  }

  void check_branch() const {
    const SnapshotRef* ref = table_.metadata()->find_ref(branch_);
    if (ref != nullptr ? ref->kind != RefKind::branch : branch_ != kMainBranch) {
      fail(ErrorKind::conflict, "branch {} of {} was dropped during this write", branch_,
           table_.context().name);
    }
  }

  Staged stage(const Change& change) {
    const SnapshotDraft staging = draft(base_, staged_files_);
    Staged staged;
    AddedManifests manifests(staging);
    const auto add = [&](ManifestEntry entry) {
      staged.summary.added(entry);
      manifests.add(std::move(entry));
    };
    const StatsCodec stats = written_stats_codec(base_);
    if (is_rewrite_) staged.summary.set_replace();
    for (const DataFile& file : change.added) {
      ManifestEntry entry = data_entry(file, stats);
      // Its rows are as old as the snapshot that they were read from, so later deletes reach them.
      if (is_rewrite_) entry.sequence_number = base_.snapshot()->sequence_number;
      add(std::move(entry));
    }
    for (ManifestEntry& entry : store_masks(staging, change.masked, layout_.parquet)) {
      staged.mask_paths.push_back(entry.path);
      staged.mask_bytes += entry.content_size.value_or(entry.size_bytes);
      add(std::move(entry));
    }
    staged.manifests = manifests.finish();
    return staged;
  }

  // These are not staged, as the id of a spec that is added for them may be taken meanwhile.
  std::vector<ManifestEntry> equality_entries(const Change& change, std::vector<Update>& updates) {
    if (change.added_equality_deletes.empty()) return {};
    const StatsCodec stats = written_stats_codec(base_);
    std::optional<int32_t> global_spec_id;
    std::vector<ManifestEntry> entries;
    for (const DeleteFile& file : change.added_equality_deletes) {
      ManifestEntry& entry = entries.emplace_back(equality_delete_entry(file, stats));
      if (!file.partition.empty()) continue;
      if (!global_spec_id) global_spec_id = unpartitioned_spec_id(*table_.metadata(), updates);
      entry.partition.spec_id = *global_spec_id;
    }
    return entries;
  }

  std::vector<ManifestFile> next_manifests(const SnapshotDraft& next, const Change& change,
                                           std::vector<ManifestFile> added,
                                           SnapshotSummary& summary) const {
    std::vector<ManifestFile> kept =
        live_manifests(next.table, read_manifest_list(next.table, next.table.snapshot()));
    Removal removal = find_removal(next.table, kept, change);
    if (is_rewrite_) {
      for (const DataFile& file : change.added) {
        removal.backdated[{file.spec_id, file.partition}] = base_.snapshot()->sequence_number;
      }
    }
    std::ranges::move(remove_files(next, std::move(kept), removal, summary),
                      std::back_inserter(added));
    if (settings_.merge_manifests) {
      return merge_manifests(next, std::move(added), settings_.min_manifests_to_merge);
    }
    std::ranges::stable_sort(added, {}, &ManifestFile::content);
    return added;
  }

  Attempt prepare(const Change& change, Staged staged, NewFiles& files) {
    Attempt attempt{.paths = std::move(staged.mask_paths)};
    std::vector<ManifestEntry> equality_deletes = equality_entries(change, attempt.updates);
    const TableView current(table_, AsOf::ref(branch_), attempt.updates);
    const SnapshotDraft next = draft(current, files);

    AddedManifests equality_manifests(next);
    for (ManifestEntry& entry : equality_deletes) {
      staged.summary.added(entry);
      equality_manifests.add(std::move(entry));
    }
    std::ranges::move(equality_manifests.finish(), std::back_inserter(staged.manifests));
    std::vector<ManifestFile> manifests =
        next_manifests(next, change, std::move(staged.manifests), staged.summary);
    SnapshotRecord snapshot = write_snapshot(next, manifests, staged.summary);
    removed_delete_files_ = integer_property(snapshot.summary, "removed-delete-files", 0);

    attempt.paths.push_back(snapshot.manifest_list);
    for (ManifestFile& manifest : manifests) attempt.paths.push_back(std::move(manifest.path));
    const SnapshotRef* old_ref = current.metadata().find_ref(branch_);
    SnapshotRef ref = old_ref != nullptr ? *old_ref : SnapshotRef();
    ref.snapshot_id = snapshot_id_;
    attempt.updates.emplace_back(update::AddSnapshot{std::move(snapshot)});
    attempt.updates.emplace_back(update::SetSnapshotRef{branch_, std::move(ref)});
    return attempt;
  }

  static SnapshotRecord write_snapshot(const SnapshotDraft& next, std::span<ManifestFile> manifests,
                                       const SnapshotSummary& summary) {
    const TableMetadata& metadata = next.table.metadata();
    const SnapshotRecord* parent = next.table.snapshot();
    SnapshotRecord snapshot{
        .id = next.snapshot_id,
        .parent_id = parent != nullptr ? std::optional(parent->id) : std::nullopt,
        .sequence_number = metadata.last_sequence_number + 1,
        .timestamp_millis = std::max(now_millis(), metadata.last_updated_millis),
        .manifest_list = next.files.add(next.names.manifest_list(next.snapshot_id)),
        .summary = summary.finish(parent, manifests),
        .schema_id = metadata.current_schema_id};
    assign_inherited(metadata, snapshot, manifests);
    write_manifest_list(next.table, snapshot, manifests);
    return snapshot;
  }

  // Whether the commit landed. One whose fate is unknown is looked for, and never sent again.
  bool send(std::vector<Update> updates, NewFiles& attempt_files) {
    try {
      return table_.commit(std::move(updates));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unknown_outcome) throw;
      staged_files_.keep_all();
      attempt_files.keep_all();
      if (is_seen_to_have_landed()) return true;
      throw;
    }
  }

  bool is_seen_to_have_landed() {
    try {
      table_.refresh();
      return table_.metadata()->find_snapshot(snapshot_id_) != nullptr;
    } catch (const Error&) {
      return false;
    }
  }

  TableState& table_;
  std::string branch_;
  TableView base_;
  std::shared_ptr<const Snapshot> base_snapshot_;
  WriteLayout layout_;
  WriteSettings settings_;
  bool serializable_;
  bool is_rewrite_;
  std::string cube_;  // of the files that new_data_path() names

  int64_t snapshot_id_ = random_id();
  FileNames names_;
  NewFiles staged_files_;
  std::optional<Staged> staged_;
  bool attempted_ = false;
  int64_t removed_delete_files_ = 0;
};

}  // namespace

std::unique_ptr<PendingWrite> begin_write(TableState& table, Operation operation,
                                          const std::string& branch) {
  std::string name = branch.empty() ? std::string(kMainBranch) : branch;
  const SnapshotRef* ref = table.metadata()->find_ref(name);
  if (ref != nullptr && ref->kind != RefKind::branch) {
    fail(ErrorKind::invalid, "{} of {} is a tag; only a branch can be written to", name,
         table.context().name);
  }
  return std::make_unique<IcebergWrite>(table, operation, std::move(name));
}

std::unique_ptr<PendingRewrite> begin_rewrite(TableState& table) {
  table.check_writable();
  check_not_a_mirror(table);
  return std::make_unique<IcebergWrite>(table, Operation::rewrite, std::string(kMainBranch));
}

}  // namespace limno::iceberg
