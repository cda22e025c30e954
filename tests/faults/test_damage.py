"""Whatever happens to a file of a table, a query gives the right rows or names that file."""

import gzip
import random
import resource
import subprocess

import pytest

from support.command import BINARY, TIMEOUT_SECONDS, parse_results
from support.full_tables import KINDS, create_full_table
from support.plain_files import with_one_block
from support.trials import SEED, try_some

# Writable memory of every kind, threads' stacks included.
MEMORY_CAP = 3 << 30


def query(limno, table):
    command = [BINARY, "sql", "--no-cache", "--threads=2", "--format=json", "-c"]
    return subprocess.run(
        [*command, f"FROM {table} ORDER BY id; FROM {table} WHERE id = 4"],
        capture_output=True,
        errors="replace",
        cwd=limno.directory,
        env=limno.environment,
        timeout=TIMEOUT_SECONDS,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
        check=False,
    )


def damages(content, chance):
    # Delta's log has no checksum, so a commit that ends after a whole line looks whole.
    ends = [end for end in range(1, len(content) - 1) if b"\n" not in content[end - 1 : end + 1]]
    yield "emptied", b""
    yield "zeroed", bytes(len(content))
    yield "overwritten", chance.randbytes(len(content))
    if ends:
        yield "cut short", content[: chance.choice(ends)]


@pytest.mark.parametrize("kind", KINDS)
def test_damage_is_named_or_harmless(limno, kind, record_property):
    path = limno.directory / "t"
    table = create_full_table(limno, kind, path)
    rows = parse_results(query(limno, table).stdout)
    assert len(rows[0]) >= 38

    def damage(file, content):
        original = file.read_bytes()
        file.write_bytes(content)
        done = query(limno, table)
        file.write_bytes(original)
        if done.returncode == 0:
            assert parse_results(done.stdout) == rows
        else:
            assert (done.returncode, file.name in done.stderr) == (1, True), done.stderr

    chance = random.Random(SEED)
    trials = [
        (f"file {how}", file, damage, file, content)
        for file in sorted(path.rglob("*"))
        if file.is_file() and file.stat().st_size
        for how, content in damages(file.read_bytes(), chance)
    ]
    try_some(trials, kind, record_property, times=8)


@pytest.mark.parametrize(
    ("pattern", "change", "reason"),
    [
        ("*.metadata.json", lambda _: b'{"a":' * 100_000 + b"1" + b"}" * 100_000, "nested"),
        ("*.metadata.json", lambda _: gzip.compress(bytes(600 << 20), 1), "decompress"),
        ("snap-*.avro", lambda old: with_one_block(old, bytes(300 << 20)), "decompress"),
    ],
    ids=["nesting", "gzip", "avro"],
)
def test_metadata_past_a_limit_is_refused_within_the_cap(limno, pattern, change, reason):
    path = limno.directory / "t"
    table = create_full_table(limno, "iceberg", path)
    file = max(path.glob(f"metadata/{pattern}"), key=lambda file: file.stat().st_mtime_ns)
    file.write_bytes(change(file.read_bytes()))
    done = query(limno, table)
    assert (done.returncode, file.name in done.stderr) == (1, True), done.stderr
    assert reason in done.stderr
