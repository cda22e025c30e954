#pragma once

#include <memory>

#include "model/directory_format.h"
#include "model/mirror_target.h"
#include "model/table_format.h"

namespace limno::hudi {

// Hudi finds files by their names and takes every file of a partition for its own, so a mirror
// needs a directory to itself. Its files have no meta columns.
std::unique_ptr<MirrorTarget> mirror_target(const TableDirectory& directory);

// Whether each partition is one value of the table's partition columns.
bool partitions_by_value(const TableDefinition& definition);

}  // namespace limno::hudi
