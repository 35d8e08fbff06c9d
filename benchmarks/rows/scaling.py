"""stream-nb beside itself, with more events or more words."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

import stream_nb
from benchmarks import file_sides, synthetic
from benchmarks.options import Options
from benchmarks.report import Figure, Target
from benchmarks.rows.library import BATCH, read_examples
from benchmarks.timing import Timing, WrongResultError, interleave, own_process, ratio, timed
from benchmarks.workloads import cached, generated, read_lines

_SAME_TIME = Target("≤", 1.5)
_FLAT = Target("≤", 1.1)
_FEW_WORDS, _MANY_WORDS = 1_000, 1_000_000
_WORDS_A_LESSON = 10
_EVENTS = 300_000  # the larger model evicts on the way; this many pay for that at its true rate


def _time_ratio(case: str, more: Sequence[Timing], fewer: Sequence[Timing], beside: str) -> Figure:
    times = [[1e6 / run.rate for run in runs] for runs in (more, fewer)]
    return ratio(case, times[0], times[1], " µs", beside, _SAME_TIME)


def peak_megabytes(file: Path) -> float:
    """Sampled, since the peak that the system reports for a child includes its parent's."""
    arguments = [sys.executable, "-m", "stream_nb", "classify", str(file)]
    peak = 0
    with psutil.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise WrongResultError(f"classify failed on {file}")
    return peak / 1e6


def _repeated(file: Path, passes: int) -> Path:
    return cached(f"{file.stem}-{passes}-passes.jsonl", lambda: read_lines(file) * passes)


def more_events(options: Options) -> Iterator[Figure]:
    """Ten times the events: `classify`'s time an event, and its peak memory"""
    with own_process() as here:
        for workload in options.pick("short_text", "numeric"):
            few = options.scaled(workload.large // 10)
            files = {"more": workload.file(10 * few), "fewer": workload.file(few)}
            sides = {name: here(file_sides.ours, file) for name, file in files.items()}
            runs = interleave(sides, options.repeats)
            case, beside = workload.title(10 * few), f"{few:,} events"
            yield _time_ratio(f"{case}: time", runs["more"], runs["fewer"], beside)

            # A model grows with new words, up to max_memory; all else must stay flat.
            peaks = [[peak_megabytes(_repeated(files["fewer"], passes))] for passes in (20, 2)]
            case = f"{workload.name}, 20 passes over {few:,} events: memory"
            yield ratio(case, peaks[0], peaks[1], " MB", "2 passes", _FLAT)
            peaks = [[peak_megabytes(file)] for file in files.values()]
            case = f"{workload.title(10 * few)}: memory, the growing model included"
            yield ratio(case, peaks[0], peaks[1], " MB", beside)


def with_vocabulary(file: Path, words: int) -> Timing:
    """Time the file on a model that has already learned each of so many words."""
    model = stream_nb.NaiveBayes()
    spelled = map(synthetic.spell, np.random.default_rng(0).permutation(words).tolist())
    texts = iter(lambda: " ".join(islice(spelled, _WORDS_A_LESSON)), "")
    lessons = [{"text": text} for text in texts]
    model.predict_then_learn(lessons, [f"class-{row % 2}" for row in range(len(lessons))])
    events, labels = read_examples(file)

    def work() -> int:
        starts = range(0, len(events), BATCH)
        batches = ((events[i : i + BATCH], labels[i : i + BATCH]) for i in starts)
        return sum(len(model.predict_then_learn(*batch)) for batch in batches)

    return timed(work)


def more_words(options: Options) -> Iterator[Figure]:
    """1,000 times the vocabulary: `predict_then_learn`'s time an event"""
    events, many = options.scaled(_EVENTS), max(_FEW_WORDS, options.scaled(_MANY_WORDS))
    with own_process() as here:
        sides = {}
        for name, words in {"many": many, "few": _FEW_WORDS}.items():
            make = synthetic.text_events(classes=2, words=17, topical=0.33, vocabulary=words)
            file = generated(f"{words}_words", make, events).file(events)
            sides[name] = here(with_vocabulary, file, words)
        runs = interleave(sides, options.repeats)
    case = f"short text, {many:,} known words"
    yield _time_ratio(case, runs["many"], runs["few"], f"{_FEW_WORDS:,} words")
