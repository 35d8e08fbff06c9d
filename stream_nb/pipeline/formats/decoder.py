"""A batch of messages to a batch of events."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from operator import contains

from stream_nb.errors import SettingsError
from stream_nb.pipeline.formats.errors import Unreadable
from stream_nb.pipeline.formats.hints import with_hint
from stream_nb.pipeline.formats.json_objects import Event, decode_objects
from stream_nb.pipeline.formats.settings import HEADER_PREFIX, REGISTRY_FORMATS, FormatSettings
from stream_nb.pipeline.problems import Problem

Headers = Sequence[tuple[str, bytes | None]] | None
ReadMessage = Callable[[bytes], list[Event]]

_BINARY_START = re.compile(rb"[\x00\x01]|\n.[\n\x12].*[\x00-\x06\x12]", re.DOTALL)
_OTLP_AS_JSON = Problem(
    "wrong_format", 'this is an OpenTelemetry log batch, not one event: set format = "otlp_json"'
)


@dataclass(slots=True)
class Decoded:
    """A row is a position in `events`; a message is a position in the lists that were decoded."""

    events: list[Event]
    messages: Sequence[int]  # per row, the message it came from; ascending
    problems: dict[int, Problem] = field(default_factory=dict)  # per unreadable message
    tombstones: list[int] = field(default_factory=list)  # messages with a null value
    records: list[int] | None = None  # per row, its index in a message that may hold several
    empty: list[int] = field(default_factory=list)  # readable messages that hold no record
    ids: list[str | None] | None = None  # per row, when they come from a header or the key
    labels: list[str | None] | None = None

    def per_row(self, per_message: Sequence) -> Sequence:
        """Spread a list with one item per message over the rows; free when they are the same."""
        if self.messages == range(len(per_message)):
            return per_message
        return [per_message[message] for message in self.messages]


class Decoder:
    """Reads the format that the settings name.

    >>> decoded = Decoder(FormatSettings(format="text")).decode([b"disk full", None])
    >>> decoded.events, decoded.tombstones
    ([{'text': 'disk full'}], [1])
    """

    def __init__(self, settings: FormatSettings) -> None:
        self._settings = settings
        self._read = None if settings.format == "json" else _reader(settings)

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] = (),
        headers: Sequence[Headers] = (),
    ) -> Decoded:
        """Never raises for content. Raises `RegistryUnavailable` when it is worth trying again."""
        if headers and self._settings.format in REGISTRY_FORMATS:
            values = list(map(_with_schema_id, values, headers))
        # `all` is several times quicker than a search for None, which compares every item.
        tombstones = [] if all(values) else [i for i, value in enumerate(values) if value is None]
        present: Sequence[int] = range(len(values))
        payloads: Sequence = values
        if tombstones:
            present = [i for i, value in enumerate(values) if value is not None]
            payloads = [values[i] for i in present]

        decoded = (
            self._read_each(payloads, present) if self._read else _read_json(payloads, present)
        )
        decoded.tombstones = tombstones
        for message, problem in decoded.problems.items():
            value = values[message] or b""
            decoded.problems[message] = with_hint(problem, value, self._settings.format)

        if place := self._settings.label_from:
            decoded.labels = list(decoded.per_row(_texts_at(place, keys, headers)))
        if place := self._settings.id_from:
            decoded.ids = list(decoded.per_row(_texts_at(place, keys, headers)))
            if decoded.records is not None:
                pairs = zip(decoded.ids, decoded.records, strict=True)
                decoded.ids = [shared and f"{shared}/{record}" for shared, record in pairs]
        return decoded

    def _read_each(self, payloads: Sequence[bytes], present: Sequence[int]) -> Decoded:
        assert self._read
        messages: list[int] = []
        records: list[int] = []
        decoded = Decoded([], messages)
        for message, payload in zip(present, payloads, strict=True):
            try:
                events = self._read(payload)
            except Unreadable as error:
                decoded.problems[message] = error.problem
                continue
            if len(events) == 1:
                messages.append(message)
                records.append(0)
            elif events:
                messages += [message] * len(events)
                records += range(len(events))
            else:
                decoded.empty.append(message)
            decoded.events += events
        if self._settings.format.startswith("otlp"):
            decoded.records = records
        elif not decoded.problems:
            decoded.messages = present
        return decoded


def _read_json(payloads: Sequence[bytes], present: Sequence[int]) -> Decoded:
    events, failures = decode_objects(payloads)
    decoded = Decoded(events, present, {present[i]: failure for i, failure in failures.items()})
    if failures:
        decoded.messages = [message for message in present if message not in decoded.problems]
    # A log batch is valid JSON, and would silently get one prediction for all of its records.
    if any(map(contains, events, repeat("resourceLogs"))):
        rows = list(zip(decoded.messages, events, strict=True))
        batches = {message for message, event in rows if list(event) == ["resourceLogs"]}
        decoded.problems |= dict.fromkeys(batches, _OTLP_AS_JSON)
        decoded.messages = [message for message, _ in rows if message not in batches]
        decoded.events = [event for message, event in rows if message not in batches]
    return decoded


def _with_schema_id(value: bytes | None, headers: Headers) -> bytes | None:
    """A serialiser may put in a header the id that otherwise starts the value."""
    if value is None or not headers:
        return value
    return (dict(headers).get("__value_schema_id") or b"") + value


def _read_text(value: bytes) -> list[Event]:
    try:
        text = value.decode()
    except UnicodeDecodeError as error:
        raise Unreadable(f"not UTF-8 text (byte {error.start})") from None
    # Binary formats can be valid UTF-8 by chance. Each of them starts with a control character.
    if text < " " and _BINARY_START.match(value):
        raise Unreadable("not text: it starts with control characters")
    return [{"text": text.rstrip("\r\n")}]


def _reader(settings: FormatSettings) -> ReadMessage:
    """The formats behind an extra are imported only when chosen."""
    try:
        if settings.format in REGISTRY_FORMATS:
            from stream_nb.pipeline.formats.registry import RegistryReader

            return RegistryReader(settings).read
        if settings.format == "otlp_proto":
            from stream_nb.pipeline.formats.otlp_proto import read_otlp_proto

            return read_otlp_proto
    except ImportError as error:
        extra = "otlp" if settings.format == "otlp_proto" else "registry"
        raise SettingsError(
            f"format {settings.format!r} needs stream-nb's {extra!r} extra ({error}); "
            f'in the project\'s folder, run: pip install ".[{extra}]"'
        ) from None
    if settings.format == "otlp_json":
        from stream_nb.pipeline.formats.otlp import read_otlp_json

        return read_otlp_json
    return _read_text


def _texts_at(
    place: str, keys: Sequence[bytes | None], headers: Sequence[Headers]
) -> list[str | None]:
    """Per message, the key or the last header of that name. Binary values stay distinct."""
    found = keys
    if place != "key":
        name = place.removeprefix(HEADER_PREFIX)
        found = [dict(pairs).get(name) if pairs else None for pairs in headers]
    return [raw.decode(errors="backslashreplace") if raw else None for raw in found]
