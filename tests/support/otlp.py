"""OpenTelemetry log batches, built with the protocol's own classes."""

import base64
import json

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest


def any_value(value):
    match value:
        case dict():
            return {"kvlist_value": {"values": key_values(value)}}
        case list():
            return {"array_value": {"values": [any_value(item) for item in value]}}
    kind = {str: "string", bool: "bool", int: "int", float: "double", bytes: "bytes"}[type(value)]
    return {f"{kind}_value": value}


def key_values(mapping):
    return [{"key": key, "value": any_value(value)} for key, value in mapping.items()]


def record(body, attributes=None, **fields):
    return {"body": any_value(body), "attributes": key_values(attributes or {}), **fields}


def log_batch(format, records, resource=None):
    scope_logs = {"scope": {"name": "app"}, "log_records": records}
    request = ExportLogsServiceRequest(
        resource_logs=[
            {"resource": {"attributes": key_values(resource or {})}, "scope_logs": [scope_logs]}
        ]
    )
    if format == "otlp_proto":
        return request.SerializeToString()
    # OTLP differs from Protobuf's JSON mapping in two ways: integer enums and hexadecimal ids.
    document = MessageToDict(request, use_integers_for_enums=True)
    for each in document["resourceLogs"][0]["scopeLogs"][0].get("logRecords", []):
        for key in {"traceId", "spanId"} & each.keys():
            each[key] = base64.b64decode(each[key]).hex()
    return json.dumps(document).encode()
