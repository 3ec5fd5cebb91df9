"""Times fastrobust beside its peers, checks that their answers agree, and prints Markdown."""

import argparse
import os
import platform
import warnings
from functools import partial
from importlib.metadata import version

import numpy as np
import peers
from matrices import standard
from races import GROUPS, Race, theil_sen_race
from report import duration, print_table, ratio
from scipy import stats
from timing import mean_best_time

DATA_SETS = 3
"""Calls rotate through these, so that the processor cannot learn the branches of one."""


def race_row(*variants: Race) -> list[str]:
    race = variants[0]

    def time_ours(jobs: int | None) -> tuple[list, float]:
        calls = [partial(variant.ours, jobs) for variant in variants]
        return mean_best_time(calls, least_runs=3 * DATA_SETS)

    one_core_answers, one_core = time_ours(1)
    answers, all_cores = time_ours(None)
    np.testing.assert_array_equal(one_core_answers, answers)
    times = {}
    for name in race.peers:
        theirs, times[name] = mean_best_time([variant.peers[name] for variant in variants])
        for variant, their_answer, answer in zip(variants, theirs, answers, strict=False):
            if name in variant.exact:
                np.testing.assert_array_max_ulp(their_answer[0], variant.exact[name](), 4)
            np.testing.assert_allclose(
                np.ravel(their_answer), np.ravel(answer), rtol=0, atol=race.tolerance, err_msg=name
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
        X, y = standard(np.random.default_rng(rows), rows)
        race = theil_sen_race(X, y, alone=rows > 10**6)
        calls = {"fastrobust": partial(race.ours, None), **race.peers}
        if rows <= 4000:
            calls["scipy"] = partial(stats.theilslopes, y, X[:, 0])
        for name, call in calls.items():
            curves.setdefault(name, []).append(
                (rows, mean_best_time([call], 3 if name == "fastrobust" else 1)[1])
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
        variants = (GROUPS[group](np.random.default_rng(seed)) for seed in range(DATA_SETS))
        print_table(header, map(race_row, *variants))
    if arguments.chart:
        draw_chart(arguments.chart)


if __name__ == "__main__":
    main()
