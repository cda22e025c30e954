#include "convert/table_files.h"

#include "base/text.h"
#include "codec/file_reader.h"
#include "model/file_remover.h"
#include "scan/masks.h"
#include "scan/task_reader.h"
#include "storage/requests.h"

namespace limno::convert {

std::string TableFiles::state() const {
  Digest sum = 0;
  for (const LiveFile& file : files) sum += digest_of_file(file.name, file.mask);
  return to_hex(bytes_of(sum));
}

int64_t TableFiles::live_rows() const {
  int64_t rows = 0;
  for (const LiveFile& file : files) rows += file.live_rows();
  return rows;
}

Checksum TableFiles::checksum(const Runtime& runtime, const LiveFile& file) const {
  const SnapshotInfo& info = snapshot->info();
  const auto batches = read_task(runtime, info, file.task, info.schema.fields, file.mask);
  Checksum checksum;
  while (const Batch batch = batches->next()) checksum.add(*batch);
  return checksum;
}

TableFiles list_files(const Runtime& runtime, std::shared_ptr<const Snapshot> snapshot,
                      const std::string& location) {
  TableFiles table{.snapshot = std::move(snapshot)};
  if (!table.snapshot) return table;
  const SnapshotInfo& info = table.snapshot->info();
  const Plan plan = table.snapshot->plan({});
  TableArea area(location);
  for (const ScanTask& task : plan.tasks) {
    const std::optional<std::string> relative = area.relative(task.file.path);
    table.files.push_back({task, relative.value_or(task.file.path), relative.has_value()});
  }
  TaskMasks masks(runtime, info, plan.tasks);
  masks.resolve_equality_deletes();
  const auto resolve = [&](size_t i) {
    runtime.check_cancelled();
    LiveFile& file = table.files[i];
    const DataFile& data = file.task.file;
    file.mask = masks.mask(i);
    if (file.task.is_log) {
      file.log_rows = table.checksum(runtime, file);
      file.rows = file.log_rows.rows + file.mask.hidden_count();
    } else if (data.record_count) {
      file.rows = *data.record_count;
    } else {
      file.rows = FileReader(*info.store, data, {}, info.matching).row_count();
    }
  };
  overlap_requests(location, table.files.size(), resolve, runtime.threads.get());
  return table;
}

void take_types(std::vector<Field>& fields, std::span<const Field> from) {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!fields[i].type.is_nested()) fields[i].type = from[i].type;
    take_types(fields[i].type.children, from[i].type.children);
  }
}

// By positions, since one set has several serialised forms.
Digest digest_of_file(std::string_view name, const Mask& mask) {
  const std::vector<int64_t> positions = mask.positions();
  return Digester()
      .add(name)
      .add({reinterpret_cast<const char*>(positions.data()), positions.size() * sizeof(int64_t)})
      .finish();
}

std::string bytes_of(Digest digest) {
  return {reinterpret_cast<const char*>(&digest), sizeof digest};
}

}  // namespace limno::convert
