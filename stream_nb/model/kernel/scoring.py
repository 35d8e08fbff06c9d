"""From an event's groups of features to a probability for each class."""

import numpy as np

from stream_nb.model.kernel import bernoulli, layout, mix, quads, textbook, weighted
from stream_nb.model.kernel.arithmetic import copy, largest_at, normalise, safe_log, softmax
from stream_nb.model.kernel.compiled import inner
from stream_nb.model.kernel.index import MISSING
from stream_nb.model.kernel.layout import (
    BELIEFS,
    PRIORS,
    SCORES,
    TABLES,
    WEIGHTED,
    Record,
    State,
    Work,
)


@inner
def choose_groups(state: State, work: Work) -> bool:
    """Give each group that has a say its place in `work.evidence`. False if that is too small."""
    tally, width = work.tally[0], TABLES * quads.padded(state.head[0].classes)
    tally.active = 0
    unknown_text = MISSING
    for g in range(len(work.groups)):
        group = work.groups[g]
        if group.view_id == layout.WORDS and group.known == 0:
            unknown_text = group.value
        if group.field == MISSING or (
            group.view_id == layout.WHOLE and group.value == unknown_text
        ):
            group.known = group.telling = 0  # the length of a text in unknown words is not evidence
        # Textbook arithmetic counts unknown features too.
        has_say = (
            group.telling > 0 if state.rules[0].scoring == WEIGHTED else group.field != MISSING
        )
        group.evidence_at = tally.active * width if has_say else MISSING
        tally.active += has_say
    return tally.active * width <= len(work.evidence)


@inner
def weigh(
    state: State, work: Work, group: Record, first: int, stop: int, evidence: np.ndarray
) -> tuple[float, float]:
    """Fill `evidence` for some of a group's features, and return the two tables' weights."""
    for c in range(0, len(evidence), quads.WIDTH):
        quads.store(evidence, c, quads.all_of(0.0))
    if state.rules[0].scoring == WEIGHTED:
        weighted.add_evidence(state, work, group, first, stop, evidence)
        return weighted.trust(state, group)
    textbook.add_evidence(state, work, group, first, stop, evidence[: state.head[0].classes])
    return 1.0, 0.0


@inner
def _learned_prior_score(state: State, work: Work, label: int) -> float:
    if state.rules[0].scoring == layout.COMPLEMENT:  # no prior, but a class must have examples
        return safe_log(1.0 if work.lanes[PRIORS, label] > 0 else 0.0)
    weight = state.head[0].prior_weight if state.rules[0].scoring == WEIGHTED else 1.0
    return weight * safe_log(work.lanes[PRIORS, label])


@inner
def prior_score(state: State, work: Work, label: int) -> float:
    if state.rules[0].fixed_priors:
        return safe_log(state.classes[label].fixed_prior)
    return _learned_prior_score(state, work, label)


@inner
def absence_score(state: State, label: int) -> float:
    return bernoulli.all_absent(state, label) if state.rules[0].scoring == layout.BERNOULLI else 0.0


@inner
def score(state: State, work: Work) -> None:
    """Fill the lanes SCORES, PRIORS and BELIEFS, the probabilities that learning starts from."""
    classes = state.head[0].classes
    scores, beliefs = work.lanes[SCORES, :classes], work.lanes[BELIEFS, :classes]
    row = quads.padded(classes)
    work.lanes[SCORES, :row] = 0.0
    for c in range(classes):
        scores[c] = absence_score(state, c)
    for g in range(len(work.groups)):
        group = work.groups[g]
        if group.evidence_at != MISSING:
            evidence = work.evidence[group.evidence_at : group.evidence_at + TABLES * row]
            plain, hard = weigh(state, work, group, group.first, group.stop, evidence)
            for c in range(0, row, quads.WIDTH):
                weighed = plain * quads.load(evidence, c) + hard * quads.load(evidence, row + c)
                quads.store(work.lanes[SCORES], c, quads.load(work.lanes[SCORES], c) + weighed)
    mix.fill_priors(state, work.lanes[PRIORS, :classes])
    # Learning ignores fixed priors, or the weights would learn to cancel them.
    for c in range(classes):
        beliefs[c] = scores[c] + _learned_prior_score(state, work, c)
    if state.rules[0].fixed_priors:
        for c in range(classes):
            scores[c] += prior_score(state, work, c)
    else:
        copy(beliefs, scores, 0)
    softmax(beliefs)


@inner
def _reason(state: State, work: Work) -> int:
    classes = known = 0
    for c in range(state.head[0].classes):
        classes += state.classes[c].examples > 0
    for g in range(len(work.groups)):
        known += work.groups[g].known
    return layout.WARMING_UP if classes < 2 else layout.ANSWERED if known else layout.NO_EVIDENCE


@inner
def give_answer(state: State, work: Work, output: int, answer: Record, out: np.ndarray) -> None:
    head = state.head[0]
    answer.version, answer.classes, answer.reason = head.version, head.classes, _reason(state, work)
    answer.best, answer.confidence = MISSING, 0.0
    out[:] = 0.0
    if head.classes == 0:
        return
    out = out[: head.classes]
    if output == layout.JOINT or state.rules[0].fixed_priors:
        copy(work.lanes[SCORES, : head.classes], out, 0)
        if output == layout.JOINT:
            return
        softmax(out)
    else:
        copy(work.lanes[BELIEFS, : head.classes], out, 0)
    if state.rules[0].scoring == WEIGHTED:
        # The rule of succession: n labels cannot support odds much beyond n to 1.
        doubt = 1 / (len(out) * (1 + mix.example_count(state) / head.unit))
        for c in range(len(out)):
            out[c] += doubt
        normalise(out)
    answer.best = largest_at(out)
    answer.confidence = out[answer.best]
