"""What the estimators share: a fitted linear model, and predicting with it."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .. import _native
from .._input.arrays import Array
from .._input.features import Values, check_finite, read_features, to_native
from .._options import Run, check_flag, check_jobs
from .training import Training, split_terms

_PRIVATE_STATE = ("_origins", "_level", "_weighting", "_reach", "_had_sigma")


class LinearRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor whose fitted state is ``coef_`` and ``intercept_``."""

    _had_sigma = False
    fit_intercept: bool
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_origins")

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
        run = (check_jobs(self.n_jobs), None)
        return self._predict(read_features(self, X, reset=False, sparse=True), run)

    def _predict(self, features: Values, run: Run) -> Array:
        terms = np.empty((np.size(self.intercept_), self.n_features_in_ + 1))
        terms[:, :-1] = self.coef_
        terms[:, -1] = self._level if self._origins else self.intercept_
        out = np.empty((len(terms), features.floats.shape[0]))
        _native.predict(to_native(features.shifted(self._origins)), terms.ravel(), out.ravel(), run)
        # A bad value in X shows in its prediction, which saves reading X twice.
        if not _native.all_finite(out, run):
            check_finite(self, features, run)
        return out.T if self.coef_.ndim == 2 else out.ravel()

    def _has_intercept(self) -> bool:
        return check_flag("fit_intercept", self.fit_intercept)

    def _residuals(self, data: Training, run: Run) -> Array:
        """Return y less its prediction, over sigma."""
        y = data.targets.floats
        predicted = self._predict(data.features, (run[0], None)).reshape(y.shape)
        return data.standardised(np.subtract(y, predicted, out=predicted))

    def _forget_fit(self) -> None:
        """Leave nothing of an earlier fit, in case this one fails or has other attributes."""
        for name in [name for name in vars(self) if name.endswith("_") or name in _PRIVATE_STATE]:
            delattr(self, name)

    def _keep_terms(
        self, terms: Any, shape: tuple[int, ...], origins: dict[int, int], y_origins: dict[int, int]
    ) -> None:
        """Store a model fitted to data less the origins. `shape` is that of a row of y."""
        self.coef_, self.intercept_ = split_terms(terms, shape, origins, y_origins)
        # Far from 0 the intercept is too coarse to predict with, unlike the level at the origins.
        self._level = split_terms(terms, shape, {}, y_origins)[1] if origins else None
        self._origins = origins
