#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace limno {

// Text as the unsigned bytes that compressors and checksums take.
inline const uint8_t* readable(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

inline uint8_t* writable(std::string& bytes) {
  return reinterpret_cast<uint8_t*>(bytes.data());
}

inline void append_big_endian32(std::string& out, uint32_t value) {
  for (int shift = 24; shift >= 0; shift -= 8) out.push_back(static_cast<char>(value >> shift));
}

inline void append_little_endian32(std::string& out, uint32_t value) {
  for (int shift = 0; shift <= 24; shift += 8) out.push_back(static_cast<char>(value >> shift));
}

// `bytes` holds at least four.
inline uint32_t read_big_endian32(std::string_view bytes) {
  uint32_t value = 0;
  for (const char byte : bytes.substr(0, 4)) value = (value << 8) | static_cast<uint8_t>(byte);
  return value;
}

}  // namespace limno
