#include "hudi/heartbeat.h"

#include "base/format.h"
#include "base/ids.h"
#include "hudi/table_config.h"
#include "storage/directories.h"

namespace limno::hudi {
namespace {

constexpr std::chrono::seconds kInterval{10};

std::unique_ptr<Lease> start_in_bucket(const TableDirectory& table, const std::string& path) {
  const std::string owner = random_uuid();
  const auto text_at = [=](int64_t now) {
    return formatted("limno-heartbeat 1 {} {}\n", owner, now);
  };
  return Lease::try_take({table.store, path, owner, text_at, kInterval}, "");
}

}  // namespace

std::string Heartbeat::path_in(const std::string& location, const std::string& instant) {
  return meta_path(location, ".heartbeat/" + instant);
}

Heartbeat::Heartbeat(const TableDirectory& table, const std::string& instant, bool lasts) {
  const std::string path = path_in(table.location, instant);
  if (is_local(path)) {
    file_ = FileLock::try_acquire(path);
    if (file_ && lasts) sync_name(path);
  } else {
    object_ = start_in_bucket(table, path);
  }
  if (file_ || object_) return;
  fail(ErrorKind::conflict, "another writer is at work on the instant {}", instant);
}

Heartbeat::~Heartbeat() {
  try {
    if (object_ && !is_left_) object_->remove();
  } catch (...) {
    // It grows old, and goes when its instant is rolled back or archived.
  }
}

}  // namespace limno::hudi
