#pragma once

#include <memory>
#include <string>

#include "model/directory_format.h"
#include "storage/file_lock.h"
#include "storage/lease.h"

namespace limno::hudi {

// The file whose fresh modification time tells other writers not to roll an instant back.
class Heartbeat {
 public:
  static std::string path_in(const std::string& location, const std::string& instant);

  // Fails with `conflict` if the instant has one. If it `lasts`, a power cut leaves it there.
  Heartbeat(const TableDirectory& table, const std::string& instant, bool lasts);
  // Removes it, unless it was left.
  ~Heartbeat();
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

  // False once someone has removed or replaced it.
  bool is_held() const { return file_ ? file_->is_held() : object_->is_held(); }
  // In a bucket, where a write may land after its request has failed, lets it grow old instead.
  void leave() { is_left_ = true; }

 private:
  // One of these is set.
  std::unique_ptr<FileLock> file_;
  std::unique_ptr<Lease> object_;
  bool is_left_ = false;
};

}  // namespace limno::hudi
