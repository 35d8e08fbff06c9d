"""Making the arrays that a call of the compiled loop answers into."""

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
