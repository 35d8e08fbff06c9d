"""The one object that a worker reports to. Every call is cheap and safe from any thread."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stream_nb.model.core import Model
from stream_nb.model.labels import label_key
from stream_nb.pipeline.batch import Batch
from stream_nb.pipeline.metrics.scores import RecentScores
from stream_nb.pipeline.predictions import REASONS, Predictions
from stream_nb.pipeline.problems import Problem

NAMED_CLASSES = 100  # classes past this many are counted together, so that series stay few
OTHER_CLASSES = "(other)"
COMMIT_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)  # seconds
_RECENT_DEAD_LETTERS = 20
_EXCERPT_BYTES = 200
_REASON_CHARS = 400
_UNREAD_MISTAKE_BATCHES = 1000


class DeadLetter(NamedTuple):
    time: float
    source: str
    cause: str
    reason: str
    excerpt: str


class Metrics:
    """Report a batch only once it is committed: an aborted one is read and counted again."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.started_at = time.time()
        self.model: Callable[[], Model | None] = lambda: None  # the worker replaces this
        self.is_ready = False
        self.last_heartbeat = time.monotonic()
        self.totals: Counter[str] = Counter()
        self.class_names = [OTHER_CLASSES]
        self.predicted = np.zeros(NAMED_CLASSES + 1, np.int64)  # by position in class_names
        self.null_predictions: Counter[str] = Counter()
        self.dead_letter_causes: Counter[str] = Counter()
        self.recent_dead_letters: deque[DeadLetter] = deque(maxlen=_RECENT_DEAD_LETTERS)
        self.late_label_outcomes: Counter[str] = Counter()
        self.commit_counts = [0] * (len(COMMIT_BUCKETS) + 1)
        self.commit_seconds = 0.0
        self.consumer_lag: int | None = None
        self.journal_lag: int | None = None
        self.snapshot_at: float | None = None
        self.scores = RecentScores()
        # Waits here for the drift detector, which runs in another thread.
        self.unread_mistakes: deque[np.ndarray] = deque(maxlen=_UNREAD_MISTAKE_BATCHES)
        self._slots: dict[str, int] = {}

    @property
    def snapshot_age(self) -> float | None:
        return None if self.snapshot_at is None else max(0.0, time.time() - self.snapshot_at)

    def heartbeat(self) -> None:
        """Once per turn of any loop, restoring and waiting included. Silence fails /healthz."""
        self.last_heartbeat = time.monotonic()

    def ready(self, is_ready: bool) -> None:
        """True once the model is restored; false again while it is restored anew."""
        self.is_ready = is_ready

    def batch(self, batch: Batch, predictions: Predictions) -> None:
        """The results of `Engine.prepare` and `Engine.predict`."""
        best, reasons, truth = predictions.best, predictions.reasons, predictions.truth
        published = np.ones(len(best), np.bool_)
        published[list(batch.refused)] = False
        labelled = (truth >= 0) & published
        if np.count_nonzero(labelled) + batch.labels.count(None) < len(best):
            # Some label names a class that the model lacks, so its prediction was a mistake.
            labelled = np.array([label is not None for label in batch.labels]) & published
            labelled[list(predictions.bad_labels)] = False
        scored = np.flatnonzero(labelled & (best >= 0))
        by_reason = np.bincount(reasons[published], minlength=len(REASONS)).tolist()
        with self.lock:
            # The extra last item serves the index -1: a class that the model lacks.
            slots = self._slots_of([*predictions.classes, None])
            self.totals["events"] += sum(by_reason)
            self.totals["labels"] += int(np.count_nonzero(labelled))
            answers = slots[best[published & (reasons == 0)]]
            self.predicted += np.bincount(answers, minlength=len(self.predicted))
            self.null_predictions.update(dict(zip(REASONS[1:], by_reason[1:], strict=True)))
            if len(scored):
                truth, best = truth[scored], best[scored]
                probability = np.where(truth >= 0, predictions.probabilities[scored, truth], 0.0)
                self._score(slots[truth], slots[best], truth != best, probability)

    def late_labels(
        self,
        labels: Sequence[str],
        top_classes: Sequence[str | None],
        probabilities: Sequence[float | None] | None = None,
    ) -> None:
        """Score first labels against what was published for their events.

        `top_classes` is None where no class was known. `probabilities` is what each prediction
        gave to its label, or None where that was not kept.
        """
        places = {name: at for at, name in enumerate(dict.fromkeys([None, *top_classes, *labels]))}
        truth, best = (np.fromiter(map(places.get, names), int) for names in (labels, top_classes))
        keys = [None if name is None else label_key(name) for name in places]
        classes = np.array(list(map(keys.index, keys)))
        given = np.array(probabilities or [None] * len(labels), float)[best > 0]
        truth, best = truth[best > 0], best[best > 0]
        with self.lock:
            self.totals["labels"] += len(labels)
            if len(best):
                slots = self._slots_of(list(places))
                self._score(slots[truth], slots[best], classes[truth] != classes[best], given)

    def late_label_outcome(self, outcome: str, count: int = 1) -> None:
        """`outcome` is a fixed word: matched, corrected, repeated, unmatched or whole_event."""
        with self.lock:
            self.late_label_outcomes[outcome] += count

    def dead_letter(self, problem: Problem, source: str, value: bytes | None) -> None:
        """`source` is `topic/partition/offset`. Only the dashboard shows reason and value."""
        excerpt = (value or b"")[:_EXCERPT_BYTES].decode(errors="backslashreplace")
        letter = DeadLetter(
            time.time(), source, problem.cause, problem.reason[:_REASON_CHARS], excerpt
        )
        with self.lock:
            self.dead_letter_causes[problem.cause] += 1
            self.recent_dead_letters.append(letter)

    def committed(self, seconds: float) -> None:
        with self.lock:
            self.commit_counts[sum(seconds > bound for bound in COMMIT_BUCKETS)] += 1
            self.commit_seconds += seconds

    def aborted(self) -> None:
        self._count("aborts", 1)

    def tombstones(self, count: int) -> None:
        self._count("tombstones", count)

    def gap(self, messages: int) -> None:
        """Retention deleted this many offsets of input before they were read."""
        self._count("gaps", 1)
        self._count("gap_messages", messages)

    def skipped_labels(self, count: int) -> None:
        """Committed journal entries that the model could not learn."""
        self._count("skipped_labels", count)

    def restored(self) -> None:
        self._count("restores", 1)

    def lag(self, *, consumer: int | None = None, journal: int | None = None) -> None:
        """Offsets still to read: over this worker's input partitions, and in the journal."""
        if consumer is not None:
            self.consumer_lag = consumer
        if journal is not None:
            self.journal_lag = journal

    def snapshot(self, created_at: float | None = None) -> None:
        """A snapshot was written just now, or one made at that Unix time was found."""
        self.snapshot_at = time.time() if created_at is None else created_at

    def _count(self, name: str, count: int) -> None:
        with self.lock:
            self.totals[name] += count

    def _score(
        self, truth: np.ndarray, predicted: np.ndarray, wrong: np.ndarray, probability: np.ndarray
    ) -> None:
        self.scores.add(truth, predicted, wrong, probability)
        self.unread_mistakes.append(wrong)

    def _slots_of(self, names: Sequence[str | None]) -> np.ndarray:
        """Positions in `class_names`. They outlast the model's own, which an import reorders."""
        slots: dict[str | None, int] = {None: 0}
        for name in dict.fromkeys(names):
            if name is None:
                continue
            key = label_key(name)
            if key not in self._slots and len(self._slots) < NAMED_CLASSES:
                self._slots[key] = len(self.class_names)
                self.class_names.append(name)
            slots[name] = self._slots.get(key, 0)
        return np.array([slots[name] for name in names], np.intp)
