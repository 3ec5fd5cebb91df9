"""What `trend`, `grouped_trend` and `rolling_trend` share: options, x, seasons and results."""

from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, is_missing, to_array, to_real
from ._batch import Floats, along_axis, match_x
from ._options import Run, check_choice, check_count, check_level, normal_quantile
from ._results import TREND_FIELDS, TrendResult
from ._times import months_of, to_times


@dataclass(frozen=True)
class TrendOptions:
    """The options in the form that the core reads."""

    alternative: str
    autocorrelation: str | None
    quantile: float
    min_count: int
    period: int | None = None
    per: float = 1.0

    def run(self, table: Any, out: Floats, run: Run) -> None:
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
    check_choice("autocorrelation", autocorrelation, None, "hamed-rao", "prewhiten")
    if season is not None and autocorrelation is not None:
        raise ValueError("season and autocorrelation cannot be combined; choose one of them")
    return TrendOptions(
        alternative,
        autocorrelation,
        normal_quantile(1 - check_level("confidence", confidence)),
        check_count("min_count", min_count, 0),
        check_count("season", season, 1) if isinstance(season, Number) else None,
    )


def numeric_x(
    x: Any, per: Any, options: TrendOptions, name: str = "x"
) -> tuple[Array | None, TrendOptions]:
    """Return x as numbers, and the options with the number of those in a unit of `per`."""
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
    steps, per_steps = times.counted_for(per)
    return steps, replace(options, per=per_steps)


def season_labels(season: Any, x: Any, rows: int) -> Array | None:
    """Return a code per row, negative where it is missing. None for a period, or no seasons."""
    if season is None or isinstance(season, Number):
        return None
    if isinstance(season, str):
        if season != "month":
            raise ValueError(
                f"season must be a number of rows, 'month' or a label per row; got {season!r}"
            )
        return months_of(x)
    labels = to_array(season, "season")
    if labels.shape != (rows,):
        raise ValueError(
            f"season needs one label for each of the {rows} rows; got shape {labels.shape}"
        )
    data = np.ma.getdata(labels)
    if data.dtype.kind == "O":
        seen: dict[object, int] = {}
        codes = np.array(
            [-1 if is_missing(item) else seen.setdefault(item, len(seen)) for item in data]
        )
    else:
        codes = np.where(data == data, np.unique(data, return_inverse=True)[1], -1)
    return np.where(np.ma.getmaskarray(labels), -1, codes).astype(np.int64)


def trends_along(
    y: Array, x: Array | None, axis: int, options: TrendOptions, seasons: Array | None, run: Run
) -> Floats:
    """Return the fields of each series, along a new last axis."""
    return along_axis(options.run, len(TREND_FIELDS), y, match_x(x, y, axis), axis, run, seasons)


def split_fields(rows: Any) -> dict[str, Any]:
    """Name the entries along the last axis."""
    fields = {name: rows[..., index] for index, name in enumerate(TREND_FIELDS)}
    fields["n"] = fields["n"].astype(np.int64)
    return fields


def to_result(rows: Any, per: Any) -> TrendResult:
    """Wrap the fields, as plain numbers if they are those of one series."""
    if isinstance(rows, np.ndarray) and rows.ndim == 1:
        numbers = rows.tolist()
        numbers[-1] = int(numbers[-1])
        return TrendResult(*numbers, per)  # type: ignore[call-arg]
    return TrendResult(**split_fields(rows), per=per)


def to_dataset(rows: Any, array: Any, dims: Any, per: Any) -> Any:
    """Wrap the fields as variables over some dimensions of a DataArray, with their coordinates."""
    import xarray as xr

    coords = {name: coord for name, coord in array.coords.items() if set(coord.dims) <= set(dims)}
    # A vertical axis is often called z, and a variable cannot share its name.
    clashes = {name: f"{name}_coord" for name in TREND_FIELDS if name in coords or name in dims}
    dataset = xr.Dataset(coords=coords)
    dataset = dataset.rename({old: new for old, new in clashes.items() if old in coords})
    dims = [clashes.get(other, other) for other in dims]
    dataset = dataset.assign({name: (dims, field) for name, field in split_fields(rows).items()})
    return dataset if per is None else dataset.assign_attrs(per=str(per))
