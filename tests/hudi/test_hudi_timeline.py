"""Failed writes, services and damage: what shows only in a Hudi table's files."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

from support import sample
from support.hudi_tables import (
    KEYED,
    LONG_MEMORY,
    NO_SERVICES,
    SHORT_MEMORY,
    create,
    each_layout,
    each_type,
    from_corpus,
)

COMPACT = "CALL system.run_compaction(table => '{t}');"
CLEAN = "CALL system.run_clean(table => '{t}', retain_commits => 1);"
FIRST = "INSERT INTO {t} VALUES (1, 1, 'a', 'n'), (2, 1, 'b', 's');"
ROWS = [(1, 1, "a", "n"), (2, 1, "b", "s")]
TOUCH = "UPDATE {t} SET ts = ts + 1 WHERE id = 2;"


def heartbeat(table, instant):
    return table.path / ".hoodie/.heartbeat" / instant


@each_layout
@each_type
def test_a_killed_write_is_invisible_and_the_next_writer_rolls_it_back(limno, kind, version):
    table = create(limno, kind, version)
    table.sql(FIRST)
    failed = table.die_writing("1, 99, 'lost', 'n'")
    assert table.data_files(f"*{failed}*")
    assert table.rows() == ROWS

    table.sql(TOUCH)

    assert len(table.instants("rollback")) == 1
    assert not table.timeline_files(f"{failed}*")
    assert not table.data_files(f"*{failed}*")
    assert not [*table.path.glob(".hoodie/.temp/*"), *table.path.glob(".hoodie/.heartbeat/*")]
    assert table.rows() == [ROWS[0], (2, 2, "b", "s")]


@each_layout
def test_a_late_rollback_finds_logs_in_an_older_slice_and_archiving_waits(limno, version):
    table = create(limno, "mor", version, KEYED | NO_SERVICES)
    table.sql(FIRST + "UPDATE {t} SET v = 'A' WHERE id = 1")
    failed = table.die_writing("1, 99, 'lost', 'n'")
    # Out of sight, as for a writer that does not wait for pending ones.
    hidden = {file: file.read_bytes() for file in table.timeline_files(f"{failed}*")}
    for file in hidden:
        file.unlink()
    table.sql(COMPACT)
    for file, content in hidden.items():
        file.write_bytes(content)
    heartbeat(table, failed).write_text("")  # a live Java writer's
    table.set(SHORT_MEMORY | {"hoodie.archive.automatic": "true"})
    table.sql(TOUCH * 5)
    assert table.instants(state="inflight") == [failed]
    assert table.timeline_files(f"{table.instants('deltacommit')[1]}*")

    heartbeat(table, failed).unlink()
    table.sql(TOUCH * 2)

    assert not table.timeline_files(f"{table.instants('commit')[0]}*")
    assert table.rows() == [(1, 1, "A", "n"), (2, 8, "b", "s")]
    before_compaction = table.instants("deltacommit")[1]
    assert table.rows(f"SELECT v FROM {{t}} VERSION AS OF {before_compaction} ORDER BY id") == [
        ("A",),
        ("b",),
    ]


def test_changes_stop_before_a_write_that_may_yet_complete(limno):
    table = create(limno, "mor", 9, KEYED | NO_SERVICES)
    table.sql(FIRST)
    running = table.die_writing("1, 99, 'late', 'n'")
    heartbeat(table, running).write_text("")  # a live Java writer's
    table.sql("INSERT INTO {t} VALUES (3, 1, 'c', 'w')")
    changes = "SELECT id FROM table_changes('{t}', 0) ORDER BY id"
    assert table.rows(changes) == [(1,), (2,)]

    heartbeat(table, running).unlink()
    assert table.rows(changes) == [(1,), (2,), (3,)]


@each_layout
def test_a_replace_is_archived_only_once_it_has_been_cleaned(limno, version):
    table = create(
        limno, "cow", version, KEYED | SHORT_MEMORY | {"hoodie.clean.automatic": "false"}
    )
    table.sql(FIRST + "INSERT OVERWRITE {t} SELECT * FROM {t};" + TOUCH * 6)
    [replace] = table.instants("replacecommit")
    assert table.timeline_files(f"{replace}*")

    table.sql(CLEAN + TOUCH)

    assert not table.timeline_files(f"{replace}*")
    assert table.rows() == [ROWS[0], (2, 8, "b", "s")]
    assert "cleaning" in table.error(f"SELECT * FROM {{t}} VERSION AS OF {replace}")


@pytest.mark.parametrize(
    ("policy", "limit", "left"),
    [
        ("KEEP_LATEST_COMMITS", "hours_retained", 13),
        ("KEEP_LATEST_BY_HOURS", "retain_commits", 2),
        ("KEEP_LATEST_COMMITS", "file_versions_retained", 1),
    ],
)
def test_run_clean_keeps_what_its_argument_says(limno, policy, limit, left):
    table = create(limno, "cow", 9, KEYED | NO_SERVICES | {"hoodie.clean.policy": policy})
    table.sql(FIRST + TOUCH * 12)

    table.sql(f"CALL system.run_clean(table => '{{t}}', {limit} => 1)")

    assert len(list(table.path.glob("zone=s/*.parquet"))) == left


@each_layout
def test_an_age_protects_archived_commits_too(limno, version):
    manual = {"hoodie.clean.automatic": "false", "hoodie.table.timeline.timezone": "UTC"}
    table = create(limno, "cow", version, KEYED | SHORT_MEMORY | manual)
    table.sql(FIRST + TOUCH * 12)
    times = table.instants("commit")
    assert not table.timeline_files(f"{times[6]}*")
    expire = "CALL system.expire_snapshots(table => '{t}', older_than => TIMESTAMPTZ '%s');"

    table.sql("CALL system.run_clean(table => '{t}', hours_retained => 1);" + expire % "2000-01-01")
    assert table.rows(f"SELECT * FROM {{t}} VERSION AS OF {times[0]} ORDER BY id") == ROWS

    table.sql(expire % f"{datetime.strptime(times[5], '%Y%m%d%H%M%S%f')}+00")
    kept = sorted(file.stem.rpartition("_")[2] for file in table.path.glob("zone=s/*.parquet"))
    assert kept == times[5:]
    assert table.rows(f"SELECT max(ts) FROM {{t}} VERSION AS OF {times[5]}") == [(6,)]


@pytest.mark.parametrize(("versions", "last", "left"), [(50, 2, 13), (2, 5, 6), (8, 2, 8)])
def test_retain_last_only_adds_to_the_file_versions_that_are_kept(limno, versions, last, left):
    policy = {
        "hoodie.clean.policy": "KEEP_LATEST_FILE_VERSIONS",
        "hoodie.clean.fileversions.retained": versions,
    }
    table = create(limno, "cow", 9, KEYED | NO_SERVICES | policy)
    table.sql(FIRST + TOUCH * 12)

    table.sql(f"CALL system.expire_snapshots(table => '{{t}}', retain_last => {last})")

    assert len(list(table.path.glob("zone=s/*.parquet"))) == left


def test_a_replaced_table_keeps_its_retention_and_its_lock_unless_it_sets_others(limno):
    kept = LONG_MEMORY | {"hoodie.write.lock.wait_time_ms": "7"}
    table = create(limno, "cow", 9, KEYED | kept | {"other": "gone"})
    table.sql(FIRST + TOUCH * 12 + "CREATE OR REPLACE TABLE {t} AS SELECT 1 AS id")

    first = table.instants("commit")[0]
    assert table.rows(f"SELECT * FROM {{t}} VERSION AS OF {first} ORDER BY id") == ROWS
    shown = dict(table.rows("SHOW TBLPROPERTIES {t}"))
    assert kept.items() <= shown.items()
    assert "other" not in shown

    table.sql("""CREATE OR REPLACE TABLE {t}
        TBLPROPERTIES ('hoodie.cleaner.policy' = 'KEEP_LATEST_COMMITS') AS SELECT 2 AS id""")
    assert "cleaning" in table.error(f"SELECT * FROM {{t}} VERSION AS OF {first}")


def test_a_log_that_completed_after_a_compaction_began_counts_though_it_is_archived(limno):
    table = create(limno, "mor", 9, KEYED | NO_SERVICES)
    table.sql(FIRST + "UPDATE {t} SET ts = 2 WHERE id = 1; UPDATE {t} SET v = 'slow' WHERE id = 1")
    slow = table.instants("deltacommit")[-1]
    [completed] = table.timeline_files(f"{slow}_*")
    content = completed.read_bytes()
    completed.unlink()
    heartbeat(table, slow).write_text("")
    [(compaction, _)] = table.rows(COMPACT)
    completed.with_name(f"{slow}_{compaction}.deltacommit").write_bytes(content)

    table.set(SHORT_MEMORY | {"hoodie.archive.automatic": "true"})
    table.sql(TOUCH * 4 + CLEAN)

    assert not table.timeline_files(f"{slow}*")
    rows = [(1, 2, "slow", "n"), (2, 5, "b", "s")]
    assert table.rows() == rows
    assert (
        table.rows(COMPACT + "SELECT * FROM {t} VERSION AS OF 'read_optimized' ORDER BY id") == rows
    )


@each_layout
def test_an_unfinished_compaction_and_clean_are_finished(limno, version):
    table = create(limno, "mor", version, KEYED | NO_SERVICES)
    table.sql(FIRST + TOUCH)
    [(compaction, _)] = table.rows(COMPACT)
    for file in table.timeline_files(f"{compaction}*"):
        if file.suffix != ".requested":
            file.unlink()
    table.sql(TOUCH)
    assert table.rows() == [ROWS[0], (2, 3, "b", "s")]
    assert table.rows(COMPACT)[0] == (compaction, 1)

    table.sql(TOUCH)
    [(clean, deleted)] = table.rows(CLEAN)
    for file in table.timeline_files(f"{clean}*"):
        if file.suffix != ".requested":
            file.unlink()
    assert table.rows(CLEAN) == [(clean, deleted)]
    assert len(table.data_files()) == 3
    assert table.rows() == [ROWS[0], (2, 4, "b", "s")]


@each_layout
def test_a_damaged_or_missing_log_is_an_error(limno, version):
    table = create(limno, "mor", version)
    table.sql(FIRST + TOUCH)
    [log] = table.data_files("*.log.*")
    whole = log.read_bytes()
    for damaged in [whole[:-1], b"", b"x" + whole[1:]]:
        log.write_bytes(damaged)
        assert log.name in table.error("SELECT * FROM {t}")
    log.unlink()
    assert log.name in table.error("SELECT * FROM {t}")


@pytest.mark.parametrize(
    ("line", "reads", "words"),
    [
        ("hoodie.table.version=10", False, "version 10"),
        ("hoodie.compaction.payload.class=com.example.Mine", False, "com.example.Mine"),
        ("hoodie.record.merge.mode=CUSTOM", False, "custom mergers"),
        ("hoodie.record.merge.strategy.id=1234", False, "custom mergers"),
        ("hoodie.table.name=other", False, "checksum"),
        ("hoodie.table.metadata.partitions=files,expr_index_by_day", True, "index by_day"),
        ("hoodie.table.metadata.partitions.inflight=record_index", True, "being built"),
        ("hoodie.index.type=RECORD_INDEX", True, "CREATE INDEX"),
        ("hoodie.table.cdc.enabled=true", True, "hoodie.table.cdc.enabled"),
        ("hoodie.table.keygenerator.class=com.example.Keys", True, "com.example.Keys"),
        ("hoodie.write.lock.provider=com.example.Lock", True, "com.example.Lock"),
        ("hoodie.table.recordkey.fields=v", True, "would duplicate"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(limno, line, reads, words):
    table = create(limno, "mor")
    table.sql(FIRST)
    with (table.path / ".hoodie/hoodie.properties").open("a") as properties:
        properties.write(line + "\n")
    files = sorted(table.path.rglob("*"))

    assert words in table.error(TOUCH)
    assert table.rows() == ROWS if reads else words in table.error("SELECT * FROM {t}")
    assert sorted(table.path.rglob("*")) == files


def test_a_one_field_complex_key_is_spelled_as_the_tables_rows_spell_it(limno):
    table = create(limno, "cow")
    table.sql(FIRST)
    with (table.path / ".hoodie/hoodie.properties").open("a") as properties:
        properties.write(
            "hoodie.table.keygenerator.class=org.apache.hudi.keygen.ComplexKeyGenerator\n"
        )
    named = create(limno, "cow", partition="zone, v", name="named")
    named.sql(FIRST)

    upsert = """INSERT INTO {t} VALUES (1, 2, 'a', 'n');
        SELECT _hoodie_record_key, ts FROM {t} ORDER BY id"""
    assert table.rows(upsert) == [("1", 2), ("2", 1)]
    assert named.rows(upsert) == [("id:1", 2), ("id:2", 1)]


def test_only_a_dead_limnos_lock_is_reclaimed(limno):
    table = create(limno, "cow", 6, KEYED | {"hoodie.write.lock.wait_time_ms": 0})
    left = heartbeat(table, table.die_writing("1, 99, 'lost', 'n'")).read_bytes()
    lock = table.path / ".hoodie/lock"
    lock.write_bytes(b"")
    error = table.error(FIRST)
    assert str(lock) in error
    assert "was run" not in error

    lock.write_bytes(left)
    table.sql(FIRST)
    assert table.rows() == ROWS
    assert not lock.exists()


def test_files_that_cannot_match_are_not_opened(limno):
    sample_table = create(
        limno,
        "cow",
        6,
        {"hoodie.parquet.small.file.limit": 0},
        sample.COLUMN_LIST,
        "label, born",
        "s",
    )
    sample.insert_with_limno(limno, sample_table, file_per_row=True)
    sample.assert_filters_hold(limno, sample_table)

    table = create(limno, "cow", 6, KEYED | {"hoodie.parquet.small.file.limit": 0})
    table.sql(FIRST + "INSERT INTO {t} VALUES (0, 7, 'c', 'n'), (9, 7, 'd', 'n')")
    # A write checks one row of the last commit's.
    table.sql("INSERT INTO {t} VALUES (5, 1, 'e', 'w')")
    [(other_zone,), (other_keys,)] = table.rows(
        "SELECT _file FROM {t} WHERE id IN (2, 9) ORDER BY id"
    )
    # The pages go and the footer stays. Key 1 is in the second file's range, but not its filter.
    with Path(other_zone).open("r+b") as first, Path(other_keys).open("r+b") as second:
        first.truncate(4)
        second.write(b"PAR1" + b"\xff" * 600)
    assert table.rows("SELECT id FROM {t} WHERE zone = 'n' AND ts < 5") == [(1,)]
    table.sql("INSERT INTO {t} VALUES (1, 2, 'A', 'n')")
    assert table.rows("SELECT v FROM {t} WHERE zone = 'n' AND ts < 5") == [("A",)]


@each_layout
@each_type
def test_eight_writers_lose_nothing_and_duplicate_no_key(limno, kind, version):
    table = create(limno, kind, version, KEYED | LONG_MEMORY)

    def write(writer):
        rows = "({0}, {1}, 'own', 'n'), (-1, {0} * 10 + {1}, 'shared', 'n')"
        table.sql("".join(f"INSERT INTO {{t}} VALUES {rows.format(writer, n)};" for n in range(4)))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))

    assert table.rows() == [(-1, 73, "shared", "n")] + [(n, 3, "own", "n") for n in range(8)]
    assert not table.instants(state="inflight")
    assert not table.instants("rollback")


@each_type
def test_upserts_larger_than_memory(limno, kind):
    table = create(limno, kind, 9, KEYED | {"hoodie.parquet.max.file.size": 8_000_000})
    rows = "INSERT INTO {t} SELECT i, %d, repeat(md5(i::STRING), 8), i %% 2 FROM range(%s) r(i);"
    check = "SELECT ts, count(*), count(DISTINCT id) FROM {t} GROUP BY ts ORDER BY ts"
    script = rows % (1, "400000") + rows % (2, "0, 600000, 3") + COMPACT + check
    counts = table.sql(script, "--memory-limit", "100MB")[-1]
    assert [tuple(row.values()) for row in counts] == [(1, 266666, 266666), (2, 200000, 200000)]


@pytest.mark.parametrize(
    "name",
    [
        "cow_v6_complexkeygen_hivestyle",
        "cow_v6_timebasedkeygen_nonhivestyle",
        "mor_v6_nonpartitioned_rollback",
        "mor_v9_txns_complex_nometa",
    ],
)
def test_upserting_an_older_releases_rows_duplicates_none(limno, name):
    table = from_corpus(limno, name)
    rows = table.rows()

    table.sql("INSERT INTO {t} SELECT * FROM {t}")

    assert table.rows() == rows
    assert table.rows("SELECT count(DISTINCT _hoodie_commit_time) FROM {t}") == [(1,)]


@each_layout
@pytest.mark.parametrize("following", ["OPTIMIZE {t} FULL;", ""])
def test_a_killed_clustering_holds_up_no_one(limno, version, following):
    table = create(limno, "cow", version)
    table.sql("INSERT INTO {t} SELECT i, 0, md5(i::STRING), 'n' FROM range(30000) r(i)")
    failed = table.die_in(f"OPTIMIZE {table} ZORDER BY (id, v)")
    assert table.data_files(f"*{failed}*")

    table.sql(following + "UPDATE {t} SET ts = 1 WHERE id = 7")

    assert table.rows("SELECT count(*), sum(ts)::INT FROM {t}") == [(30000, 1)]
    assert len(table.instants("replacecommit")) == bool(following)
    assert not table.data_files(f"*{failed}*")
    assert not table.timeline_files(f"{failed}*")
