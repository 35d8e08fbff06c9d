"""Late labels, as a stage of the worker. docs/late-labels.md describes the whole."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from stream_nb.errors import StreamNBError
from stream_nb.kafka.batches.input_batch import InputBatch, pick
from stream_nb.kafka.batches.stage import Turn, split
from stream_nb.kafka.clients.base import Client, Partition, Records
from stream_nb.kafka.clients.errors import ClientError
from stream_nb.kafka.inputs import Inputs
from stream_nb.kafka.job import Job
from stream_nb.kafka.journal.entries import Advance
from stream_nb.kafka.late_labels import items, scoring
from stream_nb.kafka.late_labels.delivery import Delivery
from stream_nb.kafka.late_labels.forwarding import Forwarding
from stream_nb.kafka.late_labels.join import Join
from stream_nb.kafka.late_labels.pacemaker import Pacemaker
from stream_nb.kafka.late_labels.spool import allow_many_files, scratch_file
from stream_nb.pipeline.metrics.recorder import Metrics
from stream_nb.pipeline.predictions import Predictions

log = logging.getLogger(__name__)


class LateLabels:
    """Implements `batches.stage.Stage`.

    A pending partition that is new to this worker is simply read from its start, between the
    input's batches, so predictions never wait for an index to be rebuilt.
    """

    def __init__(self, client: Client, job: Job, metrics: Metrics) -> None:
        assert job.labels.labels
        self._client = client
        self._job = job
        self._metrics = metrics
        self.own_topic = job.service.pending
        self.topics = [job.labels.labels, self.own_topic]
        self.inline_labels = job.labels.inline_labels
        self.was_busy = False
        self._pacemaker = Pacemaker(client, job.sources, job.labels.window_ms)
        self._joins: dict[Partition, tuple[str, Join]] = {}  # with the source that each is of
        self._trimmed: dict[Partition, int] = {}
        self._ends: dict[Partition, int] | None = None  # of the pending topic, since the last work
        # Of the transaction in hand.
        self._deliveries: list[Delivery] = []
        self._tombstones = 0
        self._is_cut_short = False
        items.warm_up()
        allow_many_files()
        with self._using_disk():
            scratch_file(job.labels.index_dir).close()

    def resume(self, inputs: Inputs, committed: Mapping[Partition, int]) -> dict[Partition, int]:
        owned = {p: inputs.source(p) for p in inputs.partitions or [] if p.topic == self.own_topic}
        for partition, (source, join) in list(self._joins.items()):
            if owned.get(partition) != source:
                join.close()
                del self._joins[partition]
        for partition in owned.keys() - self._joins.keys():
            join = Join(self._job.labels.index_dir, committed.get(partition, 0))
            self._joins[partition] = owned[partition], join
        self._pacemaker.restart()
        self._ends = None
        spans = self._client.spans(owned) if owned else {}
        self._trimmed = {partition: span.start for partition, span in spans.items()}
        return {p: max(self._joins[p][1].position, start) for p, start in self._trimmed.items()}

    def has_work(self, inputs: Inputs) -> bool:
        self.was_busy = False
        if inputs.partitions is None:
            return False
        self._pacemaker.look_if_due(inputs)
        return self._has_backlog() or bool(self._pacemaker.passed(inputs))

    def process(
        self,
        turn: Turn,
        records: Records,
        predicted: Sequence[tuple[InputBatch, Predictions]],
    ) -> None:
        labels, joinable = split(records, [self.own_topic])
        self.was_busy = bool(predicted or labels)
        with self._using_disk():
            self._join(turn, joinable)  # first, so that the model can learn during the rest
        forwarding = Forwarding(turn, self._job.service, self._job.labels.window_ms)
        for batch, predictions in predicted:
            forwarding.events(batch, predictions)
        self._tombstones = forwarding.labels(labels) if labels else 0
        if news := self._pacemaker.take_news(turn.inputs):
            forwarding.heartbeat(news, self._pacemaker.sources)
        marks = forwarding.marks
        for delivery in self._deliveries:
            marks |= delivery.marks
            # Nobody resumes from this offset, but with it the group fences a former owner.
            turn.offsets[delivery.partition] = delivery.join.position
        if marks:
            turn.outbox.journal(Advance(marks))

    def committed(self, inputs: Inputs) -> None:
        if self._tombstones:
            self._metrics.tombstones(self._tombstones)
        for delivery in self._deliveries:
            if delivery.outcomes:
                scoring.report(delivery.outcomes, self._metrics)
            if unmatched := len(delivery.expiry.unmatched):
                self._metrics.late_label_outcome("unmatched", unmatched)
            self._trim(delivery.partition, delivery.join.settle(delivery.expiry))
        self._deliveries = []
        if self.was_busy:
            self._ends = None
        if self._is_cut_short:
            inputs.rewind()

    def is_settled(self, inputs: Inputs) -> bool:
        """Asks the broker: a consumer's own idea of its lag misses what was only just written."""
        if self._ends is None:
            spans = self._client.spans(self._joins) if self._joins else {}
            self._ends = {partition: span.end for partition, span in spans.items()}
        positions = inputs.positions()
        is_read = all(positions.get(partition, -1) >= end for partition, end in self._ends.items())
        return is_read and not self._has_backlog()

    def close(self) -> None:
        while self._joins:
            _, (_, join) = self._joins.popitem()
            join.close()

    def _has_backlog(self) -> bool:
        return any(join.has_backlog for _, join in self._joins.values())

    def _join(self, turn: Turn, records: Records) -> None:
        by_number = defaultdict(list)
        for message, number in enumerate(records.partitions):
            by_number[number].append(message)
        self._deliveries, self._is_cut_short = [], False
        for partition, (_, join) in self._joins.items():
            if messages := by_number.get(partition.number):
                offsets = pick(records.offsets, messages)
                # What an aborted transaction left goes first, or it could pile up.
                if not join.outcomes and join.take(offsets, pick(records.values, messages)):
                    self.was_busy = True
                self._is_cut_short |= join.position <= offsets[-1]
            if messages or join.has_backlog:
                self._deliveries.append(Delivery(turn, partition, join, self._job))
                turn.learn_ahead()

    def _trim(self, partition: Partition, before: int) -> None:
        if before > self._trimmed[partition]:
            self._trimmed[partition] = before
            try:
                self._client.delete_records(partition, before)
            except ClientError as error:
                log.error("could not trim %s, and will try again: %s", partition, error)

    @contextmanager
    def _using_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            folder = self._job.labels.index_dir or "the temporary folder"
            raise StreamNBError(
                f"cannot keep the events that wait for labels in {folder}: {error.strerror}; "
                "set index_dir to a writable folder with room"
            ) from None
