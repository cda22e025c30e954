"""Writers, an ingest, upkeep and readers on one table, as processes that are killed at random."""

import itertools
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from support.command import BINARY, TIMEOUT_SECONDS, by_path, parse_results
from support.operations import using_of
from support.trials import SEED

SECONDS = float(os.environ.get("LIMNO_SOAK_SECONDS", "6"))
KINDS = ["iceberg", "delta_vectors", "hudi9"]

# Every row belongs to a group whose `n` adds up to zero in each version of the table:
#   - a writer's commit adds a group of two rows, in two partitions, or moves an amount within one;
#   - a batch of the stream rewrites both rows of one of its few groups.
COLUMNS = "id BIGINT, grp BIGINT, n BIGINT, zone STRING"
STREAM_GROUPS = 20
ACCOUNTS = STREAM_GROUPS
FIRST_ADDED = 1000
MOST_DESCRIPTORS = 256
# Of a long stream, between two looks at its usage.
BATCHES = max(5, int(SECONDS / 2))
# With this, a hundred commits fill the metadata cache.
MEMORY_LIMIT = "64MiB"
MOST_GROWTH = 1.05 if BATCHES >= 50 else 1.25
UPKEEP = [
    "OPTIMIZE {t}",
    "OPTIMIZE {t} ZORDER BY (id, n)",
    "CALL system.convert_equality_deletes('{path}')",
    "CALL system.rewrite_manifests('{path}')",
    "CALL system.expire_snapshots(table => '{path}', older_than => now() - INTERVAL 30 SECOND)",
    "VACUUM {t}",
]
# How a statement may end that has lost a race.
RACES = ("nothing was", "under way", "holds the lock")


def pair(group, n):
    return [(2 * group, group, n, "even"), (2 * group + 1, group, -n, "odd")]


def usage_of(process):
    """Its resident MiB, its open files, and its other descriptors."""
    directory = Path(f"/proc/{process.pid}")
    pages = int((directory / "statm").read_text().split()[1])
    kinds = Counter()
    for descriptor in (directory / "fd").iterdir():
        with suppress(FileNotFoundError):
            kinds["file" if descriptor.is_file() or descriptor.is_dir() else "other"] += 1
    return pages * os.sysconf("SC_PAGE_SIZE") // 2**20, kinds["file"], kinds["other"]


def check_flat(usage):
    """Caches fill in the first half."""
    early, late = usage[: len(usage) // 2], usage[len(usage) // 2 :]
    print("MiB, open files and other descriptors:", usage)
    assert max(mib for mib, _, _ in late) <= MOST_GROWTH * max(mib for mib, _, _ in early)
    # It may be in the middle of a commit.
    assert min(files for _, files, _ in late) <= max(files for _, files, _ in early)
    # A connection, with three descriptors, is kept for each request of the widest burst so far.
    assert max(others for _, _, others in usage) <= MOST_DESCRIPTORS


class Soak:
    def __init__(self, limno, kind, path):
        self.limno, self.kind, self.path = limno, kind, path
        self.using = kind.removesuffix("_vectors").removesuffix("9")
        self.table = by_path(path, self.using)
        self.counts = Counter()
        self.confirmed = set()  # groups
        self.transfers = Counter()  # by how their statements ended
        self.batches = []
        self._groups = itertools.count(FIRST_ADDED)
        self._is_over = threading.Event()
        self._mutex = threading.Lock()
        # Hudi's cleaner counts commits, and these come faster than a reader's turn.
        limno.sql(f"""
            CREATE TABLE {self.table} ({COLUMNS}) USING {using_of(kind)} PARTITIONED BY (zone);
            ALTER TABLE {self.table} SET TBLPROPERTIES ('hoodie.clean.commits.retained' = '30');
            INSERT INTO {self.table} VALUES {", ".join(map(str, pair(ACCOUNTS, 0)))}""")

    def _count(self, counter, key):
        with self._mutex:
            counter[key] += 1

    @contextmanager
    def start(self, *arguments, stdin=subprocess.DEVNULL):
        with subprocess.Popen(
            [BINARY, *map(str, arguments)],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=self.limno.directory,
            env=self.limno.environment,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def _risk(self, chance, role, *arguments):
        """Returns the output, or None if the process was killed or lost a race."""
        with self.start(*arguments) as process:
            try:
                process.wait(chance.uniform(0.05, 1) if chance.random() < 0.5 else TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
            output, errors = process.communicate()
        if process.returncode == -signal.SIGKILL:
            self._count(self.counts, f"killed {role}")
            return None
        is_race = role != "reader" and any(race in errors for race in RACES)
        assert process.returncode == 0 or (process.returncode == 1 and is_race), (arguments, errors)
        return output if process.returncode == 0 else None

    def write(self, chance):
        if chance.random() < 0.5:
            group = next(self._groups)
            insert = f"INSERT INTO {self.table} VALUES {', '.join(map(str, pair(group, group)))}"
            if self._risk(chance, "writer", "sql", "-c", insert) is not None:
                self.confirmed.add(group)
            return
        move = f"UPDATE {self.table} SET n = n + if(zone = 'even', 1, -1) WHERE grp = {ACCOUNTS}"
        is_confirmed = self._risk(chance, "writer", "sql", "-c", move) is not None
        self._count(self.transfers, "confirmed" if is_confirmed else "in doubt")

    @property
    def ingest_arguments(self):
        deletes = "equality" if self.using == "iceberg" else "position"
        flags = ["--key", "id", "--batch-rows", 2, "--deletes", deletes]
        return ["ingest", self.path, *self.batches, *flags]

    def ingest(self, chance):
        """Each run is given every file so far, so the table alone knows what is new."""
        number = len(self.batches)
        rows = pair(number % STREAM_GROUPS, number) + pair(-1 - number, 1)
        self.batches.append(self.limno.directory / f"{number:06}.csv")
        lines = ["id,grp,n,zone", *(",".join(map(str, row)) for row in rows), ""]
        self.batches[-1].write_text("\n".join(lines))
        self._risk(chance, "ingest", *self.ingest_arguments)

    def keep_up(self, chance):
        statement = chance.choice(UPKEEP).format(t=self.table, path=self.path)
        arguments = ["maintain", self.path] if chance.random() < 0.3 else ["sql", "-c", statement]
        self._risk(chance, "upkeep", *arguments)

    def read(self, chance):
        confirmed, transfers = set(self.confirmed), self.transfers["confirmed"]
        query = f"""SELECT count(*) FILTER (rows <> 2 OR total <> 0) AS broken,
                count(*) FILTER (grp IN ({", ".join(map(str, {ACCOUNTS, *confirmed}))})) AS found,
                max(most) FILTER (grp = {ACCOUNTS}) AS transfers
            FROM (SELECT grp, count(*) AS rows, sum(n) AS total, max(n) AS most
                  FROM {self.table} GROUP BY grp)"""
        if output := self._risk(chance, "reader", "sql", "--format", "json", "-c", query):
            [[seen]] = parse_results(output)
            assert (seen["broken"], seen["found"]) == (0, len(confirmed) + 1)
            assert seen["transfers"] >= transfers
            self._count(self.counts, "whole read")

    def run(self):
        def repeat(number, step):
            chance = random.Random(f"{SEED} {self.kind} {number}")
            try:
                step(chance)
                while not self._is_over.is_set():
                    step(chance)
            finally:
                self._is_over.set()

        steps = [self.write, self.write, self.ingest, self.keep_up, self.read]
        with ThreadPoolExecutor(len(steps)) as pool:
            running = [pool.submit(repeat, *each) for each in enumerate(steps)]
            self._is_over.wait(SECONDS)
            self._is_over.set()
        for each in running:
            each.result()
        self.counts["confirmed commit"] = len(self.confirmed) + self.transfers["confirmed"]

    def finish(self):
        """Checks the table against all that was confirmed, and returns its rows."""
        self.limno.run(*self.ingest_arguments)
        self.limno.sql(f"CALL system.convert_equality_deletes('{self.path}')")
        rows = self.limno.rows(f"SELECT id, grp, n, zone FROM {self.table} ORDER BY id")
        found = {group: n for _, group, n, zone in rows if zone == "even"}
        assert 0 <= found[ACCOUNTS] - self.transfers["confirmed"] <= self.transfers["in doubt"]

        expected = {ACCOUNTS: found[ACCOUNTS]}
        expected |= {g: g for g in self.confirmed | {g for g in found if g >= FIRST_ADDED}}
        for number in range(len(self.batches)):
            expected |= {number % STREAM_GROUPS: number, -1 - number: 1}
        assert rows == sorted(row for group, n in expected.items() for row in pair(group, n))
        return rows

    def follow_a_long_stream(self):
        """The usage of one `limno ingest --maintain`, after each tenth of its batches."""
        arguments = ["ingest", self.path, "-", "--key", "id", "--batch-rows", 2, "--maintain"]
        arguments += ["--memory-limit", MEMORY_LIMIT]
        usage = []
        with self.start(*arguments, stdin=subprocess.PIPE) as process:
            for last in range(BATCHES, 11 * BATCHES, BATCHES):
                for number in range(last - BATCHES + 1, last + 1):
                    for id_, group, n, zone in pair(number % STREAM_GROUPS, number):
                        print(
                            f'{{"id": {id_}, "grp": {group}, "n": {n}, "zone": "{zone}"}}',
                            file=process.stdin,
                            flush=True,
                        )
                query = f"SELECT max(n) FROM {self.table}"
                while self.limno.value(query) != last:
                    assert process.poll() is None, process.stderr.read()
                    # A look lists the metadata, and costs a bucket more than a commit does.
                    time.sleep(BATCHES / 25)
                usage.append(usage_of(process))
        return usage
