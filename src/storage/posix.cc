#include "storage/posix.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "base/error.h"
#include "storage/path.h"

namespace limno::posix {

bool is_missing(int code) {
  return code == ENOENT || code == ENOTDIR;
}

void fail_on(std::string_view action, std::string_view path, int code) {
  fail(is_missing(code) ? ErrorKind::not_found : ErrorKind::io, "cannot {} {}: {}", action, path,
       std::generic_category().message(code));
}

Descriptor::Descriptor(const std::string& path, int flags, std::string_view action)
    : fd_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  if (fd_ < 0) fail_on(action, path);
}

Descriptor::~Descriptor() {
  ::close(fd_);
}

std::string directory_of(const std::string& path) {
  const std::string_view parent = parent_of(path);
  return parent.empty() ? "." : std::string(parent);
}

void sync_directory(const std::string& directory) {
  const Descriptor handle(directory, O_RDONLY | O_DIRECTORY, "open");
  // Some file systems cannot sync a directory, and say so with EINVAL.
  if (::fsync(handle.get()) != 0 && errno != EINVAL) fail_on("sync", directory);
}

void make_directories(const std::string& directory) {
  if (::access(directory.c_str(), F_OK) == 0) return;
  const std::string parent = directory_of(directory);
  if (parent != directory) make_directories(parent);
  if (::mkdir(directory.c_str(), 0777) != 0 && errno != EEXIST) fail_on("create", directory);
  try {
    sync_directory(parent);
  } catch (const Error&) {
    // Or the next caller would take it to be synced.
    ::rmdir(directory.c_str());
    throw;
  }
}

}  // namespace limno::posix
