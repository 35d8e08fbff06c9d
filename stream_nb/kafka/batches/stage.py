"""The seam for further work that shares a worker's group and its transactions."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from stream_nb.kafka.batches.input_batch import InputBatch, pick
from stream_nb.kafka.clients.base import Partition, Records
from stream_nb.kafka.batches.outbox import Outbox
from stream_nb.kafka.topics import Need
from stream_nb.pipeline.predictions import Predictions


class Stage(Protocol):
    """Every call comes from the worker's thread, between or within its batches."""

    @property
    def needs(self) -> Sequence[Need]:
        """Topics to create and check, besides the worker's own."""

    @property
    def topics(self) -> Sequence[str]:
        """Topics that the group reads for this stage."""

    @property
    def inline_labels(self) -> bool:
        """Whether labels inside input events are still learned."""

    def assigned(
        self,
        partitions: Sequence[Partition],
        source_of: Callable[[Partition], str],
        tick: Callable[[], None],
    ) -> None:
        """These replace all earlier partitions. Call `tick` all through any long work."""

    def process(
        self, records: Records, batch: InputBatch, predictions: Predictions, outbox: Outbox
    ) -> None:
        """`records` are of the stage's topics and `batch` of the input; either may be empty."""

    def committed(self) -> None: ...

    def aborted(self) -> None:
        """The batch may or may not have committed. `assigned` comes before the next."""

    def close(self) -> None: ...


def split(records: Records, topics: Collection[str]) -> tuple[Records, Records]:
    """The records of other topics, and those of these."""
    present = set(records.topics)
    if present.isdisjoint(topics):
        return records, Records()
    if present.issubset(topics):
        return Records(), records
    others = [index for index, topic in enumerate(records.topics) if topic not in topics]
    these = [index for index, topic in enumerate(records.topics) if topic in topics]
    return _select(records, others), _select(records, these)


def _select(records: Records, indexes: list[int]) -> Records:
    return Records(
        values=pick(records.values, indexes),
        keys=pick(records.keys, indexes),
        headers=pick(records.headers, indexes),
        topics=pick(records.topics, indexes),
        partitions=pick(records.partitions, indexes),
        offsets=pick(records.offsets, indexes),
        timestamps=lambda: pick(records.timestamps(), indexes),
    )
