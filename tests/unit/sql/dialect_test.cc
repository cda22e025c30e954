#include <random>

#include "base/text.h"
#include "model/value_text.h"
#include "sql/dialect/parser.h"
#include "sql/dialect/spelling.h"
#include "sql/session.h"
#include "support/scratch.h"

namespace limno::sql {
namespace {

using test::fails_with;
using testing::ElementsAre;

// Catalogs local and prod, a temporary table `scratch`, and literals alone as constants.
Scope test_scope() {
  return {
      .catalogs = {"local", "prod"},
      .current = {"local", {"default"}},
      .is_engine_catalog =
          [](const std::string& name) { return name == "temp" || name == "memory"; },
      .is_temporary = [](const std::string& name) { return name == "scratch"; },
      .evaluate =
          [](const std::string& expression, const Type& type) {
            return parse_value(tokenize(expression).back().value(), type).value_or(Value());
          },
  };
}

template <typename Kind>
Kind parse(std::string_view text, const Scope& scope = test_scope()) {
  return std::get<Kind>(parse_statement(text, scope).value_or(Statement()));
}

std::string translated(std::string_view text) {
  return parse<EngineStatement>(text).sql;
}

std::string hidden(Namespace space, std::string name, AsOf as_of = {}) {
  return to_duckdb_name(
      {.address = {.catalog = "local", .name = {std::move(space), std::move(name)}},
       .as_of = std::move(as_of)});
}

// `text` with `with` in place of each `mark`.
std::string filled(std::string_view text, char mark, std::string_view with) {
  return join(split(text, mark), with);
}

std::vector<std::string> values_of(std::string_view text) {
  std::vector<std::string> values;
  for (const Token& token : tokenize(text)) values.push_back(token.value());
  return values;
}

testing::AssertionResult refused(ErrorKind kind, std::string_view text,
                                 const std::string& message) {
  return fails_with(kind, message, [&] { parse_statement(text, test_scope()); });
}

TEST(Tokens, QuotesAndEscapesAreRemoved) {
  EXPECT_THAT(values_of(R"('it''s' "a""b" `c``d` 'back\' E'\'\n\x41\101\\' $$;'$$ $a$ $$ $a$)"),
              ElementsAre("it's", "a\"b", "c`d", "back\\", "'\nAA\\", ";'", " $$ "));
}

TEST(Tokens, CommentsNest) {
  EXPECT_THAT(values_of("a /* b /* c */ ; */ d -- e ' \n f/**/g"), ElementsAre("a", "d", "f", "g"));
}

TEST(Tokens, NumbersWordsAndSymbolsEndWhereDuckDbEndsThem) {
  EXPECT_THAT(values_of("1.5e-3 .5 1_000 2e é$1 $1 a::b x=>y>>"),
              ElementsAre("1.5e-3", ".5", "1_000", "2", "e", "é$1", "$", "1", "a", "::", "b", "x",
                          "=>", "y", ">", ">"));
}

TEST(Scripts, AreCutOnlyAtBareSemicolons) {
  const Script script =
      split_script("SELECT ';' /* ; */;;\n-- ;\nSELECT `;`, $$;$$;\n\nSELECT 'a;\n");
  ASSERT_EQ(script.statements.size(), 2U);
  EXPECT_EQ(script.statements[0].text, "SELECT ';'");
  EXPECT_EQ(script.statements[1].text, "SELECT `;`, $$;$$");
  EXPECT_EQ(script.statements[1].line, 3);
  EXPECT_EQ(script.rest.text, "SELECT 'a;\n");
  EXPECT_EQ(script.rest.line, 5);
}

TEST(Scripts, OnlyAnOpenCommentIsLeftOver) {
  EXPECT_EQ(split_script("SELECT 1; -- done\n/* all */ ").rest.text, "");
  EXPECT_EQ(split_script("SELECT 1; /* not;").rest.text, "/* not;");
}

TEST(Translation, FindsTablesWhereverTheyStand) {
  for (const char* text : {
           "SELECT * FROM @",
           "FROM @ AS x, @ y, (@ JOIN @ ON true), LATERAL (SELECT 1 FROM @)",
           "SELECT * FROM u JOIN @ ON CASE WHEN x THEN 1 END = 1, @",
           "SELECT * FROM u JOIN v USING (id), range(3) r, first: @",
           "SELECT trim((SELECT min(x) FROM @)) WHERE x IN (FROM @)",
           "WITH x AS (TABLE @) INSERT INTO @ (id) SELECT 1",
           "UPDATE @ SET x = 1 FROM u, @",
           "DELETE FROM @ USING @, @ WHERE true",
           "MERGE INTO @ t USING @ s ON true WHEN MATCHED THEN DELETE",
           "EXPLAIN ANALYZE SELECT * FROM @",
           "COPY @ (id) TO 'x.csv'",
           "SUMMARIZE @",
           "PIVOT @ ON x",
           "CREATE TEMP VIEW v AS FROM @",
       }) {
    EXPECT_EQ(translated(filled(text, '@', "a.b.`c d`")),
              filled(text, '@', hidden({"a", "b"}, "c d")));
  }
}

TEST(Translation, LeavesColumnsAndPlainNamesAlone) {
  for (const char* text : {
           "SELECT a.b.c, a.b.c.d FROM t, shop.sales, LOCAL.shop.sales, temp.main.x",
           "SELECT x IS DISTINCT FROM a.b.c, x IS NOT DISTINCT FROM a.b.c, a.b.c",
           "SELECT extract(year FROM a.b.c), substring(x FROM a.b.c), trim(BOTH FROM a.b.c)",
           "FROM t JOIN u ON (a.b.c = 1) AND [1, a.b.c] = f(1, a.b.c) GROUP BY 1, a.b.c",
           "FROM t SELECT 1, a.b.c ORDER BY 1, a.b.c",
           "FROM (SELECT 1, a.b.c), (VALUES (1), (a.b.c)), a.b.c(1), unnest(a.b.c)",
           "FROM (PIVOT t ON x, a.b.c)",
           "SELECT t.from, a.b.c, 'FROM a.b.c `x`' /* FROM a.b.c */ FROM t version",
           "SELECT timestamp_ntz, 1 AS timestamp_ntz, x 'y', f(timestamp_ntz) FROM t",
           "UPDATE t SET x = a.b.c, y = f(1, a.b) WHERE a.b = 1 RETURNING 1, a.b",
           "SET memory_limit = '1GB'",
           "CALL pragma_version()",
           "CREATE OR REPLACE TEMP TABLE t (a HUGEINT)",
           "CREATE TABLE memory.main.t (a HUGEINT)",
           "CREATE SCHEMA memory.s",
           "ALTER TABLE scratch ADD COLUMN a HUGEINT",
           "DROP TABLE temp.t",
           "DESCRIBE scratch",
           "DESCRIBE SELECT 1",
       }) {
    EXPECT_EQ(translated(text), text);
  }
}

TEST(Translation, PathsKeepTheirCaseAndSuffix) {
  EXPECT_EQ(translated("FROM ICEBERG.`/Data/t`.files"),
            "FROM " + to_duckdb_name({.address = {.path = "/Data/t", .format = "iceberg"},
                                      .suffix = "files"}));
  EXPECT_EQ(translated("FROM iceberg.`t`"), R"(FROM iceberg."t")");
  EXPECT_TRUE(refused(ErrorKind::unsupported, "FROM paimon.`/t`", "paimon is not a table format"));
}

TEST(Translation, VersionsBecomePartOfTheName) {
  EXPECT_EQ(translated("FROM t VERSION AS OF -3 x"),
            "FROM " + hidden({"default"}, "t", AsOf::version(-3)) + " x");
  EXPECT_EQ(translated("FROM local.a.t FOR SYSTEM_VERSION AS OF 'b'"),
            "FROM " + hidden({"a"}, "t", AsOf::ref("b")));
  EXPECT_EQ(translated("FROM a.t TIMESTAMP AS OF TIMESTAMP '1970-01-01 00:00:01' AS x"),
            "FROM " + hidden({"a"}, "t", AsOf::timestamp(1'000'000)) + " AS x");
  EXPECT_TRUE(refused(ErrorKind::invalid, "FROM scratch VERSION AS OF 1", "keeps no versions"));
  EXPECT_TRUE(refused(ErrorKind::invalid, "FROM t TIMESTAMP AS OF NULL", "is NULL"));
}

TEST(Translation, ATimeEndsBeforeTheAlias) {
  for (const auto& [written, expected] : std::vector<std::pair<std::string, std::string>>{
           {"now() - INTERVAL 1 DAY", "now() - INTERVAL 1 DAY"},
           {"current_timestamp - INTERVAL '2 hours'", "current_timestamp - INTERVAL '2 hours'"},
           {"'2024-01-01'::DATE", "'2024-01-01'::DATE"},
           {"1700000000.5", "to_timestamp(1700000000.5)"},
       }) {
    Scope scope = test_scope();
    std::string seen;
    scope.evaluate = [&](const std::string& expression, const Type&) {
      seen = expression;
      return Value(0);
    };
    EXPECT_THAT(parse<EngineStatement>("FROM t TIMESTAMP AS OF " + written + " old", scope).sql,
                testing::EndsWith("\" old"));
    EXPECT_EQ(seen, expected);
  }
}

TEST(Translation, DottedTargetsBecomeOneName) {
  EXPECT_EQ(translated("MERGE INTO t USING s ON t.a = s.a WHEN MATCHED THEN UPDATE SET t.a = CASE "
                       "WHEN s.a THEN s.b END, t.`b c`.d = s.b WHEN NOT MATCHED THEN INSERT (t.a, "
                       "b) VALUES (s.a, s.b)"),
            filled(R"(MERGE INTO t USING s ON t.a = s.a WHEN MATCHED THEN UPDATE SET "t~a" = CASE )"
                   R"(WHEN s.a THEN s.b END, "t~b c~d" = s.b WHEN NOT MATCHED THEN INSERT ("t~a", )"
                   "b) VALUES (s.a, s.b)",
                   '~', std::string(1, kPartSeparator)));
}

TEST(Translation, SparkSpellingsBecomeDuckDbs) {
  EXPECT_EQ(translated("INSERT INTO TABLE t SELECT `a\"b`, X'FF'"),
            R"(INSERT INTO  t SELECT "a""b", from_hex('FF'))");
  for (const char* text : {
           "SELECT @ '2024-01-01', CAST(x AS @), x::@[], x::STRUCT(a @, b MAP(@, @))",
           "CREATE TEMP TABLE t (timestamp_ntz @)",
       }) {
    EXPECT_EQ(translated(filled(text, '@', "timestamp_ntz")), filled(text, '@', "TIMESTAMP"));
  }
}

TEST(Parser, SyntaxErrorsSayWhatWasExpectedAndWhere) {
  EXPECT_TRUE(refused(ErrorKind::invalid, "CREATE TABLE é (\n  é INTEGR)",
                      "line 2, column 5: expected a type that a table can store, found INTEGR"));
  EXPECT_TRUE(refused(ErrorKind::invalid, "DROP TABLE t PURG",
                      "column 14: expected PURGE or the end of the statement, found PURG"));
  EXPECT_TRUE(refused(ErrorKind::invalid, "ALTER TABLE t CREATE",
                      "at the end of the statement: expected OR REPLACE, BRANCH or TAG"));
  EXPECT_TRUE(refused(ErrorKind::invalid, "CREATE TABLE t (a DECIMAL(5, 6))",
                      "expected a scale from 0 to 5, found 6"));
  EXPECT_TRUE(refused(ErrorKind::invalid, "SELECT 'a", "never closed (line 1, column 8)"));
  EXPECT_TRUE(refused(ErrorKind::invalid, "SELECT 1; BEGIN", "only one statement"));
}

TEST(Parser, RefusesByName) {
  for (const auto& [text, name] : std::vector<std::pair<const char*, const char*>>{
           {"begin", "BEGIN is not supported"},
           {"START TRANSACTION", "START TRANSACTION is not supported"},
           {"COMMIT", "each statement is a commit"},
           {"CREATE TABLE t (a ARRAY<variant>)", "VARIANT"},
           {"CREATE TABLE t (a GEOMETRY(4326))", "GEOMETRY"},
           {"CREATE TABLE t (a INT UNIQUE)", "UNIQUE"},
           {"CREATE TABLE t (a INT, CONSTRAINT c UNIQUE (a))", "UNIQUE"},
           {"CREATE TABLE t (a TIMESTAMP DEFAULT now())", "literal value"},
           {"ALTER TABLE t ALTER a SET DEFAULT current_date", "literal value"},
       }) {
    EXPECT_TRUE(refused(ErrorKind::unsupported, text, name)) << text;
  }
}

TEST(Parser, DeepTypesAreAnErrorAndNotAStackOverflow) {
  const std::string marks(100'000, '@');
  for (const std::string& type : {filled(marks, '@', "ARRAY<"), "INT" + filled(marks, '@', "[]")}) {
    EXPECT_TRUE(refused(ErrorKind::invalid, "CREATE TABLE t (a " + type + ")", "nested 100 deep"));
  }
}

TEST(Parser, NamesResolveAgainstTheCurrentNamespace) {
  const auto address = [](const std::string& name) {
    return parse<DropTable>("DROP TABLE " + name).table.to_string();
  };
  EXPECT_EQ(address("t"), "local.default.t");
  EXPECT_EQ(address("a.t"), "local.a.t");
  EXPECT_EQ(address("a.b.t"), "local.a.b.t");
  EXPECT_EQ(address("PROD.a.t"), "prod.a.t");
  EXPECT_EQ(address("prod.t"), "prod.default.t");
}

TEST(Parser, ReadsRetentionInMilliseconds) {
  const auto alter = parse<AlterTable>(
      "ALTER TABLE t CREATE OR REPLACE BRANCH `a-b` AS OF VERSION 7 RETAIN 2 DAYS "
      "WITH SNAPSHOT RETENTION 3 SNAPSHOTS 5 MINUTES");
  const auto ref = std::get<SetRef>(std::get<Alteration>(alter.actions.at(0)));
  EXPECT_EQ(ref.name, "a-b");
  EXPECT_EQ(ref.mode, SetRef::Mode::create_or_replace);
  EXPECT_EQ(ref.target, AsOf::version(7));
  EXPECT_EQ(ref.max_ref_age_millis, 172'800'000);
  EXPECT_EQ(ref.min_snapshots_to_keep, 3);
  EXPECT_EQ(ref.max_snapshot_age_millis, 300'000);
}

std::string respelled(std::string_view text) {
  const auto create = parse<CreateTable>(text);
  return spell_create_table(create.table, create.format, create.definition);
}

TEST(Spelling, ADefinitionSurvivesBeingSpelledAndParsed) {
  const std::string expected = R"(CREATE TABLE local.`a.b`.t (
  id BIGINT NOT NULL,
  `the ``name` STRING DEFAULT 'it''s' COMMENT 'who',
  s STRUCT<x: ARRAY<DECIMAL(10,0)>, `y z`: MAP<STRING, FIXED(2) NOT NULL> NOT NULL COMMENT 'c'>,
  at TIMESTAMP,
  day DATE,
  PRIMARY KEY (id))
USING iceberg
PARTITIONED BY (hours(at), bucket(8, id) AS shard, truncate(2, `the ``name`), day)
WRITE ORDERED BY (id DESC NULLS LAST, months(at) ASC NULLS LAST)
COMMENT 'all'
LOCATION '/x'
TBLPROPERTIES (
  'a.b' = '-1',
  'c' = 'true'))";
  EXPECT_EQ(respelled(R"(create table "a.b".t (id long primary key,
      "the `name" varchar(9) comment "who" default $$it's$$,
      s struct(x numeric[], "y z" map(text, fixed(2) not null) not null comment 'c'),
      at timestamp with time zone)
    options (a.b -1) location '/x' write ordered by id desc, month(at) nulls last comment 'all'
    partitioned by (date_hour(at), bucket(id, 8) as shard, truncate(2, `the ``name`), day date)
    tblproperties ('c' = true) using ICEBERG)"),
            expected);
  EXPECT_EQ(respelled(expected), expected);
}

TEST(Spelling, EveryPrimitiveTypeReadsBackFromItsName) {
  for (auto id = TypeId::boolean; id <= TypeId::unknown;
       id = static_cast<TypeId>(static_cast<int>(id) + 1)) {
    Type type = Type::of(id);
    if (id == TypeId::decimal) type = Type::decimal(38, 38);
    if (id == TypeId::fixed) type = Type::fixed(3);
    const auto create = parse<CreateTable>("CREATE TABLE t (a " + to_sql(type) + ")");
    EXPECT_EQ(create.definition.schema.fields.at(0).type, type) << to_sql(type);
  }
}

TEST(Parser, MangledStatementsParseOrGiveAnError) {
  const std::vector<std::string> statements{
      ("CREATE TABLE a.t (a MAP<INT, STRUCT<b: INT DEFAULT 1>>, PRIMARY KEY (a)) PARTITIONED BY "
       "(bucket(2, a), b INT) TBLPROPERTIES ('a' = 1)"),
      "ALTER TABLE t ADD COLUMNS (a.b INT AFTER c, d INT[] FIRST)",
      "WITH x AS (SELECT X'00') INSERT OVERWRITE t PARTITION (a = 1, b) (c) FROM a.b.c.d",
      "UPDATE iceberg.`/t` SET a.b = CASE WHEN 1 THEN E'\\x' END FROM t TIMESTAMP AS OF 1 - 2",
      "CALL system.p(table => 't', 1)",
      "DESCRIBE TABLE EXTENDED t VERSION AS OF 1",
  };
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  int errors = 0;
  for (size_t round = 0; round < 3000; ++round) {
    std::string text = statements[round % statements.size()];
    const size_t start = random() % text.size();
    text.erase(start, 1 + (random() % 30));
    try {
      parse_statement(text, test_scope());
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), ErrorKind::internal) << text;
      ++errors;
    }
  }
  EXPECT_GT(errors, 500);
}

TEST(Session, TellsNamesFromPaths) {
  const test::Scratch scratch;
  Session session({.warehouse = scratch.path("warehouse")});
  EXPECT_EQ(session.address_of("shop.`a/b`").name, (TableName{{"shop"}, "a/b"}));
  EXPECT_EQ(session.address_of("/data/t/").path, "/data/t");
  EXPECT_EQ(session.address_of("iceberg.`/data/t`").format, "iceberg");
  EXPECT_TRUE(session.address_of("t--old").is_path());
  // A directory of the checkout, until a table takes its name.
  EXPECT_TRUE(session.address_of("tests").is_path());
  session.execute("CREATE TABLE tests (id INT)");
  EXPECT_FALSE(session.address_of("tests").is_path());
}

TEST(Session, TellsVersionsTimesAndRefsApart) {
  const test::Scratch scratch;
  Session session({.warehouse = scratch.path("warehouse")});
  EXPECT_EQ(session.parse_as_of("2024"), (AsOf{AsOf::Kind::version, 2024, "2024"}));
  const std::string time = "1970-01-01 01:01:00+01:00";
  EXPECT_EQ(session.parse_as_of(time), (AsOf{AsOf::Kind::timestamp, 60'000'000, time}));
  EXPECT_EQ(session.parse_as_of("2024-q1"), AsOf::ref("2024-q1"));
  EXPECT_EQ(session.parse_as_of("epoch"), AsOf::ref("epoch"));
}

TEST(Session, AZeroByteDoesNotCutAStatementShort) {
  const test::Scratch scratch;
  Session session({.warehouse = scratch.path("warehouse")});
  EXPECT_TRUE(fails_with(ErrorKind::invalid, "zero byte", [&] {
    session.execute(std::string("DELETE FROM t") + '\0' + " WHERE false");
  }));
}

}  // namespace
}  // namespace limno::sql
