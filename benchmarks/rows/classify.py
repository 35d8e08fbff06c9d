"""`stream-nb classify` beside Vowpal Wabbit and river, and with explanations."""

from collections.abc import Iterator

from benchmarks import file_sides
from benchmarks.options import Options
from benchmarks.peers import vowpal
from benchmarks.peers.features import Schema
from benchmarks.peers.river_models import usual_model
from benchmarks.report import Figure, Target
from benchmarks.timing import interleave, own_process, speed_up
from benchmarks.workloads import SYNTHETIC

_SHORT_TEXT = ("short_text", "sms_spam")
_RIVER_SECONDS = 0.6


def beside_peers(options: Options) -> Iterator[Figure]:
    """`classify` beside Vowpal Wabbit and river: events a second, start-up apart"""
    with own_process() as here, own_process() as in_vw, own_process() as in_river:
        for workload in options.pick(*SYNTHETIC, "sms_spam", "banking77", "shuttle"):
            files = {workload.title(n): workload.file(n) for n in options.counts(workload)}
            largest = list(files.values())[-1]
            sides = {"river": in_river(file_sides.river, largest, options.seconds(_RIVER_SECONDS))}
            for case, file in files.items():
                sides[f"ours {case}"] = here(file_sides.ours, file)
                sides[f"vw {case}"] = in_vw(file_sides.vowpal_wabbit, *vowpal.tokenised(file))
            runs = interleave(sides, options.repeats)

            model = usual_model(Schema.of(largest))
            over_vw = Target("≥", 2) if workload.name in _SHORT_TEXT else Target(">", 1)
            over_river = Target("≥", 20 if model == "GaussianNB" else 50)
            for case in files:
                own = runs[f"ours {case}"]
                yield speed_up(case, own, runs[f"vw {case}"], "Vowpal Wabbit", over_vw)
                yield speed_up(case, own, runs["river"], f"river {model}", over_river)
                if workload.name == "sms_spam":
                    yield speed_up(f"{case}, floor", own, runs["river"], "river", Target("≥", 25))


def explanations(options: Options) -> Iterator[Figure]:
    """`classify --explain`: the share of the speed that is left"""
    with own_process() as here:
        for workload, events in options.cases("short_text"):
            file = workload.file(events // 3)
            sides = {"on": here(file_sides.ours, file, "--explain")}
            runs = interleave(sides | {"off": here(file_sides.ours, file)}, options.repeats)
            yield speed_up(workload.title(events // 3), runs["on"], runs["off"], "without")
