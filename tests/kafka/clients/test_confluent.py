from concurrent.futures import Future

import pytest

from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.errors import FatalError, RetriableError
from stream_nb.kafka.clients.settings import ConnectionSettings
from tests.kafka.faults import Intercepted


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
