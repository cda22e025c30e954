#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "codec/avro_schema.h"
#include "hudi/actions.h"
#include "model/value.h"

// The records of the metadata table, Hudi's HoodieMetadataRecord, and their keys.
namespace limno::hudi::metadata {

enum class EntryKind : uint8_t {
  partitions = 1,
  files,
  column_stats,
  bloom_filter,
  location,
  partition_stats,
};

// The record that a bound is wrapped in, by its place in the union.
enum class Wrapper : uint8_t {
  none,
  boolean,
  int32,
  int64,
  float32,
  float64,
  bytes,
  string,
  date,
  decimal,
  time,
  timestamp,
  local_date,
};

constexpr int32_t kWrappedDecimalScale = 15;
constexpr int32_t kDecimalTypeCode = 10;

// One column of a file or of a partition.
struct ColumnRange {
  std::string owner;  // the file's name, or the partition
  std::string column;
  Wrapper wrapper = Wrapper::none;
  Value least;  // a decimal is unscaled, whatever it is wrapped in
  Value greatest;
  int64_t values = 0;
  int64_t nulls = 0;
  int64_t bytes = 0;
  int64_t uncompressed_bytes = 0;
  bool is_tight = false;  // it replaces an earlier range instead of widening it
  // From the index's second version, Hudi's ValueType; and a decimal's "precision,scale".
  int32_t type_code = 0;
  std::string type_detail;

  void widen(const ColumnRange& other);
};

struct Entry {
  EntryKind kind = EntryKind::files;
  bool is_deleted = false;

  // Partitions, or files with their sizes. A name that has gone has no size.
  std::map<std::string, std::optional<int64_t>> names;
  ColumnRange range;
  std::string filter;  // as a footer has it
  std::string filter_type;
  std::string filter_instant;
  GroupId group;
  int64_t located_millis = 0;
};

const std::string& entry_schema();
// Without the meta columns, as a commit records it.
const std::string& committed_schema();
std::string encode_entry(const Entry& entry);
Entry decode_entry(std::string_view bytes, const avro::Node& schema, std::string_view source);

// Applies a later record of the same key, as Hudi's payload does.
void merge_entry(std::optional<Entry>& entry, Entry later);

constexpr const char* kPartitionsKey = "__all_partitions__";
// Its key in `files`.
std::string partition_name(const std::string& partition);
// The key in `partition_stats`, with which those of the partition's files in `column_stats` begin.
std::string range_key(const std::string& column, const std::string& partition);
std::string range_key(const std::string& column, const PartitionFile& file);
std::string filter_key(const PartitionFile& file);

// Which of an index's file groups holds the key.
size_t group_of_key(std::string_view key, size_t groups);

}  // namespace limno::hudi::metadata
