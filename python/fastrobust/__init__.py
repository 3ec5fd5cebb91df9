"""Exact, fast robust regression.

Examples
--------
>>> from fastrobust import TheilSen
>>> TheilSen().fit([[0], [1], [2], [3], [4]], [1, 3, 5, 7, 90]).coef_
array([2.])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._comparison.passing_bablok import passing_bablok
from ._comparison.report import MethodComparison, compare_methods
from ._regression.slopes import siegelslopes, theilslopes
from ._results import PassingBablokResult, SiegelslopesResult, TheilslopesResult, TrendResult
from ._shapes.flat import Line, Plane
from ._shapes.round import Circle, Sphere
from ._trend.groups import grouped_trend
from ._trend.series import trend
from ._trend.windows import rolling_trend

if TYPE_CHECKING:
    from ._plot.fits import plot_fit
    from ._regression.groups import grouped_fit
    from ._regression.mm import MMRegressor
    from ._regression.ransac import Ransac
    from ._regression.summary import Summary
    from ._regression.theil_sen import TheilSen
    from ._regression.uncertainty import summarize

__all__ = [
    "Circle",
    "Line",
    "MMRegressor",
    "MethodComparison",
    "PassingBablokResult",
    "Plane",
    "Ransac",
    "SiegelslopesResult",
    "Sphere",
    "Summary",
    "TheilSen",
    "TheilslopesResult",
    "TrendResult",
    "compare_methods",
    "grouped_fit",
    "grouped_trend",
    "passing_bablok",
    "plot_fit",
    "rolling_trend",
    "siegelslopes",
    "summarize",
    "theilslopes",
    "trend",
]

# scikit-learn takes a second to import, which users of the functions should not pay.
_LAZY = {
    "MMRegressor": "._regression.mm",
    "Summary": "._regression.summary",
    "grouped_fit": "._regression.groups",
    "summarize": "._regression.uncertainty",
    "Ransac": "._regression.ransac",
    "TheilSen": "._regression.theil_sen",
    "plot_fit": "._plot.fits",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(_LAZY[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
