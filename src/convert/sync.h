#pragma once

#include <string>

#include "convert/convert.h"
#include "convert/family.h"
#include "convert/table_files.h"

namespace limno::convert {

// Makes the family's target show its owner's latest rows, in one commit, and checks that it does.
// Returns the state of the owner's files.
std::string sync(const Runtime& runtime, QueryEngine& engine, const Family& family, bool dry_run,
                 Outcome& outcome);

// Refuses a mirror that has files or masks that no conversion gave it: they may be someone's rows.
void check_untouched(const Member& mirror, const std::optional<MirrorRole>& role,
                     const TableFiles& files);

// Pins every file that some version of the table uses, in place of its earlier pins.
void renew_pins(const Member& mirror, MirrorTarget& table);

std::string new_mirror_id();

}  // namespace limno::convert
