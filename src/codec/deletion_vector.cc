#include "codec/deletion_vector.h"

#include <zlib.h>

#include <limits>

#include "base/error.h"
#include "codec/byte_order.h"

namespace limno {
namespace {

constexpr std::string_view kVectorMagic = "\xD1\xD3\x39\x64";
constexpr size_t kNumberBytes = 4;

uint32_t checksum(std::string_view bytes) {
  return static_cast<uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

[[noreturn]] void fail_damaged(std::string_view source, std::string_view reason) {
  fail(ErrorKind::corrupt, "{}: damaged deletion vector: {}", source, reason);
}

}  // namespace

std::string encode_vector_payload(const Mask& mask) {
  return std::string(kVectorMagic) + mask.serialize();
}

Mask decode_vector_payload(std::string_view payload, std::string_view source) {
  if (!payload.starts_with(kVectorMagic)) fail_damaged(source, "wrong magic number");
  return Mask::deserialize(payload.substr(kVectorMagic.size()), source);
}

std::string encode_vector_frame(const Mask& mask) {
  const std::string payload = encode_vector_payload(mask);
  if (payload.size() > std::numeric_limits<int32_t>::max()) {
    fail(ErrorKind::unsupported, "a deletion vector cannot be larger than 2 GiB");
  }
  std::string frame;
  frame.reserve(payload.size() + (2 * kNumberBytes));
  append_big_endian32(frame, static_cast<uint32_t>(payload.size()));
  frame += payload;
  append_big_endian32(frame, checksum(payload));
  return frame;
}

Mask decode_vector_frame(std::string_view frame, std::string_view source) {
  if (frame.size() < 2 * kNumberBytes) fail_damaged(source, "it is cut short");
  const std::string_view payload = frame.substr(kNumberBytes, frame.size() - (2 * kNumberBytes));
  if (const uint32_t declared = read_big_endian32(frame); declared != payload.size()) {
    fail_damaged(source, formatted("it declares {} bytes but has {}", declared, payload.size()));
  }
  if (read_big_endian32(frame.substr(frame.size() - kNumberBytes)) != checksum(payload)) {
    fail_damaged(source, "its checksum does not match");
  }
  return decode_vector_payload(payload, source);
}

}  // namespace limno
