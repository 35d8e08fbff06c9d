"""Runs sides in turn, each in a process of its own, and compares them."""

import math
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from benchmarks.report import Figure, Target, number

T = TypeVar("T")


class WrongResultError(Exception):
    """A side did not do the work that it was timed on."""


class Timing(msgspec.Struct):
    events: int
    seconds: float
    cpu_seconds: float

    @property
    def rate(self) -> float:
        return self.events / self.seconds if self.seconds > 0 else math.nan

    def __sub__(self, other: "Timing") -> "Timing":
        return Timing(
            self.events - other.events,
            self.seconds - other.seconds,
            self.cpu_seconds - other.cpu_seconds,
        )


def timed(work: Callable[[], int]) -> Timing:
    """`work` returns how many events it handled."""
    wall, cpu = time.perf_counter(), time.process_time()
    events = work()
    return Timing(events, time.perf_counter() - wall, time.process_time() - cpu)


def for_seconds(seconds: float, items: Iterable[T], step: Callable[[T], object]) -> int:
    """Step through the items until they or the time run out. Returns how many were done."""
    deadline, done = time.perf_counter() + seconds, 0
    for item in items:
        step(item)
        done += 1
        if time.perf_counter() > deadline:
            break
    return done


@contextmanager
def own_process() -> Iterator[Callable[..., Callable[[], Any]]]:
    """Gives a `partial` whose calls all run in one new process, with its own imports and heap."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda *call: lambda: pool.submit(*call).result()


def interleave(sides: Mapping[str, Callable[[], T]], repeats: int) -> dict[str, list[T]]:
    """Rounds of every side once, in alternating order, so that a slow spell hits all alike."""
    runs: dict[str, list[T]] = {name: [] for name in sides}
    for turn in range(repeats):
        for name in reversed(list(sides)) if turn % 2 else sides:
            runs[name].append(sides[name]())
    return runs


def ratio(
    case: str,
    ours: Sequence[float],
    theirs: Sequence[float],
    unit: str,
    beside: str,
    target: Target | None = None,
) -> Figure:
    """The median, over the rounds, of our figure divided by theirs."""
    ratios = [own / other for own, other in zip(ours, theirs, strict=True)]
    return Figure(
        case,
        f"{number(statistics.median(ours))}{unit}",
        f"{beside}: {number(statistics.median(theirs))}{unit}",
        math.nan if any(map(math.isnan, ratios)) else statistics.median(ratios),
        target=target,
        spread=(min(ratios), max(ratios)) if len(ratios) > 1 else None,
        runs={"ours": ours, "theirs": theirs},
    )


def speed_up(
    case: str,
    ours: Sequence[Timing],
    theirs: Sequence[Timing],
    beside: str,
    target: Target | None = None,
) -> Figure:
    """Events a second, ours over theirs."""
    own_events, other_events = (min(run.events for run in runs) for runs in (ours, theirs))
    rates = ([run.rate for run in runs] for runs in (ours, theirs))
    figure = ratio(case, next(rates), next(rates), "/s", beside, target)
    if own_events < other_events:
        figure.ours += f" on the first {own_events:,}"
    elif other_events < own_events:
        figure.other += f" on the first {other_events:,}"
    figure.runs = {"ours": ours, "theirs": theirs}
    return figure
