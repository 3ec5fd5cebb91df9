"""What `TheilSen` and `Ransac` share: a fitted linear model, and predicting with it."""

from fractions import Fraction
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .. import _native
from .._input.arrays import Array
from .._input.features import Values, check_finite, read_features, to_native
from .._options import Run, check_count, check_jobs


class LinearRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor whose fitted state is ``coef_`` and ``intercept_``."""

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

    def _forget_fit(self) -> None:
        """Leave nothing of an earlier fit, in case this one fails or has other attributes."""
        for name in [
            name for name in vars(self) if name.endswith("_") or name in ("_origins", "_level")
        ]:
            delattr(self, name)

    def _keep_terms(
        self, terms: Any, shape: tuple[int, ...], origins: dict[int, int], y_origins: dict[int, int]
    ) -> None:
        """Store a model fitted to data less the origins. `shape` is that of a row of y."""
        self.coef_, self.intercept_ = split_terms(terms, shape, origins, y_origins)
        # Far from 0 the intercept is too coarse to predict with, unlike the level at the origins.
        self._level = split_terms(terms, shape, {}, y_origins)[1] if origins else None
        self._origins = origins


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


def seed_from(random_state: Any) -> int:
    """Return the seed of the core's random streams."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**63, dtype=np.uint64))
    return check_count("random_state", random_state, 0)
