#pragma once

#include <memory>
#include <string>

#include "model/locks.h"
#include "storage/lease.h"

namespace limno::hudi {

// The lock of Hudi's StorageBasedLockProvider: an object that says who holds it and until when, and
// is changed only by conditional writes.
class StorageLock final : public HeldLock {
 public:
  // Null if another writer holds it.
  static std::unique_ptr<StorageLock> try_acquire(const std::shared_ptr<ObjectStore>& store,
                                                  const std::string& path, int64_t validity_millis);
  // For messages. Empty if no one holds it.
  static std::string holder(ObjectStore& store, const std::string& path);

  ~StorageLock() override;
  StorageLock(const StorageLock&) = delete;
  StorageLock& operator=(const StorageLock&) = delete;

  // Whether it lasts long enough for a commit to land. It is renewed first if that is in doubt.
  bool is_valid() override;
  bool is_held() override { return lease_->is_held() && is_valid(); }
  void leave() override { is_left_ = true; }

 private:
  StorageLock(std::unique_ptr<Lease> lease, std::string owner, int64_t validity_millis);

  std::unique_ptr<Lease> lease_;
  std::string owner_;
  int64_t validity_millis_;
  bool is_left_ = false;
};

}  // namespace limno::hudi
