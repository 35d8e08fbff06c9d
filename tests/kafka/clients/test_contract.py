"""What the worker relies on, checked for both adapters against a real broker."""

import time

import pytest
from kafka.partitioner import murmur2

from stream_nb.kafka.clients.base import Partition, Span
from stream_nb.kafka.clients.errors import (
    AbortableError,
    FatalError,
    MissingTopicError,
    ProducerLostError,
    TooLargeError,
    TrimmedError,
)
from tests.support.kafka import unique, wait_for
from tests.support.members import Member, numbered, read_to, transact, values_of


@pytest.fixture
def topic(kafka):
    return kafka.topic()


@pytest.fixture
def first(topic):
    return Partition(topic, 0)


def test_topics_are_created_described_and_trimmed(client, kafka):
    name = unique()
    assert client.topics([name]) == {}
    client.create_topic(name, 2, {"retention.ms": "-1"})
    client.create_topic(name, 5, {})
    assert client.topics([name, unique()]).keys() == {name}
    assert client.topics([name])[name].partitions == 2
    assert client.topic_config(name)["retention.ms"] == "-1"
    assert client.topic_config(name)["cleanup.policy"] == "delete"
    kafka.send(name, numbered(5), partition=1)
    client.delete_records(Partition(name, 1), 3)
    assert client.spans([Partition(name, 0), Partition(name, 1)]) == {
        Partition(name, 0): Span(0, 0),
        Partition(name, 1): Span(3, 5),
    }


def test_a_missing_topic_is_named(client):
    name = unique()
    with pytest.raises(MissingTopicError, match=name):
        client.topic_config(name)
    with pytest.raises(MissingTopicError, match=name):
        client.spans([Partition(name, 0)])
    with pytest.raises(FatalError, match="name is not valid"):
        client.create_topic("no spaces", 1, {})


def test_both_clients_give_a_topic_the_same_id(open_client, kafka):
    names = [kafka.topic() for _ in range(4)]
    found = open_client("confluent-kafka").topics(names)
    assert found == open_client("kafka-python").topics(names)
    assert len({topic.id for topic in found.values()}) == 4


@pytest.mark.parametrize("with_headers", [False, True])
def test_messages_arrive_unchanged(client, kafka, topic, first, closing, with_headers):
    values = [b"a", b"", None, b"\xff\x00"]
    keys = [None, b"", b"k", b"\x00"]
    headers = [[("h", b"1"), ("h", b""), ("é", None)], None, None, [("x", b"\xff")]]
    headers = headers if with_headers else [None] * 4
    stamps = [int(time.time() * 1000) - ago for ago in range(4)] if with_headers else None
    producer = closing(client.producer())
    producer.send(topic, values, keys, headers, timestamps=stamps)
    producer.flush()

    written = kafka.read(topic, 4)
    assert [(m.value, m.key, m.headers or None) for m in written] == list(
        zip(values, keys, headers, strict=True)
    )
    batches = read_to(closing(client.reader(first, 0)), 4)
    assert values_of(batches) == values
    assert [key for batch in batches for key in batch.keys] == keys
    assert [each for batch in batches for each in batch.headers] == headers
    read_stamps = [stamp for batch in batches for stamp in batch.timestamps()]
    assert read_stamps == (stamps or [m.timestamp for m in written])


def test_keys_are_placed_by_murmur2_unless_a_partition_is_given(client, kafka, closing):
    topic = kafka.topic(5)
    producer = closing(client.producer())
    keys = [b"", *numbered(100)]
    producer.send(topic, [b"hashed"] * 101, keys)
    producer.send(topic, [b"placed"] * 101, keys, partition=3)
    producer.flush()
    for message in kafka.read(topic, 202):
        hashed = (murmur2(message.key) & 0x7FFFFFFF) % 5
        assert message.partition == (hashed if message.value == b"hashed" else 3)


def test_a_reader_passes_markers_and_aborted_messages(client, topic, first, closing):
    producer = closing(client.producer(unique()))
    transact(producer, topic, [b"kept"])
    producer.begin()
    producer.send(topic, [b"undone"])
    producer.flush()
    assert client.spans([first])[first].end == 3  # the true end, past the open transaction
    producer.abort()
    producer.abort()
    assert values_of(read_to(closing(client.reader(first, 0)), 4)) == [b"kept"]
    assert read_to(closing(client.reader(first, 1)), 4) == []


def test_a_reader_reports_a_trimmed_log_until_it_seeks(client, kafka, topic, first, closing):
    kafka.send(topic, numbered(10))
    client.delete_records(first, 6)
    reader = closing(client.reader(first, 2))
    for _ in range(2):
        with pytest.raises(TrimmedError, match="offset 2"):
            read_to(reader, 10)
    for offset in (6, 8, 7):
        reader.seek(offset)
        assert reader.position == offset
        assert values_of(read_to(reader, 10)) == numbered(10 - offset, offset)


def test_a_poll_keeps_to_its_bounds(client, kafka, topic, first, closing):
    values = [b"%0100d" % number for number in range(500)]
    kafka.send(topic, values)
    reader = closing(client.reader(first, 0))
    for bounds, most in [({"max_count": 70}, 70), ({"max_bytes": 1050}, 11)]:
        reader.seek(0)
        batches = read_to(reader, 500, **bounds)
        assert values_of(batches) == values
        assert max(map(len, batches)) == most


def test_a_poll_does_not_wait_for_more(client, kafka, topic, first, closing):
    kafka.send(topic, [b"only"])
    assert closing(client.reader(first, 0)).poll(3600).values == [b"only"]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_every_codec_is_read(client, open_client, client_name, topic, first, closing, codec):
    other = "kafka-python" if client_name == "confluent-kafka" else "confluent-kafka"
    values = [b"squeeze me " * 100] * 20
    producer = closing(open_client(other, {"compression.type": codec}).producer())
    producer.send(topic, values)
    producer.flush()
    assert values_of(read_to(closing(client.reader(first, 0)), 20)) == values


def test_a_header_name_that_is_not_utf8_costs_only_the_headers(
    client, kafka, topic, first, closing
):
    class Latin1(str):
        def encode(self, _):
            return super().encode("latin-1")

    producer = closing(kafka.producer())
    for name in ("good", Latin1("é"), "good"):
        producer.send(topic, b"value", headers=[(name, b"1")])
    producer.flush()
    batches = read_to(closing(client.reader(first, 0)), 3)
    assert values_of(batches) == [b"value"] * 3
    good = [("good", b"1")]
    assert [each for batch in batches for each in batch.headers] == [good, None, good]


def test_a_transaction_that_timed_out_never_looks_committed(
    open_client, client_name, kafka, topic, first, closing
):
    client = open_client(client_name, {"transaction.timeout.ms": 1000})
    producer = closing(client.producer(unique()))
    producer.begin()
    producer.send(topic, [b"early"])
    producer.flush()
    wait_for(lambda: client.spans([first])[first].end == 2)  # the broker's abort marker
    producer.send(topic, [b"late"])
    with pytest.raises((AbortableError, ProducerLostError)):
        producer.commit()
    assert kafka.read(topic) == []


def test_offsets_commit_with_the_transaction(client, kafka, topic, first, group, closing):
    output = kafka.topic()
    kafka.send(topic, numbered(5))
    member = closing(Member(client, [topic]))
    assert member.read(5) == numbered(5)
    assert member.committed == {first: None}
    producer = closing(client.producer(unique()))
    transact(producer, output, [b"out"], {first: 3}, member.consumer.group_metadata())
    assert member.consumer.committed([first]) == {first: 3}
    assert kafka.committed(group) == {(topic, 0): 3}
    member.close()
    assert member.notices == []
    assert closing(Member(client, [topic])).read(2) == numbered(2, 3)


def test_start_offsets_pause_seek_and_lag(client, kafka, topic, first, closing):
    transact(closing(client.producer(unique())), topic, numbered(10))
    member = closing(Member(client, [topic], starts={first: 4}, paused=True)).join()
    consumer = member.consumer
    assert not consumer.poll(0.5)
    consumer.resume([first])
    assert wait_for(lambda: consumer.poll(0.05, max_count=1)).values == [b"4"]
    assert consumer.lag() == {first: 6}  # five messages and a marker
    consumer.pause([first])
    assert not consumer.poll(0.2)
    consumer.resume([first])
    assert member.read(5) == numbered(5, 5)
    member.poll_until(lambda: consumer.lag() == {first: 0})
    consumer.seek({first: 8})
    assert consumer.lag() == {first: 3}
    assert member.read(2) == numbered(2, 8)


@pytest.mark.parametrize("wanted", [2, 99])
def test_a_gap_is_reported_and_reading_goes_on(client, kafka, topic, first, closing, wanted):
    kafka.send(topic, numbered(10))
    client.delete_records(first, 6)
    member = closing(Member(client, [topic], starts={first: wanted}))
    assert member.read(4) == numbered(4, 6)
    assert member.notices == [(first, wanted, 6)]


def test_the_clients_share_a_group_and_a_stale_member_is_fenced(
    client, client_name, open_client, kafka, closing
):
    topics = [kafka.topic(3), kafka.topic(1)]
    leader = closing(Member(client, topics)).join()
    assert len(leader.committed) == 4
    stale = leader.consumer.group_metadata()
    other = "kafka-python" if client_name == "confluent-kafka" else "confluent-kafka"
    joiner = closing(Member(open_client(other), topics))
    leader.poll_until(lambda: joiner.poll() or (joiner.committed and leader.committed))
    assert leader.notices == ["revoked"]
    assert len(leader.committed) == len(joiner.committed) == 2
    assert leader.committed.keys().isdisjoint(joiner.committed)

    output, offsets = kafka.topic(), dict.fromkeys(leader.committed, 0)
    producer = closing(client.producer(unique()))
    with pytest.raises(AbortableError):
        transact(producer, output, [b"stale"], offsets, stale)
    producer.abort()
    transact(producer, output, [b"fresh"], offsets, leader.consumer.group_metadata())
    assert [message.value for message in kafka.read(output, 1)] == [b"fresh"]


def test_a_member_that_stops_polling_loses_its_partitions(
    open_client, client_name, kafka, topic, first, closing
):
    client = open_client(client_name, {"session.timeout.ms": 3000, "max.poll.interval.ms": 3000})
    sleeper = closing(Member(client, [topic])).join()
    time.sleep(4.5)
    successor = closing(Member(open_client(client_name), [topic]))
    successor.poll_until(lambda: successor.committed)
    producer = closing(client.producer(unique()))
    with pytest.raises(AbortableError):
        transact(producer, topic, [b"stale"], {first: 1}, sleeper.consumer.group_metadata())
    sleeper.poll_until(lambda: sleeper.notices)
    assert sleeper.notices == ["lost"]


def test_an_error_in_the_listener_is_raised_by_poll(client, topic, closing):
    member = closing(Member(client, [topic])).join()
    member.revoked = lambda lost: 1 / 0
    joiner = closing(Member(client, [topic]))
    with pytest.raises(ZeroDivisionError):
        member.poll_until(joiner.poll)


def test_a_new_producer_fences_the_old_one(client, kafka, topic, closing):
    name = unique()
    old = closing(client.producer(name))
    old.begin()
    old.send(topic, [b"zombie"])
    old.flush()
    transact(closing(client.producer(name)), topic, [b"heir"])
    with pytest.raises(ProducerLostError):
        old.commit()
    assert [message.value for message in kafka.read(topic, 1)] == [b"heir"]


@pytest.mark.parametrize("producer_limit", [100_000, 1_000_000])
def test_a_message_over_either_limit_is_fatal(client, kafka, closing, producer_limit):
    topic = kafka.topic(config={"max.message.bytes": "150000"})
    producer = closing(client.producer(unique(), producer_limit))
    with pytest.raises(TooLargeError, match=topic):
        transact(producer, topic, [b"small", bytes(200_000)])
    producer.close()
    assert kafka.read(topic) == []


def test_a_large_message_passes_when_the_limits_allow(client, kafka, closing):
    topic = kafka.topic(config={"max.message.bytes": "4000000"})
    values = [b"small", bytes(3_500_000), b"small"]
    transact(closing(client.producer(unique(), 4_000_000)), topic, values)
    assert values_of(read_to(closing(client.reader(Partition(topic, 0), 0)), 4)) == values


@pytest.mark.parametrize("transactional", [False, True])
def test_a_refused_message_is_never_passed_over(client, kafka, closing, transactional):
    topic = kafka.topic(config={"cleanup.policy": "compact"})
    producer = closing(client.producer(unique() if transactional else None))
    if transactional:
        producer.begin()
    producer.send(topic, [b"no key"])
    with pytest.raises(FatalError, match="needs a key"):
        producer.commit() if transactional else producer.flush()


def test_a_full_queue_loses_and_reorders_nothing(open_client, kafka, topic, closing):
    client = open_client("confluent-kafka", {"queue.buffering.max.messages": 50})
    transact(closing(client.producer(unique())), topic, numbered(1000))
    assert [message.value for message in kafka.read(topic, 1000)] == numbered(1000)
