#include "codec/parquet_splicer.h"

#include <algorithm>
#include <array>

#include "codec/parquet_footer.h"
#include "codec/parquet_storage.h"

namespace limno {
namespace {

constexpr std::string_view kParquetMagic = "PAR1";
constexpr std::string_view kPieceName = "a row group in memory";

// By their numbers in parquet.thrift.
constexpr std::array<std::string_view, 8> kCodecs{"uncompressed", "snappy", "gzip", "",
                                                  "brotli",       "",       "zstd", "lz4"};

// Field numbers there. A row group's count of rows has the number of a file's, and the length of a
// page index follows its offset.
enum FileField : uint8_t { kSchema = 2, kRowCount, kRowGroups, kKeyValues, kColumnOrders = 7 };
enum RowGroupField : uint8_t { kColumns = 1, kGroupOffset = 5, kGroupBytes, kOrdinal };
enum ChunkField : uint8_t {
  kOtherFile = 1,
  kChunkOffset,
  kChunkMetadata,
  kOffsetIndex,
  kColumnIndex = 6
};
enum MetadataField : uint8_t {
  kCodec = 4,
  kChunkBytes = 7,
  kDataPage = 9,
  kIndexPage,
  kDictionaryPage,
  kBloomFilter = 14,
  kBloomFilterLength
};
enum OffsetIndexField : uint8_t { kPages = 1 };
enum PageField : uint8_t { kPageOffset = 1 };
enum KeyValueField : uint8_t { kKey = 1, kValue };

class StringOutput final : public OutputFile {
 public:
  explicit StringOutput(std::string& bytes) : bytes_(bytes) {}

  void write(std::string_view bytes) override { bytes_ += bytes; }
  int64_t size() const override { return std::ssize(bytes_); }
  void close() override {}

 private:
  std::string& bytes_;
};

// Zero stands for no offset.
void move_offset(thrift::Struct& holder, int64_t field, int64_t distance) {
  if (const int64_t offset = holder.integer(field)) holder.set(field, offset + distance);
}

// The elements of a list from `first` on.
std::string encode_from(const thrift::Struct& holder, int64_t list, size_t first) {
  const std::vector<thrift::Struct> elements = holder.children(list);
  std::string bytes;
  for (size_t i = first; i < elements.size(); ++i) bytes += elements[i].encode();
  return bytes;
}

// Empty if the chunk has none.
std::string take_index(const InputFile& file, thrift::Struct& chunk, int64_t offset_field) {
  std::string bytes = file.read_range(chunk.integer(offset_field), chunk.integer(offset_field + 1));
  chunk.erase(offset_field);
  chunk.erase(offset_field + 1);
  return bytes;
}

std::string moved_offset_index(std::string_view bytes, int64_t distance, std::string_view path) {
  if (bytes.empty()) return {};
  thrift::Struct index(bytes, path);
  std::vector<thrift::Struct> pages = index.children(kPages);
  for (thrift::Struct& page : pages) move_offset(page, kPageOffset, distance);
  index.set(kPages, pages);
  return index.encode();
}

bool has_bounded_values(const ColumnStats& stats) {
  return stats.value_count != stats.null_count.value_or(0) + stats.nan_count.value_or(0);
}

void merge_stats(ColumnStats& all, const ColumnStats& more) {
  if (!has_bounded_values(all)) {
    all.lower = more.lower;
    all.upper = more.upper;
  } else if (has_bounded_values(more)) {
    // An unknown bound is null, which is less than any value.
    all.lower = std::min(all.lower, more.lower);
    const bool is_known = !all.upper.is_null() && !more.upper.is_null();
    all.upper = is_known ? std::max(all.upper, more.upper) : Value();
  }
  for (const auto count :
       {&ColumnStats::value_count, &ColumnStats::null_count, &ColumnStats::nan_count}) {
    if (all.*count) all.*count = (all.*count).value_or(0) + (more.*count).value_or(0);
  }
}

}  // namespace

std::unique_ptr<OutputFile> ParquetPiece::output() {
  return std::make_unique<StringOutput>(bytes_);
}

const std::string& ParquetPiece::path() const {
  static const std::string name(kPieceName);
  return name;
}

void ParquetPiece::read(int64_t offset, std::span<char> out) const {
  bytes_.copy(out.data(), out.size(), offset);
}

ParquetShape::ParquetShape(const ParquetFileSpec& spec)
    : codec_(std::ranges::find(kCodecs, spec.options.codec) - kCodecs.begin()),
      leaves_(stored_leaves(spec.columns)) {
  ParquetPiece empty;
  ParquetWriter(empty.output(), empty.path(), spec).finish();
  footer_ = thrift::Struct(read_parquet_footer(empty), kPieceName);
}

std::optional<int64_t> ParquetShape::matching_row_groups(const InputFile& file) const {
  const thrift::Struct footer(read_parquet_footer(file), file.path());
  // Writers differ in what they call the schema's root. Orders say what statistics mean.
  if (encode_from(footer, kSchema, 1) != encode_from(footer_, kSchema, 1) ||
      encode_from(footer, kColumnOrders, 0) != encode_from(footer_, kColumnOrders, 0)) {
    return std::nullopt;
  }
  const auto fits = [&](const thrift::Struct& chunk) {
    return !chunk.has(kOtherFile) && chunk.child(kChunkMetadata).integer(kCodec) == codec_;
  };
  const std::vector<thrift::Struct> groups = footer.children(kRowGroups);
  for (const thrift::Struct& group : groups) {
    const std::vector<thrift::Struct> chunks = group.children(kColumns);
    if (group.integer(kRowCount) <= 0 || chunks.size() != leaves_.size() ||
        !std::ranges::all_of(chunks, fits)) {
      return std::nullopt;
    }
  }
  return std::ssize(groups);
}

ParquetSplicer::ParquetSplicer(ObjectStore& store, std::string path, const ParquetShape& shape)
    : shape_(shape), output_(store.create(path)) {
  file_.path = std::move(path);
  output_->write(kParquetMagic);
}

void ParquetSplicer::append(const InputFile& file, const std::vector<ColumnStats>& stats) {
  if (row_groups_.empty()) {
    file_.stats = stats;
  } else {
    for (size_t i = 0; i < stats.size(); ++i) merge_stats(file_.stats[i], stats[i]);
  }
  for (const thrift::Struct& group :
       thrift::Struct(read_parquet_footer(file), file.path()).children(kRowGroups)) {
    append_row_group(file, {group.encode(), kPieceName});
  }
}

void ParquetSplicer::append_row_group(const InputFile& file, thrift::Struct metadata) {
  const int64_t group_start = output_->size();
  RowGroup& group = row_groups_.emplace_back();
  std::vector<thrift::Struct> chunks = metadata.children(kColumns);
  for (size_t i = 0; i < chunks.size(); ++i) {
    thrift::Struct& chunk = chunks[i];
    thrift::Struct column = chunk.child(kChunkMetadata);
    const int64_t data = column.integer(kDataPage);
    const int64_t dictionary = column.integer(kDictionaryPage);
    const int64_t start = dictionary > 0 ? std::min(dictionary, data) : data;
    const int64_t distance = output_->size() - start;
    copy(file, start, column.integer(kChunkBytes));
    column_bytes_[shape_.leaves_[i]] += column.integer(kChunkBytes);

    for (const int64_t page : {kDataPage, kDictionaryPage}) move_offset(column, page, distance);
    for (const int64_t field : {kIndexPage, kBloomFilter, kBloomFilterLength}) column.erase(field);
    chunk.set(kChunkMetadata, column);
    chunk.set(kChunkOffset, 0);  // deprecated
    group.column_indexes.push_back(take_index(file, chunk, kColumnIndex));
    group.offset_indexes.push_back(
        moved_offset_index(take_index(file, chunk, kOffsetIndex), distance, file.path()));
  }
  metadata.set(kColumns, chunks);
  metadata.set(kGroupOffset, group_start);
  metadata.set(kGroupBytes, output_->size() - group_start);
  metadata.erase(kOrdinal);  // only encryption needs it
  rows_ += metadata.integer(kRowCount);
  file_.split_offsets.push_back(group_start);
  group.metadata = std::move(metadata);
}

void ParquetSplicer::copy(const InputFile& file, int64_t offset, int64_t size) {
  constexpr int64_t kStepBytes = int64_t{4} << 20;
  for (int64_t done = 0; done < size; done += kStepBytes) {
    output_->write(file.read_range(offset + done, std::min(kStepBytes, size - done)));
  }
}

void ParquetSplicer::write_indexes(std::vector<std::string> RowGroup::* indexes,
                                   int64_t offset_field) {
  for (RowGroup& group : row_groups_) {
    std::vector<thrift::Struct> chunks = group.metadata.children(kColumns);
    std::string bytes;
    for (size_t i = 0; i < chunks.size(); ++i) {
      const std::string& index = (group.*indexes)[i];
      if (index.empty()) continue;
      chunks[i].set(offset_field, output_->size() + std::ssize(bytes));
      chunks[i].set(offset_field + 1, std::ssize(index), thrift::kI32);
      bytes += index;
    }
    output_->write(bytes);
    group.metadata.set(kColumns, chunks);
  }
}

DataFile ParquetSplicer::finish(const Properties& footer_metadata) {
  write_indexes(&RowGroup::column_indexes, kColumnIndex);
  write_indexes(&RowGroup::offset_indexes, kOffsetIndex);
  std::vector<thrift::Struct> groups;
  groups.reserve(row_groups_.size());
  for (RowGroup& group : row_groups_) groups.push_back(std::move(group.metadata));
  thrift::Struct footer = shape_.footer_;
  footer.set(kRowGroups, groups);
  footer.set(kRowCount, rows_);

  std::vector<thrift::Struct> pairs = footer.children(kKeyValues);
  for (const auto& [key, value] : footer_metadata) {
    pairs.emplace_back().set(kKey, key);
    pairs.back().set(kValue, value);
  }
  if (!pairs.empty()) footer.set(kKeyValues, pairs);

  std::string tail = footer.encode();
  const auto length = static_cast<uint32_t>(tail.size());
  tail.append(reinterpret_cast<const char*>(&length), sizeof length).append(kParquetMagic);
  output_->write(tail);
  for (ColumnStats& stats : file_.stats) stats.size_bytes = column_bytes_[stats.field_id];
  file_.record_count = rows_;
  file_.size_bytes = output_->size();
  output_->close();
  return std::move(file_);
}

}  // namespace limno
