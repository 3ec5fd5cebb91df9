"""Dates, times and durations of every kind, as whole numbers of ticks."""

import datetime
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import EXACT_INTEGERS, Array, holds_times, is_missing, to_array
from .tables import TABLE_LIBRARIES, collected, library_of, to_series

_SECONDS_PER_DAY = 86_400

_SECONDS_PER_UNIT: dict[str, Fraction] = {
    name: seconds
    for names, seconds in {
        ("W", "w", "week"): Fraction(7 * _SECONDS_PER_DAY),
        ("D", "d", "day"): Fraction(_SECONDS_PER_DAY),
        ("h", "hour"): Fraction(3600),
        ("min", "minute"): Fraction(60),
        ("s", "second"): Fraction(1),
        ("ms",): Fraction(1, 10**3),
        ("us",): Fraction(1, 10**6),
        ("ns",): Fraction(1, 10**9),
        ("ps",): Fraction(1, 10**12),
        ("fs",): Fraction(1, 10**15),
        ("as",): Fraction(1, 10**18),
    }.items()
    for name in names
}
_YEARS_PER_UNIT = {"year": Fraction(1), "decade": Fraction(10), "month": Fraction(1, 12)}
_NUMPY_UNITS = {"Y": "year", "M": "month", "m": "minute"}
_JULIAN_YEAR_DAYS = Fraction(1461, 4)
_DAYS_PER_YEAR = {"360_day": 360, "noleap": 365, "365_day": 365, "all_leap": 366, "366_day": 366}


@dataclass(frozen=True)
class Times:
    """Ticks since 1970-01-01 UTC, or the lengths of durations. Missing ones are masked."""

    ticks: Array
    tick_seconds: Fraction
    year_days: Fraction

    def ticks_in(self, duration: Any, name: str) -> Fraction:
        """Return the length of a named unit or a duration."""
        seconds = _seconds(duration, self.year_days)
        if seconds is None or seconds <= 0:
            raise ValueError(
                f"{name} must be 'year', 'decade', 'month', 'week', 'day', 'hour', 'minute', "
                f"'second' or a positive duration such as '30D'; got {duration!r}"
            )
        return seconds / self.tick_seconds

    def in_steps(self, per: Any) -> tuple[Array, float]:
        """Return x in the coarsest whole steps, and the number of such steps in `per`.

        The same instants thus give the same numbers, in whatever unit they were stored.
        """
        per_ticks = self.ticks_in(per, "per")
        known = np.ma.filled(self.ticks, 0)
        step = int(np.gcd.reduce(known, axis=None)) or 1
        per_steps = per_ticks / step
        # Split each step further, until `per` is a whole number of them, unless floats could then
        # not hold x. That keeps a slope such as 2 per day exact on weekly data.
        largest = max(int(np.abs(known).max(initial=1)) // step, 1)
        parts = per_steps.denominator if largest * per_steps.denominator < EXACT_INTEGERS else 1
        return self.ticks // step * parts, float(per_steps * parts)


def _seconds(duration: Any, year_days: Fraction) -> Fraction | None:
    """Return the length of a duration or of a text such as "30D", or None if it is neither."""
    if hasattr(duration, "to_timedelta64"):
        duration = duration.to_timedelta64()
    if isinstance(duration, datetime.timedelta):
        return Fraction(duration // datetime.timedelta(microseconds=1), 10**6)
    if isinstance(duration, np.timedelta64):
        unit, multiple = np.datetime_data(duration.dtype)
        duration = f"{int(duration.astype(np.int64)) * multiple} {_NUMPY_UNITS.get(unit, unit)}"
    elif library_of(duration) == "pandas" and hasattr(duration, "freqstr"):
        duration = duration.freqstr
    parts = (
        re.fullmatch(r"\s*(\d+\.?\d*)?\s*([A-Za-z]+)\s*", duration)
        if isinstance(duration, str)
        else None
    )
    if not parts:
        return None
    count = Fraction(parts[1] or 1)
    unit = parts[2]
    # Drop a plural s, which the short names "ms" and "ns" do not have.
    unit = unit.removesuffix("s") if len(unit) > 3 else unit
    if unit in _YEARS_PER_UNIT:
        return count * _YEARS_PER_UNIT[unit] * year_days * _SECONDS_PER_DAY
    return count * _SECONDS_PER_UNIT[unit] if unit in _SECONDS_PER_UNIT else None


def to_times(array: Array, name: str) -> Times | None:
    """Return the times that an array holds, or None if it holds something else."""
    if not holds_times(array):
        return None
    mask = np.ma.getmaskarray(array)
    data = np.ma.getdata(array)
    year_days = _JULIAN_YEAR_DAYS
    if data.dtype.kind == "O":
        items = [None if is_missing(item) else item for item in array.ravel().tolist()]
        calendars = {getattr(item, "calendar", "") for item in items if item is not None}
        if len(calendars) > 1:
            listed = ", ".join(sorted(calendar or "Python's" for calendar in calendars))
            raise ValueError(f"{name} mixes the calendars {listed}; convert the dates to one")
        year_days = Fraction(_DAYS_PER_YEAR.get(calendars.pop(), _JULIAN_YEAR_DAYS))
        data = np.array([_since_1970(item, name) for item in items]).reshape(array.shape)
        mask = np.reshape([item is None for item in items], array.shape)
    if data.dtype.kind == "M" and np.datetime_data(data.dtype)[0] in "YM":
        data = data.astype("datetime64[D]")

    unit, multiple = np.datetime_data(data.dtype)
    tick_seconds = _seconds(np.timedelta64(multiple, unit), year_days) or Fraction(1)  # type: ignore[call-overload]
    ticks = data.astype(np.int64)
    missing = mask | np.isnat(data)
    return Times(
        np.ma.masked_array(ticks, missing) if missing.any() else ticks, tick_seconds, year_days
    )


def _since_1970(item: Any, name: str) -> Any:
    if item is None:
        # Not NaT, which NumPy 1 turns into 0 beside a finer unit. The caller masks it.
        return np.timedelta64(0, "s")
    if hasattr(item, "to_timestamp"):
        item = item.to_timestamp()
    if hasattr(item, "calendar"):
        item -= item.replace(year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
    if hasattr(item, "to_numpy"):
        item = item.to_numpy()
    elif isinstance(item, datetime.datetime) and item.tzinfo:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, (datetime.timedelta, np.timedelta64)):
        return np.timedelta64(item)
    if isinstance(item, (datetime.date, np.datetime64)):
        return np.datetime64(item) - np.datetime64("1970-01-01")
    raise TypeError(f"{name} mixes times with {item!r:.60}; make it all times or all numbers")


def to_seconds(array: Array, name: str) -> Array:
    """Return durations as seconds, and any other array as it is."""
    if array.dtype.kind not in "mO":
        return array
    first = next((item for item in array.flat if not is_missing(item)), None)
    are_durations = array.dtype.kind == "m" or isinstance(first, datetime.timedelta)
    times = to_times(array, name) if are_durations else None
    if times is None:
        return array
    return times.ticks * float(times.tick_seconds.numerator) / times.tick_seconds.denominator


def months_of(values: Any, season: str) -> NDArray[np.int64]:
    """Return each time's month, in its own zone, counted so that 0, 12, 24, ... are Januaries.

    A missing time gets -1, and no other is negative.
    """
    values = collected(values)
    if library_of(values) in TABLE_LIBRARIES:
        series = to_series(values)
        if series is not None and getattr(series.dtype, "time_zone", None):
            values = series.dt.replace_time_zone(None).to_native()
    array = to_array(values, "x")
    missing = np.ma.getmaskarray(array)
    data = np.ma.getdata(array)
    if data.ndim == 1 and data.dtype.kind == "M":
        missing = missing | np.isnat(data)
        months = data.astype("datetime64[M]").astype(np.int64)
    elif data.ndim == 1 and all(is_missing(item) or hasattr(item, "month") for item in array):
        missing = np.array([is_missing(item) for item in array], bool)
        months = np.zeros(len(data), np.int64)
        months[~missing] = [12 * item.year + item.month - 1 for item in data[~missing]]
    else:
        raise ValueError(
            f"season={season!r} needs a 1-D x of dates; otherwise give a period in rows, or the "
            "labels themselves"
        )
    return np.where(missing, -1, months - months[~missing].min(initial=0) // 12 * 12)
