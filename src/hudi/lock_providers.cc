#include "hudi/lock_providers.h"

#include <algorithm>
#include <utility>

#include "base/retry.h"
#include "base/text.h"
#include "base/time.h"
#include "hudi/storage_lock.h"
#include "storage/file_lock.h"

namespace limno::hudi {
namespace {

using std::chrono::milliseconds;

class HeldFile final : public HeldLock {
 public:
  explicit HeldFile(std::unique_ptr<FileLock> file) : file_(std::move(file)) {}

  bool is_held() override { return file_->is_held(); }

 private:
  std::unique_ptr<FileLock> file_;
};

// Nothing is quoted from a file that limno did not write: the table chooses which file it is.
std::string holder_of_file(const std::string& path) {
  constexpr std::string_view kMark = "limno-lock 1 ";
  try {
    const std::shared_ptr<InputFile> file = local_store()->open(path);
    const std::string text = file->read_range(0, std::min<int64_t>(file->size(), 256));
    if (text.starts_with(kMark)) {
      return formatted("limno on {}", trim(std::string_view(text).substr(kMark.size())));
    }
    const std::optional<ObjectInfo> info = local_store()->stat(path);
    return info ? formatted("a program that took it {} s ago",
                            (now_millis() - info->modified_millis) / 1000)
                : "";
  } catch (const Error&) {
    return "";
  }
}

// Null if every try fails.
template <typename Try>
auto keep_trying(const Runtime& runtime, const LockTerms& terms, milliseconds shortest,
                 milliseconds longest, const Try& attempt) {
  Backoff backoff({.retries = INT64_MAX,
                   .min_wait = shortest,
                   .max_wait = longest,
                   .total_timeout = terms.wait.value_or(milliseconds(0))});
  while (true) {
    auto lock = attempt();
    if (!lock) runtime.check_cancelled();
    if (lock || !backoff.wait()) return lock;
  }
}

}  // namespace

std::unique_ptr<HeldLock> take_lock(const Runtime& runtime,
                                    const std::shared_ptr<ObjectStore>& store,
                                    const LockTerms& terms) {
  constexpr std::string_view kAdvice = "if none is running, remove that file";
  if (terms.provider == LockProvider::file) {
    auto file = keep_trying(runtime, terms, milliseconds(2), milliseconds(50),
                            [&] { return FileLock::try_acquire(terms.name, terms.lease.count()); });
    if (!file) fail_locked(terms.name, holder_of_file(terms.name), kAdvice);
    return std::make_unique<HeldFile>(std::move(file));
  }
  if (terms.provider == LockProvider::storage) {
    auto object = keep_trying(runtime, terms, milliseconds(20), milliseconds(250), [&] {
      return StorageLock::try_acquire(store, terms.name, terms.lease.count());
    });
    if (!object) fail_locked(terms.name, StorageLock::holder(*store, terms.name), kAdvice);
    return object;
  }
  return LockServices::take(runtime, terms);
}

}  // namespace limno::hudi
