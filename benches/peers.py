"""The peers, each behind a function that returns its answer."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars_statistics
from scipy import stats


@dataclass
class Timed:
    """An answer from another process, which timed itself so that its start-up is not counted."""

    answer: float
    seconds: float


@cache
def robslopes_version() -> str | None:
    if not shutil.which("Rscript"):
        return None
    done = subprocess.run(
        ["Rscript", "-e", 'cat(format(packageVersion("robslopes")))'],
        capture_output=True,
        text=True,
    )
    return done.stdout if done.returncode == 0 else None


_R_SCRIPT = """
arguments <- commandArgs(TRUE); rows <- as.integer(arguments[3])
values <- readBin(arguments[1], "double", 2 * rows)
x <- head(values, rows); y <- tail(values, rows)
fit <- getExportedValue("robslopes", arguments[2]); best <- Inf
for (run in seq_len(max(1, min(20, 2e5 %/% rows)))) {
    start <- Sys.time(); slope <- fit(x, y, verbose = FALSE)$slope
    best <- min(best, as.numeric(Sys.time() - start, units = "secs"))
}
cat(sprintf("%.17g", c(slope, best)))
"""


def robslopes(function: str, x: np.ndarray, y: np.ndarray) -> Timed:
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data"), Path(folder, "fit.R")
        np.concatenate([x, y]).astype(float).tofile(data)
        script.write_text(_R_SCRIPT)
        printed = subprocess.check_output(
            ["Rscript", script, data, function, str(len(x))], text=True
        )
    return Timed(*map(float, printed.split()))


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
    series, chunk = np.ascontiguousarray(cube.T), max(1, 100_000 // len(earlier))
    slopes, s = np.empty(len(series)), np.empty(len(series))
    lags, middle = (later - earlier).astype(float), len(earlier) // 2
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
