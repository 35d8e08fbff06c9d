"""Picks the labelled events of a batch that are to be learned, and packs them as entries."""

from collections.abc import Callable, Container, Iterator, Sequence
from itertools import compress

import numpy as np

from stream_nb.kafka.batches.input_batch import InputBatch, pick
from stream_nb.kafka.clients.base import Partition
from stream_nb.kafka.journal.entries import Learn
from stream_nb.kafka.journal.fold import Fold
from stream_nb.pipeline.batch import as_array
from stream_nb.pipeline.problems import Problem

ENTRY_BYTES = 500_000  # small enough that the broker's default limit takes any entry of many events
_ENTRY_OVERHEAD = 200  # field names, source, record key
EVENT_OVERHEAD = 24  # offset, record index, size, and the label's length prefix


class Lessons:
    """The same rows go to the journal that a sole worker learns inline, in the same order.

    `room` is the most bytes that an entry may take.
    """

    def __init__(
        self, batch: InputBatch, fold: Fold, source_of: Callable[[Partition], str], room: int
    ) -> None:
        self._batch = batch
        self._room = room - _ENTRY_OVERHEAD
        self._records = batch.decoded.records or [0] * len(batch.offsets)
        labels = batch.events.labels
        rows: Sequence[int] = range(len(labels))
        if not all(labels):
            rows = list(compress(rows, labels))
        labelled = len(rows)
        longest = max((len(label.encode()) for label in set(labels) if label), default=0)
        self._costs = batch.events.packed_sizes + (longest + EVENT_OVERHEAD)

        too_large = np.flatnonzero(self._costs > self._room).tolist()
        self.problems = {row: self._too_large(row) for row in too_large if labels[row] is not None}
        if self.problems:
            rows = _without(rows, self.problems)
        self._runs = [
            (source, self._unlearned(run, fold, source))
            for partition, run in batch.by_partition(rows)
            for source in [source_of(partition)]
        ]
        self.count = sum(len(run) for _, run in self._runs)
        self._takes_every_label = self.count == labelled

    def mask(self) -> bool | list[bool]:
        """For `Engine.predict`."""
        if self._takes_every_label:
            return True
        mask = np.zeros(len(self._records), np.bool_)
        for _, run in self._runs:
            mask[as_array(run)] = True
        return mask.tolist()

    def entries(self, unusable: Container[int]) -> Iterator[Learn]:
        events = self._batch.events
        for source, run in self._runs:
            for rows in self._fitting(_without(run, unusable) if unusable else run):
                yield Learn(
                    source,
                    offsets=pick(self._batch.offsets, rows),
                    records=pick(self._records, rows),
                    labels=pick(events.labels, rows),
                    sizes=events.packed_sizes[as_array(rows)].tolist(),
                    events=events.pack(rows),
                )

    def _unlearned(self, run: Sequence[int], fold: Fold, source: str) -> Sequence[int]:
        offsets, records, mark = self._batch.offsets, self._records, fold.mark(source)
        if (offsets[run[0]], records[run[0]]) > mark:
            return run
        return [row for row in run if (offsets[row], records[row]) > mark]

    def _fitting(self, rows: Sequence[int]) -> Iterator[Sequence[int]]:
        parts = cut_to_fit(self._costs[as_array(rows)], min(ENTRY_BYTES, self._room))
        return (rows[part] for part in parts)

    def _too_large(self, row: int) -> Problem:
        return Problem(
            "too_large",
            f"predicted but not learned: the event takes {self._costs[row]} bytes and the "
            f"journal has room for {self._room}; raise the journal's max.message.bytes",
        )


def cut_to_fit(costs: np.ndarray, limit: int) -> Iterator[slice]:
    """Runs that each cost at most `limit`. A single item that costs more gets its own."""
    ends, start = np.cumsum(costs), 0
    while start < len(costs):
        used = ends[start - 1] if start else 0
        stop = max(start + 1, int(np.searchsorted(ends, used + limit, "right")))
        yield slice(start, stop)
        start = stop


def _without(rows: Sequence[int], excluded: Container[int]) -> list[int]:
    return [row for row in rows if row not in excluded]
