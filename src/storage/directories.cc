#include "storage/directories.h"

#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "storage/path.h"
#include "storage/posix.h"

namespace limno {

bool is_local(std::string_view path) {
  const std::string_view scheme = scheme_of(path);
  return scheme.empty() || scheme == "file";
}

void make_directory(const std::string& path) {
  if (is_local(path)) posix::make_directories(std::string(strip_authority(path)));
}

void sync_name(const std::string& path) {
  if (is_local(path))
    posix::sync_directory(posix::directory_of(std::string(strip_authority(path))));
}

void remove_empty_directories(const std::string& path) noexcept {
  if (!is_local(path)) return;
  const std::string native(strip_authority(path));
  std::error_code error;
  std::filesystem::directory_iterator entry(native, error);
  for (; !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    std::error_code vanished;
    if (entry->is_directory(vanished) && !entry->is_symlink(vanished)) {
      remove_empty_directories(entry->path());
    }
  }
  ::rmdir(native.c_str());
}

}  // namespace limno
