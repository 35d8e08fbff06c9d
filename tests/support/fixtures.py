"""Fixtures for the real broker, worker processes and the public streams."""

import contextlib
import gzip
import json
import os
from pathlib import Path

import pytest

from tests.support.jars import NoBrokerError
from tests.support.kafka import Kafka
from tests.support.processes import CHECKOUT, Command, flags
from tests.support.shared_broker import shared_broker

# Closed after the last test rather than in it, where waiting for other processes would time out.
_until_the_end = contextlib.ExitStack()


def pytest_sessionfinish():
    _until_the_end.close()


@contextlib.contextmanager
def needing_a_broker():
    """Skip when this machine cannot run Kafka; in CI that is a failure."""
    try:
        yield
    except NoBrokerError as error:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"no real Kafka broker: {error}")


@pytest.fixture(scope="session")
def bootstrap_servers(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    with needing_a_broker():
        return _until_the_end.enter_context(shared_broker(folder))


@pytest.fixture(scope="session")
def kafka(bootstrap_servers):
    with contextlib.closing(Kafka(bootstrap_servers)) as helper:
        yield helper


@pytest.fixture(params=["confluent-kafka", "kafka-python"])
def client_name(request):
    return request.param


@pytest.fixture
def start_command():
    """start_command("send", path, topic="t") starts `stream-nb send PATH --topic=t`."""
    started = []

    def start(*arguments, env=None, module="stream_nb", **settings):
        started.append(Command([*arguments, *flags(**settings)], env, module))
        return started[-1]

    yield start
    for command in started:
        print(f"--- {command.process.args}\n{command.output}")  # shown when the test fails
        command.close()


@pytest.fixture
def start_worker(start_command, bootstrap_servers):
    """start_worker(input=..., output=..., name=...) starts `stream-nb run` on the shared broker."""

    def start(*arguments, **settings):
        return start_command(
            "run", *arguments, **{"bootstrap_servers": bootstrap_servers, **settings}
        )

    return start


class SharedStreams:
    """The public streams, which are not part of the repository."""

    def path(self, name):
        folder = Path(os.environ.get("TEST_STREAMS") or CHECKOUT.parent / "shared" / "data")
        path = folder / f"{name}.jsonl.gz"
        if not path.exists():
            pytest.skip(f"{path} is absent; TEST_STREAMS names the folder of streams")
        return path

    def __call__(self, name):
        with gzip.open(self.path(name)) as lines:
            return [json.loads(line) for line in lines]


@pytest.fixture(scope="session")
def shared_stream():
    """shared_stream("sms_spam") is a list of events; shared_stream.path("sms_spam") is the file."""
    return SharedStreams()
