from fractions import Fraction
from functools import partial
from statistics import median

import numpy as np
import pytest
from fastrobust import compare_methods, passing_bablok
from hypothesis import assume, given
from hypothesis import strategies as st
from intervals import comparison_coverage
from oracles import T0, assert_within_ulps, classical_passing_bablok, comparison_slopes, kendall
from scipy import stats

methods = pytest.mark.parametrize("method", ["classical", "equivariant"])


def assays(rng, rows, centre=30.0, noise=1.0):
    truth = rng.uniform(-20, 20, rows) + centre
    return truth + rng.normal(0, noise, rows), truth + rng.normal(0, noise, rows)


def whole_assays(rows, noise, seed):
    return np.round(assays(np.random.default_rng(seed), rows, noise=noise)).astype(int)


whole = st.builds(
    whole_assays,
    st.integers(4, 25) | st.integers(185, 195),
    st.sampled_from([0.3, 8]),
    st.integers(0, 2**32),
)


@given(whole, st.sampled_from([1, 10, 1000]))
def test_classical_follows_the_1983_rule_on_the_decimal_digits(data, scale):
    x, y = data
    expected = classical_passing_bablok(x, y)
    assume(kendall(x, y)[0] >= 0 and np.isfinite(float(expected[0])))
    fit = passing_bablok(x / scale, y / scale)
    for found, exact in zip((fit.slope, fit.low_slope, fit.high_slope), expected, strict=True):
        assert_within_ulps(found, exact)
    assert fit.intercept == pytest.approx(np.median(y - fit.slope * x) / scale, abs=1e-11)
    assert passing_bablok((x / scale).astype("float32"), y / scale) == fit
    if x.min() > 0 and np.isfinite(fit.high_slope):
        assert fit.low_intercept == pytest.approx(
            np.median(y - fit.high_slope * x) / scale, abs=1e-11
        )


@given(whole, st.sampled_from([1, -1]))
def test_equivariant_is_the_median_absolute_slope(data, sign):
    x, y = data[0], sign * data[1]
    size, s = median(map(abs, comparison_slopes(x, y))), kendall(x, y)[0]
    assume(np.isfinite(float(size)))
    assert_within_ulps(passing_bablok(x, y, method="equivariant").slope, -size if s < 0 else size)


@pytest.mark.parametrize("rows", [20, 61, 300])
def test_the_equivariant_interval_follows_its_formula(rows, rng):
    x, y = assays(rng, rows)
    with np.errstate(invalid="ignore"):
        sizes = np.abs((y[:, None] - y) / (x[:, None] - x))
    ordered = np.sort(sizes[np.triu_indices(rows, 1)])
    balances = np.nansum(np.sign(sizes - np.median(ordered)), axis=1)
    variance = (4 * (balances**2).sum() - 2 * rows * (rows - 1)) / np.prod(rows - np.arange(4.0))
    shares = (1 + np.array([-1, 1]) * stats.t.ppf(0.975, rows - 2) * variance**0.5) / 2
    low, high = ordered[np.round(shares * len(ordered)).astype(int) - 1]
    fit = passing_bablok(x, y, method="equivariant")
    assert fit.high_slope - fit.low_slope == pytest.approx(high - low, rel=1e-9)


@methods
@given(data=whole)
def test_row_order_shifts_and_powers_of_two_change_nothing(method, data):
    x, y = data
    assume(kendall(x, y)[0] > 0 and len(x) > 8)
    fit = passing_bablok(x, y, method=method)
    assert passing_bablok(x[::-1], y[::-1], method=method) == fit
    assert passing_bablok(x + 2**40, y - 2**41, method=method).slope == fit.slope
    assert passing_bablok(x * 2.0**-200, y * 2.0**-200, method=method).slope == fit.slope


def test_known_values():
    assert passing_bablok([0.5, 0.9, 1.1, 1.2], [0.5, 0.2, 1, 0.9]).slope == pytest.approx(
        5 / 6, rel=3e-16
    )
    assert passing_bablok([0, 0, 0, 1], [1, 1, 1, 2], method="equivariant").slope == 1
    fit = passing_bablok([1, 2, np.nan, 4, 5], [1, 2, 3, None, 5])
    assert (fit.slope, fit.n, fit.high_slope) == (1, 3, np.inf)


@methods
@pytest.mark.parametrize("centre", [30, 10, 0, -30])
def test_intervals_cover_and_the_linearity_test_holds_its_level(method, centre, rng):
    fits = np.array([passing_bablok(*assays(rng, 60, centre), method=method) for _ in range(1500)])
    _, _, low_slope, high_slope, low_intercept, high_intercept, pvalue, _ = fits.T
    assert 0.92 < np.mean((low_slope <= 1) & (high_slope >= 1)) < 0.98
    assert 0.90 < np.mean((low_intercept <= 0) & (high_intercept >= 0)) < 0.99
    assert np.mean(pvalue < 0.05) < 0.06


@methods
def test_the_linearity_test_sees_a_curve(method, rng):
    x, y = assays(rng, 100)
    assert passing_bablok(x, y + 0.03 * x**2, method=method).linearity_pvalue < 0.01


@pytest.mark.parametrize(
    ("x", "y", "options", "words"),
    [
        ([1, 2, 3], [3, 2, 1], {}, "equivariant"),
        ([1, 1, 1], [1, 2, 3], {}, "same x"),
        ([1, 1, 1], [1, 1, 1], {"method": "equivariant"}, "same x"),
        ([1, np.nan], [1, 2], {}, "at least 2"),
        ([1, 2, 3], [1, 2], {}, "one length"),
        ([1, 2, np.inf], [1, 2, 3], {}, "x contains infinity"),
        ([1, 2, 3], [1, 2, 3], {"confidence": 95}, "confidence"),
    ],
)
def test_bad_input_is_named(x, y, options, words):
    with pytest.raises(ValueError, match=words):
        passing_bablok(x, y, **options)


def test_points_tied_along_the_line_do_not_look_like_a_curve(rng):
    truths = rng.normal(140, 3, (100, 1, 1000))
    pairs = np.round(truths + rng.normal(size=(100, 2, 1000)))
    assert np.mean([passing_bablok(*pair).linearity_pvalue < 0.05 for pair in pairs]) <= 0.05


@pytest.mark.parametrize("rows", [4, 5, 6, 8, 12])
def test_equivariant_limits_cover_on_few_pairs(rows, rng):
    fits = [passing_bablok(*assays(rng, rows), method="equivariant") for _ in range(500)]
    assert np.mean([fit.low_slope <= 1 <= fit.high_slope for fit in fits]) > 0.93


@methods
def test_the_report_agrees_with_a_plain_bootstrap(method, rng):
    x, y = np.round(assays(rng, 60), 1)
    report = compare_methods(x, y, levels=[15, 45], method=method)
    assert (report.slope, report.intercept) == passing_bablok(x, y, method=method)[:2]
    draws = rng.integers(60, size=(2000, 60))
    slopes, intercepts = np.array(
        [passing_bablok(x[at], y[at], method=method)[:2] for at in draws]
    ).T
    plain = [slopes, intercepts, *(intercepts + (slopes - 1) * level for level in (15, 45))]
    low, high = np.quantile(plain, [0.025, 0.975], axis=1)
    assert (
        abs([report.low_slope, report.low_intercept, *report.low_bias] - low) < (high - low) / 10
    ).all()
    assert (
        abs([report.high_slope, report.high_intercept, *report.high_bias] - high)
        < (high - low) / 10
    ).all()
    assert report.high_agreement == pytest.approx(np.mean(y - x) + 1.96 * np.std(y - x, ddof=1))
    shuffled = compare_methods(x[::-1], y[::-1], method=method, n_jobs=1)
    assert (shuffled.lines == report.lines).all()
    assert "bias at 45" in str(report)


@methods
@pytest.mark.parametrize("span", [10**4, 10**17])
@pytest.mark.parametrize("start", [np.int64(T0), np.int64(-T0), np.uint64(10 * T0)])
def test_clocks_100_nanoseconds_apart(method, start, span, rng):
    t = start + rng.integers(span, size=30, dtype=start.dtype)
    report = compare_methods(t, t + 100, levels=[start], method=method)
    assert report.slope == 1
    assert report.low_intercept == report.intercept == report.high_intercept == 100
    assert report.low_agreement == report.mean_difference == report.high_agreement == 100
    assert report.low_bias == report.bias == report.high_bias == 100


@pytest.mark.parametrize("sign", [1, -1])
def test_large_integers_are_compared_with_floats_exactly(sign, rng):
    integers = T0 + rng.integers(10**6, size=30)
    floats = integers.astype(float)
    errors = [sign * float(Fraction(a) - int(b)) for a, b in zip(floats, integers, strict=True)]
    assert np.mean(errors) != 0
    assert compare_methods(*(integers, floats)[::sign]).mean_difference == np.mean(errors)


def test_the_report_covers_on_skewed_data_with_percentage_errors():
    compare = partial(compare_methods, resamples=399)
    assert comparison_coverage(compare, "skewed, 5% error", 40, runs=300).min() > 0.92


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"levels": [np.nan]}, "levels"),
        ({"resamples": 20}, "at least 39"),
        ({"method": "ols"}, "method"),
    ],
)
def test_bad_options_of_the_report_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        compare_methods([1, 2, 3], [1, 2, 3], **options)
