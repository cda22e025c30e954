#include "catalog/mirrors.h"

#include <algorithm>

#include "catalog/formats.h"
#include "delta/delta_table.h"
#include "delta/mirror.h"
#include "hudi/hudi_table.h"
#include "hudi/mirror.h"
#include "iceberg/mirror.h"
#include "model/mirror_files.h"
#include "storage/directories.h"
#include "storage/drafts.h"

namespace limno::formats {
namespace {

// The files of a killed conversion, which no version of the mirror names.
void remove_leftovers(ObjectStore& store, const std::string& location, const MirrorRole& role) {
  const bool is_in_place = role.borrows_files();
  std::vector<std::string> left;
  store.list(is_in_place ? join_path(location, mirror_directory(role)) : location,
             Listing::recursive, [&](const ObjectInfo& file) {
               if (is_in_place || is_draft(file.path)) left.push_back(file.path);
             });
  if (!left.empty()) store.remove_all(left);
}

// No table's usual directory has a dot in its name.
constexpr std::string_view kSeparateSuffix = ".hudi";

// A table too damaged to say what it is counts as a mirror if it has pins.
std::optional<MirrorRole> role_for_purge(const DirectoryFormat& format,
                                         const TableDirectory& directory) {
  try {
    return mirror_target(format.name(), directory, nullptr)->role();
  } catch (const Error& error) {
    const ErrorKind kind = error.kind();
    if (kind == ErrorKind::io || kind == ErrorKind::denied || kind == ErrorKind::cancelled) throw;
  }
  if (pin_lists(*directory.store, directory.location, format.name()).empty()) return std::nullopt;
  return MirrorRole{.id = "00"};
}

}  // namespace

bool mirrors_in_place(std::string_view format) {
  return format != separate_mirror_format();
}

std::string_view separate_mirror_format() {
  return hudi::format().name();
}

std::string separate_mirror_location(const std::string& owner) {
  const bool is_root = strip_authority(owner).find_first_not_of('/') == std::string_view::npos;
  return is_root ? "" : owner + std::string(kSeparateSuffix);
}

std::string owner_location(const std::string& separate_mirror) {
  if (!separate_mirror.ends_with(kSeparateSuffix)) return separate_mirror;
  return separate_mirror.substr(0, separate_mirror.size() - kSeparateSuffix.size());
}

std::unique_ptr<MirrorTarget> mirror_target(std::string_view format,
                                            const TableDirectory& directory,
                                            const std::shared_ptr<TableFormat>& table) {
  if (format == delta::format().name()) return delta::mirror_target(directory);
  if (format == hudi::format().name()) return hudi::mirror_target(directory);
  auto opened = std::dynamic_pointer_cast<iceberg::IcebergTable>(table);
  if (table && !opened) {
    fail(ErrorKind::unsupported, "{} cannot be changed through this catalog", table->name());
  }
  return iceberg::mirror_target(directory, std::move(opened));
}

bool partitions_by_value(std::string_view format, const TableDefinition& definition) {
  return format != hudi::format().name() || hudi::partitions_by_value(definition);
}

std::vector<std::string> owners_at(ObjectStore& store, const std::string& location) {
  std::vector<std::string> found = formats_at(store, location);
  if (found.size() < 2) return found;
  std::vector<std::string> owners = found;
  for (const std::string& mirror : mirrors_at(store, location)) std::erase(owners, mirror);
  return owners.empty() ? found : owners;
}

void check_unshared(const DirectoryFormat& format, const TableDirectory& directory) {
  ObjectStore& store = *directory.store;
  if (mirrors_at(store, directory.location).empty()) return;
  check_not_mirrored(store, directory.location, format.name(), role_for_purge(format, directory));
}

void purge_unshared(const DirectoryFormat& format, TableDirectory directory) {
  const std::shared_ptr<ObjectStore> store = directory.store;
  const std::optional<MirrorRole> role = role_for_purge(format, directory);
  check_not_mirrored(*store, directory.location, format.name(), role);
  directory.store = only_own_files(store, directory.location, format.name(), role);
  format.purge(directory);
  if (!role) return;
  remove_leftovers(*directory.store, directory.location, *role);
  forget_mirror(*store, directory.location, format.name());
  if (!role->borrows_files()) remove_empty_directories(directory.location);
}

}  // namespace limno::formats
