"""The statements, which queries are rewritten, and that a stale reflection never answers."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from support.command import by_path
from support.pyiceberg_catalog import open_catalog
from support.reflections import Answer, ask, ask_all, each_format, states, tell
from support.rest_server import start_server

ROWS = "VALUES (1, 'n', 10), (2, 'n', 20), (3, 's', 5), (4, NULL, NULL)"
TOTALS = "CREATE REFLECTION totals ON db.t DIMENSIONS (zone) MEASURES (sum(units))"
SLIM = "CREATE REFLECTION slim ON db.t COLUMNS (id, units) ORDERED BY (units)"
SUM = "SELECT sum(units) FROM db.t"


def create(using="iceberg", table="db.t", rows=ROWS, more=""):
    columns = "(id INT, zone STRING, units INT)"
    return f"CREATE TABLE {table} {columns} USING {using} {more}; INSERT INTO {table} {rows}"


def reflected(total, name="totals"):
    return Answer([(total,)], {name})


def direct(total):
    return Answer([(total,)], set())


def tables(limno):
    return [name for _, name in limno.rows("SHOW TABLES IN db")]


@each_format
def test_create_show_refresh_and_drop(limno, using):
    clauses = "DIMENSIONS (zone, zone = 'é=\\' AS odd) -- a note\n MEASURES (sum(units))"
    limno.sql(f"{create(using)}; CREATE REFLECTION Totals ON db.t {clauses}")
    [shown] = limno.query("SHOW REFLECTIONS IN db")
    assert shown.pop("source_version") is not None
    assert shown == {
        "name": "local.db.Totals",
        "source": "local.db.t",
        "type": "aggregate",
        "state": "fresh",
        "rows": 3,
        "definition": clauses,
    }
    assert ask(limno, SUM) == reflected(35, "Totals")
    assert (
        "Reflection"
        not in limno.run("sql", "-c", f"SET use_reflections = false; EXPLAIN {SUM}").stdout
    )
    assert "fresh already" in tell(limno, "REFRESH REFLECTION totals ON db.t")
    assert "built in full" in tell(limno, "REFRESH REFLECTION db.totals ON db.t FULL")
    assert "has a reflection totals already" in limno.error(TOTALS)
    limno.sql(TOTALS.replace("REFLECTION", "REFLECTION IF NOT EXISTS"))

    limno.sql("DROP REFLECTION totals ON db.t; DROP REFLECTION IF EXISTS totals ON db.t")
    assert "has no reflection totals" in limno.error("DROP REFLECTION totals ON db.t")
    assert ask(limno, SUM) == direct(35)
    assert tables(limno) == ["t"]
    assert not list(limno.warehouse.glob("db/Totals/**/*.parquet"))


@pytest.mark.parametrize(
    ("using", "more"),
    [
        ("iceberg", ""),
        ("delta", ""),
        ("hudi", "TBLPROPERTIES (primaryKey = 'id')"),
        ("hudi", "TBLPROPERTIES (type = 'mor', 'hoodie.write.table.version' = '6')"),
    ],
)
def test_refresh_reads_only_what_was_appended(limno, using, more):
    limno.sql(f"{create(using, more=more)}; {TOTALS}; {SLIM}")
    raw = "SELECT max(id + units) FROM db.t"
    for turn, total in [(1, 235), (2, 435)]:
        limno.sql(
            f"INSERT INTO db.t VALUES ({turn}0, 'n', 100);"
            f"INSERT INTO db.t VALUES ({turn}1, 'e', 100)"
        )
        assert states(limno, "db.t") == {"slim": "stale", "totals": "stale"}
        assert ask(limno, SUM) == direct(total)
        assert tell(limno, "REFRESH REFLECTIONS ON db.t").splitlines() == [
            "local.db.slim: added the new rows: 2 rows more",
            "local.db.totals: added the new rows: 4 rows in all",
        ]
        assert ask_all(limno, [SUM, raw]) == [reflected(total), reflected(101 + turn * 10, "slim")]

    assert (
        tell(limno, "DELETE FROM db.t WHERE id = 1; REFRESH REFLECTIONS ON db.t").count("in full")
        == 2
    )
    assert ask(limno, SUM) == reflected(425)


def test_an_incremental_refresh_opens_no_older_file(limno):
    limno.sql(f"{create()}; {TOTALS}; {SLIM}")
    [old] = limno.warehouse.glob("db/t/**/*.parquet")
    old.unlink()
    limno.sql("INSERT INTO db.t VALUES (5, 'n', 100); REFRESH REFLECTIONS ON db.t")
    assert limno.value(SUM) == 135


@each_format
def test_maintain_refreshes_after_compacting(limno, using):
    inserts = "".join(f"INSERT INTO db.t VALUES ({i}, 'e', 1);" for i in range(10, 16))
    limno.sql(f"{create(using)}; {TOTALS}; {SLIM}; {inserts}")
    planned = limno.run("maintain", "db.t", "--dry-run").stdout
    assert "REFRESH REFLECTION local.db.totals ON local.db.t;" in planned
    assert ask(limno, SUM) == direct(41)

    assert limno.run("maintain", "db.t").stdout.count("added the new rows") == 2
    assert ask(limno, SUM) == reflected(41)
    assert "the reflection" not in limno.run("maintain", "db").stdout


def test_compacting_either_table_needs_no_rebuilding(limno):
    step = "INSERT INTO db.t VALUES (9, 'e', 1); REFRESH REFLECTIONS ON db.t;"
    limno.sql(f"{create()}; {SLIM}; {step * 5} OPTIMIZE db.slim")
    assert ask(limno, SUM) == reflected(40, "slim")
    assert "no row has changed" in tell(limno, "OPTIMIZE db.t; REFRESH REFLECTIONS ON db.t")
    assert ask(limno, SUM) == reflected(40, "slim")


def test_one_unusable_reflection_stops_no_other_upkeep(limno):
    limno.sql(f"{create()}; {TOTALS}; {SLIM}; ALTER TABLE db.t DROP COLUMN id")
    limno.sql("INSERT INTO db.t VALUES ('n', 1)")
    assert "the reflection local.db.slim" in limno.run("maintain", "db.t", status=1).stderr
    assert ask(limno, SUM) == reflected(36)


def test_pyiceberg_reads_a_reflection_and_its_commits_make_one_stale(limno):
    limno.sql(f"{create()}; {TOTALS}; {SLIM}; INSERT INTO db.t VALUES (5, 's', 1)")
    limno.sql("REFRESH REFLECTIONS ON db.t")
    catalog = open_catalog(limno.warehouse)
    totals = catalog.load_table("db.totals").scan().to_arrow().sort_by("zone")
    assert totals.to_pydict() == {
        "zone": ["n", "s", None],
        "row_count": [2, 2, 1],
        "sum_units": [Decimal(30), Decimal(6), None],
        "count_units": [2, 2, 0],
    }
    slim = catalog.load_table("db.slim").scan().to_arrow().sort_by("id")
    assert slim.to_pydict() == {"id": [1, 2, 3, 4, 5], "units": [10, 20, 5, None, 1]}

    source = catalog.load_table("db.t")
    source.append(source.scan().to_arrow())
    assert ask(limno, SUM) == direct(72)
    assert "added the new rows" in tell(limno, "REFRESH REFLECTIONS ON db.t")
    assert ask(limno, SUM) == reflected(72)


@each_format
def test_time_travel_and_restore(limno, using):
    limno.sql(create(using))
    first = 1 if using == "iceberg" else limno.rows("DESCRIBE HISTORY db.t")[0][0]
    limno.sql(f"{TOTALS}; INSERT INTO db.t VALUES (5, 'n', 100)")
    both = [SUM, f"{SUM} VERSION AS OF {first}"]
    assert ask_all(limno, both) == [direct(135), reflected(35)]
    limno.sql("REFRESH REFLECTIONS ON db.t")
    assert ask_all(limno, both) == [reflected(135), direct(35)]

    limno.sql(f"RESTORE db.t TO VERSION AS OF {first}")
    assert ask(limno, SUM) == direct(35)
    # Delta restores the properties too, and so forgets the reflection.
    limno.sql("INSERT INTO db.t VALUES (6, 'n', 7)")
    limno.sql(TOTALS if using == "delta" else "REFRESH REFLECTIONS ON db.t")
    assert ask(limno, SUM) == reflected(42)


def test_branches_of_the_table_and_of_the_catalog(limno):
    limno.sql(f"""{create()}; {TOTALS}; ALTER TABLE db.t CREATE BRANCH b; CREATE BRANCH dev;
        INSERT INTO db.t.branch_b VALUES (5, 'n', 1); INSERT INTO db.t@dev VALUES (5, 'n', 2)""")
    answers = ask_all(limno, [SUM, f"{SUM}.branch_b", f"{SUM}@dev"])
    assert answers == [reflected(35), direct(36), direct(37)]
    assert ask(limno, SUM, "USE REFERENCE dev; REFRESH REFLECTIONS ON db.t") == reflected(37)
    assert ask(limno, SUM) == reflected(35)


def test_hudis_base_files_alone_are_another_version(limno):
    limno.sql(create("hudi", more="TBLPROPERTIES (type = 'mor', primaryKey = 'id')"))
    limno.sql(f"OPTIMIZE db.t FULL; UPDATE db.t SET units = 11 WHERE id = 1; {TOTALS}")
    assert ask_all(limno, [SUM, f"{SUM} VERSION AS OF 'read_optimized'"]) == [
        reflected(36),
        direct(35),
    ]


def test_equality_deletes_make_it_stale(limno):
    limno.sql(f"{create()}; {TOTALS}")
    flags = ["--key", "id", "--deletes", "equality"]
    limno.run("ingest", "db.t", "-", *flags, stdin='{"id": 1, "zone": "n", "units": 11}\n')
    assert ask(limno, SUM) == direct(36)
    assert ask(limno, SUM, "REFRESH REFLECTIONS ON db.t") == reflected(36)


@each_format
def test_a_table_made_again_with_the_same_properties_is_another_table(limno, using):
    table = by_path(limno.directory / "t", using)
    limno.sql(f"{create(using, table)}; {TOTALS.replace('db.t', table)}")
    query = f"SELECT sum(units) FROM {table}"
    assert ask(limno, query) == reflected(35)
    statement = limno.value(f"SHOW CREATE TABLE {table}")
    assert "limno.v1.reflection.totals" in statement

    shutil.rmtree(limno.directory / "t")
    limno.sql(f"{statement}; INSERT INTO {table} {ROWS.replace('10', '11')}")
    assert ask(limno, query) == direct(36)
    assert "built in full" in tell(limno, f"REFRESH REFLECTIONS ON {table}")
    assert ask(limno, query) == reflected(36)


def test_a_delta_version_number_that_comes_again(limno):
    limno.sql(f"{create('delta')}; {TOTALS}; INSERT INTO db.t VALUES (5, 'n', 1)")
    limno.sql("REFRESH REFLECTIONS ON db.t")
    max(limno.warehouse.glob("db/t/_delta_log/*.json")).unlink()
    limno.sql("INSERT INTO db.t VALUES (5, 'n', 2)")
    assert ask(limno, SUM) == direct(37)
    limno.sql("INSERT INTO db.t VALUES (6, 'n', 3); REFRESH REFLECTIONS ON db.t")
    assert ask(limno, SUM) == reflected(40)


@pytest.mark.parametrize(
    ("using", "more"),
    [("iceberg", ""), ("delta", "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')")],
)
def test_schema_changes(limno, using, more):
    limno.sql(
        f"{create(using, more=more)}; {TOTALS}; ALTER TABLE db.t ADD COLUMN note STRING FIRST"
    )
    assert ask(limno, SUM) == reflected(35)

    limno.sql("ALTER TABLE db.t RENAME COLUMN units TO old")
    assert states(limno, "db.t")["totals"].startswith('unusable: "units"')
    assert ask(limno, "SELECT sum(old) FROM db.t") == direct(35)
    limno.sql("ALTER TABLE db.t RENAME COLUMN id TO units")
    assert ask(limno, SUM) == direct(10)
    assert ask(limno, SUM, "REFRESH REFLECTIONS ON db.t") == reflected(10)

    limno.sql("ALTER TABLE db.t DROP COLUMN units; ALTER TABLE db.t ADD COLUMN units BIGINT")
    assert ask(limno, SUM) == direct(None)
    assert ask(limno, SUM, "REFRESH REFLECTIONS ON db.t") == reflected(None)


def test_a_renamed_table_keeps_its_reflections_and_a_purge_removes_them(limno):
    limno.sql(f"{create()}; {TOTALS}; ALTER TABLE db.t RENAME TO db.u; INSERT INTO db.u {ROWS}")
    assert ask(limno, "SELECT sum(units) FROM db.u", "REFRESH REFLECTIONS ON db.u") == reflected(70)
    limno.sql("DROP TABLE db.u PURGE")
    assert not list(limno.warehouse.rglob("*.parquet"))


def test_a_purge_on_a_branch_leaves_mains_reflections(limno):
    limno.sql(f"{create()}; {TOTALS}; CREATE BRANCH b; DROP TABLE db.t@b PURGE")
    assert ask(limno, SUM) == reflected(35)
    assert "there is no table" in limno.error("FROM db.totals@b")


def test_its_table_is_not_replaced_by_one_that_a_refresh_would_overwrite(limno):
    limno.sql(f"{create()}; {TOTALS}")
    replace = "CREATE OR REPLACE TABLE db.totals AS SELECT 1 AS n"
    assert "it is a reflection of local.db.t" in limno.error(replace)


def test_a_table_that_is_not_its_own_is_never_touched(limno):
    limno.sql(
        f"{create()}; {TOTALS}; DROP TABLE db.totals; CREATE TABLE db.totals AS SELECT 1 AS n"
    )
    assert ask(limno, SUM) == direct(35)
    assert "is not a reflection of local.db.t" in limno.error("REFRESH REFLECTIONS ON db.t FULL")
    limno.sql("DROP REFLECTION totals ON db.t")
    assert "is not a reflection of local.db.t" in limno.error(TOTALS)
    assert "is not a reflection" in limno.error("CREATE REFLECTION t ON db.t COLUMNS (id)")
    assert limno.value("FROM db.totals") == 1


def test_prepared_statements_see_each_change(limno):
    limno.sql(f"{create()}; {TOTALS}")
    run = "EXECUTE total('n'); EXECUTE everything;"
    results = limno.sql(f"""PREPARE total AS {SUM} WHERE zone = $1; PREPARE everything AS {SUM};
        {run} INSERT INTO db.t VALUES (5, 'n', 1); {run} REFRESH REFLECTIONS ON db.t; {run}
        DROP REFLECTION totals ON db.t; {run}""")
    assert [value for [row] in results for value in row.values()] == [30, 35] + [31, 36] * 3


def test_which_queries_are_rewritten(limno):
    limno.sql(f"{create()}; {TOTALS}")
    rewritten = [
        "SELECT count(*), sum(units), avg(units), min(zone) FROM db.t WHERE zone = 'none'",
        "SELECT z, count(*) FROM (SELECT upper(zone) AS z FROM db.t) GROUP BY ALL ORDER BY 2",
        "SELECT DISTINCT zone FROM db.t",
        "SELECT zone FROM db.t GROUP BY zone",
        "WITH a AS (SELECT zone, avg(units) FROM db.t GROUP BY 1) FROM a JOIN a b USING (zone)",
        "FROM v",
        "FROM (SELECT zone, units FROM db.t) PIVOT (sum(units) FOR zone IN ('n', 's'))",
        "SELECT zone FROM db.t GROUP BY 1 HAVING EXISTS (FROM (VALUES ('n')) v(z) WHERE z = zone)",
    ]
    others = [
        f"{SUM} WHERE random() < 2",
        f"{SUM} WHERE list_filter([zone], lambda z: random() < 2) = ['n']",
        f"{SUM} WHERE _pos = 0",
        f"{SUM} WHERE units > 5",
        f"{SUM} USING SAMPLE 100 PERCENT",
        "SELECT sum(units) FROM (FROM db.t ORDER BY id LIMIT 2)",
        "SELECT count(DISTINCT random()) FROM db.t",
        "SELECT string_agg(zone ORDER BY zone) FROM db.t",
        "SELECT (SELECT sum(units) FROM db.t WHERE zone = z) FROM (VALUES ('n')) o(z)",
    ]
    answers = ask_all(limno, rewritten + others, f"CREATE TEMP VIEW v AS {SUM}")
    assert answers[0].rows == [(0, None, None, None)]
    assert [bool(one.reflections) for one in answers] == [True] * len(rewritten) + [False] * len(
        others
    )


def test_types_are_those_of_the_source(limno):
    measures = ["tiny", "small", "single", "wide", "flag::INT"]
    limno.sql(f"""CREATE TABLE db.t USING delta AS
        SELECT (range % 3)::TINYINT AS tiny, (range * 7)::SMALLINT AS small, range % 2 = 0 AS flag,
          (range / 8)::FLOAT AS single, (range * 1e20 / 7)::DECIMAL(30, 6) AS wide,
          {{'a': tiny}} AS box, to_timestamp(range) AS moment, unhex('00FF') AS bytes
        FROM range(99);
        CREATE REFLECTION totals ON db.t DIMENSIONS (tiny, box.a AS a, flag, bytes)
          MEASURES ({", ".join(f"sum({one}), min({one})" for one in measures)}, max(moment));
        CREATE REFLECTION slim ON db.t COLUMNS (tiny, small, box, moment)""")
    calls = ", ".join(f"{how}({one})" for how in ("sum", "avg", "min") for one in measures)
    for query, name in [
        (f"SELECT tiny, box.a, bytes, max(moment), {calls} FROM db.t GROUP BY ALL", "totals"),
        ("SELECT tiny, small, box, moment FROM db.t WHERE tiny = 1", "slim"),
    ]:
        assert ask(limno, query).reflections == {name}
        table = limno.arrow(f"{query} ORDER BY ALL")
        limno.sql(f"DROP REFLECTION {name} ON db.t")
        assert table.equals(limno.arrow(f"{query} ORDER BY ALL"))


def test_settings_and_macros_that_change_an_expression(limno):
    limno.sql("""CREATE TABLE db.t AS SELECT to_timestamp(range * 3600) AS moment,
          ['a', 'A'][1 + range % 2] AS zone FROM range(48);
        CREATE REFLECTION totals ON db.t DIMENSIONS (day(moment) AS day, zone)""")
    query = "SELECT day(moment), count(*) FROM db.t GROUP BY 1"
    assert ask(limno, query) == Answer([(1, 24), (2, 24)], {"totals"})
    for setup in ["SET TimeZone = 'Asia/Tokyo'", "CREATE TEMP MACRO day(t) AS hour(t)"]:
        assert ask(limno, query, setup).reflections == set()
    zones = "SELECT count(*) FROM db.t GROUP BY zone"
    assert ask(limno, zones, "SET default_collation = nocase") == direct(48)


def test_a_raw_reflection_is_used_unless_the_source_prunes_better(limno):
    limno.sql(f"""{create(more="PARTITIONED BY (zone)")};
        CREATE REFLECTION slim ON db.t COLUMNS (id, zone, units) PARTITIONED BY (id)""")
    filters = ["id = 1", "true", "zone = 's' AND id % 2 = 1", "_pos = 0"]
    answers = ask_all(limno, [f"SELECT units FROM db.t WHERE {one}" for one in filters])
    assert [bool(one.reflections) for one in answers] == [True, True, True, False]
    limno.sql("DROP REFLECTION slim ON db.t; CREATE REFLECTION slim ON db.t COLUMNS (zone, units)")
    assert ask(limno, "SELECT units FROM db.t WHERE zone = 's'") == direct(5)


def test_a_statement_that_changes_a_table_reads_the_source(limno):
    limno.sql(f"{create()}; {TOTALS}; {SLIM}")
    for statement in [
        "INSERT INTO db.t SELECT 9, zone, sum(units) FROM db.t GROUP BY zone",
        "DELETE FROM db.t WHERE units > (SELECT avg(units) FROM db.t)",
        f"UPDATE db.t SET units = ({SUM}) WHERE id = 1",
        "MERGE INTO db.t USING (SELECT id FROM db.t) s USING (id) WHEN MATCHED THEN DELETE",
    ]:
        assert "Reflection" not in limno.run("sql", "-c", f"EXPLAIN {statement}").stdout
    assert limno.value(f"DELETE FROM db.t WHERE units > (SELECT avg(units) FROM db.t); {SUM}") == 15


def test_a_refresh_is_not_the_write_that_a_transaction_version_is_for(limno):
    script = f"SET txn_app_id = 'a'; SET txn_version = 1; {TOTALS}; INSERT INTO db.t {ROWS}"
    limno.sql(f"{create()}; {script}; SET txn_version = 1; INSERT INTO db.t {ROWS}")
    assert limno.value(SUM) == 70


@pytest.mark.parametrize(
    ("name", "damage"),
    [("totals", damage) for damage in ("cut", "data", "manifests", "dropped", "emptied")]
    + [("slim", damage) for damage in ("data", "manifests", "emptied", "altered")],
)
def test_the_source_answers_for_a_damaged_reflection_until_a_refresh(limno, name, damage):
    limno.sql(f"{create()}; {TOTALS if name == 'totals' else SLIM}")
    directory = limno.warehouse / "db" / name
    [data] = directory.rglob("*.parquet")
    if damage == "cut":
        data.write_bytes(data.read_bytes()[:40])
    for file in {"data": [data], "manifests": list(directory.rglob("*.avro"))}.get(damage, []):
        file.unlink()
    statements = {
        "dropped": f"DROP TABLE db.{name}",
        "emptied": f"TRUNCATE db.{name}",
        "altered": f"ALTER TABLE db.{name} DROP COLUMN id",
    }
    limno.sql(statements.get(damage, ""))

    assert limno.value(SUM) == 35
    assert limno.rows("SELECT units FROM db.t WHERE id = 2") == [(20,)]
    # Its earlier snapshot is still whole.
    expected = {"dropped": "missing", "emptied": "fresh"}.get(damage, "damaged")
    assert states(limno, "db.t")[name].startswith(expected)
    assert "built in full" in tell(limno, "REFRESH REFLECTIONS ON db.t")
    assert ask(limno, SUM) == reflected(35, name)


def test_a_reflection_with_no_metadata(limno):
    limno.sql(f"{create()}; {TOTALS}")
    shutil.rmtree(limno.warehouse / "db/totals")
    assert ask(limno, SUM) == direct(35)
    assert "DROP TABLE local.db.totals" in limno.error("REFRESH REFLECTIONS ON db.t")
    assert ask(limno, SUM, "DROP TABLE db.totals; REFRESH REFLECTIONS ON db.t") == reflected(35)


def test_readers_of_a_server_with_and_without_the_right_to_the_reflection(limno, make_limno):
    limno.sql(f"{create()}; {TOTALS}")
    with start_server(limno) as server:
        for name, grant, expected in [
            ("narrow", "read --table db.t", direct(35)),
            ("wide", "read --namespace db", reflected(35)),
        ]:
            lake = {"type": "rest", "uri": server.url, "credential": server.principal(name, grant)}
            reader = make_limno().configure(lake=lake)
            assert ask(reader, "SELECT sum(units) FROM lake.db.t") == expected


def test_refreshes_that_race_add_each_row_once(limno):
    limno.sql(f"{create()}; {TOTALS}; {SLIM}")
    for turn in range(1, 4):
        limno.sql("INSERT INTO db.t VALUES (9, 'n', 1)")
        with ThreadPoolExecutor(3) as pool:
            refresh = ["sql", "-c", "REFRESH REFLECTIONS ON db.t"]
            list(pool.map(lambda command: limno.run(*command, status=None), [refresh] * 3))
        queries = [SUM, "SELECT count(id) FROM db.t"]
        assert [one.rows for one in ask_all(limno, queries)] == [[(35 + turn,)], [(4 + turn,)]]
        answers = ask_all(limno, queries, "REFRESH REFLECTIONS ON db.t")
        assert answers == [reflected(35 + turn), reflected(4 + turn, "slim")]


@each_format
def test_a_reflection_of_an_empty_table(limno, using):
    limno.sql(f"""CREATE TABLE db.t (id INT, zone STRING, units INT) USING {using};
        CREATE REFLECTION totals ON db.t MEASURES (count(*), sum(units))""")
    queries = ["SELECT count(*) FROM db.t", "SELECT count(*) FROM db.t GROUP BY 'x' || 'y'"]
    assert ask_all(limno, queries) == [reflected(0), Answer([], {"totals"})]
    limno.sql(f"INSERT INTO db.t {ROWS}")
    assert ask(limno, SUM) == direct(35)
    assert ask(limno, SUM, "REFRESH REFLECTIONS ON db.t") == reflected(35)


def test_bad_definitions_leave_nothing_behind(limno):
    limno.sql(create())
    for clauses, message in [
        ("", "expected COLUMNS, DIMENSIONS or MEASURES"),
        ("COLUMNS (nothing)", "nothing"),
        ("COLUMNS (id, ID)", "ID is given twice"),
        ("COLUMNS (id) PARTITIONED BY (zone)", "zone"),
        ("DIMENSIONS (id + 1)", "needs a name"),
        ("DIMENSIONS (id / 2 AS half)", "cannot be of the type DOUBLE"),
        ("DIMENSIONS (zone COLLATE nocase AS z)", "cannot be of the type VARCHAR"),
        ("DIMENSIONS (current_date AS d)", "from the row alone"),
        ("DIMENSIONS ((SELECT 1) AS d)", "without subqueries"),
        ("DIMENSIONS (zone::INT AS d)", "Could not convert"),
        ("MEASURES (sum(random()))", "from the row alone"),
        ("DIMENSIONS (current_setting('TimeZone') || zone AS z)", "from the row alone"),
        ("DIMENSIONS (year(age(TIMESTAMP '2000-01-01')) AS y)", "from the row alone"),
        ("MEASURES (sum(zone))", "has no sum"),
        ("MEASURES (median(id))", "expected"),
        ("MEASURES (count(DISTINCT id))", "make its column a dimension"),
    ]:
        assert message in limno.error(f"CREATE REFLECTION r ON db.t {clauses}"), clauses
    assert tables(limno) == ["t"]
    assert limno.query("SHOW REFLECTIONS ON db.t") == []


def test_a_damaged_definition_fails_no_query_and_can_be_dropped(limno):
    limno.sql(f"{create()}; ALTER TABLE db.t SET TBLPROPERTIES ('limno.v1.reflection.r' = '(')")
    assert ask(limno, SUM) == direct(35)
    assert states(limno, "db.t")["r"].startswith("unusable")
    assert limno.query("DROP REFLECTION r ON db.t; SHOW REFLECTIONS ON db.t") == []
