"""The evidence of words that are absent, without a pass over the vocabulary.

Words with the same count in a class give the same evidence, so `State.levels` keeps how many words
have each count, sorted by class and count. Each class caches the sum over its levels.
"""

import numpy as np
from numpy import float64, uint64

from stream_nb.model.kernel.arithmetic import safe_log
from stream_nb.model.kernel.compiled import Entry, inner
from stream_nb.model.kernel.layout import WORDS, Record, State
from stream_nb.model.kernel.quads import MANTISSA_BITS
from stream_nb.model.kernel.tables import cells_of

_FADED_BITS_DROPPED = uint64(MANTISSA_BITS - 6)


@inner
def _level(state: State, count: float) -> float:
    """With a half-life nearly every count is different, so close ones share a level."""
    if state.rules[0].unit_growth == 1:
        return count
    bits = float64(count).view(uint64)
    return uint64(bits >> _FADED_BITS_DROPPED << _FADED_BITS_DROPPED).view(float64)


@inner
def _search(state: State, label: int, count: float) -> int:
    low, high = 0, state.head[0].levels
    while low < high:
        middle = (low + high) // 2
        level = state.levels[middle]
        if level.label < label or (level.label == label and level.count < count):
            low = middle + 1
        else:
            high = middle
    return low


@inner
def _enter(state: State, label: int, count: float) -> None:
    head, levels, at = state.head[0], state.levels, _search(state, label, count)
    if at == head.levels or levels[at].label != label or levels[at].count != count:
        for i in range(head.levels, at, -1):
            levels[uint64(i)] = levels[uint64(i - 1)]
        levels[at].label, levels[at].count, levels[at].features = label, count, 0
        head.levels += 1
    levels[at].features += 1


@inner
def _leave(state: State, label: int, count: float) -> None:
    head, levels, at = state.head[0], state.levels, _search(state, label, count)
    levels[at].features -= 1
    if levels[at].features == 0:
        head.levels -= 1
        for i in range(at, head.levels):
            levels[uint64(i)] = levels[uint64(i + 1)]


@inner
def move(state: State, label: int, old_count: float, new_count: float) -> None:
    if old_count == new_count:
        return
    if old_count > 0:
        _leave(state, label, _level(state, old_count))
    if new_count > 0:
        _enter(state, label, _level(state, new_count))


@inner
def _log_without(known: Record, count: float) -> float:
    return safe_log(max(0.0, known.examples - count) + known.smoothing)


@inner
def refresh(state: State, label: int) -> None:
    known = state.classes[label]
    known.smoothing = state.rules[0].alpha * state.head[0].unit
    known.all_absent = known.levelled = 0.0
    for at in range(_search(state, label, 0.0), _search(state, label + 1, 0.0)):
        level = state.levels[at]
        known.all_absent += level.features * _log_without(known, level.count)
        known.levelled += level.features


@inner
def all_absent(state: State, label: int) -> float:
    """The log-likelihood of an event that has none of the known words."""
    known, vocabulary = state.classes[label], state.head[0].vocabulary
    never_seen = (vocabulary - known.levelled) * _log_without(known, 0.0)
    whole = safe_log(known.examples + 2 * known.smoothing)
    return known.all_absent + never_seen - vocabulary * whole


@inner
def add_presence(state: State, counts: np.ndarray, evidence: np.ndarray) -> None:
    """Add what one word changes by being present rather than absent."""
    for c in range(len(counts)):
        known = state.classes[c]
        absent = _log_without(known, _level(state, counts[c]))
        evidence[c] += safe_log(counts[c] + known.smoothing) - absent


@Entry
def rebuild(state: State, with_sums: bool) -> bool:
    """Work the levels out from the cells. False if `state.levels` is too small."""
    head = state.head[0]
    head.levels = 0
    for place in range(head.features):
        if head.levels + state.features[place].cell_count > len(state.levels):
            return False
        if state.features[place].view_id == WORDS:
            for at in cells_of(state, place):
                move(state, state.cells[at].label, 0.0, state.cells[at].plain)
    for label in range(head.classes if with_sums else 0):
        refresh(state, label)
    return True
