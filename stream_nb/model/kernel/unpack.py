"""From MessagePack events to flat lists of values with dotted paths.

Python hands a whole batch over with one call to msgspec, so no Python code runs for a field.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64

from stream_nb.model.kernel import layout, paths
from stream_nb.model.kernel import messagepack as packed
from stream_nb.model.kernel.arithmetic import READ_PAST_END, append, copy, hash_span
from stream_nb.model.kernel.compiled import Entry, inner, signed
from stream_nb.model.kernel.intrinsics import LINE_BYTES, lowest_bit, within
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
from stream_nb.model.kernel.messagepack import Bytes
from stream_nb.model.limits import (
    MAX_DEPTH,
    MAX_EVENT_BYTES,
    MAX_PATH_BYTES,
    MAX_TEXT_BYTES,
    MAX_VALUES,
)

_BLANK_ENTRY = np.frombuffer(b"\xa0\xc0", np.uint8)  # an empty key and a nil
_TRUE, _FALSE = np.frombuffer(b"true", np.uint8), np.frombuffer(b"false", np.uint8)
_MAX_COUNT = 1e15  # sums of such counts stay finite
OUT_OF_ROOM = -1
SOME_PENDING, SOME_REFUSED = 1, 2

RULE = np.dtype([("start", "<i8"), ("stop", "<i8"), ("kind", "<i8")])
NESTING = np.dtype(
    [
        (name, "<i8")
        for name in ("left", "is_map", "path_size", "key_at", "item_kept_at", "values_before")
    ]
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
def _declared_kind(walk: Walk, path_size: int) -> int:
    for i in range(len(walk.rules)):
        rule = walk.rules[i]
        if paths.matches(walk.patterns[rule.start : rule.stop], walk.path[:path_size]):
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
def _lower_ascii(text: np.ndarray, start: int, stop: int) -> bool:
    """Lower the case of a span in place, and say whether it is all ASCII."""
    is_ascii = True
    for at in range(start, stop, LINE_BYTES):
        size = min(stop - at, LINE_BYTES)
        is_ascii &= lowest_bit(within(text, at, 0x80, 0xFF)) >= size
        capitals = within(text, at, 0x41, 0x5A)
        while lowest_bit(capitals) < size:
            text[uint64(at + lowest_bit(capitals))] |= 0x20
            capitals &= capitals - uint64(1)
    return is_ascii


@inner
def _fill(value: Record, item: int, data: Bytes, start: int, stop: int, text: np.ndarray) -> None:
    """Settle how a value is read, given its declared kind and what the event really holds."""
    if item == packed.BOOLEAN and value.kind != NUMBER:
        value.kind = CATEGORY
        value.stop = copy(_TRUE if value.number else _FALSE, text, value.start)
    elif item == packed.STRING:
        value.stop = append(data, start, stop, text, value.start)
        if value.kind == NUMBER:
            value.pending = layout.NUMERAL
        elif value.kind != CATEGORY and not _lower_ascii(text, value.start, value.stop):
            value.pending = layout.FOREIGN
    elif value.kind in (TEXT, CATEGORY):
        value.pending = layout.UNSPELLED
    else:
        value.kind = NUMBER


@inner
def _is_a_value(item: int, size: int, number: float) -> bool:
    if item == packed.STRING:
        return size > 0
    return item == packed.BOOLEAN or (item == packed.NUMBER and math.isfinite(number))


@inner
def _has_room(events: Events, walk: Walk, size: int) -> bool:
    return walk.progress[0].text + size + paths.LINK_BYTES + READ_PAST_END <= len(events.text)


@inner
def _add_value(
    events: Events, walk: Walk, kind: int, item: int, data: Bytes, start: int, stop: int,
    number: float, holder: Record, key_at: int, path_size: int,
) -> int:  # fmt: skip
    """Add one string, number or boolean, and return a fault or 0."""
    progress = walk.progress[0]
    stop = min(stop, start + MAX_TEXT_BYTES)
    if progress.values == len(events.values) or not _has_room(events, walk, stop - start):
        return OUT_OF_ROOM
    value = events.values[progress.values]
    value.kind, value.pending, value.number = kind, 0, number + 0.0  # -0.0 is 0.0
    value.name_at, value.name_size = key_at, path_size
    value.start = value.stop = progress.text
    if kind != COUNTS:
        _fill(value, item, data, start, stop, events.text)
    elif item == packed.STRING:
        value.number, value.stop = 1.0, append(data, start, stop, events.text, value.start)
    else:  # the key is what was counted, and its object is the field
        if not math.isnan(walk.threshold):
            value.number = 1.0 if number > walk.threshold else 0.0
        if not 0 <= value.number <= _MAX_COUNT:
            return layout.BAD_COUNT
        value.name_at, value.name_size = holder.key_at, holder.path_size
        if holder.is_map:
            value.start, value.stop = paths.key_span(events.text, key_at)
    value.field_key = hash_span(walk.path, 0, signed(value.name_size))
    progress.text = max(progress.text + 1, value.stop)  # so that no two values start together
    progress.values += 1
    progress.flags |= SOME_PENDING if value.pending else 0
    return 0


@inner
def _walk_event(data: Bytes, at: int, events: Events, walk: Walk) -> tuple[int, int]:
    """Add the values of the event at `at`. Returns where it ends, and a fault or 0."""
    start, depth, items = at, 0, 0
    key_at, path_size = paths.ROOT, 0
    while True:
        item, at, size, number = packed.read(data, at)
        if depth == 0 and item != packed.MAP:
            return at, layout.NOT_AN_OBJECT
        if item in (packed.MAP, packed.LIST):
            if depth == MAX_DEPTH:
                return at, layout.TOO_DEEP
            opened = walk.nesting[depth]
            opened.left, opened.is_map, opened.path_size = size, item == packed.MAP, path_size
            opened.key_at = key_at
            depth += 1
        else:
            at += size
            kind = _declared_kind(walk, path_size)
            if kind != IGNORE and _is_a_value(item, size, number):
                holder = walk.nesting[depth - 1]
                fault = _add_value(
                    events, walk, kind, item, data, at - size, at, number, holder, key_at, path_size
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
        key_at, path_size = holder.key_at, holder.path_size
        if holder.is_map:
            item, at, size, _ = packed.read(data, at)
            if item != packed.STRING:
                return at, layout.ODD_KEY
            if path_size + (depth > 1) + size > MAX_PATH_BYTES:
                return at, layout.PATH_TOO_LONG
            if not _has_room(events, walk, size):
                return at, OUT_OF_ROOM
            progress, key_at = walk.progress[0], walk.progress[0].text
            progress.text = paths.add_key(events.text, key_at, holder.key_at, data, at, at + size)
            walk.path[path_size] = paths.DOT
            path_size = append(data, at, at + size, walk.path, path_size + (depth > 1))
            at += size


@inner
def _comes_after(a: Record, b: Record) -> bool:
    return (a.field_key > b.field_key) | ((a.field_key == b.field_key) & (a.start > b.start))


@inner
def _sort_by_field(values: np.ndarray, spare: np.ndarray) -> None:
    """Shell sort. It brings a field's values together and makes the order of keys irrelevant."""
    gap = 1
    while gap < len(values) // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, len(values)):
            spare[0] = values[i]
            at = i
            while at >= gap and _comes_after(values[uint64(at - gap)], spare[0]):
                values[uint64(at)] = values[uint64(at - gap)]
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
        row.first_value, text_before = progress.values, progress.text
        stop, row.fault = _walk_event(data, at, events, walk)
        if row.fault == OUT_OF_ROOM or progress.values == len(events.values):
            return OUT_OF_ROOM
        if row.fault:
            stop = packed.skip(data, at)
            progress.values, progress.text = row.first_value, text_before
            progress.flags |= SOME_REFUSED
        row.stop_value = progress.values
        _sort_by_field(events.values[row.first_value : row.stop_value], events.values[-1:])
        at = row.packed_stop = stop
        if len(walk.kept):
            _keep_until(data, walk, at)
            row.packed_stop = progress.kept
    return progress.flags
