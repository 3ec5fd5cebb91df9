"""`grouped_fit`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastrobust import MMRegressor, Ransac, TheilSen, grouped_fit
from numpy.testing import assert_allclose
from oracles import T0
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
    ],
)
def test_bad_input_is_named(table, estimator, names, words):
    table = table.assign(day=pd.Timestamp("2020"), n=1)
    with pytest.raises((TypeError, ValueError), match=words):
        grouped_fit(estimator, table, **{"y": "y", "X": "a", "by": "key"} | names)
