"""Times fastrobust beside its peers, checks that their answers agree, and prints Markdown."""

import argparse
import os
import platform
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from itertools import count
from typing import Any

import numpy as np
import peers
from races import GROUPS, Race, standard, theil_sen_race
from report import print_table
from scipy import stats

BUDGET_SECONDS = 0.7
"""A call is repeated for this long, ours at least three times, and its best time counts."""


def best_time(call: Callable[[], Any], least_runs: int = 1) -> tuple[Any, float]:
    best, deadline = np.inf, time.perf_counter() + BUDGET_SECONDS
    for run in count(1):
        start = time.perf_counter()
        answer = call()
        if isinstance(answer, peers.Timed):
            return answer.answer, answer.seconds
        best = min(best, time.perf_counter() - start)
        if run >= least_runs and time.perf_counter() > deadline:
            break
    return answer, best


def duration(seconds: float) -> str:
    scale, unit = (
        (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    )
    return f"{seconds * scale:.3g} {unit}"


def ratio(value: float) -> str:
    return f"{value:,.0f}x" if value >= 10 else f"{value:.2g}x"


def race_row(race: Race) -> list[str]:
    (alone, one_core), (answer, all_cores) = (
        best_time(partial(race.ours, jobs), 3) for jobs in (1, None)
    )
    np.testing.assert_array_equal(alone, answer)
    times = {}
    for name, peer in race.peers.items():
        theirs, times[name] = best_time(peer)
        np.testing.assert_allclose(
            np.ravel(theirs), np.ravel(answer), rtol=0, atol=race.tolerance, err_msg=name
        )
    fastest = min(times.values(), default=None)
    listed = "; ".join(
        f"{name} {duration(seconds)}"
        for name, seconds in sorted(times.items(), key=lambda item: item[1])
    )
    ratios = (
        [ratio(fastest / one_core), f"**{ratio(fastest / all_cores)}**"] if fastest else ["", ""]
    )
    return [f"`{race.call}`", race.data, duration(one_core), duration(all_cores), listed, *ratios]


def draw_chart(path: str) -> None:
    """Plot the time of a one-feature Theil-Sen fit against the number of rows."""
    import matplotlib.pyplot as plt

    curves: dict[str, list[tuple[int, float]]] = {}
    for rows in (30, 100, 300, 1000, 4000, 10**4, 10**5, 10**6, 10**7):
        X, y = standard(rows)
        race = theil_sen_race(X, y, alone=rows > 10**6)
        calls = {"fastrobust": partial(race.ours, None), **race.peers}
        if rows <= 4000:
            calls["scipy"] = partial(stats.theilslopes, y, X[:, 0])
        for name, call in calls.items():
            curves.setdefault(name, []).append(
                (rows, best_time(call, 3 if name == "fastrobust" else 1)[1])
            )
    figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
    for name, points in curves.items():
        ax.loglog(
            *zip(*points, strict=True),
            "o-",
            markersize=3,
            linewidth=2.5 if name == "fastrobust" else 1.2,
            label=name,
        )
    ax.set(xlabel="rows", ylabel="seconds", title="Theil-Sen fit of one feature")
    ax.grid(alpha=0.3)
    ax.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; by default all")
    parser.add_argument("--chart", metavar="PNG", help="also draw time against rows")
    parser.add_argument(
        "--simd", choices=["avx2", "best"], default="avx2", help="the widest to use"
    )
    arguments = parser.parse_args()
    os.environ["FASTROBUST_SIMD"] = arguments.simd
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"unknown group: {', '.join(unknown)}")
    warnings.simplefilter("ignore")

    packages = [
        "fastrobust",
        "numpy",
        "scipy",
        "scikit-learn",
        "polars-statistics",
        "pandas",
        "pymannkendall",
    ]
    print(
        f"{os.cpu_count()} cores, {platform.machine()} up to {arguments.simd},",
        f"Python {platform.python_version()},",
        ", ".join(f"{name} {version(name)}" for name in packages),
        end="",
    )
    for package in ("robslopes", "robustbase", "mcr"):
        print(f", {package} {peers.r_version(package) or 'absent and so skipped'}", end="")
    print(".")
    header = [
        "call",
        "data",
        "one core",
        "all cores",
        "peers",
        "ratio, one core",
        "ratio, all cores",
    ]
    for group in arguments.groups or GROUPS:
        print(f"\n### {group.replace('_', '-').title()}")
        print_table(header, map(race_row, GROUPS[group]()))
    if arguments.chart:
        draw_chart(arguments.chart)


if __name__ == "__main__":
    main()
