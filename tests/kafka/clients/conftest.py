import contextlib

import pytest

from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.settings import ConnectionSettings
from tests.support.kafka import unique


@pytest.fixture
def closing():
    """closing(thing) returns it, and closes it after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def group():
    return unique("group")


@pytest.fixture
def open_client(bootstrap_servers, group, closing):
    def open_client(name, properties=None):
        settings = ConnectionSettings(
            bootstrap_servers=bootstrap_servers, client=name, kafka=properties or {}
        )
        return closing(connect(settings, group))

    return open_client


@pytest.fixture
def client(open_client, client_name):
    return open_client(client_name)
