"""Judge a run by its evidence. It shares the model with the service, and nothing else.

The journal gives only the order of the labels. The events and labels that are learned offline
come from the input topic, so a worker that journals the wrong content is caught too.
"""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.settings import PipelineSettings
from tests.chaos.evidence import Evidence, Place

_VERSIONS_SAMPLED = 3000
_PREDICTIONS_PER_VERSION = 20
_COMPARED = ("id", "prediction", "confidence", "probabilities", "model_version")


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
    for place, value in evidence.inputs.items():
        try:
            event = json.loads(value)
        except ValueError:
            unreadable[value] += 1
            continue
        readable[*place, event["id"]] += 1
        if "label" in event:
            labelled[*place, event["label"]] += 1

    answered = Counter()
    by_version = defaultdict(list)
    for value in evidence.predictions:
        prediction = json.loads(value)
        answered[*_place(prediction), prediction["id"]] += 1
        by_version[prediction["model_version"]].append(value)
    lessons = list(_lessons(evidence))

    verdict.once_each("predictions", readable, answered)
    verdict.once_each("dead letters", unreadable, Counter(evidence.dead_letters))
    verdict.once_each("labels", labelled, Counter(lessons))
    _check_models(verdict, evidence, [lesson[:2] for lesson in lessons], by_version)
    verdict.wrong["workers that crashed"] = len(evidence.crashes)
    return verdict


def _place(prediction: dict[str, Any]) -> Place:
    return prediction["source"]["partition"], prediction["source"]["offset"]


def _lessons(evidence: Evidence) -> Iterator[tuple[int, int, str]]:
    for entry in evidence.journal:
        if entry["type"] == "learn":
            partition = int(entry["source"].rpartition("/")[2])
            for offset, label in zip(entry["offsets"], entry["labels"], strict=True):
                yield partition, offset, label


def _check_models(
    verdict: Verdict, evidence: Evidence, order: list[Place], by_version: dict[int, list[bytes]]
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
        if places := order[learned:version]:
            engine.predict(prepare(places), learn=True)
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
