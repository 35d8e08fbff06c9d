"""From dicts to the flat arrays that the compiled loop reads."""

import math
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_nb.errors import EventError
from stream_nb.model import limits
from stream_nb.model.kernel import layout, unpack
from stream_nb.model.kernel.arithmetic import READ_PAST_END
from stream_nb.model.kernel.layout import Events
from stream_nb.model.kernel.text import letter_table, normalise
from stream_nb.model.settings import ModelSettings

_KINDS = {
    "auto": layout.AUTO,
    "text": layout.TEXT,
    "category": layout.CATEGORY,
    "number": layout.NUMBER,
    "counts": layout.COUNTS,
    "ignore": layout.IGNORE,
}
_FAULTS = {
    layout.TOO_BIG: f"the event is larger than {limits.MAX_EVENT_BYTES:,} bytes",
    layout.TOO_DEEP: f"the event is nested more than {limits.MAX_DEPTH} deep",
    layout.TOO_MANY_VALUES: f"the event holds more than {limits.MAX_VALUES:,} values",
    layout.PATH_TOO_LONG: f"a field's path is longer than {limits.MAX_PATH_BYTES:,} bytes",
    layout.BAD_COUNT: "a field of counts holds a negative number, or one above 1e15",
    layout.NOT_AN_OBJECT: "an event must be an object (a dict) of fields",
    layout.ODD_KEY: "a field's name is not a string",
}
_FINISHED = ("pending", "kind", "number", "start", "stop")
_NO_BYTES = np.empty(0, np.uint8)


class Unpacked(NamedTuple):
    events: Events
    refused: dict[int, str]  # row -> why
    packed: memoryview  # the events as MessagePack, with ignored values left out
    packed_start: int  # where the first begins; each row says where it ends


def to_builtin(value: Any) -> Any:
    """What msgspec should encode in place of a type that it does not know."""
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "items"):
        return dict(value.items())
    if hasattr(value, "__float__"):
        return float(value)
    raise EventError(f"a value of type {type(value).__name__} cannot be used")


_encode = msgspec.msgpack.Encoder(enc_hook=to_builtin, decimal_format="number").encode


def field_name(key: Any) -> str:
    """River allows any hashable as a feature's name."""
    return key if isinstance(key, str) else str(key)


def _encodable(value: Any, depth: int = 0) -> Any:
    """A copy without what MessagePack cannot hold: odd keys, huge integers, lone surrogates."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return float(value) if abs(value) <= sys.float_info.max else None
    if not isinstance(value, Mapping | list | tuple):
        return value
    if depth > limits.MAX_DEPTH:
        return []  # still too deep, and refused as such
    if isinstance(value, Mapping):
        return {_encodable(field_name(k)): _encodable(v, depth + 1) for k, v in value.items()}
    return [_encodable(item, depth + 1) for item in value]


def as_list(packed: bytes, count: int) -> bytes:
    """Packed events as a MessagePack list, checked: compiled code trusts the lengths it reads."""
    data = b"\xdd" + count.to_bytes(4, "big") + packed
    try:
        msgspec.msgpack.decode(data, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        raise EventError(f"these are not {count} packed events: {error}") from None
    return data


def _read_numeral(text: str) -> float:
    try:
        return float(text) + 0.0
    except ValueError:
        return math.nan


def _spell_number(number: float) -> str:
    return repr(int(number) if number.is_integer() else number)


def _finish_values(events: Events, value_count: int, text_size: int) -> Events:
    """Do the conversions that compiled code left pending."""
    values, text, added = events.values[:value_count], events.text.data, bytearray()
    # Items of a memoryview are read and written ten times faster than those of an array.
    columns: list[Any] = [values[name].data for name in _FINISHED]
    pending, kinds, numbers, starts, stops = columns
    for at in values["pending"].nonzero()[0].tolist():
        string = str(text[starts[at] : stops[at]], "utf-8", "ignore")  # it may have been cut
        if pending[at] == layout.NUMERAL:
            numbers[at] = _read_numeral(string)
            kinds[at] = layout.NUMBER if math.isfinite(numbers[at]) else layout.IGNORE
            continue
        string = normalise(string) if pending[at] == layout.FOREIGN else _spell_number(numbers[at])
        starts[at] = text_size + len(added)
        added += string.encode()
        stops[at] = text_size + len(added)
    all_text = bytearray().join([text[:text_size], added, bytes(READ_PAST_END)])
    letters = _NO_BYTES if added.isascii() else letter_table()
    return Events(events.rows, events.values, np.frombuffer(all_text, np.uint8), letters)


def _empty_events(rows: int, size: int) -> Events:
    """Room for `size` bytes of usual events. Pages that are never written cost nothing."""
    values = np.empty(size // 4 + 64, layout.VALUE)
    text = np.empty(3 * size + 1024, np.uint8)
    return Events(np.empty(rows, layout.ROW), values, text, _NO_BYTES)


class EventReader(threading.local):
    """Applies the field rules. It learns nothing, and each thread gets its own scratch space."""

    _ONE_EVENT_BYTES = 8192

    def __init__(self, settings: ModelSettings, hidden: Iterable[str] = ()) -> None:
        """Of the globs in `fields` that match, the one with the most literal characters wins."""
        fields = settings.fields
        is_bernoulli = (settings.scoring, settings.text_model) == ("textbook", "bernoulli")
        ranked = sorted(fields.items(), key=lambda rule: (-len(rule[0].replace("*", "")), rule))
        ranked = [(name, "ignore") for name in hidden] + ranked
        patterns = [pattern.encode(errors="replace") for pattern, _ in ranked]
        rules = np.zeros(len(ranked), unpack.RULE)
        rules["stop"] = np.cumsum([len(pattern) for pattern in patterns])
        rules["start"][1:] = rules["stop"][:-1]
        rules["kind"] = [_KINDS[kind] for _, kind in ranked]
        self._ignores = "ignore" in fields.values()
        self._progress = np.zeros(1, unpack.PROGRESS)
        self._walk = unpack.Walk(
            rules,
            np.array(bytearray().join(patterns), np.uint8),
            np.zeros(limits.MAX_DEPTH, unpack.NESTING),
            np.zeros(limits.MAX_PATH_BYTES + READ_PAST_END, np.uint8),
            self._progress,
            float(settings.true_threshold) if is_bernoulli else math.nan,
            _NO_BYTES,
        )
        self._one = _empty_events(1, self._ONE_EVENT_BYTES)
        self._last = b"", self._one

    def read(self, events: Sequence[Any]) -> Unpacked:
        events = events if isinstance(events, list) else list(events)
        try:
            unpacked = self._unpack(_encode(events), len(events))
            if _FAULTS[layout.ODD_KEY] not in unpacked.refused.values():
                return unpacked
        except (OverflowError, RecursionError, UnicodeError):
            pass
        return self._unpack(_encode(list(map(_encodable, events))), len(events))

    def read_packed(self, packed: bytes, count: int) -> Unpacked:
        """Read `count` events that `Unpacked.packed` gave, perhaps to another process."""
        return self._unpack(as_list(packed, count), count)

    def read_all(self, events: Sequence[Any], numbers: range | None = None) -> Events:
        """Read events that must all be usable. An error names one by its item of `numbers`."""
        unpacked = self.read(events)
        for row, reason in unpacked.refused.items():
            raise EventError(f"event {numbers[row]}: {reason}" if numbers else reason)
        return unpacked.events

    def read_one(self, event: Any) -> Events:
        """As `read_all([event])`, but into arrays that this thread's next call overwrites.

        It returns the same object as the last call only for the same event.
        """
        try:
            data = _encode(event)
        except (OverflowError, RecursionError, UnicodeError):
            return self.read_all([event])
        last_data, events = self._last
        if data == last_data:  # an event is usually learned just after it is predicted
            return events
        self._last = b"", events
        outcome = unpack.unpack.call(data, 0, events := self._one, self._walk)
        if outcome not in (0, unpack.SOME_PENDING):
            return self.read_all([event])
        events = self._finish(events) if outcome else Events(*events)
        self._last = data, events
        return events

    def _finish(self, events: Events) -> Events:
        progress = self._progress[0]
        return _finish_values(events, progress["values"], progress["text"])

    def _unpack(self, data: bytes, count: int) -> Unpacked:
        start = {0xDC: 3, 0xDD: 5}.get(data[0], 1)  # past the list's own header
        walk, size = self._walk, len(data)
        if self._ignores:
            walk = walk._replace(kept=np.empty(size, np.uint8))
        while True:
            if size > 2**29:  # positions in the text are 32 bits wide
                raise EventError("this batch is too large; pass fewer events at a time")
            events = _empty_events(count, size)
            outcome = unpack.unpack.call(data, start, events, walk)
            if outcome != unpack.OUT_OF_ROOM:
                break
            size *= 4
        if outcome & unpack.SOME_PENDING:
            events = self._finish(events)
        refused = {}
        if outcome & unpack.SOME_REFUSED:
            faults = events.rows["fault"]
            refused = {row: _FAULTS[faults[row]] for row in np.flatnonzero(faults).tolist()}
        if self._ignores:
            return Unpacked(events, refused, walk.kept.data, 0)
        return Unpacked(events, refused, memoryview(data), start)
