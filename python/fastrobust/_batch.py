"""Runs a native function over the series along one axis of an array."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arguments import AxisLayout, Run, SeriesTable, to_column
from ._input.arrays import Array, is_native

Floats: TypeAlias = NDArray[np.float64]

Kernel: TypeAlias = Callable[[SeriesTable, Floats, Run], None]
"""Takes a table of series, the rows to fill with their results, and how to run."""

_SLAB_VALUES = 2**21
"""An array that the core cannot read in place is converted this many values at a time.

Chosen to bound the copy at 16 MB, which is still enough work for all threads.
"""


def match_x(x: Array | None, y: Array, axis: int) -> Array:
    """Return an x that is either 1-D and runs along the axis, or has the shape of y."""
    if x is None:
        return np.arange(y.shape[axis], dtype=np.float64)
    if x.shape == y.shape or x.shape == (y.shape[axis],):
        return x
    pairs = zip(x.shape[::-1], y.shape[::-1], strict=False)
    if 1 < x.ndim <= y.ndim and all(own in (1, size) for own, size in pairs):
        return broadcast(x, y.shape)
    raise ValueError(
        f"x has shape {x.shape} and y has shape {y.shape}; x needs the shape of y, "
        f"or one value for each of the {y.shape[axis]} along axis {axis}"
    )


def broadcast(array: Array, shape: tuple[int, ...]) -> Array:
    """Broadcast an array, and its mask with it."""
    if array.shape == shape:
        return array
    data = np.broadcast_to(np.ma.getdata(array), shape)
    if np.ma.is_masked(array):
        return np.ma.masked_array(data, np.broadcast_to(np.ma.getmaskarray(array), shape))
    return data


def along_axis(
    kernel: Kernel,
    width: int,
    y: Array,
    x: Array,
    axis: int,
    run: Run,
    seasons: Array | None = None,
) -> Floats:
    """Run a kernel on each series. The result has the other axes of y, then one of `width`."""
    if y.ndim == 1:
        row = np.empty((1, width))
        layout = AxisLayout(outer=1, length=len(y), inner=1)
        kernel(SeriesTable(to_column(y), to_column(x), layout, seasons), row, run)
        return row.ravel()

    # Taking the axes in the order of memory lets transposed arrays be read in place too.
    order = sorted(range(y.ndim), key=lambda dimension: -abs(y.strides[dimension]))
    others = [dimension for dimension in order if dimension != axis]
    y = y.transpose(order)
    x = x if x.ndim == 1 else x.transpose(order)
    axis = order.index(axis)
    out = np.empty((*y.shape[:axis], *y.shape[axis + 1 :], width))
    done = 0

    def report_overall(done_in_slab: int, _: int) -> None:
        if run.progress:
            run.progress(done + done_in_slab, out.size // width)

    for slab in _slabs(y, x, axis):
        part = y[slab]
        rows = out[slab[:axis] + slab[axis + 1 :]].reshape(-1, width)
        layout = AxisLayout(
            outer=math.prod(part.shape[:axis]),
            length=part.shape[axis],
            inner=math.prod(part.shape[axis + 1 :]),
        )
        x_column = to_column(x if x.ndim == 1 else x[slab])
        table = SeriesTable(to_column(part), x_column, layout, seasons)
        kernel(table, rows, Run(run.n_jobs, report_overall if run.progress else None))
        done += len(rows)
    return out.transpose(*np.argsort(others), len(others))


def _slabs(y: Array, x: Array, axis: int) -> list[tuple[slice, ...]]:
    """Cut an array into blocks of whole series, each small enough to convert.

    The outer axes are cut first, so that the results of a block are contiguous.
    """
    slabs = [(slice(None),) * y.ndim]
    if is_native(y) and (x.ndim == 1 or is_native(x)):
        return slabs
    slab_size = y.size
    for dimension, size in enumerate(y.shape):
        if dimension != axis and slab_size > _SLAB_VALUES:
            slab_size //= size
            step = max(1, _SLAB_VALUES // slab_size)
            cuts = [slice(start, start + step) for start in range(0, size, step)]
            slabs = [
                (*slab[:dimension], cut, *slab[dimension + 1 :]) for slab in slabs for cut in cuts
            ]
    return slabs
