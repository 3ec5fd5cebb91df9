"""How often the tests reject and the intervals cover, by simulation. Prints Markdown."""

import numpy as np
from fastrobust import passing_bablok, trend
from report import print_table


def autoregressive(rng: np.random.Generator, rows: int, series: int, rho: float) -> np.ndarray:
    """Return stationary AR(1) noise, one series per column."""
    values = rng.normal(size=(rows, series))
    values[0] /= np.sqrt(1 - rho**2)
    for row in range(1, rows):
        values[row] += rho * values[row - 1]
    return values


def trend_table(rng: np.random.Generator) -> None:
    lines = []
    for rows in (40, 200):
        for rho in (0, 0.3, 0.6):
            noise, cells = autoregressive(rng, rows, 20_000, rho), []
            for options in (
                {},
                {"season": 4},
                {"autocorrelation": "hamed-rao"},
                {"autocorrelation": "prewhiten"},
            ):
                fit = trend(noise, **options)
                covered = (fit.low_slope <= 0) & (fit.high_slope >= 0)
                cells.append(f"{np.mean(fit.pvalue < 0.05):.1%} / {covered.mean():.1%}")
            lines.append([rows, rho, *cells])
    print_table(
        ["values", "lag-1 correlation", "plain", "season=4", "hamed-rao", "prewhiten"], lines
    )


def comparison_table(rng: np.random.Generator) -> None:
    lines = []
    for method in ("classical", "equivariant"):
        for rows in (30, 200):
            for low, high in ((10, 50), (-20, 20)):
                truths = rng.uniform(low, high, (5000, 1, rows))
                fits = [
                    passing_bablok(*pair, method=method)
                    for pair in truths + rng.normal(size=(5000, 2, rows))
                ]
                shares = np.mean(
                    [
                        (
                            f.low_slope <= 1 <= f.high_slope,
                            f.low_intercept <= 0 <= f.high_intercept,
                            f.linearity_pvalue < 0.05,
                        )
                        for f in fits
                    ],
                    axis=0,
                )
                lines.append(
                    [method, rows, f"{low} to {high}", *(f"{share:.1%}" for share in shares)]
                )
    print_table(
        ["method", "pairs", "x", "slope covered", "intercept covered", "linearity rejected"], lines
    )


if __name__ == "__main__":
    trend_table(np.random.default_rng(0))
    comparison_table(np.random.default_rng(0))
