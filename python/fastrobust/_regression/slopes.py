"""`theilslopes` and `siegelslopes`, with scipy's calling conventions."""

import math
import warnings
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from .. import _native
from .._arguments import Run
from .._batch import Kernel, along_axis, broadcast
from .._input.arrays import Array, check_axis, missing_in, to_array, to_real
from .._input.tables import TABLE_LIBRARIES, collected, library_of
from .._options import (
    check_choice,
    check_flag,
    check_jobs,
    check_level,
    normal_quantile,
)
from .._results import SiegelslopesResult, TheilslopesResult

_NanPolicy = Literal["propagate", "omit", "raise"]
_Axis = int | tuple[int, ...] | None
_SLOPE = _native.LINE_FIELDS.index("slope")
_COUNT = _native.LINE_FIELDS.index("n")
_Result = TypeVar("_Result", TheilslopesResult, SiegelslopesResult)


class _Aligned(NamedTuple):
    """y and x, with all series along one axis. x is 1-D, or has the shape of y."""

    y: Array
    x: Array
    axis: int
    keepdims_shape: tuple[int, ...]


def theilslopes(
    y: Any,
    x: Any = None,
    alpha: float = 0.95,
    method: Literal["separate", "joint"] = "separate",
    *,
    axis: _Axis = None,
    nan_policy: _NanPolicy = "propagate",
    keepdims: bool = False,
    n_jobs: int | None = None,
) -> TheilslopesResult:
    """Fit the Theil-Sen line exactly, with Sen's interval, in O(n log n) time.

    The slope is the median of the slopes between all pairs of points that differ in x.

    Parameters
    ----------
    y : array_like
        The dependent values. Masked entries are always left out.
    x : array_like, optional
        The independent values; by default 0, 1, 2, ... A 1-D x runs along `axis`.
    alpha : float, default=0.95
        The level of the interval. As in scipy, 0.05 also means 95%.
    method : {"separate", "joint"}, default="separate"
        The intercept is ``median(y) - slope * median(x)``, or ``median(y - slope * x)``.
    axis : int or tuple of int, optional
        The axis along which each series runs. By default the input is flattened.
    nan_policy : {"propagate", "omit", "raise"}, default="propagate"
        Whether a NaN or null makes its series' result NaN, is left out, or is an error.
    keepdims : bool, default=False
        Whether the reduced axes stay, with length 1.
    n_jobs : int, optional
        The number of threads; by default all that the process may use.

    Returns
    -------
    TheilslopesResult
        A named tuple of ``slope``, ``intercept``, ``low_slope`` and ``high_slope``. A series
        with fewer than two different x gives NaN and a ``RuntimeWarning``.

    See Also
    --------
    trend : Also gives a p-value, and takes dates.

    Notes
    -----
    The slope is that of [1]_, and the interval that of [2]_. Both are selected without listing the
    pairs, as in [3]_.

    References
    ----------
    .. [1] Theil, H. (1950). "A rank-invariant method of linear and polynomial regression analysis",
       I to III. *Proceedings of the Koninklijke Nederlandse Akademie van Wetenschappen* 53,
       386-392, 521-525 and 1397-1412.
    .. [2] Sen, P. K. (1968). "Estimates of the regression coefficient based on Kendall's tau".
       *Journal of the American Statistical Association* 63, 1379-1389.
    .. [3] Dillencourt, M. B., Mount, D. M. and Netanyahu, N. S. (1992). "A randomized algorithm for
       slope selection". *International Journal of Computational Geometry & Applications* 2, 1-27.

    Examples
    --------
    >>> from fastrobust import theilslopes
    >>> theilslopes([1, 3, 2, 5, 4])
    TheilslopesResult(slope=0.875, intercept=1.25, low_slope=-1.0, high_slope=3.0)
    """
    if method not in ("joint", "separate"):
        # scipy's wording, which its users' tests match.
        raise ValueError(f"method must be either 'joint' or 'separate'.'{method}' is invalid.")
    level = check_level("alpha", alpha)
    quantile = normal_quantile(min(level, 1 - level))

    def kernel(table: Any, out: Any, run: Any) -> None:
        _native.theil_sen(table, out, method, quantile, run)

    return _fit_lines(
        kernel,
        TheilslopesResult,
        y,
        x,
        axis=axis,
        nan_policy=nan_policy,
        keepdims=keepdims,
        n_jobs=n_jobs,
    )


def siegelslopes(
    y: Any,
    x: Any = None,
    method: Literal["hierarchical", "separate"] = "hierarchical",
    *,
    axis: _Axis = None,
    nan_policy: _NanPolicy = "propagate",
    keepdims: bool = False,
    n_jobs: int | None = None,
) -> SiegelslopesResult:
    """Fit Siegel's repeated median line exactly, in quasilinear time.

    The slope is the median, over the points, of each point's median slope to the others. It
    withstands up to half of the points being outliers.

    Parameters
    ----------
    y : array_like
        The dependent values. Masked entries are always left out.
    x : array_like, optional
        The independent values; by default 0, 1, 2, ... A 1-D x runs along `axis`.
    method : {"hierarchical", "separate"}, default="hierarchical"
        The intercept is ``median(y - slope * x)``, or the repeated median of the intercepts of
        the lines through all pairs.
    axis, nan_policy, keepdims, n_jobs
        As in `theilslopes`.

    Returns
    -------
    SiegelslopesResult
        A named tuple of ``slope`` and ``intercept``. A series with fewer than two different x
        gives NaN and a ``RuntimeWarning``.

    See Also
    --------
    theilslopes : Withstands fewer outliers, and has an interval.

    Notes
    -----
    The estimator is that of [1]_. It has no interval, and is noisier than Theil-Sen on clean data.

    References
    ----------
    .. [1] Siegel, A. F. (1982). "Robust regression using repeated medians". *Biometrika* 69,
       242-244.

    Examples
    --------
    >>> from fastrobust import siegelslopes
    >>> siegelslopes([1, 3, 2, 5, 4])
    SiegelslopesResult(slope=0.75, intercept=1.0)
    """
    check_choice("method", method, "hierarchical", "separate")

    def kernel(table: Any, out: Any, run: Any) -> None:
        _native.repeated_median(table, out, "separate" if method == "separate" else "joint", run)

    return _fit_lines(
        kernel,
        SiegelslopesResult,
        y,
        x,
        axis=axis,
        nan_policy=nan_policy,
        keepdims=keepdims,
        n_jobs=n_jobs,
    )


def _fit_lines(
    kernel: Kernel,
    result_type: type[_Result],
    y: Any,
    x: Any,
    *,
    axis: _Axis,
    nan_policy: str,
    keepdims: bool,
    n_jobs: object,
) -> _Result:
    """Run a kernel on each series, and apply scipy's rules for NaN and for shapes."""
    check_choice("nan_policy", nan_policy, "propagate", "omit", "raise")
    run = Run(check_jobs(n_jobs))
    # Only the caller's own masks hide values from `nan_policy`. Nulls count as NaN.
    y = _with_own_mask(y, "y")
    x = _with_own_mask(x, "x")
    own_masks = [isinstance(values, np.ma.MaskedArray) for values in (y, x)]
    y = to_real(y, "y")
    x = None if x is None else to_real(x, "x", "use fastrobust.trend(y, x, per=...)")
    y, x, axis, keepdims_shape = _align(y, x, axis)
    results = along_axis(kernel, len(_native.LINE_FIELDS), y, x, axis, run)
    # The core writes the fields in the order of the result types, and then the count.
    field_count = len(result_type._fields)

    # One complete series needs none of the steps below, which take longer than a short fit.
    if y.ndim == 1 and not check_flag("keepdims", keepdims):
        numbers: list[float] = results.tolist()
        if numbers[_COUNT] == len(y) and not math.isnan(numbers[_SLOPE]):
            return result_type._make(numbers[:field_count])

    counts = results[..., _COUNT]
    has_nan = np.False_
    if nan_policy != "omit" and (counts < y.shape[axis]).any():
        has_nan = _series_with_nan(y, x, axis, own_masks)
        if nan_policy == "raise" and has_nan.any():
            raise ValueError(
                "The input contains nan values; use nan_policy='omit' to leave them out"
            )
    _warn_of_degenerate_series(np.isnan(results[..., _SLOPE]) & ~has_nan, counts)
    fields = np.where(has_nan, np.nan, np.moveaxis(results[..., :field_count], -1, 0))
    if check_flag("keepdims", keepdims):
        return result_type._make(fields.reshape(field_count, *keepdims_shape))
    return result_type._make(fields.tolist() if fields.ndim == 1 else fields)


def _with_own_mask(values: Any, name: str) -> Any:
    """Convert to an array, but for a table or column, whose nulls would turn into a mask."""
    if values is None or type(values) is np.ndarray:
        return values
    values = collected(values)
    return values if library_of(values) in TABLE_LIBRARIES else to_array(values, name)


def _align(y: Array, x: Array | None, axis: _Axis) -> _Aligned:
    """Broadcast y and x against each other, and merge the given axes into one."""
    shapes = (None if x is None else x.shape, y.shape)
    ndim = max(y.ndim, 1, 0 if x is None else x.ndim)
    if axis is None:
        keepdims_shape = (1,) * ndim
        y = y.ravel()
        x = None if x is None else x.ravel()
        series_axis = 0
    else:
        y = np.atleast_1d(y)
        axes = _check_axes(axis, ndim)
        if x is not None and (x.ndim != 1 or len(axes) > 1):
            try:
                shape = np.broadcast_shapes(x.shape, y.shape)
            except ValueError:
                raise _mismatch(*shapes) from None
            y = broadcast(y, shape)
            x = broadcast(x, shape)
        keepdims_shape = tuple(1 if index in axes else size for index, size in enumerate(y.shape))
        series_axis = axes[0]
        if len(axes) > 1:
            y = _merge_axes(y, axes)
            x = None if x is None else _merge_axes(x, axes)
            series_axis = y.ndim - 1

    if x is None:
        x = np.arange(y.shape[series_axis], dtype=np.float64)
    elif x.ndim == 1 and len(x) != y.shape[series_axis]:
        raise _mismatch(*shapes)
    return _Aligned(y, x, series_axis, keepdims_shape)


def _check_axes(axis: int | tuple[int, ...], ndim: int) -> list[int]:
    given = axis if isinstance(axis, tuple) else (axis,)
    axes = sorted({check_axis(one, ndim) for one in given})
    if not axes or len(axes) < len(given):
        raise ValueError(f"axis must name one axis or more, each once; got {axis!r}")
    return axes


def _merge_axes(array: Array, axes: list[int]) -> Array:
    """Move some axes to the end, and flatten them into one."""
    others = [index for index in range(array.ndim) if index not in axes]
    shape = [array.shape[index] for index in others]
    shape.append(math.prod(array.shape[index] for index in axes))
    return array.transpose(others + axes).reshape(shape)


def _mismatch(x_shape: object, y_shape: object) -> ValueError:
    return ValueError(
        f"Array shapes are incompatible for broadcasting. x has shape {x_shape} and y has shape "
        f"{y_shape}; they need the same length along the axis"
    )


def _series_with_nan(y: Array, x: Array, axis: int, own_masks: list[bool]) -> Any:
    if x.ndim == 1:
        x = x.reshape([-1 if index == axis else 1 for index in range(y.ndim)])
    missing = missing_in(y) | missing_in(x)
    for array, is_own in zip((y, x), own_masks, strict=True):
        if is_own:
            missing &= ~np.ma.getmaskarray(array)
    return missing.any(axis=axis)


def _warn_of_degenerate_series(failed: Any, counts: Any) -> None:
    if (failed & (counts < 2)).any():
        message = "One or more sample arguments is too small: a slope needs 2 points, so it is NaN"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    if (failed & (counts >= 2)).any():
        message = "All `x` coordinates are identical, so the slope is NaN"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
