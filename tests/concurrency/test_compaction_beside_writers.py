"""Two processes rewrite a table's files over and over while others change its rows."""

from concurrent.futures import ThreadPoolExecutor

import pytest

WRITERS = range(2)
STEPS = range(6)
TABLES = {
    "iceberg": "'format-version' = '3', 'write.update.mode' = 'merge-on-read'",
    "delta": "'delta.enableDeletionVectors' = 'true'",
    "hudi": """type = 'mor', 'hoodie.parquet.small.file.limit' = '0',
        'hoodie.clean.policy' = 'KEEP_LATEST_BY_HOURS'""",
}


@pytest.mark.parametrize("using", TABLES)
def test_no_change_is_lost_and_no_row_comes_back(limno, using):
    limno.sql(f"""CREATE TABLE t (writer INT, step INT, touched INT) USING {using}
                  PARTITIONED BY (writer) TBLPROPERTIES ({TABLES[using]})""")

    def write(writer):
        limno.sql(
            "".join(
                f"""INSERT INTO t VALUES ({writer}, {step}, 0), ({writer}, -1, 0);
                    UPDATE t SET touched = touched + 1 WHERE writer = {writer};
                    DELETE FROM t WHERE writer = {writer} AND step < 0;"""
                for step in STEPS
            )
        )

    def rewrite(statement):
        while not all(writer.done() for writer in writers):
            run = limno.run("sql", "-c", statement, status=None)
            assert run.returncode == 0 or "nothing was committed" in run.stderr, run.stderr

    with ThreadPoolExecutor(len(WRITERS) + 2) as pool:
        writers = [pool.submit(write, writer) for writer in WRITERS]
        list(pool.map(rewrite, ["OPTIMIZE t", "OPTIMIZE t ZORDER BY (step, touched)"]))
        for writer in writers:
            writer.result()

    assert limno.rows("SELECT * FROM t ORDER BY ALL") == [
        (writer, step, len(STEPS) - step) for writer in WRITERS for step in STEPS
    ]
