"""How the most recent labelled events were predicted."""

import numpy as np

WINDOW = 1000  # labels behind the rolling accuracy and log loss
KEPT = 10_000  # labels behind the confusion matrix, whose cells need more to be readable
LEAST_PROBABILITY = 1e-15  # keeps one confident mistake from making the log loss infinite


class RecentScores:
    """A ring of (true class, predicted class, probability given to the true class)."""

    def __init__(self) -> None:
        self.total = 0
        self.mistakes = 0
        self._truth = np.zeros(KEPT, np.int32)
        self._predicted = np.zeros(KEPT, np.int32)
        self._wrong = np.zeros(KEPT, np.bool_)
        self._probability = np.zeros(KEPT)

    def add(
        self, truth: np.ndarray, predicted: np.ndarray, wrong: np.ndarray, probability: np.ndarray
    ) -> None:
        """A probability is NaN where it is not known; log loss leaves those out."""
        self.total += len(truth)
        self.mistakes += int(np.count_nonzero(wrong))
        places = self._latest(min(len(truth), KEPT))
        self._truth[places] = truth[-KEPT:]
        self._predicted[places] = predicted[-KEPT:]
        self._wrong[places] = wrong[-KEPT:]
        self._probability[places] = probability[-KEPT:]

    def accuracy(self) -> float | None:
        return 1 - float(self._wrong[self._latest(WINDOW)].mean()) if self.total else None

    def log_loss(self) -> float | None:
        known = self._probability[self._latest(WINDOW)]
        known = known[~np.isnan(known)]
        return float(-np.log(np.maximum(known, LEAST_PROBABILITY)).mean()) if len(known) else None

    def confusion(self, names: list[str], most: int) -> tuple[list[str], list[list[int]]]:
        """Names and counts[true][predicted] of the commonest classes; others join names[0]."""
        places, size = self._latest(KEPT), len(names)
        cells = self._truth[places] * size + self._predicted[places]
        counts = np.bincount(cells, minlength=size * size).reshape(size, size)
        seen = counts.sum(axis=0) + counts.sum(axis=1)
        ranked = [slot for slot in np.argsort(-seen, kind="stable").tolist() if slot and seen[slot]]
        shown, rest = sorted(ranked[:most]), ranked[most:]
        counts[0] += counts[rest].sum(axis=0)
        counts[:, 0] += counts[:, rest].sum(axis=1)
        if rest or seen[0]:
            shown.append(0)
        return [names[slot] for slot in shown], counts[np.ix_(shown, shown)].tolist()

    def _latest(self, count: int) -> slice | np.ndarray:
        count = min(count, self.total)
        start = (self.total - count) % KEPT
        if start + count <= KEPT:
            return slice(start, start + count)
        return np.arange(start, start + count) % KEPT
