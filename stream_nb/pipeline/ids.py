"""An event's id as text, which is how headers give it and late labels match it."""

from typing import Any

import msgspec


def id_text(raw: Any) -> str:
    """What every spelling of one id has in common.

    >>> [id_text(raw) for raw in (7, 7.0, "7", True, {"b": 1, "a": 2})]
    ['7', '7', '7', 'true', '{"a":2,"b":1}']
    """
    if isinstance(raw, str):
        return raw
    if isinstance(raw, float) and raw.is_integer():
        raw = int(raw)
    return msgspec.json.encode(raw, order="sorted").decode()
