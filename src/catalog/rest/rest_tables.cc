#include "catalog/rest/rest_tables.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error_context.h"
#include "catalog/first_commit.h"
#include "catalog/formats.h"
#include "catalog/rest/rest_operations.h"
#include "iceberg/clustering.h"
#include "iceberg/staging.h"
#include "iceberg/table_draft.h"

namespace limno::remote {
namespace {

// A table that had to be created before its first rows. Unless it is kept, it is dropped.
class Provisional {
 public:
  Provisional(std::shared_ptr<RestApi> api, TableName name,
              std::shared_ptr<RestOperations> operations, std::string metadata_file,
              bool is_placed_by_server)
      : api_(std::move(api)),
        name_(std::move(name)),
        operations_(std::move(operations)),
        metadata_file_(std::move(metadata_file)),
        is_placed_by_server_(is_placed_by_server) {}
  Provisional(const Provisional&) = delete;
  Provisional& operator=(const Provisional&) = delete;

  ~Provisional() {
    if (is_kept_ || operations_->is_in_doubt()) return;
    try {
      const std::optional<iceberg::MetadataFile> current = operations_->load();
      if (current && current->path == metadata_file_) drop();
    } catch (const std::exception&) {
      // An empty table is left, and the statement's own error says more.
    }
  }

  void keep() { is_kept_ = true; }

 private:
  void drop() const {
    try {
      api_->drop(name_, /*purge=*/false);
    } catch (const Error& error) {
      // S3 Tables drops no other way.
      if (error.kind() != ErrorKind::invalid || !is_placed_by_server_) throw;
      api_->drop(name_, /*purge=*/true);
    }
  }

  std::shared_ptr<RestApi> api_;
  TableName name_;
  std::shared_ptr<RestOperations> operations_;
  std::string metadata_file_;
  bool is_placed_by_server_;
  bool is_kept_ = false;
};

void take_ids(std::vector<Field>& fields, const std::vector<Field>& given,
              std::map<FieldId, FieldId>& changes) {
  if (!std::ranges::equal(fields, given, {}, &Field::name, &Field::name)) {
    fail(ErrorKind::io, "the catalog staged it with other columns than it was asked to");
  }
  for (size_t i = 0; i < fields.size(); ++i) {
    changes[fields[i].id] = given[i].id;
    fields[i].id = given[i].id;
    take_ids(fields[i].type.children, given[i].type.children, changes);
  }
}

// The server adds a location, a UUID and default properties. Files must have its field ids too:
// Nessie numbers nested columns in an order of its own, and does so again at the commit.
iceberg::TableDraft as_staged(const iceberg::TableMetadata& wanted,
                              std::span<const ColumnPath> clustering,
                              const iceberg::TableMetadata& given) {
  iceberg::TableDraft draft = iceberg::draft_of(wanted);
  if (given.location.empty()) {
    fail(ErrorKind::invalid, "the catalog has no place for it; give it a LOCATION");
  }
  draft.location = given.location;
  if (!given.uuid.empty()) draft.uuid = given.uuid;
  draft.properties.insert(given.properties.begin(), given.properties.end());

  std::map<FieldId, FieldId> ids;
  take_ids(draft.schema.fields, given.current_schema().fields, ids);
  for (FieldId& id : draft.schema.identifier_fields) id = ids.at(id);
  for (PartitionField& field : draft.partitioning) field.source_id = ids.at(field.source_id);
  for (SortField& field : draft.sort_order) field.source_id = ids.at(field.source_id);
  iceberg::set_clustering(draft, clustering);
  return draft;
}

[[noreturn]] void fail_gone(const std::string& table) {
  fail(ErrorKind::not_found, "cannot renew the credentials for {}: it was dropped or renamed",
       table);
}

}  // namespace

RestTable::RestTable(std::shared_ptr<RestApi> api, TableStores& stores, TableName name)
    : api_(std::move(api)),
      stores_(stores),
      name_(std::move(name)),
      full_name_(full_name(api_->client().settings(), name_)) {}

std::shared_ptr<iceberg::IcebergTable> RestTable::open(LoadedTable loaded,
                                                       iceberg::Staging staging) const {
  return std::make_shared<iceberg::IcebergTable>(iceberg::TableState(
      context_of(std::move(loaded.grant)), std::make_shared<RestOperations>(api_, name_),
      std::move(loaded.file), std::move(staging)));
}

std::shared_ptr<TableFormat> RestTable::stage_new(const TableDefinition& definition) const {
  iceberg::TableMetadata wanted = iceberg::apply_updates(
      nullptr, iceberg::stage_definition(full_name_, definition, "", false)(nullptr));
  if (const std::optional<LoadedTable> staged = api_->stage(name_, wanted)) {
    return from_staged(*staged, definition, std::move(wanted));
  }
  return from_created(api_->create(name_, std::move(wanted)), definition.location.empty());
}

iceberg::TableContext RestTable::context(const std::string& key, StorageGrant grant,
                                         RenewGrant renew) const {
  if (text_property(grant.config, "scan-planning-mode", "") == "server") {
    fail(ErrorKind::unsupported,
         "{} must be planned by its catalog (scan-planning-mode), which is not supported",
         full_name_);
  }
  return {.name = full_name_,
          .runtime = api_->client().settings().runtime,
          .store = stores_.granted(key, std::move(grant), std::move(renew))};
}

iceberg::TableContext RestTable::context_of(StorageGrant grant) const {
  auto renew = [api = api_, name = name_, table = full_name_, grant] {
    std::optional<StorageGrant> renewed = api->renew(name, grant);
    if (!renewed) fail_gone(table);
    return std::move(*renewed);
  };
  return context(api_->routes().table(name_), std::move(grant), std::move(renew));
}

std::shared_ptr<TableFormat> RestTable::from_staged(const LoadedTable& staged,
                                                    const TableDefinition& definition,
                                                    iceberg::TableMetadata wanted) const {
  const iceberg::TableMetadata& given = *staged.file.metadata;
  const std::vector<iceberg::Update> updates = concerning(full_name_, [&] {
    return iceberg::updates_for(nullptr, as_staged(wanted, definition.clustering, given));
  });
  const auto staging = [updates = updates, table = full_name_](const iceberg::TableMetadata* base) {
    if (base != nullptr) fail(ErrorKind::already_exists, "the table {} exists already", table);
    return updates;
  };
  wanted.location = given.location;

  // Until the commit there is no table to ask about.
  const auto renew = [api = api_, name = name_, table = full_name_, grant = staged.grant, wanted] {
    if (std::optional<StorageGrant> renewed = api->renew(name, grant)) return std::move(*renewed);
    std::optional<LoadedTable> again = api->stage(name, wanted);
    if (!again) fail_gone(table);
    return std::move(again->grant);
  };
  iceberg::TableContext reach = context("staged at " + given.location, staged.grant, renew);
  if (!definition.location.empty()) formats::check_room(*reach.store, given.location, reach.name);
  return std::make_shared<iceberg::IcebergTable>(iceberg::TableState(
      std::move(reach), std::make_shared<RestOperations>(api_, name_), std::nullopt, staging));
}

std::shared_ptr<TableFormat> RestTable::from_created(LoadedTable created,
                                                     bool is_placed_by_server) const {
  const auto operations = std::make_shared<RestOperations>(api_, name_);
  const auto provisional = std::make_shared<Provisional>(api_, name_, operations, created.file.path,
                                                         is_placed_by_server);
  iceberg::TableContext reach = context_of(std::move(created.grant));
  if (!is_placed_by_server) {
    formats::check_room(*reach.store, created.file.metadata->location, reach.name);
  }
  FirstCommit steps{.location = created.file.metadata->location,
                    .publish = [provisional] { provisional->keep(); }};
  return with_first_commit(std::make_shared<iceberg::IcebergTable>(iceberg::TableState(
                               std::move(reach), operations, std::move(created.file))),
                           std::move(steps));
}

}  // namespace limno::remote
