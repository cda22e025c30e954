#include "iceberg/added_entries.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <array>

#include "codec/parquet_writer.h"
#include "codec/puffin.h"
#include "model/arrow_types.h"
#include "storage/requests.h"

namespace limno::iceberg {
namespace {

constexpr size_t kPositionsPerBatch = 8192;

ManifestEntry entry_of(const ContentFile& file, FileContent content, const StatsCodec& stats) {
  if (!file.record_count) fail(ErrorKind::internal, "{} has no record count", file.path);
  return {.content = content,
          .path = file.path,
          .format = std::string(file_format_name(file.format)),
          .partition = {file.spec_id, file.partition},
          .record_count = *file.record_count,
          .size_bytes = file.size_bytes,
          .metrics = stats.encode(file.stats)};
}

DataFile write_positions(ObjectStore& store, const std::string& path, const MaskedFile& masked,
                         const ParquetOptions& options) {
  const Field path_column{kDeletedPathColumn, "file_path", Type::of(TypeId::string), true};
  const Field position_column{kDeletedPositionColumn, "pos", Type::of(TypeId::int64), true};
  // Readers older than referenced_data_file tell a file's only data file by its whole bounds.
  const ParquetFileSpec spec{.columns = {path_column, position_column},
                             .options = options,
                             .default_stats = {.truncate = 0},
                             .footer_metadata = {{"delete-type", "position"}}};
  const auto schema = to_arrow(spec.columns);
  ParquetWriter writer(store, path, spec);
  const std::vector<int64_t> positions = masked.mask.positions();
  for (size_t first = 0; first < positions.size(); first += kPositionsPerBatch) {
    const auto part =
        std::span(positions).subspan(first, std::min(kPositionsPerBatch, positions.size() - first));
    const std::vector<Value> values(part.begin(), part.end());
    writer.write(arrow::RecordBatch::Make(
        schema, std::ssize(values),
        {repeat_value(Value(masked.task.file.path), path_column.type, std::ssize(values)),
         make_array(values, position_column.type)}));
  }
  return writer.finish();
}

ManifestEntry store_position_file(const SnapshotDraft& draft, const MaskedFile& masked,
                                  const ParquetOptions& options, const StatsCodec& stats) {
  const DataFile& data = masked.task.file;
  const PartitionKey partition{data.spec_id, data.partition};
  const std::string path = draft.files.add(draft.names.data_file(partition, "-deletes.parquet"));
  const DataFile file = write_positions(*draft.table.context().store, path, masked, options);
  ManifestEntry entry = entry_of(file, FileContent::position_deletes, stats);
  entry.partition = partition;
  entry.referenced_data_file = data.path;
  return entry;
}

// A file could hold them all, but DuckDB 1.5 may then apply its first vector in place of another.
ManifestEntry store_vector(const SnapshotDraft& draft, const MaskedFile& masked) {
  const DataFile& data = masked.task.file;
  const std::string path = draft.files.add(draft.names.data_file({}, "-deletes.puffin"));
  PuffinWriter writer(*draft.table.context().store, path);
  const BlobRange blob = writer.add_deletion_vector(data.path, masked.mask);
  return {.content = FileContent::position_deletes,
          .path = path,
          .format = std::string(kPuffinFormat),
          .partition = {data.spec_id, data.partition},
          .record_count = masked.mask.hidden_count(),
          .size_bytes = writer.finish(),
          .referenced_data_file = data.path,
          .content_offset = blob.offset,
          .content_size = blob.length};
}

}  // namespace

StatsCodec written_stats_codec(const TableView& table) {
  std::vector<FieldId> columns = {kRowIdColumn, kLastUpdatedColumn};
  for_each_field(table.schema().fields, [&](const Field& field) { columns.push_back(field.id); });
  return {table, columns};
}

ManifestEntry data_entry(const DataFile& file, const StatsCodec& stats) {
  ManifestEntry entry = entry_of(file, FileContent::data, stats);
  entry.split_offsets = file.split_offsets;
  entry.sort_order_id = file.sort_order_id;
  return entry;
}

ManifestEntry equality_delete_entry(const DeleteFile& file, const StatsCodec& stats) {
  if (file.equality_ids.empty()) fail(ErrorKind::invalid, "{} has no key columns", file.path);
  ManifestEntry entry = entry_of(file, FileContent::equality_deletes, stats);
  entry.equality_ids = file.equality_ids;
  return entry;
}

std::vector<ManifestEntry> store_masks(const SnapshotDraft& draft,
                                       std::span<const MaskedFile> masked,
                                       const ParquetOptions& options) {
  std::vector<const MaskedFile*> stored;
  for (const MaskedFile& file : masked) {
    if (!file.mask.empty()) stored.push_back(&file);
  }
  if (stored.empty()) return {};
  const Runtime& runtime = *draft.table.context().runtime;
  const StatsCodec stats(draft.table, std::array{kDeletedPathColumn, kDeletedPositionColumn});
  std::vector<ManifestEntry> entries(stored.size());
  const auto write = [&](size_t i) {
    runtime.check_cancelled();
    entries[i] = draft.table.metadata().format_version >= 3
                     ? store_vector(draft, *stored[i])
                     : store_position_file(draft, *stored[i], options, stats);
  };
  overlap_requests(draft.table.metadata().location, stored.size(), write, runtime.threads.get());
  return entries;
}

}  // namespace limno::iceberg
