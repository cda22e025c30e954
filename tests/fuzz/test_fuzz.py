"""Seeds each target of targets.cc with what limno writes and reads.

Each seed must be accepted, and survive a few changes. With LIMNO_FUZZ_SECONDS, as in `make fuzz`,
libFuzzer then runs on each for that long, and leaves what it finds in build/fuzz.
"""

import json
import os
import random
import re
import subprocess
from functools import partial

import pytest

from support.command import BINARY, CHECKOUT, TIMEOUT_SECONDS
from support.full_tables import create_full_table
from support.plain_files import plain_avro, plain_hfile
from support.rest_server import SCHEMA, VIEW_VERSION, appending
from support.trials import SEED

SECONDS = int(os.environ.get("LIMNO_FUZZ_SECONDS", "0"))
FUZZER = CHECKOUT / "build/fuzz/bin/fuzz"
CHANGES_OF_A_SEED = 60


def changed(seed, chance):
    start = chance.randrange(len(seed))
    other = chance.randrange(len(seed))
    middle = chance.choice([b"", chance.randbytes(1), b"\xff" * 4, seed[other : other + 9]])
    return seed[:start] + middle + seed[start + chance.choice([0, 1, len(middle), len(seed)]) :]


@pytest.fixture
def fuzz(limno, request, record_property):
    def save(folder, inputs):
        (limno.directory / folder).mkdir()
        paths = [limno.directory / folder / str(number) for number in range(len(inputs))]
        for path, content in zip(paths, inputs, strict=True):
            path.write_bytes(content)
        return paths

    def run(target, seeds, file=limno.directory / "input"):
        variables = limno.environment | {
            "LIMNO_FUZZ_TARGET": target,
            "LIMNO_FUZZ_TABLE": str(limno.directory / "t"),
            "LIMNO_FUZZ_FILE": str(file),
        }
        call = partial(
            subprocess.run,
            capture_output=True,
            errors="replace",
            timeout=SECONDS + TIMEOUT_SECONDS,
            check=False,
        )
        seeds = [seed.encode() if isinstance(seed, str) else seed for seed in seeds]
        assert seeds
        replay = BINARY.with_name("fuzz")
        done = call([replay, *save("seeds", seeds)], env=variables | {"LIMNO_FUZZ_REFUSALS": "1"})
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

        chance = random.Random(SEED)
        inputs = [changed(seed, chance) for seed in seeds for _ in range(CHANGES_OF_A_SEED)]
        done = call([replay, *save("changed", inputs)], env=variables)
        assert done.returncode == 0, done.stderr
        if not SECONDS:
            return

        finding = FUZZER.parents[1] / re.sub(r"\W+", "-", request.node.name)
        limits = [f"-max_total_time={SECONDS}", "-timeout=20", "-rss_limit_mb=2048"]
        done = call(
            [FUZZER, *limits, f"-artifact_prefix={finding}", limno.directory / "seeds"],
            env=variables | {"ASAN_OPTIONS": "detect_container_overflow=0"},
        )
        assert done.returncode == 0, done.stderr[-6000:]
        inputs, seconds = re.search(r"Done (\d+) runs in (\d+) second", done.stderr).groups()
        record_property("faults", {"fuzzed input": int(inputs), "second of fuzzing": int(seconds)})

    return run


def files_of(limno, kind, pattern):
    """Oldest first."""
    path = limno.directory / "t"
    create_full_table(limno, kind, path)
    return sorted(path.glob(pattern), key=lambda file: (file.stat().st_mtime_ns, file.name))


def plain(file):
    content = file.read_bytes()
    return plain_avro(content) if content.startswith(b"Obj\1") else content


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("iceberg3", "metadata/*.metadata.json"),
        ("iceberg3", "metadata/snap-*.avro"),
        ("iceberg3", "metadata/*-m[0-9]*.avro"),
        ("iceberg3", "**/*.puffin"),
        ("delta_vectors", "_delta_log/*.json"),
        ("delta_vectors", "_delta_log/_last_checkpoint"),
        ("delta_vectors", "**/*.bin"),
        ("hudi6", ".hoodie/*.deltacommit"),
        ("hudi9", ".hoodie/hoodie.properties"),
        ("hudi9", ".hoodie/timeline/*.deltacommit"),
        ("hudi9", "zone=*/.*.log.*"),
        ("hudi9", ".hoodie/metadata/files/.*.log.*"),
    ],
)
def test_a_tables_file(limno, fuzz, kind, pattern):
    file = files_of(limno, kind, pattern)[-1]
    fuzz("table", [plain(file)], file)


def test_a_delta_tables_first_commit(limno, fuzz):
    [first, *_] = files_of(limno, "delta_vectors", "_delta_log/*.json")
    for checkpoint in first.parent.glob("*checkpoint*"):
        checkpoint.unlink()
    fuzz("table", [first.read_bytes()], first)


def test_avro(limno, fuzz):
    files = files_of(limno, "hudi9", ".hoodie/timeline/*.deltacommit")
    fuzz("avro", [*map(plain, files), files[0].read_bytes()])


def test_a_deletion_vector(limno, fuzz):
    files = files_of(limno, "delta_vectors", "**/*.bin")
    frames = [file.read_bytes()[1:] for file in files]
    fuzz("vector", [frame[4 : 4 + int.from_bytes(frame[:4])] for frame in frames])


def test_an_hfile(limno, fuzz):
    contents = [file.read_bytes() for file in files_of(limno, "hudi9", "**/*.hfile")]
    fuzz("hfile", [contents[0], *map(plain_hfile, contents)])


def test_debezium(fuzz):
    def field(name, kind, logical=None, **more):
        return {"field": name, "type": kind, "name": logical, **more}

    row = [
        field("id", "int32"),
        field("price", "bytes", "org.apache.kafka.connect.data.Decimal", parameters={"scale": "2"}),
        field("seen", "int64", "io.debezium.time.MicroTimestamp"),
        field("zoned", "string", "io.debezium.time.ZonedTimestamp"),
        field("tags", "array", items={"type": "string"}),
    ]
    values = {"id": 1, "price": "/2o=", "seen": 1, "zoned": "2026-01-31T13:00:00Z", "tags": ["a"]}
    fields = [field("before", "struct", fields=row), field("after", "struct", fields=row)]
    schema = {"type": "struct", "fields": [*fields, field("op", "string")]}
    events = [
        {"before": before, "after": after, "source": {"table": "t", "lsn": 7}, "op": op}
        for op, before, after in [("c", None, values), ("u", values, values), ("d", values, None)]
    ]
    bare = [json.dumps(event) for event in events]
    wrapped = [json.dumps({"schema": schema, "payload": event}) for event in events]
    fuzz("records", map("\n".join, [bare, wrapped, [f'{{"id": 1}}\t{line}' for line in bare]]))


def test_text_files(limno, fuzz):
    query = """SELECT i, i / 3 AS third, DATE '2026-01-01' + i::INT AS day, 'a "b", c' AS text,
        [i, NULL] AS list, {'at': TIMESTAMP '2026-01-01 12:00:00'} AS nested FROM range(6) r(i)"""
    csv = limno.run("sql", "--format", "csv", "-c", query).stdout
    lines = "\n".join(map(json.dumps, limno.query(query)))
    fuzz("records", [csv, lines, "a;b\n1,5;31.01.2026\n".encode("utf-16")])


def test_the_sql_dialect(fuzz):
    manual = "".join(page.read_text() for page in sorted(CHECKOUT.glob("docs/*.md")))
    blocks = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    statements = re.sub(r"--.*", "", "".join(blocks)).split(";")
    # Constants that are more than a literal need DuckDB.
    fuzz("sql", [s for s in statements if re.match(r"\s*(CREATE TABLE|ALTER|MERGE|OPTIMIZE)", s)])


def test_deltas_constraints(fuzz):
    fuzz("constraint", ["id % 2 = 0 OR upper(`zone`) IN ('A', \"b\")", "year(day) BETWEEN 1 AND 2"])


def test_a_rest_commit(limno, fuzz):
    file = files_of(limno, "iceberg", "metadata/*.metadata.json")[-1]
    metadata = json.loads(file.read_text())
    term = {"source-id": 1, "transform": "bucket[2]"}
    order = [term | {"direction": "asc", "null-order": "nulls-first"}]
    updates = [
        {"action": "add-schema", "schema": metadata["schemas"][0]},
        {"action": "set-current-schema", "schema-id": -1},
        {"action": "add-spec", "spec": {"fields": [term | {"field-id": 1001, "name": "p"}]}},
        {"action": "set-default-spec", "spec-id": -1},
        {"action": "add-sort-order", "sort-order": {"order-id": 1, "fields": order}},
        {"action": "set-properties", "updates": {"k": "v"}},
        {"action": "remove-snapshots", "snapshot-ids": [metadata["snapshots"][0]["snapshot-id"]]},
        {"action": "upgrade-format-version", "format-version": 3},
    ]
    bodies = [appending(metadata, 1), {"requirements": [], "updates": updates}]
    fuzz("commit", map(json.dumps, bodies), file)


def test_a_views_updates(fuzz):
    updates = [
        {"action": "set-location", "location": "/views/v"},
        {"action": "add-schema", "schema": SCHEMA | {"schema-id": 0}},
        {"action": "add-view-version", "view-version": VIEW_VERSION},
        {"action": "set-current-view-version", "view-version-id": -1},
    ]
    fuzz("view", [json.dumps(updates)])
