"""Turns whatever users hold into NumPy arrays, and those into what the core reads."""

import datetime
import numbers
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Column: TypeAlias = tuple[Array, int]
"""Flat float64, float32 or int64 values, and the offset that was taken off them."""

EXACT_INTEGERS = 2**53
"""Every integer up to this size is a float64."""

MISSING_INTEGER = -(2**63)
"""Marks a gap among int64 values, as NaT does."""

TABLE_LIBRARIES = ("pandas", "polars", "pyarrow")

_NATIVE_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def library_of(values: object) -> str:
    """Name the package that defines the type of `values`, or its base, without importing any."""
    packages = [kind.__module__.partition(".")[0] for kind in type(values).__mro__]
    known = (*TABLE_LIBRARIES, "xarray", "dask")
    return next((package for package in packages if package in known), packages[0])


def to_array(values: Any, name: str) -> Array:
    """Return an array of any dtype, masked where need be. Arrays are not copied."""
    if type(values) is np.ndarray or isinstance(values, np.ma.MaskedArray):
        return values
    if library_of(values) in TABLE_LIBRARIES:
        return _column_to_array(values)
    try:
        if _nests_masks(values):
            return np.ma.stack([to_array(row, name) for row in values])
        # A netCDF variable, for one, converts to a masked array.
        array = np.asanyarray(values)
        return array if isinstance(array, np.ma.MaskedArray) else np.asarray(array)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, with rows of one length: {error}") from None


def _nests_masks(values: object) -> bool:
    if not isinstance(values, (list, tuple)) or not values or np.isscalar(values[0]):
        return False
    return any(np.ma.isMaskedArray(row) or _nests_masks(row) for row in values)


def to_series(column: Any) -> Any:
    """Return a table library's column as a narwhals Series, or None if it is no column."""
    import narwhals as nw

    library = library_of(column)
    if library == "pandas" and column.ndim == 1:
        column = sys.modules[library].Series(column)
    elif library == "pyarrow" and hasattr(column, "buffers"):
        column = sys.modules[library].chunked_array([column])
    series = nw.from_native(column, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def _column_to_array(column: Any) -> Array:
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype):
        return np.asarray(column)
    if hasattr(dtype, "freq"):
        return np.asarray(column.array.to_timestamp())
    if hasattr(dtype, "tz"):
        return np.asarray(column.to_numpy(dtype=column.dtype.base))

    series = to_series(column)
    if series is not None and series.dtype.is_integer() and series.null_count():
        # The usual conversion goes through floats, which would round large integers.
        return np.ma.masked_array(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return np.asarray(column)


def is_missing(item: object) -> bool:
    """Tell whether an item of an object array is None, NaN, NaT or NA."""
    if item is None or item is np.ma.masked or type(item).__name__ == "NAType":
        return True
    differs: object = item != item
    return isinstance(differs, (bool, np.bool_)) and bool(differs)


def holds_times(array: Array) -> bool:
    """Tell whether an array holds dates, times or durations."""
    if array.dtype.kind != "O":
        return array.dtype.kind in "mM"
    first = next((item for item in array.flat if not is_missing(item)), None)
    times = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
    return isinstance(first, times) or hasattr(first, "calendar") or hasattr(first, "to_timestamp")


def to_real(values: Any, name: str, fix_for_times: str = "convert it to numbers") -> Array:
    """Return an array of a real dtype, masked where need be. Such arrays are not copied."""
    array = to_array(values, name)
    if array.dtype.kind in "fiub":
        return array
    if holds_times(array):
        raise TypeError(
            f"{name} holds dates or durations, which have no unit here; {fix_for_times}"
        )
    if array.dtype.kind != "O":
        kind = {"c": "complex numbers", "V": "records"}.get(array.dtype.kind, "text")
        raise TypeError(f"{name} must hold real numbers, not {kind}; convert or parse it first")

    items = array.ravel().tolist()
    missing = np.array([is_missing(item) for item in items], dtype=bool).reshape(array.shape)
    known = [item for item, gap in zip(items, missing.flat, strict=True) if not gap]
    for item in known:
        if not isinstance(item, (numbers.Number, np.bool_)) or isinstance(item, complex):
            raise TypeError(
                f"{name} must hold real numbers, but has {type(item).__name__} items such as "
                f"{item!r:.60}; convert it to numbers, or parse it as dates"
            )
    whole = all(isinstance(item, numbers.Integral) and abs(int(item)) < 2**63 for item in known)
    real = np.zeros(array.shape, np.int64 if whole else np.float64)
    try:
        real[~missing] = known
    except OverflowError:
        raise ValueError(f"{name} has a number too large for float64; rescale it") from None
    return np.ma.masked_array(real, missing) if missing.any() else real


def has_large_integers(array: Array) -> bool:
    """Tell whether converting to float64 could round."""
    if array.dtype.kind not in "iu" or array.dtype.itemsize < 8 or not array.size:
        return False
    return int(array.max()) > EXACT_INTEGERS or int(array.min()) < -EXACT_INTEGERS


def is_native(array: Array) -> bool:
    """Tell whether the core can read an array in place."""
    flags = array.flags
    is_plain = array.dtype in _NATIVE_FLOATS and not isinstance(array, np.ma.MaskedArray)
    return is_plain and flags.c_contiguous and flags.aligned


def to_column(array: Array) -> Column:
    """Flatten a real array for the core, which reads NaN or `MISSING_INTEGER` as a gap."""
    if is_native(array):
        return array.ravel(), 0
    mask = np.ma.getmask(array)
    data = np.ma.filled(array, 0)
    if not has_large_integers(data):
        with np.errstate(over="ignore"):
            is_single = data.dtype.kind == "f" and data.dtype.itemsize == 4
            floats = np.array(data, dtype=np.float32 if is_single else np.float64, order="C")
        if mask is not np.ma.nomask:
            floats[mask] = np.nan
        return floats.ravel(), 0

    known = np.ma.compressed(array)
    low, high = int(known.min()), int(known.max())
    offset = 0 if low > MISSING_INTEGER and high < 2**63 else (low + high) // 2
    wrapped = np.array(data, dtype=np.uint64, order="C") - np.uint64(offset % 2**64)
    integers = wrapped.view(np.int64)
    if high - low == 2**64 - 1:
        # Every int64 is taken, so the largest value moves in by one to free the marker.
        integers[integers == MISSING_INTEGER] = 2**63 - 1
    if mask is not np.ma.nomask:
        integers[mask] = MISSING_INTEGER
    return integers.ravel(), offset


def missing_in(array: Array) -> NDArray[np.bool_]:
    """Mark the entries of a real array that are masked or NaN."""
    missing: NDArray[np.bool_] = np.ma.getmaskarray(array) | np.isnan(np.ma.getdata(array))
    return missing
