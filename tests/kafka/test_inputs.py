"""Input topics and offsets that change under a service."""

import itertools
import time
from contextlib import closing
from unittest.mock import Mock

import pytest

from stream_nb.kafka.clients.base import Partition, Span, Topic
from stream_nb.kafka.clients.errors import ProducerLostError
from stream_nb.kafka.inputs import Inputs
from stream_nb.pipeline.metrics.recorder import Metrics
from tests.kafka.faults import Intercepted
from tests.kafka.service import labelled, offline
from tests.support.kafka import wait_for


def test_input_read_again_is_predicted_again_but_not_learned_again(either_service):
    service, events = either_service, labelled(60)
    service.send(events[:40])
    service.drain()
    service.kafka.admin.delete_groups([service.name])
    service.send(events[40:])
    model = service.drain().worker.model

    assert [p["id"] for p in service.predictions()] == [*range(40), *range(60)]
    assert model.digest() == service.model().digest() == offline(events)[1].digest()


def test_input_deleted_by_retention_is_logged_and_counted(either_service, caplog):
    service = either_service
    service.send(labelled(10))
    service.drain()
    service.send(labelled(30, first=10))
    with closing(service.connect()) as client:
        client.delete_records(Partition(service.input, 0), 25)
    running = service.drain()

    assert [p["id"] for p in service.predictions()] == [*range(10), *range(25, 40)]
    assert running.metrics.totals["gap_messages"] == 15
    assert f"retention deleted 15 offsets of {service.input}/0" in caplog.text


def test_a_topic_recreated_between_runs_is_learned_from_its_start(service):
    service.send(labelled(20))
    service.drain()
    service.kafka.recreate(service.input)
    service.send(labelled(10, first=20))
    service.drain()
    service.assert_exactly_once(labelled(30))


def test_a_topic_recreated_under_a_worker_is_learned_from_its_start(either_service):
    service = either_service
    running = service.start()
    service.send(labelled(20))
    service.predictions(20)
    service.kafka.recreate(service.input)
    service.feed(running, labelled(50, first=20))  # longer than the old one: no offset is amiss
    running.stop()
    service.assert_exactly_once(labelled(70))


def test_a_late_commit_to_a_recreated_topic_skips_nothing_and_a_good_one_counts(service):
    commits = itertools.count()

    def commit(call, offsets=None, membership=None):
        turn = next(commits) if offsets else None
        if turn == 0:  # the old topic's offset lands on the new one
            service.kafka.recreate(service.input)
            service.send(labelled(30, first=20))
            time.sleep(1)
        call(offsets, membership)
        if turn == 1:
            raise ProducerLostError("no answer")

    service.send(labelled(20))
    running = service.start(Intercepted(service.connect(), {"producer.commit": commit}))
    service.wait_for(lambda: running.metrics.totals["aborts"])
    service.send(labelled(1, first=50))
    service.wait_for(lambda: running.version == 51)
    running.stop()
    service.assert_exactly_once(labelled(51))


@pytest.mark.parametrize(("committed", "resumes_at"), [(20, 0), (30, 30)])
def test_only_its_own_offset_on_a_recreated_topic_is_distrusted(committed, resumes_at):
    """20 is this worker's late commit; 30 is a peer's, made while this one was frozen."""
    partition, client = Partition("in", 0), Mock()
    consumer = client.consumer.return_value
    client.topics.return_value = {"in": Topic("old", 1)}
    client.spans.return_value = {partition: Span(0, 50)}
    inputs = Inputs(client, ["in"], {}, Metrics())
    inputs.assigned({partition: None})
    inputs.poll(0, 1)
    inputs.committing({partition: 20})

    client.topics.return_value = {"in": Topic("new", 1)}
    consumer.committed.return_value = {partition: committed}
    inputs.rewind()
    inputs.poll(0, 1)  # sees the new id, and rejoins
    inputs.assigned({partition: committed})
    inputs.rewind()
    inputs.poll(0, 1)
    consumer.seek.assert_called_once_with({partition: resumes_at})


def test_starting_from_latest_skips_only_what_was_there_at_first(either_service):
    service = either_service
    service.send(labelled(10))
    service.drain(start_from="latest")  # commits nothing, and must still remember its start
    service.send(labelled(10, first=10))
    running = service.start(start_from="latest")
    service.wait_for(lambda: running.version == 10)

    service.kafka.admin.create_partitions({service.input: 2})
    wait_for(lambda: len(service.kafka.partitions(service.input)) == 2)
    service.send(labelled(10, first=20), partition=1)
    service.wait_for(lambda: running.version == 20)
    running.stop()
    service.assert_exactly_once(labelled(20, first=10))


def test_several_topics_share_one_model(service):
    other = service.kafka.topic(2)
    service.send(labelled(30))
    service.kafka.send(other, labelled(30, first=30))
    model = service.drain(input=(service.input, other)).worker.model
    service.assert_exactly_once(labelled(60))
    assert sorted(p["model_version"] for p in service.predictions()) == list(range(60))
    assert model.version == 60


def test_aborted_input_is_never_seen(either_service):
    service = either_service
    producer = service.kafka.producer(transactional_id=service.input)
    producer.init_transactions()
    for value, end in [(b'{"id":1}', "commit_transaction"), (b'{"id":2}', "abort_transaction")]:
        producer.begin_transaction()
        producer.send(service.input, value).get()
        getattr(producer, end)()
    producer.close()
    service.drain()  # ends, although the topic ends in an aborted transaction
    assert [prediction["id"] for prediction in service.predictions()] == [1]
