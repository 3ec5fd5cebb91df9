"""Checks of scalar options, and how a native call is run."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral, Real
from statistics import NormalDist
from typing import Any

import numpy as np

from ._arguments import Run

UNLIMITED = 2**63 - 1
"""The count that stands for infinity in a native call."""

_NORMAL = NormalDist()


def check_choice(name: str, value: object, *choices: str | None) -> None:
    """Refuse a value that is not one of the choices."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}")


def check_flag(name: str, value: object) -> bool:
    """Refuse anything but a truth value, since a string such as "False" would count as true."""
    if not isinstance(value, (int, np.bool_, np.integer)):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return a real number that lies within the closed range."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number; got {value!r}")
    if not low <= float(value) <= high:
        raise ValueError(f"{name} must be between {low:g} and {high:g}; got {value!r}")
    return float(value)


def check_count(name: str, value: Any, minimum: int, *, unlimited: bool = False) -> int:
    """Return a whole number of at least `minimum`. If `unlimited`, infinity is one too."""
    if unlimited and isinstance(value, float) and value == math.inf:
        return UNLIMITED
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}; got {value!r}")
    return min(int(value), UNLIMITED)


def check_level(name: str, value: object) -> float:
    """Return a probability that is strictly between 0 and 1."""
    level = check_number(name, value) if value == value else math.nan
    if not 0 < level < 1:
        raise ValueError(f"{name} must be strictly between 0 and 1, such as 0.95; got {value!r}")
    return level


def normal_quantile(tails: float) -> float:
    """Return the z for which a standard normal variable has ``P(abs(Z) > z) = tails``."""
    return -_NORMAL.inv_cdf(max(tails / 2, math.ulp(0.0)))


def check_jobs(n_jobs: object) -> int | None:
    """Return a valid ``n_jobs``."""
    if n_jobs is None:
        return None
    jobs = check_count("n_jobs", n_jobs, -UNLIMITED)
    if jobs == 0:
        raise ValueError("n_jobs=0 has no meaning; use None for all cores, or 1 for one")
    return jobs


@contextmanager
def running(n_jobs: object, verbose: object, title: str, unit: str) -> Iterator[Run]:
    """Give the ``run`` argument of a native call, with a progress bar if `verbose`."""
    jobs = check_jobs(n_jobs)
    if not check_flag("verbose", verbose):
        yield Run(jobs)
        return

    from tqdm.auto import tqdm

    with ExitStack() as stack:
        bars: list[Any] = []

        def report(done: int, total: int) -> None:
            known = total if 0 < total < UNLIMITED else None
            # A notebook's bar takes its length when it is made, or reset.
            if not bars:
                bars.append(stack.enter_context(tqdm(total=known, desc=title, unit=f" {unit}")))
            elif known is not None and known != bars[0].total:
                bars[0].reset(known)
            bars[0].update(done - bars[0].n)

        yield Run(jobs, report)


def seed_from(random_state: Any) -> int:
    """Return the seed of the core's random streams."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        source: Any = random_state or np.random
        return int(source.randint(2**63, dtype=np.uint64))
    return check_count("random_state", random_state, 0)
