#include "convert/conversion_lock.h"

#include "base/format.h"
#include "base/ids.h"
#include "base/time.h"
#include "storage/directories.h"

namespace limno::convert {
namespace {

constexpr int64_t kExpiryMillis = 300'000;
constexpr std::chrono::milliseconds kRenewal{30'000};

std::unique_ptr<Lease> try_lease(const std::shared_ptr<ObjectStore>& store,
                                 const std::string& path) {
  const std::optional<VersionedObject> held = store->read_versioned(path);
  const std::optional<ObjectInfo> renewed = held ? store->stat(path) : std::nullopt;
  if (renewed && renewed->modified_millis + kExpiryMillis > now_millis()) return nullptr;
  const std::string owner = random_uuid();
  const auto text_at = [owner](int64_t millis) { return formatted("1 {} {}\n", owner, millis); };
  return Lease::try_take({store, path, owner, text_at, kRenewal}, renewed ? held->version : "");
}

}  // namespace

ConversionLock::ConversionLock(const TableDirectory& directory)
    : path_(join_path(directory.location, "_limno/lock")) {
  if (is_local(path_)) {
    make_directory(std::string(parent_of(path_)));
    file_ = FileLock::try_acquire(path_, kExpiryMillis);
  } else {
    lease_ = try_lease(directory.store, path_);
  }
  if (!file_ && !lease_) fail(ErrorKind::conflict, "another conversion holds the lock {}", path_);
}

ConversionLock::~ConversionLock() {
  try {
    if (lease_) lease_->remove();
  } catch (const Error&) {
    // It runs out.
  }
  file_.reset();
  remove_empty_directories(std::string(parent_of(path_)));
}

void ConversionLock::check_held() const {
  if (file_ ? file_->is_held() : lease_->is_held()) return;
  fail(ErrorKind::conflict, "another conversion broke the lock {}", path_);
}

}  // namespace limno::convert
