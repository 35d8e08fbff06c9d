"""Two signs that the stream has changed: more mistakes, and another mix of predicted classes."""

import importlib.machinery
import importlib.util
import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

MOST_UPDATES = 10_000  # per call; more labels than this are averaged in blocks
LEAST_RISE = 0.01  # ADWIN also finds changes too small to matter, given enough labels
_SHORT_RUN = 100

MIX_WINDOW = 1000  # predictions, at least
MIX_DISTANCE = 0.15  # Hellinger; about 1% -> 10%, 13% -> 30% or 50% -> 70% of one class
_WINDOWS_TO_SETTLE = 3
_WINDOWS_TO_CONFIRM = 2  # one odd window is a burst
_WINDOWS_REMEMBERED = 50


class Change(NamedTuple):
    before: float
    after: float
    position: int = 0  # for a mix, the class whose share moved most


@cache
def _adwin_class() -> Any:
    """river's ADWIN, loaded from its own file.

    `import river.drift` also loads scipy.stats for other detectors: seconds of holding the GIL
    in a worker that is already serving.
    """
    import river

    folder = str(Path(river.__file__).parent / "drift")
    spec = importlib.machinery.PathFinder.find_spec("river.drift.adwin", [folder])
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.ADWIN


class ErrorDrift:
    """ADWIN on the error stream. A fall in errors is the model learning, and is not reported."""

    def __init__(self) -> None:
        self._adwin: Any = None
        self._before: float | None = None
        self._latest = np.zeros(0)

    def update(self, mistakes: np.ndarray) -> Change | None:
        """Take the next labels, true where the prediction was wrong. Gives the largest rise."""
        adwin = self._adwin = self._adwin or _adwin_class()()
        starts = np.arange(0, len(mistakes), math.ceil(len(mistakes) / MOST_UPDATES))
        sizes = np.diff(starts, append=len(mistakes))
        errors = np.add.reduceat(mistakes, starts, dtype=np.int64) / sizes
        earlier = self._latest[-MOST_UPDATES:]
        self._latest = np.concatenate([earlier, errors])
        rises = []
        before = self._before
        for count, error in enumerate(errors.tolist(), len(earlier) + 1):
            adwin.update(error)
            if adwin.drift_detected:
                # ADWIN has just dropped the older part of its window.
                if before is not None and adwin.estimation > before:
                    kept = self._latest[:count][-int(adwin.width) :]
                    rises.append(Change(before, _level_since_change(kept, before)))
                before = None
            elif count % adwin.clock == 0:
                before = adwin.estimation
        self._before = before
        rises = [rise for rise in rises if rise.after > rise.before + LEAST_RISE]
        return max(rises, key=lambda rise: rise.after - rise.before, default=None)


def _level_since_change(errors: np.ndarray, before: float) -> float:
    """The mean of the ending that stands out most; ADWIN's window starts well before the change."""
    lengths = np.arange(1, len(errors) + 1)
    means = np.cumsum(errors[::-1]) / lengths
    # The floor stops two mistakes in a row from reading as 100%.
    standing_out = (means - before) * lengths / np.sqrt(lengths + _SHORT_RUN)
    return float(means[np.argmax(standing_out)])


class MixShift:
    """Compares each window of predictions with those before it. Needs no labels."""

    def __init__(self) -> None:
        self.distance: float | None = None
        self.usual: np.ndarray | None = None  # shares
        self._counted: np.ndarray | int = 0
        self._windows = 0
        self._odd_windows = 0

    def update(self, totals: np.ndarray) -> Change | None:
        """Take the predictions so far per class."""
        window = totals - self._counted
        size = int(window.sum())
        if size < MIX_WINDOW:
            return None
        self._counted = totals.copy()
        shares = window / size
        usual = shares if self.usual is None else self.usual
        if self._windows >= _WINDOWS_TO_SETTLE:
            self.distance = _hellinger(usual, shares, size)
            if self.distance > MIX_DISTANCE:
                self._odd_windows += 1
                if self._odd_windows < _WINDOWS_TO_CONFIRM:
                    return None
                self.usual, self._windows, self._odd_windows = shares, 1, 0
                grew = int(np.argmax(np.sqrt(shares) - np.sqrt(usual)))
                return Change(float(usual[grew]), float(shares[grew]), grew)
        self._odd_windows = 0
        self._windows += 1
        self.usual = usual + (shares - usual) / min(self._windows, _WINDOWS_REMEMBERED)
        return None


def _hellinger(usual: np.ndarray, shares: np.ndarray, size: int) -> float:
    """From 0 to 1, less what sampling alone gives: many classes would else look like a shift."""
    by_chance = (np.count_nonzero(usual) - 1) / (8 * size)
    return math.sqrt(max(0.0, 1 - float(np.sqrt(usual * shares).sum()) - by_chance))
