#pragma once

#include <functional>
#include <memory>
#include <string>

#include "model/directory_format.h"

// Tables that are wholly in their directories, and that a catalog of any kind only lists.
namespace limno::listed {

struct Table {
  TableDirectory directory;
  std::string format;  // as USING spells it
};

// How a catalog gives a new table its name.
struct Naming {
  // Throws if the name or the location is taken. May be unset.
  std::function<void()> check_free;
  // Lists the table, which has had its first commit. After `unknown_outcome`, or `invalid` for a
  // location that has just been given another name, the files stay. Any other error removes them.
  std::function<void(const TableFormat&)> add;
};

// It is an error if the directory has lost its table.
std::shared_ptr<TableFormat> open(const Table& table);
// The table is listed after its first commit. So a creator that is killed leaves at worst a
// directory that no name leads to.
std::shared_ptr<TableFormat> stage_new(const Table& table, const TableDefinition& definition,
                                       Naming naming);
// Refuses a definition that has another location.
std::shared_ptr<TableFormat> stage_replacement(const Table& table,
                                               const TableDefinition& definition);
// Deletes its files once `unlist` has taken its name. Returns false if that does.
bool purge(const Table& table, const std::function<bool()>& unlist);

}  // namespace limno::listed
