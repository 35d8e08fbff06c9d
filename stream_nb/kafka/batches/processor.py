"""One batch, from the poll to the commit."""

import time
from collections.abc import Mapping

from stream_nb.kafka.batches import publishing
from stream_nb.kafka.batches.input_batch import InputBatch
from stream_nb.kafka.batches.lessons import Lessons
from stream_nb.kafka.batches.outbox import Outbox
from stream_nb.kafka.batches.stage import Stage, Turn, split
from stream_nb.kafka.batches.transactions import Transactions
from stream_nb.kafka.clients.base import Records
from stream_nb.kafka.inputs import Inputs
from stream_nb.kafka.job import Job
from stream_nb.kafka.journal.replica import Replica
from stream_nb.pipeline.formats.decoder import Decoder
from stream_nb.pipeline.metrics.recorder import Metrics
from stream_nb.pipeline.predictions import Predictions
from stream_nb.pipeline.routing import Router


class Processor:
    """The numbered steps are those of docs/guarantees.md."""

    def __init__(
        self,
        job: Job,
        limits: Mapping[str, int],
        replica: Replica,
        transactions: Transactions,
        metrics: Metrics,
        stage: Stage | None,
    ) -> None:
        self._service = job.service
        self._limits = limits
        self._replica = replica
        self._transactions = transactions
        self._metrics = metrics
        self._stage = stage
        self._decoder = Decoder(job.formats)
        self._router = Router(job.routing) if job.routing.topics else None
        self._learns = job.pipeline.learn

    def process(self, polled: Records, inputs: Inputs) -> None:
        """If this raises, the caller must rewind the input."""
        # 1. With the poll goes the proof of membership that the commit will show.
        membership, offsets = inputs.group_metadata(), polled.next_offsets()
        records, for_stage = split(polled, self._stage.topics) if self._stage else (polled, polled)
        fold, outbox = self._replica.fold, Outbox(self._service, self._limits)

        # 2. Decode and predict. A sole worker learns each label as it goes.
        batch = InputBatch.read(records, self._decoder, fold.engine)
        if self._stage and not self._stage.inline_labels:
            batch.events.labels, batch.events.bad_labels = [None] * len(batch.events), {}
        room = outbox.room(self._service.journal)
        labelled = self._learns and any(batch.events.labels)
        lessons = Lessons(batch, fold, inputs.source, room) if labelled else None
        learn = lessons.mask() if lessons and inputs.is_sole else False
        with self._replica.speculating(bool(learn)):
            predictions = fold.engine.predict(batch.events, learn=learn)
            self._fill(outbox, batch, predictions, lessons)
            inline = len(outbox.entries)
            if self._stage:
                turn = Turn(inputs, fold, outbox, offsets)
                self._stage.process(turn, for_stage, batch, predictions)

            # 3 to 5. One transaction.
            began = time.monotonic()
            self._transactions.commit(outbox, offsets, membership)
            self._metrics.committed(time.monotonic() - began)

        # 6. Only now does the batch count.
        if inputs.is_sole:
            self._replica.run_ahead(outbox.entries, already_learned=inline)
        inputs.committed(offsets)
        if self._stage:
            self._stage.committed(inputs)
        self._report(batch, predictions, outbox)

    def _fill(
        self, outbox: Outbox, batch: InputBatch, predictions: Predictions, lessons: Lessons | None
    ) -> None:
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

    def _report(self, batch: InputBatch, predictions: Predictions, outbox: Outbox) -> None:
        self._metrics.batch(batch.events, predictions)
        if batch.decoded.tombstones:
            self._metrics.tombstones(len(batch.decoded.tombstones))
        for letter in outbox.dead_letters.values():
            self._metrics.dead_letter(letter.problem, letter.source, letter.value)
