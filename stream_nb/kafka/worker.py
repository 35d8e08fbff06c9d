"""A worker's life: start, serve batches, recover from faults, close."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import TypeVar

from stream_nb.errors import StreamNBError
from stream_nb.kafka import founding
from stream_nb.kafka.batches.outbox import Outbox
from stream_nb.kafka.batches.processor import Processor
from stream_nb.kafka.batches.stage import Stage
from stream_nb.kafka.batches.transactions import Transactions
from stream_nb.kafka.clients.base import Client
from stream_nb.kafka.clients.errors import AbortableError, RetriableError
from stream_nb.kafka.inputs import Inputs
from stream_nb.kafka.job import Job
from stream_nb.kafka.journal.replica import Replica
from stream_nb.kafka.late_labels.stage import LateLabels
from stream_nb.kafka.snapshots.writer import SnapshotWriter
from stream_nb.kafka.status import Status
from stream_nb.kafka.topics import ensure_topics
from stream_nb.model.core import Model
from stream_nb.pipeline.formats.errors import RegistryUnavailable
from stream_nb.pipeline.metrics.recorder import Metrics

log = logging.getLogger(__name__)

T = TypeVar("T")

_IDLE_POLL_SECONDS = 0.25  # a poll returns with the first message, so this adds no latency
_RETRY_SECONDS = 1.0
# Each abort halves the batch, so by then single messages have failed several times.
_MOST_ABORTS_IN_A_ROW = 25
_LAST_CATCH_UP_SECONDS = 5.0
_MOST_PROBABILITIES = 8_000_000  # in one batch, which has one for each event and class


class _Interrupted(Exception):
    """Ends a long wait, because the worker was told to stop."""


class Worker:
    """`run` blocks until `stop` is called from another thread or a signal handler.

    The life cycle, and what each kind of error does to it:

        starting -> serving -> closing clean: catch up, snapshot, return
                      | ^      retriable: wait, rewind, go on
                      v |      abortable: rewind, restore if the batch was learned, go on
                  recovering   anything else: close dirty, which saves nothing, and raise
    """

    def __init__(self, client: Client, job: Job, metrics: Metrics | None = None) -> None:
        self._client = client
        self._job = job
        self._needs = job.needs()
        self.metrics = metrics or Metrics()
        self._stage: Stage | None = None
        if job.labels.labels:
            self._stage = LateLabels(client, job, self.metrics)
        self.metrics.model = lambda: self.model
        self._replica = Replica(client, job.service, job.pipeline, self._tick)
        self._snapshots = SnapshotWriter(client, job.service, self._replica, self.metrics)
        self._status = Status(job, self._replica, self.metrics)
        self._stopping = threading.Event()
        self._wait_until = 0.0  # how long a stopping worker may still wait for the journal
        self._inputs: Inputs | None = None
        self._served_assignment: int | None = None
        self._full_batch = min(job.service.batch_size, _MOST_PROBABILITIES // job.model.max_classes)
        self._batch_size = self._full_batch
        self._aborts_in_a_row = 0

    @property
    def model(self) -> Model | None:
        fold = self._replica.fold
        return fold.model if fold.has_model else None

    def stop(self) -> None:
        """Finish the batch in hand, snapshot and make `run` return."""
        self._stopping.set()

    def run(self) -> None:
        with ExitStack() as resources, suppress(_Interrupted):
            resources.callback(self.metrics.ready, False)
            resources.callback(self._replica.close)
            resources.callback(self._snapshots.abandon)
            resources.callback(self._leave_group)
            if self._stage:
                resources.callback(self._stage.close)
            transactions, processor, inputs = self._start(resources)
            with suppress(_Interrupted):
                while not self._stopping.is_set():
                    self._turn(transactions, processor, inputs)
            self._close_clean(inputs)

    def _start(self, resources: ExitStack) -> tuple[Transactions, Processor, Inputs]:
        """Restore before joining: a worker that is slow or wrongly set up then holds nobody up."""
        job, service = self._job, self._job.service
        rules = self._persist(lambda: ensure_topics(self._client, self._needs))
        transactions = Transactions(self._client, service.name, rules)
        resources.enter_context(closing(transactions))
        processor = Processor(job, rules, self._replica, transactions, self.metrics, self._stage)
        self._persist(lambda: self._restore_or_found(transactions, Outbox(service, rules)))
        fold = self._replica.fold
        founding.check_settings(job, fold)
        log.info("ready at model_version %d", fold.model.version)

        topics = [*service.input, *(self._stage.topics if self._stage else ())]
        starts = fold.progress.starts or {}
        self._inputs = self._persist(
            lambda: Inputs(self._client, topics, starts, self.metrics, self._stage)
        )
        return transactions, processor, self._inputs

    def _restore_or_found(self, transactions: Transactions, outbox: Outbox) -> None:
        transactions.open()
        self._replica.catch_up()
        folder = self._snapshots.folder
        for entry in founding.first_entries(self._client, self._job, self._replica.fold, folder):
            outbox.journal(entry)
        if outbox.entries:
            transactions.commit(outbox)
            self._replica.catch_up()

    def _persist(self, attempt: Callable[[], T]) -> T:
        while True:
            self._tick()
            try:
                return attempt()
            except (RetriableError, AbortableError) as error:
                self._wait_out(error)

    def _turn(self, transactions: Transactions, processor: Processor, inputs: Inputs) -> None:
        self.metrics.heartbeat()
        try:
            transactions.open()
            self._serve(processor, inputs)
        except AbortableError as error:
            self._recover(inputs)
            self._count_abort(error)
        except (RetriableError, RegistryUnavailable) as error:
            self._recover(inputs)
            self._wait_out(error)

    def _serve(self, processor: Processor, inputs: Inputs) -> None:
        if self._replica.needs_restore:
            self._replica.catch_up()
        records = inputs.poll(_IDLE_POLL_SECONDS, self._batch_size)
        self._follow_journal(inputs)
        stage = self._stage
        has_work = stage is not None and stage.has_work(inputs)
        if (records or has_work) and not inputs.is_rewound:
            processor.process(records, inputs)
            self._aborts_in_a_row = 0
            self._batch_size = min(self._batch_size * 2, self._full_batch)

        if self._replica.restored_from:
            self._snapshots.note_existing(self._replica.restored_from)
        self._snapshots.write_if_due(inputs.owns_first_partition)
        self._status.update(inputs, is_busy=stage.was_busy if stage else bool(records))
        if self._status.has_idled_enough and (not stage or stage.is_settled(inputs)):
            self.stop()

    def _follow_journal(self, inputs: Inputs) -> None:
        assignment = inputs.assignment
        if assignment == self._served_assignment:
            self._replica.follow()
            return
        # The partitions' last owner may have committed labels behind an open transaction.
        self._replica.catch_up()
        self._served_assignment = assignment

    def _recover(self, inputs: Inputs) -> None:
        inputs.rewind()
        self._served_assignment = None
        self._status.interrupt()
        # A batch may fail for its size alone, as by outlasting the transaction's timeout.
        self._batch_size = max(1, self._batch_size // 2)

    def _count_abort(self, error: AbortableError) -> None:
        log.warning("a transaction failed, so its batch is read again: %s", error)
        self.metrics.aborted()
        self._aborts_in_a_row += 1
        if self._aborts_in_a_row >= _MOST_ABORTS_IN_A_ROW:
            raise StreamNBError(f"{self._aborts_in_a_row} transactions in a row failed: {error}")

    def _wait_out(self, error: StreamNBError) -> None:
        log.warning("%s; trying again", error)
        self._stopping.wait(_RETRY_SECONDS)

    def _tick(self) -> None:
        """Called all through a restore or any other long wait."""
        self.metrics.heartbeat()
        if self._stopping.is_set() and time.monotonic() > self._wait_until:
            raise _Interrupted
        if self._replica.needs_restore:
            self._status.interrupt()
        if self._inputs:
            self._inputs.keep_alive()

    def _leave_group(self) -> None:
        inputs, self._inputs = self._inputs, None
        if inputs:
            inputs.close()

    def _close_clean(self, inputs: Inputs) -> None:
        """All is in the journal already, so nothing here is needed for correctness."""
        self.metrics.ready(False)
        takes_snapshots = inputs.owns_first_partition
        self._leave_group()
        self._wait_until = time.monotonic() + _LAST_CATCH_UP_SECONDS
        try:
            self._replica.catch_up()
        except (_Interrupted, RetriableError):
            log.warning("stopping before the journal could be read to its end")
        if takes_snapshots:
            self._snapshots.write_last()
        self._snapshots.wait()
        self._status.log_summary()
