"""The narrow interface that the service needs from a Kafka client.

Open one with `connect.connect`. Every method raises only the errors of `errors.py`.
A `Client` may be shared by threads; whatever it opens is for one thread at a time.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Protocol

Headers = list[tuple[str, bytes | None]]

# Short, because a killed producer's open transaction holds up readers for this long.
TRANSACTION_TIMEOUT_SECONDS = 10
POLL_COUNT = 10_000
POLL_BYTES = 8 << 20
MESSAGE_BYTES = 1 << 20
BATCH_BYTES = 512 << 10  # a topic's size limit applies to whole batches, and is 1 MiB by default


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.number}"


class Topic(NamedTuple):
    id: str  # changes when the topic is recreated; the same text on every client
    partitions: int


class Span(NamedTuple):
    start: int  # the oldest offset still held
    end: int  # the true end: past open transactions too


@dataclass
class Records:
    """Messages as parallel lists, in offset order within each partition."""

    values: list[bytes | None] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)
    headers: list[Headers | None] = field(default_factory=list)  # None for no headers
    topics: list[str] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    # Milliseconds since the epoch. Few callers need them, so they are gathered on request.
    timestamps: Callable[[], list[int]] = list

    def __len__(self) -> int:
        return len(self.offsets)

    def next_offsets(self) -> dict[Partition, int]:
        """The offsets to commit once all these messages are dealt with."""
        return {partition: self.offsets[run.stop - 1] + 1 for partition, run in self.runs}

    @cached_property
    def runs(self) -> list[tuple[Partition, range]]:
        return list(partition_runs(self.topics, self.partitions))


def partition_runs(
    topics: Sequence[str], numbers: Sequence[int]
) -> Iterator[tuple[Partition, range]]:
    """The positions of neighbours that share a partition. A poll holds a few long runs.

    >>> [(str(partition), run) for partition, run in partition_runs("aaab", [0, 0, 1, 1])]
    [('a/0', range(0, 2)), ('a/1', range(2, 3)), ('b/1', range(3, 4))]
    """
    stop = 0
    for topic, of_topic in groupby(topics):
        for number, run in groupby(numbers[stop : stop + len(list(of_topic))]):
            start, stop = stop, stop + len(list(run))
            yield Partition(topic, number), range(start, stop)


class GroupListener(Protocol):
    """Told of changes from inside `Consumer.poll`, in its thread, which re-raises any error.

    Rebalances are eager: every partition is revoked or lost, then the new set is assigned.
    The records that this poll returns all belong to the new set.
    """

    def assigned(self, committed: Mapping[Partition, int | None]) -> Mapping[Partition, int]:
        """These partitions (maybe none) are now ours, with the group's settled offsets.

        Return the start offset of any that should not start at its committed offset or,
        lacking one, at the oldest message. `Consumer.pause` may be called from here.
        """

    def revoked(self, *, lost: bool) -> None:
        """Every partition is taken away. Unless `lost`, a commit made now usually counts."""

    def out_of_range(self, partition: Partition, wanted: int, start: int) -> None:
        """Reading goes on from `start`, the oldest message, because `wanted` is not in the log.

        If `wanted < start`, retention deleted unread input; otherwise the topic was recreated.
        """


class Consumer(Protocol):
    """A read_committed member of the group. It never commits by itself."""

    def poll(
        self, timeout: float, max_count: int = POLL_COUNT, max_bytes: int = POLL_BYTES
    ) -> Records:
        """Wait for the first message, then take all that is ready, up to the two bounds.

        The message that crosses `max_bytes` is included. Outages are waited out, not raised.
        """

    def group_metadata(self) -> object:
        """Proof of membership as of the last poll, to pass to `Producer.commit`."""

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, int | None]:
        """The group's offsets, once any open transaction that holds them has ended."""

    def seek(self, offsets: Mapping[Partition, int]) -> None: ...

    def pause(self, partitions: Collection[Partition]) -> None:
        """Deliver nothing from these until they are resumed or assigned afresh."""

    def resume(self, partitions: Collection[Partition]) -> None: ...

    def positions(self) -> dict[Partition, int]:
        """All before these offsets has been returned. They move past markers too."""

    def lag(self) -> dict[Partition, int | None]:
        """Offsets left to read in each owned partition, None until known. Makes no request."""

    def close(self) -> None:
        """Leave the group. The listener is not called."""


class Reader(Protocol):
    """Follows one partition with read_committed, outside any group."""

    @property
    def position(self) -> int:
        """All before this offset has been returned. Moves past markers and aborted messages."""

    def poll(
        self, timeout: float, max_count: int = POLL_COUNT, max_bytes: int = POLL_BYTES
    ) -> Records:
        """As `Consumer.poll`, but raises TrimmedError when the position is not in the log."""

    def seek(self, offset: int) -> None: ...

    def close(self) -> None: ...


class Producer(Protocol):
    """Sends batches. Without a transactional id it is idempotent, and has `send` and `flush`."""

    def begin(self) -> None: ...

    def send(
        self,
        topic: str,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers | None] | None = None,
        *,
        partition: int | None = None,
        timestamps: Sequence[int] | None = None,
    ) -> None:
        """Queue every message, waiting for room if need be. Keys are placed by murmur2."""

    def flush(self) -> None:
        """Wait until all that was sent is acknowledged. `commit` does this by itself."""

    def commit(
        self, offsets: Mapping[Partition, int] | None = None, group_metadata: object = None
    ) -> None:
        """Add the input offsets and commit. Retries by itself: never raises RetriableError."""

    def abort(self) -> None:
        """Undo the open transaction, if there is one. Raises only FatalError."""

    def close(self) -> None:
        """Drop whatever is not yet flushed or committed. Never blocks for long."""


class Client(Protocol):
    """One connection's settings, its administrative calls, and a factory for the rest."""

    def consumer(self, topics: Sequence[str], listener: GroupListener) -> Consumer: ...

    def reader(self, partition: Partition, offset: int) -> Reader: ...

    def producer(
        self,
        transactional_id: str | None = None,
        max_message_bytes: int = MESSAGE_BYTES,
        max_batch_bytes: int = BATCH_BYTES,
    ) -> Producer:
        """Opening one fences any earlier holder of the id and settles its transaction."""

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        """Those of the topics that exist. Never creates one."""

    def topic_config(self, name: str) -> dict[str, str]:
        """The settings in force, defaults included."""

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        """Create it with default replication, unless it exists, and wait until it is usable."""

    def validate_topic(self, name: str, config: Mapping[str, str]) -> None:
        """Raise what `create_topic` would raise, and create nothing."""

    def permissions(self, topic: str | None) -> set[str] | None:
        """What we may do to a topic or, given None, to the group: "READ", "DESCRIBE_CONFIGS"...

        None if the broker does not say.
        """

    def spans(self, partitions: Collection[Partition]) -> dict[Partition, Span]: ...

    def delete_records(self, partition: Partition, before: int) -> None: ...

    def close(self) -> None: ...
