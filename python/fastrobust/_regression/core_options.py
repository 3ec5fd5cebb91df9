"""The options of each estimator, as the core takes them.

Their other halves are in ``rust/bindings/src/estimators.rs``.
"""

from typing import Literal, NamedTuple, TypeAlias


class RansacOptions(NamedTuple):
    """With neither `sample_rows` nor `sample_share`, a sample is as small as it can be."""

    intercept: bool
    sample_rows: int | None
    sample_share: float | None
    threshold: float | None
    max_trials: int | None
    max_skips: int
    stop_n_inliers: float
    stop_score: float
    stop_probability: float
    loss: str
    seed: int
    kind: Literal["ransac"] = "ransac"


class MmOptions(NamedTuple):
    """`tuning_constant` is the cutoff of the final bisquare, in scales."""

    intercept: bool
    tuning_constant: float
    max_steps: int
    tolerance: float
    seed: int
    kind: Literal["mm"] = "mm"


class TheilSenOptions(NamedTuple):
    """All but `intercept` matter only with several features."""

    intercept: bool
    max_sweeps: int
    tolerance: float
    seed: int
    kind: Literal["theil-sen"] = "theil-sen"


CoreOptions: TypeAlias = RansacOptions | MmOptions | TheilSenOptions
