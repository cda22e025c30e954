#pragma once

#include <string>
#include <vector>

#include "convert/table_files.h"
#include "model/mirror_target.h"

namespace limno::convert {

// Whether a mirror can use one of its owner's files as it is.
struct Fit {
  // Why it cannot, such as "it lacks the column total"; otherwise empty.
  std::string obstacle;
  // Whether it might if the mirror told columns by their ids.
  bool wants_ids = false;
  Partition partition;
};

// Reads the file's footer and, where the owner does not record them, its partition columns.
// `columns` are the owner's, with the mirror's types.
Fit find_fit(const Runtime& runtime, const SnapshotInfo& owner, const std::vector<Field>& columns,
             const LiveFile& file, const MirrorLayout& layout);

}  // namespace limno::convert
