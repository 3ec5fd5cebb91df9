"""The data of a fit, as the caller gave it and as the core reads it."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np
import scipy.sparse

from .._input.arrays import Array
from .._input.features import (
    Values,
    check_finite,
    read_features,
    read_sigma,
    read_targets,
    read_weights,
    to_native,
)
from .._options import Run


@dataclass(frozen=True)
class Training:
    """Checked data."""

    features: Values
    targets: Values
    weights: Array | None
    sigma: Array | None

    @classmethod
    def read(
        cls,
        estimator: Any,
        data: tuple[Any, Any, Any, Any],
        run: Run,
        *,
        reset: bool = True,
        several: bool = False,
    ) -> Self:
        """Check X, y, ``sample_weight`` and ``sigma``. y may have `several` columns."""
        X, y, sample_weight, sigma = data
        features = read_features(estimator, X, reset=reset, sparse=True)
        check_finite(estimator, features, run)
        rows = features.floats.shape[0]
        return cls(
            features,
            read_targets(estimator, y, rows, several=several, run=run),
            None if sample_weight is None else read_weights(sample_weight, rows),
            None if sigma is None else read_sigma(sigma, rows),
        )

    def used_rows(self) -> Array | None:
        """Mark the rows of positive weight, unless all have one."""
        return None if self.weights is None or self.weights.all() else self.weights > 0

    def take(self, rows: Array | None) -> Self:
        """Return some of the rows. None stands for all."""
        if rows is None:
            return self
        return replace(
            self,
            features=self.features.take(rows),
            targets=self.targets.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            sigma=None if self.sigma is None else self.sigma[rows],
        )

    def standardised(self, values: Array) -> Array:
        """Divide values that are shaped as y by sigma."""
        return values if self.sigma is None else (values.T / self.sigma).T


class CoreProblem:
    """Data whose rows have equal noise and whose integers fit floats, and the way back from it.

    The core's features are the caller's less `origins` and `centres`. With a varying sigma, the
    intercept is a first feature of its own.
    """

    def __init__(self, data: Training, intercept: bool, *, may_shift_y: bool = True) -> None:
        features, targets, sigma = data.features, data.targets, data.sigma
        self.shape = targets.floats.shape[1:]
        self.origins = features.origins() if intercept else {}
        self.y_origins = targets.origins() if intercept and may_shift_y else {}
        X, y = features.shifted(self.origins), targets.shifted(self.y_origins)
        self.intercept, self.epsilons = intercept, features.epsilons
        self.centres = np.zeros(X.shape[1])
        self._y_centres: Any = 0.0
        self.has_constant = False

        if sigma is not None and sigma.min() < sigma.max() and intercept:
            X = self._add_constant(X, y, sigma, may_shift_y)
        # Under an intercept, an equal sigma is no column of its own.
        self.unit = 1.0 if sigma is None or not self.intercept else float(sigma[0])
        if sigma is not None:
            y = data.standardised(y - self._y_centres)
            is_sparse = scipy.sparse.issparse(X)
            X = X.multiply(1 / sigma[:, None]).tocsr() if is_sparse else X / sigma[:, None]

        self.weights = None if data.weights is None else _relative_weights(data.weights)
        self.matrix = to_native(X)
        precisions = (self.epsilons, max(targets.epsilons))
        self.responses = (y.ravel(order="F"), len(y), self.weights, precisions)

    def _add_constant(self, X: Any, y: Array, sigma: Array, may_shift_y: bool) -> Any:
        """Return X with the intercept as its first column, and note the centres of X and y."""
        # Uncentred, the most precise rows would make every column look like the constant.
        precise = np.flatnonzero(sigma <= np.quantile(sigma, 0.1))[:1000]
        self._y_centres = np.median(y[precise], axis=0) if may_shift_y else 0.0
        self.intercept, self.has_constant = False, True
        self.epsilons = [min(self.epsilons), *self.epsilons]
        if scipy.sparse.issparse(X):
            return scipy.sparse.hstack([np.ones((len(y), 1)), X], format="csr")
        self.centres = np.median(X[precise], axis=0).astype(np.float64)
        return np.column_stack([np.ones(len(y)), X - self.centres])

    def terms(self, found: Any) -> Array:
        """Turn the core's terms into those for the caller's columns, less the origins."""
        terms = np.array(found, dtype=np.float64).reshape(*(self.shape or (1,)), -1)
        terms[:, -1] *= self.unit
        if self.has_constant:
            levels = terms[:, 0] + self._y_centres - terms[:, 1:-1] @ self.centres
            terms = np.column_stack([terms[:, 1:-1], levels])
        return terms


def _relative_weights(weights: Array) -> Array | None:
    """Scale weights so that their sums cannot overflow. Equal weights are no weights."""
    return None if weights.min() == weights.max() else np.maximum(weights / weights.max(), 1e-200)


def split_terms(
    terms: Any, shape: tuple[int, ...], origins: dict[int, int], y_origins: dict[int, int]
) -> tuple[Array, Any]:
    """Return ``coef_`` and ``intercept_`` from the core's terms, which are for shifted data."""
    rows = np.array(terms, dtype=np.float64).reshape(*(shape or (1,)), -1)
    for target, row in enumerate(rows if origins or y_origins else ()):
        moved = sum(Fraction(row[column]) * origin for column, origin in origins.items())
        row[-1] = float(Fraction(row[-1]) + y_origins.get(target, 0) - moved)
    return (
        (rows[:, :-1].copy(), rows[:, -1].copy())
        if shape
        else (rows[0, :-1].copy(), float(rows[0, -1]))
    )
