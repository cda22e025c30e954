"""The locks that need no server, and what a table's properties may ask for."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.command import by_path
from support.hudi_tables import KEYED, create, properties_clause
from support.locks import (
    TOUCH,
    count_up_at_once,
    create_counter,
    each_queueing_format,
    lock_properties,
)
from support.rest_server import path_of, setting, start_server

FILES = {"provider": "FileSystemBasedLockProvider"}
NO_RETRIES = {"commit.retry.num-retries": 0}
ZOOKEEPER = {"provider": "ZookeeperBasedLockProvider", "zookeeper.base_path": "/locks"}
DYNAMODB = {"provider": "DynamoDBBasedLockProvider", "dynamodb.table": "locks"}


@pytest.fixture
def silent():
    """A port of the test's own that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


def address_of(listener):
    return f"127.0.0.1:{listener.getsockname()[1]}"


def assert_not_contacted(listener):
    with pytest.raises(BlockingIOError):
        listener.accept()


@each_queueing_format
def test_writers_that_queue_run_no_statement_twice(limno, using):
    table = create_counter(limno, using, FILES)

    assert count_up_at_once(limno, table, writers=8) == 0
    assert not (limno.directory / "t/_lock").exists()


def test_appends_that_queue_need_no_second_attempt(limno):
    clause = properties_clause(lock_properties(FILES) | NO_RETRIES)
    limno.sql(f"CREATE TABLE db.t (id INT) {clause}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: limno.sql(f"INSERT INTO db.t VALUES ({n});" * 4), range(8)))

    assert limno.rows("SELECT id, count(*) FROM db.t GROUP BY id ORDER BY id") == [
        (n, 4) for n in range(8)
    ]


def test_a_timeout_names_the_holder_and_readers_do_not_wait(limno):
    table = create_counter(limno, "iceberg", FILES | {"wait_time_ms": 0}, more=NO_RETRIES)
    lock = limno.directory / "t/_lock"

    lock.write_text("limno-lock 1 far\x1b\n")
    assert f"(limno on far?) holds the lock {lock}" in limno.error(
        f"INSERT INTO {table} VALUES (1, 1)"
    )
    lock.write_text("private")
    message = limno.error(f"INSERT INTO {table} VALUES (1, 1)")
    assert "a program that took it" in message
    assert "private" not in message

    limno.run("sql", "-c", f"EXPLAIN DELETE FROM {table}")
    assert limno.rows(f"FROM {table}") == [(0, 0)]
    limno.sql(f"ALTER TABLE {table} UNSET TBLPROPERTIES ('hoodie.write.lock.provider')")
    assert limno.rows(f"DELETE FROM {table}; FROM {table}") == []


@each_queueing_format
def test_no_statement_keeps_the_lock_after_its_end(limno, using):
    table = create_counter(limno, using, FILES)
    looks = f"SELECT count(*) FROM glob('{limno.directory}/t/_lock')"

    results = limno.sql(f"""
        UPDATE {table} SET n = ({looks}); FROM {table}; {looks};
        INSERT OVERWRITE {table} SELECT 1, ({looks}); FROM {table}; {looks};
        DELETE FROM {table} WHERE id = 9; {looks}""")

    values = [tuple(row.values()) for result in results for row in result]
    assert values == [(0, 1), (0,), (1, 1), (0,), (0,)]


def test_replacing_a_hudi_table_takes_the_old_tables_lock(limno):
    elsewhere = limno.directory / "locks"
    table = create(limno, "cow", 6, KEYED | lock_properties({"filesystem.path": elsewhere}))
    elsewhere.rmdir()

    table.sql("REPLACE TABLE {t} USING hudi AS SELECT 1 AS id")

    assert elsewhere.exists()
    assert table.rows() == [(1,)]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"provider": "com.example.Lock"}, "com.example.Lock is not supported"),
        ({"provider": "StorageBasedLockProvider"}, "needs a bucket"),
        (ZOOKEEPER, "needs the property hoodie.write.lock.zookeeper.url"),
        (ZOOKEEPER | {"zookeeper.url": "127.0.0.1:port"}, "must be HOST:PORT"),
        (ZOOKEEPER | {"zookeeper.url": "{}", "zookeeper.base_path": "a"}, "begin with a slash"),
        (
            ZOOKEEPER | {"zookeeper.url": "{}", "zookeeper.connection_timeout_ms": "50"},
            "cannot reach ZooKeeper at 127.0.0.1",
        ),
        (DYNAMODB, "needs the property hoodie.write.lock.dynamodb.region"),
        (DYNAMODB | {"dynamodb.region": "s3-us-west-2"}, "not a region"),
        (DYNAMODB | {"dynamodb.region": "us-east-1.example/"}, "not a region"),
        (
            DYNAMODB | {"dynamodb.region": "us-east-1", "dynamodb.table": "arn:aws"},
            "name of a table",
        ),
        (
            {
                "provider": "HiveMetastoreBasedLockProvider",
                "hivemetastore.database": "d",
                "hivemetastore.table": "t",
            },
            "hivemetastore.uris",
        ),
    ],
)
def test_a_hudi_table_is_not_given_a_lock_that_cannot_be_taken(limno, silent, settings, words):
    limno.configure({"dynamodb.endpoint": f"http://{address_of(silent)}"})
    table = create(limno, "cow")
    named = {key: value.format(address_of(silent)) for key, value in settings.items()}

    assert words in table.error(
        f"ALTER TABLE {{t}} SET {properties_clause(lock_properties(named))}"
    )
    table.sql(TOUCH)


def test_credentials_are_not_sent_where_only_the_table_says(limno, silent):
    limno.configure({"client.access-key-id": "mine", "client.secret-access-key": "not-real"})
    named = {
        "dynamodb.region": "us-east-1",
        "dynamodb.endpoint_url": f"http://{address_of(silent)}",
    }
    table = create_counter(limno, "delta", DYNAMODB | named)

    assert "set dynamodb.endpoint" in limno.error(f"INSERT INTO {table} VALUES (1, 1)")
    assert limno.rows(f"FROM {table}") == [(0, 0)]
    assert_not_contacted(silent)


def test_the_server_contacts_no_lock_service(limno, silent):
    properties = lock_properties(ZOOKEEPER | {"zookeeper.url": address_of(silent)})
    with start_server(limno) as server:
        client = server.root()
        client.create_namespace("db")
        client.create("db.t", properties=properties)
        client.ok("POST", path_of("db.t"), setting(touched="yes"))
        assert client.metadata("db.t")["properties"].items() >= properties.items()
        client.ok("DELETE", path_of("db.t") + "?purgeRequested=true")

    assert_not_contacted(silent)


def test_a_queue_cannot_have_its_file_outside_the_table(limno):
    table = by_path(limno.directory / "t")
    create_counter(limno, "iceberg", FILES | {"filesystem.path": limno.directory})

    assert "filesystem.path" in limno.error(f"DELETE FROM {table}")
