"""Spark reads an Iceberg mirror, whose files have no field ids."""

import pytest

from support.conversions import convert, with_deletes


@pytest.mark.parametrize("owner", ["delta", "hudi"])
def test_it_reads_the_same_rows(limno, spark, owner):
    table, rows = with_deletes(limno, owner)
    convert(table, "iceberg")
    spark.add_catalog("paths", type="hadoop", warehouse=limno.warehouse)
    assert spark.rows("SELECT * FROM paths.db.t ORDER BY id") == rows
    with pytest.raises(Exception, match="GC is disabled"):
        spark.sql("CALL paths.system.remove_orphan_files('db.t')")
