"""Send a synthetic stream in step with the faults, through whatever happens to the brokers."""

import json
import random
import threading
import time
from collections.abc import Iterator
from itertools import count, islice

from confluent_kafka import Producer

from tests.chaos.late_labels import late_labels
from tests.chaos.plan import Plan

_CLASSES = ("red", "green", "blue")
_LABELLED_SHARE = 0.3
_UNREADABLE_SHARE = 0.001
_TICK_SECONDS = 0.4  # in bursts, or back-to-back commits would leave no CPU for starting workers
_TRICKLE = 200  # events a second, so that there is always something to commit


def synthetic_messages(seed: int) -> Iterator[bytes]:
    rng = random.Random(seed)
    for number in count():
        if rng.random() < _UNREADABLE_SHARE:
            yield b"{unreadable %d" % number
            continue
        truth = rng.randrange(len(_CLASSES))
        words = (f"w{int(rng.gauss(truth * 12, 30))}" for _ in range(5))
        event = {"id": number, "text": " ".join(words), "size": rng.gauss(truth, 2)}
        if rng.random() < _LABELLED_SHARE:
            event["label"] = _CLASSES[truth]
        yield json.dumps(event).encode()


class Feeder(threading.Thread):
    """The checker reads the topic back, so it does not rely on what this believes it sent."""

    def __init__(self, plan: Plan, bootstrap_servers: str, topic: str, labels_topic: str) -> None:
        super().__init__(daemon=True)
        self._plan = plan
        self._topic = topic
        self._messages = synthetic_messages(plan.seed)
        self._labels_topic = labels_topic
        self._labels = late_labels(plan.seed, _CLASSES)
        self._producer = Producer(
            {"bootstrap.servers": bootstrap_servers, "enable.idempotence": True, "log_level": 0}
            | {"queue.buffering.max.messages": 0, "reconnect.backoff.max.ms": 500}
        )
        self._finishing = threading.Event()
        self.sent = 0
        self.progress = 1.0  # the share of the events that the faults so far call for

    def run(self) -> None:
        due, then = 0.0, time.monotonic()
        while not self._finishing.wait(_TICK_SECONDS):
            now = time.monotonic()
            is_ahead = self.sent >= self.progress * self._plan.events
            due += (now - then) * (_TRICKLE if is_ahead else self._plan.rate)
            then = now
            self._send_up_to(int(due))

    def stop(self) -> None:
        self._finishing.set()
        self.join()

    def finish(self, timeout: float) -> None:
        self.stop()
        self._send_up_to(self._plan.events)
        if self._producer.flush(timeout):
            raise TimeoutError("the input could not be sent")

    def _send_up_to(self, total: int) -> None:
        for message in islice(self._messages, max(0, total - self.sent)):
            self._producer.produce(self._topic, message, key=b"%d" % self.sent)
            for label in next(self._labels) if self._plan.label_window else ():
                self._producer.produce(self._labels_topic, label, key=b"%d" % self.sent)
            self.sent += 1
        self._producer.poll(0)
