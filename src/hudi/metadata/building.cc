#include "hudi/metadata/building.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "codec/file_reader.h"
#include "hudi/java_text.h"
#include "hudi/metadata/file_entries.h"
#include "hudi/metadata/record_index.h"
#include "hudi/metadata/update.h"
#include "hudi/metadata/writers.h"
#include "storage/directories.h"
#include "storage/path.h"
#include "storage/requests.h"

namespace limno::hudi::metadata {
namespace {

constexpr const char* kNewRecordIndexOption = "hoodie.metadata.global.record.level.index.enable";
constexpr int64_t kKeysPerGroup = 5'000'000;
constexpr int64_t kMostGroups = 10'000;

bool is_kind(const IndexKind& kind, const IndexKind& other) {
  return std::string_view(kind.name) == other.name;
}

std::string metadata_location(const TableState& table) {
  return meta_path(table.directory().location, "metadata");
}

void remove_directory(ObjectStore& store, const std::string& directory) {
  // A reader that is under way takes the index for whole only while it is marked.
  store.remove(join_path(directory, kPartitionMetadata));
  std::vector<std::string> paths;
  store.list(directory, Listing::recursive,
             [&](const ObjectInfo& object) { paths.push_back(object.path); });
  if (!paths.empty()) store.remove_all(paths);
  remove_empty_directories(directory);
}

void remove_metadata_table(const TableState& table) {
  remove_directory(table.store(), join_path(metadata_location(table), ".hoodie"));
  remove_directory(table.store(), metadata_location(table));
  remove_directory(table.store(), meta_path(table.directory().location, ".index_defs"));
}

void create_metadata_table(const TableState& table) {
  remove_metadata_table(table);
  const TablePtr meta = load_metadata(table);
  const std::string version = std::to_string(table.config().version);
  Properties properties{
      {kNameKey, text_property(table.config().properties, kNameKey, "") + "_metadata"},
      {kTypeKey, "MERGE_ON_READ"},
      {kVersionKey, version},
      {kKeyFieldsKey, "key"},
      {kPayloadKey, "org.apache.hudi.metadata.HoodieMetadataPayload"},
      {"hoodie.table.base.file.format", "HFILE"},
      {"hoodie.populate.meta.fields", "false"},
      {"hoodie.datasource.write.drop.partition.columns", "false"}};
  if (table.config().has_completion_times()) {
    properties.insert({{kMergeModeKey, "CUSTOM"},
                       {kStrategyKey, "00000000-0000-0000-0000-000000000000"},
                       {kGeneratorTypeKey, "HOODIE_TABLE_METADATA"},
                       {"hoodie.table.initial.version", version},
                       {"hoodie.timeline.layout.version", "2"},
                       {"hoodie.timeline.path", "timeline"},
                       {"hoodie.timeline.history.path", "history"},
                       {"hoodie.archivelog.folder", "history"}});
  } else {
    properties.insert(
        {{kGeneratorClassKey, "org.apache.hudi.metadata.HoodieTableMetadataKeyGenerator"},
         {"hoodie.timeline.layout.version", "1"},
         {"hoodie.archivelog.folder", "archived"}});
  }
  if (table.config().utc_timeline) properties["hoodie.table.timeline.timezone"] = "UTC";
  make_usual_directories(*meta);
  create_config(meta->directory(), {.properties = std::move(properties)});
}

// Version 6 extends the table's last instant. From version 8 Hudi counts from zero; but with an
// instant before the others, what has been archived would no longer pass for committed.
std::string build_time(const TableState& table, const TableState& meta) {
  const std::optional<int64_t> start = parse_instant(meta.start(), true);
  std::string last = std::string(14, '0');
  for (const Instant& instant : table.instants()) {
    if (!instant.is_pending()) last = instant.time;
  }
  for (int64_t step = 0;; ++step) {
    std::string time = formatted("{}{:03}", last, 10 + step);
    if (meta.config().has_completion_times()) {
      time = start ? format_instant(*start + 1 + step, true) : formatted("{:017}", step);
    }
    if (meta.find(time) == nullptr && table.find(time) == nullptr) return time;
  }
}

// A writer that began earlier would not know of the index.
void refuse_during_writes(const TableState& table) {
  for (const Instant& instant : table.instants()) {
    if (!instant.is_pending() || !instant.is_write() || instant.inflight_file.empty()) continue;
    fail(ErrorKind::conflict, "an index cannot be built while the {} {} is under way",
         instant.action, instant.time);
  }
}

TablePtr with_names(const TableLock& lock, const TableState& table, TableConfig config,
                    const std::set<std::string>& names) {
  config.properties[kIndexesKey] = join(std::vector(names.begin(), names.end()), ",");
  lock.confirm_held();
  replace_config(table.directory(), config);
  return reload(table);
}

class Builder {
 public:
  Builder(const TablePtr& table, const IndexKind& kind)
      : view_(std::make_shared<TableView>(table)), meta_(load_recovered(*table)), kind_(kind) {
    if (is_kind(kind, kFiles)) return;
    for (const std::string& partition : view_->partitions()) {
      std::vector<FileSlice> slices = view_->slices(partition);
      if (!slices.empty()) slices_[partition] = std::move(slices);
    }
  }

  // Returns what index.json must say of it.
  std::optional<Definition> run() {
    const size_t groups = is_kind(kind_, kRecordIndex) ? key_groups() : 1;
    Changes changes(view_->runtime(), groups);
    std::optional<Definition> definition;
    if (is_kind(kind_, kFiles)) add_names(changes);
    if (is_kind(kind_, kColumnStats)) definition = add_file_ranges(changes);
    if (is_kind(kind_, kPartitionStats)) add_partition_ranges(changes);
    for_each_slice([&](const FileSlice& slice) {
      if (is_kind(kind_, kRecordIndex)) add_keys(view_, slice, changes);
      if (is_kind(kind_, kBloomFilters) && slice.base) {
        put_filter(*view_, {slice.group.partition, slice.base->name}, changes);
      }
    });
    if (is_kind(kind_, kRecordIndex) && view_->config().has_completion_times()) {
      definition = {.type = kind_.name};
    }
    const std::string time = build_time(view_->table(), *meta_);
    try {
      write(time, changes, groups);
    } catch (const Error&) {
      const TablePtr meta = load_metadata(view_->table());
      if (const Instant* instant = meta->find(time)) erase_instant(*meta, *instant);
      throw;
    }
    return definition;
  }

 private:
  template <typename Visit>
  void for_each_slice(const Visit& visit) const {
    for (const auto& [partition, slices] : slices_) {
      view_->runtime().check_cancelled();
      std::ranges::for_each(slices, visit);
    }
  }

  // The number never changes, so it allows for growth.
  size_t key_groups() const {
    int64_t rows = 0;
    for_each_slice([&](const FileSlice& slice) {
      if (!slice.base) return;
      const DataFile file = view_->data_file(slice.group, *slice.base);
      rows += FileReader(*view_->files(), file, {}, view_->matching()).row_count();
    });
    const int64_t least = integer_property(view_->config().properties, kKeyGroupsKey, 4, 1);
    return std::min(std::max(least, rows / kKeysPerGroup), kMostGroups);
  }

  void add_names(Changes& changes) const {
    const TableDirectory& directory = view_->table().directory();
    const std::vector<std::string> partitions = list_directories(directory);
    std::vector<PartitionFiles> listed(partitions.size());
    overlap_requests(directory.location, partitions.size(),
                     [&](size_t i) { listed[i] = list_partition(directory, partitions[i]); });
    FileNames names;
    for (size_t i = 0; i < partitions.size(); ++i) {
      if (!listed[i].has_metadata && view_->slices(partitions[i], listed[i]).empty()) continue;
      auto& sizes = names[partitions[i]];
      for (const auto& [file_id, group] : listed[i].groups) {
        for (const auto* files : {&group.bases, &group.logs}) {
          for (const GroupFile& file : *files) {
            const bool is_shared = file.parts.is_log() && !view_->config().has_completion_times();
            if (file.size > 0 && (is_shared || view_->is_visible(file.parts.instant))) {
              sizes[file.name] = file.size;
            }
          }
        }
      }
    }
    put_names(names, changes);
  }

  Definition add_file_ranges(Changes& changes) const {
    const IndexedColumns columns(*view_, false);
    for_each_slice([&](const FileSlice& slice) {
      if (slice.base) {
        const PartitionFile file{slice.group.partition, slice.base->name};
        put_file_ranges(file, columns.of_base_file(file), changes);
      }
      const std::vector<LogBlock> blocks = view_->blocks(slice);
      for (const GroupFile& log : slice.logs) {
        const PartitionFile file{slice.group.partition, log.name};
        put_file_ranges(file, columns.of_log(file, blocks), changes);
      }
    });
    Definition definition{.type = kind_.name, .is_second_version = columns.is_second_version()};
    for (const IndexedColumn& column : columns.all()) definition.columns.push_back(column.name);
    return definition;
  }

  void add_partition_ranges(Changes& changes) const {
    const IndexedColumns columns(*view_, true);
    const Index files(view_->table_ptr(), meta_, kColumnStats);
    for (const auto& [partition, slices] : slices_) {
      put_partition_ranges(columns, partition,
                           stored_ranges(*view_, columns, files, partition, slices), true, changes);
    }
  }

  void write(const std::string& time, Changes& changes, size_t groups) const {
    const std::string directory = join_path(meta_->directory().location, kind_.name);
    if (!is_kind(kind_, kFiles)) remove_directory(meta_->store(), directory);
    const MetadataCommit commit(meta_, time, kDeltaCommit);
    const auto id_of = [&](size_t group) {
      return GroupId{kind_.name, formatted("{}{:04}-0", kind_.file_id_prefix, group)};
    };
    KeyChecker checker(view_, nullptr, time);
    std::vector<WriteStat> stats;
    std::optional<BaseWriter> file;
    size_t next = 0;
    const auto finish_before = [&](size_t group) {
      if (file) stats.push_back(file->finish());
      for (; next < group; ++next) write_empty_log(commit, id_of(next));
    };
    changes.for_each([&](const Changes::Change& change) {
      if (is_kind(kind_, kRecordIndex)) checker.is_news(change);
      if (change.group >= next) {
        finish_before(change.group);
        file.emplace(commit, id_of(next++), "");
      }
      file->add(change.key, change.entry);
    });
    finish_before(groups);
    Properties marker{{"commitTime", time}, {"partitionDepth", "1"}};
    for (const Instant& earlier : meta_->commits()) {
      marker[kBuiltAfterKey] = std::max(marker[kBuiltAfterKey], earlier.completion_time);
    }
    meta_->store().replace(join_path(directory, kPartitionMetadata), format_properties(marker));
    commit.complete("BULK_INSERT", std::move(stats));
  }

  ViewPtr view_;
  TablePtr meta_;
  const IndexKind& kind_;
  std::map<std::string, std::vector<FileSlice>> slices_;
};

// Nothing if the properties do not say.
std::optional<bool> option_of(const Properties& properties, const IndexKind& kind) {
  if (is_kind(kind, kRecordIndex)) {
    if (upserts_by_record_index({.properties = properties})) return true;
    if (properties.contains(kNewRecordIndexOption)) {
      return boolean_property(properties, kNewRecordIndexOption, false);
    }
  }
  if (!properties.contains(kind.option)) return std::nullopt;
  return boolean_property(properties, kind.option, false);
}

bool allows_partition_stats(const TableConfig& config) {
  return config.has_completion_times() && !config.partition_fields.empty();
}

}  // namespace

TablePtr build_index(const TableLock& lock, TablePtr table, const IndexKind& kind) {
  if (has_index(table->config(), kind)) return table;
  if (!table->config().has_meta_fields) {
    fail(ErrorKind::unsupported, "it can have no index: hoodie.populate.meta.fields is false");
  }
  refuse_during_writes(*table);
  if (is_kind(kind, kPartitionStats)) {
    if (!allows_partition_stats(table->config())) {
      fail(ErrorKind::unsupported, "partition_stats needs a partitioned table of version 8 or 9");
    }
    table = build_index(lock, table, kColumnStats);
  }
  if (is_kind(kind, kFiles)) {
    create_metadata_table(*table);
  } else {
    table = build_index(lock, table, kFiles);
  }
  const std::optional<Definition> definition = Builder(table, kind).run();
  TableConfig config = table->config();
  lock.confirm_held();
  if (definition) write_definition(*table, config, kind.name, definition);
  std::set<std::string> names = index_names(config);
  if (is_kind(kind, kFiles)) names.clear();
  names.insert(kind.name);
  return with_names(lock, *table, std::move(config), names);
}

TablePtr remove_index(const TableLock& lock, const TableState& table, const std::string& name) {
  TableConfig config = table.config();
  std::set<std::string> names = index_names(config);
  if (name == kFiles.name) {
    config.properties.erase(kUnfinishedIndexesKey);
    config.properties.erase(kDefinitionsKey);
    const TablePtr now = with_names(lock, table, std::move(config), {});
    remove_metadata_table(table);
    return now;
  }
  for (const std::string& other : names) {
    if ((name == kColumnStats.name && other == kPartitionStats.name) ||
        (name == kRecordIndex.name && other.starts_with("secondary_index_"))) {
      fail(ErrorKind::invalid, "its index {} needs {}, and must be dropped first",
           short_name(other), name);
    }
  }
  if (name.find('/') != std::string::npos || !is_partition_path(name)) {
    fail(ErrorKind::corrupt, "{} is not the name of an index", name);
  }
  if (std::set<std::string> others = index_names(config, kUnfinishedIndexesKey);
      others.erase(name) > 0) {
    config.properties[kUnfinishedIndexesKey] = join(std::vector(others.begin(), others.end()), ",");
  }
  // Or Hudi's next write would build it again.
  if (const IndexKind* kind = find_kind(name)) {
    if (config.properties.contains(kind->option)) config.properties[kind->option] = "false";
    if (is_kind(*kind, kRecordIndex)) config.properties.erase(kNewRecordIndexOption);
  }
  names.erase(name);
  const TablePtr now = with_names(lock, table, config, names);
  write_definition(table, config, name, std::nullopt);
  remove_directory(table.store(), join_path(metadata_location(table), name));
  return now;
}

void undo_builds(const TableLock& lock, const TableState& before) noexcept {
  try {
    TablePtr now = reload(before);
    for (const IndexKind& kind : std::views::reverse(kIndexKinds)) {
      if (has_index(now->config(), kind) && !has_index(before.config(), kind)) {
        now = remove_index(lock, *now, kind.name);
      }
    }
    TableConfig config = before.config();
    for (const char* key : {kIndexesKey, kUnfinishedIndexesKey, kDefinitionsKey}) {
      config.properties.erase(key);
      const auto found = now->config().properties.find(key);
      if (found != now->config().properties.end()) config.properties.insert(*found);
    }
    if (config.properties == now->config().properties) return;
    lock.confirm_held();
    replace_config(before.directory(), config);
  } catch (const Error&) {
    // Each index that the table names is whole.
  }
}

void check_first_keys(const ViewPtr& view, const std::string& time, const Commit& commit) {
  const TableConfig& config = view->config();
  if (config.key_fields.empty() || config.partition_fields.empty() ||
      option_of(config.properties, kRecordIndex) != true) {
    return;
  }
  Changes changes(view->runtime(), 1);
  add_key_changes(view, time, {.stats = commit.stats}, changes);
  KeyChecker checker(view, nullptr, time);
  changes.for_each([&](const Changes::Change& change) { checker.is_news(change); });
}

TablePtr follow_options(const TableLock& lock, TablePtr table, const Properties* before) {
  const Properties options = table->config().properties;
  const auto has_changed = [&](const IndexKind& kind) {
    return before == nullptr || option_of(*before, kind) != option_of(options, kind);
  };
  if (option_of(options, kFiles) == false) {
    if (!has_changed(kFiles)) return table;
    if (!index_names(table->config()).empty()) return remove_index(lock, *table, kFiles.name);
    remove_metadata_table(*table);
    return table;
  }
  for (const IndexKind& kind : std::views::reverse(kIndexKinds)) {
    if (has_changed(kind) && option_of(options, kind) == false &&
        has_index(table->config(), kind)) {
      table = remove_index(lock, *table, kind.name);
    }
  }
  const bool starts = before == nullptr || (has_changed(kFiles) && option_of(options, kFiles) &&
                                            !has_index(table->config(), kFiles));
  for (const IndexKind& kind : kIndexKinds) {
    const bool is_usual = is_kind(kind, kFiles) || is_kind(kind, kColumnStats);
    // Hudi passes over this option too where it cannot apply.
    if (is_kind(kind, kPartitionStats) && !allows_partition_stats(table->config())) continue;
    if ((starts || has_changed(kind)) && option_of(options, kind).value_or(starts && is_usual)) {
      table = build_index(lock, table, kind);
    }
  }
  return table;
}

}  // namespace limno::hudi::metadata
