#include "hudi/storage_lock.h"

#include "base/error_context.h"
#include "base/ids.h"
#include "base/time.h"
#include "codec/json.h"

namespace limno::hudi {
namespace {

// Both as in Java.
constexpr int64_t kClockDriftMillis = 500;
constexpr int64_t kRenewalsPerLease = 10;

// Java fails on a member that it does not know.
std::string lock_text(bool expired, int64_t valid_until, const std::string& owner) {
  return dump_json({{"expired", expired}, {"validUntil", valid_until}, {"owner", owner}});
}

bool is_free(const std::string& text) {
  JsonMembers lock(parse_json(text), "the lock");
  return lock.required<bool>("expired") ||
         now_millis() - kClockDriftMillis > lock.required<int64_t>("validUntil");
}

}  // namespace

std::string StorageLock::holder(ObjectStore& store, const std::string& path) {
  const std::optional<VersionedObject> found = store.read_versioned(path);
  if (!found || is_free(found->bytes)) return "";
  JsonMembers lock(parse_json(found->bytes), "the lock");
  return formatted("the owner {}, for up to {} s more",
                   lock.optional<std::string>("owner").value_or("?"),
                   (lock.required<int64_t>("validUntil") / 1000) - (now_millis() / 1000));
}

std::unique_ptr<StorageLock> StorageLock::try_acquire(const std::shared_ptr<ObjectStore>& store,
                                                      const std::string& path,
                                                      int64_t validity_millis) {
  const std::optional<VersionedObject> found = store->read_versioned(path);
  if (found && !concerning(path, [&] { return is_free(found->bytes); })) return nullptr;

  const std::string owner = random_uuid();
  auto lease = Lease::try_take(
      {.store = store,
       .path = path,
       .owner = owner,
       .text_at = [=](int64_t now) { return lock_text(false, now + validity_millis, owner); },
       .interval = std::chrono::milliseconds(validity_millis / kRenewalsPerLease)},
      found ? found->version : "");
  if (!lease) return nullptr;
  return std::unique_ptr<StorageLock>(new StorageLock(std::move(lease), owner, validity_millis));
}

StorageLock::StorageLock(std::unique_ptr<Lease> lease, std::string owner, int64_t validity_millis)
    : lease_(std::move(lease)), owner_(std::move(owner)), validity_millis_(validity_millis) {}

StorageLock::~StorageLock() {
  if (is_left_) return;
  try {
    lease_->end_with(lock_text(true, lease_->renewed_millis() + validity_millis_, owner_));
  } catch (...) {
    // It runs out by itself.
  }
}

bool StorageLock::is_valid() {
  return now_millis() - lease_->renewed_millis() < validity_millis_ / 2 || lease_->renew();
}

}  // namespace limno::hudi
