"""How a feature is written down, so that explanations can show it.

A piece is a span of the batch's text, or a mark with a small number. Marks are bytes that UTF-8
never uses. A feature is one piece, two pieces with `JOIN` between, or `BIN` and a float.
"""

import math
import struct

import numpy as np
from numpy import uint64

from stream_nb.model.kernel.arithmetic import append
from stream_nb.model.kernel.compiled import inner, signed
from stream_nb.model.kernel.layout import MAX_SPELLING, Record

DIGITS, CODE, EDGE, LENGTH, BIN, JOIN = range(0xF8, 0xFE)
LENGTH_STEPS = 4  # bins of a text's length, for each doubling
NO_PIECE = uint64(0)
MAX_PIECE = (MAX_SPELLING - 1) // 2
_MARK_SHIFT, _START_SHIFT, _SIZE_MASK = 40, 8, 0xFF


@inner
def span(start: int, stop: int) -> uint64:
    return uint64(start << _START_SHIFT | min(stop - start, MAX_PIECE))


@inner
def bounds(piece: uint64) -> tuple[int, int]:
    """Where a piece that is a span starts and stops."""
    start = signed(piece) >> _START_SHIFT
    return start, start + (signed(piece) & _SIZE_MASK)


@inner
def mark(sign: int, number: int) -> uint64:
    return uint64(sign << _MARK_SHIFT | min(number, 0x7F))


@inner
def _write_piece(piece: uint64, text: np.ndarray, out: np.ndarray, at: int) -> int:
    sign = signed(piece) >> _MARK_SHIFT
    if sign:
        out[at], out[at + 1] = sign, signed(piece) & _SIZE_MASK
        return at + 2
    start, stop = bounds(piece)
    return append(text, start, stop, out, at)


@inner
def write(found: Record, text: np.ndarray, out: np.ndarray) -> int:
    """Spell a feature at the start of `out`, and return the size."""
    at = _write_piece(found.piece, text, out, 0)
    if signed(found.piece) >> _MARK_SHIFT == BIN:
        for i in range(8):
            out[at + i] = found.second_piece >> uint64(8 * i)
        return at + 8
    if found.second_piece == NO_PIECE:
        return at
    out[at] = JOIN
    return _write_piece(found.second_piece, text, out, at + 1)


def _read_piece(piece: bytes, edge: str) -> str:
    if piece[:1] < bytes([DIGITS]):
        return piece.decode(errors="ignore")  # a long word may be cut inside a character
    sign, number = piece
    if sign == LENGTH:
        return f"<about {round(2 ** ((number + 0.5) / LENGTH_STEPS))} bytes>"
    return {DIGITS: f"<{number} digits>", CODE: f"<code of {number}>", EDGE: edge}[sign]


def _read_bin(bits: int, start: float) -> str:
    if start == 0 or bits == np.finfo(float).nmant:
        return f"{start:.12g}"
    width = math.ldexp(1, math.frexp(start)[1] - 1 - bits)
    low, high = sorted((start, start + math.copysign(width, start)))
    return f"{low:.6g} to {high:.6g}"


def read(spelled: bytes) -> str:
    """A feature's spelling as people read it."""
    if spelled[:1] == bytes([BIN]):
        return _read_bin(*struct.unpack("<xBd", spelled))
    return " ".join(map(_read_piece, spelled.split(bytes([JOIN])), ("<start>", "<end>")))
