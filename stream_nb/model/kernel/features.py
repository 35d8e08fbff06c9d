"""From events' values to groups of features. This reads nothing learned, so it can run ahead."""

import numpy as np
from numpy import float64, uint64

from stream_nb.model.kernel import spelling
from stream_nb.model.kernel.arithmetic import combine, hash_span, log
from stream_nb.model.kernel.compiled import Entry, inner, signed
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
    Features,
)
from stream_nb.model.kernel.quads import MANTISSA_BITS
from stream_nb.model.kernel.spelling import NO_PIECE
from stream_nb.model.kernel.text import add_edge, is_name, stem, tokenise
from stream_nb.model.limits import MAX_FEATURES

_SHORT_BYTES = 64  # a string up to this long is also a category
_PAIRED_TOKENS = 128  # past this, words alone say enough, at a third of the time and memory
_BIN_BITS = (0, 2, 4, 7)  # of the mantissa, kept in each of a number's bins
_LENGTH_SCALE = spelling.LENGTH_STEPS / np.log(2)


@inner
def _add(
    features: Features,
    hashed: uint64,
    piece: uint64,
    second: uint64,
    amount: float,
    wanted: bool = True,
) -> None:
    made = features.made[0]
    found = features.found[uint64(made.found)]
    found.key, found.amount = combine(made.salt, hashed), amount
    found.piece, found.second_piece = piece, second
    made.found += wanted & (made.found < made.found_limit)


@inner
def _add_words(features: Features, tokens: np.ndarray, with_shapes: bool) -> None:
    for i in range(len(tokens)):
        token = tokens[i]
        _add(features, token.word, token.piece, NO_PIECE, 1.0, token.piece != NO_PIECE)
        if with_shapes and token.shape != token.word:
            _add(features, token.shape, token.shape_piece, NO_PIECE, 1.0)


@inner
def _add_counts(features: Features, events: Events, values: np.ndarray, rich: bool) -> None:
    for i in range(len(values)):
        value = values[i]
        if value.kind == COUNTS and (value.number > 0 or not rich):
            hashed = hash_span(events.text, signed(value.start), signed(value.stop))
            amount = 1.0 if rich else value.number
            _add(features, hashed, spelling.span(value.start, value.stop), NO_PIECE, amount)


@inner
def _add_pairs(features: Features, tokens: np.ndarray) -> None:
    for i in range(len(tokens) - 1):
        left, right = tokens[i], tokens[i + 1]
        _add(features, combine(left.shape, right.shape), left.shape_piece, right.shape_piece, 1.0)


@inner
def _add_stems(features: Features, events: Events, tokens: np.ndarray) -> None:
    for i in range(len(tokens)):
        start, stop, has_stem = stem(events.text, tokens[i])
        hashed = hash_span(events.text, start, stop)
        _add(features, hashed, spelling.span(start, stop), NO_PIECE, 1.0, has_stem)


@inner
def _add_wholes(
    features: Features, events: Events, values: np.ndarray, rich: bool, phrase: bool
) -> None:
    for i in range(len(values)):
        value = values[i]
        size = signed(value.stop) - value.start
        if value.kind == CATEGORY or (rich and value.kind == AUTO and size <= _SHORT_BYTES):
            hashed = hash_span(events.text, signed(value.start), signed(value.stop))
            _add(features, hashed, spelling.span(value.start, value.stop), NO_PIECE, 1.0)
        if phrase and value.kind <= TEXT:
            length = spelling.mark(spelling.LENGTH, int(log(size + 1.0) * _LENGTH_SCALE))
            _add(features, length, length, NO_PIECE, 1.0)


@inner
def _add_bin(features: Features, number: float, bits: int, amount: float) -> None:
    dropped = uint64(MANTISSA_BITS - bits)
    start = float64(number).view(uint64) >> dropped << dropped
    _add(features, combine(start, bits), spelling.mark(spelling.BIN, bits), start, amount)


@inner
def _add_numbers(features: Features, values: np.ndarray, view: int) -> None:
    for i in range(len(values)):
        number = values[i].number
        if values[i].kind != NUMBER:
            continue
        if view == GAUSSIAN:
            _add_bin(features, number, MANTISSA_BITS, number)
        else:
            for bits in _BIN_BITS:
                _add_bin(features, number, bits, 1.0)


@inner
def _merge_repeats(scoring: int, features: Features, found: np.ndarray) -> int:
    """Keep each feature once, and return how many are left."""
    slots = 16
    while slots < min(8 * len(found), len(features.seen)):  # sparse, so that probes rarely clash
        slots *= 2
    seen, mask = features.seen[:slots], uint64(slots - 1)
    seen[:] = 0
    kept = 0
    for i in range(len(found)):
        slot, mark = found[i].key & mask, found[i].key >> uint64(32) | uint64(1)
        while min(uint64(seen[slot]), seen[slot] ^ mark):  # neither empty nor this key
            slot = (slot + uint64(1)) & mask
        is_new, seen[slot] = seen[slot] == 0, mark
        found[uint64(kept)] = found[i]
        if scoring != WEIGHTED and is_new:
            features.seen_at[slot] = kept
        elif scoring != WEIGHTED:
            first, amount = found[features.seen_at[slot]], found[i].amount
            first.amount = (
                max(first.amount, amount) if scoring == BERNOULLI else first.amount + amount
            )
        kept += is_new
    return kept


@inner
def _close_group(scoring: int, features: Features, value: int, view: int, may_repeat: bool) -> None:
    """Make a group of the features added since the last one."""
    made = features.made[0]
    first = features.groups[made.groups - 1].stop if made.groups else 0
    found = features.found[first : made.found]
    if len(found) == 0:
        return
    if may_repeat and len(found) > 1:
        made.found = first + _merge_repeats(scoring, features, found)
    group = features.groups[made.groups]
    group.value, group.view_id = value, view
    group.first, group.stop = first, made.found
    made.groups += 1


@inner
def _tokenise_field(events: Events, values: np.ndarray, features: Features) -> tuple[int, bool]:
    """The number of tokens in a field's strings, and whether any is more than a short name."""
    count, phrase = add_edge(features.tokens, 0), False
    for i in range(len(values)):
        value = values[i]
        if value.kind <= TEXT and count < len(features.tokens):
            start, stop = signed(value.start), signed(value.stop)
            count = add_edge(features.tokens, tokenise(events, features, start, stop, count))
            phrase |= not is_name(events.text, start, stop)
    return count, phrase and count > len(values) + 1


@inner
def _add_field(
    scoring: int, features: Features, events: Events, first_value: int, stop: int
) -> None:
    values = events.values[first_value:stop]
    rich = scoring == WEIGHTED  # textbook scoring reads each value one way only
    numbers = 0
    for i in range(len(values)):
        numbers += values[i].kind == NUMBER
    count, phrase = (
        (0, False) if numbers == len(values) else _tokenise_field(events, values, features)
    )
    phrase &= rich
    paired = features.tokens[: min(count, _PAIRED_TOKENS) if phrase else 0]
    for view in range(WORDS if numbers < len(values) else BINS, VIEWS if numbers else BINS):
        features.made[0].salt = combine(values[0].field_key, view)
        if view == WORDS:
            _add_words(features, features.tokens[:count], rich)
            _add_counts(features, events, values, rich)
        elif view == PAIRS:
            _add_pairs(features, paired)
        elif view == STEMS:
            _add_stems(features, events, paired)
        elif view == WHOLE:
            _add_wholes(features, events, values, rich, phrase)
        elif rich or view == GAUSSIAN:
            _add_numbers(features, values, view)
        may_repeat = view < BINS or (view == BINS and numbers > 1)
        _close_group(scoring, features, first_value, view, may_repeat)


@inner
def extract(scoring: int, features: Features, events: Events, row: int, enough: int) -> bool:
    """Fill `features` from `row` on, until there are `enough`. True if events are left over."""
    made, values = features.made[0], events.values
    made.first_row, made.groups, made.found = row, 0, 0
    while row < len(events.rows) and max(made.found, row - made.first_row) < enough:
        features.group_edges[row - made.first_row] = made.groups
        made.found_limit = made.found + MAX_FEATURES
        first, end = events.rows[row].first_value, events.rows[row].stop_value
        while first < end:
            stop = first + 1
            while stop < end and values[stop].field_key == values[first].field_key:
                stop += 1
            _add_field(scoring, features, events, first, stop)
            first = stop
        row += 1
    made.stop_row, features.group_edges[row - made.first_row] = row, made.groups
    return row < len(events.rows)


@Entry
def extract_ahead(scoring: int, features: Features, events: Events, row: int, enough: int) -> bool:
    return extract(scoring, features, events, row, enough)
