#include <arrow/array.h>

#include <cmath>

#include "fake_table.h"

namespace limno {
namespace {

using test::column;
using test::FakeTable;
using test::id_column;
using test::null;
using test::numbers;
using test::row;
using testing::ElementsAre;

std::vector<Row> read(const FakeTable& table, const std::vector<Field>& columns,
                      const std::vector<int64_t>& hidden, const Predicate& filter = {}) {
  const auto source = read_task(table.runtime, table.snapshot, table.tasks.at(0), columns,
                                Mask::of(hidden), filter);
  return test::rows_of(*source, columns);
}

TEST(ReadTask, MasksGoByFilePositionWhateverIsSkipped) {
  FakeTable table({id_column()});
  table.row_group_rows = 2;
  table.append(numbers(1, 4));
  EXPECT_THAT(read(table, {id_column(), hidden_column(kPositionColumn)}, {0},
                   Predicate::compare(Predicate::Op::ge, 1, Value(3))),
              ElementsAre(row(3, 2), row(4, 3)));
  EXPECT_EQ(read(table, {}, {0}).size(), 3);
}

// Replaces the base file's second row, and has the ids 20, 21 and 22, one in each batch.
class ThreeLogRows final : public LogMerge {
 public:
  Mask superseded() const override { return Mask::of(std::vector<int64_t>{1}); }
  std::unique_ptr<BatchSource> read_logs(std::vector<Field> columns) const override {
    EXPECT_THAT(columns, ElementsAre(id_column()));
    return std::make_unique<Rows>();
  }

 private:
  struct Rows final : BatchSource {
    Batch next() override {
      if (id > 22) return nullptr;
      return make_batch(std::vector<Row>{row(id++)}, std::vector{id_column()});
    }
    int64_t id = 20;
  };
};

TEST(ReadTask, LogsSupersedeRowsOfTheirBaseFileAndGiveTheirOwn) {
  FakeTable table({id_column()});
  const auto merge = std::make_shared<ThreeLogRows>();
  table.append(numbers(1, 3)).merge = merge;
  table.tasks.push_back({.file = {{.path = "no file"}}, .merge = merge, .is_log = true});
  EXPECT_THAT(
      table.scan({id_column(), hidden_column(kPositionColumn), id_column()}),
      ElementsAre(row(1, 0, 1), row(3, 2, 3), row(20, 0, 20), row(21, 1, 21), row(22, 2, 22)));
  EXPECT_EQ(table.scan({}).size(), 5);
  table.tasks.erase(table.tasks.begin());
  EXPECT_THAT(read(table, {id_column()}, {1}), ElementsAre(row(20), row(22)));
}

TEST(ReadTask, MasksApplyToNestedAndUuidColumns) {
  const Field uuid = column(3, "element", TypeId::uuid);
  const std::vector<Field> fields{column(1, "u", TypeId::uuid), column(2, "l", Type::list(uuid)),
                                  column(4, "n", TypeId::unknown)};
  FakeTable table(fields);
  const Row kept = row("0123456789abcdef", test::nested("fedcba9876543210", null), null);
  table.append({Row(3), kept});
  EXPECT_THAT(read(table, fields, {0}), ElementsAre(kept));
}

TEST(ReadTask, NanSurvivesRowGroupSkipping) {
  FakeTable table({column(1, "x", TypeId::float64)});
  table.append({row(1.0), row(NAN)});
  EXPECT_THAT(table.scan(table.snapshot.schema.fields,
                         Predicate::compare(Predicate::Op::gt, 1, Value(5.0))),
              testing::Contains(row(NAN)));
}

TEST(ReadTask, ConstantsOverrideTheFileAndItsStatistics) {
  FakeTable table({id_column()});
  ScanTask& task = table.append(numbers(1, 1));
  task.constants = {{.field_id = 1, .value = Value(9)}};
  EXPECT_THAT(read(table, {hidden_column(kFileColumn), id_column()}, {},
                   Predicate::compare(Predicate::Op::eq, 1, Value(9))),
              ElementsAre(row(task.file.path, 9)));
}

TEST(ReadTask, RowIdsDoNotShiftWithDeletesOrRowGroups) {
  FakeTable table({id_column()});
  table.row_group_rows = 2;
  table.append(numbers(1, 6)).file.first_row_id = 100;
  EXPECT_THAT(read(table, {hidden_column(kRowIdColumn)}, {1}),
              ElementsAre(row(100), row(102), row(103), row(104), row(105)));
}

TEST(ReadTask, StoredLineageWinsAndNullIsInherited) {
  const std::vector lineage{hidden_column(kRowIdColumn), hidden_column(kLastUpdatedColumn)};
  FakeTable table(lineage);
  DataFile& file = table.append({row(5, 2), row(6, null), row(null, null)}).file;
  file.sequence_number = 9;
  EXPECT_THAT(read(table, lineage, {}), ElementsAre(Row(2), Row(2), Row(2)));
  file.first_row_id = 100;
  EXPECT_THAT(read(table, lineage, {}), ElementsAre(row(5, 2), row(6, 9), row(102, 9)));
}

// id % 3 = 0, and null where id % 3 = 1.
class MultipleOfThree : public RowExpression {
 public:
  const std::vector<Field>& inputs() const override { return inputs_; }
  Predicate pruning_predicate() const override { return Predicate::not_null(1); }
  std::shared_ptr<arrow::Array> evaluate(const Batch& batch) const override {
    Row results;
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      const int64_t remainder = value_at(*batch->column(0), i, inputs_[0].type).integer() % 3;
      results.push_back(remainder == 1 ? Value() : Value(remainder == 0));
    }
    return make_array(results, Type::of(TypeId::boolean));
  }

 private:
  std::vector<Field> inputs_{id_column()};
};

TEST(ReadSnapshot, GivesLiveRowsInOrderWhateverTheMemory) {
  const auto table = std::make_shared<FakeTable>(std::vector{id_column()});
  table->row_group_rows = 9000;
  table->append(numbers(1, 20'000));
  table->append({});
  for (int id = 20'001; id <= 20'005; ++id) table->append({row(id)});
  table->delete_keys({1}, {row(1), row(20'005)});
  const std::vector columns{id_column()};
  for (const int64_t memory : {0, 1 << 30}) {
    const Runtime runtime = table->scratch.runtime(memory);
    EXPECT_EQ(test::rows_of(*read_snapshot(runtime, table, columns, nullptr), columns),
              numbers(2, 20'004));
  }
}

TEST(ReadSnapshot, KeepsOnlyRowsForWhichTheConditionIsTrue) {
  const auto table = std::make_shared<FakeTable>(std::vector{id_column()});
  table->row_group_rows = 2;
  table->append(numbers(1, 10));
  table->delete_keys({1}, {row(6)});
  const auto read_with = [&](const std::vector<Field>& columns) {
    return test::rows_of(
        *read_snapshot(table->runtime, table, columns, std::make_shared<MultipleOfThree>()),
        columns);
  };
  EXPECT_THAT(read_with({hidden_column(kPositionColumn)}), ElementsAre(row(2), row(8)));
  EXPECT_THAT(read_with({id_column()}), ElementsAre(row(3), row(9)));
  EXPECT_EQ(read_with({}).size(), 2);
}

}  // namespace
}  // namespace limno
