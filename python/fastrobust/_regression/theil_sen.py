"""`TheilSen`."""

import warnings
from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning

from .._options import check_count, check_flag, check_number, running, seed_from
from .core_options import TheilSenOptions
from .regressor import LinearRegressor, warn_if_flat
from .training import read_training


class TheilSen(LinearRegressor):
    """Theil-Sen regression, in O(n log n) time.

    With one feature it is exact: the slope is the median of the slopes between all pairs of rows,
    at any size. With several it is a seeded, trimmed procedure: gross outliers are excluded, and
    Theil-Sen slopes are taken feature by feature until they settle. The intercept is the median
    residual of the rows used.

    Parameters
    ----------
    fit_intercept : bool, default=True
        If False, the fit passes through the origin. One feature then gives the median of y / x.
    max_iter : int, default=300
        The most sweeps over several features. If they do not settle, a ``ConvergenceWarning``.
    tol : float, default=1e-3
        The sweeps have settled when none moves the fit by more than this share of the scale of
        the residuals.
    random_state : int, RandomState, Generator or None, default=0
        Chooses the rows from which a fit of several features starts. One feature never needs it.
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
    inlier_mask_ : ndarray of bool of shape (n_samples,)
        The rows that the slopes were taken from: all of them for one feature.
    n_iter_ : int
        The number of sweeps; 1 for one feature.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    See Also
    --------
    Ransac : Withstands more outliers.

    Notes
    -----
    The line for one feature is that of [1]_ and [2]_. Its slope is selected without listing the
    pairs, as in [3]_.

    References
    ----------
    .. [1] Theil, H. (1950). "A rank-invariant method of linear and polynomial regression analysis",
       I to III. *Proceedings of the Koninklijke Nederlandse Akademie van Wetenschappen* 53,
       386-392, 521-525 and 1397-1412.
    .. [2] Sen, P. K. (1968). "Estimates of the regression coefficient based on Kendall's tau".
       *Journal of the American Statistical Association* 63, 1379-1389.
    .. [3] Dillencourt, M. B., Mount, D. M. and Netanyahu, N. S. (1992). "A randomized algorithm for
       slope selection". *International Journal of Computational Geometry & Applications* 2, 1-27.

    Examples
    --------
    >>> from fastrobust import TheilSen
    >>> model = TheilSen().fit([[0], [1], [2], [3], [4]], [1, 3, 5, 7, 90])
    >>> model.coef_, model.intercept_
    (array([2.]), 1.0)
    """

    # Pickles name the public path, so that they outlive the private layout.
    __module__ = "fastrobust"

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        max_iter: int = 300,
        tol: float = 1e-3,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_samples, n_features)
            The features, without missing values. A sparse matrix is made dense.
        y : array_like of shape (n_samples,)
            The target.

        Returns
        -------
        TheilSen
            The fitted estimator.
        """
        self._forget_fit()
        options = self._core_options()
        with running(self.n_jobs, self.verbose, "TheilSen", "steps") as run:
            data = read_training(self, X, y, sample_weight=None, sigma=None, run=run)
            fit = self._fit_in_core(data, options, run)
        self.n_iter_ = fit.iterations
        warn_if_flat(fit)
        if not fit.converged:
            message = (
                f"The slopes did not settle in max_iter={self.max_iter} sweeps; raise it or tol"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _core_options(self) -> TheilSenOptions:
        return TheilSenOptions(
            intercept=check_flag("fit_intercept", self.fit_intercept),
            max_sweeps=check_count("max_iter", self.max_iter, 1),
            tolerance=check_number("tol", self.tol, 0),
            seed=seed_from(self.random_state),
        )
