"""`summarize`."""

from copy import copy, deepcopy
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtr
from sklearn.utils.validation import has_fit_parameter

from .. import _native
from .._arguments import Run
from .._input.arrays import Array
from .._input.labels import label_codes
from .._options import check_level, running, seed_from
from .pipelines import feature_names, split_pipeline
from .regressor import Fingerprint, finished_fit, had_sigma
from .summary import Spread, Summary, student_quantile
from .training import Training, read_training


def summarize(
    fit: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    sigma: Any = None,
    cluster: Any = None,
    confidence: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Summary:
    """Find the standard errors, intervals and p-values of a fit.

    They come from refitting the estimator to subsets of the rows. So they hold for skewed, rounded
    and unequal noise, for heavy tails, and among outliers.

    Parameters
    ----------
    fit : Ransac, TheilSen, MMRegressor or Pipeline
        A fitted linear estimator with one target, or a Pipeline that ends in one.
    X, y, sample_weight, sigma : array_like
        What it was fitted on.
    cluster : array_like of shape (n_samples,), optional
        A label for each row. Rows with one label may depend on each other in any way, as repeated
        measurements of one person do. It takes about 30 clusters for the intervals to hold.
        Without labels, the rows must be independent.
    confidence : float, default=0.95
        The level of the intervals.
    random_state : int, RandomState, Generator or None, default=0
        Chooses the subsets. It moves a standard error by a few percent, and by up to a tenth where
        the fit jumps between optima.
    n_jobs : int, optional
        The number of threads; by default all that the process may use. The result is the same.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Summary
        It prints as a table.

    Notes
    -----
    The subsets are drawn without replacement [1]_, and hold half of the rows, or some hundreds on
    large data. A weighted least-squares fit to each serves as a control variate, since the sandwich
    formula [2]_ gives its covariance. Refits go on until the standard errors are steady. Limits use
    Student's t.

    A one-feature `TheilSen` slope of rounded values may sit in a tie, such as exactly 0. Its
    interval then holds both that slope and the slope of values that are spread over their rounding
    step. The p-value is the latter's.

    References
    ----------
    .. [1] Politis, D. N. and Romano, J. P. (1994). "Large sample confidence regions based on
       subsamples under minimal assumptions". *The Annals of Statistics* 22, 2031-2050.
    .. [2] MacKinnon, J. G. and White, H. (1985). "Some heteroskedasticity-consistent covariance
       matrix estimators with improved finite sample properties". *Journal of Econometrics* 29,
       305-325.

    Examples
    --------
    >>> import numpy as np
    >>> from fastrobust import MMRegressor, summarize
    >>> X = np.arange(50.0)[:, None]
    >>> y = 2 * X[:, 0] + np.random.default_rng(0).normal(size=50)
    >>> y[::10] += 40
    >>> summary = summarize(MMRegressor().fit(X, y), X, y)
    >>> summary.stderr.round(2), summary.outliers
    (array([0.29, 0.01]), array([ 0, 10, 20, 30, 40]))
    """
    confidence = check_level("confidence", confidence)
    seed = seed_from(random_state)
    steps, estimator = split_pipeline(fit)
    finished = finished_fit(estimator)
    if len(finished.equation.levels) > 1:
        raise ValueError("the fit has several targets; fit and summarize them one at a time")

    with running(n_jobs, verbose, "summarize", "refits") as run:
        per_row = {"sample_weight": sample_weight, "sigma": sigma}
        data, is_verified = _read_same_data(fit, finished.fingerprint, X, y, per_row, run)
        clusters = None if cluster is None else _read_clusters(cluster, len(data.targets.floats))
        found = _native.uncertainty(data.to_native(), finished, is_verified, clusters, seed, run)

    spread = Spread(
        factor=found.errors.reshape(-1, len(found.centres) + 1).T,
        origins=found.origins,
        centres=found.centres,
        one_sided=found.one_sided_error,
        placement=found.placement,
    )
    on_terms = partial(spread.on_terms, intercept=finished.options.intercept)
    errors = spread.errors(on_terms)
    shown = slice(0 if finished.options.intercept else 1, None)
    coef = np.append(estimator.intercept_, estimator.coef_)[shown]
    low, high = errors.limits(coef, student_quantile(found.degrees_of_freedom, confidence))
    placed = coef + errors.placement
    factor = on_terms(spread.factor)
    with np.errstate(all="ignore"):
        ratio = np.abs(placed) / errors.towards(-np.sign(placed))
        covariance = factor @ factor.T
    ratio[(placed == 0) & (errors.standard == 0)] = 0

    # A TheilSen that 0.1.0 pickled has no mask of its own.
    inliers = getattr(estimator, "inlier_mask_", found.inliers)
    has_weight = np.ones_like(inliers) if data.weights is None else data.weights > 0
    return Summary(
        names=np.array(["intercept", *feature_names(steps, estimator)][shown], object),
        coef=coef,
        stderr=errors.standard,
        low=low,
        high=high,
        pvalue=2 * stdtr(found.degrees_of_freedom, -ratio),
        covariance=covariance,
        scale=getattr(estimator, "scale_", found.noise),
        n=len(found.inliers),
        outliers=np.flatnonzero(has_weight > inliers),
        confidence=confidence,
        # A later fit replaces the attributes of the estimator, and may change a step in place.
        fit=copy(fit) if fit is estimator else deepcopy(fit),
        _spread=spread,
        _freedom=found.degrees_of_freedom,
        _noise=found.noise,
    )


def _read_same_data(
    fit: Any, fingerprint: Fingerprint | None, X: Any, y: Any, per_row: dict[str, Any], run: Run
) -> tuple[Training, bool]:
    """Read the data of a fit again and refuse other data. Also tell if X is proved the same."""
    steps, estimator = split_pipeline(fit)

    def read(features: Any) -> Training:
        return read_training(
            estimator, features, y, **per_row, run=run, reset=False, several_targets=True
        )

    data = read(X if steps is None else steps.transform(X))
    rows = len(data.targets.floats)
    if data.targets.floats.size != rows:
        raise ValueError("y has several columns, and the fit has one target")
    fitted_rows = len(getattr(estimator, "inlier_mask_", data.targets.floats))
    if rows != fitted_rows:
        raise ValueError(f"the fit was made on {fitted_rows} rows, and X has {rows}")
    for name, values in per_row.items():
        if values is not None and not has_fit_parameter(estimator, name):
            raise ValueError(f"{type(estimator).__name__} is fitted without {name}; leave it out")
    if had_sigma(estimator) and data.sigma is None:
        raise ValueError("the fit was made with sigma; pass it here too")
    if fingerprint is None:
        return data, False

    given = _native.fingerprint(data.to_native())
    if steps is None or given["X"] == fingerprint["X"]:
        _check_fingerprint(given, fingerprint)
        return data, True
    # A step such as TargetEncoder treats its training rows differently, and maybe at random.
    _check_fingerprint(given | {"X": fingerprint["X"]}, fingerprint)
    return read(deepcopy(steps).fit_transform(X, y)), False


def _check_fingerprint(given: Fingerprint, expected: Fingerprint) -> None:
    for name, digest in expected.items():
        if digest is not None and given[name] is None:
            raise ValueError(f"the fit was made with {name}; pass it here too")
        if digest is None and given[name] is not None:
            raise ValueError(f"the fit was made without {name}; leave it out, or fit with it")
        if given[name] != digest:
            raise ValueError(
                f"{name} does not match the data of the fit; pass what it was fitted on, with the "
                "rows in the same order"
            )


def _read_clusters(cluster: Any, rows: int) -> Array:
    codes = label_codes(cluster, "cluster", rows)
    if codes.min() < 0:
        raise ValueError(
            f"cluster has no label in row {codes.argmin()}; give such rows labels of their own"
        )
    return codes.astype(np.uint32)
