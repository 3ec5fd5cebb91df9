"""Seeded point clouds whose shapes are known."""

import numpy as np
from scipy.spatial.transform import Rotation

Rng = np.random.Generator

ROOM = np.array([8.0, 5.0, 3.0])
WALL_SHARES = (0.05, 0.06, 0.08, 0.11, 0.15, 0.30)


def room(rng: Rng, count: int, noise: float = 0.01) -> tuple[np.ndarray, np.ndarray]:
    """Return a rotated room with a quarter of clutter, and its six normals, largest wall first."""
    points = rng.uniform(0, ROOM, (count, 3))
    walls = rng.choice(7, count, p=[*WALL_SHARES, 0.25])
    for wall in range(6):
        is_on_shape = walls == wall
        points[is_on_shape, wall // 2] = rng.normal(
            wall % 2 * ROOM[wall // 2], noise, is_on_shape.sum()
        )
    rotation = Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    return points @ rotation, rotation[[2, 2, 1, 1, 0, 0]]


def laser_scan(rng: Rng, beams: int = 1080) -> tuple[np.ndarray, np.ndarray]:
    """Return a scan of four walls in which a tenth of the beams fall short, and each one's wall."""
    angles = np.linspace(0, 2 * np.pi, beams, endpoint=False)
    scanner = rng.uniform(1.5, 3.5, 2)
    rays = np.column_stack([np.cos(angles + 1e-3), np.sin(angles + 1e-3)])
    ranges = np.hstack([-scanner / rays, (ROOM[:2] - scanner) / rays])
    ranges[ranges < 0] = np.inf
    is_short = rng.random(beams) < 0.1
    lengths = ranges.min(axis=1) * np.where(is_short, rng.random(beams), 1)
    points = rays * (lengths + rng.normal(0, 0.01, beams))[:, None]
    return points, np.where(is_short, -1, ranges.argmin(axis=1))


def half_sphere(rng: Rng, count: int, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Return half of the unit circle or sphere among 70% clutter, and a mask of its points."""
    is_on_shape = rng.random(count) < 0.3
    arc = rng.normal(size=(count, dimensions))
    arc[:, -1] = np.abs(arc[:, -1])
    arc = arc / np.linalg.norm(arc, axis=1, keepdims=True) + rng.normal(0, 0.01, arc.shape)
    return np.where(is_on_shape[:, None], arc, rng.uniform(-1.5, 1.5, arc.shape)), is_on_shape
