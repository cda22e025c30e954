#include <cmath>

#include "iceberg/name_mapping.h"
#include "iceberg/path_table.h"
#include "support/definitions.h"
#include "support/scratch.h"

namespace limno::iceberg {
namespace {

using test::append_file;
using test::column;
using test::count_data_files;
using test::fails_with;
using test::sales;
using testing::ElementsAre;

PartitionTerm term(const std::string& source, std::string_view transform, std::string name = {}) {
  return {.source = {source}, .transform = Transform::parse(transform), .name = std::move(name)};
}

AddColumn add_column(const std::string& name, TypeId type = TypeId::int32, Value fallback = {}) {
  Field field = column(name, type);
  field.initial_default = field.write_default = std::move(fallback);
  return {.field = field};
}

SetProperties set(const std::string& key, const std::string& value) {
  return {{{key, value}}};
}

class Alter : public testing::Test {
 protected:
  std::shared_ptr<IcebergTable> stage(const TableDefinition& definition, bool replace = true) {
    return stage_path_table(runtime_, local_store(), scratch_.path("t"), definition, replace);
  }
  std::shared_ptr<IcebergTable> open() {
    return find_path_table(runtime_, local_store(), scratch_.path("t"));
  }
  void create(const TableDefinition& definition = sales()) {
    table_ = stage(definition);
    test::commit_empty(*table_);
  }
  int64_t append(const std::string& branch = "") {
    append_file(*table_, branch);
    return metadata().snapshots.back().id;
  }

  void alter(const Alteration& alteration) { test::alter(*table_, alteration); }
  testing::AssertionResult refuses(const Alteration& alteration, const std::string& text,
                                   ErrorKind kind = ErrorKind::invalid) {
    const std::string before = table_->state().metadata_file();
    auto result = fails_with(kind, text, [&] { alter(alteration); });
    EXPECT_EQ(open()->state().metadata_file(), before);
    return result;
  }

  // As another process would find it.
  TableMetadata metadata() { return *open()->state().metadata(); }
  std::vector<std::string> columns() {
    std::vector<std::string> names;
    for (const Field& field : open()->definition().schema.fields) {
      names.push_back(field.name + "#" + std::to_string(field.id));
    }
    return names;
  }
  std::vector<std::string> partition_fields() {
    const TableMetadata table = metadata();
    std::vector<std::string> names;
    for (const PartitionField& field : table.default_spec().fields) {
      names.push_back(field.name + "#" + std::to_string(field.field_id));
    }
    return names;
  }

  test::Scratch scratch_;
  Runtime runtime_ = scratch_.runtime();
  std::shared_ptr<IcebergTable> table_;
};

using Create = Alter;
using Refs = Alter;

TEST_F(Create, IsInvisibleUntilItsFirstCommit) {
  TableDefinition definition = sales({{"comment", "c"}});
  definition.schema.fields[0].type = Type::of(TypeId::int16);
  definition.partitioning = {term("day", "month"), term("id", "bucket[8]"), term("id", "bucket[4]"),
                             term("city", "identity", "town")};
  definition.sort_order = {{.source = {"ID"}, .descending = true}};
  table_ = stage(definition);
  EXPECT_FALSE(std::filesystem::exists(scratch_.path("t")));
  test::commit_empty(*table_);

  EXPECT_THAT(partition_fields(),
              ElementsAre("day_month#1000", "id_bucket#1001", "id_bucket_4#1002", "town#1003"));
  EXPECT_EQ(metadata().default_sort_order_id, 1);
  EXPECT_EQ(table_->version({}), std::nullopt);
  const TableDefinition shown = open()->definition();
  EXPECT_EQ(shown.schema.fields[0].type.id, TypeId::int32);
  EXPECT_EQ(shown.partitioning[1].name, "");
  EXPECT_EQ(shown.partitioning[3].name, "town");
  EXPECT_THAT(shown.sort_order.at(0).source, ElementsAre("id"));
  EXPECT_EQ(shown.properties, (Properties{{"comment", "c"},
                                          {"format-version", "2"},
                                          {"write.parquet.compression-codec", "zstd"}}));
  EXPECT_FALSE(metadata().properties.contains("format-version"));
}

TEST_F(Create, RefusesWhatIcebergCannotHold) {
  const auto refused = [&](const TableDefinition& definition, ErrorKind kind, const char* text) {
    return fails_with(kind, text, [&] { stage(definition); });
  };
  EXPECT_TRUE(refused(sales({{"format-version", "1"}}), ErrorKind::unsupported, "version 1"));
  EXPECT_TRUE(refused(test::table_of({column("t", TypeId::timestamp_ns)}), ErrorKind::unsupported,
                      "format version 3"));
  TableDefinition definition = sales();
  definition.partitioning = {term("city", "day")};
  EXPECT_TRUE(refused(definition, ErrorKind::invalid, "day does not apply to STRING"));
  definition.partitioning = {term("day", "year", "city")};
  EXPECT_TRUE(refused(definition, ErrorKind::invalid, "city cannot name both"));
}

TEST_F(Create, LosesToWhoeverCommitsFirst) {
  const auto late = stage(sales(), false);
  create();
  EXPECT_TRUE(fails_with(ErrorKind::already_exists, "exists", [&] { test::commit_empty(*late); }));
}

TEST_F(Create, OrReplaceKeepsHistoryAndIdsByName) {
  create();
  const int64_t old_snapshot = append();
  const std::string uuid = metadata().uuid;
  append();
  const auto replacement =
      stage(test::table_of({column("total", TypeId::int64), column("city", TypeId::string)}));
  alter(SetRef{.name = "audit"});
  EXPECT_EQ(count_data_files(*open()), 2);

  append_file(*replacement);
  EXPECT_THAT(columns(), ElementsAre("total#4", "city#3"));
  EXPECT_EQ(metadata().uuid, uuid);
  EXPECT_EQ(count_data_files(*open()), 1);
  EXPECT_EQ(open()->snapshot(AsOf::version(old_snapshot))->info().schema, sales().schema);
}

TEST_F(Create, OrReplaceConflictsIfRowsChangedMeanwhile) {
  create();
  const auto replacement = stage(sales());
  append();
  EXPECT_TRUE(fails_with(ErrorKind::conflict, "rows of", [&] { append_file(*replacement); }));
}

TEST_F(Create, OrReplaceConflictsIfItsColumnIdsWereTakenMeanwhile) {
  create();
  const auto replacement = stage(test::table_of({column("total", TypeId::int64)}));
  alter(add_column("rival"));
  EXPECT_TRUE(fails_with(ErrorKind::conflict, "redefined", [&] { append_file(*replacement); }));
}

TEST_F(Alter, SeveralChangesMakeOneSchemaAndNoChangeMakesNoCommit) {
  create();
  const std::vector<Alteration> changes = {DropColumn{{"city"}}, add_column("city", TypeId::int8),
                                           RenameColumn{{"id"}, "key"}};
  table_->alter(changes);
  EXPECT_THAT(columns(), ElementsAre("key#1", "day#2", "city#4"));
  EXPECT_EQ(metadata().schemas.size(), 2);
  alter(UnsetProperties{{"absent"}});
  EXPECT_EQ(metadata().metadata_log.size(), 1);
}

TEST_F(Alter, IsAppliedAgainByNameOnTopOfARival) {
  create();
  test::alter(*open(), add_column("theirs"));
  alter(add_column("ours"));
  EXPECT_THAT(columns(), ElementsAre("id#1", "day#2", "city#3", "theirs#4", "ours#5"));
}

TEST_F(Alter, GivesUpWhenTheRetriesAreSpent) {
  create(sales({{"commit.retry.num-retries", "0"}}));
  test::alter(*open(), add_column("theirs"));
  EXPECT_TRUE(
      fails_with(ErrorKind::conflict, "nothing was changed", [&] { alter(set("a", "b")); }));
}

TEST_F(Alter, PromotionsAndDefaultsFollowTheFormatVersion) {
  create();
  const SetColumnType to_timestamp{{"day"}, Type::of(TypeId::timestamp)};
  alter(SetColumnType{{"id"}, Type::of(TypeId::int64)});
  EXPECT_TRUE(refuses(SetColumnType{{"id"}, Type::of(TypeId::float64)}, "cannot change id"));
  EXPECT_TRUE(refuses(to_timestamp, "cannot change day"));
  EXPECT_TRUE(
      refuses(add_column("n", TypeId::int32, Value(7)), "version 3", ErrorKind::unsupported));

  alter(set("format-version", "3"));
  alter(add_column("n", TypeId::int32, Value(7)));
  alter(to_timestamp);
  EXPECT_EQ(metadata().newest_schema_with(4)->find(4)->initial_default, Value(7));
  EXPECT_TRUE(refuses(add_column("x", TypeId::float64, Value(std::nan(""))), "finite"));
  EXPECT_TRUE(refuses(set("format-version", "2"), "cannot go back"));
}

TEST_F(Alter, ADateThatWasEverAPartitionValueStaysADate) {
  create(sales({{"format-version", "3"}}));
  alter(AddPartitionField{term("day", "identity")});
  alter(DropPartitionField{term("day", "identity")});
  EXPECT_TRUE(refuses(SetColumnType{{"day"}, Type::of(TypeId::timestamp)}, "would change"));
}

TEST_F(Alter, AColumnInUseCannotBeDropped) {
  create();
  alter(AddPartitionField{term("day", "month")});
  alter(SetSortOrder{{{.source = {"city"}}}});
  EXPECT_TRUE(refuses(DropColumn{{"day"}}, "partition field day_month"));
  EXPECT_TRUE(refuses(DropColumn{{"city"}}, "sort order"));
  alter(DropPartitionField{term("day_month", "identity")});
  alter(SetSortOrder{});
  alter(DropColumn{{"day"}});
  alter(DropColumn{{"city"}});
  EXPECT_THAT(columns(), ElementsAre("id#1"));
  EXPECT_EQ(metadata().default_sort_order_id, 0);
}

TEST_F(Alter, NotNullNeedsProofFromEveryBranch) {
  create();
  const auto nulls = [](FieldId id, int64_t count) {
    return ColumnStats{.field_id = id, .value_count = 1, .null_count = count};
  };
  append_file(*table_, "", {nulls(1, 0), nulls(2, 0)});
  alter(SetRef{.name = "side"});
  append_file(*table_, "side", {nulls(1, 0), nulls(2, 1)});
  alter(SetColumnRequired{{"id"}, true});
  EXPECT_TRUE(metadata().newest_schema_with(1)->find(1)->required);
  EXPECT_TRUE(refuses(SetColumnRequired{{"day"}, true}, "may hold nulls"));
  EXPECT_TRUE(refuses(SetColumnRequired{{"city"}, true}, "may hold nulls"));
}

TEST_F(Alter, PartitionFieldsAndSpecsKeepTheirIdsWhenTheyReturn) {
  create();
  alter(AddPartitionField{term("id", "bucket[8]")});
  alter(DropPartitionField{term("id", "bucket[8]")});
  EXPECT_EQ(metadata().default_spec_id, 0);
  alter(AddPartitionField{term("city", "truncate[2]")});
  alter(AddPartitionField{term("id", "bucket[8]")});
  EXPECT_THAT(partition_fields(), ElementsAre("city_trunc_2#1001", "id_bucket_8#1000"));
  alter(DropPartitionField{term("city", "truncate[2]")});
  EXPECT_EQ(metadata().default_spec_id, 1);

  EXPECT_TRUE(refuses(AddPartitionField{term("id", "bucket[8]", "again")}, "already",
                      ErrorKind::already_exists));
  EXPECT_TRUE(refuses(DropPartitionField{term("day", "day")}, "day(day)", ErrorKind::not_found));
  EXPECT_TRUE(refuses(add_column("city_trunc_2"), "cannot name both"));
}

TEST_F(Alter, BadValuesOfPropertiesAreRefused) {
  create();
  for (const auto& [key, value] : Properties{{"write.delete.mode", "merge_on_read"},
                                             {"write.merge.isolation-level", "none"},
                                             {"write.target-file-size-bytes", "0"},
                                             {"write.parquet.compression-codec", "zip"},
                                             {"write.metadata.compression-codec", "zstd"},
                                             {"write.metadata.metrics.default", "truncate(0)"},
                                             {"write.data.path", "relative"},
                                             {"commit.retry.num-retries", "-1"},
                                             {"commit.retry.max-wait-ms", "99999999999"},
                                             {"write.metadata.path", "/elsewhere"},
                                             {"format-version", "two"},
                                             {"uuid", "mine"}}) {
    EXPECT_TRUE(refuses(set(key, value), key));
  }
  EXPECT_TRUE(refuses(set("k", "\xff"), "UTF-8"));
  EXPECT_TRUE(refuses(set("encryption.key-id", "k"), "encryption", ErrorKind::unsupported));
  EXPECT_TRUE(
      refuses(set("write.metadata.metrics.column.no", "full"), "no column", ErrorKind::not_found));
}

TEST_F(Alter, ColumnPropertiesFollowTheirColumns) {
  const std::string prefix = "write.metadata.metrics.column.";
  create(sales({{prefix + "id", "full"}, {prefix + "city", "none"}}));
  alter(DropColumn{{"city"}});
  alter(RenameColumn{{"id"}, "city"});
  EXPECT_EQ(metadata().properties.at(prefix + "city"), "full");
  EXPECT_FALSE(metadata().properties.contains(prefix + "id"));
}

TEST_F(Alter, NameMappingLearnsNewNamesButNeverGivesOldValuesToANewColumn) {
  create(sales({{std::string(kNameMappingProperty),
                 name_mapping_to_json(name_mapping_of(sales().schema.fields))}}));
  alter(RenameColumn{{"id"}, "key"});
  alter(DropColumn{{"city"}});
  alter(add_column("city"));
  alter(add_column("total"));
  EXPECT_THAT(name_mapping(metadata()),
              ElementsAre(MappedName{1, {"id", "key"}}, MappedName{2, {"day"}},
                          MappedName{3, {"city"}}, MappedName{5, {"total"}}));
}

TEST_F(Alter, Version1IsReadOnlyUntilUpgraded) {
  local_store()->write(scratch_.path("t/metadata/v1.metadata.json"), R"({
    "format-version": 1, "last-updated-ms": 1, "last-column-id": 1, "partition-spec": [],
    "schema": {"fields": [{"id": 1, "name": "a", "required": false, "type": "int"}]},
    "location": "file:)" + scratch_.path("t") + R"("})");
  table_ = open();
  EXPECT_TRUE(fails_with(ErrorKind::unsupported, "'format-version' = '2'", [&] { append(); }));
  EXPECT_TRUE(refuses(add_column("b"), "'format-version' = '2'", ErrorKind::unsupported));
  alter(set("format-version", "2"));
  append();
  EXPECT_EQ(count_data_files(*open()), 1);
  EXPECT_TRUE(parse_uuid(metadata().uuid));
}

TEST_F(Refs, AreCreatedReplacedAndDropped) {
  create();
  const int64_t first = append();
  const int64_t second = append();
  alter(SetRef{.name = "b", .target = AsOf::version(first), .min_snapshots_to_keep = 2});
  alter(SetRef{.kind = RefKind::tag, .name = "t"});
  alter(SetRef{.name = "b", .mode = SetRef::Mode::create_if_absent});
  EXPECT_EQ(open()->version(AsOf::ref("b")), first);
  alter(SetRef{.name = "b", .mode = SetRef::Mode::replace});
  EXPECT_EQ(metadata().refs.at("b"),
            (SnapshotRef{.snapshot_id = second, .min_snapshots_to_keep = 2}));

  EXPECT_TRUE(refuses(SetRef{.name = "t"}, "tag 't' already", ErrorKind::already_exists));
  EXPECT_TRUE(refuses(SetRef{.name = "t", .mode = SetRef::Mode::replace}, "is a tag"));
  EXPECT_TRUE(refuses(SetRef{.name = "x", .max_ref_age_millis = 0}, "above 0"));
  EXPECT_TRUE(refuses(DropRef{.name = "t"}, "is a tag"));
  EXPECT_TRUE(refuses(DropRef{.name = "main"}, "cannot be dropped"));
  alter(DropRef{.name = "b"});
  alter(DropRef{.name = "b", .if_exists = true});
  EXPECT_TRUE(refuses(DropRef{.name = "b"}, "no branch 'b'", ErrorKind::not_found));
}

TEST_F(Refs, ABranchOfAnEmptyTableCanBeWrittenAndPublished) {
  create(sales({{"format-version", "3"}}));
  EXPECT_TRUE(refuses(SetRef{.kind = RefKind::tag, .name = "t"}, "no current snapshot"));
  alter(SetRef{.name = "audit"});
  append("audit");
  EXPECT_EQ(count_data_files(*open()), 0);
  alter(FastForward{.branch = "main", .to = "audit"});
  EXPECT_EQ(count_data_files(*open()), 1);
}

TEST_F(Refs, FastForwardNeverDropsACommit) {
  create();
  append();
  alter(SetRef{.name = "b"});
  append("b");
  append();
  EXPECT_TRUE(refuses(FastForward{.branch = "main", .to = "b"}, "does not descend"));
}

TEST_F(Refs, RollbackGoesOnlyToAncestorsAndIsLogged) {
  create();
  const int64_t first = append();
  const int64_t second = append();
  alter(Restore{.target = AsOf::version(first), .ancestors_only = true});
  EXPECT_EQ(count_data_files(*open()), 1);
  EXPECT_EQ(metadata().snapshot_log.size(), 3);
  EXPECT_TRUE(
      refuses(Restore{.target = AsOf::version(second), .ancestors_only = true}, "not an ancestor"));
  alter(Restore{.target = AsOf::version(second)});
  EXPECT_EQ(count_data_files(*open()), 2);
}

}  // namespace
}  // namespace limno::iceberg
