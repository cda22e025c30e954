#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/value.h"
#include "storage/object_store.h"

// The framing of log files, which is also that of version 6's archive.
namespace limno::hudi {

// How many deletes a writer puts in one block.
constexpr size_t kDeletesPerBlock = 100'000;

enum class BlockType : uint8_t { command, deletes, corrupt, avro, hfile, parquet, change_data };

enum class HeaderKey : uint8_t {
  instant = 0,
  target_instant = 1,
  schema = 2,
  command = 3,
  compacted_instants = 4,
  is_partial = 7,
};
using BlockHeader = std::map<HeaderKey, std::string>;

struct LogBlock {
  std::string path;
  BlockType type = BlockType::corrupt;
  BlockHeader header;
  // Of the content; for a corrupt block, of all the bytes that make no sense.
  int64_t offset = 0;
  int64_t size = 0;

  // Empty if it is absent.
  const std::string& header_value(HeaderKey key) const;
};

// Reads the headers alone. A torn write shows as a corrupt block, up to the next sound one.
std::vector<LogBlock> scan_log(const InputFile& file);
std::string encode_block(BlockType type, const BlockHeader& header, std::string_view content);

// Reads the records of an Avro block, some at a time. The file must outlive it.
class DatumReader {
 public:
  DatumReader(const InputFile& file, const LogBlock& block);

  // Appends records to `out`, unframed, and returns how many; 0 at the end.
  int64_t read_some(std::string& out);

 private:
  const InputFile& file_;
  int64_t position_;
  int64_t end_;
  int64_t records_left_ = 0;
};

// Collects the content of an Avro block.
class DatumWriter {
 public:
  void add(std::string_view datum);
  int64_t size() const { return std::ssize(records_); }
  // Leaves the writer empty.
  std::string finish();

 private:
  std::string records_;
  uint32_t count_ = 0;
};

struct DeletedKey {
  std::string key;
  // One value for each ordering field; none if the delete beats whatever came before.
  Row ordering;
};

// Decimals come with this scale.
constexpr int32_t kDeleteDecimalScale = 15;

std::vector<DeletedKey> read_deletes(const InputFile& file, const LogBlock& block);
// The content of a delete block whose deletes beat whatever came before.
std::string encode_deletes(const std::vector<std::string>& keys, const std::string& partition);

}  // namespace limno::hudi
