"""Trends over cubes, tables, groups and windows: each must equal that of its series alone."""

import tracemalloc
from dataclasses import astuple

import dask
import dask.array as da
import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from dask.distributed import Client, LocalCluster
from fastrobust import grouped_trend, rolling_trend, trend
from numpy.testing import assert_allclose, assert_array_equal
from oracles import T0

FIELDS = ["slope", "intercept", "low_slope", "high_slope", "pvalue", "tau", "s", "z", "n"]


def fields(result):
    return np.array(
        [result[name] if hasattr(result, "keys") else getattr(result, name) for name in FIELDS]
    )


@pytest.fixture
def cube(rng):
    values = rng.normal(size=(30, 4, 5))
    values[rng.random(values.shape) < 0.1] = values[:, 0, 0] = np.nan
    coords = {
        "time": pd.date_range("1990", periods=30, freq="YS"),
        "lat": [1, 2, 3, 4],
        "height": 2.0,
    }
    return xr.DataArray(values, coords, ["time", "lat", "lon"])


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_any_axis_of_any_layout(cube, axis, order, rng):
    y = cube.to_numpy().transpose(order)
    assert_array_equal(
        np.moveaxis(fields(trend(y, axis=axis)), 0, axis),
        np.apply_along_axis(lambda one: fields(trend(one)), axis, y),
    )
    x = rng.normal(size=y.shape)
    assert (
        trend(y, x, axis=axis).slope[1, 2]
        == trend(np.moveaxis(y, axis, -1)[1, 2], np.moveaxis(x, axis, -1)[1, 2]).slope
    )


@pytest.mark.parametrize("dtype", ["float32", ">f4", "int16"])
def test_a_mapped_cube_is_not_copied_whole(dtype, tmp_path, rng):
    shape = (300, 200, 250)
    (100 * rng.standard_normal(shape, "float32")).astype(dtype).tofile(tmp_path / "cube")
    cube = np.memmap(tmp_path / "cube", dtype, "r", shape=shape)
    tracemalloc.start()
    fit = trend(cube, min_count=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cube.size * 8 / 2
    assert_array_equal(fields(fit)[:, ::67, ::83], fields(trend(cube[:, ::67, ::83].astype(float))))


def test_each_series_of_large_integers_has_its_own_origin():
    y = np.array([[T0, -T0, 0]]) + np.arange(5)[:, None]
    assert_array_equal(trend(y).slope, [1, 1, 1])
    assert_array_equal(
        trend(pd.DataFrame({"big": y[:, 0], "float": np.arange(5.0)}))["slope"], [1, 1]
    )


def test_pandas_uses_its_index(cube):
    frame = cube.isel(lat=1).to_pandas().add_prefix("site")
    frame["site2"] = frame["site2"].astype("Float64")
    result = trend(frame, per="decade")
    assert list(result.columns) == FIELDS
    assert list(result.index) == list(frame.columns)
    for name, series in frame.items():
        assert tuple(result.loc[name]) == astuple(trend(series, per="decade"))[:-1]
    assert trend(frame.reset_index(), "time", per="decade").equals(result)
    with pytest.raises(TypeError, match="column 'note' of y"):
        trend(frame.assign(note="text"), per="decade")


def test_xarray_keeps_the_other_coordinates(cube):
    result = trend(cube.transpose("lat", "time", "lon"), per="year")
    assert set(result.coords) == {"lat", "height"}
    assert result.slope.dims == ("lat", "lon")
    assert_array_equal(
        fields(result), fields(trend(cube.to_numpy(), cube.time.to_numpy(), per="year"))
    )
    assert result.n[0, 0] == 0
    assert trend(cube.rename(lat="z"), per="year").slope.dims == ("z_coord", "lon")
    with pytest.raises(ValueError, match="not a dimension"):
        trend(cube, dim="year")


def test_a_cftime_coordinate_counts_in_its_own_years():
    time = xr.date_range("2000", periods=24, freq="MS", calendar="360_day", use_cftime=True)
    series = xr.DataArray(np.arange(24.0), {"time": time})
    assert trend(series, per="year").slope == trend(series, per="year", season="month").slope == 12
    with pytest.raises(ValueError, match="align them"):
        trend(series, series.time[::-1], per="year")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_masks_are_found_inside_other_containers(tmp_path):
    masked = np.ma.masked_equal([0, 1, 2, 3, -9999, -9999], -9999)
    assert trend([[masked, masked]], axis=2).slope.tolist() == [[1, 1]]
    with netCDF4.Dataset(tmp_path / "masked.nc", "w") as file:
        variable = file.createVariable("v", "f4", file.createDimension("t", 6), fill_value=-9999)
        variable[:] = masked
        assert trend(variable) == trend(masked)


def test_windows_of_many_series(cube):
    result = rolling_trend(cube.transpose("lat", "time", "lon"), window="3000D", per="year")
    frame = cube.isel(lat=1).to_pandas()
    expected = rolling_trend(frame[2], window="3000D", per="year")
    assert_array_equal(fields(result.isel(lat=1, lon=2)), fields(expected))
    assert rolling_trend(frame, window="3000D", per="year").xs(2, axis=1, level=1).equals(expected)


@pytest.mark.parametrize("chunks", [{"lat": 2}, {"time": 7, "lon": 2}])
def test_chunked_input_is_lazy(cube, chunks):
    def refuse(*_, **__):
        raise AssertionError("computed too early")

    with dask.config.set(scheduler=refuse):
        labelled = trend(cube.chunk(chunks), per="year", season=2)
        plain = trend(cube.chunk(chunks).data, da.from_array(cube.to_numpy() ** 2), axis=1)
    assert isinstance(plain.slope, da.Array)
    xr.testing.assert_identical(labelled.compute(), trend(cube, per="year", season=2))
    assert_array_equal(fields(plain), fields(trend(cube.to_numpy(), cube.to_numpy() ** 2, axis=1)))


@pytest.mark.filterwarnings("ignore")
def test_on_a_cluster_of_processes_and_saved_to_files(cube, tmp_path):
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster):
        trend(cube.chunk(time=4, lat=2), per="year").to_zarr(tmp_path / "trend.zarr")
    saved = xr.open_zarr(tmp_path / "trend.zarr").load()
    saved.to_netcdf(tmp_path / "trend.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "trend.nc"), trend(cube, per="year"))


@pytest.fixture
def readings(rng):
    rows = 600
    return pd.DataFrame(
        {
            "site": rng.choice(np.array(["c", "a", "b", None]), rows),
            "depth": pd.array(rng.choice(np.array([10, 2, None]), rows), "Int64"),
            "when": pd.Timestamp("2020") + pd.to_timedelta(rng.permutation(rows), "D"),
            "value": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
        },
        index=rng.permutation(rows) // 2,
    )


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"season": "month"}, {"season": 3}, {"autocorrelation": "prewhiten"}]
)
def test_groups(readings, convert, categorical, options):
    table = convert(readings.astype({"site": "category"}) if categorical else readings)
    result = grouped_trend(table, y="value", x="when", by=["site", "depth"], per="year", **options)
    assert type(result) is type(table)
    result = result if isinstance(result, pd.DataFrame) else result.to_pandas()
    assert list(result.columns) == ["site", "depth", *FIELDS]
    assert list(result["site"][::3].astype(object).fillna("null")) == ["a", "b", "c", "null"]
    assert list(result["depth"][:3].fillna(-1)) == [2, 10, -1]
    groups = readings.groupby(["site", "depth"], dropna=False)
    expected = [
        fields(trend(group.value, group.when, per="year", **options)) for _, group in groups
    ]
    assert_allclose(fields(result).T, expected, rtol=1e-12)


def test_uneven_and_empty_groups(rng):
    keys = np.concatenate([np.zeros(50_000, int), np.arange(1, 3000).repeat(4)])
    x = rng.permutation(len(keys))
    table = pd.DataFrame({0: keys, "x": x, "y": keys * x, "label": x % 2})
    assert_array_equal(
        grouped_trend(table, y="y", x="x", by=0, season="label")["slope"], np.arange(3000)
    )
    assert grouped_trend(table[:0], y="y", x="x", by=0).shape == (0, 10)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ({"by": "place"}, "by='place' is not a column"),
        ({"by": []}, "by must name"),
        ({"by": "n"}, "rename"),
        ({"y": "site"}, "real numbers"),
    ],
)
def test_bad_columns_are_named(readings, names, words):
    with pytest.raises((ValueError, TypeError), match=words):
        grouped_trend(
            readings.assign(n=1), **{"y": "value", "x": "when", "by": "site", "per": "day", **names}
        )


@pytest.mark.parametrize(
    "window", [1, 7, 200, "9D", pd.Timedelta(hours=100), np.timedelta64(1, "W")]
)
def test_windows_are_those_of_pandas(window, rng):
    series = pd.Series(
        rng.normal(size=80),
        pd.Timestamp("2020") + pd.to_timedelta(np.sort(rng.integers(120, size=80)), "D"),
    )
    series.iloc[::9] = np.nan
    result = rolling_trend(series, window=window, per="day")
    assert result.index.equals(series.index)
    windows = series.rolling(window if isinstance(window, int) else pd.Timedelta(window))
    assert_allclose(
        fields(result).T, [fields(trend(part, per="day")) for part in windows], rtol=1e-12
    )


def test_duration_windows_take_rows_in_any_order(rng):
    x, y, order = (
        np.datetime64("2020-01-01") + np.arange(50),
        rng.normal(size=50),
        rng.permutation(50),
    )
    x[7] = "NaT"
    expected = fields(rolling_trend(y, x, window="10D", per="day"))
    assert_array_equal(
        fields(rolling_trend(y[order], x[order], window="10D", per="day")), expected[:, order]
    )
    assert list(expected[-1, 6:9]) == [7, 0, 8]
    with pytest.raises(ValueError, match="needs an x of times"):
        rolling_trend(y, window="10D")


RECORDS = {
    "noise": lambda rng, n: rng.normal(size=n),
    "walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "wave": lambda rng, n: np.sin(np.arange(n) / 40) + rng.normal(0, 0.01, n),
    "rounded": lambda rng, n: rng.normal(size=n).round(1),
    "rain": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < np.linspace(0.1, 1, n)),
    "gaps": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
    "fill values": lambda rng, n: np.where(rng.random(n) < 0.003, 1.7e308, rng.normal(size=n)),
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-322,
}


@pytest.mark.parametrize("record", RECORDS)
@pytest.mark.parametrize(("window", "step"), [(40, 1), (101, 3), (400, 1)])
@pytest.mark.parametrize("has_tied_x", [False, True])
def test_a_sliding_window_equals_that_window_alone(rng, record, window, step, has_tied_x):
    y = RECORDS[record](rng, 1500)
    x = np.arange(1500.0) + (rng.integers(-3, 3, 1500) if has_tied_x else 0)
    rolled = rolling_trend(y, x, window=window, step=step, min_count=3)
    windows = [
        np.lib.stride_tricks.sliding_window_view(np.r_[np.full(window - 1, np.nan), values], window)
        for values in (y, x)
    ]
    alone = trend(*(values[::step] for values in windows), axis=1)
    for field in FIELDS:
        # Among many pairs, the search may round a tied slope another way.
        tolerance = 1e-13 if window > 180 and field in FIELDS[:4] else 0
        assert_allclose(getattr(rolled, field), getattr(alone, field), tolerance, tolerance)
