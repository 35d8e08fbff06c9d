"""Vowpal Wabbit: its own file format, and its C++ loop over such a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.peers import features
from benchmarks.peers.features import Schema
from benchmarks.synthetic import Event
from benchmarks.workloads import cached, digest, read_events

_RESERVED = str.maketrans(dict.fromkeys(" :|\t\r\n", "_"))


def class_numbers(events: list[Event]) -> dict[str, int]:
    """Vowpal Wabbit numbers its classes from 1, and must be told how many there are."""
    names = sorted({str(event["label"]) for event in events})
    return {name: number for number, name in enumerate(names, 1)}


def example(event: Event, schema: Schema) -> str:
    """An unlabelled line: tokens with their counts, and numbers as values."""
    pairs = {**schema.tokens(event), **schema.values(event)}.items()
    names = ((name.translate(_RESERVED), value) for name, value in pairs)
    return "| " + " ".join(name if value == 1 else f"{name}:{value}" for name, value in names)


def tokenised(path: Path) -> tuple[Path, int]:
    """A cached workload file in Vowpal Wabbit's format, and its number of classes."""

    def lines() -> Iterator[bytes]:
        events, schema = read_events(path), Schema.of(path)
        numbers = class_numbers(events)
        return (f"{numbers[str(e['label'])]} {example(e, schema)}".encode() for e in events)

    file = cached(f"{path.stem}-{digest(__file__, features.__file__)}.vw", lines)
    with file.open("rb") as examples:
        return file, max(2, *{int(line.split(b" ", 1)[0]) for line in examples})


def _workspace(classes: int, *more: str) -> Any:
    from vowpalwabbit import Workspace

    arguments = ["--oaa", str(classes), "--loss_function", "logistic", "--probabilities"]
    return Workspace(arg_list=[*arguments, "--quiet", *more])


def run(examples: Path, output: Path, classes: int) -> None:
    """Writes a line of probabilities for each example, then learns it."""
    _workspace(classes, "-d", str(examples), "-p", str(output)).finish()


class Learner:
    """The same model behind river's two calls. Its prediction file would round probabilities."""

    def __init__(self, numbers: dict[str, int]) -> None:
        self._numbers = numbers
        self._workspace = _workspace(max(2, len(numbers)))

    def predict_proba_one(self, line: str) -> dict[str, float]:
        return dict(zip(self._numbers, self._workspace.predict(line), strict=False))

    def learn_one(self, line: str, label: str) -> None:
        self._workspace.learn(f"{self._numbers[label]} {line}")
