"""Tuning RANSAC on a mildly curved function, and whether that beats not tuning it."""

import argparse
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
from fastrobust import Ransac
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection import cross_val_score
from skopt import forest_minimize
from skopt.space import Integer, Real

GRID = np.linspace(0, 1, 200)[:, None]


def curve(X: np.ndarray) -> np.ndarray:
    return 0.5 * X[:, 0] + 0.03 * np.sin(5 * X[:, 0])


def draw(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X = rng.random((rows, 1))
    return X, curve(X) + rng.normal(0, 0.02, rows)


def error(model: Ransac) -> float:
    """Return the RMS distance from the true curve. A line cannot bring it to zero."""
    return float(np.sqrt(np.mean((model.predict(GRID) - curve(GRID)) ** 2)))


def tune(X: np.ndarray, y: np.ndarray, calls: int, seed: int) -> dict:
    space = {
        "min_samples": Integer(10, len(X) // 2),
        "residual_threshold": Real(1e-4, 0.1, prior="log-uniform"),
        "max_trials": Integer(50, 1000),
    }

    def loss(values: list) -> float:
        model = Ransac(**dict(zip(space, values, strict=True)))
        return -cross_val_score(model, X, y, cv=3, scoring="neg_root_mean_squared_error").mean()

    best = forest_minimize(loss, list(space.values()), n_calls=calls, random_state=seed)
    return dict(zip(space, best.x, strict=True))


def seconds_to_fit(model: object, X: np.ndarray, y: np.ndarray) -> float:
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--repeats", type=int, default=1, help="runs on fresh data; the full study has 25"
)
parser.add_argument("--largest", type=int, default=24_000, help="the most rows")
parser.add_argument("--calls", type=int, default=50, help="settings tried in each search")
parser.add_argument("--figure", default="tuning_ransac.png")
arguments = parser.parse_args()
warnings.filterwarnings("ignore", "The objective has been evaluated")

rng = np.random.default_rng(0)
sizes = range(4_000, arguments.largest + 1, 2_000)
errors = []
print(f"{'rows':>7}{'tuned':>10}{'untuned':>10}   last tuned settings")
for rows in sizes:
    runs = []
    for repeat in range(arguments.repeats):
        X, y = draw(rows, rng)
        settings = tune(X, y, arguments.calls, repeat)
        tuned = Ransac(**settings).fit(X, y)
        untuned = Ransac().fit(X, y)
        runs.append((error(tuned), error(untuned)))
    errors.append(np.mean(runs, axis=0))
    print(
        f"{rows:7}{errors[-1][0]:10.5f}{errors[-1][1]:10.5f}  ",
        *(f"{name}={value:.5g}" for name, value in settings.items()),
        flush=True,
    )
print(f"Untuned over tuned error: {np.mean([untuned / tuned for tuned, untuned in errors]):.3f}")

print(
    f"\nSpread of the slope over 30 seeds at {rows} rows, with 100 trials and a threshold of 0.005:"
)
spreads = {}
for size in (10, 100, 1000, rows // 2):
    fits = (
        Ransac(min_samples=size, residual_threshold=0.005, max_trials=100, random_state=seed).fit(
            X, y
        )
        for seed in range(30)
    )
    spreads[size] = np.std([fit.coef_[0] for fit in fits])
    print(f"  min_samples={size:<7}{spreads[size]:.5f}")
print(
    "Larger samples give",
    "more" if spreads[rows // 2] < spreads[10] else "no more",
    "consistent fits.",
)

ours, theirs = (
    seconds_to_fit(model(**settings, random_state=0), X, y) for model in (Ransac, RANSACRegressor)
)
print(f"\nTuned, {rows} rows: {1000 * ours:.1f} ms, against scikit-learn's {1000 * theirs:.1f} ms.")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for column, style, label in zip(
    np.transpose(errors), ["o-", "x--"], ["tuned", "untuned"], strict=True
):
    left.plot(np.array(sizes) / 1000, column, style, label=label)
left.set(xlabel="thousands of rows", ylabel="RMS distance from the true curve")
left.set_ylim(0, 1.5 * np.max(errors))
left.legend()
right.plot(X, y, ".", color="0.75", markersize=1)
right.plot(GRID, tuned.predict(GRID), label="tuned")
right.plot(GRID, untuned.predict(GRID), "--", label="untuned")
right.plot(GRID, curve(GRID), "k:", label="true curve")
right.set(xlabel="x", ylabel="y", title=f"{rows:,} rows")
right.legend(loc="upper left")
figure.savefig(arguments.figure, dpi=110)
