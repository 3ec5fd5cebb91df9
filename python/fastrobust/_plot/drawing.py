"""What all plots share: the points, the labels and the legend."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# These constants are matters of taste. They change how a plot looks, and no result.
_MOST_POINTS = 20_000
"""More markers than this only fill the same pixels again."""

_FEWEST_POINTS = 2_000
"""A rare class is thinned no further than this, so that it still shows."""

_VIEW_SPREADS = 150
"""Values beyond this many median deviations, such as fill values, stay out of view."""


_UNCROWDED_POINTS = 300
"""Beyond this many points, markers shrink and fade by these powers of the crowding."""
_SIZE_POWER = 0.25
_ALPHA_POWER = 0.2

_RASTER_CROWDING = 10
"""Beyond this crowding the markers become one image, which keeps a PDF or SVG small."""


def name_of(values: Any, default: str) -> str:
    """Return the name of a column."""
    columns = list(getattr(values, "column_names", getattr(values, "columns", ())))
    name = columns[0] if len(columns) == 1 else getattr(values, "name", None)
    return default if name is None or name == "" else str(name)


def in_view(values: Array) -> Array:
    """Mark the values that are neither missing nor so far out that they would hide the rest."""
    if values.dtype.kind == "M":
        return np.asarray(~np.isnat(values))
    known = values[~np.isnan(values)]
    if not known.size:
        return np.zeros(len(values), dtype=bool)
    sample = (
        np.random.default_rng(0).choice(known, _FEWEST_POINTS)
        if len(known) > _FEWEST_POINTS
        else known
    )
    distances = np.abs(sample - np.median(sample))
    spread = np.median(distances) or np.inf
    is_near: Array = np.abs(values - np.median(sample)) <= _VIEW_SPREADS * spread
    return is_near


def draw_points(
    ax: "Axes", x: Array, values: Array, classes: list[tuple[str, str, Any]], shown: Array
) -> None:
    """Draw each class, which is a name, a colour and a mask. Large ones are thinned at random."""
    share = min(1, _MOST_POINTS / max(len(values), 1))
    crowding = max(1, min(len(values), _MOST_POINTS) / _UNCROWDED_POINTS)
    style: dict[str, Any] = {
        "markersize": 5 / crowding**_SIZE_POWER,
        "alpha": 0.8 / crowding**_ALPHA_POWER,
        "markeredgewidth": 0,
    }
    for name, colour, mask in classes:
        rows = np.flatnonzero(mask & shown)
        total = int(mask.sum())
        label = (
            f"{name} ({total:,})"
            if len(rows) == total
            else f"{name} ({total:,}; {total - len(rows):,} off scale)"
        )
        count = max(int(share * len(rows)), _FEWEST_POINTS)
        if len(rows) > count:
            rows = np.random.default_rng(0).choice(rows, count, replace=False)
        ax.plot(
            x[rows],
            values[rows],
            "o",
            color=colour,
            label=label,
            rasterized=crowding > _RASTER_CROWDING,
            **style,
        )


def along(x: Array, shown: Array) -> Array:
    """Return enough of the shown rows to draw a curve through, from left to right."""
    rows = np.flatnonzero(shown)
    if len(rows):
        ends = rows[[x[rows].argmin(), x[rows].argmax()]]
        rows = np.append(rows[:: max(1, len(rows) // _FEWEST_POINTS)], ends)
    return rows[np.argsort(x[rows])]


def draw_fit(ax: "Axes", x: Array, curve: Array, *, in_legend: bool = True) -> None:
    """Draw a fitted curve, under the label that `finish` replaces with its equation."""
    ax.plot(x, curve, color="black", linewidth=1.5, label="fit" if in_legend else None)


def draw_band(ax: "Axes", x: Array, limits: Any, label: str) -> None:
    """Shade between two curves, unless they are infinite."""
    if np.isfinite(limits).all():
        ax.fill_between(x, *limits, color="black", alpha=0.1, linewidth=0, label=label)


def finish(ax: "Axes", names: list[str], equation: str = "fit") -> None:
    """Label the axes, and put the legend below them, where it hides no point."""
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    handles, labels = ax.get_legend_handles_labels()
    legend = ax.legend(
        handles,
        [equation if label == "fit" else label for label in labels],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=3.5,
        ncols=2,
        frameon=False,
    )
    for handle in legend.legend_handles:
        if handle is not None and hasattr(handle, "set_markersize"):
            handle.set(alpha=1, markersize=5)
