"""`plot_fit`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.arrays import Array, missing_in, to_array, to_real
from .._input.times import to_times
from .._regression.bridge import row_losses

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000
"""More markers than this only fill the same pixels again."""

_FEWEST_POINTS = 2_000
"""A rare class is thinned no further than this, so that it still shows."""

_VIEW_SPREADS = 150
"""Values beyond this many median deviations, such as fill values, stay out of view."""


def plot_fit(fit: Any, x: Any, y: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Plot a fit with its data. Needs matplotlib.

    One feature gives the points and the line; several give residuals against fitted values. For
    `Ransac`, inliers, outliers and the threshold band are marked. Large data is thinned at
    random, and the legend counts any points that lie too far out to show.

    Parameters
    ----------
    fit : estimator or result
        A fitted `TheilSen` or `Ransac`, alone or at the end of a Pipeline, or the result of
        `theilslopes`, `siegelslopes`, `trend` or `passing_bablok` for one series.
    x : array_like of shape (n,) or (n, n_features), or None
        The features, or the x of the series. None stands for what the function would have used.
    y : array_like of shape (n,)
        The values.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from fastrobust import plot_fit, theilslopes
    >>> x, y = [0, 1, 2, 3, 4], [1, 3, 5, 7, 30]
    >>> plot_fit(theilslopes(y, x), x, y).figure.savefig("fit.png")
    """
    import matplotlib.pyplot as plt

    values = _floats(y, "y")
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(
            f"y has shape {values.shape}, and plot_fit draws one target; fit and pass one"
        )
    if x is None:
        x = (
            y.index
            if hasattr(y, "iloc")
            else y[y.dims[0]]
            if hasattr(y, "dims")
            else np.arange(len(values))
        )
    if len(x) != len(values):
        raise ValueError(f"x has {len(x)} rows and y has {len(values)}; they must be the same")
    across, fitted = _estimator_fit(fit, x) if hasattr(fit, "predict") else _result_fit(fit, x)

    classes = [("data", "C0", ~np.isnan(values.ravel() - fitted))]
    fit = fit[-1] if hasattr(fit, "steps") else fit
    if hasattr(fit, "threshold_"):
        is_inlier = row_losses(fit.loss, values, fitted.reshape(values.shape)) <= fit.threshold_
        classes = [("inliers", "C0", is_inlier), ("outliers", "C1", classes[0][2] & ~is_inlier)]
    values, labels = values.ravel(), [_name_of(x, "x"), _name_of(y, "y")]
    shown = _in_view(values) & _in_view(fitted if across is None else across)
    if across is None:
        across, values, fitted = fitted, values - fitted, np.zeros(len(values))
        labels = [f"fitted {labels[1]}", "residual"]

    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    _draw_points(ax, across, values, classes, shown)
    _draw_line(ax, fit, across[shown], fitted[shown])
    ax.set_xlabel(labels[0], parse_math=False)
    ax.set_ylabel(labels[1], parse_math=False)
    # A fixed place, since searching for the best one is slow on many points.
    legend = ax.legend(
        loc="upper left"
        if np.ravel(getattr(fit, "coef_", getattr(fit, "slope", 0)))[0] >= 0
        else "upper right"
    )
    for handle in legend.legend_handles[: len(classes)]:
        handle.set(alpha=1, markersize=5)  # type: ignore[union-attr]
    return ax


def _floats(values: Any, name: str) -> Array:
    array = to_real(values, name)
    return np.where(missing_in(array), np.nan, np.ma.getdata(array)).astype(np.float64)


def _name_of(values: Any, default: str) -> str:
    columns = list(getattr(values, "column_names", getattr(values, "columns", ())))
    name = columns[0] if len(columns) == 1 else getattr(values, "name", None)
    return default if name is None or name == "" else str(name)


def _estimator_fit(fit: Any, x: Any) -> tuple[Array | None, Array]:
    """Return the one feature, if there is only one, and the predictions."""
    if np.ndim(x) == 1:
        x = (
            x.to_frame()
            if hasattr(x, "to_frame") and hasattr(fit, "feature_names_in_")
            else to_array(x, "x")[:, None]
        )
    fitted = fit.predict(x)
    if fitted.size != len(fitted):
        raise ValueError("fit has several targets, and plot_fit draws one; fit them one at a time")
    return _floats(x, "x").ravel() if np.shape(x)[1] == 1 else None, fitted.ravel()


def _result_fit(fit: Any, x: Any) -> tuple[Array, Array]:
    """Return x as matplotlib can draw it, and the line's value there."""
    if not hasattr(fit, "slope") or np.ndim(fit.slope):
        raise TypeError(
            f"fit must be a fitted estimator or the result for one series; got {fit!r:.80}"
        )
    array = to_array(x, "x").ravel()
    times = to_times(array, "x")
    if times is None:
        across = numbers = _floats(array, "x")
    else:
        per = getattr(fit, "per", None)
        if per is None:
            raise ValueError("x holds times, so fit must come from trend(y, per=...) of one series")
        across = numbers = _floats(times.ticks, "x") / float(times.ticks_in(per, "per"))
        if array.dtype.kind == "M":
            across = np.ma.getdata(array)
        elif hasattr(array[0], "toordinal") and not hasattr(array[0], "calendar"):
            across = (_floats(times.ticks, "x") * float(times.tick_seconds * 10**6)).astype(
                "datetime64[us]"
            )
    return across, float(fit.intercept) + float(fit.slope) * numbers


def _in_view(values: Array) -> Array:
    if values.dtype.kind == "M":
        return np.asarray(~np.isnat(values))
    known = values[~np.isnan(values)]
    if not known.size:
        return np.zeros(len(values), dtype=bool)
    probe = (
        np.random.default_rng(0).choice(known, _FEWEST_POINTS)
        if len(known) > _FEWEST_POINTS
        else known
    )
    distances = np.abs(probe - np.median(probe))
    spread = np.median(distances) or np.inf
    in_view: Array = np.abs(values - np.median(probe)) <= _VIEW_SPREADS * spread
    return in_view


def _draw_points(
    ax: "Axes", across: Array, values: Array, classes: list[tuple[str, str, Any]], shown: Array
) -> None:
    share = min(1, _MOST_POINTS / max(len(values), 1))
    crowding = max(1, min(len(values), _MOST_POINTS) / 300)
    style: dict[str, Any] = {
        "markersize": 5 / crowding**0.25,
        "alpha": 0.8 / crowding**0.2,
        "markeredgewidth": 0,
    }
    for name, colour, members in classes:
        rows, total = np.flatnonzero(members & shown), int(members.sum())
        label = (
            f"{name} ({total:,})"
            if len(rows) == total
            else f"{name} ({total:,}; {total - len(rows):,} off scale)"
        )
        count = max(int(share * len(rows)), _FEWEST_POINTS)
        if len(rows) > count:
            rows = np.random.default_rng(0).choice(rows, count, replace=False)
        ax.plot(
            across[rows],
            values[rows],
            "o",
            color=colour,
            label=label,
            rasterized=crowding > 10,
            **style,
        )


def _draw_line(ax: "Axes", fit: Any, across: Array, fitted: Array) -> None:
    # Many points, in case the estimator inside a Ransac is curved.
    rows = np.arange(0, len(across), max(1, len(across) // _FEWEST_POINTS))
    rows = np.append(rows, [across.argmin(), across.argmax()]) if len(rows) else rows
    rows = rows[np.argsort(across[rows])]
    ax.plot(across[rows], fitted[rows], color="black", linewidth=1.5, label="fit")
    if isinstance(getattr(fit, "loss", None), str):
        reach = fit.threshold_**0.5 if fit.loss == "squared_error" else fit.threshold_
        ax.fill_between(
            across[rows],
            fitted[rows] - reach,
            fitted[rows] + reach,
            color="black",
            alpha=0.1,
            linewidth=0,
            label="threshold",
        )
