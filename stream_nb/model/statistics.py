"""Reading the plain counts and moments out of a model's arrays, by name."""

import math
import struct
from collections import Counter
from collections.abc import Hashable, Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from stream_nb.model.kernel import layout, spelling
from stream_nb.model.snapshot import Frozen


class Gaussian(NamedTuple):
    """Named as in river's `proba.Gaussian`."""

    n_samples: float
    mu: float
    sigma: float

    def __call__(self, x: float) -> float:
        """The density at `x`; as in river, 0 when there is no spread."""
        return NormalDist(self.mu, self.sigma).pdf(x) if self.sigma else 0.0


def field_path(model: Frozen, field: layout.Record) -> str:
    return (
        model.arrays["names"][field.name_at :][: field.name_size].tobytes().decode(errors="replace")
    )


def feature_word(model: Frozen, feature: layout.Record) -> str:
    spelled = model.arrays["words"][feature.word_at :][: feature.word_size].tobytes()
    try:
        return spelling.read(spelled)
    except (ValueError, KeyError, OverflowError, struct.error):  # loading does not read spellings
        return "\N{REPLACEMENT CHARACTER}"


def by_class(model: Frozen, stored: np.ndarray) -> dict[Hashable, float]:
    """Stored counts in labels, and as integers where they are whole."""
    counts = (stored / model.arrays["head"][0].unit).tolist()
    whole = [int(count) if count.is_integer() else count for count in counts]
    return dict(zip(model.labels, whole, strict=True))


def feature_counts(model: Frozen, feature: layout.Record) -> Counter[Hashable]:
    cells = model.arrays["cells"][feature.first_cell :][: feature.cell_count]
    stored = np.bincount(cells["label"], cells["plain"], len(model.labels))
    return +Counter(by_class(model, stored))


def all_counts(model: Frozen) -> Iterator[tuple[str, str, str, Counter[Hashable]]]:
    """The field, kind, spelling and plain counts of every feature."""
    paths = {field.key: field_path(model, field) for field in model.arrays["fields"]}
    for feature in model.arrays["features"]:
        if feature.mentions and feature.field_key in paths:
            kind, word = layout.VIEW_NAMES[feature.view_id], feature_word(model, feature)
            yield paths[feature.field_key], kind, word, feature_counts(model, feature)


def field_gaussians(model: Frozen, place: int) -> dict[Hashable, Gaussian]:
    unit = float(model.arrays["head"][0].unit)
    lost = model.settings.ddof * unit
    return {
        label: Gaussian(n / unit, mean, math.sqrt(m2 / (n - lost)) if n > lost else 0.0)
        for label, (n, mean, m2) in zip(
            model.labels, model.arrays["moments"][place].tolist(), strict=True
        )
        if n > 0
    }
