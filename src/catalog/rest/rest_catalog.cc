#include <algorithm>
#include <utility>

#include "catalog/adoption.h"
#include "catalog/catalogs.h"
#include "catalog/formats.h"
#include "catalog/listed_directories.h"
#include "catalog/rest/rest_tables.h"
#include "catalog/table_directory.h"
#include "iceberg/locations.h"
#include "iceberg/metadata_file.h"
#include "iceberg/purge.h"
#include "iceberg/staging.h"

namespace limno {
namespace remote {
namespace {

struct Found {
  TableName name;  // as the server spells it
  std::optional<LoadedTable> iceberg;
  std::optional<GenericTable> generic;

  std::string format() const { return generic ? generic->format : std::string(kDefaultFormat); }
};

class RestCatalog final : public RemoteCatalog {
 public:
  using RemoteCatalog::RemoteCatalog;

  std::shared_ptr<TableFormat> find_table(const TableName& name) override {
    std::optional<Found> found = locate_for_query(name);
    if (!found) return nullptr;
    if (found->generic) return listed::open(directory_of(*found));
    return table(found->name).open(std::move(*found->iceberg));
  }

  std::shared_ptr<TableFormat> stage_table(const TableName& name, std::string_view format,
                                           const TableDefinition& definition,
                                           CreateMode mode) override {
    const DirectoryFormat* in_directory =
        formats::directory_format(format, full_name(settings(), name));
    TableDefinition located = definition;
    if (!definition.location.empty()) located.location = iceberg::real_location(located.location);
    if (std::optional<Found> found = locate_rival(name)) {
      if (mode == CreateMode::create) fail_taken(found->name);
      return stage_replacement(std::move(*found),
                               in_directory ? in_directory->name() : kDefaultFormat, located);
    }
    if (in_directory != nullptr) return stage_generic(name, in_directory->name(), located);
    return table(make_room_for(name)).stage_new(located);
  }

  void register_table(const TableName& name, std::string_view format,
                      const std::string& location) override {
    if (const std::optional<Found> found = locate_rival(name)) fail_taken(found->name);
    // A user whose credentials are all vended cannot read the file yet, but the server can.
    if (!scheme_of(location).empty() && iceberg::parse_metadata_name(location) &&
        formats::directory_format(format, full_name(settings(), name)) == nullptr) {
      return api()->register_table(make_room_for(name), location);
    }
    const Adopted table = find_adopted(*settings().runtime, stores().own(), format, location);
    if (!table.metadata_file.empty()) {
      return api()->register_table(make_room_for(name), table.metadata_file);
    }
    check_has_generic_tables(table.format);
    api()->add_generic(make_room_for(name), table.format, table.location);
  }

  bool drop_table(const TableName& name, bool purge) override {
    std::optional<Found> found = purge ? locate(name) : locate_even_if_broken(name);
    if (!found) return false;
    if (!found->generic) {
      // The server deletes the files: it alone knows whether something else needs them.
      if (purge) iceberg::check_purgeable(table(found->name).open(*found->iceberg)->state());
      return api()->drop(found->name, purge);
    }
    const auto drop = [&] { return api()->drop_generic(found->name); };
    return purge ? listed::purge(directory_of(*found), drop) : drop();
  }

  void rename_table(const TableName& from, const TableName& to) override {
    const std::optional<Found> found = locate(from);
    if (!found) fail(ErrorKind::not_found, "there is no table {}", full_name(settings(), from));
    if (found->generic) {
      fail(ErrorKind::unsupported,
           "cannot rename {}: a REST catalog renames only Iceberg tables; drop it without PURGE, "
           "and register it again",
           full_name(settings(), from));
    }
    if (const std::optional<Found> taken = locate_rival(to)) {
      const bool changes_case_only = taken->name == found->name && to.name != found->name.name;
      if (!changes_case_only) fail_taken(taken->name);
    }
    api()->rename(found->name, make_room_for(to));
  }

 private:
  std::shared_ptr<RestApi> api() { return api_.get(settings()); }
  NameService& names() override { return *api(); }
  RestTable table(const TableName& name) { return {api(), stores(), name}; }

  std::optional<Found> locate(const TableName& name) {
    return find(name, [&](const TableName& exact) -> std::optional<Found> {
      Found found{.name = exact};
      try {
        found.iceberg = api()->load(exact);
      } catch (const Error& error) {
        // The rights to the two kinds of table are apart.
        if (error.kind() == ErrorKind::denied) found.generic = api()->load_generic(exact);
        if (!found.generic) throw;
      }
      if (!found.iceberg && !found.generic) found.generic = api()->load_generic(exact);
      return found.iceberg || found.generic ? std::optional(std::move(found)) : std::nullopt;
    });
  }

  // One whose metadata is lost, or beyond limno, has only its name.
  std::optional<Found> locate_even_if_broken(const TableName& name) {
    const auto is_listed = [&] {
      const auto tables = unless_denied([&] { return list_tables(name.space); });
      return std::ranges::binary_search(tables, name.name);
    };
    api();
    try {
      if (std::optional<Found> found = locate(name)) return found;
      if (!is_listed()) return std::nullopt;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::denied || !is_listed()) throw;
    }
    return Found{.name = name};
  }

  // A server may not say whether a table exists to one who could not read it. If it does, it
  // refuses the new name itself.
  std::optional<Found> locate_rival(const TableName& name) {
    api();
    return unless_denied([&] { return locate(name); });
  }

  // The same goes for shop.sales.snapshots, which is first looked for as a table.
  std::optional<Found> locate_for_query(const TableName& name) {
    try {
      return locate(name);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::denied || name.space.size() < 2) throw;
      const TableName parent{{name.space.begin(), name.space.end() - 1}, name.space.back()};
      if (!locate_rival(parent)) throw;
      return std::nullopt;
    }
  }

  listed::Table directory_of(const Found& found) {
    const GenericTable& generic = *found.generic;
    const std::string name = full_name(settings(), found.name);
    if (!is_format_name(generic.format) || generic.format == kDefaultFormat) {
      fail(ErrorKind::unsupported, "{} is a generic table of the format {}, which is not supported",
           name, generic.format);
    }
    if (generic.location.empty()) fail(ErrorKind::invalid, "{} is listed with no location", name);
    const auto renew = [api = api(), exact = found.name] {
      return api->load_generic(exact).value_or(GenericTable()).grant;
    };
    const std::string key = api()->routes().generic_table(found.name);
    return {.directory = {.runtime = settings().runtime,
                          .store = stores().granted(key, generic.grant, renew),
                          .location = iceberg::real_location(generic.location),
                          .table_name = name},
            .format = generic.format};
  }

  std::shared_ptr<TableFormat> stage_replacement(Found found, std::string_view format,
                                                 const TableDefinition& definition) {
    const std::string name = full_name(settings(), found.name);
    if (found.format() != format) {
      fail(ErrorKind::invalid, "cannot replace {} with a table of another format; drop it first",
           name);
    }
    if (found.generic) return listed::stage_replacement(directory_of(found), definition);
    return table(found.name)
        .open(std::move(*found.iceberg), iceberg::stage_definition(name, definition, "", true));
  }

  // The catalog has no credentials to give for a table that it does not list yet.
  std::shared_ptr<TableFormat> stage_generic(const TableName& name, std::string_view format,
                                             const TableDefinition& definition) {
    check_has_generic_tables(format);
    const std::string home = definition.location.empty() ? base_location(name) : "";
    const TableName spelled = make_room_for(name);
    const listed::Table table{
        .directory = {.runtime = settings().runtime,
                      .store = stores().own(),
                      .location = home.empty()
                                      ? definition.location
                                      : fresh_table_directory(*stores().own(), home, spelled),
                      .table_name = full_name(settings(), spelled)},
        .format = std::string(format)};
    const auto add = [api = api(), spelled, table](const TableFormat& /*unused*/) {
      api->add_generic(spelled, table.format, table.directory.location);
    };
    return listed::stage_new(table, definition, {.add = add});
  }

  std::string base_location(const TableName& name) {
    for (const std::string_view key : {"default-base-location", "warehouse"}) {
      const std::string base =
          text_property(api()->routes().config(), key, text_property(settings().settings, key, ""));
      if (base.starts_with('/') || !scheme_of(base).empty()) return iceberg::real_location(base);
    }
    fail(ErrorKind::invalid, "the catalog has no place for {}; give it a LOCATION",
         full_name(settings(), name));
  }

  void check_has_generic_tables(std::string_view format) {
    if (api()->routes().has_generic_tables()) return;
    fail(ErrorKind::unsupported,
         "the catalog {} cannot list a {} table: its server has only Iceberg tables, and no "
         "generic ones",
         settings().name, format);
  }

  OnFirstUse<RestApi> api_;
};

}  // namespace
}  // namespace remote

std::shared_ptr<Catalog> rest_catalog(CatalogSettings settings) {
  return std::make_shared<remote::RestCatalog>(std::move(settings));
}

}  // namespace limno
