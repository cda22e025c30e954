"""Directories of Parquet files as the owner."""

from datetime import date

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from support import sample
from support.command import by_path
from support.conversions import FORMATS, location, peer_read, tuples
from support.rows import assert_same_rows
from support.upkeep import VACUUM_ALL, age, files_in

each_mirror = pytest.mark.parametrize("mirror", FORMATS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events"


def write(file, **columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), file)


def convert(limno, path, mirror, *flags):
    return limno.run("convert", path, "--to", mirror, *flags).stdout


def read(path, mirror):
    return peer_read(location(path, mirror), mirror)


@each_mirror
def test_every_type(limno, path, mirror):
    path.mkdir()
    rows = sample.PEERS_ROWS[mirror]
    pq.write_table(sample.ROWS.select(rows.column_names), path / "sample.parquet")
    assert "shared 1 file" in convert(limno, path, mirror)
    assert_same_rows(read(path, mirror), rows)


@each_mirror
def test_hive_partitions(limno, path, mirror):
    write(path / "day=2024-02-29/zone=a%2Fb/code=007/part-0.parquet", id=[1, 2])
    write(path / "day=2024-03-01/zone=__HIVE_DEFAULT_PARTITION__/code=8/000000_0", id=[3])
    (path / "_SUCCESS").touch()
    (path / "day=2024-03-01/.part-0.crc").write_text("x")
    assert ("rewrote" in convert(limno, path, mirror)) == (mirror == "hudi")
    rows = [(1, date(2024, 2, 29), "a/b", "007"), (2, date(2024, 2, 29), "a/b", "007")]
    rows.append((3, date(2024, 3, 1), None, "8"))
    assert tuples(read(path, mirror), ["id", "day", "zone", "code"]) == rows
    plain = pyarrow.dataset.dataset(path, ignore_prefixes=[".", "_", "metadata"])
    assert plain.count_rows() == 3


@each_mirror
def test_files_that_are_added_removed_and_overwritten(limno, path, mirror):
    for name, value in zip("abc", (1, 2, 3), strict=True):
        write(path / f"{name}.parquet", id=[value])
    age(*files_in(path))
    convert(limno, path, mirror)
    size = (path / "b.parquet").stat().st_size
    (path / "a.parquet").unlink()
    write(path / "b.parquet", id=[9])
    assert (path / "b.parquet").stat().st_size == size
    write(path / "d.parquet", id=[4])
    assert "shared 2 files, dropped 2 files; 1 file unchanged" in convert(limno, path, mirror)
    assert tuples(read(path, mirror), ["id"]) == [(3,), (4,), (9,)]
    assert limno.rows(f"FROM {by_path(location(path, mirror), mirror)} WHERE id > 5") == [(9,)]


@each_mirror
def test_files_whose_columns_differ(limno, path, mirror):
    write(path / "a.parquet", id=pa.array([1], "int32"), n=pa.array([200], "uint8"))
    write(path / "b.parquet", id=[2**40], Note=["x"])
    write(path / "c.parquet", id=[3], note=["y"], nothing=[None])
    convert(limno, path, mirror)
    rows = [(1, 200, None), (3, None, "y"), (2**40, None, "x")]
    assert tuples(read(path, mirror), ["id", "n", "Note"]) == rows


def test_a_linked_directory_is_read(limno, path, tmp_path):
    write(path / "zone=a/f.parquet", id=[1])
    write(tmp_path / "elsewhere/f.parquet", id=[2])
    (path / "zone=b").symlink_to(tmp_path / "elsewhere")
    convert(limno, path, "iceberg")
    assert tuples(read(path, "iceberg"), ["id", "zone"]) == [(1, "a"), (2, "b")]


@pytest.mark.parametrize("mirror", ["iceberg", "delta"])
def test_the_mirror_deletes_no_file_and_takes_writes_as_the_owner(limno, path, mirror):
    name = by_path(path, mirror)
    write(path / "a.parquet", id=[1, 2])
    convert(limno, path, mirror)
    write(path / "b.parquet", id=[3])
    age(*files_in(path))
    assert "mirror of a directory" in limno.error(f"DELETE FROM {name}")
    limno.sql(VACUUM_ALL.format(t=name) + f"DROP TABLE {name} PURGE")
    assert files_in(path) == {path / "a.parquet", path / "b.parquet"}

    convert(limno, path, mirror, "--own")
    limno.sql(f"DELETE FROM {name} WHERE id = 1")
    assert tuples(read(path, mirror), ["id"]) == [(2,), (3,)]


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("b.parquet", {"id": ["x"]}, "column id is STRING"),
        ("zone=a/b.parquet", {"id": [2]}, "not partitioned by the same columns"),
        ("metadata/b.parquet", {"id": [2]}, "keeps its metadata"),
        ("_spark_metadata/0", {"id": [2]}, "it has a log of its files"),
        ("notes.txt", None, "notes.txt"),
    ],
)
def test_a_directory_that_is_not_one_table_is_refused(limno, path, name, columns, message):
    write(path / "a.parquet", id=[1])
    if columns:
        write(path / name, **columns)
    else:
        (path / name).write_text("not a Parquet file")
    before = files_in(path)
    assert message in limno.run("convert", path, "--to", "iceberg", status=1).stderr
    assert files_in(path) == before


def test_wrong_calls(limno, path):
    assert "no Parquet file" in limno.run("convert", path, "--to", "delta", status=1).stderr
    assert not path.exists()
    limno.run("convert", path, status=2)
    limno.run("convert", path, "--to", "orc", status=2)
