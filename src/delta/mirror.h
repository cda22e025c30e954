#pragma once

#include <memory>
#include <string_view>

#include "delta/table_version.h"
#include "model/directory_format.h"
#include "model/mirror_target.h"

namespace limno::delta {

// A writer feature that no other engine knows, so that none writes to a mirror or vacuums its
// owner's files away.
constexpr std::string_view kMirrorFeature = "limnoMirrorV1";

std::unique_ptr<MirrorTarget> mirror_target(const TableDirectory& directory);

// Records the role, and has the protocol name that feature only if there is one.
void set_role_in(Header& header, const std::optional<MirrorRole>& role);

}  // namespace limno::delta
