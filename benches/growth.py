"""Times each public call at a usual size and at ten times that, along each axis."""

import argparse
import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import fastrobust as fr
import numpy as np
import pandas as pd
from matrices import one_hot, sparse_columns, spoiled_plane, standard
from report import duration, print_table, ratio
from scenes import half_sphere, room
from timing import mean_best_time

Job = tuple[str, str, Callable[[], Any]]
"""A call's name, its size, and the call itself."""

rng = np.random.default_rng(0)


def regressions(factor: int) -> Iterator[Job]:
    rows = 10_000 * factor
    columns = 20 * factor
    levels = 25 * factor
    for size, X in {
        f"{10 * rows:,} rows, 1 feature": rng.normal(size=(10 * rows, 1)),
        f"{rows:,} rows, 10 features": rng.normal(size=(rows, 10)),
        f"{columns} features, 10,000 rows": rng.normal(size=(10_000, columns)),
        f"{columns} features, 2,000 rows": rng.normal(size=(2000, columns)),
        f"{levels} sparse columns, 20,000 rows": sparse_columns(rng, 20_000, levels),
        f"{levels} one-hot levels, 20,000 rows": one_hot(rng, 20_000, levels),
    }.items():
        y = spoiled_plane(rng, X)[0]
        dense = X if isinstance(X, np.ndarray) else X.toarray()
        yield "np.linalg.lstsq, for scale", size, partial(np.linalg.lstsq, dense, y)
        for model, data in ((fr.Ransac(), X), (fr.MMRegressor(), X), (fr.TheilSen(), dense)):
            name = type(model).__name__
            yield f"{name}.fit", size, partial(model.fit, data, y)
            yield f"summarize, {name}", size, partial(fr.summarize, model, data, y)
    X = rng.normal(size=(2000, 5))
    y = spoiled_plane(rng, X, (40 * factor,))[0]
    yield "Ransac.fit", f"{40 * factor} targets", partial(fr.Ransac().fit, X, y)


def _pair(rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = standard(rng, rows, outliers=0.1)
    return X[:, 0], y


def lines(factor: int) -> Iterator[Job]:
    rows = 100_000 * factor
    for call in (fr.theilslopes, fr.siegelslopes, fr.trend):
        yield call.__name__, f"{rows:,} rows", partial(call, *_pair(rows)[::-1])
    for call, pairs in ((fr.passing_bablok, rows), (fr.compare_methods, 100 * factor)):
        for method in ("classical", "equivariant"):
            job = partial(call, *_pair(pairs), method=method)
            yield f"{call.__name__}, {method}", f"{pairs:,} pairs", job


def trends(factor: int) -> Iterator[Job]:
    series = rng.normal(size=12_000 * factor)
    century = rng.normal(size=36_500)
    size = f"{len(series):,} rows"
    yield "trend, seasons", size, partial(fr.trend, series, season=12)
    for name, season in (("hirsch-slack", 12), ("hamed-rao", None), ("prewhiten", None)):
        yield f"trend, {name}", size, partial(fr.trend, series, season=season, autocorrelation=name)
    job = partial(fr.trend, century, season=36 * factor, autocorrelation="hirsch-slack")
    yield "trend, hirsch-slack", f"{36 * factor} seasons", job
    cube = rng.normal(size=(40, 20_000 * factor))
    yield "trend", f"{cube.shape[1]:,} series of 40", partial(fr.trend, cube)
    yield "rolling_trend", size, partial(fr.rolling_trend, series, window=100)
    for window in (10 * factor, 100 * factor):
        job = partial(fr.rolling_trend, century, window=window)
        yield "rolling_trend", f"windows of {window:,}", job


def groups(factor: int) -> Iterator[Job]:
    x, y = _pair(50_000 * factor)
    for count in (1000 * factor, 1000):
        table = pd.DataFrame({"key": rng.permutation(len(y)) % count, "x": x, "y": y})
        size = f"{count:,} groups of {len(y) // count}"
        yield "grouped_trend", size, partial(fr.grouped_trend, table, y="y", x="x", by="key")
        for model in (fr.Ransac(), fr.MMRegressor(), fr.TheilSen()):
            job = partial(fr.grouped_fit, model, table, y="y", X="x", by="key")
            yield f"grouped_fit, {type(model).__name__}", size, job


def shapes(factor: int) -> Iterator[Job]:
    count = 100_000 * factor
    for shape, points in {
        fr.Line: np.column_stack(_pair(count)),
        fr.Plane: room(rng, count)[0],
        fr.Circle: half_sphere(rng, count, 2)[0],
        fr.Sphere: half_sphere(rng, count, 3)[0],
    }.items():
        for call in (shape.fit, shape.find_all):
            yield f"{shape.__name__}.{call.__name__}", f"{count:,} points", partial(call, points)


def growth_row(usual: Job, larger: Job) -> list[str]:
    before, after = (mean_best_time([call])[1] for _, _, call in (usual, larger))
    return [f"`{usual[0]}`", larger[1], duration(before), duration(after), ratio(after / before)]


def main() -> None:
    kinds = {kind.__name__: kind for kind in (regressions, lines, trends, groups, shapes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"any of {', '.join(kinds)}; by default all")
    os.environ.setdefault("FASTROBUST_SIMD", "avx2")
    warnings.simplefilter("ignore")
    for name in parser.parse_args().kinds or kinds:
        header = ["call", "size", "at a tenth of it", "time", "growth"]
        print_table(header, map(growth_row, kinds[name](1), kinds[name](10)))


if __name__ == "__main__":
    main()
