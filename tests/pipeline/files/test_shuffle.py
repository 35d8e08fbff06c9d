import tracemalloc

import numpy as np
import pytest

from stream_nb.pipeline.files.shuffle import shuffled

RECORDS = [b"%d\n" % number for number in range(5000)]


def shuffle(run_length, memory, seed=0):
    runs = (RECORDS[start : start + run_length] for start in range(0, len(RECORDS), run_length))
    return [int(r) for batch in shuffled(runs, np.random.default_rng(seed), memory) for r in batch]


@pytest.mark.parametrize("memory", [10**9, 50_000, 5000], ids=["in memory", "spilled", "twice"])
def test_a_seeded_permutation_whatever_the_runs(memory):
    order = shuffle(100, memory)
    assert sorted(order) == list(range(5000))
    assert abs(np.corrcoef(order, range(5000))[0, 1]) < 0.05
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.05
    assert order == shuffle(77, memory) != shuffle(100, memory, seed=1)


def test_memory_stays_far_below_the_input():
    runs = ([b"%999d\n" % n for n in range(100)] for _ in range(400))  # 40 MB
    tracemalloc.start()
    count = sum(map(len, shuffled(runs, np.random.default_rng(0), memory=2_000_000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 40_000
    assert peak < 12_000_000
