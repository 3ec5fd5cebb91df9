"""`plot_fit`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from .._comparison.report import MethodComparison, line_limits
from .._input.arrays import Array, to_array, to_floats
from .._input.tables import Table, collected, is_table
from .._input.times import to_times
from .._regression.pipelines import split_pipeline
from .._regression.regressor import find_inliers, is_linear, threshold_as_residual
from .._results import TrendResult
from .._shapes.search import Shape
from .drawing import along, draw_band, draw_fit, draw_points, finish, in_view, name_of
from .shapes import describe, draw_shapes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 200
"""Enough for a curve to look smooth across the gaps between the observed x."""


def plot_fit(fit: Any, x: Any, y: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Plot a fit with its data. Needs matplotlib.

    One feature gives the points and the line; several give residuals against fitted values.
    Outliers are marked, and a band shows the interval of a summary, a slope or a method comparison,
    or the threshold of `Ransac`. Among residuals, a summary's interval is a bar for each row. Large
    data is thinned at random, and the legend counts any points that lie too far out to show.

    Parameters
    ----------
    fit : estimator, result or shape
        A fitted estimator, alone or at the end of a Pipeline; a `Summary`; the result of
        `theilslopes`, `siegelslopes`, `trend`, `passing_bablok` or `compare_methods` for one
        series; or a `Line` or `Circle` in two dimensions, or a list of them.
    x : array_like of shape (n,) or (n, n_features), or None
        The features, or the x of the series. None stands for what the function would have used.
        For shapes, x and y are the two coordinates.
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

    x, y = collected(x), collected(y)
    values = to_floats(y, "y")
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(
            f"y has shape {values.shape}, and plot_fit draws one target; fit and pass one"
        )
    x = _default_x(fit, y) if x is None else x
    if np.shape(x)[:1] != (len(values),):
        raise ValueError(f"x has shape {np.shape(x)} and y has {len(values)} rows; they must match")
    names = [name_of(x, "x"), name_of(y, "y")]

    def axes() -> "Axes":
        return plt.subplots(layout="constrained")[1] if ax is None else ax

    if isinstance(fit, (Shape, list)):
        shapes = fit if isinstance(fit, list) else [fit]
        draw_shapes(ax := axes(), shapes, to_floats(x, "x").ravel(), values.ravel())
        finish(ax, names, describe(shapes))
    elif hasattr(fit, "predict") or hasattr(fit, "interval"):
        _plot_estimator(ax := axes(), fit, x, values, names)
    else:
        line = _result_fit(fit, x)
        _plot_result(ax := axes(), fit, line, values.ravel(), names)
    return ax


def _default_x(fit: Any, y: Any) -> Any:
    """Only `trend` takes its x from the labels of y."""
    if isinstance(fit, TrendResult) and hasattr(y, "iloc"):
        return y.index
    if isinstance(fit, TrendResult) and hasattr(y, "dims"):
        return y[y.dims[0]]
    return np.arange(len(y))


def _equation(slope: float, intercept: float) -> str:
    return f"y = {slope:.4g} x {'-' if intercept < 0 else '+'} {abs(intercept):.4g}"


def _plot_estimator(ax: "Axes", fit: Any, x: Any, y: Array, names: list[str]) -> None:
    summary = fit if hasattr(fit, "interval") else None
    model = fit if summary is None else summary.fit
    last = split_pipeline(model)[1]
    x, feature, fitted = _estimator_fit(model, x)
    classes, values = _classes(last, y, fitted), y.ravel()
    if feature is None:
        shown = in_view(values) & in_view(fitted)
        draw_points(ax, fitted, values - fitted, classes, shown)
        _draw_among_residuals(ax, summary, last, x, fitted, along(fitted, shown))
        finish(ax, [f"fitted {names[1]}", "residual"])
        return

    shown = in_view(values) & in_view(feature)
    draw_points(ax, feature, values, classes, shown)
    is_line = model is last and is_linear(last)
    rows = along(feature, shown)
    across, curve = feature[rows], fitted[rows]
    if len(rows) and not is_line and not _has_categories(model):
        grid = np.union1d(across, np.linspace(across[0], across[-1], _CURVE_POINTS))
        # A step may refuse, in any way, values that are not of its kind, such as whole numbers.
        with suppress(Exception):
            grid_x = _as_feature(grid, x)
            curve = model.predict(grid_x).ravel()
            x, across, rows = grid_x, grid, np.arange(len(grid))
    draw_fit(ax, across, curve)
    if summary is None:
        _draw_threshold(ax, last, across, curve)
    else:
        limits = np.array(summary.interval(x))[:, rows]
        draw_band(ax, across, limits, f"{100 * summary.confidence:g}% interval")
    if is_line:
        finish(ax, names, _equation(np.ravel(last.coef_)[0], np.ravel(last.intercept_)[0]))
    else:
        finish(ax, names)


def _has_categories(model: Any) -> bool:
    """Tell whether a step encodes categories, between which the fit has no values."""
    return any(name.endswith("__categories") for name in model.get_params())


def _as_feature(values: Array, x: Any) -> Any:
    """Return new values of the one feature, in a table like x if that is one."""
    if not is_table(x):
        return values[:, None]
    table = Table(x)
    return table.build({table.names[0]: values})


def _draw_among_residuals(
    ax: "Axes", summary: Any, estimator: Any, x: Any, fitted: Array, rows: Array
) -> None:
    across, zeros = fitted[rows], np.zeros(len(rows))
    draw_fit(ax, across, zeros)
    if summary is None:
        _draw_threshold(ax, estimator, across, zeros)
    else:
        # Rows with the same fitted value have different intervals, so these form no band.
        limits = (np.array(summary.interval(x)) - fitted)[:, rows]
        label = f"{100 * summary.confidence:g}% interval of the fit"
        ax.vlines(across, *limits, color="0.8", zorder=1, label=label)


def _draw_threshold(ax: "Axes", estimator: Any, across: Array, curve: Array) -> None:
    """Shade where the inliers of a `Ransac` lie, if that is the same distance for all rows."""
    threshold = threshold_as_residual(estimator)
    if threshold is not None:
        draw_band(ax, across, (curve - threshold, curve + threshold), "threshold")


def _classes(estimator: Any, y: Array, fitted: Array) -> list[tuple[str, str, Array]]:
    """Tell inliers from outliers, as far as the fit can for these rows."""
    is_known = ~np.isnan(y.ravel() - fitted)
    is_inlier = find_inliers(estimator, y, fitted)
    if is_inlier is None:
        return [("data", "C0", is_known)]
    return [("inliers", "C0", is_inlier), ("outliers", "C1", is_known & ~is_inlier)]


def _plot_result(
    ax: "Axes", fit: Any, line: tuple[Array, Array], y: Array, names: list[str]
) -> None:
    across, numbers = line
    shown = in_view(y) & in_view(across)
    draw_points(ax, across, y, [("data", "C0", ~np.isnan(y + numbers))], shown)
    rows = along(across, shown)
    x, slope, intercept = numbers[rows], float(fit.slope), float(fit.intercept)
    draw_fit(ax, across[rows], intercept + slope * x)

    if isinstance(fit, MethodComparison):
        draw_band(ax, x, line_limits(fit.lines, x, fit.confidence), "interval of the line")
    elif hasattr(fit, "low_slope") and len(rows) and np.isfinite(fit.high_slope - fit.low_slope):
        # The limits of the slope turn the line about the middle of the data.
        middle = np.median(x)
        turns = np.outer([fit.low_slope, fit.high_slope], x - middle)
        draw_band(ax, across[rows], intercept + slope * middle + turns, "interval of the slope")
    if hasattr(fit, "linearity_pvalue"):
        ends = [min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])]
        ax.plot(ends, ends, "--", color="0.5", linewidth=1, label="y = x")
        ax.set(xlim=ends, ylim=ends, aspect="equal")
    per = getattr(fit, "per", None)
    finish(ax, names, _equation(slope, intercept) if per is None else f"{slope:+.4g} per {per}")


def _estimator_fit(fit: Any, x: Any) -> tuple[Any, Array | None, Array]:
    """Return x as the fit takes it, the one feature if there is only one, and the predictions."""
    if np.ndim(x) == 1:
        x = (
            x.to_frame()
            if hasattr(x, "to_frame") and hasattr(fit, "feature_names_in_")
            else to_array(x, "x")[:, None]
        )
    fitted = fit.predict(x)
    if fitted.size != len(fitted):
        raise ValueError("fit has several targets, and plot_fit draws one; fit them one at a time")
    if np.shape(x)[1] > 1:
        return x, None, fitted.ravel()
    return x, to_floats(x.toarray() if hasattr(x, "toarray") else x, "x").ravel(), fitted.ravel()


def _result_fit(fit: Any, x: Any) -> tuple[Array, Array]:
    """Return x as matplotlib can draw it, and in the unit of the slope."""
    if not hasattr(fit, "slope") or np.ndim(fit.slope):
        raise TypeError(
            f"fit must be a fitted estimator or the result for one series; got {fit!r:.80}"
        )
    array = to_array(x, "x").ravel()
    times = to_times(array, "x")
    if times is None:
        across = numbers = to_floats(array, "x")
    else:
        per = getattr(fit, "per", None)
        if per is None:
            raise ValueError("x holds times, so fit must come from trend(y, per=...) of one series")
        across = numbers = to_floats(times.ticks, "x") / float(times.ticks_in(per, "per"))
        if array.dtype.kind == "M":
            across = np.ma.getdata(array)
        elif hasattr(array[0], "toordinal") and not hasattr(array[0], "calendar"):
            across = (to_floats(times.ticks, "x") * float(times.tick_seconds * 10**6)).astype(
                "datetime64[us]"
            )
    return across, numbers
