"""The seam for further work that shares a worker's group and its transactions."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Protocol

from stream_nb.kafka.batches.input_batch import InputBatch, select
from stream_nb.kafka.batches.outbox import Outbox
from stream_nb.kafka.clients.base import Partition, Records
from stream_nb.kafka.inputs import Inputs, OwnTopic
from stream_nb.kafka.journal.fold import Fold
from stream_nb.pipeline.predictions import Predictions


class Turn(NamedTuple):
    """One transaction in the making. A stage adds to `outbox` and `offsets`."""

    inputs: Inputs
    fold: Fold
    outbox: Outbox
    offsets: dict[Partition, int]
    # Says that the journal entries so far are final, so the model may start on them.
    learn_ahead: Callable[[], None]


class Stage(OwnTopic, Protocol):
    """Every call comes from the worker's thread, between or within its batches."""

    @property
    def topics(self) -> Sequence[str]:
        """Topics that the group reads for this stage."""

    @property
    def inline_labels(self) -> bool:
        """Whether labels inside input events still count."""

    @property
    def was_busy(self) -> bool:
        """Whether this turn dealt with more than the stage's own upkeep."""

    def has_work(self, inputs: Inputs) -> bool:
        """Called after every poll. True asks for a transaction even if nothing was read."""

    def process(
        self, turn: Turn, records: Records, predicted: Sequence[tuple[InputBatch, Predictions]]
    ) -> None:
        """`records` are of the stage's topics, `predicted` of the input; either may be empty."""

    def committed(self, inputs: Inputs) -> None:
        """Without this call, the transaction may or may not have committed."""

    def is_settled(self, inputs: Inputs) -> bool:
        """Whether a worker whose input is idle may exit."""

    def close(self) -> None: ...


def split(records: Records, topics: Collection[str]) -> tuple[Records, Records]:
    """The records of other topics, and those of these."""
    records, present = _timed_once(records), set(records.topics)
    if present.isdisjoint(topics):
        return records, Records()
    if present.issubset(topics):
        return Records(), records
    others = [index for index, topic in enumerate(records.topics) if topic not in topics]
    these = [index for index, topic in enumerate(records.topics) if topic in topics]
    return _timed_once(select(records, others)), select(records, these)


def _timed_once(records: Records) -> Records:
    """Every part that is cut from these asks for the timestamps of them all."""
    return replace(records, timestamps=cache(records.timestamps))
