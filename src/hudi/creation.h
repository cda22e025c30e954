#pragma once

#include "hudi/transaction.h"

// A table that is made with rows completes their commit first. hoodie.properties follows under the
// same lock, so that no engine finds the table without them.
namespace limno::hudi {

// The timeline of a table that has yet to be created; null if there is a table. The commit of a
// creator that died before its properties is pending again, and so will be rolled back.
TablePtr load_uncreated(const TableLock& lock, const TableDirectory& directory,
                        const TableConfig& config);

// These fail with `already_exists` if there is a table. `now` is from load_uncreated().
void create_table(const TableState& now);
void create_table(const TableLock& lock, const TableState& now, Transaction& transaction,
                  const Commit& commit);

[[noreturn]] void fail_created_meanwhile(const TableDirectory& directory);

}  // namespace limno::hudi
