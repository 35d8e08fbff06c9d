"""Many byte strings in one buffer. A Python object for each would cost more than the join does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
from numpy.typing import DTypeLike

from stream_nb.model.kernel.compiled import Entry

Rows = np.ndarray | slice  # positions, a mask or a range

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_HALF = np.uint64(32)

# These calls are brief: giving up the GIL would cost more than it saves.
compiled = partial(Entry, nogil=False)


@compiled
def _copy(
    data: np.ndarray, starts: np.ndarray, sizes: np.ndarray, target: np.ndarray, places: np.ndarray
) -> None:
    for row in range(len(starts)):
        piece = data[starts[row] : starts[row] + sizes[row]]
        room = target[places[row] : places[row] + sizes[row]]
        for at in range(min(len(piece), len(room))):
            room[at] = piece[at]


@compiled
def _hash(
    data: np.ndarray, starts: np.ndarray, sizes: np.ndarray, seed: int, hashes: np.ndarray
) -> None:
    for row in range(len(starts)):
        state = np.uint64(seed + sizes[row]) * _MULTIPLIER
        for byte in data[starts[row] : starts[row] + sizes[row]]:
            state = (state ^ np.uint64(byte)) * _MULTIPLIER
            state ^= state >> _HALF
        hashes[row] = state * _MULTIPLIER


@dataclass(frozen=True, slots=True)
class Pieces:
    """Piece i is `sizes[i]` bytes of `data` from `starts[i]`. Both are int64.

    >>> names = Pieces.of_texts(["spam", "ham", "süß"])
    >>> names[np.array([2, 0, 0])].texts(), names[:2].joined()
    (['süß', 'spam', 'spam'], b'spamham')
    """

    data: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def cut(cls, data: bytes | np.ndarray, sizes: np.ndarray) -> "Pieces":
        """Pieces that follow one another."""
        return cls(np.frombuffer(data, np.uint8), sizes.cumsum() - sizes, sizes)

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> "Pieces":
        return cls.cut(b"".join(strings), _lengths(strings))

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> "Pieces":
        whole = "".join(texts)
        if whole.isascii():
            return cls.cut(whole.encode(), _lengths(texts))
        return cls.of(list(map(str.encode, texts)))

    @classmethod
    def of_table(cls, table: np.ndarray) -> "Pieces":
        """The bytes of each row."""
        return cls.cut(table.tobytes(), np.full(len(table), table[:1].nbytes))

    @classmethod
    def empty(cls, rows: int) -> "Pieces":
        return cls.cut(b"", np.zeros(rows, np.int64))

    @classmethod
    def side_by_side(cls, columns: Sequence["Pieces"]) -> "Pieces":
        """Piece i is the i-th of each column, joined."""
        sizes = np.sum([column.sizes for column in columns], axis=0)
        rows = cls.cut(np.empty(sizes.sum(), np.uint8), sizes)
        places = rows.starts
        for column in columns:
            column._copy_to(rows.data, places)
            places = places + column.sizes
        return rows

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Rows) -> "Pieces":
        return Pieces(self.data, self.starts[rows], self.sizes[rows])

    def __add__(self, other: "Pieces") -> "Pieces":
        if not len(self):
            return other
        return Pieces(
            np.concatenate([self.data, other.data]),
            np.concatenate([self.starts, other.starts + len(self.data)]),
            np.concatenate([self.sizes, other.sizes]),
        )

    def joined(self) -> bytes:
        return Pieces.side_by_side([self]).data.tobytes()

    def strings(self) -> list[bytes]:
        whole, stops = self.joined(), self.sizes.cumsum().tolist()
        return list(map(whole.__getitem__, map(slice, [0, *stops], stops)))

    def texts(self) -> list[str]:
        """Quick where few are distinct, as with classes: each of those is decoded once."""
        for seed in count():
            hashes = self.hashes(seed)
            known = distinct(hashes)
            codes, examples = known.searchsorted(hashes), np.empty(len(known), np.int64)
            examples[codes] = np.arange(len(self))
            if self.equals(self[examples[codes]]):  # or else two have one hash
                break
        texts = [each.decode(errors="replace") for each in self[examples].strings()]
        return np.array(texts, object)[codes].tolist()

    def table(self, row: DTypeLike) -> np.ndarray:
        """Each piece as one row, cut to its size or filled up with zeros."""
        table, width = np.zeros(len(self), row), np.dtype(row).itemsize
        fitting = Pieces(self.data, self.starts, np.minimum(self.sizes, width))
        fitting._copy_to(table.reshape(-1).view(np.uint8), np.arange(len(self)) * width)
        return table

    def hashes(self, seed: int) -> np.ndarray:
        """Spread evenly over int64. They choose an id's partition, so they may never change."""
        hashes = np.empty(len(self), np.uint64)
        _hash.call(self.data, self.starts, self.sizes, seed, hashes)
        return hashes.view(np.int64)

    def equals(self, other: "Pieces") -> bool:
        return np.array_equal(self.sizes, other.sizes) and self.joined() == other.joined()

    def __post_init__(self) -> None:
        """Compiled code takes the arrays' layout on trust."""
        for name in ("starts", "sizes"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), np.int64))

    def _copy_to(self, target: np.ndarray, places: np.ndarray) -> None:
        _copy.call(self.data, self.starts, self.sizes, target, places)


def distinct(keys: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes before it sorts and is many times slower."""
    keys = np.sort(keys)
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])


def _lengths(strings: Sequence[bytes] | Sequence[str]) -> np.ndarray:
    return np.fromiter(map(len, strings), np.int64, len(strings))
