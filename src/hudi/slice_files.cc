#include "hudi/slice_files.h"

#include <arrow/record_batch.h>

#include "base/text.h"
#include "codec/avro_schema.h"
#include "codec/file_reader.h"
#include "hudi/memory_files.h"

namespace limno::hudi {
namespace {

// A Parquet block is one file, and an Avro block is shown as several.
class BlockRows final : public BatchSource {
 public:
  BlockRows(const TableView& view, const LogBlock& block, std::vector<Field> columns)
      : view_(view),
        block_(block),
        columns_(std::move(columns)),
        file_(view.files()->open(block.path)) {
    if (block.type == BlockType::avro) {
      datums_.emplace(*file_, block);
    } else {
      open(part_of_file(file_, block.offset, block.size), FileFormat::parquet);
    }
  }

  Batch next() override {
    view_.runtime().check_cancelled();
    while (true) {
      if (Batch batch = rows_ ? rows_->next() : nullptr) return batch;
      rows_.reset();
      if (reader_ && next_part_ < reader_->parts().size()) {
        rows_ = reader_->read(next_part_++);
      } else if (!open_more_records()) {
        return nullptr;
      }
    }
  }

 private:
  void open(const std::shared_ptr<InputFile>& file, FileFormat format) {
    reader_.emplace(file, format, columns_, view_.matching());
    next_part_ = 0;
  }

  bool open_more_records() {
    std::string records;
    const int64_t count = datums_ ? datums_->read_some(records) : 0;
    if (count == 0) return false;
    const std::string& schema = block_.header_value(HeaderKey::schema);
    open(memory_file(block_.path, avro_container(schema, records, count)), FileFormat::avro);
    return true;
  }

  const TableView& view_;
  const LogBlock& block_;
  std::vector<Field> columns_;
  std::shared_ptr<InputFile> file_;
  std::optional<DatumReader> datums_;
  std::optional<FileReader> reader_;
  size_t next_part_ = 0;
  std::unique_ptr<BatchSource> rows_;
};

}  // namespace

void read_base_file(const TableView& view, const FileSlice& slice, std::vector<Field> columns,
                    const RowVisitor& visit) {
  if (!slice.base) return;
  const FileReader reader(*view.files(), view.data_file(slice.group, *slice.base),
                          std::move(columns), view.matching());
  int64_t first = 0;
  reader.for_each_batch([&](const Batch& batch) {
    view.runtime().check_cancelled();
    visit(batch, std::exchange(first, first + batch->num_rows()));
  });
}

void read_base_file_in_parallel(const TableView& view, const FileSlice& slice,
                                std::vector<Field> columns, const RowVisitor& visit) {
  if (!slice.base) return;
  const FileReader reader(*view.files(), view.data_file(slice.group, *slice.base),
                          std::move(columns), view.matching());
  view.runtime().threads->parallel_for(reader.parts().size(), [&](size_t part) {
    int64_t first = reader.parts()[part].first_row;
    const auto batches = reader.read(part);
    while (const Batch batch = batches->next()) {
      view.runtime().check_cancelled();
      visit(batch, std::exchange(first, first + batch->num_rows()));
    }
  });
}

std::unique_ptr<BatchSource> read_data_block(const TableView& view, const LogBlock& block,
                                             std::vector<Field> columns) {
  if (block.type == BlockType::hfile) {
    fail(ErrorKind::unsupported, "{}: HFile log blocks are not supported", block.path);
  }
  return std::make_unique<BlockRows>(view, block, std::move(columns));
}

Batch first_stored_rows(const TableView& view, const FileSlice& slice,
                        const std::vector<Field>& columns) {
  if (slice.base) {
    const FileReader reader(*view.files(), view.data_file(slice.group, *slice.base), columns,
                            view.matching());
    for (size_t part = 0; part < reader.parts().size(); ++part) {
      if (Batch rows = reader.read(part)->next()) return rows;
    }
  }
  for (const LogBlock& block : view.blocks(slice)) {
    if (block.type == BlockType::deletes || is_partial(block)) continue;
    if (Batch rows = read_data_block(view, block, columns)->next()) return rows;
  }
  return nullptr;
}

bool is_partial(const LogBlock& block) {
  return equal_ignoring_case(block.header_value(HeaderKey::is_partial), "true");
}

std::vector<std::string> stored_column_names(const LogBlock& block) {
  const auto record = avro::parse_schema(block.header_value(HeaderKey::schema), block.path);
  std::vector<std::string> names;
  names.reserve(record->members.size());
  for (const avro::Member& member : record->members) names.push_back(member.name);
  return names;
}

}  // namespace limno::hudi
