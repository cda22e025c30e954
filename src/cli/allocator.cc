#include "cli/allocator.h"

#include <malloc.h>

#include <cstdlib>

namespace limno::cli {

void fit_allocators_to(int64_t memory_limit) {
  constexpr int64_t kRoomyLimit = int64_t{1} << 30;
  // Above the size of a batch, or each batch would pay for fresh pages.
  constexpr int kMappedFromBytes = 4 << 20;
  if (memory_limit >= kRoomyLimit) return;
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/0);
  mallopt(M_MMAP_THRESHOLD, kMappedFromBytes);
  mallopt(M_TRIM_THRESHOLD, 2 * kMappedFromBytes);
}

}  // namespace limno::cli
