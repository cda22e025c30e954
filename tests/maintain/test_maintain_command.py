"""`limno maintain`, and `limno ingest --maintain`."""

import json
import signal
import subprocess

import pytest

from support.command import BINARY, TIMEOUT_SECONDS, quoted
from support.pyiceberg_catalog import open_catalog
from support.upkeep import Table, age, create, each_format, litter, with_history


def insert_one_by_one(table, count):
    table.sql("".join(f"INSERT INTO {{t}} VALUES ({i}, 0, 'n');" for i in range(count)))


def fragmented(limno, kind, name="t"):
    table = create(limno, kind, name)
    if kind == "hudi":
        table.sql("ALTER TABLE {t} SET TBLPROPERTIES ('hoodie.parquet.small.file.limit' = '0')")
    insert_one_by_one(table, 6)
    return table


def count_files(table):
    [(count,)] = table.rows("SELECT count(DISTINCT _file) FROM {t}")
    return count


@each_format
def test_it_says_why_does_it_and_then_has_nothing_to_do(limno, kind):
    table = fragmented(limno, kind)
    stray = litter(table.path / "stray.parquet")
    rows, files = table.rows(), table.files()

    planned = limno.run("maintain", table, "--dry-run").stdout
    assert "local.db.t: 6 small files can be joined\n  would rewrite 6 data files" in planned
    assert "would delete 1 file" in planned
    assert table.files() == files

    done = limno.run("maintain", table).stdout
    assert "6 small files can be joined\n  rewrote 6 data files" in done
    assert (count_files(table), table.rows(), stray.exists()) == (1, rows, False)
    # A reader may still be at the version before.
    assert files - table.files() == {stray} or kind == "hudi"

    files = table.files()
    assert limno.run("maintain", table).stdout == "local.db.t: nothing to do\n"
    assert table.files() == files


@each_format
def test_the_sql_of_a_dry_run_does_the_same(limno, kind):
    table = fragmented(limno, kind)
    litter(table.path / "stray.parquet")
    lines = limno.run("maintain", table, "--dry-run").stdout.splitlines()
    limno.sql("".join(line for line in lines if line.endswith(";")))
    assert "nothing to do" in limno.run("maintain", table).stdout


def test_it_converts_equality_deletes_and_drops_dead_rows(limno, tmp_path):
    table = create(limno, "iceberg", partition=None)
    table.sql("INSERT INTO {t} SELECT i, 0, 'n' FROM range(10) r(i)")
    (tmp_path / "new.csv").write_text("id,n,zone\n1,1,n\n2,1,n\n3,1,n\n4,1,n\n")
    limno.run("ingest", table, tmp_path / "new.csv", "--key", "id", "--deletes", "equality")

    done = limno.run("maintain", table).stdout

    assert done.index("equality delete") < done.index("rows are dead")
    assert table.rows("SELECT count(*) FROM {t}.delete_files") == [(0,)]
    rows = open_catalog(limno.warehouse).load_table("db.t").scan().to_arrow()
    assert (rows.num_rows, sum(rows["n"].to_pylist())) == (10, 4)


def test_it_expires_by_the_tables_retention_unless_its_files_are_shared(limno):
    table = with_history(limno, "iceberg")
    table.sql("""ALTER TABLE {t} SET TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = '0',
        'gc.enabled' = 'false')""")
    assert "expired" not in limno.run("maintain", table).stdout
    table.sql("ALTER TABLE {t} UNSET TBLPROPERTIES ('gc.enabled')")
    assert "expired" in limno.run("maintain", table).stdout
    assert table.rows("SELECT count(*) FROM {t}.snapshots") == [(1,)]


def test_one_tables_failure_stops_no_other(limno):
    broken, sound = fragmented(limno, "iceberg", "a"), fragmented(limno, "delta", "b")
    limno.sql("CREATE TABLE db.inner.`it's` AS SELECT 1 AS id; CREATE TABLE other.t (id INT)")
    for manifest in broken.path.glob("metadata/*.avro"):
        manifest.write_text("damaged")

    done = limno.run("maintain", "missing", "db", "db.b", status=1)

    assert count_files(sound) == 1
    assert done.stdout.count("local.db.b:") == 1
    assert "local.db.inner.`it's`: nothing to do" in done.stdout
    assert "other" not in done.stdout
    for words in ("missing", "local.db.a", "2 tables could not be maintained"):
        assert words in done.stderr
    assert "local.other.t: nothing" in limno.run("maintain", "local", status=1).stdout
    limno.run("maintain", status=2)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_watching_finds_new_work_and_new_tables_until_a_signal(limno, stop):
    create(limno, "iceberg")
    with subprocess.Popen(
        [BINARY, "maintain", "db", "--watch"],
        cwd=limno.directory,
        env=limno.environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as watcher:
        try:
            assert "local.db.t: nothing to do" in watcher.stdout.readline()
            table = fragmented(limno, "delta", "later")
            assert any("rewrote" in line for line in watcher.stdout)
            watcher.send_signal(stop)
            assert watcher.wait(TIMEOUT_SECONDS) == 0
        finally:
            watcher.kill()
    assert count_files(table) <= 2


def stream(limno, tmp_path, first, commits, *flags):
    """Ingests two rows a commit, one new and one changed, and returns the file."""
    source = tmp_path / f"{first}.csv"
    rows = (f"{i},0\n{i // 2},{i}\n" for i in range(first, first + commits))
    source.write_text("id,n\n" + "".join(rows))
    done = limno.run("ingest", "db.t", source, "--key", "id", "--batch-rows", 2, *flags)
    assert "failed" not in done.stderr
    return source


def assert_streamed(table, commits):
    expected = dict.fromkeys(range(commits), 0) | {i // 2: i for i in range(commits)}
    assert table.rows() == sorted(expected.items())


SHORT_RETENTION = {
    "iceberg": {
        "history.expire.max-snapshot-age-ms": 0,
        "history.expire.min-snapshots-to-keep": 10,
        "write.metadata.previous-versions-max": 10,
    },
    "delta": {"delta.deletedFileRetentionDuration": "interval 0 seconds"},
    "hudi": {},
}


@pytest.mark.parametrize(
    ("using", "deletes"),
    [("iceberg", "position"), ("iceberg", "equality"), ("delta", "position"), ("hudi", "position")],
)
def test_a_maintained_stream_leaves_no_more_files_as_it_goes_on(limno, tmp_path, using, deletes):
    table, flags = Table(limno), ("--using", using, "--deletes", deletes, "--maintain")
    oldest = stream(limno, tmp_path, 0, 1, *flags)
    for key, value in SHORT_RETENTION[using].items():
        table.sql(f"ALTER TABLE {{t}} SET TBLPROPERTIES ({quoted(key)} = {quoted(value)})")

    def count_stored():
        return sum("_delta_log" not in file.parts for file in table.files())

    stream(limno, tmp_path, 1, 151, *flags)
    early = count_stored()
    stream(limno, tmp_path, 152, 151, *flags)

    assert count_stored() <= early + 40
    assert count_files(table) <= 12
    # Its commit expired long ago.
    assert "already applied" in limno.run("ingest", table, oldest, "--key", "id").stderr
    assert_streamed(table, 303)


def test_a_stream_keeps_a_hundred_snapshots_and_for_an_hour_the_files_of_others(limno, tmp_path):
    table = Table(limno)
    stream(limno, tmp_path, 0, 3)
    first_metadata = max(table.path.glob("metadata/*.json"))
    in_use = {file for file in table.files() if file.suffix != ".json"}

    stream(limno, tmp_path, 3, 151, "--maintain")

    assert table.rows("SELECT count(*) FROM {t}.snapshots") == [(100,)]
    assert not first_metadata.exists()
    assert len(list(table.path.glob("metadata/*.json"))) <= 101
    table.age()
    table.sql("CALL system.remove_orphan_files('{t}')")
    assert in_use <= table.files()

    lists = sorted(table.path.glob("_limno/expired/*"))
    millis, name = lists[0].name.split("-", 1)
    lists[0].rename(lists[0].with_name(f"{int(millis) - 3_600_000}-{name}"))
    assert "deleted" in limno.run("maintain", table).stdout
    assert not in_use & table.files()
    assert_streamed(table, 154)

    table.sql("DROP TABLE {t} PURGE")
    assert [file for file in table.files() if file.suffix != ".json"] == []


@pytest.mark.parametrize(
    ("key", "value"), [("policy", "KEEP_LATEST_BY_HOURS"), ("commits.retained", 200)]
)
def test_a_hudi_stream_forgets_no_archived_commit_that_the_table_retains(
    limno, tmp_path, key, value
):
    table = Table(limno)
    stream(limno, tmp_path, 0, 130, "--using", "hudi")
    table.sql(f"ALTER TABLE {{t}} SET TBLPROPERTIES ('hoodie.clean.{key}' = '{value}')")
    versions = table.rows("SELECT version FROM {t}.history")

    stream(limno, tmp_path, 130, 1, "--maintain")

    assert set(versions) < set(table.rows("SELECT version FROM {t}.history"))


def test_a_delta_stream_keeps_the_files_of_a_log_that_is_kept_for_longer(limno, tmp_path):
    table, flags = Table(limno), ("--using", "delta", "--maintain")
    stream(limno, tmp_path, 0, 3, *flags)
    table.sql(
        "ALTER TABLE {t} SET TBLPROPERTIES ('delta.logRetentionDuration' = 'interval 9 days')"
    )
    first = table.files()
    stream(limno, tmp_path, 3, 120, *flags)
    age(*table.files(), days=0.1)

    stream(limno, tmp_path, 123, 1, *flags)

    assert first <= table.files()


def test_a_delta_stream_sheds_tombstones_at_once_and_files_after_an_hour(limno, tmp_path):
    table, flags = Table(limno), ("--using", "delta", "--maintain")
    stream(limno, tmp_path, 0, 3, *flags)
    first = table.files()
    stream(limno, tmp_path, 3, 301, *flags)

    hint = json.loads((table.path / "_delta_log/_last_checkpoint").read_text())
    log = "".join(commit.read_text() for commit in table.path.glob("_delta_log/*.json"))
    assert hint["size"] < log.count('{"remove"') * 0.6
    assert first <= table.files()

    age(*table.files(), days=0.1)
    stream(limno, tmp_path, 304, 1, *flags)

    assert not first & table.files()
    assert 100 <= len(list(table.path.glob("_delta_log/*.json"))) <= 115
    assert_streamed(table, 305)


def test_a_step_that_fails_does_not_stop_a_stream(limno, tmp_path):
    table = Table(limno)
    stream(limno, tmp_path, 0, 1)
    table.sql("ALTER TABLE {t} SET TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = 'soon')")
    (tmp_path / "more.csv").write_text("id,n\n1,0\n2,0\n")
    done = limno.run("ingest", table, tmp_path / "more.csv", "--batch-rows", 1, "--maintain")
    assert "maintenance failed" in done.stderr
    assert len(table.rows()) == 3
