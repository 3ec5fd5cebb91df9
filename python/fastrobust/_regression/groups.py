"""`grouped_fit`."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .. import _native
from .._arguments import GroupLayout, Variables, to_column
from .._input.arrays import to_real
from .._input.features import FIX_FOR_TIMES, epsilon_of
from .._input.tables import Groups, Table, as_names, collected
from .._options import running
from .regressor import core_options


def grouped_fit(
    estimator: Any,
    frame: Any,
    *,
    y: Hashable,
    X: Hashable | list[Hashable],
    by: Hashable | list[Hashable],
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Fit an estimator to each group of a table, in parallel.

    Parameters
    ----------
    estimator : Ransac, TheilSen or MMRegressor
        Gives the options, and is left as it is. A `Ransac` must have no estimator or callback of
        its own.
    frame : pandas or polars DataFrame, LazyFrame, or pyarrow Table
        The rows. Those with a missing value in `y` or `X` are left out.
    y : str
        The column of the target.
    X : str or list of str
        The columns of the features.
    by : str or list of str
        The columns that name a group. A null key is a group too, and comes last.
    n_jobs : int, optional
        The number of threads; by default all that the process may use. The result is the same.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    DataFrame or Table
        Of the same library as `frame`, with a row per group: the keys, ``intercept``,
        ``coef_<name>`` for each feature, ``n`` and ``n_inliers``. A group that cannot be fitted
        has missing values and its ``n``.

    See Also
    --------
    MMRegressor, Ransac, TheilSen : The estimators, and their references.

    Notes
    -----
    Each row equals the estimator's own fit of that group's complete rows. Warnings about single
    fits are not raised.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastrobust import TheilSen, grouped_fit
    >>> table = pd.DataFrame(
    ...     {"probe": list("aaaaabbbbb"), "dose": [1, 2, 3, 4, 5] * 2,
    ...      "signal": [3, 5, 7, 9, 99, 1, 2, 3, 4, 5]}
    ... )
    >>> grouped_fit(TheilSen(), table, y="signal", X="dose", by="probe")
      probe  intercept  coef_dose  n  n_inliers
    0     a        1.0        2.0  5          5
    1     b        0.0        1.0  5          5
    """
    names = as_names("X", X)
    options = core_options(estimator)
    coefficients = [f"coef_{name}" for name in names]
    if len(set(coefficients)) < len(names):
        raise ValueError(f"X={names!r} would give two result columns one name; rename one first")
    table = Table(collected(frame, [*names, y, *as_names("by", by)]))
    groups = Groups(table, by, ["intercept", *coefficients, "n", "n_inliers"])
    features = _read_variables(table, "X", names)
    target = _read_variables(table, "y", [y])

    with running(n_jobs, verbose, "grouped_fit", "groups") as run:
        layout = GroupLayout(groups.of_row, groups.count)
        fits = _native.fit_groups(features, target, layout, options, run)
    return table.build(
        groups.key_columns(np.arange(groups.count))
        | {"intercept": fits.intercepts}
        | dict(zip(coefficients, fits.slopes, strict=True))
        | {"n": fits.rows, "n_inliers": np.ma.masked_array(fits.inliers, np.isnan(fits.intercepts))}
    )


def _read_variables(table: Table, argument: str, names: list[Any]) -> Variables:
    variables = Variables(columns=[], epsilons=[])
    for name in names:
        array = to_real(table.column(argument, name), f"column {name!r}", FIX_FOR_TIMES)
        column = to_column(array)
        is_infinite = np.isinf(column.values)
        if is_infinite.any():
            raise ValueError(
                f"column {name!r} contains infinity, first in row {is_infinite.argmax()}; "
                "drop such rows, or make the values missing"
            )
        variables.columns.append(column)
        variables.epsilons.append(epsilon_of(array.dtype))
    return variables
