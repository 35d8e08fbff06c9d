"""What each feature added to the lead of the predicted class over the next."""

import numpy as np

from stream_nb.model.kernel import layout, paths, quads, spelling
from stream_nb.model.kernel.compiled import inner, signed
from stream_nb.model.kernel.index import MISSING
from stream_nb.model.kernel.layout import SINGLE, TABLES, Events, State, Work
from stream_nb.model.kernel.scoring import absence_score, prior_score, weigh


@inner
def _runner_up(probabilities: np.ndarray, best: int) -> int:
    second = 1 if best == 0 else 0
    for c in range(len(probabilities)):
        if c != best and probabilities[c] > probabilities[second]:
            second = c
    return second


@inner
def _place_clue(clues: np.ndarray, count: int, weight: float, view: int) -> int:
    """Start a clue in a free place, or in that of a weaker one. MISSING if all are stronger."""
    at = count
    if count >= len(clues):
        at = 0
        for i in range(len(clues)):
            at = i if abs(clues[i].weight) < abs(clues[at].weight) else at
        if abs(clues[at].weight) >= abs(weight):
            return MISSING
    clue = clues[at]
    clue.weight, clue.view_id, clue.name_size, clue.word_size = weight, view, 0, 0
    return at


@inner
def collect(
    state: State, work: Work, events: Events, probabilities: np.ndarray, best: int,
    clues: np.ndarray,
) -> None:  # fmt: skip
    """Fill `clues`, which starts out zero, with the strongest evidence in no order."""
    classes = state.head[0].classes
    second = _runner_up(probabilities[:classes], best)
    prior = prior_score(state, work, best) - prior_score(state, work, second)
    _place_clue(clues, 0, prior, layout.PRIOR_CLUE)
    absent = absence_score(state, best) - absence_score(state, second)
    _place_clue(clues, 1, absent, layout.ABSENT_CLUE)
    row = quads.padded(classes)
    count, evidence = 2, work.lanes[SINGLE, : TABLES * row]
    for g in range(len(work.groups)):
        group = work.groups[g]
        value = events.values[group.value]
        for i in range(group.first, group.stop if group.evidence_at != MISSING else 0):
            plain, hard = weigh(state, work, group, i, i + 1, evidence)
            weight = plain * (evidence[best] - evidence[second])
            weight += hard * (evidence[row + best] - evidence[row + second])
            at = _place_clue(clues, count, weight, group.view_id) if weight else MISSING
            if at != MISSING:
                count += 1
                size = clues[at].name_size = min(value.name_size, layout.MAX_CLUE_NAME)
                paths.spell(events.text, signed(value.name_at), clues[at].name[:size])
                clues[at].word_size = spelling.write(work.found[i], events.text, clues[at].word)
