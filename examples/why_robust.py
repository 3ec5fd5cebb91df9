"""Why robust: four fits to a line of 250 points, among 100 points of clutter."""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from fastrobust import Ransac, TheilSen


def gradient_descent(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the least-squares slope and intercept, by descending until the gradient vanishes."""
    design = np.column_stack([x, np.ones(len(x))])
    rate = 1 / np.linalg.norm(design, 2) ** 2
    terms = np.zeros(2)
    while np.abs(gradient := design.T @ (design @ terms - y)).max() > 1e-8:
        terms -= rate * gradient
    np.testing.assert_allclose(terms, np.linalg.lstsq(design, y, rcond=None)[0])
    return terms


def all_pairs_theil_sen(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    first, second = np.triu_indices(len(x), 1)
    slope = np.median((y[second] - y[first]) / (x[second] - x[first]))
    return slope, np.median(y - slope * x)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--figure", default="why_robust.png")
figure_path = parser.parse_args().figure

rng = np.random.default_rng(0)
x = rng.uniform(-20, 20, 350)
y = np.concatenate([2.5 * x[:250] - 1 + rng.normal(0, 5, 250), rng.uniform(-60, 60, 100)])

theil_sen = TheilSen().fit(x[:, None], y)
ransac = Ransac().fit(x[:, None], y)
lines = {
    "truth": (2.5, -1),
    "least squares": gradient_descent(x, y),
    "all-pairs Theil-Sen": all_pairs_theil_sen(x, y),
    "TheilSen": (theil_sen.coef_[0], theil_sen.intercept_),
    "Ransac": (ransac.coef_[0], ransac.intercept_),
}
np.testing.assert_allclose(lines["TheilSen"], lines["all-pairs Theil-Sen"], rtol=1e-13)

print(f"{'':22}{'slope':>8}{'intercept':>11}")
for name, (slope, intercept) in lines.items():
    print(f"{name:22}{slope:8.3f}{intercept:11.3f}")

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.scatter(x, y, s=9, color=np.where(ransac.inlier_mask_, "0.35", "0.75"))
ends = np.array([-20, 20])
for name, style in {
    "least squares": "C3-",
    "TheilSen": "C0-",
    "Ransac": "C2-",
    "truth": "k:",
}.items():
    slope, intercept = lines[name]
    ax.plot(ends, slope * ends + intercept, style, linewidth=2, label=f"{name}: slope {slope:.2f}")
ax.set(xlabel="x", ylabel="y", title="Pale points are those that Ransac sets aside")
ax.legend(loc="upper left")
figure.savefig(figure_path, dpi=110)
