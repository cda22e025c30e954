#include "iceberg/upkeep.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "base/time.h"
#include "iceberg/deferred_files.h"
#include "iceberg/gzip.h"
#include "iceberg/manifest_packing.h"
#include "iceberg/metadata_file.h"
#include "iceberg/retention.h"
#include "iceberg/settings.h"
#include "iceberg/table_holders.h"
#include "model/mirror_role.h"

namespace limno::iceberg {
namespace {

// Runs `read` on the latest metadata, and again if another expiry took a file from under it.
void on_latest(TableState& table, const std::function<void()>& read) {
  constexpr int kAttempts = 10;
  table.refresh();
  for (int attempt = 1;; ++attempt) {
    try {
      return read();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found || attempt == kAttempts) throw;
      const std::string before = table.metadata_file();
      table.refresh();
      if (table.metadata_file() == before) throw;
    }
  }
}

// A dropped column may still key an equality delete or a partition, so the last schema that has it
// stays.
std::set<int32_t> unused_schemas(const TableMetadata& metadata, const Expiring& expiring) {
  std::set<int32_t> unused;
  for (const SchemaVersion& version : metadata.schemas) {
    bool is_needed = version.id == metadata.current_schema_id;
    for_each_field(version.schema.fields, [&](const Field& field) {
      is_needed = is_needed || metadata.newest_schema_with(field.id) == &version.schema;
    });
    if (!is_needed) unused.insert(version.id);
  }
  for (const SnapshotRecord& snapshot : metadata.snapshots) {
    if (snapshot.schema_id && !expiring.snapshots.contains(snapshot.id)) {
      unused.erase(*snapshot.schema_id);
    }
  }
  return unused;
}

// A mirror says so for other engines. limno tells its files from its owner's.
bool shares_files(const TableState& table) {
  if (mirror_role(table.metadata()->properties)) return false;
  return !boolean_property(table.metadata()->properties, kGarbageCollectionProperty, true);
}

class Expiry {
 public:
  Expiry(TableState& table, const Retention& retention, FileRemover& remover)
      : table_(table), retention_(retention), remover_(remover), walk_(*table.context().runtime) {}

  int64_t run() {
    const int64_t grace_ended = started_ - kGraceMillis;
    for (DeferredList& list : deferred_lists(table_)) {
      if (list.expired_millis <= std::max(grace_ended, retention_.cutoff_millis.value_or(0))) {
        due_.push_back(std::move(list));
      }
    }
    const TableState before = commit();
    if (has_files_to_remove() && !remover_.is_dry_run()) {
      // A catalog may have applied the commit on top of others, which plan() never saw.
      if (shares_files(table_)) return std::ssize(expiring_.snapshots);
      keep_latest();
    }
    if (!expiring_.snapshots.empty()) remove_files(before);
    for (const DeferredList& list : due_) {
      read_deferred(table_, list, std::bind_front(&FileRemover::remove, &remover_));
      if (!remover_.is_dry_run()) table_.context().store->remove(list.path);
    }
    if (retention_.most_versions) remove_unlogged_metadata();
    return std::ssize(expiring_.snapshots);
  }

 private:
  // Returns the table as it was just before.
  TableState commit() {
    Backoff backoff(commit_settings(*table_.metadata()).retry);
    while (true) {
      on_latest(table_, [&] { plan(); });
      TableState before = table_;
      const std::vector<Update> updates = planned_updates();
      if (updates.empty()) return before;
      table_.check_writable();
      table_.context().runtime->check_cancelled();
      if (remover_.is_dry_run() || table_.commit(updates)) return before;
      if (!backoff.wait()) {
        fail(ErrorKind::conflict, "other writers committed first {} times; nothing was changed",
             backoff.attempts());
      }
    }
  }

  void plan() {
    expiring_ = find_expiring(*table_.metadata(), retention_, started_);
    if (!has_files_to_remove() && !retention_.drops_unused_metadata) return;
    // What an earlier attempt found in use stays, which spares this one from reading it again.
    std::erase_if(expiring_.snapshots, [&](int64_t id) { return kept_.contains(id); });
    const auto stays = [&](int64_t id) {
      if (!expiring_.snapshots.contains(id)) kept_.insert(id);
      return kept_.contains(id);
    };
    walk_.visit(table_, stays, keep_);
    if (has_files_to_remove()) for_each_held_file(table_, Holders::others, walk_, keep_);
  }

  bool has_files_to_remove() const { return !expiring_.snapshots.empty() || !due_.empty(); }

  // Until the commit, a new branch or tag of the catalog could still get the expiring snapshots.
  void keep_latest() {
    walk_.visit(table_, [](int64_t) { return true; }, keep_);
    for_each_held_file(table_, Holders::all, walk_, keep_);
  }

  std::vector<Update> planned_updates() const {
    const TableMetadata& metadata = *table_.metadata();
    std::vector<Update> updates;
    for (const std::string& ref : expiring_.refs) {
      updates.emplace_back(update::RemoveSnapshotRef{ref});
    }
    if (!expiring_.snapshots.empty()) {
      updates.emplace_back(update::RemoveSnapshots{expiring_.snapshots});
    }
    if (!retention_.drops_unused_metadata) return updates;
    if (const auto ids = unused_schemas(metadata, expiring_); !ids.empty()) {
      updates.emplace_back(update::RemoveSchemas{ids});
    }
    std::set<int32_t> specs;
    for (const PartitionSpec& spec : metadata.specs) {
      if (spec.id != metadata.default_spec_id && !walk_.spec_ids().contains(spec.id)) {
        specs.insert(spec.id);
      }
    }
    if (!specs.empty()) updates.emplace_back(update::RemoveSpecs{specs});
    return updates;
  }

  // What damage hides of an expired snapshot is left as an orphan.
  void remove_files(const TableState& before) {
    DeferredFiles deferred(table_);
    const FileVisitor remove = [&](const std::string& path, StoredKind kind) {
      if (!expiring_.is_early) return remover_.remove(path, kind);
      if (const auto file = remover_.claim(path)) deferred.add(file->path, kind);
    };
    const auto expires = [&](int64_t id) { return expiring_.snapshots.contains(id); };
    if (expiring_.is_early && remover_.is_dry_run()) return;
    walk_.visit(before, expires, remove, /*despite_damage=*/true);
    deferred.flush();
  }

  // Each file's log leads to those before it, which are so known to be this table's.
  void remove_unlogged_metadata() {
    const TableMetadata& metadata = *table_.metadata();
    if (!boolean_property(metadata.properties, kDeleteAfterCommitProperty, true)) return;
    std::vector<std::string> unlogged;  // newest first
    std::set<std::string> seen;
    std::vector<MetadataLogEntry> log = metadata.metadata_log;
    while (!log.empty() && remover_.area().relative(log.front().file) &&
           seen.insert(log.front().file).second) {
      try {
        const MetadataFile oldest = read_metadata_file(*table_.context().store, log.front().file);
        if (oldest.metadata->uuid != metadata.uuid) break;
        log = oldest.metadata->metadata_log;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::corrupt) throw;
        break;
      }
      for (const MetadataLogEntry& entry : std::views::reverse(log)) unlogged.push_back(entry.file);
    }
    if (!unlogged.empty()) keep_held_metadata();
    for (const std::string& path : std::views::reverse(unlogged)) {
      if (parse_metadata_name(path) && !is_logged(metadata, path) &&
          file_name_of(path) != file_name_of(table_.metadata_file())) {
        remover_.remove(path, StoredKind::other);
      }
    }
  }

  void keep_held_metadata() {
    const std::shared_ptr<TableHolders>& holders = table_.context().holders;
    if (!holders) return;
    for (const HeldVersion& held : holders->versions(table_)) remover_.keep(held.metadata_file);
  }

  TableState& table_;
  const Retention& retention_;
  FileRemover& remover_;
  FileVisitor keep_ = [this](const std::string& path, StoredKind) { remover_.keep(path); };
  int64_t started_ = now_millis();
  SnapshotWalk walk_;
  std::set<int64_t> kept_;
  Expiring expiring_;
  std::vector<DeferredList> due_;
};

class IcebergUpkeep final : public StorageUpkeep {
 public:
  explicit IcebergUpkeep(TableState& table) : table_(table) {}

  bool shares_files() const override { return iceberg::shares_files(table_); }

  std::string other_holder() const override {
    const std::shared_ptr<TableHolders>& holders = table_.context().holders;
    if (!holders) return {};
    for (const HeldVersion& held : holders->versions(table_)) {
      if (!held.is_own) return held.holder;
    }
    return {};
  }

  UpkeepRules rules() const override {
    table_.context().check_writable();
    const TableMetadata& metadata = *table_.metadata();
    if (shares_files()) {
      fail(ErrorKind::invalid, "its property {} is false, so other tables may use its files",
           kGarbageCollectionProperty);
    }
    const std::string directory = commit_settings(metadata).metadata_directory;
    const auto inside = TableArea(metadata.location).relative(join_path(directory, "x"));
    return {.store = table_.context().store,
            .location = metadata.location,
            .metadata_directory = std::string(parent_of(inside.value_or("")))};
  }

  int64_t expire(const Retention& retention, FileRemover& remover) override {
    return Expiry(table_, retention, remover).run();
  }

  void for_each_used_file(const PathVisitor& visit) override {
    SnapshotWalk walk(*table_.context().runtime);
    const FileVisitor any = [&](const std::string& path, StoredKind) { visit(path); };
    looked_millis_ = now_millis();
    on_latest(table_, [&] { walk.visit(table_, [](int64_t) { return true; }, any); });
    visit(table_.metadata_file());
    for (const MetadataLogEntry& entry : table_.metadata()->metadata_log) visit(entry.file);
    for (const DeferredList& list : deferred_lists(table_)) read_deferred(table_, list, any);
    for_each_held_file(table_, Holders::all, walk, any);
  }

  bool is_hidden(std::string_view path) const override {
    return has_hidden_part(path) || file_name_of(path) == "version-hint.text";
  }

  void check_unused(const ObjectInfo& file) const override {
    const std::optional<MetadataName> name = parse_metadata_name(file.path);
    if (!name || file.modified_millis >= looked_millis_ - kClockSlackMillis) return;
    std::string text;
    try {
      text = table_.context().store->read(file.path);
      if (is_gzip(text)) text = gunzip(text, file.path);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::corrupt) throw;
    }
    // A writer that was killed leaves one that is cut short, or one version ahead.
    if (!trim(text).ends_with('}')) return;
    if (text.find("\"table-uuid\"") != std::string::npos &&
        text.find(table_.metadata()->uuid) == std::string::npos) {
      fail(ErrorKind::invalid, "{} belongs to another table, which shares the directory",
           file.path);
    }
    const MetadataName own = parse_metadata_name(table_.metadata_file()).value_or(MetadataName());
    if (own.style != MetadataName::Style::other && name->version > own.version + 1 &&
        !was_branched()) {
      fail(ErrorKind::invalid, "{} is newer than its metadata, so another catalog writes to it",
           file.path);
    }
  }

  ManifestRewrite rewrite_manifests(std::optional<int32_t> spec_id, bool dry_run) override {
    ManifestRewrite result;
    on_latest(table_, [&] { result = pack_manifests(table_, spec_id, dry_run); });
    return result;
  }

 private:
  // Each branch of the catalog numbers the table's metadata files by itself.
  bool was_branched() const {
    const std::shared_ptr<TableHolders>& holders = table_.context().holders;
    if (!was_branched_) was_branched_ = holders && holders->was_branched(table_);
    return *was_branched_;
  }

  TableState& table_;
  mutable std::optional<bool> was_branched_;
  int64_t looked_millis_ = 0;
};

}  // namespace

std::shared_ptr<StorageUpkeep> make_upkeep(TableState& table) {
  return std::make_shared<IcebergUpkeep>(table);
}

}  // namespace limno::iceberg
