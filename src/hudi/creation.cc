#include "hudi/creation.h"

namespace limno::hudi {
namespace {

// A creator removes its markers last. Any other commit is of a table that has lost its properties.
bool is_unfinished_creation(const TableState& table) {
  if (table.commits().size() != 1) return false;
  const Instant& first = table.commits().front();
  return first.commit->stats.empty() || has_markers(table, first.time);
}

}  // namespace

TablePtr load_uncreated(const TableLock& lock, const TableDirectory& directory,
                        const TableConfig& config) {
  if (has_config(*directory.store, directory.location)) return nullptr;
  TablePtr table = TableState::load_as(directory, config);
  if (!is_unfinished_creation(*table)) return table;
  const Instant& first = table->commits().front();
  if (!has_failed(*table, first, &lock)) {
    fail(ErrorKind::conflict, "another writer is creating a table at {}; nothing was committed",
         directory.location);
  }
  lock.confirm_held();
  directory.store->remove(table->timeline_path(first.completed_file));
  return TableState::load_as(directory, config);
}

void create_table(const TableState& now) {
  if (!create_config(now.directory(), now.config())) fail_created_meanwhile(now.directory());
}

void create_table(const TableLock& lock, const TableState& now, Transaction& transaction,
                  const Commit& commit) {
  transaction.complete(lock, now, commit, [&] {
    lock.confirm_held();
    create_table(now);
  });
}

void fail_created_meanwhile(const TableDirectory& directory) {
  fail(ErrorKind::already_exists, "a table was created at {} meanwhile", directory.location);
}

}  // namespace limno::hudi
