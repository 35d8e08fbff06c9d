"""Once a second, away from the worker's loop: look for drift and extend the dashboard's history."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from stream_nb.pipeline.metrics.drift import ErrorDrift, MixShift
from stream_nb.pipeline.metrics.recorder import Metrics
from stream_nb.pipeline.metrics.scores import WINDOW

log = logging.getLogger(__name__)

TICK = 1.0  # seconds
NO_PREDICTION = "(no prediction)"
_MARKS_KEPT = 50


class Point(NamedTuple):
    time: float
    events: float  # per second
    labels: float  # per second
    lag: int | None
    accuracy: float | None


class Mark(NamedTuple):
    time: float
    kind: str  # "errors" or "class_mix"
    text: str


class _Reading(NamedTuple):
    clock: float
    events: int
    labels: int
    scored: int
    mistakes: int


class History:
    """A bounded line of points, one every `step` ticks."""

    def __init__(self, metrics: Metrics, step: int, length: int) -> None:
        self.points: deque[Point] = deque(maxlen=length)
        self._metrics = metrics
        self._step = step
        self._ticks = 0
        self._last = self._read()

    def tick(self) -> None:
        self._ticks += 1
        if self._ticks % self._step:
            return
        last, now = self._last, self._read()
        self._last = now
        seconds, events, labels, scored, mistakes = np.subtract(now, last).tolist()
        accuracy = 1 - mistakes / scored if scored >= WINDOW else self._metrics.scores.accuracy()
        lag = self._metrics.consumer_lag
        self.points.append(Point(time.time(), events / seconds, labels / seconds, lag, accuracy))

    def _read(self) -> _Reading:
        totals, scores = self._metrics.totals, self._metrics.scores
        return _Reading(
            time.perf_counter(), totals["events"], totals["labels"], scores.total, scores.mistakes
        )


class Monitor:
    """Everything here is guarded by the lock of its `Metrics`."""

    def __init__(self, metrics: Metrics) -> None:
        self.metrics = metrics
        self.histories = {"minutes": History(metrics, 1, 600), "day": History(metrics, 120, 720)}
        self.marks: deque[Mark] = deque(maxlen=_MARKS_KEPT)
        self.detections = Counter(errors=0, class_mix=0)
        self.mix = MixShift()
        self._errors = ErrorDrift()
        self._recent_mixes: deque[np.ndarray] = deque([self._mix_totals()], maxlen=60)

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def tick_until_stopped() -> None:
            while not stop.wait(TICK):
                self.tick()

        thread = threading.Thread(target=tick_until_stopped, name="monitor", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def tick(self) -> None:
        with self.metrics.lock:
            for history in self.histories.values():
                history.tick()
            totals = self._mix_totals()
            if totals.sum() > self._recent_mixes[-1].sum():
                self._recent_mixes.append(totals)
            shift = self.mix.update(totals)
            mistakes = list(self.metrics.unread_mistakes)
            self.metrics.unread_mistakes.clear()
        if shift:
            name = self._mix_name(shift.position)
            self._mark("class_mix", f"{name} went from {shift.before:.0%} to {shift.after:.0%}")
        if mistakes and (rise := self._errors.update(np.concatenate(mistakes))):
            self._mark("errors", f"errors rose from {rise.before:.1%} to {rise.after:.1%}")

    def class_mix(self) -> list[tuple[str, float, float]]:
        """(class, share of the recent predictions, share of all), commonest lately first."""
        totals = self._recent_mixes[-1]
        for earlier in reversed(self._recent_mixes):
            recent = totals - earlier
            if recent.sum() >= WINDOW:
                break
        lately, ever = ((counts / max(counts.sum(), 1)).tolist() for counts in (recent, totals))
        return [
            (self._mix_name(slot), lately[slot], ever[slot])
            for slot in np.argsort(-recent, kind="stable").tolist()
            if totals[slot]
        ]

    def _mix_totals(self) -> np.ndarray:
        """Null predictions count as one more class, so that a surge of them is a shift too."""
        nulls = self.metrics.null_predictions
        return np.append(self.metrics.predicted, nulls.total() - nulls["warming_up"])

    def _mix_name(self, slot: int) -> str:
        names = self.metrics.class_names
        return names[slot] if slot < len(names) else NO_PREDICTION

    def _mark(self, kind: str, text: str) -> None:
        with self.metrics.lock:
            self.detections[kind] += 1
            self.marks.append(Mark(time.time(), kind, text))
        subject = "drift" if kind == "errors" else "the predicted class mix shifted"
        log.warning("%s: %s", subject, text, extra={"drift": kind})
