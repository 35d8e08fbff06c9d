"""The mix of classes among the labels, and a prior that one-sided labels cannot drag along.

Labels are rarely a fair sample: a "report spam" button gives only spam. A class is `absent` once
it has gone unlabelled for longer than its prior makes plausible. Its share of the prior then
stands still, and labels are no longer taken as evidence against it.
"""

import math

import numpy as np

from stream_nb.model.kernel.compiled import inner
from stream_nb.model.kernel.layout import WEIGHTED, Record, State

_IMPLAUSIBLE = math.exp(-8)
_RECENT_LABELS = 50
_RECENT_SLACK = 2.0  # labels; keeps chance in a short window from looking like a changed mix
_PLAIN_PRIOR_LABELS = 20.0  # the say of the plain class shares; all there is after a sorted file


@inner
def example_count(state: State) -> float:
    examples = 0.0
    for c in range(state.head[0].classes):
        examples += state.classes[c].examples
    return examples


@inner
def fill_priors(state: State, priors: np.ndarray) -> None:
    """The learned share of each class."""
    examples, mixed = example_count(state), 0.0
    for c in range(len(priors)):
        priors[c] = state.classes[c].examples / examples if examples else 1 / len(priors)
        mixed += state.classes[c].mixed
    if state.rules[0].scoring == WEIGHTED:
        for c in range(len(priors)):
            labels = state.classes[c].mixed + _PLAIN_PRIOR_LABELS * priors[c]
            priors[c] = labels / (mixed + _PLAIN_PRIOR_LABELS)


@inner
def is_absent(known: Record) -> bool:
    return known.absence < _IMPLAUSIBLE


@inner
def note_label(state: State, priors: np.ndarray, label: int) -> None:
    for c in range(len(priors)):
        known = state.classes[c]
        if not is_absent(known):
            known.absence *= 1 - priors[c]
    state.classes[label].absence = 1.0


@inner
def shift_to_recent_mix(state: State, priors: np.ndarray, beliefs: np.ndarray) -> None:
    """Reweigh probabilities by how much more often than its prior each class is being labelled.

    Learning from the shifted probabilities keeps a skewed sample out of the weights and the hard
    counts. Predictions never use them.
    """
    recent = 0.0
    for c in range(len(priors)):
        recent += state.classes[c].recent
    for c in range(len(priors)):
        expected = recent * priors[c]
        beliefs[c] *= (state.classes[c].recent + _RECENT_SLACK) / (expected + _RECENT_SLACK)


@inner
def count_label(state: State, classes: int, label: int, weight: float) -> None:
    present, present_labels, all_labels = 0, 0.0, 0.0
    for c in range(classes):
        known = state.classes[c]
        # Clipped above the subnormal floats, whose arithmetic is slow.
        known.recent = max(1e-30, known.recent * (1 - 1 / _RECENT_LABELS))
        all_labels += known.mixed
        if not is_absent(known):
            present += 1
            present_labels += known.mixed
    state.classes[label].recent += 1
    if present < 2 or label >= classes:
        return
    if present < classes or all_labels > state.rules[0].prior_window:
        # The present classes trade shares among themselves, and together keep what they had.
        kept = present_labels / (present_labels + weight)
        for c in range(classes):
            known = state.classes[c]
            known.mixed = known.mixed if is_absent(known) else max(1e-30, known.mixed * kept)
        weight *= kept
    state.classes[label].mixed += weight
