"""One worker's memory while millions of events wait for labels, which then come for a sample."""

import argparse
import re
import tempfile
from collections.abc import Iterator, Sequence

import psutil
from confluent_kafka import Producer
from kafka.admin import OffsetSpec

from benchmarks.report import Figure, Report, Target, number
from benchmarks.service import Service, real_broker
from benchmarks.timing import WrongResultError

_STAGES = 10
_LABELS = 10_000
_FLUSH_EVERY = 50_000


def _send(producer: Producer, topic: str, template: bytes, numbers: range) -> None:
    for start in range(0, len(numbers), _FLUSH_EVERY):
        part = numbers[start : start + _FLUSH_EVERY]
        producer.produce_batch(topic, [{"value": template % (n, n % 7)} for n in part])
        producer.flush()


def figures(servers: str, events: int) -> Iterator[Figure]:
    step = events // _STAGES
    with Service(servers) as service, tempfile.TemporaryDirectory() as folder:
        labels = service.topic("labels")
        worker = service.start_worker(labels=labels, index_dir=folder)
        process, producer = psutil.Process(worker.process.pid), service.producer()
        peaks = []

        def has_read(topic: str, count: int) -> bool:
            peaks[-1] = max(peaks[-1], process.memory_info().rss / 1e6)
            return service.offsets()[topic] >= count

        for stop in range(step, step * _STAGES + 1, step):
            peaks.append(0.0)
            event = b'{"id": "event-%d", "text": "see you at the meeting in room %d tomorrow"}'
            _send(producer, service.input, event, range(stop - step, stop))
            service.wait(lambda stop=stop: has_read(service.input, stop), pause=0.2)
            yield Figure(f"{stop:,} waiting", "", "", peaks[-1], " MB resident")

        sample = range(0, step * _STAGES, max(1, events // _LABELS))
        _send(producer, labels, b'{"id": "event-%d", "label": %d}', sample)
        service.wait(lambda: has_read(labels, len(sample)))
        pending = f"{service.name}.pending"
        ends = service.kafka.admin.list_partition_offsets(
            dict.fromkeys(service.kafka.partitions(pending), OffsetSpec.LATEST)
        )
        # Each partition ends in a commit marker, which a committed offset stops short of.
        service.wait(lambda: has_read(pending, sum(end.offset - 1 for end in ends.values())))
        worker.stop()
        if not re.search(rf"stopped .* model_version {len(sample)}\b", worker.output):
            raise WrongResultError(f"not all {len(sample)} labels were learned:\n{worker.output}")

    early, late = max(peaks[: _STAGES // 2]), max(peaks[_STAGES // 2 :])
    cells = f"{number(late)} MB", f"first half: {number(early)} MB"
    yield Figure("peak memory, second half", *cells, late / early, target=Target("≤", 1.1))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.waiting", description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000, help="default: 10 million")
    Report.add_option(parser, "waiting")
    given = parser.parse_args(arguments)
    if given.events < _STAGES:
        parser.error(f"it needs at least {_STAGES} events")
    with real_broker() as servers:
        Report(given.json).section("Events that wait for labels", figures(servers, given.events))


if __name__ == "__main__":
    main()
