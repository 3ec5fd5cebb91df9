"""Fit real data with TheilSen and Ransac, and time them beside scikit-learn.

The data is Brownlee's stack loss plant (1965) and the weekly Mauna Loa CO2 record of Keeling and
Whorf (2004). Both are in the public domain, and ship with statsmodels.
"""

import time

import numpy as np
from fastrobust import Ransac, TheilSen
from sklearn.linear_model import LinearRegression, RANSACRegressor, TheilSenRegressor
from statsmodels.datasets import co2, stackloss

plant = stackloss.load_pandas()
model = Ransac().fit(plant.exog, plant.endog)
print("Stack loss, 21 days. Ransac() flags days", np.flatnonzero(~model.inlier_mask_) + 1)

record = co2.load_pandas().data["co2"].dropna()
years = ((record.index - record.index[0]).days / 365.25).to_numpy()[:, None]
spoilt = record.to_numpy().copy()
spoilt[-400::2] = -99.99
clean_slope = LinearRegression().fit(years, record).coef_[0]
print(f"\nMauna Loa, {len(record):,} weeks. Least squares gives {clean_slope:.3f} ppm a year.")
print("With 200 late readings replaced by the fill value -99.99:\n")

print(f"{'':34}{'ppm a year':>10}{'time':>13}")
for estimator in (
    LinearRegression(),
    TheilSenRegressor(random_state=0),
    TheilSen(),
    RANSACRegressor(random_state=0),
    Ransac(),
):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        estimator.fit(years, spoilt)
        seconds.append(time.perf_counter() - start)
    name = f"{type(estimator).__module__.partition('.')[0]} {type(estimator).__name__}"
    slope = getattr(estimator, "estimator_", estimator).coef_[0]
    print(f"{name:34}{slope:10.3f}{1000 * min(seconds):10.2f} ms")
