"""`passing_bablok`."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _native
from .._arguments import AxisLayout, Run, SeriesTable, to_column
from .._input.arrays import Array, missing_in, to_real
from .._options import check_choice, check_jobs, check_level, normal_quantile
from .._results import PassingBablokResult


class Method(NamedTuple):
    """A variant of the line, with the quantiles that its intervals need."""

    kind: str
    quantile: float
    """At the caller's level of confidence."""
    quantile_95: float
    """At 95%, where the equivariant method measures its standard error."""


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

    Notes
    -----
    Vertical pairs count as infinite slopes, and identical points are left out. If one power of ten
    turns all values into integers below 2^53, the fit is made on those, so the rule for slopes of
    -1 does not depend on float rounding. float32 is read as up to six digits.

    "classical" is the rule of [1]_. A limit whose rank is out of range is infinite, and falling
    data is an error. Where x spans 0, the intercept's interval also takes in the uncertainty of the
    median residual, without which it would be far too narrow.

    "equivariant" [2]_ is the median absolute slope, with the sign of Kendall's tau. Its intervals
    are symmetric and come from standard errors, as in R's ``mcr``. The intercept's limits are close
    to those of ``mcr`` but not identical, and with many identical points so are the slope's. Below
    6 pairs they are infinite, and on few more their variance has a floor.

    In the cusum test, with ``l`` points above the line and ``L`` below, these score ``sqrt(L / l)``
    and ``-sqrt(l / L)``. The scores are summed in the order of the points along the line, and the
    largest absolute sum, over ``sqrt(l + L)``, is compared with Kolmogorov's distribution. Points
    at one place along the line enter together.

    References
    ----------
    .. [1] Passing, H. and Bablok, W. (1983). "A new biometrical procedure for testing the equality
       of measurements from two different analytical methods". *Journal of Clinical Chemistry and
       Clinical Biochemistry* 21, 709-720.
    .. [2] Raymaekers, J. and Dufey, F. (2022). "Equivariant Passing-Bablok regression in
       quasilinear time". arXiv:2202.08060.

    Examples
    --------
    >>> from fastrobust import passing_bablok
    >>> old = [0.8, 1.1, 1.4, 1.9, 2.3, 2.8, 3.4, 4.1]
    >>> new = [0.9, 1.1, 1.5, 2.0, 2.3, 3.0, 3.5, 4.2]
    >>> fit = passing_bablok(old, new)
    >>> fit.low_slope <= 1 <= fit.high_slope
    True
    """
    x, y = read_pairs(x, y)
    return fit_pairs(x, y, check_method(method, confidence, len(x)), Run(check_jobs(n_jobs)))


def read_pairs(x: Any, y: Any) -> tuple[Array, Array]:
    """Return the complete pairs."""
    x = to_real(x, "x")
    y = to_real(y, "y")
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(
            f"x and y must be 1-D and of one length; got shapes {x.shape} and {y.shape}"
        )
    missing = missing_in(x) | missing_in(y)
    if missing.any():
        x = np.ma.getdata(x)[~missing]
        y = np.ma.getdata(y)[~missing]
    if len(x) < 2:
        raise ValueError(f"x and y have {len(x)} complete pairs, and a line needs at least 2")
    return np.ma.getdata(x), np.ma.getdata(y)


def as_table(x: Array, y: Array) -> SeriesTable:
    """Return pairs as the core reads them."""
    layout = AxisLayout(outer=1, length=len(x), inner=1)
    return SeriesTable(y=to_column(y), x=to_column(x), layout=layout)


def check_method(method: str, confidence: float, pairs: int) -> Method:
    """Return the method with its quantiles: normal ones if it is classical, and else Student's."""
    from scipy.special import stdtrit

    check_choice("method", method, "classical", "equivariant")
    tails = 1 - check_level("confidence", confidence)
    if method == "classical":
        return Method(method, quantile=normal_quantile(tails), quantile_95=normal_quantile(0.05))
    df = max(pairs - 2, 1)
    return Method(
        method, quantile=-float(stdtrit(df, tails / 2)), quantile_95=-float(stdtrit(df, 0.025))
    )


def fit_pairs(x: Array, y: Array, method: Method, run: Run) -> PassingBablokResult:
    """Fit complete pairs."""
    from scipy.special import kolmogorov

    fit = _native.passing_bablok(as_table(x, y), method, run)
    return PassingBablokResult(
        slope=fit.slope,
        intercept=fit.intercept,
        low_slope=fit.low_slope,
        high_slope=fit.high_slope,
        low_intercept=fit.low_intercept,
        high_intercept=fit.high_intercept,
        linearity_pvalue=float(kolmogorov(fit.cusum)),
        n=len(x),
    )
