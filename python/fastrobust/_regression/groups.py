"""`grouped_fit`."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np

from .. import _native
from .._input.features import read_column
from .._input.tables import Groups, Table, as_names, collected
from .._options import UNLIMITED, running
from .mm import MMRegressor
from .ransac import Ransac
from .ransac_options import check_options
from .theil_sen import TheilSen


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
    intercept, options = _native_options(estimator, len(names))
    table = Table(collected(frame, [*names, y, *as_names("by", by)]))
    coefficients = [f"coef_{name}" for name in names]
    groups = Groups(table, by, ["intercept", *coefficients, "n", "n_inliers"])
    arguments = [*(("X", name) for name in names), ("y", y)]
    values, epsilons, origins = zip(
        *(
            read_column(table.column(argument, name), f"column {name!r}", may_shift=intercept)
            for argument, name in arguments
        ),
        strict=True,
    )

    rows = np.empty((groups.count, len(names) + 3))
    with running(n_jobs, verbose, "grouped_fit", "groups") as run:
        layout = (groups.of_row, groups.count)
        _native.fit_groups((values, epsilons), layout, intercept, options, rows.ravel(), run)
    *slopes, levels, inliers, counts = np.asfortranarray(rows).T
    moved = sum(slope * origin for slope, origin in zip(slopes, origins, strict=False))
    return table.build(
        groups.key_columns(np.arange(groups.count))
        | {"intercept": levels + (origins[-1] - moved)}
        | dict(zip(coefficients, slopes, strict=True))
        | {"n": counts.astype(np.int64)}
        | {"n_inliers": np.ma.masked_array(np.nan_to_num(inliers), np.isnan(inliers), np.int64)}
    )


def _native_options(estimator: Any, features: int) -> tuple[bool, Any]:
    if isinstance(estimator, (TheilSen, MMRegressor)):
        return estimator._has_intercept(), estimator._options()
    if not isinstance(estimator, Ransac):
        raise TypeError(
            f"estimator must be a Ransac, a TheilSen or an MMRegressor; got {estimator!r:.80}"
        )
    if not estimator._is_native() or estimator._has_callbacks():
        raise ValueError(
            "grouped_fit runs in the core, so Ransac can have no estimator or callback of its "
            "own; loop over the groups instead"
        )
    size = estimator.min_samples
    share = float(size) if isinstance(size, Real) and size < 1 else None
    return estimator._has_intercept(), (check_options(estimator, UNLIMITED, features), share)
