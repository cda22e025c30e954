"""limno.spark on a local cluster and MinIO, and `limno maintain --spark`."""

import json
import re
from contextlib import contextmanager

import pytest

import limno as api
from limno.spark import _tasks
from support import sample
from support.command import CHECKOUT, Limno, by_path
from support.jobs import create, inserts, read_with_peer, tuples
from support.rows import assert_same_rows
from support.spark_cluster import JAVA_OPTIONS, Unlucky, spark_variables

pytestmark = pytest.mark.filterwarnings("ignore:distutils Version classes")


def peer_rows(minio, using, path):
    if using == "iceberg":
        versions = [url for url in minio.objects(path) if url.endswith(".metadata.json")]
        path = max(versions, key=lambda url: (len(url), url))
    return tuples(read_with_peer(using, path, minio))


def numbers(spark, count):
    columns = ["id", "1L AS ts", "concat('z', id % 2) AS zone"]
    return spark.range(count, numPartitions=3).selectExpr(*columns)


def delete_by_key(limno, path, ids):
    (limno.directory / "gone.csv").write_text("op,id\n" + "".join(f"d,{n}\n" for n in ids))
    flags = ["--key", "id", "--op-column", "op", "--deletes", "equality"]
    limno.run("ingest", path, "gone.csv", *flags)


@contextmanager
def losing_an_attempt(spark, note, is_killed):
    """Checks that the attempt had written files, and that its executor was lost or not."""
    store = spark.sparkContext._jsc.sc().statusStore()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_tasks, "_executor", Unlucky(note, is_killed))
        before = store.executorList(False).size() - store.executorList(True).size()
        yield
    assert b".parquet" in note.read_bytes()
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty(600_000)
    assert store.executorList(False).size() - store.executorList(True).size() == before + is_killed


@pytest.mark.parametrize(
    ("layout", "killed_in"), [("iceberg-3", "rewrite"), ("delta", "write"), ("hudi-6", "write")]
)
def test_a_lost_attempt_doubles_no_row(spark, lake, limno, minio, path, layout, killed_in):
    using = layout.partition("-")[0]
    table = by_path(path, using)
    create(limno, layout, table)
    commits = f"SELECT count(*) FROM {table}.history"
    before = limno.value(commits)
    frame = numbers(spark, 3000)
    if using == "hudi":
        frame = frame.union(frame.selectExpr("id", "0L", "zone").where("id % 3 = 0"))

    with losing_an_attempt(spark, limno.directory / "write", killed_in == "write"):
        assert lake.write(frame, path) == 3000

    assert limno.value(commits) == before + 1
    assert peer_rows(minio, using, path) == [(n, 1, f"z{n % 2}") for n in range(3000)]

    limno.sql(f"DELETE FROM {table} WHERE id % 7 = 0; UPDATE {table} SET ts = 2 WHERE id % 5 = 0")
    rows = [(n, 1 if n % 5 else 2, f"z{n % 2}") for n in range(3000) if n % 7]
    assert sorted(map(tuple, lake.read(path).collect())) == rows

    with losing_an_attempt(spark, limno.directory / "rewrite", killed_in == "rewrite"):
        counts = lake.rewrite_data_files(path, sort_order="zorder(id, ts)")

    assert counts["added_data_files_count"] == 2
    assert limno.value(commits) == before + 4
    assert limno.rows(f"FROM {table} ORDER BY id") == peer_rows(minio, using, path) == rows


@pytest.mark.parametrize("layout", ["iceberg-2", "hudi-keyless"])
def test_a_job_that_fails_commits_nothing(spark, lake, limno, minio, path, layout):
    using = layout.partition("-")[0]
    table = by_path(path, using)
    create(limno, layout, table, columns="id BIGINT, ts BIGINT NOT NULL, zone STRING")
    limno.sql(inserts(table, 1))
    frame = numbers(spark, 30).selectExpr("id", "nullif(id, 29) AS ts", "zone")

    with pytest.raises(api.InvalidError, match=r"\bts\b"):
        lake.write(frame, path, mode="overwrite")

    rows = [(n, 1, f"z{n % 2}") for n in range(10)]
    assert limno.rows(f"FROM {table} ORDER BY id") == peer_rows(minio, using, path) == rows


@pytest.mark.parametrize("layout", ["delta", "hudi-6"])
def test_a_frame_without_rows_must_still_fit(spark, lake, limno, layout):
    create(limno, layout)
    limno.sql(inserts("db.t", 1))
    nothing = numbers(spark, 0)

    with pytest.raises(api.NotFoundError, match='no column "stray"'):
        lake.write(nothing.withColumnRenamed("ts", "stray"), "db.t", mode="overwrite")
    assert lake.write(nothing, "db.t") == 0
    assert limno.value("SELECT count(*) FROM db.t") == 10

    assert lake.write(nothing, "db.t", mode="overwrite") == 0
    assert limno.rows("FROM db.t") == []


def test_every_type_passes_through_a_frame(lake, limno):
    more = 'u UUID, t TIME, "a.b" INT'
    limno.sql(f"CREATE TABLE db.source ({sample.COLUMN_LIST})")
    sample.insert_with_limno(limno, "db.source")
    limno.sql(f"""
        ALTER TABLE db.source ADD COLUMNS ({more});
        UPDATE db.source SET u = uuid(), t = '01:02:03.000004', "a.b" = 5 WHERE id < 2;
        CREATE TABLE db.copy ({sample.COLUMN_LIST}, {more})""")

    frame = lake.read("db.source")
    # The shuffle makes Spark decode each value, and leaves some partitions empty.
    assert lake.write(frame.repartition(3, "flag"), "db.copy") == 7

    assert_same_rows(limno.scan("db.copy"), limno.scan("db.source"))
    types = dict(frame.dtypes)
    assert [types[name] for name in ("moment", "clock", "u", "t")] == [
        "timestamp",
        "timestamp_ntz",
        "string",
        "bigint",
    ]
    nothing = lake.read("db.copy", where="id > ?", parameters=[99])
    assert (nothing.count(), lake.write(nothing, "db.copy")) == (0, 0)


def test_equality_deletes_are_converted(lake, limno, minio, path):
    create(limno, "iceberg-2", by_path(path))
    limno.sql(inserts(by_path(path), 3))
    delete_by_key(limno, path, range(0, 30, 3))

    assert lake.convert_equality_deletes(path)["added_delete_files_count"] == 6

    assert peer_rows(minio, "iceberg", path) == [(n, 1, f"z{n % 2}") for n in range(30) if n % 3]


@pytest.mark.usefixtures("spark")
def test_the_manuals_example_runs(limno, path, monkeypatch):
    bucket = path.rpartition("/")[0]
    events, visits = by_path(f"{bucket}/events"), by_path(f"{bucket}/visits", "delta")
    limno.sql(f"""
        CREATE TABLE {events} AS SELECT DATE '2025-12-31' + (i > 0)::INT AS day, 'home' AS page,
            i AS customer FROM range(4) r(i);
        CREATE TABLE {visits} (day DATE, page STRING, count BIGINT) PARTITIONED BY (day)""")
    example = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/spark.md").read_text(), re.DOTALL)
    monkeypatch.chdir(limno.directory)
    exec(example[1].replace("s3://lake", bucket), {})

    assert limno.rows(f"FROM {visits}") == [("2026-01-01", "home", 3)]
    assert limno.value(f"SELECT count(*) FROM {events}") == 4


def test_no_message_holds_a_setting(limno, minio, path):
    create(limno, "delta", by_path(path, "delta"))
    limno.sql(inserts(by_path(path, "delta"), 1))
    driver = api._native.JobDriver(str(limno.warehouse), str(limno.directory / "limno.toml"), None)

    job, tasks, _ = driver.plan_read(path, [], "", "")

    sent = b"".join([job, *tasks])
    assert path.encode() in sent
    assert not [text for text in (minio.secret, minio.key, minio.endpoint) if text.encode() in sent]


def test_maintain_runs_its_rewrites_in_one_application(limno, minio, path, tmp_path):
    events = tmp_path / "events"
    events.mkdir()
    (tmp_path / "spark-defaults.conf").write_text(f"""
        spark.ui.enabled false
        spark.driver.extraJavaOptions {JAVA_OPTIONS}
        spark.eventLog.enabled true
        spark.eventLog.dir {events}""")
    limno = Limno(limno.directory, spark_variables(tmp_path) | {"SPARK_CONF_DIR": str(tmp_path)})
    create(limno, "iceberg-2", by_path(path))
    limno.sql(inserts(by_path(path), 5))
    delete_by_key(limno, path, [7])

    output = limno.run("maintain", path, "--spark", "local[2]").stdout

    assert re.search(r"replaced 1 delete file.*rewrote 10 data files", output, re.DOTALL)
    assert peer_rows(minio, "iceberg", path) == [(n, 1, f"z{n % 2}") for n in range(50) if n != 7]
    [log] = events.glob("local-*[0-9]")
    kinds = [json.loads(line)["Event"] for line in log.read_text().splitlines()]
    assert (kinds.count("SparkListenerJobEnd"), kinds.count("SparkListenerTaskEnd")) == (2, 3)
