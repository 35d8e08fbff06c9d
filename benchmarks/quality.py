"""Error and log loss beside the best peer, on a folder of labelled streams.

docs/quality.md describes the method.
"""

import argparse
import csv
import math
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from benchmarks.peers.scoring import LEAST_PROBABILITY, Feedback, Peers, Score
from benchmarks.report import Figure, Report, Target, table_head, table_row
from benchmarks.timing import WrongResultError
from benchmarks.workloads import read_events, stream_files
from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.evaluation.prequential import Prequential

CONDITIONS = {
    "at-once": ("Every label at once", Feedback()),
    "late": ("Labels 1,000 events late", Feedback(delay=1_000)),
    "sparse": ("5% of the labels", Feedback(label_rate=0.05)),
}
_TARGETS = {"error": Target("≤", 0.48), "log_loss": Target("≤", 0.50)}
_COLUMNS = ["Stream", "Error", "Best peer", "Ratio", "Log loss", "Best peer", "Ratio", "Too slow"]
_BATCH = 4_000
_AGREEMENT = 0.02  # how far a peer's figure may lie from the one recorded, relatively


class Comparison(msgspec.Struct):
    stream: str
    ours: Score
    peers: dict[str, Score | None]  # None: past the time limit

    def best(self, measure: str) -> tuple[float, str]:
        return min((getattr(score, measure), name) for name, score in self.peers.items() if score)

    def ratio(self, measure: str) -> float:
        own, best = getattr(self.ours, measure), self.best(measure)[0]
        return 1.0 if own == best else own / best if best else math.inf

    def cells(self) -> Iterator[str]:
        yield self.stream
        for measure, style in (("error", ".2%"), ("log_loss", ".3f")):
            best, name = self.best(measure)
            yield format(getattr(self.ours, measure), style)
            yield f"{best:{style}} ({name})"
            yield f"{self.ratio(measure):.2f}"
        yield ", ".join(name for name, score in self.peers.items() if not score)


def own_score(path: Path, feedback: Feedback) -> Score:
    events = read_events(path)
    run = Prequential(Model(ModelSettings()), delay=feedback.delay, label_rate=feedback.label_rate)
    for start in range(0, len(events), _BATCH):
        run.feed(events[start : start + _BATCH])
    result = run.result()
    lessons = sum(row is not None for row in feedback.lessons(len(events)))
    if (result.scored, result.learned) != (len(events), lessons):
        raise WrongResultError(
            f"{path}: {result.scored} events were scored and {result.learned} learned, but the "
            f"peers get {len(events)} and {lessons}; every event needs a usable label"
        )
    # Events before the first label had no prediction. They are left out for the peers too.
    blind = min(feedback.delay, len(events))
    mistakes = (1 - result.accuracy) * len(events) - blind
    loss = result.log_loss * len(events) + blind * math.log(LEAST_PROBABILITY)
    scored = max(1, len(events) - blind)
    return Score(mistakes / scored, loss / scored)


def summary(comparisons: Sequence[Comparison], has_targets: bool) -> Iterator[Figure]:
    for measure, target in _TARGETS.items():
        mean = statistics.geometric_mean(each.ratio(measure) for each in comparisons)
        case = f"{measure.replace('_', ' ')}, geometric mean"
        yield Figure(case, "", "the best peer", mean, target=target if has_targets else None)
    worse = [each.stream for each in comparisons if each.ratio("error") > 1]
    case, none = "streams with more errors", Target("≤", 0) if has_targets else None
    yield Figure(case, ", ".join(worse), "the best peer", len(worse), "", none)


def check_recorded(path: Path, comparisons: Sequence[Comparison]) -> None:
    """Say where the peers' figures differ from those in a table of earlier ones."""
    scores = {(each.stream, name): s for each in comparisons for name, s in each.peers.items()}
    with path.open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    pairs = [(row, scores[key]) for row in rows if (key := (row["stream"], row["peer"])) in scores]
    differing = [
        f"- {row['stream']}, {row['peer']}: {row['error']} and {row['log_loss']} there; here "
        + (f"{score.error:.4f} and {score.log_loss:.4f}" if score else "past the time limit")
        for row, score in pairs
        if not score
        or not all(
            math.isclose(getattr(score, measure), float(row[measure]), rel_tol=_AGREEMENT)
            for measure in _TARGETS
        )
    ]
    agreeing = len(pairs) - len(differing)
    print(f"\n{agreeing} of {len(pairs)} rows of {path.name} agree within {_AGREEMENT:.0%}.")
    print(*differing, sep="\n")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="holds NAME.jsonl or NAME.jsonl.gz, with the class in `label`")
    add("--streams", nargs="+", metavar="NAME", help="only these")
    add("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    add(
        "--time-limit",
        type=float,
        default=40,
        help="CPU seconds a stream for river's Bernoulli and complement models (default: 40)",
    )
    Report.add_option(parser, "quality")
    given = parser.parse_args(arguments)
    files = stream_files(given.folder)
    if unknown := set(given.streams or ()) - set(files):
        parser.error(f"{given.folder} has no stream called {min(unknown)}")

    report = Report(given.json)
    for condition in given.conditions:
        title, feedback = CONDITIONS[condition]
        print(f"\n### {title}\n\n{table_head(_COLUMNS)}")
        comparisons = []
        for name in given.streams or files:
            ours = own_score(files[name], feedback)
            peers = Peers(files[name], given.time_limit).scores(feedback)
            comparisons.append(Comparison(name, ours, peers))
            print(table_row(comparisons[-1].cells()), flush=True)
        report.save(title, comparisons)
        is_plain = feedback == Feedback()
        report.section(f"{title}: summary", summary(comparisons, has_targets=is_plain))
        if is_plain and (recorded := given.folder / "peers.tsv").exists():
            check_recorded(recorded, comparisons)


if __name__ == "__main__":
    main()
