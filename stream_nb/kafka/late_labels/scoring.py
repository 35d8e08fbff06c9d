"""Keeps enough of a published prediction to score it when its label comes.

An event's `odds` are its likeliest classes, each as a code and a probability. If there are more
classes, a last pair gives each of those an equal share of what is left.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from stream_nb.kafka.late_labels.items import DETAILS, NAME
from stream_nb.kafka.late_labels.matching import Kind
from stream_nb.kafka.late_labels.outcomes import Outcomes
from stream_nb.kafka.late_labels.pieces import Pieces
from stream_nb.model.kernel.ranking import top_classes
from stream_nb.model.labels import label_key
from stream_nb.pipeline.metrics.recorder import Metrics
from stream_nb.pipeline.predictions import Predictions

_KEPT = 5
_PAIR = np.dtype([("code", "<u4"), ("probability", "<f4")])
_FULL_ODDS = np.dtype((_PAIR, _KEPT + 1))


def odds(predictions: Predictions) -> Pieces:
    count, classes = predictions.probabilities.shape
    if not classes:
        return Pieces.empty(count)
    places, shares = top_classes(predictions.probabilities, _KEPT)
    pairs = np.zeros((count, min(classes, _KEPT + 1)), _PAIR)
    pairs["code"][:, :_KEPT] = _codes(predictions.classes)[places]
    pairs["probability"][:, :_KEPT] = shares
    if classes > _KEPT:
        pairs["probability"][:, _KEPT] = (1 - shares.sum(axis=1)) / (classes - _KEPT)
    return Pieces.of_table(pairs)


def tops(predictions: Predictions) -> Pieces:
    """Empty where no class was known."""
    return Pieces.of_texts([*predictions.classes, ""])[predictions.best]


def report(outcomes: Outcomes, metrics: Metrics) -> None:
    """Only an event's first label is scored."""
    for kind, count in enumerate(np.bincount(outcomes.kinds).tolist()):
        if count:
            metrics.late_label_outcome(Kind(kind).name.lower(), count)
    firsts = outcomes.firsts
    if not firsts:
        return
    pairs = firsts.events.part(DETAILS).table(_FULL_ODDS)
    is_label = pairs["code"] == _codes(firsts.names)[:, None]
    is_label[:, _KEPT] = True
    probabilities = pairs["probability"][np.arange(len(firsts)), is_label.argmax(axis=1)]
    published = [top or None for top in firsts.events.part(NAME).texts()]
    metrics.late_labels(firsts.names, published, probabilities.tolist())


def _codes(names: Sequence[str]) -> np.ndarray:
    """By name, because an imported model may order its classes differently."""
    codes = {name: zlib.crc32(label_key(name).encode()) for name in set(names)}
    return np.fromiter(map(codes.__getitem__, names), np.uint32, len(names))
