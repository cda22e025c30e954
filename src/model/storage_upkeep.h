#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/object_store.h"

namespace limno {

constexpr int64_t kHourMillis = 3'600'000;
constexpr int64_t kDayMillis = 24 * kHourMillis;
// How long a reader or a writer may take, where the table's own retention does not protect it.
constexpr int64_t kGraceMillis = kHourMillis;
// A file's time may lag the clock by a tick of the kernel's.
constexpr int64_t kClockSlackMillis = 20;

// Which versions expire. The latest never does, nor one that a branch, a tag, a savepoint or a
// pending write holds. With nothing set, the table's own retention decides.
struct Retention {
  // In milliseconds since 1970. Older versions expire, but for the one that was current then.
  std::optional<int64_t> cutoff_millis;
  // That one expires too, as with Iceberg's older_than.
  bool expires_version_at_cutoff = false;
  // So many of the newest stay, however old they are.
  std::optional<int64_t> retain_last;
  // These expire, however new they are. Only for a format whose history may have gaps.
  std::vector<int64_t> versions;
  // For a table that takes a stream of commits. Unless it sets a retention of its own, it keeps so
  // many versions, and the files of older ones stay for kGraceMillis.
  std::optional<int64_t> most_versions;

  // Where expired versions can stay in the table's history without their files, they do.
  bool keeps_history = false;
  // Also forgets the schemas and partition specs that nothing uses any more.
  bool drops_unused_metadata = false;
};

struct UpkeepRules {
  std::shared_ptr<ObjectStore> store;
  std::string location;
  // Where the table's own metadata is, relative to the location; empty if it is elsewhere.
  std::string metadata_directory;
  // The table's own time for keeping files that it does not use, if the format has one.
  std::optional<int64_t> unused_file_millis;
};

struct ManifestRewrite {
  int64_t rewritten = 0;
  int64_t added = 0;
};

class FileRemover;  // model/file_remover.h

// What freeing a table's storage needs of its format. Each function first catches up with other
// writers, and fails rather than go on from metadata that it cannot read.
class StorageUpkeep {
 public:
  virtual ~StorageUpkeep() = default;

  // Whether the table says that others may use its files.
  virtual bool shares_files() const { return false; }
  // The table's name on another branch or tag of its catalog; empty if none has it.
  virtual std::string other_holder() const { return {}; }
  // Refuses, with the reason, a table whose files limno may not delete.
  virtual UpkeepRules rules() const = 0;

  // Commits the expiry, unless `remover` makes a dry run, and then gives it the files that only
  // those versions used. Returns how many versions left the table's history.
  virtual int64_t expire(const Retention& retention, FileRemover& remover) = 0;

  // Visits every file that a version or a pending write uses, perhaps more than once.
  virtual void for_each_used_file(const std::function<void(const std::string&)>& visit) = 0;
  // Whether a file, given relative to the location, is one that is never an orphan.
  virtual bool is_hidden(std::string_view path) const = 0;
  // Throws if a file that was not visited shows that another table lives in the directory.
  virtual void check_unused(const ObjectInfo& /*file*/) const {}

  // Makes the list of the latest version's files quick to read. `spec_id` narrows that to the
  // files of one partition spec.
  virtual ManifestRewrite rewrite_manifests(std::optional<int32_t> spec_id, bool dry_run) = 0;
};

}  // namespace limno
