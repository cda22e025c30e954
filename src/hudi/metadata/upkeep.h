#pragma once

#include <string>
#include <vector>

#include "hudi/table_lock.h"

// The metadata table's own services. Hudi reads a log of it only while that log's instant is in an
// active timeline, so neither timeline may be archived past its last compaction.
namespace limno::hudi::metadata {

// As far as this process has seen the metadata table.
bool is_compaction_due(const TableState& table);

// Merges each file group's logs into a base file, and deletes what was superseded before the
// commits that the table retains. It does nothing while a pending write is in the way.
void compact(const TableLock& lock, const TableState& table);

// The first of the table's instants that must stay active until the next compaction; empty if none.
std::string first_uncompacted(const TableState& table);

// Archives as far as the table itself has, and deletes what no log needs of the archive. The caller
// holds the lock.
void archive(const TableState& table, const std::string& last_archived);

}  // namespace limno::hudi::metadata
