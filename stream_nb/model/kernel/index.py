"""Open-addressed hash indexes over arrays of records that have a `key`.

A slot holds the key's low half above the record's place plus one, so most misses never touch the
records. An index is always rebuilt from its records, and nothing learned depends on its size.
"""

import numpy as np
from numpy import uint64

from stream_nb.model.kernel.compiled import AHEAD, Entry, inner, prefetch, signed
from stream_nb.model.kernel.layout import State

SLOTS_PER_RECORD = 2
MISSING = -1
_HALF, _LOW_HALF, _ONE = uint64(32), uint64(0xFFFFFFFF), uint64(1)


@inner
def home(index: np.ndarray, key: uint64) -> uint64:
    return (key >> _HALF) * uint64(len(index)) >> _HALF


@inner
def _next(index: np.ndarray, slot: uint64) -> uint64:
    return slot + _ONE if slot + _ONE < uint64(len(index)) else uint64(0)


@inner
def likely_place(index: np.ndarray, key: uint64) -> int:
    """As `find`, but without reading the record, so once in billions of times it is another's."""
    slot = home(index, key)
    while min(index[slot], index[slot] >> _HALF ^ key & _LOW_HALF):  # one branch for two tests
        slot = _next(index, slot)
    return signed(index[slot] & _LOW_HALF) - 1


@inner
def find(index: np.ndarray, records: np.ndarray, key: uint64) -> int:
    slot = home(index, key)
    while index[slot]:
        if index[slot] >> _HALF == key & _LOW_HALF:
            place = (index[slot] & _LOW_HALF) - _ONE
            if records[place].key == key:
                return signed(place)
        slot = _next(index, slot)
    return MISSING


@inner
def insert(index: np.ndarray, key: uint64, place: int) -> None:
    slot = home(index, key)
    while index[slot]:
        slot = _next(index, slot)
    index[slot] = key << _HALF | uint64(place + 1)


@inner
def _fill(index: np.ndarray, records: np.ndarray) -> None:
    for place in range(len(records)):
        prefetch(index, home(index, records[min(place + AHEAD, len(records) - 1)].key))
        insert(index, records[place].key, place)


@Entry
def fill_indexes(state: State, with_features: bool) -> None:
    """Fill the empty index of fields, and that of features if asked."""
    _fill(state.field_index, state.fields[: state.head[0].fields])
    if with_features:
        _fill(state.feature_index, state.features[: state.head[0].features])
