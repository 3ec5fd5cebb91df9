"""`MMRegressor`."""

import warnings
from functools import lru_cache
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _native
from .._input.arrays import Array
from .._options import check_count, check_flag, check_level, check_number, running, seed_from
from .core_options import MmOptions
from .regressor import LinearRegressor, warn_if_flat
from .training import read_training

_tuning_constant = lru_cache(_native.bisquare_tuning_constant)
"""Finding it takes longer than a small fit does."""


class MMRegressor(LinearRegressor):
    """Yohai's MM estimator, with the defaults of R's ``lmrob``.

    It withstands up to half of the rows being outliers, and loses little to least squares where
    there are none. An S-estimate finds the scale of the noise. The fit then gives each row a weight
    that falls smoothly with its residual, to 0 at about 4.7 times that scale.

    Parameters
    ----------
    efficiency : float, default=0.95
        The precision relative to least squares, under normal noise. Less of it means less bias from
        outliers that lie close by.
    fit_intercept : bool, default=True
        If False, the fit passes through the origin.
    max_iter : int, default=200
        The most reweighting steps in each of the two stages. If they do not converge, a
        ``ConvergenceWarning``.
    tol : float, default=1e-7
        A stage has converged when a step changes it by less than this share of the scale.
    random_state : int, RandomState, Generator or None, default=0
        Chooses the starts of the S-estimate.
    n_jobs : int, optional
        The number of threads; by default all that the process may use. The result is the same.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The slopes. A column that depends on earlier ones or on the intercept gets 0.
    intercept_ : float
        The intercept.
    scale_ : float
        The S-estimate of the noise's standard deviation. It is 0, with a warning, if most rows lie
        exactly on a plane, which is then the fit. If that is only because y is rounded or piles up
        at one value, it is half a rounding step, or comes from the other rows.
    weights_ : ndarray of shape (n_samples,)
        The robustness weights, from 0 to 1.
    inlier_mask_ : ndarray of bool of shape (n_samples,)
        ``weights_ > 0``.
    n_iter_ : int
        The steps of the second stage.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    See Also
    --------
    summarize : Standard errors and intervals for the fit.

    Notes
    -----
    The estimator is that of [1]_, with bisquare weights. The S-estimate is sought as in [2]_, from
    samples that are drawn as in [3]_ so that dummy columns do not make them singular.

    References
    ----------
    .. [1] Yohai, V. J. (1987). "High breakdown-point and high efficiency robust estimates for
       regression". *The Annals of Statistics* 15, 642-656.
    .. [2] Salibian-Barrera, M. and Yohai, V. J. (2006). "A fast algorithm for S-regression
       estimates". *Journal of Computational and Graphical Statistics* 15, 414-427.
    .. [3] Koller, M. and Stahel, W. A. (2017). "Nonsingular subsampling for regression S estimators
       with categorical predictors". *Computational Statistics* 32, 631-646.

    Examples
    --------
    >>> import numpy as np
    >>> from fastrobust import MMRegressor
    >>> x = np.arange(50.0)
    >>> y = 2 * x + np.random.default_rng(0).normal(0, 0.1, 50)
    >>> y[::10] += 15
    >>> model = MMRegressor().fit(x[:, None], y)
    >>> model.coef_.round(2), np.flatnonzero(~model.inlier_mask_)
    (array([2.]), array([ 0, 10, 20, 30, 40]))
    """

    # Pickles name the public path, so that they outlive the private layout.
    __module__ = "fastrobust"

    def __init__(
        self,
        *,
        efficiency: float = 0.95,
        fit_intercept: bool = True,
        max_iter: int = 200,
        tol: float = 1e-7,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.efficiency = efficiency
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, sigma: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_samples, n_features)
            The features, without missing values.
        y : array_like of shape (n_samples,)
            The target.
        sample_weight : array_like of shape (n_samples,), optional
            How much each row counts, in the fit and in who is the majority.
        sigma : array_like of shape (n_samples,), optional
            Each row's noise level, up to a common factor: error bars, or x itself where the error
            is a percentage. Residuals are divided by it, and ``scale_`` is in those units.

        Returns
        -------
        MMRegressor
            The fitted estimator.
        """
        self._forget_fit()
        options = self._core_options()
        with running(self.n_jobs, self.verbose, "MMRegressor", "trials") as run:
            data = read_training(self, X, y, sample_weight=sample_weight, sigma=sigma, run=run)
            fit = self._fit_in_core(data, options, run)
        self.scale_ = fit.scale
        self.weights_ = fit.copy_weights()
        self.n_iter_ = fit.iterations
        self._cutoff = fit.cutoff

        warn_if_flat(fit)
        if self.scale_ == 0 and not fit.is_flat_at_a_pile:
            warnings.warn(
                "Most rows lie exactly on a plane, so that plane is the fit, scale_ is 0, and all "
                "other rows are outliers",
                RuntimeWarning,
                stacklevel=2,
            )
        if not fit.converged:
            message = f"The fit did not converge in max_iter={self.max_iter} steps; raise it or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _find_inliers(self, y: Array, fitted: Array) -> Array:
        is_inlier: Array = np.abs(y.ravel() - fitted) <= self._cutoff
        return is_inlier

    def _core_options(self) -> MmOptions:
        return MmOptions(
            intercept=check_flag("fit_intercept", self.fit_intercept),
            tuning_constant=_tuning_constant(check_level("efficiency", self.efficiency)),
            max_steps=check_count("max_iter", self.max_iter, 1),
            tolerance=check_number("tol", self.tol, 0),
            seed=seed_from(self.random_state),
        )
