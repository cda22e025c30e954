#include "hudi/mirror.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <mutex>

#include "base/format.h"
#include "base/ids.h"
#include "base/text.h"
#include "hudi/creation.h"
#include "hudi/definition.h"
#include "hudi/hudi_snapshot.h"
#include "hudi/key_generator.h"
#include "hudi/services.h"
#include "hudi/upkeep.h"
#include "model/arrow_types.h"
#include "storage/directories.h"
#include "storage/drafts.h"

namespace limno::hudi {
namespace {

class HudiMirror final : public MirrorTarget {
 public:
  explicit HudiMirror(TableDirectory directory) : directory_(std::move(directory)) { refresh(); }

  std::shared_ptr<const Snapshot> snapshot() const override {
    return view_ ? make_snapshot(view_, Reading::merged) : nullptr;
  }

  // A commit cannot change the properties along with the files, so it records the role itself.
  std::optional<MirrorRole> role() const override {
    if (!view_) return std::nullopt;
    std::optional<MirrorRole> role = mirror_role(view_->config().properties);
    if (!role || view_->commits().empty()) return role;
    return mirror_role(view_->commits().back().commit->extra).value_or(*role);
  }

  MirrorLayout prepare(const MirrorShape& shape) override {
    TableDefinition definition{.schema = shape.schema,
                               .properties = {{"hoodie.populate.meta.fields", "false"},
                                              {"hoodie.metadata.enable", "false"}}};
    set_mirror_role(definition.properties, MirrorRole{.owner_format = shape.format});
    for (const size_t position : shape.partition_columns) {
      definition.partitioning.push_back({.source = {shape.schema.fields[position].name}});
    }
    planned_ = plan_table(directory_, definition, view_ ? &view_->config() : nullptr);
    if (view_ && view_->config().partition_fields != planned_.config.partition_fields) {
      fail(ErrorKind::unsupported,
           "a Hudi table's partition columns cannot change; run DROP TABLE hudi.{} PURGE, and "
           "convert again",
           quote(directory_.location, '`'));
    }
    const Schema& schema = planned_.schema.schema;
    partition_columns_ = shape.partition_columns;
    generator_.emplace(planned_.config, schema);

    MirrorLayout layout{.files = {.schema = schema,
                                  .default_stats = {.kind = StatsMode::Kind::none},
                                  .stores_id = [](FieldId) { return false; }},
                        .matching = {.by_id = false, .names = name_mapping_of(schema.fields)},
                        .is_changed = !view_ || view_->schema().schema != schema,
                        .needs_own_files = true};
    for (const size_t position : partition_columns_) {
      const Field& field = schema.fields[position];
      layout.files.partitioning.fields.push_back(
          {.source_id = field.id, .field_id = field.id, .name = field.name});
    }
    return layout;
  }

  // A group that was replaced stays hidden, so the same rows never get the same file id again.
  std::string new_path(const Partition& partition, const std::string& key) override {
    const GroupId group{path_of(partition), formatted("{}-{}", key, random_id() % INT32_MAX)};
    return data_path(directory_.location, group.partition,
                     transaction().new_base_file(group, true));
  }

  void commit(const Change& change, const MirrorRole& role) override {
    Commit commit{.operation = "INSERT_OVERWRITE", .extra = {{"schema", planned_.schema.avro}}};
    set_mirror_role(commit.extra, role);
    for (const DataFile& file : change.added) {
      const int64_t rows = file.record_count.value_or(0);
      commit.stats.push_back({.group = group_of(file, path_of(file.partition)),
                              .file_name = std::string(file_name_of(file.path)),
                              .writes = rows,
                              .inserts = rows,
                              .file_bytes = file.size_bytes});
    }
    for (const ScanTask& task : change.removed) {
      commit.replaced.insert(group_of(task.file, task.file.origin));
    }
    complete(transaction(), commit);
    transaction_.reset();
    try {
      refresh();
    } catch (const Error& error) {
      // After any other kind of error, the caller would delete the files that it has committed.
      fail(ErrorKind::unknown_outcome, "the mirror was committed, but not checked: {}",
           error.what());
    }
    try {
      if (run_inline_services(view_->table_ptr())) refresh();
    } catch (const Error&) {
      // The commit has landed, and the next one tries again.
    }
  }

  void set_role(const std::optional<MirrorRole>& role) override {
    const TableLock lock(view_->table());
    TableConfig config = reload(view_->table())->config();
    set_mirror_role(config.properties, role);
    lock.confirm_held();
    replace_config(directory_, config);
    refresh();
  }

  std::shared_ptr<StorageUpkeep> upkeep() override { return make_upkeep(view_); }

 private:
  static GroupId group_of(const DataFile& file, std::string partition) {
    return {std::move(partition), parse_file_name(file_name_of(file.path)).value().file_id};
  }

  void refresh() {
    TablePtr table = TableState::load(directory_);
    view_ = table ? std::make_shared<TableView>(std::move(table)) : nullptr;
  }

  std::string path_of(const Partition& partition) const {
    const std::vector<Field>& fields = planned_.schema.schema.fields;
    Row row(fields.size());
    for (size_t i = 0; i < partition.size(); ++i) row[partition_columns_[i]] = partition[i];
    return std::string(text_at(*generator_->partitions(*make_batch({&row, 1}, fields)), 0));
  }

  TablePtr known() const {
    return view_ ? view_->table_ptr() : TableState::load_as(directory_, planned_.config);
  }

  // The stored table or, for one to be created, its bare timeline.
  TablePtr load(const TableLock& lock) const {
    TablePtr now =
        view_ ? lock.reload(view_->table()) : load_uncreated(lock, directory_, planned_.config);
    if (!now) fail_mirror_changed();
    const auto last = [](const std::vector<Instant>& commits) {
      return commits.empty() ? "" : commits.back().time;
    };
    if (last(now->commits()) != (view_ ? last(view_->commits()) : "")) fail_mirror_changed();
    return now;
  }

  void check_directory_is_free() const {
    const size_t prefix = join_path(directory_.location, "").size();
    directory_.store->list(directory_.location, Listing::recursive, [&](const ObjectInfo& file) {
      const std::string_view name = file_name_of(file.path);
      if (file.path.compare(prefix, 8, ".hoodie/") == 0 || name == kPartitionMetadata) return;
      if (is_draft(file.path)) return;
      fail(ErrorKind::already_exists, "the mirror needs {} to itself, but that holds {}",
           directory_.location, name);
    });
  }

  Transaction& transaction() {
    const std::scoped_lock guard(mutex_);
    if (transaction_) return *transaction_;
    // A conversion that was killed leaves a pending instant, whose rollback removes its files.
    if (!view_ && known()->instants().empty()) check_directory_is_free();
    const TableLock lock(*known());
    const TablePtr start = roll_back_failed_writes(lock, load(lock));
    if (!view_) {
      check_directory_is_free();
      make_usual_directories(*start);
    }
    return transaction_.emplace(lock, start, kReplaceCommit,
                                write_replace_request("INSERT_OVERWRITE"));
  }

  void complete(Transaction& transaction, const Commit& commit) {
    const TableLock lock(*known());
    const TablePtr now = load(lock);
    if (view_) return transaction.complete(lock, *now, commit);
    create_table(lock, *now, transaction, commit);
  }

  TableDirectory directory_;
  ViewPtr view_;  // null if there is no table
  NewTable planned_;
  std::vector<size_t> partition_columns_;
  std::optional<KeyGenerator> generator_;
  std::mutex mutex_;
  std::optional<Transaction> transaction_;
};

}  // namespace

std::unique_ptr<MirrorTarget> mirror_target(const TableDirectory& directory) {
  return std::make_unique<HudiMirror>(directory);
}

// A definition names the generator only if it is not the usual one.
bool partitions_by_value(const TableDefinition& definition) {
  const std::string generator = text_property(definition.properties, kGeneratorClassKey, "");
  return generator == generator_class(GeneratorKind::simple) ||
         generator == generator_class(GeneratorKind::complex) ||
         (generator.empty() && !definition.properties.contains(kGeneratorTypeKey));
}

}  // namespace limno::hudi
