"""Making the arrays that a call of the compiled loop answers into, and reading them."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from stream_nb.model.kernel import layout
from stream_nb.model.kernel.layout import Job

_ALL_ONES = np.empty(0)


def new_job(
    labels: np.ndarray,
    weights: np.ndarray | None = None,
    classes: int | None = None,
    clues: int = 0,
    output: int = layout.PROBABILITIES,
) -> Job:
    """Learn `labels` (int32 places). With `classes`, the number known at the end, predict too."""
    rows = 0 if classes is None else len(labels)
    return Job(
        labels,
        _ALL_ONES if weights is None else weights,
        np.empty(rows, layout.ANSWER),
        np.empty((rows, classes or 0)),
        np.zeros((rows, clues), layout.CLUE),
        layout.NOTHING if classes is None else output,
    )


def row_dicts(keys: Iterable[Any], values: np.ndarray, sizes: np.ndarray) -> list[dict[Any, float]]:
    """A dict for each row of `values`, with `keys` given for all rows in turn.

    Row i keeps `sizes[i]` items, which leaves out the classes that later rows brought.
    """
    rows, width = values.shape
    if not width:
        return [{} for _ in range(rows)]
    pairs = zip(keys, values.ravel().tolist(), strict=False)
    dicts = list(map(dict, zip(*[pairs] * width, strict=True)))
    for row in np.flatnonzero(sizes < width).tolist():
        dicts[row] = dict(islice(dicts[row].items(), sizes[row]))
    return dicts
