"""Tables to convert, and each format's own peer to read the results."""

from pathlib import Path

import pyarrow as pa
import pytest

from support.command import by_path
from support.file_order import newest_metadata
from support.upkeep import create

FORMATS = ["iceberg", "delta", "hudi"]
# Each hides rows without rewriting their files.
MASKING = {"iceberg": "iceberg", "delta": "delta_vectors", "hudi": "hudi9"}

DIRECTIONS = [(owner, mirror) for owner in FORMATS for mirror in FORMATS if owner != mirror]
each_direction = pytest.mark.parametrize(("owner", "mirror"), DIRECTIONS)
each_in_place = pytest.mark.parametrize(
    ("owner", "mirror"), [pair for pair in DIRECTIONS if pair[1] != "hudi"]
)

ZONES = ["k 1", "a:b%", None]


def with_deletes(limno, owner, partition="zone"):
    """A table with an untouched file, and files with deleted and updated rows; and its rows."""
    table = create(limno, MASKING[owner], partition=partition)
    table.sql("""
        INSERT INTO {t} SELECT i, 0, ['k 1', 'a:b%', NULL][i % 3 + 1] FROM range(30) r(i);
        DELETE FROM {t} WHERE id IN (3, 4);
        UPDATE {t} SET n = 7 WHERE id = 6""")
    return table, [(i, 7 if i == 6 else 0, ZONES[i % 3]) for i in range(30) if i not in (3, 4)]


def convert(table, mirror, *flags):
    return table.limno.run("convert", table, "--to", mirror, *flags, warm=True).stdout


def location(path, mirror):
    return Path(f"{path}.hudi") if mirror == "hudi" else path


def name_of(table, mirror):
    return by_path(location(table.path, mirror), mirror)


def open_iceberg(path):
    from pyiceberg.table import StaticTable

    return StaticTable.from_metadata(str(newest_metadata(path.glob("metadata/*.metadata.json"))))


def peer_read(path, table_format):
    """The table at `path`, as PyIceberg, delta-rs or hudi-rs reads it."""
    if table_format == "iceberg":
        return open_iceberg(path).scan().to_arrow()
    if table_format == "delta":
        from deltalake import DeltaTable, QueryBuilder

        query = QueryBuilder().register("t", DeltaTable(path)).execute("SELECT * FROM t")
        return pa.table(query.read_all())
    from hudi import HudiTable

    rows = pa.Table.from_batches(HudiTable(str(path)).read())
    return rows.select([name for name in rows.column_names if not name.startswith("_hoodie_")])


def tuples(rows, columns=("id", "n", "zone")):
    return sorted(tuple(row[name] for name in columns) for row in rows.to_pylist())


def mirrored_rows(table, mirror, columns=("id", "n", "zone")):
    """What the mirror's peer reads, which must be what limno reads."""
    rows = tuples(peer_read(location(table.path, mirror), mirror), columns)
    assert (
        table.rows(f"SELECT {', '.join(columns)} FROM {name_of(table, mirror)} ORDER BY 1") == rows
    )
    return rows
