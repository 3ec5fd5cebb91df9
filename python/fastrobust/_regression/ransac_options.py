"""Checks the options of `Ransac`."""

from typing import Any

from sklearn.linear_model import LinearRegression

from .._options import UNLIMITED, check_choice, check_count, check_flag, check_number, seed_from
from .core_options import RansacOptions


def check_options(ransac: Any) -> RansacOptions:
    """Return the options of a `Ransac`. The core fills in the defaults that depend on the data."""
    for name in ("is_data_valid", "is_model_valid"):
        callback = getattr(ransac, name)
        if not (callback is None or callable(callback)):
            raise TypeError(f"{name} must be a function or None; got {callback!r}")
    if not (ransac.estimator is None or hasattr(ransac.estimator, "predict")):
        raise TypeError(f"estimator must be a regressor or None; got {ransac.estimator!r}")
    if not callable(ransac.loss):
        check_choice("loss", ransac.loss, "absolute_error", "squared_error")
    size = _check_min_samples(ransac)
    threshold = ransac.residual_threshold
    if threshold is not None:
        threshold = check_number("residual_threshold", threshold, 0)
    max_trials = ransac.max_trials
    if max_trials is not None:
        max_trials = check_count("max_trials", max_trials, 0, unlimited=True)
    intercept = check_flag("fit_intercept", ransac.fit_intercept)
    return RansacOptions(
        intercept=intercept and bool(getattr(ransac.estimator, "fit_intercept", True)),
        sample_rows=int(size) if size is not None and size >= 1 else None,
        sample_share=size if size is not None and size < 1 else None,
        threshold=threshold,
        max_trials=max_trials,
        max_skips=check_count("max_skips", ransac.max_skips, 0, unlimited=True),
        stop_n_inliers=check_number("stop_n_inliers", ransac.stop_n_inliers, 0),
        stop_score=check_number("stop_score", ransac.stop_score),
        stop_probability=check_number("stop_probability", ransac.stop_probability, 0, 1),
        loss=ransac.loss if isinstance(ransac.loss, str) else "callable",
        seed=seed_from(ransac.random_state),
    )


def _check_min_samples(ransac: Any) -> float | None:
    if ransac.min_samples is None:
        if ransac.estimator is None or isinstance(ransac.estimator, LinearRegression):
            return None
        raise ValueError(
            "`min_samples` needs to be explicitly set when estimator is not a LinearRegression."
        )
    size = check_number("min_samples", ransac.min_samples, 0, float(UNLIMITED))
    if size == 0 or (size > 1 and not size.is_integer()):
        raise ValueError(f"min_samples must be a whole number, or a share below 1; got {size!r}")
    return size
