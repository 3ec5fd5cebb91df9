"""`theilslopes` and `siegelslopes`."""

from functools import partial
from statistics import median

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastrobust import TheilSen, siegelslopes, theilslopes, trend
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from oracles import T0, assert_within_ulps, awkward_series, pair_slopes, repeated_median
from scipy import stats
from statsmodels.datasets import nile

both = pytest.mark.parametrize("fit", [theilslopes, siegelslopes])


@given(awkward_series)
@pytest.mark.filterwarnings("ignore:y is mostly one value")
def test_theil_sen_is_the_rational_median_through_every_interface(series):
    x, y = series
    slope = theilslopes(y, x).slope
    assert_within_ulps(slope, median(pair_slopes(x, y)))
    assert TheilSen().fit(x[:, None], y).coef_[0] == slope == trend(y, x).slope


@given(awkward_series)
def test_siegel_is_the_rational_repeated_median(series):
    x, y = series
    slope, intercept = repeated_median(x, y)
    found = siegelslopes(y, x, "separate")
    assert_within_ulps(found.slope, slope)
    assert found.intercept == pytest.approx(
        float(intercept), rel=1e-9, abs=1e-14 * np.median(np.abs(y))
    )


@both
@given(series=awkward_series)
def test_row_order_and_powers_of_two_change_nothing(fit, series):
    x, y = series
    slope, order = fit(y, x).slope, np.random.default_rng(0).permutation(len(x))
    assert fit(y[order], x[order]).slope == slope
    if x.dtype.kind == "f":
        assert fit(y * 2.0**40, x * 2.0**30).slope == slope * 1024


@both
@pytest.mark.parametrize("rows", [20, 2000])
def test_shifts_change_nothing(fit, rows, rng):
    x, y = rng.integers(1000, size=(2, rows))
    assert fit(y - 2**45, x + 2**40).slope == fit(y, x).slope == fit(y + T0, x - T0).slope


@pytest.mark.parametrize("rows", [2, 3, 10, 200, 1500])
@pytest.mark.parametrize("decimals", [0, 12])
def test_agrees_with_scipy(rows, decimals, rng):
    x, y = (np.arange(rows) % 97 + rng.random((2, rows)) / 3).round(decimals)
    y += rng.normal(0, 20, rows).round(decimals)
    for method, alpha in [("separate", 0.95), ("joint", 0.1)]:
        assert_allclose(
            theilslopes(y, x, alpha, method), stats.theilslopes(y, x, alpha, method), atol=1e-11
        )
    for method in ("hierarchical", "separate"):
        assert_allclose(siegelslopes(y, x, method), stats.siegelslopes(y, x, method), atol=1e-10)


def test_the_nile():
    data = nile.load_pandas().data
    assert_allclose(theilslopes(data.volume, data.year), stats.theilslopes(data.volume, data.year))


i5, i20 = np.arange(5), np.arange(20)
SMALL = np.array([1, 3, 2, 5, 4])


@pytest.mark.parametrize(
    ("x", "y", "slope"),
    [
        (i5, SMALL, 0.875),
        (i5 * 1e-300, SMALL * 1e-300, pytest.approx(0.875, rel=1e-15)),
        (i5 * 1e300, SMALL * 1e300, pytest.approx(0.875, rel=1e-15)),
        ([5] * 8 + [6] * 2, [10] * 8 + [11] * 2, 1),
        (1e9 + i20, 2 * i20 + 1, 2),
        (T0 + 100 * i5, i5, 0.01),
        ([T0 + 100 * i for i in range(5)], i5, 0.01),
        (np.uint64(2**64 - 401) + 100 * i5.astype(np.uint64), i5, 0.01),
        (np.int64(-(2**63)) + 100 * i5, i5, 0.01),
        (None, [0, 2, 4, 1e308, 8, 10, -3.4e38, 14, 16], 2),
        ([0, 0, 3], [1, -4, 0], 0.5),
        ([-1e308, 0, 1e308], [-1e308, 0, 1e308], 1),
    ],
)
def test_known_slopes(x, y, slope):
    assert theilslopes(y, x).slope == slope
    assert (
        TheilSen().fit(np.reshape(range(len(y)) if x is None else x, (-1, 1)), y).coef_[0] == slope
    )


def test_known_intercepts():
    assert theilslopes(SMALL)[:2] == (0.875, 1.25)
    assert theilslopes(SMALL, method="joint").intercept == 1
    assert siegelslopes(SMALL).slope == 0.75
    assert theilslopes([10] * 8 + [11] * 2, [5] * 8 + [6] * 2).intercept == 5
    assert theilslopes([0, 2, 4, 1e308, 8, 10, -3.4e38, 14, 16], method="joint").intercept == 0


@both
@pytest.mark.parametrize("kind", ["grid", "constant", "collinear", "thirds"])
def test_a_million_tied_points(fit, kind):
    i = np.arange(10**6)
    x, y, slope = {
        "grid": (i % 50, i // 50 % 10, 0),
        "constant": (i, 0 * i + 0.1, 0),
        "collinear": (i, 2.5 * i - 1, 2.5),
        "thirds": (3 * (i % 1000), i % 1000, 1 / 3),
    }[kind]
    assert fit(y, x).slope == slope


@both
@pytest.mark.parametrize(
    "gappy",
    [
        [0, np.nan, 2],
        [0, None, 2],
        np.ma.masked_equal([0, -9999, 2], -9999),
        pd.Series([T0, None, T0 + 2], dtype="Int64"),
        pd.array([0, None, 2], dtype="Float32"),
        pl.Series([T0, None, T0 + 2]),
        pa.chunked_array([[0, None], [2]]),
        pa.array([T0, None, T0 + 2]),
        pd.array([T0, None, T0 + 2], dtype="Int64"),
    ],
)
def test_gaps_keep_their_places(fit, gappy):
    assert fit(gappy, nan_policy="omit").slope == 1
    if np.ma.isMA(gappy):
        assert fit(gappy, nan_policy="raise").slope == 1
    else:
        assert np.isnan(fit(gappy)).all()
        with pytest.raises(ValueError, match="contains nan"):
            fit(gappy, nan_policy="raise")


@pytest.mark.parametrize("name", ["theilslopes", "siegelslopes"])
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2)])
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
@pytest.mark.parametrize("keepdims", [False, True])
def test_axes_follow_scipy(name, axis, nan_policy, keepdims, rng):
    x, y = rng.normal(size=(2, 6, 7, 8))
    y[1, 2, 3] = np.nan
    x = x if axis is None else x[:, :, :1] if axis in (0, 1) else x
    options = {"axis": axis, "nan_policy": nan_policy, "keepdims": keepdims}
    found, expected = globals()[name](y, x, **options), getattr(stats, name)(y, x, **options)
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, atol=1e-12)


@both
@pytest.mark.parametrize("series", [3, 5])
def test_a_1d_x_runs_along_the_axis(fit, series):
    x = np.array([0, 1, 3, 7, 8.0])
    assert_array_equal(fit(np.outer(x, np.arange(series)), x, axis=0).slope, np.arange(series))


@both
def test_degenerate_series_give_nan_and_a_warning(fit):
    with pytest.warns(RuntimeWarning, match="All `x` coordinates"):
        assert np.isnan(fit([1, 2, 3], [1, 1, 1])).all()
    for short in ([], [1]):
        with pytest.warns(RuntimeWarning, match="too small"):
            assert np.isnan(fit(short)).all()


@both
@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        (([0, 1, np.inf, np.inf],), {}, ValueError, "y contains infinity"),
        (([0, 1], [0, -np.inf]), {}, ValueError, "x contains infinity"),
        (([1, 2, 3], [1, 2]), {}, ValueError, "same length"),
        ((["1", "2"],), {}, TypeError, "y must hold real numbers"),
        ((pd.Series(["1", "2"]),), {}, TypeError, "y must hold real numbers"),
        (([1j, 2],), {}, TypeError, "complex"),
        (([[1, 2], [3]],), {}, ValueError, "rectangular"),
        (([1, 2], np.array([0, 1], "datetime64[D]")), {}, TypeError, "fastrobust.trend"),
        (([1, 2],), {"nan_policy": "drop"}, ValueError, "nan_policy"),
        (([1, 2],), {"method": "other"}, ValueError, "method"),
        (([1, 2],), {"axis": 1}, ValueError, "axis 1"),
        (([1, 2],), {"n_jobs": 0}, ValueError, "n_jobs"),
    ],
)
def test_bad_input_is_named(fit, arguments, options, error, words):
    with pytest.raises(error, match=words):
        fit(*arguments, **options)


@pytest.mark.parametrize("alpha", [95, 0, 1, np.nan])
def test_a_bad_level_is_refused(alpha):
    with pytest.raises(ValueError, match="alpha"):
        theilslopes([1, 2, 3], alpha=alpha)


@pytest.mark.parametrize(
    "fit",
    [
        theilslopes,
        partial(theilslopes, method="joint"),
        siegelslopes,
        partial(siegelslopes, method="separate"),
        trend,
    ],
)
@pytest.mark.parametrize("slope", [1, -3])
def test_the_intercept_of_large_integers_is_exact(fit, slope, rng):
    x = T0 + rng.integers(10**6, size=30)
    line = fit(slope * x + 77, x)
    assert (line.slope, line.intercept) == (slope, 77)
