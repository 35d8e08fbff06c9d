"""How soon a new process answers, with the compiled code in its cache."""

import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.options import Options
from benchmarks.report import Figure, Target
from benchmarks.timing import WrongResultError, interleave, ratio
from benchmarks.workloads import SYNTHETIC


def seconds_to_first_line(*arguments: str) -> float:
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        assert process.stdout
        line = process.stdout.readline()
        seconds = time.perf_counter() - began
        process.kill()
    if not line:
        raise WrongResultError(f"python {' '.join(arguments)} printed nothing")
    return seconds


def imported_by(*arguments: str) -> set[str]:
    command = [sys.executable, "-X", "importtime", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in trace.splitlines()}


def start_up(options: Options) -> Iterator[Figure]:
    """Start-up with a warm cache"""
    file = SYNTHETIC["short_text"].file(2)
    sides = {
        "ours": lambda: seconds_to_first_line("-m", "stream_nb", "classify", str(file)),
        "river": lambda: seconds_to_first_line("-u", "-c", "import river.naive_bayes; print()"),
    }
    interleave(sides, 1)  # fills the caches
    runs = interleave(sides, options.repeats)
    case, beside = "`classify`, to its first prediction", "`import river.naive_bayes`"
    yield ratio(case, runs["ours"], runs["river"], " s", beside, Target("<", 1))

    heavy = sorted(imported_by("-m", "stream_nb", "--help") & {"numba", "river"})
    case = "`--help` imports numba or river"
    yield Figure(case, ", ".join(heavy) or "neither", "", len(heavy), "", Target("<", 1))
