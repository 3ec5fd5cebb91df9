"""`rolling_trend`, and the windows that it shares with `grouped_trend`."""

import math
from collections.abc import Hashable
from numbers import Number
from typing import Any

import numpy as np

from .._arguments import SeriesTable, WindowLayout, to_column
from .._batch import Floats, match_x
from .._input.arrays import Array, to_array
from .._input.containers import Container, to_values
from .._input.times import to_times
from .._options import check_count, running
from .core import WIDTH, Alternative, Autocorrelation, check_options, numeric_x, split_fields
from .labelled import in_container


def rolling_trend(
    y: Any,
    x: Any = None,
    *,
    window: Any,
    step: int | None = None,
    axis: int = 0,
    dim: Hashable = "time",
    per: Any = None,
    autocorrelation: Autocorrelation = None,
    alternative: Alternative = "two-sided",
    confidence: float = 0.95,
    min_count: int = 3,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Find Sen's slope and the Mann-Kendall test in the window that ends at each row.

    Parameters
    ----------
    y : array_like, table, DataArray or Dataset
        The values, with any number of dimensions.
    x : array_like of shape (n,), optional
        Numbers, dates or durations, as in `trend`.
    window : int or duration
        A number of rows as stored, ending with this one. Or a duration such as "30D": the rows in
        ``(x - window, x]``, in whatever order they are stored. Both are as in pandas.
    step : int, optional
        Only the windows that end at rows 0, `step`, 2 `step`, ..., as in pandas.
    axis, dim, per, autocorrelation, alternative, confidence, min_count, n_jobs, verbose
        As in `trend`. The first windows are short, and count once they have `min_count` values.

    Returns
    -------
    TrendResult, DataFrame or Dataset
        The fields of `trend`, each shaped as `y`. A Series gives a DataFrame with its index, and
        a DataFrame one whose columns are ``(field, column)``.

    See Also
    --------
    trend : The options, the fields and the references.

    Examples
    --------
    >>> from fastrobust import rolling_trend
    >>> rolling_trend([0, 1, 2, 3, 5, 7, 9], window=3).slope
    array([nan, nan, 1. , 1. , 1.5, 2. , 2. ])
    """
    checked = check_options(alternative, confidence, min_count, autocorrelation)
    window_ends = slice(None, None, check_step(step))

    def find(series: Container) -> dict[str, Any]:
        times = None if series.x is None else to_array(series.x, series.x_name)
        steps, options = numeric_x(times, per, checked, series.x_name)
        steps = match_x(steps, np.empty(series.length, bool), 0)
        order = np.arange(series.length) if is_count(window) else order_by(steps)
        starts = window_starts(window, times, order, np.zeros(series.length, np.int64))
        last_positions = np.argsort(order)[window_ends]

        def roll(y: Any, x: Array) -> Floats:
            # All series go end to end, so that one call finds every window.
            y = np.moveaxis(to_values(y, "y"), series.axis, -1)[..., order]
            offsets = series.length * np.arange(math.prod(y.shape[:-1]), dtype=np.int64)[:, None]
            layout = WindowLayout(
                starts=(offsets + starts[last_positions]).ravel(),
                ends=(offsets + last_positions + 1).ravel(),
            )
            rows = np.empty((len(layout.starts), WIDTH))
            with running(n_jobs, verbose, "rolling_trend", "windows") as run:
                x_column = to_column(np.tile(x[order], len(offsets)))
                options.run(SeriesTable(to_column(y), x_column, layout), rows, run)
            return np.moveaxis(
                rows.reshape(*y.shape[:-1], len(last_positions), WIDTH), -2, series.axis
            )

        return split_fields(series.apply(roll, steps))

    given = checked.as_given(per=per, confidence=confidence, window=window, step=step)
    return in_container(find, y, x, axis=axis, dim=dim, window_ends=window_ends, options=given)


def check_step(step: Any) -> int:
    """Return how many rows lie between the ends of two windows."""
    return 1 if step is None else check_count("step", step, 1)


def is_count(window: Any) -> bool:
    """Tell whether a window is a number of rows."""
    return isinstance(window, Number) and not isinstance(window, np.timedelta64)


def order_by(x: Array, *groups: Array) -> Array:
    """Return the rows by group and then by x, with a missing x last."""
    return np.lexsort((np.ma.filled(x, 0), np.ma.getmaskarray(x), *groups))


def window_starts(window: Any, x: Array | None, order: Array, group_starts: Array) -> Array:
    """Return, for each position in `order`, the position at which its window starts.

    `group_starts` has, for each position, the first position of its group. For a duration, `order`
    must come from `order_by`.
    """
    positions = np.arange(len(order), dtype=np.int64)
    if is_count(window):
        length = min(check_count("window", window, 1), len(order))
        return np.maximum(positions + 1 - length, group_starts)
    times = None if x is None else to_times(x, "x")
    if times is None:
        raise ValueError(f"window={window!r} needs an x of times; otherwise give a number of rows")
    missing = np.ma.getmaskarray(times.ticks)[order]
    ticks = np.ma.getdata(times.ticks)[order]
    # Unsigned ticks from the earliest time cannot overflow when the window is subtracted.
    ticks = (ticks - ticks[~missing].min(initial=2**63 - 1)).astype(np.uint64)
    # A window is open at its start, so its oldest row is less than a full duration old.
    max_age = np.uint64(min(math.ceil(times.ticks_in(window, "window")) - 1, 2**64 - 1))

    # Each row gets a key from its group and then the rank of its time. The keys ascend, so one
    # binary search finds the starts in all groups.
    distinct, ranks = np.unique(ticks, return_inverse=True)
    oldest_ranks = np.searchsorted(distinct, distinct - np.minimum(distinct, max_age))[ranks]
    group_keys = group_starts * (len(distinct) + 1)
    keys = group_keys + np.where(missing, len(distinct), ranks)
    starts = np.searchsorted(keys, group_keys + oldest_ranks)
    # A row without a time is a window of its own, which holds no complete point.
    return np.where(missing, positions, starts)
