#include "iceberg/conflicts.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/format.h"
#include "iceberg/bounds.h"
#include "iceberg/delete_index.h"
#include "iceberg/file_filter.h"
#include "iceberg/manifest_list.h"
#include "iceberg/manifest_reader.h"
#include "model/widening.h"

namespace limno::iceberg {
namespace {

using FilesByPath = std::unordered_map<std::string_view, const DataFile*>;

[[noreturn]] void conflict(const TableView& table, std::string_view what) {
  fail(ErrorKind::conflict, "{} changed during this write: {}; nothing was committed",
       table.context().name, what);
}

FilesByPath touched_files(const Change& change) {
  FilesByPath files;
  for (const ScanTask& task : change.removed) files[task.file.path] = &task.file;
  for (const MaskedFile& masked : change.masked) files[masked.task.file.path] = &masked.task.file;
  return files;
}

// Whether the change would be the same whatever rows the table held.
bool is_blind(const Change& change) {
  return change.removed.empty() && change.masked.empty() && !change.removes_everything &&
         change.removed_deletes.empty() && change.read_filter.is_never();
}

void check_fields(const TableView& current, std::span<const Field> written,
                  std::span<const Field> fields) {
  for (const Field& field : fields) {
    const auto found = std::ranges::find(written, field.id, &Field::id);
    const bool is_written = found != written.end();
    const auto name = [&] { return current.schema().full_name(field.id); };
    if (field.required && (is_written ? !found->required : field.initial_default.is_null())) {
      conflict(current, formatted("column {} is now required", name()));
    }
    if (!is_written) continue;
    if (field.type.is_nested() && field.type.id == found->type.id) {
      check_fields(current, found->type.children, field.type.children);
    } else if (!widens_to(found->type, field.type)) {
      conflict(current, formatted("column {} is now {}", name(), to_sql(field.type)));
    }
  }
}

void check_schema_unchanged(const TableView& base, const TableView& current) {
  const auto remains = [&](const Field& field) {
    return current.schema().find(field.id) != nullptr;
  };
  if (std::ranges::none_of(base.schema().fields, remains)) {
    conflict(current, "none of its columns is left");
  }
  check_fields(current, base.schema().fields, current.schema().fields);
}

void check_specs(const TableView& current, const Change& change) {
  std::set<int32_t> used;
  for (const DataFile& file : change.added) used.insert(file.spec_id);
  for (const DeleteFile& file : change.added_equality_deletes) {
    if (!file.partition.empty()) used.insert(file.spec_id);
  }
  for (const PartitionSpec& spec : current.metadata().specs) used.erase(spec.id);
  if (!used.empty()) conflict(current, formatted("partition spec {} is gone", *used.begin()));
}

// The commits after the base, oldest first. Nothing if the history does not lead back to it.
std::optional<std::vector<const SnapshotRecord*>> commits_since(const TableView& base,
                                                                const TableView& current) {
  const auto id_of = [](const SnapshotRecord* snapshot) {
    return snapshot != nullptr ? std::optional(snapshot->id) : std::nullopt;
  };
  const std::optional<int64_t> base_id = id_of(base.snapshot());
  std::vector<const SnapshotRecord*> commits;
  if (id_of(current.snapshot()) == base_id) return commits;
  for (const SnapshotRecord* snapshot : ancestry(current.metadata(), current.snapshot())) {
    commits.push_back(snapshot);
    if (snapshot->parent_id == base_id) return std::vector(commits.rbegin(), commits.rend());
  }
  return std::nullopt;
}

// As opposed to rolled back, or with snapshots expired: its history starts anew.
bool was_replaced(const TableView& base, const TableView& current) {
  const auto history = ancestry(current.metadata(), current.snapshot());
  return history.empty() || (!history.back()->parent_id &&
                             base.metadata().find_snapshot(history.back()->id) == nullptr);
}

// Which of another commit's equality deletes a change cannot live with.
enum class KeyConflicts : uint8_t { on_touched_files, of_one_partition, none };

KeyConflicts key_conflicts(const TableView& base, const Change& change, Isolation isolation) {
  if (isolation != Isolation::rewrite) return KeyConflicts::on_touched_files;
  // Rows that move to another spec would escape some such deletes, and meet others.
  const auto moves = [&](const ScanTask& task) {
    return task.file.spec_id != base.metadata().default_spec().id;
  };
  return std::ranges::any_of(change.removed, moves) ? KeyConflicts::of_one_partition
                                                    : KeyConflicts::none;
}

// Looks for one other commit's conflicts with a change.
class CommitCheck {
 public:
  CommitCheck(const TableView& table, const SnapshotRecord& commit, const FilesByPath& touched,
              const Predicate& read_filter)
      : table_(table),
        commit_(commit),
        operation_(text_property(commit.summary, "operation", "commit")),
        touched_(touched),
        manifests_(read_manifest_list(table, &commit)),
        // A `replace` moves rows between files and changes none.
        read_filter_(table, operation_ == "replace" ? Predicate::never() : read_filter, manifests_),
        stats_(table, read_filter_.columns()) {}

  void run(KeyConflicts key_conflicts) const {
    std::vector<ManifestEntry> added_deletes;
    for (const ManifestFile& manifest : manifests_) {
      if (manifest.added_snapshot_id != commit_.id) continue;
      ManifestReader reader(table_, manifest, MetricsSelection::all());
      while (auto entry = reader.next()) {
        if (entry->status == EntryStatus::existing) continue;
        check_entry(*entry);
        if (!entry->is_live() || entry->content == FileContent::data) continue;
        if (entry->content == FileContent::position_deletes ||
            key_conflicts == KeyConflicts::on_touched_files) {
          added_deletes.push_back(*std::move(entry));
        } else if (key_conflicts == KeyConflicts::of_one_partition &&
                   !is_global_delete(table_.metadata(), *entry)) {
          fail_for(formatted("deleted rows by key in one partition ({})", entry->path));
        }
      }
    }
    if (added_deletes.empty()) return;
    const DeleteIndex deletes(table_, std::move(added_deletes));
    for (const auto& [path, file] : touched_) {
      if (!deletes.position_deletes(*file).empty() || !deletes.equality_deletes(*file).empty()) {
        fail_for(formatted("deleted rows of {}", path));
      }
    }
  }

 private:
  void check_entry(const ManifestEntry& entry) const {
    const bool is_data = entry.content == FileContent::data;
    if (is_data && !entry.is_live() && touched_.contains(entry.path)) {
      fail_for(formatted("removed {}", entry.path));
    }
    // A delete file goes along with its data file, or for a newer one: those are what count.
    if ((is_data || entry.is_live()) && may_affect_rows_read(entry)) {
      fail_for(formatted("{} rows that this write may depend on ({})",
                         is_data && entry.is_live() ? "added" : "deleted", entry.path));
    }
  }

  bool may_affect_rows_read(const ManifestEntry& entry) const {
    std::vector<ColumnStats> stats = stats_.decode(entry);
    if (entry.content != FileContent::data) {
      // Only its keys say which rows a delete file reaches.
      std::erase_if(stats, [&](const ColumnStats& column) {
        return std::ranges::count(entry.equality_ids, column.field_id) == 0;
      });
    }
    return read_filter_.may_match(entry.partition) && read_filter_.may_match(stats);
  }

  [[noreturn]] void fail_for(std::string_view what) const {
    conflict(table_, formatted("snapshot {} ({}) {}", commit_.id, operation_, what));
  }

  const TableView& table_;
  const SnapshotRecord& commit_;
  std::string operation_;
  const FilesByPath& touched_;
  std::vector<ManifestFile> manifests_;
  FileFilter read_filter_;
  StatsCodec stats_;
};

// For each file, the manifest that lists it as live.
std::unordered_map<std::string_view, std::string_view> locate_files(
    const TableView& table, std::span<const ManifestFile> manifests, const FilesByPath& files) {
  std::unordered_set<std::string_view> listed;
  for (const ManifestFile& manifest : manifests) listed.insert(manifest.path);
  // Manifests never change, so one that is still listed need not be read again.
  std::unordered_map<std::string_view, std::string_view> homes;
  for (const auto& [path, file] : files) {
    if (listed.contains(file->origin)) homes[path] = file->origin;
  }
  for (const ManifestFile& manifest : manifests) {
    if (homes.size() == files.size()) break;
    if (manifest.content != ManifestContent::data) continue;
    ManifestReader reader(table, manifest, MetricsSelection::none());
    while (const auto entry = reader.next_live()) {
      const auto found = files.find(entry->path);
      if (found != files.end()) homes.try_emplace(found->first, manifest.path);
    }
  }
  return homes;
}

std::string describe_head(const TableView& table) {
  if (table.snapshot() == nullptr) return "an empty table";
  return formatted("snapshot {}", table.snapshot()->id);
}

}  // namespace

void check_conflicts(const TableView& base, const TableView& current, const Change& change,
                     Isolation isolation) {
  if (!change.added.empty()) check_schema_unchanged(base, current);
  check_specs(current, change);

  const auto commits = commits_since(base, current);
  if (!commits && was_replaced(base, current)) {
    conflict(current, formatted("it was replaced by {}", describe_head(current)));
  }
  if (is_blind(change)) return;
  if (!commits) {
    conflict(current,
             formatted("{} does not descend from {}", describe_head(current), describe_head(base)));
  }

  const FilesByPath touched = touched_files(change);
  // Masks are stored differently from version 3, and rewritten rows must keep their ids.
  if (const int32_t version = current.metadata().format_version;
      version != base.metadata().format_version && !touched.empty()) {
    conflict(current, formatted("it was upgraded to format version {}", version));
  }

  // Rows that arrived meanwhile must not go unseen along with everything else.
  Predicate read_filter =
      isolation == Isolation::serializable ? change.read_filter : Predicate::never();
  if (change.removes_everything) read_filter = Predicate::always();
  // Statistics are read with the columns' current types, which the filter's values must have too.
  for (const FieldId id : read_filter.fields()) {
    if (base.column_type(id) != current.column_type(id)) read_filter = Predicate::always();
  }
  const KeyConflicts keys = key_conflicts(base, change, isolation);
  for (const SnapshotRecord* commit : *commits) {
    CommitCheck(current, *commit, touched, read_filter).run(keys);
  }
}

Removal find_removal(const TableView& current, std::span<const ManifestFile> manifests,
                     const Change& change) {
  const auto homes = locate_files(current, manifests, touched_files(change));
  const auto home_of = [&](const DataFile& file) {
    const auto found = homes.find(file.path);
    if (found == homes.end()) {
      conflict(current, formatted("{} no longer has {}", describe_head(current), file.path));
    }
    return found->second;
  };

  Removal removal{.everything = change.removes_everything};
  for (const ScanTask& task : change.removed) {
    removal.data_manifests.emplace(home_of(task.file));
    removal.data_files.insert(task.file.path);
    removal.deletes_of.insert(task.file.path);
  }
  std::unordered_set<std::string_view> added;
  for (const DataFile& file : change.added) added.insert(file.path);
  for (const MaskedFile& masked : change.masked) {
    if (!added.contains(masked.task.file.path)) home_of(masked.task.file);
    if (!masked.task.position_deletes.empty()) removal.deletes_of.insert(masked.task.file.path);
  }
  for (const DeleteFile& file : change.removed_deletes) {
    removal.delete_files.emplace(file.path, file.offset);
  }
  return removal;
}

}  // namespace limno::iceberg
