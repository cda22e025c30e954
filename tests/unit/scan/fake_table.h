#pragma once

#include <algorithm>
#include <map>

#include "base/format.h"
#include "codec/parquet_writer.h"
#include "model/snapshot.h"
#include "scan/masks.h"
#include "scan/task_reader.h"
#include "support/rows.h"
#include "support/scratch.h"

namespace limno::test {

constexpr auto null = std::nullopt;

inline Field id_column() {
  return column(1, "id", TypeId::int64);
}

// Real Parquet files, planned as a table format would plan them. Every file is a commit of its own
// unless the test changes its sequence number.
class FakeTable : public Snapshot {
 public:
  explicit FakeTable(std::vector<Field> fields) { snapshot.schema.fields = std::move(fields); }

  DataFile write(const std::vector<Field>& fields, std::span<const Row> rows) {
    const std::string path = scratch.path(formatted("{}.parquet", ++commits));
    ParquetWriter writer(*snapshot.store, path, {.columns = fields});
    for (size_t first = 0; first < rows.size(); first += row_group_rows) {
      writer.write(
          make_batch(rows.subspan(first, std::min(row_group_rows, rows.size() - first)), fields));
      writer.end_row_group();
    }
    DataFile file = writer.finish();
    file.sequence_number = commits;
    return file;
  }

  ScanTask& append(const std::vector<Row>& rows, const Partition& partition = {}) {
    tasks.push_back({.file = write(snapshot.schema.fields, rows)});
    tasks.back().file.partition = partition;
    return tasks.back();
  }

  // With no partition, it applies to all.
  DeleteFile& delete_keys(const std::vector<FieldId>& key_ids, const std::vector<Row>& keys,
                          const Partition& partition = {}) {
    EqualityDeletes& deletes = scopes[{key_ids, partition}];
    deletes.key_ids = key_ids;
    deletes.key_schema = snapshot.schema.select(key_ids);
    DeleteFile file{write(deletes.key_schema.fields, keys)};
    file.kind = DeleteFile::Kind::equality;
    file.spec_id = partition.empty() ? 1 : 0;
    return deletes.files.emplace_back(file);
  }

  const SnapshotInfo& info() const override { return snapshot; }

  Plan plan(const PlanRequest& /*request*/) const override {
    Plan plan{.tasks = tasks};
    std::erase_if(plan.tasks, [&](const auto& task) { return task.file.sequence_number > as_of; });
    for (const auto& [scope, all] : scopes) {
      const auto deletes = std::make_shared<EqualityDeletes>(all);
      std::erase_if(deletes->files, [&](const auto& file) { return file.sequence_number > as_of; });
      for (ScanTask& task : plan.tasks) {
        if ((scope.second.empty() || scope.second == task.file.partition) &&
            !deletes->files.empty() && applies_to(deletes->files.back(), task.file)) {
          task.equality_deletes.push_back(deletes);
        }
      }
    }
    return plan;
  }

  // The live rows, task by task. Leaves what that took in `metrics`.
  std::vector<Row> scan(const std::vector<Field>& columns, const Predicate& filter = {}) {
    const Plan planned = plan({});
    TaskMasks masks(runtime, snapshot, planned.tasks);
    std::vector<Row> rows;
    for (size_t i = 0; i < planned.tasks.size(); ++i) {
      const auto source =
          read_task(runtime, snapshot, planned.tasks[i], columns, masks.mask(i), filter);
      std::ranges::move(rows_of(*source, columns), std::back_inserter(rows));
    }
    metrics = masks.metrics();
    return rows;
  }
  std::vector<Row> scan() { return scan(snapshot.schema.fields); }

  Scratch scratch;
  Runtime runtime = scratch.runtime();
  SnapshotInfo snapshot{.table_name = "t", .table_id = "id", .store = local_store()};
  size_t row_group_rows = 1 << 20;
  int64_t commits = 0;
  int64_t as_of = INT64_MAX;
  std::vector<ScanTask> tasks;
  std::map<std::pair<std::vector<FieldId>, Partition>, EqualityDeletes> scopes;
  MaskMetrics metrics;
};

// One row for each of first...last.
inline std::vector<Row> numbers(int64_t first, int64_t last) {
  std::vector<Row> rows;
  for (int64_t number = first; number <= last; ++number) rows.push_back(row(number));
  return rows;
}

}  // namespace limno::test
