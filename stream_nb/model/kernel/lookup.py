"""Finding an event's fields and features in the model.

The index, the features and the cells are read in separate passes, each asking ahead for what the
next will need, so that their cache misses overlap.
"""

import numpy as np
from numpy import uint64

from stream_nb.model.kernel.compiled import AHEAD, inner, prefetch
from stream_nb.model.kernel.index import MISSING, find, home, likely_place
from stream_nb.model.kernel.layout import GAUSSIAN, Events, Record, State, Work


@inner
def _guess_places(state: State, found: np.ndarray, first: int, stop: int) -> None:
    for i in range(uint64(first), uint64(stop)):
        prefetch(state.feature_index, home(state.feature_index, found[i + uint64(AHEAD)].key))
        found[i].feature = likely_place(state.feature_index, found[i].key)
        prefetch(state.features, found[i].feature)
        prefetch(state.features, found[i].feature + 1)  # a record may span two cache lines


@inner
def _confirm_places(state: State, group: Record, found: np.ndarray) -> None:
    always = state.fields[group.field].mentions if group.field != MISSING else 0.0
    known = telling = 0
    for i in range(len(found)):
        item = found[i]
        feature = state.features[uint64(max(0, item.feature))]
        if (item.feature != MISSING) & (feature.key != item.key):
            item.feature = find(state.feature_index, state.features, item.key)
            feature = state.features[uint64(max(0, item.feature))]
        is_known = (item.feature != MISSING) & (feature.mentions > 0)
        item.first_cell, item.cell_count = feature.first_cell, feature.cell_count * is_known
        item.own_cell = MISSING
        prefetch(state.cells, item.first_cell)
        prefetch(state.cells, item.first_cell + item.cell_count)
        known += is_known
        telling += is_known & (feature.mentions != always)
    group.known, group.telling = known, telling


@inner
def look_up(state: State, work: Work, events: Events) -> None:
    if len(work.groups):
        _guess_places(state, work.found, work.groups[0].first, work.groups[-1].stop)
    for g in range(len(work.groups)):
        group = work.groups[g]
        group.field = find(state.field_index, state.fields, events.values[group.value].field_key)
        if group.view_id != GAUSSIAN:
            _confirm_places(state, group, work.found[group.first : group.stop])
        else:
            group.known = group.telling = (group.stop - group.first) * (group.field != MISSING)
