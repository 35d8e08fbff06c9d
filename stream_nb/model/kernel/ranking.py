"""The likeliest classes of each row, in order."""

import numpy as np

from stream_nb.model.kernel.compiled import Entry


def _rank(probabilities: np.ndarray, places: np.ndarray, shares: np.ndarray) -> None:
    """Fill each row of `places` and `shares`. Of equal classes, the first known comes first."""
    top = places.shape[1]
    for row in range(len(probabilities) if top else 0):
        for c in range(probabilities.shape[1]):
            share, at = probabilities[row, c], min(c, top)
            while at and shares[row, at - 1] < share:
                if at < top:
                    places[row, at], shares[row, at] = places[row, at - 1], shares[row, at - 1]
                at -= 1
            if at < top:
                places[row, at], shares[row, at] = c, share


_entry = Entry(_rank, nogil=False)  # taking the GIL back would cost more than this does


def top_classes(probabilities: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `top` likeliest classes, and their probabilities."""
    shape = len(probabilities), min(top, probabilities.shape[1])
    places, shares = np.empty(shape, np.intp), np.empty(shape)
    _entry.call(np.ascontiguousarray(probabilities), places, shares)
    return places, shares
