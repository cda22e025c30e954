#include "hudi/alter.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/format.h"
#include "hudi/definition.h"
#include "hudi/file_writers.h"
#include "hudi/key_generator.h"
#include "hudi/merged_slice.h"
#include "hudi/metadata/building.h"
#include "hudi/metadata/definitions.h"
#include "hudi/metadata/ranges.h"
#include "hudi/partition_writer.h"
#include "hudi/services.h"
#include "hudi/slice_files.h"
#include "model/arrow_types.h"

namespace limno::hudi {
namespace {

[[noreturn]] void refuse_alteration(std::string_view feature) {
  fail(ErrorKind::unsupported, "Hudi tables do not support {}", feature);
}

// Those that Hudi's readers follow without schema-on-read.
bool can_widen(const Type& from, const Type& to) {
  return (from.id == TypeId::int32 && (to.id == TypeId::int64 || to.id == TypeId::float64)) ||
         (from.id == TypeId::float32 && to.id == TypeId::float64) ||
         (from.id == TypeId::decimal && to.id == TypeId::decimal && from.scale == to.scale &&
          from.precision <= to.precision);
}

bool has_no_nulls(const ViewPtr& view, FieldId id) {
  const Schema& schema = view->schema().schema;
  const auto field = std::ranges::find(schema.fields, id, &Field::id);
  bool clean = field != schema.fields.end();
  for (const std::string& partition : view->partitions()) {
    for (FileSlice& slice : view->slices(partition)) {
      if (!clean) return false;
      // A reader that trusts the schema would trip even over a null that a log has superseded.
      const RowVisitor check = [&](const Batch& rows, int64_t) {
        clean = clean && rows->column_data(0)->GetNullCount() == 0;
      };
      read_base_file(*view, slice, {*field}, check);
      for (const LogBlock& block : view->blocks(slice)) {
        if (block.type == BlockType::deletes) continue;
        for_each_batch(*read_data_block(*view, block, {*field}), check);
      }
    }
  }
  return clean;
}

class Editor {
 public:
  explicit Editor(ViewPtr view)
      : schema(view->schema().schema),
        properties(view->config().properties),
        view_(std::move(view)) {}

  void operator()(const SchemaChange& change) {
    if (std::holds_alternative<DropColumn>(change)) refuse_alteration("dropping a column");
    if (std::holds_alternative<RenameColumn>(change)) refuse_alteration("renaming a column");
    if (std::holds_alternative<SetIdentifierFields>(change))
      refuse_alteration("changing the primary key");
    if (const auto* retype = std::get_if<SetColumnType>(&change)) refuse_if_keyed(retype->path);
    FieldId last_id = schema.highest_field_id();
    apply_schema_change(schema, change,
                        {.can_widen = can_widen,
                         .has_no_nulls = [&](FieldId id) { return has_no_nulls(view_, id); }},
                        last_id);
  }

  void operator()(const SetProperties& change) {
    const Properties shown = definition_of(*view_).properties;
    for (const auto& [key, value] : change.values) {
      if (shown.contains(key) && shown.at(key) == value) continue;
      // Older releases leave some of the key generator's options out of the table.
      const bool completes_generator =
          key.starts_with("hoodie.keygen.timebased.") && !properties.contains(key);
      if (!completes_generator) refuse_if_fixed(key);
      properties[key] = value;
    }
  }

  void operator()(const UnsetProperties& change) {
    for (const std::string& key : change.keys) {
      // Without it, Hudi may upgrade the table.
      if (key != kWriteVersionKey) refuse_if_fixed(key);
      properties.erase(key);
    }
  }

  void operator()(const Restore& change) { restore = change.target; }
  void operator()(const AddPartitionField&) { refuse_alteration("changing the partition columns"); }
  void operator()(const DropPartitionField&) {
    refuse_alteration("changing the partition columns");
  }
  void operator()(const SetSortOrder&) { refuse_alteration("a sort order; use CLUSTER BY"); }
  void operator()(const SetClustering& change) {
    set_clustering(properties, schema, change.columns);
  }
  void operator()(const AddConstraint&) { refuse_alteration("constraints"); }
  void operator()(const DropConstraint&) { refuse_alteration("constraints"); }
  template <typename Other>
  void operator()(const Other&) {
    refuse_alteration("branches and tags");
  }

  Schema schema;
  Properties properties;
  std::optional<AsOf> restore;

 private:
  static void refuse_if_fixed(const std::string& key) {
    if (is_fixed_property(key)) refuse_alteration(formatted("changing the property {}", key));
  }

  void refuse_if_keyed(const ColumnPath& path) const {
    const TableConfig& config = view_->config();
    const std::string name = schema.full_name(schema.field(path).id);
    for (const auto* fields :
         {&config.key_fields, &config.partition_fields, &config.ordering_fields}) {
      if (std::ranges::count(*fields, name) == 0) continue;
      refuse_alteration(
          formatted("changing the type of {}, a key, partition or ordering field", name));
    }
  }

  ViewPtr view_;
};

bool only_turns_metadata_off(std::span<const Alteration> alterations) {
  const auto* set = alterations.size() == 1 ? std::get_if<SetProperties>(&alterations[0]) : nullptr;
  return set != nullptr && set->values.size() == 1 &&
         !boolean_property(set->values, metadata::kFiles.option, true);
}

// A partition's range would stay as it is, and other engines would go on pruning by it.
void check_partition_stats(const TableView& before, const TableView& after) {
  if (!has_index(before.config(), metadata::kPartitionStats)) return;
  const metadata::IndexedColumns old_columns(before, true);
  const metadata::IndexedColumns new_columns(after, true);
  for (const metadata::IndexedColumn& column : old_columns.all()) {
    if (!column.is_declared ||
        std::ranges::count(new_columns.all(), column.name, &metadata::IndexedColumn::name) > 0) {
      continue;
    }
    fail(ErrorKind::unsupported,
         "its index partition_stats cannot hold the new type of {}; DROP INDEX removes it",
         column.name);
  }
}

void commit_schema(const TableLock& lock, const ViewPtr& view, const Schema& schema) {
  if (!view->schema().unwritable.empty() || view->commit_extra().size() > 1) {
    fail(ErrorKind::unsupported, "its columns cannot be changed: {}",
         view->schema().unwritable.empty() ? "it uses schema-on-read" : view->schema().unwritable);
  }
  const TableView changed(view->table_ptr(), make_schema(schema, record_name_of(view->schema())));
  check_partition_stats(*view, changed);
  Transaction transaction(lock, view->table_ptr(),
                          view->config().merge_on_read ? kDeltaCommit : kCommit);
  transaction.complete(lock, view->table(),
                       Commit{.operation = "ALTER_SCHEMA", .extra = changed.commit_extra()});
}

// Hudi's own restore erases the later commits. This one overwrites the table with the old rows.
void commit_restore(const TableLock& lock, const ViewPtr& view, const AsOf& target) {
  if (target.kind == AsOf::Kind::ref) refuse_alteration("branches and tags");
  const auto old = std::make_shared<const TableView>(
      view->table_ptr(), commits_until(view->table(), target), view->schema());
  const auto replaced_at = [](const TableView& version) {
    return text_property(version.config().properties, kReplacedAtKey, "");
  };
  if (replaced_at(*old) != replaced_at(*view))
    refuse_alteration("restoring a version from before a REPLACE");
  if (!PendingServices(view->table()).clusterings.empty()) {
    fail(ErrorKind::conflict, "a clustering must finish first; nothing was committed");
  }
  Commit commit{.operation = "INSERT_OVERWRITE_TABLE", .extra = view->commit_extra()};
  Transaction transaction(lock, view->table_ptr(), kReplaceCommit,
                          write_replace_request(commit.operation));
  WriteContext context(view, transaction);
  for (const std::string& partition : view->partitions()) {
    for (const FileSlice& slice : view->slices(partition)) commit.replaced.insert(slice.group);
  }
  std::vector<Field> columns = view->schema().schema.fields;
  columns.push_back(meta_fields()[kRecordKey]);
  for (const std::string& partition : old->partitions()) {
    for (const FileSlice& slice : old->slices(partition)) {
      const auto bucket = bucket_of_group(slice.group.file_id);
      BaseFileWriter file(context, {partition, bucket ? new_file_id(bucket) : new_file_id()}, "");
      std::make_shared<MergedSlice>(old, slice)->read_live(columns, [&](const Batch& rows) {
        file.add(*rows, rows->columns().back());
      });
      commit.stats.push_back(file.finish());
      commit.stats.back().inserts = commit.stats.back().writes;
    }
  }
  transaction.complete(lock, view->table(), commit);
}

}  // namespace

void alter_table(const TableState& table, std::span<const Alteration> alterations) {
  check_writable(table);
  const TableLock lock(table);
  TablePtr now = lock.reload(table);
  // This repairs a damaged metadata table, on which a rollback would fail.
  if (only_turns_metadata_off(alterations) && has_index(now->config(), metadata::kFiles)) {
    now = metadata::remove_index(lock, *now, metadata::kFiles.name);
  }
  const auto view = std::make_shared<const TableView>(roll_back_failed_writes(lock, now));
  Editor editor(view);
  for (const Alteration& alteration : alterations) std::visit(editor, alteration);

  const bool changes_schema = editor.schema != view->schema().schema;
  const bool changes_properties = editor.properties != view->config().properties;
  if (int{changes_schema} + int{changes_properties} + int{editor.restore.has_value()} > 1) {
    refuse_alteration("changing columns, properties and rows in one step");
  }
  if (changes_schema) commit_schema(lock, view, editor.schema);
  if (editor.restore) commit_restore(lock, view, *editor.restore);
  if (!changes_properties) return;
  TableConfig config = parse_config(std::move(editor.properties));
  const Settings settings = read_settings(config);
  const Settings before = read_settings(view->config());
  if (settings.buckets != before.buckets || settings.bucket_fields != before.bucket_fields) {
    check_index(*view, settings);
  }
  lock.check_successor(config);
  lock.confirm_held();
  const TablePtr altered = TableState::load_as(table.directory(), config, &view->table());
  try {
    config = metadata::follow_options(lock, altered, &view->config().properties)->config();
  } catch (const Error&) {
    metadata::undo_builds(lock, view->table());
    throw;
  }
  replace_config(table.directory(), config);
}

}  // namespace limno::hudi
