#include "iceberg/iceberg_table.h"

#include <algorithm>

#include "base/error_context.h"
#include "base/ids.h"
#include "base/retry.h"
#include "base/time.h"
#include "iceberg/alter.h"
#include "iceberg/app_transactions.h"
#include "iceberg/clustering.h"
#include "iceberg/history.h"
#include "iceberg/manifest_list.h"
#include "iceberg/metadata_tables.h"
#include "iceberg/mirror.h"
#include "iceberg/new_files.h"
#include "iceberg/pending_write.h"
#include "iceberg/planning.h"
#include "iceberg/settings.h"
#include "iceberg/snapshot_summary.h"
#include "iceberg/terms.h"
#include "iceberg/upkeep.h"
#include "model/mirror_role.h"
#include "model/row_order.h"

namespace limno::iceberg {
namespace {

bool proves_no_nulls(const ScanTask& task, FieldId id) {
  if (const Value* constant = task.constant(id)) return !constant->is_null();
  const auto stats = std::ranges::find(task.file.stats, id, &ColumnStats::field_id);
  return stats != task.file.stats.end() && stats->null_count == 0;
}

// Branches share the current schema, so each has a say.
bool has_no_nulls(const TableState& table, FieldId id) {
  const TableMetadata& metadata = *table.metadata();
  PlanRequest request;
  if (metadata.current_schema().find(id)) request.stats_for = {id};
  return std::ranges::all_of(metadata.refs, [&](const auto& ref) {
    return ref.second.kind == RefKind::tag ||
           std::ranges::all_of(make_snapshot(table, AsOf::ref(ref.first))->plan(request).tasks,
                               [&](const ScanTask& task) { return proves_no_nulls(task, id); });
  });
}

SnapshotRecord write_empty_snapshot(const TableState& table, NewFiles& written) {
  table.check_writable();
  const TableView view(table);
  const TableMetadata& metadata = view.metadata();
  SnapshotRecord snapshot{.id = random_id(),
                          .sequence_number = metadata.last_sequence_number + 1,
                          .timestamp_millis = std::max(now_millis(), metadata.last_updated_millis),
                          .summary = SnapshotSummary().finish(nullptr, {}),
                          .schema_id = metadata.current_schema_id};
  if (metadata.format_version >= 3) {
    snapshot.first_row_id = metadata.next_row_id;
    snapshot.added_rows = 0;
  }
  snapshot.manifest_list = written.add(FileNames(view).manifest_list(snapshot.id));
  write_manifest_list(view, snapshot, {});
  return snapshot;
}

}  // namespace

TableDefinition IcebergTable::definition() const {
  const TableMetadata& metadata = *state_.metadata();
  TableDefinition definition{.schema = metadata.current_schema(),
                             .partitioning = partition_terms(metadata),
                             .sort_order = sort_terms(metadata),
                             .properties = metadata.properties,
                             .location = state_.context().relocation.locate(metadata.location)};
  definition.properties[std::string(kFormatVersionProperty)] =
      std::to_string(metadata.format_version);
  definition.clustering =
      column_paths(definition.schema, clustering_ids(metadata.properties, definition.schema));
  definition.properties.erase(std::string(kClusteringProperty));
  if (!definition.clustering.empty()) definition.sort_order.clear();
  // A copy of the definition has seen none of this table's writes.
  std::erase_if(definition.properties,
                [](const auto& entry) { return entry.first.starts_with(kTransactionPrefix); });
  return definition;
}

AppVersions IcebergTable::transactions() const {
  return app_versions(*state_.metadata());
}

std::shared_ptr<const TableHistory> IcebergTable::history() const {
  return make_history(state_);
}

std::shared_ptr<StorageUpkeep> IcebergTable::upkeep() {
  return make_upkeep(state_);
}

std::shared_ptr<const Snapshot> IcebergTable::snapshot(const AsOf& as_of) const {
  return make_snapshot(state_, as_of);
}

std::optional<int64_t> IcebergTable::version(const AsOf& as_of) const {
  const SnapshotRecord* record = resolve(*state_.metadata(), as_of, name());
  return record ? std::optional(record->id) : std::nullopt;
}

std::optional<MetadataTable> IcebergTable::metadata_table(std::string_view name,
                                                          const AsOf& as_of) const {
  return iceberg::metadata_table(state_, name, as_of);
}

std::unique_ptr<PendingWrite> IcebergTable::begin_write(Operation operation,
                                                        const std::string& branch) {
  state_.check_writable();
  check_not_a_mirror(state_);
  return iceberg::begin_write(state_, operation, branch);
}

std::shared_ptr<FileRewrites> IcebergTable::rewrites(QueryEngine& /*engine*/) {
  return std::make_shared<FileRewrites>([this] { return begin_rewrite(state_); });
}

void IcebergTable::alter(std::span<const Alteration> alterations) {
  state_.context().check_writable();
  std::optional<Backoff> backoff;
  while (true) {
    state_.context().runtime->check_cancelled();
    NewFiles written(state_.context().store);
    const TableFiles files{
        .has_no_nulls = [&](FieldId id) { return has_no_nulls(state_, id); },
        .write_empty_snapshot = [&] { return write_empty_snapshot(state_, written); }};
    const std::vector<Update> updates = concerning(name(), [&] {
      refuse_if_mirror(state_.metadata()->properties, kFormatName, alterations);
      return alteration_updates(*state_.metadata(), alterations, files);
    });
    if ((updates.empty() && !state_.is_staged()) || commit_with(state_, updates, written)) return;
    written.remove_rest();

    // The alterations may be what makes the retry properties readable.
    if (!backoff) {
      backoff.emplace(commit_settings(apply_updates(state_.metadata().get(), updates)).retry);
    }
    if (!backoff->wait()) {
      fail(ErrorKind::conflict,
           "cannot alter {}: other writers committed first {} times; nothing was changed", name(),
           backoff->attempts());
    }
    state_.refresh();
  }
}

}  // namespace limno::iceberg
