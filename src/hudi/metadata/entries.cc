#include "hudi/metadata/entries.h"

#include <arrow/util/base64.h>
#include <openssl/evp.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/format.h"
#include "base/ids.h"
#include "base/text.h"
#include "codec/avro_binary.h"
#include "codec/byte_order.h"
#include "codec/json.h"
#include "hudi/java_text.h"
#include "model/value_text.h"

namespace limno::hudi::metadata {
namespace {

using avro::Kind;
using avro::Node;

constexpr size_t kUuidLength = 36;
constexpr int kMetaColumns = 5;
constexpr std::array<std::string_view, 13> kWrapperNames{
    "",       "Boolean", "Int",     "Long",       "Float",           "Double",   "Bytes",
    "String", "Date",    "Decimal", "TimeMicros", "TimestampMicros", "LocalDate"};

Json field(const char* name, const Json& type) {
  return {{"name", name}, {"type", type}};
}

Json with_default(Json field, const Json& value) {
  field["default"] = value;
  return field;
}

Json optional_field(const char* name, const Json& type) {
  return with_default(field(name, Json::array({"null", type})), nullptr);
}

Json record(const std::string& name, const std::vector<Json>& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

Json make_entry_schema() {
  const Json text{{"type", "string"}, {"avro.java.string", "String"}};
  const Json decimal{{"type", "bytes"},
                     {"logicalType", "decimal"},
                     {"precision", 30},
                     {"scale", kWrappedDecimalScale}};
  const Json time{{"type", "long"}, {"logicalType", "time-micros"}};
  const std::vector<Json> wrapped{"null", "boolean", "int",   "long", "float", "double", "bytes",
                                  text,   "int",     decimal, time,   "long",  "int"};
  Json wrappers = Json::array({"null"});
  Json wrapper_names = wrappers;
  for (size_t i = 1; i < wrapped.size(); ++i) {
    const std::string name = formatted("{}Wrapper", kWrapperNames.at(i));
    wrappers.push_back(record(name, {field("value", wrapped[i])}));
    wrapper_names.push_back(name);
  }
  // limno has no use for it, but hudi-rs reads no slice whose files differ in a union.
  const Json values{{"type", "array"}, {"items", wrapper_names}};
  wrappers.push_back(record("ArrayWrapper", {optional_field("wrappedValues", values)}));
  wrapper_names.push_back("ArrayWrapper");
  const Json is_deleted = field("isDeleted", "boolean");
  const Json files{
      {"type", "map"},
      {"values", record("HoodieMetadataFileInfo", {field("size", "long"), is_deleted})},
      {"avro.java.string", "String"}};
  const Json filter = record(
      "HoodieMetadataBloomFilter",
      {field("type", text), field("timestamp", text), field("bloomFilter", "bytes"), is_deleted});
  const Json type_info = record(
      "HoodieValueTypeInfo", {field("typeOrdinal", "int"), optional_field("additionalInfo", text)});
  const Json range =
      record("HoodieMetadataColumnStats",
             {optional_field("fileName", text), optional_field("columnName", text),
              with_default(field("minValue", wrappers), nullptr),
              with_default(field("maxValue", wrapper_names), nullptr),
              optional_field("valueCount", "long"), optional_field("nullCount", "long"),
              optional_field("totalSize", "long"), optional_field("totalUncompressedSize", "long"),
              is_deleted, with_default(field("isTightBound", "boolean"), false),
              optional_field("valueType", type_info)});
  const Json location =
      record("HoodieRecordIndexInfo",
             {optional_field("partitionName", text), optional_field("fileIdHighBits", "long"),
              optional_field("fileIdLowBits", "long"), optional_field("fileIndex", "int"),
              optional_field("fileId", text), optional_field("instantTime", "long"),
              with_default(field("fileIdEncoding", "int"), 0), optional_field("position", "long")});
  Json schema = record(
      "HoodieMetadataRecord",
      {optional_field("_hoodie_commit_time", "string"),
       optional_field("_hoodie_commit_seqno", "string"),
       optional_field("_hoodie_record_key", "string"),
       optional_field("_hoodie_partition_path", "string"),
       optional_field("_hoodie_file_name", "string"), field("key", text), field("type", "int"),
       field("filesystemMetadata", Json::array({"null", files})),
       optional_field("BloomFilterMetadata", filter), optional_field("ColumnStatsMetadata", range),
       optional_field("recordIndexMetadata", location),
       optional_field("SecondaryIndexMetadata", record("HoodieSecondaryIndexInfo", {is_deleted}))});
  schema["namespace"] = "org.apache.hudi.avro.model";
  return schema;
}

std::string big_endian(uint64_t value) {
  std::string bytes;
  append_big_endian32(bytes, value >> 32);
  append_big_endian32(bytes, static_cast<uint32_t>(value));
  return bytes;
}

int64_t read_big_endian(std::string_view bytes) {
  return static_cast<int64_t>((uint64_t{read_big_endian32(bytes)} << 32) |
                              read_big_endian32(bytes.substr(4)));
}

class EntryWriter {
 public:
  std::string write(const Entry& entry) {
    const auto holds = [&](EntryKind kind, EntryKind other) {
      const bool is_there = entry.kind == kind || entry.kind == other;
      out_.write_long(is_there ? 1 : 0);
      return is_there;
    };
    // The key is the HFile's, and is left empty here.
    for (int i = 0; i <= kMetaColumns; ++i) out_.write_long(0);
    out_.write_long(static_cast<int64_t>(entry.kind));
    if (holds(EntryKind::partitions, EntryKind::files)) write_names(entry);
    if (holds(EntryKind::bloom_filter, EntryKind::bloom_filter)) write_filter(entry);
    if (holds(EntryKind::column_stats, EntryKind::partition_stats)) write_range(entry.range);
    if (holds(EntryKind::location, EntryKind::location)) write_location(entry);
    out_.write_long(0);
    return out_.bytes();
  }

 private:
  void some_text(std::string_view text) {
    out_.write_long(1);
    out_.write_bytes(text);
  }

  void some_number(int64_t number) {
    out_.write_long(1);
    out_.write_long(number);
  }

  void write_names(const Entry& entry) {
    out_.write_items(entry.names, [&](const auto& item) {
      out_.write_bytes(item.first);
      out_.write_long(item.second.value_or(0));
      out_.write_boolean(!item.second);
    });
  }

  void write_filter(const Entry& entry) {
    out_.write_bytes(entry.filter_type);
    out_.write_bytes(entry.filter_instant);
    out_.write_bytes(entry.filter);
    out_.write_boolean(false);
  }

  void write_bound(const ColumnRange& range, const Value& value) {
    const Wrapper wrapper = value.is_null() ? Wrapper::none : range.wrapper;
    out_.write_long(static_cast<int64_t>(wrapper));
    if (wrapper == Wrapper::none) return;
    if (wrapper == Wrapper::decimal || range.type_code == kDecimalTypeCode) {
      return out_.write_bytes(decimal_to_bytes(value.unscaled()));
    }
    switch (wrapper) {
      case Wrapper::boolean:
        return out_.write_boolean(value.boolean());
      case Wrapper::float32:
        return out_.write_float(static_cast<float>(value.real()));
      case Wrapper::float64:
        return out_.write_double(value.real());
      case Wrapper::bytes:
      case Wrapper::string:
        return out_.write_bytes(value.bytes());
      default:
        return out_.write_long(value.integer());
    }
  }

  void write_range(const ColumnRange& range) {
    some_text(range.owner);
    some_text(range.column);
    write_bound(range, range.least);
    write_bound(range, range.greatest);
    for (const int64_t count : {range.values, range.nulls, range.bytes, range.uncompressed_bytes}) {
      some_number(count);
    }
    out_.write_boolean(false);
    out_.write_boolean(range.is_tight);
    if (range.type_code == 0) return out_.write_long(0);
    some_number(range.type_code);
    range.type_detail.empty() ? out_.write_long(0) : some_text(range.type_detail);
  }

  // A file id that is a UUID and perhaps a number is stored as numbers.
  void write_location(const Entry& entry) {
    const std::string_view id = entry.group.file_id;
    const std::string_view head = id.substr(0, kUuidLength);
    const std::string_view tail = id.substr(head.size());
    const std::optional<std::string> uuid = parse_uuid(head);
    const int64_t index = tail.empty() ? -1 : parse_integer(tail.substr(1)).value_or(-1);
    const bool is_packed =
        uuid && format_uuid(*uuid) == head &&
        (tail.empty() || (index >= 0 && index <= INT32_MAX && tail == "-" + std::to_string(index)));
    some_text(entry.group.partition);
    some_number(is_packed ? read_big_endian(*uuid) : -1);
    some_number(is_packed ? read_big_endian(std::string_view(*uuid).substr(8)) : -1);
    some_number(is_packed ? index : -1);
    some_text(is_packed ? "" : id);
    some_number(entry.located_millis);
    out_.write_long(is_packed ? 0 : 1);
    out_.write_long(0);
  }

  avro::Encoder out_;
};

// Hudi's releases add fields, so they are read by name.
class EntryReader {
 public:
  EntryReader(std::string_view bytes, std::string_view source) : in_(bytes, source) {}

  Entry read(const Node& schema) {
    members(schema, [&](std::string_view name, const Node& type) {
      if (name == "type") {
        entry_.kind = static_cast<EntryKind>(std::clamp<int64_t>(number(type), 0, UINT8_MAX));
      } else if (name == "filesystemMetadata" && type.kind == Kind::map) {
        read_names(*type.members[1].type);
      } else if (name == "BloomFilterMetadata") {
        read_filter(type);
      } else if (name == "ColumnStatsMetadata") {
        read_range(type);
      } else if (name == "recordIndexMetadata") {
        read_location(type);
      } else {
        in_.skip(type);
      }
    });
    if (entry_.kind < EntryKind::partitions || entry_.kind > EntryKind::partition_stats) {
      in_.damaged("a record is of an unknown type");
    }
    return std::move(entry_);
  }

 private:
  // Visits those that are not null.
  template <typename Visit>
  void members(const Node& record, const Visit& visit) {
    expect(record.kind == Kind::record);
    for (const avro::Member& member : record.members) {
      const Node& type = in_.resolve(*member.type);
      if (type.kind != Kind::null) visit(member.name, type);
    }
  }

  void expect(bool fits) const {
    if (!fits) in_.damaged("its schema is not that of a metadata table");
  }

  int64_t number(const Node& type) {
    expect(type.kind == Kind::int32 || type.kind == Kind::int64);
    return in_.read_long();
  }

  bool flag(const Node& type) {
    expect(type.kind == Kind::boolean);
    return in_.read_boolean();
  }

  std::string_view text(const Node& type) {
    expect(type.kind == Kind::string || type.kind == Kind::bytes);
    return in_.read_bytes();
  }

  void read_names(const Node& info) {
    in_.for_each_item([&] {
      const std::string name(in_.read_bytes());
      int64_t size = 0;
      bool is_gone = false;
      members(info, [&](std::string_view field, const Node& type) {
        if (field == "size") {
          size = number(type);
        } else if (field == "isDeleted") {
          is_gone = flag(type);
        } else {
          in_.skip(type);
        }
      });
      entry_.names[name] = is_gone ? std::nullopt : std::optional(size);
    });
  }

  void read_filter(const Node& record) {
    members(record, [&](std::string_view name, const Node& type) {
      if (name == "type") {
        entry_.filter_type = text(type);
      } else if (name == "timestamp") {
        entry_.filter_instant = text(type);
      } else if (name == "bloomFilter") {
        entry_.filter = text(type);
      } else if (name == "isDeleted") {
        entry_.is_deleted = flag(type);
      } else {
        in_.skip(type);
      }
    });
  }

  Value read_bound(const Node& record) {
    std::string_view name = record.name;
    name = name.substr(name.rfind('.') + 1);
    const auto* known = std::ranges::find(kWrapperNames, name.substr(0, name.find("Wrapper")));
    expect(known != kWrapperNames.end() && known != kWrapperNames.begin() &&
           record.members.size() == 1);
    const auto wrapper = static_cast<Wrapper>(known - kWrapperNames.begin());
    expect(entry_.range.wrapper == Wrapper::none || entry_.range.wrapper == wrapper);
    entry_.range.wrapper = wrapper;
    const Node& type = *record.members[0].type;
    switch (wrapper) {
      case Wrapper::boolean:
        return Value(flag(type));
      case Wrapper::float32:
        return Value(double{in_.read_float()});
      case Wrapper::float64:
        return Value(in_.read_double());
      case Wrapper::bytes:
      case Wrapper::string:
      case Wrapper::decimal:
        return Value(std::string(text(type)));
      default:
        return Value(number(type));
    }
  }

  void read_value_type(const Node& record) {
    members(record, [&](std::string_view name, const Node& type) {
      if (name == "typeOrdinal") {
        entry_.range.type_code = static_cast<int32_t>(number(type));
      } else if (name == "additionalInfo") {
        entry_.range.type_detail = text(type);
      } else {
        in_.skip(type);
      }
    });
  }

  void read_range(const Node& record) {
    ColumnRange& range = entry_.range;
    members(record, [&](std::string_view name, const Node& type) {
      if (name == "fileName" || name == "columnName") {
        (name == "fileName" ? range.owner : range.column) = text(type);
      } else if (name == "minValue" || name == "maxValue") {
        (name == "minValue" ? range.least : range.greatest) = read_bound(type);
      } else if (name == "valueCount" || name == "nullCount") {
        (name == "valueCount" ? range.values : range.nulls) = number(type);
      } else if (name == "totalSize" || name == "totalUncompressedSize") {
        (name == "totalSize" ? range.bytes : range.uncompressed_bytes) = number(type);
      } else if (name == "isDeleted" || name == "isTightBound") {
        (name == "isDeleted" ? entry_.is_deleted : range.is_tight) = flag(type);
      } else if (name == "valueType") {
        read_value_type(type);
      } else {
        in_.skip(type);
      }
    });
    if (range.wrapper != Wrapper::decimal && range.type_code != kDecimalTypeCode) return;
    for (Value* bound : {&range.least, &range.greatest}) {
      if (bound->is_null()) continue;
      expect(range.wrapper == Wrapper::decimal || range.wrapper == Wrapper::bytes);
      expect(!bound->bytes().empty() && bound->bytes().size() <= sizeof(Int128));
      *bound = Value(decimal_from_bytes(bound->bytes()));
    }
  }

  void read_location(const Node& record) {
    std::array<int64_t, 2> uuid{};
    int64_t index = -1;
    bool is_packed = true;
    members(record, [&](std::string_view name, const Node& type) {
      if (name == "partitionName" || name == "fileId") {
        (name == "fileId" ? entry_.group.file_id : entry_.group.partition) = text(type);
      } else if (name == "fileIdHighBits" || name == "fileIdLowBits") {
        uuid.at(name == "fileIdHighBits" ? 0 : 1) = number(type);
      } else if (name == "fileIndex" || name == "instantTime") {
        (name == "fileIndex" ? index : entry_.located_millis) = number(type);
      } else if (name == "fileIdEncoding") {
        is_packed = number(type) == 0;
      } else {
        in_.skip(type);
      }
    });
    if (!is_packed) return;
    entry_.group.file_id = format_uuid(big_endian(uuid[0]) + big_endian(uuid[1]));
    if (index >= 0) entry_.group.file_id += "-" + std::to_string(index);
  }

  avro::Decoder in_;
  Entry entry_{.kind = {}};  // NOLINT(bugprone-invalid-enum-default-initialization): none yet
};

std::string short_hash(std::string_view text) {
  constexpr uint64_t kSeed = 0xFFFFFFFFDABADABA;
  return arrow::util::base64_encode(big_endian(XXH64(text.data(), text.size(), kSeed)));
}

std::string long_hash(std::string_view text) {
  std::string digest(16, '\0');
  if (EVP_Digest(text.data(), text.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
                 EVP_md5(), nullptr) != 1) {
    fail(ErrorKind::unsupported, "this machine's OpenSSL has no MD5, which Hudi's indexes need");
  }
  return arrow::util::base64_encode(digest);
}

bool is_real(Wrapper wrapper) {
  return wrapper == Wrapper::float32 || wrapper == Wrapper::float64;
}

}  // namespace

void ColumnRange::widen(const ColumnRange& other) {
  values += other.values;
  nulls += other.nulls;
  bytes += other.bytes;
  uncompressed_bytes += other.uncompressed_bytes;
  if (other.least.is_null() || other.greatest.is_null()) return;
  const bool is_first = least.is_null() || greatest.is_null();
  // The column's type may have been widened between the two.
  const bool to_real = is_real(wrapper) != is_real(other.wrapper);
  const auto comparable = [&](const Value& value, Wrapper from) {
    const bool is_integer = from == Wrapper::int32 || from == Wrapper::int64;
    return to_real && is_integer ? Value(static_cast<double>(value.integer())) : value;
  };
  if (is_first) {
    least = other.least;
    greatest = other.greatest;
  } else {
    least = std::min(comparable(least, wrapper), comparable(other.least, other.wrapper));
    greatest = std::max(comparable(greatest, wrapper), comparable(other.greatest, other.wrapper));
  }
  if (!is_first && other.wrapper < wrapper) return;
  wrapper = other.wrapper;
  type_code = other.type_code;
  type_detail = other.type_detail;
}

const std::string& entry_schema() {
  static const std::string text = dump_json(make_entry_schema());
  return text;
}

const std::string& committed_schema() {
  static const std::string text = [] {
    Json schema = make_entry_schema();
    Json& fields = schema["fields"];
    fields.erase(fields.begin(), fields.begin() + kMetaColumns);
    return dump_json(schema);
  }();
  return text;
}

std::string encode_entry(const Entry& entry) {
  return EntryWriter().write(entry);
}

Entry decode_entry(std::string_view bytes, const Node& schema, std::string_view source) {
  return EntryReader(bytes, source).read(schema);
}

void merge_entry(std::optional<Entry>& entry, Entry later) {
  const bool is_range =
      later.kind == EntryKind::column_stats || later.kind == EntryKind::partition_stats;
  if (later.is_deleted) {
    entry.reset();
  } else if (later.kind == EntryKind::partitions || later.kind == EntryKind::files) {
    if (!entry) entry = Entry{.kind = later.kind};
    for (const auto& [name, size] : later.names) {
      if (size) {
        entry->names[name] = std::max(entry->names[name], size);
      } else {
        entry->names.erase(name);
      }
    }
  } else if (entry && is_range && !later.range.is_tight) {
    entry->range.widen(later.range);
    entry->range.is_tight = false;
  } else {
    entry = std::move(later);
  }
}

std::string partition_name(const std::string& partition) {
  return partition.empty() ? "." : partition;
}

std::string range_key(const std::string& column, const std::string& partition) {
  return short_hash(column) + short_hash(partition_name(partition));
}

std::string range_key(const std::string& column, const PartitionFile& file) {
  return short_hash(column) + filter_key(file);
}

std::string filter_key(const PartitionFile& file) {
  return short_hash(partition_name(file.partition)) + long_hash(file.name);
}

size_t group_of_key(std::string_view key, size_t groups) {
  return groups == 1 ? 0 : static_cast<size_t>(std::abs(int64_t{java_hash(key)})) % groups;
}

}  // namespace limno::hudi::metadata
