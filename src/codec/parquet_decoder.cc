#include <arrow/array/builder_base.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/statistics.h>

#include "base/error.h"
#include "base/text.h"
#include "codec/arrow_input.h"
#include "codec/file_decoder.h"
#include "codec/parquet_footer.h"
#include "model/arrow_types.h"
#include "storage/directories.h"

namespace limno {
namespace {

using parquet::arrow::SchemaField;

parquet::ReaderProperties file_properties() {
  parquet::ReaderProperties properties;
  // A buffer for each column, instead of the whole row group in memory.
  properties.enable_buffered_stream();
  properties.set_buffer_size(1 << 20);
  properties.set_page_checksum_verification(true);
  return properties;
}

parquet::ArrowReaderProperties arrow_properties(bool int96_in_nanoseconds) {
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);  // it would read on Arrow's threads
  properties.set_batch_size(kReadBatchRows);
  properties.set_arrow_extensions_enabled(false);
  properties.set_coerce_int96_timestamp_unit(int96_in_nanoseconds ? arrow::TimeUnit::NANO
                                                                  : arrow::TimeUnit::MICRO);
  return properties;
}

std::shared_ptr<parquet::FileMetaData> read_metadata(const InputFile& file) {
  const std::string footer = read_parquet_footer(file);
  auto length = static_cast<uint32_t>(footer.size());
  auto metadata = parquet::FileMetaData::Make(footer.data(), &length);
  if (metadata->is_encryption_algorithm_set()) {
    fail(ErrorKind::unsupported, "{}: Parquet encryption is not supported", file.path());
  }
  // Arrow has no option to ignore the types that a writer happened to hold its columns in.
  if (const auto notes =
          std::const_pointer_cast<arrow::KeyValueMetadata>(metadata->key_value_metadata())) {
    while (notes->Contains("ARROW:schema")) check(notes->Delete("ARROW:schema"));
  }
  return metadata;
}

// Arrow puts a struct of pairs between a map and its key and value.
const std::vector<SchemaField>& children_of(const SchemaField& field) {
  return field.field->type()->id() == arrow::Type::MAP ? field.children[0].children
                                                       : field.children;
}

std::optional<FieldId> id_of(const arrow::Field& field) {
  const int index = field.metadata() ? field.metadata()->FindKey("PARQUET:field_id") : -1;
  if (index < 0) return std::nullopt;
  return parse_integer(field.metadata()->value(index));
}

FileColumn::Shape parquet_shape(const SchemaField& field) {
  if (field.is_leaf()) return FileColumn::Shape::primitive;
  const arrow::Type::type type = field.field->type()->id();
  if (type == arrow::Type::STRUCT) return FileColumn::Shape::structure;
  return type == arrow::Type::MAP ? FileColumn::Shape::map : FileColumn::Shape::list;
}

std::vector<FileColumn> parquet_columns(std::span<const SchemaField> fields) {
  std::vector<FileColumn> columns;
  for (const SchemaField& field : fields) {
    columns.push_back({.name = field.field->name(),
                       .id = id_of(*field.field),
                       .shape = parquet_shape(field),
                       .children = parquet_columns(children_of(field))});
  }
  return columns;
}

std::shared_ptr<arrow::Array> bounds_of(const parquet::Statistics& statistics) {
  std::shared_ptr<arrow::Scalar> least;
  std::shared_ptr<arrow::Scalar> greatest;
  if (!statistics.HasMinMax() || statistics.physical_type() == parquet::Type::INT96 ||
      !parquet::arrow::StatisticsAsScalars(statistics, &least, &greatest).ok()) {
    return nullptr;
  }
  const auto builder = unwrap(arrow::MakeBuilder(least->type));
  check(builder->AppendScalars({least, greatest}));
  return unwrap(builder->Finish());
}

class RowGroupBatches final : public BatchSource {
 public:
  RowGroupBatches(std::unique_ptr<parquet::arrow::FileReader> reader, int row_group,
                  const std::vector<int>& leaves)
      : reader_(std::move(reader)),
        batches_(unwrap(reader_->GetRecordBatchReader({row_group}, leaves), "damaged",
                        ErrorKind::corrupt)) {}

  Batch next() override { return unwrap(batches_->Next(), "damaged", ErrorKind::corrupt); }

 private:
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

class ParquetDecoder final : public FileDecoder {
 public:
  explicit ParquetDecoder(std::shared_ptr<InputFile> file)
      : file_(std::move(file)), metadata_(read_metadata(*file_)), input_(arrow_input(file_)) {
    check(parquet::arrow::SchemaManifest::Make(metadata_->schema(), nullptr,
                                               arrow_properties(false), &manifest_),
          "unreadable schema", ErrorKind::corrupt);
  }

  std::vector<FileColumn> columns() const override {
    return parquet_columns(manifest_.schema_fields);
  }

  std::vector<int64_t> part_rows() const override {
    std::vector<int64_t> rows(metadata_->num_row_groups());
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = row_group(i)->num_rows();
    return rows;
  }

  std::unique_ptr<BatchSource> decode(size_t part,
                                      std::span<const ChosenColumn> columns) const override {
    Leaves leaves;
    collect(manifest_.schema_fields, columns, leaves);
    if (!is_local(file_->path())) file_->will_read(chunks_of(part, leaves.indexes));
    // A reader for each part, so that parts can be decoded at once; they share the footer.
    auto reader = unwrap(parquet::arrow::FileReader::Make(
        arrow::default_memory_pool(),
        parquet::ParquetFileReader::Open(input_, file_properties(), metadata_),
        arrow_properties(leaves.int96_in_nanoseconds)));
    return std::make_unique<RowGroupBatches>(std::move(reader), static_cast<int>(part),
                                             leaves.indexes);
  }

  StoredStats stats(size_t part, std::span<const size_t> path) const override {
    const SchemaField* field = &manifest_.schema_fields[path.front()];
    for (const size_t index : path.subspan(1)) field = &field->children[index];
    const auto group = row_group(part);
    const auto statistics = group->ColumnChunk(field->column_index)->statistics();
    if (!statistics) return {};
    StoredStats stats{.bounds = bounds_of(*statistics)};
    if (statistics->HasNullCount()) stats.null_count = statistics->null_count();
    return stats;
  }

  std::optional<std::string> footer_value(const std::string& key) const override {
    const auto& pairs = metadata_->key_value_metadata();
    const int index = pairs ? pairs->FindKey(key) : -1;
    return index < 0 ? std::nullopt : std::optional(pairs->value(index));
  }

 private:
  struct Leaves {
    std::vector<int> indexes;
    bool int96_in_nanoseconds = false;
  };

  void collect(std::span<const SchemaField> fields, std::span<const ChosenColumn> chosen,
               Leaves& leaves) const {
    for (const ChosenColumn& column : chosen) {
      const SchemaField& field = fields[column.index];
      collect(children_of(field), column.children, leaves);
      if (!field.is_leaf()) continue;
      leaves.indexes.push_back(field.column_index);
      const auto physical = metadata_->schema()->Column(field.column_index)->physical_type();
      leaves.int96_in_nanoseconds |= column.nanoseconds && physical == parquet::Type::INT96;
    }
  }

  std::vector<ByteRange> chunks_of(size_t part, const std::vector<int>& leaves) const {
    const auto group = row_group(part);
    std::vector<ByteRange> ranges;
    for (const int leaf : leaves) {
      const auto chunk = group->ColumnChunk(leaf);
      const int64_t data = chunk->data_page_offset();
      const int64_t dictionary = chunk->has_dictionary_page() ? chunk->dictionary_page_offset() : 0;
      ranges.push_back(
          {dictionary > 0 ? std::min(dictionary, data) : data, chunk->total_compressed_size()});
    }
    return ranges;
  }

  std::unique_ptr<parquet::RowGroupMetaData> row_group(size_t part) const {
    return metadata_->RowGroup(static_cast<int>(part));
  }

  std::shared_ptr<InputFile> file_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::shared_ptr<arrow::io::RandomAccessFile> input_;
  parquet::arrow::SchemaManifest manifest_;
};

}  // namespace

std::unique_ptr<FileDecoder> parquet_decoder(std::shared_ptr<InputFile> file) {
  return std::make_unique<ParquetDecoder>(std::move(file));
}

}  // namespace limno
