#include "keys/key_table.h"

#include <arrow/array.h>

#include <atomic>
#include <cmath>
#include <fstream>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "base/format.h"
#include "support/rows.h"
#include "support/scratch.h"

namespace limno {
namespace {

using test::row;
using testing::ElementsAre;
constexpr auto null = std::nullopt;

// The rows are tagged first_tag, first_tag + 1...
Keys keys_of(const std::vector<Type>& types, std::span<const Row> rows, int64_t first_tag = 0) {
  std::vector<Field> fields;
  fields.reserve(types.size());
  for (const Type& type : types) fields.push_back(test::column(1, "k", type));
  std::vector<int64_t> tags(rows.size());
  std::iota(tags.begin(), tags.end(), first_tag);
  return encode_keys(make_batch(rows, fields)->columns(), tags);
}

// Which of the probed rows are among those added.
std::vector<int64_t> found(const std::vector<Type>& added_types, const std::vector<Row>& added,
                           const std::vector<Type>& probed_types, const std::vector<Row>& probed) {
  const Runtime runtime = test::Scratch().runtime();
  std::vector<int64_t> tags;
  KeyTable table(runtime, [&](size_t /*source*/, std::span<const KeyMatch> matches) {
    for (const KeyMatch& match : matches) tags.push_back(match.tag);
  });
  table.add(keys_of(added_types, added));
  table.probe(keys_of(probed_types, probed), 0);
  table.finish();
  std::ranges::sort(tags);
  return tags;
}

TEST(Keys, NullMatchesNullAndNothingElse) {
  const std::vector numbers{Type::of(TypeId::int64)};
  EXPECT_THAT(found(numbers, {row(null)}, numbers, {row(0), row(null)}), ElementsAre(1));
  EXPECT_THAT(found(numbers, {row(0)}, numbers, {row(null), row(0)}), ElementsAre(1));
  const std::vector texts{Type::of(TypeId::string)};
  EXPECT_THAT(found(texts, {row(null)}, texts, {row(""), row(null)}), ElementsAre(1));
}

TEST(Keys, ALoneStringMatchesOnlyItself) {
  const std::vector bytes{Type::of(TypeId::binary)};
  const std::vector rows{row(null),   row("null"),     row("\xFFnull"), row(""),
                         row("\xFF"), row("\xFF\xFF"), row("a")};
  for (size_t i = 0; i < rows.size(); ++i) {
    EXPECT_THAT(found(bytes, {rows[i]}, bytes, rows), ElementsAre(i));
  }
}

TEST(Keys, ColumnsDoNotRunIntoEachOther) {
  const std::vector pair{Type::of(TypeId::string), Type::of(TypeId::string)};
  EXPECT_THAT(found(pair, {row("ab", "c"), row(null, "x")}, pair,
                    {row("a", "bc"), row("ab", "c"), row("x", null), row(null, "x")}),
              ElementsAre(1, 3));
}

TEST(Keys, ARowIsTheSameKeyBesideANullAsWithoutOne) {
  const std::vector pair{Type::of(TypeId::int32), Type::of(TypeId::int64)};
  EXPECT_THAT(found(pair, {row(-1, 2)}, pair, {row(null, 2), row(-1, 2), row(2, -1)}),
              ElementsAre(1));
}

TEST(Keys, WidenedValuesAreEqual) {
  EXPECT_THAT(found({Type::of(TypeId::int32)}, {row(-1)}, {Type::of(TypeId::int64)},
                    {row(int64_t{0xFFFFFFFF}), row(-1)}),
              ElementsAre(1));
  EXPECT_THAT(found({Type::of(TypeId::float32)}, {row(0.5), row(NAN)}, {Type::of(TypeId::float64)},
                    {row(0.5), row(0.25), row(-NAN)}),
              ElementsAre(0, 2));
  const char* uuid = "0123456789abcdef";
  EXPECT_THAT(found({Type::of(TypeId::int8), Type::decimal(5, 2), Type::of(TypeId::boolean),
                     Type::of(TypeId::uuid)},
                    {row(-1, Int128{-128}, true, uuid)},
                    {Type::of(TypeId::int64), Type::decimal(30, 2), Type::of(TypeId::boolean),
                     Type::of(TypeId::uuid)},
                    {row(-1, Int128{-128}, false, uuid), row(-1, Int128{-128}, true, uuid)}),
              ElementsAre(1));
}

TEST(KeyIndex, AHashMatchIsConfirmedOnTheWholeKey) {
  FixedBudget budget(1 << 20);
  KeyIndex index(budget);
  Keys added;
  added.append(42, 1, "a");
  added.append(42, 2, "b");
  ASSERT_TRUE(index.try_add(added));
  Keys probed;
  probed.append(42, 10, "b");
  probed.append(42, 11, "c");
  std::vector<KeyMatch> matches;
  index.find(probed, matches);
  EXPECT_THAT(matches, ElementsAre(KeyMatch{.tag = 10, .value = 2}));
}

struct ModelCase {
  bool words = false;
  int64_t memory = 0;
  bool spills = false;
};

class KeyTableModel : public testing::TestWithParam<ModelCase> {};

TEST_P(KeyTableModel, FindsTheHighestTagOfEachKeyWithinTheBudget) {
  const auto [words, memory, spills] = GetParam();
  const test::Scratch scratch;
  const Runtime runtime = scratch.runtime(memory);
  const auto& budget = dynamic_cast<const FixedBudget&>(*runtime.memory);
  std::mt19937_64 random(7);
  // Long keys make even a sixteenth of them too large, so that they are split a second time.
  const auto random_batch = [&, words = words](std::vector<int64_t>& numbers) {
    std::vector<Row> rows;
    const auto first_tag = std::ssize(numbers);
    for (int i = 0; i < 2000; ++i) {
      const int64_t number = numbers.emplace_back(random() % 40'000);
      const Value key = words ? Value(number) : Value(formatted("{:300}", number));
      rows.push_back({number < 10 ? Value() : key});
      if (number < 10) numbers.back() = -1;
    }
    return keys_of({Type::of(words ? TypeId::int64 : TypeId::string)}, rows, first_tag);
  };

  std::map<std::pair<size_t, int64_t>, int64_t> actual;
  {
    KeyTable table(runtime, [&](size_t source, std::span<const KeyMatch> matches) {
      for (const KeyMatch& match : matches) {
        EXPECT_TRUE(actual.emplace(std::pair(source, match.tag), match.value).second);
      }
    });
    std::vector<int64_t> added;
    for (int batch = 0; batch < 15; ++batch) table.add(random_batch(added));
    EXPECT_EQ(budget.used() == 0, spills);
    std::map<int64_t, int64_t> highest;
    for (int64_t tag = 0; tag < std::ssize(added); ++tag) highest[added[tag]] = tag;

    std::map<std::pair<size_t, int64_t>, int64_t> expected;
    for (size_t source = 0; source < 3; ++source) {
      std::vector<int64_t> probed;
      for (int batch = 0; batch < 2; ++batch) table.probe(random_batch(probed), source);
      for (int64_t tag = 0; tag < std::ssize(probed); ++tag) {
        if (highest.contains(probed[tag])) expected[{source, tag}] = highest[probed[tag]];
      }
    }
    table.finish();
    EXPECT_EQ(actual, expected);
    EXPECT_EQ(table.spilled_bytes() > 0, spills);
  }
  EXPECT_EQ(budget.used(), 0);
  EXPECT_TRUE(!spills || std::filesystem::is_empty(runtime.temp_directory));
}

INSTANTIATE_TEST_SUITE_P(Budgets, KeyTableModel,
                         testing::Values(ModelCase{true, 1 << 30, false}, ModelCase{true, 0, true},
                                         ModelCase{false, 1 << 30, false},
                                         ModelCase{false, 4 << 20, true},
                                         ModelCase{false, 0, true}));

TEST(KeyTable, SpilledMatchesReachTheSinkOneCallAtATime) {
  const test::Scratch scratch;
  const Runtime runtime = scratch.runtime(0);
  std::atomic<int> calls = 0;
  std::atomic<size_t> matched = 0;
  KeyTable table(runtime, [&](size_t /*source*/, std::span<const KeyMatch> matches) {
    EXPECT_EQ(++calls, 1);
    // Room for another thread to come in.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    matched += matches.size();
    --calls;
  });
  std::vector<Row> rows;
  for (int64_t key = 0; key < 20'000; ++key) rows.push_back(row(key));
  const Keys keys = keys_of({Type::of(TypeId::int64)}, rows);
  for (int i = 0; i < 2; ++i) table.add(keys);
  for (size_t source = 0; source < 4; ++source) table.probe(keys, source);
  table.finish();
  EXPECT_GT(table.spilled_bytes(), 0);
  EXPECT_EQ(matched, 4 * rows.size());
}

TEST(KeyTable, AnUnusableSpillDirectoryIsNamed) {
  const test::Scratch scratch;
  const Runtime runtime = scratch.runtime(0);
  std::ofstream(runtime.temp_directory) << "a file";
  KeyTable table(runtime, {});
  const std::vector<Row> rows{row(std::string(300'000, 'k'))};
  EXPECT_TRUE(test::fails_with(ErrorKind::io, runtime.temp_directory, [&] {
    for (int i = 0; i < 2; ++i) table.add(keys_of({Type::of(TypeId::string)}, rows));
  }));
}

}  // namespace
}  // namespace limno
