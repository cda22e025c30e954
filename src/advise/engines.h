#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

// What other engines can do with each kind of table, by their own documentation. docs/advise.md
// names the pages. What those do not promise counts as impossible.
namespace limno::advise {

// Each includes those before it.
enum class Access : uint8_t { none, read, append, change };

enum class TableKind : uint8_t {
  iceberg_2_rewritten,
  iceberg_2_delete_files,
  iceberg_3,
  delta_rewritten,
  delta_vectors,
  hudi_rewritten,
  hudi_logs,
};

struct Support {
  Access access = Access::change;
  std::string_view limit;  // why it can do no more; follows the engine's title
};

struct Engine {
  std::string_view name;  // as flags spell it
  std::string_view title;
  std::array<Support, 7> kinds;  // by TableKind
  bool writes_clustered_delta = false;

  const Support& support(TableKind kind) const { return kinds.at(static_cast<size_t>(kind)); }
};

std::span<const Engine> engines();

}  // namespace limno::advise
