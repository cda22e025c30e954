#include "hudi/file_writers.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <charconv>

#include "base/format.h"
#include "model/arrow_types.h"

namespace limno::hudi {
namespace {

constexpr int64_t kBlockBytes = 8 << 20;

ParquetFileSpec parquet_spec(const WriteContext& context) {
  return {.columns = context.stored_fields,
          .options = context.settings.parquet,
          .default_stats = {.kind = StatsMode::Kind::none},
          .footer_metadata = {{"parquet.avro.schema", context.stored_schema}},
          .stores_id = [](FieldId) { return false; },
          .integer_decimals = false};
}

// The prefix followed by first, first + 1 and so on.
Column numbered_texts(const std::string& prefix, int64_t first, int64_t count) {
  std::string text = prefix + std::to_string(first + count);
  arrow::StringBuilder texts;
  check(texts.Reserve(count));
  check(texts.ReserveData(count * std::ssize(text)));
  for (int64_t number = first; number < first + count; ++number) {
    char* end = std::to_chars(&text[prefix.size()], text.data() + text.size(), number).ptr;
    texts.UnsafeAppend(std::string_view(text.data(), end));
  }
  return unwrap(texts.Finish());
}

Column or_generated(const Column& keys, const Column& generated) {
  if (keys->null_count() == 0) return keys;
  if (keys->null_count() == keys->length()) return generated;
  arrow::StringBuilder mixed;
  for (int64_t row = 0; row < keys->length(); ++row) {
    check(mixed.Append(text_at(keys->IsNull(row) ? *generated : *keys, row)));
  }
  return unwrap(mixed.Finish());
}

}  // namespace

WriteContext::WriteContext(ViewPtr table_view, Transaction& own_transaction)
    : view(std::move(table_view)),
      transaction(own_transaction),
      settings(read_settings(view->config())),
      stored_fields(with_meta_fields(view->schema().schema.fields)),
      stored_schema(stored_avro_schema(view->schema())) {
  if (const std::string& reason = view->schema().unwritable; !reason.empty()) {
    fail(ErrorKind::unsupported, "it cannot be written: {}", reason);
  }
}

RowStamper::RowStamper(WriteContext& context, std::string partition)
    : context_(context),
      partition_(std::move(partition)),
      sequence_prefix_(
          formatted("{}_{}_", context.transaction.time(), context.next_file_number++)) {}

Batch RowStamper::stamp(const arrow::RecordBatch& rows, const Column& keys,
                        const std::string& file_name) {
  const int64_t count = rows.num_rows();
  const Column numbers = numbered_texts(sequence_prefix_, count_, count);
  count_ += count;
  arrow::ArrayVector columns{repeat_text(context_.transaction.time(), count), numbers,
                             or_generated(keys, numbers), repeat_text(partition_, count),
                             repeat_text(file_name, count)};
  for (int i = 0; columns.size() < context_.stored_fields.size(); ++i) {
    columns.push_back(rows.column(i));
  }
  return arrow::RecordBatch::Make(to_arrow(context_.stored_fields), count, std::move(columns));
}

BaseFileWriter::BaseFileWriter(WriteContext& context, const GroupId& group,
                               const std::string& previous, const std::string& cube)
    : context_(context),
      stat_{.group = group,
            .file_name = context.transaction.new_base_file(group, previous.empty(), cube),
            .previous_commit = previous},
      stamper_(context, group.partition),
      writer_(context.view->table().store(), context.view->path_of(group, stat_.file_name),
              parquet_spec(context)),
      reservation_(*context.view->runtime().memory),
      most_buffered_bytes_(context.view->runtime().memory->limit() /
                           static_cast<int64_t>(4 * context.view->runtime().threads->size())) {}

std::vector<Field> BaseFileWriter::copied_fields() const {
  std::vector<Field> fields = context_.stored_fields;
  fields.erase(fields.begin() + kPartitionPath, fields.begin() + kMetaColumnCount);
  return fields;
}

void BaseFileWriter::copy(const Batch& rows) {
  const int64_t count = rows->num_rows();
  arrow::ArrayVector columns = rows->columns();
  columns.insert(columns.begin() + kPartitionPath,
                 {repeat_text(stat_.group.partition, count), repeat_text(stat_.file_name, count)});
  write(arrow::RecordBatch::Make(to_arrow(context_.stored_fields), count, std::move(columns)));
}

void BaseFileWriter::add(const arrow::RecordBatch& rows, const Column& keys) {
  write(stamper_.stamp(rows, keys, stat_.file_name));
}

void BaseFileWriter::write(const Batch& stored) {
  if (stored->num_rows() == 0) return;
  keys_.add(*stored->column(kRecordKey));
  writer_.write(stored);
  stat_.writes += stored->num_rows();
  const int64_t buffered = writer_.buffered_bytes();
  if (buffered > most_buffered_bytes_ || !reservation_.try_resize(buffered)) {
    writer_.end_row_group();
    reservation_.try_resize(0);
  }
}

WriteStat BaseFileWriter::finish() {
  stat_.file_bytes = writer_.finish(keys_.finish()).size_bytes;
  return stat_;
}

LogFileWriter::LogFileWriter(WriteContext& context, const FileSlice& slice,
                             const std::string& instant, int64_t version)
    : context_(context),
      stat_{.group = slice.group,
            .file_name = context.transaction.new_log_file(slice.group, instant, version),
            .previous_commit =
                context.view->config().has_completion_times() ? slice.instant() : instant,
            .log_version = version,
            .base_file = slice.base ? slice.base->name : ""},
      stamper_(context, slice.group.partition),
      schema_(avro::parse_schema(context.stored_schema, "the table")),
      file_(context.view->table().store().create(
          context.view->path_of(slice.group, stat_.file_name))) {}

void LogFileWriter::add(const arrow::RecordBatch& rows, const Column& keys) {
  const Batch stored = stamper_.stamp(rows, keys, stat_.group.file_id);
  const arrow::ArrayVector& columns = stored->columns();
  avro::Encoder record;
  for (int64_t row = 0; row < stored->num_rows(); ++row) {
    record.clear();
    for (size_t i = 0; i < columns.size(); ++i) {
      record.write_value(value_at(*columns[i], row, context_.stored_fields[i].type),
                         *schema_->members[i].type);
    }
    records_.add(record.bytes());
    if (records_.size() >= kBlockBytes) write_block(BlockType::avro, records_.finish());
  }
  stat_.writes += stored->num_rows();
}

void LogFileWriter::remove(std::string_view key) {
  deletes_.emplace_back(key);
  if (deletes_.size() == kDeletesPerBlock) flush_deletes();
}

void LogFileWriter::flush_deletes() {
  write_block(BlockType::deletes,
              encode_deletes(std::exchange(deletes_, {}), stat_.group.partition));
}

void LogFileWriter::write_block(BlockType type, std::string_view content) {
  file_->write(encode_block(type,
                            {{HeaderKey::instant, context_.transaction.time()},
                             {HeaderKey::schema, context_.stored_schema}},
                            content));
}

WriteStat LogFileWriter::finish() {
  if (records_.size() > 0) write_block(BlockType::avro, records_.finish());
  if (!deletes_.empty()) flush_deletes();
  stat_.file_bytes = file_->size();
  file_->close();
  return stat_;
}

}  // namespace limno::hudi
