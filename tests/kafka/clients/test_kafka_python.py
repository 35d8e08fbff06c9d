"""Faults inside kafka-python that its adapter has to absorb."""

import itertools
import time
from types import SimpleNamespace

import pytest
from kafka import TopicPartition, errors

from stream_nb.kafka.clients.base import Partition
from stream_nb.kafka.clients.kafka_python import producer as producer_module
from tests.support.kafka import wait_for
from tests.support.members import Member, numbered, read_to, transact, values_of


@pytest.fixture
def client_name():
    return "kafka-python"


def test_a_leader_that_is_not_yet_known_does_not_stop_its_broker_being_read(client, kafka, closing):
    """The old leader names the new one, which has only just come back."""
    topic = kafka.topic()
    reader = closing(client.reader(Partition(topic, 0), 0))
    kafka.send(topic, numbered(1))
    read_to(reader, 1)
    library = reader._fetcher._consumer
    cluster, returning = library._cluster, 99
    broker = cluster.broker_metadata(cluster.leader_for_partition(TopicPartition(topic, 0)))
    asked, known = [], {}
    look_up = cluster.broker_metadata
    cluster.broker_metadata = lambda node: asked.append(node) or known.get(node) or look_up(node)
    cluster.leader_for_partition = lambda _: returning
    wait_for(lambda: not reader.poll(0.05) and returning in asked, pause=0)

    known[returning] = type(broker)(returning, broker.host, broker.port, None)
    kafka.send(topic, numbered(5, start=1))
    assert values_of(read_to(reader, 6)) == numbered(5, start=1)


def test_an_error_after_messages_were_taken_does_not_skip_them(client, kafka, closing):
    topic = kafka.topic()
    member = closing(Member(client, [topic])).join()
    fetcher = member.consumer._fetcher._consumer._fetcher
    fetch_records = fetcher.fetch_records

    def fail_once(*arguments, **options):
        records, idle = fetch_records(*arguments, **options)
        if records:
            fetcher.fetch_records = fetch_records
            raise errors.KafkaConnectionError()
        return records, idle

    fetcher.fetch_records = fail_once
    kafka.send(topic, numbered(5))
    member.poll_until(lambda: member.consumer.positions() == {Partition(topic, 0): 5})
    assert member.values == numbered(5)


def test_a_topic_missing_from_one_metadata_answer_is_read_again(client, kafka, closing):
    """The reason to rejoin is gone by the time that the join begins."""
    topic = kafka.topic()
    member = closing(Member(client, [topic])).join()
    member.consumer._fetcher._consumer._coordinator._metadata_snapshot = {topic: set()}
    member.poll_until(lambda: member.notices == ["revoked"])
    kafka.send(topic, numbered(5))
    assert member.read(5) == numbered(5)


def test_time_spent_suspended_does_not_make_a_commit_stuck(client, kafka, closing, monkeypatch):
    topic, hours = kafka.topic(), itertools.count()
    producer = closing(client.producer(topic))
    leaping = SimpleNamespace(time=time.time, monotonic=lambda: next(hours) * 3600)
    monkeypatch.setattr(producer_module, "time", leaping)
    monkeypatch.setattr(producer_module, "_CHECK_SECONDS", 0.0001)
    transact(producer, topic, numbered(3))
    assert [record.value for record in kafka.read(topic, 3)] == numbered(3)
