#include "codec/avro_file.h"

#include <algorithm>

#include "base/ids.h"
#include "codec/avro_compression.h"

namespace limno::avro {
namespace {

constexpr std::string_view kAvroMagic = "Obj\x01";
constexpr int64_t kSyncMarkerBytes = 16;
constexpr int64_t kMaxLongBytes = 10;
constexpr size_t kAvroBlockBytes = size_t{64} << 10;

// Parsing the schema is most of the work of reading a small manifest, and a table's are all alike.
std::shared_ptr<const Node> parse_or_reuse_schema(std::string json, std::string_view source) {
  thread_local std::string last_json;
  thread_local std::shared_ptr<const Node> last_schema;
  if (!last_schema || json != last_json) {
    last_schema = parse_schema(json, source);
    last_json = std::move(json);
  }
  return last_schema;
}

}  // namespace

FileReader::FileReader(std::shared_ptr<InputFile> file, int64_t read_ahead)
    : file_(std::move(file)), read_ahead_(read_ahead), decoder_({}, file_->path()) {
  read_header();
}

Decoder* FileReader::next() {
  while (records_left_ == 0) {
    if (decoder_.remaining() != 0) decoder_.damaged("a block holds more than its records");
    if (!read_block()) return nullptr;
  }
  --records_left_;
  return &decoder_;
}

void FileReader::seek(int64_t boundary) {
  if (boundary > file_->size()) decoder_.damaged("it ends too early");
  position_ = boundary;
  records_left_ = 0;
  decoder_ = Decoder({}, file_->path());
}

// The next `size` bytes, or as many as there are.
std::string_view FileReader::peek(int64_t size) {
  const int64_t left = file_->size() - position_;
  size = std::min(size, left);
  if (position_ < window_start_ || position_ + size > window_start_ + std::ssize(window_)) {
    window_ = file_->read_range(position_, std::min(std::max(size, read_ahead_), left));
    window_start_ = position_;
  }
  return std::string_view(window_).substr(position_ - window_start_, size);
}

std::string_view FileReader::read_exactly(int64_t size) {
  if (size < 0 || size > file_->size() - position_) decoder_.damaged("it ends too early");
  const std::string_view bytes = peek(size);
  position_ += size;
  return bytes;
}

int64_t FileReader::read_long() {
  const std::string_view bytes = peek(kMaxLongBytes);
  Decoder decoder(bytes, file_->path());
  const int64_t value = decoder.read_long();
  position_ += static_cast<int64_t>(bytes.size() - decoder.remaining());
  return value;
}

void FileReader::read_header() {
  if (read_exactly(kAvroMagic.size()) != kAvroMagic) decoder_.damaged("it is not an Avro file");
  while (const int64_t count = read_long()) {
    // A negative count is followed by a size in bytes.
    if (count < 0) read_long();
    for (int64_t i = 0; i != count; i += count < 0 ? -1 : 1) {
      std::string key(read_exactly(read_long()));
      metadata_[std::move(key)] = read_exactly(read_long());
    }
  }
  sync_marker_ = read_exactly(kSyncMarkerBytes);
  schema_ = parse_or_reuse_schema(text_property(metadata_, "avro.schema", ""), file_->path());
  codec_ = text_property(metadata_, "avro.codec", "null");
}

int64_t FileReader::skip_to_end() {
  int64_t total = 0;
  while (position_ < file_->size()) {
    const int64_t records = read_long();
    if (records < 0 || __builtin_add_overflow(total, records, &total)) {
      decoder_.damaged("a block has a wrong count of records");
    }
    read_block_bytes();
  }
  return total;
}

std::string_view FileReader::read_block_bytes() {
  const int64_t size = read_long();
  if (size < 0 || size > file_->size()) decoder_.damaged("a block runs past the end");
  const std::string_view framed = read_exactly(size + kSyncMarkerBytes);
  if (!framed.ends_with(sync_marker_)) decoder_.damaged("a block lacks its sync marker");
  return framed.substr(0, size);
}

bool FileReader::read_block() {
  if (position_ == file_->size()) return false;
  const int64_t records = read_long();
  block_ = decompress_block(read_block_bytes(), codec_, file_->path());
  decoder_ = Decoder(block_, file_->path());
  if (records < 0 || (records > std::ssize(block_) && schema_->width != 0)) {
    decoder_.damaged("a block has a wrong count of records");
  }
  records_left_ = records;
  return true;
}

FileWriter::FileWriter(std::unique_ptr<OutputFile> file, std::string_view schema_json,
                       Properties metadata)
    : file_(std::move(file)), sync_marker_(random_uuid_bytes()) {
  metadata["avro.schema"] = schema_json;
  metadata["avro.codec"] = "deflate";
  Encoder header;
  header.write_fixed(kAvroMagic);
  header.write_items(metadata, [&](const auto& pair) {
    header.write_bytes(pair.first);
    header.write_bytes(pair.second);
  });
  header.write_fixed(sync_marker_);
  file_->write(header.bytes());
}

Encoder& FileWriter::next() {
  if (block_.bytes().size() >= kAvroBlockBytes) write_block();
  ++records_;
  return block_;
}

int64_t FileWriter::size() const {
  return file_->size() + std::ssize(block_.bytes());
}

int64_t FileWriter::finish() {
  if (records_ > 0) write_block();
  const int64_t size = file_->size();
  file_->close();
  return size;
}

void FileWriter::write_block() {
  Encoder frame;
  frame.write_long(records_);
  frame.write_bytes(deflate_block(block_.bytes()));
  frame.write_fixed(sync_marker_);
  file_->write(frame.bytes());
  block_.clear();
  records_ = 0;
}

}  // namespace limno::avro
