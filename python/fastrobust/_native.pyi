from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._arguments import (
    Columns,
    Equation,
    GroupLayout,
    Matrix,
    RegressionInput,
    Run,
    SeriesTable,
    Variables,
)
from ._comparison.passing_bablok import Method
from ._comparison.report import Resampling
from ._regression.bridge import Callbacks, Learner
from ._regression.core_options import CoreOptions, RansacOptions
from ._regression.regressor import Fingerprint, FinishedFit
from ._shapes.search import Figure, ShapeOptions
from ._trend.core import TrendOptions

__all__ = [
    "LINE_FIELDS",
    "TREND_FIELDS",
    "TREND_STATUSES",
    "ComparisonReport",
    "EquationReport",
    "ExternalFitReport",
    "FitReport",
    "GroupsReport",
    "NoConsensus",
    "ShapeReport",
    "TrialReport",
    "UncertaintyReport",
    "all_finite",
    "bisquare_tuning_constant",
    "find_all_shapes",
    "find_shape",
    "fingerprint",
    "fit",
    "fit_external",
    "fit_groups",
    "pair_differences",
    "passing_bablok",
    "predict",
    "repeated_median",
    "resample_passing_bablok",
    "shape_distances",
    "theil_sen",
    "trend",
    "uncertainty",
]

_Floats: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.int64]
_Mask: TypeAlias = NDArray[np.bool_]

LINE_FIELDS: list[str]
TREND_FIELDS: list[str]
TREND_STATUSES: list[str]

class NoConsensus(ValueError): ...

@final
class TrialReport:
    trials: int
    no_inliers: int
    invalid_data: int
    invalid_model: int

@final
class EquationReport:
    slopes: _Floats
    intercepts: list[float]
    origins: dict[int, int]
    levels: list[float]

@final
class FitReport:
    equation: EquationReport
    scale: float
    inliers: _Mask
    cutoff: float
    iterations: int
    converged: bool
    is_flat_at_a_pile: bool
    counts: TrialReport
    sample_size: int
    fingerprint: Fingerprint
    def copy_weights(self) -> _Floats: ...

@final
class ExternalFitReport:
    model: Any
    inliers: _Mask
    cutoff: float
    converged: bool
    counts: TrialReport
    sample_size: int

@final
class UncertaintyReport:
    errors: _Floats
    one_sided_error: _Floats | None
    centres: _Floats
    origins: dict[int, int]
    placement: _Floats | None
    degrees_of_freedom: int
    noise: float
    inliers: _Mask

@final
class GroupsReport:
    intercepts: _Floats
    slopes: list[_Floats]
    rows: _Integers
    inliers: _Integers

@final
class ComparisonReport:
    slope: float
    low_slope: float
    high_slope: float
    intercept: float
    low_intercept: float
    high_intercept: float
    cusum: float

@final
class ShapeReport:
    point: list[float]
    axis: list[float]
    radius: float
    inliers: _Mask
    threshold: float
    trials: int

def theil_sen(
    table: SeriesTable, out: _Floats, intercept: str, quantile: float, run: Run
) -> None: ...
def repeated_median(table: SeriesTable, out: _Floats, intercept: str, run: Run) -> None: ...
def trend(table: SeriesTable, out: _Floats, options: TrendOptions, run: Run) -> None: ...
def passing_bablok(table: SeriesTable, method: Method, run: Run) -> ComparisonReport: ...
def resample_passing_bablok(
    table: SeriesTable, out: _Floats, resampling: Resampling, run: Run
) -> None: ...
def pair_differences(table: SeriesTable, out: _Floats, run: Run) -> None: ...
def all_finite(matrix: Matrix, run: Run) -> bool: ...
def predict(x: Columns, equation: Equation, out: _Floats, run: Run) -> None: ...
def bisquare_tuning_constant(efficiency: float) -> float: ...
def fit(
    data: RegressionInput, estimator: CoreOptions, callbacks: Callbacks | None, run: Run
) -> FitReport: ...
def fit_external(
    data: RegressionInput,
    learner: Learner,
    intercept: bool,
    options: RansacOptions,
    callbacks: Callbacks | None,
    run: Run,
) -> ExternalFitReport: ...
def fit_groups(
    x: Variables, y: Variables, layout: GroupLayout, estimator: CoreOptions, run: Run
) -> GroupsReport: ...
def fingerprint(data: RegressionInput) -> Fingerprint: ...
def uncertainty(
    data: RegressionInput,
    fit: FinishedFit,
    is_data_verified: bool,
    clusters: NDArray[np.uint32] | None,
    seed: int,
    run: Run,
) -> UncertaintyReport: ...
def find_shape(points: Matrix, options: ShapeOptions, run: Run) -> ShapeReport | None: ...
def find_all_shapes(
    points: Matrix, options: ShapeOptions, max_shapes: int, min_points: int, run: Run
) -> list[ShapeReport]: ...
def shape_distances(points: Matrix, figure: Figure, out: _Floats, run: Run) -> None: ...
