#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sql/backend.h"
#include "sql/reflections/definition.h"

namespace limno::sql {

// A reflection's table, held against its source's latest version.
struct ReflectionStatus {
  enum class State : uint8_t { fresh, stale, missing, damaged };

  State state = State::missing;
  std::string damage;
  std::optional<int64_t> source_version;
  std::optional<int64_t> rows;
};

// Both refuse a definition that does not fit the source, and a table that is not its reflection.
ReflectionStatus status_of(Backend& backend, const TableFormat& source,
                           const Reflection& reflection);
// Brings its table up to `source`, as that was opened, and creates it if need be. Unless `fully`,
// it reads only the rows that have been inserted, where nothing else has changed. Returns what it
// did, for people: nothing if there was nothing to do.
std::string refresh(Backend& backend, std::shared_ptr<TableFormat> source,
                    const Reflection& reflection, bool fully);

}  // namespace limno::sql
