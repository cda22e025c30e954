#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "catalog/catalogs.h"
#include "model/directory_format.h"
#include "model/mirror_target.h"

namespace limno::convert {

// One format's place among an owner and its mirrors.
struct Member {
  std::string format;
  TableDirectory directory;
  std::shared_ptr<TableFormat> table;  // null if there is none, and for plain files
  std::optional<MirrorRole> role;

  std::unique_ptr<MirrorTarget> as_target() const;
};

struct Family {
  // The one whose rows count. It has a role only if a handover was cut short.
  Member owner;
  Member target;
  // The formats of all that have metadata or pins in the owner's directory.
  std::vector<std::string> formats;
};

// From any of its members. Refuses a target that is in the way and not a mirror that can be synced.
Family find_family(const Runtime& runtime, const Catalogs& catalogs, TableAddress address,
                   const std::string& target_format);

// The owner's latest version.
struct Source {
  std::shared_ptr<const Snapshot> snapshot;
  MirrorShape shape;
  std::vector<std::string> left_out;
};

Source read_source(const Family& family);

}  // namespace limno::convert
