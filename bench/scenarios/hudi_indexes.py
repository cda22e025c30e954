"""What each of Hudi's indexes costs an upsert and a lookup, and the metadata table a commit."""

import statistics

from bench import tables
from bench.engines import quoted
from bench.harness import Bench, BenchError, print_table

ROWS = 4_000_000
FILE_BYTES = 4 * 2**20
UPSERTED_KEYS = [10, 10_000]
SMALL_COMMITS = 200

INDEXES = {
    "Bloom, no metadata table": "hoodie.metadata.enable = false",
    "Bloom": "hoodie.metadata.enable = true",
    "Bloom, with bloom_filters": "hoodie.metadata.index.bloom.filter.enable = true",
    "bucket": "hoodie.index.type = 'BUCKET', hoodie.bucket.index.num.buckets = 2",
    "record": "hoodie.index.type = 'RECORD_INDEX'",
}
# Random keys, which no range of a file rules out.
COLUMNS = "md5(n::TEXT) AS key, n AS id, n % 16 AS zone, {0} AS version, md5((-n)::TEXT) AS payload"


def measure(bench: Bench, number: int, properties: str, source: str) -> list[float]:
    rows = bench.scaled(ROWS)
    table = tables.Table("hudi", bench.directory / f"table-{number}")

    def seconds(sql: str) -> float:
        return bench.run(bench.limno_sql(sql)).seconds

    times = [
        seconds(
            f"""CREATE TABLE {table} PARTITIONED BY (zone) TBLPROPERTIES (type = 'mor',
                primaryKey = 'key', hoodie.write.table.version = 9, hoodie.compact.inline = false,
                hoodie.parquet.max.file.size = {FILE_BYTES}, {properties}) AS FROM {source}"""
        )
    ]

    [[key]] = bench.query(f"SELECT md5('{rows // 2}')")
    lookup = bench.limno_sql(f"SELECT id FROM {table} WHERE key = {quoted(str(key))}")
    runs = [bench.run(lookup) for _ in range(1 + bench.runs)][1:]
    if any(run.rows != [[rows // 2]] for run in runs):
        raise BenchError(f"{table} did not find the key {key}")
    times.append(statistics.median(run.seconds for run in runs))

    def upsert(count: int, version: int) -> str:
        keys = f"SELECT DISTINCT (hash(range, {version}) % {rows})::BIGINT FROM range({count})"
        return f"INSERT INTO {table} SELECT {COLUMNS.format(version)} FROM ({keys}) AS k (n);"

    for count in UPSERTED_KEYS:
        versions = range(count, count + min(bench.runs, 3))
        times.append(statistics.median(seconds(upsert(min(count, rows), v)) for v in versions))
    commits = max(bench.scaled(SMALL_COMMITS), 2)
    times.append(seconds("".join(upsert(1, -n) for n in range(commits))) / commits)

    if bench.query(f"SELECT count(*), count(DISTINCT id) FROM {table}") != [[rows, rows]]:
        raise BenchError(f"{table} has lost or doubled a key")
    return times


def run(bench: Bench) -> None:
    rows = bench.scaled(ROWS)
    query = f"SELECT {COLUMNS.format(0)} FROM range({rows}) AS r (n)"
    source = quoted(tables.write_parquet(bench, "rows", query))
    upserts = (f"upsert of {count:,}" for count in UPSERTED_KEYS)
    table = [["index", "load", "key lookup", *upserts, "a commit of one row"]]
    for number, (name, properties) in enumerate(INDEXES.items()):
        times = measure(bench, number, properties, source)
        table.append([name, *(f"{seconds * 1000:,.0f} ms" for seconds in times)])
    print(f"\n{rows:,} rows with random keys in 16 partitions, merge-on-read; whole process,")
    print("medians. The last column is the mean of many commits in one process, upkeep included.\n")
    print_table(table)
