"""Plain naive Bayes: the log-likelihood of a group of features in each class."""

import math

import numpy as np

from stream_nb.model.kernel import bernoulli
from stream_nb.model.kernel.arithmetic import LOG_OF_ZERO, log, safe_log, total
from stream_nb.model.kernel.compiled import inner
from stream_nb.model.kernel.index import MISSING
from stream_nb.model.kernel.layout import (
    BERNOULLI,
    COMPLEMENT,
    GAUSSIAN,
    PLAIN,
    SPARE,
    WORDS,
    Record,
    State,
    Work,
)
from stream_nb.model.kernel.moments import NO_SPREAD, pooled, squared_distance
from stream_nb.model.kernel.tables import cells_of

# A class whose values are all equal would have an infinite density. This share of the field's own
# variance is too small to touch real spreads, and does not depend on other fields' scales.
_VARIANCE_FLOOR = 1e-12


@inner
def _add_gaussian(state: State, field: int, found: np.ndarray, evidence: np.ndarray) -> None:
    by_class = state.moments[field, : len(evidence)]
    pooled_mean, pooled_variance = pooled(by_class)
    if pooled_variance < NO_SPREAD:
        return
    lost = state.rules[0].ddof * state.head[0].unit
    for c in range(len(evidence)):
        moments = by_class[c]
        mean, variance = pooled_mean, pooled_variance
        if moments.n > 0:
            mean = moments.mean
            variance = moments.m2 / (moments.n - lost) if moments.n > lost else 0.0
            variance = max(variance, _VARIANCE_FLOOR * pooled_variance)
        for i in range(len(found)):
            distance = squared_distance(found[i].amount, mean, variance)
            evidence[c] -= (log(2 * math.pi * variance) + distance) / 2


@inner
def _log_share(part: float, whole: float, times: float) -> float:
    """A share of zero is decisive, however small a fraction `times` is."""
    share = safe_log(part / whole) if whole > 0 else LOG_OF_ZERO
    return share * (max(times, 1.0) if share == LOG_OF_ZERO else times)


@inner
def _spread_counts(state: State, place: int, counts: np.ndarray) -> None:
    counts[:] = 0.0
    if place != MISSING:
        for at in cells_of(state, place):
            counts[state.cells[at].label] = state.cells[at].plain


@inner
def add_evidence(
    state: State, work: Work, group: Record, first: int, stop: int, evidence: np.ndarray
) -> None:
    found = work.found[first:stop]
    if group.view_id == GAUSSIAN:
        _add_gaussian(state, group.field, found, evidence)
        return
    classes = len(evidence)
    scoring = state.rules[0].scoring if group.view_id == WORDS else 0
    alpha = state.rules[0].alpha * state.head[0].unit
    vocabulary = state.fields[group.field].vocabulary[group.view_id]
    totals, counts = state.totals[group.field, group.view_id, PLAIN], work.lanes[SPARE, :classes]
    all_classes = total(totals[:classes])
    for i in range(len(found) if vocabulary else 0):
        place, amount = work.places[first + i].feature, found[i].amount
        if amount == 0:
            continue
        _spread_counts(state, place, counts)
        if scoring == BERNOULLI:
            if place != MISSING and state.features[place].mentions > 0:
                bernoulli.add_presence(state, counts, evidence)
        elif scoring == COMPLEMENT:
            everywhere = total(counts)
            for c in range(classes):
                others = all_classes - totals[c] + alpha * vocabulary
                evidence[c] -= _log_share(everywhere - counts[c] + alpha, others, amount)
        else:
            for c in range(classes):
                whole = totals[c] + alpha * vocabulary
                evidence[c] += _log_share(counts[c] + alpha, whole, amount)
