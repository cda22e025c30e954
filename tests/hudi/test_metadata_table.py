"""The metadata table: that it is used, kept in step, bounded, and survives what goes wrong."""

import random
import shutil

import pytest

from support.hudi_tables import (
    ALL_INDEXES,
    KEYED,
    NO_SERVICES,
    SHORT_MEMORY,
    create,
    each_layout,
    each_type,
    each_version,
    from_corpus,
)

OWN_FILES = KEYED | NO_SERVICES | {"hoodie.parquet.small.file.limit": 0}
OFTEN = {"hoodie.metadata.compact.max.delta.commits": 2}
FIRST = "INSERT INTO {t} VALUES (1, 1, 'a', 'n'), (2, 1, 'b', 's');"
ROWS = [(1, 1, "a", "n"), (2, 1, "b", "s")]
TOUCH = "UPDATE {t} SET ts = ts + 1 WHERE id = 2;"
KEYS = "CREATE INDEX record_index ON {t} (id);"


def indexes(table):
    return [row[0] for row in table.rows("SHOW INDEXES FROM {t}")]


def spoil(file):
    file.write_bytes(bytes(file.stat().st_size))


def two_files(limno, first, second):
    """A table with two files in one partition, and the second of them."""
    table = create(limno, "cow", 9, OWN_FILES)
    table.sql(f"INSERT INTO {{t}} SELECT unnest({first}), 1, 'a', 'n'")
    [kept] = table.data_files()
    table.sql(f"INSERT INTO {{t}} SELECT unnest({second}), 2, 'b', 'n'")
    [other] = set(table.data_files()) - {kept}
    # A writer checks one stored key, in the partition that was written last.
    table.sql("INSERT INTO {t} VALUES (100, 9, 'c', 'a')")
    return table, other


@each_version
def test_a_new_table_has_column_stats_unless_it_opts_out(limno, version):
    assert indexes(create(limno, "cow", version)) == ["column_stats"]
    table = create(limno, "cow", version, {"hoodie.metadata.enable": "false"}, name="plain")
    table.sql(FIRST)
    assert indexes(table) == []
    assert not table.metadata.exists()

    table.set({"hoodie.metadata.enable": "true"})
    assert indexes(table) == ["column_stats"]
    table.set({"hoodie.metadata.enable": "false"})
    assert not table.metadata.exists()
    assert table.rows() == ROWS


@each_layout
def test_files_are_not_listed(limno, version):
    table = create(limno, "cow", version)
    table.sql(FIRST)
    [file, _] = table.data_files()
    shutil.copy(file, file.with_name("00000000" + file.name[8:]))
    assert table.rows() == ROWS
    table.set({"hoodie.metadata.enable": "false"})
    assert len(table.rows()) == 3


def test_column_stats_spare_opening_a_file(limno):
    table, other = two_files(limno, [1, 2], [8, 9])
    spoil(other)
    query = "SELECT id FROM {t} WHERE ts < 2 ORDER BY id"
    assert table.rows(query) == [(1,), (2,)]
    table.sql("INSERT INTO {t} VALUES (1, 1, 'A', 'n')")
    table.sql("DROP INDEX column_stats ON {t}")
    assert other.name in table.error(query)


def test_partition_stats_spare_reading_logs(limno):
    table = create(limno, "mor", 9, KEYED | NO_SERVICES)
    table.sql("CREATE INDEX partition_stats ON {t};" + FIRST + TOUCH)
    [log] = table.data_files("*.log.*")
    query = "SELECT id FROM {t} WHERE v = 'a'"
    assert table.rows("SELECT id FROM {t} WHERE ts = 2") == [(2,)]
    spoil(log)
    assert table.rows(query) == [(1,)]
    table.sql("DROP INDEX partition_stats ON {t}")
    assert log.name in table.error(query)


@pytest.mark.parametrize("index", ["bloom_filters", "record_index"])
def test_an_upsert_opens_only_the_file_of_its_key(limno, index):
    table, other = two_files(limno, [1, 5, 9], [2, 6, 8])
    table.sql(f"CREATE INDEX {index} ON {{t}} USING {index} (id)")
    spoil(other)
    upsert = "INSERT INTO {t} VALUES (5, 1, 'A', 'n')"
    table.sql(upsert)
    if index == "record_index":
        assert table.rows("SELECT v FROM {t} WHERE id = 5") == [("A",)]
        assert table.rows("SELECT v FROM {t} WHERE id = 7") == []
    table.sql(f"DROP INDEX {index} ON {{t}}")
    assert other.name in table.error(upsert)


@each_layout
@each_type
def test_the_indexes_follow_any_sequence_of_changes(limno, kind, version):
    table = create(limno, kind, version, KEYED | ALL_INDEXES)
    chance = random.Random(version)
    rows = {}
    script = ""
    expected = []
    for step in range(1, 46):
        key, zone = chance.randrange(12), chance.choice("nsw")
        action = chance.choice(["upsert"] * 4 + ["delete", "move", "overwrite", "optimize"])
        if action == "upsert":
            zone = rows.get(key, (0, zone))[1]
            rows[key] = (step, zone)
            script += f"INSERT INTO {{t}} VALUES ({key}, {step}, 'v', '{zone}');"
        elif action == "delete":
            rows.pop(key, None)
            script += f"DELETE FROM {{t}} WHERE id = {key};"
        elif action == "move":
            rows |= {key: (step, zone)} if key in rows else {}
            script += f"UPDATE {{t}} SET ts = {step}, zone = '{zone}' WHERE id = {key};"
        elif action == "overwrite":
            rows = {k: v for k, v in rows.items() if v[1] != zone} | {100 + step: (step, zone)}
            script += f"INSERT OVERWRITE {{t}} PARTITION (zone = '{zone}') "
            script += f"VALUES ({100 + step}, {step}, 'v');"
        else:
            script += "OPTIMIZE {t} ZORDER BY (ts);"
            expected.append(None)
        keys = ", ".join(map(str, [*range(12), *range(100, 146)]))
        script += f"SELECT id, ts, zone FROM {{t}} WHERE id IN ({keys}) ORDER BY id;"
        script += f"SELECT id, ts, zone FROM {{t}} WHERE ts >= {step} ORDER BY id;"
        live = [{"id": k, "ts": ts, "zone": z} for k, (ts, z) in sorted(rows.items())]
        expected += [live, [row for row in live if row["ts"] >= step]]
    results = [result for result in table.sql(script) if not result or "Count" not in result[0]]
    assert len(results) == len(expected)
    assert [got for got, wanted in zip(results, expected, strict=True) if wanted is not None] == [
        wanted for wanted in expected if wanted is not None
    ]


@each_layout
def test_a_record_index_refuses_a_key_in_two_partitions(limno, version):
    table = create(limno, "mor", version)
    table.sql(FIRST + "INSERT INTO {t} VALUES (1, 1, 'again', 's')")
    assert "'1' would be in the partitions" in table.error(KEYS)
    assert indexes(table) == ["column_stats"]

    table.sql("DELETE FROM {t} WHERE v = 'again';" + KEYS)
    for rows in ["(1, 2, 'again', 's')", "(7, 1, 'x', 'n'), (7, 1, 'y', 's')"]:
        assert "unique in the whole table" in table.error(f"INSERT INTO {{t}} VALUES {rows}")
    assert table.instants(state="inflight") == []
    assert table.rows("SELECT * FROM {t} WHERE id IN (1, 2, 7) ORDER BY id") == ROWS


def test_a_record_index_is_built_and_kept_beyond_the_memory_limit(limno):
    table = create(limno, "cow", 9, KEYED, partition=None)
    rows = "INSERT INTO {t} SELECT range, 1, 'a', 'n' FROM range(%d, %d);"
    table.sql(rows % (0, 200_000))
    table.sql(KEYS + rows % (199_000, 400_000), "--memory-limit", "96MB", "--threads", "1")
    keys = ", ".join(map(str, range(0, 410_000, 1000)))
    assert table.rows(f"SELECT count(*) FROM {{t}} WHERE id IN ({keys})") == [(400,)]
    assert table.rows("SELECT count(*) FROM {t}") == [(400_000,)]


@each_layout
@each_type
def test_a_writer_killed_between_the_timelines_has_committed_nothing(limno, kind, version):
    table = create(limno, kind, version, KEYED | ALL_INDEXES)
    table.sql(FIRST)
    failed = table.die_between_timelines(
        "UPDATE {t} SET id = id + 10, ts = 50, zone = if(id = 1, 'w', zone)"
    )
    lookup = "SELECT * FROM {t} WHERE id IN (1, 2, 11, 12) AND ts < 50 ORDER BY id"
    assert table.rows() == table.rows(lookup) == ROWS

    table.sql("INSERT INTO {t} VALUES (1, 2, 'A', 'n'), (11, 1, 'k', 's')")

    assert not [file for file in table.metadata.rglob("*") if failed in file.name]
    assert table.rows(lookup) == [(1, 2, "A", "n"), ROWS[1], (11, 1, "k", "s")]


@each_layout
def test_what_a_killed_compaction_of_it_left_is_taken_away(limno, version):
    table = create(limno, "cow", version, KEYED | {"hoodie.metadata.compact.max.delta.commits": 4})
    table.sql(FIRST + TOUCH)
    [completed] = table.metadata.glob(".hoodie/**/*.commit")
    completed.unlink()
    bases = list(table.metadata.glob(f"*/*_{completed.stem.split('_')[0]}.hfile"))
    assert len(bases) == 2
    for base in bases:
        base.write_bytes(base.read_bytes()[:100])

    table.sql(TOUCH)

    assert not any(base.exists() for base in bases)
    assert table.rows("SELECT * FROM {t} WHERE ts = 3") == [(2, 3, "b", "s")]


@each_layout
def test_it_stays_small_over_many_commits(limno, version):
    table = create(limno, "cow", version)
    table.sql(FIRST)
    counts = []
    for _ in range(2):
        table.sql(TOUCH * 55)
        counts.append(sum(file.is_file() for file in table.metadata.rglob("*")))
    assert max(counts) < 300
    assert len(list(table.metadata.glob("files/*.hfile"))) <= 6
    assert table.rows() == [ROWS[0], (2, 111, "b", "s")]


@each_layout
@pytest.mark.parametrize("damage", ["no table", "no log", "short log"])
def test_damage_to_it_loses_no_row_and_stops_writes_until_it_is_rebuilt(limno, damage, version):
    table = create(limno, "cow", version)
    table.sql(FIRST)
    [log] = table.metadata.glob("files/.files*")
    if damage == "no table":
        shutil.rmtree(table.metadata)
    elif damage == "no log":
        log.unlink()
    else:
        log.write_bytes(log.read_bytes()[:-1])

    assert table.rows() == ROWS
    assert "hoodie.metadata.enable" in table.error(TOUCH)
    assert table.instants(state="inflight") == []
    table.set({"hoodie.metadata.enable": "false"})
    table.set({"hoodie.metadata.enable": "true"})
    assert table.rows(TOUCH + "SELECT ts FROM {t} ORDER BY id") == [(1,), (2,)]


@each_layout
def test_a_replaced_table_has_the_indexes_of_its_new_definition(limno, version):
    table = create(limno, "cow", version, KEYED | ALL_INDEXES)
    table.sql(FIRST)
    table.sql(
        "CREATE OR REPLACE TABLE {t} USING hudi PARTITIONED BY (b) AS SELECT 'x' AS a, 1 AS b"
    )
    assert indexes(table) == ["column_stats"]
    assert table.rows("INSERT INTO {t} VALUES ('y', 2); FROM {t} WHERE a > 'x'") == [("y", 2)]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("CREATE INDEX by_v ON {t} (v)", "a secondary index is not supported"),
        ("CREATE INDEX x ON {t} USING column_stats (v) OPTIONS (expr = 'lower')", "expression"),
        ("CREATE INDEX x ON {t} (id)", "must be named record_index"),
        ("CREATE INDEX record_index ON {t} (v)", "primary key, (id)"),
        ("CREATE INDEX record_index ON {t} (nope)", "nope"),
        ("CREATE INDEX column_stats ON {t}", "has the index column_stats already"),
        ("CREATE INDEX partition_stats ON {t}", "version 8 or 9"),
        ("DROP INDEX record_index ON {t}", "has no index record_index"),
        ("DROP INDEX files ON {t}", "hoodie.metadata.enable"),
        ("CREATE TABLE db.i (id INT); CREATE INDEX x ON db.i (id)", "iceberg tables have no index"),
    ],
)
def test_index_statements_say_what_is_wrong(limno, statement, words):
    assert words in create(limno, "cow").error(statement)


def test_index_statements_may_be_optional_and_leave_duckdbs_own_alone(limno):
    table = create(limno, "cow")
    table.sql("""
        CREATE INDEX IF NOT EXISTS column_stats ON {t}; DROP INDEX IF EXISTS record_index ON {t};
        CREATE TEMP TABLE own (a INT); CREATE INDEX i ON own (a); DROP INDEX i;
        DROP INDEX column_stats ON TABLE {t}; CREATE INDEX column_stats ON {t} (V)""")
    meta = "_hoodie_commit_time,_hoodie_partition_path,_hoodie_record_key"
    assert table.rows("SHOW INDEXES IN {t}") == [("column_stats", "column_stats", f"{meta},v")]


@pytest.mark.parametrize(
    ("name", "key", "others"),
    [
        ("mor_v8_trips_8i3u1d", "uuid", ["rider_idx"]),
        ("cow_v9_txns_simple_meta", "txn_id", ["merchant_idx", "txn_date_idx"]),
        ("mor_v9_txns_nonpart_meta", "txn_id", ["merchant_idx", "txn_date_idx"]),
        ("cow_v9_txns_simple_overwrite", "txn_id", []),
    ],
)
def test_sparks_indexes_are_used_and_kept_once_the_others_are_dropped(limno, name, key, others):
    table = from_corpus(limno, name)
    keys = [key for (key,) in table.rows(f"SELECT {key} FROM {{t}} ORDER BY ALL")]
    lookups = "".join(f"SELECT {key} FROM {{t}} WHERE {key} = '{one}';" for one in keys)
    assert table.sql(lookups) == [[{key: one}] for one in keys]

    upsert = "INSERT INTO {t} SELECT * FROM {t};"
    for other in others:
        assert f"does not maintain its index {other}" in table.error(upsert)
        table.sql(f"DROP INDEX {other} ON {{t}}")
    table.sql(upsert * 11 + f"DELETE FROM {{t}} WHERE {key} = '{keys[0]}'")

    assert "record_index" in indexes(table)
    assert table.sql(lookups) == [[], *([{key: one}] for one in keys[1:])]


@pytest.mark.parametrize("index", ["column_stats", "record_index"])
def test_an_index_that_is_built_again_outlives_the_archiving_of_its_build(limno, index):
    table = create(limno, "cow", 9, KEYED | ALL_INDEXES, partition=None)
    inserts = [f"INSERT INTO {{t}} VALUES ({i}, 1, 'a', 'n');" for i in range(45)]
    table.sql("".join(inserts[:29]))
    table.sql(f"DROP INDEX {index} ON {{t}}; CREATE INDEX {index} ON {{t}} (id)")
    table.sql("".join(inserts[29:]))
    assert table.rows("SELECT count(*) FROM {t} WHERE id IN (3, 44)") == [(2,)]


def test_no_partition_takes_the_key_of_the_list_of_partitions(limno):
    plain = {"hoodie.datasource.write.hive_style_partitioning": "false"}
    table = create(limno, "cow", 9, KEYED | plain)
    insert = "INSERT INTO {t} VALUES (1, 1, 'a', '__all_partitions__')"
    assert "cannot be the path of a partition" in table.error(insert)


def test_a_column_is_not_widened_out_of_partition_stats(limno):
    table = create(
        limno,
        "cow",
        8,
        KEYED | ALL_INDEXES,
        "id INT, ts DECIMAL(9, 2), v DECIMAL(9, 2), zone STRING",
    )
    widen = "ALTER TABLE {t} ALTER COLUMN v TYPE DECIMAL(20, 2)"
    assert "partition_stats cannot hold the new type of v" in table.error(widen)
    table.sql("DROP INDEX partition_stats ON {t};" + widen)


def test_a_key_in_two_partitions_leaves_no_table_index_or_property_behind(limno):
    twice = "VALUES (1, 1, 'a', 'n'), (1, 1, 'b', 's')"
    assert "unique in the whole table" in limno.error(
        f"""CREATE TABLE new USING hudi PARTITIONED BY (zone)
        TBLPROPERTIES (primaryKey = 'id', 'hoodie.index.type' = 'RECORD_INDEX')
        AS FROM ({twice}) AS v (id, ts, v, zone)"""
    )
    assert limno.rows("SHOW TABLES") == []

    table = create(limno, "cow", 9, KEYED | {"hoodie.metadata.enable": "false"})
    table.sql(f"INSERT INTO {{t}} {twice}")
    before = table.rows("SHOW TBLPROPERTIES {t}")
    alter = """ALTER TABLE {t} SET TBLPROPERTIES ('hoodie.metadata.enable' = 'true',
        'hoodie.index.type' = 'RECORD_INDEX')"""
    for statement in alter, KEYS:
        assert "unique in the whole table" in table.error(statement)
        assert [row for row in table.rows("SHOW TBLPROPERTIES {t}") if row[1]] == [
            row for row in before if row[1]
        ]
        assert not table.metadata.exists()


def test_it_is_turned_off_when_it_is_missing_and_a_write_has_died(limno):
    table = create(limno, "mor", 6)
    table.sql(FIRST)
    table.die_writing("1, 99, 'lost', 'n'")
    shutil.rmtree(table.metadata)
    table.set({"hoodie.metadata.enable": "false"})
    table.sql(TOUCH)
    assert table.rows("SELECT ts FROM {t} ORDER BY id") == [(1,), (2,)]


@pytest.mark.parametrize(
    "key", ["index.column.stats.max.columns.to.index", "compact.max.delta.commits"]
)
def test_a_property_that_is_no_number_is_refused(limno, key):
    alter = f"ALTER TABLE {{t}} SET TBLPROPERTIES ('hoodie.metadata.{key}' = 'abc')"
    assert key in create(limno, "cow", 9).error(alter)


def newest_base(table):
    return max(table.metadata.glob("files/*.hfile"), key=lambda file: file.stem.rpartition("_")[2])


@each_layout
@pytest.mark.parametrize(
    ("retention", "commits"), [({}, 20), ({"hoodie.clean.commits.retained": 30}, 31)]
)
def test_its_files_stay_for_the_commits_that_the_table_retains(limno, version, retention, commits):
    table = create(limno, "cow", version, KEYED | OFTEN | retention)
    table.sql(FIRST + TOUCH * 3)
    seen = newest_base(table)

    table.sql(TOUCH * commits)
    assert seen.exists()
    table.sql(TOUCH * 4)
    assert not seen.exists()


def test_the_files_that_another_writer_began_with_stay_until_it_ends(limno):
    table = create(limno, "cow", 9, KEYED | OFTEN | SHORT_MEMORY)
    table.sql(FIRST + TOUCH * 3)
    seen = newest_base(table)
    time = str(int(max(table.instants())) + 1)
    names = [f".heartbeat/{time}", f"timeline/{time}.commit.requested", f"timeline/{time}.inflight"]
    for name in names:
        (table.path / ".hoodie" / name).touch()
    table.sql(TOUCH * 8)
    assert len([*table.metadata.glob("files/*.hfile")]) > 2
    assert seen.exists()

    (table.path / ".hoodie" / names[0]).unlink()
    table.sql(TOUCH * 4)
    assert not seen.exists()
