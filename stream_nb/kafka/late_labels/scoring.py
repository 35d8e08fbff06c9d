"""Keeps enough of a published prediction to score it when its label comes.

An event's `odds` are its likeliest classes, each as a code and a probability. If there are more
classes, a last pair gives each of those an equal share of what is left.
"""

import zlib
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from stream_nb.kafka.late_labels.matching import Outcome
from stream_nb.model.kernel.ranking import top_classes
from stream_nb.model.labels import label_key
from stream_nb.pipeline.metrics.recorder import Metrics
from stream_nb.pipeline.predictions import Predictions

_KEPT = 5
_PAIR = np.dtype([("code", "<u4"), ("probability", "<f4")])
_FULL_SIZE = (_KEPT + 1) * _PAIR.itemsize


def odds(predictions: Predictions) -> list[bytes]:
    count, classes = predictions.probabilities.shape
    if not classes:
        return [b""] * count
    places, shares = top_classes(predictions.probabilities, _KEPT)
    pairs = np.zeros((count, min(classes, _KEPT + 1)), _PAIR)
    pairs["code"][:, :_KEPT] = _codes(predictions.classes)[places]
    pairs["probability"][:, :_KEPT] = shares
    if classes > _KEPT:
        pairs["probability"][:, _KEPT] = (1 - shares.sum(axis=1)) / (classes - _KEPT)
    return pairs.view(f"V{pairs.strides[0]}").ravel().tolist()


def tops(predictions: Predictions) -> list[str | None]:
    return np.array([*predictions.classes, None], object)[predictions.best].tolist()


def report(outcomes: Sequence[Outcome], metrics: Metrics) -> None:
    """Only an event's first label is scored."""
    for kind, count in Counter(map(attrgetter("kind"), outcomes)).items():
        metrics.late_label_outcome(kind, count)
    firsts = [each for each in outcomes if each.kind in ("matched", "whole_event")]
    if not firsts:
        return
    labels = [each.label.name for each in firsts]
    padded = b"".join([(each.event.odds or b"").ljust(_FULL_SIZE, b"\0") for each in firsts])
    pairs = np.frombuffer(padded, _PAIR).reshape(len(firsts), -1)
    is_label = pairs["code"] == _codes(labels)[:, None]
    is_label[:, _KEPT] = True
    probabilities = pairs["probability"][np.arange(len(firsts)), is_label.argmax(axis=1)]
    metrics.late_labels(labels, [each.event.top for each in firsts], probabilities.tolist())


def _codes(names: Sequence[str]) -> np.ndarray:
    """By name, because an imported model may order its classes differently."""
    codes = {name: zlib.crc32(label_key(name).encode()) for name in set(names)}
    return np.array(list(map(codes.__getitem__, names)), np.uint32)
