"""Rows of every type that all the engines share, with the values that implementations get wrong."""

import math
import operator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet

from support.command import quoted

_CLOCKS = [
    datetime(1969, 12, 31, 23, 59, 59, 999999),
    datetime(1970, 1, 1),
    datetime(2024, 2, 29, 8, 0, 0, 700),
    datetime(1900, 1, 1, 12, 30),
    datetime(2200, 12, 31, 23, 59, 59, 999999),
    datetime(2024, 2, 29, 9),
]
_ADDRESS = pa.struct([("city", pa.string()), ("spot", pa.struct([("floor", pa.int32())]))])
_VISIT = pa.struct([("at_day", pa.date32()), ("scores", pa.list_(pa.int32()))])


def _decimals(scale, *texts):
    return [Decimal(f"{Decimal(text):.{scale}f}") for text in texts]


# name: (type in a column list, Arrow type, values). A last row is null in all of them.
_COLUMNS = {
    "flag": ("BOOLEAN", pa.bool_(), [True, False, True, False, True, False]),
    "small": ("INT", pa.int32(), [-1, -100, -101, 0, 2**31 - 1, -(2**31) + 100]),
    "big": ("BIGINT", pa.int64(), [-1, 2**31, -(2**63) + 100, 0, 2**63 - 1, 34]),
    "ratio": ("FLOAT", pa.float32(), [-1.5, 0.25, math.nan, 2.0**100, 7.0, -(2.0**-20)]),
    "measure": ("DOUBLE", pa.float64(), [0.1, -1e300, 1e300, math.nan, 2.5, -7.0]),
    "price": (
        "DECIMAL(9, 2)",
        pa.decimal128(9, 2),
        _decimals(2, "-1.28", "1.28", "-0.01", "0.00", "9999999.99", "-327.69"),
    ),
    "total": (
        "DECIMAL(18, 4)",
        pa.decimal128(18, 4),
        _decimals(4, "-0.0128", "0.0255", "99999999999999.9999", "-9999999999999.9999", "1", "-1"),
    ),
    "huge": (
        "DECIMAL(38, 10)",
        pa.decimal128(38, 10),
        _decimals(10, "9" * 28 + ".5", "-" + "9" * 27 + ".5", "-0.0000000001", "0", "1.5", "-256"),
    ),
    "born": ("DATE", pa.date32(), [clock.date() for clock in _CLOCKS]),
    "moment": ("TIMESTAMP", pa.timestamp("us", "UTC"), [c.replace(tzinfo=UTC) for c in _CLOCKS]),
    "clock": ("TIMESTAMP_NTZ", pa.timestamp("us"), _CLOCKS[::-1]),
    "label": (
        "STRING",
        pa.string(),
        # Bounds are cut after 16 characters: in a two-byte one, before the surrogates, at the last.
        ["a" * 15 + "éz", "b" * 15 + "\ud7ffz", "c" * 15 + "\U0010ffffz", "m" * 20, "x/y %2F", ""],
    ),
    "payload": (
        "BINARY",
        pa.binary(),
        [b"\x00", b"\xff" * 20, b"\x01" * 15 + b"\xff\xff", b"\x80\x7f", b"abc", b"\x7f"],
    ),
    "tags": (
        "ARRAY<STRING>",
        pa.list_(pa.string()),
        [["a", "b"], [], [None], ["é"], None, ["c", None, "c"]],
    ),
    "counts": (
        "MAP<STRING, INT>",
        pa.map_(pa.string(), pa.int32()),
        [{"a": 1, "b": 2}, {}, {"c": None}, None, {"": 0}, {"d": -1}],
    ),
    "address": (
        "STRUCT<city: STRING, spot: STRUCT<floor: INT>>",
        _ADDRESS,
        [
            {"city": "Oslo", "spot": {"floor": 3}},
            {"city": None, "spot": None},
            {"city": "Lima", "spot": {"floor": None}},
            None,
            {"city": "Pune", "spot": {"floor": -1}},
            {"city": "Oslo", "spot": None},
        ],
    ),
    "visits": (
        "ARRAY<STRUCT<at_day: DATE, scores: ARRAY<INT>>>",
        pa.list_(_VISIT),
        [
            [{"at_day": date(2020, 1, 1), "scores": [1, None]}, {"at_day": None, "scores": []}],
            [None],
            [],
            [{"at_day": date(1960, 5, 5), "scores": None}],
            None,
            [{"at_day": date(2021, 1, 1), "scores": [7]}],
        ],
    ),
}

ROWS = pa.table(
    {"id": pa.array(range(7), pa.int64())}
    | {name: pa.array([*values, None], kind) for name, (_, kind, values) in _COLUMNS.items()}
)
# As each format's Python package has them. PyIceberg turns a null list of structs into an empty
# one, as it reads and as it writes, and hudi-rs cannot open a table with a TIMESTAMP_NTZ.
PEERS_ROWS = {
    "iceberg": ROWS.drop_columns("visits").append_column(
        "visits", pa.array([each or [] for each in ROWS["visits"].to_pylist()], ROWS["visits"].type)
    ),
    "delta": ROWS,
    "hudi": ROWS.drop_columns("clock"),
}
COLUMN_LIST = ", ".join(["id BIGINT", *(f"{name} {sql}" for name, (sql, _, _) in _COLUMNS.items())])
PRIMITIVES = [name for name, (_, kind, _) in _COLUMNS.items() if not pa.types.is_nested(kind)]

_TRUNCATED = ["small", "big", "price", "total", "huge", "label", "payload"]
_TIMES = ["born", "moment", "clock"]

# name: {column: its partition term}. Together, every transform on every type that it takes.
PARTITIONINGS = {
    "identity": {name: name for name in PRIMITIVES},
    "bucket": {name: f"bucket(16, {name})" for name in _TRUNCATED + _TIMES},
    "truncate": {
        name: f"truncate({2 if name in ('label', 'payload') else 100}, {name})"
        for name in _TRUNCATED
    },
    "years": {name: f"years({name})" for name in _TIMES},
    "months": {name: f"months({name})" for name in _TIMES},
    "days": {name: f"days({name})" for name in _TIMES},
    "hours": {name: f"hours({name})" for name in _TIMES[1:]},
}


def write_parquet(directory):
    path = directory / "sample.parquet"
    pyarrow.parquet.write_table(ROWS, path)
    return path


def insert_with_limno(limno, table, file_per_row=False):
    """With a file for each row, every value becomes a bound."""
    insert = f"INSERT INTO {table} SELECT * FROM {quoted(write_parquet(limno.directory))}"
    if file_per_row:
        insert = "".join(f"{insert} WHERE id = {id_};" for id_ in ROWS["id"].to_pylist())
    limno.sql(insert)


def literal(column, value):
    """`value` in SQL that both limno and Spark understand."""
    sql_type = _COLUMNS[column][0]
    if isinstance(value, bytes):
        return f"unhex('{value.hex()}')"
    text = format(value, "f") if isinstance(value, Decimal) else value
    return f"CAST({quoted(text)} AS {sql_type})"


@dataclass(frozen=True)
class Filter:
    column: str
    comparison: str  # =, <, >=, IS NULL or IS NOT NULL
    value: object = None

    def __str__(self):
        operand = "" if self.value is None else literal(self.column, self.value)
        return f"{self.column} {self.comparison} {operand}"

    def passes(self, value):
        if self.value is None:
            return (value is None) == (self.comparison == "IS NULL")
        return value is not None and _COMPARISONS[self.comparison](value, self.value)

    @property
    def ids(self):
        """The ids of the rows that pass."""
        return [row["id"] for row in ROWS.to_pylist() if self.passes(row[self.column])]


_COMPARISONS = {"=": operator.eq, "<": operator.lt, ">=": operator.ge}


def filters(columns=PRIMITIVES):
    """Filters that lose a row if a bound, a null count or a partition value is wrong."""
    for column in columns:
        values = sorted({value for value in _COLUMNS[column][2] if value == value})
        yield Filter(column, "IS NULL")
        yield Filter(column, "IS NOT NULL")
        yield from (Filter(column, "=", value) for value in values)
        # Engines disagree on whether NaN is above or outside a range.
        if not isinstance(values[0], float):
            yield Filter(column, "<", values[len(values) // 2])
            yield Filter(column, ">=", values[len(values) // 2])


def assert_filters_hold(engine, table, columns=PRIMITIVES):
    """Runs every filter, each as a scan of its own within one query."""
    checked = list(filters(columns))
    scans = (f"SELECT {n} AS n, id FROM {table} WHERE {each}" for n, each in enumerate(checked))
    found = sorted(engine.rows(" UNION ALL ".join(scans)))
    actual = {str(each): [id_ for m, id_ in found if m == n] for n, each in enumerate(checked)}
    assert actual == {str(each): each.ids for each in checked}
