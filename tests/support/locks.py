"""Tables of any format that name a lock."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.command import by_path
from support.hudi_tables import properties_clause

each_format = pytest.mark.parametrize("using", ["iceberg", "delta", "hudi"])
each_queueing_format = pytest.mark.parametrize("using", ["iceberg", "delta"])

# It takes a Hudi table's lock once and, unlike a change of rows, is not run again.
TOUCH = "ALTER TABLE {t} SET TBLPROPERTIES ('touched' = 'yes')"


def lock_properties(settings):
    return {f"hoodie.write.lock.{key}": value for key, value in settings.items()}


def create_counter(limno, using, settings, location=None, more=None):
    """A table `t` with the one row (0, 0). Returns its name."""
    table = by_path(location or limno.directory / "t", using)
    clause = properties_clause(lock_properties(settings) | (more or {}))
    limno.sql(f"CREATE TABLE {table} {clause} AS SELECT 0 AS id, 0 AS n")
    return table


def count_up(limno, table, times=1):
    """Returns how often a statement was run to that end."""
    update = f"UPDATE {table} SET n = n + 1 WHERE id = 0 AND (SELECT nextval('runs')) > 0;"
    return limno.value(f"CREATE TEMP SEQUENCE runs; {update * times} SELECT currval('runs')")


def count_up_at_once(limno, table, writers=4, times=3):
    """Checks that nothing is lost, and returns how many runs of a statement were in vain."""
    with ThreadPoolExecutor(writers) as pool:
        runs = sum(pool.map(lambda _: count_up(limno, table, times), range(writers)))
    assert limno.rows(f"FROM {table}") == [(0, writers * times)]
    return runs - writers * times
