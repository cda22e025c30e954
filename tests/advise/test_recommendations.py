"""What `limno advise` recommends for a workload, and that its statements run."""

import shlex

import pytest

from support.command import by_path

COW, MOR = "copy-on-write", "merge-on-read"
OPTIONS = [(name, mode) for name in ("iceberg", "delta", "hudi") for mode in (COW, MOR)]
COLUMNS = "id BIGINT, day DATE, customer STRING, total DECIMAL(10, 2)"
STREAM = "--key id --updates 30% --latency 1m"
ROWS = "SELECT range, DATE '2026-01-01' + (range % 3)::INT, 'c' || range % 7, 1.5 FROM range(50)"


def choices(advice, *topics):
    return tuple(advice["recommendation"][topic]["choice"] for topic in topics)


def obstacles(advice):
    return {
        (option["format"], option["mode"]): " ".join(r["text"] for r in option["ruled_out"])
        for option in advice["options"]
        if option["ruled_out"]
    }


def follow(limno, advice, load):
    """Creates the table, loads it and does its upkeep once."""
    recommendation = advice["recommendation"]
    limno.sql(f"{recommendation['create_table']}; {load}")
    for step in recommendation["upkeep"]:
        program, *arguments = shlex.split(step["choice"].removesuffix(" --watch"))
        assert program == "limno"
        limno.run(*arguments)


@pytest.mark.parametrize(
    ("flags", "table_format", "mode", "index", "layout", "clause"),
    [
        ("", "iceberg", COW, "none", "none", "'format-version' = '2'"),
        (STREAM, "iceberg", MOR, "none", "sorted by id", "'format-version' = '2'"),
        (f"{STREAM} --writers spark", "iceberg", MOR, "none", "sorted by id", "-version' = '3'"),
        ("--key id --updates 0.5 --latency 1d", "iceberg", COW, "none", "sorted by id", "KEY (id)"),
        (f"{STREAM} --readers databricks", "delta", MOR, "none", "clustered by id", "Vectors"),
        (f"{STREAM} --readers deltalake", "delta", COW, "none", "clustered by id", "primaryKey"),
        (f"{STREAM} --catalog unity", "delta", MOR, "none", "clustered by id", "Vectors"),
        ("--key id --updates 1% --writers athena", "iceberg", MOR, "none", "sorted by id", "'2'"),
        ("--key id --updates 80% --latency 5s --writers flink --size 20GiB",
         "hudi", MOR, "BUCKET", "none", "num.buckets' = '20'"),
        ("--key id --updates 80% --latency 5s --writers spark",
         "hudi", MOR, "BLOOM", "clustered by id", "'type' = 'mor'"),
        ("--key id --updates 80% --latency 5s --writers flink --readers trino --filter day "
         "--size 2TB", "iceberg", MOR, "none", "sorted by day", "write.upsert.enabled"),
        ("--queries range --size 500GB",
         "iceberg", COW, "none", "partitioned by months(day)", "months(day)"),
        ("--filter day,customer --size 5TB",
         "iceberg", COW, "none", "partitioned by days(day); sorted by customer", "days(day)"),
        ("--filter DAY,customer", "iceberg", COW, "none", "clustered by day, customer", "CLUSTER"),
        ("--filter day,customer --writers deltalake --size 5TB",
         "delta", COW, "none", "partitioned by day; Z-ordered by customer", "PARTITIONED BY (day)"),
        ("--queries lookup --key customer,id --updates 0 --using hudi",
         "hudi", COW, "BLOOM", "clustered by customer, id", "'customer,id'"),
    ],
)  # fmt: skip
def test_a_workload_gets_a_table_that_works(
    limno, advise, flags, table_format, mode, index, layout, clause
):
    advice = advise("shop.t", "--columns", COLUMNS, *flags.split())
    assert not limno.warehouse.exists()
    assert choices(advice, "format", "mode", "index", "layout") == (
        (table_format, mode, index, layout)
    )
    assert clause in advice["recommendation"]["create_table"]
    assert advice["measured"] is None
    follow(limno, advice, f"INSERT INTO shop.t {ROWS}; DELETE FROM shop.t WHERE id = 7")
    assert limno.value("SELECT count(*) FROM shop.t") == 49
    assert advise("shop.t")["workload"]["current"] == {"format": table_format, "mode": mode}


def test_the_engines_that_were_named_read_the_table(limno, advise):
    from deltalake import DeltaTable

    from support.pyiceberg_catalog import open_catalog

    def make(table, reader):
        advice = advise(table, "--columns", COLUMNS, "--readers", reader, *STREAM.split())
        name = by_path(table, "delta") if "/" in str(table) else table
        follow(limno, advice, f"INSERT INTO {name} {ROWS}; DELETE FROM {name} WHERE id >= 20")

    make("shop.t", "pyiceberg")
    make(limno.directory / "it's", "deltalake")
    for rows in (
        open_catalog(limno.warehouse).load_table("shop.t").scan().to_arrow(),
        DeltaTable(limno.directory / "it's").to_pyarrow_table(),
    ):
        assert sorted(rows["id"].to_pylist()) == list(range(20))


@pytest.mark.parametrize(("table_format", "mode"), OPTIONS[1:4])
def test_awkward_names_stay_names(limno, advise, table_format, mode):
    names = ["order", "a b", "it's", 'say "x"', "back`tick", "a.b", "é;--", "check", "x) USING y"]
    columns = ", ".join("`" + name.replace("`", "``") + "` INT" for name in names)
    table = "`my shop`.`select`"
    advice = advise(
        table, "--columns", columns, "--key", "order,a b", "--filter", "it's,a.b,back`tick,check",
        "--writers", "trino", "--updates", "0", "--using", table_format, "--mode", mode,
    )  # fmt: skip
    follow(limno, advice, f"INSERT INTO {table} VALUES (0, 1, 2, 3, 4, 5, 6, 7, 8)")
    assert limno.query(f"SELECT * FROM {table}") == [dict(zip(names, range(9), strict=True))]
    assert "column a b: Hudi's names hold only" in obstacles(advice)["hudi", COW]

    again = advise(table)
    assert again["workload"]["key"] == {"value": ["order", "a b"], "origin": "table"}
    follow(limno, again, again["recommendation"]["copy_rows"])
    assert limno.rows("SELECT * FROM `my shop`.select_new") == [tuple(range(9))]


def test_what_a_format_cannot_hold_is_said(limno, advise):
    columns = "id UUID PRIMARY KEY, at TIMESTAMP_NS, n INT CHECK (n > 0), `a,b` INT"
    iceberg = advise("i", "--columns", columns)["recommendation"]
    assert "at TIMESTAMP_NS" in iceberg["create_table"]
    assert "constraints are left out" in " ".join(iceberg["notes"])
    delta = advise("d", "--columns", columns, "--using", "delta")["recommendation"]
    assert [note.split(",")[0] for note in delta["notes"]] == [
        "Column id becomes STRING",
        "Column at becomes TIMESTAMP_NTZ",
    ]
    limno.sql(f"{iceberg['create_table']}; {delta['create_table']}")
    assert "n > 0" in limno.error("INSERT INTO d VALUES ('x', NULL, 0, 0)")


def test_reasons_say_what_they_rest_on(limno, advise):
    flags = f"{STREAM} --writers flink --readers trino,pyiceberg".split()
    advice = advise(*flags)
    assert set(obstacles(advice)) == set(OPTIONS) - {("iceberg", MOR)}
    assert "Trino reads only Hudi's base files" in obstacles(advice)["hudi", MOR]
    limno.sql(advice["recommendation"]["create_table"])

    text = limno.run("advise", *flags).stdout
    assert "[rule of thumb] Updates and deletes are 30% of the changes" in text
    assert "[documented] PyIceberg cannot read the equality deletes" in text
    assert "The columns are stand-ins" in text
    assert "Measured" not in text
    limno.sql(text.partition("To run\n")[2])
    assert [name for _, name in limno.rows("SHOW TABLES")] == ["new_table", "new_table_new"]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--readers pyiceberg,deltalake", 1, "PyIceberg documents no support for Delta"),
        ("--using hudi --writers trino", 1, "hudi copy-on-write: Trino only reads Hudi"),
        ("shop.missing", 1, "there is no table local.shop.missing"),
        ("--columns id", 1, "--columns"),
        ("--columns 'id INT' --key other", 1, "--key"),
        ("--columns 'id INT[]' --filter id", 1, "--filter: column id has the type ARRAY<INT>"),
        ("--data missing.csv", 1, "missing.csv"),
        ("--readers excel", 2, '"excel" is not one of limno, spark'),
        ("--updates 30", 2, "a share such as 20% or 0.2"),
        ("--updates nan", 2, "a share"),
        ("--latency soon", 2, "a time such as"),
        ("--size big", 2, "--size"),
        ("--measure", 2, "it needs rows"),
        ("--changes a.csv", 2, "--data"),
    ],
)
def test_refusals(limno, flags, status, message):
    done = limno.run("advise", *shlex.split(flags), status=status)
    assert message in done.stderr
    assert done.stdout == ""
