#include "catalog/table_directory.h"

#include <algorithm>
#include <regex>

#include "base/ids.h"
#include "base/text.h"
#include "model/file_remover.h"
#include "storage/directories.h"
#include "storage/path.h"

namespace limno {
namespace {

// File systems allow 255 bytes, and a suffix must fit too.
constexpr size_t kMaxNameBytes = 200;

bool is_named_as_a_tables(std::string_view path) {
  static const std::regex uuid("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}");
  // Spark's plain files have a UUID too.
  static const std::regex plain(R"([-.]c\d{3}\.)");
  const std::string name(file_name_of(path));
  return path.starts_with("metadata/") ||
         (std::regex_search(name, uuid) && !std::regex_search(name, plain));
}

bool is_plain(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '-';
}

std::string escape(std::string_view name) {
  std::string escaped;
  for (const char& c : name) {
    if (escaped.size() >= kMaxNameBytes) break;
    escaped += is_plain(c) ? std::string(1, c) : "%" + to_upper(to_hex({&c, 1}));
  }
  return escaped;
}

// Always one level, or the namespace a.b would lie inside the table b of the namespace a. The
// suffix keeps the namespace catalog.db off the catalog's own file.
std::string namespace_directory(const Namespace& space) {
  if (space.size() == 1) return escape(space.front());
  std::string levels;
  for (const std::string& level : space) levels += escape(level) + ".";
  return levels.substr(0, kMaxNameBytes) + "db";
}

std::string usual_directory(const std::string& warehouse, const TableName& name) {
  return join_path(join_path(warehouse, namespace_directory(name.space)), escape(name.name));
}

}  // namespace

bool holds_files(ObjectStore& store, const std::string& directory) {
  // Ends the listing, which in a bucket may take a request for each thousand files.
  struct Found : std::exception {};
  try {
    store.list(directory, Listing::recursive, [](const ObjectInfo& /*unused*/) { throw Found(); });
  } catch (const Found&) {
    return true;
  }
  return is_local(directory) && store.stat(directory);
}

void check_no_strange_files(ObjectStore& store, const std::string& directory,
                            std::string_view table) {
  const size_t prefix = join_path(directory, "").size();
  store.list(directory, Listing::recursive, [&](const ObjectInfo& file) {
    const std::string_view path =
        std::string_view(file.path).substr(std::min(prefix, file.path.size()));
    if (path.empty() || has_hidden_part(path) || is_named_as_a_tables(path)) return;
    fail(ErrorKind::invalid,
         "cannot put {} at {}: it holds other files, such as {}, which the table's upkeep would "
         "delete; choose an empty directory",
         table, directory, path);
  });
}

std::string fresh_table_directory(ObjectStore& store, const std::string& warehouse,
                                  const TableName& name) {
  const std::string usual = usual_directory(warehouse, name);
  const bool is_cut = file_name_of(usual).size() >= kMaxNameBytes;
  return is_cut || holds_files(store, usual) ? usual + "-" + random_uuid() : usual;
}

std::string random_table_directory(const std::string& warehouse, const TableName& name) {
  constexpr size_t kRandomBytes = 6;
  return usual_directory(warehouse, name) + "-" +
         to_hex(random_uuid_bytes().substr(0, kRandomBytes));
}

}  // namespace limno
