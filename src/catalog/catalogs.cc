#include "catalog/catalogs.h"

#include "base/text.h"
#include "catalog/catalog_types.h"
#include "catalog/formats.h"
#include "catalog/locks/queued_table.h"
#include "catalog/sql_catalog.h"
#include "catalog/sql_settings.h"
#include "iceberg/locations.h"
#include "model/mirror_files.h"
#include "storage/stores.h"

namespace limno {
namespace {

// The name of the table of that format at `location`. The one that is listed there may be its
// owner or its mirror instead.
std::optional<std::string> listed_as(const SqlCatalog& catalog, ObjectStore& store,
                                     const std::string& location, std::string_view format) {
  std::optional<std::string> name = catalog.table_at(location);
  if (!name || formats::formats_at(store, location).size() < 2) return name;
  if (equal_ignoring_case(format, kDefaultFormat)) return catalog.owner_of(location);
  return pin_lists(store, location, to_lower(format)).empty() ? name : std::nullopt;
}

formats::Place place_of(const Runtime& runtime, const std::shared_ptr<ObjectStore>& store,
                        const TableAddress& address, const std::shared_ptr<SqlCatalog>& catalog) {
  if (address.path.empty()) fail(ErrorKind::invalid, "a table's path cannot be empty");
  // A table that was made by path and registered later looks no different from outside.
  const auto check_owner = [catalog, store](const std::string& location) {
    if (const auto owner = listed_as(*catalog, *store, location, kDefaultFormat)) {
      fail(ErrorKind::unsupported,
           "{} is read-only: a catalog owns it, and would not see the commit; write to {}",
           location, *owner);
    }
  };
  return {.runtime = &runtime,
          .store = store,
          .path = address.path,
          .format = address.format,
          .check_owner = check_owner};
}

}  // namespace

std::string TableAddress::to_string() const {
  if (is_path()) return path;
  std::string text = catalog;
  for (const std::string& level : name.space) text += "." + level;
  return text + "." + name.name;
}

Catalogs::Catalogs(const Runtime& runtime, const std::filesystem::path& warehouse,
                   const Config& config)
    : runtime_(runtime),
      store_(make_store(runtime, config.storage)),
      local_(std::make_shared<SqlCatalog>(local_database(runtime, warehouse), store_)) {
  catalogs_.emplace(kDefaultCatalog, local_);
  for (const auto& [name, settings] : config.catalogs) {
    catalogs_.emplace(name,
                      make_catalog({.runtime = &runtime, .name = name, .settings = settings}));
  }
}

std::vector<std::string> Catalogs::names() const {
  std::vector<std::string> names;
  names.reserve(catalogs_.size());
  for (const auto& [name, catalog] : catalogs_) names.push_back(name);
  return names;
}

Catalog* Catalogs::find_catalog(std::string_view name) const {
  const auto found = catalogs_.find(to_lower(name));
  return found == catalogs_.end() ? nullptr : found->second.get();
}

Catalog& Catalogs::catalog(std::string_view name) const {
  Catalog* found = find_catalog(name);
  if (!found) {
    fail(ErrorKind::not_found, "there is no catalog {}; the catalogs are: {}", name,
         join(names(), ", "));
  }
  return *found;
}

std::shared_ptr<TableFormat> Catalogs::find_table(const TableAddress& address) const {
  std::shared_ptr<TableFormat> table;
  if (address.is_path()) {
    table = formats::open(place_of(runtime_, store_, address, local_));
    if (table) table = local_->as_on_main(std::move(table), address.path);
  } else if (Catalog* found = find_catalog(address.catalog)) {
    table = found->find_table(address.name);
  }
  return table ? locks::queued(runtime_, address.name, std::move(table)) : nullptr;
}

std::shared_ptr<TableFormat> Catalogs::open_table(const TableAddress& address) const {
  if (!address.is_path()) catalog(address.catalog);
  std::shared_ptr<TableFormat> table = find_table(address);
  if (table) return table;
  if (address.is_path()) fail(ErrorKind::not_found, "there is no table at {}", address.path);
  std::string_view hint;
  if (address.name.name.find('/') != std::string::npos) {
    hint = "; name one at a path with its format, as in delta.`/its/path`";
  } else if (find_catalog(address.catalog) == local_.get() && local_->list_namespaces().empty()) {
    hint = "; the warehouse is empty or is not there";
  }
  fail(ErrorKind::not_found, "there is no table {}{}", address.to_string(), hint);
}

std::shared_ptr<TableFormat> Catalogs::stage_table(const TableAddress& address,
                                                   std::string_view format,
                                                   const TableDefinition& definition,
                                                   CreateMode mode) const {
  if (!address.is_path()) {
    return catalog(address.catalog).stage_table(address.name, format, definition, mode);
  }
  formats::Place place = place_of(runtime_, store_, address, local_);
  if (place.format.empty()) place.format = format;
  if (!format.empty() && !equal_ignoring_case(format, place.format)) {
    fail(ErrorKind::invalid, "{} cannot be both a {} and a {} table", address.path, place.format,
         format);
  }
  return formats::stage(place, definition, mode);
}

bool Catalogs::drop_table(const TableAddress& address, bool purge) const {
  if (!address.is_path()) return catalog(address.catalog).drop_table(address.name, purge);
  if (const auto owner =
          purge ? listed_as(*local_, *store_, iceberg::real_location(address.path), address.format)
                : std::nullopt) {
    fail(ErrorKind::unsupported, "cannot drop {} by its path: a catalog owns it; drop {}",
         address.path, *owner);
  }
  if (purge) return formats::purge(place_of(runtime_, store_, address, local_));
  if (!find_table(address)) return false;
  fail(ErrorKind::invalid,
       "{} is in no catalog, so dropping it means deleting its files; add PURGE to do that",
       address.path);
}

}  // namespace limno
