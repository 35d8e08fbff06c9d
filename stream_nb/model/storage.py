"""The model's arrays: making them, resizing them, and keeping them within `max_memory`."""

import contextlib
import math
import sys
from collections.abc import Iterator, Mapping

import numpy as np

from stream_nb.model import pages
from stream_nb.model.kernel import bernoulli, drift, eviction, index, layout, tables, weighted
from stream_nb.model.kernel.layout import GROWING, State
from stream_nb.model.kernel.loop import LARGEST_UNIT
from stream_nb.model.settings import ModelSettings

_USABLE = 0.9  # of max_memory; the rest is the arrays' room to grow into
_AFTER_EVICTION = 0.65  # of a limit; so that one sweep pays for many events
_RESERVE = 16
_GROWTH = 4.0  # each step costs a new index
_PRIOR_LABELS = 3_000  # the prior follows about this many recent labels
_SCORINGS = {
    "multinomial": layout.MULTINOMIAL,
    "bernoulli": layout.BERNOULLI,
    "complement": layout.COMPLEMENT,
}

Arrays = dict[str, np.ndarray]


def shapes(head: layout.Record) -> dict[str, tuple[np.dtype, tuple[int, ...]]]:
    """The type and shape of the used part of each array that holds learned state."""
    fields, classes = int(head.fields), int(head.classes)
    return {
        "head": (layout.HEAD, (1,)),
        "classes": (layout.CLASS, (classes,)),
        "fields": (layout.FIELD, (fields,)),
        "totals": (np.dtype("<f8"), (fields, layout.COUNTED_VIEWS, layout.TABLES, classes)),
        "moments": (layout.MOMENTS, (fields, classes)),
        "names": (np.dtype("u1"), (int(head.names),)),
        "features": (layout.FEATURE, (int(head.features),)),
        "cells": (layout.CELL, (int(head.cells),)),
        "words": (np.dtype("u1"), (int(head.words),)),
    }


def clone(array: np.ndarray, room: np.ndarray | None = None) -> np.ndarray:
    """A copy, at the start of the bytes in `room` if it fits there.

    numpy would copy records field by field, far more slowly.
    """
    if room is not None and 0 < array.nbytes <= len(room):
        copied = room[: array.nbytes].view(array.dtype).reshape(array.shape)
    else:
        copied = np.empty(array.shape, array.dtype)
    copied.view(np.uint8)[...] = np.ascontiguousarray(array).view(np.uint8)
    return copied


def _empty_arrays() -> Arrays:
    head = np.zeros(1, layout.HEAD)
    head["unit"], head["prior_weight"] = 1.0, weighted.FIRST_PRIOR_WEIGHT
    arrays = {name: np.zeros(shape, dtype) for name, (dtype, shape) in shapes(head[0]).items()}
    return arrays | {"head": head}


def _rules(settings: ModelSettings) -> np.ndarray:
    rules = np.zeros(1, layout.RULES)
    half_life = settings.half_life or math.inf
    is_weighted = settings.scoring == "weighted"
    rules["scoring"] = layout.WEIGHTED if is_weighted else _SCORINGS[settings.text_model]
    rules["keep_words"], rules["fixed_priors"] = settings.keep_words, bool(settings.priors)
    rules["byte_limit"] = int(_USABLE * int(settings.max_memory))
    rules["alpha"], rules["ddof"] = settings.alpha, settings.ddof
    # Rounded, because the last bit of a power differs between C libraries.
    rules["unit_growth"] = float(f"{2 ** (1 / half_life):.13g}")
    rules["prior_window"] = min(_PRIOR_LABELS, 1.5 * half_life)
    return rules


class Storage:
    """Owns a `State`. Its arrays are replaced as they grow, so keep none between calls."""

    def __init__(self, settings: ModelSettings, arrays: Arrays | None = None) -> None:
        """Takes `arrays` over."""
        self._max_memory = int(settings.max_memory)
        self.state = State(
            **(arrays or _empty_arrays()),
            levels=np.zeros(0, layout.LEVEL),
            field_index=index.new_index(0),
            feature_index=index.new_index(0),
            rules=_rules(settings),
        )
        self.head = self.state.head[0]
        self.head.levels = 0
        self._refit({})
        self.rebuild_levels(with_sums=False)

    def used(self) -> Arrays:
        """Views of the learned state."""
        return {
            name: getattr(self.state, name)[tuple(map(slice, shape))]
            for name, (_, shape) in shapes(self.head).items()
        }

    def make_room(self, needs: Mapping[str, int]) -> None:
        """Let each named array take that many more items."""
        if any(self.head[name] + needs[name] > len(getattr(self.state, name)) for name in needs):
            self._refit(needs)

    def trim(self) -> None:
        """Give back room that a very large event or a new class took past the limit."""
        if sum(array.nbytes for array in self.state) > self._max_memory:
            self._refit({})

    def widen(self, classes: int) -> None:
        """Give the arrays that are kept by class this many classes."""
        known = self.head.classes
        self._resize("classes", known, classes)
        state = self.state
        totals = np.zeros((*state.totals.shape[:-1], classes))
        moments = np.zeros((len(state.moments), classes), layout.MOMENTS)
        totals[..., :known], moments[:, :known] = (
            state.totals[..., :known],
            state.moments[:, :known],
        )
        self.state = state._replace(totals=totals, moments=moments)
        self.trim()

    def upkeep(self) -> None:
        """Forget, rescale and evict as needed. What it does depends only on the labels learned."""
        head, limit = self.head, int(self.state.rules[0].byte_limit)
        if drift.has_drifted(head):
            self.state.cells["hard"] = self.state.totals[:, :, layout.HARD] = 0.0
            head.calm_labels, head.excess = 0, 0.0
        faded = head.unit > LARGEST_UNIT
        if faded:
            self._rescale()
        # Features go with their field, or they would outlive its totals and count again later.
        if crowded := tables.too_many_fields(head, limit):
            self._evict_fields(int(_AFTER_EVICTION * tables.FIELD_SHARE * limit))
        if faded or crowded or tables.too_many_features(head, limit):
            budget = int(_AFTER_EVICTION * limit) - int(tables.field_bytes(head))
            bytes_by_step = np.zeros(eviction.WORTH_STEPS, int)
            try:
                eviction.evict_features.call(self.state, budget, bytes_by_step)
            finally:  # Ctrl-C must not leave the index pointing at features that have moved
                self._refit({})
                self.rebuild_levels(with_sums=True)

    def rebuild_levels(self, with_sums: bool) -> None:
        if self.state.rules[0].scoring == layout.BERNOULLI:
            while not bernoulli.rebuild.call(self.state, with_sums):
                self._resize("levels", 0, 2 * len(self.state.levels))

    @contextlib.contextmanager
    def unlimited(self) -> Iterator[None]:
        """Let the model grow freely for a while. Call `upkeep` afterwards."""
        limit = int(self.state.rules[0].byte_limit)
        self.state.rules["byte_limit"] = sys.maxsize // 2
        try:
            yield
        finally:
            self.state.rules["byte_limit"] = limit

    def _resize(self, name: str, used: int, size: int, afresh: bool = True) -> None:
        """One array at a time, so that the memory never doubles. All past `used` ends up zero.

        An array is the start of a much longer one, whose pages cost nothing until they are used.
        Unless `afresh`, it just takes in more of that.
        """
        old = getattr(self.state, name)
        if afresh or not isinstance(old.base, np.ndarray) or not len(old) <= size <= len(old.base):
            item_bytes = max(1, old.itemsize * math.prod(old.shape[1:]))
            most = max(size, self._max_memory // item_bytes)
            reserved = most if _RESERVE**2 * size > most else _RESERVE * size  # no large copy later
            whole = pages.zeros((reserved, *old.shape[1:]), old.dtype)
            whole[:used].view(np.uint8)[...] = old[:used].view(np.uint8)
        else:
            whole = old.base
        self.state = self.state._replace(**{name: whole[:size]})

    def _refit(self, needs: Mapping[str, int]) -> None:
        """Share the free memory between the arrays, and index them anew."""
        head = self.head
        least = self.state.head.copy()[0]
        for name in GROWING:
            least[name] = max(1, head[name] + needs.get(name, 0))
        room = (
            self._max_memory
            - self.state.head.nbytes
            - self.state.classes.nbytes
            - self.state.rules.nbytes
        )
        growth = max(1.0, min(_GROWTH, room / tables.model_bytes(least)))
        sizes = {name: int(least[name] * growth) for name in GROWING}
        indexed = self.state._replace(
            field_index=index.new_index(sizes["fields"]),
            feature_index=index.new_index(sizes["features"]),
        )
        index.fill_indexes.call(indexed, True)
        self.state = indexed
        del indexed  # or it would keep the old arrays alive
        self._resize("totals", head.fields, sizes["fields"])
        self._resize("moments", head.fields, sizes["fields"])
        for name in GROWING:
            self._resize(name, head[name], sizes[name], afresh=not needs)

    def _rescale(self) -> None:
        """Bring the unit back to 1, before it overflows."""
        state = self.state
        counts = [state.classes["examples"], state.fields["mentions"], state.totals]
        counts += [state.moments["n"], state.moments["m2"], state.features["mentions"]]
        for count in (*counts, state.cells["plain"], state.cells["hard"]):
            count /= self.head.unit
        self.head.unit = 1.0

    def _evict_fields(self, budget: int) -> None:
        """Keep the worthiest fields. A sweep of features must follow."""
        head, state = self.head, self.state
        fields = state.fields[: head.fields]
        worth = eviction.worth(fields["mentions"], head.version - fields["last_seen"])
        ranked = np.argsort(-worth, kind="stable")
        costs = np.cumsum(fields["name_size"][ranked].astype(int) + tables.bytes_per_field(head))
        keep = np.zeros(len(fields), bool)
        keep[ranked[costs <= budget]] = True
        names = state.names[: head.names][np.repeat(keep, fields["name_size"])]
        head.evictions += len(fields) - keep.sum()
        head.fields, head.names = keep.sum(), len(names)
        for array, kept in (
            (state.fields, fields[keep]),
            (state.totals, state.totals[: len(keep)][keep]),
            (state.moments, state.moments[: len(keep)][keep]),
            (state.names, names),
        ):
            array.view(np.uint8).fill(0)
            array[: len(kept)] = kept
        sizes = state.fields["name_size"][: head.fields]
        state.fields["name_at"][: head.fields] = np.cumsum(sizes) - sizes
        state.field_index.fill(0)
        index.fill_indexes.call(state, False)
