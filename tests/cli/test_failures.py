"""Bad input, damaged tables, signals and broken outputs: the error is clear and nothing is lost."""

import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.command import BINARY, TIMEOUT_SECONDS

ENDLESS_ROWS = "SELECT i AS id, md5(i::VARCHAR) AS name FROM range(1000000000000) t(i)"


@pytest.fixture
def table(limno):
    """s.t, with two rows in two files."""
    limno.sql("""
        CREATE TABLE s.t (id BIGINT NOT NULL, name STRING)
          TBLPROPERTIES ('write.target-file-size-bytes' = '100000');
        INSERT INTO s.t VALUES (1, 'a')""")
    # In a run of its own, so that its files have later times.
    limno.sql("INSERT INTO s.t VALUES (2, 'b')")
    return limno


def files(limno, pattern="*"):
    return {path for path in (limno.warehouse / "s").rglob(pattern) if path.is_file()}


def assert_unchanged(limno):
    assert limno.rows("FROM s.t ORDER BY id") == [(1, "a"), (2, "b")]
    assert limno.value("SELECT count(*) FROM s.t.snapshots") == 2


@contextmanager
def started(limno, *arguments, **streams):
    with subprocess.Popen(
        [BINARY, *arguments],
        cwd=limno.directory,
        env=limno.environment,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams},
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("INSERT INTO s.t VALUES (3, 'c'), ('four', 'd')", "four"),
        ("INSERT INTO s.t VALUES (3, 'c'), (NULL, 'd')", "id"),
        ("INSERT INTO s.t (id, nome) VALUES (3, 'c')", "nome"),
        ("UPDATE s.t SET nome = 'c'", "nome"),
        ("UPDATE s.t SET id = name", "'a'|'b'"),
        ("DELETE FROM s.t WHERE nome = 'a'", "nome"),
        ("INSERT INTO s.t FROM 'missing.csv'", "missing.csv"),
        ("INSERT INTO s.t FROM 'cut.parquet'", "cut.parquet"),
    ],
)
def test_bad_input_is_named_and_commits_nothing(table, statement, named):
    before = files(table)
    (table.directory / "cut.parquet").write_bytes(min(files(table, "*.parquet")).read_bytes()[:-9])
    message = table.error(statement)
    assert any(name in message for name in named.split("|"))
    assert files(table) == before
    assert_unchanged(table)


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("damage", [truncate, Path.unlink])
@pytest.mark.parametrize("pattern", ["*.parquet", "*-m*.avro", "snap-*.avro", "*.metadata.json"])
def test_a_damaged_file_is_named_by_every_command(table, pattern, damage):
    newest = max(files(table, pattern), key=lambda path: path.stat().st_mtime_ns)
    damage(newest)
    before = files(table)
    assert newest.name in table.error("SELECT max(name) FROM s.t")
    assert newest.name in table.error("UPDATE s.t SET name = name || '!'")
    assert newest.name in table.run("scan", "s.t", status=1).stderr
    assert files(table) == before


def test_a_changed_bit_in_a_page_is_an_error(limno):
    limno.sql("CREATE TABLE s.t AS SELECT hash(i)::DOUBLE AS x FROM range(2000) r(i)")
    (path,) = files(limno, "*.parquet")
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 1
    path.write_bytes(content)
    assert path.name in limno.error("SELECT sum(x) FROM s.t")


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv", "rows.jsonl"])
def test_a_failed_scan_leaves_the_older_output_file(table, name):
    older = table.directory / "out" / name
    older.parent.mkdir()
    older.write_text("older")
    truncate(max(files(table, "*.parquet"), key=lambda path: path.stat().st_mtime_ns))
    table.run("scan", "s.t", "-o", older, status=1)
    assert list(older.parent.iterdir()) == [older]
    assert older.read_text() == "older"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_writer_stopped_midway_leaves_the_table_intact(table, stop):
    before = files(table)
    with started(table, "sql", "-c", f"INSERT INTO s.t {ENDLESS_ROWS}; DELETE FROM s.t") as writer:
        wait_until(lambda: len(files(table) - before) > 1, writer)
        writer.send_signal(stop)
        assert writer.wait(TIMEOUT_SECONDS) == -stop
        if stop != signal.SIGKILL:
            assert "cancelled" in writer.stderr.read()
            assert files(table) == before
    assert_unchanged(table)
    assert table.value("INSERT INTO s.t VALUES (3, 'c'); SELECT count(*) FROM s.t") == 3


def test_an_interrupt_ends_a_write_that_no_one_reads(limno):
    with started(limno, "sql", "--format", "csv", "-c", ENDLESS_ROWS) as process:
        assert process.stdout.readline() == "id,name\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECONDS) == -signal.SIGINT


def test_an_interrupt_while_reading_stdin_runs_nothing(table):
    with started(table, "sql", stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so the write returns only once the command is reading.
        process.stdin.write(" " * 1_000_000 + "DELETE FROM s.t")
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert process.wait(TIMEOUT_SECONDS) == -signal.SIGINT
    assert_unchanged(table)


def test_a_closed_pipe_ends_quietly(limno):
    with started(limno, "sql", "--format", "csv", "-c", ENDLESS_ROWS) as process:
        assert process.stdout.readline() == "id,name\n"
        process.stdout.close()
        assert process.wait(TIMEOUT_SECONDS) == -signal.SIGPIPE
        assert process.stderr.read() == ""


@pytest.mark.parametrize("arguments", [["sql", "-c", "SELECT 1"], ["scan", "s.t"], ["--help"]])
def test_a_failed_write_to_stdout_is_an_error(table, arguments):
    with Path("/dev/full").open("w") as full, started(table, *arguments, stdout=full) as process:
        assert process.wait(TIMEOUT_SECONDS) == 1
        assert "stdout: No space left" in process.stderr.read()


def test_no_library_is_loaded_from_the_working_directory(limno):
    (limno.directory / "libm.so.6").write_text("not a library")
    assert limno.value("SELECT 1") == 1
