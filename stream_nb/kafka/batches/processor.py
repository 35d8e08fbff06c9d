"""One batch, from the poll to the commit."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from stream_nb.kafka.batches import publishing
from stream_nb.kafka.batches.head_start import HeadStart
from stream_nb.kafka.batches.input_batch import InputBatch, cut
from stream_nb.kafka.batches.lessons import Lessons
from stream_nb.kafka.batches.outbox import Outbox
from stream_nb.kafka.batches.stage import Stage, Turn, split
from stream_nb.kafka.batches.transactions import Transactions
from stream_nb.kafka.clients.base import Records
from stream_nb.kafka.inputs import Inputs
from stream_nb.kafka.job import Job
from stream_nb.kafka.journal.replica import Replica
from stream_nb.kafka.topics import Rules
from stream_nb.pipeline.formats.decoder import Decoder
from stream_nb.pipeline.metrics.recorder import Metrics
from stream_nb.pipeline.predictions import Predictions
from stream_nb.pipeline.routing import Router
from stream_nb.pipeline.stages import collector_paused, is_queued, quick_handovers

# A poll is predicted in parts, small enough to stay in the processor's cache.
_PART_MESSAGES, _PART_BYTES = 2500, 400_000
_PARTS_IN_HAND = 3


class _Part(NamedTuple):
    batch: InputBatch
    lessons: Lessons | None
    learn: bool | list[bool]  # which labels to learn inline


class Processor:
    """The numbered steps are those of docs/guarantees.md."""

    def __init__(
        self,
        job: Job,
        rules: Mapping[str, Rules],
        replica: Replica,
        transactions: Transactions,
        metrics: Metrics,
        stage: Stage | None,
    ) -> None:
        self._service = job.service
        self._rules = rules
        self._replica = replica
        self._transactions = transactions
        self._metrics = metrics
        self._stage = stage
        self._decoder = Decoder(job.formats)
        self._router = Router(job.routing) if job.routing.topics else None
        self._learns = job.pipeline.learn
        self._model_thread = ThreadPoolExecutor(1, "model")  # kept, for its scratch space

    @collector_paused()
    def process(self, polled: Records, inputs: Inputs) -> None:
        """If this raises, the caller must rewind the input."""
        # 1. With the poll goes the proof of membership that the commit will show.
        membership, offsets = inputs.group_metadata(), polled.next_offsets()
        records, for_stage = split(polled, self._stage.topics) if self._stage else (polled, polled)
        outbox, predicted = Outbox(self._service, self._rules), []
        parts = cut(records, _PART_MESSAGES, _PART_BYTES)

        with (
            self._replica.discarding_on_failure(),
            self._transactions.aborting_on_failure(),
            self._model_thread_in_use(len(parts) > 1),
            ExitStack() as until_committed,
        ):
            # 2. Decode and predict. A sole worker learns each label as it goes.
            read = (self._read(part, inputs, outbox) for part in parts)
            each = self._predict_beside(read) if len(parts) > 1 else map(self._predict, read)
            for part, predictions in each:
                self._fill(outbox, part, predictions)
                predicted.append((part.batch, predictions))
                if len(predicted) < len(parts):
                    self._transactions.send_ahead(outbox)
            inline = len(outbox.entries)
            if self._stage:
                # Closed inside the others: the model is at rest before it can be discarded.
                head_start = HeadStart(self._replica, outbox, self._model_thread)
                until_committed.enter_context(head_start)
                learn_ahead = head_start.learn if inputs.is_sole else lambda: None
                turn = Turn(inputs, self._replica.fold, outbox, offsets, learn_ahead)
                self._stage.process(turn, for_stage, predicted)

            # 3 to 5. One transaction.
            began = time.monotonic()
            inputs.committing(offsets)
            self._transactions.commit(outbox, offsets, membership)
            self._metrics.committed(time.monotonic() - began)

        # 6. Only now does the batch count.
        if inputs.is_sole:
            self._replica.run_ahead(outbox.entries, already_learned=inline)
        inputs.committed(offsets)
        if self._stage:
            self._stage.committed(inputs)
        self._report(predicted, outbox)

    @contextmanager
    def _model_thread_in_use(self, is_used: bool) -> Iterator[None]:
        if not is_used:
            yield
            return
        try:
            with quick_handovers():
                yield
        finally:  # after a failure, the model must have come to rest before it is discarded
            self._model_thread.submit(int).result()

    def _predict_beside(self, parts: Iterable[_Part]) -> Iterator[tuple[_Part, Predictions]]:
        """In order, on the model's thread, which leaves the GIL to this one."""
        coming: deque[Future[tuple[_Part, Predictions]]] = deque()
        for part in parts:
            if coming and is_queued(coming[-1]):
                self._replica.fold.engine.extract(part.batch.events)
            coming.append(self._model_thread.submit(self._predict, part))
            if len(coming) == _PARTS_IN_HAND:
                yield coming.popleft().result()
        yield from map(Future.result, coming)

    def _read(self, records: Records, inputs: Inputs, outbox: Outbox) -> _Part:
        fold = self._replica.fold
        batch = InputBatch.read(records, self._decoder, fold.engine)
        if self._stage and not self._stage.inline_labels:
            batch.events.labels, batch.events.bad_labels = [None] * len(batch.events), {}
        if not (self._learns and any(batch.events.labels)):
            return _Part(batch, None, learn=False)
        lessons = Lessons(batch, fold, inputs.source, outbox.room(self._service.journal))
        return _Part(batch, lessons, learn=inputs.is_sole and lessons.mask())

    def _predict(self, part: _Part) -> tuple[_Part, Predictions]:
        if part.learn:
            self._replica.is_speculating = True
        return part, self._replica.fold.engine.predict(part.batch.events, learn=part.learn)

    def _fill(self, outbox: Outbox, part: _Part, predictions: Predictions) -> None:
        batch, lessons, _ = part
        publishing.reject_messages(outbox, batch)
        if self._service.output:
            publishing.publish_predictions(outbox, self._service.output, batch, predictions)
        if self._router:
            publishing.forward_originals(outbox, self._router, batch, predictions)
        if self._learns:
            publishing.reject_rows(outbox, batch, predictions.bad_labels)
        if lessons:
            publishing.reject_rows(outbox, batch, lessons.problems)
            for entry in lessons.entries(predictions.bad_labels):
                outbox.journal(entry)

    def _report(self, predicted: list[tuple[InputBatch, Predictions]], outbox: Outbox) -> None:
        for batch, predictions in predicted:
            self._metrics.batch(batch.events, predictions)
            if batch.decoded.tombstones:
                self._metrics.tombstones(len(batch.decoded.tombstones))
        for letter in outbox.dead_letters.values():
            self._metrics.dead_letter(letter.problem, letter.source, letter.value)
