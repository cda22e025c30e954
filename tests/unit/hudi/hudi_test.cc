#include <arrow/builder.h>

#include <random>

#include "base/format.h"
#include "codec/byte_order.h"
#include "hudi/bloom_filter.h"
#include "hudi/definition.h"
#include "hudi/file_writers.h"
#include "hudi/java_text.h"
#include "hudi/key_generator.h"
#include "hudi/merged_slice.h"
#include "model/arrow_types.h"
#include "support/rows.h"
#include "support/scratch.h"

namespace limno::hudi {
namespace {

using test::column;
using test::row;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using testing::UnorderedElementsAreArray;

TEST(JavaText, PropertiesSurviveEscaping) {
  const Properties awkward{{"a key=", " x:y#\\\n"}, {"é", "😀"}, {"empty", ""}};
  EXPECT_EQ(parse_properties(format_properties(awkward)), awkward);
  EXPECT_EQ(parse_properties("# note\r\n a : 1\\\n   2\\t\nb \\u00e9\n"),
            (Properties{{"a", "12\t"}, {"b", "é"}}));
}

TEST(JavaText, StringsHashAndSortByUtf16Unit) {
  EXPECT_EQ(java_hash("hello"), 99162322);
  EXPECT_EQ(java_hash("😀"), (0xD83D * 31) + 0xDE00);
  EXPECT_TRUE(java_less("😀", "\uFFFD"));
  EXPECT_TRUE(java_less("a", "ab"));
  EXPECT_FALSE(java_less("a", "a"));
}

TEST(BloomFilter, HoldsItsKeysAndFewOthersAtAnySize) {
  for (const int count : {1, 1000, 400'000}) {
    KeySummary summary;
    arrow::StringBuilder keys;
    for (int i = 0; i < count; ++i) {
      check(keys.Append(formatted("é{}", i)));
      if (i % 777 == 0 || i + 1 == count) summary.add(*unwrap(keys.Finish()));
    }
    const Properties footer = summary.finish();
    const auto filter = BloomFilter::parse(footer.at(kBloomFooter), footer.at(kBloomTypeFooter));
    ASSERT_TRUE(filter);
    int others = 0;
    for (int i = 0; i < 1000; ++i) {
      ASSERT_TRUE(filter->may_contain(formatted("é{}", i * 400 % count)));
      others += filter->may_contain(formatted("x{}", i)) ? 1 : 0;
    }
    EXPECT_LT(others, 5);
    EXPECT_FALSE(BloomFilter::parse(footer.at(kBloomFooter).substr(0, 80), "DYNAMIC_V0"));
  }
}

TEST(TimePartitions, FormatsNumbersAndText) {
  const auto format = [](Properties options, TypeId type, const Value& value) {
    Properties properties{{"hoodie.keygen.timebased.output.dateformat", "yyyy-MM-dd hh'h'"}};
    for (auto& [key, text] : options) properties["hoodie.keygen.timebased." + key] = text;
    return TimePartitions(properties, column(1, "at", type)).format(value);
  };
  const Properties millis{{"timestamp.type", "EPOCHMILLISECONDS"}, {"timezone", "GMT+8:00"}};
  EXPECT_EQ(format(millis, TypeId::int64, Value(int64_t{1578283932000})), "2020-01-06 12h");
  EXPECT_EQ(format(millis, TypeId::int64, Value()), "1970-01-01 08h");
  EXPECT_EQ(format({{"timestamp.type", "SCALAR"},
                    {"timestamp.scalar.time.unit", "days"},
                    {"timezone", "America/New_York"}},
                   TypeId::int32, Value(20000)),
            "2024-10-03 08h");

  const Properties text{{"timestamp.type", "DATE_STRING"},
                        {"input.dateformat", "yyyy-MM-dd'T'HH:mm:ssZ, yyyyMMdd"}};
  EXPECT_EQ(format(text, TypeId::string, Value("2020-04-01T13:01:33-05:00")), "2020-04-01 01h");
  EXPECT_EQ(format(text, TypeId::string, Value("20200401")), "2020-04-01 12h");
  EXPECT_TRUE(test::fails_with(ErrorKind::invalid, "20200231",
                               [&] { format(text, TypeId::string, Value("20200231")); }));
}

TEST(Schema, OnlyReassignedNamesRuleOutMatchingByName) {
  const auto history = [](std::string_view fields) {
    return formatted(R"({{"schemas":[{{"fields":[{}]}},{{"fields":[{{"id":1,"name":"a"}}]}}]}})",
                     fields);
  };
  EXPECT_FALSE(has_reassigned_names(history(R"({"id":1,"name":"a"},{"id":2,"name":"b"})")));
  EXPECT_TRUE(has_reassigned_names(history(R"({"id":1,"name":"b"})")));
  EXPECT_TRUE(has_reassigned_names(history(R"({"id":2,"name":"a"})")));
}

// One file group of (k, ts, a, b), whose blocks are written as other engines write them.
class Group {
 public:
  Group(int version, bool event_time, int64_t memory = 1 << 30)
      : runtime_(scratch_.runtime(memory)),
        directory_{&runtime_, local_store(), scratch_.path("t"), "t"} {
    const TableDefinition definition{
        .schema = {.fields = {column(1, "k", TypeId::string), column(2, "ts", TypeId::int64),
                              column(3, "a", TypeId::string), column(4, "b", TypeId::string)}},
        .properties = {
            {"type", "mor"},
            {"primaryKey", "k"},
            {"preCombineField", "ts"},
            {"hoodie.write.table.version", std::to_string(version)},
            {kMergeModeKey, event_time ? "EVENT_TIME_ORDERING" : "COMMIT_TIME_ORDERING"}}};
    create_config(directory_, plan_table(directory_, definition, nullptr).config);
    local_store()->write(data_path(directory_.location, "", kPartitionMetadata), "");
  }

  void base(const std::vector<Row>& rows) {
    commit(true, [&](WriteContext& context) {
      BaseFileWriter file(context, id_, "");
      const Batch batch = make_batch(rows, context.view->schema().schema.fields);
      file.add(*batch, batch->column(0));
      file.finish();
    });
  }

  // Rows of three values are partial: k, ts and the column `partial`.
  std::string log(const std::vector<Row>& rows, const std::string& partial = "",
                  bool completes = true) {
    std::vector<Field> fields{meta_fields()[kRecordKey], column(1, "k", TypeId::string),
                              column(2, "ts", TypeId::int64)};
    fields[0].name = "key";
    for (const char* name : {"a", "b"}) {
      if (partial.empty() || partial == name)
        fields.push_back(column(std::ssize(fields), name, TypeId::string));
    }
    std::string schema = make_schema({.fields = fields}, "r").avro;
    schema.replace(schema.find("\"key\""), 5, "\"_hoodie_record_key\"");
    const auto type = avro::parse_schema(schema, "test");
    DatumWriter records;
    for (Row values : rows) {
      values.insert(values.begin(), Value(values[0]));
      avro::Encoder record;
      record.write_value(Value(values), *type);
      records.add(record.bytes());
    }
    BlockHeader header{{HeaderKey::schema, schema}};
    if (!partial.empty()) header[HeaderKey::is_partial] = "true";
    return block(BlockType::avro, header, records.finish(), completes);
  }

  void remove(const std::string& key, std::optional<int64_t> ts) {
    if (!ts) {
      block(BlockType::deletes, {}, encode_deletes({key}, ""));
      return;
    }
    avro::Encoder list;
    for (const int64_t count_and_branch : {1, 1}) list.write_long(count_and_branch);
    list.write_bytes(key);
    for (const int64_t number : {int64_t{0}, int64_t{3}, *ts, int64_t{0}}) list.write_long(number);
    std::string content;
    append_big_endian32(content, 3);
    append_big_endian32(content, list.bytes().size());
    block(BlockType::deletes, {}, content + list.bytes());
  }

  std::string block(BlockType type, BlockHeader header, const std::string& content,
                    bool completes = true) {
    return commit(completes, [&](WriteContext& context) {
      const std::string& time = header[HeaderKey::instant] = context.transaction.time();
      const bool own = context.view->config().has_completion_times();
      const std::string name =
          format_file_name({id_.file_id, own ? time : first_, ++logs_, "0-0-0"});
      local_store()->write(context.view->path_of(id_, name), encode_block(type, header, content));
    });
  }

  std::vector<Row> rows() const {
    const auto view = std::make_shared<TableView>(TableState::load(directory_));
    const std::vector<Field>& fields = view->schema().schema.fields;
    std::vector<Row> rows;
    for (const FileSlice& slice : view->slices("")) {
      std::make_shared<MergedSlice>(view, slice)->read_live(fields, [&](const Batch& batch) {
        test::append_rows(batch, fields, rows);
      });
    }
    return rows;
  }

 private:
  std::string commit(bool completes, const std::function<void(WriteContext&)>& write) {
    const TablePtr table = TableState::load(directory_);
    const TableLock lock(*table);
    Transaction transaction(lock, table, kDeltaCommit);
    if (first_.empty()) first_ = transaction.time();
    WriteContext context(std::make_shared<TableView>(table), transaction);
    write(context);
    transaction.complete(lock, *table, Commit());
    if (!completes) {
      const TablePtr now = reload(*table);
      local_store()->remove(now->timeline_path(now->find(transaction.time())->completed_file));
    }
    return transaction.time();
  }

  test::Scratch scratch_;
  Runtime runtime_;
  TableDirectory directory_;
  GroupId id_{"", "group-0"};
  std::string first_;
  int64_t logs_ = 0;
};

class LogOrder : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Versions, LogOrder, testing::Values(6, 9));

TEST_P(LogOrder, OrderingValuesTiesAndOrderedDeletes) {
  for (const bool event_time : {true, false}) {
    Group group(GetParam(), event_time);
    group.base({row("late", 10, "", ""), row("tie", 1, "", ""), row("kept", 50, "", ""),
                row("gone", 50, "", ""), row("plain", 50, "", "")});
    group.log({row("late", 30, "", ""), row("tie", 1, "first", "")});
    // Past log.9, names no longer sort as their versions do.
    for (int i = 0; i < 9; ++i) group.log({row("tie", 1, "between", "")});
    group.log({row("late", 20, "", ""), row("tie", 1, "second", "")});
    group.remove("kept", 40);
    group.remove("gone", 50);
    group.remove("plain", std::nullopt);

    std::vector<Row> rows{row("late", event_time ? 30 : 20, "", ""), row("tie", 1, "second", "")};
    if (event_time) rows.push_back(row("kept", 50, "", ""));
    EXPECT_THAT(group.rows(), UnorderedElementsAreArray(rows));
  }
}

TEST_P(LogOrder, AFailedFirstWriteHidesNoLaterOnes) {
  Group group(GetParam(), true);
  group.log({row("failed", 1, "", "")}, "", false);
  EXPECT_THAT(group.rows(), IsEmpty());
  group.log({row("x", 1, "", "")});
  group.log({row("y", 1, "", "")});
  EXPECT_THAT(group.rows(), UnorderedElementsAre(row("x", 1, "", ""), row("y", 1, "", "")));
}

TEST_P(LogOrder, RollbackBlocksCancelAndCompactedBlocksSupersede) {
  Group group(GetParam(), false);
  group.base({row("x", 1, "base", "")});
  const std::string victim = group.log({row("x", 2, "cancelled", "")});
  group.block(BlockType::command, {{HeaderKey::target_instant, victim}}, "");
  EXPECT_THAT(group.rows(), UnorderedElementsAre(row("x", 1, "base", "")));

  const std::string merged = group.log({row("y", 1, "", ""), row("z", 1, "", "")});
  group.log({row("y", 1, "newer", "")});
  group.block(BlockType::deletes, {{HeaderKey::compacted_instants, merged}},
              encode_deletes({"y"}, ""));
  EXPECT_THAT(group.rows(),
              UnorderedElementsAre(row("x", 1, "base", ""), row("y", 1, "newer", "")));
}

TEST(LogMerge, PartialRecordsTakeEachColumnFromTheFirstThatHasIt) {
  Group group(9, true);
  group.base({row("x", 10, "a", "b"), row("y", 10, "a", "b"), row("z", 10, "a", "b")});
  group.log({row("x", 30, "A"), row("y", 5, "late"), row("z", 20, "A")}, "a");
  group.log({row("x", 20, std::nullopt)}, "b");
  group.log({row("z", 25, "whole", "whole")});
  group.log({row("z", 30, "B")}, "b");
  EXPECT_THAT(group.rows(),
              UnorderedElementsAre(row("x", 30, "A", std::nullopt), row("y", 10, "a", "b"),
                                   row("z", 30, "whole", "B")));
}

TEST(LogMerge, KeysThatOutgrowMemorySpill) {
  Group group(9, true, 3 << 20);
  std::mt19937 random(7);
  std::map<std::string, Row> model;
  for (int commit = 0; commit < 3; ++commit) {
    std::vector<Row> rows;
    for (int i = 0; i < 8000; ++i) {
      const std::string key = formatted("{:0200}", commit == 0 ? i : random() % 20000);
      rows.push_back(row(key, static_cast<int64_t>(random() % 4), std::to_string(i), ""));
      if (Row& kept = model[key]; kept.empty() || kept[1] <= rows.back()[1]) kept = rows.back();
    }
    if (commit == 0) {
      group.base(rows);
    } else {
      group.log(rows);
    }
  }
  std::vector<Row> rows = group.rows();
  std::ranges::sort(rows);
  EXPECT_TRUE(
      std::ranges::equal(rows, model, {}, {}, [](const auto& entry) { return entry.second; }));
}

}  // namespace
}  // namespace limno::hudi
