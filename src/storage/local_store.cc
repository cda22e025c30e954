#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "storage/drafts.h"
#include "storage/object_store.h"
#include "storage/path.h"
#include "storage/posix.h"

namespace limno {
namespace {

using posix::Descriptor;
using posix::directory_of;
using posix::fail_on;
using posix::is_missing;
using posix::sync_directory;

std::string native_path(const std::string& path) {
  const std::string_view scheme = scheme_of(path);
  if (!scheme.empty() && scheme != "file") {
    fail(ErrorKind::unsupported, "cannot reach {}: {} storage is not supported", path, scheme);
  }
  const bool names_a_host = path.starts_with("file://") && !path.starts_with("file:///") &&
                            !path.starts_with("file://localhost/");
  if (names_a_host) {
    fail(ErrorKind::invalid, "{} names a host; a local path is written file:///path", path);
  }
  if (path.find('\0') != std::string::npos) fail(ErrorKind::invalid, "a path holds a NUL byte");
  return std::string(strip_authority(path));
}

// Where this thread has removed files that a power cut could still bring back. It is synced before
// the thread publishes anything or removes elsewhere, so that a rollback's steps last in their
// order, while emptying a directory costs one sync and not one for each file.
thread_local std::string unsynced_removals;

void sync_removals() {
  const std::string directory = std::exchange(unsynced_removals, "");
  if (directory.empty()) return;
  try {
    sync_directory(directory);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
  }
}

class LocalInput final : public InputFile {
 public:
  explicit LocalInput(const std::string& path)
      : path_(path), handle_(native_path(path), O_RDONLY, "open") {
    struct stat status{};
    if (::fstat(handle_.get(), &status) != 0) fail_on("open", path);
    if (S_ISDIR(status.st_mode)) fail_on("open", path, EISDIR);
    size_ = status.st_size;
  }

  const std::string& path() const override { return path_; }
  int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<char> out) const override {
    while (!out.empty()) {
      const ssize_t count = offset < 0 ? 0 : ::pread(handle_.get(), out.data(), out.size(), offset);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail_on("read", path_);
      if (count == 0) {
        fail(ErrorKind::corrupt, "{} is cut short: it has no byte at offset {}", path_, offset);
      }
      out = out.subspan(static_cast<size_t>(count));
      offset += count;
    }
  }

 private:
  std::string path_;
  Descriptor handle_;
  int64_t size_ = 0;
};

class LocalOutput final : public OutputFile {
 public:
  explicit LocalOutput(std::string path) : path_(std::move(path)) {
    posix::make_directories(directory_of(path_));
    handle_ = std::make_unique<Descriptor>(path_, O_WRONLY | O_CREAT | O_EXCL, "create");
  }
  ~LocalOutput() override {
    if (handle_) ::unlink(path_.c_str());
  }
  LocalOutput(const LocalOutput&) = delete;
  LocalOutput& operator=(const LocalOutput&) = delete;

  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = ::write(handle_->get(), bytes.data(), bytes.size());
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail_on("write", path_);
      bytes.remove_prefix(static_cast<size_t>(count));
      size_ += count;
    }
    start_write_back();
  }

  int64_t size() const override { return size_; }

  void close() override {
    if (!handle_) return;
    sync();
    sync_directory(directory_of(path_));
    handle_.reset();
  }

  void sync() {
    if (::fsync(handle_->get()) != 0) fail_on("sync", path_);
  }

 private:
  // So that little is left for sync() to wait for. It is sync() that reports a failure.
  void start_write_back() {
    constexpr int64_t kStepBytes = 4 << 20;
    if (size_ - written_back_ < kStepBytes) return;
    ::sync_file_range(handle_->get(), written_back_, size_ - written_back_, SYNC_FILE_RANGE_WRITE);
    written_back_ = size_;
  }

  std::string path_;
  std::unique_ptr<Descriptor> handle_;
  int64_t size_ = 0;
  int64_t written_back_ = 0;
};

// Durable bytes under a hidden name beside their destination. That name goes with the object.
class Draft {
 public:
  Draft(const std::string& destination, std::string_view bytes)
      : path_(new_draft_path(directory_of(destination))), file_(path_) {
    file_.write(bytes);
    file_.sync();
    sync_removals();
  }

  const char* path() const { return path_.c_str(); }

 private:
  std::string path_;
  LocalOutput file_;
};

// Returns 0 or an errno. Not every file system has hard links, nor every one an exclusive rename.
int publish_exclusively(const Draft& draft, const std::string& destination) {
  if (::link(draft.path(), destination.c_str()) == 0) return 0;
#ifdef RENAME_NOREPLACE
  if ((errno == EPERM || errno == ENOTSUP) &&
      ::renameat2(AT_FDCWD, draft.path(), AT_FDCWD, destination.c_str(), RENAME_NOREPLACE) == 0) {
    return 0;
  }
#endif
  return errno;
}

class LocalStore final : public ObjectStore {
 public:
  std::shared_ptr<InputFile> open(const std::string& path) override {
    return std::make_shared<LocalInput>(path);
  }

  std::optional<ObjectInfo> stat(const std::string& path) override {
    struct stat status{};
    if (::stat(native_path(path).c_str(), &status) != 0) {
      if (is_missing(errno)) return std::nullopt;
      fail_on("look at", path);
    }
    if (S_ISDIR(status.st_mode)) return std::nullopt;
    const int64_t millis = (status.st_mtim.tv_sec * 1000) + (status.st_mtim.tv_nsec / 1'000'000);
    return ObjectInfo{.path = path, .size = status.st_size, .modified_millis = millis};
  }

  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return std::make_unique<LocalOutput>(native_path(path));
  }

  bool create_if_absent(const std::string& path, std::string_view bytes) override {
    const std::string destination = native_path(path);
    const Draft draft(destination, bytes);
    const int code = publish_exclusively(draft, destination);
    // NFS may apply a link, lose the reply, and fail the resent request.
    std::error_code ignored;
    if (code != 0 && !std::filesystem::equivalent(draft.path(), destination, ignored)) {
      if (code == EEXIST) return false;
      fail_on("create", path, code);
    }
    try {
      sync_directory(directory_of(destination));
    } catch (const Error& error) {
      fail(ErrorKind::unknown_outcome, "{} was created but may not be durable: {}", path,
           error.what());
    }
    return true;
  }

  void replace(const std::string& path, std::string_view bytes) override {
    const std::string destination = native_path(path);
    const Draft draft(destination, bytes);
    if (::rename(draft.path(), destination.c_str()) != 0) fail_on("replace", path);
    sync_directory(directory_of(destination));
  }

  void list(const std::string& directory, Listing depth,
            const std::function<void(const ObjectInfo&)>& visit) override {
    std::error_code error;
    std::filesystem::directory_iterator entry(native_path(directory), error);
    for (; !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
      const std::string path = join_path(directory, entry->path().filename().native());
      std::error_code vanished;
      if (entry->is_directory(vanished)) {
        // A link may lead out of the directory, or back into it.
        if (depth == Listing::recursive && !entry->is_symlink(vanished)) list(path, depth, visit);
      } else if (const auto info = stat(path)) {
        visit(*info);
      }
    }
    if (error && !is_missing(error.value())) fail_on("list", directory, error.value());
  }

  std::vector<std::string> list_directories(const std::string& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    std::filesystem::directory_iterator entry(native_path(directory), error);
    for (; !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
      std::error_code vanished;
      if (entry->is_directory(vanished)) names.push_back(entry->path().filename().native());
    }
    if (error && !is_missing(error.value())) fail_on("list", directory, error.value());
    return names;
  }

  void remove(const std::string& path) override {
    const std::string file = native_path(path);
    std::string directory = directory_of(file);
    if (directory != unsynced_removals) sync_removals();
    if (::unlink(file.c_str()) == 0) {
      unsynced_removals = std::move(directory);
    } else if (!is_missing(errno)) {
      fail_on("remove", path);
    }
  }
};

}  // namespace

std::shared_ptr<ObjectStore> local_store() {
  static const auto store = std::make_shared<LocalStore>();
  return store;
}

}  // namespace limno
