"""Adding one example to the counts and moments, and taking one out."""

from numpy import uint64

from stream_nb.model.kernel import bernoulli, paths, tables
from stream_nb.model.kernel.compiled import inner, signed
from stream_nb.model.kernel.index import MISSING, find
from stream_nb.model.kernel.layout import (
    BERNOULLI,
    GAUSSIAN,
    HARD,
    PLAIN,
    WORDS,
    Events,
    Record,
    State,
    Work,
)
from stream_nb.model.kernel.moments import HUGE, absorb
from stream_nb.model.kernel.tables import reduced
from stream_nb.model.kernel.weighted import first_weight


@inner
def _count_numbers(state: State, work: Work, group: Record, label: int, weight: float) -> None:
    for i in range(group.first, group.stop):
        # A sentinel such as 1e308 would swamp the variance for good. Its bins still count it.
        if abs(work.found[i].amount) <= HUGE:
            absorb(state.moments[group.field, label], (weight, work.found[i].amount, 0.0))


@inner
def _set_plain(state: State, cell: Record, view: int, count: float) -> None:
    if view == WORDS and state.rules[0].scoring == BERNOULLI:
        bernoulli.move(state, cell.label, cell.plain, count)
    cell.plain = count


@inner
def _cell_to_count(state: State, work: Work, events: Events, group: Record, i: int) -> int:
    """Find or add a feature and its cell for the label. MISSING at the memory limit."""
    found, place = work.found[i], work.places[i]
    if place.feature == MISSING:
        field_key = state.fields[group.field].key
        place.feature = tables.add_feature(state, found.key, field_key, group.view_id)
        if place.feature == MISSING:
            return MISSING
        if state.rules[0].keep_words:
            tables.spell_feature(state, place.feature, found, events.text)
    return tables.cell_for(state, place.feature, work.tally[0].label)


@inner
def _count_features(
    state: State, work: Work, events: Events, group: Record, label: int, plain: float, hard: float
) -> None:
    field, counted = state.fields[group.field], 0.0
    for i in range(uint64(group.first), uint64(group.stop)):
        at = signed(work.places[i].own_cell)
        if at == MISSING:
            at = _cell_to_count(state, work, events, group, i)
            if at == MISSING:
                continue
        found, place = work.found[i], work.places[i].feature
        feature, cell = state.features[uint64(place)], state.cells[uint64(at)]
        tables.mention(state, field, feature, plain)
        feature.last_seen = state.head[0].version
        _set_plain(state, cell, group.view_id, cell.plain + plain * found.amount)
        cell.hard += hard
        counted += found.amount
    state.totals[group.field, group.view_id, PLAIN, label] += plain * counted
    state.totals[group.field, group.view_id, HARD, label] += hard * counted


@inner
def _uncount_features(state: State, work: Work, group: Record, label: int, plain: float) -> None:
    totals = state.totals[group.field, group.view_id]
    for i in range(group.first, group.stop):
        found, place = work.found[i], work.places[i].feature
        at = MISSING if place == MISSING else tables.find_cell(state, place, label)
        if at == MISSING or (found.amount > 0 and state.cells[at].plain == 0):
            continue
        cell = state.cells[at]
        left = reduced(cell.plain, plain * found.amount)
        # What this example added to the hard table is not recorded, so take its share.
        hard_left = cell.hard * left / cell.plain if left else 0.0
        totals[PLAIN, label] = reduced(totals[PLAIN, label], cell.plain - left)
        totals[HARD, label] = reduced(totals[HARD, label], cell.hard - hard_left)
        tables.mention(state, state.fields[group.field], state.features[place], -plain)
        _set_plain(state, cell, group.view_id, left)
        cell.hard = hard_left


@inner
def _meet_field(state: State, work: Work, events: Events, g: int, plain: float) -> None:
    """Note that a labelled event has this group's field, adding the field if it is new."""
    group = work.groups[g]
    value = events.values[group.value]
    if group.field == MISSING:
        group.field = find(state.field_index, state.fields, value.field_key)
    if group.field == MISSING:
        weight, name_at = first_weight(len(work.groups)), state.head[0].names
        group.field = tables.add_field(state, value.field_key, signed(value.name_size), weight)
        paths.spell(events.text, signed(value.name_at), state.names[name_at : state.head[0].names])
    if group.field != MISSING and (g == 0 or work.groups[g - 1].value != group.value):
        state.fields[group.field].mentions += plain
        state.fields[group.field].last_seen = state.head[0].version


@inner
def count_example(
    state: State, work: Work, events: Events, label: int, plain: float, hard: float
) -> None:
    """Add `plain` to the plain counts and moments and `hard` to the hard counts.

    A negative `plain` takes the example out.
    """
    counted = state.classes[label]
    counted.examples = counted.examples + plain if plain > 0 else reduced(counted.examples, -plain)
    for g in range(len(work.groups)):
        group = work.groups[g]
        if plain > 0:
            _meet_field(state, work, events, g, plain)
        if group.field == MISSING:
            continue
        if group.view_id == GAUSSIAN:
            _count_numbers(state, work, group, label, plain)
        elif plain > 0:
            _count_features(state, work, events, group, label, plain, hard)
        else:
            _uncount_features(state, work, group, label, -plain)
    if state.rules[0].scoring == BERNOULLI:
        bernoulli.refresh(state, label)
