#pragma once

#include <vector>

#include "iceberg/table_draft.h"
#include "model/mirror_target.h"

namespace limno::iceberg {

struct MirrorColumns {
  Schema schema;
  // Has an id for each column of the files, shown or not, since PyIceberg fails on any other.
  std::vector<MappedName> mapping;
  FieldId last_id = 0;
};

// A column keeps the id that it has in the mirror. A new one takes its owner's, which its files may
// record, if that has never been used.
MirrorColumns number_columns(const MirrorShape& shape, const MirrorColumns& before);

}  // namespace limno::iceberg
