"""Waits that both adapters need."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from stream_nb.kafka.clients.base import Client, Partition
from stream_nb.kafka.clients.causes import missing_topic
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


@contextlib.contextmanager
def blaming_missing_topics(client: Client, partitions: Collection[Partition]) -> Iterator[None]:
    """To the libraries, a partition that does not exist is one that has no leader just now."""
    try:
        yield
    except RetriableError:
        found = client.topics({partition.topic for partition in partitions})
        for topic, number in partitions:
            if topic not in found or number >= found[topic].partitions:
                raise missing_topic(f"read the offsets of {topic}/{number}") from None
        raise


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
