"""Running counts behind the figures. None of them grows with the number of events.

A class is a slot: an index into the evaluation's own list of names, or NO_CLASS.
"""

import numpy as np

from stream_nb.pipeline.evaluation.results import (
    Baseline,
    CalibrationBin,
    ClassScore,
    CurvePoint,
    Thresholds,
)

NO_CLASS = -1
THRESHOLDS = [*(step / 100 for step in range(100)), 0.995, 0.999]
_CALIBRATION_BINS = 10
_CURVE_POINTS = 50  # at most; neighbours are merged to stay within it


def _count(slots: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(slots[slots != NO_CLASS], minlength=classes)


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _grown(table: np.ndarray, *shape: int) -> np.ndarray:
    if table.shape == shape:
        return table
    return np.pad(table, [(0, new - old) for new, old in zip(shape, table.shape, strict=True)])


class ClassTally:
    """Enough for accuracy, precision, recall and F1."""

    def __init__(self) -> None:
        self._counts = np.zeros((3, 0), np.int64)  # true, predicted, both

    def add(self, truth: np.ndarray, guess: np.ndarray, classes: int) -> None:
        self._counts = _grown(self._counts, 3, classes)
        self._counts += [_count(s, classes) for s in (truth, guess, truth[truth == guess])]

    @property
    def sizes(self) -> np.ndarray:
        return self._counts[0]

    def largest_first(self) -> list[int]:
        """The classes that occurred or were predicted."""
        order = np.argsort(-self.sizes, kind="stable")
        return order[self._counts.sum(axis=0)[order] > 0].tolist()

    def score(self, slot: int, name: str = "") -> ClassScore:
        true, predicted, right = self._counts[:, slot].tolist()
        f1 = 2 * right / (true + predicted)
        return ClassScore(name, true, _ratio(right, predicted), _ratio(right, true), f1)

    def summary(self) -> Baseline:
        f1 = [self.score(slot).f1 for slot in self.largest_first()]
        return Baseline(float(self._counts[2].sum() / self.sizes.sum()), sum(f1) / len(f1))


class Confusion:
    def __init__(self) -> None:
        self._counts = np.zeros((0, 1), np.int64)  # column 0 is NO_CLASS

    def add(self, truth: np.ndarray, guess: np.ndarray, classes: int) -> None:
        self._counts = _grown(self._counts, classes, classes + 1)
        np.add.at(self._counts, (truth, guess + 1), 1)

    def matrix(self, order: list[int]) -> list[list[int]]:
        return self._counts[np.ix_(order, [slot + 1 for slot in order] + [0])].tolist()


class LearningCurve:
    def __init__(self) -> None:
        self._width = 10  # events to a point
        self._sums = np.zeros((4, _CURVE_POINTS))  # events, then hits of each guesser
        self._events = 0

    def add(self, *hits: np.ndarray) -> None:
        """For the model, the majority and the previous label: which events each got right."""
        start, self._events = self._events, self._events + len(hits[0])
        while self._events > self._width * _CURVE_POINTS:
            merged = self._sums[:, ::2] + self._sums[:, 1::2]
            self._sums = _grown(merged, *self._sums.shape)
            self._width *= 2
        points = np.arange(start, self._events) // self._width
        self._sums += [np.bincount(points, weights, _CURVE_POINTS) for weights in (None, *hits)]

    def points(self) -> list[CurvePoint]:
        sums = self._sums[:, self._sums[0] > 0]
        if sums.shape[1] > 1 and sums[0, -1] < self._width / 2:  # too few to stand alone
            sums[:, -2] += sums[:, -1]
            sums = sums[:, :-1]
        ends = np.cumsum(sums[0]).astype(int).tolist()
        shares = (sums[1:] / sums[0]).T.tolist()
        return [CurvePoint(end, *share) for end, share in zip(ends, shares, strict=True)]


class ConfidenceTally:
    """How often predictions of each confidence were right."""

    def __init__(self) -> None:
        self._bins = np.zeros((3, _CALIBRATION_BINS))  # events, confidence, hits
        self._by_class = np.zeros((2, 0, len(THRESHOLDS)), np.int64)  # wrong, right

    def add(self, guess: np.ndarray, confidence: np.ndarray, hit: np.ndarray, classes: int) -> None:
        answered = guess != NO_CLASS
        guess, confidence, hit = guess[answered], confidence[answered], hit[answered]
        bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
        self._bins += [np.bincount(bins, w, _CALIBRATION_BINS) for w in (None, confidence, hit)]
        self._by_class = _grown(self._by_class, 2, classes, len(THRESHOLDS))
        highest_passed = np.searchsorted(THRESHOLDS, confidence, side="right") - 1
        np.add.at(self._by_class, (hit.astype(int), guess, highest_passed), 1)

    def calibration(self) -> list[CalibrationBin]:
        return [
            CalibrationBin(int(events), confidence / events, hits / events)
            for events, confidence, hits in self._bins.T.tolist()
            if events
        ]

    def thresholds(self, name: str | None, slots: list[int], events: int) -> Thresholds:
        """For predictions of any of `slots`, which `events` events truly belong to."""
        counts = self._by_class[:, slots].sum(axis=1)
        wrong, right = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
        precision = list(map(_ratio, right, right + wrong))
        return Thresholds(name, precision, [_ratio(hits, events) for hits in right])


class Baselines:
    """Guesses the most frequent, and the latest, of the labels learned so far."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {NO_CLASS: 0}
        self._majority = self._previous = NO_CLASS

    def guess_then_learn(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both guesses before each row; a row of NO_CLASS teaches nothing."""
        counts, majority, previous = self._counts, self._majority, self._previous
        majorities, latest = [], []
        for label in labels.tolist():
            majorities.append(majority)
            latest.append(previous)
            if label != NO_CLASS:
                counts[label] = count = counts.get(label, 0) + 1
                previous = label
                if count > counts[majority]:
                    majority = label
        self._majority, self._previous = majority, previous
        return np.array(majorities, int), np.array(latest, int)
