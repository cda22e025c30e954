"""DuckDB's Iceberg extension reads limno's deletion vectors."""

from contextlib import ExitStack

import pytest

from bench.engines import DuckDB
from support.command import quoted
from support.upkeep import create


@pytest.mark.parametrize(("first", "second"), [(3000, 10), (10, 3000)])
def test_a_long_vector_and_a_short_one_of_one_commit(limno, first, second):
    table = create(limno, "iceberg3", columns="id BIGINT", partition=None)
    gone = {*range(0, 3 * first, 3), *range(10000, 10000 + 3 * second, 3)}
    table.sql(f"""
        INSERT INTO {{t}} FROM range(10000); INSERT INTO {{t}} FROM range(10000, 20000);
        DELETE FROM {{t}} WHERE id IN (SELECT unnest({sorted(gone)}))""")
    kept = set(range(20000)) - gone
    metadata = max(table.path.glob("metadata/*.metadata.json"))
    with ExitStack() as stack:
        query = f"SELECT count(*), sum(id) FROM iceberg_scan({quoted(metadata)})"
        assert DuckDB(stack).sql(query) == [[len(kept), sum(kept)]]
