"""From a gappy, dated cube to a map of the trend per decade, with significance marked."""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from fastrobust import trend
from scipy.stats import false_discovery_control

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--figure", default="trend_map.png")
figure_path = parser.parse_args().figure

# Made-up monthly temperatures: warming in the north, a cooling patch, clouds, spikes and a lake.
rng = np.random.default_rng(0)
time = xr.DataArray(
    np.arange("1995-01", "2025-01", dtype="datetime64[M]").astype("datetime64[ns]"), dims="time"
)
lat = xr.DataArray(np.linspace(35, 70, 36), dims="lat")
lon = xr.DataArray(np.linspace(-10, 45, 56), dims="lon")
truth = 0.5 * ((lat - 35) / 35) ** 2 - 0.7 * np.exp(-((lat - 48) ** 2 + (lon - 5) ** 2) / 50)
decades = (time - time[0]) / np.timedelta64(3652, "D")
cube = (decades * truth - 8 * np.cos(time.dt.month * np.pi / 6)).assign_coords(
    time=time, lat=lat, lon=lon
)
cube += rng.normal(size=cube.shape) + 30 * (rng.random(cube.shape) < 0.01)
cube = cube.where(rng.random(cube.shape) > 0.2).where(np.hypot(lat - 43, (lon - 32) / 2) > 3)

result = trend(cube, per="decade", season="month")

# At most 5% of the marked pixels are expected to be false. Empty pixels are no tests.
has_data = result.pvalue.notnull().to_numpy()
significant = np.zeros_like(has_data)
significant[has_data] = false_discovery_control(result.pvalue.to_numpy()[has_data]) < 0.05
print(f"{'pixels with data':26}{int((result.n > 0).sum()):6}")
print(f"{'significant at 5%':26}{int(significant.sum()):6}")
print(f"{'median error, per decade':26}{float(abs(result.slope - truth).median()):6.3f}")

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
result.slope.plot(ax=ax, cmap="RdBu_r", cbar_kwargs={"label": "degrees per decade"})
rows, columns = np.nonzero(significant)
ax.plot(lon[columns], lat[rows], "k.", markersize=1.5)
ax.set(facecolor="0.6", title="Sen's slope. Dots: false discovery rate of 5%. Grey: no data")
figure.savefig(figure_path, dpi=110)
