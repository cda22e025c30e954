"""Bulk loads and MERGE, against deltalake and Spark with the same codec."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import peers, tables
from bench.engines import TOTALS, quoted
from bench.harness import Bench, BenchError, Contender
from bench.tables import Table

ROWS = 10_000_000
KINDS = [kind for kind in tables.KINDS if "v3" not in kind]


def load(bench: Bench, orders: Path, rows: int) -> None:
    def contender(name: str, using: str, baseline: Contender | None = None) -> Contender:
        table = Table(using, bench.directory / f"load-{name.replace(', ', '-')}")
        table.path.mkdir()
        command = bench.limno_sql(f"CREATE TABLE {table} AS FROM {quoted(orders)}")
        if not baseline:
            command = peers.whole_process("Deltalake", "load", table.path, orders)
        return Contender(
            name, command, baseline, 1 if baseline else None, table.path, table.totals(bench)
        )

    deltalake = contender("deltalake", "delta")
    own = (contender(f"limno, {using}", using, deltalake) for using in ("iceberg", "delta", "hudi"))
    bench.compare(
        f"Loading {rows:,} rows from Parquet.",
        [deltalake, *own],
        bench.query(TOTALS.format(quoted(orders))),
    )


def merge(bench: Bench, orders: Path, rows: int, made: dict[str, Table]) -> None:
    count = max(1, rows // 100)
    changes = tables.write_changes(bench, rows, 0, count)
    copied = made["Delta, copy-on-write"]
    command = peers.whole_process("Deltalake", "merge", copied.path, changes)
    deltalake = Contender(
        "deltalake", command, writes_to=copied.path, check=copied.totals(bench), warms_up=False
    )
    own = {
        kind: Contender(
            f"limno, {kind}",
            bench.limno_sql(tables.merge_file(table, changes)),
            deltalake,
            1 / 5 if kind.endswith("read") else 1 / 1.5,
            table.path,
            table.totals(bench),
        )
        for kind, table in made.items()
    }
    contenders = [deltalake, *own.values()]
    with ExitStack() as stack:
        if peers.HAS_SPARK:
            spark = stack.enter_context(peers.warm("Spark", 10 * bench.patience))
            for kind, times in ("Delta, merge-on-read", 5), ("Delta, copy-on-write", 1.5):
                statement = tables.merge(made[kind], f"parquet.{quoted(changes, '`')}")
                call = partial(spark, "sql", statement)
                contenders.append(
                    replace(
                        own[kind],
                        name=f"Spark, warm, {kind}",
                        baseline=own[kind],
                        goal=None,
                        at_least=times,
                        warm=call,
                        most_runs=1,
                    )
                )
        bench.compare(
            f"A MERGE of {count:,} random keys into {rows:,} rows.",
            contenders,
            tables.expected_totals(bench, orders, [changes]),
        )


def one_row(bench: Bench, orders: Path, rows: int) -> None:
    table = Table("iceberg", bench.directory / "sorted")
    bench.query(f"""CREATE TABLE {table} TBLPROPERTIES ('write.merge.mode' = 'merge-on-read',
            'write.target-file-size-bytes' = {rows * 2}) AS FROM {quoted(orders)} LIMIT 0;
        ALTER TABLE {table} WRITE ORDERED BY id; INSERT INTO {table} FROM {quoted(orders)}""")
    [[files]] = bench.query(f"SELECT count(*) FROM {table}.files")
    row = f"(SELECT 'u' AS op, n AS id, {tables.COLUMNS} FROM (SELECT {rows // 2}::BIGINT AS n))"
    plan = bench.run(bench.limno_sql(f"EXPLAIN ANALYZE {tables.merge(table, row)}")).output
    if "Files read: 1 " not in plan:
        raise BenchError(f"a one-row MERGE read more than one file:\n{plan}")
    print(f"\nA one-row MERGE into those rows, sorted by key, read 1 of {files} files.")


def run(bench: Bench) -> None:
    bench = replace(bench, runs=min(bench.runs, 3))
    rows = bench.scaled(ROWS)
    orders = tables.write_orders(bench, rows)
    load(bench, orders, rows)
    merge(bench, orders, rows, {kind: tables.create(bench, kind, orders) for kind in KINDS})
    one_row(bench, orders, rows)
