#include "hudi/hudi_table.h"

#include "base/error_context.h"
#include "base/text.h"
#include "hudi/alter.h"
#include "hudi/clustering.h"
#include "hudi/conflicts.h"
#include "hudi/creation.h"
#include "hudi/definition.h"
#include "hudi/history.h"
#include "hudi/hudi_snapshot.h"
#include "hudi/metadata/statements.h"
#include "hudi/metadata_tables.h"
#include "hudi/pending_write.h"
#include "hudi/services.h"
#include "hudi/upkeep.h"
#include "model/mirror_role.h"
#include "storage/directories.h"

namespace limno::hudi {
namespace {

constexpr std::string_view kFormatName = "hudi";
constexpr std::string_view kReadOptimized = "read_optimized";

// Takes an argument of a service out of those that are left.
std::optional<std::string> take(Properties& arguments, const char* name) {
  auto entry = arguments.extract(name);
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

void refuse_others(const Properties& arguments, std::string_view service) {
  if (arguments.empty()) return;
  fail(ErrorKind::invalid, "{} has no argument {}", service, arguments.begin()->first);
}

// The table's settings, with the arguments of Spark's run_clean over them.
Settings clean_settings(TableConfig config, Properties arguments) {
  for (const auto& [name, key] :
       {std::pair("clean_policy", "hoodie.clean.policy"),
        std::pair("retain_commits", "hoodie.clean.commits.retained"),
        std::pair("hours_retained", "hoodie.clean.hours.retained"),
        std::pair("file_versions_retained", "hoodie.clean.fileversions.retained")}) {
    if (auto value = take(arguments, name)) config.properties[key] = *std::move(value);
  }
  refuse_others(arguments, "run_clean");
  return read_settings(config);
}

class HudiTable final : public TableFormat {
 public:
  explicit HudiTable(OpenTable table)
      : name_(table.view->table().directory().table_name), table_(std::move(table)) {}

  std::string_view format_name() const override { return kFormatName; }
  const std::string& name() const override { return name_; }
  TableDefinition definition() const override { return definition_of(*table_.view); }

  std::shared_ptr<const Snapshot> snapshot(const AsOf& as_of) const override {
    if (table_.is_staged) return make_snapshot(table_.view, Reading::nothing);
    return make_snapshot(view(as_of),
                         as_of.kind == AsOf::Kind::ref ? Reading::base_files : Reading::merged);
  }

  std::optional<int64_t> version(const AsOf& as_of) const override {
    const ViewPtr found = view(as_of);
    if (found->commits().empty()) return std::nullopt;
    return parse_integer(found->commits().back().time);
  }

  std::shared_ptr<const TableHistory> history() const override { return make_history(table_.view); }

  std::optional<MetadataTable> metadata_table(std::string_view name,
                                              const AsOf& as_of) const override {
    return hudi::metadata_table(view(as_of), name);
  }

  std::unique_ptr<PendingWrite> begin_write(Operation operation,
                                            const std::string& branch) override {
    return concerning(name_, [&] {
      if (!branch.empty()) fail(ErrorKind::unsupported, "Hudi tables have no branches");
      refuse_if_mirror(state().config().properties, kFormatName);
      return hudi::begin_write(table_, operation);
    });
  }

  std::shared_ptr<FileRewrites> rewrites(QueryEngine& /*engine*/) override {
    concerning(name_, [&] { refuse_if_mirror(state().config().properties, kFormatName); });
    return file_rewrites(table_);
  }

  void alter(std::span<const Alteration> alterations) override {
    concerning(name_, [&] {
      refuse_if_mirror(state().config().properties, kFormatName, alterations);
      alter_table(state(), alterations);
      refresh();
    });
  }

  AppVersions transactions() const override {
    return concerning(name_, [&] { return app_versions(state()); });
  }

  std::shared_ptr<StorageUpkeep> upkeep() override { return make_upkeep(table_.view); }

  std::optional<MetadataTable> run_service(std::string_view name, const Properties& arguments,
                                           QueryEngine& /*engine*/) override {
    if (name != "run_compaction" && name != "run_clean") {
      return concerning(name_, [&] {
        std::optional<MetadataTable> report =
            metadata::run_index_statement(state(), name, arguments);
        if (report) refresh();
        return report;
      });
    }
    return concerning(name_, [&] {
      check_writable(state());
      MetadataTable report = name == "run_clean" ? run_clean(arguments) : run_compaction(arguments);
      refresh();
      return report;
    });
  }

 private:
  const TableState& state() const { return table_.view->table(); }
  void refresh() { table_.view = std::make_shared<TableView>(reload(state())); }

  ViewPtr view(const AsOf& as_of) const {
    if (as_of.kind == AsOf::Kind::latest) return table_.view;
    return concerning(name_, [&]() -> ViewPtr {
      if (as_of.kind != AsOf::Kind::ref) {
        return std::make_shared<TableView>(table_.view->table_ptr(), commits_until(state(), as_of));
      }
      if (as_of.name == kReadOptimized) return table_.view;
      fail(ErrorKind::not_found, "it has no version {}; the only name that Hudi knows is {}",
           as_of.name, kReadOptimized);
    });
  }

  MetadataTable run_compaction(Properties arguments) const {
    const std::string op = to_lower(take(arguments, "op").value_or("run"));
    if (op != "run" && op != "scheduleandexecute") {
      fail(ErrorKind::unsupported, "run_compaction does not support op => '{}'; use 'run'", op);
    }
    refuse_others(arguments, "run_compaction");
    return service_report(compact(state()), "files_written");
  }

  MetadataTable run_clean(Properties arguments) const {
    const bool dry_run = take(arguments, "dry_run") == "true";
    const Settings settings = clean_settings(state().config(), arguments);
    const TableDirectory& directory = state().directory();
    FileRemover counter(state().runtime(), directory.store, directory.location, dry_run);
    return service_report(
        clean(table_.view->table_ptr(), settings, {.everywhere = true, .counter = &counter}),
        "files_deleted");
  }

  std::string name_;
  OpenTable table_;
};

void purge_partition(const TableDirectory& directory, const std::string& partition) {
  std::vector<std::string> paths;
  directory.store->list(data_path(directory.location, partition), Listing::shallow,
                        [&](const ObjectInfo& object) {
                          const std::string_view name = file_name_of(object.path);
                          if (name.starts_with(kPartitionMetadata) || parse_file_name(name)) {
                            paths.push_back(object.path);
                          }
                        });
  Removals removals(*directory.store);
  for (const std::string& path : paths) remove_with_checksum(removals, path);
  removals.flush();
}

class HudiFormat final : public DirectoryFormat {
 public:
  std::string_view name() const override { return kFormatName; }

  bool holds_table(ObjectStore& store, const std::string& location) const override {
    return has_config(store, location);
  }

  std::shared_ptr<TableFormat> open(const TableDirectory& directory) const override {
    return concerning(directory.table_name, [&]() -> std::shared_ptr<TableFormat> {
      TablePtr table = TableState::load(directory);
      if (!table) return nullptr;
      return std::make_shared<HudiTable>(
          OpenTable{.view = std::make_shared<TableView>(std::move(table))});
    });
  }

  std::shared_ptr<TableFormat> stage(const TableDirectory& directory,
                                     const TableDefinition& definition,
                                     bool replace) const override {
    return concerning(directory.table_name, [&] {
      if (!replace && has_config(*directory.store, directory.location)) {
        fail(ErrorKind::already_exists, "there is a Hudi table at {} already", directory.location);
      }
      const TablePtr old = replace ? TableState::load(directory) : nullptr;
      if (old) refuse_if_mirror(old->config().properties, kFormatName);
      NewTable table = plan_table(directory, definition, old ? &old->config() : nullptr);
      TablePtr state = TableState::load_as(directory, table.config);
      if (!old && !state->commits().empty()) {
        // Or an ingest would resume from the position in a dead creator's commit.
        state = load_uncreated(TableLock(*state), directory, table.config);
        if (!state) fail_created_meanwhile(directory);
      }
      const auto view = std::make_shared<TableView>(std::move(state), std::move(table.schema));
      return std::make_shared<HudiTable>(
          OpenTable{.view = view, .is_staged = true, .replaced = old});
    });
  }

  void purge(const TableDirectory& directory) const override {
    ObjectStore& store = *directory.store;
    const std::vector<std::string> partitions = list_directories(directory);
    overlap_requests(directory.location, partitions.size(),
                     [&](size_t i) { purge_partition(directory, partitions[i]); });
    // The properties go last, so that a purge that fails can be tried again.
    const std::string config = meta_path(directory.location, kConfigFile);
    std::vector<std::string> paths;
    store.list(std::string(parent_of(config)), Listing::recursive, [&](const ObjectInfo& object) {
      if (object.path != config) paths.push_back(object.path);
    });
    store.remove_all(paths);
    store.remove(config);
    remove_empty_directories(directory.location);
  }
};

}  // namespace

const DirectoryFormat& format() {
  static const HudiFormat instance;
  return instance;
}

}  // namespace limno::hudi
