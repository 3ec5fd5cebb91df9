"""`Summary`: the uncertainty of a fit, and how it is shown."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from .. import _native
from .._arguments import Equation, Run
from .._input.arrays import Array
from .._input.features import Values, read_features, read_sigma
from .._options import check_choice
from .pipelines import split_pipeline
from .regressor import had_sigma, predict_features
from .training import to_columns

_COLUMNS = ("coef", "stderr", "low", "high", "pvalue")


class Errors(NamedTuple):
    """The uncertainty of some estimates."""

    standard: Array
    one_sided: Array | float
    """Its square adds to the variance on its own side, and takes from that on the other."""
    placement: Array | float
    """How far the middle of the interval lies from the estimate."""

    def towards(self, side: Array | float) -> Array:
        """Return the standard errors on the side of the given sign."""
        share = self.one_sided / np.where(self.standard == 0, 1, self.standard)
        errors: Array = self.standard * np.sqrt(1 + side * share * np.abs(share))
        return errors

    def limits(self, estimates: Array, quantile: float) -> tuple[Array, Array]:
        """Return intervals of so many standard errors, which always hold the estimates."""
        return (
            estimates + np.minimum(self.placement - quantile * self.towards(-1), 0),
            estimates + np.maximum(self.placement + quantile * self.towards(1), 0),
        )


@dataclass(frozen=True)
class Spread:
    """The errors of a plane, as changes to its terms.

    Each column is one change. Its first row is for the plane's level at the `centres`, and the
    others are for the slopes. Far from the origin, that is much better conditioned than the
    covariance.
    """

    factor: Array
    """Uncorrelated changes, each of one standard error."""
    origins: dict[int, int]
    centres: Array
    one_sided: Array | None = None
    placement: Array | None = None

    def errors(self, effect: Callable[[Array], Array]) -> Errors:
        """Return the errors of estimates, given the effect that columns of changes have on them."""

        def of_one(change: Array | None) -> Array | float:
            return 0.0 if change is None else effect(change[:, None])[:, 0]

        return Errors(norms(effect(self.factor)), of_one(self.one_sided), of_one(self.placement))

    def on_predictions(self, changes: Array, features: Values) -> Array:
        """Return how far each of the changes moves the plane at each row."""
        slopes = np.nan_to_num(changes[1:])
        levels = changes[0] - self.centres @ slopes
        moves = np.empty((len(levels), features.floats.shape[0]))
        equation = Equation(slopes.T.ravel(), self.origins, levels.tolist())
        _native.predict(to_columns(features), equation, moves.ravel(), Run())
        return moves.T

    def on_terms(self, changes: Array, *, intercept: bool) -> Array:
        """Return how far each change moves the intercept, if there is one, and the slopes."""
        if not intercept:
            return changes[1:]
        centres = self.centres + [self.origins.get(at, 0.0) for at in range(len(self.centres))]
        at_zero = changes[0] - centres.astype(np.float64) @ np.nan_to_num(changes[1:])
        return np.vstack([at_zero, changes[1:]])


def student_quantile(degrees_of_freedom: float, confidence: float) -> float:
    """Return the half width of an interval, in standard errors."""
    return float(stdtrit(degrees_of_freedom, (1 + confidence) / 2))


def norms(rows: Array) -> Array:
    """Return the length of each row, without overflow."""
    lengths: Array = np.hypot.reduce(rows, axis=1, initial=0.0)
    return lengths


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """The result of `summarize`.

    Attributes
    ----------
    names : ndarray of str
        "intercept", if there is one, and then the features. The other arrays follow this order.
    coef, stderr, low, high, pvalue : ndarray
        Each term, its standard error, its interval, and the two-sided test that it is 0. A column
        that depends on earlier ones has NaN for all but `coef`. An interval is longer on one side
        if the refits stray to that side.
    covariance : ndarray
        Of the terms.
    scale : float
        The standard deviation of the noise in the inliers, over `sigma` if that was given. It is
        the estimator's ``scale_`` if that has one.
    n : int
        The rows of positive weight.
    outliers : ndarray of int
        The positions of those among them that are not in the fit's ``inlier_mask_``.
    confidence : float
        The level of all intervals.
    fit : estimator
        A copy of what was summarized.

    Examples
    --------
    >>> import numpy as np
    >>> from fastrobust import MMRegressor, summarize
    >>> X = np.arange(50.0)[:, None]
    >>> y = 2 * X[:, 0] + np.random.default_rng(0).normal(size=50)
    >>> low, high = summarize(MMRegressor().fit(X, y), X, y).interval([[20]])
    >>> bool(low[0] < 40 < high[0])
    True
    """

    names: Array
    coef: Array
    stderr: Array
    low: Array
    high: Array
    pvalue: Array
    covariance: Array
    scale: float
    n: int
    outliers: Array
    confidence: float
    fit: Any
    _spread: Spread
    _freedom: float
    _noise: float | None = None
    """The inliers' standard deviation, for new rows. Outliers inflate MM's scale beyond it."""

    __module__ = "fastrobust"

    def interval(
        self, X: Any, kind: Literal["mean", "observation"] = "mean", *, sigma: Any = None
    ) -> tuple[Array, Array]:
        """Find the interval at each row of X.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
            The rows, as `fit` takes them.
        kind : {"mean", "observation"}, default="mean"
            For the fitted line, or for a new inlier. The latter assumes normal noise of one
            size in all rows, or in proportion to `sigma`.
        sigma : array_like of shape (n_samples,), optional
            The noise levels of the new rows, which "observation" needs if the fit had any.

        Returns
        -------
        low, high : ndarray of shape (n_samples,)
            The limits.
        """
        check_choice("kind", kind, "mean", "observation")
        steps, estimator = split_pipeline(self.fit)
        X = X if steps is None else steps.transform(X)
        features = read_features(estimator, X, reset=False)
        fitted = predict_features(estimator, features).ravel()
        errors = self._spread.errors(partial(self._spread.on_predictions, features=features))
        if kind == "observation":
            if (sigma is None) == had_sigma(estimator):
                raise ValueError("pass sigma for the new rows if, and only if, the fit had one")
            levels = 1 if sigma is None else read_sigma(sigma, len(fitted))
            noise = self.scale if self._noise is None else self._noise
            errors = errors._replace(standard=np.hypot(errors.standard, levels * noise))
        return errors.limits(fitted, student_quantile(self._freedom, self.confidence))

    def to_frame(self) -> Any:
        """Tabulate the terms.

        Returns
        -------
        pandas.DataFrame
            ``coef``, ``stderr``, ``low``, ``high`` and ``pvalue``, indexed by `names`.
        """
        import pandas as pd

        return pd.DataFrame({name: getattr(self, name) for name in _COLUMNS}, self.names)

    def _caption(self) -> str:
        return (
            f"{type(split_pipeline(self.fit)[1]).__name__}: {self.n:,} rows, "
            f"{len(self.outliers):,} outliers, scale {self.scale:.4g}, "
            f"{100 * self.confidence:g}% intervals"
        )

    def _cells(self) -> list[list[str]]:
        rows = zip(self.names, *(getattr(self, name) for name in _COLUMNS), strict=True)
        return [["", *_COLUMNS]] + [
            [name, *(f"{value:.5g}" for value in values), f"{pvalue:.2g}"]
            for name, *values, pvalue in rows
        ]

    def __repr__(self) -> str:
        cells = self._cells()
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in cells
        ]
        return "\n".join([self._caption(), *lines])

    def _repr_html_(self) -> str:
        header, *rows = ([escape(cell) for cell in row] for row in self._cells())
        body = "".join(
            f"<tr><th>{name}</th><td>{'</td><td>'.join(row)}</td></tr>" for name, *row in rows
        )
        return (
            f"<table><caption>{self._caption()}</caption>"
            f"<tr><th>{'</th><th>'.join(header)}</th></tr>{body}</table>"
        )
