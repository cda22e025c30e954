"""Spark reads a Hudi mirror, whose files have no meta columns."""

from types import SimpleNamespace

from support import sample
from support.conversions import convert, location, with_deletes
from support.rows import assert_same_rows
from support.upkeep import create


def mirror_of(table):
    convert(table, "hudi")
    return SimpleNamespace(path=location(table.path, "hudi"))


def test_links_and_rewritten_files_before_and_after_a_sync(limno, spark):
    table, rows = with_deletes(limno, "iceberg")
    assert spark.rows(mirror_of(table), columns=("id", "n", "zone")) == rows
    table.sql("DELETE FROM {t} WHERE id = 0")
    assert spark.rows(mirror_of(table), columns=("id", "n", "zone")) == rows[1:]


def test_every_type(limno, spark):
    table = create(limno, "delta", columns=sample.COLUMN_LIST, partition=None)
    sample.insert_with_limno(limno, table)
    assert_same_rows(spark.arrow(mirror_of(table)), sample.ROWS)
