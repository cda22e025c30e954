#include <algorithm>
#include <utility>

#include "base/ids.h"
#include "catalog/locks/claim.h"
#include "catalog/locks/services.h"
#include "catalog/locks/zookeeper_session.h"

// Each writer adds a numbered node that goes with its session, and the lowest number holds the
// lock.
namespace limno::locks {
namespace {

using std::chrono::milliseconds;
using Mode = ZooKeeperSession::Mode;
using Status = ZooKeeperSession::Status;

constexpr std::string_view kBeforeNumber = "lock-";
// Between looks at whether the writer has been interrupted.
constexpr milliseconds kLongestWait{250};

std::string_view place_in_queue(std::string_view name) {
  const size_t found = name.rfind(kBeforeNumber);
  return found == std::string_view::npos ? name : name.substr(found + kBeforeNumber.size());
}

class ZooKeeperClaim final : public Claim {
 public:
  ZooKeeperClaim(const Runtime& runtime, const LockTerms& terms)
      : runtime_(runtime), terms_(terms), session_(runtime, terms) {}

  milliseconds lease() const override { return session_.timeout(); }
  // Only a write is sure to reach the leader; a server that is cut off from it still answers reads.
  bool renew() override { return session_.write(own_, this_writer()) == Status::ok; }
  void release() override { session_.close(); }

  // Returns a time before the server last heard from the session.
  Clock::time_point acquire() {
    const Clock::time_point deadline = Clock::now() + terms_.wait.value_or(milliseconds(0));
    // If it has been made twice, the first counts, and both go with the session.
    const std::string stem = formatted("_c_{}-{}", random_uuid(), kBeforeNumber);
    enqueue(path_of(stem));
    for (std::vector<std::string> queue;;) {
      const Clock::time_point asked = Clock::now();
      check(session_.children(terms_.name, queue));
      std::ranges::sort(queue, {}, place_in_queue);
      const auto own = std::ranges::find_if(
          queue, [&](const std::string& name) { return name.starts_with(stem); });
      if (own == queue.end()) fail_lock_lost();
      own_ = path_of(*own);
      if (own == queue.begin()) return asked;

      runtime_.check_cancelled();
      const bool is_late = asked >= deadline;
      std::string writer;
      const Status status = session_.read(path_of(is_late ? queue.front() : *(own - 1)), writer);
      if (status == Status::no_node) continue;
      if (is_late) fail_locked(formatted("{} in ZooKeeper", terms_.name), writer);
      session_.wait(std::min(kLongestWait, lease() / 3));
    }
  }

 private:
  std::string path_of(const std::string& name) const { return terms_.name + "/" + name; }

  void enqueue(const std::string& path) {
    Status status = session_.create(path, this_writer(), Mode::ephemeral_sequential);
    if (status != Status::no_node) return check(status);
    // A node that exists may be refused too, so only the last outcome counts.
    for (size_t end = 0; (end = path.find('/', end + 1)) != std::string::npos;) {
      const Status made = session_.create(path.substr(0, end), "", Mode::persistent);
      if (made != Status::no_node) status = made;
    }
    check(status == Status::node_exists ? Status::ok : status);
    check(session_.create(path, this_writer(), Mode::ephemeral_sequential));
  }

  void check(Status status) const {
    if (status == Status::not_allowed) {
      fail(ErrorKind::denied, "ZooKeeper does not let limno use {}, and limno cannot sign in to it",
           terms_.name);
    }
    if (status != Status::ok) fail_lock_lost();
  }

  const Runtime& runtime_;
  LockTerms terms_;
  ZooKeeperSession session_;
  std::string own_;
};

}  // namespace

std::unique_ptr<HeldLock> zookeeper_lock(const Runtime& runtime, const LockTerms& terms) {
  auto claim = std::make_unique<ZooKeeperClaim>(runtime, terms);
  Clock::time_point since;
  try {
    since = claim->acquire();
  } catch (const Error& error) {
    try {
      if (error.kind() != ErrorKind::io) claim->release();
    } catch (const Error&) {
      // Its place in the queue goes when the session expires.
    }
    throw;
  }
  return keep(std::move(claim), since);
}

}  // namespace limno::locks
