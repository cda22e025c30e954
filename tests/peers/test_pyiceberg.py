"""PyIceberg reads what limno writes and commits to it, through the same catalog."""

from datetime import datetime, time
from uuid import UUID

import pyarrow as pa
import pytest
from pyiceberg import expressions
from pyiceberg.conversions import from_bytes
from pyiceberg.table import StaticTable

from support import sample
from support.command import by_path
from support.pyiceberg_catalog import open_catalog
from support.rows import assert_same_rows
from support.tables import Accounts, create_table, each_mode, each_version

TABLE = "local.db.t"
EXPRESSIONS = {
    "=": expressions.EqualTo,
    "<": expressions.LessThan,
    ">=": expressions.GreaterThanOrEqual,
    "IS NULL": expressions.IsNull,
    "IS NOT NULL": expressions.NotNull,
}


ROWS = sample.PEERS_ROWS["iceberg"]


@pytest.fixture
def load(limno):
    """Loads a table in PyIceberg, by the name that limno calls it."""
    return lambda table: open_catalog(limno.warehouse).load_table(table.removeprefix("local."))


def assert_filters_hold(table, columns=sample.PRIMITIVES):
    actual, expected = {}, {}
    for each in sample.filters(columns):
        operands = [] if each.value is None else [each.value]
        scan = table.scan(EXPRESSIONS[each.comparison](each.column, *operands), ("id",))
        actual[str(each)] = sorted(scan.to_arrow()["id"].to_pylist())
        expected[str(each)] = each.ids
    assert actual == expected


@each_version
def test_reads_every_type_and_prunes_by_its_bounds(limno, load, version):
    limno.sql(create_table(TABLE, sample.COLUMN_LIST, version=version))
    sample.insert_with_limno(limno, TABLE, file_per_row=True)

    table = load(TABLE)
    assert table.format_version == version
    assert_same_rows(table.scan().to_arrow(), ROWS)
    assert_filters_hold(table)
    assert len(list(table.scan("small = -100").plan_files())) == 1


@pytest.mark.parametrize("transform", sample.PARTITIONINGS)
def test_prunes_by_every_transform(limno, load, transform):
    terms = sample.PARTITIONINGS[transform]
    limno.sql(create_table(TABLE, sample.COLUMN_LIST, partitioning=terms.values()))
    sample.insert_with_limno(limno, TABLE, file_per_row=True)

    table = load(TABLE)
    assert_same_rows(table.scan().to_arrow(), ROWS)
    # PyIceberg reads a manifest's doubles in single precision; Spark checks those.
    assert_filters_hold(table, [column for column in terms if column != "measure"])


def test_finds_bounds_in_their_shortest_form(limno, load):
    limno.sql(f"""
        CREATE TABLE {TABLE} (n INT, d DATE, price DECIMAL(9, 2), label STRING);
        INSERT INTO {TABLE} VALUES (1, DATE '1969-12-31', -1.28, 'aaaaaaaaaaaaaaaéz'),
                                   (2, DATE '1970-01-02', 1.28, 'bbbbbbbbbbbbbbb\ud7ffz');""")

    [task] = load(TABLE).scan().plan_files()
    assert dict(task.file.lower_bounds) == {
        1: b"\x01\0\0\0",
        2: b"\xff\xff\xff\xff",
        3: b"\x80",
        4: "aaaaaaaaaaaaaaaé".encode(),
    }
    assert dict(task.file.upper_bounds) == {
        1: b"\x02\0\0\0",
        2: b"\x01\0\0\0",
        3: b"\x00\x80",
        4: "bbbbbbbbbbbbbbb\ue000".encode(),
    }


def test_shares_the_types_that_spark_lacks(limno, load):
    key = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
    rows = pa.table(
        {
            "key": pa.array([key.bytes, None], pa.uuid()),
            "opens": pa.array([time(23, 59, 59, 999999), None], pa.time64("us")),
            "code": pa.array([b"\xff\x00\x01", None], pa.binary(3)),
        }
    )
    catalog = open_catalog(limno.warehouse)
    catalog.create_namespace("db")
    catalog.create_table("db.t", rows.schema).append(rows)

    limno.sql(f"INSERT INTO {TABLE} SELECT * FROM {TABLE}")

    twice = pa.concat_tables([rows, rows])
    assert_same_rows(limno.scan(TABLE), twice)
    assert_same_rows(load(TABLE).scan().to_arrow(), twice)
    for column, value in rows.to_pylist()[0].items():
        assert len(list(load(TABLE).scan(expressions.EqualTo(column, value)).plan_files())) == 2


def test_reads_nanosecond_timestamps(limno, load):
    limno.sql(create_table(TABLE, "clock TIMESTAMP_NS", version=3))
    limno.sql(f"INSERT INTO {TABLE} VALUES ('1970-01-01 00:00:01.000000789')")

    table = load(TABLE)
    assert table.scan().to_arrow()["clock"].cast(pa.int64()).to_pylist() == [1_000_000_789]
    [task] = table.scan().plan_files()
    kind = table.schema().find_type("clock")
    assert from_bytes(kind, task.file.upper_bounds[1]) == 1_000_000_789


@each_version
@each_mode
@pytest.mark.parametrize("partitioning", [[], ["region", "bucket(2, id)"]], ids=["flat", "split"])
def test_reads_changed_rows(limno, load, version, mode, partitioning):
    accounts = Accounts()
    accounts.create(limno, version=version, mode=mode, partitioning=partitioning)
    for _ in range(2):
        accounts.take_turn(limno)

    table = load(accounts.table)
    assert_same_rows(table.scan().to_arrow(), accounts.expected())
    assert_same_rows(table.scan("balance > 1000").to_arrow(), accounts.expected("balance > 1000"))
    has_deletes = any(task.delete_files for task in table.scan().plan_files())
    assert has_deletes == (mode == "merge-on-read")


@each_mode
@pytest.mark.filterwarnings("ignore:Merge on read is not yet supported")
def test_takes_turns_with_limno(limno, load, mode):
    accounts = Accounts()
    accounts.create(limno, mode=mode, partitioning=["region"])
    accounts.take_turn(limno)

    table = load(accounts.table)
    table.append(pa.Table.from_pylist([{"id": 1, "region": "x/y z"}], table.schema().as_arrow()))
    table.delete("id >= 105 AND id < 110")
    accounts.shadow("INSERT INTO {t} VALUES (1, 'x/y z', NULL)")
    accounts.shadow("DELETE FROM {t} WHERE id >= 105 AND id < 110")
    accounts.assert_read_by(limno)

    accounts.take_turn(limno)
    assert_same_rows(table.refresh().scan().to_arrow(), accounts.expected())


def test_limno_carries_on_in_a_catalog_and_table_that_pyiceberg_made(limno, load):
    catalog = open_catalog(limno.warehouse)
    catalog.create_namespace("db")
    catalog.create_table("db.t", sample.ROWS.schema).append(sample.ROWS)
    assert_same_rows(limno.scan(TABLE), ROWS)
    sample.assert_filters_hold(limno, TABLE)

    sample.insert_with_limno(limno, TABLE)
    assert_same_rows(load(TABLE).scan().to_arrow(), pa.concat_tables([ROWS] * 2))


def test_follows_schema_and_partition_evolution(limno, load):
    limno.sql(f"""
        CREATE TABLE {TABLE} (id INT, a STRING, gone STRING, seen TIMESTAMP_NTZ)
          PARTITIONED BY (days(seen));
        INSERT INTO {TABLE} VALUES (1, 'v', 'old', '2024-01-01 10:00:00');
        ALTER TABLE {TABLE} RENAME COLUMN a TO b;
        ALTER TABLE {TABLE} DROP COLUMN gone;
        ALTER TABLE {TABLE} ADD COLUMN gone STRING;
        ALTER TABLE {TABLE} ALTER COLUMN id TYPE BIGINT;
        ALTER TABLE {TABLE} DROP PARTITION FIELD days(seen);
        ALTER TABLE {TABLE} ADD PARTITION FIELD bucket(4, id);
        INSERT INTO {TABLE} VALUES (5000000000, 'w', '2024-01-02 10:00:00', 'new');""")

    table = load(TABLE)
    assert table.scan().to_arrow().sort_by("id").to_pylist() == [
        {"id": 1, "b": "v", "seen": datetime(2024, 1, 1, 10), "gone": None},
        {"id": 5000000000, "b": "w", "seen": datetime(2024, 1, 2, 10), "gone": "new"},
    ]
    assert table.scan("id = 5000000000").to_arrow()["b"].to_pylist() == ["w"]


def test_sees_branches_tags_and_renames(limno, load):
    limno.sql("""
        CREATE TABLE db.draft AS SELECT 1 AS id;
        ALTER TABLE db.draft CREATE TAG first;
        ALTER TABLE db.draft CREATE BRANCH audit;
        INSERT INTO db.draft.branch_audit VALUES (2);
        INSERT INTO db.draft VALUES (3);
        ALTER TABLE db.draft RENAME TO db.t;""")

    assert open_catalog(limno.warehouse).list_tables("db") == [("db", "t")]
    table = load(TABLE)
    ids = {
        ref: sorted(table.scan().use_ref(ref).to_arrow()["id"].to_pylist()) for ref in table.refs()
    }
    assert ids == {"first": [1], "audit": [1, 2], "main": [1, 3]}


def test_reads_a_table_kept_by_path(limno, tmp_path):
    accounts = Accounts(by_path(tmp_path))
    accounts.create(limno, mode="merge-on-read")
    accounts.take_turn(limno)

    table = StaticTable.from_metadata(str(tmp_path))
    assert_same_rows(table.scan().to_arrow(), accounts.expected())
