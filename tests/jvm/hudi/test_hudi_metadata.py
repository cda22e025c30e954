"""Hudi and limno take turns at one metadata table, and Hudi finds it true to the files."""

import pytest

from hudi import HudiTable
from support.hudi_metadata import check_metadata, open_metadata
from support.hudi_tables import (
    ALL_INDEXES,
    KEYED,
    LONG_MEMORY,
    SHORT_MEMORY,
    Table,
    create,
    each_layout,
)

BY_INDEX = {"hoodie.index.type": "RECORD_INDEX", "hoodie.metadata.record.index.enable": "true"}
MOVING = {"hoodie.record.index.update.partition.path": "true"}
SKIPPING = {
    "hoodie.enable.data.skipping": "true",
    "hoodie.fileIndex.dataSkippingFailureMode": "strict",
}
OFTEN = {"hoodie.metadata.compact.max.delta.commits": 3}


@pytest.mark.parametrize(("kind", "version"), [("mor", 6), ("cow", 8), ("mor", 9)])
def test_limno_keeps_the_indexes_of_sparks_table(limno, spark, kind, version):
    table = Table(limno, limno.directory / "t")
    options = BY_INDEX | ALL_INDEXES | OFTEN
    options |= {
        "hoodie.datasource.write.table.type": {"cow": "COPY_ON_WRITE", "mor": "MERGE_ON_READ"}[
            kind
        ],
        "hoodie.datasource.write.recordkey.field": "id",
        "hoodie.datasource.write.precombine.field": "ts",
        "hoodie.datasource.write.partitionpath.field": "zone",
        "hoodie.write.table.version": version,
        "hoodie.write.auto.upgrade": "false",
        "hoodie.metadata.record.index.min.filegroup.count": 2,
        "hoodie.metadata.record.index.max.filegroup.count": 2,
    }
    spark.write(table, "(1, 1, 'a', 'n'), (2, 1, 'b', 'n'), (3, 1, 'c', 's')", options)
    table.set(SHORT_MEMORY)

    table.sql("""
        INSERT INTO {t} VALUES (1, 2, 'A', 'n'), (4, 1, 'd', 'n'), (5, 1, 'e', 'w');
        DELETE FROM {t} WHERE id = 2;
        INSERT OVERWRITE {t} PARTITION (zone = 's') VALUES (6, 1, 'f');
        OPTIMIZE {t} ZORDER BY (ts)""")
    table.die_between_timelines("UPDATE {t} SET id = 9, ts = 9 WHERE id = 1")
    table.sql("UPDATE {t} SET ts = ts + 1 WHERE id = 4;" * 5)
    table.sql("UPDATE {t} SET zone = 's' WHERE id = 5")
    assert table.instants("clean")
    assert table.instants("rollback")
    assert not table.timeline_files(f"{table.instants()[0]}*")
    check_metadata(spark, table, gone=["2", "3", "9"])

    spark.write(table, ", ".join(f"({key}, 20, 'z', 's')" for key in (2, 5, 6)), options)
    rows = [
        (1, 2, "A", "n"),
        (2, 20, "z", "s"),
        (4, 6, "d", "n"),
        (5, 20, "z", "s"),
        (6, 20, "z", "s"),
    ]
    assert spark.rows(table) == rows
    assert table.rows("SELECT * FROM {t} WHERE id IN (1, 2, 3, 4, 5, 6) ORDER BY id") == rows


@each_layout
def test_spark_rolls_back_and_upserts_through_limnos_indexes(limno, spark, version):
    table = create(limno, "cow", version, KEYED | OFTEN)
    table.sql("""
        INSERT INTO {t} SELECT range, 1, 'a', 'z' || range % 2 FROM range(3000);
        CREATE INDEX record_index ON {t} (id); CREATE INDEX bloom_filters ON {t} (id);
        DELETE FROM {t} WHERE id = 0; INSERT INTO {t} VALUES (3000, 1, 'new', 'z0')""")
    failed = table.die_between_timelines("UPDATE {t} SET id = -1, v = 'lost' WHERE id = 1")
    assert spark.frame(table, SKIPPING).where("id = 1").select("v").collect() == [("a",)]

    # A record index finds a key in any partition, and moves it to the one that it comes with.
    keys = [-1, 0, 1, 1500, 2999, 3000]
    spark.write(table, ", ".join(f"({key}, 2, 'b', 'new')" for key in keys), BY_INDEX | MOVING)

    assert not table.timeline_files(f"{failed}*")
    assert table.rows("SELECT id FROM {t} WHERE zone = 'new' ORDER BY id") == [(k,) for k in keys]
    assert table.rows("SELECT count(*), count(DISTINCT id) FROM {t}") == [(3002, 3002)]
    assert sum(map(len, HudiTable(str(table.path)).read())) == 3002
    table.sql("DELETE FROM {t} WHERE id > 2;" + "UPDATE {t} SET ts = ts + 1;" * 3)
    check_metadata(spark, table, gone=["3", "3000"])


@each_layout
@pytest.mark.parametrize(("retention", "commits"), [({}, 19), (LONG_MEMORY, 45)])
def test_hudis_reader_outlasts_the_commits_that_the_table_retains(
    limno, spark, version, retention, commits
):
    table = create(limno, "cow", version, KEYED | OFTEN | retention)
    touch = "UPDATE {t} SET ts = ts + 1 WHERE zone = 'n';"
    table.sql("INSERT INTO {t} VALUES (1, 1, 'a', 'n'), (2, 1, 'b', 's');" + touch * 3)
    partition = spark.session._jvm.org.apache.hudi.storage.StoragePath(str(table.path / "zone=s"))

    with open_metadata(spark, table) as metadata:
        assert sorted(metadata.getAllPartitionPaths()) == ["zone=n", "zone=s"]
        table.sql(touch * commits)
        [file] = metadata.getAllFilesInPartition(partition)

    assert (table.path / "zone=s" / file.getPath().getName()).is_file()


@pytest.mark.parametrize("version", [8, 9])
def test_spark_skips_files_by_limnos_statistics_of_each_type(limno, spark, version):
    columns = {
        "flag BOOLEAN": ("false", "true"),
        "big BIGINT": ("-5000000000", "5000000000"),
        "single FLOAT": ("-1.5", "2.5"),
        "wide DOUBLE": ("-1.5", "2.5"),
        "price DECIMAL(10, 2)": ("-1.28", "1.28"),
        "day DATE": ("DATE '1969-12-31'", "DATE '2026-01-02'"),
        "at TIMESTAMP": (
            "TIMESTAMP '2020-01-01 00:00:00.000001'",
            "TIMESTAMP '2026-01-01 00:00:00'",
        ),
        "long STRING": ("repeat('a', 5000)", "repeat('é', 5000)"),
    }
    settings = {"primaryKey": "id", "hoodie.parquet.small.file.limit": 0}
    quoted = ", ".join("`{}` {}".format(*column.split(" ", 1)) for column in columns)
    table = create(limno, "cow", version, settings, f"id INT, {quoted}", partition=None)
    for row in (0, 1):
        table.sql(f"INSERT INTO {{t}} SELECT {row}, {', '.join(v[row] for v in columns.values())}")

    for column, (low, _) in columns.items():
        name, kind = column.split(" ", 1)
        condition = f"`{name}` <= CAST({low} AS {kind})"
        query = spark.frame(table, SKIPPING).where(condition).select("id")
        assert query.collect() == [(0,)], column
        scan = query._jdf.queryExecution().executedPlan().collectLeaves().head()
        assert scan.metrics().apply("numFiles").value() == 1, column
        assert table.rows(f"SELECT id FROM {{t}} WHERE {condition}") == [(0,)], column
