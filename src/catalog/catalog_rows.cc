#include "catalog/catalog_rows.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/format.h"
#include "catalog/catalog_names.h"
#include "catalog/journal.h"
#include "iceberg/locations.h"
#include "storage/path.h"

namespace limno {
namespace {

using Parameters = SqlTransaction::Parameters;

// The layout knows an empty namespace only by its properties, so each has this one.
constexpr const char* kExistsProperty = "exists";

constexpr std::string_view kIsThatDirectory =
    " WHERE catalog_name = ? AND table_namespace = ? AND table_name = ? AND location IN (?, ?)";

ItemKey row_key(const CatalogEntry& table) {
  return {table.space, table.name};
}

Content content_at(const CatalogEntry& table, const std::string& location) {
  return {.type = std::string(table.is_view ? kViewType : kTableType), .value = location};
}

Content existing_namespace(Properties properties) {
  properties.insert_or_assign(kExistsProperty, "true");
  return {.type = std::string(kNamespaceType), .value = encode_properties(properties)};
}

}  // namespace

class CatalogRows::Impl {
 public:
  Impl(const CatalogDatabase& database, Access access)
      : database(database),
        sql(*database.runtime, database.pool, access),
        layout(open_layout(sql, database, access)),
        main(sql, database.stored_name, layout),
        history(sql, database, layout.has_history),
        reference(history.reference(database.reference)),
        journal(main, history, reference) {}

  // In `condition`, $1 is the catalog and `place` a metadata file or a directory as it is stored.
  // Iceberg's come first.
  std::vector<CatalogEntry> select(Origin origin, std::string_view condition,
                                   Parameters parameters) {
    std::string statement;
    for (const std::string& source : sources(origin)) {
      statement += formatted(
          "{}SELECT table_namespace, table_name, kind, place FROM ({}) AS entries "
          "WHERE catalog_name = $1 AND {}",
          statement.empty() ? "" : " UNION ALL ", source, condition);
    }
    if (statement.empty()) return {};
    std::vector<CatalogEntry> entries;
    for (auto& row : sql.query(statement, parameters)) entries.push_back(decode_entry(row));
    std::ranges::stable_partition(entries, [](const CatalogEntry& e) { return e.format.empty(); });
    return entries;
  }

  // A table in another format that main has gained does not hide a reference's own.
  std::vector<CatalogEntry> select(std::string_view condition, Parameters parameters) {
    std::vector<CatalogEntry> entries = select(reference.origin, condition, parameters);
    if (reference.is_main()) return entries;
    std::set<ItemKey> keys;
    std::vector<CatalogEntry> visible;
    for (CatalogEntry& entry : entries) {
      if (keys.insert(row_key(entry)).second) visible.push_back(std::move(entry));
    }
    return visible;
  }

  std::optional<CatalogEntry> entry_at(Origin origin, const std::string& location) {
    const std::string metadata = join_path(location, "metadata");
    for (CatalogEntry& entry : select(origin, "(place LIKE $2 OR place IN ($3, $4))",
                                      {database.stored_name, pattern_of_files_in(metadata),
                                       location, relative_location(location)})) {
      if (entry.directory == location || iceberg::is_inside(entry.metadata_location, metadata)) {
        return std::move(entry);
      }
    }
    return std::nullopt;
  }

  // As a database that moves with the warehouse stores it, so that a copy has tables of its own.
  std::string relative_location(const std::string& directory) const {
    const std::string prefix = join_path(database.warehouse, "");
    const bool is_inside = directory.starts_with(prefix);
    return is_inside ? "./" + directory.substr(prefix.size()) : directory;
  }

  const CatalogDatabase& database;
  SqlTransaction sql;
  CatalogLayout layout;
  MainRows main;
  HistoryRows history;
  Reference reference;
  Journal journal;

 private:
  std::vector<std::string> sources(Origin origin) const {
    constexpr std::string_view kNames = "SELECT catalog_name, table_namespace, table_name";
    std::vector<std::string> found;
    if (origin != kMainOrigin) {
      found.push_back(
          formatted("{}, type AS kind, value AS place FROM limno_items WHERE origin = {} AND "
                    "table_name <> ''",
                    kNames, origin));
    } else if (layout.has_entries) {
      found.push_back(formatted("{}, {} AS kind, metadata_location AS place FROM iceberg_tables",
                                kNames, main.type_column()));
    }
    if (layout.lists_directories) {
      found.push_back(formatted("{}, format AS kind, location AS place FROM limno_tables", kNames));
    }
    return found;
  }

  CatalogEntry decode_entry(std::vector<std::string>& row) const {
    CatalogEntry entry{.space = std::move(row[0]), .name = std::move(row[1])};
    if (row[2] == kTableType || row[2] == kViewType) {
      entry.is_view = row[2] == kViewType;
      entry.metadata_location = std::move(row[3]);
    } else {
      entry.format = std::move(row[2]);
      entry.directory =
          row[3].starts_with("./") ? join_path(database.warehouse, row[3].substr(2)) : row[3];
    }
    return entry;
  }
};

CatalogRows::CatalogRows(const CatalogDatabase& database, Access access)
    : impl_(std::make_unique<Impl>(database, access)) {}

CatalogRows::~CatalogRows() = default;

void CatalogRows::commit() {
  impl_->journal.write(impl_->database.author);
  impl_->sql.commit();
}

SqlTransaction& CatalogRows::sql() {
  return impl_->sql;
}

MainRows& CatalogRows::main() {
  return impl_->main;
}

HistoryRows& CatalogRows::history() {
  return impl_->history;
}

const Reference& CatalogRows::reference() const {
  return impl_->reference;
}

bool CatalogRows::is_on_tag() const {
  return impl_->reference.kind == ReferenceKind::tag;
}

void CatalogRows::check_writable() const {
  if (is_on_tag()) {
    fail(ErrorKind::unsupported, "{} is a tag of the catalog {}, and tags are read-only",
         impl_->reference.name, impl_->database.name);
  }
}

std::vector<std::string> CatalogRows::namespaces() {
  std::vector<std::string> sources;
  if (!impl_->reference.is_main()) {
    sources.push_back(formatted("table_namespace FROM limno_items WHERE origin = {} AND",
                                impl_->reference.origin));
  } else if (impl_->layout.has_entries) {
    sources = {"table_namespace FROM iceberg_tables WHERE",
               "namespace FROM iceberg_namespace_properties WHERE"};
  }
  // Other engines see no table in such a namespace, and may have dropped it.
  if (impl_->layout.lists_directories)
    sources.emplace_back("table_namespace FROM limno_tables WHERE");

  std::string statement;
  for (const std::string& source : sources) {
    statement +=
        formatted("{}SELECT {} catalog_name = $1", statement.empty() ? "" : " UNION ", source);
  }
  if (statement.empty()) return {};
  std::vector<std::string> spaces;
  for (auto& row : sql().query(statement, {impl_->database.stored_name})) {
    spaces.push_back(std::move(row[0]));
  }
  return spaces;
}

void CatalogRows::add_namespace(const std::string& space, Properties properties) {
  check_writable();
  if (impl_->journal.content({.space = space})) return;
  impl_->journal.swap({.space = space}, std::nullopt, existing_namespace(std::move(properties)));
}

void CatalogRows::remove_namespace(const std::string& space) {
  check_writable();
  impl_->journal.swap({.space = space}, impl_->journal.content({.space = space}), std::nullopt);
}

Properties CatalogRows::namespace_properties(const std::string& space) {
  Properties properties =
      decode_properties(impl_->journal.content({.space = space}).value_or(Content()).value);
  properties.erase(kExistsProperty);
  return properties;
}

void CatalogRows::update_namespace_properties(const std::string& space, Properties set,
                                              const std::vector<std::string>& remove) {
  check_writable();
  const std::optional<Content> before = impl_->journal.content({.space = space});
  Properties kept = decode_properties(before.value_or(Content()).value);
  for (const std::string& key : remove) kept.erase(key);
  set.merge(kept);
  impl_->journal.swap({.space = space}, before, existing_namespace(std::move(set)));
}

std::vector<CatalogEntry> CatalogRows::entries_in(const std::string& space) {
  return impl_->select("table_namespace = $2", {impl_->database.stored_name, space});
}

std::optional<CatalogEntry> CatalogRows::entry(const std::string& space, const std::string& name) {
  std::vector<CatalogEntry> found = impl_->select("table_namespace = $2 AND table_name = $3",
                                                  {impl_->database.stored_name, space, name});
  if (found.empty()) return std::nullopt;
  if (found.size() > 1) {
    // Only limno looks at both lists before it gives out a name.
    fail(ErrorKind::invalid,
         "{}.{}.{} names both an Iceberg table and the {} table at {}; rename the Iceberg table "
         "with the engine that made it",
         impl_->database.name, space, name, found.back().format, found.back().directory);
  }
  return std::move(found.front());
}

std::vector<CatalogEntry> CatalogRows::entries_ignoring_case(const std::string& space,
                                                             const std::string& name) {
  return impl_->select("lower(table_namespace) = lower($2) AND lower(table_name) = lower($3)",
                       {impl_->database.stored_name, space, name});
}

std::vector<CatalogEntry> CatalogRows::entries() {
  return impl_->select("1 = 1", {impl_->database.stored_name});
}

std::optional<CatalogEntry> CatalogRows::entry_at(const std::string& location) {
  return impl_->entry_at(impl_->reference.origin, location);
}

std::optional<std::string> CatalogRows::user_elsewhere(const std::string& location) {
  if (!impl_->reference.is_main()) {
    if (const std::optional<CatalogEntry> entry = impl_->entry_at(kMainOrigin, location)) {
      return formatted("{}.{}@{}", entry->space, entry->name, kMainReference);
    }
  }
  for (const HeldItem& held : history().items_at(home_of(join_path(location, "metadata/file")))) {
    if (held.origin == kMainOrigin || held.origin == impl_->reference.origin) continue;
    return formatted("{}.{}@{}", held.key.space, held.key.name, history().name_of(held.origin));
  }
  return std::nullopt;
}

std::vector<CatalogEntry> CatalogRows::entries_elsewhere() {
  std::vector<CatalogEntry> entries;
  for (const Reference& other : history().references()) {
    if (other.origin == reference().origin) continue;
    for (CatalogEntry& entry :
         impl_->select(other.origin, "1 = 1", {impl_->database.stored_name})) {
      if (entry.format.empty()) entries.push_back(std::move(entry));
    }
  }
  return entries;
}

bool CatalogRows::is_held_elsewhere(const CatalogEntry& table) {
  return history().is_held_elsewhere(reference().origin, row_key(table),
                                     home_of(table.metadata_location));
}

void CatalogRows::add_table(const CatalogEntry& table) {
  check_writable();
  const CatalogDatabase& database = impl_->database;
  if (!table.format.empty()) {
    check_versioned(database, table);
    sql().execute(
        "INSERT INTO limno_tables (catalog_name, table_namespace, table_name, format, location) "
        "VALUES (?, ?, ?, ?, ?)",
        {database.stored_name, table.space, table.name, table.format,
         database.is_in_warehouse ? impl_->relative_location(table.directory) : table.directory});
  } else if (!impl_->journal.swap(row_key(table), std::nullopt,
                                  content_at(table, table.metadata_location))) {
    fail_taken(database, table);
  }
}

bool CatalogRows::set_metadata_location(const CatalogEntry& table, const std::string& location) {
  check_writable();
  return impl_->journal.swap(row_key(table), content_at(table, table.metadata_location),
                             content_at(table, location));
}

bool CatalogRows::rename_table(const CatalogEntry& table, const std::string& space,
                               const std::string& name) {
  check_writable();
  if (table.format.empty()) {
    return impl_->journal.rename(row_key(table), content_at(table, table.metadata_location),
                                 {space, name});
  }
  check_versioned(impl_->database, table);
  return sql().execute(formatted("UPDATE limno_tables SET table_namespace = ?, table_name = ?{}",
                                 kIsThatDirectory),
                       {space, name, impl_->database.stored_name, table.space, table.name,
                        table.directory, impl_->relative_location(table.directory)}) == 1;
}

bool CatalogRows::remove_table(const CatalogEntry& table) {
  check_writable();
  if (table.format.empty()) {
    return impl_->journal.swap(row_key(table), content_at(table, table.metadata_location),
                               std::nullopt);
  }
  check_versioned(impl_->database, table);
  return sql().execute(formatted("DELETE FROM limno_tables{}", kIsThatDirectory),
                       {impl_->database.stored_name, table.space, table.name, table.directory,
                        impl_->relative_location(table.directory)}) == 1;
}

std::vector<std::string> CatalogRows::unreferenced(const CatalogEntry& table,
                                                   std::vector<std::string> files) {
  if (files.empty()) return files;
  std::set<std::string> homes;
  for (const std::string& file : files) homes.insert(home_of(file));
  if (const auto own = history().item(reference().origin, row_key(table))) homes.insert(own->home);
  for (const std::string& home : homes) {
    for (const HeldItem& held : history().items_at(home)) {
      std::erase_if(files, [&](const std::string& file) {
        return file_name_of(file) == file_name_of(held.item.content.value);
      });
    }
  }
  return files;
}

std::vector<std::string> CatalogRows::warehouse_locations() {
  std::vector<std::string> locations;
  if (!impl_->database.is_in_warehouse) return locations;
  if (!impl_->layout.has_history && sql().columns_of("limno_warehouses").empty()) return locations;
  for (auto& row : sql().query("SELECT location FROM limno_warehouses")) {
    locations.push_back(std::move(row[0]));
  }
  return locations;
}

}  // namespace limno
