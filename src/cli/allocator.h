#pragma once

#include <cstdint>

namespace limno::cli {

// Allocators keep some 100 MiB of freed memory at hand. Under a limit so small that this matters,
// the process gives it back as it nears the limit. Call it before any table is opened.
void fit_allocators_to(int64_t memory_limit);

}  // namespace limno::cli
