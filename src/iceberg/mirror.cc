#include "iceberg/mirror.h"

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "base/ids.h"
#include "base/retry.h"
#include "iceberg/locations.h"
#include "iceberg/mirror_columns.h"
#include "iceberg/name_mapping.h"
#include "iceberg/path_operations.h"
#include "iceberg/pending_write.h"
#include "iceberg/settings.h"
#include "iceberg/terms.h"

namespace limno::iceberg {
namespace {

constexpr const char* kDataPathProperty = "write.data.path";

// Commits through a table that is open already, and leaves its data directory as it was.
class MirrorOperations final : public TableOperations {
 public:
  MirrorOperations(const TableDirectory& directory, std::shared_ptr<IcebergTable>& table)
      : directory_(directory), table_(table) {}

  std::optional<MetadataFile> load() override {
    if (!table_) return std::nullopt;
    return MetadataFile{table_->state().metadata_file(), table_->state().metadata()};
  }

  std::optional<MetadataFile> commit(const std::optional<MetadataFile>& base,
                                     const Commit& given) override {
    Commit commit = given;
    commit.updates.emplace_back(update::RemoveProperties{{kDataPathProperty}});
    if (base && base->metadata->properties.contains(kDataPathProperty)) {
      commit.updates.back() = update::SetProperties{
          {{kDataPathProperty, base->metadata->properties.at(kDataPathProperty)}}};
    }
    if (table_) return table_->state().commit(std::move(commit.updates)) ? load() : std::nullopt;

    auto operations = path_operations(directory_.store, directory_.location);
    std::optional<MetadataFile> created = operations->commit(std::nullopt, commit);
    if (!created) return std::nullopt;
    table_ = std::make_shared<IcebergTable>(TableState(context(), operations, created));
    return created;
  }

  TableContext context() const {
    if (table_) return table_->state().context();
    return {
        .name = directory_.table_name, .runtime = directory_.runtime, .store = directory_.store};
  }

 private:
  const TableDirectory& directory_;
  std::shared_ptr<IcebergTable>& table_;
};

bool needs_version_3(const Schema& schema) {
  bool found = false;
  for_each_field(schema.fields, [&](const Field& field) {
    const TypeId id = field.type.id;
    found |= id == TypeId::timestamp_ns || id == TypeId::timestamptz_ns || id == TypeId::unknown;
  });
  return found;
}

// With it, no other engine's expiry or search for orphans deletes a file.
void forbid_deletions(Properties& properties) {
  properties[std::string(kGarbageCollectionProperty)] = "false";
}

class IcebergMirror final : public MirrorTarget {
 public:
  IcebergMirror(TableDirectory directory, std::shared_ptr<IcebergTable> table)
      : directory_(std::move(directory)), table_(std::move(table)) {}

  std::shared_ptr<const Snapshot> snapshot() const override {
    return table_ ? table_->snapshot({}) : nullptr;
  }

  std::optional<MirrorRole> role() const override {
    return table_ ? mirror_role(metadata()->properties) : std::nullopt;
  }

  MirrorLayout prepare(const MirrorShape& shape) override {
    const TableMetadata* base = metadata();
    if (table_) table_->state().check_writable();
    draft_ = base != nullptr ? draft_of(*base) : blank_draft();
    MirrorColumns before{.schema = draft_.schema, .last_id = draft_.last_column_id};
    if (base != nullptr) before.mapping = name_mapping(*base);
    const MirrorColumns columns = number_columns(shape, before);

    draft_.schema = columns.schema;
    draft_.last_column_id = columns.last_id;
    draft_.properties[std::string(kNameMappingProperty)] = name_mapping_to_json(columns.mapping);
    if (needs_version_3(columns.schema)) draft_.format_version = 3;
    std::erase_if(draft_.sort_order,
                  [&](const SortField& field) { return !columns.schema.find(field.source_id); });
    draft_.partitioning.clear();
    for (const size_t position : shape.partition_columns) {
      add_partition_field(draft_, base != nullptr ? base->specs : std::span<const PartitionSpec>(),
                          {.source = {columns.schema.fields[position].name}}, Naming::create);
    }

    const std::vector<Update> changes = updates();
    const TableMetadata next = apply_updates(base, changes);
    WriteSettings settings = write_settings(next);
    return {.files = {.schema = columns.schema,
                      .partitioning = next.default_spec(),
                      .target_file_bytes = settings.target_file_bytes,
                      .parquet = std::move(settings.parquet),
                      .default_stats = settings.default_stats,
                      .column_stats = std::move(settings.column_stats)},
            .matching = {.names = columns.mapping},
            .is_changed = !changes.empty(),
            .needs_every_id = true,
            .widens_types = true};
  }

  void commit(const Change& change, const MirrorRole& role) override {
    set_mirror_role(draft_.properties, role);
    forbid_deletions(draft_.properties);
    // For this commit's masks: the one place where the owner's readers look for no data.
    draft_.properties[kDataPathProperty] = join_path(draft_.location, "metadata/deletes");
    const auto operations = std::make_shared<MirrorOperations>(directory_, table_);
    TableState staged(operations->context(), operations, operations->load(),
                      [changes = updates()](const TableMetadata*) { return changes; });
    const auto write = begin_write(staged, Operation::overwrite, {});
    if (!write->try_commit(change)) fail_mirror_changed();
  }

  void set_role(const std::optional<MirrorRole>& role) override {
    TableState& state = table_->state();
    Backoff backoff{RetryPolicy()};
    while (true) {
      state.refresh();
      state.check_writable();
      TableDraft draft = draft_of(*metadata());
      set_mirror_role(draft.properties, role);
      draft.properties.erase(std::string(kGarbageCollectionProperty));
      if (role || has_files_elsewhere()) forbid_deletions(draft.properties);
      const std::vector<Update> changes = updates_for(metadata(), std::move(draft));
      if (changes.empty() || state.commit(changes)) return;
      if (backoff.wait()) continue;
      fail(ErrorKind::conflict, "other writers committed to {} first {} times", table_->name(),
           backoff.attempts());
    }
  }

  std::shared_ptr<StorageUpkeep> upkeep() override { return table_->upkeep(); }

 private:
  const TableMetadata* metadata() const {
    return table_ ? table_->state().metadata().get() : nullptr;
  }

  TableDraft blank_draft() const {
    return {.uuid = random_uuid(),
            .location = directory_.location,
            .properties = {{std::string(kParquetCodecProperty), ParquetOptions().codec}}};
  }

  std::vector<Update> updates() const {
    std::vector<Update> changes = updates_for(metadata(), draft_);
    for (Update& change : changes) {
      auto* added = std::get_if<update::AddSchema>(&change);
      if (added != nullptr) added->last_column_id = draft_.last_column_id;
    }
    return changes;
  }

  // As those of a shallow clone are, which belong to the original.
  bool has_files_elsewhere() const {
    if (metadata()->properties.contains(kDataPathProperty)) return false;
    return std::ranges::any_of(snapshot()->plan({}).tasks, [&](const ScanTask& task) {
      return !is_inside(task.file.path, metadata()->location) &&
             !is_inside(task.file.path, directory_.location);
    });
  }

  TableDirectory directory_;
  std::shared_ptr<IcebergTable> table_;
  TableDraft draft_;
};

}  // namespace

void check_not_a_mirror(const TableState& table) {
  concerning("cannot write to " + table.context().name,
             [&] { refuse_if_mirror(table.metadata()->properties, kFormatName); });
}

std::unique_ptr<MirrorTarget> mirror_target(const TableDirectory& directory,
                                            std::shared_ptr<IcebergTable> table) {
  return std::make_unique<IcebergMirror>(directory, std::move(table));
}

}  // namespace limno::iceberg
