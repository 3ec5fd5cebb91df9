"""The steps of a scikit-learn Pipeline before its estimator."""

from contextlib import suppress
from typing import Any

from sklearn.pipeline import Pipeline


def split_pipeline(fit: Any) -> tuple[Any, Any]:
    """Return the steps before the estimator, as one Pipeline or None, and the estimator."""
    steps = []
    while hasattr(fit, "steps"):
        steps += [step for _, step in fit.steps[:-1] if hasattr(step, "transform")]
        fit = fit[-1]
    numbered = [(str(number), step) for number, step in enumerate(steps)]
    return Pipeline(numbered) if steps else None, fit


def feature_names(steps: Any, estimator: Any) -> list[str]:
    """Return the names of the columns that reach the estimator, or else number them."""
    if hasattr(estimator, "feature_names_in_"):
        return list(estimator.feature_names_in_)
    # A step that cannot name its output has no such method, and nor has a missing Pipeline.
    with suppress(AttributeError):
        return list(steps.get_feature_names_out())
    return [f"x{column}" for column in range(estimator.n_features_in_)]
