"""`compare_methods`."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _native
from .._arguments import Run
from .._input.arrays import Array, to_floats
from .._options import check_count, check_jobs, seed_from
from .passing_bablok import Method, as_table, check_method, fit_pairs, read_pairs

_AGREEMENT_DEVIATIONS = 1.96
"""Bland and Altman (1986) put their limits this many standard deviations from the mean."""

_COUNT_TOLERANCE = 1e-9
"""Keeps a count that should be whole, such as 2 / (1 - 0.95), from being rounded the wrong way."""


class Resampling(NamedTuple):
    """The options of the bootstrap, as the core takes them."""

    method: Method
    slope: float
    seed: int


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison:
    """The result of `compare_methods`. It prints as a report.

    Attributes
    ----------
    slope, intercept, linearity_pvalue, n
        As from `passing_bablok`.
    low_slope, high_slope, low_intercept, high_intercept : float
        Percentile bootstrap limits.
    levels, bias, low_bias, high_bias : ndarray
        The decision levels, and at each the line minus x, with its limits.
    mean_difference, low_agreement, high_agreement : float
        The mean of y - x, and 1.96 standard deviations to either side (Bland and Altman 1986).
    confidence : float
        The level of the limits.
    lines : ndarray of shape (resamples, 2)
        The slope and the intercept of each resample.

    Examples
    --------
    >>> from fastrobust import compare_methods
    >>> compare_methods([1, 2, 3, 4, 5, 6], [2, 3, 4, 5, 6, 7], levels=[3]).bias
    array([1.])
    """

    slope: float
    intercept: float
    low_slope: float
    high_slope: float
    low_intercept: float
    high_intercept: float
    linearity_pvalue: float
    n: int
    levels: Array
    bias: Array
    low_bias: Array
    high_bias: Array
    mean_difference: float
    low_agreement: float
    high_agreement: float
    confidence: float
    lines: Array

    __module__ = "fastrobust"

    def __repr__(self) -> str:
        names = (f"bias at {level:g}" for level in self.levels)
        rows = [
            ("slope", self.slope, self.low_slope, self.high_slope),
            ("intercept", self.intercept, self.low_intercept, self.high_intercept),
            *zip(names, self.bias, self.low_bias, self.high_bias, strict=True),
        ]
        return "\n".join(
            [
                f"Passing-Bablok, {self.n:,} pairs, {100 * self.confidence:g}% bootstrap intervals",
                *(
                    f"{name:16}{value:10.4g}  ({low:.4g} to {high:.4g})"
                    for name, value, low, high in rows
                ),
                f"{'mean difference':16}{self.mean_difference:10.4g}  (limits of agreement "
                f"{self.low_agreement:.4g} to {self.high_agreement:.4g})",
                f"{'linearity p':16}{self.linearity_pvalue:10.2g}",
            ]
        )


def compare_methods(
    x: Any,
    y: Any,
    *,
    levels: Any = (),
    method: Literal["classical", "equivariant"] = "classical",
    confidence: float = 0.95,
    resamples: int = 1999,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> MethodComparison:
    """Compare two methods of measurement, as a laboratory reports it (CLSI EP09).

    The line is Passing and Bablok's. Its intervals come from resampling the pairs, so they also
    hold where the error is a percentage and where concentrations are skewed.

    Parameters
    ----------
    x, y : array_like of shape (n,)
        The results of the reference method and of the new one. Incomplete pairs are dropped.
    levels : array_like, optional
        The values of x at which to report the bias, such as medical decision levels.
    method : {"classical", "equivariant"}, default="classical"
        As in `passing_bablok`.
    confidence : float, default=0.95
        The level of the intervals.
    resamples : int, default=1999
        The number of bootstrap samples.
    random_state : int, RandomState, Generator or None, default=0
        Chooses them. The order of the pairs does not matter.
    n_jobs : int, optional
        The number of threads; by default all that the process may use. The result is the same.

    Returns
    -------
    MethodComparison
        The line, the bias at each level, and the limits of agreement.

    See Also
    --------
    passing_bablok : The same line with analytical limits, in far less time on large data.

    Notes
    -----
    The report is that of [1]_: the line of [2]_, with percentile limits from the bootstrap [3]_,
    and the limits of agreement of [4]_. Those last come from the mean and the standard deviation of
    the differences, so unlike the line they are not robust.

    References
    ----------
    .. [1] CLSI (2018). *EP09c: Measurement Procedure Comparison and Bias Estimation Using Patient
       Samples*. Clinical and Laboratory Standards Institute.
    .. [2] Passing, H. and Bablok, W. (1983). "A new biometrical procedure for testing the equality
       of measurements from two different analytical methods". *Journal of Clinical Chemistry and
       Clinical Biochemistry* 21, 709-720.
    .. [3] Efron, B. (1979). "Bootstrap methods: another look at the jackknife". *The Annals of
       Statistics* 7, 1-26.
    .. [4] Bland, J. M. and Altman, D. G. (1986). "Statistical methods for assessing agreement
       between two methods of clinical measurement". *The Lancet* 327, 307-310.

    Examples
    --------
    >>> from fastrobust import compare_methods
    >>> old = [0.8, 1.1, 1.4, 1.9, 2.3, 2.8, 3.4, 4.1, 4.7, 5.5]
    >>> new = [0.9, 1.1, 1.5, 2.0, 2.3, 3.0, 3.5, 4.2, 4.7, 5.7]
    >>> compare_methods(old, new, levels=[1.2, 4]).bias.round(2)
    array([0.1, 0.1])
    """
    x, y = read_pairs(x, y)
    variant = check_method(method, confidence, len(x))
    run = Run(check_jobs(n_jobs))
    fit = fit_pairs(x, y, variant, run)
    levels = _check_levels(levels)
    # With fewer resamples, no resample would lie in the tails that the limits cut off.
    min_resamples = math.ceil(2 / (1 - confidence) - 1 - _COUNT_TOLERANCE)
    resamples = check_count("resamples", resamples, min_resamples)

    table = as_table(x, y)
    resampling = Resampling(method=variant, slope=fit.slope, seed=seed_from(random_state))
    lines = np.empty((resamples, 2))
    _native.resample_passing_bablok(table, lines, resampling, run)
    slopes, intercepts = lines.T
    low_slope, high_slope = _percentile_limits(slopes, confidence)
    low_intercept, high_intercept = _percentile_limits(intercepts, confidence)
    # The bias is itself a line: the fitted one minus y = x.
    bias_lines = np.column_stack([slopes - 1, intercepts])
    low_bias, high_bias = line_limits(bias_lines, levels, confidence)

    differences = np.empty(len(x))
    _native.pair_differences(table, differences, run)
    mean_difference = float(differences.mean())
    half_width = _AGREEMENT_DEVIATIONS * float(differences.std(ddof=1))
    return MethodComparison(
        slope=fit.slope,
        intercept=fit.intercept,
        low_slope=float(low_slope),
        high_slope=float(high_slope),
        low_intercept=float(low_intercept),
        high_intercept=float(high_intercept),
        linearity_pvalue=fit.linearity_pvalue,
        n=fit.n,
        levels=levels,
        bias=fit.intercept + (fit.slope - 1) * levels,
        low_bias=low_bias,
        high_bias=high_bias,
        mean_difference=mean_difference,
        low_agreement=mean_difference - half_width,
        high_agreement=mean_difference + half_width,
        confidence=confidence,
        lines=lines,
    )


def _check_levels(levels: Any) -> Array:
    floats = np.atleast_1d(to_floats(levels, "levels"))
    if floats.ndim != 1 or not np.isfinite(floats).all():
        raise ValueError(f"levels must be a list of finite numbers; got {levels!r:.60}")
    return floats


def line_limits(lines: Array, x: Array, confidence: float) -> tuple[Array, Array]:
    """Return the limits at each x of resampled lines, which are rows of slope and intercept."""
    slopes = lines[:, :1]
    intercepts = lines[:, 1:]
    with np.errstate(invalid="ignore"):
        return _percentile_limits(intercepts + slopes * x, confidence)


def _percentile_limits(resampled: Array, confidence: float) -> tuple[Array, Array]:
    """Return the limits along the first axis. A NaN counts as lying beyond both of them."""
    rank = int((len(resampled) + 1) * (1 - confidence) / 2 + _COUNT_TOLERANCE)
    is_nan = np.isnan(resampled)
    low = np.sort(np.where(is_nan, -np.inf, resampled), axis=0)[rank - 1]
    high = np.sort(np.where(is_nan, np.inf, resampled), axis=0)[-rank]
    return low, high
