#include "hudi/log_format.h"

#include <algorithm>

#include "base/error.h"
#include "codec/avro_binary.h"
#include "codec/byte_order.h"
#include "model/value_text.h"
#include "storage/directories.h"

namespace limno::hudi {
namespace {

constexpr std::string_view kMagic = "#HUDI#";
constexpr int64_t kPrefixBytes = 14;  // the magic and the length
constexpr int64_t kSmallestBlock = kPrefixBytes + 32;
constexpr uint32_t kLogFormat = 1;
constexpr uint32_t kContentVersion = 3;
// Records are copied several times on their way, which is quick while they fit the processor's
// cache. A bucket's requests cost more than that.
constexpr int64_t kLocalChunkBytes = 96 << 10;
constexpr int64_t kChunkBytes = 4 << 20;

// The branches of a delete's ordering value.
enum Branch : uint8_t {
  kNull,
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBytes,
  kString,
  kDate,
  kDecimal,
  kTime,
  kTimestamp,
  kArray,  // and, inside an array, a date
};

void append_big_endian64(std::string& out, uint64_t value) {
  append_big_endian32(out, value >> 32);
  append_big_endian32(out, static_cast<uint32_t>(value));
}

int64_t read_big_endian64(std::string_view bytes) {
  return static_cast<int64_t>((uint64_t{read_big_endian32(bytes)} << 32) |
                              read_big_endian32(bytes.substr(4)));
}

[[noreturn]] void damaged(const InputFile& file, std::string_view what) {
  fail(ErrorKind::corrupt, "{} is damaged: {}", file.path(), what);
}

// The size of the block at `start`, if both of its ends agree on that.
std::optional<int64_t> framed_size(const InputFile& file, int64_t start) {
  if (file.size() - start < kSmallestBlock) return std::nullopt;
  const std::string prefix = file.read_range(start, kPrefixBytes);
  const int64_t rest = read_big_endian64(std::string_view(prefix).substr(kMagic.size()));
  if (!prefix.starts_with(kMagic) || rest < kSmallestBlock - kPrefixBytes ||
      rest > file.size() - start - kPrefixBytes) {
    return std::nullopt;
  }
  const int64_t size = kPrefixBytes + rest;
  if (read_big_endian64(file.read_range(start + size - 8, 8)) != size - 8) return std::nullopt;
  return size;
}

int64_t next_magic(const InputFile& file, int64_t from) {
  for (; from < file.size(); from += kChunkBytes) {
    const int64_t length = std::min(kChunkBytes + std::ssize(kMagic), file.size() - from);
    const size_t found = file.read_range(from, length).find(kMagic);
    if (found != std::string::npos) return from + static_cast<int64_t>(found);
  }
  return file.size();
}

LogBlock read_header(const InputFile& file, int64_t start, int64_t size) {
  int64_t position = start + kPrefixBytes;
  const auto take = [&](int64_t length) {
    if (length > start + size - position) damaged(file, "a block's header runs past its end");
    return file.read_range(std::exchange(position, position + length), length);
  };
  const uint32_t format = read_big_endian32(take(4));
  const uint32_t type = read_big_endian32(take(4));
  if (format != kLogFormat || type > static_cast<uint32_t>(BlockType::change_data)) {
    fail(ErrorKind::unsupported, "{}: log blocks of format {} and type {} are not supported",
         file.path(), format, type);
  }
  LogBlock block{.path = file.path(), .type = static_cast<BlockType>(type)};
  for (uint32_t count = read_big_endian32(take(4)); count > 0; --count) {
    const uint32_t key = read_big_endian32(take(4));
    block.header[static_cast<HeaderKey>(std::min(key, 255U))] = take(read_big_endian32(take(4)));
  }
  block.size = read_big_endian64(take(8));
  block.offset = position;
  if (block.size < 0 || block.size > start + size - position) {
    damaged(file, "a block's content runs past its end");
  }
  return block;
}

Value read_ordering_value(avro::Decoder& in, int64_t branch) {
  switch (branch) {
    case kNull:
      return {};
    case kBoolean:
      return Value(in.read_boolean());
    case kFloat:
      return Value(double{in.read_float()});
    case kDouble:
      return Value(in.read_double());
    case kBytes:
    case kString:
      return Value(std::string(in.read_bytes()));
    case kDecimal: {
      const std::string_view bytes = in.read_bytes();
      if (bytes.empty() || bytes.size() > 16) in.damaged("a decimal has the wrong length");
      return Value(decimal_from_bytes(bytes));
    }
    default:
      if (branch < 0 || branch > kArray) in.damaged("an ordering value has an unknown type");
      return Value(in.read_long());
  }
}

Row read_ordering(avro::Decoder& in) {
  const int64_t branch = in.read_long();
  Row values;
  if (branch != kArray) {
    Value value = read_ordering_value(in, branch);
    const bool is_default = branch == kNull || (branch == kInt && value.integer() == 0);
    if (!is_default) values.push_back(std::move(value));
  } else if (in.read_long() != 0) {
    in.for_each_item([&] { values.push_back(read_ordering_value(in, in.read_long())); });
  }
  return values;
}

}  // namespace

const std::string& LogBlock::header_value(HeaderKey key) const {
  static const std::string none;
  const auto found = header.find(key);
  return found == header.end() ? none : found->second;
}

std::vector<LogBlock> scan_log(const InputFile& file) {
  std::vector<LogBlock> blocks;
  for (int64_t start = 0; start < file.size();) {
    if (const auto size = framed_size(file, start)) {
      blocks.push_back(read_header(file, start, *size));
      start += *size;
    } else {
      const int64_t next = next_magic(file, start + 1);
      blocks.push_back({.path = file.path(), .offset = start, .size = next - start});
      start = next;
    }
  }
  return blocks;
}

std::string encode_block(BlockType type, const BlockHeader& header, std::string_view content) {
  std::string head;
  append_big_endian32(head, kLogFormat);
  append_big_endian32(head, static_cast<uint32_t>(type));
  append_big_endian32(head, header.size());
  for (const auto& [key, value] : header) {
    append_big_endian32(head, static_cast<uint32_t>(key));
    append_big_endian32(head, value.size());
    head += value;
  }
  append_big_endian64(head, content.size());

  constexpr size_t kTailBytes = 12;  // an empty footer and the length
  std::string block(kMagic);
  append_big_endian64(block, head.size() + content.size() + kTailBytes);
  block.append(head).append(content);
  append_big_endian32(block, 0);
  append_big_endian64(block, block.size());
  return block;
}

DatumReader::DatumReader(const InputFile& file, const LogBlock& block)
    : file_(file), position_(block.offset + 8), end_(block.offset + block.size) {
  if (position_ > end_) damaged(file, "a data block is empty");
  records_left_ = read_big_endian32(file.read_range(block.offset + 4, 4));
}

int64_t DatumReader::read_some(std::string& out) {
  if (records_left_ == 0) {
    if (position_ != end_) damaged(file_, "a block holds more records than it declares");
    return 0;
  }
  if (end_ - position_ < 4) damaged(file_, "a block holds fewer records than it declares");
  const int64_t first = 4 + int64_t{read_big_endian32(file_.read_range(position_, 4))};
  if (first > end_ - position_) damaged(file_, "a record runs past the end of its block");
  const int64_t usual = is_local(file_.path()) ? kLocalChunkBytes : kChunkBytes;
  const std::string chunk =
      file_.read_range(position_, std::min(std::max(first, usual), end_ - position_));
  out.reserve(out.size() + chunk.size());
  int64_t count = 0;
  for (std::string_view rest = chunk; count < records_left_ && rest.size() >= 4; ++count) {
    const size_t length = read_big_endian32(rest);
    if (length > rest.size() - 4) break;
    out.append(rest.substr(4, length));
    rest.remove_prefix(4 + length);
    position_ += static_cast<int64_t>(4 + length);
  }
  records_left_ -= count;
  return count;
}

void DatumWriter::add(std::string_view datum) {
  append_big_endian32(records_, datum.size());
  records_.append(datum);
  ++count_;
}

std::string DatumWriter::finish() {
  std::string content;
  append_big_endian32(content, kContentVersion);
  append_big_endian32(content, std::exchange(count_, 0));
  return content + std::exchange(records_, {});
}

std::vector<DeletedKey> read_deletes(const InputFile& file, const LogBlock& block) {
  const std::string content = file.read_range(block.offset, block.size);
  if (content.size() < 8) damaged(file, "a delete block is empty");
  if (const uint32_t version = read_big_endian32(content); version != kContentVersion) {
    fail(ErrorKind::unsupported,
         "{}: delete blocks of version {} hold Java objects and are not supported; compact the "
         "table with Hudi",
         file.path(), version);
  }
  avro::Decoder in(std::string_view(content).substr(8), file.path());
  std::vector<DeletedKey> deletes;
  in.for_each_item([&] {
    if (in.read_long() == 0) in.damaged("a delete has no key");
    std::string key(in.read_bytes());
    if (in.read_long() != 0) in.read_bytes();
    deletes.push_back({std::move(key), read_ordering(in)});
  });
  return deletes;
}

std::string encode_deletes(const std::vector<std::string>& keys, const std::string& partition) {
  avro::Encoder out;
  out.write_items(keys, [&](const std::string& key) {
    for (const std::string* text : {&key, &partition}) {
      out.write_long(1);
      out.write_bytes(*text);
    }
    out.write_long(kInt);
    out.write_long(0);
  });
  std::string content;
  append_big_endian32(content, kContentVersion);
  append_big_endian32(content, out.bytes().size());
  return content + out.bytes();
}

}  // namespace limno::hudi
