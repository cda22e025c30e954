#include "cli/allocator.h"

#include <malloc.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace limno::cli {
namespace {

int64_t resident_bytes() {
  int64_t all = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * ::sysconf(_SC_PAGESIZE);
}

// free() gives back only the end of a heap, which one small, long-lived block can pin.
[[noreturn]] void trim_above(int64_t most_bytes) {
  while (true) {
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
    if (resident_bytes() > most_bytes) ::malloc_trim(0);
  }
}

}  // namespace

void fit_allocators_to(int64_t memory_limit) {
  constexpr int64_t kRoomyLimit = int64_t{1} << 30;
  // Above the size of a batch, or each batch would pay for fresh pages.
  constexpr int kMappedFromBytes = 4 << 20;
  if (memory_limit >= kRoomyLimit) return;
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/0);
  mallopt(M_MMAP_THRESHOLD, kMappedFromBytes);
  mallopt(M_TRIM_THRESHOLD, 2 * kMappedFromBytes);

  // A thread starts with its maker's mask, and this one must take no signal.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(trim_above, resident_bytes() + (memory_limit * 3 / 4)).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace limno::cli
