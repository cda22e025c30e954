#include <utility>

#include "base/text.h"
#include "catalog/adoption.h"
#include "catalog/listed_directories.h"
#include "catalog/unity/unity_api.h"
#include "iceberg/locations.h"

namespace limno {
namespace remote {
namespace {

constexpr std::string_view kFormat = "delta";

class UnityCatalog final : public RemoteCatalog {
 public:
  using RemoteCatalog::RemoteCatalog;

  std::shared_ptr<TableFormat> find_table(const TableName& name) override {
    const std::optional<UnityTable> found = locate(name);
    return found ? listed::open(directory_of(*found)) : nullptr;
  }

  std::shared_ptr<TableFormat> stage_table(const TableName& name, std::string_view format,
                                           const TableDefinition& definition,
                                           CreateMode mode) override {
    check_format(name, format);
    TableDefinition located = definition;
    if (!definition.location.empty()) located.location = iceberg::real_location(located.location);
    if (const std::optional<UnityTable> found = locate(name)) {
      if (mode == CreateMode::create) fail_taken(found->name);
      return listed::stage_replacement(directory_of(*found), located);
    }
    api()->check_name(name.space, name.name);
    if (located.location.empty()) {
      fail(ErrorKind::unsupported,
           "cannot create {} as a managed table: catalog-managed commits are not supported; give "
           "it a LOCATION",
           full_name(settings(), name));
    }
    const TableName spelled = make_room_for(name);
    const auto add = [api = api(), spelled, location = located.location](const TableFormat& table) {
      api->add(spelled, location, table.definition());
    };
    return listed::stage_new(unlisted(spelled, located.location), located, {.add = add});
  }

  void register_table(const TableName& name, std::string_view format,
                      const std::string& location) override {
    check_format(name, format);
    if (const std::optional<UnityTable> found = locate(name)) fail_taken(found->name);
    const listed::Table table = unlisted(name, iceberg::real_location(location));
    const TableDirectory& directory = table.directory;
    check_format(name, find_adopted(*directory.runtime, directory.store, format, location).format);
    const TableDefinition definition = listed::open(table)->definition();
    api()->add(make_room_for(name), directory.location, definition);
  }

  bool drop_table(const TableName& name, bool purge) override {
    const std::optional<UnityTable> found = locate(name);
    if (!found) return false;
    check_is_delta(*found);
    if (!found->is_external() && !purge) {
      fail(ErrorKind::invalid,
           "{} is a managed table, whose files Unity Catalog deletes with it; add PURGE to do that",
           full_name(settings(), found->name));
    }
    const auto drop = [&] { return api()->drop(found->name); };
    return purge && found->is_external() ? listed::purge(purgeable(*found), drop) : drop();
  }

  void rename_table(const TableName& from, const TableName& /*to*/) override {
    fail(ErrorKind::unsupported,
         "cannot rename {}: Unity Catalog's API has no way to; drop it without PURGE, and register "
         "it again",
         full_name(settings(), from));
  }

 private:
  std::shared_ptr<UnityApi> api() { return api_.get(settings()); }
  NameService& names() override { return *api(); }

  std::optional<UnityTable> locate(const TableName& name) {
    return find(name, [&](const TableName& exact) { return api()->load(exact); });
  }

  void check_format(const TableName& name, std::string_view format) const {
    if (format.empty() || equal_ignoring_case(format, kFormat)) return;
    fail(ErrorKind::unsupported,
         "{} cannot be of the format {}: Unity Catalog lists only Delta tables; write USING delta",
         full_name(settings(), name), format);
  }

  void check_is_delta(const UnityTable& table) const {
    if (table.format == "DELTA" && !table.location.empty()) return;
    fail(ErrorKind::unsupported, "{} is not a Delta table with a location, but of the kind {}",
         full_name(settings(), table.name), trim(table.type + " " + table.format));
  }

  listed::Table at(const TableName& name, const std::string& location,
                   std::shared_ptr<ObjectStore> store) const {
    return {.directory = {.runtime = settings().runtime,
                          .store = std::move(store),
                          .location = location,
                          .table_name = full_name(settings(), name)},
            .format = std::string(kFormat)};
  }

  listed::Table directory_of(const UnityTable& table) {
    check_is_delta(table);
    return directory_of(table, api()->table_grant(table));
  }

  listed::Table directory_of(const UnityTable& table, StorageGrant grant) {
    const auto renew = [api = api(), table] { return api->table_grant(table); };
    return at(table.name, table.location, stores().granted(table.id, std::move(grant), renew));
  }

  // Once the table is gone there are no credentials to be had for it.
  listed::Table purgeable(const UnityTable& table) {
    StorageGrant grant = api()->table_grant(table);
    grant.check_writable();
    return directory_of(table, std::move(grant));
  }

  // A path's credentials are refused once it is a table's.
  listed::Table unlisted(const TableName& name, const std::string& location) {
    const auto renew = [api = api(), name, location] {
      const std::optional<UnityTable> table = api->load(name);
      return table && iceberg::is_same_location(table->location, location)
                 ? api->table_grant(*table)
                 : api->new_table_grant(location);
    };
    const std::string key = full_name(settings(), name) + " at " + location;
    return at(name, location, stores().granted(key, api()->new_table_grant(location), renew));
  }

  OnFirstUse<UnityApi> api_;
};

}  // namespace
}  // namespace remote

std::shared_ptr<Catalog> unity_catalog(CatalogSettings settings) {
  return std::make_shared<remote::UnityCatalog>(std::move(settings));
}

}  // namespace limno
