"""The data that the native module takes, as named tuples, and how arrays become those.

An argument that has several forms names its own in the field ``kind``. The other halves of these
types are in ``rust/bindings/src/arrays.rs``.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ._input.arrays import Array, has_large_integers, is_native

_MISSING_INTEGER = -(2**63)
"""Marks a gap among int64 values, as NaT does."""


class Run(NamedTuple):
    """How a native call is run."""

    n_jobs: int | None = None
    progress: Callable[[int, int], None] | None = None
    """Is called with the steps done and the steps expected."""


class Column(NamedTuple):
    """Flat float64, float32 or int64 values, with NaN or the least int64 for a gap."""

    values: Array
    kind: Literal["float64", "float32", "int64"]
    offset: int = 0
    """What was subtracted from the integers if they did not fit an int64. The core adds it back."""


class AxisLayout(NamedTuple):
    """The series run along the middle axis of a C-ordered array of this shape."""

    outer: int
    length: int
    inner: int
    kind: Literal["axis"] = "axis"


class GroupLayout(NamedTuple):
    """Each row has the number of its group."""

    of_row: Array
    groups: int
    kind: Literal["groups"] = "groups"


class WindowLayout(NamedTuple):
    """Each series is the rows from its start up to its end."""

    starts: Array
    ends: Array
    kind: Literal["windows"] = "windows"


Layout: TypeAlias = AxisLayout | GroupLayout | WindowLayout


class SeriesTable(NamedTuple):
    """Many series. x is as long as y, or else is shared by all series of an axis."""

    y: Column
    x: Column
    layout: Layout
    seasons: Array | None = None


class DenseMatrix(NamedTuple):
    """A 2-D array in C or Fortran order."""

    values: Array
    kind: Literal["float64", "float32"]


class SparseMatrix(NamedTuple):
    """Compressed sparse rows, without duplicate entries."""

    row_starts: Array
    columns: Array
    values: Array
    width: int
    kind: Literal["sparse"] = "sparse"


Matrix: TypeAlias = DenseMatrix | SparseMatrix


class IntegerColumn(NamedTuple):
    """The exact values of a column that floats may have rounded."""

    column: int
    values: Array
    offset: int


class Columns(NamedTuple):
    """The X or the y of a regression."""

    floats: Matrix
    integers: list[IntegerColumn]
    epsilons: list[float]


class RegressionInput(NamedTuple):
    """The data of one regression."""

    x: Columns
    y: Columns
    weights: Array | None
    sigma: Array | None


class Variables(NamedTuple):
    """Columns of a table, each with the machine epsilon of the caller's dtype."""

    columns: list[Column]
    epsilons: list[float]


class Equation(NamedTuple):
    """A linear model, for one target after another."""

    slopes: Array
    origins: dict[int, int]
    """What is taken off some columns of X first."""
    levels: list[float]
    """The prediction at those origins."""


def _float_kind(floats: Array) -> Literal["float64", "float32"]:
    return "float64" if floats.itemsize == 8 else "float32"


def to_matrix(matrix: Any) -> Matrix:
    """Wrap a contiguous array of floats, or a CSR matrix."""
    if isinstance(matrix, np.ndarray):
        return DenseMatrix(matrix, _float_kind(matrix))
    return SparseMatrix(
        row_starts=np.ascontiguousarray(matrix.indptr, np.int64),
        columns=np.ascontiguousarray(matrix.indices, np.int32).view(np.uint32),
        values=np.require(matrix.data, np.float64, ["C", "A"]),
        width=matrix.shape[1],
    )


def to_column(array: Array) -> Column:
    """Flatten a real array. Integers stay integers only if floats could round them."""
    if is_native(array):
        return Column(array.ravel(), _float_kind(array))
    mask = np.ma.getmask(array)
    data = np.ma.filled(array, 0)
    if not has_large_integers(data):
        with np.errstate(over="ignore"):
            is_single = data.dtype.kind == "f" and data.dtype.itemsize == 4
            floats = np.array(data, dtype=np.float32 if is_single else np.float64, order="C")
        if mask is not np.ma.nomask:
            floats[mask] = np.nan
        return Column(floats.ravel(), _float_kind(floats))
    return _integer_column(array)


def _integer_column(array: Array) -> Column:
    """Store 64-bit integers as int64, whose least value is kept free to mark gaps."""
    mask = np.ma.getmask(array)
    known = np.ma.compressed(array)
    low = int(known.min())
    high = int(known.max())
    offset = 0 if low > _MISSING_INTEGER and high < 2**63 else (low + high) // 2
    # Unsigned subtraction wraps around, which leaves the bits of the signed difference.
    wrapped = np.array(np.ma.filled(array, 0), dtype=np.uint64, order="C") - np.uint64(
        offset % 2**64
    )
    integers = wrapped.view(np.int64)
    if high - low == 2**64 - 1:
        # Every int64 is taken, so the largest value moves in by one to free the marker.
        integers[integers == _MISSING_INTEGER] = 2**63 - 1
    if mask is not np.ma.nomask:
        integers[mask] = _MISSING_INTEGER
    return Column(integers.ravel(), "int64", offset)
