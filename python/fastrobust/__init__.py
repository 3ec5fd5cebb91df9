"""Exact, fast robust regression.

Examples
--------
>>> from fastrobust import TheilSen
>>> TheilSen().fit([[0], [1], [2], [3], [4]], [1, 3, 5, 7, 90]).coef_
array([2.])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._passing_bablok import passing_bablok
from ._slopes import siegelslopes, theilslopes
from ._trend import trend
from ._trend_groups import grouped_trend
from ._trend_windows import rolling_trend

if TYPE_CHECKING:
    from ._plot import plot_fit
    from ._ransac import Ransac
    from ._theil_sen import TheilSen

__all__ = [
    "Ransac",
    "TheilSen",
    "grouped_trend",
    "passing_bablok",
    "plot_fit",
    "rolling_trend",
    "siegelslopes",
    "theilslopes",
    "trend",
]

# scikit-learn takes a second to import, which users of the functions should not pay.
_LAZY = {"Ransac": "._ransac", "TheilSen": "._theil_sen", "plot_fit": "._plot"}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(_LAZY[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
