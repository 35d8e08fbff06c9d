"""confluent-kafka's consumer as a `fetching.Fetcher`."""

import contextlib
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_nb.kafka.clients.base import Partition, Records
from stream_nb.kafka.clients.confluent.library import Library
from stream_nb.kafka.clients.errors import MissingTopicError, RetriableError
from stream_nb.kafka.clients.fetching import count_within
from stream_nb.kafka.clients.waiting import REQUEST_SECONDS

log = logging.getLogger(__name__)

_CONFIG = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",  # any other value jumps a gap in silence
    "enable.partition.eof": True,
    "partition.assignment.strategy": "roundrobin",
    "queued.max.messages.kbytes": 32 << 10,
    "fetch.max.bytes": 16 << 20,
    "fetch.queue.backoff.ms": 10,  # the default starves a fast consumer for a second
    "fetch.error.backoff.ms": 100,
}
_OUT_OF_RANGE = {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION}


class ConfluentFetcher:
    def __init__(self, library: Library, group: str) -> None:
        self._library = library
        self._consumer = library.open(Consumer, {**_CONFIG, "group.id": group})
        self._doing = "read"
        self._group = group
        self._held: list[Message] = []  # fetched, but past the last call's bounds
        self.positions: dict[Partition, int] = {}
        self.out_of_range: set[Partition] = set()

    def subscribe(
        self,
        topics: Sequence[str],
        granted: Callable[[list[Partition], object], None],
        revoked: Callable[[bool], None],
    ) -> None:
        def on_assign(consumer: Consumer, partitions: list[TopicPartition]) -> None:
            metadata = consumer.consumer_group_metadata()
            if consumer.memberid():  # otherwise they are lost already
                granted([Partition(p.topic, p.partition) for p in partitions], metadata)
            consumer.assign([])

        def on_revoke(lost: bool) -> None:
            revoked(lost)
            self._forget({})

        self._doing = f"read {', '.join(topics)} in group {self._group}"
        with self._library.trying_to(self._doing):
            self._consumer.subscribe(
                list(topics), on_assign, lambda *_: on_revoke(False), lambda *_: on_revoke(True)
            )

    def fetch_from(self, offsets: Mapping[Partition, int]) -> None:
        self._forget(offsets)
        with self._library.trying_to(self._doing):
            self._consumer.assign([TopicPartition(*key, at) for key, at in offsets.items()])

    def take(self, timeout: float, max_count: int, max_bytes: int) -> Records:
        with self._library.trying_to(self._doing):
            # consume() waits for its whole count, so wait for one and then take what is there.
            # A revocation inside either call empties `_held`.
            if not self._held:
                self._held = self._consumer.consume(1, timeout)
            if 0 < len(self._held) < max_count and sum(map(len, self._held)) < max_bytes:
                more = self._consumer.consume(max_count - len(self._held), 0)
                self._held += more
            messages = self._held[:max_count]
            del messages[count_within(list(map(len, messages)), max_bytes) :]
            del self._held[: len(messages)]
            return self._hand_over(messages)

    def end(self, partition: Partition) -> int | None:
        with self._library.trying_to(self._doing):
            _, end = self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)
        return end if end >= 0 else None

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, int | None]:
        with self._library.trying_to(f"read the offsets of group {self._group}"):
            asked = [TopicPartition(*partition) for partition in partitions]
            answers = self._consumer.committed(asked, REQUEST_SECONDS)
            for answer in answers:
                if answer.error:
                    raise KafkaException(answer.error)
        return {
            Partition(a.topic, a.partition): a.offset if a.offset >= 0 else None for a in answers
        }

    def close(self) -> None:
        with contextlib.suppress(KafkaException):
            self._consumer.close()

    def _forget(self, positions: Mapping[Partition, int]) -> None:
        self._held = []
        self.positions = dict(positions)
        self.out_of_range = set()

    def _hand_over(self, messages: list[Message]) -> Records:
        notices = list(filter(Message.error, messages))
        if notices:
            messages = [message for message in messages if message.error() is None]
        records = _columns(messages)
        moved = records.next_offsets()
        self.positions.update(moved)
        if moved and not self._held:
            # The library's position is also past commit markers. It can be stale after a seek,
            # so ask only of partitions that have just delivered.
            for at in self._consumer.position([TopicPartition(*key) for key in moved]):
                self._advance(Partition(at.topic, at.partition), at.offset)
        for notice in notices:
            self._heed(notice)
        return records

    def _advance(self, partition: Partition, offset: int) -> None:
        if partition in self.positions:
            self.positions[partition] = max(self.positions[partition], offset)

    def _heed(self, notice: Any) -> None:
        error = notice.error()
        partition = Partition(notice.topic(), notice.partition())
        if error.code() == KafkaError._PARTITION_EOF:
            self._advance(partition, notice.offset())
        elif error.code() in _OUT_OF_RANGE:
            self.out_of_range |= {partition} & self.positions.keys()
        else:
            # That includes a batch that cannot be decompressed, which librdkafka would skip.
            doing = f"read {partition.topic}" if partition.topic else self._doing
            failure = self._library.sort(error, doing)
            if not isinstance(failure, RetriableError | MissingTopicError):
                raise failure
            log.warning("%s; waiting", failure)


def _columns(messages: list[Message]) -> Records:
    def column(method: Callable[[Message], Any]) -> list[Any]:
        return list(map(method, messages))

    return Records(
        values=column(Message.value),
        keys=column(Message.key),
        headers=_headers(messages),
        topics=column(Message.topic),
        partitions=column(Message.partition),
        offsets=column(Message.offset),
        timestamps=lambda: [milliseconds for _, milliseconds in column(Message.timestamp)],
    )


def _headers(messages: list[Message]) -> list[Any]:
    """A message with a header name that is not UTF-8 counts as having no headers."""
    headers: list[Any] = []
    remaining = iter(messages)  # asking such a message again would crash the interpreter
    while len(headers) < len(messages):
        try:
            headers.extend(map(Message.headers, remaining))
        except (SystemError, UnicodeDecodeError):
            headers.append(None)
    return headers
