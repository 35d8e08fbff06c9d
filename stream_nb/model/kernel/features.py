"""From one event's values to groups of features, each looked up in the model."""

import numpy as np
from numpy import float64, int64, uint64

from stream_nb.model.kernel import spelling
from stream_nb.model.kernel.arithmetic import EMPTY_HASH, MANTISSA_BITS, combine, hash_bytes, log
from stream_nb.model.kernel.compiled import inner, prefetch
from stream_nb.model.kernel.index import MISSING, find, home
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
    WEIGHTED,
    WHOLE,
    WORDS,
    Events,
    State,
    Work,
)
from stream_nb.model.kernel.spelling import NO_PIECE
from stream_nb.model.kernel.text import NO_STEM, add_edge, tokenise

_SHORT_BYTES = 64  # a string up to this long is also a category
_PAIRED_TOKENS = 256  # past this, words alone say enough, at a third of the time and memory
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
def _add_counts(work: Work, events: Events, values: np.ndarray, with_zeros: bool) -> None:
    for i in range(len(values)):
        value = values[i]
        if value.kind == COUNTS and (with_zeros or value.number > 0):
            hashed = hash_bytes(EMPTY_HASH, events.text[value.start : value.stop])
            _add(work, hashed, spelling.span(value.start, value.stop), NO_PIECE, value.number)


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
        size = int64(value.stop) - value.start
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
def _merge_repeats(state: State, work: Work, found: np.ndarray, salt: uint64) -> int:
    """Give the features their keys, keep each once, and return how many are left."""
    scoring = state.rules[0].scoring
    once = scoring in (WEIGHTED, BERNOULLI)
    slots = 4
    while slots < 3 * len(found):
        slots *= 2
    seen, mask = work.seen[:slots], uint64(slots - 1)
    seen[:] = 0
    kept = 0
    for i in range(len(found)):
        key = combine(salt, found[i].key)
        amount = 1.0 if once and found[i].amount > 0 else found[i].amount
        slot = key & mask
        while seen[slot] and found[uint64(seen[slot] - 1)].key != key:
            slot = (slot + uint64(1)) & mask
        if seen[slot]:
            first = found[uint64(seen[slot] - 1)]
            first.amount = max(first.amount, amount) if once else first.amount + amount
            continue
        prefetch(state.feature_index, home(state.feature_index, key))
        target = found[uint64(kept)]
        target.key, target.amount = key, amount
        target.piece, target.second_piece = found[i].piece, found[i].second_piece
        kept += 1
        seen[slot] = kept
    return kept


@inner
def _tokenise_field(events: Events, values: np.ndarray, work: Work) -> tuple[int, bool]:
    """The number of tokens in a field's strings, and whether any is more than a short name."""
    count, phrase = add_edge(work.tokens, 0), False
    for i in range(len(values)):
        value = values[i]
        if value.kind <= TEXT and count < len(work.tokens):
            count = tokenise(events, int64(value.start), int64(value.stop), work.tokens, count)
            count = add_edge(work.tokens, count)
            string = events.text[value.start : value.stop]
            phrase |= len(string) > _SHORT_BYTES
            for at in range(0 if phrase else len(string)):
                phrase |= (string[at] <= 0x20) | (string[at] >= 0x80)
    return count, phrase and count > len(values) + 1


@inner
def _add_field(state: State, work: Work, events: Events, first_value: int, stop: int) -> None:
    tally, values = work.tally[0], events.values[first_value:stop]
    field_key = values[0].field_key
    field = find(state.field_index, state.fields, field_key)
    rich = state.rules[0].scoring == WEIGHTED
    count, phrase = _tokenise_field(events, values, work)
    phrase &= rich
    paired = work.tokens[: min(count, _PAIRED_TOKENS) if phrase else 0]
    for view in range(GAUSSIAN + 1):
        first = tally.found
        if view == WORDS:
            _add_words(work, work.tokens[:count], rich)
            _add_counts(work, events, values, not rich)
        elif view == PAIRS:
            _add_pairs(work, paired)
        elif view == STEMS:
            _add_stems(work, paired)
        elif view == WHOLE:
            _add_wholes(work, events, values, rich, phrase)
        elif view == GAUSSIAN or (rich and view == BINS):
            _add_numbers(work, values, view)
        if tally.found == first:
            continue
        if view != GAUSSIAN:
            found = work.found[first : tally.found]
            tally.found = first + _merge_repeats(state, work, found, combine(field_key, view))
        group = work.groups[tally.groups]
        group.value, group.field, group.view_id = first_value, field, view
        group.first, group.stop, group.known = first, tally.found, 0
        tally.groups += 1


@inner
def _look_up(state: State, found: np.ndarray) -> int:
    """Find the features in the model, and return how many it knows."""
    known = 0
    for i in range(len(found)):
        place = found[i].feature = find(state.feature_index, state.features, found[i].key)
        if place != MISSING:
            feature = state.features[uint64(place)]
            prefetch(state.cells, feature.first_cell)
            known += feature.mentions > 0
    return known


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
    for g in range(tally.groups):
        group = work.groups[g]
        if group.view_id != GAUSSIAN:
            group.known = _look_up(state, work.found[group.first : group.stop])
        else:
            group.known = (group.stop - group.first) * (group.field != MISSING)
