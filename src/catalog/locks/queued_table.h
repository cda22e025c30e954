#pragma once

#include <memory>

#include "base/runtime.h"
#include "catalog/catalog.h"

// Iceberg's and Delta's commits are safe without a lock, but a table may name one so that its
// writers wait for each other instead of doing their work again.
namespace limno::locks {

// `table` itself, unless it names a lock that its format does not take. Then each commit of rows is
// made under that. `name` is its name in its catalog, if it has one.
std::shared_ptr<TableFormat> queued(const Runtime& runtime, const TableName& name,
                                    std::shared_ptr<TableFormat> table);

// A table's lock, held for a whole statement.
struct Turn;

// Null unless the table is queued. Others may commit during the wait, so open it again after that.
std::shared_ptr<Turn> take_turn(TableFormat& table);
// While the turn lasts, the table's commits are made under it, and fail if it has been lost.
void use_turn(TableFormat& table, const std::shared_ptr<Turn>& turn);

}  // namespace limno::locks
