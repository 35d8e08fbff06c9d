"""Joins the events and labels of one pending partition. Nothing here talks to Kafka."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_nb.kafka.journal.entries import Position
from stream_nb.kafka.late_labels import pending
from stream_nb.kafka.late_labels.index import ADDRESS, KEY, SIZE, Index
from stream_nb.kafka.late_labels.items import LABEL, Items
from stream_nb.kafka.late_labels.matching import MOST_PER_ID, histories
from stream_nb.kafka.late_labels.outcomes import Outcomes
from stream_nb.kafka.late_labels.pairing import Related, match
from stream_nb.kafka.late_labels.pending import Arrivals, Record
from stream_nb.kafka.late_labels.pieces import Pieces, distinct
from stream_nb.kafka.late_labels.spool import Spool
from stream_nb.kafka.late_labels.timeline import Point, Timeline

# Read from the spool for one transaction: a short label can name a long event.
MOST_BYTES = 32 << 20
_MOST_REPEATS = 10_000  # items of much-used ids for one transaction: each costs many plain ones
_MOST_EXPIRED = 5000  # labels looked at for one transaction
# A label that found no event when it came: its place in the topic, and in the spool.
_WAITING = np.dtype([(name, np.int64) for name in ("offset", "item", "address", "size")])


class _Received(NamedTuple):
    offset: int
    record: Record
    sizes: np.ndarray  # of its items


class _Batch:
    """The items of some records, in columns, with the addresses that they are about to get."""

    def __init__(self, records: Sequence[_Received], address: int) -> None:
        self.records = records
        self.data = b"".join([each.items for _, each, _ in records if isinstance(each, Arrivals)])
        sizes = np.concatenate([each.sizes for each in records])
        self.items = Items.read(Pieces.cut(self.data, sizes))
        counts = [len(each.sizes) for each in records]
        self.firsts = np.cumsum([0, *counts])  # each record's first row
        self.edges = np.concatenate([[0], sizes.cumsum()]) + address
        self.entries = np.stack([self.items.keys(), self.edges[:-1], sizes])
        self.is_label = self.items.kinds == LABEL
        self.offsets = np.repeat([each.offset for each in records], counts)
        self.numbers = np.arange(len(sizes)) - np.repeat(self.firsts[:-1], counts)


class Expiry(NamedTuple):
    unmatched: Items
    position: Position  # the labels before this one, by offset and item, are dealt with
    cursor: int


class Join:
    """What it finds stays in `outcomes` until it is committed, so an abort undoes nothing here."""

    def __init__(self, folder: str | None, committed_before: int = 0) -> None:
        self.committed_before = committed_before  # the group's offset when this join began
        self._spool, self._waiting = Spool(folder), Spool(folder)
        self._events, self._labels = Index(folder), Index(folder)
        self._timeline = Timeline()
        self._cursor = 0  # in `_waiting`
        self._expired_offset = 0
        self.position = 0  # the next offset to take
        self.outcomes: Outcomes | None = None
        self._outcome_offsets = np.empty(0, np.int64)  # of the records that brought them about

    @property
    def has_backlog(self) -> bool:
        return bool(self.outcomes) or self._expired_offset < self._timeline.cut.offset

    def take(self, offsets: Sequence[int], values: Sequence[bytes | None]) -> int:
        """Returns how many items these records held. It may stop early: see `position`.

        Any `outcomes` must have been settled first.
        """
        decoded = zip(offsets, map(pending.decode, values), strict=True)
        records = [_Received(offset, *found) for offset, found in decoded if found]
        end, count = offsets[-1] + 1, 0
        while records:
            batch = _Batch(records, self._spool.end)
            rows, earlier = self._look_up(batch)
            repeats = len(rows) - 2 * len(distinct(batch.entries[KEY, rows]))
            is_light = earlier[SIZE].sum() <= MOST_BYTES and repeats <= _MOST_REPEATS
            if is_light or len(records) == 1:
                self._store(batch)
                self._match(batch, rows, earlier)
                count = len(batch.items)
                break
            records = records[: len(records) // 2]
            end = records[-1].offset + 1
        self.position = end
        return count

    def outcomes_after(self, offset: int) -> Outcomes | None:
        first = self._outcome_offsets.searchsorted(offset, "right")
        return self.outcomes[first:] if self.outcomes else None

    def expire(self, reported: Position) -> Expiry:
        """The next expired labels that never met an event, but for those before `reported`."""
        cut = self._timeline.cut.offset
        rows = np.empty(0, _WAITING)
        if self._cursor < self._waiting.end and self._expired_offset < cut:
            data = self._waiting.read(self._cursor, _MOST_EXPIRED * _WAITING.itemsize)
            rows = np.frombuffer(data, _WAITING)
            rows = rows[rows["offset"] < cut]
            rows = rows[: 1 + rows["size"].cumsum().searchsorted(MOST_BYTES)]
        if not len(rows):
            return Expiry(Items.read(Pieces.empty(0)), (cut, 0), self._cursor)
        while True:
            places = zip(rows["offset"].tolist(), rows["item"].tolist(), strict=True)
            fresh = rows[[place >= reported for place in places]]
            labels = self._load(fresh["address"], fresh["size"])
            events = _by_address(self._events.find(distinct(labels.keys()), MOST_PER_ID))
            if len(rows) == 1 or events[SIZE].sum() <= MOST_BYTES:
                break
            rows = rows[: len(rows) // 2]
        objects = self._load(events[ADDRESS], events[SIZE]).objects(events[ADDRESS])
        by_id = histories(objects, self._timeline.overlapped)
        met = [by_id[label.id].event_for(label) for label in labels.objects(fresh["address"])]
        unmatched = labels[np.array([event is None for event in met], np.bool_)]
        position = int(rows["offset"][-1]), int(rows["item"][-1]) + 1
        return Expiry(unmatched, position, self._cursor + rows.nbytes)

    def settle(self, expiry: Expiry) -> int:
        """Call after the commit. Returns the offset before which no rebuild needs anything."""
        self.outcomes = None
        self._cursor, self._expired_offset = expiry.cursor, expiry.position[0]
        needed = self._timeline.forget(self._expired_offset)
        self._waiting.drop_before(self._cursor)
        for store in (self._spool, self._events, self._labels):
            store.drop_before(needed.address)
        return needed.offset

    def close(self) -> None:
        for store in (self._spool, self._waiting, self._events, self._labels):
            store.close()

    def _look_up(self, batch: _Batch) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose id has any label, and the entries of the earlier items with those ids."""
        keys = batch.entries[KEY]
        labels = self._labels.find(distinct(keys), MOST_PER_ID)
        labelled = distinct(np.concatenate([keys[batch.is_label], labels[KEY]]))
        events = self._events.find(labelled, MOST_PER_ID)
        related = batch.is_label.copy()
        if len(labelled):
            others = keys[~related]
            related[~related] = labelled[labelled.searchsorted(others, "right") - 1] == others
        return np.flatnonzero(related), _by_address(np.concatenate([events, labels], axis=1))

    def _store(self, batch: _Batch) -> None:
        self._spool.append(batch.data)
        self._events.add(batch.entries.compress(~batch.is_label, axis=1))
        self._labels.add(batch.entries.compress(batch.is_label, axis=1))
        addresses = batch.edges[batch.firsts[:-1]].tolist()
        for (offset, record, _), address in zip(batch.records, addresses, strict=True):
            self._timeline.note(record, Point(offset, address))

    def _match(self, batch: _Batch, rows: np.ndarray, earlier: np.ndarray) -> None:
        if not len(rows):
            return
        entries = np.concatenate([earlier, batch.entries.take(rows, axis=1)], axis=1)
        loaded = self._spool.read_many(earlier[ADDRESS], earlier[SIZE])
        items = Items.read(loaded + batch.items.encoded[rows])
        related = Related(items, entries[KEY], entries[ADDRESS], first_new=len(loaded))
        self.outcomes, waiting = match(related, self._timeline)
        self._outcome_offsets = batch.offsets[batch.edges.searchsorted(self.outcomes.addresses)]
        columns = batch.offsets, batch.numbers, batch.entries[ADDRESS], batch.entries[SIZE]
        table = np.column_stack([column[rows[waiting - len(loaded)]] for column in columns])
        self._waiting.append(table.astype(np.int64).tobytes())

    def _load(self, addresses: np.ndarray, sizes: np.ndarray) -> Items:
        return Items.read(self._spool.read_many(addresses, sizes))


def _by_address(entries: np.ndarray) -> np.ndarray:
    return entries.take(entries[ADDRESS].argsort(), axis=1)
