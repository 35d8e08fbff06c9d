"""Keys are made to clash here, which hashes of real words all but never do."""

import numba
import numpy as np
import pytest

from stream_nb.model.kernel import index

RECORD = np.dtype([("key", "<u8")])


@numba.njit
def fill_and_find(table, records, asked):
    for place in range(len(records)):
        index.insert(table, records[place].key, place)
    return [index.find(table, records, key) for key in asked]


@pytest.mark.parametrize("count", [1, 3, 7, 8, 100])
@pytest.mark.parametrize(
    ("first", "step"),
    [(0, 2), (2**64 - 2**40, 2**32), (5, 2**56)],
    ids=["one bucket", "one tag, in the last bucket", "one tag"],
)
def test_every_key_is_found_and_no_other(count, first, step):
    keys = np.array([first + step * number for number in range(2 * count)], np.uint64)
    table = index.new_index(count)
    assert table.ctypes.data % 64 == 0
    found = fill_and_find(table, keys[:count].view(RECORD), keys)
    assert found == [*range(count), *[index.MISSING] * count]
