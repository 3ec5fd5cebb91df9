"""The Python objects that the native RANSAC search calls back.

Their other halves are in ``rust/bindings/src/callbacks.rs``.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._input.arrays import Array
from .training import Training

_LINEAR = {
    linear_model.ARDRegression,
    linear_model.BayesianRidge,
    linear_model.ElasticNet,
    linear_model.ElasticNetCV,
    linear_model.HuberRegressor,
    linear_model.Lars,
    linear_model.Lasso,
    linear_model.LassoCV,
    linear_model.LassoLars,
    linear_model.LinearRegression,
    linear_model.OrthogonalMatchingPursuit,
    linear_model.QuantileRegressor,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.SGDRegressor,
}
"""Estimators that predict ``X @ coef_ + intercept_``."""


def row_losses(loss: Any, y: Array, predicted: Array) -> Array:
    """Return the loss of each row, summed over the targets."""
    if not callable(loss):
        errors = np.abs(y - predicted).reshape(len(y), -1)
        summed: Array = (errors**2 if loss == "squared_error" else errors).sum(axis=1)
        return summed
    losses = np.asarray(loss(y, predicted), dtype=np.float64)
    if losses.shape not in ((len(y),), y.shape):
        raise ValueError(
            f"loss must return one value for each of the {len(y)} rows; got shape {losses.shape}"
        )
    return np.ascontiguousarray(losses.reshape(len(y), -1).sum(axis=1))


@dataclass(frozen=True)
class Learner:
    """A scikit-learn estimator, bound to its data."""

    prototype: Any
    X: Any
    y: Array
    weights: Array | None
    weight_unit: float
    """The caller's weight that the core counts as 1."""
    sigma: Array | None

    @classmethod
    def bind(cls, estimator: Any, data: Training, seed: int) -> "Learner":
        """Bind an unfitted copy of the caller's estimator, with its randomness fixed."""
        is_weighted = data.weights is not None or data.sigma is not None
        if is_weighted and not has_fit_parameter(estimator, "sample_weight"):
            raise ValueError(
                f"{type(estimator).__name__} does not support sample_weight. "
                "Leave that and sigma out, or choose another estimator"
            )
        prototype = clone(estimator)
        unseeded = [
            key
            for key, value in prototype.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        prototype = prototype.set_params(**dict.fromkeys(unseeded, seed % 2**32))
        return cls(
            prototype=prototype,
            X=data.features.floats,
            y=data.targets.floats,
            weights=data.weights,
            weight_unit=1.0 if data.weights is None else data.weights.max(),
            sigma=data.sigma,
        )

    @property
    def is_linear(self) -> bool:
        """Whether `terms` describes the fitted estimator in full."""
        return type(self.prototype) in _LINEAR

    def subset(self, rows: Array, weights: Array | None) -> "Learner":
        """Bind the estimator to some of the rows, with new weights in the core's unit."""
        if weights is not None:
            weights = weights * self.weight_unit
        elif self.weights is not None:
            weights = self.weights[rows]
        sigma = None if self.sigma is None else self.sigma[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], weights=weights, sigma=sigma)

    def fit(self, rows: Array | None = None, factors: Array | None = None) -> Any:
        """Return a copy of the estimator, fitted to some rows, whose weights have `factors`."""
        model = deepcopy(self.prototype)
        weights = factors
        rows = np.arange(len(self.y)) if rows is None else rows
        # Numbered rows are copied several times faster than masked ones.
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        X = self.X.take(rows, axis=0) if isinstance(self.X, np.ndarray) else self.X[rows]
        if self.weights is not None:
            weights = self.weights[rows] * (1 if factors is None else factors)
        if self.sigma is not None:
            precisions = (np.median(self.sigma) / self.sigma[rows]) ** 2
            weights = precisions * (1 if weights is None else weights)
        model.fit(X, self.y[rows], **({} if weights is None else {"sample_weight": weights}))
        return model

    def fit_weighted(self, factors: Array) -> Any:
        """Fit with each row's weight multiplied, or else to the rows that count at least half."""
        if not has_fit_parameter(self.prototype, "sample_weight"):
            return self.fit(factors >= factors.max() / 2)
        return self.fit(factors > 0, factors[factors > 0])

    def predict(self, model: Any) -> Array:
        """Predict all rows, one target after another."""
        predicted = np.asarray(model.predict(self.X), dtype=np.float64)
        if predicted.size != self.y.size:
            raise ValueError(
                f"estimator predicted shape {predicted.shape} for a y of shape {self.y.shape}"
            )
        by_target = predicted.reshape(len(self.y), -1).T
        return (by_target if self.sigma is None else by_target / self.sigma).ravel()

    def terms(self, model: Any) -> Array:
        """Return a linear model's coefficients and then its intercept, target by target."""
        terms = np.empty((self.y.size // len(self.y), self.X.shape[1] + 1))
        terms[:, :-1] = model.coef_
        terms[:, -1] = model.intercept_
        return terms.ravel()

    def score(self, model: Any, inliers: Array) -> float:
        """Return the model's own score on its inliers, which needs two of them."""
        return (
            float(model.score(self.X[inliers], self.y[inliers])) if inliers.sum() > 1 else -np.inf
        )


@dataclass(frozen=True)
class Callbacks:
    """The caller's checks and loss, which see the data as the caller gave it."""

    data: Training
    data_check: Callable[..., Any] | None
    model_check: Callable[..., Any] | None
    loss: Any
    to_estimator: Callable[[Any], Any]
    """Turns the core's model into the estimator that `model_check` is shown."""

    def _rows(self, sample: Array) -> tuple[Any, Array]:
        return self.data.features.floats[sample], self.data.targets.floats[sample]

    def is_data_valid(self, sample: Array) -> Any:
        """Ask the caller about a sample."""
        return self.data_check is None or self.data_check(*self._rows(sample))

    def is_model_valid(self, model: Any, sample: Array) -> Any:
        """Ask the caller about a model, and the sample that it came from."""
        if self.model_check is None:
            return True
        return self.model_check(self.to_estimator(model), *self._rows(sample))

    def losses(self, rows: Array | None, predictions: Array) -> Array:
        """Return the caller's loss for some rows, or for all.

        The predictions are for one target after another, and are already divided by any sigma.
        """
        chosen = slice(None) if rows is None else rows
        y = self.data.targets.floats[chosen]
        if self.data.sigma is not None:
            y = (y.T / self.data.sigma[chosen]).T
        return row_losses(self.loss, y, predictions.reshape(-1, len(y)).T.reshape(y.shape))
