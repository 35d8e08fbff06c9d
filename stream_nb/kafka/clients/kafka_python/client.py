"""kafka-python as a `base.Client`."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.protocol.admin import DescribeGroupsRequest

from stream_nb.kafka.clients import base
from stream_nb.kafka.clients.base import Partition, Span, Topic
from stream_nb.kafka.clients.fetching import GroupConsumer, PartitionReader
from stream_nb.kafka.clients.kafka_python.fetcher import KafkaPythonFetcher
from stream_nb.kafka.clients.kafka_python.library import Library
from stream_nb.kafka.clients.kafka_python.producer import KafkaPythonProducer
from stream_nb.kafka.clients.settings import ConnectionSettings
from stream_nb.kafka.clients.waiting import REQUEST_SECONDS, wait_until_usable


class KafkaPythonClient:
    def __init__(self, settings: ConnectionSettings, group: str) -> None:
        self._library = Library(settings)
        self._group = group
        self._library.reach()
        self._admin = self._library.open(
            KafkaAdminClient, request_timeout_ms=int(REQUEST_SECONDS * 1000)
        )

    def consumer(self, topics: Sequence[str], listener: base.GroupListener) -> base.Consumer:
        return GroupConsumer(self, KafkaPythonFetcher(self._library, self._group), topics, listener)

    def reader(self, partition: Partition, offset: int) -> base.Reader:
        return PartitionReader(KafkaPythonFetcher(self._library, self._group), partition, offset)

    def producer(
        self,
        transactional_id: str | None = None,
        max_message_bytes: int = base.MESSAGE_BYTES,
        max_batch_bytes: int = base.BATCH_BYTES,
    ) -> base.Producer:
        limits = max_message_bytes, max_batch_bytes
        return KafkaPythonProducer(self._library, transactional_id, *limits)

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        if not names:
            return {}
        with self._library.trying_to(f"look up {', '.join(names)}"):
            answers = self._admin.describe_topics(sorted(set(names)))
        found = {}
        for topic in answers:
            if topic["error_code"] != errors.UnknownTopicOrPartitionError.errno:
                self._check(topic["error_code"], f"look up topic {topic['name']}")
                identity = uuid.UUID(str(topic.get("topic_id") or uuid.UUID(int=0)))
                found[topic["name"]] = Topic(identity.hex, len(topic["partitions"]))
        return found

    def topic_config(self, name: str) -> dict[str, str]:
        # describe_configs() drops the error code, and returns no settings instead.
        resource = ConfigResource(ConfigResourceType.TOPIC, name)
        request = self._admin._describe_configs_request(
            self._admin._group_config_resources([resource])[1]
        )
        with self._library.trying_to(doing := f"read the settings of topic {name}"):
            (result,) = self._admin._manager.run(self._admin._manager.send, request).results
        self._check(result.error_code, doing)
        return {entry.name: entry.value for entry in result.configs if entry.value is not None}

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        self._create(name, partitions, config, validate_only=False)
        wait_until_usable(self, name)

    def validate_topic(self, name: str, config: Mapping[str, str]) -> None:
        self._create(name, 1, config, validate_only=True)

    def permissions(self, topic: str | None) -> set[str] | None:
        doing = f"look up topic {topic}" if topic else f"look up group {self._group}"
        with self._library.trying_to(doing):
            if topic:
                (described,) = self._admin.describe_topics([topic])
                self._check(described["error_code"], doing)
            else:
                described = self._admin._manager.run(self._describe_group)
        return set(described.get("authorized_operations") or ()) or None

    def spans(self, partitions: Collection[Partition]) -> dict[Partition, Span]:
        starts = self._offsets(partitions, OffsetSpec.EARLIEST)
        ends = self._offsets(partitions, OffsetSpec.LATEST)
        return {key: Span(starts[key].offset, ends[key].offset) for key in partitions}

    def delete_records(self, partition: Partition, before: int) -> None:
        with self._library.trying_to(f"trim {partition}"):
            self._admin.delete_records({TopicPartition(*partition): before})

    def close(self) -> None:
        self._admin.close()

    async def _describe_group(self) -> dict[str, Any]:
        # From version 6 on, the answer for a group that does not exist yet has no permissions.
        request = DescribeGroupsRequest(
            groups=[self._group], include_authorized_operations=True, max_version=5
        )
        node = await self._admin._find_coordinator_id(self._group)
        response = await self._admin._manager.send(request, node_id=node)
        return self._admin._describe_groups_process_response(response)[self._group]

    def _create(
        self, name: str, partitions: int, config: Mapping[str, str], *, validate_only: bool
    ) -> None:
        self._admin._controller_id = None  # it would keep asking a broker that has gone
        wanted = {name: {"num_partitions": partitions, "configs": dict(config)}}
        with self._library.trying_to(doing := f"create topic {name}"):
            answer = self._admin.create_topics(
                wanted, validate_only=validate_only, raise_errors=False
            )
        (result,) = answer["topics"]
        if result["error_code"] != errors.TopicAlreadyExistsError.errno:
            self._check(result["error_code"], doing, result.get("error_message"))

    def _offsets(self, partitions: Collection[Partition], which: OffsetSpec) -> Any:
        topics = ", ".join(sorted({partition.topic for partition in partitions}))
        with self._library.trying_to(f"read the offsets of {topics}"):
            asked = {TopicPartition(*partition): which for partition in partitions}
            return self._admin.list_partition_offsets(asked)

    def _check(self, code: int, doing: str, detail: str | None = None) -> None:
        if code:
            raise self._library.sort(errors.for_code(code)(*filter(None, [detail])), doing)
