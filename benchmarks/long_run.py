"""Millions of events, each with a fresh UUID: is memory flat, and does the model still learn?"""

import statistics
import sys
from collections.abc import Iterator
from itertools import islice

import msgspec
import numpy as np
import psutil

from benchmarks import synthetic
from benchmarks.report import Figure, Target, number
from benchmarks.timing import own_process
from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.settings import PipelineSettings

_BATCH = 2_000
_STAGES = 10
_WITHIN_A_TENTH = Target("≤", 1.1)


class Stage(msgspec.Struct):
    """The highest figures of one tenth of a run, and its error."""

    events: int
    resident_megabytes: float
    model_megabytes: float
    error: float
    evictions: int


def batches(classes: int, events: int, with_uuids: bool) -> Iterator[list[synthetic.Event]]:
    """The same short texts and labels, with or without."""
    make = synthetic.short_text if classes == 2 else synthetic.text_events(classes, 17, 0.7)
    stream, rng = synthetic.stream(make, events), np.random.default_rng(1)
    while batch := list(islice(stream, min(_BATCH, max(1, events // _STAGES)))):
        if with_uuids:
            for event, uuid in zip(batch, synthetic.uuids(rng, len(batch)), strict=True):
                event["request"] = uuid
        yield batch


def run(settings: ModelSettings, classes: int, events: int, with_uuids: bool) -> list[Stage]:
    model, process = Model(settings), psutil.Process()
    engine = Engine(model, PipelineSettings())
    stages: list[Stage] = []
    done = resident = size = mistakes = 0
    for batch in batches(classes, events, with_uuids):
        predictions = engine.predict(engine.prepare(batch))
        done += len(batch)
        mistakes += int(np.count_nonzero(predictions.best != predictions.truth))
        resident, size = max(resident, process.memory_info().rss), max(size, model.size_bytes)
        if done * _STAGES >= events * (len(stages) + 1):
            error = mistakes / (done - (stages[-1].events if stages else 0))
            stages.append(Stage(done, resident / 1e6, size / 1e6, error, model.evictions))
            resident = size = mistakes = 0
            print(f"({classes} classes, UUIDs {with_uuids}: {done:,} events)", file=sys.stderr)
    return stages


def figures(settings: ModelSettings, classes: int, events: int) -> Iterator[Figure]:
    with own_process() as one, own_process() as other:
        noisy = one(run, settings, classes, events, True)()
        clean = other(run, settings, classes, events, False)()
    for stage, without in zip(noisy, clean, strict=True):
        state = f"model {number(stage.model_megabytes)} MB, error {stage.error:.2%}"
        beside = f"without UUIDs: error {without.error:.2%}"
        case, memory = f"up to {stage.events:,}", stage.resident_megabytes
        yield Figure(case, state, beside, memory, " MB resident", runs=[stage, without])

    half = len(noisy) // 2
    early, late = (max(s.resident_megabytes for s in part) for part in (noisy[:half], noisy[half:]))
    cells = f"{number(late)} MB", f"first half: {number(early)} MB"
    yield Figure("peak memory, second half", *cells, late / early, target=_WITHIN_A_TENTH)

    largest, limit = max(stage.model_megabytes for stage in noisy), int(settings.max_memory) / 1e6
    cells = f"{number(largest)} MB, {noisy[-1].evictions:,} evicted", f"max_memory: {limit:g} MB"
    yield Figure("largest model", *cells, largest / limit, target=Target("≤", 1))

    own, plain = (statistics.fmean(stage.error for stage in each) for each in (noisy, clean))
    cells = f"{own:.2%}", f"without UUIDs: {plain:.2%}"
    yield Figure("error", *cells, own / plain, target=_WITHIN_A_TENTH)
