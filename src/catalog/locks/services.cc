#include "catalog/locks/services.h"

#include <utility>

namespace limno::locks {

LockServices::Take services(const Runtime& runtime, Config config) {
  return [&runtime, config = std::move(config)](const LockTerms& terms) {
    switch (terms.provider) {
      case LockProvider::zookeeper:
        return zookeeper_lock(runtime, terms);
      case LockProvider::dynamodb:
        return dynamodb_lock(runtime, terms, config.storage);
      case LockProvider::metastore:
        return metastore_lock(runtime, terms, config);
      default:
        fail(ErrorKind::internal, "no service keeps the lock {}", terms.name);
    }
  };
}

}  // namespace limno::locks
