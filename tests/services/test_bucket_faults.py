"""Each kind of change meets each kind of fault at its requests to a bucket.

A few faults of each change are picked by LIMNO_SEED. `make faults` tries them all.
"""

import itertools
import json
import threading
import time

import pytest

from support.buckets import open_lake
from support.operations import AGE_SECONDS, HEARTBEAT_SECONDS, Subject, litter
from support.proxy import Reply, forward_all
from support.trials import try_some
from support.upkeep import VACUUM_ALL

DENIED = Reply(403, b"<Error><Code>AccessDenied</Code></Error>")
# The others make the same kinds of request as one of these.
CHANGES = ["create", "merge", "ingest", "compact", "expire"]


def refuse_one(point):
    return lambda number, request, forward: DENIED if number == point else forward(request)


def lose_one_reply(point):
    def rule(number, request, forward):
        reply = forward(request)
        return None if number == point else reply

    return rule


def cut_off_after(point):
    """The bucket is left as a crash would leave it, and the writer hears no more."""

    def rule(number, request, forward):
        if number > point:
            return DENIED
        return lose_one_reply(point)(number, request, forward)

    return rule


def let_the_lock_run_out(lake, files):
    """Instead of waiting for it."""
    for url in files:
        if url.endswith("/table_lock.json"):
            lake.write(url, json.dumps(json.loads(lake.read(url)) | {"validUntil": 0}).encode())


@pytest.mark.parametrize("kind", ["iceberg", "delta_vectors", "hudi9"])
@pytest.mark.parametrize("name", CHANGES)
def test_a_table_survives(minio, limno, name, kind, record_property):
    with open_lake(minio, limno) as lake:
        subject = Subject(limno, name, kind, lake.path)
        first = {url: lake.read(url) for url in lake.files()}

        def restore():
            for url in set(lake.files()) - set(first):
                lake.remove(url)
            for url, content in first.items():
                lake.write(url, content)

        def run(rule):
            restore()
            numbers, turns = itertools.count(), threading.Lock()

            def in_turn(request, forward):
                with turns:
                    return rule(next(numbers), request, forward)

            lake.proxy.requests.clear()
            lake.proxy.rule = in_turn
            done = limno.run(*subject.arguments, status=None, warm=True)
            lake.proxy.rule = forward_all
            return done

        def fail(rule):
            done = run(rule)
            left = set(lake.files())
            let_the_lock_run_out(lake, left)
            rows = subject.check_rows(done.returncode, done.stderr)
            # A Hudi write that could not clean up has its files until its heartbeat is old, and a
            # creator that has completed its commit has the directory too.
            has_heartbeat = any("/.heartbeat/" in url for url in left)
            if has_heartbeat and rows is None and any(url.endswith("commit") for url in left):
                time.sleep(HEARTBEAT_SECONDS)
            subject.check_recovery(rows)
            if has_heartbeat and litter(left & set(lake.files())):
                time.sleep(HEARTBEAT_SECONDS)
                # A compaction's plan has them until it is carried out.
                limno.sql(f"OPTIMIZE {subject.table}")
            # Orphan removal leaves the files of the last few seconds.
            deadline = time.monotonic() + AGE_SECONDS
            while stray := litter(left & set(lake.files())):
                assert time.monotonic() < deadline, stray
                time.sleep(1)
                script = VACUUM_ALL + "SELECT id FROM {t}"
                assert limno.rows(script.format(t=subject.table)) == [(99,)]

        subject.learn()
        assert run(refuse_one(None)).returncode == 0
        trials = []
        for point, request in enumerate(lake.proxy.requests):
            place = f"{request.method} {request.target}"
            trials.append(("refused request", place, fail, refuse_one(point)))
            if request.method not in ("GET", "HEAD"):
                trials.append(("lost reply", place, fail, lose_one_reply(point)))
                trials.append(("cut off", place, fail, cut_off_after(point)))
        try_some(trials, f"{name} {kind}", record_property)
