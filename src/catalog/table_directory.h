#pragma once

#include <string>

#include "catalog/catalog.h"

namespace limno {

// Whether there is a file anywhere in the directory, or in its place.
bool holds_files(ObjectStore& store, const std::string& directory);

// Refuses a directory for the new `table` if it has files that upkeep would delete as orphans, but
// for those that a table's writer has left.
void check_no_strange_files(ObjectStore& store, const std::string& directory,
                            std::string_view table);

// A directory under the warehouse for a new table, in which there is no file. Names are escaped, so
// that whatever they hold stays text.
std::string fresh_table_directory(ObjectStore& store, const std::string& warehouse,
                                  const TableName& name);
// One that no table has had, and that no one could have got credentials for in advance.
std::string random_table_directory(const std::string& warehouse, const TableName& name);

}  // namespace limno
