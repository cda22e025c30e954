#include "hudi/clustering.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/error_context.h"
#include "base/text.h"
#include "hudi/conflicts.h"
#include "hudi/definition.h"
#include "hudi/guest_files.h"
#include "hudi/hudi_snapshot.h"
#include "hudi/merged_slice.h"
#include "hudi/partition_writer.h"
#include "hudi/records.h"
#include "hudi/services.h"
#include "model/row_order.h"
#include "model/shared_work.h"

namespace limno::hudi {
namespace {

constexpr const char* kOperation = "CLUSTER";
constexpr const char* kOwnerKey = "limno.v1.rolled.back.if.abandoned";
// What Hudi would carry the plan out with.
constexpr const char* kStrategy =
    "org.apache.hudi.client.clustering.run.strategy.SparkSortAndSizeExecutionStrategy";

DataFileName name_of(const DataFile& file) {
  return parse_file_name(file_name_of(file.path)).value();
}

GroupId group_of(const DataFile& file) {
  return {file.origin, name_of(file).file_id};
}

// The first two numbers of a write token.
std::string cube_of(const DataFile& file) {
  const std::string token = name_of(file).write_token;
  return token.starts_with('0') ? "" : token.substr(0, token.rfind('-'));
}

const FileSlice* logged_slice(const RewriteInput& input) {
  const LogMerge* merge = input.tasks.front().merge.get();
  return merge == nullptr ? nullptr : &static_cast<const MergedSlice*>(merge)->slice();
}

Json slice_json(const TableView& view, const RewriteInput& input) {
  const GroupId group = group_of(input.file());
  Json logs = Json::array();
  if (const FileSlice* slice = logged_slice(input)) {
    for (const GroupFile& log : slice->logs) logs.push_back(view.path_of(group, log.name));
  }
  return {{"dataFilePath", input.tasks.front().is_log ? "" : input.file().path},
          {"deltaFilePaths", logs},
          {"fileId", group.file_id},
          {"partitionPath", group.partition},
          {"bootstrapFilePath", ""},
          {"version", 1}};
}

std::string write_plan(const TableView& view, std::span<const std::vector<RewriteInput>> groups,
                       int64_t file_bytes) {
  Json inputs = Json::array();
  for (const std::vector<RewriteInput>& group : groups) {
    Json slices = Json::array();
    int64_t bytes = 0;
    for (const RewriteInput& input : group) {
      slices.push_back(slice_json(view, input));
      bytes += input.bytes;
    }
    inputs.push_back(
        {{"slices", slices},
         {"metrics", Json::object()},
         {"numOutputFileGroups", std::min<int64_t>(1 + (bytes / file_bytes), INT32_MAX)},
         {"extraMetadata", Json::object()},
         {"version", 1}});
  }
  const Json plan{
      {"inputGroups", inputs},
      {"strategy",
       {{"strategyClassName", kStrategy}, {"strategyParams", Json::object()}, {"version", 1}}},
      {"extraMetadata", Json::object()},
      {"version", 1},
      {"preserveHoodieMetadata", true}};
  return encode_record({{"operationType", kOperation},
                        {"clusteringPlan", plan},
                        {"extraMetadata", {{kOwnerKey, "true"}}},
                        {"version", 1}},
                       Record::requested_replace);
}

std::set<GroupId> busy_groups(const TableState& table) {
  std::set<GroupId> groups;
  for (const Instant& instant : table.instants()) {
    if (is_own_clustering(table, instant) && has_failed(table, instant)) continue;
    if (is_failed_compaction(table, instant)) continue;
    groups.merge(table.planned_groups(instant));
  }
  return groups;
}

// The keys of one new base file.
struct SharedSummary {
  std::mutex mutex;
  KeySummary keys;
};

class Clustering final : public PendingRewrite, public SharedWrite {
 public:
  explicit Clustering(OpenTable& table)
      : table_(table),
        view_(table.view),
        snapshot_(make_snapshot(view_, Reading::merged)),
        settings_(read_settings(view_->config())),
        layout_{.schema = view_->schema().schema,
                .carried_columns = meta_fields(),
                .clustering = clustering_ids(*view_),
                .target_file_bytes = settings_.max_file_bytes,
                .parquet = settings_.parquet,
                .default_stats = {.kind = StatsMode::Kind::none},
                .stored_columns = with_meta_fields(view_->schema().schema.fields),
                .stores_id = [](FieldId) { return false; }} {
    check_writable(view_->table());
    check_index(*view_, settings_);
    if (const std::string& reason = view_->schema().unwritable; !reason.empty()) {
      fail(ErrorKind::unsupported, "it cannot be written: {}", reason);
    }
    for (const std::string& name : view_->config().partition_fields) {
      const FieldId id = named_field(layout_.schema, name, "partition field").id;
      layout_.partitioning.fields.push_back({.source_id = id, .field_id = id, .name = name});
    }
  }

  std::shared_ptr<const Snapshot> base() const override { return snapshot_; }
  const WriteLayout& layout() const override { return layout_; }
  bool takes_integer_decimals() const override { return false; }

  std::string fixed_files_reason() const override {
    return settings_.buckets > 0 ? "its bucket index fixes the file group of each row" : "";
  }

  // A partition is its path, as the only value.
  std::vector<RewriteInput> inputs(const Predicate& filter) const override {
    const std::set<GroupId> busy = busy_groups(view_->table());
    std::vector<RewriteInput> found;
    for (ScanTask& task : snapshot_->plan({.filter = filter}).tasks) {
      if (task.is_log && !found.empty() && found.back().tasks.front().merge == task.merge) {
        found.back().tasks.push_back(std::move(task));
      } else if (!busy.contains(group_of(task.file))) {
        found.push_back(input_of(std::move(task)));
      }
    }
    return found;
  }

  void claim(std::span<const std::vector<RewriteInput>> groups) override {
    for (const std::vector<RewriteInput>& group : groups) {
      for (const RewriteInput& input : group)
        premises_.changed_groups.insert(group_of(input.file()));
    }
    concerning(name(), [&] {
      const TableLock lock(view_->table());
      const TablePtr now = check(roll_back_failed_writes(lock, lock.reload(view_->table())));
      transaction_.emplace(lock, now,
                           view_->config().has_completion_times() ? kClustering : kReplaceCommit,
                           write_plan(*view_, groups, settings_.max_file_bytes));
    });
  }

  std::string new_data_path(const Partition& partition) override {
    return new_file(partition, "").path;
  }

  RewriteOutput new_file(const Partition& partition, const std::string& cube) override {
    const GroupId group{partition.at(0).bytes(), new_file_id()};
    const std::string name = transaction().new_base_file(group, true, cube);
    const auto summary = std::make_shared<SharedSummary>();
    const auto adapt = [name, summary](const Batch& rows) {
      arrow::ArrayVector columns = rows->columns();
      columns[kFileName] = repeat_text(name, rows->num_rows());
      const std::scoped_lock lock(summary->mutex);
      summary->keys.add(*columns[kRecordKey]);
      return arrow::RecordBatch::Make(rows->schema(), rows->num_rows(), std::move(columns));
    };
    const auto footer = [summary, schema = stored_avro_schema(view_->schema())] {
      Properties values = summary->keys.finish();
      values["parquet.avro.schema"] = schema;
      return values;
    };
    return {view_->path_of(group, name), adapt, footer};
  }

  bool try_commit(const Change& change) override {
    Commit commit{.operation = kOperation,
                  .extra = view_->commit_extra(),
                  .stats = stats_of_new_groups(change.added)};
    for (const ScanTask& task : change.removed) commit.replaced.insert(group_of(task.file));
    concerning(name(), [&] {
      Transaction& own = transaction();
      if (is_shared_) commit.replaced.merge(own.dismiss_guests(commit.stats));
      const TableLock lock(view_->table());
      own.complete(lock, *check(lock.reload(view_->table())), commit);
    });
    try {
      table_.view = std::make_shared<TableView>(reload(view_->table()));
    } catch (const Error&) {
      // The commit has landed.
    }
    return true;
  }

  void abandon() noexcept override { transaction_.reset(); }

  std::string share() override {
    is_shared_ = true;
    transaction().admit_guests();
    return transaction().time();
  }

  void join(const std::string& ticket, int64_t /*task*/) override {
    concerning(name(), [&] { transaction_.emplace(view_->table_ptr(), ticket); });
  }

  std::vector<DataFile> hand_over(std::vector<DataFile> written) override {
    concerning(name(), [&] { transaction().leave(); });
    return written;
  }

 private:
  const std::string& name() const { return snapshot_->info().table_name; }

  // Once it has been abandoned, no part of its plan can be committed.
  Transaction& transaction() {
    if (transaction_) return *transaction_;
    fail(ErrorKind::conflict, "other writers changed the files to cluster; nothing was committed");
  }

  RewriteInput input_of(ScanTask task) const {
    RewriteInput input{.tasks = {std::move(task)}};
    if (const FileSlice* slice = logged_slice(input)) {
      // The filter may have left out the base file alone.
      if (slice->base && input.tasks.front().is_log) {
        input.tasks.insert(input.tasks.begin(),
                           {.file = view_->data_file(slice->group, *slice->base),
                            .merge = input.tasks.front().merge});
      }
      input.log_files = std::ssize(slice->logs);
      for (const GroupFile& log : slice->logs) input.log_bytes += log.size;
    }
    ScanTask& first = input.tasks.front();
    input.bytes = input.log_bytes + (first.is_log ? 0 : first.file.size_bytes);
    first.file.partition = {Value(first.file.origin)};
    first.file.clustering = cube_of(first.file);
    return input;
  }

  // Returns `now`, unless a commit or another service's plan has touched the claimed groups.
  TablePtr check(TablePtr now) {
    table_.view = std::make_shared<TableView>(now);
    check_premises(*view_, now, premises_);
    for (const Instant& other : now->instants()) {
      if (transaction_ && other.time == transaction_->time()) continue;
      for (const GroupId& group : now->planned_groups(other)) {
        if (!premises_.changed_groups.contains(group)) continue;
        fail(ErrorKind::conflict, "the {} {} has taken the file group {}; nothing was committed",
             other.action, other.time, group.file_id);
      }
    }
    return now;
  }

  OpenTable& table_;
  ViewPtr view_;
  std::shared_ptr<const Snapshot> snapshot_;
  Settings settings_;
  WriteLayout layout_;
  Premises premises_;
  std::optional<Transaction> transaction_;
  bool is_shared_ = false;
};

std::vector<DataFile> merge_logs(OpenTable& table, std::span<const RewriteInput> inputs) {
  std::set<GroupId> groups;
  for (const RewriteInput& input : inputs) groups.insert(group_of(input.file()));
  const std::vector<ServiceResult> results = compact(table.view->table(), &groups);
  table.view = std::make_shared<TableView>(reload(table.view->table()));
  std::vector<DataFile> files;
  for (const ServiceResult& result : results) {
    const Instant* instant = table.view->table().find(result.instant);
    if (instant == nullptr || !instant->commit) continue;
    for (const WriteStat& stat : instant->commit->stats) {
      files.push_back(
          table.view->data_file(stat.group, {.name = stat.file_name, .size = stat.file_bytes}));
    }
  }
  return files;
}

std::vector<DataFile> finish_merges(OpenTable& table) {
  const auto is_left = [&](const Instant& instant) {
    return is_failed_compaction(table.view->table(), instant);
  };
  if (std::ranges::none_of(table.view->table().instants(), is_left)) return {};
  return merge_logs(table, {});
}

}  // namespace

std::shared_ptr<FileRewrites> file_rewrites(OpenTable& table) {
  const std::string name = table.view->table().directory().table_name;
  return std::make_shared<FileRewrites>(FileRewrites{
      .begin =
          [&table, name] {
            return concerning(name, [&] { return std::make_unique<Clustering>(table); });
          },
      .merge_logs =
          [&table, name](std::span<const RewriteInput> inputs) {
            return concerning(name, [&] { return merge_logs(table, inputs); });
          },
      .finish_merges = [&table,
                        name] { return concerning(name, [&] { return finish_merges(table); }); }});
}

bool is_own_clustering(const TableState& table, const Instant& instant) {
  if (!instant.is_pending() ||
      (instant.action != kClustering && instant.action != kReplaceCommit)) {
    return false;
  }
  const Json request = decode_record(table.read_plan(instant), instant.requested_file);
  return !member(member(request, "extraMetadata"), kOwnerKey).is_null();
}

}  // namespace limno::hudi
