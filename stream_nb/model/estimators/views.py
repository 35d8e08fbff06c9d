"""River's features, which may be any hashable, as the model's strings, and back."""

import ast
import hashlib
from collections.abc import Callable, Hashable, ItemsView, Iterator, Mapping, ValuesView
from typing import Any

import numpy as np

from stream_nb.model.events import field_name
from stream_nb.model.limits import MAX_PATH_BYTES

_LONGEST_NAME = MAX_PATH_BYTES // 4  # characters, of up to four bytes each


def feature_name(key: Hashable) -> str:
    """A name within the limit on paths, since a bag of words may hold a word of any length."""
    name = field_name(key)
    if len(name) <= _LONGEST_NAME:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()
    return name[: _LONGEST_NAME - len(digest)] + digest


def with_feature_names(x: Any) -> Any:
    if not hasattr(x, "items"):
        return x  # the reader refuses it
    try:  # the usual case, with no Python call for each key
        if len("".join(x)) <= _LONGEST_NAME or max(map(len, x)) <= _LONGEST_NAME:
            return x
    except TypeError:
        pass
    return {feature_name(key): value for key, value in x.items()}


def _is_bracketed(text: str) -> bool:
    return text[0] == "<" and text[-1] == ">"


def category_name(value: Any) -> str | None:
    """A string that is equal for values that Python finds equal, and differs for others.

    >>> [category_name(value) for value in ("red", 1, 1.0, True, "1", "<1>", "", None)]
    ['red', '<1>', '<1>', '<1>', '1', "<'<1>'>", "<''>", None]
    """
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) and value and not _is_bracketed(value):
        return value
    if value is None or (value == value) is not True:  # NaN and pandas' NA are missing
        return None
    is_whole = isinstance(value, int) or (isinstance(value, float) and value.is_integer())
    return f"<{int(value) if is_whole else value!r}>"


def category_value(name: str) -> Hashable:
    """The inverse of `category_name`, for values that Python can write as literals."""
    try:
        value = ast.literal_eval(name[1:-1]) if name and _is_bracketed(name) else name
        hash(value)
    except (ValueError, SyntaxError, TypeError):
        return name
    return value


class View(Mapping[Any, Any]):
    """Part of a model, read on demand. One item costs the same however many there are.

    As with river's default dicts, asking for an unknown key gives an empty item.
    """

    def __init__(self, one: Callable[[Any], Any], every: Callable[[], dict[Any, Any]]) -> None:
        self._one, self._every = one, every

    def __getitem__(self, key: Any) -> Any:
        return self._one(key)

    def __contains__(self, key: object) -> bool:
        return bool(self._one(key))

    def get(self, key: Any, default: Any = None) -> Any:
        return self._one(key) or default

    def __iter__(self) -> Iterator[Any]:
        return iter(self._every())

    def __len__(self) -> int:
        return len(self._every())

    def items(self) -> ItemsView[Any, Any]:
        return self._every().items()

    def values(self) -> ValuesView[Any]:
        return self._every().values()

    def __repr__(self) -> str:
        return repr(self._every())


class ByName(dict[str, Any]):
    """A dict by feature name, which also takes the keys that the names stand for."""

    def __missing__(self, key: Hashable) -> Any:
        if feature_name(key) not in self:
            raise KeyError(key)
        return self[feature_name(key)]
