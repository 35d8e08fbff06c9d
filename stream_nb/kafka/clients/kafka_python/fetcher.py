"""kafka-python's consumer as a `fetching.Fetcher`."""

import contextlib
import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition, errors
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from stream_nb.kafka.clients.base import Partition, Records
from stream_nb.kafka.clients.errors import MissingTopicError, RetriableError
from stream_nb.kafka.clients.fetching import count_within
from stream_nb.kafka.clients.kafka_python.library import Library, when_done
from stream_nb.kafka.clients.kafka_python.parsing import TolerantRecords
from stream_nb.kafka.clients.waiting import CLOSE_SECONDS, REQUEST_SECONDS

log = logging.getLogger(__name__)

_ARGUMENTS = {
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "none",  # any other value jumps a gap in silence
    "partition_assignment_strategy": [RoundRobinPartitionAssignor],
    "fetch_max_bytes": 16 << 20,
}
_IDLE_SECONDS = 0.02


class _Membership(ConsumerRebalanceListener):
    """Joins in the background, and tells of changes in the polling thread.

    The library's poll() throws away a join that ends between two calls and starts another.
    """

    def __init__(
        self,
        consumer: KafkaConsumer,
        granted: Callable[[list[Partition], object], None],
        revoked: Callable[[bool], None],
    ) -> None:
        self._consumer = consumer
        self._coordinator = consumer._coordinator
        self._granted = granted
        self._revoked = revoked
        self._join: Any = None
        self._share: tuple[list[Partition], object] | None = None

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        if not self._coordinator._generation.is_lost():
            partitions = [Partition(*partition) for partition in sorted(assigned)]
            self._share = partitions, self._consumer.group_metadata()

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Already told, before the join began."""

    def is_steady(self, timeout: float) -> bool:
        """Keep up the membership. False while it changes."""
        self._coordinator.poll_heartbeat()
        if self._join is None:
            if not self._coordinator.need_rejoin():
                return True
            self._revoked(self._coordinator._generation.is_lost())
            self._share = None
            # Or there is no join, and so no new share, if the reason for it passes meanwhile.
            self._coordinator.request_rejoin()
            self._join = self._consumer._manager.call_soon(self._join_group)
            self._joined = when_done(self._join)
        if self._joined.wait(timeout):
            join, self._join = self._join, None
            if join.failed():
                raise join.exception
            if self._share:
                self._granted(*self._share)
        return False

    async def _join_group(self) -> None:
        # A leader shares out the partitions that it knows of, so it must have heard of them.
        await self._consumer._cluster.request_update()
        await self._coordinator.ensure_active_group_async()


class KafkaPythonFetcher:
    def __init__(self, library: Library, group: str) -> None:
        self._library = library
        self._group = group
        self._doing = "read"
        self._consumer = library.open(KafkaConsumer, group_id=group, **_ARGUMENTS)
        self._consumer._fetcher.PartitionRecords = TolerantRecords
        self._states = self._consumer._subscription.assignment
        self._membership: _Membership | None = None
        self.positions: dict[Partition, int] = {}
        self.out_of_range: set[Partition] = set()

    def subscribe(
        self,
        topics: Sequence[str],
        granted: Callable[[list[Partition], object], None],
        revoked: Callable[[bool], None],
    ) -> None:
        def on_revoke(lost: bool) -> None:
            revoked(lost)
            self.fetch_from({})

        self._doing = f"read {', '.join(topics)} in group {self._group}"
        self._membership = _Membership(self._consumer, granted, on_revoke)
        self._consumer.subscribe(list(topics), listener=self._membership)

    def fetch_from(self, offsets: Mapping[Partition, int]) -> None:
        self.positions = dict(offsets)
        self.out_of_range = set()
        if not self._membership:
            self._doing = f"read {', '.join(map(str, offsets))}"
            self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        for partition, state in self._states.items():
            if partition in offsets:
                state.seek(offsets[partition])
                state.resume()
            else:
                state.pause()

    def take(self, timeout: float, max_count: int, max_bytes: int) -> Records:
        try:
            with self._library.trying_to(self._doing):
                messages = self._wait_for_messages(timeout, max_count)
        except (RetriableError, MissingTopicError) as error:
            log.debug("%s; waiting", error)
            # The library may have moved past messages that the error kept it from returning.
            for partition, offset in self.positions.items():
                self._states[partition].seek(offset)
            time.sleep(min(timeout, _IDLE_SECONDS))
            return Records()
        count = count_within([message.serialized_value_size for message in messages], max_bytes)
        for message in reversed(messages[count:]):  # to be fetched again
            self._states[message.topic, message.partition].seek(message.offset)
        self.positions = self._library_positions()
        return _columns(messages[:count])

    def end(self, partition: Partition) -> int | None:
        state = self._states.get(partition)
        return state.highwater if state else None

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, int | None]:
        coordinator = self._consumer._coordinator
        asked = [TopicPartition(*partition) for partition in partitions]
        # An answer to an earlier call that timed out would be reused, however old.
        coordinator._offset_fetch_futures.clear()
        with self._library.trying_to(f"read the offsets of group {self._group}"):
            found = coordinator.fetch_committed_offsets(asked, REQUEST_SECONDS * 1000)
        return {key: found[key].offset if key in found else None for key in partitions}

    def close(self) -> None:
        with contextlib.suppress(errors.KafkaError, RuntimeError):
            self._consumer.close(autocommit=False, timeout_ms=CLOSE_SECONDS * 1000)

    def _library_positions(self) -> dict[Partition, int]:
        return {key: self._states[key].position.offset for key in self.positions}

    def _wait_for_messages(self, timeout: float, max_count: int) -> list[Any]:
        """Also returns, with none, when a position has moved or the membership is changing."""
        deadline = time.monotonic() + timeout
        fetcher = self._consumer._fetcher
        while True:
            left = max(0.0, deadline - time.monotonic())
            if self._membership and not self._membership.is_steady(left):
                return []
            try:
                fetcher.maybe_validate_positions()
                fetcher.validate_offsets_if_needed()
                by_partition, idle = fetcher.fetch_records(max_count, timeout_ms=left * 1000)
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                stopped = getattr(error, "divergent_offsets", None) or error.args[0]
                self.out_of_range |= {key for key in self.positions if key in stopped}
                return []
            except errors.CorruptRecordError as error:  # classed as retriable, but it would hang
                raise errors.KafkaError(error) from None
            if by_partition or not left or self._library_positions() != self.positions:
                return list(chain.from_iterable(by_partition.values()))
            if idle:
                time.sleep(min(left, _IDLE_SECONDS))


def _columns(messages: list[Any]) -> Records:
    if not messages:
        return Records()
    columns = dict(zip(messages[0]._fields, zip(*messages, strict=True), strict=True))
    timestamps = columns["timestamp"]
    return Records(
        values=list(columns["value"]),
        keys=list(columns["key"]),
        headers=[headers or None for headers in columns["headers"]],
        topics=list(columns["topic"]),
        partitions=list(columns["partition"]),
        offsets=list(columns["offset"]),
        timestamps=lambda: list(timestamps),
    )
