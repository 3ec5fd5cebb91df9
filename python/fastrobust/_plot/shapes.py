"""Lines and circles among their points."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.arrays import Array
from .._shapes.flat import Line
from .._shapes.round import Circle
from .drawing import draw_fit, draw_points, in_view

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_shapes(ax: "Axes", shapes: list[Any], x: Array, y: Array) -> None:
    """Draw each shape, and the points as inliers or others."""
    for shape in shapes:
        if not (isinstance(shape, Circle) or (isinstance(shape, Line) and len(shape.point) == 2)):
            raise TypeError(
                f"plot_fit draws lines and circles in two dimensions; got {shape!r:.80}"
            )
    points = np.column_stack([x, y])
    shown = in_view(x) & in_view(y)
    masks = [shape.distance(points) <= shape.threshold for shape in shapes]
    is_inlier = np.any([np.zeros(len(x), bool), *masks], axis=0)
    classes = [("inliers", "C0", is_inlier), ("others", "C1", ~is_inlier & ~np.isnan(x + y))]
    draw_points(ax, x, y, classes, shown)
    extent = ax.dataLim.frozen()
    for shape, mask in zip(shapes, masks, strict=True):
        if isinstance(shape, Circle):
            angles = np.linspace(0, 2 * np.pi, 200)
            curve = shape.center + shape.radius * np.column_stack([np.cos(angles), np.sin(angles)])
        else:
            distances_along = np.append((points[mask & shown] - shape.point) @ shape.direction, 0)
            curve = shape.point + np.outer(
                [distances_along.min(), distances_along.max()], shape.direction
            )
        draw_fit(ax, *curve.T, in_legend=shape is shapes[0])
    # The view is that of the points, however large the circle through a short arc.
    ax.dataLim.set(extent)
    ax.set_aspect("equal")


def describe(shapes: list[Any]) -> str:
    """Return the figures of one shape, or else the number of shapes."""
    if len(shapes) != 1:
        return f"{len(shapes)} shapes"
    (shape,) = shapes
    if isinstance(shape, Circle):
        return "centre ({:.4g}, {:.4g}), radius {:.4g}".format(*shape.center, shape.radius)
    normal = np.array([-shape.direction[1], shape.direction[0]])
    return "{:.4g} x {:+.4g} y = {:.4g}".format(*normal, normal @ shape.point)
