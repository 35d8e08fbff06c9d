"""The seam for further work that shares a worker's group and its transactions."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from functools import cache, reduce
from operator import iadd
from typing import NamedTuple, Protocol

from stream_nb.kafka.batches.input_batch import InputBatch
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
    others: list[slice] = []
    these: list[slice] = []
    for partition, run in records.runs:
        (these if partition.topic in topics else others).append(slice(run.start, run.stop))
    timestamps = cache(records.timestamps)  # every part of a batch asks for them
    return _spliced(records, others, timestamps), _spliced(records, these, timestamps)


def _spliced(records: Records, runs: list[slice], timestamps: Callable[[], list[int]]) -> Records:
    def splice(column: list) -> list:
        return reduce(iadd, map(column.__getitem__, runs), [])

    names = [each.name for each in fields(Records) if each.name != "timestamps"]
    columns = {name: splice(getattr(records, name)) for name in names}
    return Records(**columns, timestamps=cache(lambda: splice(timestamps())))
