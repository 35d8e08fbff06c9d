"""Dropping rare, stale features in place, so that it takes no memory of its own."""

from typing import Any

import numpy as np

from stream_nb.model.kernel import tables
from stream_nb.model.kernel.arithmetic import copy, log
from stream_nb.model.kernel.compiled import Entry, inner, shared, signed
from stream_nb.model.kernel.index import MISSING, find
from stream_nb.model.kernel.intrinsics import AHEAD, prefetch
from stream_nb.model.kernel.layout import WORDS, Record, State

WORTH_STEPS = 4096
_STEPS_PER_NAT = 32
_FADED = 1e-6  # of one label: a feature mentioned less is forgotten even when there is room
_VERSION_BITS = 0xFFFFFFFF


@shared
def worth(mentions: Any, age: Any) -> Any:
    """Squared, so that a word seen a few times outlives a flood of identifiers seen once."""
    return mentions * mentions / (age + 1)


@inner
def _worth_step(state: State, feature: Record) -> int:
    """From 1 up by worth; 0 for a feature that can no longer give evidence."""
    head = state.head[0]
    mentions = feature.mentions / head.unit
    if mentions < _FADED or find(state.field_index, state.fields, feature.field_key) == MISSING:
        return 0
    age = (head.version - signed(feature.last_seen)) & _VERSION_BITS
    step = int(WORTH_STEPS / 2 + _STEPS_PER_NAT * log(worth(mentions, age)))
    return max(1, min(step, WORTH_STEPS - 1))


@inner
def _bytes(feature: Record) -> int:
    cells = tables.block_size(feature.cell_count) * tables.CELL_BYTES
    return tables.FEATURE_BYTES + cells + feature.word_size


@inner
def _condemn(state: State, budget: int, bytes_by_step: np.ndarray) -> None:
    """Take the cells from the least worthy features, until the rest fit the budget."""
    head = state.head[0]
    for place in range(head.features):
        bytes_by_step[_worth_step(state, state.features[place])] += _bytes(state.features[place])
    cut = WORTH_STEPS - 1
    while cut > 0 and bytes_by_step[cut] <= budget:
        budget -= bytes_by_step[cut]
        cut -= 1
    for place in range(head.features - 1, -1, -1):
        feature = state.features[place]
        step = _worth_step(state, feature)
        if step == cut > 0 and _bytes(feature) <= budget:  # of equals, the newest stay
            budget -= _bytes(feature)
        elif step <= cut:
            field = find(state.field_index, state.fields, feature.field_key)
            if field != MISSING:
                tables.mention(state, state.fields[field], feature, -feature.mentions)
            elif feature.mentions > 0 and feature.view_id == WORDS:
                head.vocabulary -= 1
            feature.cell_count = 0


@inner
def _compact_cells(state: State) -> None:
    head, at, kept = state.head[0], 0, 0
    while at < head.cells:
        prefetch(state.features, state.cells[min(at + AHEAD, head.cells - 1)].owner)
        owner = state.cells[at].owner
        feature = state.features[owner]
        if feature.first_cell != at or feature.cell_count == 0:  # left by a move, or condemned
            at += 1
            continue
        size = tables.block_size(feature.cell_count)
        copy(state.cells[at : at + size], state.cells, kept)
        feature.first_cell = kept
        at, kept = at + size, kept + size
    head.cells = kept


@inner
def _compact_features(state: State) -> None:
    head, kept, words = state.head[0], 0, 0
    for place in range(head.features):
        feature = state.features[place]
        if feature.cell_count == 0:
            continue
        word = state.words[feature.word_at : feature.word_at + feature.word_size]
        feature.word_at, words = words, copy(word, state.words, words)
        for at in tables.cells_of(state, place):
            state.cells[at].owner = kept
        state.features[kept] = feature
        kept += 1
    head.evictions += head.features - kept
    head.features, head.words = kept, words


@Entry
def evict_features(state: State, budget: int, bytes_by_step: np.ndarray) -> None:
    """Keep the worthiest `budget` bytes of features. The index must be rebuilt afterwards."""
    _condemn(state, budget, bytes_by_step)
    _compact_cells(state)
    _compact_features(state)
