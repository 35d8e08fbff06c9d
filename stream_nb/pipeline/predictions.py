"""A batch's predictions, as arrays and as the JSON that is published."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from stream_nb.model.explain import Evidence, read_clues
from stream_nb.model.jobs import row_dicts
from stream_nb.model.kernel.layout import ANSWERED, Job
from stream_nb.model.kernel.ranking import top_classes
from stream_nb.pipeline.batch import Batch
from stream_nb.pipeline.problems import Problem
from stream_nb.pipeline.settings import PipelineSettings

REASONS = (None, "warming_up", "no_evidence", "unsure")
_UNSURE = REASONS.index("unsure")
_ENRICHED_KEY = "stream_nb"
_encoder = msgspec.json.Encoder()


class _Line(msgspec.Struct, gc=False):
    line: int


class _Message(msgspec.Struct, gc=False, omit_defaults=True):
    topic: str
    partition: int
    offset: int
    record: int | None = None


class _Prediction(msgspec.Struct, gc=False, omit_defaults=True):
    id: Any
    prediction: str | None
    confidence: float
    probabilities: dict[str, float]
    model_version: int
    source: _Line | _Message
    reason: str | None = None
    explanation: list[Evidence] | None = None


class Predictions:
    """Row i answers the batch's row i. Nothing here touches the model."""

    def __init__(
        self,
        batch: Batch,
        job: Job,
        classes: list[str],
        truth: np.ndarray,
        bad_labels: dict[int, Problem],
        settings: PipelineSettings,
    ) -> None:
        self._batch, self._job, self._settings = batch, job, settings
        self.classes = classes
        self.truth = truth  # the class of the row's label, or -1
        self.bad_labels = bad_labels
        self.probabilities = job.outputs
        self.best = job.answers["best"]  # the likeliest class, published or not; or -1
        self.confidence = job.answers["confidence"]
        self.versions = job.answers["version"]
        self.reasons = job.answers["reason"]  # places in REASONS
        if settings.min_confidence:
            unsure = (self.reasons == ANSWERED) & (self.confidence < settings.min_confidence)
            self.reasons[unsure] = _UNSURE

    def names(self) -> list[str | None]:
        """What each row publishes as its `prediction`."""
        names = np.array([*self.classes, None], object)
        return names[np.where(self.reasons == ANSWERED, self.best, -1)].tolist()

    def lines(self, line_numbers: Sequence[int]) -> bytes:
        """JSON Lines for a file. Refused rows are left out."""
        records = self._records(line_numbers, map(_Line, line_numbers))
        if refused := self._batch.refused:
            records = [record for row, record in enumerate(records) if row not in refused]
        return _encoder.encode_lines(records)

    def messages(
        self,
        topics: Sequence[str],
        partitions: Sequence[int],
        offsets: Sequence[int],
        records: Sequence[int] | None = None,
    ) -> list[bytes]:
        """One value for each row, empty if it was refused. `records` count within a message."""
        sources = map(_Message, topics, partitions, offsets, records or repeat(None))
        ids = message_ids(topics, partitions, offsets, records) if None in self._batch.ids else ()
        published = self._records(ids, sources)
        for row in self._batch.refused:
            published[row] = msgspec.Raw()
        # One call is twice as quick as one for each, and JSON holds no newline of its own.
        return _encoder.encode_lines(published).split(b"\n")[:-1]

    def _top_probabilities(self) -> list[dict[str, float]]:
        places, shares = top_classes(self.probabilities, self._settings.top or len(self.classes))
        names = np.array(self.classes, object)[places].ravel().tolist()
        return row_dicts(names, shares, self._job.answers["classes"])

    def _records(self, default_ids: Sequence[Any], sources: Iterable[Any]) -> list[Any]:
        batch, ids = self._batch, self._batch.ids
        if (missing := ids.count(None)) == len(ids):
            ids = list(default_ids)
        elif missing:
            ids = [
                other if own is None else own for own, other in zip(ids, default_ids, strict=True)
            ]
        columns = self.confidence.tolist(), self._top_probabilities(), self.versions.tolist()
        records = list(map(_Prediction, ids, self.names(), *columns, sources))
        for row in np.flatnonzero(self.reasons).tolist():
            records[row].reason = REASONS[self.reasons[row]]
        if self._settings.explain:
            explained = read_clues(self._job.clues)
            for record, evidence in zip(records, explained, strict=True):
                record.explanation = evidence
        if batch.originals is None:
            return records
        pairs = zip(batch.originals, records, strict=True)
        return [event | {_ENRICHED_KEY: record} for event, record in pairs]


def message_ids(
    topics: Sequence[str],
    partitions: Sequence[int],
    offsets: Sequence[int],
    records: Sequence[int] | None = None,
) -> list[str]:
    """The ids of events that bring none: `topic/partition/offset`, and `/record` if given."""
    ids = [f"{t}/{p}/{o}" for t, p, o in zip(topics, partitions, offsets, strict=True)]
    if records:
        return [f"{message}/{record}" for message, record in zip(ids, records, strict=True)]
    return ids
