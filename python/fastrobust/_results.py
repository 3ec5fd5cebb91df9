"""What the functions return."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

import numpy as np


class TheilslopesResult(NamedTuple):
    """The result of `theilslopes`: floats for one series, else arrays.

    Attributes
    ----------
    slope : float or ndarray
        The median of the slopes between pairs of points.
    intercept : float or ndarray
        The value of the line at x = 0.
    low_slope, high_slope : float or ndarray
        Sen's interval for the slope.

    Examples
    --------
    >>> from fastrobust import theilslopes
    >>> slope, intercept, low_slope, high_slope = theilslopes([1, 3, 2, 5, 4])
    """

    slope: Any
    intercept: Any
    low_slope: Any
    high_slope: Any


class SiegelslopesResult(NamedTuple):
    """The result of `siegelslopes`: floats for one series, else arrays.

    Attributes
    ----------
    slope : float or ndarray
        The repeated median of the slopes between pairs of points.
    intercept : float or ndarray
        The value of the line at x = 0.

    Examples
    --------
    >>> from fastrobust import siegelslopes
    >>> slope, intercept = siegelslopes([1, 3, 2, 5, 4])
    """

    slope: Any
    intercept: Any


class PassingBablokResult(NamedTuple):
    """The result of `passing_bablok`.

    Attributes
    ----------
    slope, intercept : float
        The line.
    low_slope, high_slope, low_intercept, high_intercept : float
        Their intervals. A limit that too few points leave open is infinite.
    linearity_pvalue : float
        The cusum test. A small value speaks against a straight line.
    n : int
        The number of complete pairs.

    Examples
    --------
    >>> from fastrobust import passing_bablok
    >>> passing_bablok([1, 2, 3, 4], [2, 4, 6, 8]).slope
    2.0
    """

    slope: float
    intercept: float
    low_slope: float
    high_slope: float
    low_intercept: float
    high_intercept: float
    linearity_pvalue: float
    n: int


@dataclass(frozen=True)
class TrendResult:
    """The result of `trend` and `rolling_trend`: numbers for one series, else arrays.

    Attributes
    ----------
    slope : float or ndarray
        The median of the slopes between pairs of values, per unit of x or per `per`.
    intercept : float or ndarray
        The median of ``y - slope * x``. For times, that is the value at 1970-01-01.
    low_slope, high_slope : float or ndarray
        Sen's two-sided interval at `confidence`. It is infinite where there are too few values.
    pvalue : float or ndarray
        The Mann-Kendall test. It is exact up to 10 values without ties, seasons or a correction.
    tau : float or ndarray
        Kendall's tau-b, the rank correlation of y with x.
    s : float or ndarray
        The number of rising pairs less the number of falling ones.
    z : float or ndarray
        `s` over its standard deviation, which allows for ties in x and y, with a continuity
        correction.
    n : int or ndarray
        The number of values used.
    per : str, duration or None
        The unit of time that was asked for, which places the line on a time axis.

    Examples
    --------
    >>> from fastrobust import trend
    >>> trend([[1, 9], [2, 7], [3, 5]]).to_frame()[["slope", "n"]]
       slope  n
    0    1.0  3
    1   -2.0  3
    """

    slope: Any
    intercept: Any
    low_slope: Any
    high_slope: Any
    pvalue: Any
    tau: Any
    s: Any
    z: Any
    n: Any
    per: Any = field(default=None, repr=False)

    @classmethod
    def of(cls, arrays: dict[str, Any], per: Any) -> Self:
        """Wrap the fields, as plain numbers if they are those of one series."""
        if isinstance(arrays["n"], (np.ndarray, np.generic)) and not arrays["n"].ndim:
            arrays = {name: array.item() for name, array in arrays.items()}
        return cls(**arrays, per=per)

    def to_frame(self) -> Any:
        """Tabulate the fields. Lazy ones are computed.

        Returns
        -------
        pandas.DataFrame
            A row for each series, indexed by its position.
        """
        import pandas as pd

        names = [entry.name for entry in fields(self) if entry.repr]
        values = np.asarray(np.stack([getattr(self, name) for name in names]))
        shape = values.shape[1:]
        index = pd.MultiIndex.from_product(map(range, shape)) if len(shape) > 1 else None
        return pd.DataFrame(values.reshape(len(names), -1).T, index, names).astype({"n": np.int64})
