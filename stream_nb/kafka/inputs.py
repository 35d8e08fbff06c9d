"""A worker's share of the input: its partitions, its place in them, and changes to the topics."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Protocol

from stream_nb.kafka.clients.base import Client, Partition, Records, Topic
from stream_nb.kafka.journal.entries import source_name
from stream_nb.pipeline.metrics.recorder import Metrics
from stream_nb.pipeline.stages import collector_paused

log = logging.getLogger(__name__)

# A longer pause in polling would hold up the whole group's next rebalance.
_POLL_AT_LEAST_EVERY = 3.0
_TRUST_TOPIC_IDS_IDLE_SECONDS = 5.0


class OwnTopic(Protocol):
    """A reader that keeps its own place in one topic, whatever the group has committed."""

    @property
    def own_topic(self) -> str: ...

    def resume(
        self, inputs: "Inputs", committed: Mapping[Partition, int]
    ) -> Mapping[Partition, int]:
        """Where to read its partitions from. Called after every assignment and rewind."""


class Inputs:
    """After `rewind`, whatever was polled is void and reading resumes at the committed offsets.

    `starts` gives the offset at which the service began each source.
    """

    def __init__(
        self,
        client: Client,
        topics: Sequence[str],
        starts: Mapping[str, int],
        metrics: Metrics,
        own: OwnTopic | None = None,
    ) -> None:
        self._client = client
        self._names = topics
        self._starts = starts
        self._metrics = metrics
        self._own = own
        self.topics: dict[str, Topic] = client.topics(topics)
        self._topics_read_at = self._polled_at = time.monotonic()
        # Offsets of a deleted topic that a late commit left on its successor.
        self._stale: dict[Partition, int | None] = {}
        # The last two, as one failure is enough to have the topics checked.
        self._offered: dict[Partition, tuple[int, ...]] = {}
        self._checked_assignment = 0
        self._first_partition: Partition | None = None
        self.partitions: list[Partition] | None = None  # None while the group is rebalancing
        self.assignment = 0  # counts them
        self.is_sole = False  # whether this worker has every partition
        self.is_rewound = False
        self._consumer = client.consumer(topics, self)

    @collector_paused()
    def poll(self, timeout: float, max_count: int) -> Records:
        if self.is_rewound:
            self._seek_to_committed()
        records = self._consumer.poll(timeout, max_count)
        self._polled_at = time.monotonic()
        is_new = self._checked_assignment != self.assignment
        is_due = self._polled_at - self._topics_read_at > _TRUST_TOPIC_IDS_IDLE_SECONDS
        # Clients go on from their old position in a recreated topic, so no batch goes unchecked.
        if records or is_new or is_due:
            self._check_topics()
        return records

    def group_metadata(self) -> object:
        return self._consumer.group_metadata()

    def source(self, partition: Partition) -> str:
        return source_name(self.topics[partition.topic].id, partition.number)

    def rewind(self) -> None:
        self.is_rewound = True

    def committing(self, offsets: Mapping[Partition, int]) -> None:
        for partition, offset in offsets.items():
            self._offered[partition] = (*self._offered.get(partition, ())[-1:], offset)

    def committed(self, offsets: Mapping[Partition, int]) -> None:
        self._stale = {key: at for key, at in self._stale.items() if key not in offsets}

    def keep_alive(self) -> None:
        """Call during long work. It may rewind, to keep this worker answering its group."""
        if self.is_rewound or time.monotonic() - self._polled_at > _POLL_AT_LEAST_EVERY:
            self.rewind()
            self._consumer.pause(self.partitions or [])
            self._consumer.poll(0)

    def positions(self) -> dict[Partition, int]:
        """The next offset that a poll would give, for each partition that is being read."""
        return {} if self.is_rewound else self._consumer.positions()

    def lag(self, *, with_own_topic: bool = True) -> int | None:
        """Offsets left to read, or None while that is unknown."""
        if self.partitions is None or self.is_rewound:
            return None
        left_out = self._own.own_topic if self._own and not with_own_topic else None
        lags = [lag for each, lag in self._consumer.lag().items() if each.topic != left_out]
        return None if None in lags else sum(filter(None, lags))

    @property
    def owns_first_partition(self) -> bool:
        return self._first_partition in (self.partitions or [])

    def close(self) -> None:
        self._consumer.close()

    # The consumer calls the next three from inside a poll.

    def assigned(self, committed: Mapping[Partition, int | None]) -> Mapping[Partition, int]:
        self.partitions = sorted(committed)
        self.assignment += 1
        self._stale = dict(self._stale.items() & committed.items())
        log.info("assigned %s", ", ".join(map(str, self.partitions)) or "no partition")
        unread = [partition for partition, offset in committed.items() if offset is None]
        if self._own or self._stale or (unread and any(self._starts.values())):
            self.rewind()  # where to start depends on topic ids, which are read after the poll
        return {}

    def revoked(self, *, lost: bool) -> None:
        if lost:
            log.warning("the group gave this worker's partitions to others; rejoining")
        self.partitions = None
        self.is_sole = False

    def out_of_range(self, partition: Partition, wanted: int, start: int) -> None:
        if wanted < start:
            log.warning(
                "retention deleted %d offsets of %s before they were read; going on from %d",
                start - wanted,
                partition,
                start,
            )
            self._metrics.gap(start - wanted)
        self._topics_read_at = -float("inf")

    def _check_topics(self) -> None:
        is_new_assignment = self._checked_assignment != self.assignment
        before, now = self.topics, self._client.topics(self._names)
        recreated = [name for name in now if now[name].id != before.get(name, now[name]).id]
        if recreated and not is_new_assignment:
            present = [
                Partition(name, n) for name in recreated for n in range(now[name].partitions)
            ]
            ours = [partition for partition in self.partitions or [] if partition in present]
            # Any offset but our own is a peer's, who read the new topic while we were frozen.
            for partition, offset in self._consumer.committed(ours).items():
                if offset in self._offered.get(partition, ()):
                    self._stale[partition] = offset
        # A deleted topic keeps its id, for the messages of it that are still to be dealt with.
        self.topics = before | now
        self._topics_read_at = time.monotonic()
        if is_new_assignment:
            everything = sum(topic.partitions for topic in now.values())
            self.is_sole = 0 < everything <= len(self.partitions or [])
            self._first_partition = Partition(min(now, default=""), 0)
            self._checked_assignment = self.assignment
        if recreated:
            log.warning("%s was recreated; reading it from its start", ", ".join(recreated))
            self._rejoin()

    def _rejoin(self) -> None:
        """With a new consumer: the old one's fetch session and epochs are of the old topic."""
        self._consumer.close()
        self.revoked(lost=False)
        self.rewind()
        self._consumer = self._client.consumer(self._names, self)

    def _seek_to_committed(self) -> None:
        self._check_topics()
        if (partitions := self.partitions) is not None:
            committed = self._consumer.committed(partitions)
            offsets = {
                partition: offset
                for partition, offset in committed.items()
                if offset is not None and offset != self._stale.get(partition)
            }
            if self._own:
                offsets.update(self._own.resume(self, offsets))
            if unread := [partition for partition in partitions if partition not in offsets]:
                for partition, span in self._client.spans(unread).items():
                    offsets[partition] = self._starts.get(self.source(partition), span.start)
            self._consumer.seek(offsets)
            self._consumer.resume(partitions)
        self.is_rewound = False
