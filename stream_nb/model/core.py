"""The model: what the pipeline and the estimators both drive."""

import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numba.core.event
import numpy as np

from stream_nb.errors import NewerFormatError, SettingsError, SnapshotError
from stream_nb.model import snapshot
from stream_nb.model.atomic import write_atomically
from stream_nb.model.classes import Classes
from stream_nb.model.describe import Description, describe
from stream_nb.model.events import EventReader
from stream_nb.model.explain import Explanation, clue_bound, explanation
from stream_nb.model.jobs import new_job
from stream_nb.model.kernel import eviction, layout, loop, ranking, splicing, tables
from stream_nb.model.kernel.layout import Events, Features, Job
from stream_nb.model.merge import merge_into
from stream_nb.model.scratch import release, scratch
from stream_nb.model.settings import FEATURE_SETTINGS, ModelSettings, differences
from stream_nb.model.snapshot import Frozen
from stream_nb.model.storage import Arrays, Storage, clone


class Model:
    """Counts, moments and weights, with the settings they were learned under.

    Hold `lock` from assigning labels to classes until `run` has learned them.
    """

    def __init__(
        self,
        settings: ModelSettings,
        labels: Sequence[Hashable] = (),
        arrays: Arrays | None = None,
    ) -> None:
        self.settings = settings
        self.lock = threading.RLock()
        self.reader = EventReader(settings)
        self.known = Classes(settings, labels)
        self.storage = Storage(settings, arrays)
        self.storage.state.classes["fixed_prior"] = self.known.fixed_priors()
        self._scoring = int(self.storage.state.rules[0].scoring)

    @property
    def version(self) -> int:
        """How many labels and corrections have been applied."""
        return int(self.storage.head.version)

    @property
    def classes(self) -> list[str]:
        return list(self.known.names)

    @property
    def size_bytes(self) -> int:
        return int(tables.model_bytes(self.storage.head))

    @property
    def evictions(self) -> int:
        return int(self.storage.head.evictions)

    @property
    def feature_count(self) -> int:
        return int(self.storage.head.features)

    def run(
        self,
        events: Events,
        job: Job,
        new_labels: Iterable[Hashable] = (),
        extracted: Features | None = None,
    ) -> None:
        """Predict and learn each event in turn. `new_labels` names classes as they are reached.

        `extracted` is what `extract` gave for these events. It is used up.
        """
        with self.lock:
            row, scratch.only_event = 0, None
            if extracted:
                row, new_labels = int(extracted.made[0].stop_row), iter(new_labels)
                self._run_from(0, extracted, True, events, job, new_labels)
                release(extracted)
                if row == len(events.rows) > 0:
                    return  # one more call would mean one more wait for the GIL
            self._run_from(row, scratch.features, False, events, job, new_labels)

    def run_one(self, event: Events, job: Job, new_labels: Iterable[Hashable] = ()) -> None:
        """As `run`, with the lock held. An event that was just predicted is not tokenised again."""
        is_extracted, scratch.only_event = scratch.only_event is event, None
        self._run_from(0, scratch.features, is_extracted, event, job, new_labels)
        scratch.only_event = event

    def extract(self, events: Events) -> Features:
        """The part of `run` that reads nothing learned, so that another thread may do it first."""
        return scratch.extract(self._scoring, events)

    def run_in_two_threads(
        self, events: Events, job: Job, new_labels: Iterable[Hashable] = ()
    ) -> None:
        """As `run`, with features extracted ahead. For callers that leave a second core idle."""
        coming = iter(new_labels)
        with self.lock, closing(scratch.runs(self._scoring, events)) as runs:
            for features in runs:
                self._run_from(int(features.made[0].first_row), features, True, events, job, coming)

    def _run_from(
        self,
        row: int,
        features: Features,
        is_extracted: bool,
        events: Events,
        job: Job,
        new_labels: Iterable[Hashable],
    ) -> None:
        storage, call = self.storage, loop.run.call
        row, status = call(storage.state, scratch.work, features, events, job, row, is_extracted)
        if status == loop.DONE:
            return
        coming, call = iter(new_labels), loop.run.call
        try:
            while status != loop.DONE:
                self._serve(status, job, row, coming)
                row, status = call(
                    storage.state, scratch.work, features, events, job, row, is_extracted
                )
        finally:
            if len(self.known.labels) > storage.head.classes:  # interrupted in between
                self.known = Classes(self.settings, self.known.labels[:-1])
                storage.widen(len(self.known.labels))
            storage.trim()

    def _serve(self, status: int, job: Job, row: int, coming: Iterator[Hashable]) -> None:
        """Do what the compiled loop stopped for."""
        if status == loop.NEEDS_SCRATCH:
            scratch.grow()
        elif status == loop.NEEDS_UPKEEP:
            self.storage.upkeep()
        elif job.labels[row] == len(self.known.labels):
            self.add_classes([next(coming)])
        else:
            needs = scratch.work.needs[0]
            self.storage.make_room({name: int(needs[name]) for name in layout.GROWING})

    def add_classes(self, labels: Sequence[Hashable]) -> None:
        self.storage.widen(len(self.known.labels) + len(labels))
        for label in labels:
            self.known.add(label)
        self.storage.state.classes["fixed_prior"] = self.known.fixed_priors()

    def unlearn(self, event: Events, place: int, weight: float = 1.0) -> None:
        """Take one example out of a known class. The version is left to the caller."""
        self.run(event, new_job(np.array([place], np.int32), np.array([-weight], float)))

    def explain(self, event: Any) -> Explanation:
        """Everything that went into an event's prediction, with classes by name."""
        return self.explain_unpacked(self.reader.read_all([event]), by_name=True)

    def explain_unpacked(self, event: Events, by_name: bool) -> Explanation:
        with self.lock:
            labels: Sequence[Hashable] = self.known.names if by_name else self.known.labels
            unlabelled = np.full(1, layout.NO_LABEL, np.int32)
            job = new_job(unlabelled, classes=len(labels), clues=clue_bound(event))
            self.run(event, job)
            return explanation(job, labels)

    def describe(self, words: int = 10) -> Description:
        with self.lock:
            return describe(self.live(), self.size_bytes, words)

    def merge(self, other: "Model") -> None:
        """Add what another model has learned."""
        names = (*FEATURE_SETTINGS, "fields")
        _refuse_differences(self.settings, other.settings, names, "the models cannot be merged")
        theirs = Model(*other.freeze())  # a copy, so that only one lock is held at a time
        with self.lock:
            merge_into(self, theirs)

    def with_settings(self, settings: ModelSettings) -> "Model":
        """A copy of what was learned that goes on under other settings."""
        outcome = "the learned counts cannot be kept"
        _refuse_differences(settings, self.settings, FEATURE_SETTINGS, outcome)
        _, labels, arrays = self.freeze()
        for reason in Classes(settings).assign(labels, by_name=False).refused.values():
            raise SettingsError(f"{outcome}: {reason}")
        if not settings.keep_words:
            arrays["features"]["word_at"] = arrays["features"]["word_size"] = 0
            arrays["head"]["words"] = 0
        model = Model(settings, labels, arrays)
        model.storage.rebuild_levels(with_sums=True)
        model.storage.upkeep()
        return model

    def live(self) -> Frozen:
        """The state itself, not a copy: use it only while holding the lock."""
        return Frozen(self.settings, list(self.known.labels), self.storage.used())

    def freeze(self, room: np.ndarray | None = None) -> Frozen:
        """A copy of the state, which another thread may then write out.

        Most of a large copy's time goes to getting fresh pages. `room` is bytes that have them.
        """
        with self.lock:
            settings, labels, arrays = self.live()
            for name, array in arrays.items():
                arrays[name] = clone(array, room)
                room = None if room is None else room[array.nbytes :]
            return Frozen(settings, labels, arrays)

    def digest(self) -> str:
        """Equal for two models exactly when their snapshots are."""
        with self.lock:
            return self.live().parts()[-1].hex()

    def to_bytes(self) -> bytes:
        with self.lock:
            return self.live().to_bytes()

    def save(self, path: str | os.PathLike[str]) -> None:
        with self.lock:
            write_atomically(path, self.live().parts())

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> "Model":
        return cls(*snapshot.parse(data))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        try:
            frozen = snapshot.parse(Path(path).read_bytes())
        except (SnapshotError, NewerFormatError) as error:
            raise type(error)(f"{path}: {error}") from None
        return cls(*frozen)

    def __reduce__(self) -> tuple[Any, ...]:
        return _thaw, tuple(self.freeze())


def _thaw(settings: ModelSettings, labels: list[Hashable], arrays: Arrays) -> Model:
    return Model(settings, labels, {name: clone(array) for name, array in arrays.items()})


def _refuse_differences(
    here: ModelSettings, there: ModelSettings, names: Iterable[str], outcome: str
) -> None:
    if found := differences(here, there, names):
        raise SettingsError(f"{outcome}: {'; '.join(found)}")


class _FirstCompile(numba.core.event.Listener):
    def __init__(self, tell: Callable[[], None] | None) -> None:
        self._tell = tell

    def on_start(self, event: Any) -> None:
        tell, self._tell = self._tell, None
        if tell:
            tell()

    def on_end(self, event: Any) -> None:
        pass


def warm_up(on_compile: Callable[[], None] | None = None) -> None:
    """Load the code that a stream needs, so that no batch waits for the compiler.

    `on_compile` is called first if that code is not in the cache.
    """
    with numba.core.event.install_listener("numba:compile", _FirstCompile(on_compile)):
        model = Model(ModelSettings(scoring="textbook", text_model="bernoulli"))
        events = model.reader.read_all([])
        model.run(events, new_job(np.empty(0, np.int32)), extracted=model.extract(events))
        eviction.evict_features.call(model.storage.state, 0, np.zeros(eviction.WORTH_STEPS, int))
        ranking.top_classes(np.empty((0, 0)), 0)
        splicing.splice([], 0, np.empty((0, 0), np.int64))
