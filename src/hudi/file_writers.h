#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codec/avro_binary.h"
#include "codec/parquet_writer.h"
#include "hudi/batches.h"
#include "hudi/bloom_filter.h"
#include "hudi/settings.h"
#include "hudi/table_view.h"
#include "hudi/transaction.h"

namespace limno::hudi {

// What the files of one instant share. Thread-safe.
struct WriteContext {
  WriteContext(ViewPtr view, Transaction& transaction);

  ViewPtr view;
  Transaction& transaction;
  Settings settings;
  std::vector<Field> stored_fields;  // the meta columns, then the table's
  std::string stored_schema;         // the same in Avro
  std::atomic<int64_t> next_file_number = 0;
};

// Puts the meta columns before new rows.
class RowStamper {
 public:
  RowStamper(WriteContext& context, std::string partition);

  // `rows` begins with the table's columns. Where a key is null, one is generated.
  Batch stamp(const arrow::RecordBatch& rows, const Column& keys, const std::string& file_name);

 private:
  WriteContext& context_;
  std::string partition_;
  std::string sequence_prefix_;
  int64_t count_ = 0;
};

// Writes a file group's next base file. Not thread-safe.
class BaseFileWriter {
 public:
  // `previous` is the instant of the slice that it supersedes; empty for a new group. `cube` is as
  // for Transaction::new_base_file().
  BaseFileWriter(WriteContext& context, const GroupId& group, const std::string& previous,
                 const std::string& cube = {});

  // The stored columns, less those that are the same throughout a file.
  std::vector<Field> copied_fields() const;
  // Rows of those columns, which keep their commit times.
  void copy(const Batch& rows);
  void add(const arrow::RecordBatch& rows, const Column& keys);
  int64_t file_bytes() const { return writer_.file_bytes(); }
  // Of the counts, only `writes` is filled in.
  WriteStat finish();

 private:
  void write(const Batch& stored);

  WriteContext& context_;
  WriteStat stat_;
  RowStamper stamper_;
  ParquetWriter writer_;
  Reservation reservation_;
  int64_t most_buffered_bytes_;
  KeySummary keys_;
};

// Writes one log file, with Avro blocks. Not thread-safe.
class LogFileWriter {
 public:
  // `instant` and `version` are for the file's name.
  LogFileWriter(WriteContext& context, const FileSlice& slice, const std::string& instant,
                int64_t version);

  void add(const arrow::RecordBatch& rows, const Column& keys);
  void remove(std::string_view key);
  WriteStat finish();

 private:
  void write_block(BlockType type, std::string_view content);
  void flush_deletes();

  WriteContext& context_;
  WriteStat stat_;
  RowStamper stamper_;
  std::shared_ptr<const avro::Node> schema_;
  std::unique_ptr<OutputFile> file_;
  DatumWriter records_;
  std::vector<std::string> deletes_;
};

}  // namespace limno::hudi
