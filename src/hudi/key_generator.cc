#include "hudi/key_generator.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>

#include "base/format.h"
#include "base/ids.h"
#include "base/text.h"
#include "hudi/java_text.h"
#include "hudi/merge_columns.h"
#include "hudi/metadata/entries.h"
#include "hudi/partition_paths.h"
#include "hudi/slice_files.h"
#include "model/arrow_types.h"
#include "model/value_text.h"

namespace limno::hudi {
namespace {

constexpr std::string_view kNullPart = "__null__";
constexpr std::string_view kEmptyPart = "__empty__";
constexpr size_t kBucketDigits = 8;

bool has_one_spelling(const Type& type) {
  return type.id <= TypeId::int64 || type.id == TypeId::decimal || type.id == TypeId::date ||
         type.id == TypeId::string;
}

// BigDecimal.toString(), which writes very small numbers with an exponent.
std::string java_decimal(const Value& value, const Type& type) {
  const bool negative = value.unscaled() < 0;
  std::string digits = format_value(Value(negative ? -value.unscaled() : value.unscaled()),
                                    Type::decimal(kMaxPrecision, 0));
  const int64_t exponent = std::ssize(digits) - 1 - type.scale;
  if (exponent >= -6) return format_value(value, type);
  if (digits.size() > 1) digits.insert(1, ".");
  return formatted("{}{}E{}", negative ? "-" : "", digits, exponent);
}

// Empty for null.
std::string java_text(const Value& value, const Type& type) {
  if (value.is_null()) return {};
  switch (type.id) {
    case TypeId::string:
      return value.bytes();
    case TypeId::decimal:
      return java_decimal(value, type);
    case TypeId::boolean:
    case TypeId::date:
      return format_value(value, type);
    default:
      return std::to_string(value.integer());
  }
}

std::string describe_row(const arrow::RecordBatch& rows, int64_t row, const Schema& schema) {
  constexpr size_t kMostColumns = 6;
  constexpr size_t kMostCharacters = 40;
  std::vector<std::string> parts;
  for (size_t i = 0; i < schema.fields.size() && parts.size() < kMostColumns; ++i) {
    const Field& field = schema.fields[i];
    if (field.type.is_nested()) continue;
    const Value value = value_at(*rows.column(static_cast<int>(i)), row, field.type);
    const std::string text(utf8_prefix(format_value(value, field.type), kMostCharacters));
    const bool is_text = field.type.id == TypeId::string && !value.is_null();
    parts.push_back(field.name + " = " + (is_text ? quote(text, '\'') : text));
  }
  return join(parts, ", ");
}

// The groups written last come first.
std::vector<std::string> partitions_to_sample(const TableView& view) {
  std::vector<std::string> partitions;
  for (const Instant& instant : std::views::reverse(view.commits())) {
    if (!instant.commit->stats.empty()) {
      partitions.push_back(instant.commit->stats.front().group.partition);
      break;
    }
  }
  return partitions;
}

// One row with the table's columns, its key and its partition; null if there is none.
Batch sample_row(const ViewPtr& view, const std::vector<std::string>& partitions,
                 const std::vector<Field>& columns) {
  for (const std::string& partition : partitions) {
    for (const FileSlice& slice : view->slices(partition)) {
      if (Batch rows = first_stored_rows(*view, slice, columns)) return rows->Slice(0, 1);
    }
  }
  return nullptr;
}

// Where the value that starts at `start` ends: at the last comma before a later colon.
size_t end_of_value(std::string_view key, size_t start) {
  for (size_t colon = key.find(':', start); colon != std::string_view::npos;
       colon = key.find(':', colon + 1)) {
    const size_t comma = key.rfind(',', colon);
    if (comma != std::string_view::npos && comma >= start) return comma;
  }
  return key.size();
}

}  // namespace

KeyGenerator::KeyGenerator(const TableConfig& config, Schema schema)
    : schema_(std::move(schema)),
      hive_style_(config.hive_style),
      url_encode_(config.url_encode),
      names_key_fields_(config.key_fields.size() > 1 || config.generator == GeneratorKind::complex),
      is_ambiguous_(config.key_fields.size() == 1 && config.generator == GeneratorKind::complex) {
  const Properties& properties = config.properties;
  if (config.generator == GeneratorKind::other) {
    fail(ErrorKind::unsupported, "the key generator {} is not supported for writing",
         text_property(properties, kGeneratorClassKey,
                       text_property(properties, kGeneratorTypeKey, "CUSTOM")));
  }
  const bool has_logical_times = boolean_property(
      properties, "hoodie.datasource.write.keygenerator.consistent.logical.timestamp.enabled",
      false);
  for (const std::string& name : config.key_fields) {
    const Field& field = named_field(schema_, name, "primary key field");
    const bool is_time = field.type.id == TypeId::timestamptz && !has_logical_times;
    if (!has_one_spelling(field.type) && !is_time) {
      fail(ErrorKind::unsupported, "the primary key field {} is {}, which is not supported", name,
           to_sql(field.type));
    }
    key_fields_.push_back({name, field});
  }
  for (const std::string& name : config.partition_fields) {
    const Field& field = named_field(schema_, name, "partition field");
    if (config.generator == GeneratorKind::timestamp && config.partition_fields.size() == 1) {
      time_partitions_.emplace(properties, field);
    } else if (!has_one_spelling(field.type)) {
      fail(ErrorKind::unsupported,
           "partitioning by {} ({}) is not supported, as Hudi's writers spell such paths "
           "differently; use a date, or the timestamp key generator",
           name, to_sql(field.type));
    }
    partition_fields_.push_back({name, field});
  }
}

bool KeyGenerator::spells(const arrow::RecordBatch& row) const {
  const int width = row.num_columns();
  return text_at(*keys(row, 0), 0) == text_at(*row.column(width - 2), 0);
}

void KeyGenerator::follow_stored_keys(const ViewPtr& view) {
  if (!has_key_fields()) return;
  std::vector<FieldId> ids;
  for (const Part& part : key_fields_) ids.push_back(part.field.id);
  for (const Part& part : partition_fields_) ids.push_back(part.field.id);
  KeyGenerator narrow = *this;
  narrow.schema_ = schema_.select(ids);
  std::vector<Field> columns = narrow.schema_.fields;
  columns.insert(columns.end(), {meta_fields()[kRecordKey], meta_fields()[kPartitionPath]});

  Batch row = sample_row(view, partitions_to_sample(*view), columns);
  if (!row) row = sample_row(view, view->partitions(), columns);
  if (!row) return;
  if (is_ambiguous_ && !narrow.spells(*row)) names_key_fields_ = narrow.names_key_fields_ = false;
  const std::string_view partition = text_at(*row->column(row->num_columns() - 1), 0);
  const Column own_partition = narrow.partitions(*row);
  if (!narrow.spells(*row) || text_at(*own_partition, 0) != partition) {
    fail(ErrorKind::unsupported,
         "it cannot be written: it holds a row with the record key '{}' in partition '{}', for "
         "which its key generator gives '{}' in '{}', so upserts would duplicate rows",
         text_at(*row->column(row->num_columns() - 2), 0), partition,
         text_at(*narrow.keys(*row, 0), 0), text_at(*own_partition, 0));
  }
}

void KeyGenerator::check_spelling(std::string_view stored_key, const std::string& path) const {
  if (!is_ambiguous_) return;
  const std::string prefix = key_fields_[0].name + ":";
  const bool could_be_a_value =
      !names_key_fields_ && key_fields_[0].field.type.id == TypeId::string;
  if (stored_key.starts_with(prefix) == names_key_fields_ || could_be_a_value) return;
  fail(ErrorKind::unsupported,
       "it cannot be written: some of its record keys begin with '{}' and others do not ('{}' in "
       "{}), so upserts would duplicate rows",
       prefix, stored_key, path);
}

std::vector<Column> KeyGenerator::columns_of(const arrow::RecordBatch& rows,
                                             const std::vector<Part>& parts) const {
  std::vector<Column> columns;
  columns.reserve(parts.size());
  for (const Part& part : parts) columns.push_back(leaf_column(rows, schema_, part.field.id));
  return columns;
}

Column KeyGenerator::keys(const arrow::RecordBatch& rows, int64_t first_row) const {
  const std::vector<Column> columns = columns_of(rows, key_fields_);
  arrow::StringBuilder keys;
  std::string key;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    key.clear();
    bool is_blank = true;
    for (size_t i = 0; i < columns.size(); ++i) {
      const Type& type = key_fields_[i].field.type;
      const std::string text = java_text(value_at(*columns[i], row, type), type);
      if (names_key_fields_) key.append(i == 0 ? "" : ",").append(key_fields_[i].name).append(":");
      key += !text.empty() ? text : columns[i]->IsNull(row) ? kNullPart : kEmptyPart;
      is_blank = is_blank && text.empty();
    }
    if (is_blank) {
      std::vector<std::string> names;
      for (const Part& part : key_fields_) names.push_back(part.name);
      fail(ErrorKind::invalid,
           "the record key ({}) is null or empty in row {} ({}); nothing was committed",
           join(names, ", "), first_row + row + 1, describe_row(rows, row, schema_));
    }
    check(keys.Append(key));
  }
  return unwrap(keys.Finish());
}

std::string KeyGenerator::partition_of(const Row& values) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < values.size(); ++i) {
    const Part& part = partition_fields_[i];
    std::string text = time_partitions_ ? time_partitions_->format(values[i])
                                        : java_text(values[i], part.field.type);
    if (text.empty()) text = kDefaultPartition;
    if (url_encode_) text = escape_partition_value(text);
    parts.push_back(hive_style_ ? part.name + "=" + text : text);
  }
  std::string path = join(parts, "/");
  if (!is_partition_path(path) || path == metadata::kPartitionsKey) {
    fail(ErrorKind::invalid, "'{}' cannot be the path of a partition; nothing was committed", path);
  }
  return path;
}

Column KeyGenerator::partitions(const arrow::RecordBatch& rows) const {
  if (partition_fields_.empty()) return repeat_text("", rows.num_rows());
  const std::vector<Column> columns = columns_of(rows, partition_fields_);
  arrow::StringBuilder paths;
  std::map<Row, std::string> known;
  Row values(columns.size());
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    for (size_t i = 0; i < columns.size(); ++i) {
      values[i] = value_at(*columns[i], row, partition_fields_[i].field.type);
    }
    auto found = known.find(values);
    if (found == known.end()) found = known.emplace(values, partition_of(values)).first;
    check(paths.Append(found->second));
  }
  return unwrap(paths.Finish());
}

// Hudi takes the values back out of the key, and hashes them as a Java list.
int64_t bucket_of(std::string_view key, const std::vector<std::string>& hash_fields,
                  int64_t buckets) {
  uint32_t hash = 1;
  bool found = false;
  const bool has_parts =
      key.find(',') != std::string_view::npos && key.find(':') != std::string_view::npos;
  for (size_t start = 0; has_parts && start < key.size();) {
    const size_t colon = key.find(':', start);
    if (colon == std::string_view::npos) break;
    const size_t end = end_of_value(key, colon + 1);
    const std::string_view value = key.substr(colon + 1, end - colon - 1);
    if (hash_fields.empty() || std::ranges::count(hash_fields, key.substr(start, colon - start))) {
      hash = (31 * hash) + (value == kNullPart || value == kEmptyPart ? 0 : java_hash(value));
      found = true;
    }
    start = end + 1;
  }
  if (!found) hash = 31 + static_cast<uint32_t>(java_hash(key));
  return (hash & 0x7FFFFFFF) % buckets;
}

std::optional<int64_t> bucket_of_group(std::string_view file_id) {
  const std::string_view digits = file_id.substr(0, kBucketDigits);
  return is_instant(digits) ? parse_integer(digits) : std::nullopt;
}

std::string new_file_id(std::optional<int64_t> bucket) {
  std::string id = random_uuid() + "-0";
  if (bucket) return id.replace(0, kBucketDigits, formatted("{:08}", *bucket));
  // It must not pass for a bucket's.
  return bucket_of_group(id) ? new_file_id() : id;
}

}  // namespace limno::hudi
