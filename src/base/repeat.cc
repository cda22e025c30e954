#include "base/repeat.h"

#include <condition_variable>
#include <mutex>
#include <utility>

namespace limno {

std::jthread repeat_every(std::chrono::milliseconds interval, std::function<bool()> renew) {
  return std::jthread([interval, renew = std::move(renew)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    while (!never.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
      try {
        if (!renew()) return;
      } catch (const std::exception&) {
        // Whoever relies on the renewals asks for itself before it commits.
      }
    }
  });
}

}  // namespace limno
