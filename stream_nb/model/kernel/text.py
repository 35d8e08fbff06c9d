"""Splitting normalised text into tokens."""

import functools
import unicodedata

import numpy as np
from numpy import uint64

from stream_nb.model.kernel import spelling
from stream_nb.model.kernel.arithmetic import EMPTY_HASH, hash_byte, hash_bytes
from stream_nb.model.kernel.compiled import inner, signed
from stream_nb.model.kernel.layout import Events

_LETTER, _DIGIT, _INVISIBLE, _SPACE, _ALONE = range(5)  # the first three continue a word
_STEM_LETTERS = 5
_CODE_LETTERS = 8  # a word this long with a digit in it is most likely an identifier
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
_VARIATION_SELECTORS = slice(0xFE00, 0xFE10)
_ZERO_WIDTH_SPACE = 0x200B
_ROLES = {"L": _LETTER, "M": _LETTER, "N": _DIGIT, "Z": _SPACE, "Cc": _SPACE, "Cf": _INVISIBLE}


@functools.cache
def letter_table(ascii_only: bool) -> np.ndarray:
    """The part each code point plays. Those past the table's end stand alone."""
    categories = list(map(unicodedata.category, map(chr, range(0x80 if ascii_only else 0x1F000))))
    roles = {name: _ROLES.get(name, _ROLES.get(name[0], _ALONE)) for name in set(categories)}
    table = np.array(bytearray(map(roles.__getitem__, categories)), np.uint8)
    for first, last in _UNSPACED:
        table[first : last + 1] = _ALONE
    table[_VARIATION_SELECTORS] = _INVISIBLE
    table[_ZERO_WIDTH_SPACE : _ZERO_WIDTH_SPACE + 1] = _SPACE
    return table


@inner
def _character(events: Events, at: int, stop: int) -> tuple[int, int]:
    """The part that the UTF-8 character at `at` plays, and where it ends."""
    lead = signed(events.text[uint64(at)])
    if lead < 0x80:
        return signed(events.letters[uint64(lead)]), at + 1
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    end = min(at + size, stop)
    code = lead & (0x7F >> size)
    for i in range(at + 1, end):
        code = code << 6 | events.text[uint64(i)] & 0x3F
    return (signed(events.letters[code]) if code < len(events.letters) else _ALONE), end


@inner
def add_edge(tokens: np.ndarray, count: int) -> int:
    """Mark where a string starts or ends. It pairs with words but is not one."""
    token = tokens[count]
    token.shape = token.shape_piece = spelling.mark(spelling.EDGE, 0)
    token.piece, token.stem = spelling.NO_PIECE, NO_STEM
    return count + 1


@inner
def tokenise(events: Events, at: int, stop: int, tokens: np.ndarray, count: int) -> int:
    """Add the words, numbers and lone signs of a span to `tokens`, and return the new count."""
    while at < stop and count < len(tokens) - 1:
        start = at
        role, end = _character(events, at, stop)
        if _INVISIBLE <= role <= _SPACE:
            at = end
            continue
        word, stem, stem_stop = EMPTY_HASH, NO_STEM, start
        letters = digits = 0
        if role == _ALONE:
            word, at = hash_bytes(word, events.text[at:end]), end
        while role <= _INVISIBLE:
            if role != _INVISIBLE:
                word = hash_byte(word, events.text[uint64(at)])
                if end > at + 1:
                    word = hash_bytes(word, events.text[at + 1 : end])
                letters += 1
                digits += role
                stem = word if letters == _STEM_LETTERS else stem
                stem_stop = end if letters == _STEM_LETTERS else stem_stop
            at = end
            if at == stop:
                break
            role, end = _character(events, at, stop)

        token = tokens[uint64(count)]
        count += 1
        token.word = token.shape = word
        token.piece = token.shape_piece = spelling.span(start, at)
        token.stem, token.stem_piece = stem, spelling.span(start, stem_stop)
        if digits and (digits == letters or letters >= _CODE_LETTERS):
            sign = spelling.DIGITS if digits == letters else spelling.CODE
            token.shape = token.shape_piece = spelling.mark(sign, letters)
            token.stem = NO_STEM
        at = end if role == _SPACE else at  # saves a branch that the processor cannot foresee
    return count
