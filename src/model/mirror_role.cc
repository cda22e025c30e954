#include "model/mirror_role.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"

namespace limno {
namespace {

constexpr const char* kOwnerKey = "limno.v1.mirror.of";
constexpr const char* kIdKey = "limno.v1.mirror.id";
constexpr const char* kStateKey = "limno.v1.mirror.state";

bool is_role_key(std::string_view key) {
  return key == kOwnerKey || key == kIdKey || key == kStateKey;
}

std::optional<std::vector<std::string>> keys_of(const Alteration& alteration) {
  if (const auto* unset = std::get_if<UnsetProperties>(&alteration)) return unset->keys;
  const auto* set = std::get_if<SetProperties>(&alteration);
  if (set == nullptr) return std::nullopt;
  const auto keys = std::views::keys(set->values);
  return std::vector<std::string>(keys.begin(), keys.end());
}

}  // namespace

std::optional<MirrorRole> mirror_role(const Properties& properties) {
  if (!properties.contains(kOwnerKey)) return std::nullopt;
  MirrorRole role{.owner_format = text_property(properties, kOwnerKey, ""),
                  .id = text_property(properties, kIdKey, ""),
                  .state = text_property(properties, kStateKey, "")};
  if (!from_hex(role.id)) fail(ErrorKind::corrupt, "the table property {} is damaged", kIdKey);
  return role;
}

void set_mirror_role(Properties& properties, const std::optional<MirrorRole>& role) {
  std::erase_if(properties, [](const auto& entry) { return is_role_key(entry.first); });
  if (!role) return;
  properties[kOwnerKey] = role->owner_format;
  if (!role->id.empty()) properties[kIdKey] = role->id;
  if (!role->state.empty()) properties[kStateKey] = role->state;
}

void refuse_if_mirror(const Properties& properties, std::string_view format) {
  const std::optional<MirrorRole> role = mirror_role(properties);
  if (!role) return;
  fail(ErrorKind::unsupported,
       "it is a mirror of a {} of format {}; write to that, or make the mirror the owner with "
       "`limno convert TABLE --to {} --own`",
       role->owner_format == kPlainParquet ? "directory" : "table", role->owner_format, format);
}

void refuse_if_mirror(const Properties& properties, std::string_view format,
                      std::span<const Alteration> alterations) {
  for (const Alteration& alteration : alterations) {
    const auto keys = keys_of(alteration);
    if (!keys) return refuse_if_mirror(properties, format);
    for (const std::string& key : *keys) {
      if (is_role_key(key)) {
        fail(ErrorKind::invalid, "only `limno convert` changes the table property {}", key);
      }
      if (key == "gc.enabled") refuse_if_mirror(properties, format);
    }
  }
}

}  // namespace limno
