"""Hash indexes over arrays of records that have a `key`.

A bucket is one cache line: eight tags, which are halves of keys, and then their records' places.
All eight are compared at once, so a search rarely branches, and most misses never touch the
records. An index is always rebuilt from its records, and nothing learned depends on its size.
"""

import numpy as np
from numpy import uint32, uint64

from stream_nb.model import pages
from stream_nb.model.kernel.compiled import Entry, inner, signed
from stream_nb.model.kernel.intrinsics import AHEAD, LINE_BYTES, lowest_bit, prefetch, within
from stream_nb.model.kernel.layout import State

MISSING = -1
_SLOTS, _BUCKET = 8, 16  # and the items of the array that they take
_SLOTS_PER_RECORD = 2
BYTES_PER_RECORD = LINE_BYTES * _SLOTS_PER_RECORD // _SLOTS
_TAGS, _EMPTY = uint64(2**_SLOTS - 1), uint32(0)


def new_index(records: int) -> np.ndarray:
    """With room for so many, and a slot to spare. It starts where a cache line does."""
    size = _BUCKET * max(1, records * _SLOTS_PER_RECORD // _SLOTS)
    room = pages.zeros(size + _BUCKET, uint32)
    return room[-room.ctypes.data % LINE_BYTES // room.itemsize :][:size]


@inner
def home(index: np.ndarray, key: uint64) -> int:
    return signed((key >> uint64(32)) * uint64(len(index)) >> uint64(32)) & -_BUCKET


@inner
def _next(index: np.ndarray, bucket: int) -> int:
    return bucket + _BUCKET if bucket + _BUCKET < len(index) else 0


@inner
def _tag(key: uint64) -> uint32:
    return uint32(key | uint64(1))


@inner
def _slots_with(index: np.ndarray, bucket: int, tag: uint32) -> uint64:
    return within(index, bucket, tag, tag) & _TAGS


@inner
def _place(index: np.ndarray, bucket: int, slots: uint64) -> int:
    return signed(index[uint64(bucket + _SLOTS + lowest_bit(slots) % _SLOTS)])


@inner
def likely_place(index: np.ndarray, key: uint64) -> int:
    """As `find`, but without reading the record, so once in a billion times it is another's."""
    bucket = home(index, key)
    while not _slots_with(index, bucket, _tag(key)) | _slots_with(index, bucket, _EMPTY):
        bucket = _next(index, bucket)
    slots = _slots_with(index, bucket, _tag(key))
    return _place(index, bucket, slots) | -signed(slots == 0)  # MISSING, without a branch


@inner
def find(index: np.ndarray, records: np.ndarray, key: uint64) -> int:
    bucket = home(index, key)
    while True:
        slots = _slots_with(index, bucket, _tag(key))
        while slots:
            if records[uint64(_place(index, bucket, slots))].key == key:
                return _place(index, bucket, slots)
            slots &= slots - uint64(1)
        if _slots_with(index, bucket, _EMPTY):
            return MISSING
        bucket = _next(index, bucket)


@inner
def insert(index: np.ndarray, key: uint64, place: int) -> None:
    bucket = home(index, key)
    while not _slots_with(index, bucket, _EMPTY):
        bucket = _next(index, bucket)
    slot = bucket + lowest_bit(_slots_with(index, bucket, _EMPTY))
    index[uint64(slot)], index[uint64(slot + _SLOTS)] = _tag(key), place


@inner
def _fill(index: np.ndarray, records: np.ndarray) -> None:
    for place in range(len(records)):
        prefetch(index, home(index, records[min(place + 2 * AHEAD, len(records) - 1)].key))
        insert(index, records[place].key, place)


@Entry
def fill_indexes(state: State, with_features: bool) -> None:
    """Fill the empty index of fields, and that of features if asked."""
    _fill(state.field_index, state.fields[: state.head[0].fields])
    if with_features:
        _fill(state.feature_index, state.features[: state.head[0].features])
