#include "sql/reflections/pinned_table.h"

#include <map>
#include <mutex>

#include "base/ids.h"

namespace limno::sql {
namespace {

constexpr const char* kPinnedFormat = "pinned";

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<TableFormat>> tables;
};

Registry& registry() {
  static auto* const shared = new Registry;  // never destroyed, as a thread may outlive main()
  return *shared;
}

}  // namespace

PinnedTable::PinnedTable(std::shared_ptr<TableFormat> table)
    : table_(std::move(table)), address_{.path = random_uuid(), .format = kPinnedFormat} {
  const std::scoped_lock lock(registry().mutex);
  registry().tables.emplace(address_.path, table_);
}

PinnedTable::~PinnedTable() {
  const std::scoped_lock lock(registry().mutex);
  registry().tables.erase(address_.path);
}

std::shared_ptr<TableFormat> PinnedTable::find(const TableAddress& address) {
  if (address.format != kPinnedFormat) return nullptr;
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().tables.find(address.path);
  return found == registry().tables.end() ? nullptr : found->second;
}

std::string PinnedTable::sql_name(const AsOf& as_of) const {
  return to_duckdb_name({.address = address_, .as_of = as_of});
}

}  // namespace limno::sql
