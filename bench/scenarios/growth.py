"""Whether time and memory grow faster than the job: each job, and the same at a tenth of its size.

The jobs of a table follow one another, and so each runs once.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from bench import peers, tables
from bench.harness import Bench, BenchError, Command, Run, print_table
from bench.tables import Table

ROWS = 10_000_000
FACTOR = 10
MERGED_SHARE = 0.01
INGESTED_SHARE = 0.05
POSITION_COMMITS = 10
EQUALITY_COMMITS = 100


class Jobs:
    """Those of one size."""

    def __init__(self, bench: Bench, rows: int) -> None:
        self.bench = bench
        self.runs: dict[str, Run] = {}
        self.ingested = max(1, int(rows * INGESTED_SHARE))
        merged = max(1, int(rows * MERGED_SHARE))
        self.orders = tables.write_orders(bench, rows)
        self.changes = [
            tables.write_changes(bench, rows, batch, count)
            for batch, count in enumerate([merged, self.ingested, merged, self.ingested])
        ]
        self.expected = [
            tables.expected_totals(bench, self.orders, self.changes[:count])
            for count in range(1 + len(self.changes))
        ]

    def read(self, name: str, command: Command, changes: int) -> None:
        """`changes` says how many of the files of changes the table has taken."""
        self.runs[name] = self.bench.run(command)
        self._check(name, self.runs[name], changes)

    def write(self, name: str, command: Command, table: Table, changes: int) -> None:
        self.runs[name] = self.bench.run(command)
        self._check(name, self.bench.run(table.totals(self.bench, "--no-cache")), changes)

    def merge(self, name: str, table: Table, number: int) -> None:
        statement = tables.merge_file(table, self.changes[number])
        self.write(name, self.bench.limno_sql(statement), table, number + 1)

    def ingest(self, name: str, table: Table, number: int, commits: int, deletes: str) -> None:
        flags = ["--key", "id", "--op-column", "op", "--deletes", deletes]
        flags += ["--batch-rows", str(-(-self.ingested // commits))]
        command = self.bench.limno("ingest", table.path, self.changes[number], *flags)
        self.write(name, command, table, number + 1)

    def _check(self, name: str, run: Run, changes: int) -> None:
        if run.rows != self.expected[changes]:
            raise BenchError(f"after {name}: {run.rows}, not {self.expected[changes]}")


def run_deltalake(jobs: Jobs) -> None:
    table = Table("delta", jobs.bench.directory / "deltalake")
    for changes, (call, file) in enumerate([("load", jobs.orders), ("merge", jobs.changes[0])]):
        command = peers.whole_process("Deltalake", call, table.path, file)
        jobs.write(f"deltalake: {call}", command, table, changes)
    shutil.rmtree(table.path)


def run_format(jobs: Jobs, name: str) -> None:
    bench = jobs.bench
    table, statement = tables.creation(bench, f"{name}, merge-on-read", jobs.orders)
    jobs.write(f"{name}: load", bench.limno_sql(statement), table, 0)
    jobs.read(f"{name}: scan", table.totals(bench), 0)
    jobs.merge(f"{name}: MERGE, merge-on-read", table, 0)
    jobs.ingest(f"{name}: ingest", table, 1, POSITION_COMMITS, "position")
    jobs.read(f"{name}: scan after those, --no-cache", table.totals(bench, "--no-cache"), 2)
    jobs.write(f"{name}: compaction", bench.limno_sql(f"OPTIMIZE {table} FULL"), table, 2)
    if name == "Iceberg":
        bench.query(f"ALTER TABLE {table} SET TBLPROPERTIES ('write.merge.mode' = 'copy-on-write')")
        jobs.merge(f"{name}: MERGE, copy-on-write", table, 2)
        jobs.ingest(f"{name}: ingest, equality deletes", table, 3, EQUALITY_COMMITS, "equality")
        jobs.read(f"{name}: scan after that", table.totals(bench), 4)
        jobs.read(f"{name}: the same, cached", table.totals(bench), 4)
    if name == "Delta":
        z_order = f"OPTIMIZE {table} ZORDER BY (customer, day)"
        jobs.write(f"{name}: Z-order", bench.limno_sql(z_order), table, 2)
    shutil.rmtree(table.path)


def measure(bench: Bench, directory: Path, rows: int) -> dict[str, Run]:
    directory.mkdir()
    jobs = Jobs(replace(bench, directory=directory), rows)
    run_deltalake(jobs)
    for name in ("Iceberg", "Delta", "Hudi"):
        run_format(jobs, name)
    return jobs.runs


def run(bench: Bench) -> None:
    rows = bench.scaled(ROWS // FACTOR)
    small, large = (measure(bench, bench.directory / str(n), n) for n in (rows, FACTOR * rows))
    report = [["", f"{rows:,} rows", f"{FACTOR * rows:,} rows", "time", "memory", "goal"]]
    for name, before in small.items():
        after = large[name]
        ratios = [after.seconds / before.seconds, after.peak_bytes / before.peak_bytes]
        goal = f"{FACTOR}x: {'met' if max(ratios) <= FACTOR else 'MISSED'}"
        report.append(
            [
                name,
                *(f"{r.seconds:.2f} s ({r.peak_bytes / 2**20:,.0f} MiB)" for r in (before, after)),
                *(f"{ratio:.1f}x" for ratio in ratios),
                "" if name.startswith("deltalake") else goal,
            ]
        )
    print("\nThe same jobs at two sizes. Whole process, one run.\n")
    print_table(report)
