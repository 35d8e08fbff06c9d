"""A file of events in, a file of predictions out: stream-nb, Vowpal Wabbit and river.

Start-up is taken apart in one way for all: the process first does the job on the file's first
event, which loads everything, and the time of doing that again is subtracted.
"""

import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

from benchmarks.peers import vowpal
from benchmarks.peers.features import Schema
from benchmarks.peers.river_models import Classifier
from benchmarks.timing import Timing, WrongResultError, for_seconds, timed
from benchmarks.workloads import read_lines

Job = Callable[[Path, Path], int | None]  # returns how many events it took, if not all
_START_UP_RUNS = 3


def count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def start_up_apart(job: Job, source: Path) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        first, output = Path(folder, source.name), Path(folder, "predictions")
        first.write_bytes(read_lines(source, 1)[0] + b"\n")

        def run(path: Path) -> Timing:
            events = count_lines(path)
            timing = timed(lambda: job(path, output) or events)
            if (written := count_lines(output)) != timing.events:
                raise WrongResultError(f"{written} predictions for {timing.events} events")
            return timing

        start_up = min((run(first) for _ in range(_START_UP_RUNS)), key=lambda t: t.seconds)
        return run(source) - start_up


def command(*arguments: object, output: Path) -> None:
    """`stream-nb ARGUMENTS > OUTPUT`, in this process."""
    from stream_nb.cli.main import main

    with output.open("w") as file, redirect_stdout(file), redirect_stderr(StringIO()) as said:
        try:
            main(list(map(str, arguments)))
        except SystemExit as end:
            if end.code:
                raise WrongResultError(said.getvalue()) from None


def ours(source: Path, *flags: str) -> Timing:
    return start_up_apart(lambda path, out: command("classify", path, *flags, output=out), source)


def vowpal_wabbit(examples: Path, classes: int) -> Timing:
    return start_up_apart(lambda path, out: vowpal.run(path, out, classes), examples)


def river(source: Path, seconds: float) -> Timing:
    schema = Schema.of(source)

    def job(path: Path, output: Path) -> int:
        answer = Classifier(schema).answer
        with path.open("rb") as lines, output.open("wb") as file:
            return for_seconds(seconds, lines, lambda line: file.write(answer(line) + b"\n"))

    return start_up_apart(job, source)
