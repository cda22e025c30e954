#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/change.h"
#include "model/mirror_role.h"
#include "model/storage_upkeep.h"

namespace limno {

// The table that a mirror is to show.
struct MirrorShape {
  std::string format;
  Schema schema;  // with its own ids, and no defaults, expressions or attributes
  ColumnMatching matching;
  std::vector<size_t> partition_columns;  // positions in the schema
  // Whether some files hold a column under another name, so that only its id tells it.
  bool needs_ids = false;
};

// How a format would show it, and what that asks of a file.
struct MirrorLayout {
  // For rewritten files. Its schema has the shape's fields in their order, with the format's ids.
  WriteLayout files;
  ColumnMatching matching;
  // Whether the mirror's columns or partitioning are others now.
  bool is_changed = false;
  // Whether what it records of its files no longer holds, so that each is to be added anew.
  bool restates_files = false;

  // Whether it would heed `needs_ids`.
  bool can_use_ids = false;
  // Whether a file that has ids must have them on the parts of lists and maps too.
  bool needs_every_id = false;
  // Whether a file may hold an INT for a BIGINT, a FLOAT for a DOUBLE or a shorter DECIMAL.
  bool widens_types = false;
  // Whether a file must lie at a new_path(), have no mask and hold exactly the table's columns.
  bool needs_own_files = false;
};

// The place of a table of one format, filled or not, as conversion changes it. Not thread-safe.
class MirrorTarget {
 public:
  virtual ~MirrorTarget() = default;

  // Null if there is no table yet.
  virtual std::shared_ptr<const Snapshot> snapshot() const = 0;
  virtual std::optional<MirrorRole> role() const = 0;

  // Changes nothing. Refuses, by name, a shape that the format lacks.
  virtual MirrorLayout prepare(const MirrorShape& shape) = 0;
  // For a layout that needs its own files: a fresh path whose file name starts with the UUID `key`.
  // Thread-safe.
  virtual std::string new_path(const Partition& /*partition*/, const std::string& /*key*/) {
    return {};
  }
  // Commits the last layout, the change to snapshot() and the role as one. A file may be both
  // removed and added, and an added one masked. Any commit since snapshot() is a `conflict`.
  virtual void commit(const Change& change, const MirrorRole& role) = 0;

  // Makes an existing table a mirror, which stops its writers, or with nothing an owner.
  virtual void set_role(const std::optional<MirrorRole>& role) = 0;
  // Of an existing table. It must not outlive this object.
  virtual std::shared_ptr<StorageUpkeep> upkeep() = 0;
};

[[noreturn]] inline void fail_mirror_changed() {
  fail(ErrorKind::conflict, "another process changed the mirror meanwhile; nothing was committed");
}

}  // namespace limno
