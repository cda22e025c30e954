#include "catalog/locks/queued_table.h"

#include <utility>

#include "base/error_context.h"
#include "base/text.h"
#include "catalog/forwarding_table.h"
#include "hudi/hudi_table.h"
#include "hudi/lock_providers.h"
#include "hudi/lock_terms.h"

namespace limno::locks {

struct Turn {
  std::unique_ptr<HeldLock> lock;
};

namespace {

class QueuedTable final : public ForwardingTable {
 public:
  QueuedTable(const Runtime& runtime, TableName listed_as, std::shared_ptr<TableFormat> table)
      : ForwardingTable(std::move(table)), runtime_(runtime), listed_as_(std::move(listed_as)) {}

  std::unique_ptr<PendingWrite> begin_write(Operation operation,
                                            const std::string& branch) override {
    return std::make_unique<SurroundedWrite>(ForwardingTable::begin_write(operation, branch),
                                             std::bind_front(&QueuedTable::commit, this));
  }

  // Null if the table no longer names a lock.
  std::shared_ptr<Turn> take() const {
    const TableDefinition now = definition();
    if (!now.properties.contains(kLockProviderKey)) return nullptr;
    return concerning(name(), [&] {
      const LockTerms terms =
          hudi::lock_terms(now.properties, now.location, hudi::LockUsers::only_limno).front();
      if (terms.provider == LockProvider::metastore &&
          terms.container == to_lower(join(listed_as_.space, ".")) &&
          terms.name == to_lower(listed_as_.name)) {
        fail(ErrorKind::invalid,
             "a commit through the Hive Metastore takes the lock on {}.{} itself; give "
             "hoodie.write.lock.hivemetastore.table another name",
             terms.container, terms.name);
      }
      return std::make_shared<Turn>(
          Turn{hudi::take_lock(runtime_, snapshot({})->info().store, terms)});
    });
  }

  void use(const std::shared_ptr<Turn>& turn) { turn_ = turn; }

 private:
  bool commit(const std::function<bool()>& attempt) const {
    std::shared_ptr<Turn> turn = turn_.lock();
    if (turn) {
      concerning(name(), [&] {
        if (!turn->lock->is_held()) fail_lock_lost();
      });
    } else {
      turn = take();
    }
    return attempt();
  }

  const Runtime& runtime_;
  TableName listed_as_;
  std::weak_ptr<Turn> turn_;
};

bool names_lock(const TableFormat& table) {
  try {
    return table.definition().properties.contains(kLockProviderKey);
  } catch (const Error&) {
    // A table that cannot be described may still be read, and no commit depends on the lock.
    return false;
  }
}

}  // namespace

std::shared_ptr<TableFormat> queued(const Runtime& runtime, const TableName& name,
                                    std::shared_ptr<TableFormat> table) {
  if (table->format_name() == hudi::format().name() || !names_lock(*table)) return table;
  return std::make_shared<QueuedTable>(runtime, name, std::move(table));
}

std::shared_ptr<Turn> take_turn(TableFormat& table) {
  const auto* queue = dynamic_cast<const QueuedTable*>(&table);
  return queue != nullptr ? queue->take() : nullptr;
}

void use_turn(TableFormat& table, const std::shared_ptr<Turn>& turn) {
  if (auto* queue = dynamic_cast<QueuedTable*>(&table)) queue->use(turn);
}

}  // namespace limno::locks
