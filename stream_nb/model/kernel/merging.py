"""Adding one model's statistics to another's."""

import numpy as np

from stream_nb.model.kernel import tables
from stream_nb.model.kernel.arithmetic import copy
from stream_nb.model.kernel.compiled import Entry, inner
from stream_nb.model.kernel.index import MISSING, find
from stream_nb.model.kernel.layout import COUNTED_VIEWS, TABLES, VIEWS, Record, State
from stream_nb.model.kernel.moments import absorb


@inner
def _average_weights(field: Record, theirs: Record, their_share: float) -> None:
    for view in range(VIEWS):
        for table in range(TABLES):
            gap = theirs.weights[view, table] - field.weights[view, table]
            field.weights[view, table] += their_share * gap
            field.efforts[view, table] += theirs.efforts[view, table]


@Entry
def merge_fields(state: State, other: State, labels: np.ndarray) -> None:
    """`labels` gives our class for each of theirs. The arrays and the limit must have room."""
    scale = state.head[0].unit / other.head[0].unit
    for source in range(other.head[0].fields):
        theirs = other.fields[source]
        place = find(state.field_index, state.fields, theirs.key)
        if place == MISSING:
            name = other.names[theirs.name_at : theirs.name_at + theirs.name_size]
            copy(name, state.names, state.head[0].names)
            place = tables.add_field(state, theirs.key, len(name), 0.0)
        field = state.fields[place]
        field.mentions += scale * theirs.mentions
        field.last_seen = state.head[0].version
        _average_weights(field, theirs, scale * theirs.mentions / max(field.mentions, 1e-300))
        for c in range(len(labels)):
            moments = other.moments[source, c]
            sample = (scale * moments.n, moments.mean, scale * moments.m2)
            absorb(state.moments[place, labels[c]], sample)
            for view in range(COUNTED_VIEWS):
                for table in range(TABLES):
                    added = scale * other.totals[source, view, table, c]
                    state.totals[place, view, table, labels[c]] += added


@Entry
def merge_features(state: State, other: State, labels: np.ndarray, start: int) -> int:
    """Go on from their feature `start`, and return where it stopped for want of cells."""
    head = state.head[0]
    scale = head.unit / other.head[0].unit
    for source in range(start, other.head[0].features):
        theirs = other.features[source]
        field = find(state.field_index, state.fields, theirs.field_key)
        if head.cells + 4 * head.classes > len(state.cells):
            return source
        if field == MISSING:
            continue
        place = find(state.feature_index, state.features, theirs.key)
        if place == MISSING:
            place = tables.add_feature(state, theirs.key, theirs.field_key, theirs.view_id)
            size = state.features[place].word_size = theirs.word_size * state.rules[0].keep_words
            word = other.words[theirs.word_at : theirs.word_at + size]
            head.words = copy(word, state.words, head.words)
        feature = state.features[place]
        tables.mention(state, state.fields[field], feature, scale * theirs.mentions)
        feature.last_seen = head.version - other.head[0].version + theirs.last_seen
        for at in tables.cells_of(other, source):
            their_cell = other.cells[at]
            cell = state.cells[tables.cell_for(state, place, labels[their_cell.label])]
            cell.plain += scale * their_cell.plain
            cell.hard += scale * their_cell.hard
    return other.head[0].features
