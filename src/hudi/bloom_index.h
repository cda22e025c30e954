#pragma once

#include <span>
#include <vector>

#include "hudi/incoming_rows.h"
#include "hudi/merged_slice.h"

namespace limno::hudi {

struct KeyLocation {
  int64_t row = 0;  // among the partition's rows
  bool is_dead = false;
  uint32_t slice = 0;
  auto operator<=>(const KeyLocation&) const = default;
};

// Finds the slices that hold the keys of the rows that came with no group, sorted by row. A record
// index is asked first. Base files are read only where their key ranges and Bloom filters allow a
// match.
//
// A key that a log has deleted still belongs to its group, where Hudi's own indexes would find it,
// unless it lives in another.
std::vector<KeyLocation> locate_keys(const TableView& view, const KeyGenerator& generator,
                                     std::span<const SlicePtr> slices, const BatchSpool& spool,
                                     const PartitionRows& rows);

}  // namespace limno::hudi
