"""`grouped_trend`."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._arguments import GroupLayout, Layout, SeriesTable, WindowLayout, to_column
from .._input.arrays import Array, to_array
from .._input.containers import to_values
from .._input.tables import Groups, Table, as_names, collected, take
from .._options import running
from .core import (
    FIELDS,
    WIDTH,
    Alternative,
    Autocorrelation,
    check_options,
    numeric_x,
    read_seasons,
    split_fields,
)
from .windows import check_step, order_by, window_starts


def grouped_trend(
    frame: Any,
    *,
    y: Hashable | list[Hashable],
    x: Hashable,
    by: Hashable | list[Hashable],
    window: Any = None,
    step: int | None = None,
    per: Any = None,
    season: Any = None,
    autocorrelation: Autocorrelation = None,
    alternative: Alternative = "two-sided",
    confidence: float = 0.95,
    min_count: int = 3,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Find Sen's slope and the Mann-Kendall test for each group of a table.

    Parameters
    ----------
    frame : pandas or polars DataFrame, LazyFrame, or pyarrow Table
        The rows, in any order.
    y : str or list of str
        The column of values. A list gives a row per group and variable.
    x : str
        The column of numbers or times.
    by : str or list of str
        The columns that name a group. A null key is a group too, and comes last.
    window, step : optional
        As in `rolling_trend`, within each group, whose rows count in the order of x.
    season : int, str or array_like, optional
        As in `trend`, or the name of a column of labels. A period counts the rows of each group
        in the order of x.
    per, autocorrelation, alternative, confidence, min_count, n_jobs, verbose
        As in `trend`.

    Returns
    -------
    DataFrame or Table
        Of the same library as `frame`, in memory, sorted by the keys. The keys come first, then
        ``variable`` if `y` is a list and `x` if there are windows, and then the fields of `trend`.

    See Also
    --------
    trend : The options, the fields and the references.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastrobust import grouped_trend
    >>> table = pd.DataFrame(
    ...     {"well": list("abababab"), "year": [1, 1, 2, 2, 3, 3, 4, 4],
    ...      "level": [5, 9, 6, 7, 7, 5, 8, 3]}
    ... )
    >>> grouped_trend(table, y="level", x="year", by="well")[["well", "slope", "n"]]
      well  slope  n
    0    a    1.0  4
    1    b   -2.0  4
    """
    options = check_options(alternative, confidence, min_count, autocorrelation, season)
    if window is None and step is not None:
        raise ValueError("step counts the rows between windows; pass window too")
    variables = as_names("y", y)
    is_listed = isinstance(y, (list, tuple))
    needed = None if isinstance(season, str) else [*variables, x, *as_names("by", by)]
    table = Table(collected(frame, needed))
    result_names = [*FIELDS, *(["variable"] if is_listed else [])]
    if window is not None and x in result_names:
        raise ValueError(f"x={x!r} is also the name of a result column; rename it first")
    groups = Groups(table, by, result_names if window is None else [*result_names, x])

    def labels_named(name: str) -> Any:
        return table.column("season", name) if name in table.names else None

    columns = [to_values(table.column("y", name), f"column {name!r}") for name in variables]
    x_column = table.column("x", x)
    times = to_array(x_column, f"column {x!r}")
    steps, options = numeric_x(times, per, options, f"column {x!r}")
    assert steps is not None
    seasons, options = read_seasons(season, x_column, table.rows, options, labels_named)

    # A series is a group, or else one window of a group.
    order: Any = slice(None)
    layout: Layout = GroupLayout(groups.of_row, groups.count)
    group_of_series = np.arange(groups.count)
    if window is not None:
        order = order_by(steps, groups.of_row)
        layout = _windows(window, check_step(step), times, order, groups.of_row[order])
        last_rows = order[layout.ends - 1]
        group_of_series = groups.of_row[last_rows]
    rows = np.empty((len(columns), len(group_of_series), WIDTH))
    ordered_x = to_column(steps[order])
    seasons = None if seasons is None else seasons[order]
    with running(n_jobs, verbose, "grouped_trend", "series") as run:
        for values, out in zip(columns, rows, strict=True):
            options.run(SeriesTable(to_column(values[order]), ordered_x, layout, seasons), out, run)

    # The results lie variable by variable, and the table lists them group by group.
    output_order = np.argsort(np.tile(group_of_series, len(columns)), kind="stable")
    variable, series = np.divmod(output_order, max(len(group_of_series), 1))
    result = groups.key_columns(group_of_series[series])
    if is_listed:
        names = np.array(variables, object if table.library == "pandas" else str)
        result["variable"] = names[variable]
    if window is not None:
        result[x] = take(x_column, last_rows[series])
    return table.build(
        result | split_fields(np.asfortranarray(rows.reshape(-1, WIDTH)[output_order]))
    )


def _windows(window: Any, step: int, times: Array, order: Array, groups: Array) -> WindowLayout:
    """Return the windows, as positions in `order`. `groups` has the group at each position."""
    group_starts = np.searchsorted(groups, groups).astype(np.int64)
    last_positions = np.flatnonzero((np.arange(len(order)) - group_starts) % step == 0).astype(
        np.int64
    )
    return WindowLayout(
        starts=window_starts(window, times, order, group_starts)[last_positions],
        ends=last_positions + 1,
    )
