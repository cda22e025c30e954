"""limno beside Hudi's own lock providers, on a real ZooKeeper and a real Hive Metastore."""

import itertools
import socket
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support import hive, zookeeper
from support.dynamodb import DynamoDb, operation_of
from support.hudi_tables import KEYED, LONG_MEMORY, create
from support.locks import (
    TOUCH,
    count_up,
    count_up_at_once,
    create_counter,
    each_format,
    lock_properties,
)
from support.moto import start_moto

PACKAGE = "org.apache.hudi.client.transaction.lock"
ZOOKEEPER_BY_PATH = f"{PACKAGE}.ZookeeperBasedImplicitBasePathLockProvider"
DYNAMODB_BY_PATH = (
    "org.apache.hudi.aws.transaction.lock.DynamoDBBasedImplicitPartitionKeyLockProvider"
)
QUICK_RETRIES = {
    "wait_time_ms_between_retry": 20,
    "max_wait_time_ms_between_retry": 100,
    "num_retries": 15,
    "client.wait_time_ms_between_retry": 20,
}


@pytest.fixture(scope="module")
def zookeeper_port(tmp_path_factory):
    with zookeeper.start_zookeeper(tmp_path_factory.mktemp("zookeeper")) as port:
        yield port


@pytest.fixture(scope="module")
def metastore(tmp_path_factory):
    with hive.start_hive(tmp_path_factory.mktemp("hive"), "3.1.3") as server:
        yield server


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    with start_moto(tmp_path_factory.mktemp("moto")) as proxy:
        yield proxy


@pytest.fixture
def relay(zookeeper_port):
    with zookeeper.start_relay(zookeeper_port) as relay:
        yield relay


@pytest.fixture
def refusing():
    """The address of a socket that is bound but does not listen."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture
def on_zookeeper(zookeeper_port):
    return {
        "provider": f"{PACKAGE}.ZookeeperBasedLockProvider",
        "zookeeper.url": f"127.0.0.1:{zookeeper_port}",
        "zookeeper.base_path": f"/tests/{uuid.uuid4()}",
    }


@pytest.fixture
def on_metastore(metastore):
    return {
        "provider": "org.apache.hudi.hive.transaction.lock.HiveMetastoreBasedLockProvider",
        "hivemetastore.uris": metastore.settings["uri"],
        "hivemetastore.database": f"d{uuid.uuid4().hex}",
        "hivemetastore.table": "Orders",
    }


class Java:
    """Hudi's providers in Spark's JVM. They are used by one thread, as Curator requires."""

    def __init__(self, session):
        self.jvm = session._jvm
        self.hadoop = session._jsc.hadoopConfiguration()

    @contextmanager
    def provider(self, settings, base_path):
        hudi = self.jvm.org.apache.hudi
        properties = hudi.common.config.TypedProperties()
        properties.put("hoodie.base.path", base_path)
        for key, value in lock_properties(QUICK_RETRIES | settings).items():
            properties.put(key, str(value))
        made = getattr(self.jvm, settings["provider"])(
            hudi.common.config.LockConfiguration(properties),
            hudi.hadoop.fs.HadoopFSUtils.getStorageConf(self.hadoop),
        )
        try:
            yield made
        finally:
            made.close()

    def try_lock(self, provider, millis):
        try:
            return provider.tryLock(millis, self.jvm.java.util.concurrent.TimeUnit.MILLISECONDS)
        except Exception as error:
            if "FAILED_TO_ACQUIRE" not in str(error):
                raise
            return False

    @contextmanager
    def zookeeper(self, port):
        curator = self.jvm.org.apache.curator
        retry = curator.retry.RetryOneTime(100)
        client = curator.framework.CuratorFrameworkFactory.newClient(f"127.0.0.1:{port}", retry)
        client.start()
        try:
            client.blockUntilConnected()
            yield client.getZookeeperClient().getZooKeeper()
        finally:
            client.close()


@pytest.fixture
def java(spark_jvm):
    return Java(spark_jvm)


class Pause:
    """Holds limno up at a call to the lock's service that it makes just before it commits."""

    def __init__(self):
        self.reached, self.over = threading.Event(), threading.Event()

    def __call__(self):
        self.reached.set()
        self.over.wait()

    @contextmanager
    def during(self, work):
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work)
            working.add_done_callback(lambda _: self.reached.set())
            try:
                self.reached.wait()
                assert not working.done(), working.result()
                yield working
            finally:
                self.over.set()
            working.result()


def pause_at(relay, is_wanted):
    pause = Pause()

    def rule(call, forward):
        if is_wanted(call):
            pause()
        return forward()

    relay.rule = rule
    return pause


def assert_excludes_limno(java, provider, limno, table, holder):
    assert java.try_lock(provider, 60_000)
    message = limno.error(TOUCH.format(t=table))
    assert "holds the lock" in message
    assert f"another writer ({holder}" in message
    provider.unlock()


@pytest.mark.parametrize("spelling", [None, "{}", "file:{}", "file://{}/"])
def test_zookeeper_locks_interlock_with_javas(limno, java, on_zookeeper, relay, spelling):
    own = {"provider": ZOOKEEPER_BY_PATH} if spelling else {"zookeeper.lock_key": "a key"}
    settings = on_zookeeper | own | {"wait_time_ms": 0}
    table = create_counter(limno, "hudi", settings | {"zookeeper.url": relay.url})

    with java.provider(settings, (spelling or "{}").format(limno.directory / "t")) as provider:
        assert_excludes_limno(java, provider, limno, table, holder="")

        pause = pause_at(relay, lambda operation: operation == zookeeper.SET_DATA)
        with pause.during(lambda: limno.sql(TOUCH.format(t=table))):
            assert not java.try_lock(provider, 50)
        assert java.try_lock(provider, 0)


@pytest.mark.parametrize("by_path", [False, True])
def test_dynamodb_locks_interlock_with_javas(limno, java, moto, by_path):
    dynamodb = DynamoDb(moto)
    limno.configure(dynamodb.settings)
    own = {"provider": DYNAMODB_BY_PATH} if by_path else {"dynamodb.partition_key": "a key"}
    table = create_counter(limno, "hudi", dynamodb.properties | own)
    hashes = java.jvm.org.apache.hudi.common.util.hash.HashID
    hashed = hashes.generateXXHashAsString(str(limno.directory / "t"), hashes.Size.BITS_64)
    key = hashed if by_path else "a key"

    with ThreadPoolExecutor(1) as pool, dynamodb.java() as say:
        assert say(key) == "locked"
        looks, has_waited = itertools.count(1), threading.Event()

        def count_looks(request, forward):
            reply = dynamodb.faithful(request, forward)
            if b'"java"' in reply.body and next(looks) == 3:
                has_waited.set()
            return reply

        moto.rule = count_looks
        touching = pool.submit(limno.sql, TOUCH.format(t=table))
        touching.add_done_callback(lambda _: has_waited.set())
        has_waited.wait()
        assert not touching.done()
        assert [item["ownerName"] for item in dynamodb.items()] == [{"S": "java"}]
        assert say("") == "released"
        touching.result()

        pause, order = Pause(), []

        def release_limno_once_java_has_looked(request, forward):
            is_javas = "aws-sdk-java" in request.headers.get("user-agent", "")
            if not is_javas and operation_of(request) == "UpdateItem":
                pause()
            if pause.reached.is_set() and operation_of(request) in ("PutItem", "DeleteItem"):
                order.append((is_javas, operation_of(request)))
            reply = dynamodb.faithful(request, forward)
            if is_javas and b"limno, process" in reply.body:
                pause.over.set()
            return reply

        moto.rule = release_limno_once_java_has_looked
        with pause.during(lambda: limno.sql(TOUCH.format(t=table).replace("yes", "again"))):
            assert say(key) == "locked"
            assert pause.over.is_set()
        assert order[0] == (False, "DeleteItem")
        assert (True, "PutItem") in order


def test_metastore_locks_interlock_with_javas(limno, java, metastore, on_metastore):
    settings = on_metastore | {"wait_time_ms": 0}
    with hive.start_relay(metastore) as relay, java.provider(settings, "/unused") as provider:
        table = create_counter(
            limno, "hudi", settings | {"hivemetastore.uris": relay.settings["uri"]}
        )
        user = java.jvm.java.lang.System.getProperty("user.name")
        assert_excludes_limno(java, provider, limno, table, holder=f"{user} on ")

        pause = pause_at(relay, lambda method: method == "heartbeat")
        with pause.during(lambda: limno.sql(TOUCH.format(t=table))):
            assert not java.try_lock(provider, 60_000)
        assert metastore.locks(settings["hivemetastore.database"]) == []


def test_spark_and_limno_commit_at_once_under_zookeeper(
    limno, spark, java, on_zookeeper, zookeeper_port
):
    optimistic = {"hoodie.write.concurrency.mode": "optimistic_concurrency_control"}
    locking = optimistic | lock_properties(on_zookeeper | QUICK_RETRIES)
    table = create(limno, "cow", 9, KEYED | LONG_MEMORY | locking)
    table.sql("INSERT INTO {t} VALUES (0, 0, 'limno', 'n')")
    path = f"{on_zookeeper['zookeeper.base_path']}/t"

    def write_with_spark(steps):
        for step in steps:
            spark.write(table, f"({step}, 0, 'spark', 's')")

    with java.zookeeper(zookeeper_port) as client:
        before = client.exists(path, False).getCversion()
        write_with_spark([0])
        assert client.exists(path, False).getCversion() > before

    with ThreadPoolExecutor(1) as pool:
        writing, steps = pool.submit(write_with_spark, [1, 2]), 0
        while steps == 0 or (not writing.done() and steps < 200):
            table.sql("UPDATE {t} SET ts = ts + 1 WHERE zone = 'n'")
            steps += 1
        writing.result()

    rows = sorted([(0, steps, "limno", "n"), *((step, 0, "spark", "s") for step in range(3))])
    assert table.rows() == rows
    assert spark.rows(table) == rows


@each_format
@pytest.mark.parametrize("service", ["on_zookeeper", "on_metastore"])
def test_writers_take_turns(limno, request, service, using):
    table = create_counter(limno, using, request.getfixturevalue(service))

    wasted = count_up_at_once(limno, table, writers=3, times=2)

    assert using == "hudi" or wasted == 0


def test_a_writer_whose_node_is_gone_does_not_commit(
    limno, java, on_zookeeper, zookeeper_port, relay
):
    table = create_counter(limno, "hudi", on_zookeeper | {"zookeeper.url": f"{relay.url}/root"})
    path = f"/root{on_zookeeper['zookeeper.base_path']}/t"

    pause = pause_at(relay, lambda operation: operation == zookeeper.SET_DATA)
    with (
        java.zookeeper(zookeeper_port) as client,
        pause.during(lambda: count_up(limno, table)) as work,
    ):
        [node] = client.getChildren(path, False)
        assert client.getData(f"{path}/{node}", False, None).startswith(b"limno, process")
        client.delete(f"{path}/{node}", -1)

    assert work.result() == 2
    assert limno.rows(f"FROM {table}") == [(0, 1)]


def test_a_writer_whose_session_has_expired_does_not_commit(limno, on_zookeeper, relay):
    short = {"zookeeper.url": relay.url, "zookeeper.session_timeout_ms": 1500}
    table = create_counter(limno, "delta", on_zookeeper | short)
    writes, may_return = itertools.count(), threading.Event()
    is_cut_off = threading.Event()

    def cut_off_the_first_writer(operation, forward):
        if operation == zookeeper.SET_DATA and next(writes) == 0:
            is_cut_off.set()
            return None
        if operation is None and is_cut_off.is_set():
            may_return.wait()
        return forward()

    relay.rule = cut_off_the_first_writer
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(count_up, limno, table)
        first.add_done_callback(lambda _: is_cut_off.set())
        is_cut_off.wait()
        try:
            # Another table with the same lock gets it only once the session has expired.
            other = create_counter(limno, "delta", on_zookeeper, limno.directory / "other/t")
            count_up(limno, other)
        finally:
            may_return.set()

    assert first.result() >= 2
    assert limno.rows(f"FROM {table}") == [(0, 1)]


def test_a_session_outlives_its_connections_and_a_server_that_is_down(
    limno, on_zookeeper, relay, refusing
):
    servers = {"zookeeper.url": f"{refusing}, {relay.url}", "wait_time_ms": 0}
    table = create_counter(limno, "delta", on_zookeeper | servers)
    count_up(limno, table)
    lost = set()

    def lose_each_first_reply(operation, forward):
        reply = forward()
        is_first = operation not in lost
        lost.add(operation)
        return None if is_first else reply

    relay.rule = lose_each_first_reply

    assert count_up(limno, table, times=2) == 2
    assert lost >= {None, zookeeper.CREATE, zookeeper.SET_DATA}


def test_a_writer_whose_metastore_lock_has_ended_does_not_commit(limno, metastore, on_metastore):
    database = on_metastore["hivemetastore.database"]
    del on_metastore["hivemetastore.uris"]
    with hive.start_relay(metastore) as relay:
        limno.configure(ms=relay.settings)
        table = create_counter(limno, "iceberg", on_metastore)

        pause = pause_at(relay, lambda method: method == "heartbeat")
        with pause.during(lambda: count_up(limno, table)) as work:
            [lock] = metastore.locks(database)
            metastore.unlock(lock)

    assert work.result() == 2
    assert limno.rows(f"FROM {table}") == [(0, 1)]


def test_a_queue_cannot_be_on_the_lock_that_its_commits_take(limno, metastore):
    limno.configure(ms=metastore.settings)
    limno.sql("""CREATE NAMESPACE ms.queues; CREATE TABLE ms.queues.t (id INT) TBLPROPERTIES (
        'hoodie.write.lock.provider' = 'HiveMetastoreBasedLockProvider',
        'hoodie.write.lock.hivemetastore.database' = 'queues',
        'hoodie.write.lock.hivemetastore.table' = 't')""")
    assert "another name" in limno.error("INSERT INTO ms.queues.t VALUES (1)")

    assert limno.rows("""
        ALTER TABLE ms.queues.t SET TBLPROPERTIES ('hoodie.write.lock.hivemetastore.table' = 'q');
        INSERT INTO ms.queues.t VALUES (1); FROM ms.queues.t""") == [(1,)]
