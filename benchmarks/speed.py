"""Time stream-nb and its peers side by side. docs/benchmarks.md describes the method."""

import argparse
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from benchmarks.options import Options
from benchmarks.report import Figure, Report
from benchmarks.rows import classify, kafka, library, scaling, start_up
from benchmarks.service import real_broker
from benchmarks.workloads import SYNTHETIC, real, stream_files

# Each function's docstring is the title of its table. The broker starts only for the later ones.
ROWS: dict[str, Callable[[Options], Iterator[Figure]]] = {
    "start-up": start_up.start_up,
    "classify": classify.beside_peers,
    "explain": classify.explanations,
    "batches": library.batches,
    "single": library.single_events,
    "events": scaling.more_events,
    "vocabulary": scaling.more_words,
    "service": kafka.all_labelled,
    "relay": kafka.few_labelled,
    "latency": kafka.latency,
    "costs": kafka.costs,
    "late-labels": kafka.late_labels,
    "idle": kafka.idle,
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help=" ".join(ROWS))
    add("--streams", type=Path, metavar="FOLDER", help="real streams, to run beside the synthetic")
    add(
        "--workloads",
        nargs="+",
        default=[],
        metavar="NAME",
        help=f"in place of each row's usual ones: {' '.join(SYNTHETIC)}, or a stream's name",
    )
    add("--sizes", nargs="+", choices=Options.sizes, default=Options.sizes)
    add("--scale", type=float, default=Options.scale, help="multiplies every size")
    add("--repeats", type=int, default=Options.repeats, help="rounds to take the median of")
    Report.add_option(parser, "speed")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    given = parser.parse_args(arguments)
    streams = stream_files(given.streams) if given.streams else {}
    workloads = SYNTHETIC | {name: real(name, path) for name, path in streams.items()}
    if unknown := set(given.workloads) - set(workloads):
        parser.error(f"no workload is called {min(unknown)}; there are {', '.join(workloads)}")
    if given.repeats < 1 or not given.scale > 0:
        parser.error("--repeats and --scale must be above 0")

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    report, failed = Report(given.json), []
    with ExitStack() as resources:

        @cache
        def broker() -> str:
            servers = resources.enter_context(real_broker())
            kafka.warm_broker(servers, given.scale)
            return servers

        options = Options(
            workloads, broker, given.workloads, given.sizes, given.scale, given.repeats
        )
        for name in given.rows:
            began = time.monotonic()
            try:
                report.section(str(ROWS[name].__doc__), ROWS[name](options))
            except Exception:  # the other rows are still worth having
                traceback.print_exc()
                failed.append(name)
            print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)
    if failed:
        sys.exit(f"these rows failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
