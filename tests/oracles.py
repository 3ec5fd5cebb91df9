"""Quadratic reference implementations in exact arithmetic, and inputs that strain floats."""

import math
from fractions import Fraction
from itertools import combinations
from statistics import NormalDist, median

import numpy as np
from hypothesis import strategies as st

T0 = 1_700_000_000_000_000_000
Z95 = NormalDist().inv_cdf(0.975)


def fractions(values):
    return [Fraction(value) for value in np.asarray(values).tolist()]


def pair_slopes(x, y):
    pairs = combinations(zip(fractions(x), fractions(y), strict=True), 2)
    return sorted((b[1] - a[1]) / (b[0] - a[0]) for a, b in pairs if a[0] != b[0])


def repeated_median(x, y):
    """Return the slope and the separate intercept."""
    points = list(zip(fractions(x), fractions(y), strict=True))
    slopes = [median((y - y0) / (x - x0) for x, y in points if x != x0) for x0, y0 in points]
    return median(slopes), median(
        y - slope * x for (x, y), slope in zip(points, slopes, strict=True)
    )


def comparison_slopes(x, y):
    """Return all slopes but those of identical points, with vertical ones as infinity."""
    points = list(zip(fractions(x), fractions(y), strict=True))
    vertical = sum(a[0] == b[0] and a != b for a, b in combinations(points, 2))
    return pair_slopes(x, y) + [math.inf] * vertical


def classical_passing_bablok(x, y):
    """Return the slope and its 95% limits by the 1983 rule."""
    slopes = [slope for slope in comparison_slopes(x, y) if slope != -1]
    total, shift, n = len(slopes), sum(slope < -1 for slope in slopes), len(x)

    def ranked(rank):
        rank += shift
        return -math.inf if rank < 1 else math.inf if rank > total else slopes[rank - 1]

    first = round((total - Z95 * math.sqrt(n * (n - 1) * (2 * n + 5) / 18)) / 2)
    return (
        (ranked((total + 1) // 2) + ranked(total // 2 + 1)) / 2,
        ranked(first),
        ranked(total - first + 1),
    )


def kendall(x, y):
    """Return S and its variance with ties, in the textbook's form."""
    x, y, n = np.asarray(x, float), np.asarray(y, float), len(x)
    s = (np.sign(x[:, None] - x) * np.sign(y[:, None] - y)).sum() / 2
    t, u = (np.unique(values, return_counts=True)[1] for values in (x, y))
    variance = (
        n * (n - 1) * (2 * n + 5) - sum((v * (v - 1) * (2 * v + 5)).sum() for v in (t, u))
    ) / 18
    variance += (
        (t * (t - 1) * (t - 2)).sum()
        * (u * (u - 1) * (u - 2)).sum()
        / (9 * n * (n - 1) * max(n - 2, 1))
    )
    return s, variance + (t * (t - 1)).sum() * (u * (u - 1)).sum() / (2 * n * (n - 1))


def assert_within_ulps(found, exact, ulps=4):
    expected = float(exact)
    assert found == expected or abs(found - expected) <= ulps * math.ulp(expected), (
        found,
        expected,
    )


def _awkward(kind, rows, seed):
    rng = np.random.default_rng(seed)
    u, v, i = rng.random(rows), rng.random(rows), np.arange(rows)
    return {
        "smooth": (u, 2 * u + v),
        "grid": (np.floor(7 * u), np.floor(5 * v)),
        "thirds": (3 * np.floor(9 * u), np.floor(9 * u) + np.floor(2 * v)),
        "decimals": ((6 * u).round(1), (6 * u + v).round(1)),
        "collinear": (0.1 * i, 0.3 * i),
        "zeros": (u, np.where(v < 0.6, 0, v)),
        "seconds": (1.7e9 + np.floor(1e4 * u), 5e8 + u + 0.01 * v),
        "nanoseconds": (T0 + rng.integers(10**6, size=rows), T0 + rng.integers(10**6, size=rows)),
        "fill values": (u, np.where(v < 0.2, -3.4e38, u + v)),
        "tiny": (np.floor(20 * u) * 1e-300, np.floor(20 * (u + v)) * 1e-300),
    }[kind]


_KINDS = [
    "smooth",
    "grid",
    "thirds",
    "decimals",
    "collinear",
    "zeros",
    "seconds",
    "nanoseconds",
    "fill values",
    "tiny",
]

awkward_series = st.builds(
    _awkward,
    st.sampled_from(_KINDS),
    st.integers(3, 30) | st.integers(182, 195),
    st.integers(0, 2**32),
).filter(lambda series: np.ptp(series[0]) > 0)
"""x and y, at sizes on both sides of the switch from listing all slopes to searching them."""
