"""What all six estimators share."""

import inspect
import numbers
import os
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, Self

import msgspec
import numpy as np
from river import base

from stream_nb.errors import EventError, SettingsError
from stream_nb.model import statistics
from stream_nb.model.core import Model
from stream_nb.model.describe import Description
from stream_nb.model.events import EventReader, to_builtin
from stream_nb.model.explain import Explanation
from stream_nb.model.jobs import new_job, row_dicts
from stream_nb.model.kernel.layout import JOINT, NO_LABEL, PROBABILITIES, Job
from stream_nb.model.labels import class_name
from stream_nb.model.settings import ModelSettings, differences

Event = Mapping[Any, Any]
_CHUNK = 2048  # events unpacked at once; small enough to stay in the processor's cache
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-12, 1e9
_NUMBERS = (float, int, np.bool_, numbers.Real)


def _check_weight(weight: float) -> float:
    if not isinstance(weight, _NUMBERS) or not 0 <= weight <= _MOST_WEIGHT:
        raise EventError(f"a sample weight must be from 0 to {_MOST_WEIGHT:g}, not {weight!r}")
    return float(weight) if weight >= _LEAST_WEIGHT else 0.0


def _label_or_none(label: Any) -> Any:
    """NaN is not equal to itself, and pandas' NA answers with NA. Both mean unlabelled."""
    same = label == label
    return label if same is True or same is np.True_ else None


class Estimator(base.Classifier):
    """A river classifier whose constructor's arguments are settings of the model."""

    _fixed_settings: Mapping[str, Any] = {}
    _zeros_matter = True

    def _start(self, model: Model | None = None) -> None:
        """Call this last in `__init__`."""
        self._model = model or Model(self._settings())
        self._reader = EventReader(self._model.settings, self._hidden_fields())
        self._learning = new_job(np.zeros(1, np.int32), np.ones(1))
        self._asking = self._question(1, PROBABILITIES)

    def _settings(self) -> ModelSettings:
        given = {
            name: getattr(self, name)
            for name in self._parameters()
            if name in ModelSettings.__struct_fields__ and getattr(self, name) is not None
        }
        # Anything else is left as it is, for msgspec to refuse by name.
        if isinstance(classes := given.get("classes"), Iterable) and not isinstance(classes, str):
            given["classes"] = list(map(class_name, classes))
        if hasattr(given.get("priors"), "items"):
            given["priors"] = {class_name(label): p for label, p in given["priors"].items()}
        try:
            plain = msgspec.to_builtins(given | dict(self._fixed_settings), enc_hook=to_builtin)
            return msgspec.convert(plain, ModelSettings, strict=False)
        except (msgspec.ValidationError, EventError) as error:
            raise SettingsError(str(error)) from None

    @classmethod
    def _parameters(cls) -> list[str]:
        return list(inspect.signature(cls).parameters)

    def _hidden_fields(self) -> list[str]:
        return []

    def _adapt(self, x: Event) -> Event:
        return x

    def __setattr__(self, name: str, value: Any) -> None:
        """A changed argument takes effect, as it does in river."""
        if name[0] == "_" or "_model" not in vars(self) or name not in self._parameters():
            super().__setattr__(name, value)
            return
        before, vars(self)[name] = vars(self)[name], value
        try:
            self._start(self._model.with_settings(self._settings()))
        except SettingsError:
            vars(self)[name] = before
            raise

    def __getstate__(self) -> dict[str, Any]:
        buffers = ("_reader", "_learning", "_asking")
        return {name: value for name, value in vars(self).items() if name not in buffers}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start(self._model)

    @property
    def _multiclass(self) -> bool:
        return True

    # ---- One event ----

    def learn_one(self, x: Event, y: Any, w: float = 1.0) -> None:
        """Learn that `x` is of class `y`, with sample weight `w`."""
        model, job = self._model, self._learning
        event = self._reader.read_one(self._adapt(x))
        new: Sequence[Hashable]
        with model.lock:
            try:
                place, new = model.known.by_label[y], ()
            except (KeyError, TypeError):
                (place,), new = self._assign([y])
            if place == NO_LABEL:
                raise EventError(f"{y!r} cannot be a label")
            job.labels[0], job.weights[0] = place, 1.0 if w == 1 else _check_weight(w)
            model.run_one(event, job, new)

    def unlearn_one(self, x: Event, y: Any, w: float = 1.0) -> None:
        """Take back an example that was learned: exactly for plain counts, closely for the rest."""
        event = self._reader.read_one(self._adapt(x))
        with self._model.lock:
            (place,), new = self._assign([y])
            if new or place == NO_LABEL:
                raise EventError(f"nothing was learned with the label {y!r}")
            self._model.unlearn(event, place, _check_weight(w))
            self._model.storage.head.version += 1

    def predict_proba_one(self, x: Event, **kwargs: Any) -> dict[Any, float]:
        model = self._model
        event = self._reader.read_one(self._adapt(x))
        with model.lock:
            labels = model.known.labels
            if self._asking.outputs.size != len(labels):
                self._asking = self._question(1, PROBABILITIES)
            model.run_one(event, self._asking)
            return dict(zip(labels, *self._asking.outputs.tolist()))  # noqa: B905 (a keyword is slow)

    def joint_log_likelihood(self, x: Event) -> dict[Any, float]:
        """Each class's score before normalising: log P(class) + log P(x | class)."""
        event = self._reader.read_one(self._adapt(x))
        with self._model.lock:
            job = self._question(1, JOINT)
            self._model.run(event, job)
            return dict(zip(self._model.known.labels, job.outputs[0].tolist(), strict=True))

    def explain_one(self, x: Event) -> Explanation:
        """The evidence for the predicted class over the next likeliest, strongest first."""
        return self._model.explain_unpacked(self._reader.read_one(self._adapt(x)), by_name=False)

    # ---- Many events ----

    def predict_then_learn(
        self,
        events: Iterable[Event],
        labels: Iterable[Any],
        weights: Iterable[float] | None = None,
    ) -> list[dict[Any, float]]:
        """What `predict_proba_one` and then `learn_one` give for each event in turn, but faster.

        An event whose label is None is only predicted. After an error, nothing has been learned.
        """
        answers: list[dict[Any, float]] = []
        for job in self._learn(list(events), list(labels), weights, predict=True):
            keys = cycle(self._model.known.labels[: job.outputs.shape[1]])
            answers += row_dicts(keys, job.outputs, job.answers["classes"])
        return answers

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """Learn the rows of a pandas or polars frame in order. Missing labels are passed over."""
        from stream_nb.model.estimators import frames  # narwhals takes long to import

        events = frames.frame_events(X, self._zeros_matter)
        weights: Any = [w] * len(events) if np.isscalar(w) else w
        self._learn(events, frames.series_items(y), weights, predict=False)

    def predict_proba_many(self, X: Any) -> Any:
        return self._ask_frame(X, PROBABILITIES)

    def joint_log_likelihood_many(self, X: Any) -> Any:
        return self._ask_frame(X, JOINT)

    def predict_many(self, X: Any) -> Any:
        from stream_nb.model.estimators import frames

        shares, labels = self._ask(frames.frame_events(X, self._zeros_matter), PROBABILITIES)
        best = [labels[at] for at in shares.argmax(axis=1)] if labels else [None] * len(shares)
        return frames.series_like(X, best)

    # ---- The whole model ----

    @property
    def class_counts(self) -> Counter[Hashable]:
        with self._model.lock:
            state = self._model.live()
            return Counter(statistics.by_class(state, state.arrays["classes"]["examples"]))

    @property
    def classes_(self) -> list[Hashable]:
        return list(self._model.known.labels)

    def p_class(self, c: Any) -> float:
        """The class's fixed prior if there are any, or else its share of the labels."""
        shares: Mapping[Any, float] = self.class_counts
        if self._model.settings.priors:
            return dict(zip(shares, self._model.known.fixed_priors(), strict=True)).get(c, 0.0)
        return shares[c] / (sum(shares.values()) or 1)

    def p_class_many(self) -> Any:
        import pandas

        return pandas.DataFrame([{label: self.p_class(label) for label in self.classes_}])

    def describe(self, words: int = 10) -> Description:
        """The classes with their most telling words, and the fields with weights and moments."""
        return self._model.describe(words)

    def merge(self, other: Self) -> Self:
        """Add what `other` has learned to this model, and return this model."""
        self._model.merge(other._model)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        self._model.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        model = Model.load(path)
        stored = msgspec.structs.asdict(model.settings)
        stored["classes"] = list(stored["classes"])  # river's clone fails on an empty tuple
        loaded = cls(**{name: stored[name] for name in cls._parameters() if name in stored})
        if found := differences(loaded._model.settings, model.settings):
            raise SettingsError(f"{path} was not made by {cls.__name__}: {'; '.join(found)}")
        loaded._start(model)
        return loaded

    # ---- Driving the model ----

    def _question(self, rows: int, output: int) -> Job:
        unlabelled = np.full(rows, NO_LABEL, np.int32)
        return new_job(unlabelled, classes=len(self._model.known.labels), output=output)

    def _assign(
        self, labels: Sequence[Any], may_add: Sequence[bool] | None = None
    ) -> tuple[np.ndarray, list[Hashable]]:
        try:
            if any(_label_or_none(label) is not label for label in set(labels)):
                labels = list(map(_label_or_none, labels))
            places, new, refused = self._model.known.assign(labels, False, may_add)
        except TypeError as error:
            raise EventError(f"a label must be hashable: {error}") from None
        for reason in refused.values():
            raise EventError(reason)
        return places, new

    def _read(self, events: Sequence[Event]) -> dict[range, Any]:
        adapted, rows = list(map(self._adapt, events)), range(len(events))
        spans = [rows[start : start + _CHUNK] for start in rows[::_CHUNK]]
        return {
            span: self._reader.read_all(adapted[span.start : span.stop], span) for span in spans
        }

    def _ask(self, events: Sequence[Event], output: int) -> tuple[np.ndarray, list[Hashable]]:
        chunks = self._read(events)
        with self._model.lock:
            outputs = np.empty((len(events), len(self._model.known.labels)))
            for span, chunk in chunks.items():
                job = self._question(len(span), output)
                self._model.run_in_two_threads(chunk, job)
                outputs[span.start : span.stop] = job.outputs
            return outputs, self.classes_

    def _ask_frame(self, X: Any, output: int) -> Any:
        from stream_nb.model.estimators import frames

        return frames.frame_like(X, *self._ask(frames.frame_events(X, self._zeros_matter), output))

    def _learn(
        self,
        events: Sequence[Event],
        labels: Sequence[Any],
        weights: Iterable[float] | None,
        predict: bool,
    ) -> list[Job]:
        sizes = np.ones(len(labels))
        if weights is not None:
            sizes = np.array(list(map(_check_weight, weights)), float)
        if not len(events) == len(labels) == len(sizes):
            raise EventError(f"{len(events)} events, {len(labels)} labels and {len(sizes)} weights")
        chunks, model, jobs = self._read(events), self._model, []
        with model.lock:
            places, new = self._assign(labels, (sizes > 0).tolist())
            classes, coming = len(model.known.labels) + len(new), iter(new)
            for span, chunk in chunks.items():
                rows = slice(span.start, span.stop)
                jobs.append(new_job(places[rows], sizes[rows], classes if predict else None))
                model.run_in_two_threads(chunk, jobs[-1], coming)
        return jobs
