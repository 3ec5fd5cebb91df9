"""Checks the options of `Ransac`, and fills in the defaults that depend on the data."""

import math
from typing import Any, NamedTuple

from sklearn.linear_model import LinearRegression

from .._options import check_choice, check_count, check_number, seed_from

_DEFAULT_TRIALS = 20_000
"""Enough for 10 features with half of the rows outliers, at the default `stop_probability`."""

_LARGE_SAMPLE, _LEAST_TRIALS = 20, 4
"""A larger sample is hardly ever free of outliers, and the automatic fit has better starts. So its
trials fall with the cube of the size, as their cost rises."""


class RansacOptions(NamedTuple):
    """The options in the form that the core reads."""

    min_samples: int
    threshold: float | None
    max_trials: int
    max_skips: int
    stop_n_inliers: float
    stop_score: float
    stop_probability: float
    loss: str
    seed: int


def check_options(ransac: Any, rows: int, columns: int, *, guide: bool = False) -> RansacOptions:
    """Return the options of a `Ransac` for an X of this shape."""
    for name in ("is_data_valid", "is_model_valid"):
        callback = getattr(ransac, name)
        if not (callback is None or callable(callback)):
            raise TypeError(f"{name} must be a function or None; got {callback!r}")
    if not (ransac.estimator is None or hasattr(ransac.estimator, "predict")):
        raise TypeError(f"estimator must be a regressor or None; got {ransac.estimator!r}")
    if not callable(ransac.loss):
        check_choice("loss", ransac.loss, "absolute_error", "squared_error")
    size, threshold = _sample_size(ransac, rows, columns), ransac.residual_threshold
    # Least squares needs a full sample, even as the guide of an estimator that does not.
    size = max(size, columns + 1) if guide else size
    if threshold is not None:
        threshold = check_number("residual_threshold", threshold, 0)
    if ransac.max_trials is None:
        taper = min(1, _LARGE_SAMPLE / size) ** 3 if threshold is None else 1
        trials = max(round(_DEFAULT_TRIALS * taper), _LEAST_TRIALS)
    else:
        trials = check_count("max_trials", ransac.max_trials, 0, unlimited=True)
    return RansacOptions(
        size,
        threshold,
        trials,
        check_count("max_skips", ransac.max_skips, 0, unlimited=True),
        check_number("stop_n_inliers", ransac.stop_n_inliers, 0),
        check_number("stop_score", ransac.stop_score),
        check_number("stop_probability", ransac.stop_probability, 0, 1),
        ransac.loss if isinstance(ransac.loss, str) else "callable",
        seed_from(ransac.random_state),
    )


def _sample_size(ransac: Any, rows: int, columns: int) -> int:
    if ransac.min_samples is not None:
        wanted = check_number("min_samples", ransac.min_samples, 0, 2.0**63)
        if wanted == 0 or (wanted > 1 and not wanted.is_integer()):
            raise ValueError(
                f"min_samples must be a whole number, or a share below 1; got {wanted!r}"
            )
        size = math.ceil(wanted * rows) if wanted < 1 else int(wanted)
    elif ransac.estimator is None or isinstance(ransac.estimator, LinearRegression):
        size = columns + 1
    else:
        raise ValueError(
            "`min_samples` needs to be explicitly set when estimator is not a LinearRegression."
        )
    if size > rows:
        raise ValueError(
            f"`min_samples` may not be larger than number of samples: n_samples = {rows}. "
            f"A sample needs {size} rows; pass more rows, or lower min_samples"
        )
    return size
