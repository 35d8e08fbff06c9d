"""The schema that the peers need, and the features they get from it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.synthetic import Event
from benchmarks.workloads import read_events

_SAMPLE = 2_000
_LEAST_SHARE_OF_PHRASES = 0.1


def _leaves(event: Event, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in event.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


@cache
def _bag_of_words() -> Callable[[str], dict[str, int]]:
    from river.feature_extraction import BagOfWords

    return BagOfWords().transform_one


class Schema(NamedTuple):
    """Dotted field names by kind."""

    texts: list[str]
    categories: list[str]
    numbers: list[str]
    is_nested: bool

    @classmethod
    def of(cls, path: Path) -> "Schema":
        """A string field is text if over a tenth of its values hold a space or are not ASCII."""
        sample = read_events(path, _SAMPLE)
        columns = defaultdict(list)
        for event in sample:
            for name, value in _leaves(event):
                columns[name].append(value)
        schema = cls([], [], [], any(isinstance(v, dict) for e in sample for v in e.values()))
        for name, values in columns.items():
            if name in ("id", "label"):
                continue
            phrases = sum(" " in value or not value.isascii() for value in map(str, values))
            if all(type(value) in (int, float) for value in values):
                schema.numbers.append(name)
            elif phrases > _LEAST_SHARE_OF_PHRASES * len(values):
                schema.texts.append(name)
            else:
                schema.categories.append(name)
        return schema

    def pick(self, event: Event, names: Sequence[str]) -> Event:
        fields = dict(_leaves(event)) if self.is_nested else event
        return {name: fields[name] for name in names if fields.get(name) is not None}

    def text(self, event: Event) -> str:
        return " ".join(map(str, self.pick(event, self.texts).values()))

    def category_tokens(self, event: Event) -> list[str]:
        return [f"{name}={value}" for name, value in self.pick(event, self.categories).items()]

    def tokens(self, event: Event) -> dict[str, int]:
        """river's `BagOfWords` counts, and one token for each categorical field."""
        counts = _bag_of_words()(self.text(event)) if self.texts else {}
        for token in self.category_tokens(event) if self.categories else ():
            counts[token] = 1
        return counts

    def values(self, event: Event) -> Event:
        return self.pick(event, self.numbers)

    def columns(self, event: Event) -> Event:
        return self.pick(event, self.numbers + self.categories)
