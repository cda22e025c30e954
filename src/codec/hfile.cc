#include "codec/hfile.h"

#include <arrow/util/compression.h>
#include <zlib.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "codec/byte_order.h"
#include "model/arrow_types.h"

namespace limno {
namespace {

constexpr std::string_view kDataMagic = "DATABLK*";
constexpr std::string_view kMetaMagic = "METABLKc";
constexpr std::string_view kRootMagic = "IDXROOT2";
constexpr std::string_view kInnerMagic = "IDXINTE2";
constexpr std::string_view kLeafMagic = "IDXLEAF2";
constexpr std::string_view kInfoMagic = "FILEINF2";
constexpr std::string_view kTrailerMagic = "TRABLK\"$";
// No column family, the latest time, and the type "put".
constexpr std::string_view kKeySuffix("\0\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x04", 10);

constexpr int64_t kHeaderBytes = 33;
constexpr int64_t kTrailerBytes = 4096;
constexpr size_t kBytesPerChecksum = 16 << 10;
constexpr size_t kBlockBytes = 32 << 10;
constexpr size_t kMostCachedBytes = 4 << 20;
constexpr size_t kLongestKey = INT16_MAX;
constexpr uint64_t kMostLevels = 16;
constexpr uint64_t kGzipsBestRatio = 1032;

enum TrailerField : uint8_t {
  kInfoOffset = 1,
  kIndexOffset,
  kIndexBytes,
  kPlainBytes,
  kDataBlocks,
  kMetaBlocks,
  kEntries,
  kLevels,
  kFirstDataOffset,
  kLastDataOffset,
  kComparator,
  kCodec,
};
enum Compression : uint8_t { kGzip = 1, kUncompressed = 2 };

class Input {
 public:
  Input(std::string_view bytes, const std::string& path) : rest_(bytes), path_(path) {}

  bool empty() const { return rest_.empty(); }
  void require(bool condition, std::string_view problem) const {
    if (!condition) fail(ErrorKind::corrupt, "{} is damaged: {}", path_, problem);
  }

  std::string_view take(uint64_t size) {
    require(size <= rest_.size(), "a value runs past the end of its block");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  uint64_t big_endian(size_t size) {
    uint64_t value = 0;
    for (const char byte : take(size)) value = (value << 8) | static_cast<uint8_t>(byte);
    return value;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      require(shift < 64, "a number is too long");
      const uint64_t byte = big_endian(1);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
  }

  // Hadoop's, for one that is not negative.
  uint64_t hadoop_number() {
    const uint64_t first = big_endian(1);
    if (first < 0x80) return first;
    require(first >= 0x88 && first < 0x90, "a length is negative");
    return big_endian(0x90 - first);
  }

  // The part of a stored key that is Hudi's.
  std::string_view key(uint64_t stored_size) {
    Input stored(take(stored_size), path_);
    return stored.take(stored.big_endian(2));
  }

  // Calls visit(field, number, bytes) for each field of a Protobuf message that follows its size.
  template <typename Visit>
  void message(const Visit& visit) {
    Input(take(varint()), path_).fields(visit);
  }

  template <typename Visit>
  void fields(const Visit& visit) {
    while (!empty()) {
      const uint64_t tag = varint();
      require(tag % 8 == 0 || tag % 8 == 2, "a field has an unknown type");
      const uint64_t number = varint();
      visit(tag / 8, number, tag % 8 == 2 ? take(number) : std::string_view());
    }
  }

 private:
  std::string_view rest_;
  const std::string& path_;
};

std::string big_endian(uint64_t value, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string delimited(std::string_view bytes) {
  return varint(bytes.size()).append(bytes);
}

std::string bytes_field(uint64_t field, std::string_view bytes) {
  return varint((8 * field) + 2) + delimited(bytes);
}

// `bytes` are fewer than 65,536.
std::string with_hadoop_length(std::string_view bytes) {
  const int size = bytes.size() < 0x100 ? 1 : 2;
  const std::string prefix = bytes.size() < 0x80 ? "" : big_endian(0x90 - size, 1);
  return (prefix + big_endian(bytes.size(), size)).append(bytes);
}

std::string stored_key(std::string_view key) {
  return big_endian(key.size(), 2).append(key).append(kKeySuffix);
}

// Arrow's codec starts anew whenever it changes direction, so each has its own.
template <bool compresses>
arrow::util::Codec& gzip() {
  thread_local const auto codec = unwrap(arrow::util::Codec::Create(arrow::Compression::GZIP, 1));
  return *codec;
}

}  // namespace

HFileReader::HFileReader(std::shared_ptr<InputFile> file, ByteRange range)
    : file_(std::move(file)), range_(range) {
  const int64_t size = std::min(range.length, kTrailerBytes);
  const std::string trailer = file_->read_range(range.offset + range.length - size, size);
  Input in(trailer, path());
  in.require(size == kTrailerBytes && in.take(kTrailerMagic.size()) == kTrailerMagic &&
                 trailer.ends_with(big_endian(3, 3)),
             "it does not end as an HFile of version 3 does");
  std::map<uint64_t, uint64_t> numbers;
  in.message([&](uint64_t field, uint64_t number, std::string_view) { numbers[field] = number; });
  is_gzip_ = numbers[kCodec] == kGzip;
  if (!is_gzip_ && numbers[kCodec] != kUncompressed) {
    fail(ErrorKind::unsupported, "{}: the HFile codec {} is not supported", path(),
         numbers[kCodec]);
  }

  auto offset = static_cast<int64_t>(numbers[kIndexOffset]);
  read_index(read_block(offset, kRootMagic), numbers[kDataBlocks], numbers[kLevels]);
  in.require(index_.empty() == (numbers[kEntries] == 0), "its index is missing");

  offset = static_cast<int64_t>(numbers[kInfoOffset]);
  const std::string block = read_block(offset, kInfoMagic);
  Input info(block, path());
  info.require(info.take(4) == "PBUF", "its description is not in Protobuf");
  info.message([&](uint64_t, uint64_t, std::string_view pair) {
    std::map<uint64_t, std::string> parts;
    Input(pair, path()).fields([&](uint64_t field, uint64_t, std::string_view bytes) {
      parts[field] = bytes;
    });
    info_[parts[1]] = std::move(parts[2]);
  });
  has_versions_ = text_property(info_, "KEY_VALUE_VERSION", "") == big_endian(1, 4);
}

// Moves `offset` past the block.
std::string HFileReader::read_block(int64_t& offset, std::string_view magic) const {
  const int64_t end = range_.length - kTrailerBytes;
  Input("", path()).require(offset >= 0 && offset <= end - kHeaderBytes, "a block lies outside it");
  const std::string header = file_->read_range(range_.offset + offset, kHeaderBytes);
  Input in(header, path());
  in.require(in.take(magic.size()) == magic, "a block is of the wrong kind");
  const auto with_checksums = static_cast<int64_t>(in.big_endian(4));
  const uint64_t plain_size = in.big_endian(4);
  in.take(13);
  const int64_t size = static_cast<int64_t>(in.big_endian(4)) - kHeaderBytes;
  offset += kHeaderBytes;
  in.require(size >= 0 && size <= with_checksums && with_checksums <= end - offset &&
                 plain_size <= size * kGzipsBestRatio,
             "a block has the wrong size");
  std::string stored = file_->read_range(range_.offset + offset, size);
  offset += with_checksums;
  if (!is_gzip_) return stored;

  std::string plain(plain_size, '\0');
  const auto length =
      gzip<false>().Decompress(size, readable(stored), std::ssize(plain), writable(plain));
  in.require(length.ok() && *length == std::ssize(plain), "a block does not decompress");
  return plain;
}

void HFileReader::read_index(std::string_view root, uint64_t count, uint64_t levels) {
  const auto take_range = [](Input& from) {
    const auto offset = static_cast<int64_t>(from.big_endian(8));
    return ByteRange{offset, static_cast<int64_t>(from.big_endian(4))};
  };
  Input in(root, path());
  in.require(levels <= kMostLevels, "its index is too deep");
  for (; count > 0; --count) {
    const ByteRange range = take_range(in);
    index_.push_back({range, std::string(in.key(in.hadoop_number()))});
  }
  for (; levels > 1; --levels) {
    for (IndexEntry& parent : std::exchange(index_, {})) {
      const std::string bytes =
          read_block(parent.range.offset, levels > 2 ? kInnerMagic : kLeafMagic);
      Input block(bytes, path());
      const uint64_t entries = block.big_endian(4);
      Input ends(block.take(4 * (entries + 1)), path());
      for (uint64_t start = ends.big_endian(4); !ends.empty();) {
        const uint64_t end = ends.big_endian(4);
        const ByteRange range = take_range(block);
        block.require(std::ssize(index_) < range_.length / kHeaderBytes,
                      "its index has more entries than it has blocks");
        index_.push_back({range, std::string(block.key(end - std::exchange(start, end) - 12))});
      }
    }
  }
}

std::shared_ptr<const HFileReader::Block> HFileReader::decode(size_t number) const {
  int64_t offset = index_[number].range.offset;
  auto block = std::make_shared<Block>();
  block->bytes = read_block(offset, kDataMagic);
  for (Input in(block->bytes, path()); !in.empty();) {
    const uint64_t key_size = in.big_endian(4);
    const uint64_t value_size = in.big_endian(4);
    const std::string_view key = in.key(key_size);
    block->entries.emplace_back(key, in.take(value_size));
    if (has_versions_) in.hadoop_number();
  }
  return block;
}

std::shared_ptr<const HFileReader::Block> HFileReader::cached(size_t number) const {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = cache_.find(number); found != cache_.end()) return found->second;
  }
  std::shared_ptr<const Block> block = decode(number);
  const std::scoped_lock lock(mutex_);
  if (cached_bytes_ > kMostCachedBytes) {
    cache_.clear();
    cached_bytes_ = 0;
  }
  cached_bytes_ += block->bytes.size();
  return cache_[number] = std::move(block);
}

size_t HFileReader::block_of(std::string_view key) const {
  const auto after = std::ranges::upper_bound(index_, key, std::less(), &IndexEntry::first_key);
  return after == index_.begin() ? 0 : after - index_.begin() - 1;
}

HFileReader::Cursor HFileReader::seek(std::string_view key) const {
  Cursor cursor;
  if (index_.empty()) return cursor;
  cursor.reader_ = this;
  cursor.number_ = block_of(key);
  cursor.block_ = cached(cursor.number_);
  const auto& entries = cursor.block_->entries;
  const auto is_less = [&](const auto& entry) { return entry.first < key; };
  cursor.entry_ = std::ranges::partition_point(entries, is_less) - entries.begin();
  cursor.settle();
  return cursor;
}

void HFileReader::will_seek(std::span<const std::string_view> keys) const {
  if (index_.size() < 2) return;
  std::vector<ByteRange> ranges;
  for (const std::string_view key : keys) {
    ByteRange range = index_[block_of(key)].range;
    if (range.offset < 0 || range.offset > range_.length - range.length) continue;
    range.offset += range_.offset;
    if (ranges.empty() || ranges.back().offset != range.offset) ranges.push_back(range);
  }
  file_->will_read(ranges);
}

void HFileReader::Cursor::next() {
  ++entry_;
  settle();
}

void HFileReader::Cursor::settle() {
  while (block_ && entry_ == block_->entries.size()) {
    block_ = ++number_ < reader_->index_.size() ? reader_->cached(number_) : nullptr;
    entry_ = 0;
  }
}

void HFileWriter::add(std::string_view key, std::string_view value) {
  if (key.size() > kLongestKey) {
    fail(ErrorKind::invalid, "the key '{}...' is longer than the {} bytes that an index can hold",
         utf8_prefix(key, 32), kLongestKey);
  }
  if (count_ > 0 && key <= last_key_) {
    fail(ErrorKind::corrupt, "the key '{}' of an index is out of order", key);
  }
  if (block_.size() >= kBlockBytes) end_data_block();
  if (block_.empty()) first_key_ = key;
  last_key_ = key;
  const size_t key_size = 2 + key.size() + kKeySuffix.size();
  block_.append(big_endian((key_size << 32) | value.size(), 8)).append(big_endian(key.size(), 2));
  block_.append(key).append(kKeySuffix).append(value).push_back('\0');
  ++count_;
  key_bytes_ += static_cast<int64_t>(key_size);
  value_bytes_ += std::ssize(value);
}

std::string HFileWriter::write_block(std::string_view magic, std::string_view content) {
  constexpr int kCrc32 = 1;
  arrow::util::Codec& codec = gzip<true>();
  std::string packed(codec.MaxCompressedLen(std::ssize(content), readable(content)), '\0');
  packed.resize(unwrap(codec.Compress(std::ssize(content), readable(content), std::ssize(packed),
                                      writable(packed))));

  const size_t size = kHeaderBytes + packed.size();
  const size_t checksums = (size + kBytesPerChecksum - 1) / kBytesPerChecksum;
  int64_t& previous = last_offsets_.emplace(magic, -1).first->second;
  std::string block(magic);
  block += big_endian(packed.size() + (4 * checksums), 4) + big_endian(content.size(), 4) +
           big_endian(std::exchange(previous, offset_), 8) + big_endian(kCrc32, 1) +
           big_endian(kBytesPerChecksum, 4) + big_endian(size, 4) + packed;
  for (size_t start = 0; start < size; start += kBytesPerChecksum) {
    const size_t length = std::min(kBytesPerChecksum, size - start);
    block += big_endian(::crc32_z(0, readable(block) + start, length), 4);
  }
  sink_(block);
  plain_bytes_ += kHeaderBytes + std::ssize(content);
  const int64_t start = std::exchange(offset_, offset_ + std::ssize(block));
  return big_endian(start, 8) + big_endian(block.size(), 4);
}

void HFileWriter::end_data_block() {
  index_ += write_block(kDataMagic, block_) + with_hadoop_length(stored_key(first_key_));
  block_.clear();
  ++data_blocks_;
}

void HFileWriter::finish(Properties info, const Properties& meta_blocks) {
  if (!block_.empty()) end_data_block();
  std::string meta_index;
  for (const auto& [name, content] : meta_blocks) {
    meta_index += write_block(kMetaMagic, content) + with_hadoop_length(name);
  }
  const int64_t index_offset = offset_;
  write_block(kRootMagic, index_);
  write_block(kRootMagic, meta_index);

  info["KEY_VALUE_VERSION"] = big_endian(1, 4);
  info["MAX_MEMSTORE_TS_KEY"] = big_endian(0, 8);
  info["hfile.CREATE_TIME_TS"] = big_endian(0, 8);
  info["hfile.AVG_KEY_LEN"] = big_endian(key_bytes_ / std::max<int64_t>(count_, 1), 4);
  info["hfile.AVG_VALUE_LEN"] = big_endian(value_bytes_ / std::max<int64_t>(count_, 1), 4);
  if (count_ > 0) info["hfile.LASTKEY"] = stored_key(last_key_);
  std::string pairs;
  for (const auto& [name, value] : info) {
    pairs += bytes_field(1, bytes_field(1, name) + bytes_field(2, value));
  }
  const int64_t info_offset = offset_;
  write_block(kInfoMagic, "PBUF" + delimited(pairs));

  std::string fields;
  const auto add_number = [&](uint64_t field, int64_t value) {
    fields += varint(8 * field) + varint(value);
  };
  add_number(kInfoOffset, info_offset);
  add_number(kIndexOffset, index_offset);
  add_number(kIndexBytes, std::ssize(index_));
  add_number(kPlainBytes, plain_bytes_ + kTrailerBytes);
  add_number(kDataBlocks, data_blocks_);
  add_number(kMetaBlocks, std::ssize(meta_blocks));
  add_number(kEntries, count_);
  add_number(kLevels, 1);
  add_number(kFirstDataOffset, count_ > 0 ? 0 : -1);
  add_number(kLastDataOffset, count_ > 0 ? last_offsets_.at(kDataMagic) : -1);
  fields += bytes_field(kComparator, "org.apache.hudi.io.storage.HoodieHBaseKVComparator");
  add_number(kCodec, kGzip);
  std::string trailer = std::string(kTrailerMagic) + delimited(fields);
  trailer.resize(kTrailerBytes - 4);
  sink_(trailer + big_endian(3, 1) + big_endian(3, 3));
  offset_ += kTrailerBytes;
}

}  // namespace limno
