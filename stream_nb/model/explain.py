"""Explanations: the evidence for the predicted class over the next likeliest."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from stream_nb.model.kernel import layout, spelling
from stream_nb.model.kernel.layout import Events, Job
from stream_nb.model.limits import MAX_FEATURES

_KINDS = (*layout.VIEW_NAMES, "prior", "absent words")
_CLUES_PER_BYTE, _CLUES_PER_VALUE = 3, 8
_read_spelling = lru_cache(10_000)(spelling.read)  # the strongest features come again and again


class Evidence(msgspec.Struct, frozen=True, gc=False):
    """One feature's say, in log odds. Above zero it speaks for the prediction."""

    field: str
    kind: str
    value: str
    weight: float


class Explanation(msgspec.Struct, frozen=True):
    """The weights in `evidence` add up to `score`: log(p(prediction) / p(against))."""

    prediction: Any
    against: Any
    score: float
    evidence: list[Evidence]


def clue_bound(event: Events) -> int:
    """At least as many as the clues that one event can give."""
    values = event.values[: event.rows[0].stop_value]
    size = int((values["stop"] - values["start"]).sum())
    return 2 + min(MAX_FEATURES, _CLUES_PER_BYTE * size + _CLUES_PER_VALUE * len(values))


def _texts(found: np.ndarray, name: str) -> Iterator[bytes]:
    data, width = found[name].tobytes(), found[name].shape[1]
    starts = np.arange(len(found)) * width
    spans = map(slice, starts.tolist(), (starts + found[f"{name}_size"]).tolist())
    return map(data.__getitem__, spans)


def read_clues(clues: np.ndarray) -> list[list[Evidence]]:
    """Each row's evidence, strongest first."""
    rows, places = np.nonzero(clues["weight"])
    order = np.lexsort((-np.abs(clues["weight"][rows, places]), rows))
    found = clues[rows[order], places[order]]
    fields = [name.decode(errors="replace") for name in _texts(found, "name")]
    kinds = map(_KINDS.__getitem__, found["view_id"].tolist())
    values = map(_read_spelling, _texts(found, "word"))
    evidence = list(map(Evidence, fields, kinds, values, found["weight"].tolist()))
    edges = np.searchsorted(rows, np.arange(len(clues) + 1)).tolist()
    return [evidence[start:stop] for start, stop in pairwise(edges)]


def explanation(job: Job, labels: Sequence[Hashable]) -> Explanation:
    if len(labels) < 2:
        return Explanation(labels[0] if labels else None, None, 0.0, [])
    probabilities = job.outputs[0]
    best, second = np.argsort(-probabilities, kind="stable")[:2]
    evidence = read_clues(job.clues)[0]
    score = math.fsum(item.weight for item in evidence)
    if probabilities[second] > 1e-290:  # below it, the odds cannot be read from the probabilities
        published = math.log(probabilities[best] / probabilities[second])
        if not math.isclose(published, score, abs_tol=1e-9):
            evidence.append(Evidence("", "caution", "", published - score))
            score = published
    return Explanation(labels[best], labels[second], score, evidence)
