"""Turns whatever users hold into NumPy arrays, and those into what the core reads."""

import datetime
import numbers
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .tables import TABLE_LIBRARIES, Table, collected, column_to_array, is_table, library_of

Array: TypeAlias = NDArray[Any]

EXACT_INTEGERS = 2**53
"""Every integer up to this size is a float64."""

_NATIVE_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def to_array(values: Any, name: str) -> Array:
    """Return an array of any dtype, masked where need be. Arrays are not copied."""
    if type(values) is np.ndarray or isinstance(values, np.ma.MaskedArray):
        return values
    values = collected(values)
    library = library_of(values)
    if is_table(values):
        columns = [column_to_array(column) for _, column in Table(values).columns()]
        return _stack_columns(columns, values.shape[0], name)
    if library in TABLE_LIBRARIES:
        return column_to_array(values)
    if library == "xarray" and hasattr(values, "data_vars"):
        raise TypeError(f"{name} is a Dataset; pass one of its variables, {list(values.data_vars)}")
    if library in ("xarray", "dask"):
        # Their own conversions drop masks.
        return to_array(values.data if library == "xarray" else values.compute(), name)
    try:
        if _nests_masks(values):
            return np.ma.stack([to_array(row, name) for row in values])
        # A netCDF variable, for one, converts to a masked array.
        array = np.asanyarray(values)
        return array if isinstance(array, np.ma.MaskedArray) else np.asarray(array)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, with rows of one length: {error}") from None


def _stack_columns(columns: list[Array], rows: int, name: str) -> Array:
    if len({holds_times(column) for column in columns}) > 1:
        raise TypeError(f"{name} mixes columns of times and of numbers; pass one kind")
    stack = np.ma.stack if any(map(np.ma.isMA, columns)) else np.stack
    return np.asanyarray(stack(columns).T) if columns else np.empty((rows, 0))


def real_columns(frame: Any, name: str, fix_for_times: str) -> list[Array]:
    """Return each column of a table as `to_real` does."""
    return [
        to_real(column, f"column {label!r} of {name}", fix_for_times)
        for label, column in Table(frame).columns()
    ]


def _nests_masks(values: object) -> bool:
    if not isinstance(values, (list, tuple)) or not values or np.isscalar(values[0]):
        return False
    return any(np.ma.isMaskedArray(row) or _nests_masks(row) for row in values)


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
    """Return an array of a real dtype, masked where need be. Such arrays are not copied.

    `fix_for_times` is the advice that the error gives if the values are dates or durations.
    """
    if type(values) is not np.ndarray and is_table(values := collected(values)):
        return _stack_columns(real_columns(values, name, fix_for_times), values.shape[0], name)
    array = to_array(values, name)
    if array.dtype.kind in "fiub":
        return array
    if holds_times(array):
        raise TypeError(f"{name} holds dates or times, which have no unit here; {fix_for_times}")
    if array.dtype.kind != "O":
        kind = {"c": "complex numbers", "V": "records"}.get(array.dtype.kind, "text")
        raise TypeError(f"{name} must hold real numbers, not {kind}; convert or parse it first")
    return _objects_to_real(array, name)


def _objects_to_real(array: Array, name: str) -> Array:
    """Convert Python objects to int64 if that holds them all, and else to float64."""
    items = array.ravel().tolist()
    missing = np.array([is_missing(item) for item in items], dtype=bool).reshape(array.shape)
    known = [item for item, is_gap in zip(items, missing.flat, strict=True) if not is_gap]
    for item in known:
        if not isinstance(item, (numbers.Number, np.bool_)) or isinstance(item, complex):
            raise TypeError(
                f"{name} must hold real numbers, but has {type(item).__name__} items such as "
                f"{item!r:.60}; convert it to numbers, or parse it as dates"
            )
    are_integers = all(isinstance(item, numbers.Integral) for item in known)
    fits_int64 = are_integers and all(abs(int(item)) < 2**63 for item in known)
    real = np.zeros(array.shape, np.int64 if fits_int64 else np.float64)
    try:
        real[~missing] = known
    except OverflowError:
        raise ValueError(f"{name} has a number too large for float64; rescale it") from None
    if not fits_int64 and are_integers and len(set(known)) > len(set(real[~missing].tolist())):
        raise ValueError(
            f"{name} has integers beyond 64 bits that float64 cannot tell apart; "
            "take a common offset off them"
        )
    return np.ma.masked_array(real, missing) if missing.any() else real


def to_floats(values: Any, name: str) -> Array:
    """Return a float64 copy, with NaN for gaps."""
    floats: Array = np.ma.filled(to_real(values, name).astype(np.float64), np.nan)
    return floats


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


def missing_in(array: Array) -> NDArray[np.bool_]:
    """Mark the entries of a real array that are masked or NaN."""
    missing: NDArray[np.bool_] = np.ma.getmaskarray(array) | np.isnan(np.ma.getdata(array))
    return missing


def check_axis(axis: Any, ndim: int) -> int:
    """Return an axis counted from the front."""
    if isinstance(axis, bool) or not isinstance(axis, (int, numbers.Integral)):
        raise TypeError(f"axis must be an integer; got {axis!r}")
    if not -ndim <= int(axis) < ndim:
        raise np.exceptions.AxisError(int(axis), ndim)
    return int(axis) % ndim
