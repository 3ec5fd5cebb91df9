"""What the functions return."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class TheilslopesResult(NamedTuple):
    """The result of `theilslopes`: floats for one series, else arrays."""

    slope: Any
    intercept: Any
    low_slope: Any
    high_slope: Any


class SiegelslopesResult(NamedTuple):
    """The result of `siegelslopes`: floats for one series, else arrays."""

    slope: Any
    intercept: Any


class PassingBablokResult(NamedTuple):
    """The result of `passing_bablok`."""

    slope: float
    intercept: float
    low_slope: float
    high_slope: float
    low_intercept: float
    high_intercept: float
    linearity_pvalue: float
    n: int


TREND_FIELDS = ("slope", "intercept", "low_slope", "high_slope", "pvalue", "tau", "s", "z", "n")
"""In the order in which the core writes them."""


@dataclass(frozen=True)
class TrendResult:
    """The result of `trend`: numbers for one series, else arrays."""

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
    """The unit of time that was asked for, which places the line on a time axis."""
