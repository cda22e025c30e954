#include "catalog/hive/thrift_value.h"

#include <thrift/protocol/TProtocol.h>

#include <algorithm>
#include <bit>

namespace limno::hive {
namespace {

namespace protocols = apache::thrift::protocol;
using protocols::TType;

template <typename T>
T read_one(Thrift::Protocol& in, uint32_t (Thrift::Protocol::*read)(T&)) {
  T value{};
  (in.*read)(value);
  return value;
}

}  // namespace

Thrift Thrift::boolean(bool value) {
  return {protocols::T_BOOL, value ? 1 : 0};
}

Thrift Thrift::i32(int32_t value) {
  return {protocols::T_I32, value};
}

Thrift Thrift::i64(int64_t value) {
  return {protocols::T_I64, value};
}

Thrift Thrift::string(std::string value) {
  Thrift made(protocols::T_STRING, 0);
  made.text_ = std::move(value);
  return made;
}

Thrift Thrift::structure(Fields fields) {
  Thrift made(protocols::T_STRUCT, 0);
  for (const auto& [id, value] : fields) made.set(id, value);
  return made;
}

Thrift Thrift::map(const Properties& entries) {
  Thrift made(protocols::T_MAP, 0);
  made.key_type_ = made.element_type_ = protocols::T_STRING;
  for (const auto& [key, value] : entries) {
    made.items_.push_back(string(key));
    made.items_.push_back(string(value));
  }
  return made;
}

Thrift Thrift::list(uint8_t element_type, std::vector<Thrift> items) {
  Thrift made(protocols::T_LIST, 0);
  made.element_type_ = element_type;
  made.items_ = std::move(items);
  return made;
}

Thrift Thrift::strings(const std::vector<std::string>& values) {
  std::vector<Thrift> items(values.size());
  std::ranges::transform(values, items.begin(), string);
  return list(protocols::T_STRING, std::move(items));
}

Thrift Thrift::structures(std::vector<Thrift> values) {
  return list(protocols::T_STRUCT, std::move(values));
}

Thrift Thrift::i32s(std::initializer_list<int32_t> values) {
  std::vector<Thrift> items(values.size());
  std::ranges::transform(values, items.begin(), i32);
  return list(protocols::T_I32, std::move(items));
}

std::vector<std::string> Thrift::texts() const {
  std::vector<std::string> texts;
  for (const Thrift& item : items_) texts.push_back(item.text_);
  return texts;
}

Properties Thrift::entries() const {
  Properties entries;
  for (size_t i = 1; i < items_.size(); i += 2) entries[items_[i - 1].text_] = items_[i].text_;
  return entries;
}

const Thrift& Thrift::operator[](int16_t id) const {
  static const Thrift kAbsent;
  const auto found = std::ranges::find(ids_, id);
  return found == ids_.end() ? kAbsent : items_[found - ids_.begin()];
}

void Thrift::set(int16_t id, Thrift value) {
  if (type_ != protocols::T_STRUCT) *this = {protocols::T_STRUCT, 0};
  if (const auto found = std::ranges::find(ids_, id); found != ids_.end()) {
    items_.erase(items_.begin() + (found - ids_.begin()));
    ids_.erase(found);
  }
  if (!value.is_present()) return;
  ids_.push_back(id);
  items_.push_back(std::move(value));
}

Thrift Thrift::read_structure(Protocol& in) {
  return read(in, protocols::T_STRUCT);
}

Thrift Thrift::read(Protocol& in, uint8_t type) {
  const protocols::TInputRecursionTracker depth_limit(in);
  Thrift value(type, 0);
  switch (type) {
    case protocols::T_BOOL:
      return boolean(read_one<bool>(in, &Protocol::readBool));
    case protocols::T_BYTE:
      return {type, read_one(in, &Protocol::readByte)};
    case protocols::T_I16:
      return {type, read_one(in, &Protocol::readI16)};
    case protocols::T_I32:
      return i32(read_one(in, &Protocol::readI32));
    case protocols::T_I64:
      return i64(read_one(in, &Protocol::readI64));
    case protocols::T_DOUBLE:
      return {type, std::bit_cast<int64_t>(read_one(in, &Protocol::readDouble))};
    case protocols::T_STRING:
      return string(read_one(in, &Protocol::readBinary));
    case protocols::T_STRUCT:
      value.read_fields(in);
      return value;
    case protocols::T_MAP:
    case protocols::T_SET:
    case protocols::T_LIST:
      value.read_items(in);
      return value;
    default:
      throw protocols::TProtocolException(protocols::TProtocolException::INVALID_DATA);
  }
}

// Here and below, the marks at the ends of things are left out: the binary protocol has none.
void Thrift::read_fields(Protocol& in) {
  std::string name;
  TType type = protocols::T_STOP;
  int16_t id = 0;
  for (in.readFieldBegin(name, type, id); type != protocols::T_STOP;
       in.readFieldBegin(name, type, id)) {
    set(id, read(in, type));
  }
}

void Thrift::read_items(Protocol& in) {
  TType key = protocols::T_STOP;
  TType element = protocols::T_STOP;
  uint32_t size = 0;
  type_ == protocols::T_MAP ? in.readMapBegin(key, element, size) : in.readListBegin(element, size);
  key_type_ = key;
  element_type_ = element;
  for (uint32_t i = 0; i < size; ++i) {
    if (type_ == protocols::T_MAP) items_.push_back(read(in, key));
    items_.push_back(read(in, element));
  }
}

void Thrift::write(Protocol& out) const {
  const auto element = static_cast<TType>(element_type_);
  switch (type_) {
    case protocols::T_BOOL:
      out.writeBool(number_ != 0);
      return;
    case protocols::T_BYTE:
      out.writeByte(static_cast<int8_t>(number_));
      return;
    case protocols::T_I16:
      out.writeI16(static_cast<int16_t>(number_));
      return;
    case protocols::T_I32:
      out.writeI32(static_cast<int32_t>(number_));
      return;
    case protocols::T_I64:
      out.writeI64(number_);
      return;
    case protocols::T_DOUBLE:
      out.writeDouble(std::bit_cast<double>(number_));
      return;
    case protocols::T_STRING:
      out.writeBinary(text_);
      return;
    case protocols::T_STRUCT:
      for (size_t i = 0; i < ids_.size(); ++i) {
        out.writeFieldBegin("", static_cast<TType>(items_[i].type_), ids_[i]);
        items_[i].write(out);
      }
      out.writeFieldStop();
      return;
    case protocols::T_MAP:
      out.writeMapBegin(static_cast<TType>(key_type_), element, items_.size() / 2);
      break;
    default:
      out.writeListBegin(element, items_.size());
  }
  for (const Thrift& item : items_) item.write(out);
}

}  // namespace limno::hive
