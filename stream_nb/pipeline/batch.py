"""A batch of events, split into ids, labels and what the model may see."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from stream_nb.errors import EventError
from stream_nb.model.events import EventReader, Unpacked
from stream_nb.model.kernel.layout import Features
from stream_nb.model.labels import label_name
from stream_nb.pipeline.problems import Problem
from stream_nb.pipeline.settings import PipelineSettings

Event = dict[str, Any]


@dataclass
class Batch:
    """Row i is the i-th event given."""

    ids: list[Any]
    labels: list[str | None]
    bad_labels: dict[int, Problem]
    refused: dict[int, Problem]  # events past a limit: never predicted, never learned
    unpacked: Unpacked
    originals: list[Event] | None  # kept for `enrich`
    extracted: Features | None = None  # see `Engine.extract`

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _edges(self) -> np.ndarray:
        stops = self.unpacked.events.rows["packed_stop"]
        return np.concatenate([[self.unpacked.packed_start], stops])

    @property
    def packed_sizes(self) -> np.ndarray:
        return np.diff(self._edges)

    def pack(self, rows: Sequence[int] | np.ndarray) -> bytes:
        """These events without id, label and ignored values, as `Engine.learn` takes them."""
        if not len(rows):
            return b""
        rows = as_array(rows)
        breaks = np.flatnonzero(np.diff(rows) != 1)  # neighbours are copied as one piece
        starts = self._edges[np.append(rows[0], rows[breaks + 1])].tolist()
        stops = self._edges[np.append(rows[breaks], rows[-1]) + 1].tolist()
        return b"".join(map(self.unpacked.packed.__getitem__, map(slice, starts, stops)))


def as_array(numbers: Sequence[int] | np.ndarray) -> np.ndarray:
    """numpy would take a range's items one by one."""
    if isinstance(numbers, range):
        return np.arange(numbers.start, numbers.stop, numbers.step)
    if isinstance(numbers, np.ndarray):
        return numbers.astype(np.int64, copy=False)
    return np.fromiter(numbers, np.int64, len(numbers))


def pop_path(event: Event, path: str) -> Any:
    """Remove a dotted path, however it is split into nested and literal keys; return its value."""
    found = event.pop(path, None)
    dot = path.find(".")
    while dot != -1:
        if isinstance(inner := event.get(path[:dot]), dict):
            nested = pop_path(inner, path[dot + 1 :])
            found = nested if found is None else found
        dot = path.find(".", dot + 1)
    return found


def _take(events: list[Event], path: str, given: Sequence[Any] | None) -> list[Any]:
    if "." in path:
        taken = list(map(pop_path, events, repeat(path)))
    else:
        taken = list(map(dict.pop, events, repeat(path), repeat(None)))
    if given is None:
        return taken
    return [own if other is None else other for own, other in zip(taken, given, strict=True)]


def _name_labels(raw: list[Any]) -> tuple[list[str | None], dict[int, Problem]]:
    kinds = set(map(type, raw)) - {type(None)}
    if kinds <= {str, int} or kinds == {bool}:  # not both: as keys, True and 1 are one
        try:
            names = {label: label_name(label) for label in set(raw)}
            return list(map(names.__getitem__, raw)), {}
        except EventError:
            pass
    labels: list[str | None] = [None] * len(raw)
    problems = {}
    for row, label in enumerate(raw):
        try:
            labels[row] = label_name(label)
        except EventError as error:
            problems[row] = Problem("bad_label", str(error))
    return labels, problems


def _past_limits(taken: list[Any], reader: EventReader) -> dict[int, str]:
    """An id or label may be published again, so it may not be nested without end either."""
    if set(map(type, taken)).isdisjoint((dict, list)):
        return {}
    return reader.read([{"": item} for item in taken]).refused


def _preserved(event: Event, settings: PipelineSettings) -> Event:
    """A copy that taking the id and label out of the event leaves whole."""
    if "." not in settings.id_field + settings.label_field:
        return event.copy()
    try:
        return copy.deepcopy(event)
    except RecursionError:  # nested far past the limit, so it is about to be refused
        return {}


def prepare(
    events: list[Event],
    reader: EventReader,
    settings: PipelineSettings,
    ids: Sequence[Any] | None,
    labels: Sequence[Any] | None,
) -> Batch:
    originals = [_preserved(event, settings) for event in events] if settings.enrich else None
    raw_labels = _take(events, settings.label_field, labels)
    names, bad_labels = _name_labels(raw_labels)
    own_ids = _take(events, settings.id_field, ids)
    unpacked = reader.read(events)
    reasons = _past_limits(own_ids, reader) | _past_limits(raw_labels, reader) | unpacked.refused
    refused = {row: Problem("past_limit", reasons[row]) for row in sorted(reasons)}
    for row in refused:
        names[row] = None
        bad_labels.pop(row, None)
    return Batch(own_ids, names, bad_labels, refused, unpacked, originals)
