"""Finding an event's fields and features in the model.

The index, the features and the cells are read in separate passes, each asking ahead for what the
next will need, so that their cache misses overlap.
"""

import numpy as np
from numpy import uint64

from stream_nb.model.kernel.compiled import inner
from stream_nb.model.kernel.index import MISSING, find, home, likely_place
from stream_nb.model.kernel.intrinsics import LINE_BYTES, prefetch
from stream_nb.model.kernel.layout import GAUSSIAN, Events, Record, State, Work

FEATURES_AHEAD = 48  # how far the index is prefetched: into the next event, if they are short


@inner
def _guess_places(state: State, work: Work, first: int, stop: int) -> None:
    index = state.feature_index
    for i in range(min(stop, FEATURES_AHEAD) if first == 0 else 0):  # no earlier event did this
        prefetch(index, home(index, work.found[i].key))
    for i in range(uint64(first), uint64(stop)):
        prefetch(work.found, i + uint64(4 * FEATURES_AHEAD))  # another core may have written it
        prefetch(index, home(index, work.found[i + uint64(FEATURES_AHEAD)].key))
        place = work.places[i].feature = likely_place(index, work.found[i].key)
        prefetch(state.features, place)
        prefetch(state.features, place + 1)  # a record may span two cache lines


@inner
def _confirm_places(state: State, group: Record, found: np.ndarray, places: np.ndarray) -> None:
    always = state.fields[group.field].mentions if group.field != MISSING else 0.0
    known = telling = 0
    for i in range(len(found)):
        place = places[i]
        feature = state.features[uint64(max(0, place.feature))]
        if min(uint64(place.feature - MISSING), feature.key ^ found[i].key):  # one branch for two
            place.feature = find(state.feature_index, state.features, found[i].key)
            feature = state.features[uint64(max(0, place.feature))]
        is_known = (place.feature != MISSING) & (feature.mentions > 0)
        first, count = feature.first_cell, feature.cell_count * is_known
        place.first_cell, place.cell_count, place.own_cell = first, count, MISSING
        prefetch(state.cells, first)
        prefetch(state.cells, first + count // 2)
        prefetch(state.cells, first + count)
        known += is_known
        telling += is_known & (feature.mentions != always)
    group.known, group.telling = known, telling


@inner
def _prefetch_text(events: Events, value: Record) -> None:
    """New features are spelled from it, and another core may have written it."""
    for at in range(value.start, value.stop + LINE_BYTES, LINE_BYTES):
        prefetch(events.text, at)


@inner
def look_up(state: State, work: Work, events: Events) -> None:
    if len(work.groups):
        _guess_places(state, work, work.groups[0].first, work.groups[-1].stop)
    value = field = MISSING
    for g in range(len(work.groups)):
        group = work.groups[g]
        prefetch(work.groups, g + FEATURES_AHEAD)
        prefetch(events.values, group.value + FEATURES_AHEAD)
        if group.value != value:
            value = group.value
            field = find(state.field_index, state.fields, events.values[value].field_key)
            _prefetch_text(events, events.values[value])
        group.field, first, stop = field, group.first, group.stop
        if group.view_id != GAUSSIAN:
            _confirm_places(state, group, work.found[first:stop], work.places[first:stop])
        else:
            group.known = group.telling = (stop - first) * (field != MISSING)
