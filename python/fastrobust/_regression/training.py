"""The data of a fit: checked, and handed to the core."""

from typing import Any, NamedTuple

from .. import _native
from .._arguments import Columns, IntegerColumn, RegressionInput, Run, to_column, to_matrix
from .._input.arrays import Array
from .._input.features import (
    Values,
    non_finite_error,
    read_features,
    read_sigma,
    read_targets,
    read_weights,
)


class Training(NamedTuple):
    """Finite data, in the caller's units."""

    features: Values
    targets: Values
    weights: Array | None
    sigma: Array | None

    def to_native(self) -> RegressionInput:
        """Return the data as the core takes it."""
        return RegressionInput(
            x=to_columns(self.features),
            y=to_columns(self.targets),
            weights=self.weights,
            sigma=self.sigma,
        )


def read_training(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any,
    sigma: Any,
    run: Run,
    reset: bool = True,
    several_targets: bool = False,
) -> Training:
    """Check the arguments of a fit. If `reset`, the estimator records the features of X."""
    features = read_features(estimator, X, reset=reset)
    check_finite_features(estimator, features, run)
    rows = features.floats.shape[0]
    targets = read_targets(estimator, y, rows, several=several_targets)
    _check_finite(targets.floats.reshape(rows, -1), "y", None, run)
    return Training(
        features=features,
        targets=targets,
        weights=None if sample_weight is None else read_weights(sample_weight, rows),
        sigma=None if sigma is None else read_sigma(sigma, rows),
    )


def check_finite_features(estimator: Any, features: Values, run: Run) -> None:
    """Refuse an X with a missing or infinite value, and say where that is."""
    _check_finite(features.floats, "X", getattr(estimator, "feature_names_in_", None), run)


def _check_finite(matrix: Any, name: str, labels: Array | None, run: Run) -> None:
    if not _native.all_finite(to_matrix(matrix), Run(run.n_jobs)):
        raise non_finite_error(matrix, name, labels)


def to_columns(values: Values) -> Columns:
    """Return an X or a y as the core takes it."""
    floats = values.floats
    integers = []
    for index, column in values.integers.items():
        exact = to_column(column)
        integers.append(IntegerColumn(column=index, values=exact.values, offset=exact.offset))
    matrix = to_matrix(floats[:, None] if floats.ndim == 1 else floats)
    return Columns(matrix, integers, values.epsilons)
