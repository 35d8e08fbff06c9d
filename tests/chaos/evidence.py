"""Gather what a run left in Kafka, with kafka-python's public interface and no product code."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from kafka import KafkaConsumer, TopicPartition

from tests.chaos.fleet import Testimony

Place = tuple[int, int]  # partition and offset in the input
_JOURNAL_PREFIX = b"SNBJ\x01"

_RECENT_ENTRIES = 200


@dataclass
class Evidence:
    inputs: dict[Place, bytes]
    predictions: list[bytes]
    dead_letters: list[bytes]
    journal: list[dict[str, Any]]
    testimonies: list[Testimony]  # of workers that stopped on the way
    last_testimonies: list[Testimony | None]  # of each worker at the end
    crashes: list[str]
    timestamps: dict[Place, int]  # of the inputs
    late_labels: dict[tuple[int, int, int], bytes]  # by timestamp, partition and offset
    label_window: int


class JournalWitness(threading.Thread):
    """Reads the journal during the run, because the service trims it."""

    def __init__(self, bootstrap_servers: str, topic: str) -> None:
        super().__init__(daemon=True)
        self._partition = TopicPartition(topic, 0)
        self._consumer = KafkaConsumer(
            bootstrap_servers=bootstrap_servers,
            isolation_level="read_committed",
            auto_offset_reset="none",
            reconnect_backoff_max_ms=500,
            metadata_max_age_ms=2000,
        )
        self._values: list[bytes] = []
        self._failure: Exception | None = None
        self._stopping = threading.Event()
        self._position = 0

    def run(self) -> None:
        try:
            self._consumer.assign([self._partition])
            self._consumer.seek(self._partition, 0)
            while not self._stopping.is_set():
                for records in self._consumer.poll(200).values():
                    self._values += [record.value for record in records]
                self._position = self._consumer.position(self._partition, 200)
        except Exception as error:
            self._failure = error
        finally:
            self._consumer.close(timeout_ms=1000)

    def has_reached(self, offset: int) -> bool:
        if self._failure:
            raise RuntimeError("the checker could not follow the journal") from self._failure
        return self._position >= offset

    def marks(self, kind: str) -> dict[int, int]:
        """For each pending partition, the offset that the newest entries give for this mark."""
        found: dict[int, int] = {}
        for value in self._values[-_RECENT_ENTRIES:]:
            entry = msgspec.msgpack.decode(value.removeprefix(_JOURNAL_PREFIX))
            for name, (offset, _) in entry.get("marks", {}).items():
                if name.startswith(f"{kind}:"):
                    found[int(name.rpartition("/")[2])] = offset
        return found

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def entries(self) -> Iterator[dict[str, Any]]:
        for value in self._values:
            assert value.startswith(_JOURNAL_PREFIX), value[:20]
            yield msgspec.msgpack.decode(value.removeprefix(_JOURNAL_PREFIX))
