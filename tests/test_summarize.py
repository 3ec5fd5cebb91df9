"""`summarize`."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fastrobust import MMRegressor, Ransac, TheilSen, summarize
from intervals import NOISES, regression_coverage
from numpy.testing import assert_allclose, assert_array_equal
from oracles import T0
from scenarios import make_problem
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

each = pytest.mark.parametrize("estimator", [MMRegressor, Ransac, TheilSen])


def summary_of(estimator, X, y, **given):
    return summarize(estimator.fit(X, y, **given), X, y, **given)


@each
@pytest.mark.parametrize("noise", NOISES)
def test_intervals_cover(estimator, noise):
    shares = regression_coverage(estimator, noise, 150, 2, runs=300)
    assert shares[:-1].min() > 0.9
    assert 0.93 < shares[:-1].mean() < 0.97
    assert noise != "normal" or 0.91 < shares[-1] < 0.99


def test_without_outliers_it_is_close_to_hc3(rng):
    X = rng.uniform(0, 10, (500, 2))
    y = X @ [1, 2] + rng.normal(size=500) * (1 + X[:, 0])
    ours = summary_of(Ransac(residual_threshold=1e3), X, y)
    theirs = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3", use_t=True)
    assert_allclose(ours.covariance, theirs.cov_params(), rtol=0.02, atol=1e-5)
    assert_allclose(np.column_stack([ours.low, ours.high]), theirs.conf_int(), atol=0.01)
    assert_allclose(ours.pvalue[0], theirs.pvalues[0], atol=0.01)
    band = theirs.get_prediction(sm.add_constant(X)).conf_int()
    assert_allclose(np.column_stack(ours.interval(X)), band, atol=0.01)


@pytest.mark.parametrize("estimator", [MMRegressor, Ransac])
@pytest.mark.parametrize("use", ["importance", "inverse variance", "sigma"])
def test_errors_hold_under_any_use_of_weights(estimator, use, rng):
    scores = []
    for _ in range(300):
        x, spread = rng.uniform(0, 10, 150), rng.lognormal(0, 0.5, 150)
        y = 1 + 2 * x + rng.normal(size=150) * (1 if use == "importance" else spread)
        given = {"sigma": spread} if use == "sigma" else {"sample_weight": spread**-2}
        summary = summary_of(estimator(), x[:, None], y, **given)
        scores.append((summary.coef - [1, 2]) / summary.stderr)
    assert_allclose(np.std(scores, axis=0), 1, atol=0.15)


@each
@pytest.mark.parametrize("features", [1, 2])
def test_errors_hold_without_an_intercept(estimator, features, rng):
    scores = []
    for _ in range(200):
        X = rng.uniform(1, 10, (100, features))
        summary = summary_of(
            estimator(fit_intercept=False), X, X.sum(axis=1) + rng.normal(size=100)
        )
        scores.append((summary.coef - 1) / summary.stderr)
    assert_allclose(np.std(scores, axis=0), 1, atol=0.2)


@each
def test_names_outliers_and_dependent_columns(estimator):
    problem = make_problem("wild", 0.1, 200, 2, seed=0)
    X = pd.DataFrame(problem.X, columns=["a", "<b>"]).assign(twice=lambda frame: 2 * frame.a)
    summary = pickle.loads(pickle.dumps(summary_of(estimator(), X, problem.y)))
    table = summary.to_frame()
    assert list(table.index) == ["intercept", "a", "<b>", "twice"]
    assert_array_equal(table.loc["twice"], [0, *[np.nan] * 4])
    assert table[:3].notna().all(axis=None)
    assert_array_equal(summary.outliers, np.flatnonzero(~problem.is_inlier))
    assert (summary.n, summary.scale) == (200, pytest.approx(1, abs=0.15))
    assert np.isfinite(summary.interval(X)).all()
    assert "20 outliers" in str(summary)
    assert "&lt;b&gt;" in summary._repr_html_()


@each
def test_units_origins_and_pipelines(estimator, rng):
    x = np.arange(100)[:, None]
    y = 0.01 * x[:, 0] ** 2 + rng.normal(size=100)
    plain = summary_of(estimator(), x, y)
    assert_allclose(summary_of(estimator(), T0 + x, y).interval(T0 + x), plain.interval(x))
    assert_allclose(summary_of(estimator(), x, 1e200 * y).stderr, 1e200 * plain.stderr, rtol=0.02)
    curve = summary_of(make_pipeline(PolynomialFeatures(2), estimator()), 1900.0 + x, y)
    assert list(curve.names) == ["intercept", "1", "x0", "x0^2"]
    assert curve.low[3] < 0.01 < curve.high[3]
    assert 0.3 < np.ptp(curve.interval([[1950]])) < 1


def test_sparse_rows_of_no_weight_and_exact_fits(rng):
    X = rng.normal(size=(200, 3)) * (rng.random((200, 3)) < 0.4)
    y, kept = X.sum(axis=1) + rng.normal(size=200), np.arange(200) % 4 > 0
    dense = summary_of(MMRegressor(), X[kept], y[kept])
    summary = summary_of(MMRegressor(), sparse.csr_array(X), y, sample_weight=kept)
    assert summary.n == 150
    assert_allclose(summary.interval(sparse.csr_array(X)), dense.interval(X))
    for estimator in (Ransac(), TheilSen()):
        assert_allclose(summary_of(estimator, X, X.sum(axis=1)).stderr, 0, atol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_fits_of_the_first_release_can_be_summarized():
    cases = pickle.loads((Path(__file__).parent / "pickles" / "0.1.0.pickle").read_bytes())
    y = cases[0][1] @ [1, 2] + np.arange(20) + 50 * (np.arange(20) == 3)
    for (fit, X, *_), outliers in zip(cases, ([3], [], [3]), strict=False):
        summary = summarize(fit, X, y)
        assert list(summary.outliers) == outliers
        assert (summary.stderr > 0).all()


@each
def test_other_data_is_refused(estimator):
    problem = make_problem("wild", 0.2, 100, 2, seed=0)
    X, y = pd.DataFrame(problem.X, columns=["a", "b"]), problem.y
    fit = estimator().fit(X, y)
    for other, words in [
        ((X[["b", "a"]], y), "feature names"),
        ((X[1:], y[1:]), "made on 100 rows"),
        ((X[::-1], y[::-1]), "does not match"),
        ((X, y + 2.5), "does not match"),
    ]:
        with pytest.raises(ValueError, match=words):
            summarize(fit, *other)
    with pytest.raises(NotFittedError):
        summarize(estimator(), X, y)


def test_other_fits_are_refused():
    problem = make_problem("clean", 0, 30, 1, seed=0)
    X, y = problem.X, problem.y
    with pytest.raises(TypeError, match="fit must be"):
        summary_of(Ridge(), X, y)
    with pytest.raises(ValueError, match="without an estimator of its own"):
        summary_of(Ransac(Ridge(), min_samples=3), X, y)
    with pytest.raises(ValueError, match="several targets"):
        summary_of(Ransac(), X, np.column_stack([y, y]))
    with pytest.raises(ValueError, match="pass sigma"):
        summary_of(Ransac(), X, y, sigma=np.arange(1, 31)).interval(X, "observation")


@each
@pytest.mark.filterwarnings("ignore:Most rows lie exactly")
def test_two_rows_cannot_tell_their_error(estimator):
    with pytest.raises(ValueError, match="more rows"):
        summary_of(estimator(), [[0], [1]], [0, 1])
