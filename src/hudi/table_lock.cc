#include "hudi/table_lock.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "hudi/lock_providers.h"
#include "hudi/lock_terms.h"
#include "hudi/metadata/definitions.h"
#include "model/mirror_role.h"
#include "storage/directories.h"
#include "storage/requests.h"

namespace limno::hudi {
namespace {

[[noreturn]] void refuse_lock(std::string_view reason) {
  fail(ErrorKind::unsupported, "it cannot be written: {}", reason);
}

void check_files(const TableDirectory& table) {
  const std::string index = meta_path(table.location, ".bucket_index");
  if (table.store->list_directories(index).empty()) return;
  bool has_files = false;
  table.store->list(index, Listing::recursive, [&](const ObjectInfo&) { has_files = true; });
  if (has_files) refuse_lock("consistent hashing and buckets by partition are not supported");
}

void check_state(const TableState& table) {
  const Properties& properties = table.config().properties;
  metadata::check_indexes(table);
  // A former owner must stay as it is. Conversion and upkeep change a mirror that never was one.
  if (table.config().has_meta_fields) {
    refuse_if_mirror(properties, "hudi");
  } else if (!mirror_role(properties)) {
    refuse_lock("hoodie.populate.meta.fields is false");
  }
  if (boolean_property(properties, "hoodie.table.cdc.enabled", false)) {
    refuse_lock("change data capture (hoodie.table.cdc.enabled) is not supported");
  }
  if (choice_property(properties, "hoodie.table.base.file.format", {"parquet", "orc"}) == "orc") {
    refuse_lock("its base files are ORC");
  }
  for (const Instant& instant : table.instants()) {
    if (instant.is_pending() && instant.action == "restore") {
      refuse_lock(formatted("the restore {} has not finished", instant.time));
    }
  }
}

std::vector<LockTerms> terms_of(const TableConfig& config, const TableDirectory& directory) {
  return lock_terms(config.properties, directory.location, LockUsers::with_java);
}

}  // namespace

void check_writable(const TableState& table) {
  check_state(table);
  check_files(table.directory());
}

TableLock::TableLock(const TableState& table) : directory_(table.directory()) {
  take(terms_of(table.config(), directory_));
}

void TableLock::take(std::vector<LockTerms> terms) const {
  held_.clear();
  terms_ = std::move(terms);
  for (const LockTerms& one : terms_) {
    held_.push_back(take_lock(*directory_.runtime, directory_.store, one));
  }
}

void TableLock::check_held() const {
  if (!std::ranges::all_of(held_, &HeldLock::is_valid)) fail_lock_lost();
}

void TableLock::confirm_held() const {
  if (!std::ranges::all_of(held_, &HeldLock::is_held)) fail_lock_lost();
}

TablePtr TableLock::reload(const TableState& table) const {
  TablePtr now;
  overlap_requests(directory_.location,
                   {[&] { now = hudi::reload(table); }, [&] { check_files(directory_); }});
  check_state(*now);
  if (std::vector<LockTerms> named = terms_of(now->config(), directory_); named != terms_) {
    take(std::move(named));
    return reload(table);
  }
  check_held();
  return now;
}

void TableLock::check_successor(const TableConfig& next) const {
  LockTerms terms = terms_of(next, directory_).front();
  if (terms == terms_.front()) return;
  terms.wait.reset();
  try {
    take_lock(*directory_.runtime, directory_.store, terms);
  } catch (const Error& error) {
    // Its holder may be this very writer.
    if (error.kind() != ErrorKind::conflict) throw;
  }
}

bool TableLock::store_has_passed(int64_t millis) const {
  if (is_local(directory_.location)) return true;
  std::string fresh = terms_.front().name;
  if (terms_.front().provider != LockProvider::storage) {
    fresh = meta_path(directory_.location, ".temp/.keep");
    directory_.store->replace(fresh, "");
  }
  const auto written = directory_.store->stat(fresh);
  return written && written->modified_millis > millis;
}

void TableLock::leave() const {
  for (const auto& lock : held_) lock->leave();
}

}  // namespace limno::hudi
