"""The three formats in both write modes, side by side."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import tables
from bench.engines import TOTALS, quoted
from bench.harness import Bench, BenchError, Command, Rows, print_table

ROWS = 2_000_000
UPSERTS = 5
WRITERS = 4
APPENDS = 10


def median(bench: Bench, command: Command, expected: Rows) -> float:
    runs = [bench.run(command) for _ in range(1 + bench.runs)][1:]
    if any(run.rows != expected for run in runs):
        raise BenchError(f"{command} answered {runs[0].rows}, not {expected}")
    return statistics.median(run.seconds for run in runs)


def append_side_by_side(bench: Bench, table: tables.Table) -> float:
    """Seconds for each commit."""

    def write(writer: int) -> None:
        keys = range(-APPENDS * (writer + 1), -APPENDS * writer)
        bench.query(";".join(f"INSERT INTO {table} (id) VALUES ({key})" for key in keys))

    started = time.perf_counter()
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS)))
    seconds = time.perf_counter() - started
    if bench.query(f"SELECT count(*) FROM {table} WHERE id < 0") != [[WRITERS * APPENDS]]:
        raise BenchError(f"{table} has lost or doubled a commit")
    return seconds / (WRITERS * APPENDS)


def measure(
    bench: Bench, kind: str, orders: Path, changes: list[Path], totals: Rows
) -> list[float]:
    table = tables.create(bench, kind, orders)
    scan = median(bench, table.totals(bench), bench.query(TOTALS.format(quoted(orders))))
    lookup = f"SELECT reference FROM {{}} WHERE id = {bench.scaled(ROWS) // 2}"
    found = bench.query(lookup.format(quoted(orders)))
    point = median(bench, bench.limno_sql(lookup.format(table)), found)
    merges = (bench.limno_sql(tables.merge_file(table, file)) for file in changes)
    upsert = statistics.median(bench.run(command).seconds for command in merges)
    after = median(bench, table.totals(bench), totals)
    return [scan, point, upsert, after, append_side_by_side(bench, table)]


def run(bench: Bench) -> None:
    rows = bench.scaled(ROWS)
    orders = tables.write_orders(bench, rows)
    changes = [tables.write_changes(bench, rows, n, max(1, rows // 100)) for n in range(UPSERTS)]
    totals = tables.expected_totals(bench, orders, changes)
    table = [
        ["", "scan", "point lookup", "MERGE of 1%", f"scan after {UPSERTS}", "a contended commit"]
    ]
    for kind in tables.KINDS:
        times = measure(bench, kind, orders, changes, totals)
        table.append([kind, *(f"{seconds * 1000:,.0f} ms" for seconds in times)])
    start = median(bench, bench.limno_sql("SELECT 1"), [[1]])
    print(f"\n{rows:,} rows; whole process, medians. For the last column, {WRITERS} processes")
    print(f"append a row {APPENDS} times each. `SELECT 1` takes {start * 1000:,.0f} ms.\n")
    print_table(table)
