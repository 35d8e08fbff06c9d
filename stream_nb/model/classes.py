"""The classes a model knows, and which one a label means."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from stream_nb.errors import SettingsError
from stream_nb.model.kernel.layout import NO_LABEL
from stream_nb.model.labels import class_name, label_key
from stream_nb.model.settings import ModelSettings

_REMEMBERED_SPELLINGS = 10_000


class Assigned(NamedTuple):
    places: np.ndarray  # each row's class, counting on into `new`; NO_LABEL if it has none
    new: list[Hashable]  # the classes that learning these rows adds, in order
    refused: dict[int, str]  # row -> why its label cannot be used


class Classes:
    """Labels from Python are one class when they are equal; names, when their keys are."""

    def __init__(self, settings: ModelSettings, labels: Sequence[Hashable] = ()) -> None:
        self._limit = settings.max_classes
        self._declared = {label_key(name): name for name in settings.classes or settings.priors}
        self._priors = {label_key(name): prior for name, prior in settings.priors.items()}
        if self._priors and self._priors.keys() != self._declared.keys():
            odd = ", ".join(sorted(self._priors.keys() ^ self._declared.keys()))
            raise SettingsError(
                f"priors and classes must name the same classes, but differ on {odd}"
            )
        self.labels: list[Hashable] = []
        self.names: list[str] = []
        self.by_label: dict[Any, int] = {None: NO_LABEL}
        self._by_key: dict[str, int] = {}
        self._by_spelling: dict[Any, int] = {None: NO_LABEL}
        for label in labels:
            self.add(label)

    def add(self, label: Hashable) -> None:
        self.by_label[label] = len(self.labels)
        self._by_key.setdefault(label_key(class_name(label)), len(self.labels))
        self.labels.append(label)
        self.names.append(class_name(label))

    def fixed_priors(self) -> list[float]:
        whole = sum(sorted(self._priors.values())) or 1.0
        return [self._priors.get(label_key(name), 0.0) / whole for name in self.names]

    def assign(
        self, labels: Sequence[Any], by_name: bool, may_add: Sequence[bool] | None = None
    ) -> Assigned:
        """Find each label's class, as if the rows where `may_add` holds were learned in order."""
        known = self._by_spelling if by_name else self.by_label
        with suppress(KeyError):
            return Assigned(np.fromiter(map(known.__getitem__, labels), np.int32), [], {})
        places = list(map(known.get, labels))
        new: dict[Any, tuple[int, Hashable]] = {}
        refused: dict[int, str] = {}
        unknown = [row for row, place in enumerate(places) if place is None]
        keys = {labels[row]: labels[row] for row in unknown}
        if by_name:
            keys = {name: label_key(name) for name in keys}
            self._remember(keys)
        for row in unknown:
            label, key = labels[row], keys[labels[row]]
            if by_name and key in self._by_key:
                places[row] = self._by_key[key]
            elif key in new:
                continue
            elif reason := self._refusal(label, len(self.labels) + len(new)):
                refused[row] = reason
            elif may_add is None or may_add[row]:
                spelled = self._declared.get(key, label) if by_name else label
                new[key] = len(self.labels) + len(new), spelled
        for row in unknown:
            if places[row] is None:
                places[row] = new.get(keys[labels[row]], (NO_LABEL,))[0]
        return Assigned(np.array(places, np.int32), [label for _, label in new.values()], refused)

    def _remember(self, keys: dict[str, str]) -> None:
        if len(self._by_spelling) < _REMEMBERED_SPELLINGS:
            known = {name: self._by_key[key] for name, key in keys.items() if key in self._by_key}
            self._by_spelling.update(known)

    def _refusal(self, label: Hashable, class_count: int) -> str | None:
        if self._declared and label_key(class_name(label)) not in self._declared:
            declared = ", ".join(list(self._declared.values())[:20])
            return f"the label {label!r} is not one of the declared classes ({declared})"
        if class_count >= self._limit:
            return (
                f"the label {label!r} would pass the limit of {self._limit} classes; "
                "check label_field, or raise max_classes"
            )
        return None
