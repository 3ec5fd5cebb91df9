from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._options import Run

__all__ = [
    "LINE_FIELDS",
    "TREND_FIELDS",
    "TREND_STATUSES",
    "all_finite",
    "bisquare_reach",
    "find_shapes",
    "fit_groups",
    "fit_mm",
    "fit_theil_sen",
    "noise_of",
    "passing_bablok",
    "predict",
    "ransac_linear",
    "ransac_python",
    "repeated_median",
    "resample_passing_bablok",
    "sandwich",
    "shape_distances",
    "theil_sen",
    "theil_sen_influences",
    "trend",
]

_Floats: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.int64]
_Column: TypeAlias = tuple[NDArray[Any], int]
_Layout: TypeAlias = tuple[int, int, int] | tuple[_Integers, int] | tuple[_Integers, _Integers]
_Table: TypeAlias = tuple[_Column, _Column, _Integers | None, _Layout]
_Matrix: TypeAlias = NDArray[Any] | tuple[_Integers, NDArray[np.uint32], _Floats, int]
_Responses: TypeAlias = tuple[_Floats, int, _Floats | None, tuple[list[float], float]]
_Report: TypeAlias = tuple[
    tuple[Any, NDArray[np.bool_], float] | None,
    list[int],
    bool,
    tuple[tuple[float, float] | None, NDArray[np.bool_]],
]

LINE_FIELDS: list[str]
TREND_FIELDS: list[str]
TREND_STATUSES: list[str]

def theil_sen(table: _Table, out: _Floats, separate: bool, quantile: float, run: Run) -> None: ...
def repeated_median(table: _Table, out: _Floats, separate: bool, run: Run) -> None: ...
def trend(table: _Table, out: _Floats, options: object, run: Run) -> None: ...
def passing_bablok(
    table: _Table, quantile: float, quantile_95: float | None, run: Run
) -> tuple[list[float], list[float], float]: ...
def all_finite(matrix: _Matrix, run: Run) -> bool: ...
def predict(matrix: _Matrix, terms: _Floats, out: _Floats, run: Run) -> None: ...
def fit_theil_sen(
    matrix: _Matrix,
    y: _Floats,
    epsilons: tuple[list[float], float],
    options: tuple[bool, int, float, int],
    run: Run,
) -> tuple[list[float], NDArray[np.bool_] | None, int, bool]: ...
def ransac_linear(
    matrix: _Matrix,
    responses: _Responses,
    intercept: bool,
    options: object,
    callbacks: object | None,
    run: Run,
) -> _Report: ...
def ransac_python(
    learner: tuple[object, int],
    responses: _Responses,
    matrix: _Matrix | None,
    options: object,
    callbacks: object,
    run: Run,
) -> _Report: ...
def bisquare_reach(efficiency: float) -> float: ...
def fit_mm(
    matrix: _Matrix, responses: _Responses, intercept: bool, options: object, run: Run
) -> tuple[list[float], tuple[float, float], _Floats, int, bool]: ...
def fit_groups(
    columns: tuple[Any, Any],
    groups: tuple[_Integers, int],
    intercept: bool,
    estimator: object,
    out: _Floats,
    run: Run,
) -> None: ...
def noise_of(residuals: _Floats, inliers: NDArray[np.bool_], unknowns: int, run: Run) -> float: ...
def sandwich(
    matrix: _Matrix,
    design: tuple[bool, list[float]],
    residuals: tuple[_Floats, _Floats | None, float],
    psi: dict[str, float],
    run: Run,
) -> tuple[list[_Floats], list[tuple[int, float, float]]]: ...
def theil_sen_influences(
    matrix: _Matrix, design: tuple[bool, list[float]], residuals: _Floats, run: Run
) -> tuple[_Floats, list[float]]: ...
def resample_passing_bablok(
    table: _Table, out: _Floats, sign: float | None, seed: int, run: Run
) -> None: ...
def find_shapes(
    kind: str, points: _Matrix, options: object, several: tuple[int, int] | None, run: Run
) -> list[tuple[tuple[Any, Any, float], NDArray[np.bool_], float, int]]: ...
def shape_distances(
    kind: str,
    points: _Matrix,
    figure: tuple[list[float], list[float], float],
    out: _Floats,
    run: Run,
) -> None: ...
