"""A crash or a failure at each step of the commit."""

import itertools
import signal
import time

import pytest

from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients.errors import AbortableError, ProducerLostError, RetriableError
from stream_nb.pipeline.formats.decoder import Decoder
from stream_nb.pipeline.formats.errors import RegistryUnavailable
from tests.kafka.crashing import COMMIT_CRASHES
from tests.kafka.faults import Intercepted, at_first_batch
from tests.kafka.service import labelled, offline, without_source

EVENTS = labelled(60)


def assert_as_if_nothing_happened(service, model):
    expected, expected_model = offline(EVENTS)
    assert without_source(service.predictions()) == expected
    assert [letter.value for letter in service.dead_letters()] == [b"{bad"]
    assert model.digest() == expected_model.digest()


@pytest.fixture
def under_way(service):
    """A service that has learned some, with more input and a bad message waiting."""
    service.send(EVENTS[:20])
    service.drain()
    service.send([b"{bad", *EVENTS[20:]])
    return service


@pytest.mark.parametrize("step", COMMIT_CRASHES)
def test_a_crash_at_each_step_loses_and_doubles_nothing(under_way, start_worker, step):
    crashing = start_worker(**under_way.flags, module="tests.kafka.crashing", env={"FAULT": step})
    assert crashing.wait() == -signal.SIGKILL, crashing.output
    assert_as_if_nothing_happened(under_way, under_way.drain().worker.model)


def refused(commit):
    raise AbortableError("the group has moved on")


def lost_before(commit):
    raise ProducerLostError("no answer")


def lost_after(commit):
    commit()
    raise ProducerLostError("no answer")


@pytest.mark.parametrize("failure", [refused, lost_before, lost_after])
def test_a_failed_commit_is_settled_by_what_kafka_holds(under_way, client_name, failure):
    client = Intercepted(under_way.connect(client_name), at_first_batch(failure))
    running = under_way.drain(client)
    assert running.metrics.totals["aborts"] == 1
    assert_as_if_nothing_happened(under_way, running.worker.model)


@pytest.mark.parametrize("call", ["client.topics", "client.spans", "client.producer"])
def test_a_cluster_that_does_not_answer_is_waited_out(under_way, monkeypatch, call):
    monkeypatch.setattr("stream_nb.kafka.worker._RETRY_SECONDS", 0.01)
    calls = []

    def now_and_then(real, *args, **kwargs):
        calls.append(args)
        if len(calls) in (1, 3, 10, 12):
            raise RetriableError("no answer")
        return real(*args, **kwargs)

    running = under_way.drain(Intercepted(under_way.connect(), {call: now_and_then}))
    assert_as_if_nothing_happened(under_way, running.worker.model)


def test_a_registry_outage_dead_letters_nothing(under_way, monkeypatch):
    monkeypatch.setattr("stream_nb.kafka.batches.processor._PART_MESSAGES", 7)
    decode, calls = Decoder.decode, itertools.count()

    def flaky(*args):
        if next(calls) in (0, 3):  # before anything is learned, and after
            raise RegistryUnavailable("the registry is down")
        return decode(*args)

    monkeypatch.setattr(Decoder, "decode", flaky)
    assert_as_if_nothing_happened(under_way, under_way.drain().worker.model)


@pytest.mark.parametrize("error", [AbortableError, ProducerLostError, RetriableError])
def test_predictions_sent_ahead_of_a_failure_are_never_seen(
    under_way, client_name, monkeypatch, error
):
    monkeypatch.setattr("stream_nb.kafka.batches.processor._PART_MESSAGES", 7)
    sends = itertools.count()

    def fail_the_second(send, *args, **kwargs):
        send(*args, **kwargs)
        if next(sends) == 1:
            send.__self__.flush()
            raise error("in mid-batch")

    client = Intercepted(under_way.connect(client_name), {"producer.send": fail_the_second})
    running = under_way.drain(client)
    assert running.metrics.totals["aborts"] == 1
    assert_as_if_nothing_happened(under_way, running.worker.model)


def test_a_commit_that_can_never_succeed_ends_the_worker(under_way, monkeypatch):
    monkeypatch.setattr("stream_nb.kafka.worker._MOST_ABORTS_IN_A_ROW", 3)
    client = Intercepted(under_way.connect(), {"producer.commit": lambda *_: refused(None)})
    with pytest.raises(StreamNBError, match="3 transactions in a row failed: the group has"):
        under_way.drain(client)
    assert_as_if_nothing_happened(under_way, under_way.drain().worker.model)


def test_a_restore_ends_when_the_journal_ends_in_an_aborted_transaction(under_way, client_name):
    producer = under_way.kafka.producer(transactional_id=under_way.name)
    producer.init_transactions()
    producer.begin_transaction()
    producer.send(under_way.names.journal, b"never committed").get()
    producer.abort_transaction()
    producer.close()
    running = under_way.drain(under_way.connect(client_name))
    assert running.metrics.totals["skipped_labels"] == 0
    assert_as_if_nothing_happened(under_way, running.worker.model)


def test_a_new_owner_waits_for_labels_behind_an_open_transaction(service, caplog):
    caplog.set_level("INFO", "stream_nb")
    workers = [service.start(), service.start()]
    service.wait_for(lambda: "assigned no partition" in caplog.text)
    service.feed(workers[0], EVENTS[:10])
    service.wait_for(lambda: any(running.metrics.totals["events"] for running in workers))
    standby, owner = sorted(workers, key=lambda running: running.metrics.totals["events"])

    blocker = service.kafka.producer(transactional_id=service.name)
    blocker.init_transactions()
    blocker.begin_transaction()
    blocker.send(service.names.journal, b"never committed").get()
    service.feed(owner, EVENTS[10:20])  # committed, but hidden from every reader
    owner.stop()
    service.send([b"{bad", *EVENTS[20:]])
    time.sleep(1)  # in which the standby, now the owner, must not use its model of ten labels
    blocker.abort_transaction()
    blocker.close()
    service.wait_for(lambda: standby.version == len(EVENTS))
    assert_as_if_nothing_happened(service, standby.stop())
