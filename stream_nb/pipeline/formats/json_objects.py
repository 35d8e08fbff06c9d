"""JSON objects in bulk, for messages and for the lines of a file."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from stream_nb.pipeline.formats.errors import Unreadable
from stream_nb.pipeline.problems import Problem

Event = dict[str, Any]

_decode_strictly = msgspec.json.Decoder(dict).decode
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_LONGEST_INTEGER = 400  # digits; beyond any float, and parsing costs the square of the length
_KINDS = {list: "a list", str: "a string", bool: "a boolean", type(None): "null"}


def decode_objects(documents: Sequence[bytes]) -> tuple[list[Event], dict[int, Problem]]:
    """The readable documents in order, and a problem under the index of each other one.

    >>> events, problems = decode_objects([b'{"a": 1}', b"[]", b'{"a": NaN}'])
    >>> events
    [{'a': 1}, {'a': None}]
    >>> problems[1].reason
    'expected a JSON object, found a list'
    """
    events: list[Event] = []
    problems: dict[int, Problem] = {}
    remaining = iter(documents)
    while True:
        try:
            # extend keeps what it had when a document fails, and `remaining` resumes after it.
            events.extend(map(_decode_strictly, remaining))
            return events, problems
        except (ValueError, RecursionError):
            index = len(events) + len(problems)
        try:
            events.append(_decode_leniently(documents[index]))
        except Unreadable as error:
            problems[index] = error.problem


def decode_object(document: bytes) -> Event:
    """One document by the same rules; raises `Unreadable`."""
    try:
        return _decode_strictly(document)
    except (ValueError, RecursionError):
        return _decode_leniently(document)


def _decode_leniently(document: bytes) -> Event:
    """Accept what common writers emit beyond strict JSON: NaN, a BOM, half a surrogate pair."""
    try:
        text = str(document, "utf-8-sig")
        value = _LENIENT.decode(text)
        if _SURROGATE_ESCAPE.search(text):
            halves = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
            value = json.loads(halves.decode("utf-16", "replace"))
    except UnicodeDecodeError as error:
        raise Unreadable(f"not UTF-8 text (byte {error.start})") from None
    except json.JSONDecodeError as error:
        fault = error.msg.removesuffix(" at").lower() if text.strip() else "it is empty"
        raise Unreadable(f"not valid JSON: {fault} (character {error.pos})") from None
    except RecursionError:
        raise Unreadable("the JSON is nested too deeply", "too_deep") from None
    if not isinstance(value, dict):
        raise Unreadable(f"expected a JSON object, found {_KINDS.get(type(value), 'a number')}")
    return value


def _finite_float(digits: str) -> float | None:
    number = float(digits)
    return number if math.isfinite(number) else None


_LENIENT = json.JSONDecoder(
    parse_constant=lambda _: None,
    parse_float=_finite_float,
    parse_int=lambda digits: int(digits) if len(digits) <= _LONGEST_INTEGER else None,
)
