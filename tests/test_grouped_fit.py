"""`grouped_fit`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastrobust import MMRegressor, Ransac, TheilSen, grouped_fit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import T0
from scenarios import make_problem
from sklearn.base import clone
from sklearn.linear_model import Ridge


@pytest.fixture
def table(rng):
    keys = rng.permutation(np.repeat(np.arange(6), [40, 1, 3000, 25, 30, 60]))
    table = pd.DataFrame({"key": keys, "a": rng.normal(size=len(keys)).astype("f4")})
    table["b"] = T0 + rng.integers(1000, size=len(keys))
    y = keys * table.a + (table.b - T0) / 100 + rng.standard_t(2, len(keys))
    table.loc[keys == 3, ["a", "b"]] = 1, T0
    return table.assign(y=y.where((rng.random(len(keys)) > 0.1) & (keys != 4)))


@pytest.mark.parametrize(
    "estimator",
    [
        TheilSen(),
        MMRegressor(efficiency=0.85, random_state=3),
        Ransac(),
        Ransac(residual_threshold=2, min_samples=0.1, max_trials=50),
    ],
)
@pytest.mark.parametrize("X", ["a", ["a", "b"]])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_each_row_is_the_estimators_own_fit(table, estimator, X, convert):
    result = grouped_fit(estimator, convert(table), y="y", X=X, by="key")
    names = np.atleast_1d(X)
    result = result if convert is pd.DataFrame else result.to_pandas()
    assert list(result) == [
        "key",
        "intercept",
        *(f"coef_{name}" for name in names),
        "n",
        "n_inliers",
    ]
    for key, group in table.groupby("key"):
        group, row = group.dropna(), result.iloc[key]
        assert row.n == len(group)
        if key in (1, 3, 4):
            assert row.drop(["key", "n"]).isna().all()
        else:
            fit = clone(estimator).fit(group[names], group.y)
            expected = [fit.intercept_, *fit.coef_, len(group), fit.inlier_mask_.sum()]
            assert_allclose(row.iloc[1:].astype(float), expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("estimator", "names", "words"),
    [
        (Ridge(), {}, "estimator must be"),
        (Ransac(Ridge(), min_samples=3), {}, "no estimator or callback"),
        (Ransac(is_data_valid=print), {}, "no estimator or callback"),
        (MMRegressor(efficiency=95), {}, "efficiency"),
        (TheilSen(), {"X": ["a", "c"]}, "X='c' is not a column"),
        (TheilSen(), {"X": "day"}, "column 'day' holds dates"),
        (TheilSen(), {"by": "n"}, "rename"),
        (TheilSen(), {"X": [1, "1"]}, "two result columns one name"),
        (MMRegressor(), {"X": "wild"}, "column 'wild' contains infinity, first in row 7"),
        (Ransac(), {"y": "wild"}, "column 'wild' contains infinity"),
    ],
)
def test_bad_input_is_named(table, estimator, names, words):
    table = table.assign(day=pd.Timestamp("2020"), n=1)
    table = table.assign(wild=table.a.where(table.index != 7, np.inf))
    table[1], table["1"] = table.a, table.b
    with pytest.raises((TypeError, ValueError), match=words):
        grouped_fit(estimator, table, **{"y": "y", "X": "a", "by": "key"} | names)


def assert_each_group_is_its_own_fit(estimator, table, names):
    result = grouped_fit(estimator, table, y="y", X=names, by="key").set_index("key")
    for key, group in table.groupby("key"):
        rows = group[[*names, "y"]].dropna()
        try:
            fit = clone(estimator).fit(rows[names], rows.y)
        except ValueError:
            expected = [np.nan] * (len(names) + 1) + [len(rows), np.nan]
        else:
            expected = [fit.intercept_, *fit.coef_, len(rows), fit.inlier_mask_.sum()]
        assert_array_equal(result.loc[key].astype(float), expected)


SHARED_OPTIONS = {"fit_intercept": st.booleans(), "random_state": st.integers(0, 2**40)}
ITERATION_OPTIONS = {"max_iter": st.integers(1, 50), "tol": st.sampled_from([1e-7, 1e-3, 0.1])}
ESTIMATORS = st.one_of(
    st.builds(TheilSen, **SHARED_OPTIONS, **ITERATION_OPTIONS),
    st.builds(MMRegressor, efficiency=st.floats(0.5, 0.99), **SHARED_OPTIONS, **ITERATION_OPTIONS),
    st.builds(
        Ransac,
        min_samples=st.none() | st.integers(1, 30) | st.floats(0.01, 0.6),
        residual_threshold=st.none() | st.floats(0, 5),
        max_trials=st.none() | st.integers(0, 100),
        max_skips=st.sampled_from([np.inf, 20]),
        stop_n_inliers=st.sampled_from([np.inf, 15]),
        stop_probability=st.sampled_from([0.9, 0.999]),
        loss=st.sampled_from(["absolute_error", "squared_error"]),
        **SHARED_OPTIONS,
    ),
)


@pytest.mark.filterwarnings("ignore")
@given(
    estimator=ESTIMATORS,
    names=st.lists(
        st.sampled_from(["f64", "f32", "dummy", "ticks", "huge"]), min_size=1, unique=True
    ),
    has_large_y=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_groups_equal_their_own_fits_under_any_options(estimator, names, has_large_y, seed):
    rng = np.random.default_rng(seed)
    key = rng.permutation(np.repeat(np.arange(5), [1, 4, 25, 60, 150]))
    steps = rng.integers(1000, size=len(key))
    table = pd.DataFrame(
        {
            "key": key,
            "f64": np.where(rng.random(len(key)) < 0.05, np.nan, rng.normal(size=len(key))),
            "f32": rng.normal(size=len(key)).astype("f4"),
            "dummy": rng.random(len(key)) < 0.1,
            # Group 2 holds small integers, and the others lie years apart.
            "ticks": (key != 2) * (T0 + key * 10**17) + 100 * steps,
            "huge": np.uint64(2**63) + rng.integers(1000, size=len(key)).astype("u8"),
        }
    )
    y = key * table.f32 + steps / 100 + rng.standard_t(2, len(key))
    table["y"] = T0 * (key % 2) + (10 * y).astype("i8") if has_large_y else y
    assert_each_group_is_its_own_fit(estimator, table, names)


@pytest.mark.filterwarnings("ignore:.*trials did not reach")
def test_a_share_as_min_samples_gets_each_groups_own_trials():
    problems = [make_problem("scatter", 0.4, 200, 5, seed) for seed in range(6)]
    groups = [pd.DataFrame(at.X).assign(y=at.y, key=key) for key, at in enumerate(problems)]
    table = pd.concat(groups).rename(columns=str)
    assert_each_group_is_its_own_fit(Ransac(min_samples=0.03), table, list("01234"))


@pytest.mark.parametrize("estimator", [TheilSen(), Ransac(), MMRegressor()])
def test_nanoseconds_keep_their_digits_in_groups_that_lie_years_apart(estimator, rng):
    key, step = np.divmod(np.arange(200), 50)
    y = step + rng.normal(0, 1e-3, 200)
    table = pd.DataFrame({"key": key, "t": T0 + key * 10**17 + 100 * step, "y": y})
    assert_allclose(grouped_fit(estimator, table, y="y", X="t", by="key").coef_t, 0.01, rtol=1e-4)
