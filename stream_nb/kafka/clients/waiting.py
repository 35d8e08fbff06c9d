"""Waits that both adapters need."""

import time
from collections.abc import Callable
from typing import TypeVar

from stream_nb.kafka.clients.base import Client, Partition
from stream_nb.kafka.clients.errors import MissingTopicError, RetriableError

# Outlasts a killed producer's transaction only in two tries, but keeps the caller responsive.
REQUEST_SECONDS = 10.0
CLOSE_SECONDS = 2.0
_PAUSE_SECONDS = 0.05

T = TypeVar("T")


def retry(call: Callable[[], T], seconds: float) -> T:
    """Repeat a call while it raises RetriableError; the last one is raised at the deadline."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call()
        except RetriableError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(_PAUSE_SECONDS)


def wait_until_usable(client: Client, name: str) -> None:
    """The controller confirms a new topic before the brokers have heard of it."""

    def probe() -> None:
        try:
            if topic := client.topics([name]).get(name):
                client.spans([Partition(name, number) for number in range(topic.partitions)])
                return
        except MissingTopicError:
            pass
        raise RetriableError(f"topic {name} is not ready yet")

    retry(probe, REQUEST_SECONDS)
