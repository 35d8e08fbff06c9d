"""How fast a running service clears a backlog.

The backlog is written beforehand in one open transaction. The clock starts when that commits, so
nothing can be fetched or prepared early, and stops when the service commits its last offset.
"""

import time
from collections.abc import Mapping

from benchmarks.service import PARTITIONS, PATIENCE, Keyed, Service
from benchmarks.timing import Timing

_POLL_SECONDS = 0.02


def clear(service: Service, backlog: Mapping[str, Keyed], settle: float = 0.0) -> Timing:
    """`backlog` is by topic. With `settle`, the group's offsets must stand still for so long."""
    producer = service.producer(
        **{
            "transactional.id": f"{service.name}-load",
            "transaction.timeout.ms": PATIENCE * 1000,
            "queue.buffering.max.messages": 0,
        }
    )
    producer.init_transactions(PATIENCE)
    producer.begin_transaction()
    for topic, messages in backlog.items():
        for number, (key, value) in enumerate(messages):
            producer.produce(topic, value, key, number % PARTITIONS)
    producer.flush(PATIENCE)
    ends = {topic: service.offsets()[topic] + len(backlog[topic]) for topic in backlog}

    cpu_before = service.cpu_seconds()
    began = asked = moved = time.perf_counter()
    producer.commit_transaction(PATIENCE)
    progress: dict[str, int] = {}

    def is_done() -> bool:
        nonlocal asked, moved, progress
        latest, now = service.offsets(), time.perf_counter()
        if latest != progress:
            progress, moved = latest, (asked + now) / 2  # some time between two polls
        asked = now
        is_read = all(progress.get(topic, 0) >= end for topic, end in ends.items())
        return is_read and now - moved >= settle

    service.wait(is_done, _POLL_SECONDS)
    events = len(backlog[service.input])
    timing = Timing(events, moved - began, service.cpu_seconds() - cpu_before)
    service.check_answers(events)
    return timing
