"""The first half of the join: send each event and label to the pending partition of its id."""

import zlib
from collections.abc import Container, Sequence

import numpy as np

from stream_nb.kafka.batches import publishing
from stream_nb.kafka.batches.input_batch import InputBatch, pick
from stream_nb.kafka.batches.lessons import ENTRY_BYTES, cut_to_fit
from stream_nb.kafka.batches.stage import Turn
from stream_nb.kafka.clients.base import Partition, Records
from stream_nb.kafka.journal.entries import Position
from stream_nb.kafka.late_labels import arrivals, pending
from stream_nb.kafka.late_labels.arrivals import Items
from stream_nb.kafka.settings import NameSettings
from stream_nb.pipeline.predictions import Predictions
from stream_nb.pipeline.problems import Problem

_ITEM_OVERHEAD = 5  # its length prefix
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
        rows = self._unsent(batch, batch.events.refused)
        if not rows:
            return
        self._send(batch, arrivals.predicted_events(batch, predictions, rows), len(rows))

    def labels(self, records: Records) -> int:
        """Returns how many were tombstones."""
        engine = self._turn.fold.engine
        batch = arrivals.read_labels(records, engine)
        problems = arrivals.unusable_labels(batch, engine)
        arrivals.name_whole_events(batch, self._turn.inputs.source)
        publishing.reject_messages(self._turn.outbox, batch)
        publishing.reject_rows(self._turn.outbox, batch, problems)
        rows = self._unsent(batch, problems)
        if too_large := self._send(batch, arrivals.brought_events(batch, rows), len(rows)):
            rows = [row for row in rows if row not in too_large]
        self._send(batch, arrivals.labels(batch, self._window, rows), _LABELS_IN_A_RECORD)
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

    def _unsent(self, batch: InputBatch, unusable: Container[int]) -> list[int]:
        offsets, records = batch.offsets, batch.decoded.records or [0] * len(batch.offsets)
        rows = []
        for partition, run in batch.by_partition(list(range(len(offsets)))):
            name = f"forwarded:{self._turn.inputs.source(partition)}"
            mark = self._turn.fold.mark(name)
            if (offsets[run[0]], records[run[0]]) <= mark:
                run = [row for row in run if (offsets[row], records[row]) > mark]
            if run:
                self.marks[name] = offsets[run[-1]], records[run[-1]]
                rows += run
        return [row for row in rows if row not in unusable] if unusable else rows

    def _send(self, batch: InputBatch, items: Items, most: int) -> dict[int, Problem]:
        """Returns the rows that were too large. They become dead letters."""
        sizes = np.fromiter(map(len, items.encoded), np.int64) + _ITEM_OVERHEAD
        fits = sizes <= self._room
        problems = {
            items.rows[at]: self._too_large(sizes[at]) for at in np.flatnonzero(~fits).tolist()
        }
        publishing.reject_rows(self._turn.outbox, batch, problems)
        homes = _homes(items.ids, self._width)
        for number in np.flatnonzero(np.bincount(homes)).tolist():
            places = np.flatnonzero(fits & (homes == number))
            encoded = pick(items.encoded, places.tolist())
            values = [
                pending.encode(pending.Arrivals(self._due, encoded[at : min(at + most, part.stop)]))
                for part in cut_to_fit(sizes[places], min(ENTRY_BYTES, self._room))
                for at in range(part.start, part.stop, most)
            ]
            self._turn.outbox.publish(self._topic, values, [None] * len(values), partition=number)
        return problems

    def _too_large(self, size: int) -> Problem:
        return Problem(
            "too_large",
            f"it cannot be learned: it takes {size} bytes and there is room for {self._room}; "
            f"raise max.message.bytes of {self._topic} and of the journal",
        )


def _homes(ids: Sequence[str], width: int) -> np.ndarray:
    if width == 1:
        return np.zeros(len(ids), np.int64)
    return np.fromiter(map(zlib.crc32, map(str.encode, ids)), np.int64, len(ids)) % width
