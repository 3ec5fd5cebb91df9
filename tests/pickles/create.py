"""Pickles fitted estimators and results of this release, which every later one must load."""

import pickle
from pathlib import Path

import fastrobust
import numpy as np
from fastrobust import MMRegressor, Ransac, TheilSen
from pickle_support import doubled_error, has_wide_sample, is_rising, observe
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

rng = np.random.default_rng(0)
plain = rng.normal(size=(20, 2))
ticks = 1_700_000_000_000_000_000 + 100 * np.arange(20)[:, None]
y = plain @ [1, 2] + np.arange(20) + 50 * (np.arange(20) == 3)
sigma = np.linspace(1, 2, 20)


def estimator_case(model, X, target, **fit_options):
    model.fit(X, target, **fit_options)
    attributes = {
        name: value
        for name, value in vars(model).items()
        if not name.startswith(("_", "estimator"))
    }
    return model, X, model.predict(X), attributes


def result_case(result, **arguments):
    return {
        "result": result,
        "arguments": arguments,
        "expected": observe(result, **arguments),
        "printed": str(result),
    }


def summary_case(model, X, **fit_options):
    summary = fastrobust.summarize(model.fit(X, y, **fit_options), X, y, **fit_options)
    return result_case(summary, X=X, **fit_options)


def shape_case(shape, points):
    points = points + rng.normal(0, 0.01, points.shape)
    points[:3] += 1
    return result_case(shape.fit(points, threshold=0.05), X=points)


def save(cases, path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(pickle.dumps(cases, protocol=4))


estimators = [
    estimator_case(TheilSen(), plain, y),
    estimator_case(TheilSen(), ticks, y),
    estimator_case(Ransac(), ticks, y),
    estimator_case(Ransac(), plain, y, sigma=sigma),
    estimator_case(Ransac(loss="squared_error"), plain, np.column_stack([y, -y])),
    estimator_case(Ransac(TheilSen(), min_samples=6, max_trials=5), plain, y),
    estimator_case(Ransac(Ridge(), min_samples=6), plain, y),
    estimator_case(MMRegressor(), ticks, y + plain[:, 0]),
    estimator_case(
        MMRegressor(efficiency=0.85), plain, y, sample_weight=1 + np.arange(20) % 2, sigma=sigma
    ),
]

with_callbacks = Ransac(is_data_valid=has_wide_sample, is_model_valid=is_rising, loss=doubled_error)
x = np.arange(20.0)
days = np.datetime64("2024-01-01") + np.arange(20)
space = rng.normal(size=(20, 3))
results = {
    "TheilSen summary": summary_case(TheilSen(), plain),
    "Ransac summary": summary_case(Ransac(), plain),
    "MMRegressor summary": summary_case(MMRegressor(), plain),
    "summary with sigma": summary_case(MMRegressor(), plain, sigma=sigma),
    "summary of a Pipeline": summary_case(make_pipeline(StandardScaler(), MMRegressor()), plain),
    "summary on nanosecond times": summary_case(Ransac(), ticks),
    "Line in two dimensions": shape_case(fastrobust.Line, np.outer(x, [1, 2])),
    "Line in three dimensions": shape_case(fastrobust.Line, np.outer(x, [1, 2, -1])),
    "Plane": shape_case(fastrobust.Plane, np.column_stack([plain, plain @ [1, 2]])),
    "Circle": shape_case(fastrobust.Circle, np.column_stack([np.cos(x), np.sin(x)])),
    "Sphere": shape_case(fastrobust.Sphere, space / np.linalg.norm(space, axis=1, keepdims=True)),
    "theilslopes": result_case(fastrobust.theilslopes(y)),
    "siegelslopes": result_case(fastrobust.siegelslopes(y)),
    "trend": result_case(fastrobust.trend(y, days, per="week")),
    "rolling_trend": result_case(fastrobust.rolling_trend(y, window=8, step=5)),
    "passing_bablok": result_case(fastrobust.passing_bablok(x, y)),
    "compare_methods": result_case(fastrobust.compare_methods(x, y, levels=[5], resamples=39)),
}

folder = Path(__file__).parent
name = f"{fastrobust.__version__}.pickle"
save(estimators, folder / name)
save([estimator_case(with_callbacks, plain, y)], folder / "callbacks" / name)
save(results, folder / "results" / name)
