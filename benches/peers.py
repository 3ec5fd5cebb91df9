"""The peers, each behind a function that returns its answer."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars_statistics
from scipy import stats
from skimage.measure import ransac
from statsmodels.api import RLM
from timing import Timed


@cache
def r_version(package: str) -> str | None:
    if not shutil.which("Rscript"):
        return None
    command = ["Rscript", "-e", f'cat(format(packageVersion("{package}")))']
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout if done.returncode == 0 else None


_R_SCRIPT = """
arguments <- commandArgs(TRUE); rows <- as.integer(arguments[2])
values <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), rows)
x <- values[, -ncol(values)]; y <- values[, ncol(values)]
suppressMessages(library({package})); best <- Inf; begun <- Sys.time()
repeat {{
    start <- Sys.time(); answer <- suppressWarnings({call})
    best <- min(best, as.numeric(Sys.time() - start, units = "secs"))
    if (as.numeric(Sys.time() - begun, units = "secs") > 0.7) break
}}
cat(sprintf("%.17g", c(answer, best)))
"""


def in_r(package: str, call: str, X: np.ndarray, y: np.ndarray, name: str = "") -> dict:
    """Return a peer that evaluates `call` on `x` and `y` in R, unless the package is absent."""

    def run() -> Timed:
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, "data")
            script = Path(folder, "fit.R")
            np.column_stack([X, y]).astype(float).T.copy().tofile(data)
            script.write_text(_R_SCRIPT.format(package=package, call=call))
            printed = subprocess.check_output(["Rscript", script, data, str(len(y))], text=True)
        *answer, seconds = map(float, printed.split())
        return Timed(answer, seconds)

    return {name or package: run} if r_version(package) else {}


def statsmodels_rlm(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return RLM(y, np.column_stack([X, np.ones(len(y))])).fit().params[:-1]


def rlm_by_plane(flights: pd.DataFrame) -> np.ndarray:
    def slope(plane: pd.DataFrame) -> float:
        return statsmodels_rlm(plane.dep_delay.to_numpy(), plane.arr_delay.to_numpy())[0]

    return flights.groupby("tailnum")[["dep_delay", "arr_delay"]].apply(slope).to_numpy()


def polars_theil_sen(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return polars_statistics.TheilSen().fit(X, y).coefficients


def polars_ransac(X: np.ndarray, y: np.ndarray, trials: int, threshold: float) -> np.ndarray:
    model = polars_statistics.RANSAC(
        residual_threshold=threshold, max_trials=trials, stop_probability=1.0
    ).fit(X, y)
    assert model.n_trials == trials
    return model.coefficients


def numpy_trend(cube: np.ndarray) -> np.ndarray:
    """Compute only the slope and S of each column, from all pairs, in cache-sized chunks."""
    earlier, later = np.triu_indices(len(cube), 1)
    series = np.ascontiguousarray(cube.T)
    chunk = max(1, 100_000 // len(earlier))
    slopes = np.empty(len(series))
    s = np.empty(len(series))
    lags = (later - earlier).astype(float)
    middle = len(earlier) // 2
    for start in range(0, len(series), chunk):
        part = series[start : start + chunk]
        rises = part.take(later, axis=1) - part.take(earlier, axis=1)
        s[start : start + chunk] = np.sign(rises).sum(axis=1)
        rises /= lags
        rises.partition(middle, axis=1)
        lower = rises[:, middle] if len(earlier) % 2 else rises[:, :middle].max(axis=1)
        slopes[start : start + chunk] = (lower + rises[:, middle]) / 2
    return slopes


def pandas_groups(table: pd.DataFrame) -> np.ndarray:
    return (
        table.groupby("key")[["x", "y"]]
        .apply(lambda group: stats.theilslopes(group.y, group.x).slope)
        .to_numpy()
    )


def pandas_windows(series: pd.Series, window: int) -> np.ndarray:
    return (
        series.rolling(window)
        .apply(lambda values: stats.theilslopes(values).slope, raw=True)
        .to_numpy()
    )


def open3d_planes(points: np.ndarray, threshold: float, count: int = 1) -> dict:
    """Return a peer that takes out so many planes and gives the first, unless Open3D is absent."""
    if not find_spec("open3d"):
        print("Skipping Open3D: it is not installed.", file=sys.stderr)
        return {}
    import open3d

    whole = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))

    def run() -> np.ndarray:
        cloud = whole
        normals = []
        for _ in range(count):
            equation, inliers = cloud.segment_plane(threshold, 3, 50_000, 0.999)
            normals.append(np.abs(equation[:3]))
            cloud = cloud.select_by_index(inliers, invert=True) if count > 1 else cloud
        return normals[0]

    return {"Open3D": run}


def scikit_image(model: type, size: int, points: np.ndarray, threshold: float) -> Any:
    options = {"max_trials": 50_000, "stop_probability": 0.999, "rng": 0}
    return ransac(points, model, size, threshold, **options)[0]
