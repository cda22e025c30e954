#include "catalog/locks/claim.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "base/repeat.h"
#include "catalog/host_name.h"

namespace limno::locks {
namespace {

class KeptClaim final : public HeldLock {
 public:
  KeptClaim(std::unique_ptr<Claim> claim, Clock::time_point since)
      : claim_(std::move(claim)),
        lease_(claim_->lease()),
        renewed_(since),
        renewer_(repeat_every(lease_ / 3, [this] { return renew(); })) {}

  ~KeptClaim() override {
    renewer_ = {};
    try {
      if (!is_left_) claim_->release();
    } catch (const std::exception&) {
      // It runs out by itself.
    }
  }
  KeptClaim(const KeptClaim&) = delete;
  KeptClaim& operator=(const KeptClaim&) = delete;

  // A slow answer leaves too little of the lease for a commit to land in.
  bool is_held() override { return renew() && (is_fresh() || (renew() && is_fresh())); }
  bool is_valid() override { return is_fresh() || is_held(); }
  void leave() override { is_left_ = true; }

 private:
  bool renew() {
    const std::scoped_lock lock(mutex_);
    const Clock::time_point asked = Clock::now();
    is_lost_ = is_lost_ || !claim_->renew();
    renewed_ = asked;
    return !is_lost_;
  }

  bool is_fresh() {
    const std::scoped_lock lock(mutex_);
    return !is_lost_ && Clock::now() - renewed_ < lease_ / 2;
  }

  std::unique_ptr<Claim> claim_;
  std::chrono::milliseconds lease_;
  std::mutex mutex_;
  Clock::time_point renewed_;
  bool is_lost_ = false;
  std::atomic<bool> is_left_ = false;
  std::jthread renewer_;
};

}  // namespace

std::unique_ptr<HeldLock> keep(std::unique_ptr<Claim> claim, Clock::time_point since) {
  return std::make_unique<KeptClaim>(std::move(claim), since);
}

std::string this_writer() {
  return formatted("limno, process {} on {}", getpid(), host_name());
}

}  // namespace limno::locks
