"""Coefficient error at default settings, over that of least squares on the true inliers."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial

from fastrobust import Ransac, TheilSen
from report import print_table
from scenarios import RANSAC_CASES, error_ratios, make_problem
from sklearn.linear_model import RANSACRegressor, TheilSenRegressor

Case = tuple[str, float, str]
"""The kind of outliers, their share, and the kind of columns."""

HARD_CASES = [
    ("scatter", 0.6),
    ("scatter", 0.7),
    ("cluster", 0.4),
    ("near plane", 0.4),
    ("floor", 0.4),
]
THEIL_SEN_CASES = [
    ("clean", 0),
    ("scatter", 0.3),
    ("shifted", 0.3),
    ("wild", 0.3),
    ("leverage", 0.2),
    ("fill y", 0.2),
    ("fill X", 0.2),
]


def compare(
    ours: Callable,
    peer: Callable,
    cases: list[Case],
    sizes: list[tuple[int, int]],
    peer_size: tuple[int, int],
    seeds: int,
) -> None:
    def cell(estimator: Callable, size: tuple[int, int], case: Case) -> str:
        kind, share, columns = case
        problems = [make_problem(kind, share, *size, seed, columns) for seed in range(seeds)]
        return "{:.3g} ({:.2g})".format(*error_ratios(estimator, problems))

    def lines() -> Iterator[list[str]]:
        for case in cases:
            kind, share, columns = case
            # Where the inliers are a minority, only problems of one feature are run.
            is_minority = share > 0.5
            cells = [
                "" if is_minority and features > 1 else cell(ours, (rows, features), case)
                for rows, features in sizes
            ]
            cells.append(cell(peer, (peer_size[0], 1) if is_minority else peer_size, case))
            yield [f"{kind} {share:.0%}" if share else kind, columns, *cells]

    names = [f"{rows:,} x {features}" for rows, features in [*sizes, peer_size]]
    print_table(
        [f"`{ours.__name__}`", "columns", *names[:-1], f"scikit-learn, {names[-1]}"], lines()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore")

    peer = partial(RANSACRegressor, random_state=0)
    cases = [(kind, share, "normal") for kind, share in RANSAC_CASES + HARD_CASES]
    sizes = [(36, 1), (40, 3), (60, 10), (100, 1), (500, 1), (300, 10), (10**5, 1), (10**5, 10)]
    compare(Ransac, peer, cases, sizes, (300, 10), seeds)

    kinds = ("dummy", "skewed", "polynomial")
    cases = [(kind, share, columns) for columns in kinds for kind, share in RANSAC_CASES]
    compare(Ransac, peer, cases, [(100, 3), (500, 3), (300, 10), (10_000, 10)], (300, 10), seeds)

    kinds = ("normal", "correlated", "dummy", "polynomial")
    cases = [(kind, share, columns) for columns in kinds for kind, share in THEIL_SEN_CASES]
    sizes = [(100, 2), (300, 5), (300, 10), (10_000, 10)]
    # A tenth of its default subsets keeps the run to minutes.
    compare(
        TheilSen,
        lambda: TheilSenRegressor(max_subpopulation=1000, random_state=0),
        cases,
        sizes,
        (300, 10),
        seeds,
    )


if __name__ == "__main__":
    main()
