"""Between data frames and lists of events."""

from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from river.utils.dataframe import into_frame, to_native_frame, to_native_series


def frame_events(frame: Any, zeros_matter: bool) -> list[dict[Any, Any]]:
    """One event for each row. Unless `zeros_matter`, a sparse frame's zeros are left out."""
    table = into_frame(frame)
    names = table.columns
    if not names:
        return [{} for _ in range(len(table))]
    if table.implementation.is_pandas() and all(hasattr(t, "fill_value") for t in frame.dtypes):
        return _sparse_events(frame, zeros_matter)
    return [dict(zip(names, row, strict=True)) for row in table.iter_rows()]


def _sparse_events(frame: Any, zeros_matter: bool) -> list[dict[Any, Any]]:
    """The work follows the values stored, not the frame's size: a bag of words is mostly zeros."""
    import pandas

    events: list[dict[Any, Any]] = [{} for _ in range(len(frame))]
    for name, series in frame.items():
        column = series.array
        if pandas.isna(column.fill_value) or (column.fill_value == 0 and not zeros_matter):
            cells = zip(column.sp_index.indices.tolist(), column.sp_values.tolist(), strict=True)
        else:
            cells = zip(range(len(events)), column.to_dense().tolist(), strict=True)
        for row, value in cells:
            events[row][name] = value
    return events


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
