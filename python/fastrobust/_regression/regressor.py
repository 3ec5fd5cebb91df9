"""What the estimators share: the one native fit, its result, and predicting with it."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .. import _native
from .._arguments import Equation, Run, to_matrix
from .._input.arrays import Array
from .._input.features import Values, read_features
from .._options import check_jobs
from .core_options import CoreOptions
from .training import Training, check_finite_features, to_columns

_PRIVATE_STATE = ("_origins", "_level", "_weighting", "_reach", "_had_sigma")


class LinearRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor whose fitted state is ``coef_`` and ``intercept_``."""

    _had_sigma = False
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_origins")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def predict(self, X: Any) -> Array:
        """Predict with the fitted model.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions.
        """
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._predict(read_features(self, X, reset=False), Run(check_jobs(self.n_jobs)))

    def _predict(self, features: Values, run: Run) -> Array:
        levels: Any = self._level if self._origins else self.intercept_
        equation = Equation(
            slopes=np.ascontiguousarray(self.coef_, np.float64).ravel(),
            origins=self._origins,
            levels=[levels] if isinstance(levels, float) else np.ravel(levels).tolist(),
        )
        out = np.empty((len(equation.levels), features.floats.shape[0]))
        _native.predict(to_columns(features), equation, out.ravel(), run)
        # A bad value in X shows in its prediction, which saves reading X twice.
        if not _native.all_finite(to_matrix(out), run):
            check_finite_features(self, features, run)
        return out.T if self.coef_.ndim == 2 else out.ravel()

    def _core_options(self) -> CoreOptions:
        """Check the options, and return them for a fit that calls no Python."""
        raise NotImplementedError

    def _forget_fit(self) -> None:
        """Leave nothing of an earlier fit, in case this one fails or has other attributes."""
        for name in [name for name in vars(self) if name.endswith("_") or name in _PRIVATE_STATE]:
            delattr(self, name)

    def _fit_in_core(
        self, data: Training, options: CoreOptions, run: Run, callbacks: Any = None
    ) -> _native.FitReport:
        """Fit, and store what all estimators have."""
        fit = _native.fit(data.to_native(), options, callbacks, run)
        equation = fit.equation
        y_shape = data.targets.floats.shape[1:]
        self.coef_ = equation.slopes.reshape(*y_shape, -1)
        self.intercept_ = per_target(equation.intercepts, y_shape)
        self.inlier_mask_ = fit.inliers
        self._had_sigma = data.sigma is not None
        self._origins = equation.origins
        self._level = per_target(equation.levels, y_shape) if self._origins else None
        return fit


def per_target(values: list[float], y_shape: tuple[int, ...]) -> Any:
    """Return a float for a 1-D y, and else an array. `y_shape` is that of one row of y."""
    return np.array(values) if y_shape else values[0]


def core_options(estimator: Any) -> CoreOptions:
    """Return the options with which the core can fit one of our estimators on its own."""
    if not isinstance(estimator, LinearRegressor):
        raise TypeError(
            f"estimator must be a Ransac, a TheilSen or an MMRegressor; got {estimator!r:.80}"
        )
    return estimator._core_options()
