"""What all shapes share: their points, their options, and the native search."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import signature
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .. import _native
from .._arguments import Run, to_matrix
from .._input.arrays import Array, is_native, to_floats, to_real
from .._options import UNLIMITED, check_count, check_number, running, seed_from

_DEFAULT_TRIALS = 50_000
"""Derived: a plane with 5% of the points takes about ln(1000) / 0.05³ trials to find."""


class ShapeOptions(NamedTuple):
    """The options of a search, as the core takes them."""

    kind: str
    threshold: float | None
    direction: list[float] | None
    min_cosine: float
    """The least cosine of the angle between the shape's axis and `direction`."""
    min_radius: float
    max_radius: float
    max_trials: int
    stop_probability: float
    seed: int
    epsilon: float
    """The machine epsilon of the points' dtype."""


class Figure(NamedTuple):
    """A shape as the core describes it, always in three dimensions."""

    kind: str
    point: list[float]
    axis: list[float]
    radius: float


_Finder = Callable[[Any, ShapeOptions, Run], list[_native.ShapeReport]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Shape:
    """A shape that was found among points."""

    inlier_mask: Array = field(repr=False)
    threshold: float
    n_trials: int

    _KIND: ClassVar[str]
    _DIMENSIONS: ClassVar[tuple[int, ...]]

    @staticmethod
    def _fields(point: Array, axis: Array, radius: float) -> dict[str, Any]:
        """Return the fields of this class, from the core's description of a shape."""
        raise NotImplementedError

    def _parts(self) -> tuple[Array, Array, float]:
        """Return the point, the axis and the radius."""
        raise NotImplementedError

    @classmethod
    def find_all(
        cls,
        points: Any,
        *,
        max_shapes: int | None = None,
        min_points: int | None = None,
        **options: Any,
    ) -> list[Self]:
        """Take out one shape after another, until what is left shows no more than chance would.

        Parameters
        ----------
        points : array_like of shape (n, dimensions)
            Rows with NaN are skipped.
        max_shapes : int, optional
            Stop after this many.
        min_points : int, optional
            Stop at the first shape with fewer inliers.
        **options
            Those of `fit`.

        Returns
        -------
        list
            The shapes, largest first. Their masks are over all the points, and do not overlap.
        """
        # This refuses the options of other shapes, as `fit` would.
        signature(cls.fit).bind(points, **options)  # type: ignore[attr-defined]
        max_shapes = UNLIMITED if max_shapes is None else check_count("max_shapes", max_shapes, 0)
        min_points = 0 if min_points is None else check_count("min_points", min_points, 0)

        def find(matrix: Any, checked: ShapeOptions, run: Run) -> list[_native.ShapeReport]:
            return _native.find_all_shapes(matrix, checked, max_shapes, min_points, run)

        return cls._search(points, find, **options)

    def distance(self, points: Any) -> Array:
        """Measure how far points lie from the shape.

        Parameters
        ----------
        points : array_like of shape (n, dimensions)
            Any points.

        Returns
        -------
        ndarray of shape (n,)
            The perpendicular, unsigned distances. A point with a NaN gives NaN.
        """
        point, axis, radius = self._parts()
        points = _read_points(points, (len(point),), type(self).__name__)
        out = np.empty(len(points))
        figure = Figure(
            kind=self._KIND, point=_pad_to_3d(point), axis=_pad_to_3d(axis), radius=radius
        )
        _native.shape_distances(to_matrix(points), figure, out, Run())
        return out

    @classmethod
    def _fit(cls, points: Any, **options: Any) -> Self:
        def find(matrix: Any, checked: ShapeOptions, run: Run) -> list[_native.ShapeReport]:
            found = _native.find_shape(matrix, checked, run)
            return [] if found is None else [found]

        shapes = cls._search(points, find, **options)
        if not shapes:
            raise ValueError(
                f"no {cls.__name__.lower()} stands out from the points around it; "
                "pass a threshold to get the best one all the same"
            )
        return shapes[0]

    @classmethod
    def _search(
        cls,
        points: Any,
        find: _Finder,
        *,
        threshold: Any = None,
        direction: Any = None,
        max_angle: Any = 10.0,
        radius: Any = None,
        max_trials: Any = None,
        stop_probability: Any = 0.999,
        random_state: Any = 0,
        n_jobs: Any = None,
        verbose: Any = False,
    ) -> list[Self]:
        points = _read_points(points, cls._DIMENSIONS, cls.__name__)
        dimensions = points.shape[1]
        angle = check_number("max_angle", max_angle, 0, 90)
        min_radius, max_radius = _check_radius(radius)
        max_trials = _DEFAULT_TRIALS if max_trials is None else max_trials
        options = ShapeOptions(
            kind=cls._KIND,
            threshold=None if threshold is None else check_number("threshold", threshold, 0),
            direction=None if direction is None else _check_direction(direction, dimensions),
            # Unlike the cosine of 90 degrees, this is exactly 0 there.
            min_cosine=math.sin(math.radians(90 - angle)),
            min_radius=min_radius,
            max_radius=max_radius,
            max_trials=check_count("max_trials", max_trials, 1),
            stop_probability=check_number("stop_probability", stop_probability, 0, 1),
            seed=seed_from(random_state),
            epsilon=float(np.finfo(points.dtype).eps),
        )
        with running(n_jobs, verbose, cls.__name__, "trials") as run:
            return [
                cls._from_report(found, dimensions)
                for found in find(to_matrix(points), options, run)
            ]

    @classmethod
    def _from_report(cls, found: _native.ShapeReport, dimensions: int) -> Self:
        axis = np.array(found.axis[:dimensions])
        # Make the largest entry positive. Adding zero turns -0 into 0.
        axis = axis * np.sign(axis[np.abs(axis).argmax()]) + 0.0
        return cls(
            **cls._fields(np.array(found.point[:dimensions]), axis, found.radius),
            inlier_mask=found.inliers,
            threshold=found.threshold,
            n_trials=found.trials,
        )


def _pad_to_3d(vector: Any) -> list[float]:
    return [*map(float, vector), 0.0, 0.0, 0.0][:3]


def _read_points(points: Any, dimensions: tuple[int, ...], shape: str) -> Array:
    array = to_real(points, "points")
    if array.ndim != 2 or array.shape[1] not in dimensions:
        wanted = " or ".join(f"(n, {count})" for count in dimensions)
        raise ValueError(
            f"{shape} needs points of shape {wanted}; got {array.shape}. "
            "Reshape an image of points to a row per point"
        )
    if is_native(array) or is_native(array.T):
        return array
    dtype = np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64
    return np.ascontiguousarray(np.ma.filled(array.astype(dtype), np.nan))


def _check_direction(direction: Any, dimensions: int) -> list[float]:
    vector = to_floats(direction, "direction")
    length = math.hypot(*vector.ravel())
    if vector.shape != (dimensions,) or not 0 < length < math.inf:
        raise ValueError(
            f"direction must be {dimensions} finite numbers, not all 0; got {direction!r:.60}"
        )
    return _pad_to_3d(vector / length)


def _check_radius(radius: Any) -> tuple[float, float]:
    if radius is None:
        return 0.0, math.inf
    if np.shape(radius) != (2,):
        raise ValueError(f"radius must be a pair (least, most); got {radius!r:.60}")
    least = check_number("the least radius", radius[0], 0)
    return least, check_number("the most radius", radius[1], least)
