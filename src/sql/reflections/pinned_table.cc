#include "sql/reflections/pinned_table.h"

#include <map>
#include <mutex>

#include "base/ids.h"

namespace limno::sql {
namespace {

constexpr const char* kPinnedFormat = "pinned";

struct Pins {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<TableFormat>> tables;
};

Pins& pins() {
  static auto* const shared = new Pins;  // never destroyed, as a thread may outlive main()
  return *shared;
}

}  // namespace

PinnedTable::PinnedTable(std::shared_ptr<TableFormat> table)
    : table_(std::move(table)), address_{.path = random_uuid(), .format = kPinnedFormat} {
  const std::scoped_lock lock(pins().mutex);
  pins().tables.emplace(address_.path, table_);
}

PinnedTable::~PinnedTable() {
  const std::scoped_lock lock(pins().mutex);
  pins().tables.erase(address_.path);
}

std::shared_ptr<TableFormat> PinnedTable::find(const TableAddress& address) {
  if (address.format != kPinnedFormat) return nullptr;
  const std::scoped_lock lock(pins().mutex);
  const auto found = pins().tables.find(address.path);
  return found == pins().tables.end() ? nullptr : found->second;
}

std::string PinnedTable::sql_name(const AsOf& as_of) const {
  return to_duckdb_name({.address = address_, .as_of = as_of});
}

}  // namespace limno::sql
