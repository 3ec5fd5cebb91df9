"""The intervals of `summarize` hold their level, by simulation."""

import numpy as np
import pytest
from fastrobust import MMRegressor, Ransac, TheilSen, summarize
from hard_intervals import SCENARIOS
from intervals import NOISES, regression_coverage
from numpy.testing import assert_allclose

each = pytest.mark.parametrize("estimator", [MMRegressor, Ransac, TheilSen])


def summary_of(estimator, X, y, **given):
    return summarize(estimator.fit(X, y, **given), X, y, **given)


@each
@pytest.mark.parametrize("noise", NOISES)
def test_intervals_cover(estimator, noise):
    shares = regression_coverage(estimator, noise, 150, 1 if estimator is TheilSen else 2, runs=200)
    assert shares[:-1].min() > 0.9
    assert 0.925 < shares[:-1].mean() < 0.98
    assert noise != "normal" or 0.91 < shares[-1] < 0.99


@pytest.mark.filterwarnings("ignore:.*exactly|.*did not")
@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (MMRegressor, "5 rows"),
        (Ransac, "10 rows"),
        (MMRegressor, "exponential noise, 500 rows"),
        (MMRegressor, "a quarter of y at a floor, 500 rows"),
        (TheilSen, "y rounded to the size of its noise, 500 rows"),
        (TheilSen, "a level with 3% of 200 rows"),
        (MMRegressor, "30 clusters of 10 rows"),
        (Ransac, "30 clusters of 1 to 40 rows"),
    ],
)
def test_hard_data_is_covered(estimator, name):
    shares = SCENARIOS[name].coverage(estimator, runs=120)
    assert shares.min() > 0.88
    assert shares.mean() < 0.99


def test_the_error_of_a_fit_to_skewed_noise_keeps_falling_with_the_rows():
    assert SCENARIOS["exponential noise, 20,000 rows"].coverage(Ransac, runs=120).min() > 0.88


def test_large_clusters_are_covered(rng):
    labels = np.arange(20_000) % 40
    scores = []
    for _ in range(100):
        x, effect = rng.normal(size=(2, 40))[:, labels]
        y = x + effect + rng.normal(size=len(labels))
        summary = summarize(MMRegressor().fit(x[:, None], y), x[:, None], y, cluster=labels)
        scores.append((summary.coef - [0, 1]) / summary.stderr)
    assert_allclose(np.std(scores, axis=0), 1, atol=0.2)


@pytest.mark.parametrize("estimator", [MMRegressor, Ransac])
@pytest.mark.parametrize("use", ["importance", "inverse variance", "sigma"])
def test_errors_hold_under_any_use_of_weights(estimator, use, rng):
    scores = []
    for _ in range(400):
        x = rng.uniform(0, 10, 150)
        spread = rng.lognormal(0, 0.5, 150)
        y = 1 + 2 * x + rng.normal(size=150) * (1 if use == "importance" else spread)
        given = {"sigma": spread} if use == "sigma" else {"sample_weight": spread**-2}
        summary = summary_of(estimator(), x[:, None], y, **given)
        scores.append((summary.coef - [1, 2]) / summary.stderr)
    assert_allclose(np.std(scores, axis=0), 1, atol=0.15)


@each
@pytest.mark.parametrize("features", [1, 2])
def test_errors_hold_without_an_intercept(estimator, features, rng):
    scores = []
    for _ in range(120):
        X = rng.uniform(1, 10, (100, features))
        y = X.sum(axis=1) + rng.normal(size=100)
        summary = summary_of(estimator(fit_intercept=False), X, y)
        scores.append((summary.coef - 1) / summary.stderr)
    assert_allclose(np.std(scores, axis=0), 1, atol=0.22)


@each
def test_the_seed_hardly_moves_an_error(estimator, rng):
    X = rng.lognormal(size=(200, 2))
    y = X.sum(axis=1) + rng.exponential(size=200)
    fit = estimator().fit(X, y)
    errors = np.array([summarize(fit, X, y, random_state=seed).stderr for seed in range(12)])
    assert 0 < (errors.std(axis=0) / errors.mean(axis=0)).max() < 0.06


def test_the_covariance_of_fifty_coefficients_is_sound(rng):
    X = rng.normal(size=(2000, 49))
    summary = summary_of(MMRegressor(), X, rng.normal(size=2000))
    design = np.column_stack([np.ones(2000), X])
    # MM's covariance is that of least squares over its efficiency.
    ratios = np.linalg.eigvals(0.95 * summary.covariance @ design.T @ design).real
    assert 0.9 < ratios.mean() < 1.2
    assert 0.45 < ratios.min() < ratios.max() < 2
