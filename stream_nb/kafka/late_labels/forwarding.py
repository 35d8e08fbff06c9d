"""The first half of the join: send each event and label to the pending partition of its id."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from stream_nb.kafka.batches import publishing
from stream_nb.kafka.batches.input_batch import InputBatch
from stream_nb.kafka.batches.lessons import ENTRY_BYTES, cut_to_fit
from stream_nb.kafka.batches.stage import Turn
from stream_nb.kafka.clients.base import Partition, Records
from stream_nb.kafka.journal.entries import Position
from stream_nb.kafka.late_labels import arrivals, pending
from stream_nb.kafka.late_labels.arrivals import Encoded
from stream_nb.kafka.late_labels.pieces import Pieces
from stream_nb.kafka.settings import NameSettings
from stream_nb.pipeline.predictions import Predictions
from stream_nb.pipeline.problems import Problem

# Room for the journal entry around an item: its source, and two labels of the longest kind.
ENTRY_OVERHEAD = 4096
# The join takes records whole, and each of these labels may bring in a long event.
_LABELS_IN_A_RECORD = 200


class Forwarding:
    """One transaction's share. What `marks` covers is never forwarded again, even if re-read."""

    def __init__(self, turn: Turn, names: NameSettings, window: int) -> None:
        self._turn = turn
        self._topic = names.pending
        self._window = window
        self._due = pending.due_time(window)
        self._room = min(map(turn.outbox.room, (names.pending, names.journal))) - ENTRY_OVERHEAD
        self.marks: dict[str, Position] = {}
        self._width = self._first_width()

    def events(self, batch: InputBatch, predictions: Predictions) -> None:
        wanted = self._unsent(batch, batch.events.refused)
        if wanted.any():
            self._send(batch, arrivals.predicted_events(batch, predictions), wanted, len(wanted))

    def labels(self, records: Records) -> int:
        """Returns how many were tombstones."""
        engine = self._turn.fold.engine
        batch = arrivals.read_labels(records, engine)
        problems = arrivals.unusable_labels(batch, engine)
        arrivals.name_whole_events(batch, self._turn.inputs.source)
        publishing.reject_messages(self._turn.outbox, batch)
        publishing.reject_rows(self._turn.outbox, batch, problems)
        wanted = self._unsent(batch, problems)
        if (whole := wanted & arrivals.is_whole(batch)).any():
            too_large = self._send(batch, arrivals.brought_events(batch), whole, len(whole))
            wanted &= ~too_large
        if wanted.any():
            self._send(batch, arrivals.labels(batch, self._window), wanted, _LABELS_IN_A_RECORD)
        return len(batch.decoded.tombstones)

    def heartbeat(self, read_until: dict[str, int], sources: list[str]) -> None:
        value = pending.encode(pending.Heartbeat(self._due, read_until, sources))
        for number in range(self._width):
            self._turn.outbox.publish(self._topic, [value], [None], partition=number)

    def _first_width(self) -> int:
        """The topic's partition count when it was first used: ids must not move if it grows."""
        name = f"width:{self._turn.inputs.source(Partition(self._topic, 0))}"
        width, _ = self._turn.fold.mark(name)
        if width < 0:
            width = self._turn.inputs.topics[self._topic].partitions
            self.marks[name] = width, 0
        return width

    def _unsent(self, batch: InputBatch, unusable: Iterable[int]) -> np.ndarray:
        """A mask of the rows."""
        offsets, records = batch.offsets, batch.decoded.records or [0] * len(batch.offsets)
        wanted = np.zeros(len(offsets), np.bool_)
        for partition, run in batch.by_partition(range(len(offsets))):
            name = f"forwarded:{self._turn.inputs.source(partition)}"
            mark = self._turn.fold.mark(name)
            first = bisect_right(run, mark, key=lambda row: (offsets[row], records[row]))
            if first < len(run):
                self.marks[name] = offsets[run[-1]], records[run[-1]]
                wanted[run[first] : run[-1] + 1] = True
        wanted[list(unusable)] = False
        return wanted

    def _send(
        self, batch: InputBatch, encoded: Encoded, wanted: np.ndarray, most: int
    ) -> np.ndarray:
        """Returns which of the wanted rows were too large. They become dead letters."""
        ids, items = encoded
        too_large = wanted & (items.sizes > self._room)
        problems = {
            row: self._too_large(items.sizes[row]) for row in np.flatnonzero(too_large).tolist()
        }
        publishing.reject_rows(self._turn.outbox, batch, problems)
        rows = np.flatnonzero(wanted & ~too_large)
        homes = home_partitions(ids[rows], self._width)
        for number in np.flatnonzero(np.bincount(homes)).tolist():
            values = list(self._records(items[rows[homes == number]], most))
            self._turn.outbox.publish(self._topic, values, [None] * len(values), partition=number)
        return too_large

    def _records(self, items: Pieces, most: int) -> Iterator[bytes]:
        data, edges = items.joined(), np.append(0, items.sizes.cumsum())
        for part in cut_to_fit(items.sizes, min(ENTRY_BYTES, self._room)):
            for start, stop in pairwise(edges[[*range(part.start, part.stop, most), part.stop]]):
                yield pending.encode(pending.Arrivals(self._due, data[start:stop]))

    def _too_large(self, size: int) -> Problem:
        return Problem(
            "too_large",
            f"it cannot be learned: it takes {size} bytes and there is room for {self._room}; "
            f"raise max.message.bytes of {self._topic} and of the journal",
        )


def home_partitions(ids: Pieces, width: int) -> np.ndarray:
    """By the hash's upper half, which is mixed best."""
    return (ids.hashes(seed=0) >> 32 & 0xFFFFFFFF) % width
