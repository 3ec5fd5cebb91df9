"""An adapter for each kind of container that holds series along an axis.

An adapter reads the values and the x from its container, and puts the results into one of the
same kind.
"""

import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import numpy as np

from .arrays import Array, check_axis, has_large_integers, to_array, to_real
from .tables import Table, collected, is_table, library_of
from .times import to_seconds

Find: TypeAlias = Callable[[Any, Any], Any]
"""Takes y and x, and returns their results along a new last axis.

The other axes are those of y. The series' own axis has one entry per window, or else just one.
"""


def to_values(values: Any, name: str, fix_for_times: str = "convert it to numbers") -> Array:
    """Return a y as real numbers. Durations count in seconds."""
    array = values if is_table(values) else to_seconds(to_array(values, name), name)
    return to_real(array, name, fix_for_times)


def is_lazy(values: Any) -> bool:
    """Tell whether this is a Dask array."""
    return library_of(values) == "dask" and hasattr(values, "chunks")


class Container:
    """An array, whose results are plain arrays too."""

    x_name = "x"

    def __init__(self, values: Any, x: Any, axis: int, name: str = "y") -> None:
        self.values = values if is_lazy(values) else to_values(values, name)
        if not self.values.ndim:
            raise ValueError("y must be a series of values, not a single one")
        self.x = x
        self.axis = check_axis(axis, self.values.ndim)
        self.length: int = self.values.shape[self.axis]

    def labels(self, name: str) -> Any:
        """Return the labels along the axis that go by a name, if there are any."""
        return None

    def apply(self, find: Find, x: Any) -> Any:
        """Return the results of all series."""
        return find(self.values, x)

    def wrap(self, fields: dict[str, Any], window_ends: slice | None) -> Any:
        """Return the fields in the caller's kind of container, or None if it has no labels.

        `window_ends` selects the rows at which the windows end. It is None if there are no windows.
        """
        return None


class PandasSeries(Container):
    """Its index stands in for x, and labels results per row."""

    def __init__(self, series: Any, x: Any, axis: int) -> None:
        super().__init__(series, series.index if x is None else x, axis)
        self.index = series.index
        self.x_name = "the index, which stands in for x," if x is None else "x"

    def wrap(self, fields: dict[str, Any], window_ends: slice | None) -> Any:
        """Return a row per window."""
        return (
            None
            if window_ends is None
            else sys.modules["pandas"].DataFrame(fields, self.index[window_ends])
        )


class WideTable(Container):
    """A table with a series in each column. One of the columns may be x."""

    def __init__(self, frame: Any, x: Any, axis: int) -> None:
        self.values = frame
        self.x = x
        self.axis = check_axis(axis, 2)
        self.table = Table(frame)
        self.length = frame.shape[self.axis]
        self.is_y = np.ones(frame.shape[1], bool)
        if isinstance(x, str) and self.axis == 0:
            self.x = self.table.column("x", x)
            self.x_name = f"column {x!r}"
            self.is_y[self.table.names.index(x)] = False

    def apply(self, find: Find, x: Any) -> Any:
        """Return the results of all series.

        Stacking large integers with another dtype would round them, so each such dtype is stacked
        and run on its own.
        """
        columns = [
            to_values(column, f"column {name!r} of y", "pass its name as x, or leave it out")
            for (name, column), is_y in zip(self.table.columns(), self.is_y, strict=True)
            if is_y
        ]
        if not columns:
            return find(np.empty((self.table.rows, 0)), x)
        kinds = np.array(
            [
                column.dtype.str
                if self.axis == 0 and has_large_integers(np.ma.filled(column, 0))
                else ""
                for column in columns
            ]
        )
        parts = []
        for same_kind in (np.flatnonzero(kinds == kind) for kind in np.unique(kinds)):
            own_x = x[:, same_kind] if np.shape(x)[1:] == (len(columns),) else x
            parts.append(find(np.ma.stack([columns[index] for index in same_kind], axis=1), own_x))
        if len(parts) == 1:
            return parts[0]
        order_run = np.argsort(kinds, kind="stable")
        return np.concatenate(parts, axis=1)[:, np.argsort(order_run)]

    def wrap(self, fields: dict[str, Any], window_ends: slice | None) -> Any:
        """Return a row per column."""
        if window_ends is not None or self.axis == 1:
            return None
        return self.table.build({"column": np.array(self.table.names, str)[self.is_y]} | fields)


class PandasFrame(WideTable):
    """A wide table with an index, which stands in for x."""

    def __init__(self, frame: Any, x: Any, axis: int) -> None:
        super().__init__(frame, x, axis)
        self.y = frame if self.is_y.all() else frame.loc[:, self.is_y]
        if x is None:
            self.x = frame.axes[self.axis]
            self.x_name = "the index, which stands in for x,"

    def apply(self, find: Find, x: Any) -> Any:
        """Return the results of all series. Floats need no copy."""
        if all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in set(self.y.dtypes)):
            return find(self.y.to_numpy(), x)
        return super().apply(find, x)

    def wrap(self, fields: dict[str, Any], window_ends: slice | None) -> Any:
        """Return a row per series, or else the columns ``(field, column)``."""
        pandas = sys.modules["pandas"]
        axes = list(self.y.axes)
        if window_ends is None:
            return pandas.DataFrame(fields, axes[1 - self.axis])
        axes[self.axis] = axes[self.axis][window_ends]
        frames = {name: pandas.DataFrame(field, *axes) for name, field in fields.items()}
        return pandas.concat(frames, axis=1)


class DataArray(Container):
    """Its coordinate stands in for x, and its results keep the other coordinates."""

    def __init__(self, array: Any, x: Any, dim: Hashable) -> None:
        if dim not in array.dims:
            raise ValueError(
                f"dim={dim!r} is not a dimension of y; pass dim= with one of {array.dims}"
            )
        self.array = array
        self.dim = dim
        if x is None and dim in array.indexes:
            x = array[dim]
        elif isinstance(x, str) and x in array.coords:
            x = array[x]
        self.x_attrs = getattr(x, "attrs", {})
        name = "y" if array.name is None else f"variable {array.name!r}"
        super().__init__(array.data, self._aligned(x, "x"), array.get_axis_num(dim), name)

    def _aligned(self, values: Any, name: str) -> Any:
        """Check labelled values against y, and return them in the order of its dimensions."""
        if not hasattr(values, "dims"):
            return values
        if self.dim not in values.dims or not set(values.dims) <= set(self.array.dims):
            raise ValueError(
                f"{name} has dimensions {values.dims}; it needs {self.dim!r}, and none that y lacks"
            )
        for dim, index in getattr(values, "indexes", {}).items():
            if dim in self.array.indexes and not index.equals(self.array.indexes[dim]):
                raise ValueError(
                    f"{name} and y differ in their {dim!r} coordinate; align them first"
                )
        if values.ndim != 1:
            return values.variable.set_dims(self.array.dims).data
        if hasattr(values, "indexes"):
            return values.indexes.get(values.name, values.data)
        return values

    def labels(self, name: str) -> Any:
        """Return a coordinate."""
        return self._aligned(self.array[name], "season") if name in self.array.coords else None

    def wrap(self, fields: dict[str, Any], window_ends: slice | None) -> Any:
        """Return a Dataset."""
        array = self.array if window_ends is None else self.array.isel({self.dim: window_ends})
        dims = [dim for dim in array.dims if window_ends is not None or dim != self.dim]
        coords = {
            name: coord for name, coord in array.coords.items() if set(coord.dims) <= set(dims)
        }
        # A vertical axis is often called z, and a variable cannot share its name.
        clashes = {name: f"{name}_coord" for name in fields if name in coords or name in dims}
        dataset = sys.modules["xarray"].Dataset(coords=coords)
        dataset = dataset.rename({old: new for old, new in clashes.items() if old in coords})
        dims = [clashes.get(dim, dim) for dim in dims]
        return dataset.assign({name: (dims, field) for name, field in fields.items()})


def open_container(y: Any, x: Any, axis: int, dim: Hashable) -> Container:
    """Choose the adapter for a y that is no Dataset."""
    y = collected(y)
    x = collected(x)
    library = library_of(y)
    if (axis != 0) if library == "xarray" else (dim != "time"):
        raise ValueError(
            "a DataArray takes dim, and all other input takes axis; pass the other one"
        )
    if library == "xarray":
        return DataArray(y, x, dim)
    if is_table(y):
        return PandasFrame(y, x, axis) if library == "pandas" else WideTable(y, x, axis)
    if library == "pandas" and hasattr(y, "index"):
        return PandasSeries(y, x, axis)
    return Container(y, x, axis)
