#include "catalog/formats.h"

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "base/text.h"
#include "catalog/catalogs.h"
#include "catalog/first_commit.h"
#include "catalog/mirrors.h"
#include "catalog/table_directory.h"
#include "delta/delta_table.h"
#include "hudi/hudi_table.h"
#include "iceberg/locations.h"
#include "iceberg/metadata_file.h"
#include "iceberg/path_table.h"
#include "iceberg/purge.h"
#include "iceberg/staging.h"
#include "model/mirror_role.h"
#include "storage/requests.h"

namespace limno {
namespace {

// Every format but Iceberg, whose tables a catalog holds and does not merely list.
std::vector<const DirectoryFormat*> directory_formats() {
  return {&delta::format(), &hudi::format()};
}

const DirectoryFormat* find_directory_format(std::string_view name) {
  for (const DirectoryFormat* format : directory_formats()) {
    if (equal_ignoring_case(format->name(), name)) return format;
  }
  return nullptr;
}

TableDirectory table_directory_of(const formats::Place& place) {
  return {.runtime = place.runtime,
          .store = place.store,
          .location = iceberg::real_location(place.path),
          .table_name = absolute_location(place.path)};
}

std::optional<iceberg::MetadataFile> load(iceberg::TableOperations& operations,
                                          const formats::Slot& slot) {
  return concerning(slot.context.name, [&] { return operations.load(); });
}

std::shared_ptr<iceberg::IcebergTable> open_iceberg(const formats::Slot& slot) {
  auto operations =
      iceberg::pointer_operations(slot.context.store, slot.pointer, slot.context.runtime);
  std::optional<iceberg::MetadataFile> current = load(*operations, slot);
  if (!current) return nullptr;
  return std::make_shared<iceberg::IcebergTable>(
      iceberg::TableState(slot.context, std::move(operations), std::move(current)));
}

std::shared_ptr<iceberg::IcebergTable> open_iceberg(const formats::Place& place) {
  return iceberg::find_path_table(*place.runtime, place.store, place.path, place.check_owner);
}

}  // namespace

bool is_format_name(std::string_view name) {
  return equal_ignoring_case(name, iceberg::kFormatName) || find_directory_format(name);
}

namespace formats {

const DirectoryFormat* directory_format(std::string_view name, std::string_view table) {
  if (name.empty() || equal_ignoring_case(name, iceberg::kFormatName)) return nullptr;
  if (const DirectoryFormat* format = find_directory_format(name)) return format;
  std::vector<std::string> known{std::string(iceberg::kFormatName)};
  for (const DirectoryFormat* format : directory_formats()) known.emplace_back(format->name());
  fail(ErrorKind::invalid, "{}: {} is not a table format; use one of {}", table, name,
       join(known, ", "));
}

std::vector<std::string> formats_at(ObjectStore& store, const std::string& location) {
  const std::vector<const DirectoryFormat*> formats = directory_formats();
  std::vector<std::string> names(1 + formats.size());
  overlap_requests(location, names.size(), [&](size_t i) {
    if (i == 0 && holds_iceberg_metadata(store, location)) names[i] = iceberg::kFormatName;
    if (i > 0 && formats[i - 1]->holds_table(store, location)) names[i] = formats[i - 1]->name();
  });
  std::erase(names, "");
  return names;
}

const DirectoryFormat* format_at(ObjectStore& store, const std::string& location,
                                 std::string_view named) {
  const DirectoryFormat* format = directory_format(named, location);
  const std::vector<std::string> found =
      named.empty() ? owners_at(store, location) : formats_at(store, location);
  if (found.empty() || std::ranges::count(found, to_lower(named)) > 0) return format;
  if (!named.empty()) {
    fail(ErrorKind::invalid, "{} is not a table of format {}: it holds one of format {}", location,
         to_lower(named), join(found, " and "));
  }
  if (found.size() > 1) {
    fail(ErrorKind::invalid, "{} holds tables of the formats {}; say which, as in {}.{}", location,
         join(found, " and "), found.back(), quote(location, '`'));
  }
  return directory_format(found.front(), location);
}

void check_no_other_format(ObjectStore& store, const std::string& location,
                           std::string_view format) {
  for (const std::string& found : owners_at(store, location)) {
    if (found == format) continue;
    fail(ErrorKind::already_exists, "{} holds a table of format {} already", location, found);
  }
}

namespace {

// A catalog's reference may have a version from before another format became the owner.
void check_not_succeeded(const iceberg::TableState& table) {
  const iceberg::TableMetadata& metadata = *table.metadata();
  if (mirror_role(metadata.properties)) return;
  for (const DirectoryFormat* format : directory_formats()) {
    if (!format->holds_table(*table.context().store, metadata.location)) continue;
    fail(ErrorKind::invalid,
         "cannot purge {}: a table of format {} shares its directory, and may use its files",
         table.context().name, format->name());
  }
}

}  // namespace

std::shared_ptr<TableFormat> open(const Slot& slot) {
  return open_iceberg(slot);
}

std::shared_ptr<TableFormat> stage(const Slot& slot, const TableDefinition& definition,
                                   const std::string& default_location, CreateMode mode) {
  slot.context.check_writable();
  auto operations = iceberg::pointer_operations(slot.context.store, slot.pointer);
  std::optional<iceberg::MetadataFile> current = load(*operations, slot);
  return std::make_shared<iceberg::IcebergTable>(
      iceberg::TableState(slot.context, std::move(operations), std::move(current),
                          iceberg::stage_definition(slot.context.name, definition, default_location,
                                                    mode == CreateMode::create_or_replace)));
}

bool purge(const Slot& slot, const std::function<bool()>& unlist) {
  const auto table = open_iceberg(slot);
  if (!table) return false;
  iceberg::check_purgeable(table->state());
  check_not_succeeded(table->state());
  if (!unlist()) return false;
  concerning(slot.context.name + " was dropped, but some of its files remain",
             [&] { iceberg::purge(table->state()); });
  return true;
}

std::shared_ptr<TableFormat> open(const Place& place) {
  const auto open_as = [&](const DirectoryFormat* format) -> std::shared_ptr<TableFormat> {
    return format != nullptr ? format->open(table_directory_of(place)) : open_iceberg(place);
  };
  if (place.format.empty()) return open_as(format_at(*place.store, place.path, {}));
  // The other formats are looked for only to say what is there instead.
  std::shared_ptr<TableFormat> table = open_as(directory_format(place.format, place.path));
  if (!table) format_at(*place.store, place.path, place.format);
  return table;
}

std::shared_ptr<TableFormat> stage(const Place& place, const TableDefinition& definition,
                                   CreateMode mode) {
  const bool replace = mode == CreateMode::create_or_replace;
  const DirectoryFormat* format = directory_format(place.format, place.path);
  const TableDirectory directory = table_directory_of(place);
  const auto check = [directory, name = format ? format->name() : iceberg::kFormatName] {
    check_no_other_format(*directory.store, directory.location, name);
  };
  check();
  if (formats_at(*directory.store, directory.location).empty()) {
    check_no_strange_files(*directory.store, directory.location, "a table");
  }
  const FirstCommit steps{.location = directory.location, .check = check};
  if (format == nullptr) {
    return with_first_commit(iceberg::stage_path_table(*place.runtime, place.store, place.path,
                                                       definition, replace, place.check_owner),
                             steps);
  }
  if (!definition.location.empty() &&
      !iceberg::is_same_location(iceberg::real_location(definition.location), directory.location)) {
    fail(ErrorKind::invalid, "the table at {} cannot have another location, {}", place.path,
         definition.location);
  }
  return with_first_commit(stage(*format, directory, definition, replace), steps);
}

std::shared_ptr<TableFormat> stage(const DirectoryFormat& format, const TableDirectory& directory,
                                   TableDefinition definition, bool replace) {
  if (directory.store->stat(directory.location)) {
    fail(ErrorKind::invalid, "cannot create a table at {}: a table's path is a directory",
         directory.location);
  }
  definition.location = directory.location;
  return format.stage(directory, definition, replace);
}

bool purge(const Place& place) {
  if (const DirectoryFormat* format = format_at(*place.store, place.path, place.format)) {
    const TableDirectory directory = table_directory_of(place);
    if (!format->holds_table(*place.store, directory.location)) return false;
    purge_unshared(*format, directory);
    return true;
  }
  const auto table = open_iceberg(place);
  if (!table) return false;
  iceberg::check_purgeable(table->state());
  place.check_owner(table->state().metadata()->location);
  iceberg::purge(table->state());
  return true;
}

bool holds_iceberg_metadata(ObjectStore& store, const std::string& location) {
  bool found = false;
  store.list(join_path(location, "metadata"), Listing::shallow, [&](const ObjectInfo& file) {
    found = found || iceberg::parse_metadata_name(file.path).has_value();
  });
  return found;
}

void check_room(ObjectStore& store, const std::string& location, std::string_view table) {
  const auto is_there = [&](const DirectoryFormat* format) {
    return format->holds_table(store, location);
  };
  if (iceberg::has_path_table(store, location) ||
      std::ranges::any_of(directory_formats(), is_there)) {
    fail(ErrorKind::invalid, "cannot put {} at {}: there is a table there already", table,
         location);
  }
  check_no_strange_files(store, location, table);
}

}  // namespace formats
}  // namespace limno
