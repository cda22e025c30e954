#pragma once

#include <string>

#include "base/runtime.h"
#include "storage/object_store.h"

namespace limno::convert {

// Gives a file a second name on its disk or, failing that, copies its bytes. Returns whether it
// had to copy them.
bool link_or_copy(const Runtime& runtime, ObjectStore& from_store, const std::string& from,
                  ObjectStore& to_store, const std::string& to);

}  // namespace limno::convert
