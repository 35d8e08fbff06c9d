"""A batch's predictions, as arrays and as the JSON that is published."""

from collections.abc import Sequence

import msgspec
import numpy as np

from stream_nb.model.explain import read_clues
from stream_nb.model.kernel.layout import ANSWERED, Job
from stream_nb.model.kernel.ranking import top_classes
from stream_nb.pipeline.batch import Batch
from stream_nb.pipeline.json_lines import NOTHING, Column, JsonLines, digits, encode, encode_lines
from stream_nb.pipeline.problems import Problem
from stream_nb.pipeline.settings import PipelineSettings

REASONS = (None, "warming_up", "no_evidence", "unsure")
_UNSURE = REASONS.index("unsure")
_REASON_TEXTS = [b',"reason":%b' % encode(reason) if reason else b"" for reason in REASONS]
_ENRICHED_KEY = "stream_nb"

Columns = list[Column | bytes]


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
        line = digits(line_numbers)
        return self._write(JsonLines(), default_id=[line], source=[b'"line":', line])

    def messages(
        self,
        topics: Sequence[str],
        partitions: Sequence[int],
        offsets: Sequence[int],
        records: Sequence[int] | None = None,
    ) -> list[bytes]:
        """One value for each row that was not refused. `records` count within a message."""
        lines, places = JsonLines(), {name: at for at, name in enumerate(set(topics))}
        chosen = np.array(list(map(places.__getitem__, topics)) if len(places) > 1 else 0)
        topic = lines.choice([encode(name)[:-1] for name in places], chosen)  # left open
        partition, offset = digits(partitions), digits(offsets)
        default_id: Columns = [topic, b"/", partition, b"/", offset]
        source: Columns = [b'"topic":', topic, b'","partition":', partition, b',"offset":', offset]
        if records:
            default_id += [b"/", digits(records)]
            source += [b',"record":', digits(records)]
        return self._write(lines, [*default_id, b'"'], source).split(b"\n")[:-1]

    def _write(self, lines: JsonLines, default_id: Columns, source: Columns) -> bytes:
        batch = self._batch
        names = list(map(encode, self.classes))
        published = np.where(self.reasons == ANSWERED, self.best, len(names))
        confidence, probabilities = self._top_probabilities(lines, names)
        columns: Columns = [b'{"id":', *self._ids(lines, default_id)]
        columns += [b',"prediction":', lines.choice([*names, b"null"], published)]
        columns += [b',"confidence":', confidence, b',"probabilities":{', *probabilities]
        columns += [b'},"model_version":', digits(self.versions), b',"source":{', *source, b"}"]
        if self.reasons.any():
            columns.append(lines.choice(_REASON_TEXTS, self.reasons.astype(int)))
        if self._settings.explain:
            columns += [b',"explanation":', lines.values(read_clues(self._job.clues))]
        written = lines.join(len(batch), [*columns, b"}"], left_out=list(batch.refused))
        if batch.originals is None:
            return written
        events = (event for row, event in enumerate(batch.originals) if row not in batch.refused)
        pairs = zip(events, map(msgspec.Raw, written.splitlines()), strict=True)
        return encode_lines([event | {_ENRICHED_KEY: line} for event, line in pairs])

    def _ids(self, lines: JsonLines, default: Columns) -> Columns:
        ids = self._batch.ids
        missing = ids.count(None)
        if missing == len(ids):
            return default
        if self._batch.refused:  # whose ids may be nested too deeply to encode
            ids = [None if row in self._batch.refused else own for row, own in enumerate(ids)]
        if not missing:
            return [lines.values(ids)]
        lacks = np.array([own is None for own in ids])
        defaults = (lines.text(each) if isinstance(each, bytes) else each for each in default)
        own = np.where(lacks, NOTHING, lines.values(ids))
        return [own, *(np.where(lacks, each, NOTHING) for each in defaults)]

    def _top_probabilities(self, lines: JsonLines, names: list[bytes]) -> tuple[Column, Columns]:
        """The confidence, and the members of `probabilities`."""
        if not names:
            return lines.text(b"0.0"), []
        places, shares = top_classes(self.probabilities, self._settings.top or len(names))
        numbers = lines.values(shares.ravel().tolist()).reshape(shares.shape).T
        ranks = np.arange(len(numbers))[:, None]
        firsts, others = [name + b":" for name in names], [b",%b:" % name for name in names]
        keys = lines.choice(firsts + others, places.T + len(names) * (ranks > 0))
        members = np.stack([keys, numbers], axis=1)
        members *= (ranks < self._job.answers["classes"])[:, None]  # not those of later rows
        return numbers[0], list(members.reshape(2 * len(numbers), len(shares)))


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
