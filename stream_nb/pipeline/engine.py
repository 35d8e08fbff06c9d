"""Events in, predictions out: the one path that files and Kafka share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_nb.errors import EventError
from stream_nb.model.core import Model
from stream_nb.model.jobs import new_job
from stream_nb.model.kernel.layout import NO_LABEL
from stream_nb.pipeline.batch import Batch, Event, prepare
from stream_nb.pipeline.predictions import Predictions
from stream_nb.pipeline.problems import Problem
from stream_nb.pipeline.settings import PipelineSettings

_EVIDENCE_SHOWN = 5


class Engine:
    def __init__(self, model: Model, settings: PipelineSettings) -> None:
        self.model = model
        self.settings = settings

    def prepare(
        self,
        events: list[Event],
        *,
        ids: Sequence[Any] | None = None,
        labels: Sequence[Any] | None = None,
    ) -> Batch:
        """Take the dicts over. It reads nothing learned, so it may run ahead in another thread.

        An item of `ids` or `labels` that is not None stands in for the event's own field.
        """
        return prepare(events, self.model.reader, self.settings, ids, labels)

    def extract(self, batch: Batch) -> None:
        """Take the tokenising off `predict`. As `prepare`, it may run ahead in another thread."""
        batch.extracted = self.model.extract(batch.unpacked.events)

    def predict(self, batch: Batch, learn: bool | Sequence[bool] = True) -> Predictions:
        """Predict each event, then learn its label if `learn`, or its item of `learn`, is true.

        With `learn=False`, labels are still checked as if they were about to be learned.
        """
        model = self.model
        if not self.settings.learn:
            learn = [False] * len(batch)
        with model.lock:
            may_add = None if isinstance(learn, bool) else learn
            places, new, refused = model.known.assign(batch.labels, True, may_add)
            classes = len(model.known.labels) + (0 if learn is False else len(new))
            learned = np.where(learn, places, NO_LABEL).astype(np.int32)
            clues = _EVIDENCE_SHOWN if self.settings.explain else 0
            job = new_job(learned, classes=classes, clues=clues)
            extracted, batch.extracted = batch.extracted, None
            model.run(batch.unpacked.events, job, new, extracted)
            names = model.classes
        problems = {row: Problem("bad_label", reason) for row, reason in refused.items()}
        truth = np.where(places < classes, places, NO_LABEL)
        return Predictions(batch, job, names, truth, batch.bad_labels | problems, self.settings)

    def learn(self, packed: bytes, labels: Sequence[str]) -> int:
        """Learn what `Batch.pack` gave, as `predict` would have. Returns how many were skipped."""
        model = self.model
        try:
            unpacked = model.reader.read_packed(packed, len(labels))
        except EventError:
            return len(labels)
        usable: list[str | None] = list(labels)
        for row in unpacked.refused:
            usable[row] = None
        with model.lock:
            places, new, _ = model.known.assign(usable, by_name=True)
            model.run_in_two_threads(unpacked.events, new_job(places), new)
        return int(np.count_nonzero(places == NO_LABEL))

    def correct(self, packed: bytes, old: str, new: str, old_packed: bytes | None = None) -> bool:
        """Replace one event's label, as one step of the version. False if nothing changed.

        `old_packed` is what was learned as `old`, if that was not the same event.
        """
        model = self.model
        try:
            unpacked = model.reader.read_packed(packed, 1)
            learned = model.reader.read_packed(old_packed, 1) if old_packed else unpacked
        except EventError:
            return False
        with model.lock:
            places, added, _ = model.known.assign([old, new], True, may_add=[False, True])
            if unpacked.refused or learned.refused or places[1] == NO_LABEL:
                return False
            if NO_LABEL < places[0] < len(model.known.labels):  # else the old one was refused
                model.unlearn(learned.events, places[0])
            model.run(unpacked.events, new_job(places[1:]), added)
        return True
