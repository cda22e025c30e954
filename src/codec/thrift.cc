#include "codec/thrift.h"

#include <algorithm>

#include "base/error.h"

namespace limno::thrift {
namespace {

constexpr int kMaxThriftDepth = 16;

void append_varint(std::string& out, uint64_t value) {
  for (; value >= 128; value >>= 7) out.push_back(static_cast<char>(value | 128));
  out.push_back(static_cast<char>(value));
}

void append_integer(std::string& out, int64_t value) {
  append_varint(out, (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
}

}  // namespace

bool Reader::next_field(FieldHeader& field) {
  const uint8_t header = byte();
  if (header == 0) return false;
  field.type = header & 15;
  field.id = header >> 4 != 0 ? field.id + (header >> 4) : static_cast<int16_t>(varint() >> 1);
  return true;
}

void Reader::skip(uint8_t type, int depth) {
  if (depth > kMaxThriftDepth) damaged();
  if (type == kTrue || type == kFalse) return;
  if (type == kByte) {
    advance(1);
  } else if (type >= kI16 && type <= kI64) {
    varint();
  } else if (type == kDouble) {
    advance(8);
  } else if (type == kBinary) {
    advance(varint());
  } else if (type == kList) {
    const uint8_t header = byte();
    const uint8_t element = std::max<uint8_t>(header & 15, kByte);  // a boolean takes a byte here
    for (uint64_t count = list_size(header); count > 0; --count) skip(element, depth + 1);
  } else if (type == kStruct) {
    for (FieldHeader field; next_field(field);) skip(field.type, depth + 1);
  } else {
    damaged();
  }
}

uint64_t Reader::varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t next = byte();
    value |= static_cast<uint64_t>(next & 127) << shift;
    if (next < 128) return value;
  }
  damaged();
}

uint8_t Reader::byte() {
  advance(1);
  return static_cast<uint8_t>(bytes_[at_ - 1]);
}

void Reader::advance(uint64_t count) {
  if (count > bytes_.size() - at_) damaged();
  at_ += count;
}

void Reader::damaged() const {
  fail(ErrorKind::corrupt, "{} is damaged: its Parquet footer cannot be read", path_);
}

Struct::Struct(std::string_view bytes, std::string_view path) : path_(path) {
  Reader in(bytes, path);
  read(in, bytes);
}

void Struct::read(Reader& in, std::string_view bytes) {
  for (FieldHeader field; in.next_field(field);) {
    const size_t start = in.position();
    in.skip(field.type);
    fields_[field.id] = {field.type, std::string(bytes.substr(start, in.position() - start))};
  }
}

int64_t Struct::integer(int64_t id) const {
  if (!has(id)) return 0;
  const uint64_t coded = Reader(fields_.at(id).bytes, path_).varint();
  return static_cast<int64_t>(coded >> 1) ^ -static_cast<int64_t>(coded & 1);
}

Struct Struct::child(int64_t id) const {
  return has(id) ? Struct(fields_.at(id).bytes, path_) : Struct(path_);
}

std::vector<Struct> Struct::children(int64_t id) const {
  std::vector<Struct> list;
  if (!has(id)) return list;
  const std::string& bytes = fields_.at(id).bytes;
  Reader in(bytes, path_);
  for (uint64_t count = in.list_size(); count > 0; --count) {
    list.push_back(Struct(path_));
    list.back().read(in, bytes);
  }
  return list;
}

void Struct::set(int64_t id, int64_t value, Type type) {
  append_integer((fields_[id] = {.type = type}).bytes, value);
}

void Struct::set(int64_t id, std::string_view text) {
  std::string& bytes = (fields_[id] = {.type = kBinary}).bytes;
  append_varint(bytes, text.size());
  bytes += text;
}

void Struct::set(int64_t id, const Struct& child) {
  fields_[id] = {kStruct, child.encode()};
}

void Struct::set(int64_t id, const std::vector<Struct>& children) {
  std::string& bytes = (fields_[id] = {.type = kList}).bytes;
  bytes.push_back(static_cast<char>((std::min<size_t>(children.size(), 15) << 4) | kStruct));
  if (children.size() >= 15) append_varint(bytes, children.size());
  for (const Struct& child : children) bytes += child.encode();
}

std::string Struct::encode() const {
  std::string out;
  int64_t previous = 0;
  for (const auto& [id, field] : fields_) {
    const int64_t step = id - std::exchange(previous, id);
    const bool is_near = step > 0 && step <= 15;
    out.push_back(static_cast<char>((is_near ? step << 4 : 0) | field.type));
    if (!is_near) append_integer(out, id);
    out += field.bytes;
  }
  out.push_back('\0');
  return out;
}

}  // namespace limno::thrift
