"""Workers on a real broker, beside river's loop, a bare relay and themselves."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks import paced
from benchmarks import service_sides as sides
from benchmarks.options import Options
from benchmarks.report import Figure, Target
from benchmarks.service import Service
from benchmarks.timing import interleave, ratio, speed_up
from benchmarks.workloads import SYNTHETIC, read_lines

# The slower sides get this part of the backlog, which takes them about as long.
_RIVER_PART, _KAFKA_PYTHON_PART, _COSTS_PART = 50, 5, 2
_PACED_SECONDS, _IDLE_SECONDS = 4, 10
_JIT_EVENTS, _JIT_ROUNDS = 300_000, 4


def _cases(options: Options, *usual: str, part: int = 1) -> Iterator[tuple[str, list[bytes]]]:
    for workload, events in options.cases(*usual):
        yield workload.title(events // part), read_lines(workload.file(events), events // part)


def warm_broker(servers: str, scale: float) -> None:
    """A broker is slow until its JIT compiler has seen the traffic."""
    events = max(2, round(_JIT_EVENTS * min(scale, 1)))
    for _ in range(_JIT_ROUNDS if scale >= 1 else 1):
        sides.peer(servers, read_lines(SYNTHETIC["short_text"].file(events)), "relay")


def all_labelled(options: Options) -> Iterator[Figure]:
    """One worker, exactly once, every event labelled: events a second"""
    servers = options.broker()
    for workload, events in options.cases("short_text", "sms_spam"):
        file, case = workload.file(events), workload.title(events)
        lines = read_lines(file)
        few, some = (lines[: max(2, events // n)] for n in (_RIVER_PART, _KAFKA_PYTHON_PART))
        contenders = {
            "ours": partial(sides.workers, servers, lines),
            "river": partial(sides.peer, servers, few, "river_loop", file),
        }
        if workload.name != "sms_spam":
            contenders["slow client"] = partial(sides.workers, servers, some, client="kafka-python")
        runs = interleave(contenders, options.repeats)
        compare = partial(speed_up, theirs=runs["river"], beside="river + kafka-python")
        yield compare(case, runs["ours"], target=Target("≥", 40))
        if workload.name == "sms_spam":
            yield compare(f"{case}, floor", runs["ours"], target=Target("≥", 15))
        else:
            case = f"{workload.title(len(some))}, `--client kafka-python`"
            yield compare(case, runs["slow client"], target=Target("≥", 6))


def few_labelled(options: Options) -> Iterator[Figure]:
    """1% labelled: one worker beside the bare relay, and two workers beside one"""
    servers = options.broker()
    for case, labelled in _cases(options, "short_text"):
        lines = sides.thin_labels(labelled, every=100)
        contenders = {
            "relay": partial(sides.peer, servers, lines, "relay"),
            "one": partial(sides.workers, servers, lines),
            "two": partial(sides.workers, servers, lines, 2),
        }
        runs = interleave(contenders, options.repeats)
        yield speed_up(case, runs["one"], runs["relay"], "relay", Target("≥", 0.5))
        yield speed_up(f"{case}, two workers", runs["two"], runs["one"], "one worker")


def costs(options: Options) -> Iterator[Figure]:
    """What a worker's features cost, every event labelled: the share of the speed that is left"""
    servers = options.broker()
    for case, lines in _cases(options, "short_text", part=_COSTS_PART):
        contenders = {
            "unobserved": partial(sides.unobserved, servers, lines),
            "observed": partial(sides.observed, servers, lines),
            "plain": partial(sides.workers, servers, lines),
            "routing": partial(sides.routing, servers, lines),
            "`--explain`": partial(sides.workers, servers, lines, explain=True),
        }
        runs = interleave(contenders, options.repeats)
        watched = f"{case}, metrics and an open dashboard"
        yield speed_up(watched, runs["observed"], runs["unobserved"], "neither", Target(">", 0.95))
        for name in ("routing", "`--explain`"):
            yield speed_up(f"{case}, {name}", runs[name], runs["plain"], "without")


def late_labels(options: Options) -> Iterator[Figure]:
    """The late-label join, every event labelled by id: the share of the speed that is left"""
    servers = options.broker()
    for case, lines in _cases(options, "short_text", part=_COSTS_PART):
        contenders = {
            "late": partial(sides.late_labels, servers, lines),
            "inline": partial(sides.workers, servers, lines),
        }
        runs = interleave(contenders, options.repeats)
        yield speed_up(case, runs["late"], runs["inline"], "inline labels", Target("≥", 0.5))


def latency(options: Options) -> Iterator[Figure]:
    """From producing an event to its `read_committed` prediction, at 1,000 events a second"""
    events = round(options.seconds(_PACED_SECONDS) * paced.RATE)
    for workload in options.pick("short_text"):
        lines = read_lines(workload.file(events))

        def measure(start: Callable[[Service], object], lines: list[bytes] = lines) -> list[float]:
            with Service(options.broker()) as service:
                start(service)
                service.prime(sides.unlabelled(lines[0]))
                return paced.latencies(service, lines)

        contenders = {
            "ours": partial(measure, Service.start_worker),
            "relay": partial(measure, lambda service: service.start_peer("relay")),
        }
        runs = interleave(contenders, options.repeats).values()
        for rank, target in {50: None, 99: Target("≤", 1.5)}.items():
            own, other = (np.percentile(side, rank, axis=1).tolist() for side in runs)
            yield ratio(f"{workload.title(events)}, p{rank}", own, other, " ms", "relay", target)


def idle(options: Options) -> Iterator[Figure]:
    """An idle worker's CPU"""
    seconds = options.seconds(_IDLE_SECONDS)
    with Service(options.broker()) as service:
        service.start_worker()
        service.prime(b'{"text": "hello"}')
        time.sleep(seconds / 2)  # for what a worker loads in the background
        before = service.cpu_seconds()
        time.sleep(seconds)
        share = (service.cpu_seconds() - before) / seconds
    yield Figure(f"over {seconds:g} s", "", "", 100 * share, "% of a core")
