"""Any service on a real broker: start it, feed it, and check that every prediction arrived."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, Producer, TopicPartition

from benchmarks.timing import WrongResultError
from tests.support.broker import any_broker
from tests.support.kafka import Kafka, unique, wait_for
from tests.support.processes import Command, flags

T = TypeVar("T")
Keyed = Sequence[tuple[bytes, bytes]]

PARTITIONS = 2
PATIENCE = 600
# Unlike the tests' options, these leave the JIT compiler on.
_JVM = ("-Xms1g", "-Xmx2g", "-XX:+AlwaysPreTouch")
PRIMER = b"primer"


def real_broker() -> AbstractContextManager[str]:
    return any_broker(jvm=_JVM)


def numbered(values: Sequence[bytes]) -> Keyed:
    return [(b"%d" % number, value) for number, value in enumerate(values)]


class Service(ExitStack):
    """Fresh topics and the processes that serve them. All are gone when it closes."""

    def __init__(self, servers: str) -> None:
        super().__init__()
        self.servers = servers
        self.name = unique("benchmark")
        self.processes: list[Command] = []
        self.kafka = self.enter_context(closing(Kafka(servers)))
        self.callback(self._delete_topics)
        self.input, self.output = self.topic("input"), self.topic("output")
        self.outputs = [self.output]

    def topic(self, suffix: str) -> str:
        return self.kafka.topic(PARTITIONS, name=f"{self.name}-{suffix}")

    def start_worker(self, module: str = "stream_nb", /, **settings: object) -> Command:
        settings = {"input": self.input, "output": self.output, "name": self.name, **settings}
        return self._start(module, "run", *flags(bootstrap_servers=self.servers, **settings))

    def start_peer(self, name: str, *more: Path) -> Command:
        arguments = (self.servers, self.input, self.output, self.name, *more)
        return self._start(f"benchmarks.peers.{name}", *arguments)

    def wait(self, condition: Callable[[], T], pause: float = 0.05) -> T:
        """Fails at once if a process has ended."""

        def checked() -> T:
            for process in self.processes:
                if not process.running:
                    raise WrongResultError(f"{process.process.args!r} ended:\n{process.output}")
            return condition()

        return wait_for(checked, PATIENCE, pause)

    def prime(self, event: bytes) -> None:
        """Return once every process has its partitions, and each partition has had an answer."""
        self.wait(lambda: self._members() == len(self.processes))
        for partition in range(PARTITIONS):
            self.kafka.send(self.input, [event], [PRIMER], partition=partition)
        self.wait(lambda: self.offsets()[self.input] == PARTITIONS)

    def offsets(self) -> Counter[str]:
        """The sum of the group's committed offsets, by topic."""
        sums: Counter[str] = Counter()
        for (topic, _), offset in self.kafka.committed(self.name).items():
            sums[topic] += max(0, offset)
        return sums

    def cpu_seconds(self) -> float:
        return sum(sum(psutil.Process(p.process.pid).cpu_times()[:2]) for p in self.processes)

    def producer(self, **config: object) -> Producer:
        return Producer({"bootstrap.servers": self.servers, "log_level": 3, **config})

    @contextmanager
    def reader(self) -> Iterator[Consumer]:
        """Reads the outputs from their beginning, with `read_committed`."""
        config = {
            "bootstrap.servers": self.servers,
            "group.id": f"{self.name}-reader",
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
        }
        starts = [(topic, n, OFFSET_BEGINNING) for topic in self.outputs for n in range(PARTITIONS)]
        with Consumer(config) as consumer:
            consumer.assign([TopicPartition(*start) for start in starts])
            yield consumer

    def check_answers(self, events: int) -> None:
        """There must be exactly one for each of the numbered events."""
        keys: list[int] = []
        unfinished = len(self.outputs) * PARTITIONS
        time.sleep(0.1)  # the last commit's markers may still be on their way
        with self.reader() as reader:

            def read_more() -> bool:
                nonlocal unfinished
                messages = reader.consume(100_000, 0.05)
                unfinished -= sum(1 for message in messages if message.error())
                keys.extend(answered(messages))
                return unfinished <= 0

            self.wait(read_more, pause=0)
        check_each_once(keys, events)

    def _start(self, module: str, *arguments: object) -> Command:
        self.processes.append(self.enter_context(closing(Command(arguments, module=module))))
        return self.processes[-1]

    def _members(self) -> int:
        group = self.kafka.admin.describe_groups([self.name])[self.name]
        return len(group["members"]) if group["group_state"] == "Stable" else 0

    def _delete_topics(self) -> None:
        admin = self.kafka.admin
        admin.delete_topics([name for name in admin.list_topics() if name.startswith(self.name)])


def answered(messages: Sequence[Message]) -> list[int]:
    """The numbers of the events that these answer."""
    keys = (message.key() for message in messages if not message.error())
    return [int(key) for key in keys if key and key != PRIMER]


def check_each_once(keys: Sequence[int], events: int) -> None:
    if sorted(keys) != list(range(events)):
        distinct = len(set(keys))
        raise WrongResultError(
            f"of {events} predictions, {events - distinct} are missing "
            f"and {len(keys) - distinct} are doubled"
        )
