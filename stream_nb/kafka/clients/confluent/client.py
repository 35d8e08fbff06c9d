"""confluent-kafka as a `base.Client`."""

import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType
from confluent_kafka.cimpl import NewTopic

from stream_nb.kafka.clients import base, causes
from stream_nb.kafka.clients.base import Partition, Span, Topic
from stream_nb.kafka.clients.confluent.fetcher import ConfluentFetcher
from stream_nb.kafka.clients.confluent.library import Library
from stream_nb.kafka.clients.confluent.producer import ConfluentProducer
from stream_nb.kafka.clients.errors import FatalError, MissingTopicError, RetriableError
from stream_nb.kafka.clients.fetching import GroupConsumer, PartitionReader
from stream_nb.kafka.clients.settings import ConnectionSettings
from stream_nb.kafka.clients.waiting import (
    REQUEST_SECONDS,
    wait_until_usable,
)

_BROKER_DEFAULT = -1
_LOST_AFTER_SECONDS = REQUEST_SECONDS + 5  # the library's own timeout should have struck by then
_MOST_LOST_IN_A_ROW = 6


class ConfluentClient:
    def __init__(self, settings: ConnectionSettings, group: str) -> None:
        self._library = Library(settings)
        self._group = group
        self._admin = _connect(self._library)
        self._lost_in_a_row = 0

    def consumer(self, topics: Sequence[str], listener: base.GroupListener) -> base.Consumer:
        return GroupConsumer(self, ConfluentFetcher(self._library, self._group), topics, listener)

    def reader(self, partition: Partition, offset: int) -> base.Reader:
        return PartitionReader(ConfluentFetcher(self._library, self._group), partition, offset)

    def producer(
        self,
        transactional_id: str | None = None,
        max_message_bytes: int = base.MESSAGE_BYTES,
        max_batch_bytes: int = base.BATCH_BYTES,
    ) -> base.Producer:
        return ConfluentProducer(
            self._library, transactional_id, max_message_bytes, max_batch_bytes
        )

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        if not names:
            return {}
        asked = TopicCollection(sorted(set(names)))
        futures = self._admin.describe_topics(asked, request_timeout=REQUEST_SECONDS)
        found = {}
        for name, future in futures.items():
            try:
                described = self._result(future, f"look up topic {name}")
            except MissingTopicError:
                continue
            halves = described.topic_id
            high, low = halves.get_most_significant_bits(), halves.get_least_significant_bits()
            found[name] = Topic(f"{high % 2**64:016x}{low % 2**64:016x}", len(described.partitions))
        return found

    def topic_config(self, name: str) -> dict[str, str]:
        resource = ConfigResource(ResourceType.TOPIC, name)
        (future,) = self._admin.describe_configs(
            [resource], request_timeout=REQUEST_SECONDS
        ).values()
        entries = self._result(future, f"read the settings of topic {name}")
        return {key: entry.value for key, entry in entries.items() if entry.value is not None}

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        self._create(name, partitions, config, validate_only=False)
        wait_until_usable(self, name)

    def validate_topic(self, name: str, config: Mapping[str, str]) -> None:
        self._create(name, 1, config, validate_only=True)

    def permissions(self, topic: str | None) -> set[str] | None:
        options: Any = {"request_timeout": REQUEST_SECONDS, "include_authorized_operations": True}
        if topic:
            future = self._admin.describe_topics(TopicCollection([topic]), **options)[topic]
            described = self._result(future, f"look up topic {topic}")
        else:
            future = self._admin.describe_consumer_groups([self._group], **options)[self._group]
            doing = f"look up group {self._group}"
            described = self._result(future, doing, harmless=KafkaError.GROUP_ID_NOT_FOUND)
        allowed = described and described.authorized_operations
        return {operation.name for operation in allowed} if allowed else None

    def spans(self, partitions: Collection[Partition]) -> dict[Partition, Span]:
        if not partitions:
            return {}
        self._find_leaders(partitions)
        starts = self._offsets(partitions, OffsetSpec.earliest())
        ends = self._offsets(partitions, OffsetSpec.latest())
        return {partition: Span(starts[partition], ends[partition]) for partition in partitions}

    def delete_records(self, partition: Partition, before: int) -> None:
        self._find_leaders([partition])
        asked = [TopicPartition(*partition, before)]
        (future,) = self._admin.delete_records(asked, request_timeout=REQUEST_SECONDS).values()
        self._result(future, f"trim {partition}")

    def close(self) -> None:
        vars(self).pop("_admin", None)  # it closes when dropped

    def _create(
        self, name: str, partitions: int, config: Mapping[str, str], *, validate_only: bool
    ) -> None:
        topic = NewTopic(name, partitions, _BROKER_DEFAULT, config=dict(config))
        futures = self._admin.create_topics(
            [topic], request_timeout=REQUEST_SECONDS, validate_only=validate_only
        )
        self._result(futures[name], f"create topic {name}", KafkaError.TOPIC_ALREADY_EXISTS)

    def _find_leaders(self, partitions: Collection[Partition]) -> None:
        """Otherwise librdkafka trusts its cache, and reports any fault as "no leaders found"."""
        for topic, last in dict(sorted(partitions)).items():
            with self._library.trying_to(doing := f"look up {topic}/{last}"):
                found = self._admin.list_topics(topic, REQUEST_SECONDS).topics[topic]
                if found.error:
                    raise KafkaException(found.error)
            if last not in found.partitions:
                raise causes.missing_topic(doing)

    def _offsets(self, partitions: Collection[Partition], which: Any) -> dict[Partition, int]:
        futures = self._admin.list_offsets(
            {TopicPartition(*partition): which for partition in partitions},
            isolation_level=IsolationLevel.READ_UNCOMMITTED,
            request_timeout=REQUEST_SECONDS,
        )
        return {
            Partition(at.topic, at.partition): self._result(
                future, f"read the offsets of {at.topic}"
            ).offset
            for at, future in futures.items()
        }

    def _result(self, future: Future[Any], doing: str, harmless: int | None = None) -> Any:
        with self._library.trying_to(doing):
            self._admin.poll(0)  # or its log and error queues would grow for ever
            try:
                self._wait_for(future, doing)
                return future.result()
            except KafkaException as error:
                if error.args[0].code() != harmless:
                    raise

    def _wait_for(self, future: Future[Any], doing: str) -> None:
        """An answer that the library loses must not hold the caller for ever."""
        is_answered = bool(wait([future], _LOST_AFTER_SECONDS).done)
        self._lost_in_a_row = 0 if is_answered else self._lost_in_a_row + 1
        if not is_answered:
            error = RetriableError if self._lost_in_a_row < _MOST_LOST_IN_A_ROW else FatalError
            raise error(f"cannot {doing}: the Kafka client never answered")


def _connect(library: Library) -> AdminClient:
    """librdkafka retries for ever, and gives its reasons only to a callback."""
    servers, seconds = library.settings.bootstrap_servers, library.settings.connect_timeout
    latest: dict[int, str] = {}

    def note(error: KafkaError) -> None:
        latest[error.code()] = library.describe(error)

    admin = library.open(AdminClient, {"error_cb": note})
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            admin.cluster_id(0.5)
            return admin
        except KafkaException:
            admin.poll(0)
        if KafkaError._AUTHENTICATION in latest:
            raise causes.refused(servers, latest[KafkaError._AUTHENTICATION])
        if KafkaError._SSL in latest:
            raise causes.untrusted(servers, latest[KafkaError._SSL])
    detail = latest.get(KafkaError._RESOLVE) or latest.get(KafkaError._TRANSPORT) or "timed out"
    raise causes.unreachable(servers, seconds, detail)
