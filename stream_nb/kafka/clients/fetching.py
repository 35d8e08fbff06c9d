"""The group consumer and the reader, written once over what each library's adapter provides."""

import bisect
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import accumulate
from typing import Protocol

from stream_nb.kafka.clients.base import (
    POLL_BYTES,
    POLL_COUNT,
    Client,
    GroupListener,
    Partition,
    Records,
)
from stream_nb.kafka.clients.errors import MissingTopicError, RetriableError, TrimmedError

log = logging.getLogger(__name__)


class Fetcher(Protocol):
    """One library's read_committed consumer. It reads only from offsets that it is given."""

    # The next offset to hand over, for each partition being fetched.
    positions: dict[Partition, int]
    # Partitions that stopped because their position is not in the log.
    out_of_range: set[Partition]

    def subscribe(
        self,
        topics: Sequence[str],
        granted: Callable[[list[Partition], object], None],
        revoked: Callable[[bool], None],
    ) -> None:
        """Join the group. `take` calls granted(partitions, group metadata) and revoked(lost)."""

    def fetch_from(self, offsets: Mapping[Partition, int]) -> None:
        """Drop whatever was fetched ahead, and fetch just these partitions, from these offsets."""

    def take(self, timeout: float, max_count: int, max_bytes: int) -> Records: ...

    def end(self, partition: Partition) -> int | None:
        """The end of the log as last heard."""

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, int | None]: ...

    def close(self) -> None: ...


def count_within(sizes: list[int], max_bytes: int) -> int:
    """How many messages a poll hands over: up to the one that reaches the bound.

    >>> count_within([4, 4, 4], 5), count_within([9, 1], 5), count_within([1, 1], 5)
    (2, 1, 2)
    """
    if sum(sizes) <= max_bytes:
        return len(sizes)
    return bisect.bisect_left(list(accumulate(sizes)), max_bytes) + 1


class GroupConsumer:
    """Implements `base.Consumer`."""

    def __init__(
        self, client: Client, fetcher: Fetcher, topics: Sequence[str], listener: GroupListener
    ) -> None:
        self._client = client
        self._fetcher = fetcher
        self._listener = listener
        self._granted: list[Partition] | None = None  # ours, but not yet started
        self._metadata: object = None
        self._owned: dict[Partition, int] | None = None  # with the offsets last sought
        self._paused: set[Partition] = set()
        self._listener_error: Exception | None = None
        fetcher.subscribe(topics, self._on_granted, self._on_revoked)

    def poll(
        self, timeout: float, max_count: int = POLL_COUNT, max_bytes: int = POLL_BYTES
    ) -> Records:
        try:
            if self._granted is not None:
                self._start(self._granted)
            if self._fetcher.out_of_range:
                self._return_to_range()
        except (RetriableError, MissingTopicError) as error:
            log.warning("%s; trying again", error)
        records = self._fetcher.take(timeout, max_count, max_bytes)
        if failure := self._listener_error:
            self._listener_error = None
            raise failure
        return records

    def group_metadata(self) -> object:
        # Kept from the moment of assignment. What a library holds later may have been reset to
        # "no member", which the broker does not fence, or renewed, which lets a stale batch pass.
        return self._metadata

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, int | None]:
        return self._fetcher.committed(partitions) if partitions else {}

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self._refetch(offsets)

    def pause(self, partitions: Collection[Partition]) -> None:
        if not self._paused.issuperset(partitions):
            self._paused.update(partitions)
            self._refetch({})

    def resume(self, partitions: Collection[Partition]) -> None:
        if not self._paused.isdisjoint(partitions):
            self._paused.difference_update(partitions)
            self._refetch({})

    def lag(self) -> dict[Partition, int | None]:
        lags: dict[Partition, int | None] = {}
        for partition, position in self.positions().items():
            end = self._fetcher.end(partition)
            # An end before the position is stale, or the position is about to be found wrong.
            lags[partition] = None if end is None or end < position else end - position
        return lags

    def close(self) -> None:
        self._owned = None
        self._fetcher.close()

    def _on_granted(self, partitions: list[Partition], metadata: object) -> None:
        self._granted = partitions
        self._metadata = metadata

    def _on_revoked(self, lost: bool) -> None:
        try:
            if self._owned is not None:
                self._listener.revoked(lost=lost)
        except Exception as error:  # the libraries swallow or mangle errors from a callback
            self._listener_error = error
        self._granted = self._owned = None
        self._paused.clear()

    def _start(self, partitions: list[Partition]) -> None:
        """Done outside the library's callback, so that an outage only puts it off."""
        committed = self.committed(partitions)
        starts = {partition: at for partition, at in committed.items() if at is not None}
        if fresh := [partition for partition in partitions if partition not in starts]:
            starts |= {key: span.start for key, span in self._client.spans(fresh).items()}
        self._paused.clear()
        starts.update(self._listener.assigned(committed))
        self._granted = None
        self._owned = {partition: starts[partition] for partition in partitions}
        self._refetch(self._owned)

    def _return_to_range(self) -> None:
        positions = self.positions()
        starts = {}
        for partition, span in self._client.spans(self._fetcher.out_of_range).items():
            if not span.start <= positions[partition] <= span.end:
                self._listener.out_of_range(partition, positions[partition], span.start)
                starts[partition] = span.start
        self._refetch(starts)

    def positions(self) -> dict[Partition, int]:
        moved = self._fetcher.positions
        return {key: moved.get(key, at) for key, at in (self._owned or {}).items()}

    def _refetch(self, offsets: Mapping[Partition, int]) -> None:
        if self._owned is not None:
            self._owned = {key: offsets.get(key, at) for key, at in self.positions().items()}
            self._fetcher.fetch_from(
                {key: at for key, at in self._owned.items() if key not in self._paused}
            )


class PartitionReader:
    """Implements `base.Reader`."""

    def __init__(self, fetcher: Fetcher, partition: Partition, offset: int) -> None:
        self._fetcher = fetcher
        self._partition = partition
        self.seek(offset)

    @property
    def position(self) -> int:
        return self._fetcher.positions[self._partition]

    def poll(
        self, timeout: float, max_count: int = POLL_COUNT, max_bytes: int = POLL_BYTES
    ) -> Records:
        records = self._fetcher.take(timeout, max_count, max_bytes)
        if self._fetcher.out_of_range and not records:
            raise TrimmedError(f"offset {self.position} of {self._partition} is not in the log")
        return records

    def seek(self, offset: int) -> None:
        self._fetcher.fetch_from({self._partition: offset})

    def close(self) -> None:
        self._fetcher.close()
