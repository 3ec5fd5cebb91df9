"""Reads the X, y, weights and sigma of an estimator."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

from .arrays import (
    EXACT_INTEGERS,
    Array,
    has_large_integers,
    holds_times,
    real_columns,
    to_array,
    to_floats,
    to_real,
)
from .tables import collected, is_table

FIX_FOR_TIMES = "convert it to a number in the unit that you want, such as days since a start date"
_DOUBLE_EPSILON = float(np.finfo(np.float64).eps)


class Values(NamedTuple):
    """A dense or CSR matrix of floats, or a vector, with what converting to floats has lost."""

    floats: Any
    integers: dict[int, Array]
    """The columns of integers that are too large for a float, by their positions."""
    epsilons: list[float]
    """For each column, the machine epsilon of the dtype in which the caller held it."""


def read_features(estimator: Any, X: Any, *, reset: bool) -> Values:
    """Convert X. Record its number of features and their names if `reset`, or else compare them."""
    if _is_contiguous_floats(X) and X.ndim == 2 and not hasattr(estimator, "feature_names_in_"):
        # scikit-learn's checks take longer than a small fit does.
        if reset:
            estimator.n_features_in_ = X.shape[1]
        elif X.shape[1] != estimator.n_features_in_:
            validate_data(estimator, X, reset=False, skip_check_array=True)
        return Values(X, {}, [epsilon_of(X.dtype)] * X.shape[1])
    X = collected(X)
    values = _read(estimator, X, "X", accept_sparse="csr")
    named = X if hasattr(X, "shape") else values.floats
    validate_data(estimator, named, reset=reset, skip_check_array=True)
    return values


def read_targets(estimator: Any, y: Any, rows: int, *, several: bool) -> Values:
    """Convert y, which may have several columns if `several`."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if _is_contiguous_floats(y) and y.ndim == 1:
        values = Values(y, {}, [epsilon_of(y.dtype)])
    else:
        values = _read(estimator, collected(y), "y", ensure_2d=False)
    floats = values.floats
    if not several and floats.ndim != 1:
        floats = column_or_1d(floats, warn=True)
    if floats.shape[:1] != (rows,):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {rows} rows, "
            f"and y has shape {floats.shape}"
        )
    return Values(np.asarray(floats, np.float64), values.integers, values.epsilons)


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


def _is_contiguous_floats(values: Any) -> bool:
    is_float = type(values) is np.ndarray and values.dtype in (np.float64, np.float32)
    return bool(is_float and values.size and values.flags.forc and values.flags.aligned)


def epsilon_of(dtype: Any) -> float:
    """Return the relative precision of a dtype, once its values are float64."""
    if dtype.kind != "f" or dtype.itemsize >= 8:
        return _DOUBLE_EPSILON
    return float(np.finfo(dtype).eps)


def _read(estimator: Any, values: Any, name: str, **options: Any) -> Values:
    def checked(array: Any, **more: Any) -> Any:
        return check_array(
            array, ensure_all_finite=False, estimator=estimator, input_name=name, **options, **more
        )

    if scipy.sparse.issparse(values):
        return _sparse_values(checked(values))
    if is_table(values) and values.shape[1]:
        columns = real_columns(values, name, FIX_FOR_TIMES)
        array = np.array([_with_nan_for_gaps(column) for column in columns], np.float64).T
    else:
        array = _real_if_possible(to_array(values, name), name)
        columns = list(array.reshape(len(array), -1).T) if array.ndim and array.size else []
        array = _with_nan_for_gaps(array)

    if not (_is_contiguous_floats(array) and array.ndim == 2):
        array = checked(array, dtype=np.float32 if array.dtype == np.float32 else np.float64)
    return Values(
        floats=np.require(array, requirements=["F" if array.flags.f_contiguous else "C", "A"]),
        integers={
            index: np.ma.getdata(column)
            for index, column in enumerate(columns)
            if has_large_integers(np.ma.filled(column, 0))
        },
        epsilons=[epsilon_of(column.dtype) for column in columns],
    )


def _sparse_values(matrix: Any) -> Values:
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    integers = {}
    if has_large_integers(matrix.data):
        large = np.unique(matrix.indices[np.abs(matrix.data) > EXACT_INTEGERS])
        integers = {int(index): matrix[:, [index]].toarray().ravel() for index in large}
    epsilons = [epsilon_of(matrix.dtype)] * matrix.shape[1]
    return Values(matrix.astype(np.float64, copy=False), integers, epsilons)


def _real_if_possible(array: Array, name: str) -> Array:
    """Leave complex numbers and other objects to scikit-learn, whose wording its checks expect."""
    if (
        array.dtype.kind not in "cO"
        or holds_times(array)
        or any(isinstance(item, (str, int)) for item in array.flat[:1])
    ):
        return to_real(array, name, FIX_FOR_TIMES)
    return array


def _with_nan_for_gaps(array: Array) -> Array:
    return np.ma.filled(array.astype(np.float64), np.nan) if np.ma.isMA(array) else array


def non_finite_error(matrix: Any, name: str, labels: Array | None) -> ValueError:
    """Return an error that names where the first missing or infinite value of a matrix is."""
    if scipy.sparse.issparse(matrix):
        entries = matrix.tocoo()
        first = np.argmin(np.isfinite(entries.data))
        row = entries.row[first]
        column = entries.col[first]
    else:
        row, column = np.argwhere(~np.isfinite(matrix))[0]
    cause = "NaN or a missing value" if np.isnan(matrix[row, column]) else "infinity"
    place = (
        f"row {row}"
        if matrix.shape[1] == 1 and labels is None
        else f"row {row}, column {int(column) if labels is None else labels[column]!r}"
    )
    return ValueError(f"Input {name} contains {cause}, first in {place}; drop or impute such rows")
