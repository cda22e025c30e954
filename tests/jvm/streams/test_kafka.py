"""`limno ingest` from a real broker."""

import json
import signal

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from support.kafka import PASSWORD, USER
from support.streams import TABLE, each_format, event, rows, running, wait_until

TOTALS = f"SELECT count(*), count(DISTINCT id) FROM {TABLE}"


def numbered(ids):
    return [(key, {"id": key}) for key in ids]


@each_format
def test_killed_and_restarted_midway_each_message_is_appended_once(limno, kafka, using):
    count = 20_000
    topic = kafka.new_topic(partitions=3)
    kafka.send(topic, numbered(range(count)))
    for least in 7, 100, 200:
        with running(limno, kafka.url(topic), "--using", using, "--batch-rows", 7) as process:
            wait_until(limno, process, f"count(*) >= {least}")
    assert limno.value(f"SELECT count(*) FROM {TABLE}") < count

    limno.run("ingest", TABLE, kafka.url(topic), "--until-end")
    assert limno.rows(TOTALS) == [(count, count)]
    assert "0 records" in limno.run("ingest", TABLE, kafka.url(topic), "--until-end").stderr


def test_it_follows_a_topic_until_it_is_stopped(limno, kafka):
    topic = kafka.new_topic(partitions=2)
    with running(limno, kafka.url(topic), "--batch-interval", "50ms") as process:
        kafka.send(topic, [({"id": n}, event("c", None, {"id": n, "v": "a"})) for n in range(4)])
        wait_until(limno, process, "count(*) = 4")
        kafka.send(topic, [({"id": 1}, event("d", {"id": 1})), ({"id": 1}, None)])
        kafka.send(topic, [({"id": 2}, event("u", None, {"id": 2, "v": "b"}))])
        wait_until(limno, process, "count(*) = 3 AND max(v) = 'b'")
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert rows(limno) == [(0, "a"), (2, "b"), (3, "a")]


def test_aborted_transactions_are_left_out(limno, kafka):
    topic = kafka.new_topic(partitions=1)
    producer = kafka.producer(**{"transactional.id": topic})
    producer.init_transactions()
    for key, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        producer.produce(topic, json.dumps({"id": key}))
        producer.flush()
        end()
    for _ in range(2):
        limno.run("ingest", TABLE, kafka.url(topic), "--until-end")
    assert rows(limno) == [(0,), (2,)]


def test_messages_that_expired_unread_are_an_error_unless_forced(limno, kafka):
    topic = kafka.new_topic(partitions=1)
    command = ["ingest", TABLE, kafka.url(topic), "--until-end"]
    kafka.send(topic, numbered([0]))
    limno.run(*command)
    kafka.send(topic, numbered([1, 2]))
    admin = kafka.admin()
    for answer in admin.delete_records([TopicPartition(topic, 0, 2)]).values():
        answer.result()

    assert "no longer has offset 1" in limno.run(*command, status=1).stderr
    limno.run(*command, "--force")
    limno.run(*command)
    assert rows(limno) == [(0,), (2,)]


def test_a_bad_message_is_named_by_partition_and_offset(limno, kafka):
    topic = kafka.new_topic(partitions=1)
    limno.sql(f"CREATE TABLE {TABLE} (id INT)")
    kafka.send(topic, numbered([0, "one", 2]))
    command = ["ingest", TABLE, kafka.url(topic), "--until-end"]
    assert "partition 0 offset 1" in limno.run(*command, status=1).stderr
    limno.run(*command, "--rejects", "rejects.jsonl")
    assert rows(limno) == [(0,), (2,)]


def test_sasl_over_tls_and_offsets_that_hold_under_any_address(limno, kafka):
    topic = kafka.new_topic(partitions=1)
    kafka.send(topic, numbered([0]))
    limno.run("ingest", TABLE, kafka.url(topic), "--until-end")
    kafka.send(topic, numbered([1]))
    (limno.directory / "client.properties").write_text(f"""# The secure port
        security.protocol=SASL_SSL
        ssl.ca.location={kafka.certificate}
        sasl.mechanism=PLAIN
        sasl.username={USER}
        sasl.password={PASSWORD}""")
    url = f"kafka://{kafka.secure_address}/{topic}"
    command = ["ingest", TABLE, url, "--until-end", "--kafka-config", "client.properties"]

    limno.run(*command)
    assert rows(limno) == [(0,), (1,)]

    wrong = ["--kafka-option", "sasl.password=wrong", "--kafka-option", "socket.timeout.ms=4000"]
    assert "Invalid username or password" in limno.run(*command, *wrong, status=1).stderr


@pytest.mark.parametrize(
    ("topic", "flags", "message"),
    [
        ("absent", [], "there is no such topic"),
        ("", [], "is not kafka://HOST:PORT/TOPIC"),
        ("absent", ["--kafka-option", "colour=blue"], "the Kafka option colour"),
        ("absent", ["--kafka-option", "enable.auto.commit=true"], "kept in the table"),
    ],
)
def test_what_cannot_be_read_is_refused(limno, kafka, topic, flags, message):
    assert message in limno.run("ingest", TABLE, kafka.url(topic), *flags, status=1).stderr


def test_a_topic_that_is_made_anew_is_read_from_its_start(limno, kafka):
    topic = kafka.new_topic(partitions=1)
    kafka.send(topic, numbered([0]))
    limno.run("ingest", TABLE, kafka.url(topic), "--until-end")
    admin = kafka.admin()
    admin.delete_topics([topic])[topic].result()
    admin.create_topics([NewTopic(topic, 1)])[topic].result()
    kafka.send(topic, numbered([1, 2]))
    limno.run("ingest", TABLE, kafka.url(topic), "--until-end")
    assert rows(limno) == [(0,), (1,), (2,)]
