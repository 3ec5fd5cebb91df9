"""`trend`, for arrays and the containers that wrap them."""

from collections.abc import Hashable
from typing import Any

from .._input.containers import Container, is_lazy
from .._options import check_jobs, running
from .core import (
    Alternative,
    Autocorrelation,
    check_options,
    numeric_x,
    read_seasons,
    split_fields,
    trends_along,
)
from .labelled import in_container
from .lazy import lazy_trends


def trend(
    y: Any,
    x: Any = None,
    *,
    axis: int = 0,
    dim: Hashable = "time",
    per: Any = None,
    season: Any = None,
    autocorrelation: Autocorrelation = None,
    alternative: Alternative = "two-sided",
    confidence: float = 0.95,
    min_count: int = 3,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Find Sen's slope and the Mann-Kendall test, for one series or for millions.

    Missing values are dropped per series, and the others keep their x.

    Parameters
    ----------
    y : array_like, table, DataArray, Dataset or Dask array
        The values, with any number of dimensions. Durations count in seconds.
    x : array_like, optional
        Numbers, dates or durations, in any order: one for each step along the axis, or for each
        value of `y`. Or the name of a column or coordinate of `y`. By default the pandas
        index, the xarray coordinate, or else 0, 1, 2, ...
    axis : int, default=0
        The axis along which each series runs.
    dim : str, default="time"
        The same, for a DataArray or a Dataset.
    per : str or duration, optional
        The slope's unit of time, which an x of times requires: "year" (365.25 days, or the year
        of a cftime calendar), "decade", "month" (a twelfth of a year), "week", "day", "hour",
        "minute", "second", or a duration.
    season : int, "month", "quarter" or array_like, optional
        A period in rows, a calendar season, or a label per row. Only pairs within a season count,
        and values in one season of one cycle count as tied in time.
    autocorrelation : {"prewhiten", "hamed-rao", "hirsch-slack"}, optional
        How the test and the interval allow for serial correlation. "hirsch-slack" is the one for
        seasons, and takes the median of each season in each cycle.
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
    TrendResult, table or Dataset
        The fields ``slope``, ``intercept``, ``low_slope``, ``high_slope``, ``pvalue``, ``tau``
        (tau-b), ``s``, ``z`` and ``n``. A table gives a table with a row per column, and xarray
        gives a Dataset. The result is lazy if `y` is a Dask array. For times, the intercept is
        the value at 1970-01-01.

    See Also
    --------
    grouped_trend : A trend per group of a table.
    rolling_trend : A trend per window.

    Notes
    -----
    The slope and its interval are those of [1]_, and the test is that of [2]_ and [3]_. Seasons
    follow [4]_. "prewhiten" extends [5]_ to gaps and uneven steps, "hamed-rao" follows [6]_, and
    "hirsch-slack" follows [7]_.

    Without `autocorrelation` the test takes the values to be independent, and finds too many trends
    where each value resembles the last.

    References
    ----------
    .. [1] Sen, P. K. (1968). "Estimates of the regression coefficient based on Kendall's tau".
       *Journal of the American Statistical Association* 63, 1379-1389.
    .. [2] Mann, H. B. (1945). "Nonparametric tests against trend". *Econometrica* 13, 245-259.
    .. [3] Kendall, M. G. (1975). *Rank Correlation Methods*. Griffin, London.
    .. [4] Hirsch, R. M., Slack, J. R. and Smith, R. A. (1982). "Techniques of trend analysis for
       monthly water quality data". *Water Resources Research* 18, 107-121.
    .. [5] von Storch, H. (1995). "Misuses of statistical analysis in climate research". In
       *Analysis of Climate Variability*, 11-26. Springer.
    .. [6] Hamed, K. H. and Rao, A. R. (1998). "A modified Mann-Kendall trend test for
       autocorrelated data". *Journal of Hydrology* 204, 182-196.
    .. [7] Hirsch, R. M. and Slack, J. R. (1984). "A nonparametric trend test for seasonal data with
       serial dependence". *Water Resources Research* 20, 727-732.

    Examples
    --------
    >>> import numpy as np
    >>> from fastrobust import trend
    >>> days = np.arange("2024-03-01", "2024-03-09", dtype="datetime64[D]")
    >>> fit = trend([1, 2, np.nan, 4, 5, 60, 7, 8], days, per="week")
    >>> fit.slope, fit.n, round(fit.pvalue, 3)
    (7.0, 7, 0.011)
    """
    checked = check_options(alternative, confidence, min_count, autocorrelation, season)

    def find(series: Container) -> dict[str, Any]:
        axis = series.axis
        seasons, options = read_seasons(season, series.x, series.length, checked, series.labels)
        if is_lazy(series.values):
            jobs = check_jobs(n_jobs)
            rows = lazy_trends(series.values, series.x, axis, per, options, seasons, jobs)
        else:
            steps, options = numeric_x(series.x, per, options, series.x_name)
            with running(n_jobs, verbose, "trend", "series") as run:
                rows = series.apply(
                    lambda y, x: trends_along(y, x, axis, options, seasons, run), steps
                )
        return split_fields(rows[(slice(None),) * axis + (0,)])

    given = checked.as_given(per=per, season=season, confidence=confidence)
    return in_container(find, y, x, axis=axis, dim=dim, window_ends=None, options=given)
