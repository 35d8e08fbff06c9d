"""What a model has learned, for people to read."""

from typing import NamedTuple

import msgspec
import numpy as np

from stream_nb.model.explain import Evidence
from stream_nb.model.kernel import layout
from stream_nb.model.labels import class_name
from stream_nb.model.settings import ModelSettings
from stream_nb.model.snapshot import Frozen
from stream_nb.model.soundness import spread
from stream_nb.model.statistics import feature_word, field_gaussians, field_path

_TELLING_VIEWS = (layout.WORDS, layout.WHOLE, layout.BINS)  # pairs and stems repeat the words
_CANDIDATES = 50_000  # the most mentioned features; rarer ones tell little
_FIELDS_SHOWN = 1_000
_SMOOTHING = 0.5


class Spread(msgspec.Struct, frozen=True):
    count: float
    mean: float
    std: float


class FieldSummary(msgspec.Struct, frozen=True):
    name: str
    weights: dict[str, float]  # by view, summed over the two tables
    numbers: dict[str, Spread]  # by class


class ClassSummary(msgspec.Struct, frozen=True):
    name: str
    count: float
    telling: list[Evidence]  # the weight is the log of how much commoner it is in this class


class Description(msgspec.Struct, frozen=True):
    version: int
    size_bytes: int
    features: int
    settings: ModelSettings
    classes: list[ClassSummary]
    fields: list[FieldSummary]  # the commonest first


class _Candidates(NamedTuple):
    """One item for each cell of the features worth ranking."""

    features: np.ndarray
    labels: np.ndarray
    lifts: np.ndarray
    worths: np.ndarray


def _summarise_field(model: Frozen, place: int) -> FieldSummary:
    field, moments = model.arrays["fields"][place], model.arrays["moments"][place]
    weights = {}
    if model.settings.scoring == "weighted":
        for view in np.flatnonzero(field.vocabulary):
            weights[layout.VIEW_NAMES[view]] = float(field.weights[view].sum())
        if moments["n"].any():
            gaussian = field.weights[layout.GAUSSIAN, layout.PLAIN]
            weights[layout.VIEW_NAMES[layout.GAUSSIAN]] = float(gaussian)
    gaussians = field_gaussians(model, place)
    numbers = {class_name(label): Spread(*gaussian) for label, gaussian in gaussians.items()}
    return FieldSummary(field_path(model, field), weights, numbers)


def _candidates(model: Frozen) -> _Candidates:
    features, unit = model.arrays["features"], model.arrays["head"][0].unit
    usable = np.isin(features["view_id"], _TELLING_VIEWS) & (features["word_size"] > 0)
    places = np.flatnonzero(usable)
    if len(places) > _CANDIDATES:
        places = places[np.argpartition(-features["mentions"][places], _CANDIDATES)[:_CANDIDATES]]
    owners, ranks = spread(features["cell_count"][places].astype(int))
    at = features["first_cell"][places][owners] + ranks
    cells, examples = model.arrays["cells"][at], model.arrays["classes"]["examples"] / unit
    inside, class_sizes = cells["plain"] / unit, examples[cells["label"]]
    outside = np.bincount(owners, inside, len(places))[owners] - inside
    rate = inside / np.maximum(class_sizes, 1)
    other_rate = (outside + _SMOOTHING) / (examples.sum() - class_sizes + 1)
    lifts = np.log(np.maximum(rate / other_rate, 1))
    # Telling means both common in the class and rare outside it.
    return _Candidates(places[owners], cells["label"], lifts, np.sqrt(rate) * lifts)


def _says_little(field: layout.Record, feature: layout.Record, value: str) -> bool:
    """True for a text's length, and for the pieces of names, which are shown whole."""
    holds_names = field.vocabulary[layout.WHOLE] and not field.vocabulary[layout.PAIRS]
    return value.startswith("<about ") or bool(holds_names and feature.view_id == layout.WORDS)


def _telling(model: Frozen, candidates: _Candidates, label: int, count: int) -> list[Evidence]:
    fields, chosen = model.arrays["fields"], dict[tuple[str, str], Evidence]()
    own = np.flatnonzero((candidates.labels == label) & (candidates.worths > 0))
    for at in own[np.argsort(-candidates.worths[own], kind="stable")]:
        if len(chosen) == count:
            break
        feature = model.arrays["features"][candidates.features[at]]
        value = feature_word(model, feature)
        for field in fields[fields["key"] == feature.field_key]:
            name, kind = field_path(model, field), layout.VIEW_NAMES[feature.view_id]
            if _says_little(field, feature, value):
                continue
            # A number's bins overlap, and a one-word string is a word and a category: show one.
            identity = name, "" if feature.view_id == layout.BINS else value
            chosen.setdefault(identity, Evidence(name, kind, value, float(candidates.lifts[at])))
    return list(chosen.values())


def describe(model: Frozen, size_bytes: int, words: int) -> Description:
    head, names = model.arrays["head"][0], list(map(class_name, model.labels))
    candidates, counts = _candidates(model), model.arrays["classes"]["examples"] / head.unit
    classes = [
        ClassSummary(name, float(counts[label]), _telling(model, candidates, label, words))
        for label, name in enumerate(names)
    ]
    mentions = model.arrays["fields"]["mentions"]
    commonest = np.argsort(-mentions, kind="stable")[:_FIELDS_SHOWN].tolist()
    shown = {place: _summarise_field(model, place) for place in commonest}
    order = sorted(shown, key=lambda at: (-mentions[at], shown[at].name))
    fields = [shown[place] for place in order]
    return Description(
        int(head.version), size_bytes, int(head.features), model.settings, classes, fields
    )
