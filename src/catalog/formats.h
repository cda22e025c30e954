#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "catalog/catalog.h"
#include "iceberg/path_operations.h"
#include "iceberg/pointer_operations.h"
#include "iceberg/table_state.h"
#include "model/directory_format.h"

// Where a format is picked. Catalogs deal in names and locations, and come here for tables. An
// empty format is the default one, or for an existing table the one that is found.
namespace limno::formats {

// The names of the formats that have metadata at `location`.
std::vector<std::string> formats_at(ObjectStore& store, const std::string& location);
// Null for Iceberg. A name that is no format's is an error about `table`.
const DirectoryFormat* directory_format(std::string_view name, std::string_view table);
// The same for the table at `location`. It is an error if that is not of the format `named` or,
// where none is named, if it is of several.
const DirectoryFormat* format_at(ObjectStore& store, const std::string& location,
                                 std::string_view named);
// Throws `already_exists` if there is a table of another format at `location`.
void check_no_other_format(ObjectStore& store, const std::string& location,
                           std::string_view format);
std::shared_ptr<TableFormat> stage(const DirectoryFormat& format, const TableDirectory& directory,
                                   TableDefinition definition, bool replace);

// An Iceberg table's place in a catalog, whether or not it is filled yet.
struct Slot {
  iceberg::TableContext context;
  std::shared_ptr<iceberg::MetadataPointer> pointer;
};

// Null if the slot is empty.
std::shared_ptr<TableFormat> open(const Slot& slot);
// `default_location` is for a new table whose definition has none.
std::shared_ptr<TableFormat> stage(const Slot& slot, const TableDefinition& definition,
                                   const std::string& default_location, CreateMode mode);
// Calls `unlist` once the table is known to allow a purge, and removes its files if that returns
// true. Returns whether it did.
bool purge(const Slot& slot, const std::function<bool()>& unlist);

// A table that is reached by its path.
struct Place {
  const Runtime* runtime = nullptr;
  std::shared_ptr<ObjectStore> store;
  std::string path;
  std::string format;
  iceberg::OwnerCheck check_owner;
};

// Null if there is no table there.
std::shared_ptr<TableFormat> open(const Place& place);
std::shared_ptr<TableFormat> stage(const Place& place, const TableDefinition& definition,
                                   CreateMode mode);
// Returns false if there is no table there.
bool purge(const Place& place);

bool holds_iceberg_metadata(ObjectStore& store, const std::string& location);
// Refuses `location` for a catalog's new `table` if it holds one that needs no catalog, or files
// that are no table's.
void check_room(ObjectStore& store, const std::string& location, std::string_view table);

}  // namespace limno::formats
