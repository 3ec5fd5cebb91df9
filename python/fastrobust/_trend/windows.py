"""`rolling_trend`."""

import math
from numbers import Number
from typing import Any, Literal

import numpy as np

from ._arrays import Array, library_of, to_array, to_column, to_real
from ._batch import match_x
from ._options import check_count, running
from ._results import TREND_FIELDS
from ._times import to_times
from ._trend_core import check_options, numeric_x, split_fields, to_dataset, to_result


def rolling_trend(
    y: Any,
    x: Any = None,
    *,
    window: Any,
    per: Any = None,
    alternative: Literal["two-sided", "greater", "less"] = "two-sided",
    confidence: float = 0.95,
    min_count: int = 3,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Find Sen's slope and the Mann-Kendall test in the window that ends at each row.

    Parameters
    ----------
    y : array_like, pandas Series or DataFrame, or xarray DataArray
        The values. Windows run along the first axis, or along a DataArray's "time".
    x : array_like of shape (n,), optional
        Numbers, dates or durations. By default the pandas index, or else 0, 1, 2, ...
    window : int or duration
        So many rows as stored, ending with this one. Or a duration such as "30D": the rows in
        ``(x - window, x]``, in whatever order they are stored. Both are as in pandas.
    per, alternative, confidence, min_count, n_jobs, verbose
        As in `trend`. The first windows are short, and count once they have `min_count` values.

    Returns
    -------
    TrendResult, DataFrame or Dataset
        The fields of `trend`, each shaped as `y`. A Series gives a DataFrame with its index, and
        a DataFrame one whose columns are ``(field, column)``.

    Examples
    --------
    >>> from fastrobust import rolling_trend
    >>> rolling_trend([0, 1, 2, 3, 5, 7, 9], window=3).slope
    array([nan, nan, 1. , 1. , 1.5, 2. , 2. ])
    """
    options = check_options(alternative, confidence, min_count)
    library = library_of(y)
    if library == "xarray" and "time" in y.dims:
        y = y.transpose("time", ...)
    values = to_real(y, "y")
    if not values.ndim:
        raise ValueError("y must be a series of values, not a single one")
    index = getattr(y, "index", None) if library == "pandas" else None
    if x is None:
        x = y.indexes.get(y.dims[0]) if library == "xarray" else index

    x = None if x is None else to_array(x, "x")
    steps, options = numeric_x(x, per, options)
    steps = match_x(steps, np.empty(len(values), bool), 0)

    order = None
    if isinstance(window, Number) and not isinstance(window, np.timedelta64):
        length = min(check_count("window", window, 1), len(values))
        starts = np.maximum(np.arange(len(values)) + 1 - length, 0)
    else:
        order, starts = _duration_windows(x, window)
    if order is not None:
        values, steps = values[order], steps[order]
    # All series go end to end, so that one call finds every window.
    count = math.prod(values.shape[1:])
    starts = (starts + len(values) * np.arange(count)[:, None]).ravel()
    table = (to_column(np.moveaxis(values, 0, -1)), to_column(np.tile(steps, count)), None, starts)
    rows = np.empty((values.size, len(TREND_FIELDS)))
    with running(n_jobs, verbose, "rolling_trend", "windows") as run:
        options.run(table, rows, run)
    rows = np.moveaxis(rows.reshape(*values.shape[1:], len(values), len(TREND_FIELDS)), -2, 0)
    if order is not None:
        rows[order] = rows.copy()

    if library == "xarray":
        return to_dataset(rows, y, y.dims, per)
    if index is None:
        return to_result(rows, per)
    import pandas as pd

    if y.ndim == 1:
        return pd.DataFrame(split_fields(rows), index)
    fields = split_fields(rows).items()
    return pd.concat(
        {name: pd.DataFrame(field, index, y.columns) for name, field in fields}, axis=1
    )


def _duration_windows(x: Array | None, window: Any) -> tuple[Array | None, Array]:
    """Return the order that sorts the rows, if they need one, and each window's first row in it."""
    times = None if x is None else to_times(x, "x")
    if times is None:
        raise ValueError(f"window={window!r} needs an x of times; otherwise give a number of rows")
    missing, ticks = np.ma.getmaskarray(times.ticks), np.ma.getdata(times.ticks)
    # Unsigned ticks from the earliest time cannot overflow when the window is taken off.
    ticks = (ticks - ticks[~missing].min(initial=2**63 - 1)).astype(np.uint64)
    order = None
    if missing.any() or (ticks[1:] < ticks[:-1]).any():
        order = np.lexsort((ticks, missing))
        ticks = ticks[order][: len(ticks) - missing.sum()]
    reach = np.uint64(min(math.ceil(times.ticks_in(window, "window")) - 1, 2**64 - 1))
    # A row without a time is a window of its own, and an empty one.
    starts = np.arange(len(missing))
    starts[: len(ticks)] = np.searchsorted(ticks, ticks - np.minimum(ticks, reach))
    return order, starts
