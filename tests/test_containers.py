"""The same data, with gaps, in every container and through every function."""

import dask.array as da
import dask.dataframe as dd
import fastrobust as fr
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

X = np.ma.masked_equal([0, 1, 2, -9, 4, 6, 7, 8, 10, 11, 12, 15], -9)
Y = np.ma.masked_equal([1, 2, -9, 4, 7, 6, 9, -9, 12, 40, 13, 17], -9)


def floats(values):
    return values.astype(float).filled(np.nan)


def dictionary(values):
    return pa.chunked_array([pa.array(part).dictionary_encode() for part in np.split(values, 2)])


COLUMNS = {
    "masked": lambda values: values,
    "list": lambda values: values.tolist(),
    "float32": lambda values: floats(values).astype(">f4"),
    "pandas": lambda values: pd.Series(floats(values)),
    "pandas Int64": lambda values: pd.Series(values.tolist(), dtype="Int64"),
    "pandas array": lambda values: pd.array(values.tolist(), dtype="Float32"),
    "pandas category": lambda values: pd.Series(values.tolist(), dtype="category"),
    "pandas dictionary": lambda values: pd.Series(
        pd.arrays.ArrowExtensionArray(dictionary(values))
    ),
    "polars": lambda values: pl.Series(values.tolist()),
    "polars Int128": lambda values: pl.Series(values.tolist(), dtype=pl.Int128),
    "polars Decimal": lambda values: pl.Series(values.tolist()).cast(pl.Decimal(9, 2)),
    "pyarrow": pa.array,
    "pyarrow dictionary": dictionary,
    "xarray": lambda values: xr.DataArray(floats(values), dims="time"),
    "masked Dask": lambda values: da.from_array(values, 5),
    "masked Dask in xarray": lambda values: xr.DataArray(da.from_array(values, 5), dims="time"),
    "Dask Series": lambda values: dd.from_pandas(pd.Series(floats(values)), 2),
}

FUNCTIONS = {
    "trend": lambda x, y: (fit := fr.trend(y, x)).slope + fit.n,
    "rolling_trend": lambda x, y: fr.rolling_trend(y, x, window=6).slope,
    "theilslopes": lambda x, y: fr.theilslopes(y, x, nan_policy="omit"),
    "siegelslopes": lambda x, y: fr.siegelslopes(y, x, nan_policy="omit"),
    "passing_bablok": fr.passing_bablok,
    "compare_methods": lambda x, y: fr.compare_methods(x, y, resamples=39).lines,
    "plot_fit": lambda x, y: np.concatenate(
        fr.plot_fit(fr.theilslopes(Y, X), x, y, ax=Figure().subplots()).lines[0].get_data()
    ),
}

containers = pytest.mark.parametrize("convert", COLUMNS.values(), ids=COLUMNS)


@containers
@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_gaps_are_gaps_in_every_function(convert, function):
    expected = function(floats(X), floats(Y))
    for x, y in [(convert(X), convert(Y)), (convert(X), floats(Y)), (floats(X), convert(Y))]:
        assert_array_equal(np.asarray(function(x, y)), expected)


@containers
@pytest.mark.parametrize("estimator", [fr.Ransac, fr.TheilSen])
def test_estimators_name_the_gap(convert, estimator):
    with pytest.raises(ValueError, match="y contains NaN or a missing value, first in row 2"):
        estimator().fit(np.arange(12)[:, None], convert(Y))


TABLES = {
    "pandas": lambda columns: pd.DataFrame(
        {k: COLUMNS["pandas Int64"](v) for k, v in columns.items()}
    ),
    "polars": lambda columns: pl.DataFrame({k: v.tolist() for k, v in columns.items()}),
    "LazyFrame": lambda columns: TABLES["polars"](columns).lazy(),
    "pyarrow": lambda columns: pa.table({k: dictionary(v) for k, v in columns.items()}),
    "Dask": lambda columns: dd.from_pandas(TABLES["pandas"](columns), 2),
}


@pytest.mark.parametrize("convert", TABLES.values(), ids=TABLES)
def test_gaps_are_gaps_in_every_table(convert):
    fit, columns = fr.trend(Y, X), {"a": Y, "x": X, "b": -Y}
    wide = fr.trend(convert(columns), "x")
    assert_array_equal(wide["slope"], [fit.slope, -fit.slope])
    assert list(wide.index if hasattr(wide, "index") else np.array(wide["column"])) == ["a", "b"]
    grouped = fr.grouped_trend(
        convert(columns | {"g": np.ma.zeros(12, int)}), y=["a", "b"], x="x", by="g"
    )
    assert_array_equal(grouped["pvalue"], [fit.pvalue] * 2)
    assert list(np.array(grouped["variable"])) == ["a", "b"]
    rolling = fr.rolling_trend(convert(columns), "x", window=6, step=2)
    assert_array_equal(np.array(rolling.slope)[:, 0], fr.rolling_trend(Y, X, window=6).slope[::2])
    assert fr.theilslopes(convert(columns), X, axis=0, nan_policy="omit").slope[0] == fit.slope
    with pytest.raises(ValueError, match="X contains NaN or a missing value, first in row 2"):
        fr.Ransac().fit(convert(columns), np.arange(12))


def test_masks_of_dask_arrays_survive_broadcasting_and_nan_policy():
    y, x = (da.from_array(values, 5) for values in (np.ma.stack([Y, Y], axis=1), X[:, None]))
    assert_array_equal(fr.trend(y, x).to_frame(), fr.trend(y.compute(), X).to_frame())
    assert fr.theilslopes(y[:, 0], x[:, 0]) == fr.theilslopes(Y, X)


def test_a_lazy_result_does_not_follow_later_changes_to_x():
    for x in (np.arange(12.0), np.arange(12.0)[:, None]):
        lazy = fr.trend(da.arange(12)[:, None], x)
        x *= 2
        assert lazy.slope.compute() == 1


DAYS = pd.date_range("2020", periods=12, freq="2D")


def test_times_in_tables():
    frame = pd.DataFrame({"when": DAYS, "level": np.arange(12.0)})
    for table in (pl.from_pandas(frame), pa.Table.from_pandas(frame)):
        with pytest.raises(TypeError, match="column 'when' of y"):
            fr.trend(table)
        with pytest.raises(TypeError, match="column 'when' of y"):
            fr.theilslopes(table, axis=0)
        assert np.array(fr.trend(table, "when", per="day")["slope"]) == 0.5
    assert fr.trend(dd.from_pandas(frame.set_index("when").level, 2), per="day").slope == 0.5
    assert fr.trend(frame.level, DAYS.to_period("D").array, per="day").slope == 0.5


def test_a_y_of_durations_counts_in_seconds():
    waits = pd.to_timedelta(floats(Y), "min")
    for y in (waits, waits.to_series(), pl.Series(waits), list(waits), da.from_array(waits.values)):
        assert float(fr.trend(y, X).slope) == pytest.approx(60 * fr.trend(Y, X).slope)


@pytest.mark.parametrize(
    "keys",
    [
        pa.array(["b", "a", None], pa.string_view()),
        pa.array(["b", "a", None]).dictionary_encode(),
        pa.array(np.array([1, 0, 2], "f2")),
        pd.arrays.ArrowExtensionArray(pa.array(["b", "a", None]).dictionary_encode()),
        pd.arrays.ArrowExtensionArray(pa.array(["b", "a", None], pa.string_view())),
        np.array([1, 0, np.nan], "f2"),
        pd.period_range("2020", periods=3, freq="M")[[1, 0, 2]].array,
        pl.Series([2**100, 1, None], dtype=pl.Int128),
    ],
)
def test_keys_of_any_type(keys):
    columns = {"x": np.arange(9), "y": np.arange(9) * np.tile([2, 1, 3], 3)}
    if isinstance(keys, pa.Array):
        table = pa.table(columns | {"key": pa.chunked_array([keys] * 3)})
    elif isinstance(keys, pl.Series):
        table = pl.DataFrame(columns | {"key": pl.concat([keys] * 3)})
    else:
        table = pd.DataFrame(columns | {"key": pd.concat([pd.Series(keys)] * 3, ignore_index=True)})
    assert_array_equal(fr.grouped_trend(table, y="y", x="x", by="key")["slope"], [1, 2, 3])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_signed_zeros_are_one_key_and_an_empty_group_is_missing(make):
    table = make({"key": [0.0, -0.0, 0.0, 1.0], "x": [1, 2, 3, 4], "y": [1, 2, 3, 4]})
    result = fr.grouped_trend(table, y="y", x="x", by="key")
    assert_array_equal(result["n"], [3, 1])
    assert make is pd.DataFrame or pl.Series(result["slope"]).to_list() == [1, None]


def test_unused_columns_may_share_a_name():
    table = pd.DataFrame([[0, x, 2 * x, 0, 0] for x in range(4)], columns=["g", "x", "y", "u", "u"])
    assert list(fr.grouped_trend(table, y="y", x="x", by="g").slope) == [2]
    with pytest.raises(ValueError, match="names 2 columns"):
        fr.grouped_trend(table, y="u", x="x", by="g")


def test_a_column_called_month_must_be_the_calendar_month():
    when = pd.date_range("2000", periods=36, freq="MS")
    table = pd.DataFrame({"g": 0, "x": when, "y": np.arange(36), "month": when.month_name()})
    options = {"y": "y", "x": "x", "by": "g", "per": "year", "season": "month"}
    assert list(fr.grouped_trend(table, **options).s) == [36]
    with pytest.raises(ValueError, match="calendar month"):
        fr.grouped_trend(table.assign(month=np.arange(36) % 6), **options)


@pytest.mark.parametrize("window", [4, "9D"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_windows_within_groups(window, convert, rng):
    when = pd.Timestamp("2020") + pd.to_timedelta(rng.permutation(90), "D")
    table = pd.DataFrame({"g": rng.integers(3, size=90), "x": when, "y": rng.normal(size=90)})
    options = {"window": window, "step": 2, "per": "day"}
    result = fr.grouped_trend(convert(table), y="y", x="x", by="g", **options)
    groups = table.set_index("x").sort_index().groupby("g").y
    expected = groups.apply(fr.rolling_trend, **options).reset_index()
    result = result if convert is pd.DataFrame else result.to_pandas()
    pd.testing.assert_frame_equal(result, expected, check_dtype=False)


def test_windows_run_along_the_dimension_asked_for(rng):
    cube = xr.DataArray(rng.normal(size=(2, 30)), {"lat": [5, 6], "year": np.arange(30) ** 2})
    with pytest.raises(ValueError, match="pass dim="):
        fr.rolling_trend(cube, window=20)
    with pytest.raises(ValueError, match="align them"):
        fr.rolling_trend(cube, cube.year[::-1], window=20, dim="year")
    options = {"window": 20, "step": 7, "autocorrelation": "prewhiten"}
    result = fr.rolling_trend(cube, dim="year", **options)
    assert list(result.year) == [0, 49, 196, 441, 784]
    expected = fr.trend(cube[:, 9:29], dim="year", autocorrelation="prewhiten")
    assert_allclose(result.pvalue[:, -1], expected.pvalue)
    assert_array_equal(fr.rolling_trend(cube.values, cube.year, axis=1, **options).z, result.z)


def test_a_dataset_gives_described_fields_for_each_variable(rng):
    attrs = {"units": "K", "long_name": "air temperature", "grid_mapping": "crs"}
    data = xr.Dataset(
        {
            "air": (("time", "lat"), rng.normal(size=(12, 2)), attrs),
            "rain": ("time", rng.normal(size=12)),
            "height": ("lat", [1, 2]),
            "crs": ((), 0, {"grid_mapping_name": "latitude_longitude"}),
            "time_bounds": (("time", "side"), np.column_stack([DAYS, DAYS])),
        },
        {"time": ("time", DAYS, {"bounds": "time_bounds"}), "lat": [5, 6]},
    )
    result = fr.trend(data, per="year", confidence=0.9)
    assert len(result.data_vars) == 2 * 9 + 1
    assert result.rain_pvalue == fr.trend(data.rain.values).pvalue
    expected = attrs | {"units": "K year-1", "long_name": "Sen's slope of air temperature"}
    assert result.air_slope.attrs == expected
    assert result.crs.attrs == data.crs.attrs
    assert result.attrs.items() >= {"per": "year", "confidence": 0.9}.items()


def test_what_a_result_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="both give 't_low_slope'"):
        fr.trend(xr.Dataset({"t": ("time", np.arange(9)), "t_low": ("time", np.arange(9))}))
    with pytest.raises(ValueError, match="beyond 64 bits"):
        fr.trend([2**100 + step for step in range(5)])
