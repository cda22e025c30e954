#include "catalog/listed_directories.h"

#include <utility>

#include "catalog/first_commit.h"
#include "catalog/formats.h"
#include "catalog/mirrors.h"
#include "iceberg/locations.h"

namespace limno::listed {
namespace {

const DirectoryFormat& listed_format(const Table& table) {
  const std::string& name = table.directory.table_name;
  const DirectoryFormat* format = formats::directory_format(table.format, name);
  if (format == nullptr) fail(ErrorKind::corrupt, "{} is listed with the wrong format", name);
  return *format;
}

void check_only_format(const Table& table) {
  formats::check_no_other_format(*table.directory.store, table.directory.location, table.format);
}

void add_or_remove(const Table& table, const TableFormat& created, const Naming& naming) {
  try {
    naming.add(created);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unknown_outcome || error.kind() == ErrorKind::invalid) {
      fail(ErrorKind::unknown_outcome, "the table in {} was created, but perhaps not named {}: {}",
           table.directory.location, table.directory.table_name, error.what());
    }
    listed_format(table).purge(table.directory);
    throw;
  }
}

}  // namespace

std::shared_ptr<TableFormat> open(const Table& table) {
  std::shared_ptr<TableFormat> opened = listed_format(table).open(table.directory);
  if (!opened) {
    fail(ErrorKind::not_found,
         "{} is listed at {}, but there is no {} table there; DROP TABLE removes the name",
         table.directory.table_name, table.directory.location, table.format);
  }
  return opened;
}

std::shared_ptr<TableFormat> stage_new(const Table& table, const TableDefinition& definition,
                                       Naming naming) {
  check_only_format(table);
  const std::shared_ptr<TableFormat> staged =
      formats::stage(listed_format(table), table.directory, definition, /*replace=*/false);
  const auto check = [table, check_free = naming.check_free] {
    if (check_free) check_free();
    check_only_format(table);
  };
  const auto publish = [table, staged, naming = std::move(naming)] {
    add_or_remove(table, *staged, naming);
  };
  return with_first_commit(
      staged, {.location = table.directory.location, .check = check, .publish = publish});
}

std::shared_ptr<TableFormat> stage_replacement(const Table& table,
                                               const TableDefinition& definition) {
  if (!definition.location.empty() &&
      !iceberg::is_same_location(definition.location, table.directory.location)) {
    fail(ErrorKind::invalid, "cannot move {} from {} to {} by replacing it; drop it first",
         table.directory.table_name, table.directory.location, definition.location);
  }
  return formats::stage(listed_format(table), table.directory, definition, /*replace=*/true);
}

bool purge(const Table& table, const std::function<bool()>& unlist) {
  const TableDirectory& directory = table.directory;
  const DirectoryFormat& format = listed_format(table);
  const bool has_files = format.holds_table(*directory.store, directory.location);
  if (has_files) formats::check_unshared(format, directory);
  if (!unlist()) return false;
  try {
    if (has_files) formats::purge_unshared(format, directory);
    return true;
  } catch (const Error& error) {
    fail(error.kind(), "{} was dropped, but some of its files remain in {}: {}",
         directory.table_name, directory.location, error.what());
  }
}

}  // namespace limno::listed
