"""From one event's values to groups of features, each looked up in the model."""

import numpy as np
from numpy import float64, uint64

from stream_nb.model.kernel import spelling
from stream_nb.model.kernel.arithmetic import EMPTY_HASH, MANTISSA_BITS, combine, hash_bytes, log
from stream_nb.model.kernel.compiled import inner, prefetch, signed
from stream_nb.model.kernel.index import MISSING, find, home, likely_place
from stream_nb.model.kernel.layout import (
    AUTO,
    BERNOULLI,
    BINS,
    CATEGORY,
    COUNTS,
    GAUSSIAN,
    NUMBER,
    PAIRS,
    STEMS,
    TEXT,
    VIEWS,
    WEIGHTED,
    WHOLE,
    WORDS,
    Events,
    Record,
    State,
    Work,
)
from stream_nb.model.kernel.spelling import NO_PIECE
from stream_nb.model.kernel.text import NO_STEM, add_edge, tokenise

_SHORT_BYTES = 64  # a string up to this long is also a category
_PAIRED_TOKENS = 128  # past this, words alone say enough, at a third of the time and memory
_BIN_BITS = (0, 2, 4, 7)  # of the mantissa, kept in each of a number's bins
_LENGTH_SCALE = spelling.LENGTH_STEPS / np.log(2)


@inner
def _add(work: Work, hashed: uint64, piece: uint64, second: uint64, amount: float) -> None:
    tally = work.tally[0]
    if tally.found < len(work.found):
        found = work.found[uint64(tally.found)]
        found.key, found.piece, found.second_piece, found.amount = hashed, piece, second, amount
        tally.found += 1


@inner
def _add_words(work: Work, tokens: np.ndarray, with_shapes: bool) -> None:
    for i in range(len(tokens)):
        token = tokens[i]
        if token.piece != NO_PIECE:
            _add(work, token.word, token.piece, NO_PIECE, 1.0)
            if with_shapes and token.shape != token.word:
                _add(work, token.shape, token.shape_piece, NO_PIECE, 1.0)


@inner
def _add_counts(work: Work, events: Events, values: np.ndarray, rich: bool) -> None:
    for i in range(len(values)):
        value = values[i]
        if value.kind == COUNTS and (value.number > 0 or not rich):
            hashed = hash_bytes(EMPTY_HASH, events.text[value.start : value.stop])
            amount = 1.0 if rich else value.number
            _add(work, hashed, spelling.span(value.start, value.stop), NO_PIECE, amount)


@inner
def _add_pairs(work: Work, tokens: np.ndarray) -> None:
    for i in range(len(tokens) - 1):
        left, right = tokens[i], tokens[i + 1]
        _add(work, combine(left.shape, right.shape), left.shape_piece, right.shape_piece, 1.0)


@inner
def _add_stems(work: Work, tokens: np.ndarray) -> None:
    for i in range(len(tokens)):
        if tokens[i].stem != NO_STEM:
            _add(work, tokens[i].stem, tokens[i].stem_piece, NO_PIECE, 1.0)


@inner
def _add_wholes(work: Work, events: Events, values: np.ndarray, rich: bool, phrase: bool) -> None:
    for i in range(len(values)):
        value = values[i]
        size = signed(value.stop) - value.start
        if value.kind == CATEGORY or (rich and value.kind == AUTO and size <= _SHORT_BYTES):
            hashed = hash_bytes(EMPTY_HASH, events.text[value.start : value.stop])
            _add(work, hashed, spelling.span(value.start, value.stop), NO_PIECE, 1.0)
        if phrase and value.kind <= TEXT:
            length = spelling.mark(spelling.LENGTH, int(log(size + 1.0) * _LENGTH_SCALE))
            _add(work, length, length, NO_PIECE, 1.0)


@inner
def _add_bin(work: Work, number: float, bits: int, amount: float) -> None:
    dropped = uint64(MANTISSA_BITS - bits)
    start = float64(number).view(uint64) >> dropped << dropped
    _add(work, combine(start, bits), spelling.mark(spelling.BIN, bits), start, amount)


@inner
def _add_numbers(work: Work, values: np.ndarray, view: int) -> None:
    for i in range(len(values)):
        number = values[i].number
        if values[i].kind != NUMBER:
            continue
        if view == GAUSSIAN:
            _add_bin(work, number, MANTISSA_BITS, number)
        else:
            for bits in _BIN_BITS:
                _add_bin(work, number, bits, 1.0)


@inner
def _merge_repeats(state: State, work: Work, found: np.ndarray) -> int:
    """Keep each feature once, and return how many are left."""
    adds_up = state.rules[0].scoring not in (WEIGHTED, BERNOULLI)
    slots = 16
    while slots < 8 * len(found) and slots < len(work.seen):  # sparse, so that probes rarely clash
        slots *= 2
    seen, mask = work.seen[:slots], uint64(slots - 1)
    seen[:] = 0
    kept = 0
    for i in range(len(found)):
        slot = found[i].key & mask
        while seen[slot] and found[uint64(seen[slot] - 1)].key != found[i].key:
            slot = (slot + uint64(1)) & mask
        if seen[slot]:
            first = found[uint64(seen[slot] - 1)]
            amount = found[i].amount
            first.amount = first.amount + amount if adds_up else max(first.amount, amount)
        else:
            if kept != i:
                found[uint64(kept)] = found[i]
            kept += 1
            seen[slot] = kept
    return kept


@inner
def _close_group(
    state: State, work: Work, events: Events, value: int, field: int, view: int, may_repeat: bool
) -> None:
    """Make a group of the features added since the last one, and give them their keys."""
    tally = work.tally[0]
    first = work.groups[tally.groups - 1].stop if tally.groups else 0
    found = work.found[first : tally.found]
    if len(found) == 0:
        return
    salt = combine(events.values[value].field_key, view)
    for i in range(len(found) if view != GAUSSIAN else 0):
        found[i].key = combine(salt, found[i].key)
        prefetch(state.feature_index, home(state.feature_index, found[i].key))
    if may_repeat and len(found) > 1:
        tally.found = first + _merge_repeats(state, work, found)
    group = work.groups[tally.groups]
    group.value, group.field, group.view_id = value, field, view
    group.first, group.stop = first, tally.found
    tally.groups += 1


@inner
def _tokenise_field(events: Events, values: np.ndarray, work: Work) -> tuple[int, bool]:
    """The number of tokens in a field's strings, and whether any is more than a short name."""
    count, phrase = add_edge(work.tokens, 0), False
    for i in range(len(values)):
        value = values[i]
        if value.kind <= TEXT and count < len(work.tokens):
            count = tokenise(events, signed(value.start), signed(value.stop), work.tokens, count)
            count = add_edge(work.tokens, count)
            string = events.text[value.start : value.stop]
            phrase |= len(string) > _SHORT_BYTES
            for at in range(0 if phrase else len(string)):
                phrase |= (string[at] <= 0x20) | (string[at] >= 0x80)
    return count, phrase and count > len(values) + 1


@inner
def _add_field(state: State, work: Work, events: Events, first_value: int, stop: int) -> None:
    values = events.values[first_value:stop]
    field = find(state.field_index, state.fields, values[0].field_key)
    rich = state.rules[0].scoring == WEIGHTED  # textbook scoring reads each value one way only
    numbers = 0
    for i in range(len(values)):
        numbers += values[i].kind == NUMBER
    count, phrase = (0, False) if numbers == len(values) else _tokenise_field(events, values, work)
    phrase &= rich
    paired = work.tokens[: min(count, _PAIRED_TOKENS) if phrase else 0]
    for view in range(WORDS if numbers < len(values) else BINS, VIEWS if numbers else BINS):
        if view == WORDS:
            _add_words(work, work.tokens[:count], rich)
            _add_counts(work, events, values, rich)
        elif view == PAIRS:
            _add_pairs(work, paired)
        elif view == STEMS:
            _add_stems(work, paired)
        elif view == WHOLE:
            _add_wholes(work, events, values, rich, phrase)
        elif rich or view == GAUSSIAN:
            _add_numbers(work, values, view)
        may_repeat = view < BINS or (view == BINS and numbers > 1)
        _close_group(state, work, events, first_value, field, view, may_repeat)


@inner
def _guess_places(state: State, found: np.ndarray) -> None:
    for i in range(len(found)):
        found[i].feature = likely_place(state.feature_index, found[i].key)
        prefetch(state.features, found[i].feature)
        prefetch(state.features, found[i].feature + 1)  # a record may span two cache lines


@inner
def _confirm_places(state: State, group: Record, found: np.ndarray) -> None:
    always = state.fields[group.field].mentions if group.field != MISSING else 0.0
    known = telling = 0
    for i in range(len(found)):
        place = found[i].feature
        if place != MISSING and state.features[uint64(place)].key != found[i].key:
            place = found[i].feature = find(state.feature_index, state.features, found[i].key)
        if place != MISSING:
            feature = state.features[uint64(place)]
            prefetch(state.cells, feature.first_cell)
            prefetch(state.cells, feature.first_cell + feature.cell_count)
            known += feature.mentions > 0
            telling += (feature.mentions > 0) & (feature.mentions != always)
    group.known, group.telling = known, telling


@inner
def extract(state: State, work: Work, events: Events, row: int) -> None:
    """Fill `work.groups` and `work.found` with the features of one event."""
    tally, values = work.tally[0], events.values
    tally.groups = tally.found = 0
    first, end = events.rows[row].first_value, events.rows[row].stop_value
    while first < end:
        stop = first + 1
        while stop < end and values[stop].field_key == values[first].field_key:
            stop += 1
        _add_field(state, work, events, first, stop)
        first = stop
    # Index, features and cells are read in separate passes, so that their cache misses overlap.
    for g in range(tally.groups):
        group = work.groups[g]
        if group.view_id != GAUSSIAN:
            _guess_places(state, work.found[group.first : group.stop])
    for g in range(tally.groups):
        group = work.groups[g]
        if group.view_id != GAUSSIAN:
            _confirm_places(state, group, work.found[group.first : group.stop])
        else:
            group.known = group.telling = (group.stop - group.first) * (group.field != MISSING)
