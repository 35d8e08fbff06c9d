"""Many lines of JSON that share a shape, written a column at a time."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from stream_nb.model.kernel.splicing import splice
from stream_nb.pipeline.batch import as_array

Column = np.ndarray | int  # a piece for each line, or one for all
NOTHING = 0

encode = msgspec.json.Encoder().encode
encode_lines = msgspec.json.Encoder().encode_lines


def digits(numbers: Sequence[int] | np.ndarray) -> np.ndarray:
    """A column of whole numbers, none below zero."""
    return ~as_array(numbers)


class JsonLines:
    r"""Every value is encoded by msgspec, and compiled code only puts the pieces in order.

    >>> lines = JsonLines()
    >>> lines.join(2, [b"[", lines.values(["a", None]), b",", digits([3, 4]), b"]"])
    b'["a",3]\n[null,4]\n'
    """

    def __init__(self) -> None:
        self._texts = [b"\n"]
        self._count = NOTHING + 1

    def text(self, text: bytes) -> int:
        """The same in every line. Like all JSON from msgspec, it must hold no newline."""
        return self._add(text + b"\n", 1)

    def choice(self, texts: Sequence[bytes], chosen: np.ndarray) -> np.ndarray:
        return self._add(b"\n".join([*texts, b""]), len(texts)) + chosen

    def values(self, values: Sequence[Any]) -> np.ndarray:
        return self._add(encode_lines(values), len(values)) + np.arange(len(values))

    def join(
        self, lines: int, columns: Sequence[Column | bytes], left_out: Sequence[int] = ()
    ) -> bytes:
        picks = np.empty((len(columns), lines), np.int64)
        for place, column in enumerate(columns):
            picks[place] = self.text(column) if isinstance(column, bytes) else column
        if left_out:
            picks[:, left_out] = NOTHING
        return splice(self._texts, self._count, picks)

    def _add(self, lines: bytes, count: int) -> int:
        self._texts.append(lines)
        self._count += count
        return self._count - count
