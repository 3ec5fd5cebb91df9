"""`summarize`."""

from copy import copy, deepcopy
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import stdtr, stdtrit
from sklearn.utils.validation import check_is_fitted

from .. import _native
from .._arguments import Run
from .._input.arrays import Array
from .._options import check_jobs, check_level, seed_from
from .bridge import row_losses
from .mm import MMRegressor
from .ransac import Ransac
from .summary import Spread, Summary, norms, split_pipeline
from .theil_sen import TheilSen
from .training import Training, read_training

_LEAST_CURVATURE = 0.25
"""Rows on the falling part of psi may take away all but this share of what the others determine."""

_NEAR_MISS = 3.0
"""A row within this many cuts might have been an inlier in another sample."""

_MM_DOUBT, _RANSAC_DOUBT = 120.0, 650.0
"""On few rows near misses make the fit jump, so the variance grows by this times their number over
the inliers squared; more where psi ends at a cut than where it fades out."""

_ROUNDING = 1e-12
"""A residual may differ from the one in the fit by this share of y."""

_OLD_MASK_REACH = 3.0
"""A `TheilSen` of 0.1.0 has no mask. It used the rows within about this many times the noise."""


def summarize(
    fit: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    sigma: Any = None,
    confidence: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Summary:
    """Find the standard errors, intervals and p-values of a fit.

    They come from each row's influence on the fit, so they hold for heavy tails, for noise that
    differs between rows, and among outliers. The rows must be independent.

    Parameters
    ----------
    fit : Ransac, TheilSen, MMRegressor or Pipeline
        A fitted linear estimator with one target, or a Pipeline that ends in one.
    X, y, sample_weight, sigma : array_like
        What it was fitted on.
    confidence : float, default=0.95
        The level of the intervals.
    random_state : int, RandomState, Generator or None, default=0
        The result does not depend on it, as nothing is resampled.
    n_jobs : int, optional
        The number of threads; by default all that the process may use.

    Returns
    -------
    Summary
        It prints as a table.

    Notes
    -----
    `MMRegressor` and `Ransac` get the sandwich covariance of their own weight function, with each
    row's score corrected for its leverage as in HC3 [1]_. Rows that just missed the cut widen it on
    small data. `TheilSen` gets the covariance of each row's share of Kendall's S, scaled as in
    Sen's interval [2]_. Limits use Student's t.

    Nothing is resampled, so a summary costs about as much as a fit, and at most four.

    References
    ----------
    .. [1] MacKinnon, J. G. and White, H. (1985). "Some heteroskedasticity-consistent covariance
       matrix estimators with improved finite sample properties". *Journal of Econometrics* 29,
       305-325.
    .. [2] Sen, P. K. (1968). "Estimates of the regression coefficient based on Kendall's tau".
       *Journal of the American Statistical Association* 63, 1379-1389.

    Examples
    --------
    >>> import numpy as np
    >>> from fastrobust import MMRegressor, summarize
    >>> X = np.arange(50.0)[:, None]
    >>> y = 2 * X[:, 0] + np.random.default_rng(0).normal(size=50)
    >>> y[::10] += 40
    >>> summary = summarize(MMRegressor().fit(X, y), X, y)
    >>> summary.stderr.round(2), summary.outliers
    (array([0.3 , 0.01]), array([ 0, 10, 20, 30, 40]))
    """
    confidence, run = check_level("confidence", confidence), Run(check_jobs(n_jobs))
    seed_from(random_state)
    steps, estimator = split_pipeline(fit)
    _check_estimator(estimator, is_weighted=sample_weight is not None or sigma is not None)
    if estimator._had_sigma and sigma is None:
        raise ValueError("the fit was made with sigma; pass it here too")
    X = X if steps is None else steps.transform(X)
    given = read_training(
        estimator,
        X,
        y,
        sample_weight=sample_weight,
        sigma=sigma,
        run=run,
        reset=False,
        several_targets=True,
    )
    if given.targets.floats.size != len(given.targets.floats):
        raise ValueError("y has several columns, and the fit has one target")
    fitted = estimator._predict(given.features, run).ravel()
    residuals = _over_sigma(given, given.targets.floats.ravel() - fitted)
    mask = _checked_mask(estimator, given, residuals, run)

    used = None if given.weights is None else given.weights > 0
    outliers = np.flatnonzero(~mask if used is None else ~mask & used)
    if used is not None:
        residuals, mask = residuals[used], mask[used]
    intercept = _has_intercept(estimator)
    unknowns = int(np.count_nonzero(estimator.coef_)) + intercept
    scale = _native.noise_of(residuals, mask, unknowns, run)
    if isinstance(estimator, TheilSen):
        spread = _theil_sen_spread(estimator, given, residuals, mask, run)
    else:
        spread = _sandwich_spread(estimator, given, residuals, mask, scale, run)

    first = 0 if intercept else 1
    factor = spread.at_zero()[first:]
    coef = np.append(estimator.intercept_, estimator.coef_)[first:]
    unknowns = max(unknowns, int(np.count_nonzero(~np.isnan(factor).any(axis=1))))
    freedom = float(np.count_nonzero(mask) - unknowns)
    if freedom < 1:
        raise ValueError(
            f"the fit has {len(coef)} terms and {mask.sum()} inliers, which leaves none to tell "
            "its error; use more rows or fewer features"
        )
    stderr = norms(factor)
    reach = stdtrit(freedom, (1 + confidence) / 2) * stderr
    with np.errstate(all="ignore"):
        ratio = np.where((coef == 0) & (stderr == 0), 0, np.abs(coef / stderr))
        covariance = factor @ factor.T
    return Summary(
        np.array(["intercept", *_names(steps, estimator)][first:], object),
        *(coef, stderr, coef - reach, coef + reach, 2 * stdtr(freedom, -ratio), covariance),
        *(scale, len(residuals), outliers, confidence),
        # A later fit replaces the attributes of the estimator, and may change a step in place.
        fit=copy(fit) if fit is estimator else deepcopy(fit),
        _spread=spread,
        _freedom=freedom,
    )


def _over_sigma(data: Training, values: Array) -> Array:
    return values if data.sigma is None else values / data.sigma


def _has_intercept(estimator: Any) -> bool:
    inner = getattr(estimator, "estimator_", estimator)
    return bool(inner.fit_intercept)


def _check_estimator(estimator: Any, *, is_weighted: bool) -> None:
    if not isinstance(estimator, (Ransac, TheilSen, MMRegressor)):
        raise TypeError(
            "fit must be a Ransac, a TheilSen or an MMRegressor, or a Pipeline that ends in one; "
            f"got {estimator!r:.80}"
        )
    check_is_fitted(estimator)
    if isinstance(estimator, Ransac) and not estimator._fitted_natively:
        raise ValueError(
            "summarize needs a Ransac without an estimator of its own: a penalty has no standard "
            "errors, and a transformer can go into a Pipeline before the Ransac"
        )
    if np.size(estimator.intercept_) > 1:
        raise ValueError("the fit has several targets; fit and summarize them one at a time")
    if isinstance(estimator, TheilSen) and is_weighted:
        raise ValueError("TheilSen is fitted without sample_weight and sigma, so leave them out")


def _names(steps: Any, estimator: Any) -> list[str]:
    if hasattr(estimator, "feature_names_in_"):
        return list(estimator.feature_names_in_)
    named = [] if steps is None else [step for _, step in steps.steps if hasattr(step, "fit")]
    if named and all(hasattr(step, "get_feature_names_out") for step in named):
        return list(steps.get_feature_names_out())
    return [f"x{column}" for column in range(estimator.n_features_in_)]


def _checked_mask(estimator: Any, data: Training, residuals: Array, run: Run) -> Array:
    """Return the fit's inliers, once the data has proved to be what it was fitted on."""
    mask: Array | None = getattr(estimator, "inlier_mask_", None)
    if mask is None:
        return _old_theil_sen_mask(estimator, residuals, run)
    if len(mask) != len(residuals):
        raise ValueError(f"the fit was made on {len(mask)} rows, and X has {len(residuals)}")

    y = _over_sigma(data, data.targets.floats.ravel())
    if isinstance(estimator, TheilSen):
        matches = not estimator.fit_intercept or _median_is_zero(estimator, y, residuals, mask)
    elif isinstance(estimator, Ransac) and callable(estimator.loss):
        fitted = _over_sigma(data, estimator._predict(data.features, run).ravel())
        losses = row_losses(estimator.loss, y, fitted)
        matches = np.array_equal(losses <= estimator.threshold_, mask)
    else:
        matches = _cut_gives_mask(estimator, y, residuals, mask)
    if matches and isinstance(estimator, MMRegressor) and estimator.scale_:
        matches = _weights_match(estimator, y, residuals)
    if not matches:
        raise ValueError(
            "the data does not match the fit's inlier_mask_; pass the X, y and sigma that it was "
            "fitted on, with the rows in the same order"
        )
    return mask


def _old_theil_sen_mask(estimator: TheilSen, residuals: Array, run: Run) -> Array:
    mask = np.ones(len(residuals), bool)
    if np.count_nonzero(estimator.coef_) > 1:
        mask = np.abs(residuals) <= _OLD_MASK_REACH * _native.noise_of(residuals, mask, 0, run)
    return mask


def _median_is_zero(estimator: TheilSen, y: Array, residuals: Array, mask: Array) -> bool:
    """Tell whether the inliers' median residual is 0, as the intercept made it."""
    slack = _ROUNDING * (abs(estimator.intercept_) * (not estimator._origins) + np.abs(y))
    sides = [np.count_nonzero(mask & side) for side in (residuals > slack, residuals < -slack)]
    return bool(2 * max(sides) <= np.count_nonzero(mask) + 1)


def _cut_gives_mask(
    estimator: Ransac | MMRegressor, y: Array, residuals: Array, mask: Array
) -> bool:
    """Tell whether the inliers are the rows within the cut, but for those right on it."""
    cut = _cut(estimator, residuals, mask)
    moved = np.flatnonzero(((-cut <= residuals) & (residuals <= cut)) != mask)
    slack = _ROUNDING * np.abs(y[moved]) + 1e-7 * cut
    return bool((np.abs(np.abs(residuals[moved]) - cut) <= slack).all())


def _weights_match(estimator: MMRegressor, y: Array, residuals: Array) -> bool:
    """Tell whether a sample of the residuals gives the fit's robustness weights."""
    some = slice(None, None, 1 + len(y) // 1000)
    shares = np.minimum(np.abs(residuals[some]) / estimator._reach, 1)
    change = np.abs((1 - shares**2) ** 2 - estimator.weights_[some])
    return bool((change <= 1e-6 + _ROUNDING * np.abs(y[some]) / estimator.scale_).all())


def _cut(estimator: Ransac | MMRegressor, residuals: Array, mask: Array) -> float:
    """Return the largest residual that an inlier may have."""
    if isinstance(estimator, MMRegressor):
        return estimator._reach
    if callable(estimator.loss):
        return float(np.abs(residuals[mask]).max())
    return estimator._threshold_as_residual()


def _sandwich_spread(
    estimator: Ransac | MMRegressor,
    data: Training,
    residuals: Array,
    mask: Array,
    scale: float,
    run: Run,
) -> Spread:
    cut = _cut(estimator, residuals, mask)
    excluded = np.zeros(0, bool)
    if isinstance(estimator, MMRegressor):
        psi, doubt = {"reach": cut}, _MM_DOUBT
    else:
        psi, doubt = {"cut": cut}, _RANSAC_DOUBT
        weighting: Any = estimator._weighting
        noise, excluded = weighting
        if noise is not None:
            psi["scale"], psi["freedom"] = noise
    unit, inliers = scale, int(np.count_nonzero(mask))
    near_misses = np.count_nonzero(np.abs(residuals[~mask]) < _NEAR_MISS * cut)
    scale *= np.sqrt(1 + doubt * near_misses / max(inliers, 1) ** 2)
    if not (scale and cut):
        # An exact fit has no error, but the sandwich still tells which columns count.
        psi, residuals, unit = {"cut": 1.0}, np.where(mask, 0.0, 9.0), 1.0
    intercept = _has_intercept(estimator)
    triangles, features, intercept_unit, x_centres = _native.sandwich(
        data.to_native(), intercept, (residuals, excluded, unit), psi, run
    )
    has_intercept = intercept and x_centres is None
    known, moves = _solve_sandwich(triangles, len(features) + has_intercept)

    # The core's unknowns are its intercept, if it has one, and its standardised features.
    shift = 1 if x_centres is None else 0
    places = np.array([0] * has_intercept + [column + shift for column, _, _ in features])
    units = np.array([intercept_unit] * has_intercept + [factor for _, _, factor in features])
    centres = np.zeros(estimator.n_features_in_) if x_centres is None else np.array(x_centres)
    factor = np.full((len(centres) + 1, moves.shape[1]), np.nan)
    factor[0] = 0
    factor[places[known]] = scale * moves * units[known, None]
    for column, origin, _ in features if has_intercept else ():
        centres[column] = origin * intercept_unit
    return Spread(factor, estimator._origins, centres)


def _solve_sandwich(triangles: list[Array], size: int) -> tuple[Array, Array]:
    """Return the unknowns that the data determines, and how independent errors move them."""
    rising, falling, scores = (entries.reshape(size, size) for entries in triangles)
    known = np.flatnonzero(np.diag(rising))
    inverse = solve_triangular(rising[np.ix_(known, known)], np.eye(len(known)), check_finite=False)
    falling, scores = falling[:, known] @ inverse, scores[:, known] @ inverse
    lost, axes = np.linalg.eigh(falling.T @ falling)
    return known, inverse @ (axes / np.maximum(1 - lost, _LEAST_CURVATURE)) @ axes.T @ scores.T


def _theil_sen_spread(
    estimator: TheilSen, data: Training, residuals: Array, mask: Array, run: Run
) -> Spread:
    inliers = data._replace(weights=mask.astype(np.float64)).to_native()
    intercept = _has_intercept(estimator)
    influences, centres = _native.theil_sen_influences(inliers, intercept, residuals[mask], run)
    influences = influences.reshape(len(centres) + 1, -1)
    sizes = np.maximum(influences.max(axis=1), -influences.min(axis=1))
    known = np.flatnonzero(np.isfinite(sizes))
    influences[~np.isfinite(sizes)] = 0
    influences /= np.where(sizes > 0, sizes, 1)[:, None]
    variances, axes = np.linalg.eigh((influences @ influences.T)[np.ix_(known, known)])
    factor = np.full((len(sizes), len(known)), np.nan)
    factor[known] = sizes[known, None] * axes * np.sqrt(np.maximum(variances, 0))
    return Spread(np.roll(factor, 1, axis=0), estimator._origins, np.array(centres))
