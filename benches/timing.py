"""Times calls."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from statistics import mean
from typing import Any

BUDGET_SECONDS = 0.7


@dataclass
class Timed:
    """An answer from another process, which timed itself so that its start-up is not counted."""

    answer: list[float]
    seconds: float


def mean_best_time(
    calls: Sequence[Callable[[], Any]], least_runs: int = 1
) -> tuple[list[Any], float]:
    """Take turns among the calls until the budget is spent.

    Returns the answers of those that had a turn, and the mean of their best times.
    """
    answers = {}
    best = {}
    deadline = time.perf_counter() + BUDGET_SECONDS
    for run in count():
        if run >= least_runs and time.perf_counter() > deadline:
            break
        turn = run % len(calls)
        start = time.perf_counter()
        answers[turn] = calls[turn]()
        seconds = time.perf_counter() - start
        if isinstance(answers[turn], Timed):
            seconds = answers[turn].seconds
            answers[turn] = answers[turn].answer
        best[turn] = min(best.get(turn, seconds), seconds)
    return list(answers.values()), mean(best.values())
