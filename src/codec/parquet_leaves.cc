#include "codec/parquet_leaves.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "codec/parquet_footer.h"

namespace limno {
namespace {

constexpr int64_t kBatchCells = 1024;

// Parquet's library throws its own exceptions, and knows no file names.
template <typename Action>
auto decoding_leaves(const InputFile& file, const Action& action) {
  try {
    return action();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::out_of_memory, "{}: out of memory while reading it", file.path());
  } catch (const std::exception& error) {
    fail(ErrorKind::corrupt, "{} is damaged: {}", file.path(), error.what());
  }
}

[[noreturn]] void fail_on_rows(const InputFile& file) {
  fail(ErrorKind::corrupt, "{} is damaged: a column has more or fewer rows than it declares",
       file.path());
}

StoredField stored_field(const parquet::schema::Node& node, int16_t level, int& next_leaf) {
  StoredField field{.name = node.name(), .level = level, .is_repeated = node.is_repeated()};
  if (!node.is_group()) {
    field.leaf = next_leaf++;
    return field;
  }
  const auto& group = static_cast<const parquet::schema::GroupNode&>(node);
  for (int i = 0; i < group.field_count(); ++i) {
    const parquet::schema::Node& child = *group.field(i);
    const auto child_level = static_cast<int16_t>(level + (child.is_required() ? 0 : 1));
    field.children.push_back(stored_field(child, child_level, next_leaf));
  }
  return field;
}

// The bytes of one column chunk. Parquet's page reader skips a page by reading it, so this is told
// beforehand which read is not needed.
class PageStream final : public arrow::io::InputStream {
 public:
  PageStream(const InputFile& file, int64_t start, int64_t end)
      : file_(file), position_(start), end_(end) {}

  void skip_next_read() { skips_ = true; }

  arrow::Result<std::string_view> Peek(int64_t length) override {
    // The reader asks for 16 KiB to find a header of a few bytes, and again for more if need be.
    length = std::min(length / 16, end_ - position_);
    if (!is_peeked(length)) {
      peeked_ = file_.read_range(position_, length);
      peeked_from_ = position_;
    }
    return std::string_view(peeked_).substr(position_ - peeked_from_, length);
  }

  arrow::Result<int64_t> Read(int64_t length, void* out) override {
    length = std::clamp<int64_t>(length, 0, end_ - position_);
    if (is_peeked(length)) {
      peeked_.copy(static_cast<char*>(out), length, position_ - peeked_from_);
    } else {
      file_.read(position_, {static_cast<char*>(out), static_cast<size_t>(length)});
    }
    position_ += length;
    return length;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t length) override {
    length = std::clamp<int64_t>(length, 0, end_ - position_);
    if (std::exchange(skips_, false)) position_ += std::exchange(length, 0);
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(length));
    ARROW_RETURN_NOT_OK(Read(length, buffer->mutable_data()));
    return buffer;
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  bool is_peeked(int64_t length) const {
    return position_ + length <= peeked_from_ + std::ssize(peeked_);
  }

  const InputFile& file_;
  int64_t position_;
  int64_t end_;
  bool skips_ = false;
  std::string peeked_;
  int64_t peeked_from_ = 0;
};

// A chunk's data pages, and its dictionary only once one of them needs it: in a column of long,
// unlike strings only the first few do.
class LazyDictionary final : public parquet::PageReader {
 public:
  using Pages = std::unique_ptr<parquet::PageReader>;

  // `dictionary` is null if there is none before the data.
  LazyDictionary(Pages dictionary, Pages data)
      : dictionary_(std::move(dictionary)), data_(std::move(data)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    if (waiting_) return std::exchange(waiting_, nullptr);
    std::shared_ptr<parquet::Page> page = data_->NextPage();
    if (!page || !dictionary_ || has_given_dictionary_) return page;
    if (page->type() != parquet::PageType::DICTIONARY_PAGE) {
      const auto encoding = static_cast<const parquet::DataPage&>(*page).encoding();
      if (encoding != parquet::Encoding::PLAIN_DICTIONARY &&
          encoding != parquet::Encoding::RLE_DICTIONARY) {
        return page;
      }
      waiting_ = std::exchange(page, dictionary_->NextPage());
    }
    has_given_dictionary_ = true;
    return page;
  }

  void set_max_page_header_size(uint32_t /*size*/) override {}

 private:
  Pages dictionary_;
  Pages data_;
  bool has_given_dictionary_ = false;
  std::shared_ptr<parquet::Page> waiting_;
};

}  // namespace

const StoredField* StoredField::child(std::string_view child_name) const {
  const auto found = std::ranges::find(children, child_name, &StoredField::name);
  return found == children.end() ? nullptr : &*found;
}

std::vector<int> StoredField::leaves() const {
  if (leaf >= 0) return {leaf};
  std::vector<int> all;
  for (const StoredField& one : children) std::ranges::copy(one.leaves(), std::back_inserter(all));
  return all;
}

ParquetLayout read_parquet_layout(const InputFile& file) {
  // Thrift's structs are so much larger than their encoding.
  constexpr int64_t kFooterGrowth = 16;
  return decoding_leaves(file, [&] {
    const std::string footer = read_parquet_footer(file);
    auto length = static_cast<uint32_t>(footer.size());
    ParquetLayout layout{.metadata = parquet::FileMetaData::Make(footer.data(), &length),
                         .bytes = kFooterGrowth * std::ssize(footer),
                         .group_starts = {0}};
    if (layout.metadata->is_encryption_algorithm_set()) {
      fail(ErrorKind::unsupported, "{}: Parquet encryption is not supported", file.path());
    }
    int next_leaf = 0;
    layout.root = stored_field(*layout.metadata->schema()->group_node(), 0, next_leaf);
    for (int group = 0; group < layout.metadata->num_row_groups(); ++group) {
      const int64_t rows = layout.metadata->RowGroup(group)->num_rows();
      int64_t end = 0;
      if (rows < 0 || __builtin_add_overflow(layout.row_count(), rows, &end)) fail_on_rows(file);
      layout.group_starts.push_back(end);
    }
    if (layout.row_count() != layout.metadata->num_rows()) fail_on_rows(file);
    return layout;
  });
}

// One column of one row group.
class LeafCursor::Chunk {
 public:
  Chunk(const InputFile& file, const ParquetLayout& layout, int leaf, int group)
      : file_(file),
        column_(*layout.metadata->schema()->Column(leaf)),
        first_row_(layout.group_starts[group]),
        end_row_(layout.group_starts[group + 1]) {
    const auto row_group = layout.metadata->RowGroup(group);
    const auto chunk = row_group->ColumnChunk(leaf);
    is_flat_ = chunk->num_values() == end_row_ - first_row_;
    if (!is_flat_ && column_.max_repetition_level() == 0) fail_on_rows(file);

    const int64_t data_start = chunk->data_page_offset();
    const bool has_dictionary = chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0;
    const int64_t start =
        has_dictionary ? std::min(data_start, chunk->dictionary_page_offset()) : data_start;
    const int64_t length = chunk->total_compressed_size();
    if (start < 0 || length < data_start - start || length > file.size() - start) {
      fail(ErrorKind::corrupt, "{} is damaged: a column lies outside the file", file.path());
    }
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    const auto pages_of = [&](const std::shared_ptr<PageStream>& stream) {
      return parquet::PageReader::Open(stream, chunk->num_values(), chunk->compression(),
                                       properties, column_);
    };
    LazyDictionary::Pages dictionary;
    if (start < data_start)
      dictionary = pages_of(std::make_shared<PageStream>(file, start, data_start));
    stream_ = std::make_shared<PageStream>(file, data_start, start + length);
    LazyDictionary::Pages data = pages_of(stream_);
    data->set_data_page_filter([this](const auto& page) { return skips(page.num_values); });
    reader_ = parquet::ColumnReader::Make(
        &column_, std::make_unique<LazyDictionary>(std::move(dictionary), std::move(data)));
  }

  bool is_flat() const { return is_flat_; }
  int64_t first_row() const { return first_row_; }
  int64_t end_row() const { return end_row_; }

  // Makes that cell the next to be read.
  void skip_to(int64_t cell) {
    wanted_ = cell;
    with_reader([&](auto& reader) {
      if (cell >= page_end_) {
        reader.Skip(page_end_ - next_cell_);
        if (!reader.HasNext()) fail_on_rows(file_);
      }
      if (cell < next_cell_ || reader.Skip(cell - next_cell_) != cell - next_cell_) {
        fail_on_rows(file_);
      }
    });
    next_cell_ = cell;
  }

  // Decodes the next cells, all of one page, and returns how many.
  int64_t read(int16_t* levels, int16_t* repetitions) {
    int64_t cells = 0;
    with_reader([&]<typename Reader>(Reader& reader) {
      using Stored = Reader::T;
      int64_t count = 0;
      if constexpr (std::is_same_v<Stored, parquet::ByteArray>) {
        texts_.resize(kBatchCells);
        cells = reader.ReadBatch(kBatchCells, levels, repetitions, texts_.data(), &count);
      } else {
        std::array<Stored, kBatchCells> values{};
        cells = reader.ReadBatch(kBatchCells, levels, repetitions, values.data(), &count);
        if constexpr (std::is_integral_v<Stored>) {
          numbers_.assign(values.begin(), values.begin() + count);
        }
      }
    });
    next_cell_ += cells;
    return cells;
  }

  int64_t number(int64_t index) const {
    if (index >= std::ssize(numbers_)) fail_on_type();
    return numbers_[index];
  }

  std::string_view text(int64_t index) const {
    if (texts_.empty()) fail_on_type();
    return {reinterpret_cast<const char*>(texts_[index].ptr), texts_[index].len};
  }

 private:
  bool skips(int32_t page_cells) {
    next_cell_ = page_end_;
    page_end_ += page_cells;
    if (is_flat_ && page_end_ > end_row_ - first_row_) fail_on_rows(file_);
    if (page_end_ > wanted_) return false;
    stream_->skip_next_read();
    return true;
  }

  template <typename Use>
  void with_reader(const Use& use) {
    switch (column_.physical_type()) {
      case parquet::Type::BOOLEAN:
        return use(static_cast<parquet::BoolReader&>(*reader_));
      case parquet::Type::INT32:
        return use(static_cast<parquet::Int32Reader&>(*reader_));
      case parquet::Type::INT64:
        return use(static_cast<parquet::Int64Reader&>(*reader_));
      // Some writers give this type to a column that is always null.
      case parquet::Type::DOUBLE:
        return use(static_cast<parquet::DoubleReader&>(*reader_));
      case parquet::Type::BYTE_ARRAY:
        return use(static_cast<parquet::ByteArrayReader&>(*reader_));
      default:
        fail_on_type();
    }
  }

  [[noreturn]] void fail_on_type() const {
    fail(ErrorKind::corrupt, "{}: the column {} is of the wrong type", file_.path(),
         column_.path()->ToDotString());
  }

  const InputFile& file_;
  const parquet::ColumnDescriptor& column_;
  int64_t first_row_;
  int64_t end_row_;
  bool is_flat_ = false;
  std::shared_ptr<PageStream> stream_;
  std::shared_ptr<parquet::ColumnReader> reader_;
  // Cells, counted from the start of the chunk.
  int64_t next_cell_ = 0;
  int64_t page_end_ = 0;
  int64_t wanted_ = 0;
  std::vector<int64_t> numbers_;
  std::vector<parquet::ByteArray> texts_;
};

LeafCursor::LeafCursor(const InputFile& file, const ParquetLayout& layout, int leaf)
    : file_(&file),
      layout_(&layout),
      leaf_(leaf),
      full_level_(layout.metadata->schema()->Column(leaf)->max_definition_level()) {}

LeafCursor::~LeafCursor() = default;
LeafCursor::LeafCursor(LeafCursor&&) noexcept = default;
LeafCursor& LeafCursor::operator=(LeafCursor&&) noexcept = default;

void LeafCursor::seek_far(int64_t row) {
  if (row < row_ || row >= layout_->row_count()) fail_on_rows(*file_);
  if (!chunk_ || row >= chunk_->end_row()) {
    const std::vector<int64_t>& starts = layout_->group_starts;
    const auto group = static_cast<int>(std::ranges::upper_bound(starts, row) - starts.begin() - 1);
    chunk_ = decoding_leaves(
        *file_, [&] { return std::make_unique<Chunk>(*file_, *layout_, leaf_, group); });
    is_flat_ = chunk_->is_flat();
    levels_.resize(kBatchCells);
    repetitions_.resize(kBatchCells);
    row_ = chunk_->first_row();
    at_ = count_ = 0;
    if (!is_flat_ && !load()) fail_on_rows(*file_);
  }
  if (!is_flat_) {
    while (row_ < row) {
      if (!step()) fail_on_rows(*file_);
    }
    return;
  }
  if (const int64_t next = at_ + (row - row_); next < count_) {
    value_ += std::count(levels_.begin() + at_, levels_.begin() + next, full_level_);
    at_ = next;
  } else {
    decoding_leaves(*file_, [&] { chunk_->skip_to(row - chunk_->first_row()); });
    if (!load()) fail_on_rows(*file_);
  }
  row_ = row;
}

bool LeafCursor::step() {
  if (at_ + 1 < count_) {
    value_ += has_value() ? 1 : 0;
    ++at_;
  } else if (!load()) {
    return false;
  }
  row_ += repetitions_[at_] == 0 ? 1 : 0;
  return true;
}

bool LeafCursor::load() {
  count_ =
      decoding_leaves(*file_, [&] { return chunk_->read(levels_.data(), repetitions_.data()); });
  at_ = value_ = 0;
  return count_ > 0;
}

int64_t LeafCursor::find(int64_t row, int16_t least_level) {
  while (row < layout_->row_count()) {
    seek(row);
    const auto first = levels_.begin() + at_;
    const auto last = first + (is_flat_ ? count_ - at_ : 1);
    const auto found = std::find_if(first, last, [&](int16_t one) { return one >= least_level; });
    row += found - first;
    if (found != last) break;
  }
  return row;
}

int64_t LeafCursor::number() const {
  return chunk_->number(value_);
}

std::string_view LeafCursor::text() const {
  return chunk_->text(value_);
}

}  // namespace limno
