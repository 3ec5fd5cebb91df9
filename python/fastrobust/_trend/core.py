"""What `trend`, `grouped_trend` and `rolling_trend` share: options, x, seasons and results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any, Literal, TypeAlias

import numpy as np

from .. import _native
from .._arguments import Run, SeriesTable
from .._batch import Floats, along_axis, match_x
from .._input.arrays import Array, holds_times, to_array, to_real
from .._input.labels import label_codes
from .._input.times import months_of, to_times
from .._options import check_choice, check_count, check_level, normal_quantile

Autocorrelation: TypeAlias = Literal["hamed-rao", "prewhiten", "hirsch-slack"] | None
Alternative: TypeAlias = Literal["two-sided", "greater", "less"]

WIDTH = len(_native.TREND_FIELDS)
"""The number of values that the core writes for each series."""

FIELDS = {name: index for index, name in enumerate(_native.TREND_FIELDS) if name != "status"}
"""The public fields, each with its position among those values."""

_STATUS = _native.TREND_FIELDS.index("status")

_MONTHS_PER_SEASON = {"month": 1, "quarter": 3}

_STATUS_ERRORS = {
    _native.TREND_STATUSES.index("repeated x"): (
        "x has repeated values, so the rows have no order in which to count lags or a period; "
        "take the median at each x first, or give season as 'month' or as labels"
    ),
    _native.TREND_STATUSES.index("no cycles"): (
        "autocorrelation='hirsch-slack' needs seasons that recur in one cyclic order, and "
        "these labels do not; give season as 'month', 'quarter' or a period in rows"
    ),
}


@dataclass(frozen=True)
class TrendOptions:
    """The options in the form that the core reads."""

    alternative: str
    autocorrelation: str | None
    quantile: float
    """The normal quantile for the slope's interval."""
    min_count: int
    period: int | None = None
    """The number of seasons in a cycle."""
    per: float = 1.0
    """The steps of x in the slope's unit of time."""

    def as_given(self, **others: Any) -> dict[str, Any]:
        """Return the options that a result records."""
        names = ("autocorrelation", "alternative", "min_count")
        return others | {name: getattr(self, name) for name in names}

    def run(self, table: SeriesTable, out: Floats, run: Run) -> None:
        """Find the trend of each series of a table."""
        _native.trend(table, out, self, run)


def check_options(
    alternative: Any,
    confidence: Any,
    min_count: Any,
    autocorrelation: Any = None,
    season: Any = None,
) -> TrendOptions:
    """Check the options that do not depend on the data."""
    check_choice("alternative", alternative, "two-sided", "greater", "less")
    check_choice("autocorrelation", autocorrelation, None, "hamed-rao", "prewhiten", "hirsch-slack")
    if season is not None and autocorrelation not in (None, "hirsch-slack"):
        raise ValueError(
            f"season and autocorrelation={autocorrelation!r} cannot be combined; "
            "use autocorrelation='hirsch-slack'"
        )
    if season is None and autocorrelation == "hirsch-slack":
        raise ValueError(
            "autocorrelation='hirsch-slack' goes with season; without seasons, use 'prewhiten'"
        )
    return TrendOptions(
        alternative=alternative,
        autocorrelation=autocorrelation,
        quantile=normal_quantile(1 - check_level("confidence", confidence)),
        min_count=check_count("min_count", min_count, 0),
        period=check_count("season", season, 1) if isinstance(season, Number) else None,
    )


def numeric_x(
    x: Any, per: Any, options: TrendOptions, name: str = "x"
) -> tuple[Array | None, TrendOptions]:
    """Return x as numbers. For times, the options gain the steps of x that make up `per`."""
    array = None if x is None else to_array(x, name)
    times = None if array is None else to_times(array, name)
    if times is None:
        numbers = None if array is None else to_real(array, name)
        if per is not None:
            raise ValueError(
                f"per={per!r} needs an x of dates or durations; with a numeric x the slope is "
                "per unit of x, so leave per out"
            )
        return numbers, options
    if per is None:
        raise ValueError(
            f"{name} holds times, so the slope needs a unit; pass per, such as per='year'"
        )
    steps, per_steps = times.in_steps(per)
    return steps, replace(options, per=per_steps)


def read_seasons(
    season: Any, x: Any, rows: int, options: TrendOptions, labels_named: Callable[[str], Any]
) -> tuple[Array | None, TrendOptions]:
    """Return the season of each row as a number, which is negative where it is missing.

    That is None if there are no seasons, or only a period. Calendar seasons keep counting from one
    year to the next, and the options gain the number of them in a year.
    """
    if season is None or isinstance(season, Number):
        return None, options
    labels = labels_named(season) if isinstance(season, str) else season
    # A column called "month" or "quarter" that holds dates is the time axis, and not labels.
    if labels is not None and labels is not season and season in _MONTHS_PER_SEASON:
        labels = None if holds_times(to_array(labels, "season")) else labels
    if not isinstance(season, str) or (labels is not None and season != "month"):
        return label_codes(labels, "season", rows), options
    if season not in _MONTHS_PER_SEASON:
        raise ValueError(
            "season must be a number of rows, 'month', 'quarter', or a label per row; "
            f"got {season!r}"
        )
    months = months_of(x, season)
    if labels is not None:
        _check_calendar_months(label_codes(labels, "season", rows), months)
    length = _MONTHS_PER_SEASON[season]
    return months // length, replace(options, period=12 // length)


def _check_calendar_months(codes: Array, months: Array) -> None:
    """Refuse labels called "month" unless they match the calendar months of x one to one."""
    pairs = np.stack([codes, np.where(months < 0, -1, months % 12)])
    pairs = np.unique(pairs[:, (pairs >= 0).all(axis=0)], axis=1)
    if any(len(set(side)) < len(side) for side in pairs):
        raise ValueError(
            "season='month' means the calendar month of x, and the data has a 'month' that "
            "differs from it; rename that, and give its name if you mean it"
        )


def trends_along(
    y: Array, x: Array | None, axis: int, options: TrendOptions, seasons: Array | None, run: Run
) -> Floats:
    """Return the results along a new last axis. The axis of the series stays, with length 1."""
    rows = along_axis(options.run, WIDTH, y, match_x(x, y, axis), axis, run, seasons)
    return rows[(slice(None),) * axis + (None,)]


def split_fields(rows: Any) -> dict[str, Any]:
    """Name the results along the last axis.

    If no series has a trend, and the cause is repeated x or seasons without cycles, raise an error.
    """
    # A status of 0 means that a trend was found.
    if isinstance(rows, np.ndarray) and (statuses := rows[..., _STATUS]).all():
        for status, message in _STATUS_ERRORS.items():
            if (statuses == status).any():
                raise ValueError(message)
    fields = {name: rows[..., index] for name, index in FIELDS.items()}
    fields["n"] = fields["n"].astype(np.int64)
    return fields
