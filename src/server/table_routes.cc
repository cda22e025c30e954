#include <algorithm>

#include "base/format.h"
#include "base/ids.h"
#include "base/percent.h"
#include "iceberg/commit_json.h"
#include "iceberg/metadata_file.h"
#include "iceberg/metadata_json.h"
#include "iceberg/settings.h"
#include "server/commits.h"
#include "server/delegation.h"
#include "server/directories.h"
#include "server/metadata_rules.h"
#include "server/new_table.h"
#include "server/placement.h"
#include "server/routes.h"
#include "server/server_rows.h"
#include "server/urls.h"
#include "storage/directories.h"

namespace limno::server {
namespace {

using iceberg::Commit;
using iceberg::TableMetadata;
namespace update = iceberg::update;

constexpr std::string_view kDelegationHeader = "x-iceberg-access-delegation";

template <typename Kind, typename Variant>
bool has(const std::vector<Variant>& all) {
  return std::ranges::any_of(all,
                             [](const Variant& one) { return std::holds_alternative<Kind>(one); });
}

Footprint table_footprint(const TableMetadata& table) {
  return server::footprint_of(table.uuid, table.location, table.properties);
}

// Java's client looks for the first two words.
void check_requirements(const Commit& commit, const TableMetadata* table) {
  if (const auto reason = iceberg::first_unmet(commit.requirements, table)) {
    refuse(kCommitFailed, "Requirement failed: {}", *reason);
  }
}

bool is_same_but_for_time(TableMetadata next, const TableMetadata& base) {
  next.last_updated_millis = base.last_updated_millis;
  next.metadata_log = base.metadata_log;
  return next == base;
}

Draft draft_after(const TableName& name, std::optional<Stored> stored, const Commit& commit) {
  std::optional<iceberg::MetadataFile> base;
  if (stored) {
    const std::string& path = stored->entry.metadata_location;
    base = {path,
            std::make_shared<TableMetadata>(iceberg::parse_carried_metadata(stored->json, path))};
  }
  const TableMetadata* before = base ? base->metadata.get() : nullptr;
  check_requirements(commit, before);
  iceberg::NextMetadata next = *iceberg::next_metadata(base, commit);
  const TableMetadata& table = *next.metadata;
  if (before && table.snapshots.size() == before->snapshots.size() &&
      is_same_but_for_time(table, *before)) {
    return unchanged(*std::move(stored));
  }
  check_metadata(before, table);

  const iceberg::CommitSettings settings = iceberg::commit_settings(table);
  Draft draft{.name = name,
              .base = stored ? std::optional(stored->entry) : std::nullopt,
              .json = iceberg::metadata_to_json(table),
              .expires_snapshots = has<update::RemoveSnapshots>(commit.updates),
              .footprint = table_footprint(table),
              .obsolete_files = std::move(next.obsolete_files)};
  draft.path = next_metadata_path(settings.metadata_directory, draft.base, settings.gzip_metadata);
  return draft;
}

// The end of a staged create.
Draft draft_created(const Call& call, const TableName& name, Commit commit) {
  if (commit.requirements.size() > 1) {
    fail(ErrorKind::invalid, "assert-create cannot go with other requirements");
  }
  {
    CatalogRows rows = call.read();
    const std::optional<CatalogEntry> taken = call.find(rows, name);
    if (taken && !taken->is_view) refuse(kCommitFailed, "Requirement failed: table already exists");
    check_name_is_free(call, rows, name);
  }
  std::vector<iceberg::Update>& updates = commit.updates;
  if (!has<update::AssignUuid>(updates)) updates.emplace_back(update::AssignUuid{random_uuid()});
  if (!has<update::AddSpec>(updates)) updates.emplace_back(update::AddSpec{});
  if (!has<update::AddSortOrder>(updates)) updates.emplace_back(update::AddSortOrder{});
  if (!has<update::SetLocation>(updates))
    updates.emplace_back(update::SetLocation{location_for_new(call, name, "")});
  return draft_after(name, std::nullopt, commit);
}

Commit read_commit(const std::string& text) {
  Commit commit = iceberg::commit_from_json(text);
  for (iceberg::Update& one : commit.updates) {
    if (auto* move = std::get_if<update::SetLocation>(&one)) {
      move->location = without_last_slash(move->location);
    }
  }
  return commit;
}

std::vector<Stored> commit_all(const Call& call, const std::vector<TableName>& names,
                               const std::vector<Commit>& commits) {
  return commit_drafts(call, names, [&](size_t i) {
    return has<iceberg::requirement::Create>(commits[i].requirements)
               ? draft_created(call, names[i], commits[i])
               : draft_after(names[i], load(call, names[i]), commits[i]);
  });
}

// A client sees one reference, so its expiry and orphan removal would take the others' files.
std::string json_for_clients(Stored stored) {
  if (!stored.is_held_elsewhere) return std::move(stored.json);
  Json json = parse_json(stored.json);
  json["properties"][iceberg::kGarbageCollectionProperty] = "false";
  return json.dump();
}

Json access_members(const Footprint& footprint, const Properties& settings) {
  return {{"config", settings}, {"storage-credentials", storage_credentials(footprint, settings)}};
}

Response table_response(const Call& call, Stored stored) {
  const CatalogEntry entry = stored.entry;
  Json rest = {{"config", Json::object()}};
  if (wants_credentials(call, kDelegationHeader)) {
    if (Properties settings = credentials_if_placed(call, entry, stored.is_on_tag);
        !settings.empty()) {
      settings["client.refresh-credentials-endpoint"] = formatted(
          "v1/{}/namespaces/{}/tables/{}/credentials", percent_encode(call.database.reference),
          encode_namespace(name_of(entry).space), percent_encode(entry.name));
      rest = access_members(call.catalog().footprint(entry), settings);
    }
  }
  return metadata_response(entry.metadata_location, json_for_clients(std::move(stored)),
                           std::move(rest));
}

// The directories are noted, so that the files which the caller writes there count as its own.
Response stage(const Call& call, const Draft& draft) {
  const Claim claim{.name = draft.name, .wanted = draft.footprint};
  check_claim(call, claim);
  {
    CatalogRows rows = call.write();
    rows.check_writable();
    settle_claim(call, rows, claim);
    for (const std::string& directory : draft.footprint.directories) {
      ServerRows(rows, call.database).add(StagedDirectory{directory, call.caller.name});
    }
    rows.commit();
  }
  // DuckDB writes its first manifest there without making it.
  make_directory(canonical_location(parent_of(draft.path)));
  const Properties settings = wants_credentials(call, kDelegationHeader)
                                  ? credentials_for_staged(call, draft.footprint)
                                  : Properties();
  return metadata_response("", draft.json, access_members(draft.footprint, settings));
}

}  // namespace

Response create_table(Call& call) {
  const TableName name{call.space(), required_text(call.body, "name")};
  const auto make = [&](size_t /*unused*/) {
    const std::string location = location_for_new(call, name, optional_text(call.body, "location"));
    return draft_after(name, std::nullopt, {.updates = updates_to_create(call.body, location)});
  };
  if (flag_of(call.body, "stage-create")) return stage(call, make(0));
  return table_response(call, commit_drafts(call, {name}, make).front());
}

Response register_table(Call& call) {
  return table_response(call, register_metadata(call, [](const auto& json, const auto& path) {
                          return table_footprint(iceberg::parse_carried_metadata(json, path));
                        }));
}

Response load_table(Call& call) {
  Stored stored = load(call, call.name());
  if (!Json::accept(stored.json)) {
    fail(ErrorKind::corrupt, "{} is damaged", stored.entry.metadata_location);
  }
  return table_response(call, std::move(stored));
}

Response commit_table(Call& call) {
  Stored stored =
      std::move(commit_all(call, {call.name()}, {read_commit(call.request.body)}).front());
  const std::string path = stored.entry.metadata_location;
  return metadata_response(path, json_for_clients(std::move(stored)));
}

Response commit_tables(Call& call) {
  std::vector<TableName> names;
  std::vector<Commit> commits;
  for (const Json& change : table_changes(call.body)) {
    names.push_back(identifier_of(change, "identifier"));
    commits.push_back(read_commit(change.dump()));
  }
  if (!names.empty()) commit_all(call, names, commits);
  return no_content();
}

Response load_credentials(Call& call) {
  const Stored stored = load(call, call.name());
  const Properties settings = credentials_for(call, stored.entry, stored.is_on_tag);
  return json_response({{"storage-credentials",
                         storage_credentials(call.catalog().footprint(stored.entry), settings)}});
}

Response report_metrics(Call& call) {
  required_text(call.body, "report-type");
  return entry_exists(call);
}

}  // namespace limno::server
