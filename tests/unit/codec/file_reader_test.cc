#include "codec/file_reader.h"

#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <cmath>
#include <orc/OrcFile.hh>

#include "base/time.h"
#include "codec/avro_file.h"
#include "codec/parquet_writer.h"
#include "support/rows.h"
#include "support/scratch.h"

namespace limno {
namespace {

using test::column;
using test::fails_with;
using test::nested;
using test::row;
using testing::ElementsAre;
constexpr auto null = std::nullopt;

Field with_default(Field field, Value value) {
  field.initial_default = std::move(value);
  return field;
}

class FileReading : public testing::Test {
 protected:
  // One row group for each list of rows.
  void write_parquet(const std::vector<Field>& fields,
                     const std::vector<std::vector<Row>>& row_groups) {
    ParquetWriter writer(*store_, file_.path, {.columns = fields});
    for (const auto& rows : row_groups) {
      writer.write(make_batch(rows, fields));
      writer.end_row_group();
    }
    writer.finish();
  }

  // One column called "a" with no field id, whose values are relabelled as `type`.
  void write_arrow(const std::shared_ptr<arrow::DataType>& type, TypeId values_as,
                   const Row& values, parquet::ArrowWriterProperties::Builder* options) {
    const auto array = unwrap(make_array(values, Type::of(values_as))->View(type));
    const auto table = arrow::Table::Make(arrow::schema({arrow::field("a", type)}), {array});
    check(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), sink(), 100,
                                     parquet::default_writer_properties(), options->build()));
  }

  std::shared_ptr<arrow::io::OutputStream> sink() const {
    return unwrap(arrow::io::FileOutputStream::Open(file_.path));
  }

  FileReader open(const std::vector<Field>& fields) const {
    return {*store_, file_, fields, {.names = name_mapping_of(fields)}};
  }

  std::vector<Row> read(const std::vector<Field>& fields) const {
    std::vector<Row> rows;
    open(fields).for_each_batch(
        [&](const Batch& batch) { test::append_rows(batch, fields, rows); });
    return rows;
  }

  void expect_truncation_to_fail(const std::vector<Field>& fields) const {
    for (int64_t size = std::ssize(store_->read(file_.path)) - 1; size >= 0; size -= 7) {
      std::filesystem::resize_file(file_.path, size);
      EXPECT_TRUE(fails_with(ErrorKind::corrupt, file_.path, [&] { read(fields); })) << size;
    }
  }

  test::Scratch scratch_;
  std::shared_ptr<ObjectStore> store_ = local_store();
  ContentFile file_{.path = scratch_.path("rows")};
};

TEST_F(FileReading, EveryTypeComesBackFromParquet) {
  std::vector<Field> fields;
  Row values;
  const auto add = [&](Type type, Value value) {
    const auto id = static_cast<FieldId>(fields.size() + 1);
    fields.push_back(column(id, "c" + std::to_string(id), std::move(type)));
    values.push_back(std::move(value));
  };
  for (const TypeId id :
       {TypeId::int8, TypeId::int16, TypeId::int32, TypeId::int64, TypeId::date, TypeId::time,
        TypeId::timestamp, TypeId::timestamptz, TypeId::timestamp_ns, TypeId::timestamptz_ns}) {
    add(Type::of(id), Value(101));
  }
  add(Type::of(TypeId::boolean), Value(true));
  add(Type::of(TypeId::float32), Value(0.5));
  add(Type::of(TypeId::float64), Value(0.1));
  for (const int precision : {5, 15, 30}) add(Type::decimal(precision, 2), Value(Int128{-128}));
  add(Type::of(TypeId::string), Value("é"));
  add(Type::of(TypeId::binary), Value("\xff"));
  add(Type::of(TypeId::uuid), Value("0123456789abcdef"));
  add(Type::fixed(2), Value("ab"));
  add(Type::of(TypeId::unknown), Value());
  const std::vector<Row> rows{values, Row(values.size())};
  write_parquet(fields, {rows});
  EXPECT_EQ(read(fields), rows);
}

TEST_F(FileReading, ColumnsAreMatchedByIdNotByName) {
  write_parquet({column(1, "a", TypeId::string), column(2, "b", TypeId::int32)}, {{row("v", 7)}});
  EXPECT_THAT(read({column(2, "x", TypeId::int32), column(3, "a", TypeId::string),
                    column(1, "b", TypeId::string), column(2, "x", TypeId::int32)}),
              ElementsAre(row(7, null, "v", 7)));
}

TEST_F(FileReading, WithNoStoredColumnRowsAreStillCounted) {
  write_parquet({column(1, "a", TypeId::int32)}, {{row(1), row(2)}, {row(3)}});
  EXPECT_EQ(read({}).size(), 3);
  EXPECT_THAT(read({with_default(column(2, "b", TypeId::string), Value("d"))}),
              ElementsAre(row("d"), row("d"), row("d")));
}

TEST_F(FileReading, NestedFieldsEvolveAtEveryDepth) {
  const auto point = [](FieldId id) {
    return Type::structure({column(id, "x", TypeId::int32), column(id + 1, "y", TypeId::string)});
  };
  write_parquet(
      {column(1, "s", point(10)), column(2, "l", Type::list(column(4, "element", point(20)))),
       column(3, "m", Type::map(column(5, "key", TypeId::int32), column(6, "value", point(30))))},
      {{row(nested(1, "a"), nested(nested(2, "b"), null), nested(nested(9, nested(3, "c")))),
        row(null, nested(), null)}});

  const Field added = with_default(column(99, "z", TypeId::int32), Value(42));
  const auto evolved = [&](FieldId id) {
    return Type::structure({added, column(id, "renamed", TypeId::int64)});
  };
  EXPECT_THAT(
      read({column(1, "s", Type::structure({added})),
            column(2, "l", Type::list(column(4, "element", evolved(20)))),
            column(3, "m",
                   Type::map(column(5, "key", TypeId::int64), column(6, "value", evolved(30))))}),
      ElementsAre(row(nested(42), nested(nested(42, 2), null), nested(nested(9, nested(42, 3)))),
                  row(null, nested(), null)));
}

TEST_F(FileReading, AMapsStructKeyMayBeReadInPart) {
  const auto map_keyed_on = [](std::vector<Field> key) {
    return column(1, "m",
                  Type::map(column(2, "key", Type::structure(std::move(key))),
                            column(3, "value", TypeId::int32)));
  };
  const Field y = column(5, "y", TypeId::int32);
  write_parquet({map_keyed_on({column(4, "x", TypeId::int32), y})},
                {{row(nested(nested(nested(1, 2), 3)))}});
  EXPECT_THAT(read({map_keyed_on({y})}), ElementsAre(row(nested(nested(nested(2), 3)))));
}

TEST_F(FileReading, NarrowerTypesAreWidened) {
  write_parquet({column(1, "i", TypeId::int32), column(2, "f", TypeId::float32),
                 column(3, "d", Type::decimal(5, 2)), column(4, "day", TypeId::date),
                 column(5, "b", TypeId::int8)},
                {{row(-7, 0.5, Int128{-128}, -1, -3), Row(5)}});
  const auto first_as = [&](FieldId id, Type type) {
    const auto rows = read({column(id, "c", std::move(type))});
    EXPECT_EQ(rows.at(1), row(null));
    return rows.at(0).at(0);
  };
  EXPECT_EQ(first_as(1, Type::of(TypeId::int64)), Value(-7));
  EXPECT_EQ(first_as(1, Type::of(TypeId::float64)), Value(-7.0));
  EXPECT_EQ(first_as(1, Type::decimal(12, 2)), Value(Int128{-700}));
  EXPECT_EQ(first_as(2, Type::of(TypeId::float64)), Value(0.5));
  EXPECT_EQ(first_as(3, Type::decimal(20, 2)), Value(Int128{-128}));
  EXPECT_EQ(first_as(3, Type::decimal(7, 4)), Value(Int128{-12800}));
  EXPECT_EQ(first_as(4, Type::of(TypeId::timestamp)), Value(-kMicrosPerDay));
  EXPECT_EQ(first_as(4, Type::of(TypeId::timestamp_ns)), Value(-kMicrosPerDay * 1000));
  EXPECT_EQ(first_as(5, Type::of(TypeId::int16)), Value(-3));
}

TEST_F(FileReading, AWrongTypeNamesTheFileAndTheColumn) {
  const auto inside = [](Type type) {
    return column(1, "s", Type::structure({column(2, "n", std::move(type))}));
  };
  write_parquet({inside(Type::of(TypeId::int64))}, {{row(nested(1))}});
  for (const Type& type : {Type::of(TypeId::string), Type::of(TypeId::int32),
                           Type::list(column(3, "element", TypeId::int64))}) {
    EXPECT_TRUE(
        fails_with(ErrorKind::corrupt, file_.path + ": column s.n", [&] { read({inside(type)}); }));
  }
}

TEST_F(FileReading, OtherTimeUnitsAreConvertedRoundingDown) {
  const std::vector<Field> micros{column(1, "a", TypeId::timestamptz)};
  parquet::ArrowWriterProperties::Builder options;
  write_arrow(arrow::timestamp(arrow::TimeUnit::MILLI), TypeId::int64, row(-5, null), &options);
  EXPECT_THAT(read(micros), ElementsAre(row(-5000), row(null)));
  write_arrow(arrow::timestamp(arrow::TimeUnit::NANO), TypeId::int64, row(-1, 1999), &options);
  EXPECT_THAT(read(micros), ElementsAre(row(-1), row(1)));
  write_arrow(arrow::time32(arrow::TimeUnit::MILLI), TypeId::int32, row(3), &options);
  EXPECT_THAT(read({column(1, "a", TypeId::time)}), ElementsAre(row(3000)));
}

TEST_F(FileReading, Int96KeepsFarYearsAndNanoseconds) {
  parquet::ArrowWriterProperties::Builder options;
  options.enable_deprecated_int96_timestamps();
  const int64_t year_9999 = days_from_civil({9999, 12, 31}) * kMicrosPerDay;
  write_arrow(arrow::timestamp(arrow::TimeUnit::MICRO), TypeId::int64, row(year_9999), &options);
  EXPECT_THAT(read({column(1, "a", TypeId::timestamptz)}), ElementsAre(row(year_9999)));
  write_arrow(arrow::timestamp(arrow::TimeUnit::NANO), TypeId::int64, row(1001), &options);
  EXPECT_THAT(read({column(1, "a", TypeId::timestamp_ns)}), ElementsAre(row(1001)));
}

TEST_F(FileReading, AStoredArrowSchemaIsIgnored) {
  parquet::ArrowWriterProperties::Builder options;
  write_arrow(arrow::duration(arrow::TimeUnit::SECOND), TypeId::int64, row(4),
              options.store_schema());
  EXPECT_THAT(read({column(1, "a", TypeId::int64)}), ElementsAre(row(4)));
}

TEST_F(FileReading, UnmarkedTextIsReadOnlyIfItIsUtf8) {
  parquet::ArrowWriterProperties::Builder options;
  const std::vector<Field> text{column(1, "a", TypeId::string)};
  write_arrow(arrow::binary(), TypeId::binary, row("é"), &options);
  EXPECT_THAT(read(text), ElementsAre(row("é")));
  write_arrow(arrow::binary(), TypeId::binary, row("\xff"), &options);
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, "column a", [&] { read(text); }));
}

TEST_F(FileReading, HivesListsAndMapsAreRead) {
  using parquet::ConvertedType;
  using parquet::Repetition;
  using parquet::schema::GroupNode;
  using parquet::schema::Int32;
  const auto pairs =
      GroupNode::Make("pairs", Repetition::REPEATED,
                      {Int32("key", Repetition::REQUIRED), Int32("value", Repetition::REQUIRED)},
                      ConvertedType::MAP);
  const auto schema =
      GroupNode::Make("hive", Repetition::REQUIRED,
                      {GroupNode::Make("l", Repetition::REQUIRED,
                                       {Int32("array", Repetition::REPEATED)}, ConvertedType::LIST),
                       GroupNode::Make("m", Repetition::REQUIRED, {pairs}, ConvertedType::MAP)});
  const auto writer =
      parquet::ParquetFileWriter::Open(sink(), std::static_pointer_cast<GroupNode>(schema));
  parquet::RowGroupWriter* group = writer->AppendRowGroup();
  for (const int32_t first : {1, 3, 5}) {
    const std::array<int16_t, 2> defined{1, 1};
    const std::array<int16_t, 2> repeated{0, 1};
    const std::array values{first, first + 1};
    dynamic_cast<parquet::Int32Writer&>(*group->NextColumn())
        .WriteBatch(2, defined.data(), repeated.data(), values.data());
  }
  writer->Close();
  // Arrow will not write what Hive did: MAP_KEY_VALUE with the null logical type.
  std::string bytes = store_->read(file_.path);
  const size_t at = bytes.find("pairs\x15\x04\x15\x02\x4c\x2c");
  ASSERT_NE(at, std::string::npos);
  store_->replace(file_.path, bytes.replace(at + 8, 3, "\x04\x4c\xbc"));

  EXPECT_THAT(
      read({column(1, "l", Type::list(column(3, "element", TypeId::int32))),
            column(2, "m",
                   Type::map(column(4, "key", TypeId::int32), column(5, "value", TypeId::int32)))}),
      ElementsAre(row(nested(1, 2), nested(nested(3, 5), nested(4, 6)))));
}

TEST_F(FileReading, RowGroupsHaveTheirOwnRowsAndStatistics) {
  const Field real = column(2, "f", TypeId::float64);
  write_parquet({column(1, "d", TypeId::date), real},
                {{row(1, 1.0), row(2, NAN)}, {row(5, 2.0), row(null, 3.0), row(7, 4.0)}});
  const FileReader reader = open({real});
  ASSERT_EQ(reader.parts().size(), 2);
  EXPECT_EQ(reader.parts()[1].first_row, 2);
  EXPECT_THAT(test::rows_of(*reader.read(1), {&real, 1}),
              ElementsAre(row(2.0), row(3.0), row(4.0)));
  EXPECT_EQ(reader.stats(1, column(1, "d", TypeId::timestamp)),
            (ColumnStats{.field_id = 1,
                         .value_count = 3,
                         .null_count = 1,
                         .lower = Value(5 * kMicrosPerDay),
                         .upper = Value(7 * kMicrosPerDay)}));
  const std::array with_nan{reader.stats(0, real)};
  EXPECT_TRUE(Predicate::compare(Predicate::Op::gt, 2, Value(9.0)).may_match(with_nan));
  EXPECT_FALSE(Predicate::compare(Predicate::Op::lt, 2, Value(0.0)).may_match(with_nan));
}

TEST_F(FileReading, AMissingMiscountedOrTruncatedFileIsNamed) {
  const std::vector<Field> fields{column(1, "a", TypeId::int32)};
  EXPECT_TRUE(fails_with(ErrorKind::not_found, file_.path, [&] { read(fields); }));
  write_parquet(fields, {{row(1), row(2)}});
  file_.record_count = 3;
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, file_.path + " holds 2 rows", [&] { read(fields); }));
  file_.record_count = 2;
  expect_truncation_to_fail(fields);
}

TEST_F(FileReading, OrcIsReadByItsIdAttributes) {
  const auto type = orc::Type::buildTypeFromString(
      "struct<skipped:int,t:timestamp,d:decimal(9,2),s:struct<x:float,y:string>,"
      "m:map<string,array<bigint>>>");
  for (uint64_t id = 1; id <= type->getMaximumColumnId(); ++id) {
    const_cast<orc::Type*>(type->getTypeByColumnId(id))
        ->setAttribute("iceberg.id", std::to_string(id));
  }
  file_.format = FileFormat::orc;
  // Besides checking the error, this finds the time zones that the writer needs too.
  store_->write(file_.path, "not ORC");
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, file_.path, [&] { read({}); }));

  const auto out = orc::writeLocalFile(file_.path);
  const auto writer = orc::createWriter(*type, out.get(), orc::WriterOptions());
  const auto batch = writer->createRowBatch(2);
  const auto& columns = dynamic_cast<orc::StructVectorBatch&>(*batch).fields;
  auto& times = dynamic_cast<orc::TimestampVectorBatch&>(*columns[1]);
  auto& inner = dynamic_cast<orc::StructVectorBatch&>(*columns[3]);
  auto& map = dynamic_cast<orc::MapVectorBatch&>(*columns[4]);
  auto& lists = dynamic_cast<orc::ListVectorBatch&>(*map.elements);
  std::string text = "k";
  for (orc::ColumnVectorBatch* strings : {inner.fields[1], map.keys.get()}) {
    dynamic_cast<orc::StringVectorBatch&>(*strings).data[0] = text.data();
    dynamic_cast<orc::StringVectorBatch&>(*strings).length[0] = 1;
  }
  const int64_t year_9999 = days_from_civil({9999, 1, 1}) * 86'400;
  dynamic_cast<orc::LongVectorBatch&>(*columns[0]).data[0] = 1;
  dynamic_cast<orc::DoubleVectorBatch&>(*inner.fields[0]).data[0] = 0.5;
  dynamic_cast<orc::Decimal64VectorBatch&>(*columns[2]).values[0] = -128;
  dynamic_cast<orc::LongVectorBatch&>(*lists.elements).data[0] = 5;
  std::vector null_in_second_row = columns;
  null_in_second_row.insert(null_in_second_row.end(), inner.fields.begin(), inner.fields.end());
  for (orc::ColumnVectorBatch* vector : null_in_second_row) {
    vector->hasNulls = true;
    vector->notNull[1] = 0;
  }
  batch->numElements = 2;
  for (int stripe = 0; stripe < 2; ++stripe) {
    // Writing overwrites times and offsets.
    times.data[0] = year_9999;
    times.nanoseconds[0] = 7000;
    map.offsets[0] = lists.offsets[0] = 0;
    map.offsets[1] = map.offsets[2] = lists.offsets[1] = 1;
    writer->add(*batch);
    // This ends the stripe. After the last, it would leave a shorter file that has every row.
    if (stripe == 0) writer->writeIntermediateFooter();
  }
  writer->close();

  const std::vector<Field> fields{
      column(7, "m",
             Type::map(column(8, "key", TypeId::string),
                       column(9, "value", Type::list(column(10, "element", TypeId::int64))))),
      column(2, "time", TypeId::timestamp), column(3, "d", Type::decimal(12, 2)),
      column(4, "s", Type::structure({column(6, "y", TypeId::string)}))};
  const Row first = row(nested(nested("k", nested(5))), (year_9999 * kMicrosPerSecond) + 7,
                        Int128{-128}, nested("k"));
  EXPECT_EQ(open(fields).parts().size(), 2);
  EXPECT_THAT(read(fields), ElementsAre(first, Row(4), first, Row(4)));
  file_.record_count = 4;
  expect_truncation_to_fail(fields);
}

TEST_F(FileReading, AvroIsReadByItsFieldIds) {
  constexpr std::string_view kSchema = R"({"type": "record", "name": "r", "fields": [
    {"name": "skipped", "field-id": 1, "type": "string"},
    {"name": "n", "field-id": 2, "type": ["null", {"type": "int", "logicalType": "date"}]},
    {"name": "d", "field-id": 3, "type": {"type": "fixed", "name": "d", "size": 3,
                                          "logicalType": "decimal", "precision": 5, "scale": 2}},
    {"name": "u", "field-id": 4, "type": {"type": "fixed", "name": "u", "size": 16}},
    {"name": "by_text", "field-id": 5, "type": {"type": "map", "key-id": 10, "value-id": 11,
      "values": {"type": "array", "element-id": 12,
                 "items": {"type": "long", "logicalType": "timestamp-millis"}}}},
    {"name": "by_number", "field-id": 6, "type": ["null", {"type": "array", "logicalType": "map",
      "items": {"type": "record", "name": "kv", "fields": [
        {"name": "key", "field-id": 13, "type": "int"},
        {"name": "value", "field-id": 14, "type": ["null", {"type": "record", "name": "v",
          "fields": [{"name": "x", "field-id": 15, "type": "boolean"},
                     {"name": "y", "field-id": 16, "type": "float"}]}]}]}}]}]})";
  const char* uuid = "0123456789abcdef";
  const auto schema = avro::parse_schema(kSchema, "test");
  avro::FileWriter writer(store_->create(file_.path), kSchema, {});
  constexpr int kPairs = 5000;  // several blocks and several batches
  for (int i = 0; i < kPairs; ++i) {
    writer.next().write_value(nested("s", i, Int128{-1}, uuid, nested(nested("k", nested(2))),
                                     nested(nested(1, nested(true, 0.5)), nested(2, null))),
                              *schema);
    writer.next().write_value(nested("s", null, Int128{1}, uuid, nested(), null), *schema);
  }
  writer.finish();
  file_.format = FileFormat::avro;
  file_.record_count = 2 * kPairs;

  const std::vector<Field> fields{
      column(3, "d", Type::decimal(9, 2)), column(2, "n", TypeId::date),
      column(4, "u", TypeId::uuid),
      column(5, "by_text",
             Type::map(column(10, "key", TypeId::string),
                       column(11, "value", Type::list(column(12, "element", TypeId::timestamp))))),
      column(6, "by_number",
             Type::map(column(13, "key", TypeId::int64),
                       column(14, "value", Type::structure({column(16, "y", TypeId::float64)}))))};
  const std::vector<Row> rows = read(fields);
  ASSERT_EQ(rows.size(), 2 * kPairs);
  EXPECT_EQ(rows[rows.size() - 2],
            row(Int128{-1}, kPairs - 1, uuid, nested(nested("k", nested(2000))),
                nested(nested(1, nested(0.5)), nested(2, null))));
  EXPECT_EQ(rows.back(), row(Int128{1}, null, uuid, nested(), null));

  std::filesystem::resize_file(file_.path, std::filesystem::file_size(file_.path) - 1);
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, file_.path, [&] { read(fields); }));
}

}  // namespace
}  // namespace limno
