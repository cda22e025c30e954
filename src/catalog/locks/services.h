#pragma once

#include <memory>

#include "catalog/config.h"
#include "model/locks.h"

// The locks that ZooKeeper, DynamoDB and the Hive Metastore keep. A table says where its lock is,
// but credentials go only where the user's own settings send them.
namespace limno::locks {

// The runtime must outlive the result, and every lock.
LockServices::Take services(const Runtime& runtime, Config config);

// As Curator's InterProcessMutex.
std::unique_ptr<HeldLock> zookeeper_lock(const Runtime& runtime, const LockTerms& terms);
// As AWS's DynamoDB lock client.
std::unique_ptr<HeldLock> dynamodb_lock(const Runtime& runtime, const LockTerms& terms,
                                        Properties settings);
std::unique_ptr<HeldLock> metastore_lock(const Runtime& runtime, const LockTerms& terms,
                                         const Config& config);

}  // namespace limno::locks
