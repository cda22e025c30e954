#include "model/mirror_files.h"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <set>

#include "base/format.h"
#include "base/ids.h"
#include "base/percent.h"
#include "base/text.h"
#include "storage/forwarding_store.h"
#include "storage/path.h"

namespace limno {
namespace {

// A list has a percent-encoded path on each line between these.
constexpr std::string_view kFirstLine = "limno pins 1\n";
constexpr std::string_view kLastLine = "= end\n";

std::string pin_directory(const std::string& location) {
  return join_path(location, "_limno/pins");
}

std::string format_of(std::string_view list) {
  const std::string_view name = file_name_of(list);
  return std::string(name.substr(0, name.find('-')));
}

std::vector<std::string> all_lists(ObjectStore& store, const std::string& location) {
  std::vector<std::string> lists;
  store.list(pin_directory(location), Listing::shallow, [&](const ObjectInfo& file) {
    const std::string_view name = file_name_of(file.path);
    if (parse_uuid(name.substr(name.find('-') + 1))) lists.push_back(file.path);
  });
  return lists;
}

std::vector<std::string> formats_of(std::span<const std::string> lists) {
  std::set<std::string> formats;
  for (const std::string& list : lists) formats.insert(format_of(list));
  return {formats.begin(), formats.end()};
}

void read_list(ObjectStore& store, const std::string& path, const PathVisitor& visit) {
  const std::string text = store.read(path);
  if (!text.starts_with(kFirstLine) || !text.ends_with(kLastLine)) {
    fail(ErrorKind::corrupt,
         "{} is damaged or of a newer version, so a mirror's files are not known; converting to {} "
         "again replaces it",
         path, format_of(path));
  }
  const size_t length = text.size() - kFirstLine.size() - kLastLine.size();
  for (const std::string& line : split(text.substr(kFirstLine.size(), length), '\n')) {
    if (!line.empty()) visit(percent_decode(line));
  }
}

class OwnFiles final : public ForwardingStore {
 public:
  OwnFiles(std::shared_ptr<ObjectStore> store, const std::string& location, std::string_view format,
           const MirrorRole& role)
      : ForwardingStore(std::move(store)),
        area_(location),
        format_(format),
        directory_(mirror_directory(role) + "/") {}

  std::optional<ObjectInfo> stat(const std::string& path) override {
    return is_own(path) ? ForwardingStore::stat(path) : std::nullopt;
  }
  void remove(const std::string& path) override {
    if (is_own(path)) ForwardingStore::remove(path);
  }
  void remove_all(std::span<const std::string> paths) override {
    std::vector<std::string> own(paths.begin(), paths.end());
    std::erase_if(own, [&](const std::string& path) { return !is_own(path); });
    if (!own.empty()) ForwardingStore::remove_all(own);
  }

 private:
  bool is_own(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    const std::optional<std::string> relative = area_.relative(path);
    if (!relative) return false;
    return relative->starts_with(directory_) ||
           (is_metadata_of(format_, *relative) && !may_be_the_owners(*relative));
  }

  // The owner may since have made a partition that is named as the mirror's metadata directory.
  bool may_be_the_owners(std::string_view path) const {
    if (format_ == "hudi") return false;
    const bool is_bookkeeping = path.starts_with("_delta_log/_sidecars/") ||
                                file_name_of(path).find(".checkpoint.") != path.npos ||
                                path.ends_with("-deletes.parquet");
    return is_metadata_of("hudi", path) || path.ends_with(".orc") ||
           (path.ends_with(".parquet") && !is_bookkeeping);
  }

  std::mutex mutex_;
  TableArea area_;
  std::string format_;
  std::string directory_;
};

}  // namespace

std::string mirror_directory(const MirrorRole& role) {
  return "_limno/" + role.id;
}

std::string verified_list(std::string_view format) {
  return formatted("_limno/{}.verified", format);
}

bool is_metadata_of(std::string_view format, std::string_view path) {
  if (format == "iceberg") return path.starts_with("metadata/");
  if (format == "delta") return path.starts_with("_delta_log/");
  // No other format reads Hudi's logs.
  const std::string_view name = file_name_of(path);
  return format == "hudi" && (path.starts_with(".hoodie/") || name.starts_with(".hoodie") ||
                              (name.starts_with('.') && name.find(".log.") != name.npos));
}

std::vector<std::string> mirrors_at(ObjectStore& store, const std::string& location) {
  return formats_of(all_lists(store, location));
}

std::vector<std::string> pin_lists(ObjectStore& store, const std::string& location,
                                   std::string_view format) {
  std::vector<std::string> lists = all_lists(store, location);
  std::erase_if(lists, [&](const std::string& list) { return format_of(list) != format; });
  return lists;
}

std::string pin_files(ObjectStore& store, const std::string& location, std::string_view format,
                      std::span<const std::string> files, std::string_view ending) {
  std::string text(kFirstLine);
  for (const std::string& file : files) text += percent_encode(file, "/=") + '\n';
  text += kLastLine;
  std::string path = join_path(pin_directory(location), formatted("{}-{}", format, random_uuid()));
  path.replace(path.size() - ending.size(), ending.size(), ending);
  store.replace(path, text);
  return path;
}

std::vector<std::string> for_each_pinned_file(ObjectStore& store, const std::string& location,
                                              std::string_view own_format,
                                              const PathVisitor& visit) {
  // A conversion removes a list once it has added the next.
  constexpr int kAttempts = 10;
  for (int attempt = 1;; ++attempt) {
    std::vector<std::string> lists = all_lists(store, location);
    std::erase_if(lists, [&](const std::string& list) { return format_of(list) == own_format; });
    try {
      for (const std::string& list : lists) read_list(store, list, visit);
      return formats_of(lists);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found || attempt == kAttempts) throw;
    }
  }
}

void forget_mirror(ObjectStore& store, const std::string& location, std::string_view format) {
  store.remove(join_path(location, verified_list(format)));
  for (const std::string& list : pin_lists(store, location, format)) store.remove(list);
}

std::shared_ptr<ObjectStore> only_own_files(std::shared_ptr<ObjectStore> store,
                                            const std::string& location, std::string_view format,
                                            const std::optional<MirrorRole>& role) {
  if (!role || !role->borrows_files()) return store;
  return std::make_shared<OwnFiles>(std::move(store), location, format, *role);
}

void check_not_mirrored(ObjectStore& store, const std::string& location, std::string_view format,
                        const std::optional<MirrorRole>& role) {
  if (role && role->borrows_files()) return;
  for (const std::string& mirror : mirrors_at(store, location)) {
    if (mirror == format) continue;
    fail(ErrorKind::invalid,
         "a mirror of format {0} uses the files in {1}; make it the owner, or first run DROP TABLE "
         "{0}.{2} PURGE",
         mirror, location, quote(location, '`'));
  }
}

}  // namespace limno
