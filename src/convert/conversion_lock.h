#pragma once

#include <memory>
#include <string>

#include "model/directory_format.h"
#include "storage/file_lock.h"
#include "storage/lease.h"

namespace limno::convert {

// Keeps other conversions out of a directory. One whose process has died runs out.
class ConversionLock {
 public:
  // Fails with `conflict` if another is under way.
  explicit ConversionLock(const TableDirectory& directory);
  ~ConversionLock();
  ConversionLock(const ConversionLock&) = delete;
  ConversionLock& operator=(const ConversionLock&) = delete;

  void check_held() const;

 private:
  std::string path_;
  // One of these is set.
  std::unique_ptr<FileLock> file_;
  std::unique_ptr<Lease> lease_;
};

}  // namespace limno::convert
