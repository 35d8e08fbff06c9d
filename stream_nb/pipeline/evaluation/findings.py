"""Signs that a file's figures say little about the live stream."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from stream_nb.pipeline.evaluation.results import Finding

_SAMPLE = 4000  # events, at most
_SAMPLED_VALUES = 200  # of each event
_SAMPLED_CHARS = 300  # of each string
_LEAST_MISTAKES = 10  # that the majority guess must make, for a field to be seen to remove them
_LEAK_MISTAKES = 0.02  # the share of those mistakes that a field may leave and still be a leak
_SORTED_CHANGES = 0.05  # the share of a shuffled file's changes of class that a sorted one has


class OrderCheck:
    """Counts how often the class changes from one labelled event to the next."""

    def __init__(self) -> None:
        self._changes = 0
        self._last = np.empty(0, int)

    def add(self, truth: np.ndarray) -> None:
        joined = np.concatenate([self._last, truth])
        self._changes += int(np.count_nonzero(np.diff(joined)))
        self._last = joined[-1:]

    def findings(self, sizes: np.ndarray) -> list[Finding]:
        events, classes = int(sizes.sum()), int(np.count_nonzero(sizes))
        if classes == 1:
            return [Finding("one_class", "Every label is the same, so any guess of it is right.")]
        if_shuffled = events - float((sizes.astype(float) ** 2).sum()) / events
        # Two sorted files joined, such as a training and a test set, pass each class twice.
        one_run_each = self._changes < 2 * classes and self._changes < if_shuffled / 4
        if not one_run_each and self._changes >= _SORTED_CHANGES * if_shuffled:
            return []
        times = "once" if self._changes == 1 else f"{self._changes:,} times"
        message = (
            f"The file looks sorted by class: the label changes {times}, against about "
            f"{if_shuffled:,.0f} in a mixed order. Unless events really arrive so, shuffle it "
            "before evaluating. `stream-nb train` shuffles by itself."
        )
        return [Finding("sorted", message)]


class LeakCheck:
    """Looks, in an even sample of the file, for one field that nearly always gives the class."""

    def __init__(self, is_feature: Callable[[str], bool]) -> None:
        self._is_feature = is_feature
        self._rng = np.random.default_rng(0)
        self._rate = 1.0
        self._sample: list[tuple[float, int, dict[str, Any]]] = []  # draw, class, values

    def add(self, events: Sequence[dict[str, Any]], rows: np.ndarray, truth: np.ndarray) -> None:
        draws = self._rng.random(len(rows))
        while len(self._sample) + np.count_nonzero(draws < self._rate) > _SAMPLE:
            self._rate /= 2
            self._sample = [kept for kept in self._sample if kept[0] < self._rate]
        for index in np.flatnonzero(draws < self._rate).tolist():
            values = itertools.islice(_values(events[rows[index]], ""), _SAMPLED_VALUES)
            self._sample.append((draws[index], int(truth[index]), dict(values)))

    def findings(self, names: Sequence[str]) -> list[Finding]:
        truth = [slot for _, slot, _ in self._sample]
        mistakes = len(truth) - max(Counter(truth).values(), default=0)
        if mistakes < _LEAST_MISTAKES:
            return []
        presence = Counter(path for _, _, values in self._sample for path in values)
        found = []
        for path, present in presence.items():
            if present < mistakes / 2 or not self._is_feature(path):
                continue
            column = [values.get(path) for _, _, values in self._sample]
            left = min(
                _lookup_mistakes(column, truth),
                _lookup_mistakes([value is None for value in column], truth),
                _neighbour_mistakes(column, truth),
                _spelling_mistakes(column, truth, names),
            )
            if left <= _LEAK_MISTAKES * mistakes:
                message = (
                    f"The field {path!r} gives the label away: it alone tells the class of "
                    f"{1 - left / len(truth):.1%} of the events. If it is not known yet when an "
                    f"event arrives, leave it out with --fields {path + '=ignore'!r}."
                )
                found.append(Finding("leak", message, path))
        return found


def _values(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _values(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        yield path, str(value[:_SAMPLED_VALUES])[:_SAMPLED_CHARS]
    elif value is not None and value != "":
        yield path, value[:_SAMPLED_CHARS] if isinstance(value, str) else value


def _lookup_mistakes(column: Sequence[Any], truth: Sequence[int]) -> int:
    """Guessing the class that other events with the same value have; a lone value is a miss."""
    by_value: defaultdict[Any, Counter[int]] = defaultdict(Counter)
    for value, slot in zip(column, truth, strict=True):
        by_value[value][slot] += 1
    tops = (max(counts.values()) for counts in by_value.values())
    return len(truth) - sum(top for top in tops if top > 1)


def _neighbour_mistakes(column: Sequence[Any], truth: Sequence[int]) -> int:
    """How often the class changes, beyond once each, along the values of a numeric field."""
    rows = [row for row, value in enumerate(column) if isinstance(value, int | float)]
    np.random.default_rng(0).shuffle(rows)  # or equal values would stay in the file's order
    ordered = [truth[row] for row in sorted(rows, key=column.__getitem__)]
    changes = sum(a != b for a, b in itertools.pairwise(ordered))
    return len(truth) - len(rows) + max(0, changes - (len(set(truth)) - 1))


def _spelling_mistakes(column: Sequence[Any], truth: Sequence[int], names: Sequence[str]) -> int:
    """Guessing the one class whose name stands in the text, as in `mail/spam/17.txt`."""
    slots = {names[slot].casefold(): slot for slot in set(truth)}
    choices = "|".join(map(re.escape, sorted(slots, key=len, reverse=True)))
    named_in = re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])").findall
    return sum(
        not isinstance(value, str) or {slots[n] for n in named_in(value.casefold())} != {slot}
        for value, slot in zip(column, truth, strict=True)
    )
