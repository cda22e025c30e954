#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "model/locks.h"

namespace limno::locks {

using Clock = std::chrono::steady_clock;

// A lock that a service has granted, and ends if it hears nothing for a lease.
class Claim {
 public:
  virtual ~Claim() = default;

  virtual std::chrono::milliseconds lease() const = 0;
  // Starts the lease anew. False if the lock is lost; an error if the service does not say.
  virtual bool renew() = 0;
  virtual void release() = 0;
};

// Renews the claim in the background. Its lease began no earlier than `since`.
std::unique_ptr<HeldLock> keep(std::unique_ptr<Claim> claim, Clock::time_point since);

// What other writers are told of this one.
std::string this_writer();

}  // namespace limno::locks
