#include "hudi/upkeep.h"

#include <algorithm>

#include "base/progress.h"
#include "base/text.h"
#include "hudi/archive.h"
#include "hudi/services.h"
#include "hudi/transaction.h"

namespace limno::hudi {
namespace {

// The first instant that the archive must keep for `retention`; empty for all.
std::string first_kept_in_archive(const TableState& table, const Retention& retention) {
  const Settings settings = read_settings(table.config());
  const bool is_bounded =
      retention.most_versions && settings.clean_policy != CleanPolicy::file_versions;
  if (retention.keeps_history || (!retention.cutoff_millis && !is_bounded)) return {};
  std::vector<std::string> times;
  for (const Instant& instant : read_archive(table)) {
    if (instant.commit) times.push_back(instant.time);
  }
  for (const Instant& instant : table.commits()) times.push_back(instant.time);

  int64_t index =
      std::ssize(times) - retention.retain_last.value_or(retention.most_versions.value_or(1));
  if (!retention.cutoff_millis && settings.clean_policy == CleanPolicy::commits) {
    index = std::min(index, std::ssize(times) - settings.retained - 1);
  } else {
    const std::string cutoff =
        format_instant(retention.cutoff_millis.value_or(hours_ago(settings.retained)),
                       table.config().utc_timeline);
    const int64_t older = std::ranges::lower_bound(times, cutoff) - times.begin();
    index = std::min(index, retention.expires_version_at_cutoff ? older : older - 1);
  }
  return index <= 0 ? "" : times[index];
}

// From version 8, the time at which a log's commit completed says which slice it belongs to.
std::string before_oldest_log(const TableState& table, std::string limit) {
  if (!table.config().has_completion_times()) return limit;
  for (const std::string& partition : list_directories(table.directory())) {
    for (const auto& [file_id, group] : list_partition(table.directory(), partition).groups) {
      if (!group.logs.empty()) limit = std::min(limit, group.logs.front().parts.instant);
    }
  }
  return limit;
}

class HudiUpkeep final : public StorageUpkeep {
 public:
  explicit HudiUpkeep(ViewPtr& view) : view_(view) {}

  UpkeepRules rules() const override {
    const TableState& table = view_->table();
    check_writable(table);
    return {.store = table.directory().store,
            .location = table.directory().location,
            .metadata_directory = ".hoodie"};
  }

  int64_t expire(const Retention& retention, FileRemover& remover) override {
    if (!retention.versions.empty()) {
      fail(ErrorKind::unsupported,
           "a Hudi timeline can have no gaps, so versions expire only by age");
    }
    TablePtr table = refresh();
    const Settings settings = read_settings(table->config());
    // A stream's own commits clean the partitions that they change.
    const bool everywhere = !retention.most_versions || !settings.cleans_inline;
    if (!clean(table, settings, {everywhere, retention, &remover}).empty()) table = refresh();
    if (!retention.keeps_history && !remover.is_dry_run() && archive_timeline(table) > 0) {
      table = refresh();
    }
    if (everywhere && !remover.is_dry_run()) remove_stray_traces(*table);
    const std::string limit = first_kept_in_archive(*table, retention);
    if (limit.empty()) return 0;
    std::optional<TableLock> lock;
    if (!remover.is_dry_run()) table = lock.emplace(*table).reload(*table);
    return prune_archive(*table, before_oldest_log(*table, limit), remover);
  }

  // A file's name says whose it is. An instant that is not on the timeline may have begun since.
  void for_each_used_file(const PathVisitor& visit) override {
    const TableDirectory directory = view_->table().directory();
    const std::vector<std::string> partitions = list_directories(directory);
    Progress progress(*directory.runtime, std::ssize(partitions));
    TablePtr table = refresh();
    for (const std::string& partition : partitions) {
      for (const auto& [file_id, group] : list_partition(directory, partition).groups) {
        for (const auto* files : {&group.bases, &group.logs}) {
          for (const GroupFile& file : *files) {
            if (!is_known(*table, file)) table = reload(*table);
            if (is_known(*table, file)) visit(data_path(directory.location, partition, file.name));
          }
        }
      }
      progress.advance();
    }
  }

  bool is_hidden(std::string_view path) const override {
    const bool is_data = parse_file_name(file_name_of(path)) && !has_hidden_part(parent_of(path));
    return !is_data && has_hidden_part(path);
  }

  ManifestRewrite rewrite_manifests(std::optional<int32_t> spec_id, bool dry_run) override {
    if (spec_id.value_or(0) != 0)
      fail(ErrorKind::not_found, "it has no partition spec {}", *spec_id);
    const int64_t instants = archive_timeline(refresh(), dry_run);
    if (instants > 0) refresh();
    return {.rewritten = instants, .added = instants > 0 ? 1 : 0};
  }

 private:
  // A log of version 6 is named after its slice, and may hold any commit's blocks.
  static bool is_known(const TableState& table, const GroupFile& file) {
    const std::string& instant = file.parts.instant;
    return table.commits().empty() || table.is_committed(instant) ||
           table.find(instant) != nullptr ||
           (file.parts.is_log() && !table.config().has_completion_times());
  }

  TablePtr refresh() {
    view_ = std::make_shared<TableView>(reload(view_->table()));
    return view_->table_ptr();
  }

  ViewPtr& view_;
};

}  // namespace

std::shared_ptr<StorageUpkeep> make_upkeep(ViewPtr& view) {
  return std::make_shared<HudiUpkeep>(view);
}

}  // namespace limno::hudi
