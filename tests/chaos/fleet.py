"""The workers and brokers of a run, and the faults that are done to them."""

import itertools
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tests.chaos.plan import Fault
from tests.support.broker import Node
from tests.support.processes import Command, flags

_STOPPED = re.compile(r"stopped after .* at model_version (\d+), digest (\w+)")
_CLIENTS = ("confluent-kafka", "kafka-python")


class Testimony(NamedTuple):
    """The model that a worker held when it stopped."""

    version: int
    digest: str


class Fleet:
    """Call `tend` often: it ends faults whose time is up and notices workers that have exited."""

    def __init__(
        self,
        size: int,
        settings: Mapping[str, object],
        nodes: Sequence[Node],
        command_options: Mapping[str, object],
    ) -> None:
        self._size = size
        self._settings = settings
        self._nodes = nodes
        self._options = command_options
        self._clients = itertools.cycle(_CLIENTS)
        self._due: list[tuple[float, Callable[[], None]]] = []
        self._frozen: list[Command] = []
        self._leaving: list[Command] = []
        self.workers: list[Command] = []  # those that faults may strike
        self.logs: list[str] = []  # of every worker that has ended
        self.testimonies: list[Testimony] = []
        self.crashes: list[str] = []
        self.done: Counter[str] = Counter()
        for _ in range(size):
            self._start_worker()

    @property
    def ready(self) -> list[Command]:
        return [worker for worker in self.workers if "ready at" in worker.output]

    @property
    def is_settled(self) -> bool:
        return not (self._due or self._leaving) and self.ready == self.workers

    def strike(self, fault: Fault) -> bool:
        """False if there is nothing to strike just now."""
        kind = fault.kind
        size = len(self.workers) + len(self._frozen)
        if kind == "scale up" and size > self._size:
            kind = "scale down"
        elif kind == "scale down" and size <= 1:
            kind = "scale up"
        if kind == "scale up":
            self._start_worker()
        elif kind == "kill broker":
            node = self._nodes[fault.target % len(self._nodes)]
            node.kill()
            self._later(fault.seconds, node.start)
        elif ready := self.ready:
            worker = ready[fault.target % len(ready)]
            self.workers.remove(worker)
            if kind == "kill worker":
                self._bury(worker)
                self._later(fault.seconds, self._start_worker)
            elif kind == "freeze worker":
                worker.freeze()
                self._frozen.append(worker)
                self._later(fault.seconds, lambda: self._thaw(worker))
            else:
                self._dismiss(worker)
        else:
            return False
        self.done[kind] += 1
        return True

    def tend(self) -> None:
        now = time.monotonic()
        for item in [item for item in self._due if item[0] <= now]:
            self._due.remove(item)
            item[1]()
        for worker in [worker for worker in self.workers if not worker.running]:
            self.workers.remove(worker)
            self._note_exit(worker, was_asked=False)
            self._start_worker()
        for worker in [worker for worker in self._leaving if not worker.running]:
            self._leaving.remove(worker)
            self._note_exit(worker, was_asked=True)

    def grow_to_size(self) -> None:
        for _ in range(self._size - len(self.workers)):
            self._start_worker()

    def dismiss_all(self) -> None:
        while self.workers:
            self._dismiss(self.workers.pop())

    def close(self) -> None:
        for workers in (self.workers, self._frozen, self._leaving):
            while workers:
                self._bury(workers.pop())

    def _start_worker(self) -> None:
        arguments = ["run", *flags(**self._settings, client=next(self._clients))]
        self.workers.append(Command(arguments, **self._options))

    def _later(self, seconds: float, action: Callable[[], None]) -> None:
        self._due.append((time.monotonic() + seconds, action))

    def _thaw(self, worker: Command) -> None:
        worker.thaw()
        self._frozen.remove(worker)
        self.workers.append(worker)

    def _dismiss(self, worker: Command) -> None:
        worker.process.terminate()
        self._leaving.append(worker)

    def _note_exit(self, worker: Command, *, was_asked: bool) -> None:
        if worker.process.returncode or not was_asked:
            last_line = worker.output.strip().rpartition("\n")[2]
            self.crashes.append(f"status {worker.process.returncode}: {last_line}")
        elif stopped := _STOPPED.search(worker.output):
            self.testimonies.append(Testimony(int(stopped[1]), stopped[2]))
        self._bury(worker)

    def _bury(self, worker: Command) -> None:
        worker.kill()
        client = worker.process.args[-1]
        self.logs.append(f"=== {client}, status {worker.process.returncode}\n{worker.output}")
        worker.close()
