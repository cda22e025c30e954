#include "storage/drafts.h"

#include "base/ids.h"
#include "storage/path.h"

namespace limno {
namespace {

constexpr std::string_view kSuffix = ".tmp";
constexpr std::string_view kProbePrefix = ".limno-probe-";

}  // namespace

std::string new_draft_path(std::string_view directory) {
  return join_path(directory, ("." + random_uuid()).append(kSuffix));
}

std::string new_probe_key(std::string_view prefix) {
  return std::string(prefix).append(kProbePrefix).append(random_uuid()).append(kSuffix);
}

bool is_draft(std::string_view path) {
  std::string_view name = file_name_of(path);
  if (!name.ends_with(kSuffix)) return false;
  name.remove_suffix(kSuffix.size());
  return name.starts_with('.') &&
         parse_uuid(name.substr(name.starts_with(kProbePrefix) ? kProbePrefix.size() : 1));
}

}  // namespace limno
