#pragma once

#include "convert/convert.h"
#include "convert/family.h"

// A format whose mirror needs a directory to itself can only own files that it wrote: Hudi changes
// rows by the keys that it stores with them.
namespace limno::convert {

// Changes nothing. Refuses what the format lacks, and fills in what the next function would do.
void plan_separate_owner(const Runtime& runtime, const Family& family, Outcome& outcome);

// Makes the family's target, in place of any mirror, an ordinary table with the owner's rows. After
// a failure other than `unknown_outcome` there is no such table.
void write_separate_owner(const Runtime& runtime, QueryEngine& engine, const Family& family,
                          Outcome& outcome);

}  // namespace limno::convert
