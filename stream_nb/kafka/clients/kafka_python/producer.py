"""kafka-python's producer as a `base.Producer`."""

import contextlib
import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.partitioner import murmur2
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from stream_nb.kafka.clients.base import Headers, Partition
from stream_nb.kafka.clients.errors import (
    AbortableError,
    FatalError,
    ProducerLostError,
    RetriableError,
)
from stream_nb.kafka.clients.kafka_python.library import Library
from stream_nb.kafka.clients.waiting import CLOSE_SECONDS, REQUEST_SECONDS

_RECORD_FORMAT = 2
_MAX_UNACKNOWLEDGED_BATCHES = 256
_CHECK_SECONDS = 0.05
_FENCED = (errors.ProducerFencedError, errors.InvalidProducerEpochError)


class KafkaPythonProducer:
    _producer: KafkaProducer
    _unacknowledged: list[ProducerBatch]

    def __init__(
        self,
        library: Library,
        transactional_id: str | None,
        max_message_bytes: int,
        max_batch_bytes: int,
    ) -> None:
        self._library = library
        self._patience = library.settings.commit_timeout
        self._transactional_id = transactional_id
        self._max_message_bytes = max_message_bytes
        self._batch_bytes = min(max_batch_bytes, max_message_bytes)
        self._open()

    def begin(self) -> None:
        self._in_transaction = True
        with self._trying_to("begin a transaction", ProducerLostError):
            self._producer.begin_transaction()

    def send(
        self,
        topic: str,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers | None] | None = None,
        *,
        partition: int | None = None,
        timestamps: Sequence[int] | None = None,
    ) -> None:
        if not values:
            return
        rows = zip(
            timestamps or repeat(int(time.time() * 1000)),
            keys or repeat(None),
            values,
            headers or repeat(None),
            strict=False,
        )
        with self._trying_to(f"write to {topic}"):
            count = len(self._producer.partitions_for(topic))
            shares = {partition: rows} if partition is not None else _share_out(rows, count)
            for number, share in shares.items():
                for records in self._pack(share):
                    self._enqueue(ProducerBatch(TopicPartition(topic, number), records))

    def flush(self) -> None:
        batches, self._unacknowledged = self._unacknowledged, []
        for batch in batches:
            doing = f"write to {batch.topic_partition.topic}"
            with self._trying_to(doing):
                self._wait(doing, batch.produce_future.wait)
                _, _, failure_of = batch.produce_future.value
                if failure_of:
                    raise failure_of(0)

    def commit(
        self, offsets: Mapping[Partition, int] | None = None, group_metadata: object = None
    ) -> None:
        self.flush()
        if offsets:
            positions = {
                TopicPartition(*key): OffsetAndMetadata(at, "", -1) for key, at in offsets.items()
            }
            with self._trying_to(doing := "commit the group's offsets"):
                self._await(
                    doing, self._manager.send_offsets_to_transaction(positions, group_metadata)
                )
        with self._trying_to(doing := "commit the transaction", ProducerLostError):
            self._await(doing, self._manager.begin_commit())
        self._in_transaction = False

    def abort(self) -> None:
        """By way of a new producer. The library's own abort keeps the failed transaction's
        offsets, and can send them with a later one."""
        if self._in_transaction:
            self._discard()
            try:
                self._open()
            except RetriableError as error:
                raise ProducerLostError(str(error)) from None

    def close(self) -> None:
        if self._in_transaction and not self._producer._closed:
            with contextlib.suppress(errors.KafkaError):
                result = self._manager.begin_abort()
                self._producer._sender.wakeup()
                result.wait(CLOSE_SECONDS * 1000)
        self._discard()

    def _open(self) -> None:
        self._in_transaction = False
        self._unacknowledged = []
        self._epoch = None
        self._producer = self._library.open(
            KafkaProducer,
            transactional_id=self._transactional_id,
            enable_idempotence=True,
            batch_size=self._batch_bytes,
            max_request_size=self._max_message_bytes,
            max_block_ms=REQUEST_SECONDS * 1000,
        )
        self._manager = self._producer._transaction_manager
        # The halves of a split batch would report to nobody.
        self._producer._sender._can_split = lambda *_: False
        if self._transactional_id:
            doing = f"begin transactions as {self._transactional_id}"
            try:
                with self._trying_to(doing, RetriableError):
                    self._producer.init_transactions()
            except BaseException:
                self._discard()
                raise
            self._epoch = self._manager.producer_id_and_epoch

    def _discard(self) -> None:
        if not self._producer._closed:
            self._producer._closed = True  # its close() would flush first
            self._producer._unregister_cleanup()
            with contextlib.suppress(RuntimeError, OSError):  # its thread may already be gone
                self._producer._sender.force_close()

    def _pack(self, rows: Iterable[tuple[Any, ...]]) -> Iterator[MemoryRecordsBuilder]:
        """Whole batches: send() is five times slower, and refuses a header with no value."""
        config = self._producer.config
        shape = (_RECORD_FORMAT, config["compression_attrs"], config["batch_size"])
        records = MemoryRecordsBuilder(*shape)
        for row in rows:
            if records.append(*row) is None:
                yield records
                records = MemoryRecordsBuilder(*shape)
                records.append(*row)
        yield records

    def _enqueue(self, batch: ProducerBatch) -> None:
        partition = batch.topic_partition
        if batch.records.size_in_bytes() > self._max_message_bytes:
            raise errors.MessageSizeTooLargeError()
        if len(self._unacknowledged) >= _MAX_UNACKNOWLEDGED_BATCHES:
            self.flush()
        if self._transactional_id:
            self._manager.maybe_add_partition_to_transaction(partition)
        accumulator = self._producer._accumulator
        with accumulator._tp_lock(partition):
            accumulator._incomplete.add(batch)
            accumulator._batches[partition].append(batch)
        self._unacknowledged.append(batch)
        self._producer._sender.wakeup()

    def _await(self, doing: str, result: Any) -> None:
        self._producer._sender.wakeup()
        self._wait(doing, lambda seconds: result.wait(seconds * 1000))

    def _wait(self, doing: str, is_done: Callable[[float], bool]) -> None:
        # Counted in checks, not by the clock: a process that was suspended is not stuck.
        for _ in range(math.ceil(self._patience / _CHECK_SECONDS)):
            done = is_done(_CHECK_SECONDS)
            if self._manager.has_error():
                raise self._manager.last_error
            # To recover, the library takes a new epoch. That aborts the transaction, and yet
            # its commit would then report success.
            if self._manager.is_bumping_epoch() or (
                self._epoch and self._epoch != self._manager.producer_id_and_epoch
            ):
                raise errors.InvalidProducerEpochError()
            if done:
                return
        raise FatalError(
            f"cannot {doing}: kafka-python has been stuck for {self._patience:g} s "
            "(commit_timeout); is the cluster down?"
        )

    @contextlib.contextmanager
    def _trying_to(self, doing: str, kind: type[Exception] = AbortableError) -> Iterator[None]:
        """Until the commit itself is asked for, no failure can let the transaction through."""
        try:
            yield
        except (errors.KafkaError, RuntimeError) as error:
            cause = self._manager.last_error or error
            if lasting := self._library.lasting(cause, doing):
                raise lasting from None
            if not self._transactional_id:
                kind = FatalError
            elif isinstance(cause, _FENCED) and kind is AbortableError:
                kind = ProducerLostError
            raise kind(f"cannot {doing}: {self._library.describe(cause)}") from None


def _share_out(rows: Iterable[tuple[Any, ...]], count: int) -> Mapping[int, Iterable[Any]]:
    if count == 1:
        return {0: rows}
    shares = defaultdict(list)
    for_keyless = random.randrange(count)
    for row in rows:
        key = row[1]
        shares[for_keyless if key is None else (murmur2(key) & 0x7FFFFFFF) % count].append(row)
    return shares
