// A library for LD_PRELOAD that asks a test what to do with each system call on a file below
// $LIMNO_FAULT_ROOT. It sends "CALL BYTES PATH\n" to the socket $LIMNO_FAULT_SOCKET, and waits for
// a Verdict. Such calls take turns, so the files stand still while the test looks at them.

#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <mutex>
#include <string>

namespace {

enum class Verdict : char {
  proceed = 'p',
  fail_before = 'b',
  fail_after = 'a',
  no_space = 'n',
  write_half = 'h',
};

std::string path_of(int descriptor) {
  std::array<char, 4096> target{};
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  const ssize_t length = ::readlink(link.c_str(), target.data(), target.size());
  return {target.data(), length < 0 ? 0 : static_cast<size_t>(length)};
}

Verdict ask(const std::string& question) {
  static const long socket = std::strtol(std::getenv("LIMNO_FAULT_SOCKET"), nullptr, 10);
  Verdict verdict = Verdict::proceed;
  ::syscall(SYS_write, socket, question.data(), question.size());
  while (::syscall(SYS_read, socket, &verdict, 1) != 1) {
    if (errno != EINTR) std::abort();
  }
  return verdict;
}

long failure(int code) {
  errno = code;
  return -1;
}

// `call` takes the number of bytes to transfer, if it transfers any.
template <typename Call>
long guarded(const char* name, const std::string& path, size_t bytes, const Call& call) {
  const char* const root = std::getenv("LIMNO_FAULT_ROOT");
  if (root == nullptr || !path.starts_with(root)) return call(bytes);
  static std::mutex turns;
  const std::scoped_lock lock(turns);
  switch (ask(std::string(name) + " " + std::to_string(bytes) + " " + path + "\n")) {
    case Verdict::fail_after:
      call(bytes);
      [[fallthrough]];
    case Verdict::fail_before:
      return failure(EIO);
    case Verdict::no_space:
      return failure(ENOSPC);
    case Verdict::write_half:
      return call(bytes / 2);
    case Verdict::proceed:
      break;
  }
  return call(bytes);
}

template <typename... Arguments>
int plain(const char* name, const std::string& path, long number, Arguments... arguments) {
  return static_cast<int>(
      guarded(name, path, 0, [&](size_t) { return ::syscall(number, arguments...); }));
}

int open_at(int directory, const char* path, int flags, va_list rest) {
  const bool creates = (flags & O_CREAT) != 0;
  const bool has_mode = creates || (flags & O_TMPFILE) == O_TMPFILE;
  return plain(creates ? "create" : "open", path, SYS_openat, directory, path, flags,
               has_mode ? va_arg(rest, int) : 0);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int result = open_at(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return result;
}

int openat(int directory, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int result = open_at(directory, path, flags, rest);
  va_end(rest);
  return result;
}

int stat(const char* path, struct stat* status) noexcept {
  return plain("stat", path, SYS_newfstatat, AT_FDCWD, path, status, 0);
}

ssize_t pread(int file, void* out, size_t bytes, off_t offset) {
  return guarded("read", path_of(file), bytes,
                 [&](size_t count) { return ::syscall(SYS_pread64, file, out, count, offset); });
}

ssize_t write(int file, const void* data, size_t bytes) {
  return guarded("write", path_of(file), bytes,
                 [&](size_t count) { return ::syscall(SYS_write, file, data, count); });
}

ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  return guarded("write", path_of(file), bytes,
                 [&](size_t count) { return ::syscall(SYS_pwrite64, file, data, count, offset); });
}

int fsync(int file) {
  return plain("sync", path_of(file), SYS_fsync, file);
}

int link(const char* from, const char* to) noexcept {
  return plain("link", to, SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int rename(const char* from, const char* to) noexcept {
  return plain("rename", to, SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int unlink(const char* path) noexcept {
  return plain("unlink", path, SYS_unlinkat, AT_FDCWD, path, 0);
}

int mkdir(const char* path, mode_t mode) noexcept {
  return plain("mkdir", path, SYS_mkdirat, AT_FDCWD, path, mode);
}

[[gnu::alias("open")]] int open64(const char*, int, ...);
[[gnu::alias("pread")]] ssize_t pread64(int, void*, size_t, off64_t);
[[gnu::alias("pwrite")]] ssize_t pwrite64(int, const void*, size_t, off64_t);
[[gnu::alias("fsync")]] int fdatasync(int);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
