"""Feeds events to a worker on the mock cluster, and reads back what it publishes."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import msgspec

from stream_nb.kafka.clients.base import Client, Partition, Producer, Reader
from stream_nb.kafka.clients.errors import TrimmedError
from stream_nb.kafka.clients.mock import MockCluster
from stream_nb.kafka.job import Job
from stream_nb.kafka.settings import ServiceSettings
from stream_nb.kafka.worker import Worker
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.settings import PipelineSettings

_INPUT, _OUTPUT = "events", "predictions"
_PREDICTIONS = Partition(_OUTPUT, 0)
# The mock keeps 5 MB of a partition: too little for most snapshots, which the demo never needs.
_SERVICE = ServiceSettings(
    name="demo",
    input=(_INPUT,),
    output=_OUTPUT,
    snapshot_interval=1e9,
    snapshot_growth="1000 GB",
)
# For the same reason little may be in flight, or the mock would drop it unread.
_MOST_UNANSWERED_BYTES = 1_000_000
_LARGEST_BATCH = 5000
_LEAST_COST = 100  # bytes; even an empty event has a prediction, and a label has a journal entry
_FIRST_RATE = 50  # events a second. It doubles each second, so the learning can be watched
_TURN_SECONDS = 0.05
_SHOWN_EVENTS = 5


class Player:
    def __init__(
        self,
        worker: Worker,
        running: Future[None],
        client: Client,
        producer: Producer,
        reader: Reader,
    ) -> None:
        self.metrics = worker.metrics
        self.latest: deque[dict[str, Any]] = deque(maxlen=_SHOWN_EVENTS)  # enriched events
        self._worker, self._running = worker, running
        self._client, self._producer, self._reader = client, producer, reader
        self._unanswered: deque[int] = deque()  # the bytes of each batch
        self._batches = 0

    @property
    def version(self) -> int:
        return self._worker.model.version if self._worker.model else 0

    def play(self, messages: Iterator[bytes], rate: int, on_turn: Callable[[], None]) -> None:
        """Returns once the worker has dealt with every message."""
        while not self.metrics.is_ready:
            self._pause()
        started = last = time.monotonic()
        allowance, upcoming = 1.0, next(messages, None)
        while upcoming is not None or self._unanswered:
            now = time.monotonic()
            pace = min(rate, _FIRST_RATE * 2 ** min(now - started, 60))
            allowance, last = min(allowance + pace * (now - last), _LARGEST_BATCH), now
            batch: list[bytes | None] = []
            size, room = 0, _MOST_UNANSWERED_BYTES - sum(self._unanswered)
            while upcoming is not None and size < room and len(batch) + 1 <= allowance:
                batch.append(upcoming)
                size += max(len(upcoming), _LEAST_COST)
                upcoming = next(messages, None)
            allowance -= len(batch)
            if batch:
                self._send(batch, size)
            self._pause()
            self._collect()
            on_turn()

    def _send(self, batch: list[bytes | None], size: int) -> None:
        # Each batch ends in a tombstone, which the worker counts: so we know how far it has come.
        self._producer.send(_INPUT, [*batch, None])
        self._producer.flush()
        self._unanswered.append(size)
        self._batches += 1

    def _collect(self) -> None:
        while len(self._unanswered) > self._batches - self.metrics.totals["tombstones"]:
            self._unanswered.popleft()
        span = self._client.spans([_PREDICTIONS])[_PREDICTIONS]
        while self._reader.position < span.end and not self._running.done():
            try:
                published = self._reader.poll(_TURN_SECONDS).values[-_SHOWN_EVENTS:]
            except TrimmedError:  # only the latest are shown, so nothing is missed
                self._reader.seek(span.end)
            else:
                self.latest.extend(msgspec.json.decode(value) for value in published if value)

    def _pause(self) -> None:
        time.sleep(_TURN_SECONDS)
        if self._running.done():
            self._running.result()  # raises what ended the worker


@contextmanager
def playing(model: ModelSettings, pipeline: PipelineSettings) -> Iterator[Player]:
    with ExitStack() as stack:
        cluster = stack.enter_context(MockCluster())
        for topic in (_INPUT, _OUTPUT):
            cluster.create_topic(topic, 1, {})
        client = stack.enter_context(closing(cluster.connect(_SERVICE.name)))
        producer = stack.enter_context(closing(client.producer()))
        reader = stack.enter_context(closing(client.reader(_PREDICTIONS, 0)))
        worker = Worker(client, Job(_SERVICE, model, pipeline))
        running = stack.enter_context(ThreadPoolExecutor(1)).submit(worker.run)
        stack.callback(worker.stop)
        yield Player(worker, running, client, producer, reader)
