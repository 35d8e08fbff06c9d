"""confluent-kafka's producer as a `base.Producer`."""

import contextlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import islice, repeat
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from stream_nb.kafka.clients.base import Headers, Partition
from stream_nb.kafka.clients.confluent.library import Library
from stream_nb.kafka.clients.errors import (
    AbortableError,
    FatalError,
    ProducerLostError,
    RetriableError,
)
from stream_nb.kafka.clients.waiting import CLOSE_SECONDS, REQUEST_SECONDS, retry

_ANY_PARTITION = -1
_NOW = 0
_CONFIG = {
    "enable.idempotence": True,
    # A broker accepts any sequence number from a producer that is new to the partition. With more
    # in flight, a second batch can pass a first that was refused, and librdkafka then counts the
    # first as delivered too: the transaction commits without it.
    "max.in.flight.requests.per.connection": 1,
    "partitioner": "murmur2_random",  # Java's and kafka-python's
    "queue.buffering.max.kbytes": 128 << 10,
}


class ConfluentProducer:
    def __init__(
        self,
        library: Library,
        transactional_id: str | None,
        max_message_bytes: int,
        max_batch_bytes: int,
    ) -> None:
        self._library = library
        self._patience = library.settings.commit_timeout
        self._in_transaction = False
        self._known_topics: set[str] = set()
        self._sent_to: set[str] = set()
        failures: list[KafkaError] = []
        self._failures = failures
        config: dict[str, Any] = {
            **_CONFIG,
            "message.max.bytes": max_message_bytes,
            "batch.size": max_batch_bytes,
        }
        if transactional_id:
            # No delivery callback, which would take the GIL for every message:
            # a failed delivery fails the commit.
            config["transactional.id"] = transactional_id
        else:
            config["delivery.report.only.error"] = True
            config["on_delivery"] = lambda error, _: failures.append(error)
        self._producer = library.open(Producer, config)
        if transactional_id:
            doing = f"begin transactions as {transactional_id}"
            try:
                with library.trying_to(doing, in_transaction=True):
                    self._producer.init_transactions(REQUEST_SECONDS)
            except (AbortableError, ProducerLostError) as error:
                raise RetriableError(str(error)) from None

    def begin(self) -> None:
        self._sent_to.clear()
        self._in_transaction = True
        self._settle("begin a transaction", lambda _: self._producer.begin_transaction())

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
        nothing = [None] * len(values)
        # The positional arguments of produce() after the topic, as far as they are needed.
        columns: list[Sequence[Any]] = [values, keys or nothing]
        has_extras = timestamps or (headers and any(headers))
        if partition is not None or has_extras:
            columns.append([_ANY_PARTITION if partition is None else partition] * len(values))
        if has_extras:
            columns += [nothing, nothing, timestamps or [_NOW] * len(values), headers or nothing]
        self._sent_to.add(topic)
        with self._library.trying_to(f"write to {topic}", in_transaction=self._in_transaction):
            self._look_up(topic)
            self._produce(topic, columns)
            self._producer.poll(0)  # frees what was delivered, so that the commit need not

    def flush(self) -> None:
        doing = f"write to {', '.join(sorted(self._sent_to))}"
        with self._library.trying_to(doing, in_transaction=self._in_transaction):
            if self._producer.flush(self._patience):
                raise self._stuck(doing)
        if self._failures:
            failure = self._library.sort(self._failures[0], doing)
            raise failure if isinstance(failure, FatalError) else FatalError(str(failure))

    def commit(
        self, offsets: Mapping[Partition, int] | None = None, group_metadata: object = None
    ) -> None:
        producer = self._producer
        doing = f"commit to {', '.join(sorted(self._sent_to)) or 'the group'}"
        if offsets:
            positions = [TopicPartition(*partition, at) for partition, at in offsets.items()]
            add = partial(producer.send_offsets_to_transaction, positions, group_metadata)
            self._settle(doing, partial(self._within_its_timeout, doing, add))
        self._settle(doing, producer.commit_transaction)
        self._in_transaction = False

    def abort(self) -> None:
        if self._in_transaction:
            try:
                self._settle("abort the transaction", self._producer.abort_transaction)
            except AbortableError as error:
                raise ProducerLostError(str(error)) from None
            self._in_transaction = False

    def close(self) -> None:
        # The library's own close() waits without limit; dropping the handle does not.
        if producer := vars(self).pop("_producer", None):
            with contextlib.suppress(KafkaException):
                if self._in_transaction:
                    producer.abort_transaction(CLOSE_SECONDS)

    def _settle(self, doing: str, call: Callable[[float], None]) -> None:
        """A call that timed out is still under way, and the same call resumes it."""

        def attempt() -> None:
            with self._library.trying_to(doing, in_transaction=True):
                call(min(self._patience, REQUEST_SECONDS))

        try:
            retry(attempt, self._patience)
        except RetriableError:
            raise self._stuck(doing) from None

    def _within_its_timeout(self, doing: str, call: Callable[[float], None], wait: float) -> None:
        """librdkafka can block for ever adding offsets, once the group's coordinator has died.

        The blocked thread then keeps the handle. It never commits, and its successor fences it.
        """
        outcome: Future[None] = Future()

        def run() -> None:
            try:
                call(wait)
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, name="offsets", daemon=True).start()
        try:
            outcome.result(wait + CLOSE_SECONDS)
        except TimeoutError:
            self._in_transaction = False
            raise ProducerLostError(f"cannot {doing}: the group's coordinator is gone") from None

    def _stuck(self, doing: str) -> ProducerLostError:
        return ProducerLostError(f"cannot {doing}: no answer from Kafka in {self._patience:g} s")

    def _look_up(self, topic: str) -> None:
        """Left to itself, librdkafka may take a second to look up a topic that is new to it."""
        if topic not in self._known_topics:
            self._known_topics.add(topic)
            with contextlib.suppress(KafkaException):  # any lasting fault shows on delivery
                self._producer.list_topics(topic, CLOSE_SECONDS)

    def _produce(self, topic: str, columns: list[Sequence[Any]]) -> None:
        """Mapping produce() is quicker than produce_batch(), which also drops headers."""
        queued: list[None] = []
        deadline = time.monotonic() + self._patience
        while (count := len(queued)) < len(columns[0]):
            rest = (islice(column, count, None) for column in columns)
            try:
                queued.extend(map(self._producer.produce, repeat(topic), *rest))
            except BufferError:
                if len(queued) > count:
                    deadline = time.monotonic() + self._patience
                elif time.monotonic() > deadline:
                    raise self._stuck(f"write to {topic}") from None
                self._producer.poll(0.01)
