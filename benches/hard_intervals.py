"""The coverage of `summarize` on data that a formula gets wrong, and with clusters.

Prints Markdown. Where the noise is skewed, each estimator has a line of its own as its limit. So
the truth is its mean fit to several very large data sets.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from fastrobust import MMRegressor, Ransac, TheilSen, summarize
from intervals import span
from report import print_table

Rng = np.random.Generator
ESTIMATORS = (MMRegressor, Ransac, TheilSen)


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    cluster: np.ndarray | None = None


def line(noise: Callable[[Rng, int], np.ndarray]) -> Callable[[Rng, int], Data]:
    def draw(rng: Rng, rows: int) -> Data:
        x = rng.uniform(-5, 5, rows)
        return Data(x[:, None], 1 + x + noise(rng, rows))

    return draw


normal = line(lambda rng, rows: rng.normal(size=rows))
skewed = line(lambda rng, rows: rng.exponential(size=rows))


def floor(rng: Rng, rows: int) -> Data:
    x = rng.uniform(-5, 5, rows)
    return Data(x[:, None], np.maximum(1 + 0.3 * x + rng.normal(size=rows), 0))


def rounded(rng: Rng, rows: int) -> Data:
    x = rng.uniform(-5, 5, rows)
    return Data(x[:, None], np.round(0.3 + 0.1 * x + rng.normal(size=rows)))


def rare_level(rng: Rng, rows: int) -> Data:
    """Four levels and no effect. The first, which has no dummy, holds 3% of the rows."""
    levels = np.where(np.arange(rows) < 0.03 * rows, 0, rng.integers(1, 4, rows))
    return Data(np.eye(4)[levels, 1:], rng.normal(size=rows))


def clustered(size_spread: float) -> Callable[[Rng, int], Data]:
    """Half of the noise, and the first of two features, is shared within each of 30 clusters."""

    def draw(rng: Rng, rows: int) -> Data:
        shares = np.exp(size_spread * np.linspace(-1, 1, 30))
        labels = np.repeat(np.arange(30), np.ceil(rows * shares / shares.sum()).astype(int))
        feature, effect = rng.normal(size=(2, 30))[:, labels]
        X = np.column_stack([feature, rng.normal(size=len(labels))])
        return Data(X, 1 + X.sum(axis=1) + effect + rng.normal(size=len(labels)), labels)

    return draw


@dataclass
class Scenario:
    draw: Callable[[Rng, int], Data]
    rows: int
    truth: float | list[float] | None = None
    """The terms, if all estimators have the same limit."""

    def limit(self, estimator: Callable) -> np.ndarray:
        if self.truth is not None:
            return np.array(self.truth)
        rng = np.random.default_rng(1)
        fits = [
            estimator().fit(*self.draw(rng, 100_000)[:2]) for _ in range(max(4, self.rows // 500))
        ]
        return np.mean([np.append(fit.intercept_, fit.coef_) for fit in fits], axis=0)

    def coverage(self, estimator: Callable, runs: int) -> np.ndarray:
        """Return the coverage of each term."""
        truth = self.limit(estimator)
        rng = np.random.default_rng(0)
        covered = []
        for _ in range(runs):
            X, y, cluster = self.draw(rng, self.rows)
            summary = summarize(estimator().fit(X, y), X, y, cluster=cluster)
            covered.append((summary.low <= truth) & (truth <= summary.high))
        return np.mean(covered, axis=0)


SCENARIOS = {
    "5 rows": Scenario(normal, 5, truth=1),
    "10 rows": Scenario(normal, 10, truth=1),
    "20,000 rows": Scenario(normal, 20_000, truth=1),
    "exponential noise, 500 rows": Scenario(skewed, 500),
    "exponential noise, 20,000 rows": Scenario(skewed, 20_000),
    "a quarter of y at a floor, 500 rows": Scenario(floor, 500),
    "y rounded to the size of its noise, 500 rows": Scenario(rounded, 500, truth=[0.3, 0.1]),
    "a level with 3% of 200 rows": Scenario(rare_level, 200, truth=0),
    "30 clusters of 10 rows": Scenario(clustered(0), 300, truth=1),
    "30 clusters of 1 to 40 rows": Scenario(clustered(2), 300, truth=1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore")
    print_table(
        ["data", *(f"`{estimator.__name__}`" for estimator in ESTIMATORS)],
        (
            [name, *(span(scenario.coverage(estimator, runs)) for estimator in ESTIMATORS)]
            for name, scenario in SCENARIOS.items()
        ),
    )


if __name__ == "__main__":
    main()
