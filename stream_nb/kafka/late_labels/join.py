"""Joins the events and labels of one pending partition. Nothing here talks to Kafka."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from stream_nb.kafka.batches.input_batch import pick
from stream_nb.kafka.journal.entries import Position
from stream_nb.kafka.late_labels import pending
from stream_nb.kafka.late_labels.index import ADDRESS, KEY, SIZE, Index
from stream_nb.kafka.late_labels.matching import MOST_PER_ID, History, Outcome, plain_matches
from stream_nb.kafka.late_labels.pending import Arrivals, Item, Label, Record
from stream_nb.kafka.late_labels.spool import Spool
from stream_nb.kafka.late_labels.timeline import Point, Timeline

MOST_BYTES = (
    32 << 20
)  # read from the spool for one transaction; a short label can name a long event
_MOST_REPEATS = 10_000  # items of much-used ids for one transaction: each costs many plain ones
_MOST_EXPIRED = 5000  # labels looked at for one transaction
# A label that found no event when it came: its place in the topic, and in the spool.
_WAITING = np.dtype([(name, np.int64) for name in ("offset", "item", "address", "size")])
_id, _address = attrgetter("id"), attrgetter("address")


class _Received(NamedTuple):
    offset: int
    record: Record
    items: list[Item]


class _Batch:
    """The items of some records, in columns, with the addresses that they are about to get."""

    def __init__(self, records: Sequence[_Received], address: int) -> None:
        self.records = records
        self.items: list[Item] = []
        self.encoded: list[bytes] = []
        for _, record, items in records:
            self.items += items
            self.encoded += record.items if isinstance(record, Arrivals) else ()
        counts = [len(each.items) for each in records]
        self.firsts = np.cumsum([0, *counts])  # each record's first row
        sizes = np.fromiter(map(len, self.encoded), np.int64, len(self.items))
        self.edges = np.concatenate([[0], sizes.cumsum()]) + address
        self.entries = np.stack([_keys(self.items), self.edges[:-1], sizes])
        self.is_label = np.array([type(item) is Label for item in self.items], np.bool_)
        self.offsets = np.repeat([each.offset for each in records], counts)
        self.numbers = np.arange(len(sizes)) - np.repeat(self.firsts[:-1], counts)


class Expiry(NamedTuple):
    unmatched: list[Label]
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
        self.outcomes: list[Outcome] = []
        self._outcome_offsets: list[int] = []  # of the records that brought them about

    @property
    def has_backlog(self) -> bool:
        return bool(self.outcomes) or self._expired_offset < self._timeline.cut.offset

    def take(self, offsets: Sequence[int], values: Sequence[bytes | None]) -> int:
        """Returns how many items these records held. It may stop early: see `position`."""
        decoded = zip(offsets, map(pending.decode, values), strict=True)
        records = [_Received(offset, *found) for offset, found in decoded if found]
        end, count = offsets[-1] + 1, 0
        while records:
            batch = _Batch(records, self._spool.end)
            rows, earlier = self._look_up(batch)
            repeats = len(rows) - 2 * len(_distinct(batch.entries[KEY, rows]))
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

    def outcomes_after(self, offset: int) -> list[Outcome]:
        return self.outcomes[bisect_right(self._outcome_offsets, offset) :]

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
            return Expiry([], (cut, 0), self._cursor)
        while True:
            places = zip(rows["offset"].tolist(), rows["item"].tolist(), strict=True)
            fresh = rows[[place >= reported for place in places]]
            labels = self._load_placed(fresh["address"], fresh["size"])
            events = _by_address(self._events.find(_distinct(_keys(labels)), MOST_PER_ID))
            if len(rows) == 1 or events[SIZE].sum() <= MOST_BYTES:
                break
            rows = rows[: len(rows) // 2]
        histories = self._histories(self._load_placed(events[ADDRESS], events[SIZE]))
        unmatched = [label for label in labels if not histories[label.id].event_for(label)]
        position = int(rows["offset"][-1]), int(rows["item"][-1]) + 1
        return Expiry(unmatched, position, self._cursor + rows.nbytes)

    def settle(self, expiry: Expiry) -> int:
        """Call after the commit. Returns the offset before which no rebuild needs anything."""
        self.outcomes, self._outcome_offsets = [], []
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
        labels = self._labels.find(_distinct(keys), MOST_PER_ID)
        labelled = _distinct(np.concatenate([keys[batch.is_label], labels[KEY]]))
        events = self._events.find(labelled, MOST_PER_ID)
        related = batch.is_label.copy()
        if len(labelled):
            others = keys[~related]
            related[~related] = labelled[labelled.searchsorted(others, "right") - 1] == others
        return np.flatnonzero(related), _by_address(np.concatenate([events, labels], axis=1))

    def _store(self, batch: _Batch) -> None:
        self._spool.append(b"".join(batch.encoded))
        self._events.add(batch.entries[:, ~batch.is_label])
        self._labels.add(batch.entries[:, batch.is_label])
        addresses = batch.edges[batch.firsts[:-1]].tolist()
        for (offset, record, _), address in zip(batch.records, addresses, strict=True):
            self._timeline.note(record, Point(offset, address))

    def _match(self, batch: _Batch, rows: np.ndarray, earlier: np.ndarray) -> None:
        entries = np.concatenate([earlier, batch.entries[:, rows]], axis=1)
        items = self._load(earlier[ADDRESS], earlier[SIZE]) + pick(batch.items, rows.tolist())
        outcomes, rest = self._match_pairs(entries, items, batch.edges[0])
        histories, waiting = self._histories(()), []
        for place, address in zip(rest.tolist(), entries[ADDRESS, rest].tolist(), strict=True):
            item = items[place]
            item.address = address
            history = histories[item.id]
            if place >= earlier.shape[1]:
                found = history.arrives(item)
                if not found and isinstance(item, Label):
                    waiting.append(rows[place - earlier.shape[1]])
                outcomes += found
            history.remember(item)
        outcomes.sort(key=_address)
        arrivals = np.fromiter(map(_address, outcomes), np.int64, len(outcomes))
        self._outcome_offsets += batch.offsets[batch.edges.searchsorted(arrivals)].tolist()
        self.outcomes += outcomes
        columns = batch.offsets, batch.numbers, batch.entries[ADDRESS], batch.entries[SIZE]
        table = np.column_stack([column[waiting] for column in columns])
        self._waiting.append(table.astype(np.int64).tobytes())

    def _match_pairs(
        self, entries: np.ndarray, items: list, first_new: int
    ) -> tuple[list[Outcome], np.ndarray]:
        """Settle the ids that have one event and one label. Also returns the others' places."""
        order = entries[KEY].argsort()
        keys, addresses = entries[KEY, order], entries[ADDRESS]
        edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
        starts = edges[:-1][np.diff(edges) == 2]
        pairs = np.sort([order[starts], order[starts + 1]], axis=0)
        pairs = pairs[:, pairs[1].argsort()]
        is_label = np.array([type(item) is Label for item in items], np.bool_)[pairs]
        is_live = addresses[pairs[0]] >= self._timeline.cut.address
        is_plain = (is_label[0] != is_label[1]) & is_live & (addresses[pairs[1]] >= first_new)
        pairs, label_came_first = pairs[:, is_plain], is_label[0, is_plain]
        sides = np.where(label_came_first, pairs[::-1], pairs).tolist()
        events, labels = (list(map(items.__getitem__, side)) for side in sides)
        found = plain_matches(events, labels, addresses[pairs[1]].tolist())
        is_open = np.ones(len(items), np.bool_)
        is_open[pairs[:, np.fromiter(map(bool, found), np.bool_, len(found))]] = False
        return list(filter(None, found)), np.flatnonzero(is_open)

    def _histories(self, items: Iterable[Item]) -> dict[str, History]:
        """By the id itself, so two ids with one hash do no harm."""
        histories: dict[str, History] = defaultdict(partial(History, self._timeline.overlapped))
        for item in items:
            histories[item.id].remember(item)
        return histories

    def _load(self, addresses: np.ndarray, sizes: np.ndarray) -> list:
        return list(map(pending.decode_item, self._spool.read_many(addresses, sizes)))

    def _load_placed(self, addresses: np.ndarray, sizes: np.ndarray) -> list:
        items = self._load(addresses, sizes)
        for item, address in zip(items, addresses.tolist(), strict=True):
            item.address = address
        return items


def _by_address(entries: np.ndarray) -> np.ndarray:
    return entries.take(entries[ADDRESS].argsort(), axis=1)


def _keys(items: Sequence[Item]) -> np.ndarray:
    """Python's own hash: the index does not outlive the process."""
    return np.fromiter(map(hash, map(_id, items)), np.int64, len(items))


def _distinct(keys: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes before it sorts and is many times slower."""
    keys = np.sort(keys)
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
