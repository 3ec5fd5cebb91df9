"""Trends of a Dask array, chunk by chunk."""

from functools import partial
from typing import Any

import numpy as np

from .._arguments import Run
from .._batch import Floats, match_x
from .._input.arrays import Array, to_array
from .._input.containers import is_lazy, to_values
from .core import WIDTH, TrendOptions, numeric_x, trends_along

_CHUNK_BYTES = 2**25
"""The largest chunk after the time axis has been joined, for which the other axes are cut finer.

Chosen as a quarter of Dask's default, since a worker holds several chunks while it joins them.
"""


def lazy_trends(
    y: Any,
    x: Any,
    axis: int,
    per: Any,
    options: TrendOptions,
    seasons: Array | None,
    n_jobs: int | None,
) -> Any:
    """Return what `trends_along` would, as a Dask array."""
    import dask.array

    dask_array: Any = dask.array
    if np.isnan(y.shape).any():
        raise ValueError("y has chunks of unknown size; call y.compute_chunk_sizes() first")
    # Empty stand-ins raise any error about a dtype or a shape now, and not at compute time.
    to_values(np.empty(0, y.dtype), "y")
    if y.numblocks[axis] > 1:
        joined = {dimension: -1 if dimension == axis else "auto" for dimension in range(y.ndim)}
        y = y.rechunk(joined, block_size_limit=_CHUNK_BYTES)
    # Dask runs chunks side by side already.
    run = Run(1 if n_jobs is None and y.npartitions > 1 else n_jobs)

    # Copy x, in case the caller changes it before the result is computed.
    x = x if x is None or (is_lazy(x) and x.ndim > 1) else to_array(x, "x").copy()
    if x is not None and x.ndim > 1:
        match_x(np.broadcast_to(0.0, x.shape), y, axis)
        if x.dtype.kind != "O":
            numeric_x(np.zeros(1, x.dtype), per, options)
        x = (x if is_lazy(x) else dask_array.from_array(x, -1))[(None,) * (y.ndim - x.ndim)]
        chunks = [-1 if size == 1 else own for size, own in zip(x.shape, y.chunks, strict=True)]
        arrays = [y, x.rechunk(tuple(chunks))]
        find = partial(_chunk_trends, per=per)
    else:
        x, options = numeric_x(x, per, options)
        arrays = [y]
        find = partial(_chunk_trends, x=match_x(x, y, axis), per=None)

    return dask_array.map_blocks(
        partial(find, axis=axis, options=options, seasons=seasons, run=run),
        *arrays,
        chunks=(*y.chunks[:axis], (1,), *y.chunks[axis + 1 :], (WIDTH,)),
        new_axis=y.ndim,
        meta=np.empty((0,) * (y.ndim + 1)),
        token="trend",
    )


def _chunk_trends(
    y: Array,
    x: Array,
    *,
    per: Any,
    axis: int,
    options: TrendOptions,
    seasons: Array | None,
    run: Run,
) -> Floats:
    steps, options = numeric_x(x, per, options)
    return trends_along(to_values(y, "y"), steps, axis, options, seasons, run)
