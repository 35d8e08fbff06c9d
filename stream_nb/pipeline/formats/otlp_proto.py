"""OpenTelemetry log batches in binary form. Needs the `otlp` extra."""

import base64
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

from stream_nb.pipeline.formats.errors import Unreadable
from stream_nb.pipeline.formats.json_objects import Event
from stream_nb.pipeline.formats.otlp import events_of


def read_otlp_proto(value: bytes) -> list[Event]:
    """`LogsData` and the collector's `ExportLogsServiceRequest` are the same on the wire."""
    try:
        batch = LogsData.FromString(value)
    except DecodeError:
        raise Unreadable("not a binary OpenTelemetry log batch") from None
    # Protobuf skips fields it does not know, so foreign bytes can parse as an empty batch.
    if value and not batch.resource_logs:
        raise Unreadable("not a binary OpenTelemetry log batch")
    return events_of(batch, _plain, bytes.hex)


def _plain(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "string_value" | "int_value" | "double_value" | "bool_value" as kind:
            return getattr(value, kind)
        case "array_value":
            return [_plain(item) for item in value.array_value.values]
        case "kvlist_value":
            return {pair.key: _plain(pair.value) for pair in value.kvlist_value.values}
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
    return None
