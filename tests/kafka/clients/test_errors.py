"""How both adapters class the broker's errors, injected into librdkafka's mock cluster."""

import threading
import time

import pytest
from confluent_kafka import KafkaError as Code
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords

from stream_nb.kafka.clients.base import Partition
from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.errors import (
    AbortableError,
    AccessError,
    FatalError,
    ProducerLostError,
    TooLargeError,
)
from stream_nb.kafka.clients.kafka_python import library
from stream_nb.kafka.clients.kafka_python.parsing import TolerantRecords
from stream_nb.kafka.clients.mock import MockCluster
from stream_nb.kafka.clients.settings import ConnectionSettings
from tests.support.kafka import wait_for
from tests.support.members import Member, read_to, transact, values_of

PRODUCE, FETCH, OFFSET_FETCH, JOIN_GROUP = 0, 1, 9, 11
INIT_PRODUCER, ADD_PARTITIONS, ADD_OFFSETS, END_TRANSACTION, COMMIT_OFFSETS = 22, 24, 25, 26, 28
FIRST = Partition("t", 0)
# Either tells the worker to rewind; which one depends on how the library recovers.
NOT_COMMITTED = (AbortableError, ProducerLostError)


@pytest.fixture
def cluster():
    with MockCluster() as cluster:
        cluster.create_topic("t", 1, {})
        yield cluster


@pytest.fixture
def open_client(cluster, client_name, closing, monkeypatch):
    # kafka-python cannot read the mock's list of versions.
    translate = library.translate
    monkeypatch.setattr(library, "translate", lambda p: translate(p) | {"api_version": (2, 3)})

    def open_client(**more):
        address = cluster.bootstrap_servers
        settings = ConnectionSettings(bootstrap_servers=address, client=client_name, **more)
        return closing(connect(settings, "group"))

    return open_client


@pytest.fixture
def commit(open_client, closing):
    """Runs one transaction with offsets, on `commit.producer`."""
    client = open_client()
    metadata = closing(Member(client, ["t"])).join().consumer.group_metadata()

    def commit():
        transact(commit.producer, "t", [b"value"], {FIRST: 1}, metadata)

    commit.producer = closing(client.producer("id"))
    return commit


@pytest.mark.parametrize(
    ("api", "codes"),
    [
        (PRODUCE, [Code.NOT_LEADER_FOR_PARTITION, Code.NOT_ENOUGH_REPLICAS]),
        (ADD_PARTITIONS, [Code.CONCURRENT_TRANSACTIONS, Code.NOT_COORDINATOR]),
        (ADD_OFFSETS, [Code.COORDINATOR_LOAD_IN_PROGRESS]),
        (COMMIT_OFFSETS, [Code.NOT_COORDINATOR, Code.REQUEST_TIMED_OUT]),
        (END_TRANSACTION, [Code.COORDINATOR_NOT_AVAILABLE, Code._TRANSPORT]),
    ],
)
def test_passing_errors_are_retried_inside_the_commit(cluster, commit, open_client, api, codes):
    cluster.fail_requests(api, *codes)
    commit()
    assert open_client().spans([FIRST])[FIRST].end == 2  # one message and one marker


@pytest.mark.parametrize(
    ("api", "code", "expected"),
    [
        (COMMIT_OFFSETS, Code.ILLEGAL_GENERATION, AbortableError),
        (COMMIT_OFFSETS, Code.UNKNOWN_MEMBER_ID, AbortableError),
        (PRODUCE, Code.UNKNOWN, NOT_COMMITTED),
        (PRODUCE, Code.OUT_OF_ORDER_SEQUENCE_NUMBER, NOT_COMMITTED),
        (PRODUCE, Code.INVALID_PRODUCER_EPOCH, NOT_COMMITTED),
        (ADD_PARTITIONS, Code.INVALID_PRODUCER_ID_MAPPING, NOT_COMMITTED),
        (END_TRANSACTION, Code.INVALID_PRODUCER_ID_MAPPING, NOT_COMMITTED),
        (ADD_PARTITIONS, Code.PRODUCER_FENCED, ProducerLostError),
        (END_TRANSACTION, Code.PRODUCER_FENCED, ProducerLostError),
        (END_TRANSACTION, Code.INVALID_TXN_STATE, ProducerLostError),
        (PRODUCE, Code.MSG_SIZE_TOO_LARGE, TooLargeError),
        (PRODUCE, Code.TOPIC_AUTHORIZATION_FAILED, AccessError),
        (COMMIT_OFFSETS, Code.GROUP_AUTHORIZATION_FAILED, AccessError),
        (END_TRANSACTION, Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, AccessError),
    ],
)
def test_a_failed_transaction_says_what_to_do(cluster, commit, api, code, expected):
    cluster.fail_requests(api, code)
    with pytest.raises(expected):
        commit()
    if expected is AbortableError:
        commit.producer.abort()
        commit()


def test_no_batch_overtakes_a_first_one_that_was_refused(cluster, open_client, closing):
    """The mock reports the gap in the sequence. A real broker lets it pass, losing a message."""
    client = open_client()
    values = [b"small", bytes(600_000), b"small"]
    cluster.fail_requests(PRODUCE, Code.NOT_ENOUGH_REPLICAS)
    transact(closing(client.producer("id")), "t", values)
    assert values_of(read_to(closing(client.reader(FIRST, 0)), 3)) == values


def test_a_commit_outlasts_a_short_outage(cluster, open_client, closing):
    producer = closing(open_client(commit_timeout=30).producer("id"))
    producer.begin()
    producer.send("t", [b"value"])
    producer.flush()
    cluster.set_down(True)
    time.sleep(0.3)  # so that the client finds its coordinator gone before it asks
    recovery = threading.Timer(1, cluster.set_down, [False])
    recovery.start()
    try:
        producer.commit()
    finally:
        recovery.join()
    assert open_client().spans([FIRST])[FIRST].end == 2


def test_a_commit_cannot_block_for_ever(cluster, open_client, closing):
    producer = closing(open_client(commit_timeout=1).producer("id"))
    producer.begin()
    producer.send("t", [b"value"])
    producer.flush()
    cluster.set_down(True)
    with pytest.raises(FatalError, match=r"cannot commit.* 1 s"):
        producer.commit()


def test_an_outage_is_waited_out_by_a_reader(cluster, open_client, closing):
    client = open_client()
    reader = closing(client.reader(FIRST, 0))
    transact(closing(client.producer("id")), "t", [b"value"])
    cluster.set_down(True)
    assert not reader.poll(0.3)
    cluster.fail_requests(FETCH, Code.NOT_LEADER_FOR_PARTITION, Code.UNKNOWN_TOPIC_OR_PART)
    cluster.set_down(False)
    assert values_of(read_to(reader, 1)) == [b"value"]


def test_an_outage_is_logged_once(cluster, open_client, closing, caplog):
    reader = closing(open_client().reader(FIRST, 0))
    reader.poll(0.2)
    cluster.set_down(True)

    def warnings():
        return [each for each in caplog.records if each.name.startswith("stream_nb")]

    wait_for(lambda: reader.poll(0.1) or warnings())
    reader.poll(1)
    assert len(warnings()) == 1


def test_joining_survives_a_coordinator_that_is_not_ready(cluster, open_client, closing):
    cluster.fail_requests(JOIN_GROUP, Code.NOT_COORDINATOR)
    cluster.fail_requests(OFFSET_FETCH, Code.COORDINATOR_LOAD_IN_PROGRESS, Code.NOT_COORDINATOR)
    assert closing(Member(open_client(), ["t"])).join().committed == {FIRST: None}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (Code.INCONSISTENT_GROUP_PROTOCOL, "another kind of consumer"),
        (Code.INVALID_SESSION_TIMEOUT, "session.timeout.ms"),
    ],
)
def test_a_join_that_can_never_work_is_fatal(cluster, open_client, closing, code, message):
    cluster.fail_requests(JOIN_GROUP, code)
    with pytest.raises(FatalError, match=message):
        closing(Member(open_client(), ["t"])).join()


def test_kafka_python_passes_a_control_batch_that_compaction_emptied():
    class EmptyControlBatch(DefaultRecordBatchBuilder):
        def _get_attributes(self, *_):
            return self.TRANSACTIONAL_MASK | self.CONTROL_MASK

    empty = EmptyControlBatch(2, 0, True, 7, 0, -1, 100).build()
    fetched = TolerantRecords(0, FIRST, MemoryRecords(bytes(empty)), isolation_level=1)
    assert fetched.take() == []
    assert fetched.next_fetch_offset == 1
