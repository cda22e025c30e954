#include "iceberg/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

#include "base/error.h"

namespace limno::iceberg {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;
// Far above any real metadata, and within zlib's 32-bit counts.
constexpr size_t kMaxBytes = size_t{512} << 20;

using StreamEnd = std::unique_ptr<z_stream, int (*)(z_stream*)>;

z_stream stream_over(std::string_view bytes) {
  return {.next_in = reinterpret_cast<const Bytef*>(bytes.data()),
          .avail_in = static_cast<uInt>(bytes.size())};
}

// Appends to `output` until the stream ends. Returns false if it fails or grows too large.
bool drain(z_stream& stream, int (*step)(z_stream*, int), int flush, std::string& output) {
  std::array<char, size_t{64} << 10> buffer;
  int status = Z_OK;
  while (status == Z_OK && output.size() + buffer.size() <= kMaxBytes) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    status = step(&stream, flush);
    output.append(buffer.data(), buffer.size() - stream.avail_out);
  }
  return status == Z_STREAM_END;
}

}  // namespace

bool is_gzip(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}

std::string gzip(std::string_view bytes) {
  z_stream stream = stream_over(bytes);
  const StreamEnd end(&stream, deflateEnd);
  std::string output;
  if (bytes.size() > kMaxBytes ||
      deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK ||
      !drain(stream, deflate, Z_FINISH, output)) {
    fail(ErrorKind::out_of_memory, "cannot compress {} bytes of table metadata", bytes.size());
  }
  return output;
}

std::string gunzip(std::string_view bytes, std::string_view source) {
  z_stream stream = stream_over(bytes);
  const StreamEnd end(&stream, inflateEnd);
  std::string output;
  if (bytes.size() > kMaxBytes || inflateInit2(&stream, kGzipWindowBits) != Z_OK ||
      !drain(stream, inflate, Z_NO_FLUSH, output)) {
    fail(ErrorKind::corrupt,
         "{}: the gzip data is damaged, cut short, or over {} MiB once decompressed", source,
         kMaxBytes >> 20);
  }
  return output;
}

}  // namespace limno::iceberg
