"""Scores every labelled event on the prediction made before its label was learned.

The top class is scored even where the service would publish null; having none is a mistake.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from stream_nb.errors import StreamNBError
from stream_nb.model.core import Model
from stream_nb.model.labels import label_key
from stream_nb.pipeline.batch import Batch, Event
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.evaluation.findings import LeakCheck, OrderCheck
from stream_nb.pipeline.evaluation.results import Evaluation
from stream_nb.pipeline.evaluation.tallies import (
    NO_CLASS,
    THRESHOLDS,
    Baselines,
    ClassTally,
    ConfidenceTally,
    Confusion,
    LearningCurve,
)
from stream_nb.pipeline.field_types import field_type
from stream_nb.pipeline.metrics.scores import LEAST_PROBABILITY
from stream_nb.pipeline.predictions import Predictions
from stream_nb.pipeline.problems import Problem
from stream_nb.pipeline.settings import PipelineSettings


class Prequential:
    """Feed it a stream in batches of a few thousand, then ask for the result.

    A label is learned just after `delay` more events have been predicted, and only a random
    `label_rate` of the labels is learned at all. Every label is scored.

    >>> from stream_nb.model.settings import ModelSettings
    >>> run = Prequential(Model(ModelSettings()))
    >>> run.feed([{"text": text, "label": text} for text in ["good", "bad"] * 50])
    {}
    >>> run.result().accuracy
    0.98
    """

    def __init__(
        self,
        model: Model,
        settings: PipelineSettings | None = None,
        *,
        delay: int = 0,
        label_rate: float = 1.0,
        seed: int = 0,
    ) -> None:
        self._settings = settings or PipelineSettings()
        self._engine = Engine(model, self._settings)
        self._first_version = model.version
        self._delay, self._label_rate = delay, label_rate
        self._rng = np.random.default_rng(seed)
        self._waiting: deque[tuple[int, Event, str | None]] = deque()  # due after this event
        self._events = 0
        self.scored = 0
        self._loss = 0.0
        self._slots: dict[str, int] = {}  # by label_key
        self._names: list[str] = []
        self._baselines = Baselines()
        self._tallies = [ClassTally() for _ in ("model", "majority", "previous label")]
        self._confusion = Confusion()
        self._curve = LearningCurve()
        self._confidence = ConfidenceTally()
        self._order = OrderCheck()
        self._leaks = LeakCheck(self._is_feature)

    def feed(self, events: list[Event]) -> dict[int, Problem]:
        """Takes the dicts over. Returns the rows that could not be scored for a fault."""
        batch = self._engine.prepare(events)
        unreadable = batch.bad_labels
        learns = (self._rng.random(len(events)) < self._label_rate) & self._settings.learn
        rows = np.arange(len(events))  # where each event stands in the batch
        if self._delay:
            batch, learns, rows = self._with_late_labels(events, batch, learns)
        self._events += len(events)
        predictions = self._engine.predict(batch, learn=learns.tolist())

        columns = self._slots_of(predictions.classes, limited=False)
        problems = {**predictions.bad_labels, **batch.refused}
        labels = list(batch.labels)
        for row in problems:
            labels[row] = None
        truth = self._slots_of(labels, limited=True)
        guesses = self._baselines.guess_then_learn(np.where(learns, truth, NO_CLASS))
        labelled = np.flatnonzero(truth[rows] != NO_CLASS)
        scored = rows[labelled]
        self._score(predictions, columns, scored, truth[scored], [g[scored] for g in guesses])
        self._leaks.add(events, labelled, truth[scored])

        limit = self._engine.model.settings.max_classes
        crowded = Problem("bad_label", f"more than {limit} classes; is label_field right?")
        unusable = (row for row in np.flatnonzero(truth == NO_CLASS).tolist() if labels[row])
        problems.update(dict.fromkeys(unusable, crowded))
        faulty = np.flatnonzero(np.isin(rows, list(problems))).tolist()
        return unreadable | {event: problems[rows[event]] for event in faulty}

    def result(self) -> Evaluation:
        if not self.scored:
            raise StreamNBError("there are no labelled events to score")
        own, majority, previous = self._tallies
        order, summary = own.largest_first(), own.summary()
        classes = [own.score(slot, self._names[slot]) for slot in order]
        by_class = (
            self._confidence.thresholds(score.name, [slot], score.events)
            for slot, score in zip(order, classes, strict=True)
        )
        return Evaluation(
            events=self._events,
            scored=self.scored,
            learned=self._engine.model.version - self._first_version,
            delay=self._delay,
            label_rate=self._label_rate,
            accuracy=summary.accuracy,
            macro_f1=summary.macro_f1,
            log_loss=self._loss / self.scored,
            majority=majority.summary(),
            previous_label=previous.summary(),
            findings=self._order.findings(own.sizes) + self._leaks.findings(self._names),
            classes=classes,
            confusion=self._confusion.matrix(order),
            learning_curve=self._curve.points(),
            calibration=self._confidence.calibration(),
            threshold_values=THRESHOLDS,
            thresholds=[self._confidence.thresholds(None, order, self.scored), *by_class],
        )

    def _with_late_labels(
        self, events: list[Event], batch: Batch, learns: np.ndarray
    ) -> tuple[Batch, np.ndarray, np.ndarray]:
        """One batch in which each event comes twice: to be predicted, and later to be learned."""
        first_due = self._events + self._delay
        self._waiting.extend(
            (first_due + row, events[row], batch.labels[row])
            for row in np.flatnonzero(learns).tolist()
            if batch.labels[row] is not None and row not in batch.refused
        )
        moments = list(range(self._events, self._events + len(events)))
        both, labels = list(events), list(batch.labels)
        while self._waiting and self._waiting[0][0] < self._events + len(events):
            due, event, label = self._waiting.popleft()
            moments.append(due)
            both.append(event)
            labels.append(label)
        order = np.argsort(moments, kind="stable")
        picks = order.tolist()
        mixed = self._engine.prepare([both[i] for i in picks], labels=[labels[i] for i in picks])
        is_late = order >= len(events)
        return mixed, is_late, np.flatnonzero(~is_late)

    def _score(
        self,
        predictions: Predictions,
        columns: np.ndarray,
        rows: np.ndarray,
        truth: np.ndarray,
        baselines: list[np.ndarray],
    ) -> None:
        """`columns` holds the slot of each of the model's classes."""
        classes = len(self._names)
        guess = np.append(columns, NO_CLASS)[predictions.best[rows]]  # -1 takes the last
        column_of = np.full(classes, -1)
        column_of[columns] = np.arange(len(columns))
        known = (column_of[truth] >= 0) & (guess != NO_CLASS)
        probability = np.zeros(len(rows))
        probability[known] = predictions.probabilities[rows[known], column_of[truth[known]]]

        self.scored += len(rows)
        self._loss -= float(np.log(np.maximum(probability, LEAST_PROBABILITY)).sum())
        for tally, guessed in zip(self._tallies, [guess, *baselines], strict=True):
            tally.add(truth, guessed, classes)
        self._curve.add(*(guessed == truth for guessed in [guess, *baselines]))
        self._confusion.add(truth, guess, classes)
        self._confidence.add(guess, predictions.confidence[rows], guess == truth, classes)
        self._order.add(truth)

    def _slots_of(self, names: Sequence[str | None], *, limited: bool) -> np.ndarray:
        """Apart from the model's own numbering, since a label may never reach the model."""
        slots: dict[str | None, int] = {None: NO_CLASS}
        limit = self._engine.model.settings.max_classes
        for name in filter(None, dict.fromkeys(names)):
            key = label_key(name)
            if key not in self._slots and not (limited and len(self._names) >= limit):
                self._slots[key] = len(self._names)
                self._names.append(name)
            slots[name] = self._slots.get(key, NO_CLASS)
        return np.array([slots[name] for name in names], int)

    def _is_feature(self, path: str) -> bool:
        own = (self._settings.id_field, self._settings.label_field)
        return path not in own and field_type(self._engine.model.settings.fields, path) != "ignore"
