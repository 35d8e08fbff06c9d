"""Weighted naive Bayes: each group's evidence, and learning how far to trust it."""

import math

import numpy as np
from numpy import uint64

from stream_nb.model.kernel import mix, quads
from stream_nb.model.kernel.arithmetic import largest_at, log, normalise, total
from stream_nb.model.kernel.compiled import inner, signed
from stream_nb.model.kernel.index import MISSING
from stream_nb.model.kernel.layout import (
    BELIEFS,
    GAUSSIAN,
    HARD,
    PLAIN,
    PRIORS,
    PRODUCTS,
    RIVALS,
    SLOPES,
    SPARE,
    TABLES,
    Record,
    State,
    Work,
)
from stream_nb.model.kernel.moments import NO_SPREAD, pooled, squared_distance
from stream_nb.model.kernel.quads import Quad

_SMOOTHING = 0.4  # examples for each of two classes; the total grows with the root of the classes
_LONG_TEXT = 30  # features; in longer texts most words are there by chance, so smoothing grows
_FACTORS_PER_LOG = 14  # one logarithm serves a product of this many, which cannot overflow
_DAMPING = 2.0  # real numbers have heavier tails than a Gaussian

FIRST_PRIOR_WEIGHT = 0.7
_LEAST_PRIOR_WEIGHT = 0.05  # with no evidence, the commonest class still wins
_FIRST_WEIGHT = 0.45
_FEW_GROUPS = 4  # with more than this, groups repeat each other: weights start and move less
_RATE = 0.2
_MOST_EFFORT = 1000.0  # so AdaGrad's step never dies away
_UNSURPRISING = 1e-4  # below this, a label would not move the weights enough to be worth the time

_ABSENT_RIVAL_SHARE = 0.1  # of a mistake in favour of a class that nobody is labelling
# A mistake, of this much probability or more, takes examples and a share from the hard counts of
# the wrong classes.
_MISTAKE = 0.05
_FORGET_EXAMPLES, _FORGET_SHARE = 0.6, 0.07


@inner
def first_weight(groups: int) -> float:
    return _FIRST_WEIGHT * min(1.0, _FEW_GROUPS / groups)


@inner
def _add_gaussian(
    state: State, work: Work, field: int, found: np.ndarray, evidence: np.ndarray
) -> None:
    by_class, unit = state.moments[field, : len(evidence)], state.head[0].unit
    pooled_mean, pooled_variance = pooled(by_class)
    fits = work.lanes[SPARE, : len(evidence)]
    for i in range(len(found) if pooled_variance >= NO_SPREAD else 0):
        for c in range(len(fits)):
            moments = by_class[c]
            variance = (moments.m2 + unit * pooled_variance) / (moments.n + unit)
            mean = moments.mean if moments.n > 0 else pooled_mean
            fits[c] = -(log(variance) + squared_distance(found[i].amount, mean, variance)) / 2
        best = fits[largest_at(fits)]
        for c in range(len(fits)):
            evidence[c] -= _DAMPING * log(1 + (best - fits[c]))


@inner
def _stay_neutral(totals: np.ndarray, evidence: np.ndarray, classes: int) -> None:
    """A class that never had this view of the field gets the others' average evidence."""
    summed = total(totals[PLAIN, :classes])
    for table in range(TABLES if summed else 0):
        own, average = evidence[table * quads.padded(classes) :], 0.0
        for c in range(classes):
            average += own[c] * totals[PLAIN, c] / summed
        for c in range(classes):
            own[c] = own[c] if totals[PLAIN, c] else average


@inner
def _cells(place: Record) -> range:
    return range(uint64(place.first_cell), uint64(place.first_cell + place.cell_count))


@inner
def _multiply_few(state: State, work: Work, places: np.ndarray) -> tuple[Quad, Quad]:
    """`_multiply` for one quad of classes, in registers and with no branch to guess."""
    label, slopes = work.tally[0].label, work.lanes[SLOPES]
    plain_slopes, hard_slopes = quads.load(slopes, 0), quads.load(slopes, quads.WIDTH)
    plain_products = hard_products = quads.all_of(1.0)
    for i in range(len(places)):
        place, own_cell = places[i], MISSING
        unknown, last = -signed(place.cell_count == 0), max(0, place.cell_count - 1)
        plain = hard = quads.all_of(0.0)
        for rank in range(state.head[0].classes):
            at = place.first_cell + min(rank, last)  # reading a cell again changes nothing
            cell = state.cells[uint64(at)]
            plain = quads.put(plain, cell.label | unknown, cell.plain)
            hard = quads.put(hard, cell.label | unknown, cell.hard)
            own_cell = max(own_cell, at | -signed(cell.label != label))
        plain_products = plain_products * (1.0 + plain * plain_slopes)
        hard_products = hard_products * (1.0 + hard * hard_slopes)
        place.own_cell = own_cell | unknown
    return plain_products, hard_products


@inner
def _multiply(state: State, work: Work, places: np.ndarray, products: np.ndarray) -> None:
    """The product of 1 + count * slope over these features, for each table and class."""
    row, label, slopes = len(products) // TABLES, work.tally[0].label, work.lanes[SLOPES]
    if row == quads.WIDTH:
        plain, hard = _multiply_few(state, work, places)
        quads.store(products, 0, plain)
        quads.store(products, row, hard)
        return
    products[:] = 1.0
    hard_products, hard_slopes = products[row:], slopes[row:]
    for i in range(len(places)):
        own_cell = MISSING
        for at in _cells(places[i]):
            cell = state.cells[at]
            products[cell.label] *= 1 + cell.plain * slopes[cell.label]
            hard_products[cell.label] *= 1 + cell.hard * hard_slopes[cell.label]
            own_cell = signed(at) if cell.label == label else own_cell
        places[i].own_cell = own_cell


@inner
def _add_counts(
    state: State, work: Work, group: Record, first: int, stop: int, evidence: np.ndarray
) -> None:
    """Add log(1 + count / smoothing) over the features, for each table and class.

    Smoothing is in proportion to the class's total. Every class's likelihood then has the same
    denominator, and a feature says nothing about classes that it was never seen in.
    """
    classes, unit, row = state.head[0].classes, state.head[0].unit, len(evidence) // TABLES
    totals = state.totals[group.field, group.view_id]
    products, slopes = work.lanes[PRODUCTS, : len(evidence)], work.lanes[SLOPES]
    plain_total = hard_total = classes * unit
    some_empty = False
    for c in range(classes):
        plain_total += totals[PLAIN, c]
        hard_total += totals[HARD, c]
        some_empty |= totals[PLAIN, c] == 0
    usual_length = (plain_total - classes * unit) / max(unit, state.fields[group.field].mentions)
    smoothing = _SMOOTHING * math.sqrt(2 * classes) * max(1.0, usual_length / _LONG_TEXT) * unit
    for c in range(0, row, quads.WIDTH):
        plain, hard = quads.load_rest(totals[PLAIN], c), quads.load_rest(totals[HARD], c)
        quads.store(slopes, c, plain_total / (smoothing * (plain + unit)))
        quads.store(slopes, row + c, hard_total / (smoothing * (hard + unit)))
    for batch in range(first, stop, _FACTORS_PER_LOG):
        _multiply(state, work, work.places[batch : min(batch + _FACTORS_PER_LOG, stop)], products)
        for c in range(0, len(evidence), quads.WIDTH):
            quads.store(evidence, c, quads.load(evidence, c) + log(quads.load(products, c)))
    if some_empty:
        _stay_neutral(totals, evidence, classes)


@inner
def add_evidence(
    state: State, work: Work, group: Record, first: int, stop: int, evidence: np.ndarray
) -> None:
    """Add the log-likelihood of some of a group's features, for each table and class."""
    if group.view_id == GAUSSIAN:
        found = work.found[first:stop]
        _add_gaussian(state, work, group.field, found, evidence[: state.head[0].classes])
    else:
        _add_counts(state, work, group, first, stop, evidence)


@inner
def trust(state: State, group: Record) -> tuple[float, float]:
    """What a group's evidence from each table is multiplied by."""
    weights, root = state.fields[group.field].weights, math.sqrt(group.known)
    return weights[group.view_id, PLAIN] / root, weights[group.view_id, HARD] / root


@inner
def _gradient(evidence: np.ndarray, rivals: np.ndarray, label: int) -> float:
    gradient = 0.0
    for c in range(len(rivals)):
        gradient += rivals[c] * (evidence[label] - evidence[c])
    return gradient


@inner
def _step(weight: float, effort: float, gradient: float, rate: float) -> tuple[float, float]:
    """One step of AdaGrad."""
    effort = min(effort, _MOST_EFFORT) + gradient * gradient
    return max(0.0, weight + rate * gradient / math.sqrt(1 + effort)), effort


@inner
def _adjust_weights(state: State, work: Work, rivals: np.ndarray, label: int, size: float) -> None:
    head, classes = state.head[0], len(rivals)
    rate = _RATE * math.sqrt(min(1.0, _FEW_GROUPS / max(1, work.tally[0].active)))
    for g in range(len(work.groups)):
        group = work.groups[g]
        if group.evidence_at == MISSING:
            continue
        field, view = state.fields[group.field], group.view_id
        for table in range(1 if view == GAUSSIAN else TABLES):
            evidence = work.evidence[group.evidence_at + table * quads.padded(classes) :]
            gradient = size * _gradient(evidence, rivals, label) / math.sqrt(group.known)
            field.weights[view, table], field.efforts[view, table] = _step(
                field.weights[view, table], field.efforts[view, table], gradient, rate
            )
    log_priors = work.lanes[SPARE, :classes]
    for c in range(classes):
        log_priors[c] = log(max(work.lanes[PRIORS, c], 1e-30))
    gradient = size * _gradient(log_priors, rivals, label)
    weight, head.prior_effort = _step(head.prior_weight, head.prior_effort, gradient, rate)
    head.prior_weight = max(weight, _LEAST_PRIOR_WEIGHT)


@inner
def _forget_rivals(state: State, work: Work, rivals: np.ndarray, size: float) -> None:
    """Fade the hard counts that spoke for wrong classes, so that no belief is too old to change."""
    examples = _FORGET_EXAMPLES * state.head[0].unit
    for g in range(len(work.groups)):
        group = work.groups[g]
        if group.evidence_at == MISSING or group.view_id == GAUSSIAN:
            continue
        totals = state.totals[group.field, group.view_id, HARD]
        for i in range(group.first, group.stop):
            for at in _cells(work.places[uint64(i)]):
                cell = state.cells[at]
                blame = size * rivals[cell.label]
                lost = min(cell.hard, blame * (examples + _FORGET_SHARE * cell.hard))
                cell.hard -= lost
                totals[cell.label] = max(0.0, totals[cell.label] - lost)


@inner
def learn_from_prediction(state: State, work: Work, label: int, size: float) -> float:
    """Adjust all but the counts to a label just scored, and return its surprise, from 0 to 1."""
    classes = state.head[0].classes
    priors, beliefs = work.lanes[PRIORS, :classes], work.lanes[BELIEFS, :classes]
    rivals = work.lanes[RIVALS, :classes]
    mix.note_label(state, priors, label)
    mix.shift_to_recent_mix(state, priors, beliefs)
    mix.count_label(state, classes, label, size)
    if label == classes:
        return 1.0
    normalise(beliefs)
    absent = 0.0
    for c in range(classes):
        is_absent = mix.is_absent(state.classes[c])
        rivals[c] = 0.0 if is_absent or c == label else beliefs[c]
        absent += beliefs[c] if is_absent else 0.0
    present = total(rivals)
    if present > _MISTAKE:
        _forget_rivals(state, work, rivals, size)
    if present > _UNSURPRISING:
        for c in range(classes):  # the weights learn as if the absent classes did not exist
            rivals[c] /= present + beliefs[label]
        _adjust_weights(state, work, rivals, label, size)
    return present + _ABSENT_RIVAL_SHARE * absent
