"""The time from producing an event to reading its prediction, at a steady 1,000 events a second."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.service import PARTITIONS, PRIMER, Service, answered, check_each_once

RATE = 1_000


def latencies(service: Service, events: Iterable[bytes]) -> list[float]:
    """Milliseconds for each event. The service must be primed. Sending waits for no answer."""
    # With one request in flight, events are batched only while the broker is busy.
    producer = service.producer(**{"linger.ms": 0, "max.in.flight": 1})
    producer.produce(service.input, b"{}", PRIMER)
    producer.flush()
    sent: list[float] = []
    arrivals: list[tuple[int, float]] = []

    def send() -> None:
        began = time.perf_counter()
        for number, event in enumerate(events):
            time.sleep(max(0.0, began + number / RATE - time.perf_counter()))
            sent.append(time.perf_counter())
            producer.produce(service.input, event, b"%d" % number, number % PARTITIONS)
        producer.flush()

    with service.reader() as reader, ThreadPoolExecutor(1) as thread:
        primers = PARTITIONS + 1

        def is_connected() -> bool:
            nonlocal primers
            primers -= sum(message.key() == PRIMER for message in reader.consume(1, 0.1))
            return not primers

        service.wait(is_connected, pause=0)
        sending = thread.submit(send)

        def read_more() -> bool:
            messages = reader.consume(1, 0.1) + reader.consume(RATE, 0)
            now = time.perf_counter()
            arrivals.extend((number, now) for number in answered(messages))
            return sending.done() and len(arrivals) >= len(sent)

        service.wait(read_more, pause=0)
        sending.result()
    check_each_once([number for number, _ in arrivals], len(sent))
    return [(at - sent[number]) * 1000 for number, at in sorted(arrivals)]
