#include "codec/avro_compression.h"

#include <arrow/util/compression.h>
#include <zlib.h>

#include <algorithm>

#include "base/error.h"
#include "codec/byte_order.h"
#include "model/arrow_types.h"

namespace limno::avro {
namespace {

// Writers aim at 64 KiB. The limit keeps a damaged block from claiming all memory.
constexpr size_t kMaxBlockBytes = size_t{256} << 20;
constexpr size_t kChecksumBytes = 4;

[[noreturn]] void damaged(std::string_view source) {
  fail(ErrorKind::corrupt, "{} is damaged: a block does not decompress", source);
}

std::unique_ptr<arrow::util::Codec> raw_deflate() {
  arrow::util::GZipCodecOptions options;
  options.gzip_format = arrow::util::GZipFormat::DEFLATE;
  options.compression_level = 6;
  return unwrap(arrow::util::Codec::Create(arrow::Compression::GZIP, options));
}

std::unique_ptr<arrow::util::Codec> codec_of(arrow::Compression::type type) {
  return unwrap(arrow::util::Codec::Create(type), "Avro", ErrorKind::unsupported);
}

// For the codecs that do not record how long the result is.
std::string decompress_stream(const std::shared_ptr<arrow::util::Decompressor>& stream,
                              std::string_view block, std::string_view source) {
  std::string records(std::min((block.size() * 8) + 256, kMaxBlockBytes), '\0');
  size_t written = 0;
  while (!stream->IsFinished()) {
    if (written == records.size()) {
      if (written == kMaxBlockBytes) {
        fail(ErrorKind::corrupt, "{} has a block that decompresses to more than {} MiB", source,
             kMaxBlockBytes >> 20);
      }
      records.resize(std::min(written * 2, kMaxBlockBytes));
    }
    const auto step = stream->Decompress(std::ssize(block), readable(block),
                                         static_cast<int64_t>(records.size() - written),
                                         writable(records) + written);
    if (!step.ok()) damaged(source);
    if (step->bytes_read + step->bytes_written == 0 && !stream->IsFinished()) damaged(source);
    block.remove_prefix(step->bytes_read);
    written += step->bytes_written;
  }
  records.resize(written);
  return records;
}

std::string decompress_stream(arrow::Compression::type type, std::string_view block,
                              std::string_view source) {
  return decompress_stream(unwrap(codec_of(type)->MakeDecompressor()), block, source);
}

// Some writers put each record in a block of its own, which costs less than a new decompressor.
std::string inflate_block(std::string_view block, std::string_view source) {
  thread_local const auto stream = unwrap(raw_deflate()->MakeDecompressor());
  check(stream->Reset());
  return decompress_stream(stream, block, source);
}

// Snappy starts with the length of its result, as an unsigned varint.
size_t snappy_length(std::string_view block, std::string_view source) {
  // No snappy element stands for more than 64 bytes, and such a one takes three.
  const size_t most = std::min(block.size() * 22, kMaxBlockBytes);
  size_t length = 0;
  for (size_t i = 0; i < std::min<size_t>(block.size(), 5); ++i) {
    length |= size_t{readable(block)[i] & 0x7FU} << (7 * i);
    if (length > most) break;
    if (readable(block)[i] < 0x80) return length;
  }
  damaged(source);
}

std::string decompress_snappy(std::string_view block, std::string_view source) {
  if (block.size() < kChecksumBytes) damaged(source);
  const uint32_t checksum = read_big_endian32(block.substr(block.size() - kChecksumBytes));
  block.remove_suffix(kChecksumBytes);

  std::string records(snappy_length(block, source), '\0');
  const auto length =
      codec_of(arrow::Compression::SNAPPY)
          ->Decompress(std::ssize(block), readable(block), std::ssize(records), writable(records));
  if (!length.ok() || crc32_z(0, readable(records), records.size()) != checksum) damaged(source);
  return records;
}

}  // namespace

std::string decompress_block(std::string_view block, std::string_view codec,
                             std::string_view source) {
  if (codec == "null") return std::string(block);
  if (codec == "deflate") return inflate_block(block, source);
  if (codec == "snappy") return decompress_snappy(block, source);
  if (codec == "zstandard") {
    return decompress_stream(arrow::Compression::ZSTD, block, source);
  }
  if (codec == "bzip2") return decompress_stream(arrow::Compression::BZ2, block, source);
  fail(ErrorKind::unsupported, "{}: the Avro codec \"{}\" is not supported", source, codec);
}

std::string deflate_block(std::string_view records) {
  const auto codec = raw_deflate();
  std::string block(codec->MaxCompressedLen(std::ssize(records), readable(records)), '\0');
  block.resize(unwrap(
      codec->Compress(std::ssize(records), readable(records), std::ssize(block), writable(block))));
  return block;
}

}  // namespace limno::avro
