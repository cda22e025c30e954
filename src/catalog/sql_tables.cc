// SqlCatalog's tables.

#include "base/text.h"
#include "catalog/adoption.h"
#include "catalog/catalog_names.h"
#include "catalog/database_in_use.h"
#include "catalog/first_commit.h"
#include "catalog/history_rows.h"
#include "catalog/listed_directories.h"
#include "catalog/main_rows.h"
#include "catalog/sql_catalog.h"
#include "catalog/table_directory.h"
#include "catalog/table_slot.h"
#include "catalog/unchangeable_table.h"
#include "iceberg/locations.h"
#include "storage/url_spelling.h"

namespace limno {
namespace {

using Access = CatalogRows::Access;
using Store = std::shared_ptr<ObjectStore>;

// A name, on the reference that it means.
struct Target {
  CatalogDatabase database;
  TableName name;
};

// The name stays whole if a table has it, or if what follows its @ is no reference.
Target target_of(CatalogDatabase database, const TableName& name) {
  const size_t at = name.name.rfind('@');
  if (at == std::string::npos || at + 1 == name.name.size()) return {std::move(database), name};
  const std::string reference = name.name.substr(at + 1);
  CatalogDatabase main = database;
  main.reference.clear();
  {
    CatalogRows rows(main, Access::read);
    if (!rows.history().find_reference(reference) || find_entry(rows, name)) {
      return {std::move(database), name};
    }
  }
  database.reference = reference;
  return {std::move(database), {name.space, name.name.substr(0, at)}};
}

// A mistyped reference must not make a table on another.
void check_new_name(const Target& target) {
  if (const size_t at = target.name.name.rfind('@'); at != std::string::npos) {
    fail(ErrorKind::not_found, "cannot call a table {}: the catalog {} has no branch or tag '{}'",
         target.name.name, target.database.name, target.name.name.substr(at + 1));
  }
}

struct Listed {
  CatalogEntry entry;
  formats::Slot slot;  // of an Iceberg table
};

// The transaction ends here, so that no lock is held while the table's files are read.
std::optional<Listed> find_listed(const Target& target, const Store& store,
                                  const SlotOptions& options) {
  CatalogRows rows(target.database, Access::read);
  const std::optional<CatalogEntry> entry = find_entry(rows, target.name);
  if (!entry) return std::nullopt;
  refuse_view(target.database, *entry);
  if (!entry->format.empty()) return Listed{.entry = *entry};
  return Listed{.entry = *entry, .slot = slot_of(rows, target.database, store, *entry, options)};
}

listed::Table in_directory(const CatalogDatabase& database, const Store& store,
                           const CatalogEntry& table) {
  return {.directory = {.runtime = database.runtime,
                        .store = store,
                        .location = table.directory,
                        .table_name = full_name(database, table)},
          .format = table.format};
}

listed::Naming naming_of(const CatalogDatabase& database, const CatalogEntry& table) {
  const auto check_free = [database, table] {
    CatalogRows rows(database, Access::read);
    if (const auto taken = find_entry(rows, {split(table.space, '.'), table.name})) {
      fail_taken(database, *taken);
    }
    check_location_is_free(rows, database, table, table.directory);
  };
  const auto add = [database, table](const TableFormat& /*created*/) {
    CatalogRows rows(database, Access::write);
    add_entry(rows, database, table, table.directory);
    rows.commit();
  };
  return {.check_free = check_free, .add = add};
}

// What the catalog says of a table that is about to be created or replaced.
struct Staged {
  CatalogEntry table;
  bool exists = false;
};

Staged plan_staging(const Target& target, std::string_view format, const std::string& location,
                    CreateMode mode) {
  const auto& [database, name] = target;
  CatalogRows rows(database, Access::read);
  rows.check_writable();
  const std::optional<CatalogEntry> existing = find_entry(rows, name);
  if (existing && (mode == CreateMode::create || existing->is_view))
    fail_taken(database, *existing);
  if (!existing) check_new_name(target);
  CatalogEntry table =
      existing
          ? *existing
          : CatalogEntry{.space = dotted(established_spelling(all_namespaces(rows), name.space)),
                         .name = name.name};
  const DirectoryFormat* directory = formats::directory_format(format, full_name(database, table));
  table.format = directory != nullptr ? directory->name() : "";
  if (existing && existing->format != table.format) {
    fail(ErrorKind::invalid, "cannot replace {} with a table of another format; drop it first",
         full_name(database, table));
  }
  check_versioned(database, table);
  if (!location.empty()) check_location_is_free(rows, database, table, location);
  return {.table = std::move(table), .exists = existing.has_value()};
}

// A client of `limno serve` can ask for credentials for any directory that is still empty.
bool may_be_vended(const CatalogDatabase& database) {
  return is_bucket_url(database.warehouse) &&
         !CatalogRows(database, Access::read).sql().columns_of("limno_server_version").empty();
}

// `given` is the statement's, and may be empty.
std::string location_of_new(const CatalogDatabase& database, ObjectStore& store,
                            const CatalogEntry& table, const std::string& given) {
  if (given.empty() && database.warehouse.empty()) {
    fail(ErrorKind::invalid, "{} needs a LOCATION, since its catalog lacks the setting warehouse",
         full_name(database, table));
  }
  if (given.empty()) {
    const TableName name{split(table.space, '.'), table.name};
    return may_be_vended(database) ? random_table_directory(database.warehouse, name)
                                   : fresh_table_directory(store, database.warehouse, name);
  }
  formats::check_room(store, given, full_name(database, table));
  return given;
}

}  // namespace

std::shared_ptr<TableFormat> SqlCatalog::find_table(const TableName& name) {
  const Target target = target_of(database_->get(), name);
  const std::optional<Listed> found = find_listed(target, store_, {.is_fresh = true});
  if (!found) return nullptr;
  if (found->entry.format.empty()) return formats::open(found->slot);
  auto table = listed::open(in_directory(target.database, store_, found->entry));
  if (target.database.is_on_main()) return table;
  return unchangeable(std::move(table),
                      std::bind_front(check_versioned, target.database, found->entry));
}

std::shared_ptr<TableFormat> SqlCatalog::stage_table(const TableName& name, std::string_view format,
                                                     const TableDefinition& definition,
                                                     CreateMode mode) {
  const Target target = target_of(database_->get(), name);
  const CatalogDatabase& database = target.database;
  check_table_name(target.name);
  TableDefinition located = definition;
  if (!located.location.empty()) located.location = iceberg::real_location(located.location);
  Staged plan = plan_staging(target, format, located.location, mode);
  CatalogEntry& table = plan.table;
  if (plan.exists && !table.format.empty()) {
    return listed::stage_replacement(in_directory(database, store_, table), located);
  }
  const std::string location =
      plan.exists ? located.location : location_of_new(database, *store_, table, located.location);
  if (!table.format.empty()) {
    table.directory = location;
    return listed::stage_new(in_directory(database, store_, table), located,
                             naming_of(database, table));
  }

  std::optional<CatalogRows> rows(std::in_place, database, Access::read);
  const formats::Slot slot = slot_of(*rows, database, store_, table, {.new_location = location});
  rows.reset();
  if (const auto old = plan.exists && !location.empty() ? formats::open(slot) : nullptr;
      old &&
      !iceberg::is_same_location(iceberg::real_location(old->definition().location), location)) {
    formats::check_room(*store_, location, old->name());
  }
  std::shared_ptr<TableFormat> staged = formats::stage(slot, located, location, mode);
  if (plan.exists && staged->definition().location.empty()) {
    fail(ErrorKind::conflict, "{} was dropped while it was being replaced", staged->name());
  }
  if (plan.exists) return staged;
  const auto check = [store = store_, location, own = std::string(staged->format_name())] {
    formats::check_no_other_format(*store, location, own);
  };
  return with_first_commit(std::move(staged), {.location = location, .check = check});
}

void SqlCatalog::register_table(const TableName& name, std::string_view format,
                                const std::string& location) {
  const Target target = target_of(database_->get(), name);
  const CatalogDatabase& database = target.database;
  check_table_name(target.name);
  CatalogEntry table = plan_staging(target, "", "", CreateMode::create).table;
  const Adopted adopted = find_adopted(*database.runtime, store_, format, location);
  table.metadata_location = adopted.metadata_file;
  if (adopted.metadata_file.empty()) {
    table.format = adopted.format;
    table.directory = adopted.location;
  }

  CatalogRows rows(database, Access::write);
  if (const auto taken = find_entry(rows, target.name)) fail_taken(database, *taken);
  check_location_is_free(rows, database, table, adopted.location);
  // Another reference may have it: that is how a table that was dropped comes back.
  if (database.is_on_main() && table.format.empty()) {
    if (const auto owner = rows.main().owner_of(std::string(parent_of(adopted.metadata_file)))) {
      fail_owned(adopted.location, *owner);
    }
  }
  record_namespace(rows, split(table.space, '.'));
  rows.add_table(table);
  rows.commit();
}

bool SqlCatalog::drop_table(const TableName& name, bool purge) {
  const Target target = target_of(database_->get(), name);
  const CatalogDatabase& database = target.database;
  // Another round is needed only if someone else has committed to the table meanwhile.
  while (const auto found = find_listed(target, store_, {.may_purge = purge})) {
    database.runtime->check_cancelled();
    const auto drop = [&] { return unlist(database, found->entry); };
    const auto drop_with_files = [&] {
      return found->entry.format.empty()
                 ? formats::purge(found->slot, drop)
                 : listed::purge(in_directory(database, store_, found->entry), drop);
    };
    if (purge ? drop_with_files() : drop()) return true;
  }
  return false;
}

void SqlCatalog::rename_table(const TableName& from, const TableName& to) {
  const Target source = target_of(database_->get(), from);
  const CatalogDatabase& database = source.database;
  const Target target = target_of(database, to);
  check_table_name(target.name);
  check_new_name(target);
  if (target.database.reference != database.reference &&
      !(target.database.is_on_main() && database.is_on_main())) {
    fail(ErrorKind::invalid, "cannot rename {} to {}: a table stays on its branch", from.name,
         to.name);
  }
  while (find_listed(source, store_, {})) {
    database.runtime->check_cancelled();
    CatalogRows rows(database, Access::write);
    const std::optional<CatalogEntry> table = find_entry(rows, source.name);
    if (!table) break;
    const Namespace space = established_spelling(all_namespaces(rows), to.space);
    const std::string& name = target.name.name;
    if (const std::optional<CatalogEntry> taken = find_entry(rows, {space, name})) {
      const bool changes_case_only =
          taken->space == table->space && taken->name == table->name && name != table->name;
      if (!changes_case_only) fail_taken(database, *taken);
    }
    record_namespace(rows, split(table->space, '.'));
    record_namespace(rows, space);
    if (rows.rename_table(*table, dotted(space), name)) return rows.commit();
  }
  fail(ErrorKind::not_found, "there is no table {}",
       full_name(database, {.space = dotted(from.space), .name = source.name.name}));
}

}  // namespace limno
