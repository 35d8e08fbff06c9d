"""A service whose model is full: how soon a new worker answers, and what a snapshot holds up."""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from benchmarks import long_run, paced
from benchmarks.report import Figure, Target, number
from benchmarks.service import Service
from benchmarks.timing import own_process
from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.settings import PipelineSettings
from tests.support.processes import Command, flags

_FULL = 0.98  # of the size at which eviction shrinks it
_STEP = 20  # events; few enough not to step over that mark
_EVENT = b'{"text": "ba ben bis bor bu da den"}'
_LABELLED = b'{"text": "ba ben", "label": "class-0"}'
_SNAPSHOT_INTERVAL = 1
_MARGIN = 2 * paced.RATE  # events before the label, and after the snapshot is written
_LONGEST_SECONDS = 300


def save_full_model(settings: ModelSettings, path: Path) -> int:
    """Learn until the first eviction, then nearly back to that size. Returns the version."""
    model = Model(settings)
    engine = Engine(model, PipelineSettings())
    stream = chain.from_iterable(long_run.batches(2, events=sys.maxsize, with_uuids=True))
    largest = 0
    while not model.evictions or model.size_bytes < _FULL * largest:
        largest = max(largest, model.size_bytes)
        engine.predict(engine.prepare(list(islice(stream, _STEP))))
    model.save(path)
    return model.version


def _around_a_snapshot(worker: Command, version: int) -> Iterator[bytes]:
    """One label makes a snapshot due. The other events only measure the delay."""
    yield from [_EVENT] * _MARGIN
    yield _LABELLED
    for _ in range(_LONGEST_SECONDS):
        yield from [_EVENT] * paced.RATE
        if f": model_version {version + 1}, " in worker.output:
            yield from [_EVENT] * _MARGIN  # it is read back now
            return
    raise TimeoutError(f"no snapshot was written:\n{worker.output}")


def _one_round(servers: str, path: Path, version: int, size: int) -> tuple[float, list[float]]:
    """Seconds until a new worker has answered, and the latencies around its snapshot."""
    with Service(servers) as service:
        arguments = [
            "snapshot",
            "import",
            path,
            *flags(bootstrap_servers=servers, name=service.name),
        ]
        with closing(Command(arguments)) as seeding:
            seeding.finish()
        began = time.perf_counter()
        worker = service.start_worker(max_memory=size, snapshot_interval=_SNAPSHOT_INTERVAL)
        service.prime(_EVENT)
        ready = time.perf_counter() - began
        worker.wait_for_output(f"ready at model_version {version}")
        return ready, paced.latencies(service, _around_a_snapshot(worker, version))


def figures(servers: str, settings: ModelSettings, repeats: int) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        with own_process() as there:
            version = there(save_full_model, settings, path)()
        model = f"a snapshot of {number(path.stat().st_size / 1e6)} MB"
        size = int(settings.max_memory)
        rounds = [_one_round(servers, path, version, size) for _ in range(repeats)]

    def worst(case: str, beside: str, values: list[float], unit: str, bound: float) -> Figure:
        spread = (min(values), max(values)) if repeats > 1 else None
        return Figure(case, model, beside, max(values), unit, Target("<", bound), spread, values)

    yield worst("from a worker's start to its first answers", "", [r for r, _ in rounds], " s", 15)
    usual = statistics.median(delay for _, delays in rounds for delay in delays)
    longest = [max(delays) for _, delays in rounds]
    case = "longest wait for a prediction while a snapshot is written"
    yield worst(case, f"median wait: {number(usual)} ms", longest, " ms", 200)
