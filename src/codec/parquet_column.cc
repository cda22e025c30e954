#include "codec/parquet_column.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <parquet/column_page.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cstring>

#include "codec/parquet_encodings.h"
#include "model/arrow_types.h"

namespace limno {
namespace {

using parquet::ByteArray;
using parquet::Encoding;

// The sizes of pages and dictionaries are looked at after this many rows.
constexpr int64_t kStepRows = 1024;

// Calls take(row) for each row of [first, first + count) that is not null.
template <typename Take>
void for_each_valid(const arrow::Array& column, int64_t first, int64_t count, const Take& take) {
  if (column.null_count() == 0) {
    for (int64_t row = first; row < first + count; ++row) take(row);
    return;
  }
  for (int64_t row = first; row < first + count; ++row) {
    if (column.IsValid(row)) take(row);
  }
}

// Of a wider number, which is a decimal, only the low bytes are read.
template <typename Read, typename T>
size_t gather_as(const arrow::Array& column, int64_t first, int64_t count, T* out) {
  const int64_t width = column.type()->byte_width();
  const char* bytes = column.data()->GetValues<char>(1, column.offset() * width);
  T* next = out;
  for_each_valid(column, first, count, [&](int64_t row) {
    Read value;
    std::memcpy(&value, bytes + (row * width), sizeof value);
    *next++ = value;  // NOLINT(bugprone-signed-char-misuse): it is a number
  });
  return next - out;
}

// The values of those rows that are not null: in the column itself, or else in `room`.
template <typename T>
std::span<const T> gather(const arrow::Array& column, int64_t first, int64_t count, T* room) {
  if constexpr (std::is_same_v<T, ByteArray>) {
    const int32_t* offsets = column.data()->GetValues<int32_t>(1);
    const auto* bytes = column.data()->GetValues<uint8_t>(2, 0);
    // Statistics take a null pointer for no value.
    if (bytes == nullptr) bytes = reinterpret_cast<const uint8_t*>("");
    T* next = room;
    for_each_valid(column, first, count, [&](int64_t row) {
      *next++ = {static_cast<uint32_t>(offsets[row + 1] - offsets[row]), bytes + offsets[row]};
    });
    return {room, next};
  } else {
    const int width = column.type()->byte_width();
    if (width == sizeof(T) && column.null_count() == 0) {
      return {column.data()->GetValues<T>(1) + first, static_cast<size_t>(count)};
    }
    if (width == 1) return {room, gather_as<int8_t>(column, first, count, room)};
    if (width == 2) return {room, gather_as<int16_t>(column, first, count, room)};
    return {room, gather_as<T>(column, first, count, room)};
  }
}

// Whether the strings lie end to end and are all the same, which one pass over them tells.
bool is_one_string(std::span<const ByteArray> values) {
  if (values.size() < 2) return false;
  const ByteArray& one = values.front();
  const size_t rest = (values.size() - 1) * one.len;
  return values.back().ptr == one.ptr + rest && values.back().len == one.len &&
         std::memcmp(one.ptr, one.ptr + one.len, rest) == 0 &&
         std::ranges::all_of(values, [&](const ByteArray& value) { return value.len == one.len; });
}

template <typename Physical>
class FlatColumnWriter final : public parquet::ColumnWriter {
  using T = typename Physical::c_type;
  using Statistics = parquet::TypedStatistics<Physical>;

 public:
  FlatColumnWriter(parquet::ColumnChunkMetaDataBuilder& metadata,
                   std::unique_ptr<parquet::PageWriter> pager,
                   const parquet::WriterProperties& properties)
      : metadata_(metadata),
        pager_(std::move(pager)),
        properties_(properties),
        pool_(*properties.memory_pool()),
        page_statistics_(parquet::MakeStatistics<Physical>(descr(), &pool_)),
        chunk_statistics_(parquet::MakeStatistics<Physical>(descr(), &pool_)),
        uses_dictionary_(properties.dictionary_enabled(descr()->path())),
        values_(pool_),
        page_(pool_) {
    if (uses_dictionary_) dictionary_.emplace(pool_);
  }

  arrow::Status WriteArrow(const int16_t* /*definition_levels*/, const int16_t* /*repetition*/,
                           int64_t count, const arrow::Array& column,
                           parquet::ArrowWriteContext* /*context*/, bool /*nullable*/) override {
    if (count != column.length() || (!is_optional() && column.null_count() > 0)) {
      return arrow::Status::Invalid("the column ", descr()->name(), " lacks some of its values");
    }
    room_.resize(std::min(count, kStepRows));
    for (int64_t first = 0, step = 0; first < count; first += step) {
      step = std::min({kStepRows, count - first, properties_.max_rows_per_page() - page_rows_});
      const std::span<const T> values = gather(column, first, step, room_.data());
      const int64_t nulls = step - std::ssize(values);
      add_levels(column, first, step, nulls);
      uses_dictionary_ ? add_indexes(values, nulls) : add_plain(values, nulls);
      page_rows_ += step;

      const bool is_outgrown = uses_dictionary_ && estimated_buffered_dict_bytes() >=
                                                       properties_.dictionary_pagesize_limit();
      if (is_outgrown || page_rows_ == properties_.max_rows_per_page() ||
          estimated_buffered_value_bytes() >= properties_.data_pagesize()) {
        end_page();
      }
      if (is_outgrown) {
        uses_dictionary_ = false;
        dictionary_->freeze();
      }
    }
    return arrow::Status::OK();
  }

  int64_t Close() override {
    if (page_rows_ > 0) end_page();
    int64_t bytes = 0;
    if (dictionary_) {
      const auto count = static_cast<int32_t>(dictionary_->count());
      bytes += pager_->WriteDictionaryPage({view_of(dictionary_->plain()), count, Encoding::PLAIN});
    }
    for (const parquet::DataPageV1& page : pages_) bytes += pager_->WriteDataPage(page);
    metadata_.SetStatistics(encoded(*chunk_statistics_));
    pager_->Close(dictionary_.has_value(), /*fallback=*/dictionary_ && !uses_dictionary_);
    return bytes;
  }

  parquet::Type::type type() const override { return Physical::type_num; }
  const parquet::ColumnDescriptor* descr() const override { return metadata_.descr(); }
  const parquet::WriterProperties* properties() override { return &properties_; }
  int64_t rows_written() const override { return paged_rows_ + page_rows_; }
  int64_t total_compressed_bytes() const override { return paged_bytes_; }
  int64_t total_bytes_written() const override { return 0; }
  int64_t total_compressed_bytes_written() const override { return 0; }
  int64_t estimated_buffered_def_level_bytes() const override { return std::ssize(levels_) / 8; }
  int64_t estimated_buffered_rep_level_bytes() const override { return 0; }
  int64_t estimated_buffered_value_bytes() const override {
    return uses_dictionary_ ? std::ssize(indexes_) * dictionary_->bit_width() / 8
                            : static_cast<int64_t>(values_.size());
  }
  int64_t estimated_buffered_dict_bytes() const override {
    return dictionary_ ? static_cast<int64_t>(dictionary_->plain_bytes()) : 0;
  }
  void AddKeyValueMetadata(const std::shared_ptr<const arrow::KeyValueMetadata>& pairs) override {
    metadata_.SetKeyValueMetadata(pairs);
  }
  void ResetKeyValueMetadata() override { metadata_.SetKeyValueMetadata(nullptr); }

 private:
  static std::shared_ptr<arrow::Buffer> view_of(PageBytes& bytes) {
    return arrow::Buffer::Wrap(bytes.data(), bytes.size());
  }

  bool is_optional() const { return descr()->max_definition_level() > 0; }

  // A page has none until it has a null.
  void add_levels(const arrow::Array& column, int64_t first, int64_t count, int64_t nulls) {
    if (nulls == 0 && levels_.empty()) return;
    levels_.resize(page_rows_, 1);
    for (int64_t row = first; row < first + count; ++row) {
      levels_.push_back(column.IsValid(row) ? 1 : 0);
    }
  }

  void add_plain(std::span<const T> values, int64_t nulls) {
    append_plain(values, values_);
    page_statistics_->Update(values.data(), std::ssize(values), nulls);
  }

  void add_indexes(std::span<const T> values, int64_t nulls) {
    const size_t first = indexes_.size();
    indexes_.resize(first + values.size());
    if constexpr (std::is_same_v<T, ByteArray>) {
      if (is_one_string(values)) values = values.first(1);
    }
    uint32_t* const added = indexes_.data() + first;
    dictionary_->encode(values, added);
    if (first + values.size() < indexes_.size()) {
      std::fill(added + 1, indexes_.data() + indexes_.size(), *added);
    }
    if constexpr (std::is_same_v<T, ByteArray>) {
      // Strings are slow to compare, so the bounds see each of them once in a page.
      const auto page = static_cast<uint32_t>(pages_.size() + 1);
      last_pages_.resize(dictionary_->count());
      size_t count = 0;
      for (size_t i = 0; i < values.size(); ++i) {
        room_[count] = values[i];
        count += std::exchange(last_pages_[indexes_[first + i]], page) != page ? 1 : 0;
      }
      values = {room_.data(), count};
    }
    page_statistics_->Update(values.data(), std::ssize(values), nulls);
  }

  void append_levels() {
    uint32_t size = 0;
    page_.extend(sizeof size);
    if (levels_.empty()) {
      append_run(1, page_rows_, 1, page_);
    } else {
      append_rle(levels_, 1, page_);
    }
    size = page_.size() - sizeof size;
    std::memcpy(page_.data(), &size, sizeof size);
  }

  void end_page() {
    page_.truncate(0);
    if (is_optional()) append_levels();
    if (uses_dictionary_) {
      *page_.extend(1) = dictionary_->bit_width();
      append_rle(indexes_, dictionary_->bit_width(), page_);
    } else {
      page_.append(values_.data(), values_.size());
    }
    const std::shared_ptr<arrow::Buffer> stored = compress(view_of(page_));
    pages_.emplace_back(stored, static_cast<int32_t>(page_rows_),
                        uses_dictionary_ ? Encoding::RLE_DICTIONARY : Encoding::PLAIN,
                        Encoding::RLE, Encoding::RLE, page_.size(), encoded(*page_statistics_),
                        paged_rows_);
    paged_bytes_ += stored->size();
    paged_rows_ += std::exchange(page_rows_, 0);
    chunk_statistics_->Merge(*page_statistics_);
    page_statistics_->Reset();
    levels_.clear();
    indexes_.clear();
    values_.truncate(0);
  }

  // To a buffer of just its size.
  std::shared_ptr<arrow::Buffer> compress(std::shared_ptr<arrow::Buffer> bytes) {
    if (pager_->has_compressor()) {
      const std::shared_ptr<arrow::ResizableBuffer> compressed =
          unwrap(arrow::AllocateResizableBuffer(0, &pool_));
      pager_->Compress(*bytes, compressed.get());
      bytes = compressed;
    }
    return unwrap(bytes->CopySlice(0, bytes->size(), &pool_));
  }

  parquet::EncodedStatistics encoded(Statistics& statistics) const {
    parquet::EncodedStatistics result = statistics.Encode();
    result.ApplyStatSizeLimits(properties_.max_statistics_size(descr()->path()));
    result.set_is_signed(descr()->sort_order() == parquet::SortOrder::SIGNED);
    return result;
  }

  parquet::ColumnChunkMetaDataBuilder& metadata_;
  std::unique_ptr<parquet::PageWriter> pager_;
  const parquet::WriterProperties& properties_;
  arrow::MemoryPool& pool_;
  std::shared_ptr<Statistics> page_statistics_;
  std::shared_ptr<Statistics> chunk_statistics_;

  bool uses_dictionary_;  // until it has grown too large
  std::optional<ParquetDictionary<T>> dictionary_;
  PooledVector<uint32_t> last_pages_{arrow::stl::allocator<uint32_t>(&pool_)};  // by index

  std::vector<T> room_;
  int64_t page_rows_ = 0;
  PooledVector<uint32_t> levels_{arrow::stl::allocator<uint32_t>(&pool_)};
  PooledVector<uint32_t> indexes_{arrow::stl::allocator<uint32_t>(&pool_)};
  PageBytes values_;
  PageBytes page_;

  std::vector<parquet::DataPageV1> pages_;
  int64_t paged_rows_ = 0;
  int64_t paged_bytes_ = 0;
};

}  // namespace

bool is_flat_column(const parquet::ColumnDescriptor& column) {
  using Type = parquet::Type;
  const Type::type type = column.physical_type();
  return column.path()->ToDotVector().size() == 1 && !column.logical_type()->is_null() &&
         (type == Type::INT32 || type == Type::INT64 || type == Type::FLOAT ||
          type == Type::DOUBLE || type == Type::BYTE_ARRAY);
}

std::shared_ptr<parquet::ColumnWriter> flat_column_writer(
    parquet::ColumnChunkMetaDataBuilder& metadata, std::unique_ptr<parquet::PageWriter> pager,
    const parquet::WriterProperties& properties) {
  const auto make = [&]<typename Physical>(Physical) -> std::shared_ptr<parquet::ColumnWriter> {
    return std::make_shared<FlatColumnWriter<Physical>>(metadata, std::move(pager), properties);
  };
  switch (metadata.descr()->physical_type()) {
    case parquet::Type::INT32:
      return make(parquet::Int32Type());
    case parquet::Type::INT64:
      return make(parquet::Int64Type());
    case parquet::Type::FLOAT:
      return make(parquet::FloatType());
    case parquet::Type::DOUBLE:
      return make(parquet::DoubleType());
    default:
      return make(parquet::ByteArrayType());
  }
}

}  // namespace limno
