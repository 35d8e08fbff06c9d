"""The peers' prequential error and log loss on a stream, remembered by the stream's hash."""

import math
import time
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from benchmarks.peers import river_models, vowpal
from benchmarks.peers.features import Schema
from benchmarks.synthetic import Event
from benchmarks.workloads import cached, digest, read_events
from stream_nb.pipeline.metrics.scores import LEAST_PROBABILITY

VOWPAL_WABBIT = "vw_oaa"
# Each prediction of theirs walks the whole vocabulary. Only these are ever given up on.
_SLOW = ("river_ComplementNB", "river_BernoulliNB")


class Feedback(NamedTuple):
    """A label is learned after `delay` more events, and only a random `label_rate` of them."""

    delay: int = 0
    label_rate: float = 1.0

    def lessons(self, events: int) -> list[int | None]:
        """For each event, the one that is learned just after it. `Prequential` draws the same."""
        kept = np.random.default_rng(0).random(events) < self.label_rate
        due = range(-self.delay, events - self.delay)
        return [row if row >= 0 and kept[row] else None for row in due]


class Score(msgspec.Struct):
    error: float
    log_loss: float


def prequential(
    model: Any, features: list[Any], labels: list[str], feedback: Feedback, seconds: float
) -> Score | None:
    """None as soon as the pace shows that the run would need more CPU time than `seconds`."""
    began, mistakes, loss = time.process_time(), 0, 0.0
    for row, lesson in enumerate(feedback.lessons(len(labels))):
        if row < feedback.delay:  # nobody has had a label yet, so it would compare only guesses
            continue
        probabilities = model.predict_proba_one(features[row])
        mistakes += max(probabilities, key=probabilities.get, default=None) != labels[row]
        loss -= math.log(max(LEAST_PROBABILITY, probabilities.get(labels[row], 0.0)))
        if lesson is not None:
            model.learn_one(features[lesson], labels[lesson])
        spent = time.process_time() - began
        if spent > seconds / 10 and spent * len(labels) / (row + 1) > seconds:
            return None
    scored = max(1, len(labels) - feedback.delay)
    return Score(mistakes / scored, loss / scored)


class Peers:
    """The peers that can read a stream's kinds of field."""

    def __init__(self, path: Path, time_limit: float) -> None:
        self._path, self._time_limit = path, time_limit
        self._schema = schema = Schema.of(path)
        self._key = f"{digest(path)}-river{version('river')}-vw{version('vowpalwabbit')}"
        models = []
        if schema.texts or not schema.numbers:
            models += ["MultinomialNB", "ComplementNB", "BernoulliNB"]
        if schema.numbers:
            models.append("GaussianNB")
        if schema.numbers or not schema.texts:
            models.append("HoeffdingTree")
        self.names = [VOWPAL_WABBIT, *(f"river_{model}" for model in models)]

    @cached_property
    def _events(self) -> list[Event]:
        return read_events(self._path)

    def scores(self, feedback: Feedback) -> dict[str, Score | None]:
        return {name: self._remembered(name, feedback) for name in self.names}

    def _remembered(self, name: str, feedback: Feedback) -> Score | None:
        seconds = self._time_limit if name in _SLOW else math.inf
        key = f"score-{self._key}-{name}-{feedback.delay}-{feedback.label_rate}-{seconds:g}.json"
        file = cached(key, lambda: [msgspec.json.encode(self._run(name, feedback, seconds))])
        return msgspec.json.decode(file.read_bytes(), type=Score | None)

    def _run(self, name: str, feedback: Feedback, seconds: float) -> Score | None:
        events, schema = self._events, self._schema
        features: list[Any]
        if name == VOWPAL_WABBIT:
            model = vowpal.Learner(vowpal.class_numbers(events))
            features = [vowpal.example(event, schema) for event in events]
        else:
            kind = name.removeprefix("river_")
            model = river_models.new_model(kind, schema.categories)
            features = [river_models.FEATURES[kind](schema, event) for event in events]
        labels = [str(event["label"]) for event in events]
        return prequential(model, features, labels, feedback, seconds)
