"""Reading MessagePack that msgspec wrote or checked. Nothing here checks it again."""

from typing import Any

from numpy import float32, float64, uint32, uint64

from stream_nb.model.kernel.compiled import inner, signed

NIL, BOOLEAN, NUMBER, STRING, LIST, MAP, OPAQUE = range(7)
Bytes = Any  # `bytes`, which compiled code indexes and slices as an array


@inner
def _big_endian(data: Bytes, at: int, size: int) -> uint64:
    number = uint64(0)
    for i in range(size):
        number = number << uint64(8) | uint64(data[at + i])
    return number


@inner
def read(data: Bytes, at: int) -> tuple[int, int, int, float]:
    """One item's type, where its content starts, its size and its numeric value."""
    tag = signed(data[at])
    at += 1
    if 0xA0 <= tag <= 0xBF:
        return STRING, at, tag & 0x1F, 0.0
    if tag <= 0x7F or tag >= 0xE0:
        return NUMBER, at, 0, float(tag if tag <= 0x7F else tag - 0x100)
    if tag <= 0x9F:
        return (MAP if tag <= 0x8F else LIST), at, tag & 0x0F, 0.0
    if tag == 0xCB:
        return NUMBER, at, 8, uint64(_big_endian(data, at, 8)).view(float64)
    if tag == 0xCA:
        return NUMBER, at, 4, float(uint32(_big_endian(data, at, 4)).view(float32))
    if 0xCC <= tag <= 0xD3:
        size = 1 << (tag & 3)
        bits, unused = _big_endian(data, at, size), 64 - 8 * size
        return NUMBER, at, size, float(bits if tag <= 0xCF else signed(bits) << unused >> unused)
    if tag <= 0xC3:
        return (BOOLEAN if tag >= 0xC2 else NIL), at, 0, float(tag & 1)
    if 0xD4 <= tag <= 0xD8:
        return OPAQUE, at, 1 + (1 << (tag - 0xD4)), 0.0
    if tag >= 0xDC:
        width = 2 << (tag & 1)
        return (
            (MAP if tag >= 0xDE else LIST),
            at + width,
            signed(_big_endian(data, at, width)),
            0.0,
        )
    if tag >= 0xD9:
        width = 1 << (tag - 0xD9)
        return STRING, at + width, signed(_big_endian(data, at, width)), 0.0
    width = 1 << (tag - 0xC4) % 3
    return OPAQUE, at + width, signed(_big_endian(data, at, width)) + (tag >= 0xC7), 0.0


@inner
def skip(data: Bytes, at: int) -> int:
    """Where the item at `at` ends, with all that it holds."""
    left = 1
    while left:
        item, at, size, _ = read(data, at)
        left += (2 * size if item == MAP else size if item == LIST else 0) - 1
        at += 0 if item in (MAP, LIST) else size
    return at
