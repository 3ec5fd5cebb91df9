"""Sends a Zarr cube several times larger than the workers' memory through `trend`."""

import tempfile
import time
import warnings
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr
from dask.distributed import Client, LocalCluster
from fastrobust import trend

SHAPE = (480, 1600, 2000)
WORKERS = 2
WORKER_BYTES = 768 * 2**20
SLOPE = 0.3


def main(folder: Path) -> None:
    months = np.arange("1985-01", "2025-01", dtype="datetime64[M]").astype("datetime64[ns]")
    decades = ((months - months[0]) / np.timedelta64(3652 * 24 + 12, "h")).astype(np.float32)
    # Chunked along time too, as archives are.
    noise = da.random.default_rng(0).standard_normal(
        SHAPE, dtype=np.float32, chunks=(120, 100, 200)
    )
    cube = xr.DataArray(
        noise + SLOPE * decades[:, None, None], {"time": months}, ["time", "y", "x"]
    )
    cube.to_dataset(name="value").to_zarr(
        folder / "cube.zarr", encoding={"value": {"compressors": None}}
    )

    options = {
        "threads_per_worker": 1,
        "memory_limit": WORKER_BYTES,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(n_workers=WORKERS, local_directory=folder, **options) as cluster,
        Client(cluster),
    ):
        start = time.perf_counter()
        trend(xr.open_zarr(folder / "cube.zarr")["value"], per="decade").to_zarr(
            folder / "trend.zarr"
        )
        seconds = time.perf_counter() - start

    xr.open_zarr(folder / "trend.zarr").to_netcdf(folder / "trend.nc")
    saved = xr.load_dataset(folder / "trend.nc")
    np.testing.assert_allclose(saved.slope.mean(), SLOPE, rtol=0.01)
    assert (saved.n == SHAPE[0]).all()
    print(
        f"{cube.nbytes / 2**30:.1f} GiB, {saved.n.size:,} series, through {WORKERS} workers of "
        f"{WORKER_BYTES / 2**20:.0f} MiB in {seconds:.0f} s; saved to Zarr and netCDF."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
