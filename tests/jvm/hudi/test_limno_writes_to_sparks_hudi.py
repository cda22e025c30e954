"""limno reads what only Hudi itself writes, and carries on from there."""

import json

import pytest

from support.hudi_tables import COLUMNS, Table, each_layout, each_version


@pytest.fixture
def table(limno):
    return Table(limno, limno.directory / "t")


def mor_options(version):
    return {
        "hoodie.datasource.write.table.type": "MERGE_ON_READ",
        "hoodie.datasource.write.recordkey.field": "id",
        "hoodie.datasource.write.precombine.field": "ts",
        "hoodie.datasource.write.partitionpath.field": "zone",
        "hoodie.write.record.merge.mode": "EVENT_TIME_ORDERING",
        "hoodie.write.table.version": version,
        "hoodie.write.auto.upgrade": "false",
        "hoodie.metadata.enable": "false",
        "hoodie.compact.inline": "false",
    }


@each_version
def test_parquet_blocks_ordered_deletes_and_a_pending_compaction(spark, table, version):
    def upsert(rows, options):
        columns = f"{COLUMNS}, _hoodie_is_deleted BOOLEAN"
        values = ", ".join(f"({key}, {ts}, '{v}', 'n', {v == 'gone'})" for key, ts, v in rows)
        spark.write(table, values, mor_options(version) | options, columns)

    def assert_both_read(rows):
        assert table.rows("SELECT id, ts, v FROM {t} ORDER BY id") == rows
        assert spark.rows(table, columns=("id", "ts", "v")) == rows

    upsert([(1, 10, "a"), (2, 50, "b"), (3, 50, "c"), (5, 50, "e")], {})
    upsert(
        [(1, 30, "A"), (2, 40, "gone"), (3, 60, "gone"), (5, 20, "late")],
        {
            "hoodie.logfile.data.block.format": "parquet",
            "hoodie.compact.schedule.inline": "true",
            "hoodie.compact.inline.max.delta.commits": 1,
        },
    )
    assert_both_read([(1, 30, "A"), (2, 50, "b"), (5, 50, "e")])
    [planned] = table.instants("compaction", "requested")

    table.sql("INSERT INTO {t} VALUES (1, 31, 'limno', 'n', false), (4, 0, 'd', 'n', false)")
    if version == 9:
        assert table.rows("CALL system.run_compaction(table => '{t}')")[0] == (planned, 1)
    else:
        table.set({"hoodie.metadata.enable": "false"})
        spark.sql(table, "CALL run_compaction(op => 'run', table => 't')")
    assert table.instants("commit")[0] == planned
    # In version 6, Spark overlooks a log from during a compaction, even its own, until a commit.
    table.sql("DELETE FROM {t} WHERE id = 4")
    assert_both_read([(1, 31, "limno"), (2, 50, "b"), (5, 50, "e")])


def test_partial_updates_are_completed_from_older_records(spark, table):
    def merge(source, assignments):
        return (
            f"MERGE INTO t USING ({source}) s ON t.id = s.id "
            f"WHEN MATCHED THEN UPDATE SET ts = s.ts, {assignments}"
        )

    spark.sql(
        table,
        f"""CREATE TABLE t (id INT, ts INT, a STRING, b STRING) USING hudi LOCATION '{table.path}'
            TBLPROPERTIES (type = 'mor', primaryKey = 'id', preCombineField = 'ts',
                           hoodie.metadata.enable = 'false')""",
        "INSERT INTO t VALUES (1, 10, 'a1', 'b1'), (2, 10, 'a2', 'b2'), (3, 10, 'a3', 'b3')",
        merge("SELECT * FROM VALUES (1, 30), (2, 20) v(id, ts)", "a = 'A'"),
        merge("SELECT * FROM VALUES (1, 40), (3, 20) v(id, ts)", "b = NULL"),
    )
    assert not any(b'"name":"a"' in log.read_bytes() for log in table.data_files("*.log.*")[-1:])
    columns = ("id", "ts", "a", "b")
    rows = [(1, 40, "A", None), (2, 20, "A", "b2"), (3, 20, "a3", None)]
    assert table.rows() == spark.rows(table, columns=columns) == rows
    assert table.rows("SELECT id FROM {t} WHERE a = 'a3' AND ts = 20") == [(3,)]

    table.sql("UPDATE {t} SET ts = 41 WHERE id = 1; CALL system.run_compaction(table => '{t}')")
    assert spark.rows(table, columns=columns) == [(1, 41, "A", None), *rows[1:]]


@each_layout
def test_a_bucket_index_with_an_archived_timeline(spark, table, version):
    buckets = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 3}
    options = mor_options(version) | buckets
    options |= {
        "hoodie.datasource.write.table.type": "COPY_ON_WRITE",
        "hoodie.clean.automatic": "false",
        "hoodie.clean.commits.retained": 1,
        "hoodie.keep.min.commits": 2,
        "hoodie.keep.max.commits": 3,
    }
    spark.write(table, ", ".join(f"({key}, 0, 'a', 'n')" for key in range(8)), options)
    for step in range(1, 4):
        spark.write(table, f"(0, {step}, 'a', 'n')", options)
    first, second, *_ = table.instants("commit")
    assert not table.timeline_files(f"{second}*")
    for instant, step in [(first, 0), (second, 1)]:
        assert table.rows(f"SELECT count(*), max(ts) FROM {{t}} VERSION AS OF {instant}") == [
            (8, step)
        ]

    upsert = "INSERT INTO {t} SELECT i, 5, 'limno', 'n' FROM range(4, 12) r(i)"
    assert "hoodie.bucket.index.num.buckets" in table.error(upsert)
    table.set(buckets | {"hoodie.bucket.index.num.buckets": 4})
    assert "does not fit a bucket index of 4" in table.error(upsert)
    table.set(buckets)
    table.sql(upsert)
    spark.write(table, ", ".join(f"({key}, 6, 'spark', 'n')" for key in range(8, 12)), options)
    counts = table.rows("SELECT v, count(*) FROM {t} GROUP BY v ORDER BY v")
    assert counts == [("a", 4), ("limno", 4), ("spark", 4)]


def test_keys_keep_their_spelling(spark, table):
    options = mor_options(8) | {
        "hoodie.datasource.write.partitionpath.field": "zone,v",
        "hoodie.write.complex.keygen.new.encoding": "true",
        "hoodie.write.complex.keygen.validation.enable": "false",
    }
    spark.write(table, "(8, 1, 'a', 'n'), (9, 1, 'a', 'n')", options)
    table.sql("INSERT INTO {t} VALUES (8, 2, 'a', 'n')")

    assert table.rows("SELECT _hoodie_record_key, ts FROM {t} ORDER BY ALL") == [("8", 2), ("9", 1)]


def test_changes_are_those_of_sparks_change_data_capture(spark, table):
    options = mor_options(9) | {"hoodie.table.cdc.enabled": "true"}
    options["hoodie.datasource.write.table.type"] = "COPY_ON_WRITE"
    spark.write(table, "(1, 1, 'a', 'n'), (2, 1, 'b', 'n'), (3, 1, 'c', 's')", options)
    spark.write(table, "(1, 2, 'A', 'n'), (4, 1, 'd', 'n')", options)
    spark.write(table, "(2, 9, '', 'n')", options | {"hoodie.datasource.write.operation": "delete"})

    query = {
        "hoodie.datasource.query.type": "incremental",
        "hoodie.datasource.query.incremental.format": "cdc",
        "hoodie.datasource.read.begin.instanttime": "0",
    }
    types = {
        "i": {"after": "insert"},
        "u": {"before": "update_preimage", "after": "update_postimage"},
        "d": {"before": "delete"},
    }
    theirs = [
        (int(change["ts_ms"]), name, json.loads(change[image])["v"])
        for change in spark.frame(table, query).collect()
        for image, name in types[change["op"]].items()
    ]
    ours = table.rows(f"SELECT _commit_version, _change_type, v FROM table_changes('{table}', 0)")
    assert len(theirs) == 7
    assert sorted(ours) == sorted(theirs)
