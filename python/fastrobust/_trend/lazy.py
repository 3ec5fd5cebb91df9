"""Trends of a Dask array, chunk by chunk."""

from functools import partial
from typing import Any

import numpy as np

from ._arrays import Array, to_array, to_real
from ._batch import Floats, match_x
from ._results import TREND_FIELDS
from ._trend_core import TrendOptions, numeric_x, trends_along

_CHUNK_BYTES = 2**25
"""Chunks that gain the whole time axis shrink along the others to this, to spare the workers."""


def lazy_trends(
    y: Any,
    x: Any,
    axis: int,
    per: Any,
    options: TrendOptions,
    seasons: Array | None,
    n_jobs: int | None,
) -> Any:
    """Return the fields of each series along a new last axis, as a Dask array."""
    import dask.array

    dask_array: Any = dask.array
    if np.isnan(y.shape).any():
        raise ValueError("y has chunks of unknown size; call y.compute_chunk_sizes() first")
    to_real(np.empty(0, y.dtype), "y")
    if y.numblocks[axis] > 1:
        joined = {dimension: -1 if dimension == axis else "auto" for dimension in range(y.ndim)}
        y = y.rechunk(joined, block_size_limit=_CHUNK_BYTES)
    # Dask runs chunks side by side already.
    run = (1 if n_jobs is None and y.npartitions > 1 else n_jobs, None)

    if x is not None and np.ndim(x) > 1:
        x = dask_array.asanyarray(x)
        match_x(np.broadcast_to(0.0, x.shape), y, axis)
        if x.dtype.kind != "O":
            numeric_x(np.zeros(1, x.dtype), per, options)
        arrays = [y, dask_array.broadcast_to(x, y.shape).rechunk(y.chunks)]
        find = partial(_chunk_trends, per=per)
    else:
        x, options = numeric_x(None if x is None else to_array(x, "x"), per, options)
        arrays, find = [y], partial(_chunk_trends, x=match_x(x, y, axis), per=None)

    chunks = [
        (len(TREND_FIELDS),) if index == axis else sizes for index, sizes in enumerate(y.chunks)
    ]
    find = partial(find, axis=axis, options=options, seasons=seasons, run=run)
    meta = np.empty((0,) * y.ndim)
    fields = dask_array.map_blocks(find, *arrays, chunks=tuple(chunks), meta=meta, token="trend")
    return dask_array.moveaxis(fields, axis, -1)


def _chunk_trends(
    y: Array,
    x: Array,
    *,
    per: Any,
    axis: int,
    options: TrendOptions,
    seasons: Array | None,
    run: Any,
) -> Floats:
    steps, options = numeric_x(x, per, options)
    return np.moveaxis(trends_along(to_real(y, "y"), steps, axis, options, seasons, run), -1, axis)
