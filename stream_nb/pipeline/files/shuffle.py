"""A uniform shuffle of more records than fit in memory.

Records are dealt at random into temporary files, and each file is then shuffled by itself
(the method of Rao and Sandelius).
"""

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np

MEMORY_BYTES = 32_000_000
_BUCKETS = 32
_RECORD_OVERHEAD = 50  # bytes that Python spends on each bytes object in a list
_BATCH_BYTES = 1 << 20


def shuffled(
    runs: Iterable[list[bytes]], rng: np.random.Generator, memory: int = MEMORY_BYTES
) -> Iterator[list[bytes]]:
    """The records of all `runs`, in batches. Each record is one line, with its newline."""
    runs = iter(runs)
    held: list[bytes] = []
    size = 0
    for run in runs:
        held += run
        size += sum(map(len, run)) + _RECORD_OVERHEAD * len(run)
        if size > memory and len(held) > 1:
            break
    else:
        order = rng.permutation(len(held))
        for part in np.array_split(order, size // _BATCH_BYTES + 1):
            yield [held[index] for index in part.tolist()]
        return

    with ExitStack() as stack:
        buckets = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(_BUCKETS)]
        for run in itertools.chain([held], runs):
            # One draw per record, so the result does not depend on how they were split into runs.
            draws = (rng.random(len(run)) * _BUCKETS).astype(int).tolist()
            for record, draw in zip(run, draws, strict=True):
                buckets[draw].write(record)
            held.clear()
        for bucket in buckets:
            bucket.seek(0)
            yield from shuffled(iter(partial(bucket.readlines, _BATCH_BYTES), []), rng, memory)
            bucket.close()
