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
def _bag_of_words() -> Callable[[str], Any]:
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

    def _flat(self, event: Event) -> Event:
        return dict(_leaves(event)) if self.is_nested else event

    def pick(self, event: Event, names: Sequence[str]) -> Event:
        fields = self._flat(event)
        return {name: fields[name] for name in names if fields.get(name) is not None}

    def text_and_categories(self, event: Event) -> tuple[str, list[str]]:
        fields = self._flat(event)
        text = " ".join([str(fields.get(name) or "") for name in self.texts])
        return text, [f"{name}={fields[name]}" for name in self.categories if name in fields]

    def tokens(self, event: Event) -> Event:
        """river's `BagOfWords` counts, and one token for each categorical field."""
        text, categories = self.text_and_categories(event)
        counts = _bag_of_words()(text) if text else {}
        for token in categories:
            counts[token] = 1
        return counts

    def values(self, event: Event) -> Event:
        return self.pick(event, self.numbers)

    def columns(self, event: Event) -> Event:
        return self.pick(event, self.numbers + self.categories)
