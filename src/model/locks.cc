#include "model/locks.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

namespace limno {
namespace {

constexpr size_t kLongestHolder = 300;
constexpr std::string_view kHolds = " holds the lock ";

struct Lent {
  std::mutex mutex;
  std::map<const std::atomic<bool>*, LockServices::Take> by_owner;
};

// Never destroyed, since a connection may outlive the statics.
Lent& lent() {
  static auto* const all = new Lent();
  return *all;
}

}  // namespace

void fail_locked(std::string_view lock, std::string_view holder, std::string_view advice) {
  std::string printable(holder.substr(0, kLongestHolder));
  std::ranges::replace_if(printable, [](char c) { return c < ' ' || c > '~'; }, '?');
  fail(ErrorKind::conflict, "another writer{}{}{}; {}{}nothing was committed",
       printable.empty() ? "" : formatted(" ({})", printable), kHolds, lock, advice,
       advice.empty() ? "" : "; ");
}

bool is_end_of_wait(const Error& error) {
  return error.kind() == ErrorKind::conflict &&
         std::string_view(error.what()).find(kHolds) != std::string_view::npos;
}

void fail_lock_lost() {
  fail(ErrorKind::conflict,
       "another writer broke the table's lock, or it ran out; nothing was committed");
}

LockServices::LockServices(const Runtime& runtime, Take take) : owner_(runtime.cancelled.get()) {
  const std::scoped_lock lock(lent().mutex);
  lent().by_owner[owner_] = std::move(take);
}

LockServices::~LockServices() {
  const std::scoped_lock lock(lent().mutex);
  lent().by_owner.erase(owner_);
}

std::unique_ptr<HeldLock> LockServices::take(const Runtime& runtime, const LockTerms& terms) {
  std::unique_lock lock(lent().mutex);
  const auto found = lent().by_owner.find(runtime.cancelled.get());
  if (found == lent().by_owner.end()) {
    fail(ErrorKind::unsupported, "its lock is kept by a service, and this process contacts none");
  }
  const Take from_service = found->second;
  lock.unlock();
  return from_service(terms);
}

}  // namespace limno
