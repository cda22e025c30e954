"""Spark applies the equality deletes that `limno ingest` writes."""

import random

import pytest

from support.streams import TABLE, ingest
from support.tables import create_table, each_version


@each_version
@pytest.mark.parametrize("partitioning", [[], ["zone"]], ids=["flat", "split"])
def test_spark_reads_a_stream_and_compacts_it(limno, spark, version, partitioning):
    table = f"local.{TABLE}"
    columns = "id BIGINT, shop STRING, zone STRING, n INT"
    limno.sql(create_table(table, columns, partitioning=partitioning, version=version))
    chance, expected = random.Random(version), {}

    def stream():
        records = []
        for n in range(120):
            key = (chance.randrange(12), chance.choice(["a", "é", "x" * 40]))
            op, zone = chance.choice("uuud"), chance.choice("ns")
            records.append({"op": op, "id": key[0], "shop": key[1], "zone": zone, "n": n})
            expected.pop(key, None)
            if op == "u":
                expected[key] = (*key, zone, n)
        flags = ["--key=id,shop", "--op-column=op", "--deletes=equality", "--batch-rows=20"]
        ingest(limno, records, *flags)

    def check():
        for engine in (spark, limno):
            assert sorted(engine.rows(f"SELECT * FROM {table}")) == sorted(expected.values())

    stream()
    assert spark.rows(f"SELECT DISTINCT content FROM {table}.delete_files") == [(2,)]
    check()
    everything = "options => map('rewrite-all', 'true')"
    spark.sql(f"CALL local.system.rewrite_data_files(table => '{TABLE}', {everything})")
    check()
    stream()
    check()
