#pragma once

#include "sql/backend.h"
#include "sql/reflections/definition.h"

namespace limno::sql {

// What a reflection comes to, for one schema of its source and the session's settings.
struct ReflectionShape {
  Schema schema;  // of its table
  // A digest of all that its rows follow from, but for the source's files: the source's id, the
  // columns that it reads, its expressions, and the settings that bear on those.
  std::string basis;
};

// An error if the definition does not fit the source.
ReflectionShape shape_of(Backend& backend, const Reflection& reflection,
                         const SnapshotInfo& source);

}  // namespace limno::sql
