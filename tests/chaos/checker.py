"""Judge a run by its evidence. It shares the model with the service, and nothing else.

The journal gives only the order of the labels. The events and labels that are learned offline
come from the input topic, so a worker that journals the wrong content is caught too.
"""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import msgspec

from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.settings import PipelineSettings
from tests.chaos import late_labels
from tests.chaos.evidence import Evidence, Place

_VERSIONS_SAMPLED = 3000
_PREDICTIONS_PER_VERSION = 20
_COMPARED = ("id", "prediction", "confidence", "probabilities", "model_version")


class Lesson(NamedTuple):
    place: Place
    label: str
    is_late: bool
    old: str | None = None  # in a correction


@dataclass
class Verdict:
    checked: Counter[str] = field(default_factory=Counter)
    wrong: Counter[str] = field(default_factory=Counter)  # all zero in a run that passes

    @property
    def passed(self) -> bool:
        return not self.wrong.total()

    def once_each(self, what: str, expected: Counter[Any], found: Counter[Any]) -> None:
        self.checked[what] = expected.total()
        self.wrong[f"{what} lost"] = (expected - found).total()
        self.wrong[f"{what} doubled or stray"] = (found - expected).total()

    def compare(self, what: str, expected: object, found: object) -> None:
        self.checked[what] += 1
        self.wrong[f"{what} that differ"] += expected != found

    def __str__(self) -> str:
        rows = [*self.checked.items(), *self.wrong.items()]
        lines = [f"{count:>12,}  {what}" for what, count in rows]
        return "\n".join([*lines, "PASSED" if self.passed else "FAILED"])


def check(evidence: Evidence) -> Verdict:
    verdict = Verdict()
    readable, labelled, unreadable = Counter(), Counter(), Counter()
    by_id, by_size = {}, {}
    for place, value in evidence.inputs.items():
        try:
            event = json.loads(value)
        except ValueError:
            unreadable[value] += 1
            continue
        readable[*place, event["id"]] += 1
        by_id[str(event["id"])] = by_size[event["size"]] = place
        if "label" in event:
            labelled[*place, event["label"]] += 1

    answered = Counter()
    by_version = defaultdict(list)
    for value in evidence.predictions:
        prediction = json.loads(value)
        answered[*_place(prediction), prediction["id"]] += 1
        by_version[prediction["model_version"]].append(value)
    lessons = list(_lessons(evidence, by_size))
    winners, unmatched = late_labels.expected(evidence, by_id)

    verdict.once_each("predictions", readable, answered)
    verdict.once_each("dead letters", unreadable + unmatched, Counter(evidence.dead_letters))
    verdict.once_each(
        "labels",
        labelled,
        Counter((*each.place, each.label) for each in lessons if not each.is_late),
    )
    if evidence.label_window:
        _check_late_labels(verdict, lessons, winners)
        verdict.checked["of the dead letters, unmatched labels"] = unmatched.total()
    _check_models(verdict, evidence, lessons, by_version)
    verdict.wrong["workers that crashed"] = len(evidence.crashes)
    return verdict


def _place(prediction: dict[str, Any]) -> Place:
    return prediction["source"]["partition"], prediction["source"]["offset"]


def _lessons(evidence: Evidence, by_size: dict[float, Place]) -> Iterator[Lesson]:
    """What the join journals is known by its event's size, which no other event shares."""
    marks = (name for entry in evidence.journal for name in entry.get("marks", ()))
    joined = {name.removeprefix("joined:") for name in marks if name.startswith("joined:")}

    def find(packed: bytes) -> Place:
        return by_size[msgspec.msgpack.decode(packed)["size"]]

    for entry in evidence.journal:
        if entry["type"] == "correct":
            yield Lesson(find(entry["event"]), entry["new"], is_late=True, old=entry["old"])
        elif entry["type"] == "learn" and entry["source"] in joined:
            spans = pairwise(accumulate(entry["sizes"], initial=0))
            for (start, stop), label in zip(spans, entry["labels"], strict=True):
                yield Lesson(find(entry["events"][start:stop]), label, is_late=True)
        elif entry["type"] == "learn":
            partition = int(entry["source"].rpartition("/")[2])
            for offset, label in zip(entry["offsets"], entry["labels"], strict=True):
                yield Lesson((partition, offset), label, is_late=False)


def _check_late_labels(verdict: Verdict, lessons: list[Lesson], winners: dict[Place, str]) -> None:
    """Each event must end up counted once, under the label that outranks its others."""
    counted = Counter()
    for place, label, _, old in lessons:
        if old is not None:
            verdict.compare("corrections of a learned label", 1, counted[place, old])
            counted[place, old] -= 1
        counted[place, label] += 1
    reached = {lesson.place for lesson in lessons if lesson.is_late} | winners.keys()
    found = Counter({key: count for key, count in counted.items() if key[0] in reached})
    verdict.once_each("late-labelled events", Counter(winners.items()), found)


def _check_models(
    verdict: Verdict, evidence: Evidence, order: list[Lesson], by_version: dict[int, list[bytes]]
) -> None:
    """Fold the labels, stopping wherever a worker has told what its model was or what it said.

    The predictions stand in for the models of the workers that were killed.
    """
    rng = random.Random(0)
    sampled = set(rng.sample(sorted(by_version), min(len(by_version), _VERSIONS_SAMPLED)))
    engine = Engine(Model(ModelSettings()), PipelineSettings())

    def prepare(places: list[Place]) -> Any:
        return engine.prepare([json.loads(evidence.inputs[place]) for place in places])

    learned = 0
    for version in sorted({*sampled, *(each.version for each in evidence.testimonies), len(order)}):
        for is_first, run in groupby(order[learned:version], lambda lesson: lesson.old is None):
            lessons = list(run)
            batch = prepare([lesson.place for lesson in lessons])
            if is_first:
                batch.labels = [lesson.label for lesson in lessons]
                engine.predict(batch, learn=True)
            else:
                for row, lesson in enumerate(lessons):
                    engine.correct(batch.pack([row]), lesson.old, lesson.label)
        learned = version
        for testimony in evidence.testimonies:
            if testimony.version == version:
                verdict.compare("models on the way", engine.model.digest(), testimony.digest)
        if version in sampled:
            values = by_version[version]
            values = rng.sample(values, min(len(values), _PREDICTIONS_PER_VERSION))
            published = [json.loads(value) for value in values]
            again = engine.predict(prepare(list(map(_place, published))), learn=False)
            lines = again.lines(range(len(published))).splitlines()
            for line, prediction in zip(lines, published, strict=True):
                verdict.compare(
                    "recomputed predictions", _core(json.loads(line)), _core(prediction)
                )
    for testimony in evidence.last_testimonies:
        verdict.compare("final models", (len(order), engine.model.digest()), testimony)


def _core(prediction: dict[str, Any]) -> list[Any]:
    return [prediction[key] for key in _COMPARED]
