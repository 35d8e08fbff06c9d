"""Labels as names: the spellings in messages and files that mean one class."""

import re
import unicodedata
from typing import Any

from stream_nb.errors import EventError
from stream_nb.model.limits import MAX_LABEL_CHARS

_WHOLE_DECIMAL = re.compile(r"-?(0)(?:\.0+)?|(-?\d+)\.0+")


def label_name(raw: Any) -> str | None:
    """The trimmed spelling of a label, or None if the event is unlabelled.

    >>> [label_name(raw) for raw in (" Spam ", 1.0, True, "", None)]
    ['Spam', '1', 'true', None, None]
    """
    if raw is None or raw != raw:  # NaN is how frames and Python's json spell "missing"
        return None
    if not isinstance(raw, str | int | float):
        kind = "an object" if isinstance(raw, dict) else f"a {type(raw).__name__}"
        raise EventError(f"the label is {kind}; it must be a string, number or boolean")
    is_huge = isinstance(raw, int) and abs(raw) >= 10**MAX_LABEL_CHARS  # str() might refuse it
    name = "" if is_huge else class_name(raw)
    if is_huge or len(name) > MAX_LABEL_CHARS:
        raise EventError(
            f"the label is longer than {MAX_LABEL_CHARS} characters; is label_field right?"
        )
    return name or None


def class_name(label: Any) -> str:
    """How messages spell a class, also one that was learned through Python."""
    label = label.item() if hasattr(label, "item") else label
    if isinstance(label, bool):
        return "true" if label else "false"
    return str(int(label) if isinstance(label, float) and label.is_integer() else label).strip()


def label_key(name: str) -> str:
    """What two spellings of one class have in common.

    >>> label_key("Spam") == label_key("spam"), label_key("1.0") == label_key("1")
    (True, True)
    """
    key = unicodedata.normalize("NFKC", name).strip().casefold()
    whole = _WHOLE_DECIMAL.fullmatch(key)
    return whole[1] or whole[2] if whole else key
