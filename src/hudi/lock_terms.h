#pragma once

#include <string>
#include <vector>

#include "model/locks.h"
#include "model/properties.h"

namespace limno::hudi {

enum class LockUsers : uint8_t {
  // Hudi's own writers too. Where they differ on a lock's name, limno takes it under each.
  with_java,
  only_limno,
};

// The locks that the hoodie.write.lock.* properties ask for, in the order in which they are taken.
// A provider that limno lacks, or that does not suit the location, is refused by name.
std::vector<LockTerms> lock_terms(const Properties& properties, const std::string& location,
                                  LockUsers users);

}  // namespace limno::hudi
