import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from fastrobust import (
    Circle,
    Line,
    MMRegressor,
    Ransac,
    TheilSen,
    compare_methods,
    passing_bablok,
    plot_fit,
    siegelslopes,
    summarize,
    theilslopes,
    trend,
)
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def drawn(ax):
    ax.figure.canvas.draw()
    return {line.get_label(): line.get_xydata() for line in ax.lines}


@pytest.mark.parametrize(
    "fit",
    [
        theilslopes,
        siegelslopes,
        trend,
        lambda y, x: passing_bablok(x, y),
        lambda y, x: TheilSen().fit(x[:, None], y),
    ],
)
def test_the_line_is_the_fit(fit):
    x = np.arange(9.0)
    y = 2 * x + 1
    lines = drawn(plot_fit(fit(y, x), x, y))
    assert_allclose(lines["data (9)"], np.column_stack([x, y]))
    assert_allclose(lines["fit"][:, 1], 2 * lines["fit"][:, 0] + 1)


def test_ransac_shows_its_outliers_and_band_on_a_million_points(rng):
    x = rng.random(10**6)
    y = x + rng.uniform(-0.01, 0.01, 10**6)
    y[:50], y[50:53] = y[:50] + 1, 1e37
    ax = plot_fit(Ransac().fit(x[:, None], y), x, y, ax=plt.subplots()[1])
    lines = drawn(ax)
    assert len(lines["outliers (53; 3 off scale)"]) == 50
    assert len(lines["inliers (999,947)"]) <= 20_000
    assert ax.collections[0].get_label() == "threshold"
    assert ax.get_ylim()[1] < 3


def test_several_features_give_residuals_and_names_stay_text(rng):
    X = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    y = (X.a + rng.normal(size=40)).rename(r"cost in $ or \ per $")
    model = TheilSen().fit(X, y)
    ax = plot_fit(model, X, y)
    assert_allclose(drawn(ax)["data (40)"][:, 1], y - model.predict(X))
    assert ax.get_xlabel() == f"fitted {y.name}"


def test_a_dated_trend_passes_through_its_data():
    y = pd.Series([0, 1, np.nan, 3, 4], pd.date_range("2020", periods=5, freq="7D", tz="CET"))
    lines = drawn(plot_fit(trend(y, per="year"), None, y))
    assert_allclose(lines["fit"][[0, -1]], lines["data (4)"][[0, -1]], atol=1e-9)


def test_many_series_are_refused():
    with pytest.raises(TypeError, match="one series"):
        plot_fit(trend(np.ones((3, 2))), [1, 2, 3], [1, 2, 3])


def band(ax):
    """Return the least and the greatest y of the band at its left end."""
    corners = ax.collections[0].get_paths()[0].vertices
    at_left = corners[corners[:, 0] == corners[:, 0].min(), 1]
    return at_left.min(), at_left.max()


def test_a_summary_has_its_band_and_a_legend_that_hides_nothing(rng):
    X = np.arange(40.0)[:, None]
    y = 2 * X[:, 0] - 30 + rng.normal(size=40) + 50 * (X[:, 0] < 3)
    summary = summarize(MMRegressor().fit(X, y), X, y)
    ax = plot_fit(summary, X, y)
    assert len(drawn(ax)["outliers (3)"]) == 3
    assert_allclose(band(ax), np.ravel(summary.interval(X[:1])))
    equation = f"y = {summary.coef[1]:.4g} x - {-summary.coef[0]:.4g}"
    assert equation in [text.get_text() for text in ax.get_legend().get_texts()]
    assert not ax.get_legend().get_window_extent().overlaps(ax.get_window_extent())


@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_a_curve_and_its_band_are_smooth_between_few_x(rng, table):
    x = np.repeat([0, 1, 2, 10], 10)
    X, y = table(x[:, None]), x**2 + rng.normal(0, 0.01, 40)
    model = make_pipeline(PolynomialFeatures(2), MMRegressor()).fit(X, y)
    summary = summarize(model, X, y)
    ax = plot_fit(summary, X, y)
    assert np.interp(6, *drawn(ax)["fit"].T) == pytest.approx(36, abs=0.2)
    corners = ax.collections[0].get_paths()[0].vertices
    assert_allclose(corners[:, 1], corners[:, 0] ** 2, atol=0.3)
    assert np.diff(np.unique(corners[:, 0])).max() < 0.1


@pytest.mark.parametrize(
    "encoder",
    [OneHotEncoder(handle_unknown="ignore"), FunctionTransformer(lambda X: np.eye(6)[X[:, 0]])],
)
def test_categories_have_no_values_between_them(rng, encoder):
    X = np.repeat([0, 1, 5], 10)[:, None]
    y = X[:, 0] + rng.normal(0, 0.1, 30)
    model = make_pipeline(encoder, MMRegressor()).fit(X, y)
    assert set(drawn(plot_fit(model, X, y))["fit"][:, 0]) == {0, 1, 5}


def test_among_residuals_a_summary_has_a_bar_for_each_row(rng):
    X = rng.normal(size=(40, 2))
    y = X @ [1, 2] + rng.normal(size=40)
    summary = summarize(MMRegressor().fit(X, y), X, y)
    fitted = summary.fit.predict(X)
    (bars,) = plot_fit(summary, X, y).collections
    ends = np.unique([path.vertices.ravel() for path in bars.get_paths()], axis=0)
    low, high = summary.interval(X)
    expected = np.column_stack([fitted, low - fitted, fitted, high - fitted])
    assert_allclose(ends, expected[np.argsort(fitted)])


def test_a_method_comparison_has_the_identity_on_equal_axes(rng):
    x, y = np.arange(1.0, 41) + rng.normal(0, 0.2, (2, 40))
    report = compare_methods(x, y, levels=[x.min()])
    ax = plot_fit(report, x, y)
    assert_allclose(*drawn(ax)["y = x"].T)
    assert (ax.get_xlim(), ax.get_aspect()) == (ax.get_ylim(), 1)
    assert_allclose(band(ax), x.min() + np.append(report.low_bias, report.high_bias))


def test_a_slope_of_a_series_is_drawn_against_its_positions(rng):
    y = pd.Series(np.arange(21) + rng.normal(size=21), 1990 + np.arange(21))
    fit = theilslopes(y)
    ax = plot_fit(fit, None, y)
    assert_allclose(drawn(ax)["fit"][0], [0, fit.intercept])
    assert np.ptp(band(ax)) == pytest.approx(10 * (fit.high_slope - fit.low_slope))


def test_sparse_features_and_error_bars(rng):
    x = np.logspace(0, 2, 50)
    y = x * (rng.normal(2, 0.02, 50) + (np.arange(50) == 0))
    X = sparse.csr_array(x[:, None])
    ax = plot_fit(Ransac().fit(X, y, sigma=x), X, y)
    assert_allclose(drawn(ax)["outliers (1)"], [[1, y[0]]])
    assert not ax.collections


def test_lines_and_circles():
    angles = np.arange(50) / 8
    x, y = np.append(3 * np.cos(angles), angles), np.append(3 * np.sin(angles), np.full(50, 5))
    points = np.column_stack([x, y])
    assert_allclose(np.hypot(*drawn(plot_fit(Circle.fit(points), x, y))["fit"].T), 3)
    lines = drawn(plot_fit(Line.find_all(points), x, y))
    assert_allclose(lines["fit"], [[0, 5], [49 / 8, 5]], atol=1e-9)
    assert len(lines["others (50)"]) == 50


@pytest.fixture
def short_arc():
    angles = np.linspace(-0.05, 0.05, 30)
    x, y = 3 + 100 * np.cos(angles), -7 + 100 * np.sin(angles)
    return plot_fit(Circle.fit(np.column_stack([x, y]), threshold=0.01), x, y)


def test_a_large_circle_leaves_the_view_on_its_points(short_arc):
    assert np.ptp(drawn(short_arc)["fit"][:, 1]) > 199
    assert_allclose(short_arc.get_ylim(), [-12, -2], atol=1)


def test_the_legend_of_a_circle_gives_its_centre_and_radius(short_arc):
    labels = [text.get_text() for text in short_arc.get_legend().get_texts()]
    assert "centre (3, -7), radius 100" in labels
