#pragma once

#include <cstdint>

#include "model/mask.h"
#include "model/query_engine.h"

namespace limno::convert {

// Of a bag of rows: the same whatever their order, and whatever the width of their integers.
struct Checksum {
  int64_t rows = 0;
  uint64_t sum = 0;

  // Leaves out the rows that `mask` hides, if the batch starts at position `first`.
  void add(const arrow::RecordBatch& batch, const Mask& mask = {}, int64_t first = 0);
  Checksum& operator+=(const Checksum& other) {
    rows += other.rows;
    sum += other.sum;
    return *this;
  }
  bool operator==(const Checksum&) const = default;
};

}  // namespace limno::convert
