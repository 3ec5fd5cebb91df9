"""Seeded regression problems whose true coefficients and true inliers are known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

RANSAC_CASES = [
    *((kind, 0) for kind in ("clean", "weak", "student", "growing", "exact")),
    *((kind, 0) for kind in ("rounded", "coarse", "heaped", "sound cluster")),
    ("scatter", 0.2),
    ("scatter", 0.45),
    ("leverage", 0.4),
    ("wild", 0.4),
    ("shifted", 0.3),
    ("stuck", 0.35),
    ("plane", 0.4),
    ("fill y", 0.2),
    ("fill X", 0.2),
]
"""The kinds and shares of outliers on which `Ransac()` must be right."""


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    coef: np.ndarray
    intercept: float
    is_inlier: np.ndarray

    def squared_error(self, coef: np.ndarray, intercept: float) -> float:
        return float(np.sum((coef - self.coef) ** 2) + (intercept - self.intercept) ** 2)

    def oracle_error(self) -> float:
        """Return the squared error of least squares on the true inliers."""
        design = np.column_stack([self.X, np.ones(len(self.y))])[self.is_inlier]
        terms = np.linalg.lstsq(design, self.y[self.is_inlier], rcond=None)[0]
        # Without noise both errors are rounding, and any such error is as good as another.
        return max(self.squared_error(terms[:-1], terms[-1]), 1e-22)


Rng = np.random.Generator


def _normal_columns(rng: Rng, rows: int, features: int) -> np.ndarray:
    return rng.normal(size=(rows, features))


def _correlated_columns(rng: Rng, rows: int, features: int) -> np.ndarray:
    return 0.05**0.5 * rng.normal(size=(rows, features)) + 0.95**0.5 * rng.normal(size=(rows, 1))


def _dummy_columns(rng: Rng, rows: int, features: int) -> np.ndarray:
    X = rng.normal(size=(rows, features))
    levels = (features + 1) // 2
    X[:, :levels] = (rng.permutation(rows) % (levels + 2))[:, None] == np.arange(levels)
    return X


def _polynomial_columns(rng: Rng, rows: int, features: int) -> np.ndarray:
    X = rng.normal(size=(rows, features))
    degree = min(features, 3)
    X[:, :degree] = rng.uniform(0, 3, (rows, 1)) ** np.arange(1, degree + 1)
    return X


def _skewed_columns(rng: Rng, rows: int, features: int) -> np.ndarray:
    return rng.lognormal(size=(rows, features))


COLUMNS: dict[str, Callable[[Rng, int, int], np.ndarray]] = {
    "normal": _normal_columns,
    "correlated": _correlated_columns,
    "dummy": _dummy_columns,
    "polynomial": _polynomial_columns,
    "skewed": _skewed_columns,
}


def make_problem(
    kind: str, share: float, rows: int, features: int, seed: int, columns: str = "normal"
) -> Problem:
    """Draw a plane with unit noise, and spoil `share` of its rows in the given way."""
    rng = np.random.default_rng([seed, rows, features])
    X = COLUMNS[columns](rng, rows, features)

    def draw_coef() -> np.ndarray:
        # The signal is 10 to 30 times the noise, whatever the number of features.
        coef = rng.normal(size=features)
        return coef * rng.uniform(10, 30) / np.std(X @ coef)

    coef = draw_coef() * (0.03 if kind == "weak" else 1)
    intercept = rng.normal(0, 5)
    noise = rng.standard_t(3, rows) if kind == "student" else rng.normal(size=rows)
    signal = X @ coef + intercept
    y = signal + {"exact": 0, "rounded": 0.3, "heaped": 2}.get(kind, 1) * noise
    bad = rng.permutation(rows) < round(share * rows)
    count = int(bad.sum())
    match kind:
        case "rounded":
            y = y.round()
        case "coarse":
            step = signal.std() * rng.uniform(0.5, 2)
            y = step * (y / step).round()
        case "heaped":
            y = np.where(rng.random(rows) < 0.6, 5 * (y / 5).round(), y.round())
        case "growing":
            size = np.abs(signal - np.quantile(signal, 0.05))
            y = signal + (0.1 + size / size.mean()) * noise
        case "sound cluster":
            offset = 100 * X[:, -1].std() * (rng.random(rows) < 0.3)
            X[:, -1] += offset
            y += coef[-1] * offset
        case "floor":
            bad = np.argsort(np.argsort(signal)) < count
            y[bad] = signal[~bad].min() + noise[bad]
        case "scatter":
            y[bad] = rng.uniform(y.min(), y.max(), count)
        case "leverage":
            X[bad] += 10 * X.std(axis=0) * rng.choice([-1, 1], features)
        case "cluster":
            X[bad] = X.mean(axis=0) + X.std(axis=0) * rng.normal(6, 0.3, (count, features))
            y[bad] = np.median(y) + rng.normal(0, 1, count)
        case "wild":
            y[bad] += rng.choice([-1, 1], count) * 10 ** rng.uniform(1, 9, count)
        case "shifted":
            y[bad] += 8
        case "stuck":
            y[bad] = np.quantile(y, rng.uniform(0.1, 0.9))
        case "plane" | "near plane":
            # The two planes cross, and are typically 100 or 10 sigma apart.
            gap = draw_coef()
            gap *= (100 if kind == "plane" else 10) / np.std(X @ gap)
            y[bad] += (X[bad] - X[0]) @ gap
        case "fill y":
            y[bad] = rng.choice([-9999, 1e37], count)
        case "fill X":
            X[bad, rng.integers(features, size=count)] = rng.choice([-9999, 1e37], count)
    return Problem(X, y, coef, intercept, ~bad)


def error_ratios(
    make_estimator: Callable[[], object], problems: list[Problem]
) -> tuple[float, float]:
    """Return the RMS coefficient error and the worst one, over the oracle's RMS error."""
    errors = []
    for problem in problems:
        fitted = make_estimator().fit(problem.X, problem.y)
        model = getattr(fitted, "estimator_", fitted)
        errors.append(problem.squared_error(model.coef_, model.intercept_))
    oracle = np.mean([problem.oracle_error() for problem in problems])
    return float(np.sqrt(np.mean(errors) / oracle)), float(np.sqrt(max(errors) / oracle))
