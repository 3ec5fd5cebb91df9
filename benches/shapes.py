"""How well shapes are found with no threshold given. Prints Markdown."""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np
from fastrobust import Circle, Line, Plane, Sphere
from report import print_table
from scenes import half_sphere, laser_scan, room
from scipy import optimize

SHAPES = [(Line, 2), (Line, 3), (Plane, 3), (Circle, 2), (Sphere, 3)]


def degrees_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.minimum(np.abs(first @ second.T), 1)))


def room_errors(seed: int, count: int) -> tuple[int, float]:
    """Return the planes found, and the worst angle of one to its wall."""
    points, normals = room(np.random.default_rng(seed), count)
    found = np.array([plane.normal for plane in Plane.find_all(points)])
    return len(found), degrees_between(found, normals).min(axis=1).max()


def scan_errors(seed: int) -> tuple[int, float, float]:
    """Return the lines found, and their squared angles beside those of the true inliers' fits."""
    points, walls = laser_scan(np.random.default_rng(seed))
    found = np.array([line.direction for line in Line.find_all(points)])
    best = [np.linalg.eigh(np.cov(points[walls == wall].T))[1][:, 1] for wall in range(4)]
    errors = (degrees_between(np.array(lines), np.eye(2)).min(axis=1) for lines in (found, best))
    return len(found), *(np.mean(error**2) for error in errors)


def round_errors(seed: int, count: int, dimensions: int) -> tuple[int, float, float]:
    """Return the shapes found, and the squared error beside that of the true inliers' fit."""
    points, is_on_shape = half_sphere(np.random.default_rng(seed), count, dimensions)
    shape = Circle if dimensions == 2 else Sphere
    found = shape.find_all(points)
    truth = np.eye(dimensions + 1)[-1]
    best = optimize.least_squares(
        lambda terms: np.linalg.norm(points[is_on_shape] - terms[:-1], axis=1) - terms[-1], truth
    ).x
    ours = np.append(found[0].center, found[0].radius)
    return len(found), np.sum((ours - truth) ** 2), np.sum((best - truth) ** 2)


def lines(seeds: range) -> Iterator[list[object]]:
    def right(counts: np.ndarray, wanted: int) -> str:
        return f"{np.sum(counts == wanted)} of {len(seeds)}"

    for count in (5000, 100_000):
        counts, angles = np.array([room_errors(seed, count) for seed in seeds]).T
        yield [
            "a room of six planes",
            f"{count:,}",
            right(counts, 6),
            f"{angles.max():.2f}° at most",
        ]
    scenes = [("a laser scan of four walls", 1080, 4, [scan_errors(seed) for seed in seeds])]
    for (dimensions, name), count in product([(2, "circle"), (3, "sphere")], (500, 20_000)):
        errors = [round_errors(seed, count, dimensions) for seed in seeds]
        scenes.append((f"half a {name}, 70% clutter", count, 1, errors))
    for name, count, wanted, errors in scenes:
        counts, ours, best = np.array(errors).T
        ratio = np.sqrt(ours.mean() / best.mean())
        yield [name, f"{count:,}", right(counts, wanted), f"{ratio:.2f} x least squares"]
    for kind, count in product(("uniform", "normal"), (200, 20_000)):
        found = [
            len(shape.find_all(getattr(np.random.default_rng(seed), kind)(size=(count, size))))
            for (shape, size), seed in product(SHAPES, seeds)
        ]
        yield [f"{kind} clutter, each shape", f"{count:,}", f"{found.count(0)} of {len(found)}", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    print_table(["scene", "points", "runs that find all, and no more", "error"], lines(seeds))


if __name__ == "__main__":
    main()
