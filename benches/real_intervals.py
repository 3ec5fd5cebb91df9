"""How often the 95% intervals of `summarize` hold on real tables. Prints Markdown.

A large table stands for a population, and the estimator's own fit to all of it for the truth.
Samples are drawn from it, and each is fitted and summarized.
"""

import argparse
import warnings
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import fastrobust
import numpy as np
import pandas as pd
from real import Table, load_tables
from report import print_table

ESTIMATORS = ("MMRegressor", "Ransac", "TheilSen")
MIN_TABLE_ROWS = 800
SAMPLE_ROWS = 200

MAX_SHARE_OF_ONE_X = 0.9
MAX_SHARE_OF_ONE_Y = 0.45
MAX_CONDITION = 1e4
"""Beyond these three limits, a sample would often not determine the fit."""

POOR_COVERAGE = 0.85
COLLAPSED_WIDTH = 0.01
"""An interval has collapsed if it is under this share of the width that least squares gives."""


@dataclass
class Design:
    name: str
    X: np.ndarray
    y: np.ndarray

    def usual_half_widths(self) -> np.ndarray:
        """Return those of least squares on a sample, with a scale that outliers cannot blow up."""
        rows = len(self.y)
        matrix = np.column_stack([np.ones(rows), self.X])
        errors = np.abs(self.y - matrix @ np.linalg.lstsq(matrix, self.y)[0])
        scale = min(errors.mean(), 3 * np.median(errors))
        variances = np.diag(np.linalg.inv(matrix.T @ matrix)) * rows / SAMPLE_ROWS
        return 2 * scale * np.sqrt(variances)


def commonest_share(values: np.ndarray) -> float:
    return np.unique(values, return_counts=True)[1].max() / len(values)


def designs_of(table: Table) -> Iterator[Design]:
    """Yield a large table with all of its usable columns, and again with the last alone."""
    X = table.X[:, [commonest_share(column) < MAX_SHARE_OF_ONE_X for column in table.X.T]]
    # The intercept is then the fitted value at the centre.
    X = X - X.mean(axis=0)
    if len(X) < MIN_TABLE_ROWS or not X.size or commonest_share(table.y) >= MAX_SHARE_OF_ONE_Y:
        return
    if np.linalg.cond(X / X.std(axis=0)) < MAX_CONDITION:
        yield Design(table.name, X, table.y)
        if X.shape[1] > 1:
            yield Design(f"{table.name}, one column", X[:, -1:], table.y)


def measure(estimator: str, samples: int, design: Design) -> dict[str, float]:
    warnings.simplefilter("ignore")
    fit = getattr(fastrobust, estimator)(n_jobs=1).fit(design.X, design.y)
    truth = np.append(fit.intercept_, fit.coef_)
    rng = np.random.default_rng(zlib.crc32(design.name.encode()))
    results = []
    for rows in rng.integers(len(design.y), size=(samples, SAMPLE_ROWS)):
        X = design.X[rows]
        y = design.y[rows]
        summary = fastrobust.summarize(fit.fit(X, y), X, y, n_jobs=1)
        results.append([summary.coef, summary.low, summary.high])
    coef, low, high = np.swapaxes(results, 0, 1)

    usual = design.usual_half_widths()
    rounding = 1e-9 * usual
    half_widths = (high - low) / 2
    covers = np.isfinite(half_widths) & (low - rounding <= truth) & (truth <= high + rounding)
    # Widths are set against the estimates' real spread, so that coverage cannot be bought.
    needed = np.maximum(np.quantile(np.abs(coef - truth), 0.95, axis=0), usual / 2)
    return {
        "coverage": covers.mean(),
        "worst": covers.mean(axis=0).min(),
        "collapsed": (half_widths < COLLAPSED_WIDTH * usual).any(axis=1).mean(),
        "width": np.median(np.nanmedian(half_widths, axis=0) / needed),
        "widest": np.median(np.nanquantile(half_widths, 0.9, axis=0) / needed),
    }


def figures(results: pd.DataFrame) -> list[str]:
    return [
        f"{results.coverage.mean():.1%}",
        f"{(results.worst < POOR_COVERAGE).mean():.1%}",
        f"{results.collapsed.mean():.2%}",
        f"{results.width.median():.2f}; {results.widest.median():.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("estimators", nargs="*", default=ESTIMATORS)
    parser.add_argument("--step", type=int, default=1, help="take every so many tables")
    parser.add_argument("--samples", type=int, default=100, help="of each design")
    parser.add_argument("--worst", type=int, default=0, help="list so many of the worst designs")
    options = parser.parse_args()
    designs = [design for table in load_tables(options.step) for design in designs_of(table)]

    header = ["mean coverage", "a coefficient under 85%", "collapsed", "width; its widest tenth"]
    with ProcessPoolExecutor() as pool:
        results = {
            name: pd.DataFrame(
                pool.map(partial(measure, name, options.samples), designs),
                index=[design.name for design in designs],
            )
            for name in options.estimators
        }
    print_table(
        [f"{len(designs)} designs", *header],
        ([f"`{name}`", *figures(result)] for name, result in results.items()),
    )
    for name, result in results.items() if options.worst else ():
        print(f"\n{name}\n{result.nsmallest(options.worst, 'worst').round(2).to_string()}")
        print(result.nlargest(options.worst, "collapsed").query("collapsed > 0").round(2))


if __name__ == "__main__":
    main()
