"""Names the setting to change when a payload is plainly in another format."""

import re

from stream_nb.pipeline.formats.settings import REGISTRY_FORMATS
from stream_nb.pipeline.problems import Problem

_LOOKED_AT = 256  # bytes
_USE_REGISTRY = 'set format to "avro", "protobuf" or "json_schema", and registry_url'

# First match wins: (opening bytes, formats that read it, what it is, what to do).
_SIGNS = [
    (rb"\x00....|\x01.{16}", REGISTRY_FORMATS, "Schema Registry data", _USE_REGISTRY),
    (
        rb'\s*\{\s*"resource(Logs|_logs)"',
        ("otlp_json",),
        "an OpenTelemetry log batch",
        'set format = "otlp_json"',
    ),
    (
        rb"\n[\x80-\xff]{0,3}[\x00-\x7f][\n\x12].*[\x00-\x08\x12]",
        ("otlp_proto",),
        "a binary OpenTelemetry batch",
        'set format = "otlp_proto"',
    ),
    (rb"\x1f\x8b", (), "gzip", "send it uncompressed, and set the producer's compression.type"),
    (rb"(\xef\xbb\xbf)?\s*\{", ("json",), "plain JSON", 'set format = "json"'),
    (rb'\s*(\[\s*[\]\[{"]|"|(null|true|false|[-+.\deE]*)\s*\Z)', ("json",), "", ""),
    (
        rb"(?![\x80-\xc1])[^\x00-\x08\x0e-\x1a\xf8-\xff]+\Z",
        ("text",),
        "plain text",
        'set format = "text"',
    ),
    (
        rb".{3}",
        ("text", "otlp_proto", *REGISTRY_FORMATS),
        "binary data",
        "check the format setting",
    ),
]


def with_hint(problem: Problem, value: bytes, current_format: str) -> Problem:
    """The problem, with advice added if `value` looks like some format other than the one set.

    >>> with_hint(Problem("unreadable", "not valid JSON"), b"disk full", "json").reason
    'not valid JSON; it looks like plain text: set format = "text"'
    """
    if problem.cause != "unreadable":
        return problem
    for opening, formats, description, advice in _SIGNS:
        if re.match(opening, value[:_LOOKED_AT], re.DOTALL):
            if current_format in formats or not advice:
                break
            return Problem(
                "wrong_format", f"{problem.reason}; it looks like {description}: {advice}"
            )
    return problem
