#pragma once

#include <memory>

#include "iceberg/iceberg_table.h"
#include "model/directory_format.h"
#include "model/mirror_target.h"

namespace limno::iceberg {

// Refuses a write to a mirror.
void check_not_a_mirror(const TableState& table);

// With a null `table`, the first commit creates one in the directory, which no catalog holds.
std::unique_ptr<MirrorTarget> mirror_target(const TableDirectory& directory,
                                            std::shared_ptr<IcebergTable> table);

}  // namespace limno::iceberg
