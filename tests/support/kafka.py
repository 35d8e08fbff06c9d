"""Write to and read from a broker with kafka-python, apart from the product's own adapters."""

import json
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import TopicAlreadyExistsError

PATIENCE = 120
T = TypeVar("T")


def unique(prefix: str = "t") -> str:
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def wait_for(condition: Callable[[], T], timeout: float = PATIENCE, pause: float = 0.1) -> T:
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {timeout} s")
        time.sleep(pause)
    return result


class Kafka:
    """What the `kafka` fixture gives."""

    def __init__(self, bootstrap_servers: str) -> None:
        self.bootstrap_servers = bootstrap_servers

    @cached_property
    def admin(self) -> KafkaAdminClient:
        return KafkaAdminClient(bootstrap_servers=self.bootstrap_servers)

    def close(self) -> None:
        if "admin" in vars(self):
            self.admin.close()

    def topic(
        self, partitions: int = 1, config: Mapping[str, str] | None = None, name: str | None = None
    ) -> str:
        """Create a topic, with a fresh name unless one is given."""
        name = name or unique()
        self.admin.create_topics(
            {name: {"num_partitions": partitions, "configs": dict(config or {})}}
        )
        self.admin.wait_for_topics([name], timeout_ms=PATIENCE * 1000)
        return name

    def recreate(self, name: str, config: Mapping[str, str] | None = None) -> None:
        def created() -> str | None:
            with suppress(TopicAlreadyExistsError):
                return self.topic(config=config, name=name)

        self.admin.delete_topics([name])
        wait_for(lambda: name not in self.admin.list_topics())
        wait_for(created)

    def producer(self, **config: Any) -> KafkaProducer:
        config = {"max_request_size": 16 << 20, "batch_size": 1 << 18, "linger_ms": 5, **config}
        return KafkaProducer(bootstrap_servers=self.bootstrap_servers, **config)

    def send(self, topic: str, values: Iterable[Any], keys: Iterable[bytes | None] = (), **same):
        """Send bytes and None as they are, and all else as JSON.

        `same` applies to every message: partition, headers or timestamp_ms.
        """
        keys = iter(keys)
        producer = self.producer()
        try:
            futures = [
                producer.send(topic, _as_bytes(value), next(keys, None), **same) for value in values
            ]
            producer.flush(PATIENCE)
            for future in futures:
                future.get(PATIENCE)
        finally:
            producer.close(timeout=5)

    def partitions(self, topic: str) -> list[TopicPartition]:
        (described,) = self.admin.describe_topics([topic])
        return [TopicPartition(topic, number) for number in range(len(described["partitions"]))]

    def scan(
        self, topic: str, count: int = 0, isolation: str = "read_committed", timeout=PATIENCE
    ) -> Iterator[ConsumerRecord]:
        """Every message up to the topic's present stable end, and at least `count` of them."""
        partitions = wait_for(lambda: self.partitions(topic), timeout)
        consumer = KafkaConsumer(
            bootstrap_servers=self.bootstrap_servers,
            isolation_level=isolation,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=100,
            max_poll_records=10_000,
        )
        try:
            consumer.assign(partitions)
            ends = consumer.end_offsets(partitions)
            seen, deadline = 0, time.monotonic() + timeout
            while seen < count or any(consumer.position(p) < end for p, end in ends.items()):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"read {seen} of {count} messages from {topic}")
                for records in consumer.poll(100).values():
                    seen += len(records)
                    yield from records
        finally:
            consumer.close()

    def read(self, topic: str, count: int = 0, **options: Any) -> list[ConsumerRecord]:
        return list(self.scan(topic, count, **options))

    def read_json(self, topic: str, count: int = 0, **options: Any) -> list[Any]:
        return [json.loads(record.value) for record in self.scan(topic, count, **options)]

    def committed(self, group: str) -> dict[tuple[str, int], int]:
        self.admin._manager.cluster._coordinators.clear()  # it never notices that one has moved
        offsets = self.admin.list_group_offsets(group)[group]
        return {tuple(partition): at.offset for partition, at in offsets.items()}


def _as_bytes(value: Any) -> bytes | None:
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()
