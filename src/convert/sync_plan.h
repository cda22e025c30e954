#pragma once

#include <set>
#include <string>
#include <vector>

#include "convert/family.h"
#include "convert/file_fit.h"

namespace limno::convert {

// The way of one of the owner's files into the mirror.
struct Step {
  enum class Kind : uint8_t {
    none,     // the mirror has it, and that was checked
    check,    // the mirror has it
    mask,     // the mirror has it, with another mask
    share,    // the mirror lists it or, if it needs its own files, a link or a copy
    rewrite,  // its live rows go into new files
  };

  const LiveFile* file = nullptr;
  Kind kind = Kind::none;
  Fit fit;
  // Tell this file from one that took its place; and the same with its mask and both layouts.
  Digest identity = 0;
  Digest version = 0;
  // Its files in the mirror, which stay.
  std::vector<const LiveFile*> held;

  // A UUID, with which the names of the files that are made from it start.
  std::string key() const;
};

struct SyncPlan {
  MirrorLayout layout;
  // The owner's, with the mirror's types.
  std::vector<Field> columns;
  std::vector<Step> steps;
  std::vector<const LiveFile*> removed;  // of the mirror
};

// Changes nothing. `verified` has the digests of the steps that led to the mirror's present state.
// Both lists of files must outlive the result.
SyncPlan plan_sync(const Runtime& runtime, MirrorShape shape, const TableFiles& owner,
                   const TableFiles& mirror, const MirrorRole& role,
                   const std::set<Digest>& verified, MirrorTarget& target);

// A mirror's file goes by the key that it was made under, or else by its name.
std::string label_of(const LiveFile& file, const MirrorRole& role);

}  // namespace limno::convert
