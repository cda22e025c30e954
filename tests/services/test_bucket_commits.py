"""Commits in a bucket: beside other writers, and when requests fail."""

import itertools
import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from support.buckets import HUDI_METADATA, each_format, is_commit, open_lake
from support.command import TIMEOUT_SECONDS, by_path
from support.proxy import Reply, forward_all

WRITERS = range(4)
STEPS = range(3)
LOCK = ".hoodie/.locks/table_lock.json"


@pytest.fixture
def lake(minio, limno):
    with open_lake(minio, limno) as opened:
        yield opened


def at_once(work):
    with ThreadPoolExecutor(len(WRITERS)) as pool:
        return list(pool.map(work, WRITERS))


def refusal(status, code):
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


@each_format
def test_four_processes_lose_nothing(minio, limno, using):
    limno.configure(minio.settings)
    table = by_path(f"{minio.new_bucket()}/t", using)

    def create(_):
        return limno.run("sql", "-c", f"CREATE TABLE {table} AS SELECT -1 id, 0 n", status=None)

    def append_and_increment(writer):
        limno.sql(
            "".join(
                f"INSERT INTO {table} VALUES ({writer}, {step});"
                f"UPDATE {table} SET n = n + 1 WHERE id = -1;"
                for step in STEPS
            )
        )

    assert sorted(run.returncode for run in at_once(create)) == [0, 1, 1, 1]
    at_once(append_and_increment)

    assert limno.rows(f"SELECT * FROM {table} ORDER BY ALL") == [
        (-1, len(WRITERS) * len(STEPS)),
        *itertools.product(WRITERS, STEPS),
    ]


@each_format
def test_lost_replies_and_503s_neither_lose_nor_double_a_row(lake, using):
    # Whether the request reaches the store, and what comes back.
    faults = list(itertools.product([True, False], [None, refusal(503, "SlowDown")]))
    commit_faults, other_faults = itertools.cycle(faults), itertools.cycle(faults)
    spoiled = {}

    def spoil_first_attempts(request, forward):
        is_conditional = {"if-match", "if-none-match"} & request.headers.keys()
        attempt = (request.target, request.body)
        if request.method != "PUT" or not is_conditional or attempt in spoiled:
            return forward(request)
        spoiled[attempt] = is_commit(request)
        arrives, reply = next(commit_faults if is_commit(request) else other_faults)
        if arrives:
            forward(request)
        return reply

    lake.proxy.rule = spoil_first_attempts
    table = by_path(lake.path, using)
    lake.limno.sql(f"""
        CREATE TABLE {table} AS SELECT 0 AS id, 0 AS n;
        INSERT INTO {table} VALUES (1, 0);
        UPDATE {table} SET n = n + 1;
        INSERT INTO {table} VALUES (2, 0);
        INSERT INTO {table} VALUES (3, 0)""")

    assert sum(spoiled.values()) == 5
    assert lake.limno.rows(f"FROM {table} ORDER BY id") == [(0, 1), (1, 1), (2, 0), (3, 0)]


@each_format
def test_a_commit_in_doubt_keeps_its_files_and_may_land_later(lake, using):
    table = lake.create(using)
    held = []

    def lose_the_commit_and_all_after(request, forward):
        if not held and is_commit(request):
            held.append(request)
            return None
        is_about_it = held and request.target == held[0].target
        return refusal(403, "AccessDenied") if is_about_it else forward(request)

    lake.proxy.rule = lose_the_commit_and_all_after
    message = lake.limno.error(f"INSERT INTO {table} VALUES (1, 1)")
    lake.proxy.rule = forward_all

    assert "files were kept" in message
    assert lake.limno.rows(f"FROM {table}") == []
    if using == "hudi":
        assert not json.loads(lake.read(f"{lake.path}/{LOCK}"))["expired"]
        assert any("/.heartbeat/" in url for url in lake.files())
    assert lake.proxy.forward(held[0]).status == 200
    assert lake.limno.rows(f"FROM {table}") == [(1, 1)]


@each_format
def test_a_store_that_ignores_conditions_is_read_but_not_written(lake, using):
    table = lake.create(using)
    lake.limno.sql(f"INSERT INTO {table} VALUES (1, 1)")

    def ignore_conditions(request, forward):
        # The signature covers the condition, so the proxy cannot simply leave it out.
        reply = forward(request)
        return replace(reply, status=200, body=b"") if reply.status == 412 else reply

    lake.proxy.rule = ignore_conditions

    assert "condition" in lake.limno.error(f"INSERT INTO {table} VALUES (2, 2)")
    assert lake.limno.rows(f"FROM {table}") == [(1, 1)]


@pytest.mark.parametrize("removes", [True, False], ids=["removes", "cannot_remove"])
@each_format
def test_a_refused_commit_tidies_up_in_few_requests(lake, using, removes):
    table = lake.create(using, "PARTITIONED BY (n)")

    def refuse(request, forward):
        is_removal = request.method in ("POST", "DELETE") and "limno-probe" not in request.target
        if is_commit(request) or (is_removal and not removes):
            return refusal(403, "AccessDenied")
        return forward(request)

    lake.proxy.rule = refuse
    lake.proxy.requests.clear()
    # With more partitions than threads, files are finished on the threads that are for requests.
    insert = f"INSERT INTO {table} SELECT i, i FROM range(24) r (i)"
    assert "access is denied" in lake.limno.error(insert, "--threads", 1)

    methods = [r.method for r in lake.proxy.requests if r.target.endswith(".parquet")]
    assert methods.count("PUT") == 24
    assert methods.count("DELETE") < 24
    assert len(lake.files(".parquet")) == (0 if removes else 24)
    assert lake.limno.rows(f"FROM {table}") == []


def test_a_delta_append_that_loses_twice_across_a_checkpoint_is_not_a_conflict(lake):
    table = lake.create("delta", "TBLPROPERTIES ('delta.checkpointInterval' = 2)")
    rivals = [f"INSERT INTO {table} VALUES (0, 0);" * count for count in (1, 3)]
    racing = threading.Lock()

    def let_a_rival_come_first(request, forward):
        if is_commit(request) and rivals and racing.acquire(blocking=False):
            lake.limno.sql(rivals.pop())
            racing.release()
        return forward(request)

    lake.proxy.rule = let_a_rival_come_first
    lake.limno.sql(f"INSERT INTO {table} VALUES (1, 1)")

    written = [r.target for r in lake.proxy.requests if r.method == "PUT"]
    assert sum(".parquet" in url and "_delta_log" not in url for url in written) == 5
    assert lake.limno.rows(f"FROM {table} ORDER BY id") == [(0, 0)] * 4 + [(1, 1)]


def lock_text(valid_until, expired=False):
    lock = {"expired": expired, "validUntil": valid_until, "owner": str(uuid.uuid4())}
    return json.dumps(lock).encode()


def takes_lock(request):
    is_write = request.method == "PUT" and LOCK in request.target
    return is_write and not json.loads(request.body)["expired"]


def test_hudi_waits_for_the_lock_to_run_out_and_releases_it_as_java_does(lake):
    table = lake.create("hudi")
    valid_until = round(time.time() * 1000) + 1000
    lake.write(f"{lake.path}/{LOCK}", lock_text(valid_until))
    lake.proxy.requests.clear()

    lake.limno.sql(f"INSERT INTO {table} VALUES (1, 1)")

    first = next(filter(takes_lock, lake.proxy.requests))
    taken_at = json.loads(first.body)["validUntil"] - 300_000
    assert valid_until + 500 < taken_at <= time.time() * 1000
    assert "if-match" in first.headers
    released = json.loads(lake.read(f"{lake.path}/{LOCK}"))
    assert released.keys() == {"expired", "validUntil", "owner"}
    assert released["expired"] is True
    assert not any("/.heartbeat/" in url for url in lake.files())


def test_hudi_renews_the_lock_while_it_holds_it(lake):
    table = lake.create(
        "hudi", "TBLPROPERTIES ('hoodie.write.lock.storage.validity.timeout.secs' = 10)"
    )
    leases = {}
    renewed = threading.Event()

    def hold_the_commit_until_a_renewal(request, forward):
        if is_commit(request):
            renewed.wait(TIMEOUT_SECONDS / 10)
        if takes_lock(request):
            lock = json.loads(request.body)
            if leases.setdefault(lock["owner"], lock["validUntil"]) < lock["validUntil"]:
                renewed.set()
        return forward(request)

    lake.proxy.rule = hold_the_commit_until_a_renewal
    lake.limno.sql(f"INSERT INTO {table} VALUES (1, 1)")

    assert renewed.is_set()
    assert json.loads(lake.read(f"{lake.path}/{LOCK}"))["expired"]


def test_a_hudi_writer_that_has_lost_the_lock_does_not_commit(lake):
    table = lake.create("hudi")
    acquisitions = itertools.count(1)

    def break_the_lock_for_the_commit(request, forward):
        reply = forward(request)
        if takes_lock(request) and next(acquisitions) == 2:
            lake.write(f"{lake.path}/{LOCK}", lock_text(0, expired=True))
        return reply

    lake.proxy.rule = break_the_lock_for_the_commit
    lake.proxy.requests.clear()
    lake.limno.sql(f"INSERT INTO {table} VALUES (1, 1)")

    # The statement ran again, under a new instant.
    written = [request.target for request in lake.proxy.requests if request.method == "PUT"]
    _, second = (t for t in written if t.endswith(".requested") and HUDI_METADATA not in t)
    commits = [request.target for request in lake.proxy.requests if is_commit(request)]
    assert commits == [second.removesuffix(".requested")]
    assert len(lake.files(".parquet")) == 1
    assert lake.limno.rows(f"FROM {table}") == [(1, 1)]


def test_hudi_spares_a_write_with_a_heartbeat_and_rolls_back_one_without(lake):
    table = lake.create("hudi")
    for instant in "20200101000000001", "20200101000000002":
        lake.write(f"{lake.path}/.hoodie/{instant}.commit.requested", b"")
        lake.write(f"{lake.path}/.hoodie/{instant}.inflight", b"")
    lake.write(f"{lake.path}/.hoodie/.heartbeat/20200101000000002", b"")

    lake.limno.sql(f"INSERT INTO {table} VALUES (1, 1)")

    assert not lake.files("20200101000000001.inflight")
    assert lake.files("20200101000000002.inflight")
    assert len(lake.files(".rollback")) == 1
