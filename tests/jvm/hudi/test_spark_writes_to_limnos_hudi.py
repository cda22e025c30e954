"""Hudi itself reads limno's tables and carries on writing to them, and limno follows."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import sample
from support.command import quoted
from support.hudi_tables import (
    KEYED,
    LONG_MEMORY,
    SHORT_MEMORY,
    create,
    each_layout,
    each_type,
    each_version,
)
from support.rows import assert_same_rows

BLOOM = {"hoodie.index.type": "BLOOM"}
COMPACT_AFTER = "hoodie.compact.inline.max.delta.commits"
UPKEEP = {
    "hoodie.compact.inline": "true",
    COMPACT_AFTER: 1,
    "hoodie.clean.automatic": "true",
    "hoodie.archive.automatic": "true",
    # Nothing is archived that the metadata table has not compacted.
    "hoodie.metadata.compact.max.delta.commits": 1,
    **SHORT_MEMORY,
}


@each_version
@each_type
def test_spark_upserts_rolls_back_compacts_cleans_and_archives(limno, spark, kind, version):
    table = create(limno, kind, version, KEYED)
    table.sql("""
        INSERT INTO {t} VALUES (1, 1, 'a', 'n'), (2, 1, 'b', 'n'), (3, 1, 'c', 's/é'),
          (4, 1, 'd', 'n');
        INSERT INTO {t} VALUES (1, 5, 'A', 'n'), (2, 0, 'late', 'n'), (5, 1, 'e', 's/é');
        DELETE FROM {t} WHERE id = 4;
        UPDATE {t} SET v = 'C' WHERE id = 3""")
    failed = table.die_writing("1, 99, 'lost', 'n'")
    rows = [(1, 5, "A", "n"), (2, 1, "b", "n"), (3, 1, "C", "s/é"), (5, 1, "e", "s/é")]
    assert spark.rows(table) == rows

    options = BLOOM | UPKEEP | {"hoodie.compact.inline": kind == "mor"}
    spark.write(table, "(1, 4, 'late', 'n'), (3, 2, 'S', 's/é'), (6, 1, 'f', 'n')", options)

    rows = [*rows[:2], (3, 2, "S", "s/é"), rows[3], (6, 1, "f", "n")]
    assert table.rows() == rows
    assert table.instants("rollback")
    assert table.instants("clean")
    assert not table.instants(state="inflight")
    assert not table.data_files(f"*{failed}*")
    assert table.rows("SELECT bool_or(archived) FROM {t}.timeline") == [(True,)]
    assert table.rows("SELECT * FROM {t} VERSION AS OF 'read_optimized' ORDER BY ALL") == rows
    assert table.rows("SELECT tableVersion FROM {t}.detail") == [(version,)]

    table.sql("INSERT INTO {t} VALUES (6, 2, 'F', 'n'), (3, 3, 'L', 's/é'), (4, 0, 'back', 'n')")
    rows = [*rows[:2], (3, 3, "L", "s/é"), (4, 0, "back", "n"), rows[3], (6, 2, "F", "n")]
    assert spark.rows(table) == rows


@each_layout
def test_spark_accepts_limnos_upkeep(limno, spark, version):
    table = create(limno, "mor", version, KEYED | UPKEEP | {COMPACT_AFTER: 3})
    table.sql("""
        INSERT INTO {t} VALUES (1, 0, 'a', 'n'), (2, 0, 'b', 's'), (3, 0, 'c', 'w');
        INSERT OVERWRITE {t} PARTITION (zone = 's') VALUES (4, 0, 'd')""")
    table.die_writing("1, 99, 'lost', 'n'")
    table.sql("UPDATE {t} SET ts = ts + 1 WHERE id < 4;" * 7 + "DELETE FROM {t} WHERE id = 3")
    archived = table.rows("SELECT instant, action FROM {t}.timeline WHERE archived")
    assert {"deltacommit", "replacecommit", "rollback", "commit"} <= {did for _, did in archived}
    assert spark.rows(table) == [(1, 7, "a", "n"), (4, 0, "d", "s")]

    java = spark.session._jvm.org.apache.hudi
    configuration = spark.session._jsc.hadoopConfiguration()
    client = (
        java.common.table.HoodieTableMetaClient.builder()
        .setConf(java.hadoop.fs.HadoopFSUtils.getStorageConf(configuration))
        .setBasePath(str(table.path))
        .build()
    )
    seen = client.getArchivedTimeline().filterCompletedInstants().getInstants()
    assert {time for time, did in archived if did != "rollback"} <= {
        instant.requestedTime() for instant in seen
    }

    spark.write(table, "(1, 8, 'A', 'n'), (3, 0, 'again', 'w')")
    assert table.rows() == [(1, 8, "A", "n"), (3, 0, "again", "w"), (4, 0, "d", "s")]


def test_every_type_survives_both_writers_base_files_and_logs(limno, spark):
    table = create(limno, "mor", 6, {"primaryKey": "id"}, sample.COLUMN_LIST, partition=None)
    sample.insert_with_limno(limno, table)
    table.sql("UPDATE {t} SET id = id WHERE id % 2 = 0")
    assert_same_rows(spark.arrow(table).cast(sample.ROWS.schema), sample.ROWS)

    rows = spark.session.read.parquet(str(sample.write_parquet(limno.directory)))
    spark.write(table, rows.where("id % 3 = 0"))
    assert_same_rows(limno.scan(table.path), sample.ROWS)
    spark.write(table, rows.where("id = 1"), UPKEEP)
    assert table.instants("commit")
    assert_same_rows(limno.scan(table.path), sample.ROWS)


def test_spark_sql_follows_new_and_wider_columns_and_generated_keys(limno, spark):
    table = create(limno, "cow", 9, {}, "id INT, f FLOAT, d DECIMAL(4, 2)", partition=None)
    table.sql("""
        INSERT INTO {t} VALUES (1, 0.5, 1.25), (1, 0.5, 1.25), (2, 1.5, -1.28);
        ALTER TABLE {t} ADD COLUMN note STRING;
        ALTER TABLE {t} ALTER COLUMN id TYPE BIGINT;
        ALTER TABLE {t} ALTER COLUMN f TYPE DOUBLE;
        ALTER TABLE {t} ALTER COLUMN d TYPE DECIMAL(30, 2)""")

    seen = spark.sql(
        table,
        "UPDATE t SET note = 'spark', id = 5000000000 WHERE id = 2",
        "SELECT id, f, CAST(d AS STRING), note FROM t ORDER BY id",
    )

    rows = [(1, 0.5, "1.25", None), (1, 0.5, "1.25", None), (5000000000, 1.5, "-1.28", "spark")]
    assert [tuple(row) for row in seen] == rows
    assert table.rows("SELECT id, f, d::STRING, note FROM {t} ORDER BY id") == rows


def test_ordered_deletes_savepoints_restores_and_replacements(limno, spark):
    table = create(limno, "mor", 9)
    assert spark.rows(table) == []
    table.sql("INSERT INTO {t} VALUES (1, 50, 'a', 'n'), (2, 50, 'b', 'n')")
    deletes = "SELECT * FROM VALUES (1, 40L, 'n'), (2, 60L, 'n') v(id, ts, zone)"
    spark.sql(table, f"MERGE INTO t USING ({deletes}) s ON t.id = s.id WHEN MATCHED THEN DELETE")
    assert table.rows() == [(1, 50, "a", "n")]

    saved = table.instants("deltacommit")[-1]
    spark.sql(table, f"CALL create_savepoint(table => 't', commit_time => '{saved}')")
    table.sql("UPDATE {t} SET ts = ts + 1; CALL system.run_compaction(table => '{t}');" * 3)
    assert table.rows("CALL system.run_clean(table => '{t}', retain_commits => 1)")
    table.sql(f"CALL system.rollback_to_snapshot('{{t}}', {saved})")
    assert spark.rows(table) == [(1, 50, "a", "n")]

    table.sql("""
        CREATE OR REPLACE TABLE {t} USING hudi AS SELECT * FROM {t};
        CREATE OR REPLACE TABLE {t} USING hudi PARTITIONED BY (v) TBLPROPERTIES (primaryKey = 'id')
          AS SELECT * FROM {t}""")
    spark.write(table, "(1, 0, 'a', 'new')")
    assert table.rows() == spark.rows(table) == [(1, 0, "a", "new")]


def test_a_column_renamed_under_schema_on_read_is_refused(limno, spark):
    table = create(limno, "cow", 9)
    table.sql("INSERT INTO {t} VALUES (1, 1, 'a', 'n')")
    options = [
        "hoodie.schema.on.read.enable",
        "hoodie.datasource.write.schema.allow.auto.evolution.column.drop",
    ]
    try:
        spark.sql(
            table, *(f"SET {key}=true" for key in options), "ALTER TABLE t RENAME COLUMN v TO w"
        )
    finally:
        for key in options:
            spark.session.conf.unset(key)
    assert "schema-on-read" in table.error("SELECT * FROM {t}")


TIMESTAMP_KEYS = {
    "hoodie.table.keygenerator.class": "org.apache.hudi.keygen.TimestampBasedKeyGenerator",
    "hoodie.keygen.timebased.timestamp.type": "DATE_STRING",
    "hoodie.keygen.timebased.input.dateformat": "yyyy-MM-dd'T'HH:mm:ss.SSSZ",
    "hoodie.keygen.timebased.output.dateformat": "yyyy/MM/dd/HH",
    "hoodie.keygen.timebased.timezone": "GMT+8:00",
}
BUCKETS = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 5}


@pytest.mark.parametrize(
    ("properties", "partition"),
    [
        ({"primaryKey": "label, born, moment, huge, flag, big"} | BLOOM, None),
        ({"primaryKey": "id"} | BLOOM, "born, label, flag, price"),
        ({"primaryKey": "id"} | TIMESTAMP_KEYS, "stamp"),
        ({"primaryKey": "big, label", "hoodie.bucket.index.hash.field": "label"} | BUCKETS, None),
    ],
    ids=["complex key", "complex partition", "timestamp partition", "bucket"],
)
def test_both_writers_give_a_row_the_same_key_and_place(limno, spark, properties, partition):
    columns = (
        "id BIGINT, label STRING, born DATE, moment TIMESTAMP, huge DECIMAL(38, 10), flag BOOLEAN, "
        "big BIGINT, price DECIMAL(9, 2), stamp STRING, writer STRING"
    )
    table = create(limno, "cow", 9, properties, columns, partition)
    source, given = sample.write_parquet(limno.directory), limno.directory / "given.parquet"
    table.sql(f"""
        INSERT INTO {{t}} SELECT id, label, born, moment, huge, flag, big, price,
            '2024-02-29T2' || id % 4 || ':30:00.000-0' || id || '00', 'limno'
          FROM {quoted(source)} WHERE id < 6;
        COPY (SELECT * REPLACE ('spark' AS writer) FROM {{t}}) TO {quoted(given)}""")
    places = "SELECT _hoodie_record_key, _hoodie_partition_path, _hoodie_file_name[:38] FROM {t}"
    before = sorted(table.rows(places))

    spark.write(table, spark.session.read.parquet(str(given)))

    assert table.rows("SELECT writer, count(*) FROM {t} GROUP BY ALL") == [("spark", 6)]
    assert sorted(table.rows(places)) == before


def test_the_lock_interlocks_with_javas(limno, spark):
    table = create(limno, "cow", 9, KEYED | LONG_MEMORY | {"hoodie.write.lock.wait_time_ms": 0})
    java = spark.session._jvm.org.apache.hudi
    settings = java.common.config.TypedProperties()
    settings.put("hoodie.base.path", str(table.path))
    settings.put("hoodie.write.lock.filesystem.expire", "0")
    lock = java.client.transaction.lock.FileSystemBasedLockProvider(
        java.common.config.LockConfiguration(settings),
        java.hadoop.fs.HadoopFSUtils.getStorageConf(spark.session._jsc.hadoopConfiguration()),
    )
    assert lock.tryLock(0, spark.session._jvm.java.util.concurrent.TimeUnit.SECONDS)
    assert "holds the lock" in table.error("INSERT INTO {t} VALUES (0, 0, 'x', 'n')")
    lock.unlock()

    table.set({"hoodie.write.lock.wait_time_ms": 600_000})
    optimistic = {
        "hoodie.write.concurrency.mode": "optimistic_concurrency_control",
        "hoodie.write.lock.provider": lock.getClass().getName(),
        "hoodie.write.lock.client.wait_time_ms_between_retry": 20,
        "hoodie.write.lock.wait_time_ms_between_retry": 20,
        "hoodie.write.lock.client.num_retries": 10_000,
    }

    def write_with_spark():
        for step in range(2):
            spark.write(table, f"({step}, 0, 'spark', 's')", optimistic)

    table.sql("INSERT INTO {t} VALUES (0, 0, 'limno', 'n')")
    with ThreadPoolExecutor(1) as pool:
        writing, steps = pool.submit(write_with_spark), 0
        while not writing.done() and steps < 200:
            table.sql("UPDATE {t} SET ts = ts + 1 WHERE zone = 'n'")
            steps += 1
        writing.result()

    rows = sorted([(0, steps, "limno", "n"), (0, 0, "spark", "s"), (1, 0, "spark", "s")])
    assert table.rows() == rows
    assert spark.rows(table) == rows
