from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import deltalake
import duckdb
import polars as pl
import pyarrow as pa
import pytest

import hudi
import limno
from support.command import by_path
from support.pyiceberg_catalog import open_catalog

START = [(1, "n", 10), (2, "n", 20), (3, "s", 30)]


def rows_of(*tuples, names=("id", "zone", "total")):
    return pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in tuples])


def read_by_peer(table, command):
    """Its rows, as an implementation of its format other than limno's reads them."""
    path = str(command.warehouse / "s/t")
    if table.format == "iceberg":
        rows = open_catalog(command.warehouse).load_table("s.t").scan().to_arrow()
    elif table.format == "delta":
        query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(path))
        rows = pa.table(query.execute("SELECT * FROM t"))
    else:
        rows = pa.Table.from_batches(hudi.HudiTable(path).read())
    return sorted(zip(*rows.select(table.columns).to_pydict().values(), strict=True))


@pytest.fixture(params=["iceberg", "delta", "hudi"])
def table(connection, command, request):
    connection.sql(
        f"CREATE TABLE s.t (id BIGINT, zone STRING, total INT) USING {request.param}"
        " PARTITIONED BY (zone) LOCATION ? TBLPROPERTIES ('primaryKey' = 'id')",
        [command.warehouse / "s/t"],
    )
    table = connection.table("s.t")
    assert table.append(rows_of(*START)) == 3
    return table


def test_each_change_is_one_commit_that_others_read(table, command):
    commits = len(table.history().fetchall())

    assert table.upsert(rows_of((2, "n", 21), (4, "s", 40))) == 2
    assert table.delete("id = ? -- the first", [1]) == 1
    assert read_by_peer(table, command) == [(2, "n", 21), (3, "s", 30), (4, "s", 40)]
    assert table.overwrite(rows_of((5, "s", 50)), where="zone = $z", parameters={"z": "s"}) == 1
    assert read_by_peer(table, command) == [(2, "n", 21), (5, "s", 50)]
    assert table.overwrite(pl.DataFrame({"total": [60], "zone": ["e"], "id": [6]})) == 1
    assert read_by_peer(table, command) == command.rows("FROM s.t") == [(6, "e", 60)]
    assert len(table.history().fetchall()) == commits + 4


def test_an_overwrite_may_replace_part_of_a_file(table, command):
    table.overwrite(rows_of((2, "n", 22), (7, "n", 70)), where="total = 20")

    assert read_by_peer(table, command) == [(1, "n", 10), (2, "n", 22), (3, "s", 30), (7, "n", 70)]


def test_scans_history_and_changes(table):
    first = table.changes(0).to_arrow()["_commit_version"][0].as_py()
    unread = table.scan()
    table.upsert(rows_of((2, "n", 21)))
    table.delete("id = 3")
    tomorrow = datetime.now(UTC) + timedelta(days=1)

    assert sorted(unread) == sorted(table.scan(as_of=first)) == START
    assert sorted(table.scan(["total", "id"], as_of=tomorrow)) == [(10, 1), (21, 2)]
    assert table.scan("id", where="total > ?", parameters=[20]).fetchall() == [(2,)]
    assert table.changes(first + 1, columns=["total", "_change_type"]).fetchall() == [
        (20, "update_preimage"),
        (21, "update_postimage"),
        (30, "delete"),
    ]
    assert table.changes(0, first, columns="id", where="zone = 's'").fetchall() == [(3,)]
    assert pa.schema(table) == pa.table(table).schema
    assert duckdb.connect().from_arrow(table).sum("total").fetchall() == [(31,)]


def test_optimize(table, command):
    def files():
        return set(table.scan("_hoodie_file_name" if table.format == "hudi" else "_file"))

    before = files()
    report = table.optimize(full=True, dry_run=True).to_arrow().to_pylist()
    assert (report[0]["rewritten_data_files_count"], files()) == (2, before)

    table.optimize(full=True, where="zone = ?", parameters=["n"], zorder_by=["total", "id"])
    assert read_by_peer(table, command) == START
    if table.format != "hudi":  # whose rows keep the name of their first file
        assert len(files() & before) == 1


def test_an_append_that_is_sent_again_is_skipped(table):
    for expected in (1, 0):
        assert table.append(rows_of((4, "s", 40)), app_id="job", app_version=0) == expected


def test_an_append_follows_the_sessions_transaction(table, connection):
    connection.sql("SET txn_app_id = 'job'")
    for expected in (1, 0):
        connection.sql("SET txn_version = 3")
        assert table.append(rows_of((4, "s", 40))) == expected
    assert table.append(rows_of((5, "s", 50))) == 1

    connection.sql("SET txn_version = 4")
    with pytest.raises(limno.InvalidError, match="not both"):
        table.append(rows_of((6, "s", 60)), app_id="other", app_version=0)


def failing_stream():
    def batches():
        yield from rows_of((8, "n", 80)).to_batches()
        raise ZeroDivisionError

    return pa.RecordBatchReader.from_batches(rows_of((8, "n", 80)).schema, batches())


def test_a_write_that_fails_changes_nothing(table, command):
    history = table.history().fetchall()
    cases = [
        (failing_stream, limno.StorageError, "ZeroDivisionError"),
        (lambda: rows_of((8, "n", 1.5)), limno.InvalidError, '"total"'),
        (lambda: rows_of((8, "n", 2**40)), limno.InvalidError, '"total"'),
        (lambda: rows_of((8, 1), names=["id", "typo"]), limno.NotFoundError, '"typo"'),
    ]
    for write in (table.append, table.overwrite, table.upsert):
        for make, error, message in cases:
            with pytest.raises(error, match=message):
                write(make())

    assert table.history().fetchall() == history
    assert read_by_peer(table, command) == START


@pytest.fixture
def plain(connection):
    connection.sql("CREATE TABLE s.t AS FROM r", r=rows_of((1, "n", 10), (2, None, 20)))
    return connection.table("s.t")


def test_an_upsert_matches_null_keys_and_keeps_columns_that_are_not_given(plain):
    assert plain.upsert(rows_of((None, 21), ("s", 30), names=["ZONE", "total"]), on="zone") == 2
    assert plain.upsert(rows_of((1,), (4,), names=["id"]), on=["id"]) == 1

    assert set(plain.scan()) == {(1, "n", 10), (2, None, 21), (None, "s", 30), (4, None, None)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.upsert(rows_of((3, "a", 1))), "no primary key"),
        (lambda t: t.upsert(rows_of((3, "a", 1), (3, "a", 2)), on=["id", "zone"]), r"\(3, a\)"),
        (lambda t: t.upsert(rows_of((3,), names=["id"]), on="zone"), 'lack the column "zone"'),
        (lambda t: t.delete(" "), "empty"),
        (lambda t: t.delete("true; DROP TABLE s.t"), "one statement"),
        (lambda t: t.overwrite(rows_of((3, "a", 1)), where=""), "empty"),
        (lambda t: t.overwrite(rows_of((3, "a", 1)), parameters=[1]), "no condition"),
        (lambda t: t.append(rows_of((3, "a", 1)), app_id="job"), "go together"),
        (lambda t: t.scan([]), "no column"),
        (lambda t: t.scan(as_of=""), "empty"),
    ],
)
def test_wrong_calls_are_refused(plain, call, message):
    with pytest.raises(limno.InvalidError, match=message):
        call(plain)

    assert len(plain.history().fetchall()) == 1


def test_upserts_that_race_lose_no_row_of_their_streams(plain, connection):
    connection.sql("ALTER TABLE s.t SET TBLPROPERTIES ('commit.retry.num-retries' = '50')")

    def upsert_some(first):
        table = limno.connect(threads=1).table("s.t")
        for key in range(first, first + 4):
            assert table.upsert(rows_of((1, "n", key)).to_reader(), on="id") == 1
            assert table.upsert(rows_of((key, str(key), key)).to_reader(), on="id") == 1

    with ThreadPoolExecutor() as pool:
        list(pool.map(upsert_some, [10, 20]))

    written = plain.scan("id", where="zone = id::VARCHAR")
    assert sorted(written) == [(key,) for key in (10, 11, 12, 13, 20, 21, 22, 23)]


def test_odd_names_and_paths_stay_names(connection, command):
    path = command.directory / "a`b'; c"
    column = 'x" = 1; --'
    for name in (by_path(path, "iceberg"), '"my ""space"""."a.b`c"'):
        connection.sql(f'CREATE TABLE {name} (`{column}` INT, "select" INT)')
        table = connection.table(path if name.startswith("iceberg") else name)
        table.overwrite(rows_of((1, 1), (2, 2), names=table.columns))
        table.upsert(rows_of((2, 3), names=table.columns), on=column)
        table.delete('"select" = 1')
        table.optimize(zorder_by=table.columns)

        assert table.scan().fetchall() == [(2, 3)]
        assert len(table.history().fetchall()) >= 3


def test_an_upsert_tells_names_apart_as_sql_does(connection):
    connection.sql('CREATE TABLE s.t ("É" INT, "é" INT, v INT)')
    table = connection.table("s.t")

    table.upsert(rows_of((1, 2, 3), names=table.columns), on="V")
    table.upsert(rows_of((1, 4, 5), names=table.columns), on="É")

    assert table.scan().fetchall() == [(1, 4, 5)]


def test_a_table_stays_on_its_branch_and_in_its_namespace(plain, connection):
    connection.sql("CREATE BRANCH dev")
    connection.sql("USE s")
    on_branch = connection.table("t@dev")
    connection.sql("CREATE TEMP TABLE t (id INT)")

    on_branch.upsert(rows_of((1, "n", 11)), on="id")
    on_branch.delete("id = 2")

    assert on_branch.scan().fetchall() == [(1, "n", 11)]
    assert len(plain.scan().fetchall()) == 2


def test_every_way_of_writing_keeps_every_digit(connection):
    connection.sql(
        "CREATE TABLE s.t (id UUID, at TIMESTAMPTZ_NS, price DECIMAL(38, 2), code FIXED(2),"
        " more STRUCT<a: ARRAY<INT>>) TBLPROPERTIES ('format-version' = '3')"
    )
    table = connection.table("s.t")
    at = pa.array([1_000_000_001], pa.timestamp("ns", "UTC"))
    price = Decimal("9" * 36 + ".99")
    given = {"price": [price], "code": [b"ab"], "more": [{"a": [1]}]}
    rows = pa.table({"id": [str(UUID(int=1))], "at": at, **given})

    for write in (table.append, table.overwrite, lambda rows: table.upsert(rows, on="id")):
        write(rows)
        assert table.scan("at").to_arrow()["at"] == pa.chunked_array([at])
        assert table.scan(["id", *given]).fetchall() == [(UUID(int=1), price, b"ab", {"a": [1]})]
