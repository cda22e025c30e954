#include "hudi/metadata/ranges.h"

#include <arrow/record_batch.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/format.h"
#include "base/text.h"
#include "codec/column_statistics.h"
#include "codec/file_reader.h"
#include "codec/parquet_footer.h"
#include "hudi/metadata/definitions.h"
#include "hudi/slice_files.h"

namespace limno::hudi::metadata {
namespace {

struct Spelling {
  Wrapper first_version = Wrapper::none;
  Wrapper second_version = Wrapper::none;
  int32_t type_code = 0;
};

Spelling spelling_of(const Type& type) {
  constexpr int32_t kWholeDigits = 15;
  switch (type.id) {
    case TypeId::boolean:
      return {Wrapper::boolean, Wrapper::boolean, 2};
    case TypeId::int32:
      return {Wrapper::int32, Wrapper::int32, 3};
    case TypeId::int64:
      return {Wrapper::int64, Wrapper::int64, 4};
    case TypeId::float32:
      return {Wrapper::float32, Wrapper::float32, 5};
    case TypeId::float64:
      return {Wrapper::float64, Wrapper::float64, 6};
    case TypeId::string:
      return {Wrapper::string, Wrapper::string, 7};
    case TypeId::binary:
      return {Wrapper::bytes, Wrapper::bytes, 8};
    case TypeId::fixed:
      return {Wrapper::bytes, Wrapper::bytes, 9};
    case TypeId::decimal: {
      const bool fits =
          type.scale <= kWrappedDecimalScale && type.precision - type.scale <= kWholeDigits;
      return {fits ? Wrapper::decimal : Wrapper::none, Wrapper::bytes, kDecimalTypeCode};
    }
    case TypeId::date:
      return {Wrapper::date, Wrapper::int32, 12};
    case TypeId::time:
      return {Wrapper::int64, Wrapper::int64, 14};
    case TypeId::timestamptz:
      return {Wrapper::int64, Wrapper::int64, 16};
    case TypeId::timestamp:
      return {Wrapper::int64, Wrapper::int64, 19};
    default:
      return {};
  }
}

// Java orders bytes with their signs, and the first version cannot tell a time from an instant.
bool is_usually_indexed(const Type& type, bool is_second_version) {
  return type.id != TypeId::binary && type.id != TypeId::fixed &&
         (is_second_version || type.id != TypeId::timestamp);
}

Int128 wrapped_decimal_factor(const Type& type) {
  Int128 factor = 1;
  for (int32_t scale = type.scale; scale < kWrappedDecimalScale; ++scale) factor *= 10;
  return factor;
}

void add_sizes(const InputFile& file, std::vector<ColumnRange>& ranges) {
  const std::string footer = read_parquet_footer(file);
  auto length = static_cast<uint32_t>(footer.size());
  const auto parquet = parquet::FileMetaData::Make(footer.data(), &length);
  for (int part = 0; part < parquet->num_row_groups(); ++part) {
    const auto group = parquet->RowGroup(part);
    for (ColumnRange& range : ranges) {
      const int number = parquet->schema()->ColumnIndex(range.column);
      if (number < 0) continue;
      const auto chunk = group->ColumnChunk(number);
      range.bytes += chunk->total_compressed_size();
      range.uncompressed_bytes += chunk->total_uncompressed_size();
    }
  }
}

// Null if the bound is not of the field's type, nor of one that widens to it.
Value value_of(const ColumnRange& range, const Value& bound, const Type& type) {
  const Wrapper wrapper = range.wrapper;
  const auto only_if = [&](bool fits) { return fits ? bound : Value(); };
  if (bound.is_null()) return {};
  switch (type.id) {
    case TypeId::boolean:
      return only_if(wrapper == Wrapper::boolean);
    case TypeId::int32:
    case TypeId::int64:
      return only_if(wrapper == Wrapper::int32 || wrapper == Wrapper::int64);
    case TypeId::float32:
      return only_if(wrapper == Wrapper::float32);
    case TypeId::float64:
      if (wrapper == Wrapper::int32) return Value(static_cast<double>(bound.integer()));
      return only_if(wrapper == Wrapper::float32 || wrapper == Wrapper::float64);
    case TypeId::string:
      // From U+E000 on, Java's order is not that of the bytes.
      return only_if(wrapper == Wrapper::string &&
                     std::ranges::all_of(bound.bytes(), [](char byte) {
                       return static_cast<uint8_t>(byte) < 0xEE;
                     }));
    case TypeId::decimal:
      if (wrapper == Wrapper::decimal && type.scale <= kWrappedDecimalScale) {
        return Value(bound.unscaled() / wrapped_decimal_factor(type));
      }
      return only_if(range.type_code == kDecimalTypeCode &&
                     range.type_detail.ends_with(formatted(",{}", type.scale)));
    case TypeId::date:
      return only_if(wrapper == Wrapper::date || wrapper == Wrapper::local_date ||
                     wrapper == Wrapper::int32);
    case TypeId::timestamp:
    case TypeId::timestamptz:
      return only_if((wrapper == Wrapper::int64 || wrapper == Wrapper::timestamp) &&
                     (range.type_code == 0 || range.type_code == spelling_of(type).type_code));
    default:
      return {};
  }
}

}  // namespace

IndexedColumns::IndexedColumns(const TableView& view, bool exists)
    : view_(view), stored_{.fields = with_meta_fields(view.schema().schema.fields)} {
  const Properties& properties = view.config().properties;
  const std::optional<Definition> definition =
      exists ? read_definition(view.table(), kColumnStats.name) : std::nullopt;
  is_second_version_ = definition ? definition->is_second_version : view.config().version >= 9;
  if (definition) {
    for (const std::string& name : definition->columns) add(name, true);
  }
  for (const MetaColumn column : {kCommitTime, kPartitionPath, kRecordKey}) {
    add(meta_fields()[column].name, !definition);
  }
  const std::vector<std::string> chosen =
      field_list(text_property(properties, kStatsColumnsKey, ""));
  for (const std::string& name : chosen) add(name, !definition);
  if (!chosen.empty()) return;

  // Hudi takes the first so many, as the schema is at each write. Before 1.0 it defines none, takes
  // all, and reads a missing range as one of nulls.
  const bool takes_all = exists && !definition;
  int64_t left = takes_all ? INT64_MAX : integer_property(properties, kMostColumnsKey, 32);
  for (const Field& field : view.schema().schema.fields) {
    if (field.type.is_nested()) continue;
    if (!takes_all && !is_usually_indexed(field.type, is_second_version_)) continue;
    if (left-- > 0) add(field.name, !definition);
  }
}

void IndexedColumns::add(const std::string& name, bool is_declared) {
  const Field* field = stored_.find(split(name, '.'));
  if (field == nullptr || std::ranges::count(columns_, name, &IndexedColumn::name) > 0) return;
  const Spelling spelling = spelling_of(field->type);
  const auto is_repeated = [](const Field* part) {
    return part->type.id == TypeId::list || part->type.id == TypeId::map;
  };
  // Such a table may count its times in milliseconds, and Hudi's ranges then do too.
  const bool may_be_millis = !view_.schema().unwritable.empty() && field->type.id >= TypeId::time &&
                             field->type.id <= TypeId::timestamptz;
  if ((is_second_version_ ? spelling.second_version : spelling.first_version) != Wrapper::none &&
      !may_be_millis && std::ranges::none_of(stored_.path_to(field->id), is_repeated)) {
    columns_.push_back({name, *field, is_declared});
  }
}

ColumnRange IndexedColumns::empty_range(size_t column, const std::string& owner) const {
  const Type& type = columns_[column].field.type;
  const Spelling spelling = spelling_of(type);
  ColumnRange range{.owner = owner, .column = columns_[column].name};
  range.wrapper = is_second_version_ ? spelling.second_version : spelling.first_version;
  if (!is_second_version_) return range;
  range.type_code = spelling.type_code;
  if (type.id == TypeId::decimal)
    range.type_detail = formatted("{},{}", type.precision, type.scale);
  return range;
}

ColumnRange IndexedColumns::range_of(size_t column, const std::string& owner,
                                     const ColumnStats& stats) const {
  ColumnRange range = empty_range(column, owner);
  range.values = stats.value_count.value_or(0);
  range.nulls = stats.null_count.value_or(0);
  range.least = stats.lower;
  range.greatest = stats.upper;
  if (stats.nan_count.value_or(0) > 0) {
    range.greatest = Value(std::numeric_limits<double>::quiet_NaN());
    if (range.least.is_null()) range.least = range.greatest;
  }
  if (range.wrapper == Wrapper::decimal && !range.least.is_null()) {
    const Int128 factor = wrapped_decimal_factor(columns_[column].field.type);
    range.least = Value(range.least.unscaled() * factor);
    range.greatest = Value(range.greatest.unscaled() * factor);
  }
  return range;
}

std::optional<ColumnRange> IndexedColumns::converted(size_t column,
                                                     const ColumnRange& range) const {
  ColumnStats stats = bounds_of(range, columns_[column].field);
  if (stats.lower.is_null() && range.nulls != range.values) return std::nullopt;
  stats.value_count = range.values;
  stats.null_count = range.nulls;
  ColumnRange result = range_of(column, range.owner, stats);
  result.bytes = range.bytes;
  result.uncompressed_bytes = range.uncompressed_bytes;
  return result;
}

template <typename Read>
std::vector<ColumnStats> IndexedColumns::measure(const std::vector<size_t>& columns,
                                                 const Read& read) const {
  std::vector<FieldId> ids;
  ids.reserve(columns.size());
  for (const size_t column : columns) ids.push_back(columns_[column].field.id);
  const std::vector<Field> fields = stored_.select(ids).fields;
  StatsCollector collector(fields, {.truncate = 0}, {});
  read(fields, [&](const Batch& batch, int64_t /*first*/ = 0) { collector.add(*batch); });
  const std::vector<ColumnStats> found = collector.finish();
  std::vector<ColumnStats> stats;
  for (const FieldId id : ids) {
    const auto one = std::ranges::find(found, id, &ColumnStats::field_id);
    stats.push_back(one == found.end() ? ColumnStats() : *one);
  }
  return stats;
}

std::vector<ColumnRange> IndexedColumns::of_base_file(const PartitionFile& file) const {
  const std::shared_ptr<InputFile> input =
      view_.files()->open(view_.path_of({file.partition, ""}, file.name));
  const FileReader reader(input, FileFormat::parquet, {}, view_.matching());
  std::vector<ColumnRange> ranges;
  // Spark skips a file whose range is missing its bounds, so what the footer lacks is read.
  std::vector<size_t> unknown;
  for (size_t i = 0; i < columns_.size(); ++i) {
    ColumnRange& range = ranges.emplace_back(empty_range(i, file.name));
    for (size_t part = 0; part < reader.parts().size(); ++part) {
      const ColumnStats stats = reader.stats(part, columns_[i].field);
      const int64_t rows = reader.parts()[part].row_count;
      if (rows > 0 && (!stats.null_count || (stats.lower.is_null() && stats.null_count != rows))) {
        unknown.push_back(i);
        break;
      }
      range.widen(range_of(i, file.name, stats));
    }
  }
  if (!unknown.empty()) {
    const auto stats = measure(unknown, [&](const std::vector<Field>& fields, const auto& visit) {
      FileReader(input, FileFormat::parquet, fields, view_.matching()).for_each_batch(visit);
    });
    for (size_t i = 0; i < unknown.size(); ++i) {
      ranges[unknown[i]] = range_of(unknown[i], file.name, stats[i]);
    }
  }
  add_sizes(*input, ranges);
  return ranges;
}

std::vector<ColumnRange> IndexedColumns::of_log(const PartitionFile& file,
                                                std::span<const LogBlock> blocks) const {
  std::vector<size_t> every(columns_.size());
  std::iota(every.begin(), every.end(), 0);
  const auto stats = measure(every, [&](const std::vector<Field>& fields, const auto& visit) {
    for (const LogBlock& block : blocks) {
      if (block.type == BlockType::deletes || !block.path.ends_with(file.name)) continue;
      for_each_batch(*read_data_block(view_, block, fields), visit);
    }
  });
  std::vector<ColumnRange> ranges;
  ranges.reserve(every.size());
  for (const size_t i : every) ranges.push_back(range_of(i, file.name, stats[i]));
  return ranges;
}

ColumnStats bounds_of(const ColumnRange& range, const Field& field) {
  Value lower = value_of(range, range.least, field.type);
  Value upper = value_of(range, range.greatest, field.type);
  if (lower.is_null() || upper.is_null() || lower.is_nan() || upper.is_nan()) {
    return {.field_id = field.id};
  }
  return {.field_id = field.id, .lower = std::move(lower), .upper = std::move(upper)};
}

}  // namespace limno::hudi::metadata
