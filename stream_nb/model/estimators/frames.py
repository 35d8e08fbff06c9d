"""Between data frames and lists of events."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from river.utils.dataframe import into_frame, to_native_frame, to_native_series


def frame_events(frame: Any, zeros_matter: bool) -> list[dict[Any, Any]]:
    """One event for each row. Unless `zeros_matter`, a sparse frame gives only what it stores."""
    if hasattr(frame, "sparse") and len(frame.columns):
        if zeros_matter:
            return frame_events(frame.sparse.to_dense(), zeros_matter)
        matrix = frame.sparse.to_coo().tocsr()
        names, counts = frame.columns[matrix.indices].tolist(), matrix.data.tolist()
        spans = pairwise(matrix.indptr.tolist())
        return [dict(zip(names[a:b], counts[a:b], strict=True)) for a, b in spans]
    table = into_frame(frame)
    if not table.columns:
        return [{} for _ in range(len(table))]
    names = table.columns
    return [dict(zip(names, row, strict=True)) for row in table.iter_rows()]


def series_items(series: Any) -> list[Any]:
    """The items of a series or any other sequence, with None for what is missing."""
    column = nw.from_native(series, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series):
        return series.tolist() if isinstance(series, np.ndarray) else list(series)
    pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return [None if missing else item for item, missing in pairs]


def frame_like(frame: Any, values: np.ndarray, labels: Sequence[Hashable]) -> Any:
    """A frame of the same library and index as `frame`, with a column for each class."""
    return to_native_frame(values, like=into_frame(frame), columns=labels)


def series_like(frame: Any, items: list[Any]) -> Any:
    return to_native_series(items, name=None, like=into_frame(frame))
