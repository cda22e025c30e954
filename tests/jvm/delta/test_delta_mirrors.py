"""Spark reads a Delta mirror, and cannot harm its owner."""

import pytest

from support.conversions import convert, name_of, with_deletes


def test_it_reads_renamed_columns_and_masks_but_does_not_vacuum(limno, spark):
    table, rows = with_deletes(limno, "iceberg")
    table.sql("ALTER TABLE {t} RENAME COLUMN n TO total")
    convert(table, "delta")
    name = name_of(table, "delta")
    assert spark.rows(f"SELECT id, total, zone FROM {name} ORDER BY id") == rows

    table.age()
    before = table.files()
    with pytest.raises(Exception, match="limnoMirrorV1"):
        spark.sql(f"VACUUM {name} RETAIN 0 HOURS")
    assert table.files() == before

    convert(table, "delta", "--own")
    spark.sql(f"DELETE FROM {name} WHERE id = 0")
    assert limno.rows(f"FROM {name} ORDER BY id") == rows[1:]
