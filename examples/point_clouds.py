"""Finds the floor in a stereo scene and the coins in a photograph. Needs scikit-image."""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from fastrobust import Circle, Plane
from skimage import data, feature

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--figure", default="point_clouds.png")
figure_path = parser.parse_args().figure

# A point in metres for each pixel, from the calibration that comes with Middlebury's stereo pair.
photo, _, disparity = data.stereo_motorcycle()
depth = np.where(np.isfinite(disparity), 994.978 * 0.193001 / (disparity + 31.086), np.nan)
rows, columns = np.indices(depth.shape)
cloud = np.dstack([(columns - 311.193) / 994.978, (rows - 254.877) / 994.978, np.ones(depth.shape)])
floor = Plane.fit((cloud * depth[..., None]).reshape(-1, 3))
print(f"The floor has {floor.inlier_mask.mean():.0%} of the pixels, within {floor.threshold:.3f} m")

edges = np.argwhere(feature.canny(data.coins(), sigma=3))[:, ::-1]
coins = Circle.find_all(edges)
print(f"{len(coins)} circles among {len(edges):,} edge pixels")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
grey = photo.mean(axis=2, keepdims=True) / 255
left.imshow(np.where(floor.inlier_mask.reshape(grey.shape), grey * [0.4, 1, 0.4], grey))
left.set(title="Plane.fit: its inliers in green", xticks=[], yticks=[])
right.imshow(data.coins(), cmap="gray")
right.plot(*edges.T, ",", color="yellow")
for coin in coins:
    right.add_artist(plt.Circle(coin.center, coin.radius, fill=False, color="red"))
right.set(title="Circle.find_all on the edge pixels", xticks=[], yticks=[])
figure.savefig(figure_path, dpi=100)
