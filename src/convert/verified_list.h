#pragma once

#include <set>
#include <string>

#include "convert/family.h"
#include "keys/digest.h"

// Which of the owner's files a mirror is known to read alike. Losing it only makes the next
// conversion check them all.
namespace limno::convert {

// Empty unless it was written for that state.
std::set<Digest> read_verified(const Member& mirror, const std::string& state);
void write_verified(const Member& mirror, const std::string& state,
                    const std::set<Digest>& digests);

}  // namespace limno::convert
