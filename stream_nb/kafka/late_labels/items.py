"""Events and labels as bytes, which are the same in the pending topic and in the spool.

An item is a head of fixed size and then five parts, so a whole batch is read column by column.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from stream_nb.kafka.late_labels.pieces import Pieces, Rows, compiled
from stream_nb.model.events import as_list
from stream_nb.model.kernel.compiled import signed
from stream_nb.model.limits import MAX_LABEL_CHARS

# The kinds: an event from the input, an event that came with its label, and a label.
PREDICTED, BROUGHT, LABEL = range(3)
# The parts:     of an event                            of a label
ID = 0
NAME = 1  #      the likeliest class, as published      its class
BODY = 2  #      packed, as the journal takes it        its message, for a dead letter
DETAILS = 3  #   its odds: see scoring.py               `LABEL_DETAILS`
INLINE = 4  #    what it was learned as on the way in   nothing
_PARTS = 5

_HEAD = np.dtype([("sizes", "<u4", _PARTS), ("timestamp", "<i8"), ("kind", "u1")])
_HEAD_SIZE = _HEAD.itemsize
LABEL_DETAILS = np.dtype([("window", "<u8"), ("partition", "<i4"), ("offset", "<i8")])
_MOST_NAME_BYTES = 4 * MAX_LABEL_CHARS
_KEY_SEED = secrets.randbits(62)  # so that no sender can crowd one block of an index


class Event(msgspec.Struct, gc=False):
    id: bytes
    timestamp: int
    packed: bytes
    is_predicted: bool
    inline_label: str  # empty if it had none
    address: int  # in the spool


class Label(msgspec.Struct, gc=False):
    id: bytes
    timestamp: int
    name: str
    window: int
    partition: int
    offset: int
    address: int


Item = Event | Label


def encode(kind: int, timestamps: np.ndarray, parts: Sequence[Pieces]) -> Pieces:
    """One item for each timestamp. Parts that are left off the end are empty."""
    heads = np.zeros(len(timestamps), _HEAD)
    heads["kind"], heads["timestamp"] = kind, timestamps
    for number, part in enumerate(parts):
        heads["sizes"][:, number] = part.sizes
    return Pieces.side_by_side([Pieces.of_table(heads), *parts])


@compiled
def _measure(data: np.ndarray, sizes: np.ndarray) -> int:
    start = count = 0
    while start + _HEAD_SIZE <= len(data) and data[start + _HEAD_SIZE - 1] <= LABEL:
        size = _HEAD_SIZE
        for at in range(4 * _PARTS):
            size += signed(data[start + at]) << 8 * (at % 4)
        sizes[count] = size
        start, count = start + size, count + 1
    return count if start == len(data) else -1


def measure(data: bytes) -> np.ndarray:
    """The size of each item. Raises ValueError unless the bytes are sound items."""
    sizes = np.empty(len(data) // _HEAD_SIZE, np.int64)
    count = _measure.call(np.frombuffer(data, np.uint8), sizes)
    if count < 0:
        raise ValueError("these are not items")
    _check(Items.read(Pieces.cut(data, sizes[:count])))
    return sizes[:count].copy()


def _check(items: "Items") -> None:
    """One bad item would spoil the journal entry that it shares with other records' items."""
    is_label = items.kinds == LABEL
    names, details = (items.part(number)[is_label] for number in (NAME, DETAILS))
    is_named = (names.sizes > 0) & (names.sizes <= _MOST_NAME_BYTES)
    if not (is_named & (details.sizes == LABEL_DETAILS.itemsize)).all():
        raise ValueError("a label lacks its class or its details")
    names.joined().decode()
    events = items.part(BODY)[~is_label]
    as_list(events.joined(), len(events))


@dataclass(frozen=True, slots=True)
class Items:
    encoded: Pieces
    heads: np.ndarray

    @classmethod
    def read(cls, encoded: Pieces) -> "Items":
        return cls(encoded, encoded.table(_HEAD))

    def __len__(self) -> int:
        return len(self.heads)

    def __getitem__(self, rows: Rows) -> "Items":
        return Items.read(self.encoded[rows])

    @property
    def kinds(self) -> np.ndarray:
        return self.heads["kind"]

    @property
    def timestamps(self) -> np.ndarray:
        return self.heads["timestamp"]

    def part(self, number: int) -> Pieces:
        sizes = self.heads["sizes"].T
        starts = sum(sizes[:number], self.encoded.starts + _HEAD_SIZE)
        return Pieces(self.encoded.data, starts, sizes[number])

    def keys(self) -> np.ndarray:
        """A hash of each id. It holds for this process only, as an index does."""
        return self.part(ID).hashes(_KEY_SEED)

    def objects(self, addresses: np.ndarray) -> list:
        """An `Event` or a `Label` for each, to apply the rules one by one."""
        objects, is_label = np.empty(len(self), object), self.kinds == LABEL
        for rows, make in ((is_label, Items._labels), (~is_label, Items._events)):
            if rows.any():
                objects[rows] = np.fromiter(make(self[rows], addresses[rows].tolist()), object)
        return objects.tolist()

    def _events(self, addresses: list[int]) -> "map[Event]":
        ids, packed = self.part(ID).strings(), self.part(BODY).strings()
        is_predicted, inline = (self.kinds == PREDICTED).tolist(), self.part(INLINE).texts()
        return map(Event, ids, self.timestamps.tolist(), packed, is_predicted, inline, addresses)

    def _labels(self, addresses: list[int]) -> "map[Label]":
        ids, names = self.part(ID).strings(), self.part(NAME).texts()
        table = self.part(DETAILS).table(LABEL_DETAILS)
        details = (table[name].tolist() for name in ("window", "partition", "offset"))
        return map(Label, ids, self.timestamps.tolist(), names, *details, addresses)


def warm_up() -> None:
    """Load the compiled code, so that no transaction waits for the compiler."""
    Items.read(Pieces.cut(b"", measure(b""))).keys()
