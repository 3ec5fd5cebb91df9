"""What `TheilSen` and `Ransac` both promise, and what only `TheilSen` does."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from fastrobust import Ransac, TheilSen
from numpy.testing import assert_allclose, assert_array_equal
from oracles import T0
from scenarios import error_ratios, make_problem
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

both = pytest.mark.parametrize("Estimator", [TheilSen, Ransac])


def exemptions(estimator):
    """Return the two that scikit-learn gives its own RANSACRegressor."""
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, "rows are drawn at random") if isinstance(estimator, Ransac) else {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([TheilSen(), Ransac()], expected_failed_checks=exemptions)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both
def test_feature_names(Estimator):
    check_dataframe_column_names_consistency(Estimator.__name__, Estimator())


@pytest.fixture
def problem():
    return make_problem("wild", 0.2, 400, 3, seed=1)


@both
def test_in_a_parallel_grid_search_of_a_pipeline(Estimator, problem):
    X = pd.DataFrame(problem.X, columns=list("abc"))
    grid = {f"{Estimator.__name__.lower()}__fit_intercept": [False, True]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), Estimator()),
        grid,
        n_jobs=2,
        scoring="neg_median_absolute_error",
    )
    restored = pickle.loads(pickle.dumps(search.fit(X, problem.y + 50)))
    assert list(restored.best_params_.values()) == [True]
    assert_allclose(restored.predict(X), problem.X @ problem.coef + problem.intercept + 50, atol=1)


def test_weights_are_routed_as_metadata():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(Ransac().set_fit_request(sample_weight=True))
        pipeline.fit([[0], [1], [2], [3], [4]], [0, 1, 9, 9, 9], sample_weight=[1, 1, 0, 0, 0])
    assert pipeline[-1].coef_ == pytest.approx([1])


@both
@pytest.mark.parametrize("shape", [(60_000, 1), (20_000, 4)])
def test_threads_change_no_bit(Estimator, shape):
    problem = make_problem("scatter", 0.3, *shape, seed=0)
    alone, together = (Estimator(n_jobs=jobs).fit(problem.X, problem.y) for jobs in (1, -1))
    assert_array_equal(alone.coef_, together.coef_)
    assert alone.intercept_ == together.intercept_


@both
def test_units_and_origins_do_not_matter(Estimator, problem):
    plain, units = Estimator().fit(problem.X, problem.y), np.array([1e-150, 1, 1e150])
    assert_allclose(
        Estimator().fit(problem.X * units, problem.y).coef_ * units, plain.coef_, rtol=1e-6
    )
    assert_allclose(
        Estimator().fit(problem.X, problem.y * 1e-6).coef_ * 1e6, plain.coef_, rtol=1e-6
    )
    assert_allclose(Estimator().fit(problem.X + 1e7, problem.y - 1e7).coef_, plain.coef_, rtol=1e-5)


@both
def test_epoch_seconds_beside_a_small_column(Estimator, rng):
    X = np.column_stack([1.7e9 + 86400 * np.arange(300), rng.normal(0, 0.1, 300)])
    y = 1e-6 * X[:, 0] + 5 * X[:, 1] + rng.normal(0, 0.01, 300)
    assert_allclose(Estimator().fit(X, y).coef_, [1e-6, 5], rtol=0.01)


@both
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_nanosecond_integers_lose_nothing(Estimator, frame, rng):
    X = frame({"tick": T0 + 100 * np.arange(50), "load": rng.normal(size=50)})
    y = np.arange(50) + 3 * np.asarray(X["load"])
    model = Estimator().fit(X, y)
    assert_allclose(model.coef_, [0.01, 3])
    assert_allclose(model.predict(X), y, atol=1e-9)


@both
@pytest.mark.parametrize(("rows", "share"), [(1000, 0.02), (100_000, 0.0003)])
def test_a_rare_dummy_is_fitted(Estimator, rows, share, rng):
    X = np.column_stack([rng.normal(size=rows), rng.permutation(rows) < share * rows])
    y = X @ [2, 5] + rng.normal(0, 0.1, rows) + 30 * (rng.random(rows) < 0.2)
    assert_allclose(Estimator().fit(X, y).coef_, [2, 5], atol=0.1)


@both
def test_dependent_columns_get_zero(Estimator, rng):
    x, level = rng.uniform(2000, 2020, (300, 1)), rng.integers(3, size=300)
    X = np.column_stack(
        [PolynomialFeatures(2).fit_transform(x), level[:, None] == np.arange(3), 0.1 * x + 7]
    )
    y = 4 + 0.5 * (x[:, 0] - 2000) ** 2 + level
    model = Estimator().fit(X, y)
    assert_array_equal(model.coef_[[0, 5, 6]], 0)
    assert_allclose(model.coef_[2:5], [0.5, -2, -1], rtol=1e-6)
    assert_allclose(model.predict(X), y, rtol=1e-6)
    for columns in (1, 2):
        with pytest.raises(ValueError, match="every column of X is constant"):
            Estimator().fit(np.ones((9, columns)), np.arange(9))


@both
def test_without_an_intercept(Estimator, problem):
    model = Estimator(fit_intercept=False).fit(
        problem.X + 3, problem.y - problem.intercept + 3 * problem.coef.sum()
    )
    assert model.intercept_ == 0
    assert_allclose(model.coef_, problem.coef, atol=0.2)


@both
@pytest.mark.parametrize("levels", [2, 5, 10])
def test_exact_levels_are_not_taken_for_stuck_values(Estimator, levels, rng):
    X = np.column_stack([rng.integers(levels, size=1000), rng.integers(2, size=1000)])
    y = 100.0 * X[:, 0] + np.where(np.arange(1000) < 200, rng.uniform(5, 40, 1000), 0)
    model = Estimator().fit(X, y)
    assert_allclose([*model.coef_, model.intercept_], [100, 0, 0], atol=1e-9)


@both
def test_every_level_of_exact_one_hot_data_is_fitted(Estimator):
    level, means = np.repeat(range(4), [550, 250, 100, 100]), np.array([10, 20, 35, 50.0])
    assert_allclose(Estimator().fit(np.eye(4)[level], means[level]).predict(np.eye(4)), means)


@both
def test_idle_readings_do_not_hide_the_slopes(Estimator, rng):
    X = rng.uniform(0, 10, (1000, 2))
    y = X @ [2, 3] + rng.normal(size=1000)
    X[:650] = y[:650] = 0
    assert_allclose(Estimator().fit(X, y).coef_, [2, 3], atol=0.06)


@both
def test_a_float32_column_does_not_blur_the_others(Estimator, rng):
    a, seconds = rng.normal(size=500), rng.uniform(0, 600, 500)
    X = pd.DataFrame({"a": a.astype("float32"), "time": 1.7e9 + seconds})
    y = a + 0.01 * seconds + rng.normal(0, 0.1, 500)
    assert_allclose(Estimator().fit(X, y).coef_, [1, 0.01], rtol=0.02)


def test_theil_sen_settles_on_counts_that_are_mostly_zero(rng):
    for X in rng.normal(size=(12, 1000, 2)):
        assert TheilSen().fit(X, rng.poisson(np.exp(0.7 * X[:, 0] - 0.5))).n_iter_ < 300


X4, Y4 = np.arange(4.0)[:, None], np.arange(4.0)


@both
@pytest.mark.parametrize(
    ("X", "y", "words"),
    [
        (np.empty((0, 1)), [], "0 sample"),
        ([[1]], [1], "n_samples = 1"),
        (Y4, Y4, "Reshape your data"),
        (X4, Y4[:3], "inconsistent numbers"),
        (X4.astype(str), Y4, "real numbers"),
        (X4, list("abcd"), "y must hold real numbers"),
        ([[0], [1], [np.nan], [3]], Y4, "X contains NaN.*row 2"),
        (np.ma.masked_equal(X4, 2), Y4, "X contains NaN or a missing value"),
        (X4, np.ma.masked_equal(Y4, 2), "y contains NaN or a missing value"),
        (pl.DataFrame({"a": [1, 2, None, 4]}), Y4, "row 2, column 'a'"),
        (X4, [0, 1, 2, np.inf], "y contains infinity"),
        (
            pd.DataFrame({"a": Y4, "when": pd.date_range("2020", periods=4)}),
            Y4,
            "column 'when'.*days since",
        ),
        (X4.astype(int).astype("datetime64[D]"), Y4, "dates"),
    ],
)
def test_bad_data_is_named(Estimator, X, y, words):
    with pytest.raises((ValueError, TypeError), match=words):
        Estimator().fit(X, y)


@pytest.mark.parametrize(
    ("Estimator", "name", "value"),
    [
        (TheilSen, "max_iter", 0),
        (TheilSen, "tol", -1),
        (TheilSen, "fit_intercept", "no"),
        (TheilSen, "random_state", -1),
        (TheilSen, "n_jobs", 1.5),
        (Ransac, "min_samples", 0),
        (Ransac, "min_samples", 2.5),
        (Ransac, "residual_threshold", np.nan),
        (Ransac, "max_trials", -1),
        (Ransac, "stop_probability", 2),
        (Ransac, "loss", "huber"),
        (Ransac, "is_data_valid", True),
    ],
)
def test_bad_parameters_are_named_and_leave_no_fit(Estimator, name, value):
    model = Estimator().fit(X4, Y4).set_params(**{name: value})
    with pytest.raises((ValueError, TypeError), match=name):
        model.fit(X4, Y4)
    with pytest.raises(NotFittedError):
        model.predict(X4)


def test_theil_sen_through_the_origin_is_the_median_ratio():
    assert TheilSen(fit_intercept=False).fit(
        [[0], [3], [3], [1], [-1]], [9, -1, 4, 7, 5]
    ).coef_ == [0.5]


def test_theil_sen_ignores_the_order_of_rows(rng):
    problem, order = make_problem("scatter", 0.2, 3000, 3, seed=0), rng.permutation(3000)
    y = problem.y.round()
    assert_array_equal(
        TheilSen().fit(problem.X[order], y[order]).coef_, TheilSen().fit(problem.X, y).coef_
    )


def test_theil_sen_warns_if_it_does_not_settle(problem):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert TheilSen(max_iter=1).fit(problem.X, problem.y).n_iter_ == 1


@pytest.mark.parametrize("columns", ["normal", "correlated", "dummy", "polynomial"])
@pytest.mark.parametrize(
    ("kind", "share"),
    [("clean", 0), ("scatter", 0.3), ("shifted", 0.3), ("leverage", 0.2), ("fill X", 0.2)],
)
def test_theil_sen_is_nearly_as_good_as_least_squares_on_the_inliers(columns, kind, share):
    assert (
        error_ratios(
            TheilSen, [make_problem(kind, share, 300, 10, seed, columns) for seed in range(20)]
        )[0]
        <= 1.6
    )


def test_theil_sen_takes_the_sparse_output_of_an_encoder(rng):
    levels = rng.integers(6, size=(400, 1))
    y = 3.0 * levels[:, 0] + rng.normal(0, 0.1, 400)
    packed, dense = (
        make_pipeline(OneHotEncoder(sparse_output=is_sparse), TheilSen()).fit(levels, y)
        for is_sparse in (True, False)
    )
    assert_array_equal(packed[-1].coef_, dense[-1].coef_)
    assert_allclose(packed.predict(np.arange(6)[:, None]), 3 * np.arange(6), atol=0.1)


@both
def test_sparse_nanosecond_integers_lose_nothing(Estimator, rng):
    X = sparse.csr_array(np.column_stack([T0 + 100 * np.arange(50), rng.random(50) < 0.3]))
    y = np.arange(50.0) + 3 * X.toarray()[:, 1]
    model = Estimator().fit(X, y)
    assert_allclose(model.coef_, [0.01, 3])
    assert_allclose(model.predict(X), y, atol=1e-9)
