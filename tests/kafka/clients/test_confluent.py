import itertools
from concurrent.futures import Future

import pytest

from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.errors import FatalError, RetriableError
from stream_nb.kafka.clients.settings import ConnectionSettings
from tests.kafka.faults import Gate, Intercepted
from tests.kafka.service import labelled


def test_an_admin_answer_that_never_comes_is_retried_and_then_fatal(
    kafka, bootstrap_servers, monkeypatch
):
    topic = kafka.topic(1)
    client = connect(ConnectionSettings(bootstrap_servers=bootstrap_servers), topic)
    hooks = {"admin.describe_topics": lambda *args, **kwargs: {topic: Future()}}
    with monkeypatch.context() as patch:
        patch.setattr("stream_nb.kafka.clients.confluent.client._LOST_AFTER_SECONDS", 0.01)
        patch.setattr(client, "_admin", Intercepted(client._admin, hooks, "admin"))
        for error in [*[RetriableError] * 5, FatalError]:
            with pytest.raises(error, match="never answered"):
                client.topics([topic])
    assert client.topics([topic])[topic].partitions == 1
    client.close()


def test_a_call_that_blocks_while_adding_offsets_costs_one_transaction(service, monkeypatch):
    monkeypatch.setattr("stream_nb.kafka.clients.confluent.producer.REQUEST_SECONDS", 3)
    gate, commits = Gate(), itertools.count()

    def commit(call, offsets=None, membership=None):
        if offsets and next(commits) == 0:
            adapter, hooks = call.__self__, {"library.send_offsets_to_transaction": gate}
            adapter._producer = Intercepted(adapter._producer, hooks, "library")
        call(offsets, membership)

    service.send(labelled(30))
    running = service.drain(Intercepted(service.connect(), {"producer.commit": commit}))
    gate.open()  # the late call must change nothing
    assert running.metrics.totals["aborts"] >= 1
    service.assert_exactly_once(labelled(30))
