import random

import numpy as np
import pytest

from stream_nb.model.kernel.splicing import splice


@pytest.mark.parametrize("seed", range(20))
def test_any_pieces_and_numbers_are_joined(seed):
    rng = random.Random(seed)
    pieces = [rng.randbytes(rng.choice([0, 1, 16, 17, 70])).hex().encode() for _ in range(9)]
    numbers = [~number for number in (0, 9, 10, 99, 10**18, 2**63 - 1)]
    rows = [rng.choices([*range(9), *numbers], k=1 + seed % 4) for _ in range(50)]
    lines = (b"".join(pieces[pick] if pick >= 0 else b"%d" % ~pick for pick in row) for row in rows)
    spliced = splice([piece + b"\n" for piece in pieces], 9, np.array(rows).T.copy())
    assert spliced == b"".join(line + b"\n" for line in lines if line)


@pytest.mark.parametrize("count", [1, 2])
def test_a_missing_piece_is_an_error_and_never_read(count):
    with pytest.raises(ValueError, match="negative"):
        splice([b"a\n"], count, np.array([[1]]))
