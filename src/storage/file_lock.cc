#include "storage/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/time.h"
#include "storage/directories.h"
#include "storage/drafts.h"
#include "storage/path.h"

namespace limno {
namespace {

constexpr std::chrono::seconds kRefreshInterval{10};

[[noreturn]] void fail_to_lock(const std::string& path) {
  fail(ErrorKind::io, "cannot lock {}: {}", path, std::generic_category().message(errno));
}

// The kernel's lock on a file says nothing of an owner on another machine.
std::string owner_text() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return formatted("limno-lock 1 {}\n", host.data());
}

class OpenFile {
 public:
  OpenFile(const std::string& path, int flags)
      : fd_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  ~OpenFile() {
    if (fd_ >= 0) ::close(fd_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  int fd() const { return fd_; }

  bool is_at(const std::string& path) const {
    struct stat own{};
    struct stat named{};
    return ::fstat(fd_, &own) == 0 && ::stat(path.c_str(), &named) == 0 &&
           own.st_dev == named.st_dev && own.st_ino == named.st_ino;
  }

  // The kernel keeps this lock until the file is closed, or the process ends.
  bool try_lock() const { return ::flock(fd_, LOCK_EX | LOCK_NB) == 0; }

  bool is_from_this_machine() const {
    const std::string expected = owner_text();
    std::string text(expected.size() + 1, '\0');
    const ssize_t count = ::pread(fd_, text.data(), text.size(), 0);
    return count == std::ssize(expected) && text.starts_with(expected);
  }

  bool is_older_than(int64_t millis) const {
    struct stat status{};
    return ::fstat(fd_, &status) == 0 && now_millis() - (status.st_mtim.tv_sec * 1000) > millis;
  }

 private:
  int fd_;
};

// Holding the kernel's lock keeps two processes from each removing what the other then made.
void remove_if_stale(const std::string& path, int64_t expiry_millis) {
  const OpenFile file(path, O_RDONLY);
  if (file.fd() < 0 || !file.try_lock()) return;
  const bool stale =
      file.is_from_this_machine() || (expiry_millis > 0 && file.is_older_than(expiry_millis));
  if (stale && file.is_at(path)) ::unlink(path.c_str());
}

}  // namespace

struct FileLock::Impl {
  Impl(std::string destination, const std::string& draft)
      : path(std::move(destination)), file(draft, O_RDWR | O_CREAT | O_EXCL) {}

  void keep_fresh(const std::stop_token& stop) const {
    std::mutex mutex;
    std::condition_variable_any wake;
    std::unique_lock lock(mutex);
    while (!wake.wait_for(lock, stop, kRefreshInterval, [&] { return stop.stop_requested(); })) {
      ::futimens(file.fd(), nullptr);
    }
  }

  std::string path;
  OpenFile file;
  std::jthread refresher;
};

std::unique_ptr<FileLock> FileLock::try_acquire(const std::string& path, int64_t expiry_millis) {
  if (!is_local(path)) {
    fail(ErrorKind::unsupported, "cannot lock {}: a file lock needs a local disk", path);
  }
  const std::string native(strip_authority(path));
  remove_if_stale(native, expiry_millis);
  if (::access(native.c_str(), F_OK) == 0) return nullptr;

  // The file gets its name only once it is locked and says whose it is.
  const std::string directory(parent_of(native));
  make_directory(directory);
  const std::string draft = new_draft_path(directory);
  auto impl = std::make_unique<Impl>(native, draft);
  if (impl->file.fd() < 0) fail_to_lock(path);
  const std::string text = impl->file.try_lock() ? owner_text() : "limno-lock 1\n";
  const bool linked = ::write(impl->file.fd(), text.data(), text.size()) == std::ssize(text) &&
                      ::fsync(impl->file.fd()) == 0 && ::link(draft.c_str(), native.c_str()) == 0;
  const int code = errno;
  ::unlink(draft.c_str());
  if (!linked && !impl->file.is_at(native)) {
    if (code == EEXIST) return nullptr;
    errno = code;
    fail_to_lock(path);
  }
  impl->refresher =
      std::jthread([self = impl.get()](const std::stop_token& stop) { self->keep_fresh(stop); });
  return std::unique_ptr<FileLock>(new FileLock(std::move(impl)));
}

bool FileLock::is_abandoned(const std::string& path) {
  if (!is_local(path)) return false;
  const OpenFile file(std::string(strip_authority(path)), O_RDONLY);
  return file.fd() >= 0 && file.try_lock() && file.is_from_this_machine();
}

FileLock::FileLock(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

FileLock::~FileLock() {
  if (is_held()) ::unlink(impl_->path.c_str());
}

bool FileLock::is_held() const {
  return impl_->file.is_at(impl_->path);
}

}  // namespace limno
