#include "sql/engine/statement_scope.h"

#include "sql/engine/table_entry.h"
#include "sql/reflections/pinned_table.h"

namespace limno::sql {
namespace {

const TableAddress& staged_address() {
  static const TableAddress address{.path = "the new table", .format = "staged"};
  return address;
}

}  // namespace

StatementScope::StatementScope(const Services& services) : services_(services) {}

StatementScope::~StatementScope() = default;

StatementScope* StatementScope::find(ClientContext& context) {
  return context.registered_state->Get<StatementScope>(kKey).get();
}

StatementScope& StatementScope::of(ClientContext& context) {
  StatementScope* scope = find(context);
  if (scope == nullptr) fail(ErrorKind::invalid, "tables cannot be used here");
  return *scope;
}

void StatementScope::reset() {
  // DuckDB may hold on to a source, in a plan or a profile.
  for (const auto& source : sources_) {
    if (source->writer) source->writer.reset();
  }
  bindings_.clear();
  misses_.clear();
  entries_.clear();
  sources_.clear();
  tables_.clear();
}

TableReference StatementScope::adopt(std::shared_ptr<TableFormat> staged) {
  tables_[staged_address()] = std::move(staged);
  return {.address = staged_address()};
}

std::shared_ptr<TableFormat> StatementScope::open(const TableAddress& address) {
  if (const auto known = tables_.find(address); known != tables_.end()) return known->second;
  if (auto pinned = PinnedTable::find(address)) return pinned;
  std::shared_ptr<TableFormat> table = services_.catalogs.find_table(address);
  for (const auto& [other_address, other] : tables_) {
    const bool same = table && other && other->name() == table->name();
    if (same && other_address != staged_address()) table = other;
  }
  return tables_[address] = std::move(table);
}

std::shared_ptr<TableSource> StatementScope::source(const TableReference& reference) {
  std::optional<ResolvedTable> resolved =
      resolve(reference, [this](const TableAddress& address) { return open(address); });
  if (!resolved) {
    misses_.push_back(reference);
    return nullptr;
  }
  for (const auto& known : sources_) {
    const ResolvedTable& other = known->resolved;
    if (other.table == resolved->table && other.as_of == resolved->as_of &&
        other.names_branch == resolved->names_branch && !other.metadata && !resolved->metadata) {
      return known;
    }
  }
  auto source = std::make_shared<TableSource>();
  if (!resolved->metadata) source->snapshot = resolved->table->snapshot(resolved->as_of);
  source->resolved = std::move(*resolved);
  return sources_.emplace_back(std::move(source));
}

TableEntry* StatementScope::entry(duckdb::SchemaCatalogEntry& schema, const std::string& name) {
  std::unique_ptr<TableEntry>& entry = entries_[{&schema, name}];
  if (entry) return entry.get();
  const TableReference reference = from_duckdb_name(schema.catalog.GetName(), schema.name, name);
  if (auto found = source(reference))
    entry = TableEntry::make(*this, schema, name, std::move(found));
  if (!entry && is_hidden_schema(schema.name)) {
    // Where the catalogs know more, such as what a directory lacks, let them say it.
    services_.catalogs.open_table(reference.address);
    fail(ErrorKind::not_found, "there is no table {}", reference.to_string());
  }
  return entry.get();
}

std::optional<TableReference> StatementScope::missed(const std::string& name) const {
  for (const TableReference& miss : misses_) {
    if (miss.address.name.name == name) return miss;
  }
  return std::nullopt;
}

size_t StatementScope::number_of(const ScanBinding& binding) {
  const size_t number = std::ranges::find(bindings_, binding) - bindings_.begin();
  if (number == bindings_.size()) bindings_.push_back(binding);
  return number;
}

}  // namespace limno::sql
