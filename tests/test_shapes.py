"""Lines, planes, circles and spheres."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fastrobust import Circle, Line, Plane, Sphere
from numpy.testing import assert_allclose, assert_array_equal
from scenes import room
from scipy import optimize, stats
from shapes import SHAPES, degrees_between, room_errors, round_errors, scan_errors
from skimage import data, feature

each = pytest.mark.parametrize(("shape", "dimensions"), SHAPES)
thresholds = pytest.mark.parametrize("threshold", [None, 0.03])


def scene(shape, dimensions, rng, count=1500, clutter=0.6, noise=0.01):
    """Return a shape through the origin or about it, among clutter, and a mask of its points."""
    points = rng.uniform(-1, 1, (count, dimensions))
    if shape in (Circle, Sphere):
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    else:
        points[:, 1 if shape is Line else 2 :] = 0
    on_it = rng.random(count) >= clutter
    points += rng.normal(0, noise, points.shape)
    return np.where(on_it[:, None], points, rng.uniform(-1.2, 1.2, points.shape)), on_it


def plain_distance(fit, points):
    if isinstance(fit, Plane):
        return np.abs(points @ fit.equation[:3] + fit.equation[3])
    if isinstance(fit, Line):
        offsets = points - fit.point
        return np.linalg.norm(offsets - np.outer(offsets @ fit.direction, fit.direction), axis=1)
    return np.abs(np.linalg.norm(points - fit.center, axis=1) - fit.radius)


@each
@thresholds
def test_the_mask_the_distance_and_the_threshold_agree(shape, dimensions, threshold, rng):
    points, on_it = scene(shape, dimensions, rng)
    points[::50, -1], on_it[::50] = np.nan, False
    fit = pickle.loads(pickle.dumps(shape.fit(points, threshold=threshold)))
    assert_allclose(fit.distance(points), plain_distance(fit, points), atol=1e-14)
    assert_array_equal(fit.inlier_mask, fit.distance(points) <= fit.threshold)
    assert 0.024 < fit.threshold < 0.045
    assert fit.inlier_mask[on_it].mean() > 0.97
    assert repr(fit).startswith(shape.__name__)


@each
def test_the_refit_minimises_perpendicular_distance(shape, dimensions, rng):
    points = scene(shape, dimensions, rng)[0]
    fit = shape.fit(points, threshold=0.03)
    inliers = points[fit.inlier_mask]
    if shape in (Circle, Sphere):
        found = np.append(fit.center, fit.radius)
        best = optimize.least_squares(
            lambda terms: np.linalg.norm(inliers - terms[:-1], axis=1) - terms[-1], found + 0.1
        ).x
    else:
        axis = np.linalg.eigh(np.cov(inliers.T))[1][:, -1 if shape is Line else 0]
        found = np.append(fit.point, fit.direction if shape is Line else fit.normal)
        best = np.append(inliers.mean(axis=0), axis * np.sign(axis[np.abs(axis).argmax()]))
    assert_allclose(found, best, atol=1e-6)


@each
@pytest.mark.parametrize(("unit", "origin"), [(0.1, 5e6), (1e-150, 0), (1e150, 0)])
def test_rotation_unit_and_origin_change_nothing(shape, dimensions, unit, origin, rng):
    points = scene(shape, dimensions, rng)[0]
    moved = points @ stats.ortho_group.rvs(dimensions, random_state=0) * unit + origin
    fit, other = shape.fit(points), shape.fit(moved)
    assert_allclose(other.distance(moved) / unit, fit.distance(points), atol=1e-6)
    assert_array_equal(other.inlier_mask, fit.inlier_mask)


@each
def test_containers_and_threads(shape, dimensions, rng):
    points = scene(shape, dimensions, rng, 40_000)[0].astype(np.float32)
    expected = shape.fit(points, n_jobs=1)
    for given in (points, pd.DataFrame(points), np.asfortranarray(points), points.astype(">f4")):
        assert_array_equal(shape.fit(given, n_jobs=2).distance(given), expected.distance(points))


@each
@pytest.mark.parametrize(("count", "noise"), [(8, 0), (12, 0.005), (3000, 0)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_clean_points_are_all_kept(shape, dimensions, count, noise, dtype, rng):
    points = scene(shape, dimensions, rng, count, 0, noise)[0]
    points = (points @ stats.ortho_group.rvs(dimensions, random_state=0) + 3).astype(dtype)
    assert shape.fit(points).inlier_mask.mean() >= (0.9 if noise else 1)


@pytest.mark.parametrize("seed", range(3))
def test_rooms_and_scans_give_their_walls_and_no_more(seed):
    count, angle = room_errors(seed, 20_000)
    assert count == 6
    assert angle < 0.2
    assert scan_errors(seed)[0] == 4


@pytest.mark.parametrize("dimensions", [2, 3])
def test_half_of_a_round_shape_among_clutter(dimensions):
    counts, ours, best = np.array([round_errors(seed, 2000, dimensions) for seed in range(10)]).T
    assert (counts == 1).all()
    assert np.sqrt(ours.mean() / best.mean()) < 1.5


@pytest.mark.parametrize("threshold", [None, 0.015, 0.05])
def test_find_all_is_disjoint_largest_first_and_can_be_cut_short(threshold, rng):
    points, normals = room(rng, 20_000)
    planes = Plane.find_all(points, threshold=threshold)
    masks = np.array([plane.inlier_mask for plane in planes])
    assert len(planes) == 6
    assert masks.sum(axis=0).max() == 1
    assert np.diag(degrees_between(np.array([plane.normal for plane in planes]), normals)).max() < 1
    assert len(Plane.find_all(points, threshold=threshold, max_shapes=2)) == 2
    assert len(Plane.find_all(points, threshold=threshold, min_points=2600)) == 2


@each
@pytest.mark.parametrize("kind", ["uniform", "normal", "pixels"])
def test_clutter_holds_no_shape(shape, dimensions, kind, rng):
    size = (2000, dimensions)
    points = rng.integers(60, size=size) if kind == "pixels" else getattr(rng, kind)(size=size)
    assert shape.find_all(points) == []
    with pytest.raises(ValueError, match="stands out"):
        shape.fit(points)


def test_a_line_or_a_blob_is_no_circle_and_hides_none(rng):
    line, blob = scene(Line, 2, rng, clutter=0.3)[0], rng.normal(0.4, 0.02, (500, 2))
    assert Circle.find_all(np.vstack([line, blob])) == []
    (circle,) = Circle.find_all(np.vstack([line, blob, scene(Circle, 2, rng, 200, 0)[0]]))
    assert circle.radius == pytest.approx(1, abs=0.01)


@thresholds
def test_limits_on_direction_and_radius(threshold, rng):
    points, normals = room(rng, 20_000)
    wall = Plane.fit(points, threshold=threshold, direction=-3 * normals[-1] + 0.1)
    assert degrees_between(wall.normal, normals[-1]) < 0.2
    circles = np.vstack([scene(Circle, 2, rng)[0], scene(Circle, 2, rng, 200, 0)[0] / 2])
    assert Circle.fit(circles, threshold=threshold, radius=(0.3, 0.7)).radius == pytest.approx(
        0.5, abs=0.01
    )


def test_the_coins_of_a_photograph():
    circles = Circle.find_all(np.argwhere(feature.canny(data.coins(), sigma=3)))
    assert all(17 < circle.radius < 33 for circle in circles)
    assert len(circles) == 24


@pytest.mark.parametrize("threshold", [None, 0.01, 0.03])
@pytest.mark.parametrize("seed", range(3))
def test_a_wall_behind_boxes_is_not_set_aside_with_them(threshold, seed):
    disparity = data.stereo_motorcycle()[2]
    depth = np.where(np.isfinite(disparity), 192.03 / (disparity + 31.086), np.nan)
    rays = (np.indices(depth.shape)[::-1].T - [311.2, 254.9]).T / 995
    points = np.column_stack([*(depth * rays).reshape(2, -1), depth.ravel()])
    planes = Plane.find_all(points, threshold=threshold, random_state=seed)
    wall = [
        plane
        for plane in planes
        if np.allclose(plane.equation, [0.31, -0.29, 0.91, -4.2], 0.05, 0.05)
    ]
    assert sum(plane.inlier_mask.sum() for plane in wall) > 30_000


@thresholds
@pytest.mark.parametrize(
    ("shape", "points", "options", "words"),
    [
        (Plane, np.zeros((0, 3)), {}, "at least 3 points"),
        (Sphere, [[0, 0, 0], [1, 0, 0], [0, 1, 0], [np.nan, 0, 1]], {}, "at least 4 points"),
        (Line, np.ones((50, 2)), {}, "repeated"),
        (Plane, np.outer(np.arange(50) / 7, [1, 2, 3]), {}, "on one line"),
        (Circle, np.outer(np.arange(50) / 7, [1, 2]), {}, "on one line"),
        (Plane, np.eye(2), {}, r"shape \(n, 3\)"),
        (Line, [[0, 1], [1, np.inf]], {}, "infinity"),
        (Plane, np.eye(3), {"direction": [0, 0, 0]}, "direction"),
        (Circle, np.eye(2), {"radius": 3}, "pair"),
        (Circle, np.eye(2), {"radius": (3, 1)}, "most radius"),
    ],
)
def test_bad_input_is_named(shape, points, options, words, threshold):
    with pytest.raises(ValueError, match=words):
        shape.fit(points, threshold=threshold, **options)


def test_the_fewest_points_give_their_shape():
    assert_allclose(Plane.fit(np.eye(3)).equation, np.array([1, 1, 1, -1]) / np.sqrt(3))
    assert Sphere.fit([*np.eye(3), [-1, 0, 0]]).radius == pytest.approx(1)


def test_chains_of_edge_pixels_do_not_add_up_to_thick_lines():
    lines = Line.find_all(np.argwhere(feature.canny(data.brick(), sigma=2)))
    assert len(lines) >= 15
    # The joints of the wall run nearly along the axes.
    assert all(np.abs(line.direction).max() > 0.96 for line in lines)


@pytest.mark.parametrize("count", [2000, 100_000])
def test_dense_even_clutter_is_no_chain(rng, count):
    points = rng.uniform(-1, 1, (count, 2))
    points[: count * 3 // 10, 1] = rng.normal(0.2, 0.025, count * 3 // 10)
    assert Line.fit(points).distance([[0, 0.2]]) < 0.01
