"""How often the tests reject and the intervals cover, by simulation. Prints Markdown."""

from collections.abc import Iterator
from typing import Any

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


Rng = np.random.Generator

MONTH = 365.25 / 12
SERIES = 4000


def red_noise(rng: Rng, days: np.ndarray, rho: float, series: int = SERIES) -> np.ndarray:
    """Return noise of variance 1, with the correlation `rho` between values a month apart."""
    values = rng.normal(size=(len(days), series))
    for row, correlation in enumerate(rho ** (np.diff(days) / MONTH), 1):
        values[row] = correlation * values[row - 1] + np.sqrt(1 - correlation**2) * values[row]
    return values


def _monthly(years: int) -> np.ndarray:
    months = np.datetime64("1970-01") + np.arange(12 * years)
    return months.astype("datetime64[D]").astype(int) + 14


def records(rng: Rng, series: int = SERIES) -> Iterator[tuple[str, np.ndarray, np.ndarray, dict]]:
    """Yield trendless records: a name, the days, the values, and the options that suit them."""
    prewhitened = {"autocorrelation": "prewhiten"}
    seasonal = {"season": "month"}
    seasonal_correlated = seasonal | {"autocorrelation": "hirsch-slack"}

    def noise(days: np.ndarray, rho: float = 0.6, missing: float = 0) -> np.ndarray:
        values = red_noise(rng, days, rho, series)
        return np.where(rng.random(values.shape) < missing, np.nan, values)

    def cycle(days: np.ndarray) -> np.ndarray:
        return 10 * np.interp(days % 365.25, [0, 330, 365.25], [1, -1, 1])[:, None]

    days = _monthly(15)
    short = _monthly(4)[:40]
    daily = np.arange(3652)
    yield "180 months, independent", days, noise(days, 0), {}
    yield "180 months", days, noise(days), prewhitened
    yield "40 months", short, noise(short), prewhitened
    yield "30% gaps", days, noise(days, missing=0.3), prewhitened
    yield "30% gaps, correlation 0.8", days, noise(days, 0.8, 0.3), prewhitened
    jittered = days + rng.integers(-12, 13, len(days))
    yield "dates jittered by 12 days", jittered, noise(jittered), prewhitened
    faster = np.concatenate([_monthly(10), 3652 + np.arange(365)])
    yield "120 months, then 365 days", faster, noise(faster), prewhitened
    padded = np.full((days[59] + 1, series), np.nan)
    padded[days[:60]] = noise(days[:60])
    yield "60 months on a daily index", np.arange(len(padded)), padded, prewhitened
    spiked = noise(days)
    spiked[rng.integers(len(days), size=series), np.arange(series)] = 1000
    yield "one spike of 1,000", days, spiked, prewhitened
    five_years = daily[:1826]
    yield (
        "5 years of days, a cycle, independent",
        five_years,
        noise(five_years, 0) + cycle(five_years),
        seasonal,
    )
    yield "10 years of days, a cycle", daily, noise(daily) + cycle(daily), seasonal_correlated
    yield "180 months, a cycle", days, noise(days) + cycle(days), seasonal_correlated
    yield (
        "180 months, a cycle, 30% gaps",
        days,
        noise(days, missing=0.3) + cycle(days),
        seasonal_correlated,
    )


def calibrate(days: np.ndarray, noise: np.ndarray, **options: Any) -> list[float]:
    """Return the share that rejects and that covers: without a trend, then with a rise of 1.5."""
    shares = []
    dates = days.astype("datetime64[D]")
    for slope in (0, 1.5 / np.ptp(days)):
        fit = trend(noise + slope * days[:, None], dates, per="day", **options)
        covers = (fit.low_slope <= slope) & (slope <= fit.high_slope)
        shares += [np.mean(fit.pvalue < 0.05), np.mean(covers)]
    return shares


def trend_table(rng: Rng) -> None:
    def lines() -> Iterator[list[str]]:
        for name, days, noise, options in records(rng):
            level, covered, power, covered_rising = calibrate(days, noise, **options)
            others = [{}, {"autocorrelation": "hamed-rao"}]
            plain, hamed_rao = (f"{calibrate(days, noise, **other)[0]:.1%}" for other in others)
            shares = (f"{share:.1%}" for share in (level, min(covered, covered_rising), power))
            yield [name, ", ".join(options.values()) or "none", *shares, plain, hamed_rao]

    header = ["record", "options", "rejects", "covers", "power"]
    print_table([*header, "no options: rejects", "hamed-rao: rejects"], lines())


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
