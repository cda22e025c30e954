#include "iceberg/metadata.h"

#include "base/time.h"
#include "iceberg/gzip.h"
#include "iceberg/locations.h"
#include "iceberg/metadata_json.h"
#include "iceberg/settings.h"
#include "iceberg/updates.h"
#include "support/scratch.h"

namespace limno::iceberg {
namespace {

using test::fails_with;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kTable = R"({
  "format-version": 2, "table-uuid": "u", "location": "/t", "last-sequence-number": 2,
  "last-updated-ms": 3000, "last-column-id": 2, "last-partition-id": 1000, "own-table": [1],
  "current-schema-id": 1,
  "schemas": [
    {"type": "struct", "schema-id": 0, "fields": [
      {"id": 1, "name": "a", "required": true, "type": "int"},
      {"id": 2, "name": "gone", "required": false, "type": "string"}]},
    {"type": "struct", "schema-id": 1, "own-schema": 1, "identifier-field-ids": [1], "fields": [
      {"id": 1, "name": "b", "required": true, "type": "long", "own-field": 1}]}],
  "default-spec-id": 0,
  "partition-specs": [{"spec-id": 0, "fields": [
    {"source-id": 1, "field-id": 1000, "name": "p", "transform": "bucket[4]"}]}],
  "default-sort-order-id": 0,
  "sort-orders": [{"order-id": 0, "fields": []}, {"order-id": 1, "fields": [
    {"source-ids": [1, 2], "transform": "zorder", "direction": "desc", "null-order": "nulls-last"}]}],
  "properties": {"k": "v"},
  "current-snapshot-id": 20,
  "refs": {"main": {"snapshot-id": 20, "type": "branch", "own-ref": 1},
           "side": {"snapshot-id": 10, "type": "branch", "min-snapshots-to-keep": 3},
           "old": {"snapshot-id": 10, "type": "tag"}},
  "snapshots": [
    {"snapshot-id": 10, "sequence-number": 1, "timestamp-ms": 1000, "manifest-list": "/t/1",
     "summary": {"operation": "append"}, "schema-id": 0, "own-snapshot": 1},
    {"snapshot-id": 20, "parent-snapshot-id": 10, "sequence-number": 2, "timestamp-ms": 2000,
     "manifest-list": "/t/2", "summary": {"operation": "append"}, "schema-id": 1}],
  "statistics": [{"snapshot-id": 10, "statistics-path": "/t/s", "blob-metadata": []}],
  "snapshot-log": [{"timestamp-ms": 1000, "snapshot-id": 10},
                   {"timestamp-ms": 2000, "snapshot-id": 20}]})";

// The table above, with one piece of its text replaced.
TableMetadata parse(std::string_view from = {}, std::string_view to = {}) {
  std::string json(kTable);
  json.replace(json.find(from), from.size(), to);
  return parse_metadata(json, "v1.json");
}

Field parse_field(const std::string& members) {
  const std::string json =
      R"({"fields": [{"id": 1, "name": "c", "required": false, )" + members + "}]}";
  const Schema schema = parse_schema(json, "schema").schema;
  EXPECT_EQ(parse_schema(schema_to_json(schema, 0), "schema").schema, schema) << members;
  return schema.fields.at(0);
}

Value default_of(const std::string& type, const std::string& value) {
  return parse_field(R"("type": )" + type + R"(, "initial-default": )" + value).initial_default;
}

std::vector<Update> add_to_main(int64_t id, int64_t sequence_number, int64_t millis) {
  return {update::AddSnapshot{{.id = id,
                               .parent_id = 20,
                               .sequence_number = sequence_number,
                               .timestamp_millis = millis,
                               .manifest_list = "/t/3"}},
          update::SetSnapshotRef{"main", {.snapshot_id = id}}};
}

TEST(MetadataJson, WhatIsWrittenReadsBackAndKeepsWhatIsUnknown) {
  const TableMetadata table = parse();
  const std::string json = metadata_to_json(table);
  EXPECT_EQ(parse_metadata(json, "again"), table);
  for (const char* kept : {R"("own-table":[1])", "own-schema", "own-field", "own-ref",
                           "own-snapshot", "blob-metadata", R"("source-ids":[1,2])"}) {
    EXPECT_THAT(json, HasSubstr(kept));
  }
}

TEST(MetadataJson, NoCurrentSnapshotIsSpelledAsEachVersionExpects) {
  TableMetadata table = parse();
  table.refs.clear();
  EXPECT_THAT(metadata_to_json(table), HasSubstr(R"("current-snapshot-id":-1)"));
  EXPECT_THAT(metadata_to_json(table), Not(HasSubstr("next-row-id")));
  table.format_version = 3;
  EXPECT_THAT(metadata_to_json(table), HasSubstr(R"("current-snapshot-id":null)"));
  EXPECT_EQ(parse_metadata(metadata_to_json(table), "v3"), table);
}

TEST(MetadataJson, Version1NeedsOnlyItsDeprecatedFields) {
  const TableMetadata table = parse_metadata(R"({
    "format-version": 1, "location": "/t", "last-updated-ms": 1, "last-column-id": 1,
    "schema": {"type": "struct", "fields": [{"id": 1, "name": "a", "required": false, "type": "date"}]},
    "partition-spec": [{"name": "x", "transform": "day", "source-id": 1},
                       {"name": "y", "transform": "void", "source-id": 1}],
    "current-snapshot-id": 7,
    "snapshots": [{"snapshot-id": 7, "timestamp-ms": 1, "manifests": ["/t/m.avro"]}]})",
                                             "v1");
  EXPECT_EQ(table.current_schema().fields.at(0).name, "a");
  EXPECT_EQ(table.default_spec().fields.at(1).field_id, 1001);
  EXPECT_EQ(table.last_partition_id, 1001);
  EXPECT_TRUE(table.default_sort_order().fields.empty());
  EXPECT_THAT(table.current_snapshot()->manifests, ElementsAre("/t/m.avro"));
  EXPECT_TRUE(
      fails_with(ErrorKind::not_found, "0", [&] { resolve(table, AsOf::version(0), "t"); }));
}

TEST(MetadataJson, FeaturesThatLimnoLacksAreRefusedByName) {
  const auto refuses = [](std::string_view from, std::string_view to, const std::string& text) {
    return fails_with(ErrorKind::unsupported, text, [&] { parse(from, to); });
  };
  EXPECT_TRUE(refuses(R"("long")", R"("variant")", "v1.json: column b: the type variant"));
  EXPECT_TRUE(refuses(R"("long")", R"x("geometry(srid:4326)")x", "geometry"));
  EXPECT_TRUE(refuses(R"("long")", R"("geography")", "geography"));
  EXPECT_TRUE(refuses(R"("format-version": 2)", R"("format-version": 4)", "format version 4"));
  EXPECT_TRUE(refuses(R"("own-table": [1])", R"("encryption-keys": [{}])", "encryption"));
  EXPECT_TRUE(refuses(R"("k")", R"("encryption.key-id")", "encryption"));
  EXPECT_TRUE(refuses(R"("own-snapshot": 1)", R"("key-id": "k")", "encryption"));
}

TEST(MetadataJson, DamageIsAnErrorThatNamesTheFileAndTheCause) {
  const auto refuses = [](std::string_view from, std::string_view to, const std::string& text) {
    return fails_with(ErrorKind::corrupt, "v1.json: " + text, [&] { parse(from, to); });
  };
  EXPECT_TRUE(refuses(R"("location": "/t",)", "", R"("location" is missing)"));
  EXPECT_TRUE(refuses(R"("manifest-list": "/t/1",)", "", R"("manifest-list" is missing)"));
  EXPECT_TRUE(refuses(R"("id": 2)", R"("id": 4294967298)", R"("id" is not an integer)"));
  EXPECT_TRUE(refuses(R"("id": 2)", R"("id": 1)", "schema 0 has two fields with id 1"));
  EXPECT_TRUE(refuses(R"("current-schema-id": 1)", R"("current-schema-id": 9)", "the table's"));
  EXPECT_TRUE(
      refuses(R"("current-snapshot-id": 20)", R"("current-snapshot-id": 10)", "the current"));
  EXPECT_TRUE(refuses(R"(10, "type": "tag")", R"(11, "type": "tag")", "'old' is at snapshot 11"));
  EXPECT_TRUE(refuses("[1]", std::string(100'000, '[') + std::string(100'000, ']'), "the JSON"));
  for (size_t size = 0; size < kTable.size(); size += 41) {
    EXPECT_TRUE(fails_with(ErrorKind::corrupt, "cut",
                           [&] { parse_metadata(kTable.substr(0, size), "f"); }));
  }
}

TEST(MetadataJson, CountersThatLagAreRaised) {
  EXPECT_EQ(parse(R"("last-column-id": 2)", R"("last-column-id": 1)").last_column_id, 2);
  EXPECT_EQ(parse(R"("last-sequence-number": 2,)", "").last_sequence_number, 2);
}

TEST(SchemaJson, EveryPrimitiveHasItsDefaultInTheSpecificationsForm) {
  EXPECT_EQ(default_of(R"("boolean")", "true"), Value(true));
  EXPECT_EQ(default_of(R"("long")", "-9223372036854775808"), Value(INT64_MIN));
  EXPECT_EQ(default_of(R"("float")", "0.1"), Value(double{0.1F}));
  EXPECT_EQ(default_of(R"x("decimal( 9,2)")x", R"("14.20")"), Value(Int128{1420}));
  EXPECT_EQ(default_of(R"("date")", R"("1969-12-31")"), Value(-1));
  EXPECT_EQ(default_of(R"("time")", R"("00:00:01.000002")"), Value(1'000'002));
  EXPECT_EQ(default_of(R"("timestamp")", R"("1970-01-01T00:00:00.000007")"), Value(7));
  EXPECT_EQ(default_of(R"("timestamptz_ns")", R"("1970-01-01T00:00:00.000000007+00:00")"),
            Value(7));
  EXPECT_EQ(default_of(R"("string")", R"("null")"), Value("null"));
  EXPECT_EQ(default_of(R"("uuid")", R"("61616161-6161-6161-6161-616161616161")"),
            Value(std::string(16, 'a')));
  EXPECT_EQ(default_of(R"("fixed[2]")", R"("4A4b")"), Value("JK"));
  EXPECT_EQ(default_of(R"("unknown")", "null"), Value());
  EXPECT_TRUE(
      fails_with(ErrorKind::corrupt, "column c", [] { default_of(R"("date")", R"("x")"); }));
}

TEST(SchemaJson, AStructsDefaultIsFilledFromThoseOfItsFields) {
  const std::string point = R"({"type": "struct", "fields": [
      {"id": 2, "name": "x", "required": true, "type": "int", "initial-default": 5},
      {"id": 3, "name": "y", "required": false, "type": "int"}]})";
  EXPECT_EQ(default_of(point, "{}"), Value(Row{Value(5), Value()}));
  EXPECT_EQ(default_of(point, R"({"3": 1})"), Value(Row{Value(5), Value(1)}));
  EXPECT_THAT(
      schema_to_json({.fields = {parse_field(R"("initial-default": {}, "type": )" + point)}}, 0),
      HasSubstr(R"("initial-default":{})"));
}

TEST(SchemaJson, ListsAndMapsNestAndHaveDefaults) {
  const std::string map = R"({"type": "map", "key-id": 2, "key": "string", "value-id": 3,
      "value-required": false,
      "value": {"type": "list", "element-id": 4, "element": "int", "element-required": true}})";
  EXPECT_EQ(default_of(map, R"({"keys": ["a"], "values": [[1, 2]]})"),
            Value(Row{Value(Row{Value("a"), Value(Row{Value(1), Value(2)})})}));
}

TEST(Gzip, DamageIsAnError) {
  const std::string text(300'000, 'x');
  const std::string packed = gzip(text);
  EXPECT_TRUE(is_gzip(packed));
  EXPECT_EQ(gunzip(packed, "f"), text);
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, "f: the gzip",
                         [&] { gunzip(packed.substr(0, packed.size() - 1), "f"); }));
}

TEST(Versions, AreFoundByIdSequenceNumberTimeAndRef) {
  const TableMetadata table = parse();
  const auto id = [&](const AsOf& as_of) { return resolve(table, as_of, "t")->id; };
  EXPECT_EQ(id({}), 20);
  EXPECT_EQ(id(AsOf::version(10)), 10);
  EXPECT_EQ(id(AsOf::version(2)), 20);
  EXPECT_EQ(id(AsOf::timestamp(1'999'999)), 10);
  EXPECT_EQ(id(AsOf::timestamp(2'000'000)), 20);
  EXPECT_EQ(id(AsOf::ref("old")), 10);
  for (const AsOf& missing : {AsOf::version(3), AsOf::timestamp(999'999), AsOf::ref("new")}) {
    EXPECT_TRUE(fails_with(ErrorKind::not_found, "t has no", [&] { id(missing); }));
  }
}

TEST(Versions, ABranchHasTheCurrentSchemaAndATagItsOwn) {
  const TableMetadata table = parse();
  EXPECT_EQ(schema_as_of(table, AsOf::ref("side"), "t").fields.at(0).name, "b");
  EXPECT_EQ(schema_as_of(table, AsOf::ref("old"), "t").fields.at(0).name, "a");
  EXPECT_EQ(table.newest_schema_with(1)->find(1)->name, "b");
  EXPECT_EQ(table.newest_schema_with(2)->find(2)->name, "gone");
}

TEST(Versions, AncestryEndsEvenInACycle) {
  const TableMetadata table = parse(R"("own-snapshot": 1)", R"("parent-snapshot-id": 20)");
  EXPECT_EQ(ancestry(table, table.current_snapshot()).size(), 2);
}

TEST(Updates, RequirementsFailOnlyForWhatTheUpdatesRelyOn) {
  const TableMetadata table = parse();
  const std::vector<Update> append = add_to_main(30, 3, 4000);
  const std::vector<Update> set = {update::SetProperties{{{"a", "b"}}}};
  const TableMetadata appended = apply_updates(&table, append);
  const TableMetadata tweaked = apply_updates(&table, set);
  EXPECT_FALSE(all_hold(requirements_for(&table, append), &appended));
  EXPECT_TRUE(all_hold(requirements_for(&table, append), &tweaked));
  EXPECT_TRUE(all_hold(requirements_for(&table, set), &appended));
  EXPECT_FALSE(all_hold(requirements_for(&table, set), nullptr));
  EXPECT_FALSE(all_hold(requirements_for(nullptr, set), &table));
}

TEST(Updates, TimeNeverRunsBackwards) {
  const int64_t tomorrow = now_millis() + (kMicrosPerDay / 1000);
  TableMetadata table = parse();
  table = apply_updates(&table, add_to_main(30, 3, tomorrow));
  table = apply_updates(&table, add_to_main(40, 4, now_millis()));
  EXPECT_EQ(table.snapshot_log.back(), (SnapshotLogEntry{tomorrow, 40}));
  EXPECT_EQ(table.last_updated_millis, tomorrow);
}

TEST(Updates, ASnapshotMustTakeFreshSequenceNumbersAndRowIds) {
  TableMetadata table = parse();
  EXPECT_TRUE(fails_with(ErrorKind::conflict, "sequence number",
                         [&] { apply_updates(&table, add_to_main(30, 2, 0)); }));
  table.format_version = 3;
  table.next_row_id = 5;
  std::vector<Update> updates = add_to_main(30, 3, 0);
  SnapshotRecord& snapshot = std::get<update::AddSnapshot>(updates[0]).snapshot;
  snapshot.first_row_id = 4;
  snapshot.added_rows = 2;
  EXPECT_TRUE(fails_with(ErrorKind::conflict, "row ids", [&] { apply_updates(&table, updates); }));
  snapshot.first_row_id = 5;
  EXPECT_EQ(apply_updates(&table, updates).next_row_id, 7);
}

TEST(Settings, ComeFromTheProperties) {
  TableMetadata table = parse();
  EXPECT_EQ(write_settings(table).data_directory, "/t/data");
  EXPECT_EQ(commit_settings(table).retry.retries, RetryPolicy().retries);
  table.properties = {{"write.merge.mode", "MERGE-ON-READ"},
                      {"write.delete.isolation-level", "snapshot"},
                      {"write.data.path", "/d/"},
                      {"write.metadata.metrics.default", "counts"},
                      {"write.metadata.metrics.column.b", "truncate(3)"}};
  const WriteSettings settings = write_settings(table);
  EXPECT_TRUE(settings.merges.merge_on_read);
  EXPECT_FALSE(settings.deletes.merge_on_read);
  EXPECT_FALSE(settings.deletes.serializable);
  EXPECT_EQ(settings.data_directory, "/d");
  EXPECT_EQ(settings.default_stats.kind, StatsMode::Kind::counts);
  EXPECT_EQ(settings.column_stats.at(1).truncate, 3);
}

TEST(Locations, InsideMeansBelowWhateverTheSpelling) {
  EXPECT_TRUE(is_inside("file:///t/data/x", "/t/"));
  EXPECT_TRUE(is_same_location("file:/t", "/t/"));
  for (const char* outside : {"/t", "/t2/x", "/t/../u/x", "hdfs://host/t/x", "t/x"}) {
    EXPECT_FALSE(is_inside(outside, "/t")) << outside;
  }
  EXPECT_FALSE(is_inside("/t/x", ""));
}

}  // namespace
}  // namespace limno::iceberg
