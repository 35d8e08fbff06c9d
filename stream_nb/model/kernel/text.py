"""Normalising text and splitting it into tokens.

A wrongly guessed branch costs as much as a whole word's hashing, so the loops here avoid branches
that depend on the text: they write first, and then move on by 0 or 1.
"""

import functools
import re
import unicodedata

import numpy as np
from numpy import uint64

from stream_nb.model.kernel import spelling
from stream_nb.model.kernel.arithmetic import hash_span, low_bytes
from stream_nb.model.kernel.compiled import inner, signed
from stream_nb.model.kernel.intrinsics import LINE_BYTES, lowest_bit, read_eight, within
from stream_nb.model.kernel.layout import Events, Features, Record
from stream_nb.model.limits import MAX_TEXT_BYTES

_SPACE, _IN_WORD, _ALONE = range(3)
_ROLES = {"L": _IN_WORD, "M": _IN_WORD, "N": _IN_WORD, "Z": _SPACE, "Cc": _SPACE, "Cf": _SPACE}
_STEM_LETTERS = 5
_CODE_BYTES = 8  # a word this long with a digit in it is most likely an identifier
_LETTER_BITS = uint64(0x4040404040404040)  # in a word, only a digit's byte lacks bits 6 and 7
_BLOCK = LINE_BYTES - 4  # bytes; a character that starts in a block still has bits for its end
_NONE, _ONE = uint64(0), uint64(1)

# Scripts written without spaces, and Korean, whose words take many endings: each character is a
# token, and pairs of tokens stand in for words.
_UNSPACED = (
    (0x0E00, 0x109F),  # Thai, Lao, Tibetan, Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x9FFF),  # kana and Chinese characters
    (0xAC00, 0xD7FF),  # Hangul
    (0xF900, 0xFAFF),
)
# Soft hyphens, joiners, direction marks and variation selectors do not change a word.
_INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff]")


def normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()


@functools.cache
def letter_table() -> np.ndarray:
    """The part each code point plays. Those past the table's end stand alone."""
    table = np.full(0x1F000, _ALONE, np.uint8)
    categories = list(map(unicodedata.category, map(chr, range(len(table)))))
    roles = {name: _ROLES.get(name, _ROLES.get(name[0], _ALONE)) for name in set(categories)}
    table[:] = bytearray(map(roles.__getitem__, categories))
    for first, last in _UNSPACED:
        table[first : last + 1] = _ALONE
    return table


@inner
def _character_size(lead: int) -> int:
    return 1 + (lead >= 0x80) + (lead >= 0xE0) + (lead >= 0xF0)


@inner
def _wide_character(events: Events, at: int) -> tuple[int, int]:
    """The part that the character at `at` plays, which is not ASCII, and where it ends."""
    lead = signed(events.text[uint64(at)])
    size = _character_size(lead)
    code = lead & (0x7F >> size)
    for i in range(at + 1, at + size):
        code = code << 6 | events.text[uint64(i)] & 0x3F
    return (signed(events.letters[code]) if code < len(events.letters) else _ALONE), at + size


@inner
def _low_bits(count: int) -> uint64:
    return (_ONE << uint64(count)) - _ONE


@inner
def _read_block(events: Events, at: int, size: int) -> tuple[uint64, uint64, uint64, int]:
    """Bits for the bytes that are in a word, that are in any token, and that start a lone sign.

    The block grows to the end of its last character, and its size comes last.
    """
    text, block = events.text, _low_bits(size)
    in_word = (within(text, at, 0x61, 0x7A) | within(text, at, 0x30, 0x39)) & block  # a-z, 0-9
    in_token = within(text, at, 0x21, 0x7E) & block
    lone, leads = in_token & ~in_word, within(text, at, 0xC0, 0xFF) & block
    while leads:
        first = lowest_bit(leads)
        role, end = _wide_character(events, at + first)
        character, size = _low_bits(end - at) - _low_bits(first), max(size, end - at)
        in_word |= character * uint64(role == _IN_WORD)
        in_token |= character * uint64(role != _SPACE)
        lone |= uint64(role == _ALONE) << uint64(first)
        leads &= leads - _ONE
    return in_word, in_token, lone, size


@inner
def _find_bounds(events: Events, at: int, stop: int, bounds: np.ndarray) -> int:
    """Write where each token starts and stops, and return how many there are."""
    started = stopped = 0
    after_word = after_token = _NONE  # of the last byte of the block before
    while at < stop:
        in_word, in_token, lone, size = _read_block(events, at, min(stop - at, _BLOCK))
        starts = lone | in_word & ~(in_word << _ONE | after_word)
        stops = (in_token << _ONE | after_token) & (starts | ~in_token) & _low_bits(size)
        while starts | stops:
            bounds[0, uint64(started)] = at + lowest_bit(starts)
            bounds[1, uint64(stopped)] = at + lowest_bit(stops)
            started, stopped = started + (starts != 0), stopped + (stops != 0)
            starts, stops = starts & (starts - _ONE), stops & (stops - _ONE)
        after_word, after_token = in_word >> uint64(size - 1), in_token >> uint64(size - 1)
        at += size
    bounds[1, stopped] = stop
    return started


@inner
def is_name(text: np.ndarray, start: int, stop: int) -> bool:
    """Whether a span is ASCII with no space, and at most a line's `LINE_BYTES` long."""
    return lowest_bit(~within(text, start, 0x21, 0x7F)) >= stop - start


@inner
def _digits(text: np.ndarray, start: int, stop: int) -> tuple[bool, bool]:
    """Whether a token has a digit, and whether it has nothing else."""
    digits = others = uint64(0)
    while True:
        eight, within = read_eight(text, start), _LETTER_BITS & low_bytes(stop - start)
        not_digits = eight | eight >> uint64(1)
        digits |= ~not_digits & within
        others |= not_digits & within
        start += 8
        if start >= stop:
            return digits != 0, others == 0


@inner
def add_edge(tokens: np.ndarray, count: int) -> int:
    """Mark where a string starts or ends. It pairs with words but is not one."""
    token = tokens[count]
    token.word = token.shape = token.shape_piece = spelling.mark(spelling.EDGE, 0)
    token.piece = spelling.NO_PIECE
    return count + 1


@inner
def tokenise(events: Events, features: Features, start: int, stop: int, count: int) -> int:
    """Add a span's words, numbers and lone signs to `features.tokens`, and return the new count."""
    text = events.text
    found = _find_bounds(events, start, min(stop, start + MAX_TEXT_BYTES), features.bounds)
    for i in range(min(found, len(features.tokens) - 1 - count)):
        start, stop = signed(features.bounds[0, i]), signed(features.bounds[1, i])
        token, lead = features.tokens[uint64(count)], signed(text[uint64(start)])
        some, only = _digits(text, start, stop)
        token.word = token.shape = hash_span(text, start, stop)
        token.piece = token.shape_piece = spelling.span(start, stop)
        is_number = only & (lead >= 0x30) & (lead <= 0x39)  # a lone sign may look like a digit
        if is_number | (some & (stop - start >= _CODE_BYTES)):
            sign = spelling.DIGITS if only else spelling.CODE
            token.shape = token.shape_piece = spelling.mark(sign, stop - start)
        count += 1
    return count


@inner
def stem(text: np.ndarray, token: Record) -> tuple[int, int, bool]:
    """Where a token's stem starts and stops, and whether it has one."""
    start, stop = spelling.bounds(token.piece)
    stem_stop = start + _STEM_LETTERS * _character_size(signed(text[uint64(start)]))
    return start, stem_stop, (stem_stop <= stop) & (token.shape == token.word)
