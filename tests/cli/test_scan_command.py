"""`limno scan`."""

import json

import pytest


@pytest.fixture(scope="module")
def shop(make_limno):
    limno = make_limno()
    limno.sql("""
        CREATE TABLE shop.sales (id BIGINT, item STRING, total DECIMAL(6, 2), tags ARRAY<STRING>)
          TBLPROPERTIES ('write.delete.mode' = 'merge-on-read');
        INSERT INTO shop.sales
          VALUES (1, 'tea', 2.50, ['hot']), (2, 'a,b', 10, []), (3, '', NULL, NULL);
        ALTER TABLE shop.sales CREATE TAG opening;
        DELETE FROM shop.sales WHERE id = 1;""")
    return limno


def ids(limno, *flags):
    return limno.run("scan", "shop.sales", "--columns", "id", *flags).stdout.split()[1:]


def test_writes_the_live_rows_as_csv(shop):
    expected = 'id,item,total,tags\n2,"a,b",10.00,[]\n3,"",,\n'
    assert shop.run("scan", "shop.sales").stdout == expected
    assert shop.run("scan", shop.warehouse / "shop/sales").stdout == expected
    assert shop.run("scan", "shop.sales", "-o", "rows.CSV").stdout == ""
    assert (shop.directory / "rows.CSV").read_text() == expected


def test_writes_json_lines(shop):
    shop.run("scan", "shop.sales", "-o", "rows.jsonl")
    lines = (shop.directory / "rows.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in lines] == [
        {"id": 2, "item": "a,b", "total": 10, "tags": []},
        {"id": 3, "item": "", "total": None, "tags": None},
    ]


def test_writes_parquet_with_columns_in_the_order_named(shop):
    rows = shop.scan("shop.sales", "--columns", "_pos, ITEM,id")
    assert rows.to_pydict() == {"_pos": [1, 2], "item": ["a,b", ""], "id": [2, 3]}
    assert rows.column_names == ["_pos", "item", "id"]


def test_no_rows_still_give_the_columns(shop):
    assert shop.run("scan", "shop.sales", "--where", "false").stdout == "id,item,total,tags\n"
    assert shop.scan("shop.sales", "--where", "id > 9").shape == (0, 4)


def test_where_keeps_only_rows_for_which_it_is_true(shop):
    assert ids(shop, "--where", "`total` > 1") == ["2"]
    assert ids(shop, "--where", "-id < -2") == ["3"]


@pytest.mark.parametrize("name", ["2", "2999-01-01"])
def test_a_tag_goes_before_the_version_or_time_that_it_is_named_like(limno, name):
    limno.sql(f"""CREATE TABLE t AS SELECT 1 AS id; ALTER TABLE t CREATE TAG `{name}`;
                  INSERT INTO t VALUES (2); ALTER TABLE t ADD COLUMN more INT""")

    assert limno.scan("t", "--as-of", name).to_pylist() == [{"id": 1}]
    assert limno.rows(f"FROM t VERSION AS OF '{name}'") == [(1,)]
    assert limno.rows("FROM t VERSION AS OF 2 ORDER BY id") == [(1,), (2,)]


def test_as_of_takes_a_version_a_tag_or_a_time(shop):
    snapshots = "SELECT snapshot_id FROM shop.sales.snapshots WHERE parent_id IS NULL"
    assert ids(shop, "--as-of", shop.value(snapshots)) == ["1", "2", "3"]
    assert ids(shop, "--as-of", "opening") == ["1", "2", "3"]
    assert ids(shop, "--as-of", "2999-01-01 00:00:00") == ["2", "3"]


def test_batches_larger_than_a_chunk_are_written_whole(limno):
    limno.sql("CREATE TABLE shop.sales AS FROM range(150000) t(id)")
    assert sorted(map(int, ids(limno))) == list(range(150000))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["shop.sails"], "shop.sails"),
        (["./no/such/table"], "no/such/table"),
        (["shop.sales", "--columns", "id,price"], "price"),
        (["shop.sales", "--columns", "id,ID"], "twice"),
        (["shop.sales", "--where", "price > 1"], "price"),
        (["shop.sales", "--where", "item::INT > 1"], "a,b"),
        (["shop.sales", "--as-of", "closing"], "closing"),
    ],
)
def test_a_failure_is_named_and_writes_nothing(shop, arguments, named):
    done = shop.run("scan", *arguments, status=1)
    assert named in done.stderr
    assert done.stdout == ""
