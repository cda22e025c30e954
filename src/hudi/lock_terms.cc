#include "hudi/lock_terms.h"

#include <xxhash.h>

#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "hudi/table_config.h"
#include "storage/directories.h"
#include "storage/path.h"

namespace limno::hudi {
namespace {

using std::chrono::milliseconds;
using std::chrono::minutes;
using std::chrono::seconds;

constexpr std::string_view kPrefix = "hoodie.write.lock.";
constexpr std::string_view kFileLock = "FileSystemBasedLockProvider";
constexpr std::string_view kStorage = "StorageBasedLockProvider";
constexpr std::string_view kZooKeeper = "ZookeeperBasedLockProvider";
constexpr std::string_view kZooKeeperByPath = "ZookeeperBasedImplicitBasePathLockProvider";
constexpr std::string_view kDynamoDb = "DynamoDBBasedLockProvider";
constexpr std::string_view kDynamoDbByPath = "DynamoDBBasedImplicitPartitionKeyLockProvider";
constexpr std::string_view kMetastore = "HiveMetastoreBasedLockProvider";

// What Hudi sets when it configures the file lock by itself.
constexpr minutes kAutomaticExpiry{1};
constexpr seconds kShortestItemLease{5};
// More than any table needs, and small enough to multiply.
constexpr int64_t kLargestTerm = 1'000'000'000;

// Java's seed is an int, which is widened with its sign.
std::string hash_of_path(std::string_view path) {
  constexpr uint64_t kSeed = 0xffff'ffff'daba'daba;
  return formatted("{:016X}", static_cast<uint64_t>(XXH64(path.data(), path.size(), kSeed)));
}

class TermsReader {
 public:
  TermsReader(const Properties& properties, const std::string& location, LockUsers users)
      : properties_(properties),
        location_(location),
        with_java_(users == LockUsers::with_java),
        wait_(number("wait_time_ms", 60'000, 0)) {}

  std::vector<LockTerms> read() const {
    const std::string named = text("provider");
    std::string provider = named.substr(named.rfind('.') + 1);
    // That is Hudi's default provider.
    if (named.empty() && !text("zookeeper.url").empty()) provider = kZooKeeper;

    if (provider == kZooKeeper)
      return {node(required("zookeeper.base_path"), key("zookeeper.lock_key"))};
    if (provider == kDynamoDb) return {item(key("dynamodb.partition_key"))};
    if (provider == kMetastore) return {metastore_table()};
    if (provider == kZooKeeperByPath || provider == kDynamoDbByPath) {
      std::vector<LockTerms> locks;
      for (const std::string& path : spellings()) {
        const std::string hash = hash_of_path(path);
        locks.push_back(provider == kDynamoDbByPath ? item(hash)
                                                    : node("/tmp/" + hash, "lock_key"));
      }
      return locks;
    }
    if (!named.empty() && provider != kFileLock && provider != kStorage) {
      fail(ErrorKind::unsupported, "the lock provider {} is not supported", named);
    }
    const bool uses_files = is_local(location_) || !text("filesystem.path").empty();
    if (provider == (uses_files ? kStorage : kFileLock)) {
      fail(ErrorKind::unsupported, "it cannot be written: its lock provider, {}, needs {}",
           provider, uses_files ? "a bucket, and no lock directory" : "a local disk");
    }
    return uses_files ? files() : std::vector{object()};
  }

 private:
  std::string text(std::string_view name) const {
    return text_property(properties_, formatted("{}{}", kPrefix, name), "");
  }

  std::string required(std::string_view name) const {
    std::string value = text(name);
    if (value.empty()) fail(ErrorKind::invalid, "its lock needs the property {}{}", kPrefix, name);
    return value;
  }

  int64_t number(std::string_view name, int64_t fallback, int64_t minimum) const {
    return std::min(
        integer_property(properties_, formatted("{}{}", kPrefix, name), fallback, minimum),
        kLargestTerm);
  }

  // By default, the table's name.
  std::string key(std::string_view name) const {
    const std::string value = text(name);
    return value.empty() ? text_property(properties_, kNameKey, file_name_of(location_)) : value;
  }

  // Java hashes the path as its job spells it.
  std::vector<std::string> spellings() const {
    std::vector<std::string> paths{location_};
    if (is_local(location_)) {
      const std::string bare(strip_authority(location_));
      paths = {bare, "file:" + bare, "file://" + bare};
    } else if (scheme_of(location_) == "s3a") {
      paths.front().erase(2, 1);
    }
    if (!with_java_) return {paths.front()};
    for (size_t i = 0, count = paths.size(); i < count; ++i) paths.push_back(paths[i] + "/");
    return paths;
  }

  std::vector<LockTerms> files() const {
    const auto file = [&](const std::string& path, milliseconds expiry) {
      return LockTerms{.name = path, .lease = expiry, .wait = wait_};
    };
    const minutes expiry(number("filesystem.expire", 0, 0));
    const std::string directory = text("filesystem.path");
    if (!directory.empty() && !with_java_) {
      fail(ErrorKind::unsupported, "only a Hudi table may have {}filesystem.path", kPrefix);
    }
    if (!directory.empty()) return {file(join_path(directory, "lock"), expiry)};
    if (!with_java_) return {file(join_path(location_, "_lock"), expiry)};
    // The provider's default and Hudi's automatic configuration name different places.
    return {file(meta_path(location_, "lock"), expiry),
            file(meta_path(location_, ".aux/lock"), kAutomaticExpiry)};
  }

  LockTerms object() const {
    return {.provider = LockProvider::storage,
            .name = with_java_ ? meta_path(location_, ".locks/table_lock.json")
                               : join_path(location_, "_lock.json"),
            .lease = seconds(number("storage.validity.timeout.secs", 300, 10)),
            .wait = wait_};
  }

  LockTerms node(const std::string& base_path, const std::string& lock_key) const {
    if (!base_path.starts_with('/')) {
      fail(ErrorKind::invalid, "{}zookeeper.base_path must begin with a slash", kPrefix);
    }
    // The servers may be followed by a node that all paths are under.
    const std::string url = required("zookeeper.url");
    const size_t root = std::min(url.find('/'), url.size());
    std::vector<std::string> parts =
        split(formatted("{}{}/{}", url.substr(root), base_path, lock_key), '/');
    std::erase(parts, "");
    return {.provider = LockProvider::zookeeper,
            .name = "/" + join(parts, "/"),
            .address = url.substr(0, root),
            .lease = milliseconds(number("zookeeper.session_timeout_ms", 60'000, 1)),
            .wait = wait_,
            .connect_timeout = milliseconds(number("zookeeper.connection_timeout_ms", 15'000, 1))};
  }

  // The region has no default: a guess that differed from Java's would be another lock.
  LockTerms item(const std::string& partition_key) const {
    return {.provider = LockProvider::dynamodb,
            .name = partition_key,
            .container = required("dynamodb.table"),
            .address = text("dynamodb.endpoint_url"),
            .region = required("dynamodb.region"),
            .lease = std::max<milliseconds>(wait_, kShortestItemLease),
            .wait = wait_};
  }

  LockTerms metastore_table() const {
    return {.provider = LockProvider::metastore,
            .name = to_lower(required("hivemetastore.table")),
            .container = to_lower(required("hivemetastore.database")),
            .address = text("hivemetastore.uris"),
            .wait = wait_};
  }

  const Properties& properties_;
  const std::string& location_;
  bool with_java_;
  milliseconds wait_;
};

}  // namespace

std::vector<LockTerms> lock_terms(const Properties& properties, const std::string& location,
                                  LockUsers users) {
  return TermsReader(properties, location, users).read();
}

}  // namespace limno::hudi
