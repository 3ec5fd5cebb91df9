"""How often the 95% intervals of `summarize` and `compare_methods` cover. Prints Markdown."""

import argparse
import warnings
from collections.abc import Callable
from itertools import product

import numpy as np
from fastrobust import MMRegressor, Ransac, TheilSen, compare_methods, passing_bablok, summarize
from report import print_table

Rng = np.random.Generator

NOISES: dict[str, Callable[[Rng, np.ndarray], np.ndarray]] = {
    "normal": lambda rng, x: rng.normal(size=len(x)),
    "Student, 3 degrees": lambda rng, x: rng.standard_t(3, len(x)),
    "grows with x": lambda rng, x: rng.normal(size=len(x)) * (0.2 + x / 5),
    "15% outliers": lambda rng, x: (
        rng.normal(size=len(x))
        + (rng.random(len(x)) < 0.15) * rng.choice([-1, 1], len(x)) * rng.uniform(8, 40, len(x))
    ),
}

ASSAYS: dict[str, tuple[Callable[[Rng, int], np.ndarray], Callable[[np.ndarray], np.ndarray]]] = {
    "even, constant error": (lambda rng, rows: rng.uniform(10, 50, rows), np.ones_like),
    "even, 5% error": (lambda rng, rows: rng.uniform(1, 50, rows), lambda truth: 0.05 * truth),
    "skewed, 5% error": (lambda rng, rows: rng.lognormal(2, 1, rows), lambda truth: 0.05 * truth),
}


def regression_coverage(
    make_estimator: Callable, noise: str, rows: int, features: int, runs: int
) -> np.ndarray:
    """Return the coverage of each term, of the line at three places, and of a new row."""
    rng, covered = np.random.default_rng([rows, features]), []
    truth, places = np.arange(1.0, features + 2), np.repeat([[1.0], [5], [9]], features, axis=1)
    for _ in range(runs):
        X = rng.uniform(0, 10, (rows, features))
        y = truth[0] + X @ truth[1:] + NOISES[noise](rng, X[:, 0])
        summary = summarize(make_estimator().fit(X, y), X, y)
        line = truth[0] + places @ truth[1:]
        values = np.concatenate([truth, line, line[:1] + rng.normal()])
        limits = [(summary.low, summary.high), summary.interval(places)]
        low, high = np.hstack([*limits, summary.interval(places[:1], "observation")])
        covered.append((low <= values) & (values <= high))
    return np.mean(covered, axis=0)


def comparison_coverage(compare: Callable, assay: str, rows: int, runs: int) -> np.ndarray:
    """Return the coverage of the slope and of the intercept."""
    rng, (draw, error), covered = np.random.default_rng(rows), ASSAYS[assay], []
    for _ in range(runs):
        truth = draw(rng, rows)
        fit = compare(*(truth + error(truth) * rng.normal(size=(2, rows))))
        covered.append(
            [fit.low_slope <= 1 <= fit.high_slope, fit.low_intercept <= 0 <= fit.high_intercept]
        )
    return np.mean(covered, axis=0)


def span(shares: np.ndarray) -> str:
    return f"{100 * shares.min():.1f} to {100 * shares.max():.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore")

    sizes = [(30, 1), (30, 3), (150, 1), (150, 3)]
    lines = []
    for estimator, noise in product((MMRegressor, Ransac, TheilSen), NOISES):
        shares = [regression_coverage(estimator, noise, *size, runs) for size in sizes]
        new_rows = np.array([share[-1] for share in shares])
        new_row = span(new_rows) if noise in ("normal", "15% outliers") else ""
        lines.append([f"`{estimator.__name__}`", noise, *(span(at[:-1]) for at in shares), new_row])
    print_table(["fit", "noise", *(f"{n} x {p}" for n, p in sizes), "a new row"], lines)

    print_table(
        ["concentrations", "pairs", "`compare_methods`", "`passing_bablok`"],
        (
            [assay, rows]
            + [
                span(comparison_coverage(compare, assay, rows, runs // 2))
                for compare in (compare_methods, passing_bablok)
            ]
            for assay, rows in product(ASSAYS, (40, 100))
        ),
    )


if __name__ == "__main__":
    main()
