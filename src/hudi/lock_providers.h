#pragma once

#include <memory>

#include "model/locks.h"
#include "storage/object_store.h"

namespace limno::hudi {

// Waits for as long as the terms say, and then fails with a `conflict` that names the holder.
std::unique_ptr<HeldLock> take_lock(const Runtime& runtime,
                                    const std::shared_ptr<ObjectStore>& store,
                                    const LockTerms& terms);

}  // namespace limno::hudi
