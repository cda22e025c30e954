#include <fstream>
#include <random>

#include "codec/deletion_vector.h"
#include "fake_table.h"
#include "keys/mask_cache.h"

namespace limno {
namespace {

namespace fs = std::filesystem;
using test::column;
using test::fails_with;
using test::FakeTable;
using test::id_column;
using test::nested;
using test::null;
using test::numbers;
using test::row;
using testing::ElementsAre;
using testing::IsEmpty;

Field name_column() {
  return column(2, "name", TypeId::string);
}

TEST(EqualityDeletes, NullKeyMatchesNull) {
  FakeTable table({id_column(), name_column()});
  table.append({row(7, null), row(7, "x"), row(null, "y")});
  table.delete_keys({1, 2}, {row(7, null)});
  EXPECT_THAT(table.scan(), ElementsAre(row(7, "x"), row(null, "y")));
  table.delete_keys({1}, {row(null), row(100)});
  EXPECT_THAT(table.scan(), ElementsAre(row(7, "x")));
}

TEST(EqualityDeletes, ManyRowsAndSeveralKeySets) {
  FakeTable table({id_column(), name_column()});
  std::vector<Row> rows;
  for (int id = 1; id <= 10'000; ++id) rows.push_back(row(id, std::to_string(id)));
  table.append(rows);
  table.delete_keys({1}, numbers(1, 9990));
  table.delete_keys({2}, {row("9991")});
  EXPECT_EQ(table.scan({id_column()}), numbers(9992, 10'000));
}

TEST(EqualityDeletes, APartitionsDeleteStaysThereAndAGlobalOneDoesNot) {
  FakeTable table({id_column(), name_column()});
  table.append({row(5, "n"), row(6, "n")}, row("n"));
  table.append({row(5, "s"), row(6, "s")}, row("s"));
  table.delete_keys({1}, {row(5)}, row("n"));
  table.delete_keys({1}, {row(6)});
  EXPECT_THAT(table.scan(), ElementsAre(row(5, "s")));
}

TEST(EqualityDeletes, OnlyOlderRowsAreDeleted) {
  FakeTable table({id_column(), name_column()});
  table.append({row(1, "old"), row(2, "old")});
  const int64_t upsert = table.delete_keys({1}, {row(1)}).sequence_number;
  table.append({row(1, "same commit"), row(2, "same commit")}).file.sequence_number = upsert;
  table.delete_keys({1}, {row(2)});
  table.append({row(2, "later")});
  EXPECT_THAT(table.scan(), ElementsAre(row(1, "same commit"), row(2, "later")));
}

TEST(EqualityDeletes, ADroppedKeyColumnStillDeletes) {
  FakeTable table({id_column(), name_column()});
  table.append({row(1, "p"), row(2, "q")});
  table.delete_keys({1}, {row(2)});
  table.snapshot.schema.fields = {name_column(), column(3, "id", TypeId::int64)};
  EXPECT_THAT(table.scan(), ElementsAre(row("p", null)));
}

TEST(EqualityDeletes, ARenamedAndWidenedKeyStillMatches) {
  FakeTable table({column(1, "small", TypeId::int32)});
  table.append({row(-1), row(2), row(3)});
  table.delete_keys({1}, {row(-1)});
  table.snapshot.schema.fields = {id_column()};
  table.delete_keys({1}, {row(2)});
  EXPECT_THAT(table.scan(), ElementsAre(row(3)));
}

TEST(EqualityDeletes, AKeyInsideANullStructIsNull) {
  FakeTable table({column(3, "s", Type::structure({name_column(), id_column()}))});
  table.append({row(nested("a", 1)), row(nested("b", 2)), row(nested("c", null)), row(null)});
  table.delete_keys({1}, {row(nested(1)), row(null)});
  EXPECT_THAT(table.scan(), ElementsAre(row(nested("b", 2))));
}

TEST(EqualityDeletes, AKeyThatTheFileLacksIsItsConstantOrItsDefault) {
  FakeTable table({id_column()});
  table.append(numbers(1, 2)).constants = {{.field_id = 2, .value = Value("constant")}};
  table.append(numbers(1, 2));
  table.snapshot.schema.fields.push_back(name_column());
  table.snapshot.schema.fields.back().initial_default = Value("default");
  table.delete_keys({1, 2}, {row(1, "constant"), row(2, "default")});
  EXPECT_THAT(table.scan(), ElementsAre(row(2, "constant"), row(1, "default")));
}

TEST(EqualityDeletes, ADeleteFileWithoutItsKeyIsAnError) {
  FakeTable table({id_column(), name_column()});
  table.append({row(null, "a")});
  DeleteFile& file = table.delete_keys({1}, {row(null)});
  file.path = table.write({name_column()}, std::vector<Row>{row("a")}).path;
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, file.path + " lacks its key column id",
                         [&] { table.scan(); }));
}

TEST(EqualityDeletes, CostIsRowsPlusKeysAndBoundsSpareFiles) {
  FakeTable table({id_column()});
  table.row_group_rows = 30;
  for (int file = 0; file < 3; ++file) table.append(numbers(1, 100));
  table.append(numbers(1001, 1100));
  for (int id = 1; id <= 20; ++id) table.delete_keys({1}, {row(id * 5)});
  table.delete_keys({1}, numbers(500, 600));
  EXPECT_EQ(table.scan().size(), 340);
  EXPECT_EQ(table.metrics.equality_delete_files, 20);
  EXPECT_EQ(table.metrics.equality_keys, 20);
  EXPECT_EQ(table.metrics.rows_probed, 300);
}

TEST(EqualityDeletes, KeysPastTheMemoryLimitAreSpilled) {
  FakeTable table({id_column()});
  table.row_group_rows = 10'000;
  table.append(numbers(1, 30'000));
  table.delete_keys({1}, numbers(3, 30'000));
  table.append(numbers(3, 5));
  table.delete_keys({1}, {row(4)});
  table.runtime = table.scratch.runtime(100'000);
  EXPECT_THAT(table.scan(), ElementsAre(row(1), row(2), row(3), row(5)));
  EXPECT_GT(table.metrics.spilled_bytes, 0);
}

TEST(EqualityDeletes, CancellingStopsTheResolver) {
  FakeTable table({id_column()});
  table.append(numbers(1, 3));
  table.delete_keys({1}, {row(2)});
  const Plan plan = table.plan({});
  *table.runtime.cancelled = true;
  TaskMasks masks(table.runtime, table.snapshot, plan.tasks);
  EXPECT_TRUE(fails_with(ErrorKind::cancelled, "", [&] { masks.mask(0); }));
}

DeleteFile position_file(FakeTable& table, const std::vector<Row>& rows) {
  return {table.write({column(kDeletedPathColumn, "file_path", TypeId::string),
                       column(kDeletedPositionColumn, "pos", TypeId::int64)},
                      rows)};
}

DeleteFile framed_vector(FakeTable& table, const std::vector<int64_t>& positions) {
  const std::string frame = encode_vector_frame(Mask::of(positions));
  DeleteFile file{{.path = table.scratch.path(random_uuid()), .record_count = positions.size()}};
  table.snapshot.store->write(file.path, "before" + frame + "after");
  file.kind = DeleteFile::Kind::vector;
  file.offset = 6;
  file.length = std::ssize(frame);
  return file;
}

TEST(PositionDeletes, OneFileServesManyDataFilesAndIsReadOnce) {
  FakeTable table({id_column()});
  for (const int first : {1, 4, 7}) table.append(numbers(first, first + 2));
  table.snapshot.relocation = {.recorded = "hdfs://old/t",
                               .actual = std::string(parent_of(table.tasks[0].file.path))};
  const DeleteFile file =
      position_file(table, {row("hdfs://old/t/1.parquet", 0), row("/t/2.parquet", 2),
                            row("/t/2.parquet", 99), row("file:" + table.tasks[0].file.path, 1),
                            row("/t/gone.parquet", 1), row("/t/3.parquet", 0)});
  table.tasks[0].position_deletes = table.tasks[1].position_deletes = {file};
  EXPECT_THAT(table.scan(), ElementsAre(row(3), row(4), row(5), row(7), row(8), row(9)));
  EXPECT_EQ(table.metrics.position_delete_files, 1);
}

TEST(PositionDeletes, AFileThatNamesOneDataFileHidesNothingInAnother) {
  FakeTable table({id_column()});
  for (const int first : {1, 4}) table.append(numbers(first, first + 2));
  const std::string path = table.tasks[1].file.path;
  table.tasks[0].position_deletes = table.tasks[1].position_deletes = {
      position_file(table, {row(path, 0), row(path, 2), row(path, 99)})};
  EXPECT_THAT(table.scan(), ElementsAre(row(1), row(2), row(3), row(5)));

  table.tasks[1].position_deletes = {position_file(table, {row(path, 0), row(null, 1)})};
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, "file_path", [&] { table.scan(); }));
}

TEST(PositionDeletes, ARowWithNoValidPositionIsAnError) {
  FakeTable table({id_column()});
  ScanTask& task = table.append(numbers(1, 3));
  for (const Row& bad : {row(task.file.path, -1), row(task.file.path, null), row(null, 0)}) {
    task.position_deletes = {position_file(table, {bad})};
    EXPECT_TRUE(
        fails_with(ErrorKind::corrupt, task.position_deletes[0].path, [&] { table.scan(); }));
  }
}

TEST(PositionDeletes, TheyTellApartRowsWithOneKeyAndJoinEqualityDeletes) {
  FakeTable table({id_column(), column(2, "x", TypeId::float64)});
  ScanTask& task = table.append({row(4, 0.5), row(4, 0.75), row(5, 0.0)});
  task.position_deletes = {position_file(table, {row(task.file.path, 0)})};
  table.delete_keys({1}, {row(5)});
  EXPECT_THAT(table.scan(), ElementsAre(row(4, 0.75)));
  const Plan plan = table.plan({});
  EXPECT_THAT(TaskMasks(table.runtime, table.snapshot, plan.tasks).position_mask(0).positions(),
              ElementsAre(0));
}

TEST(DeletionVectors, AreReadFramedOrInline) {
  FakeTable table({id_column()});
  table.append(numbers(1, 3)).position_deletes = {framed_vector(table, {0, 2})};
  DeleteFile inlined;
  inlined.kind = DeleteFile::Kind::vector;
  inlined.inline_vector = encode_vector_payload(Mask::of(std::vector<int64_t>{1}));
  table.append(numbers(4, 6)).position_deletes = {inlined};
  EXPECT_THAT(table.scan(), ElementsAre(row(2), row(4), row(6)));
}

TEST(DeletionVectors, AWrongCountOrAPositionPastTheEndIsAnError) {
  FakeTable table({id_column()});
  ScanTask& task = table.append(numbers(1, 3));
  task.position_deletes = {framed_vector(table, {0})};
  task.position_deletes[0].record_count = 2;
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, "holds 1 positions", [&] { table.scan(); }));
  task.position_deletes = {framed_vector(table, {3})};
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, task.position_deletes[0].path, [&] { table.scan(); }));
  task.file.record_count.reset();
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, "deletes position 3", [&] { table.scan(); }));
}

// The cache in memory goes by directory, so a moved one is what a new process would find.
void restart(Runtime& runtime) {
  const fs::path moved = runtime.cache_directory.value_or("").parent_path() / random_uuid();
  std::error_code not_made_yet;
  fs::rename(runtime.cache_directory.value_or(""), moved, not_made_yet);
  runtime.cache_directory = moved;
}

std::vector<fs::path> entries_in(const fs::path& cache) {
  std::vector<fs::path> entries;
  for (const auto& entry : fs::directory_iterator(cache / "masks")) {
    if (entry.path().filename() != "written") entries.push_back(entry.path());
  }
  return entries;
}

class CachedMasks : public testing::Test {
 protected:
  // Commit 1 adds 1...5, commit 2 deletes 1, and commit 3 deletes 2.
  CachedMasks() {
    table_.runtime.cache_directory = table_.scratch.path("cache");
    table_.append(numbers(1, 5));
    table_.delete_keys({1}, {row(1)});
    table_.delete_keys({1}, {row(2)});
  }

  fs::path cache() const { return table_.runtime.cache_directory.value_or(""); }

  // Scans, and returns how many delete files that read.
  int64_t files_read_for(const std::vector<Row>& expected) {
    EXPECT_EQ(table_.scan(), expected);
    return table_.metrics.equality_delete_files;
  }

  FakeTable table_{{id_column()}};
};

TEST_F(CachedMasks, ServeTheNextScanFromDiskAndFromMemory) {
  EXPECT_EQ(files_read_for(numbers(3, 5)), 2);
  restart(table_.runtime);
  EXPECT_EQ(files_read_for(numbers(3, 5)), 0);
  EXPECT_EQ(table_.metrics.rows_probed, 0);
  EXPECT_EQ(table_.metrics.cached_masks, 1);
  fs::remove_all(cache());
  EXPECT_EQ(files_read_for(numbers(3, 5)), 0);
  table_.runtime.cache_directory.reset();
  EXPECT_EQ(files_read_for(numbers(3, 5)), 2);
}

TEST_F(CachedMasks, LeaveOnlyNewDeleteFilesToProbe) {
  table_.scan();
  table_.delete_keys({1}, {row(3)});
  restart(table_.runtime);
  EXPECT_EQ(files_read_for(numbers(4, 5)), 1);
  EXPECT_EQ(files_read_for(numbers(4, 5)), 0);
}

TEST_F(CachedMasks, HideNothingFromTimeTravelWhichKeepsTheLatestCached) {
  table_.scan();
  table_.as_of = 2;
  EXPECT_EQ(files_read_for(numbers(2, 5)), 1);
  restart(table_.runtime);
  EXPECT_EQ(files_read_for(numbers(2, 5)), 0);
  table_.as_of = 3;
  EXPECT_EQ(files_read_for(numbers(3, 5)), 0);
}

TEST_F(CachedMasks, DoNotServeAnotherBranch) {
  table_.scan();
  table_.scopes.begin()->second.files.pop_back();
  table_.delete_keys({1}, {row(5)}).sequence_number = 3;
  EXPECT_EQ(files_read_for(numbers(2, 4)), 2);
}

TEST_F(CachedMasks, DoNotServeATableRecreatedAtTheSamePaths) {
  table_.scan();
  for (const char* id : {"another", "", ""}) {
    table_.snapshot.table_id = id;
    EXPECT_EQ(files_read_for(numbers(3, 5)), 2);
  }
}

TEST_F(CachedMasks, HoldNeitherPositionDeletesNorAFiltersEffect) {
  table_.tasks[0].position_deletes = {framed_vector(table_, {4})};
  EXPECT_THAT(table_.scan({id_column()}, Predicate::never()), IsEmpty());
  table_.tasks[0].position_deletes.clear();
  EXPECT_EQ(files_read_for(numbers(3, 5)), 0);
}

TEST_F(CachedMasks, AnyDamageIsAMissAndIsRepaired) {
  table_.scan();
  const std::string whole = local_store()->read(entries_in(cache()).at(0));
  for (size_t at = 0; at < whole.size(); at += 3) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      restart(table_.runtime);
      std::ofstream(entries_in(cache()).at(0)) << damaged;
      EXPECT_EQ(files_read_for(numbers(3, 5)), 2) << at;
    }
  }
  restart(table_.runtime);
  EXPECT_EQ(files_read_for(numbers(3, 5)), 0);
}

TEST_F(CachedMasks, AnUnwritableDirectoryChangesNothing) {
  std::ofstream(cache()) << "a file where the directory should be";
  EXPECT_EQ(files_read_for(numbers(3, 5)), 2);
}

TEST(MaskCache, EvictsTheLeastRecentlyUsed) {
  const test::Scratch scratch;
  constexpr int kBlocks = 32;
  const std::vector<CachedMask> masks{{.file_count = 1, .mask = Mask::of(std::vector<int64_t>{1})}};
  MaskCache cache(scratch.path("cache"), int64_t{kBlocks} * 4096);
  for (int name = 0; name < 3 * kBlocks; ++name) {
    cache.store(name, masks);
    cache.trim();
    const auto entries = entries_in(scratch.path("cache"));
    ASSERT_LE(entries.size(), kBlocks);
    for (const fs::path& entry : entries) {
      fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::seconds(1));
    }
  }
  fs::rename(scratch.path("cache"), scratch.path("moved"));
  const MaskCache reopened(scratch.path("moved"));
  EXPECT_THAT(reopened.load(0), IsEmpty());
  EXPECT_EQ(reopened.load((3 * kBlocks) - 1), masks);
}

// Applies each commit to plain rows, one comparison at a time.
class NaiveTable {
 public:
  void append(const std::vector<Row>& rows, const Partition& partition) {
    for (const Row& values : rows) rows_.emplace_back(values, partition);
  }

  void delete_keys(const std::vector<FieldId>& ids, const std::vector<Row>& keys,
                   const Partition& partition) {
    std::erase_if(rows_, [&](const auto& stored) {
      return (partition.empty() || partition == stored.second) &&
             std::ranges::count(keys, key_of(stored.first, ids)) > 0;
    });
  }

  std::vector<Row> rows() const {
    std::vector<Row> rows;
    std::ranges::transform(rows_, std::back_inserter(rows), &std::pair<Row, Partition>::first);
    return rows;
  }

  static Row key_of(const Row& values, const std::vector<FieldId>& ids) {
    Row key;
    for (const FieldId id : ids) key.push_back(values[id - 1]);
    return key;
  }

 private:
  std::vector<std::pair<Row, Partition>> rows_;
};

class RandomHistory : public testing::TestWithParam<int> {};

TEST_P(RandomHistory, EveryVersionMatchesANaiveModel) {
  std::mt19937 random(GetParam());
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  // Narrow ranges of ids, so that bounds sometimes rule files out.
  const auto random_rows = [&](int count) {
    const int least = below(30);
    std::vector<Row> rows(count);
    for (Row& values : rows) {
      values = {below(15) == 0 ? Value() : Value(least + below(10)),
                below(8) == 0 ? Value() : Value(std::string(below(12), 'n'))};
    }
    return rows;
  };
  const std::vector<std::vector<FieldId>> key_sets{{1}, {1}, {1}, {2}, {1, 2}};

  FakeTable table({id_column(), name_column()});
  table.row_group_rows = 7;
  table.runtime.cache_directory = table.scratch.path("cache");
  NaiveTable model;
  std::vector<std::vector<Row>> versions{{}};
  for (int commit = 1; commit <= 40; ++commit) {
    if (below(3) == 0) {
      const std::vector<Row> rows = random_rows(1 + below(20));
      const Partition partition = row(below(2));
      table.append(rows, partition);
      model.append(rows, partition);
    } else {
      const std::vector<FieldId>& ids = key_sets[below(5)];
      std::vector<Row> keys = random_rows(1 + below(3));
      for (Row& key : keys) key = NaiveTable::key_of(key, ids);
      const Partition partition = below(2) == 0 ? Partition() : row(below(2));
      table.delete_keys(ids, keys, partition);
      model.delete_keys(ids, keys, partition);
    }
    versions.push_back(model.rows());
    if (below(4) == 0) restart(table.runtime);
    table.as_of = below(2) == 0 ? commit : below(commit + 1);
    ASSERT_EQ(table.scan(), versions[table.as_of]) << table.as_of << " after " << commit;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomHistory, testing::Range(0, 8));

}  // namespace
}  // namespace limno
