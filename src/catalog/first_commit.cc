#include "catalog/first_commit.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "catalog/forwarding_table.h"
#include "storage/directories.h"

namespace limno {
namespace {

// Holds nothing in a bucket, or where the directory cannot be made or locked: the commit then
// either fails with a better message, or is still atomic among creators of its own format.
class DirectoryLock {
 public:
  explicit DirectoryLock(const std::string& location) {
    if (!scheme_of(location).empty()) return;
    try {
      make_directory(location);
    } catch (const Error&) {
      return;
    }
    descriptor_ = ::open(location.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (descriptor_ >= 0 && ::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  ~DirectoryLock() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;

 private:
  int descriptor_ = -1;
};

class NewTable final : public ForwardingTable {
 public:
  NewTable(std::shared_ptr<TableFormat> table, FirstCommit steps)
      : ForwardingTable(std::move(table)), steps_(std::move(steps)) {}

  std::unique_ptr<PendingWrite> begin_write(Operation operation,
                                            const std::string& branch) override {
    return std::make_unique<SurroundedWrite>(ForwardingTable::begin_write(operation, branch),
                                             std::bind_front(&NewTable::commit, this));
  }

  void alter(std::span<const Alteration> alterations) override {
    commit([&] {
      ForwardingTable::alter(alterations);
      return true;
    });
  }

 private:
  bool commit(const std::function<bool()>& attempt) {
    if (exists_) return attempt();
    const DirectoryLock lock(steps_.location);
    if (steps_.check) steps_.check();
    if (!attempt()) return false;
    if (steps_.publish) steps_.publish();
    exists_ = true;
    return true;
  }

  FirstCommit steps_;
  bool exists_ = false;
};

}  // namespace

std::shared_ptr<TableFormat> with_first_commit(std::shared_ptr<TableFormat> staged,
                                               FirstCommit steps) {
  return std::make_shared<NewTable>(std::move(staged), std::move(steps));
}

}  // namespace limno
