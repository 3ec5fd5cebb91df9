import numpy as np
import pytest
from fastrobust import MMRegressor, Ransac
from matrices import one_hot, sparse_columns, spoiled_plane
from numpy.testing import assert_allclose, assert_array_equal
from scenarios import RANSAC_CASES, error_ratios, make_problem
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge, SGDRegressor
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from statsmodels.datasets import stackloss


@pytest.fixture
def line(rng):
    """Return X, y and the inliers of a steep line whose every fifth row is 150 sigma off."""
    x = np.arange(50.0)
    return x[:, None], 2 * x + rng.normal(0, 0.1, 50) + 15 * (x % 5 == 0), x % 5 != 0


@pytest.mark.parametrize(("kind", "share"), RANSAC_CASES)
@pytest.mark.parametrize(("rows", "features"), [(50, 1), (100, 5), (3000, 10)])
def test_defaults_are_nearly_as_good_as_least_squares_on_the_inliers(kind, share, rows, features):
    typical, worst = error_ratios(
        Ransac, [make_problem(kind, share, rows, features, seed) for seed in range(12)]
    )
    assert typical <= 1.5
    assert worst <= 10


@pytest.mark.parametrize("share", [0.6, 0.7])
def test_a_line_is_found_among_a_majority_of_scatter(share):
    assert (
        error_ratios(Ransac, [make_problem("scatter", share, 300, 1, seed) for seed in range(20)])[
            0
        ]
        <= 2
    )


def test_a_far_cluster_that_grazes_the_fit_does_not_tilt_it():
    problems = [make_problem("cluster", 0.4, 5000, 10, seed) for seed in range(40)]
    assert error_ratios(Ransac, problems)[0] <= 1.2


def test_clean_data_is_kept(rng):
    problem = make_problem("clean", 0, 20_000, 2, seed=0)
    model = Ransac().fit(problem.X, problem.y)
    assert model.inlier_mask_.mean() >= 0.999
    assert model.threshold_ < 8
    x = np.arange(400) % 40
    rounded = np.round(2 * x + rng.normal(0, 0.5, 400))
    assert Ransac().fit(x[:, None], rounded).inlier_mask_.mean() > 0.98
    for dtype in (np.float64, np.float32):
        assert (
            Ransac()
            .fit((0.1 * x[:, None]).astype(dtype), (0.3 * x).astype(dtype))
            .inlier_mask_.all()
        )


def test_a_tight_minority_does_not_beat_the_majority(rng):
    x = rng.uniform(-10, 10, 500)
    y = np.where(np.arange(500) < 200, -x, 2 * x + rng.normal(size=500))
    assert Ransac().fit(x[:, None], y).coef_ == pytest.approx([2], abs=0.05)


@pytest.mark.parametrize("seed", range(10))
def test_stack_loss_has_its_known_outliers(seed):
    data = stackloss.load_pandas()
    flagged = set(
        np.flatnonzero(~Ransac(random_state=seed).fit(data.exog, data.endog).inlier_mask_)
    )
    assert {3, 20} <= flagged <= {0, 1, 2, 3, 12, 20}


@pytest.mark.parametrize(
    ("loss", "of_residual"),
    [
        ("absolute_error", np.abs),
        ("squared_error", np.square),
        (lambda y, fitted: np.abs(y - fitted) ** 0.5, lambda r: np.abs(r) ** 0.5),
    ],
)
def test_the_threshold_is_in_the_units_of_the_loss(line, loss, of_residual):
    X, y, is_inlier = line
    model = Ransac(loss=loss).fit(X, y)
    assert_array_equal(model.inlier_mask_, is_inlier)
    assert model.threshold_ == pytest.approx(of_residual(Ransac().fit(X, y).threshold_))


@pytest.mark.parametrize("threshold", [None, 0.3, 2])
@pytest.mark.parametrize("min_samples", [None, 0.5])
def test_the_mask_and_the_model_belong_together(threshold, min_samples):
    problem = make_problem("scatter", 0.3, 5000, 3, seed=0)
    model = Ransac(residual_threshold=threshold, min_samples=min_samples, max_trials=200).fit(
        problem.X, problem.y
    )
    assert_array_equal(
        model.inlier_mask_, np.abs(problem.y - model.predict(problem.X)) <= model.threshold_
    )
    assert_allclose(model.estimator_.predict(problem.X), model.predict(problem.X), atol=1e-12)
    if threshold != 0.3:
        refit = LinearRegression().fit(problem.X[model.inlier_mask_], problem.y[model.inlier_mask_])
        assert_allclose(model.coef_, refit.coef_, atol=0 if threshold else 0.01)


def test_the_most_inliers_win_and_then_the_least_squares():
    x = np.tile(np.arange(5.0), 2)
    y = np.concatenate([x[:5] + np.array([0, 0.1, -0.1, 0.1, 0]), 100 - x[:5]])
    options = {"residual_threshold": 0.5, "stop_probability": 1, "max_trials": 300}
    model = Ransac(**options).fit(x[:, None], y)
    assert (model.coef_[0], model.n_trials_) == (pytest.approx(-1), 300)
    assert Ransac(**options).fit(x[:-1, None], y[:-1]).coef_ == pytest.approx([1], abs=0.1)


def test_stop_rules(line):
    X, y, is_inlier = line
    assert Ransac(residual_threshold=1, stop_n_inliers=2).fit(X, y).n_trials_ == 1
    assert Ransac(residual_threshold=1, stop_score=-9).fit(X, y).n_trials_ == 1
    # A first, wide threshold would meet either rule at once.
    for rule in ({"stop_n_inliers": 30}, {"stop_score": 0.5}):
        assert_array_equal(Ransac(**rule).fit(X, y).inlier_mask_, is_inlier)
    with pytest.warns(ConvergenceWarning, match="20000 trials"):
        Ransac(residual_threshold=1, min_samples=45).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="max_skips"):
        assert Ransac(residual_threshold=0.1, max_skips=3).fit(X, y).n_skips_no_inliers_ == 4


def test_no_consensus_says_what_to_change(line):
    model = Ransac(residual_threshold=1e-12, min_samples=10, max_trials=20)
    with pytest.raises(ValueError, match="Raise residual_threshold"):
        model.fit(*line[:2])
    assert model.n_skips_no_inliers_ == 20


def test_weights(rng):
    x = rng.uniform(0, 10, 100)
    y = np.where(np.arange(100) < 70, 2 * x, -x) + rng.normal(0, 0.01, 100)
    for threshold in (None, 0.1):
        model = Ransac(residual_threshold=threshold).fit(
            x[:, None], y, np.where(np.arange(100) < 70, 1e-6, 1)
        )
        assert model.coef_ == pytest.approx([-1], abs=0.01)
    assert Ransac().fit([[0], [1], [2], [3]], [0, 1, 2, 3], [1, 1, 0, 0]).coef_ == pytest.approx(
        [1]
    )

    weights = rng.random(100) * (np.arange(100) % 3 > 0)
    model, kept = Ransac().fit(x[:, None], y, weights), weights > 0
    assert_array_equal(model.coef_, Ransac().fit(x[kept, None], y[kept], weights[kept]).coef_)
    assert_array_equal(
        model.inlier_mask_, np.abs(y - model.predict(x[:, None])) <= model.threshold_
    )
    mask = model.inlier_mask_
    assert_allclose(
        model.coef_, LinearRegression().fit(x[mask, None], y[mask], weights[mask]).coef_, atol=1e-4
    )


def test_one_heavy_row_does_not_make_a_majority(line):
    X, y, is_inlier = line
    weights = np.where(np.arange(50) == 1, 1000, 1)
    assert_array_equal(Ransac().fit(X, y, weights).inlier_mask_, is_inlier)


def test_uniform_noise_holds_no_minority(rng):
    x = np.arange(100)
    for noise in rng.uniform(-1, 1, (150, 100)):
        assert Ransac().fit(x[:, None], x + noise).inlier_mask_.mean() > 0.9


def test_several_targets_share_their_inliers(rng):
    X, coef = rng.normal(size=(3000, 2)), np.array([[1, 2], [3, -4], [0, 50.0]])
    is_outlier = np.arange(3000) % 4 == 0
    y = X @ coef.T + rng.normal(0, [0.1, 0.1, 0.3], (3000, 3))
    y[is_outlier, rng.integers(3, size=750)] += 10
    model = Ransac().fit(X, y)
    assert_allclose(model.coef_, coef, atol=0.03)
    assert_array_equal(
        model.inlier_mask_, np.abs(y - model.predict(X)).sum(axis=1) <= model.threshold_
    )
    assert not model.inlier_mask_[is_outlier].any()
    assert model.inlier_mask_[~is_outlier].mean() > 0.98


def test_a_noisy_target_does_not_hide_the_outliers_of_a_precise_one(rng):
    x = np.arange(100.0)
    y = np.column_stack([1000 * x, x + 5 * (x % 4 == 0)]) + rng.normal(0, [100, 0.01], (100, 2))
    assert Ransac().fit(x[:, None], y).intercept_[1] == pytest.approx(0, abs=0.01)


def test_a_signed_loss_is_refused(line):
    with pytest.raises(ValueError, match="must grow with the error"):
        Ransac(loss=np.subtract).fit(*line[:2])


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("threshold", [None, 0.5])
def test_sparse_features(container, threshold, rng):
    X = rng.normal(size=(3000, 12)) * (rng.random((3000, 12)) < 0.05)
    y = X @ np.arange(12) + rng.normal(0, 0.1, 3000) + 20 * (rng.random(3000) < 0.1)
    model = Ransac(residual_threshold=threshold).fit(container(X), y)
    assert_allclose(model.coef_, np.arange(12), atol=0.05)
    assert_array_equal(
        model.inlier_mask_, np.abs(y - model.predict(container(X))) <= model.threshold_
    )


def test_a_plain_linear_regression_takes_the_native_path(line, monkeypatch):
    monkeypatch.delattr(LinearRegression, "fit")
    assert_array_equal(
        Ransac(LinearRegression()).fit(*line[:2]).coef_, Ransac().fit(*line[:2]).coef_
    )
    assert Ransac(LinearRegression(fit_intercept=False)).fit(*line[:2]).intercept_ == 0


def test_any_estimator(line, rng):
    X, y, is_inlier = line
    ridge = Ransac(Ridge(1e-9), min_samples=2).fit(X, y, np.ones(50))
    assert_array_equal(ridge.inlier_mask_, is_inlier)
    assert_array_equal(ridge.coef_, ridge.estimator_.coef_)
    curve = Ransac(make_pipeline(PolynomialFeatures(2), LinearRegression()), min_samples=3).fit(
        X, y + X[:, 0] ** 2
    )
    assert_array_equal(curve.inlier_mask_, is_inlier)
    noisy = Ransac(
        SGDRegressor(tol=None, max_iter=5), min_samples=9, residual_threshold=50, max_trials=3
    )
    assert_array_equal(noisy.fit(X / 50, y).coef_.copy(), noisy.fit(X / 50, y).coef_)
    with pytest.raises(ValueError, match="does not support sample_weight"):
        Ransac(KNeighborsRegressor(), min_samples=9).fit(X, y, rng.random(50))


@pytest.mark.parametrize("threshold", [None, 1])
def test_the_returned_model_is_valid(line, threshold):
    model = Ransac(
        residual_threshold=threshold, is_model_valid=lambda fit, X, y: fit.coef_[0] < 1.995
    ).fit(*line[:2])
    assert 1.9 < model.coef_[0] < 1.995
    assert model.n_skips_invalid_model_ > 0


@pytest.mark.parametrize("threshold", [None, 1])
def test_callbacks_are_called_once_a_trial_and_change_nothing(line, threshold):
    seen = []
    model = Ransac(
        residual_threshold=threshold, is_data_valid=lambda X, y: seen.append(X.shape) or True
    ).fit(*line[:2])
    plain = Ransac(residual_threshold=threshold).fit(*line[:2])
    assert seen == [(2, 1)] * plain.n_trials_
    assert_array_equal(model.coef_, plain.coef_)


@pytest.mark.parametrize("name", ["is_data_valid", "is_model_valid", "loss", "estimator"])
def test_an_exception_in_a_callback_arrives_unchanged(line, name):
    raised = LookupError("mine")

    def fail(*_):
        raise raised

    value = type("Failing", (LinearRegression,), {"fit": fail})() if name == "estimator" else fail
    with pytest.raises(LookupError) as caught:
        Ransac(**{name: value}).fit(*line[:2])
    assert caught.value is raised


def test_the_score_is_that_of_the_estimator(rng):
    X = rng.normal(size=(80, 1))
    y, weights = rng.poisson(np.exp(2 + X[:, 0] / 2)), rng.random(80)
    model = Ransac(PoissonRegressor(), min_samples=5, max_trials=10).fit(X, y)
    assert model.score(X, y, weights) == model.estimator_.score(X, y, weights)
    assert model.score(X, y) != pytest.approx(r2_score(y, model.predict(X)))


def test_weights_are_routed_as_the_estimator_asks(line, rng):
    X, y, weights = *line[:2], rng.random(50)
    expected = Ransac(Ridge(), min_samples=5).fit(X, y, weights).coef_
    with config_context(enable_metadata_routing=True):
        inner = Ridge().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(Ransac(inner, min_samples=5)).fit(X, y, sample_weight=weights)
    assert_array_equal(pipeline[0].coef_, expected)


def test_the_warning_advises_a_smaller_sample_only_where_there_is_one():
    problem = make_problem("wild", 0.4, 300, 20, seed=0)
    with pytest.warns(ConvergenceWarning, match="to accept this$"):
        Ransac(residual_threshold=3).fit(problem.X, problem.y)
    with pytest.warns(ConvergenceWarning, match="lower min_samples"):
        Ransac(residual_threshold=3, min_samples=22).fit(problem.X, problem.y)


def test_scoring_on_subsamples_first_changes_no_result():
    problem = make_problem("scatter", 0.4, 70_000, 2, seed=0)
    order = np.argsort(problem.y)
    options = {"residual_threshold": 0.3, "max_trials": 150, "stop_probability": 1}
    native, plain = (
        Ransac(loss=loss, **options).fit(problem.X[order], problem.y[order])
        for loss in ("absolute_error", lambda y, fitted: np.abs(y - fitted))
    )
    assert native.n_skips_no_inliers_ == plain.n_skips_no_inliers_
    assert_array_equal(native.inlier_mask_, plain.inlier_mask_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_many_features_need_few_trials():
    problem = make_problem("scatter", 0.08, 3000, 120, seed=0)
    assert Ransac().fit(problem.X, problem.y).n_trials_ < 100
    assert error_ratios(Ransac, [problem])[0] < 1.2


@pytest.mark.parametrize("kind", ["scatter", "leverage", "plane", "fill X"])
def test_a_linear_estimator_is_as_robust_as_least_squares_and_fitted_once(kind, monkeypatch):
    calls, fit = [], Ridge.fit
    monkeypatch.setattr(Ridge, "fit", lambda *given, **more: calls.append(1) or fit(*given, **more))
    problems = [make_problem(kind, 0.3, 300, 5, seed) for seed in range(5)]
    assert error_ratios(lambda: Ransac(Ridge(1e-6), min_samples=10), problems)[0] < 1.3
    assert len(calls) == len(problems)


def test_a_strong_penalty_widens_the_threshold():
    problem = make_problem("wild", 0.2, 500, 3, seed=0)
    model = Ransac(Ridge(alpha=300), min_samples=10).fit(problem.X, problem.y)
    alone = Ridge(alpha=300).fit(problem.X[problem.is_inlier], problem.y[problem.is_inlier])
    assert_allclose(model.coef_, alone.coef_, rtol=0.01)
    assert model.inlier_mask_[problem.is_inlier].mean() > 0.99


@pytest.mark.parametrize("dense", [False, True])
def test_a_penalty_does_not_turn_a_distant_level_into_outliers(rng, dense):
    X = one_hot(rng, 400, 40)
    y = X @ np.r_[60, np.zeros(39), 1, 1] + rng.normal(0, 0.3, 400)
    X = X.toarray() if dense else X
    model = Ransac(Ridge(), min_samples=10, max_trials=50).fit(X, y)
    assert_allclose(model.predict(X), Ridge().fit(X, y).predict(X), atol=0.3)
    assert model.inlier_mask_.all()


def test_a_penalised_fit_needs_no_varying_column(rng):
    model = Ransac(Ridge(), min_samples=3).fit(np.ones((50, 2)), rng.normal(7, 0.1, 50))
    assert model.intercept_ == pytest.approx(7, abs=0.1)


@pytest.mark.parametrize("targets", [(), (2,)])
def test_native_scoring_of_a_linear_estimator_changes_nothing(rng, targets):
    class Unlisted(Ridge):
        pass

    X = rng.normal(size=(400, 3))
    y = spoiled_plane(rng, X, targets)[0]
    ours, theirs = (
        Ransac(kind(), min_samples=6, residual_threshold=3).fit(X, y) for kind in (Ridge, Unlisted)
    )
    assert ours.n_trials_ == theirs.n_trials_
    assert_array_equal(ours.coef_, theirs.coef_)


@pytest.mark.filterwarnings("ignore:.*trials did not reach")
@pytest.mark.parametrize("estimator", [Ransac, MMRegressor])
@pytest.mark.parametrize("columns", [one_hot, sparse_columns])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_columns_that_are_mostly_zeros(rng, estimator, columns, is_weighted):
    X = sparse.hstack([columns(rng, 4000, 60), rng.normal(1e6, 1, (4000, 1))], format="csr")
    y, truth = spoiled_plane(rng, X)
    weights = rng.uniform(0.8, 1.2, len(y)) if is_weighted else None
    fitted, from_dense = (estimator().fit(at, y, weights).predict(X) for at in (X, X.toarray()))
    assert_allclose(fitted, from_dense, rtol=0, atol=1e-4)
    sound = np.abs(y - truth) < 5
    oracle = LinearRegression().fit(X[sound].toarray(), y[sound]).predict(X)
    assert np.std(fitted - truth) < 1.15 * np.std(oracle - truth)
