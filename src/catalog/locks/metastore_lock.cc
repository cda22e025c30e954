#include <algorithm>
#include <utility>

#include "base/text.h"
#include "catalog/hive/table_lock.h"
#include "catalog/locks/services.h"

namespace limno::locks {
namespace {

std::vector<std::string> uris_in(std::string_view list) {
  std::vector<std::string> uris = split(list, ',');
  for (std::string& uri : uris) {
    uri = to_lower(trim(uri));
    if (uri.ends_with('/')) uri.pop_back();
  }
  return uris;
}

// A metastore that is one of the user's catalogs is reached as that is, with its TLS and its user.
CatalogSettings metastore_settings(const Runtime& runtime, const std::string& address,
                                   const Config& config) {
  const std::vector<std::string> named = uris_in(address);
  std::vector<CatalogSettings> found;
  for (const auto& [name, settings] : config.catalogs) {
    if (!equal_ignoring_case(text_property(settings, "type", ""), "hive")) continue;
    const std::vector<std::string> own = uris_in(text_property(settings, "uri", ""));
    if (address.empty() || std::ranges::find_first_of(own, named) != own.end()) {
      found.push_back({&runtime, name, settings});
    }
  }
  if (address.empty() && found.size() != 1) {
    fail(ErrorKind::invalid,
         "its lock needs the property hoodie.write.lock.hivemetastore.uris, unless limno.toml has "
         "exactly one catalog of the type hive");
  }
  return found.empty() ? CatalogSettings{&runtime, "", {{"uri", address}}} : found.front();
}

class MetastoreLock final : public HeldLock {
 public:
  MetastoreLock(CatalogSettings settings, const LockTerms& terms)
      : client_(std::move(settings)),
        lock_(client_, terms.container, terms.name,
              terms.wait.value_or(std::chrono::milliseconds(0)), [&](const std::string& holder) {
                fail_locked(formatted("{}.{} in the Hive Metastore", terms.container, terms.name),
                            holder);
              }) {}

  bool is_held() override { return lock_.is_held(); }
  void leave() override { lock_.leave_to_expire(); }

 private:
  hive::Client client_;
  hive::TableLock lock_;
};

}  // namespace

std::unique_ptr<HeldLock> metastore_lock(const Runtime& runtime, const LockTerms& terms,
                                         const Config& config) {
  return std::make_unique<MetastoreLock>(metastore_settings(runtime, terms.address, config), terms);
}

}  // namespace limno::locks
