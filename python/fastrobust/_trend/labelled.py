"""Trends in xarray: CF attributes, and every variable of a Dataset."""

import sys
from collections import Counter
from collections.abc import Callable, Hashable
from numbers import Number
from typing import Any

from .._input.containers import Container, DataArray, open_container
from .._results import TrendResult

_LONG_NAMES = {
    "slope": "Sen's slope",
    "intercept": "intercept of Sen's line",
    "low_slope": "lower limit of Sen's slope",
    "high_slope": "upper limit of Sen's slope",
    "pvalue": "Mann-Kendall p-value",
    "tau": "Kendall's tau-b",
    "s": "Mann-Kendall S",
    "z": "Mann-Kendall z",
    "n": "number of values",
}


def in_container(
    find: Callable[[Container], dict[str, Any]],
    y: Any,
    x: Any,
    *,
    axis: int,
    dim: Hashable,
    window_ends: slice | None,
    options: dict[str, Any],
) -> Any:
    """Find the fields of y, and return them in its kind of container. xarray records `options`."""
    if hasattr(y, "data_vars"):
        return _in_dataset(find, y, x, axis=axis, dim=dim, window_ends=window_ends, options=options)
    container = open_container(y, x, axis, dim)
    fields = find(container)
    result = container.wrap(fields, window_ends)
    if isinstance(container, DataArray):
        return _with_cf_attributes(result, container, options)
    return TrendResult.of(fields, options["per"]) if result is None else result


def _in_dataset(
    find: Callable[[Container], dict[str, Any]],
    y: Any,
    x: Any,
    *,
    axis: int,
    dim: Hashable,
    window_ends: slice | None,
    options: dict[str, Any],
) -> Any:
    """Return the fields of each variable that has `dim`, as ``<variable>_<field>``."""
    named = [name for name in (x, options.get("season")) if isinstance(name, str)]
    # The bounds of a coordinate are no measurements.
    named += [(coord.encoding | coord.attrs).get("bounds") for coord in y.coords.values()]
    y = y.set_coords([name for name in named if name in y.data_vars])
    parts = {
        name: in_container(
            find, variable, x, axis=axis, dim=dim, window_ends=window_ends, options=options
        )
        for name, variable in y.data_vars.items()
        if dim in variable.dims
    }
    if not parts:
        raise ValueError(f"no variable of y has dim={dim!r}; pass dim= with one of {tuple(y.dims)}")
    names = Counter(f"{name}_{field}" for name, part in parts.items() for field in part.data_vars)
    name, count = names.most_common(1)[0]
    if count > 1:
        raise ValueError(f"two variables of y would both give {name!r}; rename one first")
    merged = sys.modules["xarray"].merge(
        [
            part.rename({field: f"{name}_{field}" for field in part.data_vars})
            for name, part in parts.items()
        ],
        compat="override",
        join="exact",
    )
    mappings = {field.attrs.get("grid_mapping") for field in merged.data_vars.values()}
    return merged.assign({name: y[name].variable for name in y.data_vars if name in mappings})


def _with_cf_attributes(result: Any, source: DataArray, options: dict[str, Any]) -> Any:
    array = source.array
    per = options["per"]
    subject = array.attrs.get("long_name", array.name)
    units = array.attrs.get("units")
    units = "s" if array.dtype.kind == "m" else units
    x_units = source.x_attrs.get("units") if per is None else str(per)
    per_x = x_units and (f"{x_units}-1" if x_units.isalpha() else f"({x_units})-1")
    slope_units = " ".join(filter(None, [units, per_x or "per unit of x"]))
    for name, field in result.data_vars.items():
        attrs = {
            "long_name": _LONG_NAMES[name] + ("" if subject is None else f" of {subject}"),
            "units": slope_units
            if name.endswith("slope")
            else units
            if name == "intercept"
            else "1",
            "grid_mapping": array.attrs.get("grid_mapping"),
        }
        field.attrs = {key: value for key, value in attrs.items() if value is not None}
        if "grid_mapping" in array.encoding:
            field.encoding["grid_mapping"] = array.encoding["grid_mapping"]
    return result.assign_attrs(
        {name: _attribute(name, value) for name, value in options.items() if value is not None}
    )


def _attribute(name: str, value: Any) -> Any:
    """Return an option as netCDF and Zarr can store it."""
    if isinstance(value, Number) and not hasattr(value, "astype"):
        return value
    return "labels" if name == "season" and not isinstance(value, (str, Number)) else str(value)
