"""Joining pieces of text by number, which is how JSON is written without a Python object a row."""

import numpy as np
from numpy import uint64

from stream_nb.model.kernel.arithmetic import append
from stream_nb.model.kernel.compiled import Entry, inner, signed
from stream_nb.model.kernel.intrinsics import LINE_BYTES, lowest_bit, within
from stream_nb.model.kernel.messagepack import Bytes

_NEWLINE, _ZERO = b"\n0"
_MOST_DIGITS = 19
_TEN = uint64(10)


@inner
def _find_starts(text: Bytes, starts: np.ndarray) -> int:
    starts[0], count = 0, 1
    for at in range(0, len(text) - LINE_BYTES, LINE_BYTES):
        newlines = within(text, at, _NEWLINE, _NEWLINE)
        while newlines and count < len(starts):
            starts[uint64(count)] = at + lowest_bit(newlines) + 1
            count += 1
            newlines &= newlines - uint64(1)
    return count - 1


@inner
def _write_number(number: uint64, out: np.ndarray, at: int) -> int:
    stop, power = at + 1, _TEN
    while power <= number:
        stop, power = stop + 1, power * _TEN
    for place in range(stop - 1, at - 1, -1):
        out[uint64(place)] = _ZERO + signed(number % _TEN)
        number //= _TEN
    return stop


def _measure(text: Bytes, starts: np.ndarray, picks: np.ndarray) -> int:
    """Fill `starts`, and return a size that is enough, or -1 if a piece is missing."""
    count, size = _find_starts(text, starts), picks.shape[1]
    for pick in picks.flat:
        if pick >= count:
            return -1
        size += _MOST_DIGITS if pick < 0 else starts[uint64(pick + 1)] - starts[uint64(pick)]
    return size


def _splice(text: Bytes, starts: np.ndarray, picks: np.ndarray, out: np.ndarray) -> int:
    """Returns the size."""
    at = 0
    for row in range(picks.shape[1]):
        first = at
        for column in range(len(picks)):
            pick = picks[column, row]
            if pick < 0:
                at = _write_number(uint64(~pick), out, at)
            else:
                at = append(text, starts[uint64(pick)], starts[uint64(pick + 1)] - 1, out, at)
        out[at] = _NEWLINE
        at += at > first
    return at


# Taking the GIL back would cost more than these do.
_measuring, _splicing = Entry(_measure, nogil=False), Entry(_splice, nogil=False)


def splice(pieces: list[bytes], count: int, picks: np.ndarray) -> bytes:
    r"""A line for each column of `picks`, unless it would be empty.

    `pieces` hold `count` lines in all. A pick is the number of one, or `~n` for the digits of n.

    >>> splice([b"a\nb\n", b"=\n"], 3, np.array([[1, 0], [2, 2], [~7, ~10]]))
    b'b=7\na=10\n'
    """
    text, starts = b"".join([*pieces, bytes(LINE_BYTES)]), np.zeros(count + 1, np.int64)
    out = np.empty(_measuring.call(text, starts, picks), np.uint8)
    return out[: _splicing.call(text, starts, picks, out)].tobytes()
