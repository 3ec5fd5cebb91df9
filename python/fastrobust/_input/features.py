"""Reads the X and y of an estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

from .. import _native
from .._options import Run
from .arrays import (
    Array,
    has_large_integers,
    holds_times,
    real_columns,
    to_array,
    to_floats,
    to_real,
)
from .tables import collected, is_table

_FIX_FOR_TIMES = "convert it to a number in the unit that you want, such as days since a start date"
_DOUBLE_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Values:
    """A dense or CSR matrix of floats, or a vector, with what rounding them would have lost."""

    floats: Any
    integers: dict[int, Array]
    """The columns of integers that are too large for a float."""
    epsilons: list[float]
    """The relative precision in which the caller held each column."""

    def origins(self) -> dict[int, int]:
        """Return the median of each column of large integers."""
        middle = self.floats.shape[0] // 2
        return {
            index: int(np.partition(column, middle)[middle])
            for index, column in self.integers.items()
        }

    def shifted(self, origins: dict[int, int]) -> Any:
        """Return the floats less the origins of some columns, which are taken off exactly."""
        if not origins:
            return self.floats
        dense = self.floats.toarray() if scipy.sparse.issparse(self.floats) else self.floats
        shifted = np.array(dense, dtype=np.float64)
        for index, origin in origins.items():
            column = shifted.reshape(len(shifted), -1)[:, index]
            if index in self.integers:
                high, low = np.divmod(self.integers[index], 2**32)
                column[:] = (high.astype(float) - (origin >> 32)) * 2**32 + (
                    low.astype(float) - origin % 2**32
                )
            else:
                column -= origin
        return shifted

    def take(self, rows: Array) -> "Values":
        """Return some of the rows."""
        integers = {index: column[rows] for index, column in self.integers.items()}
        return Values(self.floats[rows], integers, self.epsilons)


def to_native(matrix: Any) -> Any:
    """Return a matrix of floats in the form that the core reads."""
    if isinstance(matrix, np.ndarray):
        return matrix
    indices = np.ascontiguousarray(matrix.indices, np.int32).view(np.uint32)
    return (
        np.ascontiguousarray(matrix.indptr, np.int64),
        indices,
        np.require(matrix.data, np.float64, ["C", "A"]),
        matrix.shape[1],
    )


def read_features(estimator: Any, X: Any, *, reset: bool, sparse: bool) -> Values:
    """Convert X, and record or compare its number of features and their names."""
    if _is_plain(X) and X.ndim == 2 and not hasattr(estimator, "feature_names_in_"):
        # scikit-learn's checks take longer than a small fit does.
        values = Values(X, {}, [_epsilon(X.dtype)] * X.shape[1])
        if reset:
            estimator.n_features_in_ = X.shape[1]
        elif X.shape[1] != estimator.n_features_in_:
            validate_data(estimator, X, reset=False, skip_check_array=True)
    else:
        X = collected(X)
        values = _read(estimator, X, "X", accept_sparse="csr" if sparse else False)
        validate_data(
            estimator,
            X if hasattr(X, "shape") else values.floats,
            reset=reset,
            skip_check_array=True,
        )
    return values


def check_finite(estimator: Any, features: Values, run: Run) -> None:
    """Refuse an X with a missing or infinite value, and say where that is."""
    _refuse_non_finite(features.floats, "X", run, getattr(estimator, "feature_names_in_", None))


def read_targets(estimator: Any, y: Any, rows: int, *, several: bool, run: Run) -> Values:
    """Check y, which may have several columns if `several`."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    values = (
        Values(y, {}, [_epsilon(y.dtype)])
        if _is_plain(y) and y.ndim == 1
        else _read(estimator, collected(y), "y", ensure_2d=False)
    )
    floats = (
        values.floats
        if several or values.floats.ndim == 1
        else column_or_1d(values.floats, warn=True)
    )
    if floats.shape[:1] != (rows,):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {rows} rows, "
            f"and y has shape {floats.shape}"
        )
    _refuse_non_finite(floats.reshape(rows, -1), "y", run, None)
    return Values(np.asarray(floats, np.float64), values.integers, values.epsilons)


def read_column(column: Any, name: str, *, may_shift: bool) -> tuple[Array, float, float]:
    """Return floats with NaN for gaps, the precision they were held in, and what was taken off."""
    array = to_real(column, name, _FIX_FOR_TIMES)
    data, origin = np.ma.filled(array, 0), 0
    values = Values(np.array(data, np.float64), {0: data}, [])
    if may_shift and has_large_integers(data):
        origin = Values(known := np.ma.compressed(array), {0: known}, []).origins()[0]
    floats = values.shifted({0: origin} if origin else {})
    floats[np.ma.getmaskarray(array)] = np.nan
    return floats, _epsilon(array.dtype), float(origin)


def read_weights(sample_weight: Any, rows: int) -> Array:
    """Check the weights, of which a single number stands for all rows."""
    weights = _per_row(sample_weight, "sample_weight", rows)
    if not (weights.min() >= 0 and weights.max() < np.inf):
        raise ValueError(
            "sample_weight has negative, NaN or infinite values; use 0 to leave a row out"
        )
    if not weights.any():
        raise ValueError("sample_weight is all zero; at least one weight must be non-zero")
    return weights


def read_sigma(sigma: Any, rows: int) -> Array:
    """Check the noise levels, of which a single number stands for all rows."""
    levels = _per_row(sigma, "sigma", rows)
    if not (levels.min() > 0 and levels.max() < np.inf):
        row = np.argmin((levels > 0) & (levels < np.inf))
        raise ValueError(
            f"sigma must be positive and finite, but is {levels[row]} in row {row}; "
            "give such rows a small noise level, or leave them out"
        )
    return levels


def _per_row(values: Any, name: str, rows: int) -> Array:
    floats = to_floats(values, name)
    floats = np.full(rows, floats) if floats.ndim == 0 else floats
    if floats.shape not in ([(rows,), (rows, 1)] if name == "sigma" else [(rows,)]):
        raise ValueError(f"{name} has shape {floats.shape}, but X has {rows} rows")
    return floats.ravel()


def _is_plain(values: Any) -> bool:
    is_float = type(values) is np.ndarray and values.dtype in (np.float64, np.float32)
    return bool(is_float and values.size and values.flags.forc and values.flags.aligned)


def _epsilon(dtype: Any) -> float:
    return (
        max(float(np.finfo(dtype).eps), _DOUBLE_EPSILON) if dtype.kind == "f" else _DOUBLE_EPSILON
    )


def _read(estimator: Any, values: Any, name: str, **options: Any) -> Values:
    if scipy.sparse.issparse(values):
        matrix = check_array(
            values, ensure_all_finite=False, estimator=estimator, input_name=name, **options
        )
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return Values(
            matrix.astype(np.float64, copy=False), {}, [_epsilon(matrix.dtype)] * matrix.shape[1]
        )

    if is_table(values) and values.shape[1]:
        columns = real_columns(values, name, _FIX_FOR_TIMES)
        array = np.array(
            [
                np.ma.filled(column.astype(np.float64), np.nan) if np.ma.isMA(column) else column
                for column in columns
            ],
            np.float64,
        ).T
    else:
        array = to_array(values, name)
        # scikit-learn has its own words for complex numbers and stray objects.
        if (
            array.dtype.kind not in "cO"
            or holds_times(array)
            or any(isinstance(item, (str, int)) for item in array.flat[:1])
        ):
            array = to_real(array, name, _FIX_FOR_TIMES)
        columns = list(array.reshape(len(array), -1).T) if array.ndim and array.size else []
        if np.ma.isMA(array):
            array = np.ma.filled(array.astype(np.float64), np.nan)

    dtype = np.float32 if array.dtype == np.float32 else np.float64
    if not (_is_plain(array) and array.ndim == 2):
        array = check_array(
            array,
            dtype=dtype,
            ensure_all_finite=False,
            estimator=estimator,
            input_name=name,
            **options,
        )
    integers = {
        index: np.ma.getdata(column)
        for index, column in enumerate(columns)
        if has_large_integers(np.ma.filled(column, 0))
    }
    epsilons = [_epsilon(column.dtype) for column in columns]
    return Values(
        np.require(array, requirements=["F" if array.flags.f_contiguous else "C", "A"]),
        integers,
        epsilons,
    )


def _refuse_non_finite(matrix: Any, name: str, run: Run, labels: Array | None) -> None:
    if _native.all_finite(to_native(matrix), (run[0], None)):
        return
    if scipy.sparse.issparse(matrix):
        entries = matrix.tocoo()
        first = np.argmin(np.isfinite(entries.data))
        row, column = entries.row[first], entries.col[first]
    else:
        row, column = np.argwhere(~np.isfinite(matrix))[0]
    cause = "NaN or a missing value" if np.isnan(matrix[row, column]) else "infinity"
    place = (
        f"row {row}"
        if matrix.shape[1] == 1 and labels is None
        else f"row {row}, column {int(column) if labels is None else labels[column]!r}"
    )
    raise ValueError(f"Input {name} contains {cause}, first in {place}; drop or impute such rows")
