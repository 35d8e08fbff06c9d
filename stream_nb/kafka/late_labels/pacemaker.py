"""Finds out up to which time this worker has read its partitions, for the heartbeats."""

import logging
import time
from collections.abc import Sequence

from stream_nb.kafka.clients.base import Client, Partition
from stream_nb.kafka.clients.errors import MissingTopicError, RetriableError
from stream_nb.kafka.inputs import Inputs
from stream_nb.kafka.journal.entries import source_name
from stream_nb.kafka.late_labels.pending import now_ms, step_ms

log = logging.getLogger(__name__)


class Pacemaker:
    """Notes the time and each partition's end. Once reading passes that end, the time is proven."""

    def __init__(self, client: Client, topics: Sequence[str], window: int) -> None:
        self._client = client
        self._topics = topics
        self._period = step_ms(window) / 1000
        self._next_look = 0.0
        self._goals: dict[Partition, tuple[int, int]] = {}  # an end, and when it was the end
        self.sources: list[str] = []

    def restart(self) -> None:
        self._goals.clear()
        self._next_look = 0.0

    def look_if_due(self, inputs: Inputs) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + self._period
        now = now_ms()
        try:
            topics = self._client.topics(self._topics)
            free = [p for p in inputs.positions() if p.topic in topics and p not in self._goals]
            spans = self._client.spans(free) if free else {}
        except (RetriableError, MissingTopicError) as error:
            log.warning("%s; waiting labels will expire later", error)
            return
        self._goals |= {partition: (span.end, now) for partition, span in spans.items()}
        self.sources = [
            source_name(topic.id, number)
            for topic in topics.values()
            for number in range(topic.partitions)
        ]

    def passed(self, inputs: Inputs) -> list[Partition]:
        positions = inputs.positions() if self._goals else {}
        return [p for p, (end, _) in self._goals.items() if positions.get(p, -1) >= end]

    def take_news(self, inputs: Inputs) -> dict[str, int]:
        return {inputs.source(p): self._goals.pop(p)[1] for p in self.passed(inputs)}
