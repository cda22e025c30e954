#include "catalog/metastore/metastore_catalog.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/percent.h"
#include "base/text.h"
#include "catalog/adoption.h"
#include "catalog/first_commit.h"
#include "catalog/metastore/iceberg_records.h"
#include "catalog/metastore/listed_tables.h"
#include "catalog/metastore/spark_records.h"
#include "catalog/table_directory.h"
#include "iceberg/locations.h"
#include "storage/stores.h"

namespace limno::metastore {
namespace {

bool is_outranked(const Record& record, const std::vector<Record>& others) {
  return stem_of(record.name) != record.name &&
         std::ranges::any_of(others, [&](const Record& other) { return outranks(other, record); });
}

class MetastoreCatalog final : public Catalog {
 public:
  MetastoreCatalog(Site site, std::string warehouse)
      : site_(std::move(site)), metastore_(*site_.metastore), warehouse_(std::move(warehouse)) {}

  std::vector<Namespace> list_namespaces() override {
    std::vector<Namespace> spaces;
    for (std::string& name : metastore_.database_names()) spaces.push_back({std::move(name)});
    std::ranges::sort(spaces);
    return spaces;
  }

  bool has_namespace(const Namespace& space) override {
    return space.size() == 1 && metastore_.database(to_lower(space.front())).has_value();
  }

  bool create_namespace(const Namespace& space, const Properties& properties) override {
    Database database{.name = database_name(space),
                      .location = text_property(properties, "location", ""),
                      .comment = text_property(properties, "comment", ""),
                      .parameters = properties};
    database.parameters.erase("location");
    database.parameters.erase("comment");
    if (database.location.empty()) database.location = in_warehouse(database.name);
    if (!database.location.empty()) {
      database.location = recorded_location(iceberg::real_location(database.location));
    }
    return unless_lost([&] { return metastore_.create_database(database); },
                       [&] { return has_namespace(space); });
  }

  bool drop_namespace(const Namespace& space) override {
    if (!has_namespace(space)) return false;
    const std::string name = database_name(space);
    if (const std::vector<Record> records = metastore_.tables(name); !records.empty()) {
      fail(ErrorKind::invalid, "cannot drop the namespace {}.{}: it is not empty, but holds {}",
           site_.catalog, name, records.front().name);
    }
    return unless_lost([&] { return metastore_.drop_database(name); },
                       [&] { return !has_namespace(space); });
  }

  std::vector<std::string> list_tables(const Namespace& space) override {
    if (space.size() != 1) return {};
    const std::vector<Record> records = metastore_.tables(database_name(space));
    std::vector<std::string> names;
    for (const Record& record : records) {
      if (!format_of(record).empty() && !is_outranked(record, records)) {
        names.push_back(record.name);
      }
    }
    std::ranges::sort(names);
    return names;
  }

  std::shared_ptr<TableFormat> find_table(const TableName& name) override {
    const std::optional<Record> record = find_record(name);
    if (!record) return nullptr;
    if (supported_format(site_, *record) != kIceberg) return open_listed(site_, *record);
    return formats::open(iceberg_slot(site_, *record, /*is_current=*/true));
  }

  std::shared_ptr<TableFormat> stage_table(const TableName& name, std::string_view format,
                                           const TableDefinition& definition,
                                           CreateMode mode) override {
    const Record named = named_record(name);
    const DirectoryFormat* in_directory = formats::directory_format(format, site_.full_name(named));
    const std::string_view wanted = in_directory != nullptr ? in_directory->name() : kIceberg;
    TableDefinition located = definition;
    if (!located.location.empty()) located.location = iceberg::real_location(located.location);

    if (const std::optional<Record> existing = site_.reread(named)) {
      if (mode == CreateMode::create) site_.fail_taken(*existing);
      return stage_replacement(*existing, wanted, located);
    }
    located.location = new_location(named, located.location);
    if (wanted != kIceberg) return stage_listed(site_, named, wanted, located);
    const auto check = [store = site_.store, location = located.location] {
      formats::check_no_other_format(*store, location, kIceberg);
    };
    // A replacement that finds a table there after all keeps that table's location.
    const std::string location = located.location;
    if (definition.location.empty()) located.location.clear();
    return with_first_commit(
        formats::stage(iceberg_slot(site_, named, /*is_current=*/false), located, location, mode),
        {.location = location, .check = check});
  }

  void register_table(const TableName& name, std::string_view format,
                      const std::string& location) override {
    const Record named = named_record(name);
    if (const std::optional<Record> taken = site_.reread(named)) site_.fail_taken(*taken);
    database_of(named);
    const Adopted found = find_adopted(*site_.runtime, site_.store, format, location);
    check_location_is_free(named, iceberg::real_location(found.location));
    if (found.metadata_file.empty()) {
      const Record bare = bare_record(named, found.format, found.location);
      return add_listed(site_, named, *listed::open(directory_of(site_, bare)));
    }
    const Record record = iceberg_record(site_, named, found.metadata_file);
    if (!site_.create(record)) site_.fail_taken(record);
  }

  bool drop_table(const TableName& name, bool purge) override {
    const std::optional<Record> record = find_record(name);
    if (!record) return false;
    if (purge && record->is_link) {
      fail(ErrorKind::invalid, "cannot purge {}: it is a link to another table",
           site_.full_name(*record));
    }
    if (supported_format(site_, *record) == kIceberg) {
      if (!purge) return site_.drop(*record);
      return formats::purge(iceberg_slot(site_, *record, /*is_current=*/true),
                            [&] { return site_.drop(*record); });
    }
    const std::vector<Record> companions = companions_of(site_, *record);
    if (is_outranked(*record, companions)) {
      if (!purge) return site_.drop(*record);
      fail(ErrorKind::invalid, "cannot purge {}: its files are those of {}",
           site_.full_name(*record), site_.full_name(companions.front()));
    }
    const auto drop = [&] {
      for (const Record& companion : companions) site_.drop(companion);
      return site_.drop(*record);
    };
    return purge ? listed::purge(directory_of(site_, *record), drop) : drop();
  }

  void rename_table(const TableName& from, const TableName& to) override {
    const Record source = named_record(from);
    const Record target = named_record(to);
    const Record record = existing(source);
    const std::string_view format = supported_format(site_, record);
    database_of(target);

    std::vector<std::pair<Record, Record>> moves{{record, target}};
    if (const auto companions = companions_of(site_, record); !is_outranked(record, companions)) {
      for (const Record& companion : companions) {
        const std::string suffix = companion.name.substr(stem_of(companion.name).size());
        moves.emplace_back(companion,
                           named_record({to.space, std::string(stem_of(target.name)) + suffix}));
      }
    }
    std::set<std::string> names;
    for (const auto& [moved, named] : moves) {
      if (const std::optional<Record> taken = site_.reread(named)) site_.fail_taken(*taken);
      if (names.insert(named.name).second) continue;
      fail(ErrorKind::invalid, "cannot rename {} to {}: another of its records needs that name",
           site_.full_name(record), site_.full_name(target));
    }
    for (const auto& [moved, named] : moves) rename_record(moved, named);
    if (format == kHudi) restore_partitions(site_, existing(target));
  }

 private:
  std::string database_name(const Namespace& space) const {
    if (space.size() != 1) {
      fail(ErrorKind::unsupported, "the catalog {} has databases, which do not nest as in {}",
           site_.catalog, join(space, "."));
    }
    return to_lower(space.front());
  }

  Record named_record(const TableName& name) const {
    return {.database = database_name(name.space), .name = to_lower(name.name)};
  }

  std::optional<Record> find_record(const TableName& name) const {
    return name.space.size() == 1 ? site_.reread(named_record(name)) : std::nullopt;
  }

  Record existing(const Record& named) const {
    std::optional<Record> record = site_.reread(named);
    if (!record) fail(ErrorKind::not_found, "there is no table {}", site_.full_name(named));
    return *std::move(record);
  }

  void rename_record(const Record& record, const Record& named) const {
    const auto rename = [&] {
      return metastore_.rename_table(existing(record), named.database, named.name);
    };
    const auto is_renamed = [&] {
      return !site_.reread(record) && is_same_table(existing(named), record);
    };
    site_.persist(record, [&] { return unless_lost(rename, is_renamed); });
  }

  Database database_of(const Record& named) const {
    std::optional<Database> database = metastore_.database(named.database);
    if (!database) {
      fail(ErrorKind::not_found, "there is no database {}.{}; CREATE NAMESPACE makes one",
           site_.catalog, named.database);
    }
    return *std::move(database);
  }

  // Empty without a warehouse.
  std::string in_warehouse(const std::string& database) const {
    return warehouse_.empty() ? "" : join_path(warehouse_, percent_encode(database, "") + ".db");
  }

  // `given` may be empty.
  std::string new_location(const Record& named, const std::string& given) const {
    std::string parent = database_of(named).location;
    if (!given.empty()) {
      check_location_is_free(named, given);
      formats::check_room(*site_.store, given, site_.full_name(named));
      return given;
    }
    if (parent.empty()) parent = in_warehouse(named.database);
    if (parent.empty()) {
      fail(ErrorKind::invalid,
           "{} needs a LOCATION: its database has none, and the catalog has no setting warehouse",
           site_.full_name(named));
    }
    return fresh_table_directory(*site_.store, iceberg::real_location(parent), {{""}, named.name});
  }

  // Only its own database is searched: a metastore may hold a million tables.
  void check_location_is_free(const Record& named, const std::string& location) const {
    for (const Record& other : metastore_.tables(named.database)) {
      if (other.name != named.name && !format_of(other).empty() &&
          iceberg::is_same_location(location_of(other), location)) {
        fail(ErrorKind::invalid, "cannot put {} at {}: that is the location of {}",
             site_.full_name(named), location, site_.full_name(other));
      }
    }
  }

  std::shared_ptr<TableFormat> stage_replacement(const Record& record, std::string_view format,
                                                 const TableDefinition& definition) const {
    if (supported_format(site_, record) != format) {
      fail(ErrorKind::invalid, "cannot replace {} with a table of another format; drop it first",
           site_.full_name(record));
    }
    if (format != kIceberg) return replace_listed(site_, record, definition);
    if (!definition.location.empty()) check_location_is_free(record, definition.location);
    return formats::stage(iceberg_slot(site_, record, /*is_current=*/true), definition,
                          location_of(record), CreateMode::create_or_replace);
  }

  Site site_;
  Metastore& metastore_;
  std::string warehouse_;
};

}  // namespace

std::shared_ptr<Catalog> catalog_over(std::shared_ptr<Metastore> metastore,
                                      CatalogSettings settings) {
  std::string warehouse = text_property(settings.settings, "warehouse", "");
  Site site{.runtime = settings.runtime,
            .catalog = std::move(settings.name),
            .metastore = std::move(metastore),
            .store = make_store(*settings.runtime, std::move(settings.settings))};
  return std::make_shared<MetastoreCatalog>(std::move(site), std::move(warehouse));
}

}  // namespace limno::metastore
