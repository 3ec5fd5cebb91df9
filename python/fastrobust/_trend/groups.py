"""`grouped_trend`."""

from collections.abc import Hashable
from typing import Any, Literal

import numpy as np

from ._arrays import Array, to_column, to_real
from ._options import running
from ._results import TREND_FIELDS
from ._trend_core import check_options, numeric_x, season_labels, split_fields


def grouped_trend(
    frame: Any,
    *,
    y: Hashable,
    x: Hashable,
    by: Hashable | list[Hashable],
    per: Any = None,
    season: Any = None,
    autocorrelation: Literal["hamed-rao", "prewhiten"] | None = None,
    alternative: Literal["two-sided", "greater", "less"] = "two-sided",
    confidence: float = 0.95,
    min_count: int = 3,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Find Sen's slope and the Mann-Kendall test for each group of a table.

    Parameters
    ----------
    frame : pandas or polars DataFrame, or pyarrow Table
        The rows, in any order.
    y, x : str
        The columns of values, and of numbers or times.
    by : str or list of str
        The columns that name a group. A null key is a group too, and comes last.
    season : int, "month", str or array_like, optional
        As in `trend`, or the name of a column of labels. A period counts the rows of each group
        in the order of x.
    per, autocorrelation, alternative, confidence, min_count, n_jobs, verbose
        As in `trend`.

    Returns
    -------
    DataFrame or Table
        Of the same kind as `frame`, with a row per group, sorted by the keys. The keys come
        first, and then the fields of `trend`.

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
    import narwhals as nw

    options = check_options(alternative, confidence, min_count, autocorrelation, season)
    table: Any = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise TypeError(
            "frame must be a pandas or polars DataFrame or a pyarrow Table, in memory; "
            f"got {type(frame).__name__}, so collect or convert it first"
        )
    names: list[Any] = table.columns

    def column(argument: str, name: Any) -> Any:
        if np.ndim(name) or name not in names:
            raise ValueError(
                f"{argument}={name!r:.60} is not a column; choose from {names}, "
                "after reset_index() if it is in a pandas index"
            )
        return table.get_column(name)

    keys = list(by) if isinstance(by, (list, tuple)) else [by]
    key_columns = [column("by", key) for key in keys]
    if not keys or len(set(keys)) < len(keys):
        raise ValueError(f"by must name one column or more, each once; got {by!r}")
    if clashes := [key for key in keys if key in TREND_FIELDS]:
        raise ValueError(f"by={clashes[0]!r} is also the name of a result column; rename it first")
    if isinstance(season, str) and season in names and season != "month":
        season = column("season", season).to_native()

    values, times = to_real(column("y", y).to_native(), f"column {y!r}"), column("x", x).to_native()
    steps, options = numeric_x(times, per, options, f"column {x!r}")
    assert steps is not None
    seasons = season_labels(season, times, len(table))
    groups, first_rows = _number_groups(key_columns)
    rows = np.empty((len(first_rows), len(TREND_FIELDS)))
    with running(n_jobs, verbose, "grouped_trend", "groups") as run:
        options.run((to_column(values), to_column(steps), seasons, (groups, len(rows))), rows, run)

    result = nw.maybe_reset_index(table[:, [names.index(key) for key in keys]][first_rows])
    fields = nw.from_dict(split_fields(np.asfortranarray(rows)), backend=table.implementation)
    return nw.concat([result, fields], how="horizontal").to_native()


def _number_groups(keys: list[Any]) -> tuple[Array, Array]:
    """Return each row's group, numbered in the order of the keys, and each group's first row."""
    import narwhals as nw

    names = [f"key{index}" for index in range(len(keys))]
    backend, rows = keys[0].implementation, np.arange(len(keys[0]))
    if not len(rows):
        return rows, rows
    if backend is nw.Implementation.PYARROW:
        # Arrow cannot sort its dictionaries.
        keys = [nw.from_native(_decoded(key.to_native()), series_only=True) for key in keys]
    table = nw.concat(
        [
            nw.maybe_reset_index(key.alias(name).to_frame())
            for key, name in zip(keys, names, strict=True)
        ],
        how="horizontal",
    )
    table = table.with_columns(row=nw.new_series("row", rows, backend=backend))
    first_of_row = table.select(nw.col("row").min().over(names))["row"].to_numpy()
    firsts = (
        table[np.flatnonzero(first_of_row == rows)].sort(names, nulls_last=True)["row"].to_numpy()
    )
    group_of_first = np.empty(len(rows), np.int64)
    group_of_first[firsts] = np.arange(len(firsts))
    return group_of_first[first_of_row], firsts


def _decoded(column: Any) -> Any:
    return column.cast(column.type.value_type) if hasattr(column.type, "index_type") else column
