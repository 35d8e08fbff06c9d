"""A model at its memory limit: a long run with fresh UUIDs, and a service's start and snapshot."""

import argparse
from collections.abc import Sequence

from benchmarks import full_model, long_run
from benchmarks.report import Report
from benchmarks.service import real_broker
from stream_nb.model.settings import ModelSettings

_PARTS = ("memory", "snapshot")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    add("--events", type=int, default=20_000_000, help="default: 20 million")
    add("--classes", type=int, nargs="+", default=[2, 200], help="default: 2 200")
    add("--max-memory", default=ModelSettings().max_memory, help="default: the model's own")
    add("--repeats", type=int, default=3, help="snapshots to take the worst of")
    Report.add_option(parser, "soak")
    given = parser.parse_args(arguments)
    if given.events < 100 or given.repeats < 1:
        parser.error("it needs at least 100 events and 1 repeat")
    settings = ModelSettings(max_memory=given.max_memory)

    report = Report(given.json)
    if "snapshot" in given.parts:
        with real_broker() as servers:
            report.section("A full model", full_model.figures(servers, settings, given.repeats))
    if "memory" in given.parts:
        for classes in given.classes:
            title = f"{given.events:,} events with a fresh UUID each, {classes} classes"
            report.section(title, long_run.figures(settings, classes, given.events))


if __name__ == "__main__":
    main()
