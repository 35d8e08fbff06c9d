"""From MessagePack events to flat lists of values with dotted paths.

Python hands a whole batch over with one call to msgspec, so no Python code runs for a field.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, uint32, uint64

from stream_nb.model.kernel import layout
from stream_nb.model.kernel.arithmetic import EMPTY_HASH, combine, copy, hash_bytes
from stream_nb.model.kernel.compiled import Entry, inner, signed
from stream_nb.model.kernel.layout import (
    AUTO,
    CATEGORY,
    COUNTS,
    IGNORE,
    NUMBER,
    TEXT,
    Events,
    Record,
)
from stream_nb.model.limits import (
    MAX_DEPTH,
    MAX_EVENT_BYTES,
    MAX_PATH_BYTES,
    MAX_TEXT_BYTES,
    MAX_VALUES,
)

_NIL, _BOOLEAN, _NUMBER, _STRING, _LIST, _MAP, _OPAQUE = range(7)
_BLANK_ENTRY = np.frombuffer(b"\xa0\xc0", np.uint8)  # an empty key and a nil
_DOT, _STAR, _QUESTION_MARK = b".*?"
_TRUE, _FALSE = np.frombuffer(b"true", np.uint8), np.frombuffer(b"false", np.uint8)
_MAX_COUNT = 1e15  # sums of such counts stay finite
OUT_OF_ROOM = -1
SOME_PENDING, SOME_REFUSED = 1, 2
Bytes = Any  # `bytes`, which compiled code indexes and slices as an array

RULE = np.dtype([("start", "<i8"), ("stop", "<i8"), ("kind", "<i8")])
NESTING = np.dtype(
    [(name, "<i8") for name in ("left", "is_map", "path_size", "item_kept_at", "values_before")]
)
PROGRESS = np.dtype([(name, "<i8") for name in ("values", "text", "kept", "copied", "flags")])


class Walk(NamedTuple):
    """The field rules, and where the walk has got to."""

    rules: np.ndarray  # RULE, most specific first
    patterns: np.ndarray
    nesting: np.ndarray  # NESTING
    path: np.ndarray
    progress: np.ndarray  # PROGRESS, one
    threshold: float  # a count above it is 1 and any other is 0; NaN leaves counts as they are
    kept: np.ndarray  # the events without their ignored values; empty when not wanted


@inner
def _big_endian(data: Bytes, at: int, size: int) -> uint64:
    number = uint64(0)
    for i in range(size):
        number = number << uint64(8) | uint64(data[at + i])
    return number


@inner
def _read(data: Bytes, at: int) -> tuple[int, int, int, float]:
    """One item's type, where its content starts, its size and its numeric value."""
    tag = signed(data[at])
    at += 1
    if 0xA0 <= tag <= 0xBF:
        return _STRING, at, tag & 0x1F, 0.0
    if tag <= 0x7F or tag >= 0xE0:
        return _NUMBER, at, 0, float(tag if tag <= 0x7F else tag - 0x100)
    if tag <= 0x9F:
        return (_MAP if tag <= 0x8F else _LIST), at, tag & 0x0F, 0.0
    if tag == 0xCB:
        return _NUMBER, at, 8, uint64(_big_endian(data, at, 8)).view(float64)
    if tag == 0xCA:
        return _NUMBER, at, 4, float(uint32(_big_endian(data, at, 4)).view(float32))
    if 0xCC <= tag <= 0xD3:
        size = 1 << (tag & 3)
        bits, unused = _big_endian(data, at, size), 64 - 8 * size
        return _NUMBER, at, size, float(bits if tag <= 0xCF else signed(bits) << unused >> unused)
    if tag <= 0xC3:
        return (_BOOLEAN if tag >= 0xC2 else _NIL), at, 0, float(tag & 1)
    if 0xD4 <= tag <= 0xD8:
        return _OPAQUE, at, 1 + (1 << (tag - 0xD4)), 0.0
    if tag >= 0xDC:
        width = 2 << (tag & 1)
        return (
            (_MAP if tag >= 0xDE else _LIST),
            at + width,
            signed(_big_endian(data, at, width)),
            0.0,
        )
    if tag >= 0xD9:
        width = 1 << (tag - 0xD9)
        return _STRING, at + width, signed(_big_endian(data, at, width)), 0.0
    width = 1 << (tag - 0xC4) % 3
    return _OPAQUE, at + width, signed(_big_endian(data, at, width)) + (tag >= 0xC7), 0.0


@inner
def _skip(data: Bytes, at: int) -> int:
    """Where the item at `at` ends, with all that it holds."""
    left = 1
    while left:
        item, at, size, _ = _read(data, at)
        left += (2 * size if item == _MAP else size if item == _LIST else 0) - 1
        at += 0 if item in (_MAP, _LIST) else size
    return at


@inner
def _matches(pattern: np.ndarray, path: np.ndarray) -> bool:
    """Whether a glob matches the path, or an object that holds it."""
    p = at = 0
    star = retry = -1
    while at < len(path):
        if p == len(pattern) and path[at] == _DOT:
            return True
        if p < len(pattern) and pattern[p] == _STAR:
            star, retry = p, at
            p += 1
        elif p < len(pattern) and pattern[p] == path[at]:
            p += 1
            at += 1
        elif p < len(pattern) and pattern[p] == _QUESTION_MARK:
            p += 1
            at += 1
            while at < len(path) and path[at] >> 6 == 0b10:  # the rest of a UTF-8 character
                at += 1
        elif star >= 0:
            retry += 1
            p, at = star + 1, retry
        else:
            return False
    while p < len(pattern) and pattern[p] == _STAR:
        p += 1
    return p == len(pattern)


@inner
def _declared_kind(walk: Walk, path_size: int) -> int:
    for i in range(len(walk.rules)):
        rule = walk.rules[i]
        if _matches(walk.patterns[rule.start : rule.stop], walk.path[:path_size]):
            return rule.kind
    return AUTO


@inner
def _keep_until(data: Bytes, walk: Walk, stop: int) -> None:
    progress = walk.progress[0]
    progress.kept = copy(data[progress.copied : stop], walk.kept, progress.kept)
    progress.copied = stop


@inner
def _start_item(data: Bytes, walk: Walk, holder: Record, at: int) -> None:
    _keep_until(data, walk, at)
    holder.item_kept_at, holder.values_before = walk.progress[0].kept, walk.progress[0].values


@inner
def _end_item(walk: Walk, holder: Record, at: int) -> None:
    """Replace an item that gave no value, key and all, with a blank that keeps the count right."""
    progress = walk.progress[0]
    if progress.values == holder.values_before:
        blank = _BLANK_ENTRY[0 if holder.is_map else 1 :]
        progress.kept, progress.copied = copy(blank, walk.kept, holder.item_kept_at), at


@inner
def _lower_ascii(text: np.ndarray) -> bool:
    """Lower the case in place, and say whether the text is all ASCII."""
    bits = np.uint8(0)
    for i in range(len(text)):
        byte = text[i]
        bits |= byte
        text[i] = byte | 0x20 if 0x41 <= byte <= 0x5A else byte
    return signed(bits) < 0x80


@inner
def _fill(value: Record, item: int, content: Bytes, text: np.ndarray) -> None:
    """Settle how a value is read, given its declared kind and what the event really holds."""
    if item == _BOOLEAN and value.kind != NUMBER:
        value.kind = CATEGORY
        value.stop = copy(_TRUE if value.number else _FALSE, text, value.start)
    elif item == _STRING:
        value.stop = copy(content, text, value.start)
        if value.kind == NUMBER:
            value.pending = layout.NUMERAL
        elif value.kind != CATEGORY and not _lower_ascii(text[value.start : value.stop]):
            value.pending = layout.FOREIGN
    elif value.kind in (TEXT, CATEGORY):
        value.pending = layout.UNSPELLED
    else:
        value.kind = NUMBER


@inner
def _add_value(
    events: Events, walk: Walk, kind: int, item: int, content: Bytes, number: float,
    parent_size: int, path_size: int,
) -> int:  # fmt: skip
    """Add one string, number or boolean, and return a fault or 0."""
    progress = walk.progress[0]
    content = content[:MAX_TEXT_BYTES]
    room = len(events.text) - progress.text
    if progress.values == len(events.values) or room < path_size + len(content) + len(_FALSE):
        return OUT_OF_ROOM
    value = events.values[progress.values]
    value.kind, value.pending, value.number = kind, 0, number + 0.0  # -0.0 is 0.0
    value.name_at, value.name_size = progress.text, path_size
    value.start = value.stop = copy(walk.path[:path_size], events.text, progress.text)
    if kind != COUNTS:
        _fill(value, item, content, events.text)
    elif item == _STRING:
        value.number, value.stop = 1.0, copy(content, events.text, value.start)
    else:  # the key is what was counted, and its object is the field
        if not math.isnan(walk.threshold):
            value.number = 1.0 if number > walk.threshold else 0.0
        if not 0 <= value.number <= _MAX_COUNT:
            return layout.BAD_COUNT
        value.name_size = parent_size
        value.start = value.name_at + min(path_size, parent_size + (parent_size > 0))
    value.field_key = combine(hash_bytes(EMPTY_HASH, walk.path[: value.name_size]), 0)
    progress.text = value.stop
    progress.values += 1
    progress.flags |= SOME_PENDING if value.pending else 0
    return 0


@inner
def _walk_event(data: Bytes, at: int, events: Events, walk: Walk) -> tuple[int, int]:
    """Add the values of the event at `at`. Returns where it ends, and a fault or 0."""
    start, depth, items = at, 0, 0
    parent_size = path_size = 0
    while True:
        item, at, size, number = _read(data, at)
        if depth == 0 and item != _MAP:
            return at, layout.NOT_AN_OBJECT
        if item in (_MAP, _LIST):
            if depth == MAX_DEPTH:
                return at, layout.TOO_DEEP
            opened = walk.nesting[depth]
            opened.left, opened.is_map, opened.path_size = size, item == _MAP, path_size
            depth += 1
        else:
            content = data[at : at + size]
            at += size
            kind = _declared_kind(walk, path_size)
            is_empty = size == 0 if item == _STRING else item == _NIL or not math.isfinite(number)
            if kind != IGNORE and not is_empty and item != _OPAQUE:
                fault = _add_value(
                    events, walk, kind, item, content, number, parent_size, path_size
                )
                if fault:
                    return at, fault
            if len(walk.kept):
                _end_item(walk, walk.nesting[depth - 1], at)
        while depth and walk.nesting[depth - 1].left == 0:
            depth -= 1
            if depth and len(walk.kept):
                _end_item(walk, walk.nesting[depth - 1], at)
        if at - start > MAX_EVENT_BYTES:
            return at, layout.TOO_BIG
        if depth == 0:
            return at, 0
        items += 1
        if items > MAX_VALUES:
            return at, layout.TOO_MANY_VALUES
        holder = walk.nesting[depth - 1]
        holder.left -= 1
        if len(walk.kept):
            _start_item(data, walk, holder, at)
        parent_size = path_size = holder.path_size
        if holder.is_map:
            item, at, size, _ = _read(data, at)
            if item != _STRING:
                return at, layout.ODD_KEY
            if path_size + (depth > 1) + size > MAX_PATH_BYTES:
                return at, layout.PATH_TOO_LONG
            walk.path[path_size] = _DOT
            path_size = copy(data[at : at + size], walk.path, path_size + (depth > 1))
            at += size


@inner
def _sort_by_field(values: np.ndarray, spare: np.ndarray) -> None:
    """Shell sort. It brings a field's values together and makes the order of keys irrelevant."""
    gap = 1
    while gap < len(values) // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, len(values)):
            spare[0] = values[i]
            rank = (values[i].field_key, values[i].name_at)
            at = i
            while at >= gap and (values[at - gap].field_key, values[at - gap].name_at) > rank:
                values[at] = values[at - gap]
                at -= gap
            values[at] = spare[0]
        gap //= 3


@Entry
def unpack(data: Bytes, at: int, events: Events, walk: Walk) -> int:
    """Fill `events` from the maps that start at `at`. Returns OUT_OF_ROOM, or the flags above."""
    progress = walk.progress[0]
    progress.values = progress.text = progress.kept = progress.flags = 0
    progress.copied = at
    for r in range(len(events.rows)):
        row = events.rows[r]
        row.first_value = progress.values
        stop, row.fault = _walk_event(data, at, events, walk)
        if row.fault == OUT_OF_ROOM or progress.values == len(events.values):
            return OUT_OF_ROOM
        if row.fault:
            stop = _skip(data, at)
            progress.values = row.first_value
            progress.flags |= SOME_REFUSED
        row.stop_value = progress.values
        _sort_by_field(events.values[row.first_value : row.stop_value], events.values[-1:])
        at = row.packed_stop = stop
        if len(walk.kept):
            _keep_until(data, walk, at)
            row.packed_stop = progress.kept
    return progress.flags
