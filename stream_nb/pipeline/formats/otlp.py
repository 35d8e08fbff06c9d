"""OpenTelemetry log batches: one event per log record, the same from JSON and from Protobuf."""

from collections.abc import Callable
from typing import Any

import msgspec

from stream_nb.pipeline.formats.errors import Unreadable
from stream_nb.pipeline.formats.json_objects import Event, decode_object

# Every record gets a copy of its resource, so a small message could otherwise grow without bound.
MAX_RECORDS = 50_000
MAX_COPIED_BYTES = 64_000_000


def events_of(batch: Any, plain: Callable[[Any], Any], as_hex: Callable[[Any], str]) -> list[Event]:
    """Flatten a batch. `plain` unwraps an AnyValue and `as_hex` spells a trace or span id."""
    events: list[Event] = []
    copied = 0
    for resource_logs in batch.resource_logs:
        resource = {pair.key: plain(pair.value) for pair in resource_logs.resource.attributes}
        # Decoded anew for each record, because the engine takes an event's dicts apart.
        encoded_resource = msgspec.json.encode(resource)
        for scope_logs in resource_logs.scope_logs:
            records, scope = scope_logs.log_records, scope_logs.scope.name
            copied += len(records) * (len(encoded_resource) + len(scope))
            if len(events) + len(records) > MAX_RECORDS or copied > MAX_COPIED_BYTES:
                raise Unreadable(
                    f"a log batch may hold {MAX_RECORDS:,} records, and "
                    f"{MAX_COPIED_BYTES // 10**6} MB once each has a copy of its resource",
                    "too_large",
                )
            for record in records:
                time = int(record.time_unix_nano) or int(record.observed_time_unix_nano)
                event = {
                    "severity_text": record.severity_text,
                    "severity_number": record.severity_number,
                    "event_name": record.event_name,
                    "attributes": {pair.key: plain(pair.value) for pair in record.attributes},
                    "resource": msgspec.json.decode(encoded_resource),
                    "scope": scope,
                    "time_unix_nano": time and str(time),
                    "trace_id": as_hex(record.trace_id),
                    "span_id": as_hex(record.span_id),
                }
                events.append({"body": plain(record.body)} | {k: v for k, v in event.items() if v})
    return events


class _Message(msgspec.Struct, rename="camel", frozen=True):
    """Attribute names match the classes generated from the protocol, so one walk serves both."""


class _AnyValue(_Message, frozen=True):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    bytes_value: str | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_KeyValues | None" = None


class _KeyValue(_Message, frozen=True):
    key: str = ""
    value: _AnyValue | None = None


class _Array(_Message, frozen=True):
    values: list[_AnyValue] = []


class _KeyValues(_Message, frozen=True):
    values: list[_KeyValue] = []


class _LogRecord(_Message, frozen=True):
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    severity_text: str = ""
    severity_number: int | str = 0  # some writers give the enum's name
    event_name: str = ""
    body: _AnyValue | None = None
    attributes: list[_KeyValue] = []
    trace_id: str = ""
    span_id: str = ""


class _Origin(_Message, frozen=True):
    name: str = ""
    attributes: list[_KeyValue] = []


class _ScopeLogs(_Message, frozen=True):
    scope: _Origin = _Origin()
    log_records: list[_LogRecord] = []


class _ResourceLogs(_Message, frozen=True):
    resource: _Origin = _Origin()
    scope_logs: list[_ScopeLogs] = []


class _Batch(_Message, frozen=True):
    resource_logs: list[_ResourceLogs]


# Not strict, because the protocol writes 64-bit integers and NaN as strings.
_decode_batch = msgspec.json.Decoder(_Batch, strict=False).decode


def read_otlp_json(value: bytes) -> list[Event]:
    """
    >>> read_otlp_json(b'''{"resourceLogs": [{"scopeLogs": [{"logRecords": [
    ...     {"body": {"stringValue": "disk full"}, "severityText": "ERROR"}]}]}]}''')
    [{'body': 'disk full', 'severity_text': 'ERROR'}]
    """
    try:
        try:
            batch = _decode_batch(value)
        except ValueError:
            batch = msgspec.convert(_without_nulls(decode_object(value)), _Batch, strict=False)
        return events_of(batch, _plain, str.lower)
    except msgspec.ValidationError as error:
        raise Unreadable(f"not an OpenTelemetry log batch: {error}") from None
    except RecursionError:
        raise Unreadable("the log batch is nested too deeply", "too_deep") from None


def _without_nulls(value: Any) -> Any:
    """The protocol reads a null field as an absent one."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _plain(value: _AnyValue | None) -> Any:
    if value is None:
        return None
    if value.string_value is not None:
        return value.string_value
    if value.array_value is not None:
        return [_plain(item) for item in value.array_value.values]
    if value.kvlist_value is not None:
        return {pair.key: _plain(pair.value) for pair in value.kvlist_value.values}
    for scalar in (value.int_value, value.double_value, value.bool_value):
        if scalar is not None:
            return scalar
    return value.bytes_value
