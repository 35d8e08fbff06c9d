"""Adding fields, features and cells to the model, within its memory limit."""

import numpy as np
from numpy import uint64

from stream_nb.model.kernel import layout, spelling
from stream_nb.model.kernel.arithmetic import copy
from stream_nb.model.kernel.compiled import inner, shared, signed
from stream_nb.model.kernel.index import BYTES_PER_RECORD, MISSING, insert
from stream_nb.model.kernel.layout import MAX_SPELLING, WORDS, Events, Record, State, Work
from stream_nb.model.kernel.moments import ROUNDING

FEATURE_BYTES = layout.FEATURE.itemsize + BYTES_PER_RECORD
CELL_BYTES = layout.CELL.itemsize
_LEVEL_BYTES = layout.LEVEL.itemsize
_FIELD_BYTES = layout.FIELD.itemsize + BYTES_PER_RECORD
_FIELD_BYTES_PER_CLASS = layout.COUNTED_VIEWS * layout.TABLES * 8 + layout.MOMENTS.itemsize
FIELD_SHARE = 0.5  # of the memory; so a flood of new field names cannot push every word out
_CROWDED = 0.95  # of a limit: upkeep starts here, so that the next event still fits


@shared
def bytes_per_field(head: Record) -> int:
    """With room for one more class, which the next label may bring."""
    return _FIELD_BYTES + _FIELD_BYTES_PER_CLASS * (head.classes + 1)


@shared
def field_bytes(head: Record) -> int:
    return head.fields * bytes_per_field(head) + head.names


@shared
def model_bytes(head: Record) -> int:
    """The size that the limit applies to. It depends on the labels learned and nothing else."""
    features = head.features * FEATURE_BYTES + head.cells * CELL_BYTES + head.words
    return field_bytes(head) + features + head.levels * _LEVEL_BYTES


@inner
def _free_bytes(state: State) -> int:
    return state.rules[0].byte_limit - model_bytes(state.head[0])


@inner
def _free_field_bytes(state: State) -> int:
    share = int(FIELD_SHARE * state.rules[0].byte_limit)
    return min(_free_bytes(state), share - field_bytes(state.head[0]))


@shared
def too_many_fields(head: Record, byte_limit: int) -> bool:
    return field_bytes(head) > _CROWDED * FIELD_SHARE * byte_limit


@shared
def too_many_features(head: Record, byte_limit: int) -> bool:
    return model_bytes(head) > _CROWDED * byte_limit


@inner
def _cells_needed(state: State, work: Work) -> int:
    cells = 0
    for g in range(len(work.groups)):
        group = work.groups[g]
        for i in range(group.first, group.stop if group.view_id != layout.GAUSSIAN else 0):
            place = work.places[i].feature
            cells += 1 if place == MISSING else 2 * state.features[place].cell_count
    return cells


@inner
def has_room(state: State, work: Work, events: Events, label: int) -> bool:
    """Whether the arrays can take this event. What it may add is left in `work.needs`."""
    head, needs = state.head[0], work.needs[0]
    fields = names = 0
    features = work.groups[-1].stop - work.groups[0].first if len(work.groups) else 0
    cells = features * (2 * head.classes + 1)
    for g in range(len(work.groups)):
        group = work.groups[g]
        if group.field == MISSING:
            fields += 1
            names += events.values[group.value].name_size
    if head.cells + cells > len(state.cells):  # then the worst case is worth narrowing down
        cells = _cells_needed(state, work)
    free = max(0, _free_bytes(state))
    needs.fields = min(fields, free // bytes_per_field(head) + 1) if fields else 0
    needs.names = min(names, free)
    needs.features = min(features, free // FEATURE_BYTES)
    needs.cells = min(cells, free // CELL_BYTES)
    needs.words = min(features * MAX_SPELLING, free) * state.rules[0].keep_words
    needs.levels = features * (state.rules[0].scoring == layout.BERNOULLI)
    return (
        label < len(state.classes)
        and head.fields + needs.fields <= len(state.fields)
        and head.names + needs.names <= len(state.names)
        and head.features + needs.features <= len(state.features)
        and head.cells + needs.cells <= len(state.cells)
        and head.words + needs.words <= len(state.words)
        and head.levels + needs.levels <= len(state.levels)
    )


@inner
def add_field(state: State, key: uint64, name_size: int, weight: float) -> int:
    """The place of a new field, or MISSING at the limit. Its name is left to the caller."""
    head = state.head[0]
    if _free_field_bytes(state) < bytes_per_field(head) + name_size:
        return MISSING
    field = state.fields[head.fields]
    field.key, field.name_at, field.name_size = key, head.names, name_size
    for view in range(layout.VIEWS):
        for table in range(layout.TABLES):
            field.weights[view, table] = weight
    head.names += name_size
    insert(state.field_index, key, head.fields)
    head.fields += 1
    return head.fields - 1


@inner
def add_feature(state: State, key: uint64, field_key: uint64, view: int) -> int:
    """The place of a new feature with no cell and no spelling yet, or MISSING at the limit."""
    head = state.head[0]
    if _free_bytes(state) < FEATURE_BYTES + CELL_BYTES + MAX_SPELLING:
        return MISSING
    feature = state.features[uint64(head.features)]
    feature.key, feature.field_key, feature.view_id, feature.word_at = (
        key,
        field_key,
        view,
        head.words,
    )
    insert(state.feature_index, key, head.features)
    head.features += 1
    return head.features - 1


@inner
def spell_feature(state: State, place: int, found: Record, text: np.ndarray) -> None:
    head = state.head[0]
    size = spelling.write(found, text, state.words[head.words :])
    state.features[uint64(place)].word_size = size
    head.words += size


@inner
def cells_of(state: State, place: int) -> range:
    feature = state.features[uint64(place)]
    return range(uint64(feature.first_cell), uint64(feature.first_cell + feature.cell_count))


@inner
def find_cell(state: State, place: int, label: int) -> int:
    for at in cells_of(state, place):
        if state.cells[at].label == label:
            return signed(at)
    return MISSING


@inner
def block_size(cell_count: int) -> int:
    """A feature's cells lie in a block whose size is a power of two."""
    size = 1
    while size < cell_count:
        size *= 2
    return size


@inner
def cell_for(state: State, place: int, label: int) -> int:
    """Where a feature's cell for a class is, after adding it if need be. MISSING at the limit."""
    at = find_cell(state, place, label)
    if at != MISSING:
        return at
    head, feature = state.head[0], state.features[uint64(place)]
    count = signed(feature.cell_count)
    if count & (count - 1) == 0:  # the block is full: move to one twice the size
        size = max(1, 2 * count)
        if _free_bytes(state) < size * CELL_BYTES:
            return MISSING
        copy(state.cells[feature.first_cell : feature.first_cell + count], state.cells, head.cells)
        feature.first_cell = head.cells
        head.cells += size
    feature.cell_count += 1
    cell = state.cells[uint64(feature.first_cell + count)]
    cell.label, cell.owner = label, place
    return feature.first_cell + count


@inner
def mention(state: State, field: Record, feature: Record, weight: float) -> None:
    """Add to the examples that had a feature, or take from them, and keep the vocabulary's size."""
    before = feature.mentions
    feature.mentions = reduced(before, -weight) if weight < 0 else before + weight
    change = signed(feature.mentions > 0) - signed(before > 0)
    if change:
        field.vocabulary[feature.view_id] = max(0, field.vocabulary[feature.view_id] + change)
        state.head[0].vocabulary += change * (feature.view_id == WORDS)


@inner
def reduced(count: float, by: float) -> float:
    """A count less some of it: never negative, and zero where only rounding is left."""
    return count - by if count - by > ROUNDING * by else 0.0
