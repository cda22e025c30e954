"""Every kind of upkeep runs while other processes write and read. LIMNO_SEED picks other races."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from support.command import by_path
from support.hudi_tables import LONG_MEMORY, properties_clause
from support.upkeep import EXPIRE, MANIFESTS, UNCHECKED, create, each_kind

WRITERS = range(2)
STEPS = 12

# These leave a running statement all that it needs.
GENTLE = [
    "OPTIMIZE {t}",
    "OPTIMIZE {t} ZORDER BY (id, n)",
    "CALL system.rewrite_data_files(table => '{t}', options => map('rewrite-all', 'true'))",
    "CALL system.convert_equality_deletes('{t}')",
    "CALL system.rewrite_position_delete_files('{t}')",
    MANIFESTS,
    "CALL system.expire_snapshots('{t}')",
    "CALL system.remove_orphan_files('{t}')",
    "VACUUM {t}",
    "maintain",
]
# These may take away the version that it reads, but never a file that it has written.
HARSH = [
    EXPIRE,
    "CALL system.run_clean(table => '{t}', retain_commits => 1)",
    UNCHECKED + "VACUUM {t} RETAIN 1 HOURS",
    GENTLE[2],
]


class Writer:
    """Changes only rows of its own, so it knows what they must be."""

    def __init__(self, table, number, seed, deletes):
        self.table, self.number, self.deletes = table, number, deletes
        self.random = random.Random(f"{seed} {number}")
        self.rows = {}
        self.failures = []

    def step(self, step):
        ids = [self.number + len(WRITERS) * self.random.randrange(12) for _ in range(3)]
        listed = f"({', '.join(map(str, ids))})"
        choice = self.random.randrange(4) if self.rows else 0
        after = dict(self.rows)
        if choice < 2:
            after |= dict.fromkeys(ids, step)
            source = self.table.limno.directory / f"{self.number}-{step}.csv"
            source.write_text("id,n,zone\n" + "".join(f"{i},{step},z{i % 3}\n" for i in ids))
            command = ["ingest", self.table, source, "--key", "id", "--deletes", self.deletes]
        elif choice == 2:
            after |= {i: after[i] + 100 for i in ids if i in after}
            command = ["sql", "-c", f"UPDATE {self.table} SET n = n + 100 WHERE id IN {listed}"]
        else:
            after = {i: n for i, n in after.items() if i not in ids}
            command = ["sql", "-c", f"DELETE FROM {self.table} WHERE id IN {listed}"]
        done = self.table.limno.run(*command, status=None)
        if done.returncode == 0:
            self.rows = after
        else:
            self.failures.append(done.stderr)

    def check(self):
        query = f"SELECT id, n FROM {self.table} WHERE id % {len(WRITERS)} = {self.number}"
        done = self.table.limno.run("sql", "--format", "csv", "-c", query, status=None)
        if done.returncode != 0:
            self.failures.append(done.stderr)
            return
        rows = [tuple(map(int, line.split(","))) for line in done.stdout.split()[1:]]
        assert sorted(rows) == sorted(self.rows.items())

    def run(self):
        for step in range(STEPS):
            self.step(step)
            if step % 3 == 2:
                self.check()


def keep_up(table, operations, choose, is_over):
    """Runs every operation at least once, and returns the failures."""
    failures = []
    while True:
        for operation in choose.sample(operations, len(operations)):
            sql = ["sql", "-c", operation.replace("{t}", str(table))]
            done = table.limno.run(
                *([operation, table] if operation == "maintain" else sql), status=None
            )
            if done.returncode != 0:
                failures.append(done.stderr)
        if is_over.is_set():
            return failures


@each_kind
@pytest.mark.parametrize("operations", [GENTLE, HARSH], ids=["gentle", "harsh"])
def test_no_row_is_lost_or_revived(limno, kind, operations):
    seed = f"{kind} {os.environ.get('LIMNO_SEED', '')}"
    table = create(limno, kind)
    if kind.startswith("hudi"):
        table.sql(f"ALTER TABLE {{t}} SET {properties_clause(LONG_MEMORY)}")
    deletes = ["equality" if kind.startswith("iceberg") else "position", "position"]
    writers = [Writer(table, number, seed, deletes[number]) for number in WRITERS]
    is_over = Event()

    with ThreadPoolExecutor(len(WRITERS) + 1) as pool:
        upkeep = pool.submit(keep_up, table, operations, random.Random(seed), is_over)
        try:
            list(pool.map(Writer.run, writers))
        finally:
            is_over.set()

    # Whatever fails has changed nothing, and upkeep gives way to writers.
    failures = [failure for writer in writers for failure in writer.failures]
    if operations is GENTLE:
        assert failures == []
    for failure in failures:
        assert "No such file" in failure or "missing" in failure, failure
    for failure in upkeep.result():
        assert "nothing was" in failure or "under way" in failure, failure
    expected = sorted(row for writer in writers for row in writer.rows.items())
    assert expected
    assert table.rows("SELECT id, n FROM {t} ORDER BY id") == expected


@pytest.mark.parametrize("using", ["iceberg", "delta"])
def test_streams_that_seldom_list_the_table_miss_no_commit_of_each_other(limno, tmp_path, using):
    path = tmp_path / "t"
    limno.sql(f"CREATE TABLE {by_path(path, using)} (id BIGINT) USING {using}")
    for number in range(1000 if using == "iceberg" else 0):
        (path / f"metadata/{number}.avro").touch()

    def stream(writer):
        source = tmp_path / f"{writer}.csv"
        source.write_text("id\n" + "".join(f"{writer * 40 + i}\n" for i in range(40)))
        limno.run("ingest", path, source, "--batch-rows", 1, "--maintain")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(stream, range(3)))

    assert limno.scan(path).sort_by("id")["id"].to_pylist() == list(range(120))
