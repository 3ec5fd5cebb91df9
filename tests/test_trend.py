"""The statistics of `trend`, and its times."""

import datetime as dt

import cftime
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pymannkendall as mk
import pytest
from calibration import autoregressive
from fastrobust import trend
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from oracles import T0, Z95, assert_within_ulps, awkward_series, kendall, pair_slopes
from scipy import stats


@given(awkward_series)
def test_test_and_interval_match_brute_force(series):
    x, y = series
    fit, slopes = trend(y, x), pair_slopes(x, y)
    s, variance = kendall(stats.rankdata(x), stats.rankdata(y))
    assert (fit.s, fit.n) == (s, len(x))
    assert fit.z == pytest.approx((s - np.sign(s)) / variance**0.5 if s else 0)
    if len(x) <= 10 and len(set(x)) == len(set(y)) == len(x):
        expected = stats.kendalltau(stats.rankdata(x), stats.rankdata(y), method="exact").pvalue
    else:
        expected = 2 * stats.norm.sf(abs(fit.z))
    assert fit.pvalue == pytest.approx(expected, rel=1e-9)
    assert fit.tau == pytest.approx(stats.kendalltau(x, y).statistic, nan_ok=True)
    reach = Z95 * max(variance, 0) ** 0.5
    low, high = round((len(slopes) - reach) / 2) - 1, round((len(slopes) + reach) / 2)
    if low < 0:
        assert fit.low_slope == -np.inf
    else:
        assert_within_ulps(fit.low_slope, slopes[low])
    if high >= len(slopes):
        assert fit.high_slope == np.inf
    else:
        assert_within_ulps(fit.high_slope, slopes[high])


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize("rows", range(3, 11))
def test_short_series_have_exact_p_values(rows, alternative, rng):
    y, x = rng.normal(size=(30, rows)), np.arange(rows)
    expected = [stats.kendalltau(x, one, alternative=alternative).pvalue for one in [*y, x]]
    assert_allclose(trend([*y, x], axis=1, alternative=alternative).pvalue, expected)


def test_three_values_leave_the_interval_open():
    assert (trend([1, 2, 4]).low_slope, trend([1, 2, 4]).high_slope) == (-np.inf, np.inf)


@pytest.mark.parametrize("early", [np.zeros(11, int), np.arange(11)])
def test_timestamps_far_from_the_others_stay_distinct(early):
    x = np.concatenate([early, T0 + 100 * np.arange(10)])
    assert trend(np.arange(21), x).s == trend(x, np.arange(21)).s == (210 if early.any() else 155)


@pytest.mark.parametrize("rows", [24, 60, 240])
def test_agrees_with_pymannkendall(rows, rng):
    for y in autoregressive(rng, rows, 8, 0.6).T + 0.02 * np.arange(rows):
        plain, corrected = mk.original_test(y), mk.hamed_rao_modification_test(y)
        assert_allclose([trend(y).z, trend(y).slope], [plain.z, plain.slope])
        assert trend(y, autocorrelation="hamed-rao").z == pytest.approx(
            min(plain.z, corrected.z, key=abs)
        )
        assert trend(y, autocorrelation="prewhiten").z == pytest.approx(
            mk.pre_whitening_modification_test(y).z
        )
        y[::7] = np.nan
        fit, seasonal = trend(y.round(1), season=12), mk.seasonal_test(y.round(1))
        assert_allclose([fit.s, fit.z, 12 * fit.slope], [seasonal.s, seasonal.z, seasonal.slope])


def test_small_p_values_do_not_underflow_and_have_a_side():
    assert trend(np.arange(40)).pvalue == pytest.approx(1.1248e-19, rel=1e-4)
    assert trend(np.arange(40), alternative="greater").pvalue == trend(np.arange(40)).pvalue / 2
    assert trend(np.arange(40), alternative="less").pvalue == 1


@pytest.mark.parametrize("y", [np.arange(11), 0.1 * np.arange(200), [5, 6, 2, 9, 2, 6, 4]])
def test_an_undefined_or_small_hamed_rao_factor_counts_as_one(y):
    assert trend(y, autocorrelation="hamed-rao") == trend(y)


@pytest.mark.parametrize("autocorrelation", ["hamed-rao", "prewhiten"])
def test_gaps_keep_their_places_in_the_lags(autocorrelation, rng):
    y, x = autoregressive(rng, 120, 1, 0.8)[:, 0], np.arange(120)
    y[rng.random(120) < 0.2] = np.nan
    known = rng.permutation(np.flatnonzero(~np.isnan(y)))
    fit = trend(y, autocorrelation=autocorrelation)
    assert trend(y[known], x[known], autocorrelation=autocorrelation) == fit
    assert (fit.slope, fit.n) == (trend(y).slope, trend(y).n)
    assert fit.low_slope < trend(y).low_slope


def test_short_empty_and_flat_series_stop_no_other():
    y = np.array([[1, 2, 3, 4], [np.nan] * 4, [1, 2, np.nan, np.nan], [7, 7, 7, 7]]).T
    fit = trend(y)
    assert_array_equal(fit.slope, [1, np.nan, np.nan, 0])
    assert_array_equal(fit.n, [4, 0, 2, 4])
    assert fit.pvalue[3] == 1
    assert trend(y, min_count=2).slope[2] == 1
    assert np.isnan(trend([1, 2, 3], [5, 5, 5]).slope)
    assert trend([]).n == 0


DAYS = np.datetime64("1999-12-30") + np.array([0, 3, 10, 400, 401, 9000])
INDEX = pd.DatetimeIndex(DAYS)
VALUES = np.array([0.3, 1.1, 0.9, 7.7, 5.2, 80.1])


@pytest.mark.parametrize(
    "x",
    [
        *(DAYS.astype(f"datetime64[{unit}]") for unit in ("h", "s", "ms", "us", "ns")),
        DAYS.astype(">M8[s]"),
        DAYS - np.datetime64("1970"),
        DAYS.tolist(),
        INDEX.tz_localize("UTC").tz_convert("America/Lima"),
        list(INDEX.tz_localize("UTC").tz_convert("America/Lima").to_pydatetime()),
        list(INDEX),
        INDEX.to_period("D"),
        INDEX.to_period("D").to_series(),
        INDEX.to_series().astype("timestamp[us][pyarrow]"),
        pl.Series(DAYS),
        pl.Series(INDEX).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        pa.array(DAYS),
        [cftime.DatetimeGregorian(day.year, day.month, day.day) for day in DAYS.tolist()],
    ],
)
def test_the_same_instants_give_the_same_trend(x):
    fit = trend(VALUES, x, per="year")
    assert fit == trend(VALUES, DAYS, per="year")
    expected = stats.theilslopes(VALUES, DAYS.astype(int) / 365.25, method="joint")
    assert_allclose([fit.slope, fit.intercept], expected[:2])


@pytest.mark.parametrize(
    ("per", "days"),
    [
        *{
            "year": 365.25,
            "decade": 3652.5,
            "month": 30.4375,
            "week": 7,
            "day": 1,
            "hour": 1 / 24,
        }.items(),
        *{"minute": 1 / 1440, "second": 1 / 86400, "30D": 30, "36 hours": 1.5}.items(),
        (dt.timedelta(days=2), 2),
        (np.timedelta64(720, "m"), 0.5),
        (pd.Timedelta("3D"), 3),
    ],
)
def test_units(per, days):
    assert trend(DAYS.astype(int), DAYS, per=per).slope == pytest.approx(days, rel=1e-15)


def test_the_slope_is_per_year_and_not_per_row():
    years = np.arange("1950", "2020", 5, dtype="datetime64[Y]")
    assert trend(5 * np.arange(14), years, per="year").slope == pytest.approx(1, rel=1e-4)
    for calendar in ("360_day", "noleap", "all_leap"):
        dates = [cftime.datetime(year, 1, 1, calendar=calendar) for year in range(1970, 2020, 5)]
        fit = trend(5 * np.arange(10), dates, per="year")
        assert (fit.slope, fit.intercept) == (1, 0)


def test_nanoseconds_and_missing_times():
    x = np.datetime64("2024-01-01", "ns") + np.array([1, 102, "NaT", 304, 405], "timedelta64[ns]")
    fit = trend([0, 101, 9, 303, 404], x, per="second")
    assert (fit.slope, fit.n) == (1e9, 4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"x": DAYS}, "pass per"),
        ({"per": "year"}, "leave per out"),
        ({"x": DAYS, "per": "fortnight"}, "per must be"),
        ({"x": DAYS, "per": 5}, "per must be"),
        ({"x": [1, 2]}, "x has shape"),
        ({"x": [1, 2, 3, 4, 5, np.inf]}, "x contains infinity"),
        ({"season": 2, "autocorrelation": "prewhiten"}, "use autocorrelation='hirsch-slack'"),
        ({"autocorrelation": "hirsch-slack"}, "goes with season"),
        (
            {
                "x": [cftime.DatetimeNoLeap(2000, 1, 1), cftime.Datetime360Day(2001, 1, 1)] * 3,
                "per": "day",
            },
            "calendars",
        ),
        ({"season": "month"}, "x of dates"),
        ({"season": [1, 2]}, "one label for each"),
        ({"season": 0}, "season must be at least 1"),
        ({"autocorrelation": "yes"}, "autocorrelation must be"),
        ({"alternative": "up"}, "alternative must be"),
        ({"confidence": 95}, "confidence"),
        ({"axis": 2}, "axis 2"),
        ({"dim": "lon"}, "takes axis"),
        ({"x": DAYS.astype(str), "per": "day"}, "not text"),
    ],
)
def test_bad_input_is_named(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        trend(VALUES, **options)
