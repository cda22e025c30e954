"""A dashboard's aggregates, from the table itself and from a reflection of it."""

import re
from functools import partial

from bench.harness import Bench, BenchError, Contender, Run

ROWS = 50_000_000
OFF = "SET use_reflections = false;"

SALES = """CREATE TABLE shop.sales AS SELECT
    range AS id,
    DATE '2024-01-01' + (range * 366 // {rows})::INT AS day,
    'region ' || hash(range, 1) % 8 AS region,
    'category ' || hash(range, 2) % 12 AS category,
    (1 + hash(range, 3) % 9)::INT AS units,
    (hash(range, 4) % 50000 * 0.01)::DECIMAL(10, 2) AS amount
  FROM range({rows})"""
REFLECTION = """CREATE REFLECTION daily ON shop.sales DIMENSIONS (day, region, category)
  MEASURES (sum(amount), min(amount), max(amount), sum(units))"""
DASHBOARD = [
    "SELECT count(*) AS sales, sum(amount) AS total, avg(amount) AS average FROM shop.sales",
    "SELECT month(day) AS month, sum(amount), sum(units) FROM shop.sales GROUP BY 1 ORDER BY 1",
    "SELECT region, sum(amount), min(amount), max(amount) FROM shop.sales GROUP BY 1 ORDER BY 1",
    """SELECT category, sum(amount) AS total FROM shop.sales WHERE region = 'region 3'
       GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5""",
    """SELECT region, category, avg(units) FROM shop.sales WHERE day >= '2024-10-01'
       GROUP BY 1, 2 ORDER BY 1, 2""",
]
SCRIPT = ";".join(DASHBOARD)


def warm(bench: Bench, setting: str) -> Run:
    """The second showing of the dashboard in one process, as the process times it."""
    command = bench.limno_sql(f"{setting}{SCRIPT};{SCRIPT}", "--timer")
    run = bench.run(["sh", "-c", '"$@" 2>&1', "sh", *command])
    parts = re.split(r"time: (\S+) s", run.output)[-1 - 2 * len(DASHBOARD) : -1]
    # The timer counts whole milliseconds.
    return Run("".join(parts[::2]), max(sum(map(float, parts[1::2])), 0.001), run.peak_bytes)


def run(bench: Bench) -> None:
    rows = bench.scaled(ROWS)
    bench.query(SALES.format(rows=rows))
    expected = bench.query(SCRIPT)
    built = bench.run(bench.limno_sql(REFLECTION))
    for query in DASHBOARD:
        if "Reflection" not in bench.run(bench.limno_sql(f"EXPLAIN {query}")).output:
            raise BenchError(f"the reflection does not answer {query}")

    title = f"A dashboard of {len(DASHBOARD)} aggregates over {rows:,} rows."
    table = Contender("from the table", bench.limno_sql(OFF + SCRIPT), most_runs=3)
    reflection = Contender("from a reflection", bench.limno_sql(SCRIPT), table, 1 / 20)
    bench.compare(title, [table, reflection], expected)

    table = Contender("from the table", [], warm=partial(warm, bench, OFF), most_runs=3)
    reflection = Contender("from a reflection", [], table, 1 / 20, warm=partial(warm, bench, ""))
    bench.compare(title, [table, reflection], expected)
    print(f"\nCreating the reflection took {built.seconds:.1f} s.")
