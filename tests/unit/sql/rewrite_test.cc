// Rewrites beside other writers. A table object stays at the version that it was opened at, so an
// operation on it races with every statement since.

#include <duckdb.hpp>

#include "base/format.h"
#include "base/text.h"
#include "codec/parquet_writer.h"
#include "maintain/compaction.h"
#include "model/arrow_types.h"
#include "sql/session.h"
#include "support/definitions.h"
#include "support/scratch.h"
#include "variants.h"
#include "write/table_writer.h"

namespace limno::test {
namespace {

class Rewrites : public testing::Test {
 protected:
  // The first column of the result, with spaces between.
  std::string run(const std::string& script) {
    std::vector<std::string> cells;
    for (const auto& statement : sql::split_script(script).all()) {
      cells.clear();
      const sql::Result result = session_.execute(statement.text);
      while (const auto chunk = result.rows ? result.rows->Fetch() : nullptr) {
        for (size_t row = 0; row < chunk->size(); ++row) {
          cells.push_back(chunk->GetValue(0, row).ToString());
        }
      }
    }
    return join(cells, " ");
  }
  std::string ids() { return run("SELECT id FROM t ORDER BY id"); }
  std::string deletes() { return run("SELECT content FROM default.t.delete_files ORDER BY 1"); }

  std::shared_ptr<TableFormat> open() {
    return session_.backend().catalogs().open_table(session_.address_of("t"));
  }
  const Runtime& runtime() { return session_.backend().runtime(); }

  RewriteResult compact(TableFormat& table,
                        const CompactionOptions& options = {.rewrite_all = true}) {
    return limno::compact(runtime(), session_.backend().engine(), table, options);
  }
  RewriteResult convert(TableFormat& table, const DeleteRewriteOptions& options = {}) {
    return convert_equality_deletes(runtime(), table, options);
  }

  // A DELETE of the first row of the first file, which has yet to commit.
  std::unique_ptr<TableWriter> begin_delete(TableFormat& table) {
    auto writer = std::make_unique<TableWriter>(runtime(), session_.backend().engine(),
                                                table.begin_write(Operation::delete_, ""));
    const auto plan = std::make_shared<const Plan>(writer->base()->plan({}));
    const RowAddress first{writer->add_tasks(
        plan, std::make_shared<TaskMasks>(runtime(), writer->base()->info(), plan->tasks))};
    writer->new_lane()->remove({&first, 1});
    return writer;
  }

  size_t parquet_files() {
    return std::ranges::count_if(
        file_names_under(scratch_.path("warehouse")),
        [](const std::string& name) { return name.ends_with(".parquet"); });
  }

  Scratch scratch_;
  sql::Session session_{{.warehouse = scratch_.path("warehouse"), .use_cache = false}};
};

class RewritesOfEachFormat : public Rewrites, public testing::WithParamInterface<size_t> {
 protected:
  RewritesOfEachFormat() {
    run(
        formatted("CREATE TABLE t (id INT, zone STRING) {} PARTITIONED BY (zone) OPTIONS "
                  "('hoodie.parquet.small.file.limit' = '0')",
                  variants()[GetParam()].variables().at("USING")));
  }
};

INSTANTIATE_TEST_SUITE_P(, RewritesOfEachFormat, testing::Range(size_t{0}, variants().size()),
                         [](const auto& run) { return variants()[run.param].name; });

TEST_P(RewritesOfEachFormat, RowsChangedMeanwhileStayChanged) {
  run("INSERT INTO t VALUES (1, 'n'), (2, 'n'), (3, 'n'), (4, 's'), (5, 's'), (6, 'w');"
      "INSERT INTO t VALUES (7, 'w')");
  const auto planned = open();
  run("DELETE FROM t WHERE id = 2; UPDATE t SET id = 50 WHERE id = 5; INSERT INTO t VALUES (8, "
      "'e')");

  EXPECT_GE(compact(*planned).rewritten_data_files, 2);
  EXPECT_EQ(ids(), "1 3 4 6 7 8 50");
  EXPECT_EQ(run("SELECT count(DISTINCT _file) FROM t WHERE zone = 'w'"), "1");
}

TEST_P(RewritesOfEachFormat, ADeleteInAFileThatWasCompactedIsAConflict) {
  run("INSERT INTO t VALUES (1, 'n'), (2, 'n'); INSERT INTO t VALUES (3, 'n')");
  const auto table = open();
  const auto writer = begin_delete(*table);
  run("OPTIMIZE t");

  EXPECT_TRUE(fails_with(ErrorKind::conflict, "nothing was committed", [&] { writer->commit(); }));
  EXPECT_EQ(ids(), "1 2 3");
}

TEST_P(RewritesOfEachFormat, TheLoserOfTwoCompactionsLeavesNothingBehind) {
  run("INSERT INTO t VALUES (1, 'n'); INSERT INTO t VALUES (2, 'n')");
  const auto planned = open();
  run("OPTIMIZE t");
  const size_t files = parquet_files();

  EXPECT_TRUE(compact(*planned).empty());
  EXPECT_EQ(ids(), "1 2");
  EXPECT_EQ(parquet_files(), files);
}

TEST_P(RewritesOfEachFormat, AColumnAddedMeanwhileKeepsItsValues) {
  run("INSERT INTO t VALUES (1, 'n'); INSERT INTO t VALUES (2, 'n')");
  const auto planned = open();
  run("ALTER TABLE t ADD COLUMN note STRING; UPDATE t SET note = 'x' WHERE id = 2");

  compact(*planned);
  EXPECT_EQ(run("SELECT note FROM t ORDER BY id"), "NULL x");
}

class EqualityRewrites : public Rewrites, public testing::WithParamInterface<int> {
 protected:
  void create(const std::string& clauses, const std::string& rows) {
    run(
        formatted("CREATE TABLE t (id INT, zone STRING) {} TBLPROPERTIES ('format-version' = "
                  "'{}', 'write.delete.mode' = 'merge-on-read'); INSERT INTO t {}",
                  clauses, GetParam(), rows));
  }

  // With no partition, everywhere.
  void delete_key(int32_t id, const Partition& partition = {}) {
    const auto table = open();
    const auto write = table->begin_write(Operation::merge, "");
    const std::vector<Field> key{write->layout().schema.fields[0]};
    ParquetWriter writer(*local_store(), scratch_.path(random_uuid()), {.columns = key});
    writer.write(make_batch(std::vector<Row>{{Value(id)}}, key));
    DeleteFile file{writer.finish(), DeleteFile::Kind::equality};
    file.equality_ids = {key[0].id};
    file.partition = partition;
    commit(*write, {.added_equality_deletes = {file}});
  }
};

INSTANTIATE_TEST_SUITE_P(, EqualityRewrites, testing::Values(2, 3));

TEST_P(EqualityRewrites, ADeleteDuringACompactionReachesItsFiles) {
  create("PARTITIONED BY (zone)", "VALUES (10, 'n'), (20, 'n'), (30, 'n'), (35, 'n')");
  const auto planned = open();
  delete_key(20);
  delete_key(35, {Value("n")});
  run("INSERT INTO t VALUES (40, 'n')");

  EXPECT_EQ(compact(*planned).removed_delete_files, 0);
  EXPECT_EQ(ids(), "10 30 40");
  EXPECT_EQ(deletes(), "2 2");
  // It was not done again.
  EXPECT_EQ(run("SELECT record_count FROM default.t.data_files ORDER BY 1"), "1 4");
}

TEST_P(EqualityRewrites, RowsThatMoveToAnotherSpecDoNotEscapeADelete) {
  create("PARTITIONED BY (zone)", "VALUES (1, 'n'), (2, 'n'), (2, 's')");
  run("ALTER TABLE t DROP PARTITION FIELD zone");
  const auto planned = open();
  delete_key(2, {Value("n")});

  compact(*planned);
  EXPECT_EQ(run("SELECT id || zone FROM t ORDER BY 1"), "1n 2s");
  EXPECT_EQ(deletes(), "");
}

TEST_P(EqualityRewrites, DeleteFilesGoOnceNothingOlderIsLeft) {
  create("PARTITIONED BY (zone)", "SELECT i, if(i < 100, 'n', 's') FROM range(200) r(i)");
  for (int32_t id = 0; id < 50; ++id) {
    delete_key(id);
    delete_key(id + 50, {Value("n")});
  }
  run("INSERT INTO t VALUES (0, 'n')");
  const auto table = open();
  CompactionOptions north{.filter = Predicate::compare(Predicate::Op::eq, 2, Value("n")),
                          .dry_run = true};

  EXPECT_EQ(compact(*table, north).removed_delete_files, 50);
  north.dry_run = false;
  EXPECT_EQ(compact(*table, north).removed_delete_files, 50);
  EXPECT_EQ(compact(*table).removed_delete_files, 50);
  EXPECT_EQ(deletes(), "");
  EXPECT_EQ(run("SELECT count(*) FROM t"), "101");
}

TEST_P(EqualityRewrites, ConversionKeepsTheDataFilesAndEarlierMasks) {
  create("PARTITIONED BY (zone)",
         "VALUES (1, 'n'), (2, 'n'), (3, 'n'), (4, 's'), (5, 's'), (6, 'w')");
  run("DELETE FROM t WHERE id = 1");
  delete_key(2);
  delete_key(4, {Value("s")});
  delete_key(9, {Value("nowhere")});
  run("INSERT INTO t VALUES (2, 'n')");
  const std::string files = run("SELECT file_path FROM default.t.data_files ORDER BY 1");
  const auto table = open();

  EXPECT_EQ(convert(*table, {.dry_run = true}).removed_delete_files, 3);
  const std::shared_ptr<const RowExpression> south = session_.backend().engine().compile(
      "upper(zone) = 'S'", table->definition().schema.fields, Type::of(TypeId::boolean));
  EXPECT_EQ(convert(*table, {.condition = south}).removed_delete_files, 2);
  EXPECT_EQ(deletes(), "1 1 2");
  EXPECT_EQ(convert(*table).added_delete_files, 1);
  EXPECT_EQ(convert(*table).commits, 0);
  EXPECT_EQ(deletes(), "1 1");
  EXPECT_EQ(ids(), "2 3 5 6");
  EXPECT_EQ(run("SELECT file_path FROM default.t.data_files ORDER BY 1"), files);
}

TEST_P(EqualityRewrites, ConversionFollowsWhateverLandsFirst) {
  create("", "SELECT i, 'n' FROM range(8) r(i)");
  delete_key(0);
  auto planned = open();
  delete_key(1);
  convert(*planned);
  EXPECT_EQ(deletes(), "1 2");

  planned = open();
  run("DELETE FROM t WHERE id = 2");
  convert(*planned);
  EXPECT_EQ(deletes(), "1");
  EXPECT_EQ(ids(), "3 4 5 6 7");

  // This compaction leaves the delete for its own file.
  const auto compacted = open();
  delete_key(3);
  planned = open();
  compact(*compacted);
  convert(*planned);
  EXPECT_EQ(deletes(), "1");
  EXPECT_EQ(ids(), "4 5 6 7");
}

TEST_P(EqualityRewrites, WhatBeganBeforeAConversionDoesNotUndoIt) {
  create("", "SELECT i, 'n' FROM range(4) r(i)");
  const auto compacted = open();
  delete_key(3);
  const auto table = open();
  const auto writer = begin_delete(*table);
  run("CALL system.convert_equality_deletes('t')");

  EXPECT_TRUE(fails_with(ErrorKind::conflict, "deleted rows of", [&] { writer->commit(); }));
  compact(*compacted);
  EXPECT_EQ(ids(), "0 1 2");
}

TEST_F(Rewrites, SizeTieredCompactionLeavesALargerFileAlone) {
  run("CREATE TABLE t AS SELECT i AS id, md5(i::STRING) AS v FROM range(5000) r(i)");
  for (int i = 0; i < 5; ++i) run("INSERT INTO t VALUES (-1, '')");
  const auto table = open();

  EXPECT_EQ(compact(*table, {.dry_run = true}).rewritten_data_files, 6);
  EXPECT_EQ(compact(*table, {.size_tiered = true}).rewritten_data_files, 5);
  EXPECT_TRUE(compact(*table, {.size_tiered = true}).empty());
}

}  // namespace
}  // namespace limno::test
