"""Positions: after a kill, a signal or a rerun, nothing is applied twice and nothing is skipped."""

import signal
import time

import pytest

from support.streams import TABLE, each_format, ingest, lines, rows, running, send, wait_until

TOTALS = f"SELECT count(*), count(DISTINCT id) FROM {TABLE}"


def write(limno, name, ids):
    (limno.directory / name).write_text(lines({"id": key} for key in ids))
    return name


@each_format
def test_a_file_is_applied_once_unless_forced(limno, using):
    file = write(limno, "a.jsonl", range(3))
    limno.run("ingest", TABLE, file, "--using", using)
    said = limno.run("ingest", TABLE, file, write(limno, "b.jsonl", [3])).stderr
    assert "a.jsonl" in said
    assert "already applied" in said
    assert limno.rows(TOTALS) == [(4, 4)]

    limno.run("ingest", TABLE, file, "--force", "--batch-rows", 1)
    limno.run("ingest", TABLE, file)
    assert limno.rows(TOTALS) == [(7, 4)]


@each_format
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_stopped_run_is_taken_up_where_it_had_got_to(limno, using, stop):
    count = 100_000
    file = write(limno, "all.jsonl", range(count))
    for least in 10, 100, 200:
        with running(limno, file, "--using", using, "--batch-rows", 10) as process:
            wait_until(limno, process, f"count(*) >= {least}")
            process.send_signal(stop)
            assert process.wait() == -stop
    assert limno.value(f"SELECT count(*) FROM {TABLE}") < count
    limno.run("ingest", TABLE, file)
    assert limno.rows(TOTALS) == [(count, count)]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["int", "term"])
def test_a_signal_finishes_the_batch(limno, stop):
    with running(limno, "-", "--batch-rows", 3, "--batch-interval", "1h") as process:
        send(process, [{"id": key} for key in range(5)])
        wait_until(limno, process, "count(*) = 3")
        process.send_signal(stop)
        assert process.wait() == 0
    assert limno.rows(TOTALS) == [(5, 5)]


@each_format
def test_of_two_processes_on_one_stream_the_slower_stops(limno, using):
    records = [{"id": key} for key in range(4)]
    flags = ["--stream-id", "feed", "--using", using, "--batch-rows", 2]
    with running(limno, "-", *flags) as slower:
        send(slower, records[:2])
        wait_until(limno, slower, "count(*) = 2")
        ingest(limno, records[:3], *flags)
        send(slower, records[2:])
        _, said = slower.communicate()
    assert slower.returncode == 1
    assert "another process has moved" in said
    ingest(limno, records, *flags)
    assert rows(limno) == [(0,), (1,), (2,), (3,)]


@each_format
def test_a_bad_record_loses_only_its_own_batch(limno, using):
    limno.sql(f"CREATE TABLE {TABLE} (id INT) USING {using}")
    file = write(limno, "a.jsonl", [0, 1, 2, "three", 4])
    said = limno.run("ingest", TABLE, file, "--batch-rows", 2, status=1).stderr
    assert "a.jsonl line 4" in said
    assert rows(limno) == [(0,), (1,)]
    limno.run("ingest", TABLE, file, "--rejects", "rejects.jsonl")
    assert rows(limno) == [(0,), (1,), (2,), (4,)]


@each_format
def test_a_forced_run_that_is_stopped_carries_on_without_the_flag(limno, using):
    count = 50_000
    file = write(limno, "all.jsonl", range(count))
    limno.run("ingest", TABLE, file, "--using", using)
    limno.sql(f"DELETE FROM {TABLE}")
    with running(limno, file, "--force", "--batch-rows", 2) as process:
        wait_until(limno, process, "count(*) >= 4")
    limno.run("ingest", TABLE, file)
    assert limno.rows(TOTALS) == [(count, count)]


@each_format
def test_a_stream_stops_once_its_table_is_dropped(limno, using):
    with running(limno, "-", "--using", using, "--batch-rows", 1) as process:
        send(process, [{"id": 1}])
        wait_until(limno, process, "count(*) = 1")
        limno.sql(f"DROP TABLE {TABLE}")
        time.sleep(1.1)  # a busy stream asks the catalog once a second
        _, said = process.communicate(lines([{"id": 2}]))
    assert process.returncode == 1
    assert "has been dropped" in said
