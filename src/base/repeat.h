#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace limno {

// A thread that calls `renew` after each interval, until that returns false or the thread is
// dropped. A call that throws is passed over: the next may get through.
std::jthread repeat_every(std::chrono::milliseconds interval, std::function<bool()> renew);

}  // namespace limno
