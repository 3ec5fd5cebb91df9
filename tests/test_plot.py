import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fastrobust import Ransac, TheilSen, passing_bablok, plot_fit, siegelslopes, theilslopes, trend
from numpy.testing import assert_allclose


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
