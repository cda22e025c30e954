"""Locks in moto's DynamoDB, and in a bucket."""

import itertools
import json
import threading
import time
from dataclasses import replace

import pytest

from support.buckets import open_lake
from support.dynamodb import DynamoDb, operation_of
from support.locks import TOUCH, count_up, count_up_at_once, create_counter, each_format
from support.moto import start_moto


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    with start_moto(tmp_path_factory.mktemp("moto")) as proxy:
        yield proxy


@pytest.fixture
def dynamodb(moto, limno):
    service = DynamoDb(moto)
    limno.configure(service.settings)
    return service


@each_format
def test_writers_take_turns_and_leave_no_item(limno, dynamodb, using):
    table = create_counter(limno, using, dynamodb.properties)

    wasted = count_up_at_once(limno, table, writers=3, times=2)

    assert using == "hudi" or wasted == 0
    assert dynamodb.items() == []


def test_a_live_holder_is_named_and_a_dead_one_is_outlasted(limno, dynamodb):
    table = create_counter(limno, "hudi", dynamodb.properties | {"wait_time_ms": 0})
    dynamodb.proxy.rule = lambda request, forward: dynamodb.hold("t") or forward(request)
    message = limno.error(TOUCH.format(t=table))
    assert f"(ann) holds the lock t in the DynamoDB table {dynamodb.table}" in message

    dynamodb.proxy.rule = dynamodb.faithful
    limno.sql(TOUCH.format(t=table))
    assert dynamodb.items() == []


def test_a_dead_holder_is_outlasted_after_a_slow_first_answer(limno, dynamodb):
    table = create_counter(limno, "hudi", dynamodb.properties | {"wait_time_ms": 0})
    dynamodb.hold("t")
    delays = iter([1.5])

    def answer_late_once(request, forward):
        time.sleep(next(delays, 0))
        return dynamodb.faithful(request, forward)

    dynamodb.proxy.rule = answer_late_once
    limno.sql(TOUCH.format(t=table))
    assert dynamodb.items() == []


def test_a_released_item_is_taken_and_one_that_is_no_lock_is_left(limno, dynamodb):
    table = create_counter(limno, "hudi", dynamodb.properties)
    dynamodb.put(
        "t", ownerName="ann", leaseDuration="9" * 12, recordVersionNumber="1", isReleased="1"
    )
    limno.sql(TOUCH.format(t=table))

    dynamodb.put("t", balance="12")
    assert "is not a lock" in limno.error(TOUCH.format(t=table))
    assert dynamodb.items() == [{"key": {"S": "t"}, "balance": {"S": "12"}}]


@each_format
def test_a_writer_that_has_lost_the_lock_does_not_commit(limno, dynamodb, using):
    table = create_counter(limno, using, dynamodb.properties)
    renewals = itertools.count()

    def take_it_away_once(request, forward):
        if operation_of(request) == "UpdateItem" and next(renewals) == 0:
            dynamodb.hold("t")
        return forward(request)

    dynamodb.proxy.rule = take_it_away_once

    assert count_up(limno, table) == 2
    assert limno.rows(f"FROM {table}") == [(0, 1)]


def test_an_index_is_not_published_once_the_lock_is_lost(limno, dynamodb):
    table = create_counter(limno, "hudi", dynamodb.properties)

    def take_it_away(request, forward):
        if operation_of(request) == "UpdateItem":
            dynamodb.hold("t")
        return forward(request)

    dynamodb.proxy.rule = take_it_away

    assert "lock" in limno.error(f"CREATE INDEX bloom_filters ON {table}")
    assert [row[0] for row in limno.rows(f"SHOW INDEXES FROM {table}")] == ["column_stats"]


def test_lost_replies_cost_neither_the_lock_nor_its_release(limno, dynamodb):
    table = create_counter(limno, "delta", dynamodb.properties)
    lost = set()

    def lose_each_first_reply(request, forward):
        reply = forward(request)
        is_first = operation_of(request) not in lost
        lost.add(operation_of(request))
        return None if is_first else reply

    dynamodb.proxy.rule = lose_each_first_reply

    assert count_up(limno, table) == 1
    assert lost >= {"GetItem", "PutItem", "UpdateItem", "DeleteItem"}
    assert dynamodb.items() == []


def test_a_lock_is_renewed_while_its_holder_works(minio, limno, dynamodb):
    with open_lake(minio, limno) as lake:
        limno.configure(minio.through(lake.proxy).settings | dynamodb.settings)
        table = create_counter(limno, "delta", dynamodb.properties | {"wait_time_ms": 0}, lake.path)
        renewed = threading.Event()

        def note_renewals(request, forward):
            reply = forward(request)
            if operation_of(request) == "UpdateItem" and reply.status == 200:
                renewed.set()
            return reply

        def hold_up_data_files(request, forward):
            if request.method == "PUT" and ".parquet" in request.target:
                renewed.wait()
            return forward(request)

        dynamodb.proxy.rule, lake.proxy.rule = note_renewals, hold_up_data_files
        count_up(limno, table)

        assert renewed.is_set()
        assert limno.rows(f"FROM {table}") == [(0, 1)]


def test_a_hudi_table_in_a_bucket_needs_no_lock_object_even_to_roll_back(minio, limno, dynamodb):
    with open_lake(minio, limno) as lake:
        limno.configure(minio.through(lake.proxy).settings | dynamodb.settings)
        table = create_counter(limno, "hudi", dynamodb.properties, lake.path)
        dead = "20200101000000001"
        for name in f"{dead}.commit.requested", f"{dead}.inflight", f".heartbeat/{dead}":
            lake.write(f"{lake.path}/.hoodie/{name}", b"")

        def age_the_heartbeat(request, forward):
            reply = forward(request)
            if f".heartbeat/{dead}" not in request.target:
                return reply
            old = {"Last-Modified": "Wed, 01 Jan 2020 00:00:00 GMT"}
            return replace(reply, headers=tuple((dict(reply.headers) | old).items()))

        lake.proxy.rule = age_the_heartbeat
        count_up(limno, table)

        assert limno.rows(f"FROM {table}") == [(0, 1)]
        assert lake.files("table_lock.json") == []
        assert len(lake.files(".rollback")) == 1


def test_writers_queue_on_an_object_in_the_tables_bucket(minio, limno):
    with open_lake(minio, limno) as lake:
        settings = {"provider": "StorageBasedLockProvider"}
        table = create_counter(limno, "iceberg", settings, lake.path)

        assert count_up_at_once(limno, table, writers=3, times=2) == 0
        assert json.loads(lake.read(f"{lake.path}/_lock.json"))["expired"]


def test_a_timeout_in_a_bucket_names_the_owner(minio, limno):
    with open_lake(minio, limno) as lake:
        table = create_counter(limno, "hudi", {"wait_time_ms": 0}, lake.path)
        held = {"expired": False, "validUntil": 2**50, "owner": "ann"}
        lake.write(f"{lake.path}/.hoodie/.locks/table_lock.json", json.dumps(held).encode())

        assert "the owner ann" in limno.error(TOUCH.format(t=table))
