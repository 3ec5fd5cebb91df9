"""`trend`, for arrays and the containers that wrap them."""

from collections.abc import Hashable
from typing import Any, Literal

import numpy as np

from ._arrays import Array, has_large_integers, library_of, to_real
from ._batch import Floats, check_axis
from ._options import Run, check_jobs, running
from ._results import TREND_FIELDS
from ._trend_core import (
    TrendOptions,
    check_options,
    numeric_x,
    season_labels,
    split_fields,
    to_dataset,
    to_result,
    trends_along,
)
from ._trend_lazy import lazy_trends


def trend(
    y: Any,
    x: Any = None,
    *,
    axis: int = 0,
    dim: Hashable = "time",
    per: Any = None,
    season: Any = None,
    autocorrelation: Literal["hamed-rao", "prewhiten"] | None = None,
    alternative: Literal["two-sided", "greater", "less"] = "two-sided",
    confidence: float = 0.95,
    min_count: int = 3,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Find Sen's slope and the Mann-Kendall test, for one series or for millions.

    Missing values are dropped per series, and the others keep their x.

    Parameters
    ----------
    y : array_like, pandas Series or DataFrame, xarray DataArray, or Dask array
        The values, with any number of dimensions.
    x : array_like, optional
        Numbers, dates or durations, in any order: one for each place along the axis, or for each
        value of `y`. Or the name of a column or coordinate of `y`. By default the pandas
        index, the xarray coordinate, or else 0, 1, 2, ...
    axis : int, default=0
        The axis along which each series runs.
    dim : str, default="time"
        The same, for a DataArray.
    per : str or duration, optional
        The slope's unit of time, which an x of times requires: "year" (365.25 days, or the year
        of a cftime calendar), "decade", "month" (a twelfth of a year), "week", "day", "hour",
        "minute", "second", or a duration.
    season : int, "month" or array_like, optional
        A period in rows, the calendar month, or a label per row. Only pairs within a season count.
    autocorrelation : {"hamed-rao", "prewhiten"}, optional
        How the test and the interval allow for serial correlation. It never changes the slope.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        The trend that the p-value tests for.
    confidence : float, default=0.95
        The level of the slope's two-sided interval.
    min_count : int, default=3
        A series with fewer values gives NaN and its ``n``.
    n_jobs : int, optional
        The number of threads; by default all that the process may use, or one per Dask chunk.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    TrendResult, DataFrame or Dataset
        The fields ``slope``, ``intercept``, ``low_slope``, ``high_slope``, ``pvalue``, ``tau``
        (tau-b), ``s``, ``z`` and ``n``. A DataFrame gives a DataFrame with a row per column, and
        a DataArray a Dataset. The result is lazy if `y` is. For times, the intercept is the value
        at 1970-01-01.

    See Also
    --------
    grouped_trend : A trend per group of a table.
    rolling_trend : A trend per window.

    Examples
    --------
    >>> import numpy as np
    >>> from fastrobust import trend
    >>> days = np.arange("2024-03-01", "2024-03-09", dtype="datetime64[D]")
    >>> fit = trend([1, 2, np.nan, 4, 5, 60, 7, 8], days, per="week")
    >>> fit.slope, fit.n, round(fit.pvalue, 3)
    (7.0, 7, 0.016)
    """
    options = check_options(alternative, confidence, min_count, autocorrelation, season)
    library, labelled, x_name = library_of(y), y, "x"
    if (axis != 0) if library == "xarray" else (dim != "time"):
        raise ValueError(
            "a DataArray takes dim, and all other input takes axis; pass the other one"
        )
    if library == "xarray":
        y, x, axis = _unwrap_data_array(labelled, x, dim)
        if isinstance(season, str) and season != "month" and season in labelled.coords:
            season = labelled[season]
    elif library == "pandas" and hasattr(y, "index"):
        axis = check_axis(axis, y.ndim)
        if isinstance(x, str) and y.ndim == 2 and axis == 0 and x in y.columns:
            y, x, x_name = y.drop(columns=x), y[x], f"column {x!r}"
        elif x is None:
            x, x_name = y.axes[axis], "the index, which stands in for x,"
    is_frame = library == "pandas" and y.ndim == 2
    is_lazy = library_of(y) == "dask" and hasattr(y, "chunks")
    if not (is_frame or is_lazy):
        y = to_real(y, "y")
    if not y.ndim:
        raise ValueError("y must be a series of values, not a single one")
    axis = check_axis(axis, y.ndim)
    seasons = season_labels(season, x, y.shape[axis])

    if is_lazy:
        rows = lazy_trends(y, x, axis, per, options, seasons, check_jobs(n_jobs))
    else:
        x, options = numeric_x(x, per, options, x_name)
        with running(n_jobs, verbose, "trend", "series") as run:
            rows = (_trends_of_frame if is_frame else trends_along)(
                y, x, axis, options, seasons, run
            )

    if is_frame:
        import pandas as pd

        return pd.DataFrame(split_fields(rows), index=y.axes[1 - axis])
    if library == "xarray":
        return to_dataset(rows, labelled, [other for other in labelled.dims if other != dim], per)
    return to_result(rows, per)


def _trends_of_frame(
    frame: Any, x: Array | None, axis: int, options: TrendOptions, seasons: Array | None, run: Run
) -> Floats:
    if all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in set(frame.dtypes)):
        return trends_along(frame.to_numpy(), x, axis, options, seasons, run)

    columns = [
        to_real(column, f"column {name!r} of y", "make it the index, or pass it as x")
        for name, column in frame.items()
    ]
    if axis == 1:
        return trends_along(np.ma.stack(columns, axis=1), x, axis, options, seasons, run)
    # Large integers would be rounded if they were stacked with other types.
    kinds = [
        column.dtype.str if has_large_integers(np.ma.filled(column, 0)) else ""
        for column in columns
    ]
    rows = np.empty((len(columns), len(TREND_FIELDS)))
    for kind in set(kinds):
        alike = [index for index, own in enumerate(kinds) if own == kind]
        own_x = x[:, alike] if x is not None and x.shape == frame.shape else x
        stacked = np.ma.stack([columns[index] for index in alike], axis=1)
        rows[alike] = trends_along(stacked, own_x, axis, options, seasons, run)
    return rows


def _unwrap_data_array(array: Any, x: Any, dim: Hashable) -> tuple[Any, Any, int]:
    if hasattr(array, "data_vars"):
        raise TypeError(f"y is a Dataset; pass one of its variables, {list(array.data_vars)}")
    if dim not in array.dims:
        raise ValueError(f"dim={dim!r} is not a dimension of y; choose one of {array.dims}")
    if x is None and dim in array.indexes:
        x = array.indexes[dim]
    elif isinstance(x, str) and x in array.coords:
        x = array[x]
    if hasattr(x, "dims"):
        if dim not in x.dims or not set(x.dims) <= set(array.dims):
            raise ValueError(f"x has dimensions {x.dims}; it needs {dim!r}, and none that y lacks")
        for name, index in getattr(x, "indexes", {}).items():
            if name in array.indexes and not index.equals(array.indexes[name]):
                raise ValueError(f"x and y differ in their {name!r} coordinate; align them first")
        x = x.data if x.ndim == 1 else x.variable.set_dims(array.sizes).data
    return array.data, x, array.get_axis_num(dim)
