#pragma once

#include <cerrno>
#include <string>
#include <string_view>

// System calls on a local disk, with their failures as Errors.
namespace limno::posix {

bool is_missing(int code);
[[noreturn]] void fail_on(std::string_view action, std::string_view path, int code = errno);

class Descriptor {
 public:
  // `action` is for the message of a failure.
  Descriptor(const std::string& path, int flags, std::string_view action);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return fd_; }

 private:
  int fd_;
};

std::string directory_of(const std::string& path);
// The names in it then outlast a power cut.
void sync_directory(const std::string& directory);
// Makes it and those above it, and syncs their names.
void make_directories(const std::string& directory);

}  // namespace limno::posix
