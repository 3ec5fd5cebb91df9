"""Pickles fitted estimators of this release, which every later one must load."""

import pickle
from pathlib import Path

import fastrobust
import numpy as np
from fastrobust import MMRegressor, Ransac, TheilSen
from sklearn.linear_model import Ridge

rng = np.random.default_rng(0)
plain = rng.normal(size=(20, 2))
ticks = 1_700_000_000_000_000_000 + 100 * np.arange(20)[:, None]
y = plain @ [1, 2] + np.arange(20) + 50 * (np.arange(20) == 3)
sigma = np.linspace(1, 2, 20)

cases = []
for model, X, target, *more in [
    (TheilSen(), plain, y),
    (TheilSen(), ticks, y),
    (Ransac(), ticks, y),
    (Ransac(), plain, y, None, sigma),
    (Ransac(loss="squared_error"), plain, np.column_stack([y, -y])),
    (Ransac(TheilSen(), min_samples=6, max_trials=5), plain, y),
    (Ransac(Ridge(), min_samples=6), plain, y),
    (MMRegressor(), ticks, y + plain[:, 0]),
    (MMRegressor(efficiency=0.85), plain, y, 1 + np.arange(20) % 2, sigma),
]:
    model.fit(X, target, *more)
    attributes = {
        name: value
        for name, value in vars(model).items()
        if not name.startswith(("_", "estimator"))
    }
    cases.append((model, X, model.predict(X), attributes))
Path(__file__).with_name(f"{fastrobust.__version__}.pickle").write_bytes(pickle.dumps(cases, 4))
