"""Dotted paths, kept in `Events.text` as chains of keys.

Each key is stored once, after a link to its parent's, so a long path over many values takes no
more room than it did in the event. A path is spelled out only for a new field or an explanation.
"""

import numpy as np

from stream_nb.model.kernel.arithmetic import append, copy
from stream_nb.model.kernel.compiled import inner, signed
from stream_nb.model.kernel.intrinsics import read_eight
from stream_nb.model.kernel.messagepack import Bytes

ROOT = -1
LINK_BYTES = 6  # the parent's place plus one, above two bytes of the key's size
DOT, _STAR, _QUESTION_MARK = b".*?"


@inner
def add_key(text: np.ndarray, at: int, parent: int, data: Bytes, start: int, stop: int) -> int:
    """Store a span of `data` as a key at `at`, and return where it ends."""
    link = (parent + 1) << 16 | stop - start
    for i in range(LINK_BYTES):
        text[np.uint64(at + i)] = link >> 8 * i
    return append(data, start, stop, text, at + LINK_BYTES)


@inner
def _link(text: np.ndarray, at: int) -> tuple[int, int]:
    link = signed(read_eight(text, at))
    return (link >> 16 & 0xFFFFFFFF) - 1, link & 0xFFFF


@inner
def key_span(text: np.ndarray, at: int) -> tuple[int, int]:
    return at + LINK_BYTES, at + LINK_BYTES + _link(text, at)[1]


@inner
def spell(text: np.ndarray, at: int, out: np.ndarray) -> None:
    """Fill `out` with the end of the path whose last key is at `at`."""
    left = len(out)
    while left:
        start, stop = key_span(text, at)
        size = min(left, stop - start)
        copy(text[stop - size : stop], out, left - size)
        left -= size
        if left:
            left -= 1
            out[left] = DOT
        at = _link(text, at)[0]


@inner
def matches(pattern: np.ndarray, path: np.ndarray) -> bool:
    """Whether a glob matches the path, or an object that holds it."""
    p = at = 0
    star = retry = -1
    while at < len(path):
        if p == len(pattern) and path[at] == DOT:
            return True
        if p < len(pattern) and pattern[p] == _STAR:
            star, retry = p, at
            p += 1
        elif p < len(pattern) and pattern[p] == path[at]:
            p += 1
            at += 1
        elif p < len(pattern) and pattern[p] == _QUESTION_MARK:
            p += 1
            at += 1
            while at < len(path) and path[at] >> 6 == 0b10:  # the rest of a UTF-8 character
                at += 1
        elif star >= 0:
            retry += 1
            p, at = star + 1, retry
        else:
            return False
    while p < len(pattern) and pattern[p] == _STAR:
        p += 1
    return p == len(pattern)
