"""Eight processes write to one table at once, with its default retry settings."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.command import by_path
from support.hudi_tables import LONG_MEMORY, properties_clause
from support.tables import create_table, each_mode

WRITERS = range(8)
STEPS = range(4)


@pytest.fixture(params=["catalog", "path"])
def table(request, tmp_path):
    return "local.db.t" if request.param == "catalog" else by_path(tmp_path / "t")


def at_once(work):
    with ThreadPoolExecutor(len(WRITERS)) as pool:
        return list(pool.map(work, WRITERS))


@each_mode
def test_every_append_and_update_lands_once(limno, table, mode):
    limno.sql(create_table(table, "writer INT, step INT, touched INT", mode=mode))

    def append_and_update(writer):
        statements = (
            f"INSERT INTO {table} VALUES ({writer}, {step}, 0);"
            f"UPDATE {table} SET touched = touched + 1 WHERE writer = {writer};"
            for step in STEPS
        )
        limno.sql("".join(statements))

    at_once(append_and_update)

    assert limno.rows(f"SELECT * FROM {table} ORDER BY ALL") == [
        (writer, step, len(STEPS) - step) for writer in WRITERS for step in STEPS
    ]
    assert limno.value(f"SELECT count(*) FROM {table}.snapshots") >= 2 * len(WRITERS) * len(STEPS)


@each_mode
@pytest.mark.parametrize("version", [2, 3])
def test_no_increment_of_one_row_is_lost(limno, table, mode, version):
    limno.sql(create_table(table, "id INT, n INT", mode=mode, version=version))
    limno.sql(f"INSERT INTO {table} VALUES (1, 0), (2, 0)")

    def increment(_):
        statement = f"UPDATE {table} SET n = n + 1 WHERE id = 1"
        return [limno.run("sql", "-c", statement, status=None) for _ in STEPS]

    runs = [run for runs in at_once(increment) for run in runs]

    # A statement may lose its every rerun, but must then say so and have changed nothing.
    for run in runs:
        assert run.returncode == 0 or (run.returncode == 1 and "conflict" in run.stderr), run.stderr
    landed = sum(run.returncode == 0 for run in runs)
    assert landed >= len(STEPS)
    assert limno.rows(f"SELECT * FROM {table} ORDER BY id") == [(1, landed), (2, 0)]


def test_one_of_many_creators_wins(limno, table):
    def create(writer):
        statement = f"CREATE TABLE {table} USING iceberg AS SELECT {writer} AS writer"
        return limno.run("sql", "-c", statement, status=None)

    runs = at_once(create)

    [winner] = [writer for writer in WRITERS if runs[writer].returncode == 0]
    assert all("exists" in run.stderr for run in runs if run.returncode != 0)
    assert limno.rows(f"SELECT * FROM {table}") == [(winner,)]


@pytest.mark.parametrize("using", ["iceberg", "delta", "hudi"])
@pytest.mark.parametrize("named", [True, False])
def test_replacing_a_table_with_its_own_rows_loses_no_append(limno, tmp_path, using, named):
    table = "local.db.t" if named else by_path(tmp_path / "t", using)
    kind = f"USING {using} {properties_clause(LONG_MEMORY)}"
    replace = f"CREATE OR REPLACE TABLE {table} {kind} AS SELECT DISTINCT * FROM {table}"
    limno.sql(f"CREATE TABLE {table} (writer INT, step INT) {kind}")

    def append_or_replace(writer):
        for step in STEPS:
            if writer < 2:
                limno.sql(replace)
            else:
                limno.sql(f"INSERT INTO {table} VALUES ({writer}, {step})")

    at_once(append_or_replace)

    assert limno.rows(f"SELECT * FROM {table} ORDER BY ALL") == [
        (writer, step) for writer in WRITERS[2:] for step in STEPS
    ]


@pytest.mark.parametrize(
    "using",
    [
        "delta",
        "delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')",
        *(
            f"hudi {properties_clause({'type': kind, 'primaryKey': 'id'} | LONG_MEMORY)}"
            for kind in ("cow", "mor")
        ),
    ],
    ids=["delta", "delta vectors", "hudi cow", "hudi mor"],
)
def test_other_formats_lose_no_increment_either(limno, using):
    limno.sql(f"CREATE TABLE t USING {using} AS FROM (VALUES (1, 0), (2, 0)) AS v (id, n)")

    at_once(lambda _: limno.sql("UPDATE t SET n = n + 1 WHERE id = 1;" * len(STEPS)))

    assert limno.rows("SELECT * FROM t ORDER BY id") == [(1, len(WRITERS) * len(STEPS)), (2, 0)]
