"""Seeded regression data for the timings."""

from typing import Any

import numpy as np
from scenes import Rng
from scipy import sparse


def standard(
    rng: Rng, rows: int, features: int = 1, outliers: float = 0.3, x_kind: str = "uniform"
) -> tuple[np.ndarray, np.ndarray]:
    """Draw y = 2.5 x - 1 + N(0, 5), x in (-20, 20), with a share of y replaced by U(-60, 60)."""
    X = (
        5 * rng.lognormal(size=(rows, features)) - 10
        if x_kind == "skewed"
        else rng.uniform(-20, 20, (rows, features))
    )
    X = np.sort(X, axis=0) if x_kind == "sorted" else X
    y = 2.5 * X.sum(axis=1) - 1 + rng.normal(0, 5, rows)
    return X, np.where(rng.random(rows) < outliers, rng.uniform(-60, 60, rows), y)


def sparse_columns(rng: Rng, rows: int, columns: int) -> sparse.csr_array:
    """Draw a matrix in which one value in twenty is not 0."""
    return 20 * sparse.random_array((rows, columns), density=0.05, format="csr", rng=rng)


def one_hot(rng: Rng, rows: int, levels: int) -> sparse.csr_array:
    """Draw a factor with a column for each level, and two normal columns."""
    factor = sparse.csr_array((np.ones(rows), (np.arange(rows), rng.integers(levels, size=rows))))
    return sparse.hstack([factor, rng.normal(size=(rows, 2))], format="csr")


def spoiled_plane(rng: Rng, X: Any, targets: tuple[int, ...] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Return y with unit noise and 8% of its rows 10 to 50 off, and the plane's own values."""
    truth = X @ rng.normal(0, 3, (X.shape[1], *targets))
    errors = rng.uniform(10, 50, truth.shape) * rng.choice([-1, 1], truth.shape)
    noise = rng.normal(size=truth.shape)
    is_outlier = rng.random(len(truth)) < 0.08
    return truth + noise + (errors.T * is_outlier).T, truth
