"""The work that eight writers of one table waste, with and without a lock to queue on."""

import re
import resource
import time
from concurrent.futures import ThreadPoolExecutor

from bench.harness import Bench, BenchError, print_table

WRITERS = 8
ROWS = 500_000
STEPS = 5
LOCK = "'hoodie.write.lock.provider' = 'FileSystemBasedLockProvider'"
# A sequence is not rolled back, so it counts the runs of a statement.
COUNTED = "CREATE TEMP SEQUENCE runs; {}; SELECT currval('runs')"
RUN = "(SELECT nextval('runs'))"


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def land(bench: Bench, statement: str) -> tuple[int, int]:
    """Sends it until it lands. Returns how often it ran, and how often limno gave up."""
    runs = failures = 0
    while True:
        try:
            [[last]] = bench.query(COUNTED.format(statement))
        except BenchError as error:
            if not (gave_up := re.search(r"was run (\d+) times", str(error))):
                raise
            runs, failures = runs + int(gave_up[1]), failures + 1
        else:
            return runs + int(str(last)), failures


def measure(bench: Bench, using: str, work: str, has_lock: bool) -> list[str]:
    table = f"bench.{using}_{work}_{has_lock}".lower()
    rows, steps = bench.scaled(ROWS), bench.scaled(STEPS)
    count = WRITERS * steps
    properties = f"TBLPROPERTIES ({LOCK})" if has_lock else ""
    bench.query(
        f"CREATE TABLE {table} USING {using} {properties} AS "
        f"SELECT i AS id, 0::BIGINT AS n, md5(i::STRING) AS text FROM range({rows}) r(i)"
    )
    statement = {
        "updates": f"UPDATE {table} SET n = n + 1 WHERE id = 0 AND {RUN} > 0",
        "appends": f"INSERT INTO {table} SELECT -{RUN}, 1, 'new'",
    }[work]

    def write(_: int) -> list[tuple[int, int]]:
        return [land(bench, statement) for _ in range(steps)]

    started, used = time.perf_counter(), processor_seconds()
    with ThreadPoolExecutor(WRITERS) as pool:
        landed = [one for some in pool.map(write, range(WRITERS)) for one in some]
    seconds, used = time.perf_counter() - started, processor_seconds() - used

    if (total := bench.query(f"SELECT sum(n)::BIGINT FROM {table}")) != [[count]]:
        raise BenchError(f"{table} shows {total} of {count} statements")
    runs, failures = map(sum, zip(*landed, strict=True))
    lock = "a file" if has_lock else "none"
    return [
        using,
        work,
        lock,
        str(runs - count),
        str(failures),
        f"{seconds:.1f} s",
        f"{used:.1f} s",
    ]


def run(bench: Bench) -> None:
    rows = [
        measure(bench, using, work, has_lock)
        for work in ("updates", "appends")
        for using in ("iceberg", "delta")
        for has_lock in (False, True)
    ]
    print(
        f"\n{WRITERS} writers of {bench.scaled(STEPS)} statements each, on a table of "
        f"{bench.scaled(ROWS):,} rows. The updates are all of one row. Whole processes, one run.\n"
    )
    print_table([["", "", "lock", "runs in vain", "gave up", "time", "processor time"], *rows])
