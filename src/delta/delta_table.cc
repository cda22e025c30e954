#include "delta/delta_table.h"

#include "base/error_context.h"
#include "base/retry.h"
#include "delta/alter.h"
#include "delta/commit_log.h"
#include "delta/definition.h"
#include "delta/history.h"
#include "delta/log_cleanup.h"
#include "delta/metadata_tables.h"
#include "delta/pending_write.h"
#include "delta/planning.h"
#include "delta/protocol.h"
#include "delta/upkeep.h"
#include "model/mirror_role.h"

namespace limno::delta {
namespace {

constexpr std::string_view kFormatName = "delta";

class DeltaTable final : public TableFormat {
 public:
  explicit DeltaTable(TableState state) : state_(std::move(state)) {}

  std::string_view format_name() const override { return kFormatName; }
  const std::string& name() const override { return state_.table().table_name; }

  TableDefinition definition() const override {
    return concerning(name(), [&] { return describe(*state_.visible()); });
  }

  std::shared_ptr<const Snapshot> snapshot(const AsOf& as_of) const override {
    return concerning(name(), [&] { return make_snapshot(resolve(state_.visible(), as_of)); });
  }

  std::optional<int64_t> version(const AsOf& as_of) const override {
    const int64_t number =
        concerning(name(), [&] { return resolve(state_.visible(), as_of)->number; });
    return number < 0 ? std::nullopt : std::optional(number);
  }

  std::shared_ptr<const TableHistory> history() const override {
    return make_history(state_.visible());
  }

  std::optional<MetadataTable> metadata_table(std::string_view table,
                                              const AsOf& as_of) const override {
    return concerning(name(),
                      [&] { return delta::metadata_table(state_.visible(), table, as_of); });
  }

  std::unique_ptr<PendingWrite> begin_write(Operation operation,
                                            const std::string& branch) override {
    return concerning("cannot write to " + name(), [&] {
      if (!branch.empty()) fail(ErrorKind::unsupported, "Delta has no branches");
      refuse_if_mirror(configuration(), kFormatName);
      return delta::begin_write(state_, operation);
    });
  }

  std::shared_ptr<FileRewrites> rewrites(QueryEngine& /*engine*/) override {
    return std::make_shared<FileRewrites>([this] {
      return concerning("cannot write to " + name(), [&] {
        refuse_if_mirror(configuration(), kFormatName);
        return begin_rewrite(state_);
      });
    });
  }

  void alter(std::span<const Alteration> alterations) override {
    concerning(name(), [&] {
      Backoff backoff{RetryPolicy()};
      while (!try_alter(alterations)) {
        if (backoff.wait()) continue;
        fail(ErrorKind::conflict, "other writers committed first {} times; nothing was changed",
             backoff.attempts());
      }
    });
  }

  AppVersions transactions() const override {
    AppVersions versions;
    // They outlive a replacement, whose staged version has none.
    if (!state_.current()) return versions;
    for (const auto& [id, last] : state_.current()->transactions) versions[id] = last.version;
    return versions;
  }

  std::shared_ptr<StorageUpkeep> upkeep() override { return make_upkeep(state_); }

 private:
  const Properties& configuration() const {
    return state_.visible()->header.metadata.configuration;
  }

  bool try_alter(std::span<const Alteration> alterations) {
    state_.catch_up(*state_.visible());
    refuse_if_mirror(configuration(), kFormatName, alterations);
    std::optional<Commit> commit = alteration_commit(state_.visible(), alterations);
    return !commit || state_.commit(std::move(*commit));
  }

  TableState state_;
};

TableContext context_of(const TableDirectory& directory) {
  return {directory, directory_committer(directory.store, directory.location)};
}

class DeltaFormat final : public DirectoryFormat {
 public:
  std::string_view name() const override { return kFormatName; }

  bool holds_table(ObjectStore& store, const std::string& location) const override {
    return store.stat(commit_path(location, 0)) || list_log(store, location).latest();
  }

  std::shared_ptr<TableFormat> open(const TableDirectory& directory) const override {
    const TableContext table = context_of(directory);
    LogListing listing;
    VersionPtr latest =
        concerning(table.table_name, [&] { return load_recent(table, std::nullopt, listing); });
    return latest ? std::make_shared<DeltaTable>(TableState(table, std::move(latest))) : nullptr;
  }

  std::shared_ptr<TableFormat> stage(const TableDirectory& directory,
                                     const TableDefinition& definition,
                                     bool replace) const override {
    const TableContext table = context_of(directory);
    const LogListing listing = table.committer->list();
    if (!replace && listing.latest()) {
      fail(ErrorKind::already_exists, "{} exists already: there is a Delta table at {}",
           table.table_name, table.location);
    }
    return concerning(table.table_name, [&] {
      const VersionPtr old = load_latest(table, listing);
      if (old) check_writable(old->header.protocol);
      if (old) refuse_if_mirror(old->header.metadata.configuration, kFormatName);
      TableState state(table, old);
      state.stage(new_header(definition, old.get()), replace);
      return std::make_shared<DeltaTable>(std::move(state));
    });
  }

  void purge(const TableDirectory& directory) const override {
    concerning(directory.table_name, [&] { delta::purge(context_of(directory)); });
  }
};

}  // namespace

const DirectoryFormat& format() {
  static const DeltaFormat instance;
  return instance;
}

}  // namespace limno::delta
