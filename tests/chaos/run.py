"""One chaos run: feed a fleet, strike it, let it finish, and gather the evidence."""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any

from kafka import TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError

from stream_nb.model.core import warm_up
from tests.chaos.evidence import Evidence, JournalWitness
from tests.chaos.feeder import Feeder
from tests.chaos.fleet import Fleet
from tests.chaos.plan import PARTITIONS, SESSION_SECONDS, TRANSACTION_SECONDS, Fault, Plan
from tests.support.broker import Cluster, Node
from tests.support.kafka import Kafka, unique

_STALL_SECONDS = 180
# A killed broker's partitions move, and it may register again, after this session ends.
_BROKER_PROPERTIES = {"broker.session.timeout.ms": 4000, "broker.heartbeat.interval.ms": 500}

_LABEL_PARTITIONS = 4
# A message that an outage holds up in its producer is then late by its timestamp too.
_BROKER_TIME = {"message.timestamp.type": "LogAppendTime"}


def cluster_for(plan: Plan) -> Cluster:
    return Cluster(plan.brokers, _BROKER_PROPERTIES)


class Run(contextlib.ExitStack):
    """`nodes` are the brokers that may be killed; `command_options` go to each worker's Command."""

    def __init__(
        self,
        plan: Plan,
        bootstrap_servers: str,
        nodes: Sequence[Node] = (),
        say: Callable[[str], None] = print,
        **command_options: Any,
    ) -> None:
        super().__init__()
        warm_up(None)  # or each of the first workers would compile
        self._plan, self._nodes, self._say = plan, nodes, say
        self._kafka = self.enter_context(contextlib.closing(Kafka(bootstrap_servers)))
        self._name = unique("chaos")
        self._input = self._kafka.topic(PARTITIONS, _BROKER_TIME)
        self._labels = self._kafka.topic(_LABEL_PARTITIONS, _BROKER_TIME)
        self._output = self._kafka.topic(PARTITIONS)
        self._started = time.monotonic()
        settings = {
            "bootstrap_servers": bootstrap_servers,
            "name": self._name,
            "input": self._input,
            "output": self._output,
            "snapshot_interval": plan.snapshot_seconds,
            "connect_timeout": _STALL_SECONDS,
            "kafka": [
                f"session.timeout.ms={SESSION_SECONDS * 1000}",
                f"transaction.timeout.ms={TRANSACTION_SECONDS * 1000}",
            ],
        }
        if window := plan.label_window:
            settings |= {"labels": self._labels, "label_window": window, "inline_labels": True}
        self.fleet = Fleet(plan.workers, settings, nodes, command_options)
        self.callback(self.fleet.close)
        self.longest_stall = 0.0

    def play(self) -> Evidence:
        self._wait("the first workers", lambda: self.fleet.is_settled)
        servers = self._kafka.bootstrap_servers
        witness = JournalWitness(servers, f"{self._name}.journal")
        feeder = Feeder(self._plan, servers, self._input, self._labels)
        for thread in (witness, feeder):
            thread.start()
            self.callback(thread.stop)

        for number, fault in enumerate(self._plan.draw_faults(), 1):
            feeder.progress = number / self._plan.faults
            self._strike(fault)
            elapsed = time.monotonic() - self._started
            self._say(
                f"{elapsed:5.0f} s  fault {number}: {fault.kind}; {feeder.sent:,} events sent"
            )
        self._wait("the last fault to end", lambda: self.fleet.is_settled)
        self.fleet.grow_to_size()
        feeder.finish(_STALL_SECONDS)
        self._wait("the input to be committed", lambda: self.fleet.is_settled and not self._lag())
        if self._plan.label_window:
            self._wait_for_the_join(witness)
        # A killed worker's open transaction would hide later messages from every reader.
        journal = TopicPartition(f"{self._name}.journal", 0)
        end = self._wait("the journal's end", lambda: self._ends([journal]))[journal]
        self._wait("the journal", lambda: witness.has_reached(end))
        return self._gather(witness)

    def _wait_for_the_join(self, witness: JournalWitness) -> None:
        pending = [TopicPartition(f"{self._name}.pending", n) for n in range(PARTITIONS)]
        ends = self._wait("the pending topic", lambda: self._ends(pending))

        def has_expired() -> bool:
            marks = witness.marks("expired")
            return all(marks.get(each.partition, -1) >= end for each, end in ends.items())

        self._wait("every late label to be matched or reported", has_expired)

    def _strike(self, fault: Fault) -> None:
        if not fault.overlaps:
            committed, since = self._wait("the group", self._committed), time.monotonic()
            self._wait("a commit", lambda: self._committed() > committed)
            self.longest_stall = max(self.longest_stall, time.monotonic() - since)
        if fault.kind == "kill broker":  # losing two of three would stop any Kafka cluster
            self._wait("the brokers", self._brokers_are_in_sync)
        until = time.monotonic() + fault.pause
        self._wait("a target", lambda: time.monotonic() >= until and self.fleet.strike(fault))

    def _gather(self, witness: JournalWitness) -> Evidence:
        fleet = self.fleet
        on_the_way, survivors = len(fleet.testimonies), len(fleet.workers)
        fleet.dismiss_all()
        self._wait("the workers to stop", lambda: fleet.is_settled)
        last = fleet.testimonies[on_the_way:]
        self._say("reading the topics back")
        scan = self._scan
        inputs, timestamps = {}, {}
        for each in scan(self._input):
            place = each.partition, each.offset
            inputs[place], timestamps[place] = each.value, each.timestamp
        return Evidence(
            inputs=inputs,
            timestamps=timestamps,
            late_labels={(e.timestamp, e.partition, e.offset): e.value for e in scan(self._labels)},
            label_window=self._plan.label_window,
            predictions=[each.value for each in scan(self._output)],
            dead_letters=[each.value for each in scan(f"{self._name}.dead-letters")],
            journal=list(witness.entries()),
            testimonies=fleet.testimonies[:on_the_way],
            last_testimonies=[*last, *[None] * (survivors - len(last))],
            crashes=fleet.crashes,
        )

    def _scan(self, topic: str) -> Any:
        partitions = self._wait(topic, lambda: self._kafka.partitions(topic))
        self._wait(
            f"the transactions on {topic} to end",
            lambda: self._ends(partitions, "read_committed") == self._ends(partitions),
        )
        return self._kafka.scan(topic, timeout=3600)

    def _wait(self, what: str, condition: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + _STALL_SECONDS
        while time.monotonic() < deadline:
            self.fleet.tend()
            with contextlib.suppress(KafkaError):  # a broker is down
                if result := condition():
                    return result
            time.sleep(0.2)
        raise TimeoutError(f"waited {_STALL_SECONDS} s for {what}")

    def _committed(self) -> int:
        """Grows with every commit, and is never zero."""
        committed = self._kafka.committed(self._name)  # the pending topic's fall in a rebuild
        return 1 + sum(offset for (topic, _), offset in committed.items() if topic == self._input)

    def _ends(
        self, partitions: Sequence[TopicPartition], isolation: str = "read_uncommitted"
    ) -> dict[TopicPartition, int]:
        asked = dict.fromkeys(partitions, OffsetSpec.LATEST)
        found = self._kafka.admin.list_partition_offsets(asked, isolation, timeout_ms=1000)
        return {partition: at.offset for partition, at in found.items()}

    def _lag(self) -> int:
        committed = self._kafka.committed(self._name)
        sizes = {self._input: PARTITIONS, self._labels: _LABEL_PARTITIONS}
        ends = self._ends([TopicPartition(t, n) for t, size in sizes.items() for n in range(size)])
        return sum(end - committed.get(partition, 0) for partition, end in ends.items())

    def _brokers_are_in_sync(self) -> bool:
        """Metadata lags a kill, so each broker must also answer for itself."""
        if not all(node.running for node in self._nodes):
            return False
        for number in range(len(self._nodes)):
            self._kafka.admin.describe_log_dirs({}, [number])
        topics = self._kafka.admin.describe_topics()
        in_sync = [part["isr_nodes"] for topic in topics for part in topic["partitions"]]
        return all(len(replicas) == len(self._nodes) for replicas in in_sync)
