"""Checking arrays that come from a file.

Compiled code checks no positions, so a snapshot must not be able to make it read or write outside
an array, now or after more learning. The checksum does not settle that: anyone can compute one.
"""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from stream_nb.model.classes import Classes
from stream_nb.model.kernel import layout
from stream_nb.model.settings import ModelSettings
from stream_nb.model.storage import Arrays

_MOST_VERSION = 2**62  # far from overflow, however many labels follow
_SIGNED = ("mean", "all_absent")  # every other float is a count, a weight or a share
_CHUNK = 1 << 16  # features checked at once, so that checking takes little memory


def check_state(settings: ModelSettings, labels: Sequence[Hashable], arrays: Arrays) -> None:
    """Raise ValueError, naming the first part that no model could have written."""
    Classes(settings)
    for name, holds in _claims(settings, labels, arrays):
        if not np.all(holds):
            raise ValueError(f"its {name} do not add up")


def _claims(
    settings: ModelSettings, labels: Sequence[Hashable], arrays: Arrays
) -> Iterator[tuple[str, bool | np.ndarray]]:
    """Each claim may rely on those before it."""
    head, fields, features = arrays["head"][0], arrays["fields"], arrays["features"]
    yield "classes", len(set(labels)) == len(labels) == head.classes <= settings.max_classes
    yield "version and unit", 0 <= head.version < _MOST_VERSION and head.unit >= 1
    for name, array in arrays.items():
        yield f"numbers in {name}", _floats_are_sound(array)
    yield "names", _are_end_to_end(fields["name_at"], fields["name_size"], head.names)
    yield "words", _are_end_to_end(features["word_at"], features["word_size"], head.words)
    yield "views", features["view_id"] < layout.COUNTED_VIEWS
    yield "keys", _are_unique(fields["key"]) and _are_unique(features["key"])
    cells = arrays["cells"]
    yield "cells", (cells["label"] < head.classes) & (cells["owner"] < head.features)
    taken = np.zeros(len(cells), bool)
    for start in range(0, len(features), _CHUNK):
        yield from _block_claims(features[start : start + _CHUNK], start, cells, taken)


def _floats_are_sound(array: np.ndarray) -> bool:
    columns = {name: array[name] for name in array.dtype.names or ()} or {"": array}
    return all(  # NaN fails both comparisons
        column.min() >= (-np.finfo(float).max if name in _SIGNED else 0) and column.max() < np.inf
        for name, column in columns.items()
        if column.dtype.kind == "f" and column.size
    )


def _are_end_to_end(starts: np.ndarray, sizes: np.ndarray, whole: int) -> bool:
    ends = np.cumsum(sizes, dtype=np.int64)
    return bool(np.array_equal(starts, ends - sizes) and sizes.sum() == whole)


def _are_unique(keys: np.ndarray) -> bool:
    ordered = np.sort(keys)
    return bool(np.all(ordered[1:] != ordered[:-1]))


def _block_claims(
    features: np.ndarray, first_place: int, cells: np.ndarray, taken: np.ndarray
) -> Iterator[tuple[str, bool | np.ndarray]]:
    """A feature's block is its own: a cell for each of its classes, then empty cells."""
    counts, starts = features["cell_count"].astype(int), features["first_cell"].astype(int)
    sizes = 1 << np.frexp(counts - 1.0)[1].astype(int)
    yield "blocks", (counts > 0) & (starts + sizes <= len(cells))
    yield "blocks", sizes.sum() <= len(cells)
    owners, ranks = spread(sizes)
    at, used = starts[owners] + ranks, ranks < counts[owners]
    yield "blocks", _are_unique(at) and not taken[at].any()
    taken[at] = True
    yield "owners", cells["owner"][at] == np.where(used, first_place + owners, 0)
    yield "spare cells", (cells["plain"][at[~used]] == 0) & (cells["hard"][at[~used]] == 0)
    yield "cells' classes", _are_unique(owners[used] << 32 | cells["label"][at[used]])


def spread(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these sizes laid end to end: each item's run, and its place within that run.

    >>> [column.tolist() for column in spread(np.array([2, 1]))]
    [[0, 0, 1], [0, 1, 0]]
    """
    runs = np.repeat(np.arange(len(sizes)), sizes)
    return runs, np.arange(len(runs)) - (np.cumsum(sizes) - sizes)[runs]
