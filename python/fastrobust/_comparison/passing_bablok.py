"""`passing_bablok`."""

from typing import Any, Literal

import numpy as np

from .. import _native
from .._input.arrays import Array, missing_in, to_column, to_real
from .._options import check_choice, check_jobs, check_level, normal_quantile
from .._results import PassingBablokResult


def passing_bablok(
    x: Any,
    y: Any,
    *,
    method: Literal["classical", "equivariant"] = "classical",
    confidence: float = 0.95,
    n_jobs: int | None = None,
) -> PassingBablokResult:
    """Compare two methods of measurement by Passing-Bablok regression, in O(n log n) time.

    Both x and y may have errors. The methods agree if the slope's interval holds 1 and the
    intercept's holds 0. Decimal data is fitted as the integers that it stands for, so that float
    rounding cannot move a limit off 1. After converting units, round to the digits that count.

    Parameters
    ----------
    x, y : array_like of shape (n,)
        The results of the reference method and of the new one. Incomplete pairs are dropped.
    method : {"classical", "equivariant"}, default="classical"
        The shifted median of 1983, which assumes a slope near 1, or the median absolute slope,
        which suits any units and falling data too.
    confidence : float, default=0.95
        The level of both intervals. A limit that too few points leave open is infinite.
    n_jobs : int, optional
        The number of threads; by default all that the process may use.

    Returns
    -------
    PassingBablokResult
        A named tuple of ``slope``, ``intercept``, ``low_slope``, ``high_slope``,
        ``low_intercept``, ``high_intercept``, ``linearity_pvalue`` (the cusum test; a small
        value speaks against a straight line) and ``n``.

    See Also
    --------
    compare_methods : Bootstrap intervals, which also hold where the error is a percentage.

    Examples
    --------
    >>> from fastrobust import passing_bablok
    >>> old = [0.8, 1.1, 1.4, 1.9, 2.3, 2.8, 3.4, 4.1]
    >>> new = [0.9, 1.1, 1.5, 2.0, 2.3, 3.0, 3.5, 4.2]
    >>> fit = passing_bablok(old, new)
    >>> fit.low_slope <= 1 <= fit.high_slope
    True
    """
    return fit_pairs(*read_pairs(x, y), method, confidence, n_jobs)


def read_pairs(x: Any, y: Any) -> tuple[Array, Array]:
    """Return the complete pairs."""
    x, y = to_real(x, "x"), to_real(y, "y")
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(
            f"x and y must be 1-D and of one length; got shapes {x.shape} and {y.shape}"
        )
    missing = missing_in(x) | missing_in(y)
    if missing.any():
        x, y = np.ma.getdata(x)[~missing], np.ma.getdata(y)[~missing]
    if len(x) < 2:
        raise ValueError(f"x and y have {len(x)} complete pairs, and a line needs at least 2")
    return np.ma.getdata(x), np.ma.getdata(y)


def as_table(x: Array, y: Array) -> Any:
    """Return pairs as the core reads them."""
    return to_column(y), to_column(x), None, (1, len(x), 1)


def fit_pairs(
    x: Array, y: Array, method: str, confidence: float, n_jobs: int | None
) -> PassingBablokResult:
    """Fit complete pairs."""
    from scipy.special import kolmogorov, stdtrit

    check_choice("method", method, "classical", "equivariant")
    tails, n = 1 - check_level("confidence", confidence), len(x)
    if method == "classical":
        quantile, quantile_95 = normal_quantile(tails), None
    else:
        quantile, quantile_95 = (-float(stdtrit(max(n - 2, 1), p / 2)) for p in (tails, 0.05))
    slope, intercept, cusum = _native.passing_bablok(
        as_table(x, y), quantile, quantile_95, (check_jobs(n_jobs), None)
    )
    return PassingBablokResult(
        slope[0],
        intercept[0],
        slope[1],
        slope[2],
        intercept[1],
        intercept[2],
        float(kolmogorov(cusum)),
        n,
    )
