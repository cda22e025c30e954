#include "hudi/pending_write.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/error_context.h"
#include "codec/file_reader.h"
#include "hudi/conflicts.h"
#include "hudi/creation.h"
#include "hudi/guest_files.h"
#include "hudi/hudi_snapshot.h"
#include "hudi/merged_slice.h"
#include "hudi/metadata/building.h"
#include "hudi/partition_writer.h"
#include "hudi/services.h"
#include "hudi/slice_files.h"
#include "model/shared_work.h"
#include "storage/directories.h"

namespace limno::hudi {
namespace {

constexpr const char* kBulkInsert = "BULK_INSERT";

// A task with the rows that the statement changed; null for all its live ones.
using ChangedTask = std::pair<const ScanTask*, const Mask*>;

int64_t count_log_rows(const MergePlan& plan) {
  const int64_t records =
      plan.blocks.empty() ? 0 : plan.blocks.back().first + plan.blocks.back().count;
  return records - plan.unused.hidden_count() + std::ssize(plan.patches);
}

// Whether the changed rows are all the live rows of their groups.
bool empties_groups(const TableView& view, const std::vector<ChangedTask>& tasks) {
  std::map<GroupId, int64_t> rows_left;
  for (const auto& [task, changed] : tasks) {
    const auto* merge = static_cast<const MergedSlice*>(task->merge.get());
    const auto count_rows = [&](const DataFile& file) {
      return FileReader(view.table().store(), file, {}, view.matching()).row_count();
    };
    int64_t base_rows = merge == nullptr ? count_rows(task->file) : 0;
    if (merge != nullptr && merge->slice().base) {
      base_rows = count_rows(view.data_file(merge->slice().group, *merge->slice().base)) -
                  merge->superseded().hidden_count();
    }
    const int64_t log_rows = merge == nullptr ? 0 : count_log_rows(merge->plan());
    int64_t& left = rows_left.emplace(slice_of(*task).group, base_rows + log_rows).first->second;
    left -= changed != nullptr ? changed->hidden_count() : task->is_log ? log_rows : base_rows;
  }
  return std::ranges::all_of(rows_left, [](const auto& entry) { return entry.second == 0; });
}

// Files from before the start of a timeline count as committed.
void refuse_old_data_files(const TableState& table) {
  const std::string& location = table.directory().location;
  if (!table.commits().empty()) {
    fail(ErrorKind::corrupt, "{} has a Hudi timeline but no hoodie.properties", location);
  }
  for (const std::string& partition : list_directories(table.directory())) {
    for (const auto& [file_id, group] : list_partition(table.directory(), partition).groups) {
      const GroupFile& file = group.bases.empty() ? group.logs.front() : group.bases.front();
      if (table.find(file.parts.instant) != nullptr) continue;
      fail(ErrorKind::already_exists, "{} holds the data files of a Hudi table, such as {}",
           location, file.name);
    }
  }
}

// Every group on disk. Hudi's cleaner passes over the directories that an earlier REPLACE unmarked,
// and this one may mark them again.
std::set<GroupId> all_groups(const TableDirectory& directory) {
  std::set<GroupId> groups;
  for (const std::string& partition : list_directories(directory)) {
    for (const auto& entry : list_partition(directory, partition).groups) {
      groups.insert({partition, entry.first});
    }
  }
  return groups;
}

// Spark fails on a partition whose path does not fit the table's partition columns. The commit has
// landed, so this does not fail.
void unmark_old_partitions(const TableDirectory& directory, const Commit& commit) try {
  std::set<std::string> written;
  for (const WriteStat& stat : commit.stats) written.insert(stat.group.partition);
  for (const std::string& partition : list_directories(directory)) {
    if (written.contains(partition)) continue;
    const std::string path = data_path(directory.location, partition, kPartitionMetadata);
    directory.store->remove_quietly(path);
    directory.store->remove_quietly(path + ".parquet");
  }
} catch (const Error&) {
  return;
}

void refuse_if_clustering(const PendingServices& pending, const std::set<GroupId>& replaced) {
  for (const auto& [group, instant] : pending.clusterings) {
    if (!replaced.contains(group)) continue;
    fail(ErrorKind::conflict, "the clustering {} must finish first; nothing was committed",
         instant);
  }
}

class HudiWrite final : public PendingWrite, public SharedWrite {
 public:
  HudiWrite(OpenTable& table, Operation operation)
      : table_(table),
        begun_(table),
        operation_(operation),
        snapshot_(make_snapshot(table.view, table.is_staged ? Reading::nothing : Reading::merged)),
        generator_(view().config(), view().schema().schema) {
    check_writable(table.replaced ? *table.replaced : view().table());
    const Settings settings = read_settings(view().config());
    if (!table.is_staged) {
      check_index(view(), settings);
      generator_.follow_stored_keys(table.view);
    }
    layout_ = {.schema = view().schema().schema,
               .carried_columns = {meta_fields()[kRecordKey], meta_fields()[kPartitionPath]},
               .merge_on_read = view().config().merge_on_read};
    for (const std::string& name : view().config().partition_fields) {
      const FieldId id = named_field(layout_.schema, name, "partition field").id;
      layout_.partitioning.fields.push_back({.source_id = id, .field_id = id, .name = name});
    }
  }

  std::shared_ptr<const Snapshot> base() const override { return snapshot_; }
  const WriteLayout& layout() const override { return layout_; }

  std::string new_data_path(const Partition& /*partition*/) override {
    fail(ErrorKind::internal, "{}: a Hudi table's rows go to its sink", name());
  }

  RowSink* row_sink(QueryEngine& engine) override {
    rows_ = concerning(name(),
                       [&] { return std::make_unique<IncomingRows>(view(), generator_, engine); });
    return rows_.get();
  }

  bool try_commit(const Change& change) override {
    if (shared_) return concerning(name(), [&] { return commit_shared(change); });
    if (!rows_ || !change.added.empty() || !change.added_equality_deletes.empty()) {
      fail(ErrorKind::unsupported, "{}: files cannot be added to a Hudi table as they are", name());
    }
    return concerning(name(), [&] {
      if (!std::exchange(is_prepared_, true)) prepare(change);
      const bool is_empty =
          rows_->partitions().empty() && !replaces_groups() && change.transactions.empty();
      if (is_empty && !begun_.is_staged) return true;
      if (!attempt(false) && !attempt(true)) return false;
      finish();
      return true;
    });
  }

  void abandon() noexcept override { shared_.reset(); }

  // Only a replacecommit can disown the files of attempts that lost, so an append is one too.
  std::string share() override {
    return concerning(name(), [&] {
      if (read_settings(view().config()).buckets > 0) {
        fail(ErrorKind::unsupported,
             "a table with a bucket index cannot be written by a job, whose tasks can only add "
             "file groups; write it from one machine");
      }
      const TableLock lock(view().table());
      shared_start_ = roll_back_failed_writes(lock, load(lock));
      const char* operation = operation_ == Operation::append ? kBulkInsert : "INSERT_OVERWRITE";
      shared_.emplace(lock, shared_start_, kReplaceCommit, write_replace_request(operation));
      shared_->admit_guests();
      return shared_->time();
    });
  }

  void join(const std::string& ticket, int64_t task) override {
    concerning(name(), [&] { shared_.emplace(view().table_ptr(), ticket); });
    task_ = task;
  }

  std::vector<DataFile> hand_over(std::vector<DataFile> /*written*/) override {
    return concerning(name(), [&] {
      rows_->settle();
      if (operation_ == Operation::append) refuse_stored_keys(begun_.view, generator_, *rows_);
      std::vector<DataFile> files =
          write_guest_files(begun_.view, generator_, *rows_, *shared_, task_);
      shared_->leave();
      return files;
    });
  }

 private:
  const TableView& view() const { return *begun_.view; }
  const TableDirectory& directory() const { return view().table().directory(); }
  const std::string& name() const { return directory().table_name; }
  bool creates_table() const { return begun_.is_staged && !begun_.replaced; }
  bool replaces_groups() const {
    return replaces_everything_ || replaces_partitions_ || !dropped_groups_.empty();
  }

  void prepare(const Change& change) {
    premises_ = {.read_filter = begun_.replaced ? Predicate::always() : change.read_filter,
                 .transactions = change.transactions};
    replaces_everything_ = begun_.replaced || (change.removes_everything && !begun_.is_staged);
    replaces_partitions_ = change.replaces_written_partitions && !begun_.is_staged;

    std::vector<ChangedTask> tasks;
    for (const MaskedFile& file : change.masked) tasks.emplace_back(&file.task, &file.changed);
    for (const ScanTask& task : change.removed) tasks.emplace_back(&task, nullptr);
    for (const auto& entry : tasks) premises_.changed_groups.insert(slice_of(*entry.first).group);
    if (operation_ == Operation::overwrite && empties_groups(view(), tasks)) {
      dropped_groups_ = premises_.changed_groups;
    } else {
      view().runtime().threads->parallel_for(
          tasks.size(), [&](size_t i) { remove_rows(*tasks[i].first, tasks[i].second); });
    }
    premises_.changed_groups.merge(rows_->keyed().changed_groups());
    rows_->settle();
  }

  // Without `changed`, all the task's live rows go.
  void remove_rows(const ScanTask& task, const Mask* changed) {
    const FileSlice slice = slice_of(task);
    const std::vector<Field> key{meta_fields()[kRecordKey]};
    const Mask dead = task.merge && !task.is_log ? task.merge->superseded() : Mask();
    const RowVisitor visit = [&](const Batch& batch, int64_t first) {
      const Column keys = (changed != nullptr ? only_rows(batch, *changed, first)
                                              : without_rows(batch, dead, first))
                              ->column(0);
      if (keys->null_count() > 0) fail(ErrorKind::corrupt, "{}: a row has no key", task.file.path);
      rows_->remove(slice.group, keys);
    };
    if (task.is_log) return for_each_batch(*task.merge->read_logs(key), visit);
    read_base_file_in_parallel(view(), slice, key, visit);
  }

  // The stored table, checked against the statement; for one to be created, its bare timeline.
  TablePtr load(const TableLock& lock) const {
    if (creates_table()) {
      TablePtr bare = load_uncreated(lock, directory(), view().config());
      if (!bare) fail_created_meanwhile(directory());
      return bare;
    }
    TablePtr now = lock.reload(view().table());
    if (begun_.replaced) {
      check_premises(TableView(begun_.replaced), now, premises_);
    } else {
      check_premises(view(), now, premises_);
    }
    return now;
  }

  std::set<GroupId> groups_to_replace(const TablePtr& stored,
                                      const std::set<std::string>& written) const {
    if (!replaces_everything_ && !replaces_partitions_) return dropped_groups_;
    if (begun_.replaced) return all_groups(directory());
    const TableView now(stored, view().schema());
    const std::vector<std::string> partitions(written.begin(), written.end());
    std::set<GroupId> groups = dropped_groups_;
    for (const std::string& partition : replaces_everything_ ? now.partitions() : partitions) {
      for (const FileSlice& slice : now.slices(partition)) groups.insert(slice.group);
    }
    return groups;
  }

  std::string operation_name() const {
    if (replaces_everything_) return "INSERT_OVERWRITE_TABLE";
    if (replaces_groups()) return "INSERT_OVERWRITE";
    if (operation_ == Operation::delete_) return "DELETE";
    return generator_.has_key_fields() || !premises_.changed_groups.empty() ? "UPSERT" : "INSERT";
  }

  bool attempt(bool holds_lock) {
    std::optional<TableLock> lock(std::in_place, view().table());
    const TablePtr start = roll_back_failed_writes(*lock, load(*lock));
    // One that was killed may have had other partition columns.
    const bool follows_a_creator = creates_table() && !start->instants().empty();
    if (creates_table()) {
      refuse_old_data_files(*start);
      make_usual_directories(*start);
      if (rows_->partitions().empty() && premises_.transactions.empty()) {
        create_table(*start);
        if (follows_a_creator) unmark_old_partitions(directory(), {});
        build_indexes(*lock);
        return true;
      }
    }
    const char* action = replaces_groups()               ? kReplaceCommit
                         : view().config().merge_on_read ? kDeltaCommit
                                                         : kCommit;
    Transaction transaction(*lock, start, action,
                            replaces_groups() ? write_replace_request(operation_name()) : "");
    if (!holds_lock) lock.reset();
    std::vector<WriteStat> certain;
    const Commit commit = write_files(start, transaction, certain);

    if (!lock) lock.emplace(view().table());
    const TablePtr now = load(*lock);
    if (is_outdated(*start, *now, commit, generator_.has_key_fields() || replaces_groups())) {
      return false;
    }
    view().runtime().check_cancelled();
    complete(*lock, *now, transaction, commit);
    rows_->keyed().committed(transaction.time(), certain);
    if (follows_a_creator || now->config().partition_fields != view().config().partition_fields) {
      unmark_old_partitions(directory(), commit);
    }
    if (begun_.is_staged) build_indexes(*lock);
    return true;
  }

  // The table stands, and is sound without them.
  void build_indexes(const TableLock& lock) const {
    try {
      metadata::follow_options(lock, reload(view().table()), nullptr);
    } catch (const Error&) {
      // CREATE INDEX reports what is wrong.
    }
  }

  Commit write_files(const TablePtr& start, Transaction& transaction,
                     std::vector<WriteStat>& certain) const {
    const TablePtr target =
        begun_.replaced ? TableState::load_as(directory(), view().config()) : start;
    WriteContext context(std::make_shared<TableView>(target, view().schema()), transaction);
    std::set<std::string> written;
    for (const PartitionRows& rows : rows_->partitions()) written.insert(rows.partition);
    Commit commit{.operation = operation_name(),
                  .extra = view().commit_extra(),
                  .replaced = groups_to_replace(start, written)};
    for (const AppTransaction& one : premises_.transactions) {
      commit.extra[transaction_key(one.app_id)] = std::to_string(one.version);
    }
    const PendingServices pending(*start);
    refuse_if_clustering(pending, commit.replaced);
    const GroupNames names(*context.view);
    const PartitionWrite write{context,        generator_,     pending, commit.replaced,
                               rows_->spool(), rows_->keyed(), names};
    const std::vector<PartitionRows>& partitions = rows_->partitions();
    std::vector<PartitionStats> stats(partitions.size());
    view().runtime().threads->parallel_for(
        partitions.size(), [&](size_t i) { stats[i] = write_partition(write, partitions[i]); });
    for (PartitionStats& some : stats) {
      std::ranges::move(some.all, std::back_inserter(commit.stats));
      std::ranges::move(some.certain, std::back_inserter(certain));
    }
    if (begun_.is_staged) metadata::check_first_keys(context.view, transaction.time(), commit);
    return commit;
  }

  // The guests' rows are gone, so a race that is lost cannot be run again.
  bool commit_shared(const Change& change) {
    if (change.empty()) {
      shared_.reset();
      return true;
    }
    premises_ = {.read_filter = change.read_filter};
    replaces_everything_ = change.removes_everything;
    replaces_partitions_ = change.replaces_written_partitions;
    Commit commit{.operation = replaces_groups() ? operation_name() : kBulkInsert,
                  .extra = view().commit_extra(),
                  .stats = stats_of_new_groups(change.added)};
    std::set<std::string> written;
    for (const WriteStat& stat : commit.stats) written.insert(stat.group.partition);
    commit.replaced = groups_to_replace(shared_start_, written);
    refuse_if_clustering(PendingServices(*shared_start_), commit.replaced);
    std::set<GroupId> strays = shared_->dismiss_guests(commit.stats);
    {
      const TableLock lock(view().table());
      const TablePtr now = load(lock);
      if (is_outdated(*shared_start_, *now, commit,
                      generator_.has_key_fields() || replaces_groups())) {
        fail(ErrorKind::conflict,
             "another writer has changed a partition that the job wrote; nothing was committed");
      }
      commit.replaced.merge(strays);
      shared_->complete(lock, *now, commit);
    }
    shared_.reset();
    finish();
    return true;
  }

  void complete(const TableLock& lock, const TableState& now, Transaction& transaction,
                const Commit& commit) const {
    if (creates_table()) return create_table(lock, now, transaction, commit);
    if (!begun_.replaced) return transaction.complete(lock, now, commit);
    transaction.check_alive(lock, now);
    TableConfig config = view().config();
    config.properties[kReplacedAtKey] = transaction.time();
    keep_config_before(directory(), transaction.time(), now.config());
    replace_config(directory(), config);
    try {
      // The old table's indexes are left as they are, in case this fails.
      transaction.complete(lock, *TableState::load_as(directory(), view().config(), &now), commit);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unknown_outcome) replace_config(directory(), now.config());
      throw;
    }
  }

  // The commit has landed, so nothing here may pass for its failure.
  void finish() {
    table_.is_staged = false;
    table_.replaced = nullptr;
    try {
      table_.view = std::make_shared<TableView>(reload(view().table()));
      if (run_inline_services(table_.view->table_ptr())) {
        table_.view = std::make_shared<TableView>(reload(view().table()));
      }
    } catch (const Error&) {
      // The next write tries again, and CALL reports what is wrong.
    }
  }

  OpenTable& table_;
  OpenTable begun_;
  Operation operation_;
  std::shared_ptr<const Snapshot> snapshot_;
  KeyGenerator generator_;
  WriteLayout layout_;
  std::unique_ptr<IncomingRows> rows_;

  bool is_prepared_ = false;
  Premises premises_;
  bool replaces_everything_ = false;
  bool replaces_partitions_ = false;
  std::set<GroupId> dropped_groups_;

  // Set for the owner of a shared write, and for a guest.
  std::optional<Transaction> shared_;
  TablePtr shared_start_;  // the owner's
  int64_t task_ = 0;       // a guest's
};

}  // namespace

std::unique_ptr<PendingWrite> begin_write(OpenTable& table, Operation operation) {
  return std::make_unique<HudiWrite>(table, operation);
}

}  // namespace limno::hudi
