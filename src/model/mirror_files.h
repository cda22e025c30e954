#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/file_remover.h"
#include "model/mirror_role.h"

// How an owner and its mirrors share a directory. A mirror deletes only its own files, and pins
// those that it uses, which the owner then keeps. It all lies in _limno:
//
//   pins/FORMAT-UUID   a list of pinned files
//   FORMAT.verified    what the last conversion checked
//   ID/                the data files and masks of the mirror with that id
namespace limno {

// Both relative to the table's location.
std::string mirror_directory(const MirrorRole& role);
std::string verified_list(std::string_view format);

// Whether a path, relative to the location, is part of the bookkeeping of a table of that format.
bool is_metadata_of(std::string_view format, std::string_view path);

// The formats that have pins at `location`.
std::vector<std::string> mirrors_at(ObjectStore& store, const std::string& location);
std::vector<std::string> pin_lists(ObjectStore& store, const std::string& location,
                                   std::string_view format);
// Adds a list of files, which are relative to the location, and returns its path. Its UUID ends
// with `ending`.
std::string pin_files(ObjectStore& store, const std::string& location, std::string_view format,
                      std::span<const std::string> files, std::string_view ending = {});
// Visits, relative to the location, the files that the other formats have pinned. Returns those
// formats.
std::vector<std::string> for_each_pinned_file(ObjectStore& store, const std::string& location,
                                              std::string_view own_format,
                                              const PathVisitor& visit);
// Removes the format's pins and its list of what was checked.
void forget_mirror(ObjectStore& store, const std::string& location, std::string_view format);

// For deleting a table's files. If it borrows some, a store in which only its own can be found by
// stat() or removed; otherwise `store`.
std::shared_ptr<ObjectStore> only_own_files(std::shared_ptr<ObjectStore> store,
                                            const std::string& location, std::string_view format,
                                            const std::optional<MirrorRole>& role);

// Refuses to purge a table whose files a mirror uses.
void check_not_mirrored(ObjectStore& store, const std::string& location, std::string_view format,
                        const std::optional<MirrorRole>& role);

}  // namespace limno
