"""What the estimators share: the one native fit, its result, and predicting with it."""

import warnings
from copy import copy
from typing import Any, NamedTuple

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

_PRIVATE_STATE = ("_origins", "_level", "_cutoff", "_had_sigma", "_fingerprint")

Fingerprint = dict[str, int | None]
"""A digest of each argument of `fit`, by its name. It is None for one that was not given."""


class FinishedFit(NamedTuple):
    """What the core needs to repeat a fit."""

    options: CoreOptions
    equation: Equation
    chosen_inliers: Array | None
    """The inliers, if callbacks had a part in choosing them."""
    fingerprint: Fingerprint | None
    """None for a fit that was pickled before 0.3.0."""


class LinearRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor whose fitted state is ``coef_`` and ``intercept_``."""

    _had_sigma = False
    _fingerprint: Fingerprint | None = None
    n_jobs: int | None

    def __setstate__(self, state: dict[str, Any]) -> None:
        # 0.2.0 had another name for the cutoff, and kept weights that a summary now finds itself.
        renamed = {"_cutoff" if name == "_reach" else name: value for name, value in state.items()}
        renamed.pop("_weighting", None)
        super().__setstate__(renamed)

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

    def _equation(self) -> Equation:
        levels: Any = self._level if self._origins else self.intercept_
        return Equation(
            slopes=np.ascontiguousarray(self.coef_, np.float64).ravel(),
            origins=self._origins,
            levels=[levels] if isinstance(levels, float) else np.ravel(levels).tolist(),
        )

    def _predict(self, features: Values, run: Run) -> Array:
        equation = self._equation()
        out = np.empty((len(equation.levels), features.floats.shape[0]))
        _native.predict(to_columns(features), equation, out.ravel(), run)
        # A bad value in X shows in its prediction, which saves reading X twice.
        if not _native.all_finite(to_matrix(out), run):
            check_finite_features(self, features, run)
        return out.T if self.coef_.ndim == 2 else out.ravel()

    def _core_options(self) -> CoreOptions:
        """Check the options, and return them for a fit that calls no Python."""
        raise NotImplementedError

    def _finished_fit(self) -> FinishedFit:
        return FinishedFit(self._core_options(), self._equation(), None, self._fingerprint)

    def _is_linear(self) -> bool:
        return True

    def _find_inliers(self, y: Array, fitted: Array) -> Array | None:
        """Judge any rows as the fit judged its own. None if it has no rule for that."""
        return None

    def _threshold_as_residual(self) -> float | None:
        """Return the threshold in the units of y, if the fit has one."""
        return None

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
        self._fingerprint = fit.fingerprint
        self._origins = equation.origins
        self._level = per_target(equation.levels, y_shape) if self._origins else None
        return fit


def warn_if_flat(fit: _native.FitReport | _native.ExternalFitReport) -> None:
    """Warn the caller of `fit` about a result that says nothing of the rows that vary."""
    if isinstance(fit, _native.FitReport) and fit.is_flat_at_a_pile:
        warnings.warn(
            "y is mostly one value, so the fit is flat at that value and says nothing about the "
            "other rows. Fit those on their own, or use a model for counts or for censored data",
            RuntimeWarning,
            stacklevel=3,
        )


def per_target(values: list[float], y_shape: tuple[int, ...]) -> Any:
    """Return a float for a 1-D y, and else an array. `y_shape` is that of one row of y."""
    return np.array(values) if y_shape else values[0]


def _own(estimator: Any, argument: str) -> LinearRegressor:
    if not isinstance(estimator, LinearRegressor):
        raise TypeError(
            f"{argument} must be a Ransac, a TheilSen or an MMRegressor; got {estimator!r:.80}"
        )
    return estimator


def core_options(estimator: Any) -> CoreOptions:
    """Return the options with which the core can fit one of our estimators on its own."""
    return _own(estimator, "estimator")._core_options()


def finished_fit(estimator: Any) -> FinishedFit:
    """Return what the core needs to repeat the fit of one of our estimators."""
    # Reading the options draws from the estimator's random generator, which is the caller's.
    seeded = copy(_own(estimator, "fit"))
    seeded.random_state = 0
    check_is_fitted(seeded)
    return seeded._finished_fit()


def predict_features(estimator: LinearRegressor, features: Values) -> Array:
    """Predict from an X that has been read already."""
    return estimator._predict(features, Run())


def had_sigma(estimator: Any) -> bool:
    """Tell whether any estimator was fitted with `sigma`."""
    return isinstance(estimator, LinearRegressor) and estimator._had_sigma


def is_linear(estimator: Any) -> bool:
    """Tell whether an estimator predicts by its ``coef_``. A foreign one is taken to do so."""
    return not isinstance(estimator, LinearRegressor) or estimator._is_linear()


def find_inliers(estimator: Any, y: Array, fitted: Array) -> Array | None:
    """Tell inliers from outliers among these rows, or return None if the estimator cannot."""
    if had_sigma(estimator):
        # The rule needs each row's sigma, so only the verdicts on the fitted rows are known.
        mask: Array = estimator.inlier_mask_
        return mask if len(mask) == len(y) else None
    return estimator._find_inliers(y, fitted) if isinstance(estimator, LinearRegressor) else None


def threshold_as_residual(estimator: Any) -> float | None:
    """Return the largest residual of an inlier, if the estimator has one threshold for all rows."""
    is_own = isinstance(estimator, LinearRegressor)
    return estimator._threshold_as_residual() if is_own and not had_sigma(estimator) else None
