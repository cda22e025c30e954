#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/directory_format.h"
#include "model/mirror_target.h"

// Where a format is picked for conversion.
namespace limno::formats {

// Whether a mirror of that format lies in its owner's directory, and names the owner's files.
bool mirrors_in_place(std::string_view format);
// The one format for which it does not, the directory of such a mirror, and the way back from it.
std::string_view separate_mirror_format();
std::string separate_mirror_location(const std::string& owner);
std::string owner_location(const std::string& separate_mirror);

// `table` is the one of that format in the directory, or null if there is none.
std::unique_ptr<MirrorTarget> mirror_target(std::string_view format,
                                            const TableDirectory& directory,
                                            const std::shared_ptr<TableFormat>& table);

// Whether an identity term of the definition says what it does in the other formats.
bool partitions_by_value(std::string_view format, const TableDefinition& definition);

// As formats_at(), less the mirrors unless they are all there is.
std::vector<std::string> owners_at(ObjectStore& store, const std::string& location);

// Refuses an owner that has a mirror.
void check_unshared(const DirectoryFormat& format, const TableDirectory& directory);
// As DirectoryFormat::purge(), but an owner that has a mirror is refused, and a mirror takes none
// of its owner's files with it.
void purge_unshared(const DirectoryFormat& format, TableDirectory directory);

}  // namespace limno::formats
