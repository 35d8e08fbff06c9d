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
from stream_nb.model.kernel.compiled import inner, read_eight, signed
from stream_nb.model.kernel.layout import Events, Features
from stream_nb.model.limits import MAX_TEXT_BYTES

_SPACE, _IN_WORD, _ALONE = range(3)
_ROLES = {"L": _IN_WORD, "M": _IN_WORD, "N": _IN_WORD, "Z": _SPACE, "Cc": _SPACE, "Cf": _SPACE}
_STEM_LETTERS = 5
_CODE_BYTES = 8  # a word this long with a digit in it is most likely an identifier
_LETTER_BITS = uint64(0x4040404040404040)  # in a word, only a digit's byte lacks bits 6 and 7
NO_STEM = uint64(0)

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
def letter_table(ascii_only: bool) -> np.ndarray:
    """The part each code point plays. Those past the table's end stand alone."""
    table = np.full(0x80 if ascii_only else 0x1F000, _ALONE, np.uint8)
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
def _character(events: Events, at: int) -> tuple[int, int]:
    """The part that the UTF-8 character at `at` plays, and where it ends."""
    lead = signed(events.text[uint64(at)])
    if lead < 0x80:
        return signed(events.letters[uint64(lead)]), at + 1
    size = _character_size(lead)
    code = lead & (0x7F >> size)
    for i in range(at + 1, at + size):
        code = code << 6 | events.text[uint64(i)] & 0x3F
    return (signed(events.letters[code]) if code < len(events.letters) else _ALONE), at + size


@inner
def _find_bounds(events: Events, at: int, stop: int, bounds: np.ndarray) -> int:
    """Write where each token starts and stops, and return how many there are."""
    count, previous = 0, _SPACE
    while at < stop:
        role, end = _character(events, at)
        apart = role & previous != _IN_WORD
        bounds[uint64(count)] = bounds[uint64(count + 1)] = at
        count += apart * ((previous != _SPACE) + (role != _SPACE))
        at, previous = end, role
    bounds[count] = stop
    return (count + 1) // 2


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
    token.piece, token.stem = spelling.NO_PIECE, NO_STEM
    return count + 1


@inner
def tokenise(
    events: Events, features: Features, start: int, stop: int, count: int, stems: int
) -> int:
    """Add a span's words, numbers and lone signs to `features.tokens`, and return the new count.

    Only the first `stems` tokens get a stem.
    """
    text = events.text
    found = _find_bounds(events, start, min(stop, start + MAX_TEXT_BYTES), features.bounds)
    for i in range(min(found, len(features.tokens) - 1 - count)):
        start, stop = signed(features.bounds[2 * i]), signed(features.bounds[2 * i + 1])
        token, lead = features.tokens[uint64(count)], signed(text[uint64(start)])
        token.word = token.shape = hash_span(text, start, stop)
        token.piece = token.shape_piece = spelling.span(start, stop)
        if count < stems:
            stem_stop = start + _STEM_LETTERS * _character_size(lead)
            token.stem = hash_span(text, start, min(stem_stop, stop)) * uint64(stem_stop <= stop)
            token.stem_piece = spelling.span(start, stem_stop)
        some, only = _digits(text, start, stop)
        is_number = only & (lead >= 0x30) & (lead <= 0x39)  # a lone sign may look like a digit
        if is_number | (some & (stop - start >= _CODE_BYTES)):
            sign = spelling.DIGITS if only else spelling.CODE
            token.shape = token.shape_piece = spelling.mark(sign, stop - start)
            token.stem = NO_STEM
        count += 1
    return count
