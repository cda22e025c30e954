"""What CSV, JSON and Parquet have in common: types, evolution, marks and change feeds."""

import datetime
import itertools
import json
import random
import re
from decimal import Decimal

import pyarrow as pa
import pytest

from support.inputs import TABLE, create, load, refusal, rejects, rows, save, types

each_kind = pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])


def as_kind(kind, records):
    if kind == "parquet":
        return pa.Table.from_pylist(records)
    if kind == "jsonl":
        return records
    lines = [records[0], *(record.values() for record in records)]
    return "".join(",".join("" if v is None else str(v) for v in line) + "\n" for line in lines)


EVERY_TYPE = """id INT, flag BOOLEAN, big BIGINT, single FLOAT, real DOUBLE, exact DECIMAL(38,10),
    day DATE, clock TIME, wall TIMESTAMP_NTZ, instant TIMESTAMP, text STRING, token UUID,
    bytes BINARY, words ARRAY<STRING>, blobs ARRAY<BINARY>, pairs MAP<STRING, ARRAY<DOUBLE>>,
    nested STRUCT<`a b`: STRING, at: TIMESTAMP, inner: MAP<INT, STRUCT<d: DATE>>>"""

AWKWARD_ROWS = r"""
    (1, true, -9223372036854775808, 0.1, 1e300, -0.0000000001, '0001-01-01'::DATE - 400,
     '23:59:59.999999', '1969-12-31 23:59:59.999999', '2026-01-31 10:00:00+05:30',
     ' a,"b"' || chr(13) || chr(10) || 'é\ ', '0b5f1e7c-52a1-4c1e-9d56-0123456789ab',
     '\x00\x5C\x22,\xFF'::BLOB, ['', NULL, 'NULL', ' it''s', 'a\b', '[x], {y}', '"', 'a b'],
     ['\x00''\x5C'::BLOB, ''::BLOB], MAP {'a=b': [1.234, 'nan'::DOUBLE], '': NULL},
     {'a b': 'x: y', 'at': '2026-01-31 10:00:00+00', 'inner': MAP {1: {'d': '2026-01-31'}}}),
    (2, false, 0, 'inf', 1.234, 1234567890123456789012345678.5, '12345-01-01', '00:00', NULL, NULL,
     '', NULL, ''::BLOB, [], [], MAP {}, {'a b': '', 'at': NULL, 'inner': NULL}),
    (3, NULL, NULL, 3.4e38, '-inf', NULL, NULL, NULL, NULL, NULL, 'NULL', NULL, NULL, NULL, NULL,
     NULL, NULL),
    (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
     NULL)"""


@each_kind
def test_what_scan_writes_reads_back_exactly(limno, kind):
    limno.sql(f"CREATE TABLE db.old ({EVERY_TYPE}); INSERT INTO db.old VALUES {AWKWARD_ROWS}")
    create(limno, EVERY_TYPE)
    limno.run("scan", "db.old", "-o", f"a.{kind}")
    limno.run("ingest", TABLE, f"a.{kind}", "--no-evolve")
    assert rows(limno) == limno.rows("SELECT * FROM db.old ORDER BY id")


def test_one_column_keeps_its_nulls(limno):
    load(limno, "a.csv", 'name\nx\n\n""\n')
    assert rows(limno) == [("",), ("x",), (None,)]


@each_kind
def test_new_columns_and_wider_types(limno, kind):
    create(limno, "id INT, n INT, r FLOAT")
    wider = [{"id": 1, "n": 2**40, "r": 0.1234567890123}]
    more = [{"more": "x", "id": 2}]
    for records, column in [(wider, "column (id|n)"), (more, "column more")]:
        said = refusal(limno, f"a.{kind}", as_kind(kind, records), "--no-evolve")
        assert "--no-evolve" in said
        assert re.search(column, said)
        load(limno, f"a.{kind}", as_kind(kind, records))
    assert rows(limno) == [(1, 2**40, 0.1234567890123, None), (2, None, None, "x")]
    # Only Parquet declares its ids to be wide.
    assert types(limno)["id"] == ("BIGINT" if kind == "parquet" else "INT")


def test_only_a_good_record_widens_and_only_if_it_must(limno):
    create(limno, "n INT, r FLOAT, d DECIMAL(3,1), day DATE")
    text = "n,r,d,day\n1,0.1,12345.6,\n99999999999,0.123456789012,1,never\n"
    load(limno, "a.csv", text, "--rejects", "bad.jsonl")
    assert types(limno) == {"n": "INT", "r": "FLOAT", "d": "DECIMAL(6,1)", "day": "DATE"}
    assert rows(limno) == [(1, 0.1, 12345.6, None)]


@each_kind
def test_marks_and_nulls(limno, kind):
    create(limno, "id BIGINT, name STRING NOT NULL")
    marked = [
        ("c", 1, "a"),
        ("R", 2, "b"),
        ("Insert", 3, "c"),
        ("U", 1, "new"),
        ("DELETE", 2, None),
    ]
    marked += [("x", 4, "d"), ("u", 5, None), ("d", None, "e"), (None, 6, "f")]
    records = as_kind(kind, [{"Op": op, "id": key, "name": name} for op, key, name in marked])
    flags = ["--key", "id", "--op-column"]
    assert "kind" in refusal(limno, f"a.{kind}", records, *flags, "kind")
    assert "blank" in refusal(limno, f"a.{kind}", records, *flags, " ")
    load(limno, f"a.{kind}", records, *flags, "op", "--rejects", "bad.jsonl")
    assert rows(limno) == [(1, "new"), (3, "c")]
    first = 7 if kind == "csv" else 6
    assert [int(reject["place"].split()[-1]) - first for reject in rejects(limno)] == [0, 1, 2, 3]
    reasons = ['"x" is not an operation', "NOT NULL (column name)", "key (column id)", "operation"]
    for reject, reason in zip(rejects(limno), reasons, strict=True):
        assert reason in reject["reason"]


def feed(*changes):
    return [
        {"id": key, "v": v, "_change_type": change, "_commit_version": version}
        | {"_commit_timestamp": f"2026-01-0{day}"}
        for change, key, v, version, day in changes
    ]


@each_kind
@pytest.mark.parametrize("batch_rows", [1, 100])
def test_in_a_change_feed_each_commits_removals_come_first(limno, kind, batch_rows):
    records = feed(
        ("insert", 1, "a", 900, 1),
        ("insert", 2, "b", 900, 1),
        ("update_postimage", 1, "c", 17, 2),
        ("insert", 2, "d", 17, 2),
        ("update_preimage", 1, "a", 17, 2),
        ("delete", 2, "b", 17, 2),
        ("delete", 2, "d", 400, 3),
    )
    load(limno, f"a.{kind}", as_kind(kind, records), "--key", "id", "--batch-rows", batch_rows)
    assert rows(limno) == [(1, "c")]


@each_kind
def test_a_change_feed_out_of_order_is_refused(limno, kind):
    records = feed(("delete", 1, "a", 2, 2), ("insert", 1, "a", 1, 1))
    assert "sort the input" in refusal(limno, f"a.{kind}", as_kind(kind, records), "--key", "id")


def test_json_gives_nested_types_that_grow(limno):
    first = [
        {"id": 1, "at": {"x": 1}, "tags": [{"k": "a"}], "mixed": 1, "code": "007", "void": None},
        {"ID": 2, "at": {"x": 0.5}, "tags": [], "mixed": {"a": [1.10]}, "huge": 10**20},
    ]
    load(limno, "a.jsonl", first)
    load(limno, "b.jsonl", [{"id": 3, "at": {"day": "2026-01-31"}, "tags": [{"n": 1}]}])
    assert types(limno) == {
        "id": "BIGINT",
        "at": "STRUCT<x: DOUBLE, day: DATE>",
        "tags": "ARRAY<STRUCT<k: STRING, n: BIGINT>>",
        "mixed": "STRING",
        "code": "STRING",
        "void": "STRING",
        "huge": "DECIMAL(38,0)",
    }
    assert rows(limno, 'id, "at", tags, mixed, huge') == [
        (1, {"x": 1.0, "day": None}, [{"k": "a", "n": None}], "1", None),
        (2, {"x": 0.5, "day": None}, [], '{"a":[1.1]}', 10**20),
        (3, {"x": None, "day": "2026-01-31"}, [{"k": None, "n": 1}], None, None),
    ]


def test_json_in_other_layouts(limno):
    records = [{"id": 1, "s": '}]"\\'}, {"id": 2, "s": "é"}]
    pretty = "\n".join(json.dumps(record, indent=2) for record in records)
    lines = "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    layouts = [json.dumps(records), json.dumps(records, indent=1), pretty, lines.encode("utf-16")]
    for number, layout in enumerate(layouts):
        load(limno, f"file{number}", layout)
    assert rows(limno) == [(1, '}]"\\')] * 4 + [(2, "é")] * 4
    assert "cut short" in refusal(limno, "cut.json", json.dumps(records)[:-1])


def test_bad_json_leaves_no_trace_in_the_rows_around_it(limno):
    create(limno, "id INT, m MAP<STRING, INT>, s STRUCT<a: ARRAY<INT>>")
    good = '{"id": 1, "m": {"k": 1}, "s": {"a": [1, 2]}}'
    bad = ['{"id": 2', "[1]", "text", '{"id": 01}', '{"id": 1} x', '{"id": 1, "ID": 2}']
    bad += ['{"m": {"k": 1, "k": 2}}', '{"m": {"k": 2}, "s": {"a": [3, "x"]}}', '{"id": 1.5}']
    bad += ['{"s": ' + "[" * 100_000 + "]" * 100_000 + "}"]
    text = "\n".join(itertools.chain.from_iterable((line, good) for line in bad))
    load(limno, "a.jsonl", text, "--rejects", "bad.jsonl")
    assert rows(limno) == [(1, {"k": 1}, {"a": [1, 2]})] * len(bad)
    assert [reject["record"] for reject in rejects(limno)] == bad
    assert "more than 64 levels" in rejects(limno)[-1]["reason"]


def test_a_record_over_the_limit(limno):
    save(limno, "a.jsonl", '{"s": "a"}\n{"s": "' + "x" * (65 << 20) + '"}\n{"s": "b"}\n')
    said = limno.run("ingest", TABLE, "a.jsonl", status=1).stderr
    assert "a.jsonl line 2: the record is longer than 64 MiB" in said
    limno.run("ingest", TABLE, "a.jsonl", "--rejects", "bad.jsonl")
    assert rows(limno) == [("a",), ("b",)]


def test_parquet_types_become_those_of_every_format(limno):
    noon = datetime.datetime(2026, 1, 31, 12)
    columns = {
        "tiny": pa.array([1], pa.int8()),
        "unsigned": pa.array([2**64 - 1], pa.uint64()),
        "coded": pa.array(["x"]).dictionary_encode(),
        "large": pa.array([["y"]], pa.large_list(pa.large_string())),
        "nanos": pa.array([noon], pa.timestamp("ns", "Asia/Tokyo")),
        "void": pa.nulls(1),
    }
    load(limno, "a.parquet", pa.table(columns))
    assert list(types(limno).values()) == [
        *["INT", "DECIMAL(20,0)", "STRING", "ARRAY<STRING>", "TIMESTAMP", "STRING"]
    ]
    assert rows(limno) == [(1, 2**64 - 1, "x", ["y"], "2026-01-31 12:00:00+00", None)]
    fine = pa.table({"nanos": pa.array([0, 1], pa.timestamp("ns"))})
    assert "b.parquet row 2" in refusal(limno, "b.parquet", fine)


def test_parquet_of_other_types_is_converted_where_nothing_is_lost(limno):
    create(limno, "day DATE, amount DECIMAL(4,2), code STRING, d DECIMAL(3,1)")
    given = {"day": ["2026-01-31", "soon", None], "amount": [1.25, 1, 1.234], "code": [7, 8, 9]}
    given["d"] = [Decimal("1234.5")] * 3
    load(limno, "a.parquet", pa.table(given), "--rejects", "bad.jsonl")
    assert rows(limno) == [("2026-01-31", 1.25, "7", 1234.5)]
    assert [reject["reason"] for reject in rejects(limno)] == [
        '"soon" is not a DATE (column day)',
        "1.234 is not a DECIMAL(4,2) (column amount)",
    ]
    said = refusal(limno, "b.parquet", pa.table({"day": [[1]]}), "--rejects", "bad.jsonl")
    assert 'b.parquet: column "day" is DATE' in said


NAMES = re.compile(r'"[^"]*" ?:')


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_each_damaged_line_is_either_a_row_or_a_reject(limno, kind):
    limno.sql(f"CREATE TABLE db.old ({EVERY_TYPE}); INSERT INTO db.old VALUES {AWKWARD_ROWS}")
    limno.sql("UPDATE db.old SET text = 'x', words = ['a', 'b c'] WHERE id = 1")
    create(limno, EVERY_TYPE)
    limno.run("scan", "db.old", "-o", f"a.{kind}")
    whole = (limno.directory / f"a.{kind}").read_text().splitlines()
    rng = random.Random(1)
    damaged = []
    for line in rng.choices(whole[-4:], k=3000):
        at = rng.randrange(1, len(line))
        changed = line[:at] + rng.choice(["", *"09-.,:e[]{}'\\ é"]) + line[at + 1 :]
        # A lost quote would join lines, and a changed name would be a new column.
        if line[at] != '"' and set(NAMES.findall(changed)) <= set(NAMES.findall(line)):
            damaged.append(changed)
    good = whole + whole[-4:] * 60
    flags = ["--rejects", "bad.jsonl", "--date-order", "dmy", "--decimal-separator", "."]
    load(limno, f"b.{kind}", "\n".join(good + damaged), *flags)
    stored = len(rows(limno))
    assert stored > 244
    assert stored + len(rejects(limno)) == 244 + len(damaged)
