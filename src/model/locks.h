#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/runtime.h"

// The locks that keep a table's writers apart.
namespace limno {

// The table property that chooses them, in every format.
constexpr std::string_view kLockProviderKey = "hoodie.write.lock.provider";

enum class LockProvider : uint8_t { file, storage, zookeeper, dynamodb, metastore };

// One lock, as a table's properties describe it. Whoever can write the table chooses these.
struct LockTerms {
  LockProvider provider = LockProvider::file;
  // The path of a file, an object or a node; an item's key; or a table of the metastore.
  std::string name;
  std::string container;  // DynamoDB's table, or the metastore's database
  std::string address;    // of the service; empty for the user's own
  std::string region;
  // For how long it outlasts a silent holder. For a file, 0 is for ever.
  std::chrono::milliseconds lease{};
  // Without one, there is a single try.
  std::optional<std::chrono::milliseconds> wait;
  std::chrono::milliseconds connect_timeout{};

  bool operator==(const LockTerms&) const = default;
};

// It is kept alive until this is destroyed, which releases it. Thread-safe.
class HeldLock {
 public:
  virtual ~HeldLock() = default;

  // Asks whatever keeps the lock: for just before a commit.
  virtual bool is_held() = 0;
  // The same, but it may go by the last renewal.
  virtual bool is_valid() { return is_held(); }
  // Lets it run out instead of releasing it, where it can.
  virtual void leave() {}
};

// The `conflict` that ends a wait. What another writer says of itself is made fit to print.
[[noreturn]] void fail_locked(std::string_view lock, std::string_view holder,
                              std::string_view advice = {});
// Whether it is that, in whatever context. To try again would be to wait longer than was asked.
bool is_end_of_wait(const Error& error);
// The `conflict` of a writer that finds its lock gone.
[[noreturn]] void fail_lock_lost();

// For as long as this lives, tables that use the runtime can take the locks that a service keeps.
// Without one, no table's properties make the process connect anywhere.
class LockServices {
 public:
  using Take = std::function<std::unique_ptr<HeldLock>(const LockTerms&)>;

  LockServices(const Runtime& runtime, Take take);
  ~LockServices();
  LockServices(const LockServices&) = delete;
  LockServices& operator=(const LockServices&) = delete;

  static std::unique_ptr<HeldLock> take(const Runtime& runtime, const LockTerms& terms);

 private:
  // Copies of a runtime share their flag, which so stands for all of them.
  const std::atomic<bool>* owner_;
};

}  // namespace limno
